package facets

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/airflow/serialized"
	"github.com/ol-agent/ol-agent/e2e/testenv"
	"github.com/ol-agent/ol-agent/lineage"
)

// recording returns a DAG as that Airflow serialized it, and what the provider
// said of it there.
func recording(t testing.TB, version string) (*lineage.DAG, gjson.Result) {
	t.Helper()
	file, err := os.Open("../airflow/serialized/testdata/airflow-" + version + ".json.gz")
	must(t, err)
	defer func() { _ = file.Close() }()
	unzipped, err := gzip.NewReader(file)
	must(t, err)
	text, err := io.ReadAll(unzipped)
	must(t, err)
	dag, err := serialized.Parse([]byte(gjson.GetBytes(text, "serialized").Raw))
	must(t, err)
	dag.Hash = version
	return dag, gjson.GetBytes(text, "provider")
}

func without(value gjson.Result, names ...string) map[string]any {
	members, _ := value.Value().(map[string]any)
	for _, name := range names {
		delete(members, name)
	}
	return members
}

func TestDescriptionsOfDAGsAndTasksEqualTheProviders(t *testing.T) {
	for _, version := range []string{"2.11", "3.0", "3.1", "3.4"} {
		t.Run(version, func(t *testing.T) {
			dag, provider := recording(t, version)
			encoder := NewEncoder(Options{AirflowVersion: version})
			run := sampleRun(dag.ID)
			if version == "2.11" {
				run.RunAfter = time.Time{}
			}
			start := encodeOne(t, encoder, &lineage.Report{Transition: lineage.Transition{Event: lineage.Start, Time: noon, Run: run}, DAG: dag})
			// The provider lists owners and tags in the order of a Python set.
			for path, want := range map[string]string{"run.facets.airflowDagRun.dag": "dag", "job.facets.airflow": "job"} {
				ignored := []string{"owner", "tags", "_producer", "_schemaURL"}
				if diff := cmp.Diff(without(provider.Get(want), ignored...), without(start.Get(path), ignored...)); diff != "" {
					t.Errorf("%s (-provider +agent):\n%s", path, diff)
				}
			}
			for id, want := range provider.Get("tasks").Map() {
				task := dag.Tasks[id]
				if task.Mapped {
					continue // A worker describes the operator that it unmaps, which the recording lacks.
				}
				report := tryReport(dag, task, lineage.Start)
				report.Run = run
				got := encodeOne(t, encoder, report).Get("run.facets.airflow.task")
				// Airflow stores neither the first two nor the third's order, and the last is data.
				ignored := []string{"operator_provider_version", "deferrable", "downstream_task_ids", "parameters"}
				if diff := cmp.Diff(without(want, ignored...), without(got, ignored...)); diff != "" {
					t.Errorf("task %s (-provider +agent):\n%s", id, diff)
				}
			}
		})
	}
}

// askClient runs a script beside the real OpenLineage client.
func askClient(t *testing.T, script string, answer any) {
	t.Helper()
	out, err := exec.Command(testenv.Python(t, "airflow"), "-c", script).Output()
	must(t, err)
	must(t, json.Unmarshal(out, answer))
}

func TestRunIDsAreTheProviders(t *testing.T) {
	newYear := &lineage.DAGRun{DAGID: "etl", LogicalDate: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), RunAfter: noon}
	undated := &lineage.DAGRun{DAGID: "etl", RunAfter: time.Date(2026, 3, 5, 12, 34, 56, 789012000, time.FixedZone("", 7200))}
	const instance = "019b76da-0000-7000-8000-000000000001"
	for _, c := range [][2]string{
		{DAGRunID("default", newYear), "019b76da-a800-7c50-b107-d1e71e08a2ce"},
		{TryID("default", newYear, lineage.TryKey{TaskID: "load", Number: 1, MapIndex: -1}, instance), "019b76da-a800-77d9-9778-668004116d31"},
		{TryID("prod", undated, lineage.TryKey{TaskID: "grp.load", Number: 2, MapIndex: 3}, ""), "019cbd90-9b95-7ed8-9ced-d9c4f57fd4e3"},
		{TryID("prod", undated, lineage.TryKey{TaskID: "looped", Number: 1, Iteration: "1"}, strings.ReplaceAll(instance, "-", "")), instance},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

func TestStaticIDsAgreeWithTheClientOverACentury(t *testing.T) {
	var cases []struct {
		At       time.Time
		Text, ID string
	}
	askClient(t, `
import json, random
from datetime import datetime, timedelta, timezone
from openlineage.client.uuid import generate_static_uuid
random.seed(1)
cases = []
for i in range(3000):
    at = datetime(1971, 1, 1, tzinfo=timezone.utc) + timedelta(seconds=random.randrange(3 * 10**9), microseconds=random.randrange(1000) * (0, 1, 1000)[i % 3])
    text = f"nämespace.{i}"
    cases.append({"at": at.isoformat(), "text": text, "id": str(generate_static_uuid(at, text.encode()))})
print(json.dumps(cases))`, &cases)
	for _, c := range cases {
		if got := staticID(c.At, c.Text); got != c.ID {
			t.Fatalf("%s %s: got %s, want %s", c.At, c.Text, got, c.ID)
		}
	}
}

func TestTrimmedNamesAgreeWithTheClient(t *testing.T) {
	var trimmed map[string]string
	askClient(t, `
import json, random
from openlineage.client.dataset.dataset import DatasetConfig, DatasetReducer
random.seed(1)
parts = ["data", "dt=1", "a=b=c", "2026", "03", "7", "31", "13", "202603", "2026-03", "20260301", "2026-03-01T10:00Z", "01.03.2026", "2026-02-30", "x20260301"]
names = [random.choice(["", "/"]) + "/".join(random.choices(parts, k=random.randint(1, 5))) + random.choice(["", "/"]) for _ in range(3000)]
reducer = DatasetReducer(DatasetConfig())
print(json.dumps({name: reducer._trim(name)[0] for name in names}))`, &trimmed)
	client := parseClient(t, `{"dataset": {"reducing_enabled": true}}`)
	var wrong []string
	for name, want := range trimmed {
		if got := trim(name, client.Trimmers); got != want {
			wrong = append(wrong, name+" gave "+got+", want "+want)
		}
	}
	if slices.Sort(wrong); len(wrong) > 0 || len(trimmed) == 0 {
		t.Errorf("%d of %d names differ:\n%s", len(wrong), len(trimmed), strings.Join(wrong[:min(10, len(wrong))], "\n"))
	}
}
