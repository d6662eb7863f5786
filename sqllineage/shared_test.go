package sqllineage

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ol-agent/ol-agent/e2e/testenv"
)

// sharedCase is a line of ../shared/sql/*.jsonl.
type sharedCase struct {
	ID, Dialect, SQL string
	DefaultDatabase  string `json:"default_database"`
	DefaultSchema    string `json:"default_schema"`
	Schema, Columns  map[string][]string
	Inputs, Outputs  []string
	options          Options
}

var sharedFiles = []string{"tpcds", "pipelines", "reported"}

func sharedCases(t testing.TB, name string) (cases []sharedCase) {
	t.Helper()
	file, err := os.Open(filepath.Join(testenv.Shared(t), "sql", name+".jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for decoder := json.NewDecoder(file); decoder.More(); {
		var c sharedCase
		if err := decoder.Decode(&c); err != nil {
			t.Fatal(err)
		}
		c.options = optionsOf(t, c.Dialect)
		c.options.DefaultDatabase, c.options.DefaultSchema, c.options.Columns = c.DefaultDatabase, c.DefaultSchema, nil
		if c.DefaultSchema == "" {
			c.options.DefaultDatabase, c.options.DefaultSchema = "", c.DefaultDatabase
		}
		if c.Schema != nil {
			c.options.Columns = func(table Table) []string { return c.Schema[strings.ToLower(table.String())] }
		}
		cases = append(cases, c)
	}
	return cases
}

// labels returns the case's labels in the form of summary.
func (c *sharedCase) labels() string {
	var columns []string
	for column, sources := range c.Columns {
		columns = append(columns, column+" = "+strings.Join(sources, " "))
	}
	slices.Sort(columns)
	return strings.Join(append([]string{strings.TrimSpace(strings.Join(c.Inputs, " ") + " > " + strings.Join(c.Outputs, " "))}, columns...), "; ")
}

func TestSharedCases(t *testing.T) {
	for _, name := range sharedFiles {
		for _, c := range sharedCases(t, name) {
			result := Analyze(c.SQL, c.options)
			result.Problems = slices.DeleteFunc(result.Problems, func(p Problem) bool { return !p.Tables })
			for i := range result.Outputs {
				if result.Outputs[i].AssumedColumns = nil; c.Columns == nil {
					result.Outputs[i].Columns = nil
				}
			}
			if got, want := summaryOf(result, strings.ToLower), c.labels(); got != want {
				t.Errorf("%s\n got %s\nwant %s", c.ID, got, want)
			}
		}
	}
}

func BenchmarkSharedCases(b *testing.B) {
	for _, name := range sharedFiles {
		b.Run(name, func(b *testing.B) {
			cases, bytes := sharedCases(b, name), 0
			for _, c := range cases {
				bytes += len(c.SQL)
			}
			b.SetBytes(int64(bytes / len(cases)))
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				c := &cases[i%len(cases)]
				Analyze(c.SQL, c.options)
			}
		})
	}
}
