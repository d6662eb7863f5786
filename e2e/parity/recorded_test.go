package parity

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/e2e/recording"
	"github.com/ol-agent/ol-agent/e2e/testenv"
	"github.com/ol-agent/ol-agent/internal/compare"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// agentCommand is the agent with a state of its own, and no better evidence than that.
func agentCommand(t *testing.T, home string, evidence compare.Evidence, args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Binary(t), append(args, "--state", t.TempDir())...)
	cmd.Env = append(slices.Clone(Environ), "AIRFLOW_HOME="+home)
	cmd.Env = append(cmd.Env, fmt.Sprint("AIRFLOW__OL_AGENT__COMPANION=", evidence == compare.Companion))
	if evidence == compare.Database {
		cmd.Args = append(cmd.Args, "--logs", filepath.Join(home, "none"))
	}
	return cmd
}

func backfill(t *testing.T, r recording.Recording, evidence compare.Evidence) (events string) {
	events = filepath.Join(t.TempDir(), "agent.jsonl")
	cmd := agentCommand(t, r.Home, evidence, "backfill")
	cmd.Env = append(cmd.Env, fmt.Sprintf(`AIRFLOW__OPENLINEAGE__TRANSPORT={"type": "file", "append": true, "log_file_path": %q}`, events))
	testenv.Run(t, cmd)
	return events
}

func TestRecorded(t *testing.T) {
	for _, version := range recording.Versions {
		t.Run(version, func(t *testing.T) {
			r := recording.Open(t, version)
			for _, evidence := range []compare.Evidence{compare.Database, compare.Logs} {
				t.Run(compare.EvidenceNames[evidence], func(t *testing.T) {
					events := backfill(t, r, evidence)
					known := func(d compare.Difference) bool { return version == "2.11" && isOverwrittenByMark(d) }
					if differences := unintended(r.ProviderEvents, events, evidence, known); differences != "" {
						t.Error(differences)
					}
					checkSchemas(t, events)
				})
			}
		})
	}
}

// isOverwrittenByMark names the two finished tasks that the scenario marks. On
// Airflow 2 the provider misses the mark and a backfill the outcome before it,
// so no event shows that this is the intended difference "marks".
func isOverwrittenByMark(d compare.Difference) bool {
	if d.Job == "marked_finished" {
		return d.Field == "run.airflowState.tasksState.to_failed"
	}
	return slices.Contains([]string{"marked_finished.to_failed", "marked_blocking.fails"}, d.Job) &&
		slices.Contains([]string{"end", "run.airflow.taskInstance.state", "run.errorMessage"}, d.Field)
}

// Each fault is put into the events of one job, and no rule may excuse it.
func TestFaultsAreNotTakenForIntended(t *testing.T) {
	r := recording.Open(t, "3.4")
	events, err := os.ReadFile(backfill(t, r, compare.Database))
	must(t, err)
	const sql, bash = "daily_orders.build_daily_orders", "customer_value.export"
	for name, fault := range map[string]struct{ job, pattern, with string }{
		"run lost":            {bash, `.*\n`, ""},
		"DAG run lost":        {"daily_orders", `.*\n`, ""},
		"start lost":          {bash, `.*"eventType":"START".*\n`, ""},
		"end lost":            {bash, `.*"eventType":"COMPLETE".*\n`, ""},
		"wrong state":         {bash, `"COMPLETE"`, `"FAIL"`},
		"failure hidden":      {"outcomes.fails", `"FAIL"`, `"COMPLETE"`},
		"wrong parent":        {bash, `("run":\{"runId":"[^"]{35}).","facets":\{\}`, `${1}x","facets":{}`},
		"wrong table":         {sql, `shop\.raw\.orders`, "shop.orders"},
		"inputs lost":         {sql, `"inputs":`, `"other":`},
		"asset lost":          {bash, `"outputs":`, `"other":`},
		"wrong column":        {sql, `"field":"amount"`, `"field":"order_id"`},
		"column lineage lost": {sql, `"columnLineage":`, `"columnLineage":{},"x":`},
		"SQL lost":            {sql, `"query":"[^"]*"`, `"query":null`},
		"wrong owner":         {bash, `"name":"finance"`, `"name":"ops"`},
		"attribute lost":      {bash, `"retries":0,`, ``},
		"code lost":           {bash, `"sourceCode":"[^"]*"`, `"sourceCode":null`},
		"wrong task state":    {"outcomes", `"fails":"failed"`, `"fails":"success"`},
		"wrong try number":    {bash, `"try_number":1`, `"try_number":2`},
	} {
		var broken []byte
		for event := range bytes.Lines(events) {
			if gjson.GetBytes(event, "job.name").Str == fault.job {
				event = regexp.MustCompile(fault.pattern).ReplaceAll(event, []byte(fault.with))
			}
			if len(event) > 0 && !json.Valid(event) {
				t.Fatalf("%s: the fault breaks the JSON", name)
			}
			broken = append(broken, event...)
		}
		path := filepath.Join(t.TempDir(), "broken.jsonl")
		must(t, os.WriteFile(path, broken, 0o600))
		if !strings.Contains(Unintended(r.ProviderEvents, path, compare.Database), "\n"+fault.job+"  ") {
			t.Errorf("%s goes unnoticed", name)
		}
	}
}

func TestTheDocsListEveryIntendedDifference(t *testing.T) {
	page, err := os.ReadFile(testenv.Root(t, "docs", "switching.md"))
	must(t, err)
	_, section, _ := strings.Cut(string(page), "## Intended differences")
	section, _, _ = strings.Cut(section, "\n## ")
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z-]+)` \\|").FindAllStringSubmatch(section, -1) {
		listed = append(listed, row[1])
	}
	if want := compare.IntendedNames(); !slices.Equal(listed, want) {
		t.Errorf("the page lists %v, and the rules are %v", listed, want)
	}
}
