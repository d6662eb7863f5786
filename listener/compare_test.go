package listener_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/listener"
)

var origin = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// at is a second after the origin, with 0 for "no time".
func at(second int) time.Time {
	if second == 0 {
		return time.Time{}
	}
	return origin.Add(time.Duration(second) * time.Second)
}

func run(state string, clear, queued, started, ended int, tries ...lineage.Try) lineage.RunRows {
	return lineage.RunRows{Tries: tries, Run: lineage.DAGRun{
		Key: 1, DAGID: "d", RunID: "r", State: state, ClearNumber: clear, LogicalDate: origin,
		QueuedAt: at(queued), StartedAt: at(started), EndedAt: at(ended), UpdatedAt: at(max(queued, started, ended)),
	}}
}

// ran is a row with the dates of a try that reached a worker.
func ran(task, state string, number, started, ended int) lineage.Try {
	try := unrun(task, state, number, ended)
	try.QueuedAt, try.StartedAt, try.Hostname, try.UpdatedAt = at(started), at(started), "worker", at(max(started, ended))
	return try
}

func unrun(task, state string, number, decided int) lineage.Try {
	return lineage.Try{
		TryKey: lineage.TryKey{TaskID: task, MapIndex: -1, Number: number}, State: state,
		StartedAt: at(decided), EndedAt: at(decided), UpdatedAt: at(decided),
	}
}

func uncounted(rows lineage.RunRows) lineage.RunRows { rows.Run.ClearsUncounted = true; return rows }

func archived(try lineage.Try) lineage.Try { try.Archived = true; return try }

func retries(count int, try lineage.Try) lineage.Try { try.MaxTries = count; return try }

func touched(second int, try lineage.Try) lineage.Try { try.UpdatedAt = at(second); return try }

func view(since int) listener.View {
	return listener.View{Since: at(since), TimesOut: true, Task: func(try *lineage.Try) *lineage.Task {
		return &lineage.Task{ID: try.TaskID, Trivial: try.TaskID == "empty"}
	}}
}

// spell writes "START a1/0@3": task and try, or "run"; the attempt; the second.
func spell(transitions []lineage.Transition) string {
	var words []string
	for _, t := range transitions {
		subject := "run"
		if t.Try != nil {
			subject = fmt.Sprint(t.Try.TaskID, t.Try.Number)
		}
		word := fmt.Sprintf("%s %s/%d@%d", t.Event, subject, t.Run.ClearNumber, int(t.Time.Sub(origin).Seconds()))
		if t.Correction {
			word += " again"
		}
		if t.Try == nil && t.Run.Inferred {
			word += " inferred"
		}
		words = append(words, word)
	}
	return strings.Join(words, ", ")
}

// stored passes a ledger through its stored form.
func stored(t testing.TB, ledger *listener.Ledger) *listener.Ledger {
	text, err := json.Marshal(ledger)
	again := &listener.Ledger{}
	if err == nil {
		err = json.Unmarshal(text, again)
	}
	if err != nil {
		t.Fatal(err)
	}
	return again
}

