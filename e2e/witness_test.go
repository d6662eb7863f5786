package e2e

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// stories holds the event types of each try and DAG run, by name. The passes of
// a loop share a name.
type stories map[string][][]string

// differences are where the agent departs from Airflow's listeners on purpose,
// with the story that it tells. An empty story is silence.
var differences = map[string]string{
	// A started run is always closed, though no listener hears of the end.
	"killed/first/no_retry#1":          "START FAIL",
	"waiting/first/ended_by_trigger#1": "START COMPLETE",
	"outcomes/first/skips_itself#1":    "START COMPLETE",
	// A mark decides the result. The worker that it stops then reports a failure.
	"marked_running/first/to_success#1": "START COMPLETE",
	"marked_run/to_success/started#1":   "START COMPLETE",
	// A task that is skipped without running stays silent.
	"marked_running/first/to_skipped#0": "",
}

// unheard are the marks and time-outs that Airflow 2 tells no listener of.
var unheard = map[string]string{
	"marked_blocking/first/fails#1":        "START FAIL COMPLETE",
	"marked_finished/first/to_failed#1":    "START COMPLETE FAIL",
	"marked_run/to_failed#0":               "START FAIL",
	"marked_run/to_failed/started#1":       "START FAIL",
	"marked_run/to_success#0":              "START COMPLETE",
	"marked_run/to_success/waiting#0":      "START COMPLETE",
	"marked_run/unwatched_0/started#1":     "START FAIL",
	"marked_run/unwatched_1/started#1":     "START FAIL",
	"marked_running/first/never_started#0": "START COMPLETE",
	"marked_running/first/to_failed#1":     "START FAIL",
	"timed_out/first/started#1":            "START FAIL",
}

// unheardEarly are the ends that Airflow 3.0 or 3.1 tells no listener of.
var unheardEarly = map[string]string{
	"cleared_running/first/restarted#1": "START FAIL",
	"killed/first/with_retry#1":         "START FAIL",
	"marked_run/to_success/waiting#0":   "START COMPLETE",
}

// witnessed tells what the listener plugin inside Airflow saw as the agent should
// tell it: one START for each try, and one end for each change of result.
func witnessed(t testing.TB, path, version string) stories {
	t.Helper()
	all := stories{}
	for _, call := range readLines(t, path) {
		dagID, runID := call.Get("dag_id").Str, call.Get("run_id").Str
		name := dagRunName(dagID, runID, call.Get("clear_number").Int())
		if task := call.Get("task_id"); task.Exists() {
			name = tryName(dagID, runID, task.Str, call.Get("map_index").Int(), call.Get("try_number").Int())
		}
		callback := call.Get("callback").Str
		end := map[string]string{"success": "COMPLETE", "skipped": "COMPLETE", "failed": "FAIL"}[callback[strings.LastIndex(callback, "_")+1:]]
		passes := all[name]
		if len(passes) == 0 || end == "" && dagID == "loops" && len(passes[len(passes)-1]) > 1 {
			passes = append(passes, []string{"START"})
		}
		if story := &passes[len(passes)-1]; end != "" {
			*story = slices.Compact(append(*story, end))
		}
		all[name] = passes
	}
	for name, story := range differences {
		if _, played := all[name]; played && story == "" {
			delete(all, name)
		} else if played {
			all[name] = [][]string{strings.Fields(story)}
		}
	}
	for name, story := range map[string]map[string]string{"2.1": unheard, "3.0": unheardEarly, "3.1": unheardEarly}[version[:3]] {
		run := regexp.MustCompile(`^[^/]+/[^/#]+`).FindString(name) + "#0"
		// A try that was marked without running has no callback of its own.
		if all[name] != nil || all[run] != nil && strings.HasSuffix(name, "#0") {
			all[name] = [][]string{strings.Fields(story)}
		}
	}
	// Where clearing a running DAG run gives it a new id, the old one is closed.
	if _, renumbered := all["cleared_running/first#1"]; renumbered {
		all["cleared_running/first#0"] = [][]string{{"START", "FAIL"}}
	}
	return all
}

func reported(runs []*run) stories {
	all := stories{}
	for _, r := range runs {
		if r.name != "" {
			all[r.name] = append(all[r.name], r.story())
		}
	}
	return all
}

// afterwards leaves out the results that a mark overwrote.
func (s stories) afterwards() stories {
	for _, passes := range s {
		for i, story := range passes {
			if len(story) > 2 {
				passes[i] = []string{story[0], story[len(story)-1]}
			}
		}
	}
	return s
}

func compareStories(got, want stories) error {
	if len(want) == 0 {
		return errors.New("the listener plugin saw nothing")
	}
	both := maps.Clone(want)
	maps.Copy(both, got)
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if !slices.EqualFunc(got[name], want[name], slices.Equal) {
			problems = append(problems, fmt.Errorf("%s: the agent reports %v, and Airflow's listener saw %v", name, got[name], want[name]))
		}
	}
	return errors.Join(problems...)
}
