package demo_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/internal/demo"
)

func TestUnpackGivesTheShopsRunsAndTheirLogs(t *testing.T) {
	url, logs, err := demo.Unpack(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	source, err := airflow.Open(url, "")
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	runs, _, err := source.List(t.Context(), airflow.Query{Limit: 10}, "")
	if err != nil {
		t.Fatal(err)
	}
	var dags []string
	for _, run := range runs {
		dags = append(dags, run.DAGID)
		if _, err := os.Stat(filepath.Join(logs, "dag_id="+run.DAGID, "run_id="+run.RunID)); err != nil {
			t.Error(err)
		}
	}
	slices.Sort(dags)
	if want := []string{"customer_value", "daily_orders", "region_targets"}; !slices.Equal(dags, want) {
		t.Errorf("runs of %v, want %v", dags, want)
	}
}