func TestCompare(t *testing.T) {
	type step struct {
		rows lineage.RunRows
		want string
	}
	started := step{run("running", 0, 1, 2, 0, ran("a", "running", 1, 3, 0)), "START run/0@2, START a1/0@3"}
	finished := step{
		run("success", 0, 1, 2, 5, ran("a", "success", 1, 3, 4)),
		"START run/0@2, START a1/0@3, COMPLETE a1/0@4, COMPLETE run/0@5",
	}
	for name, steps := range map[string][]step{
		"a run between two polls": {finished},
		"a queued run is silent":  {{run("queued", 0, 1, 0, 0, unrun("a", "", 0, 0)), ""}, finished},
		"a deferred task starts once": {
			started,
			{run("running", 0, 1, 2, 0, ran("a", "deferred", 1, 3, 0)), ""},
			{run("running", 0, 1, 2, 0, ran("a", "scheduled", 1, 3, 0)), ""},
			{run("success", 0, 1, 2, 9, ran("a", "success", 1, 3, 8)), "COMPLETE a1/0@8, COMPLETE run/0@9"},
		},
		"a retry whose row keeps the last try's dates": {
			started,
			{run("running", 0, 1, 2, 0, archived(ran("a", "failed", 1, 3, 4)), ran("a", "up_for_retry", 1, 3, 4)), "FAIL a1/0@4"},
			{run("running", 0, 1, 2, 0, archived(ran("a", "failed", 1, 3, 4)), ran("a", "queued", 2, 3, 4)), ""},
			{run("running", 0, 1, 2, 0, archived(ran("a", "failed", 1, 3, 4)), ran("a", "running", 2, 6, 4)), "START a2/0@6"},
		},
		"a retry whose row is already the next try": {
			started,
			{run("running", 0, 1, 2, 0, archived(ran("a", "failed", 1, 3, 4)), unrun("a", "up_for_retry", 2, 0)), "FAIL a1/0@4"},
		},
		"a try that history misses is closed": {
			started,
			{run("running", 0, 1, 2, 0, ran("a", "running", 2, 6, 0)), "FAIL a1/0@3, START a2/0@6"},
		},
		"what the scheduler decides is silent": {{
			run("failed", 0, 1, 2, 5, unrun("a", "skipped", 0, 3), unrun("b", "upstream_failed", 0, 3), unrun("empty", "success", 1, 3)),
			"START run/0@2, FAIL run/0@5",
		}},
		"a task that skips itself completes": {{
			run("running", 0, 1, 2, 0, ran("a", "skipped", 1, 3, 4)), "START run/0@2, START a1/0@3, COMPLETE a1/0@4",
		}},
		"a task that skips itself completes also before it has an end": {
			started,
			{run("running", 0, 1, 2, 0, touched(4, ran("a", "skipped", 1, 3, 0))), "COMPLETE a1/0@4"},
		},
		"a task that a time-out stops fails": {
			started,
			{run("failed", 0, 1, 2, 9, touched(9, ran("a", "skipped", 1, 3, 0))), "FAIL a1/0@9, FAIL run/0@9"},
		},
		"a task that a time-out stops fails also where it has an end": {{
			run("failed", 0, 1, 2, 9, ran("a", "skipped", 1, 3, 10), ran("b", "skipped", 1, 4, 5)),
			"START run/0@2, START a1/0@3, START b1/0@4, COMPLETE b1/0@5, FAIL a1/0@10, FAIL run/0@9",
		}},
		"a clear that stops a task fails the attempt": {
			started,
			{run("running", 1, 5, 2, 0, ran("a", "restarting", 1, 3, 0)), "FAIL run/0@2 inferred, START run/1@5"},
		},
		"clears that the source does not count are counted": {
			{uncounted(finished.rows), finished.want},
			{uncounted(run("queued", 0, 0, 0, 0, archived(ran("a", "success", 1, 3, 4)), ran("a", "", 1, 3, 4))), ""},
			{uncounted(run("success", 0, 7, 8, 9, ran("a", "success", 1, 3, 4))), "START run/1@8, COMPLETE run/1@9"},
			{uncounted(run("running", 1, 11, 12, 0, ran("a", "success", 1, 3, 4))), "START run/2@12"},
		},
		"a mark without running gives both events": {{
			run("queued", 0, 1, 0, 0, unrun("empty", "success", 0, 3)), "START run/0@1, START empty0/0@3, COMPLETE empty0/0@3",
		}},
		"a mark corrects a result": {
			finished,
			{run("success", 0, 1, 2, 5, touched(9, ran("a", "failed", 1, 3, 4))), "FAIL a1/0@9 again"},
			{run("failed", 0, 1, 2, 11, touched(9, ran("a", "failed", 1, 3, 4))), "FAIL run/0@11 again"},
			{run("failed", 0, 1, 2, 11, touched(12, ran("a", "skipped", 1, 3, 4))), ""},
		},
		"a clear starts another attempt": {
			finished,
			{run("queued", 1, 7, 0, 0, archived(ran("a", "success", 1, 3, 4)), ran("a", "", 1, 3, 4)), ""},
			{
				run("failed", 1, 7, 8, 11, archived(ran("a", "success", 1, 3, 4)), ran("a", "failed", 2, 9, 10)),
				"START run/1@8, START a2/1@9, FAIL a2/1@10, FAIL run/1@11",
			},
		},
		"a clear that overwrites an end that was not seen": {
			started,
			{
				run("running", 1, 7, 8, 0, archived(ran("a", "failed", 1, 3, 4)), ran("a", "running", 2, 9, 0)),
				"FAIL a1/0@4, FAIL run/0@4 inferred, START run/1@8, START a2/1@9",
			},
		},
		"attempts that were never seen are rebuilt": {{
			run("success", 2, 20, 21, 24,
				archived(retries(1, ran("a", "failed", 1, 3, 4))), archived(retries(1, ran("a", "failed", 2, 5, 6))),
				archived(retries(3, ran("a", "success", 3, 10, 11))), ran("a", "success", 4, 22, 23)),
			"START run/0@3 inferred, START a1/0@3, FAIL a1/0@4, START a2/0@5, FAIL a2/0@6, FAIL run/0@6 inferred, " +
				"START run/1@10 inferred, START a3/1@10, COMPLETE a3/1@11, COMPLETE run/1@11 inferred, " +
				"START run/2@21, START a4/2@22, COMPLETE a4/2@23, COMPLETE run/2@24",
		}},
		"a waiting task that a clear files as failed is silent": {
			{run("running", 0, 1, 2, 0, touched(4, archived(unrun("b", "failed", 0, 0))), unrun("b", "", 0, 0)), "START run/0@2"},
		},
		"a task that was running at a clear keeps its parent": {
			started,
			{run("running", 1, 5, 2, 0, ran("a", "running", 1, 3, 0)), "COMPLETE run/0@2 inferred, START run/1@5"},
			{run("success", 1, 5, 2, 9, ran("a", "success", 1, 3, 8)), "COMPLETE a1/0@8, COMPLETE run/1@9"},
		},
		"a sensor that its finished run will never poke again is closed": {
			started,
			{run("failed", 0, 1, 2, 9, touched(6, ran("a", "up_for_reschedule", 1, 3, 6))), "FAIL a1/0@6, FAIL run/0@9"},
		},
		"a replica that is behind reopens nothing": {
			finished,
			{started.rows, ""},
			{finished.rows, ""},
		},
	} {
		t.Run(name, func(t *testing.T) {
			ledger := &listener.Ledger{}
			for i, step := range steps {
				if got := spell(ledger.Compare(&step.rows, view(0))); got != step.want {
					t.Fatalf("step %d:\n got %s\nwant %s", i, got, step.want)
				}
				ledger = stored(t, ledger)
				if again := spell(ledger.Compare(&step.rows, view(0))); again != "" {
					t.Fatalf("step %d, read again: %s", i, again)
				}
			}
		})
	}
}

