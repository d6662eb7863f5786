package extractors_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ol-agent/ol-agent/airflow/connections"
	"github.com/ol-agent/ol-agent/airflow/serialized"
	"github.com/ol-agent/ol-agent/e2e/testenv"
	"github.com/ol-agent/ol-agent/extractors"
	"github.com/ol-agent/ol-agent/internal/extraction"
	"github.com/ol-agent/ol-agent/internal/mask"
	"github.com/ol-agent/ol-agent/lineage"
)

var update = flag.Bool("update", false, "rewrite the table of operators and, with OL_AGENT_TEST_LONG=1, the recording")

const recordingFile = "testdata/operators.json.gz"

type names struct{ Inputs, Outputs []string }

// recording is what testdata/record.py prints.
type recording struct {
	Operators   []string
	Connections map[string]json.RawMessage
	DAG         json.RawMessage
	Cases       map[string]struct {
		// Own is what the operator names itself, and Want what we name instead.
		Own     *struct{ Inputs, Outputs, StandIns []string }
		Want    *names
		Why     string
		Problem lineage.ProblemKind
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func recorded(t *testing.T) (r recording) {
	file, err := os.Open(recordingFile)
	must(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	must(t, err)
	must(t, json.NewDecoder(unzipped).Decode(&r))
	return r
}

func TestLiveOperators(t *testing.T) {
	testenv.Long(t)
	out := testenv.Run(t, exec.Command(testenv.Python(t, "providers"), "-B", "testdata/record.py"))
	var live recording
	must(t, json.Unmarshal([]byte(out), &live))
	if *update {
		var zipped bytes.Buffer
		writer := gzip.NewWriter(&zipped)
		fmt.Fprint(writer, out)
		must(t, writer.Close())
		must(t, os.WriteFile(recordingFile, zipped.Bytes(), 0o644))
	}
	if diff := cmp.Diff(recorded(t).Cases, live.Cases); diff != "" {
		t.Errorf("the recording is stale; run with -update:\n%s", diff)
	}
	checkOperators(t, live)
}

func TestRecordedOperators(t *testing.T) { checkOperators(t, recorded(t)) }

func checkOperators(t *testing.T, r recording) {
	env := map[string]string{}
	for id, connection := range r.Connections {
		env["AIRFLOW_CONN_"+strings.ToUpper(id)] = string(connection)
	}
	store, err := connections.New(connections.Options{Env: env, Masker: mask.New(mask.Options{})})
	must(t, err)
	extractor, err := extraction.New(extraction.Options{Connections: store})
	must(t, err)
	dag, err := serialized.Parse(r.DAG)
	must(t, err)

	for id, c := range r.Cases {
		t.Run(id, func(t *testing.T) {
			report := completed(dag, dag.Tasks[id])
			must(t, extractor.Extract(t.Context(), []*lineage.Report{report}))
			want := c.Want
			if want == nil {
				want = &names{c.Own.Inputs, c.Own.Outputs}
				if len(want.Inputs)+len(want.Outputs) == 0 {
					t.Fatal("the operator names nothing, so the case shows nothing")
				}
			} else if c.Own != nil && c.Problem == "" && len(want.Inputs) > 0 && cmp.Equal(names{c.Own.Inputs, c.Own.Outputs}, *want) {
				t.Error("the operator now names the same: drop the case's own expectation")
			}
			got := names{namesOf(report.Lineage.Inputs), namesOf(report.Lineage.Outputs)}
			if diff := cmp.Diff(*want, got, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("datasets (-want +got):\n%s", diff)
			}
			var kind lineage.ProblemKind
			for _, problem := range report.Lineage.Problems {
				if problem.Kind != lineage.SQLColumns {
					kind = problem.Kind
				}
			}
			if kind != c.Problem {
				t.Errorf("got problems %v, want %q", report.Lineage.Problems, c.Problem)
			}
		})
	}
}

// completed is a try whose templates, if it has any, rendered to themselves.
func completed(dag *lineage.DAG, task *lineage.Task) *lineage.Report {
	report := &lineage.Report{
		Transition: lineage.Transition{Event: lineage.Complete, Run: &lineage.DAGRun{}, Try: &lineage.Try{Hostname: "worker-1"}},
		DAG:        dag, Task: task, Controls: lineage.Controls{ExtractOperatorMetadata: true},
		Evidence: lineage.Evidence{Fields: map[string]lineage.Field{}},
	}
	if !task.Mapped {
		for _, name := range task.TemplateFields {
			report.Evidence.Fields[name] = lineage.Field{Value: task.Fields[name], Source: lineage.FromRendered}
		}
	}
	return report
}

func namesOf(datasets []lineage.Dataset) (found []string) {
	for _, dataset := range datasets {
		found = append(found, dataset.Namespace+" "+dataset.Name)
	}
	slices.Sort(found)
	return found
}

// TestOperatorTable keeps the tables of docs/operators.md equal to the code.
func TestOperatorTable(t *testing.T) {
	r := recorded(t)
	if len(r.Operators) != 87 {
		t.Errorf("the providers have %d operators with lineage; the docs say 87", len(r.Operators))
	}
	dag, err := serialized.Parse(r.DAG)
	must(t, err)
	// checked holds the strongest check of each class.
	checks := []string{"not checked", "model-labelled", "own, with a stand-in", "own"}
	checked := map[string]int{}
	for id, c := range r.Cases {
		level := 1
		if c.Want == nil {
			level = 3 - min(1, len(c.Own.StandIns))
		}
		checked[dag.Tasks[id].Class] = max(checked[dag.Tasks[id].Class], level)
	}

	descriptions := extractors.Descriptions()
	descriptions["EmptyOperator"] = "has only its inlets and outlets"
	var table strings.Builder
	table.WriteString("| Provider | Operator | What is reported | Compared with |\n|---|---|---|---|\n")
	for _, classPath := range r.Operators {
		class := path.Ext(classPath)[1:]
		provider := strings.Split(classPath, ".")[2]
		if descriptions[class] == "" || checked[class] == 0 && class != "BigQueryToSqlBaseOperator" { // It is abstract.
			t.Errorf("%s has no extractor or no case", class)
		}
		if plain := r.Cases[strings.TrimSuffix(class, "Operator")]; plain.Problem != "" && !strings.HasPrefix(descriptions[class], "has no datasets") {
			descriptions[class] = "**has no datasets**, since " + plain.Why + ". Given that, it " + descriptions[class]
			if plain.Problem != lineage.NotStored {
				descriptions[class] = "**has no datasets**, only its SQL, since " + plain.Why
			}
		}
		fmt.Fprintf(&table, "| %s | `%s` | %s | %s |\n", provider, class, descriptions[class], checks[checked[class]])
		delete(descriptions, class)
	}
	table.WriteString("\n### Other operators\n\nAirflow's provider has no datasets for these, or they are gone from current providers.\n\n")
	table.WriteString("| Operator | What is reported | Compared with |\n|---|---|---|\n")
	for _, class := range slices.Sorted(maps.Keys(descriptions)) {
		fmt.Fprintf(&table, "| `%s` | %s | %s |\n", class, descriptions[class], checks[checked[class]])
	}

	const marker = "<!-- The rest is written by: go test ./extractors -run TestOperatorTable -update -->\n"
	file := testenv.Root(t, "docs", "operators.md")
	page, err := os.ReadFile(file)
	must(t, err)
	head, written, _ := strings.Cut(string(page), marker)
	if *update {
		must(t, os.WriteFile(file, []byte(head+marker+table.String()), 0o644))
	} else if diff := cmp.Diff(written, table.String()); diff != "" {
		t.Errorf("docs/operators.md is stale; run with -update:\n%s", diff)
	}
}
