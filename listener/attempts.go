package listener

import (
	"cmp"
	"slices"
	"time"

	"github.com/ol-agent/ol-agent/lineage"
)

// place gives each try the attempt that it ran in. Airflow overwrites the DAG
// run at a clear, so an attempt that was never seen is rebuilt from its tries.
func (c *comparison) place() {
	current := c.row.ClearNumber
	var earlier []*seen
	for _, try := range c.tries {
		at := try.placedAt()
		switch entry, reported := c.entries[try.TryKey]; {
		case reported:
			try.clear = c.ledger.Tries[entry].Clear
		case current == 0 || !at.Before(c.row.QueuedAt) || at.IsZero() && !try.Archived:
			try.clear = current
		default:
			earlier = append(earlier, try)
		}
	}
	slices.SortStableFunc(earlier, func(a, b *seen) int { return a.placedAt().Compare(b.placedAt()) })

	known := slices.DeleteFunc(slices.Clone(c.ledger.Attempts), func(a Attempt) bool { return a.Clear == current })
	clear := 0
	for _, try := range earlier {
		at := try.placedAt()
		// The attempt cannot be later than the one before the next that was seen.
		limit := current - 1
		for _, attempt := range slices.Backward(known) {
			if cmp.Or(attempt.QueuedAt, attempt.Started).After(at) {
				limit = max(0, attempt.Clear-1)
				continue
			}
			clear = max(clear, attempt.Clear)
			if !attempt.Ended.IsZero() && at.After(attempt.Ended) {
				clear = max(clear, attempt.Clear+1)
			}
			break
		}
		if try.cleared() && try.previous.clear >= clear {
			clear = try.previous.clear + 1
		}
		clear = min(clear, limit)
		try.clear = clear
	}
}

// placedAt prefers the scheduler's clock to a worker's that is behind it.
func (try *seen) placedAt() time.Time {
	return cmp.Or(lineage.Later(try.StartedAt, try.QueuedAt), try.EndedAt)
}

// standing gives the last try of each task instance, as of the end of an attempt.
func (c *comparison) standing(clear int) []*seen {
	var last []*seen
	for _, try := range c.tries {
		if clear < c.row.ClearNumber && try.clear > clear {
			continue
		}
		if n := len(last); n > 0 && compareInstances(&last[n-1].Try, &try.Try) == 0 {
			last = last[:n-1]
		}
		last = append(last, try)
	}
	return last
}

// inferEnd works out how and when an overwritten attempt ended. As in Airflow,
// the tasks that nothing depends on decide; if the clear came before they
// finished, any failure does.
func (c *comparison) inferEnd(attempt *Attempt) (lineage.EventType, time.Time) {
	at := attempt.Started
	var anyFailed, leafFailed, unfinished bool
	for _, try := range c.standing(attempt.Clear) {
		// The clear itself stops a restarting try, which is then filed as failed.
		hasFailed := try.result == lineage.Fail && try.State != removed || try.State == restarting
		anyFailed = anyFailed || hasFailed
		leafFailed = leafFailed || hasFailed && c.view.leaf(&try.Try)
		unfinished = unfinished || try.result == ""
		if try.result != "" {
			at = lineage.Later(at, try.endTime())
		}
	}
	unfinished = unfinished || slices.ContainsFunc(c.tries, func(try *seen) bool { return try.previous == nil && try.clear > attempt.Clear })
	if leafFailed || anyFailed && unfinished {
		return lineage.Fail, at
	}
	return lineage.Complete, at
}

func (c *comparison) taskStates(clear int) []lineage.TaskState {
	var states []lineage.TaskState
	for _, try := range c.standing(clear) {
		state := lineage.TaskState{TaskID: try.TaskID, State: try.State, Duration: try.Duration}
		if state.Duration == 0 && !try.StartedAt.IsZero() && !try.EndedAt.IsZero() {
			state.Duration = try.EndedAt.Sub(try.StartedAt).Seconds()
		}
		// The instances of a mapped task collapse into its last, as with the provider.
		if n := len(states); n > 0 && states[n-1].TaskID == state.TaskID {
			states = states[:n-1]
		}
		states = append(states, state)
	}
	return states
}
