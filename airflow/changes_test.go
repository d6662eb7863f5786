package airflow_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/e2e/recording"
	"github.com/ol-agent/ol-agent/e2e/testenv"
	"github.com/ol-agent/ol-agent/lineage"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// recorded opens a copy of what a real Airflow wrote, with a way to change it.
func recorded(t *testing.T, version string) (*airflow.Database, func(statement string)) {
	url := recording.Open(t, version).DatabaseURL
	source := must(airflow.Open(url, ""))(t)
	t.Cleanup(func() { _ = source.Close() })
	db := testenv.OpenSQLite(t, url)
	return source, func(statement string) { must(db.Exec(statement))(t) }
}

func allRuns(t *testing.T, source airflow.Source) []airflow.RunRef {
	refs, _, err := source.List(t.Context(), airflow.Query{Limit: 1000}, "")
	return must(refs, err)(t)
}

func TestASummaryHasTheFingerprintOfItsRows(t *testing.T) {
	for _, version := range recording.Versions {
		t.Run(version, func(t *testing.T) {
			source, _ := recorded(t, version)
			refs := allRuns(t, source)
			summaries, runs := must(source.Summaries(t.Context(), refs))(t), must(source.Runs(t.Context(), refs))(t)
			if len(runs) < 10 {
				t.Fatalf("only %d runs", len(runs))
			}
			for _, rows := range runs {
				if summaries[rows.Run.Key].Fingerprint != rows.Fingerprint {
					t.Errorf("%s %s would be read at every poll", rows.Run.DAGID, rows.Run.RunID)
				}
			}
		})
	}
}

func TestARunThatCommitsLateIsFound(t *testing.T) {
	source, change := recorded(t, "3.4")
	cursor := must(source.Info(t.Context()))(t).Cursor
	for _, id := range []int64{1003, 1001} {
		change(fmt.Sprintf("UPDATE dag_run SET id = %d WHERE id = %d", id, id-1000))
		changes := must(source.Changes(t.Context(), cursor))(t)
		if cursor = changes.Cursor; len(changes.Runs) != 1 || changes.Runs[0].Key != id {
			t.Errorf("after run %d: %v", id, changes.Runs)
		}
	}
	if changes := must(source.Changes(t.Context(), cursor))(t); len(changes.Runs) > 0 {
		t.Errorf("with nothing new: %v", changes.Runs)
	}
}

func TestARunThatEndsBeforeTheFirstPollIsFound(t *testing.T) {
	source, change := recorded(t, "3.4")
	change("UPDATE dag_run SET state = 'running' WHERE id = 2")
	cursor := must(source.Info(t.Context()))(t).Cursor
	change("UPDATE dag_run SET state = 'success' WHERE id = 2")
	if changes := must(source.Changes(t.Context(), cursor))(t); len(changes.Runs) != 1 || changes.Runs[0].Key != 2 {
		t.Error(changes.Runs)
	}
}

func TestAValueThatIsNotJSONCostsOnlyItself(t *testing.T) {
	source, change := recorded(t, "3.4")
	change(`UPDATE dag_run SET conf = '{"limit": NaN}'`)
	if runs := must(source.Runs(t.Context(), allRuns(t, source)))(t); runs[0].Run.Conf != nil {
		t.Errorf("conf is %s", runs[0].Run.Conf)
	}
	got := airflow.RenderedFields([]byte(` {"parameters": [NaN], "limit": Infinity, "sql": "SELECT 1"}`))
	if diff := cmp.Diff(map[string]lineage.Field{"sql": {Value: []byte(`"SELECT 1"`), Source: lineage.FromRendered}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestATrysAssetEventsAreFoundThoughItDeclaresNoOutlet(t *testing.T) {
	source, _ := recorded(t, "3.4")
	var reports []*lineage.Report
	for _, rows := range must(source.Runs(t.Context(), allRuns(t, source)))(t) {
		for _, try := range rows.Tries {
			transition := lineage.Transition{Event: lineage.Complete, Run: &rows.Run, Try: &try}
			reports = append(reports, &lineage.Report{Transition: transition, DAG: &lineage.DAG{}, Task: &lineage.Task{}})
		}
	}
	if err := source.Recall(t.Context(), reports); err != nil {
		t.Fatal(err)
	}
	var direct, aliased int
	for _, report := range reports {
		for _, event := range report.Evidence.OutletEvents {
			if len(event.Aliases) > 0 {
				aliased++
			} else {
				direct++
			}
		}
	}
	if direct == 0 || aliased == 0 {
		t.Errorf("%d events were sent directly, and %d through an alias", direct, aliased)
	}
}
