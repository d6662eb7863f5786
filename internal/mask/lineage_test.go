package mask

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ol-agent/ol-agent/e2e/testenv"
	"github.com/ol-agent/ol-agent/sqllineage"
)

func TestMaskingRealSQLCostsNoLineage(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(testenv.Shared(t), "sql", "*.jsonl"))
	m := New(Options{})
	m.Add("orders", "customer", "postgres", "public", "admin", "password", "default", "analytics", "select", "store_sales")
	masked := 0
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			var c struct{ ID, Dialect, SQL string }
			if err := json.Unmarshal([]byte(line), &c); err != nil {
				t.Fatal(err)
			}
			sql := m.SQL(c.SQL)
			if sql == c.SQL {
				continue
			}
			masked++
			dialect, _ := sqllineage.DialectNamed(c.Dialect)
			before, after := sqllineage.Analyze(c.SQL, sqllineage.Options{Dialect: dialect}), sqllineage.Analyze(sql, sqllineage.Options{Dialect: dialect})
			if diff := cmp.Diff(before.Inputs, after.Inputs) + cmp.Diff(before.Outputs, after.Outputs); diff != "" {
				t.Errorf("%s: %s", c.ID, diff)
			}
		}
	}
	if masked == 0 {
		t.Error("no script was masked at all")
	}
}
