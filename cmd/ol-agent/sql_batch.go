package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ol-agent/ol-agent/sqllineage"
)

// sqlCase is a line of the input of `sql --batch`.
type sqlCase struct {
	ID              json.RawMessage     `json:"id"`
	Dialect         string              `json:"dialect"`
	SQL             *string             `json:"sql"`
	DefaultDatabase string              `json:"default_database"`
	DefaultSchema   string              `json:"default_schema"`
	Schema          map[string][]string `json:"schema"`
}

// sqlAnswer is a line of its output. Names are in lower case, and sources are the direct ones.
type sqlAnswer struct {
	ID             json.RawMessage      `json:"id"`
	Inputs         []string             `json:"inputs"`
	Outputs        []string             `json:"outputs"`
	Columns        map[string][]string  `json:"columns"`
	AssumedColumns map[string][]string  `json:"assumed_columns"`
	Problems       []sqllineage.Problem `json:"problems"`
}

// answerSQLCases answers every line, also after one that is wrong.
func answerSQLCases(in io.Reader, out io.Writer, defaults sqllineage.Options) error {
	lines := bufio.NewReader(withoutBOM(in))
	writer := bufio.NewWriter(out)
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

func answerSQLCase(line string, options sqllineage.Options) (sqlAnswer, error) {
	var c sqlCase
	err := json.Unmarshal([]byte(line), &c)
	answer := sqlAnswer{ID: c.ID, Inputs: []string{}, Outputs: []string{}, Columns: map[string][]string{}, AssumedColumns: map[string][]string{}}
	if err == nil && c.SQL == nil {
		err = errors.New(`the case has no "sql"`)
	}
	if err == nil && c.Dialect != "" {
		options.Dialect, err = sqllineage.DialectNamed(c.Dialect)
	}
	if err != nil {
		return answer, err
	}
	if c.DefaultSchema != "" {
		options.DefaultDatabase, options.DefaultSchema = c.DefaultDatabase, c.DefaultSchema
	} else if c.DefaultDatabase != "" {
		options.DefaultDatabase, options.DefaultSchema = "", c.DefaultDatabase
	}
	if c.Schema != nil {
		options.Columns = columnsByName(c.Schema)
	}
	result := sqllineage.Analyze(*c.SQL, options)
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
	for _, column := range columns {
		key := strings.ToLower(table.String() + "." + column.Name)
		sources := into[key]
		for _, source := range column.Sources {
			if source.Subtype.Direct() {
				sources = append(sources, strings.ToLower(source.Table.String()+"."+source.Column))
			}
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