func TestWhatIsPassedOverIsLeftForABackfill(t *testing.T) {
	rows := run("success", 0, 1, 2, 7, ran("a", "success", 1, 3, 4), touched(20, ran("b", "failed", 1, 5, 6)))
	ledger := &listener.Ledger{}
	if got, want := spell(ledger.Compare(&rows, view(10))), "START run/0@2, START b1/0@5, FAIL b1/0@6, COMPLETE run/0@7"; got != want || !ledger.Partial {
		t.Fatalf("live: %s, partial %t", got, ledger.Partial)
	}
	if got, want := spell(ledger.Compare(&rows, view(0))), "START a1/0@3, COMPLETE a1/0@4"; got != want || ledger.Partial {
		t.Fatalf("backfill: %s, partial %t", got, ledger.Partial)
	}
}

func TestADeletedRunIsClosed(t *testing.T) {
	rows := run("running", 0, 1, 2, 0, ran("a", "success", 1, 3, 4), ran("b", "running", 1, 5, 0))
	ledger := &listener.Ledger{}
	ledger.Compare(&rows, view(0))
	replaced := stored(t, ledger)
	if got, want := spell(ledger.Deleted()), "FAIL b1/0@5, FAIL run/0@5"; got != want || ledger.Open() {
		t.Errorf("got %s, open %t", got, ledger.Open())
	}
	next := run("running", 0, 8, 9, 0)
	next.Run.RunID = "another"
	if got, want := spell(replaced.Compare(&next, view(0))), "FAIL b1/0@5, FAIL run/0@5, START run/0@9"; got != want {
		t.Errorf("with its key given to another run: %s", got)
	}
}

func TestARetractedStartComesAgain(t *testing.T) {
	rows := run("running", 0, 1, 2, 0, ran("a", "running", 1, 3, 0), ran("b", "success", 1, 3, 4))
	ledger := &listener.Ledger{}
	ledger.Compare(&rows, view(0))
	if !ledger.Retract(rows.Tries[0].TryKey) || ledger.Retract(rows.Tries[1].TryKey) {
		t.Fatal("only the START of a running try can be taken back")
	}
	if got := spell(ledger.Compare(&rows, view(0))); got != "START a1/0@3" {
		t.Error(got)
	}
}

func TestARunsEndHasTheLastStateOfEachTask(t *testing.T) {
	first, second := ran("m", "success", 1, 3, 4), ran("m", "failed", 1, 3, 6)
	first.MapIndex, second.MapIndex = 0, 1
	rows := run("failed", 0, 1, 2, 9, second, first, archived(ran("a", "failed", 1, 3, 4)), ran("a", "success", 2, 5, 7))
	transitions := new(listener.Ledger).Compare(&rows, view(0))
	want := []lineage.TaskState{{TaskID: "a", State: "success", Duration: 2}, {TaskID: "m", State: "failed", Duration: 3}}
	if diff := cmp.Diff(want, transitions[len(transitions)-1].TaskStates); diff != "" {
		t.Error(diff)
	}
	slices.Reverse(rows.Tries)
	if again := new(listener.Ledger).Compare(&rows, view(0)); spell(again) != spell(transitions) {
		t.Errorf("the order of rows matters:\n%s\n%s", spell(again), spell(transitions))
	}
}

func BenchmarkCompare(b *testing.B) {
	for _, count := range []int{10, 1000, 10_000} {
		rows := run("success", 0, 1, 2, 9)
		for i := range count {
			rows.Tries = append(rows.Tries, ran(fmt.Sprint("task", i), "success", 1, 3, 4))
		}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				new(listener.Ledger).Compare(&rows, view(0))
			}
		})
	}
}
