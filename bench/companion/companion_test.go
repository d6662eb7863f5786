package companion_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ol-agent/ol-agent/e2e/testenv"
)

// BenchmarkTimeAddedToATask runs 200 tasks with the provider and the companion
// both on, and times the callbacks of each. The provider writes to a file, and
// its import is not counted, both of which favour it.
func BenchmarkTimeAddedToATask(b *testing.B) {
	const tasks = 200
	a := testenv.Airflow(b, testenv.AirflowOptions{
		Provider: true, Companion: true, DAGs: []string{"testdata/dags"}, Plugins: []string{"testdata/plugins"},
		Settings: map[string]string{"core.parallelism": "2"},
	})
	run := a.Trigger(b, "timed", "measured", time.Time{}, nil)
	testenv.Eventually(b, time.Hour, func() error {
		if events, _ := os.ReadFile(a.ProviderEvents); !bytes.Contains(events, []byte(`"airflowState"`)) {
			return fmt.Errorf("%s has no end of the DAG run", a.ProviderEvents)
		}
		return nil
	})
	run.Await(b, "success")
	a.Stop()

	var records int
	err := testenv.Open(b, a.DatabaseURL).QueryRow("SELECT count(*) FROM xcom_v2 WHERE key = 'ol_agent.1.end'").Scan(&records)
	if err != nil || records != tasks {
		b.Fatalf("the companion wrote %d records: %v", records, err)
	}
	times, err := os.ReadFile(filepath.Join(a.Home, "times.txt"))
	if err != nil {
		b.Fatal(err)
	}
	spent := map[string]float64{}
	for line := range strings.Lines(string(times)) {
		var listener string
		var seconds float64
		if _, err := fmt.Sscan(line, &listener, &seconds); err != nil {
			b.Fatal(err)
		}
		spent[listener] += seconds
	}
	provider, companion := spent["OpenLineageListener"], spent["Listener"]
	b.ReportMetric(provider*1000/tasks, "provider-ms/task")
	b.ReportMetric(companion*1000/tasks, "companion-ms/task")
	b.ReportMetric(provider/companion, "ratio")
}
