package sqllineage

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// example is a case from testdata/cases, whose format queries.txt explains.
type example struct {
	place, sql, want string
	options          Options
}

func examples(t testing.TB) (all []example) {
	t.Helper()
	files, err := filepath.Glob("testdata/cases/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		line := 1
		for block := range strings.SplitSeq(string(text), "\n\n") {
			if !strings.HasPrefix(block, "#") {
				head, rest, _ := strings.Cut(block, "\n")
				sql, want, _ := strings.Cut(rest, "\n=> ")
				all = append(all, example{fmt.Sprintf("%s:%d", file, line), sql, strings.TrimSpace(want), optionsOf(t, head)})
			}
			line += strings.Count(block, "\n") + 2
		}
	}
	return all
}

// optionsOf reads "dialect table(column,column) ...".
func optionsOf(t testing.TB, head string) Options {
	t.Helper()
	fields := strings.Fields(head)
	dialect, err := DialectNamed(fields[0])
	if err != nil {
		t.Fatal(err)
	}
	known := map[string][]string{}
	for _, field := range fields[1:] {
		table, columns, _ := strings.Cut(strings.TrimSuffix(field, ")"), "(")
		known[table] = strings.Split(columns, ",")
	}
	return Options{Dialect: dialect, Columns: func(table Table) []string { return known[strings.ToLower(table.String())] }}
}

func sortedWords(words []string) string {
	slices.Sort(words)
	return strings.Join(slices.Compact(words), " ")
}

func summary(result Result) string { return summaryOf(result, strings.Clone) }

// summaryOf writes a result on one line, with each name passed through spell.
func summaryOf(result Result, spell func(string) string) string {
	var inputs, outputs, columns, minor, major []string
	for _, input := range result.Inputs {
		inputs = append(inputs, spell(input.String()))
	}
	for _, output := range result.Outputs {
		if !output.OnlyDropped {
			outputs = append(outputs, spell(output.Table.String()))
		}
		for sign, list := range map[string][]Column{"=": output.Columns, "~": output.AssumedColumns} {
			for _, column := range list {
				var direct []string
				for _, source := range column.Sources {
					if source.Subtype.Direct() {
						direct = append(direct, spell(source.Table.String()+"."+source.Column))
					}
				}
				if direct != nil {
					columns = append(columns, spell(output.Table.String()+"."+column.Name)+" "+sign+" "+sortedWords(direct))
				}
			}
		}
	}
	for _, problem := range result.Problems {
		if problem.Tables {
			major = append(major, string(problem.Kind))
		} else {
			minor = append(minor, string(problem.Kind))
		}
	}
	slices.Sort(columns)
	parts := append([]string{strings.TrimSpace(sortedWords(inputs) + " > " + sortedWords(outputs))}, columns...)
	if minor != nil {
		parts = append(parts, "! "+sortedWords(minor))
	}
	if major != nil {
		parts = append(parts, "!! "+sortedWords(major))
	}
	return strings.Join(parts, "; ")
}

func TestCases(t *testing.T) {
	for _, c := range examples(t) {
		result := Analyze(c.sql, c.options)
		if got := summary(result); got != c.want {
			t.Errorf("%s\n%s\n got %s\nwant %s\n%v", c.place, c.sql, got, c.want, result.Problems)
		}
	}
}
