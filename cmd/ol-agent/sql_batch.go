package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/sqllineage"
)

// sqlAnswer is a line of the output of `sql --batch`. Names are in lower case, and sources are the direct ones.
type sqlAnswer struct {
	ID             json.RawMessage      `json:"id"`
	Inputs         []string             `json:"inputs"`
	Outputs        []string             `json:"outputs"`
	Columns        map[string][]string  `json:"columns"`
	AssumedColumns map[string][]string  `json:"assumed_columns"`
	Problems       []sqllineage.Problem `json:"problems"`
}

const batchBuffer = 1 << 16

// answerSQLCases answers every line, also after one that is wrong.
func answerSQLCases(in io.Reader, out io.Writer, defaults sqllineage.Options) error {
	// Nothing outlives its line, so the heap is tiny and would be collected all the time.
	debug.SetGCPercent(400)
	lines := bufio.NewReaderSize(withoutBOM(in), batchBuffer)
	writer := bufio.NewWriterSize(out, batchBuffer)
	encoder := json.NewEncoder(writer)
	encoder.SetEscapeHTML(false)
	var firstMistake error
	for number := 1; ; number++ {
		line, readErr := lines.ReadString('\n')
		if strings.TrimSpace(line) != "" {
			answer, err := answerSQLCase(line, defaults)
			if err != nil {
				answer.Problems = []sqllineage.Problem{{Kind: sqllineage.Syntax, Message: err.Error(), Line: 1, Column: 1, Tables: true}}
				if firstMistake == nil {
					firstMistake = fmt.Errorf("line %d of the input: %w", number, err)
				}
			}
			if err := encoder.Encode(answer); err != nil {
				return err
			}
		}
		// A caller may wait for this answer before it writes the next case.
		if lines.Buffered() == 0 {
			if err := writer.Flush(); err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			return firstMistake
		} else if readErr != nil {
			return readErr
		}
	}
}

// readSQLCase sets the options that a line gives. It reads with gjson, because
// encoding/json would take longer than the analysis.
func readSQLCase(line string, options *sqllineage.Options) (id json.RawMessage, sql string, err error) {
	if !gjson.Valid(line) {
		return nil, "", errors.New("the case is not valid JSON")
	}
	var script gjson.Result
	var database, schema string
	gjson.Parse(line).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "id":
			id = json.RawMessage(value.Raw)
		case "sql":
			script = value
		case "dialect":
			if value.Type != gjson.Null {
				options.Dialect, err = sqllineage.DialectNamed(value.String())
			}
		case "default_database":
			database = value.Str
		case "default_schema":
			schema = value.Str
		case "schema":
			options.Columns = columnsByName(value)
		}
		return true
	})
	if schema != "" {
		options.DefaultDatabase, options.DefaultSchema = database, schema
	} else if database != "" {
		options.DefaultDatabase, options.DefaultSchema = "", database
	}
	if script.Type != gjson.String {
		err = errors.New(`the case has no "sql"`)
	}
	return id, script.Str, err
}

func answerSQLCase(line string, options sqllineage.Options) (sqlAnswer, error) {
	id, sql, err := readSQLCase(line, &options)
	answer := sqlAnswer{ID: id, Inputs: []string{}, Outputs: []string{}, Columns: map[string][]string{}, AssumedColumns: map[string][]string{}}
	if err != nil {
		return answer, err
	}
	result := sqllineage.Analyze(sql, options)
	answer.Problems = result.Problems
	for _, table := range result.Inputs {
		answer.Inputs = append(answer.Inputs, strings.ToLower(table.String()))
	}
	for _, output := range result.Outputs {
		if !output.OnlyDropped {
			answer.Outputs = append(answer.Outputs, strings.ToLower(output.Table.String()))
		}
		addDirectSources(answer.Columns, output.Table, output.Columns)
		addDirectSources(answer.AssumedColumns, output.Table, output.AssumedColumns)
	}
	answer.Inputs, answer.Outputs = sortedOnce(answer.Inputs), sortedOnce(answer.Outputs)
	return answer, nil
}

func addDirectSources(into map[string][]string, table sqllineage.Table, columns []sqllineage.Column) {
	var from sqllineage.Table
	target, origin := strings.ToLower(table.String()), ""
	for _, column := range columns {
		key := target + "." + strings.ToLower(column.Name)
		sources := into[key]
		for _, source := range column.Sources {
			if !source.Subtype.Direct() {
				continue
			}
			if source.Table != from {
				from, origin = source.Table, strings.ToLower(source.Table.String())
			}
			sources = append(sources, origin+"."+strings.ToLower(source.Column))
		}
		if sources != nil {
			into[key] = sortedOnce(sources)
		}
	}
}

func sortedOnce(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
