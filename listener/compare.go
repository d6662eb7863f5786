package listener

import (
	"cmp"
	"slices"
	"time"

	"github.com/ol-agent/ol-agent/lineage"
)

// View is what a comparison needs to know beside the rows.
type View struct {
	// Since passes over whatever ended before it, unless its START was reported.
	Since time.Time
	// Task finds a try's definition, or nil.
	Task func(*lineage.Try) *lineage.Task
	// TimesOut is set for a DAG that has a dagrun_timeout.
	TimesOut bool
}

func (v View) trivial(try *lineage.Try) bool {
	if task := v.Task(try); task != nil {
		return task.Trivial
	}
	return try.Operator == "EmptyOperator"
}

func (v View) leaf(try *lineage.Try) bool {
	task := v.Task(try)
	return task == nil || len(task.Downstream) == 0
}

type comparison struct {
	ledger  *Ledger
	row     *lineage.DAGRun
	view    View
	tries   []*seen
	entries map[lineage.TryKey]int
	// found holds the transitions of tries by attempt, before they have a Run.
	found map[int][]lineage.Transition
}

// Compare returns the transitions that the rows show and the ledger lacks, in
// the order in which to report them, and enters them in the ledger.
func (l *Ledger) Compare(rows *lineage.RunRows, view View) []lineage.Transition {
	row := &rows.Run
	var transitions []lineage.Transition
	if !l.describes(row) {
		// SQLite gives a deleted run's key to the next run.
		transitions = l.Deleted()
		*l = Ledger{DAGID: row.DAGID, RunID: row.RunID, Born: born(row)}
	}
	if row.ClearsUncounted {
		row.ClearNumber = max(row.ClearNumber, l.clearsSeen(row))
	}
	if n := len(l.Attempts); n > 0 && l.Attempts[n-1].Clear > row.ClearNumber {
		// A replica that is behind: what was reported is newer than this.
		return transitions
	}
	c := &comparison{
		ledger: l, row: row, view: view, tries: readTries(rows, view),
		entries: make(map[lineage.TryKey]int, len(l.Tries)), found: map[int][]lineage.Transition{},
	}
	for i, entry := range l.Tries {
		c.entries[entry.TryKey] = i
	}
	l.Partial = false
	c.place()
	c.compareTries()
	current := l.attempt(row.ClearNumber)
	current.QueuedAt, current.Inferred = row.QueuedAt, false
	for clear := range c.found {
		l.attempt(clear)
	}
	for i := range l.Attempts {
		transitions = append(transitions, c.compareAttempt(&l.Attempts[i])...)
	}
	l.Run = nil
	if !c.finished() || slices.ContainsFunc(l.Tries, func(e Entry) bool { return e.Try != nil }) {
		open := *row
		l.Run = &open
	}
	return transitions
}

func (c *comparison) finished() bool { return c.row.State == success || c.row.State == failed }

func (c *comparison) compareTries() {
	present := make([]bool, len(c.ledger.Tries))
	for i, try := range c.tries {
		index, reported := c.entries[try.TryKey]
		switch {
		case reported:
			present[index] = true
		case !try.begun:
			continue
		case try.result != "" && try.changedAt().Before(c.view.Since):
			c.ledger.Partial = true
			continue
		default:
			index = len(c.ledger.Tries)
			start := lineage.Transition{Event: lineage.Start, Time: try.startTime(), Try: try.atStart()}
			c.ledger.Tries = append(c.ledger.Tries, Entry{TryKey: try.TryKey, Clear: try.clear, Try: start.Try})
			c.report(&c.ledger.Tries[index], start)
		}
		followed := i+1 < len(c.tries) && c.tries[i+1].previous == try
		c.compareEnd(&c.ledger.Tries[index], try, followed)
	}
	for index, isPresent := range present {
		if entry := &c.ledger.Tries[index]; !isPresent && entry.Try != nil {
			c.report(entry, lostTry(entry.Try, nil, c.row.UpdatedAt))
		}
	}
}

