package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/e2e/spec"
	"github.com/ol-agent/ol-agent/e2e/testenv"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// readLines gives the whole lines of a file that may be growing. A repeated line
// counts once: delivery is at least once, and a redelivery is byte-identical.
func readLines(t testing.TB, path string) (lines []gjson.Result) {
	t.Helper()
	text, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		must(t, err)
	}
	seen := map[string]bool{}
	for line := range strings.Lines(string(text)) {
		if strings.HasSuffix(line, "\n") && !seen[line] {
			seen[line] = true
			lines = append(lines, gjson.Parse(line))
		}
	}
	return lines
}

// run is the events that share an OpenLineage run id, in the order of delivery.
type run struct {
	id     string
	name   string
	events []gjson.Result
}

func dagRunName(dagID, runID string, clear int64) string {
	return fmt.Sprintf("%s/%s#%d", dagID, runID, clear)
}

func tryName(dagID, runID, taskID string, mapIndex, number int64) string {
	if mapIndex >= 0 {
		taskID += fmt.Sprintf("[%d]", mapIndex)
	}
	return fmt.Sprintf("%s/%s/%s#%d", dagID, runID, taskID, number)
}

// nameOf says which try or DAG run an event is about. A query job has no name.
func nameOf(event gjson.Result) string {
	switch event.Get("job.facets.jobType.jobType").Str {
	case "DAG":
		row := event.Get("run.facets.airflowDagRun.dagRun")
		return dagRunName(row.Get("dag_id").Str, row.Get("run_id").Str, row.Get("clear_number").Int())
	case "TASK":
		facet, mapIndex := event.Get("run.facets.airflow"), int64(-1)
		if index := facet.Get("taskInstance.map_index"); index.Exists() {
			mapIndex = index.Int()
		}
		return tryName(facet.Get("dagRun.dag_id").Str, facet.Get("dagRun.run_id").Str, facet.Get("task.task_id").Str,
			mapIndex, facet.Get("taskInstance.try_number").Int())
	}
	return ""
}

func readRuns(t testing.TB, path string) (runs []*run) {
	t.Helper()
	byID := map[string]*run{}
	for _, event := range readLines(t, path) {
		id := event.Get("run.runId").Str
		if byID[id] == nil {
			byID[id] = &run{id: id, name: nameOf(event)}
			runs = append(runs, byID[id])
		}
		byID[id].events = append(byID[id].events, event)
	}
	return runs
}

func (r *run) last() gjson.Result { return r.events[len(r.events)-1] }

func (r *run) job() string { return r.last().Get("job.name").Str }

func (r *run) parent() string { return r.last().Get("run.facets.parent.run.runId").Str }

// story lists the run's event types. An end that is sent again with more
// evidence counts once; a second START counts.
func (r *run) story() []string {
	var story []string
	for _, event := range r.events {
		if kind := event.Get("eventType").Str; kind == "START" || len(story) == 0 || kind != story[len(story)-1] {
			story = append(story, kind)
		}
	}
	return story
}

// datasets spells the last event's datasets as "input, input -> output".
func (r *run) datasets() string {
	side := func(name string) string {
		var names []string
		for _, dataset := range r.last().Get(name).Array() {
			names = append(names, dataset.Get("namespace").Str+" "+dataset.Get("name").Str)
		}
		slices.Sort(names)
		return strings.Join(names, ", ")
	}
	return strings.TrimSpace(side("inputs") + " -> " + side("outputs"))
}

func checkSchemas(t *testing.T, path string) {
	t.Run("schemas", func(t *testing.T) {
		validator := spec.New(t)
		for _, event := range readLines(t, path) {
			if err := validator.Check([]byte(event.Raw)); err != nil {
				t.Errorf("%s of %s: %v", event.Get("eventType"), event.Get("job.name"), err)
			}
		}
	})
}

// checkOrder holds the events to the order that Marquez needs.
func checkOrder(t *testing.T, path string) {
	t.Helper()
	started := map[string]string{}
	for _, event := range readLines(t, path) {
		id, at, name := event.Get("run.runId").Str, event.Get("eventTime").Str, event.Get("job.name").Str
		parent := event.Get("run.facets.parent.run.runId").Str
		if event.Get("eventType").Str != "START" {
			if started[id] == "" || at < started[id] {
				t.Errorf("%s ends at %s, and its START is at %q", name, at, started[id])
			}
			continue
		}
		started[id] = at
		if event.Get("job.facets.jobType.jobType").Str != "DAG" && started[parent] == "" {
			t.Errorf("%s starts before its parent", name)
		}
	}
}

// Every secret in examples/dags and in the scenario begins with "hush".
var secrets = regexp.MustCompile(`hush-[a-z]+|` + strings.Join([]string{testenv.PostgresPassword, testenv.ReaderPassword, testenv.APIPassword}, "|"))

// checkNoLeaks searches files and folders.
func checkNoLeaks(t *testing.T, paths ...string) {
	t.Helper()
	for _, root := range paths {
		must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			content, err := os.ReadFile(path)
			if at := secrets.FindIndex(content); at != nil {
				t.Errorf("%s holds a secret: %q", entry.Name(), bytes.ToValidUTF8(content[max(0, at[0]-150):at[1]], nil))
			}
			return err
		}))
	}
}
