package listener

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ol-agent/ol-agent/lineage"
)

// Airflow's states, as far as they matter here.
const (
	queued         = "queued"
	running        = "running"
	success        = "success"
	failed         = "failed"
	skipped        = "skipped"
	upForRetry     = "up_for_retry"
	upstreamFailed = "upstream_failed"
	removed        = "removed"
	restarting     = "restarting"
)

// seen is a try, and what its row shows of it.
type seen struct {
	lineage.Try
	// previous is the task instance's try before this one.
	previous *seen
	// begun is set for a try that ran, or that was given a result in its place.
	begun bool
	// result is empty for a try that has not ended.
	result lineage.EventType
	clear  int
}

func compareInstances(a, b *lineage.Try) int {
	if order := strings.Compare(a.TaskID, b.TaskID); order != 0 {
		return order
	}
	var passA, passB int
	if a.Region != nil && b.Region != nil {
		passA, passB = a.Region.LoopIndex, b.Region.LoopIndex
	}
	return cmp.Or(passA-passB, strings.Compare(a.Iteration, b.Iteration), a.MapIndex-b.MapIndex)
}

// readTries gives one row for each try, ordered by task instance and number.
func readTries(rows *lineage.RunRows, view View) []*seen {
	all := make([]seen, len(rows.Tries))
	tries := make([]*seen, len(all))
	for i, try := range rows.Tries {
		all[i].Try, tries[i] = try, &all[i]
	}
	slices.SortFunc(tries, func(a, b *seen) int {
		if order := cmp.Or(compareInstances(&a.Try, &b.Try), a.Number-b.Number); order != 0 {
			return order
		}
		return cmp.Or(rank(a)-rank(b), b.UpdatedAt.Compare(a.UpdatedAt))
	})
	tries = slices.CompactFunc(tries, func(a, b *seen) bool { return a.TryKey == b.TryKey })
	for i, try := range tries {
		if i > 0 && compareInstances(&tries[i-1].Try, &try.Try) == 0 {
			try.previous = tries[i-1]
		}
		try.read(&rows.Run, view)
		if try.previous != nil && try.begun {
			try.previous.Superseded = true
		}
	}
	return tries
}

// rank chooses between two rows of one try. Before Airflow 3.4 the current row
// keeps the number of a try that is already in history, until the next one is
// scheduled; it says something new only once somebody has marked it.
func rank(try *seen) int {
	switch {
	case try.Archived:
		return 1
	case try.State == success || try.State == failed:
		return 0
	}
	return 2
}

func (try *seen) read(run *lineage.DAGRun, view View) {
	// Before Airflow 3.4 a row shows the dates of the try before until it runs.
	if previous := try.previous; previous != nil {
		if try.StartedAt.Equal(previous.StartedAt) {
			try.StartedAt, try.Hostname = time.Time{}, ""
		}
		if try.EndedAt.Equal(previous.EndedAt) {
			try.EndedAt, try.Duration = time.Time{}, 0
		}
		if try.QueuedAt.Equal(previous.QueuedAt) {
			try.QueuedAt = time.Time{}
		}
	}
	started := !try.StartedAt.IsZero()
	ran := started && try.Number > 0 && try.Hostname != "" && !try.StartedAt.Equal(try.EndedAt)
	switch try.State {
	case running, "deferred", "up_for_reschedule", "awaiting_input":
		try.begun = true
	case restarting:
		try.begun = started
	case success:
		try.begun, try.result = try.Number == 0 || !try.QueuedAt.IsZero() || !view.trivial(&try.Try), lineage.Complete
	case failed:
		// A clear files even a try that was only waiting as failed.
		retried := !try.QueuedAt.IsZero() && try.Number <= try.MaxTries
		try.begun, try.result = started || !try.Archived || retried, lineage.Fail
	case upForRetry:
		// From Airflow 3.4 on this is the next try, which has no dates.
		if !try.EndedAt.IsZero() {
			try.begun, try.result = true, lineage.Fail
		}
	case skipped:
		try.begun, try.result = ran, lineage.Complete
		if try.timedOut(run, view) {
			try.result = lineage.Fail
		}
	case upstreamFailed, removed:
		try.result = lineage.Fail
	}
}

// timedOut tells a skipped try that the scheduler stopped when its DAG run timed out.
func (try *seen) timedOut(run *lineage.DAGRun, view View) bool {
	if try.EndedAt.IsZero() {
		// On Airflow 2 a task that skips itself has no end either, for a moment.
		return run.State == failed || try.Archived || view.TimesOut && try.StartedAt.Before(run.QueuedAt)
	}
	// From Airflow 3.4 on it has an end, just after the run's.
	return view.TimesOut && run.State == failed && !try.EndedAt.Before(run.EndedAt)
}

func (try *seen) startTime() time.Time {
	return cmp.Or(try.StartedAt, try.QueuedAt, try.EndedAt, try.UpdatedAt)
}

func (try *seen) endTime() time.Time {
	return lineage.Later(try.startTime(), cmp.Or(try.EndedAt, try.UpdatedAt))
}

// changedAt is when the try last changed in a way that is reported. A mark moves
// only updated_at, but so does filing a try away.
func (try *seen) changedAt() time.Time {
	if try.Archived {
		return try.endTime()
	}
	return lineage.Later(try.endTime(), try.UpdatedAt)
}

// atStart is the try as it stood when it started.
func (try *seen) atStart() *lineage.Try {
	row := try.Try
	row.State, row.EndedAt, row.Duration = running, time.Time{}, 0
	return &row
}

// cleared says whether the try follows one that only a clear could have made Airflow repeat.
func (try *seen) cleared() bool {
	previous := try.previous
	return previous != nil && (previous.result != lineage.Fail || previous.State == upstreamFailed || previous.Number > previous.MaxTries)
}