func (c *comparison) compareEnd(entry *Entry, try *seen, followed bool) {
	end := lineage.Transition{Event: try.result, Time: try.endTime(), Try: &try.Try}
	switch open := entry.Reported == lineage.Start; {
	case open && try.result != "":
		c.report(entry, end)
	case open && (followed || try.State == "" || c.finished() && try.State != running && try.State != "deferred"):
		// Airflow has moved on, or will never schedule it again.
		c.report(entry, lostTry(entry.Try, nil, try.UpdatedAt))
	case !open && try.result != entry.Reported && (try.State == success || try.State == failed) && try.begun && !c.overtaken(try):
		end.Correction, end.Time = true, try.changedAt()
		c.report(entry, end)
	}
}

// overtaken tells a row of history that shows a try as it was before a mark.
// That happens to a task that is cleared, marked without running, and cleared again.
func (c *comparison) overtaken(try *seen) bool {
	return try.Archived && c.ledger.Tries[c.entries[try.TryKey]].Marked
}

func (c *comparison) report(entry *Entry, transition lineage.Transition) {
	entry.Reported, entry.Marked = transition.Event, transition.Correction
	if transition.Event != lineage.Start {
		entry.Try = nil
	}
	c.found[entry.Clear] = append(c.found[entry.Clear], transition)
}

func (c *comparison) compareAttempt(attempt *Attempt) (transitions []lineage.Transition) {
	tries := c.found[attempt.Clear]
	// Stable, so a try's START stays before an end of the same time.
	slices.SortStableFunc(tries, func(a, b lineage.Transition) int { return a.Time.Compare(b.Time) })
	isCurrent := attempt.Clear == c.row.ClearNumber
	result, endedAt := lineage.EventType(""), cmp.Or(c.row.EndedAt, c.row.UpdatedAt)
	if isCurrent {
		result = map[string]lineage.EventType{success: lineage.Complete, failed: lineage.Fail}[c.row.State]
	}

	isNew := attempt.Reported == ""
	if isNew {
		if len(tries) == 0 && (!isCurrent || c.row.State == queued) {
			return nil
		}
		if len(tries) == 0 && result != "" && endedAt.Before(c.view.Since) {
			c.ledger.Partial = true
			return nil
		}
		attempt.Reported, attempt.Started = lineage.Start, c.startOf(attempt, endedAt)
	}
	run := attempt.during(c.row)
	if isNew {
		transitions = append(transitions, lineage.Transition{Event: lineage.Start, Time: attempt.Started, Run: run})
	}
	for _, transition := range tries {
		transition.Run = run
		transitions = append(transitions, transition)
	}

	final := *run
	if !isCurrent && attempt.Reported == lineage.Start {
		result, endedAt = c.inferEnd(attempt)
		final.Inferred = true
	}
	if result == "" || result == attempt.Reported {
		return transitions
	}
	final.EndedAt = lineage.Later(endedAt, attempt.Started)
	final.State = map[lineage.EventType]string{lineage.Complete: success, lineage.Fail: failed}[result]
	transitions = append(transitions, lineage.Transition{
		Event: result, Time: final.EndedAt, Run: &final,
		TaskStates: c.taskStates(attempt.Clear), Correction: attempt.Reported != lineage.Start,
	})
	attempt.Reported, attempt.Ended = result, final.EndedAt
	return transitions
}

func (c *comparison) startOf(attempt *Attempt, endedAt time.Time) time.Time {
	if attempt.Clear == c.row.ClearNumber {
		if attempt.Clear > 0 && c.row.StartedAt.Before(c.row.QueuedAt) {
			// A run that is cleared while it runs keeps its first start.
			return c.row.QueuedAt
		}
		return cmp.Or(c.row.StartedAt, c.row.QueuedAt, endedAt)
	}
	var first time.Time
	for _, try := range c.tries {
		if at := try.startTime(); try.begun && try.clear == attempt.Clear && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	return first
}
