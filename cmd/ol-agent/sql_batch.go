package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/goccy/go-json" // encoding/json would take longer than the analysis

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
	writer := bufio.NewWriterSize(out, batchBuffer)
	lines := bufio.NewScanner(flushingReader{in, writer})
	lines.Buffer(make([]byte, batchBuffer), 4*sqllineage.MaxScriptBytes)
	encoder := json.NewEncoder(writer)
	encoder.SetEscapeHTML(false)
	var firstMistake error
	for number := 1; lines.Scan(); number++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(line) == 0 {
			continue
		}
		answer, err := answerSQLCase(line, defaults)
		if err != nil {
			answer.Problems = []sqllineage.Problem{{Kind: sqllineage.Syntax, Message: err.Error(), Line: 1, Column: 1, Tables: true}}
			firstMistake = cmp.Or(firstMistake, fmt.Errorf("line %d of the input: %w", number, err))
		}
		if err := encoder.Encode(&answer); err != nil {
			return err
		}
	}
	return cmp.Or(writer.Flush(), lines.Err(), firstMistake)
}

// flushingReader sends the answers before it waits for input: a caller may want
// them before it writes its next case.
type flushingReader struct {
	io.Reader
	answers *bufio.Writer
}

func (r flushingReader) Read(buffer []byte) (int, error) {
	if err := r.answers.Flush(); err != nil {
		return 0, err
	}
	return r.Reader.Read(buffer)
}

func answerSQLCase(line []byte, options sqllineage.Options) (sqlAnswer, error) {
	var c sqlCase
	err := json.Unmarshal(line, &c)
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
	if len(columns) == 0 {
		return
	}
	// All names are cut from one string, and all lists from one slice.
	var text strings.Builder
	text.Grow(128 * len(columns))
	qualify := func(table, column string) string {
		start := text.Len()
		text.WriteString(table)
		text.WriteByte('.')
		text.WriteString(strings.ToLower(column))
		return text.String()[start:]
	}
	var from sqllineage.Table
	target, origin, names := strings.ToLower(table.String()), "", make([]string, 0, 2*len(columns))
	for _, column := range columns {
		key, start := qualify(target, column.Name), len(names)
		names = append(names, into[key]...)
		for i := range column.Sources {
			if source := &column.Sources[i]; source.Subtype.Direct() {
				if source.Table != from {
					from, origin = source.Table, strings.ToLower(source.Table.String())
				}
				names = append(names, qualify(origin, source.Column))
			}
		}
		if len(names) > start {
			into[key] = sortedOnce(names[start:])
		}
	}
}

func sortedOnce(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
