// Package listener compares what Airflow records of a DAG run with what has
// been reported of it, and gives the transitions that are missing.
//
// The comparison is pure and can be repeated: the same rows and ledger give the
// same transitions, and once those are in the ledger, none. So a run may be read
// at any time, any number of times, and whatever happened between two readings
// is found as far as Airflow still records it.
//
// Every try that ran and every DAG run gets one START and then an end. A DAG
// run's START comes before its tries, and its end after those known then. A
// later change of result gives another end, marked as a correction. A clear
// starts a new attempt at the DAG run, and closes the one that it overwrote.
package listener

import (
	"cmp"
	"slices"
	"time"

	"github.com/ol-agent/ol-agent/lineage"
)

// Ledger is what has been reported of one DAG run. It is stored as JSON.
type Ledger struct {
	DAGID string `json:"dag"`
	RunID string `json:"run"`
	// Born tells the run from a later one with the same key and ids.
	Born     time.Time `json:"born,omitzero"`
	Attempts []Attempt `json:"attempts,omitempty"`
	Tries    []Entry   `json:"tries,omitempty"`
	// Partial is set when something was passed over as too old.
	Partial bool `json:"partial,omitempty"`
	// Run is kept while the ledger is open, to close a run whose rows are deleted.
	Run *lineage.DAGRun `json:"open,omitempty"`
}

// Attempt is a DAG run between two clears.
type Attempt struct {
	Clear    int               `json:"clear,omitempty"`
	QueuedAt time.Time         `json:"queued,omitzero"`
	Started  time.Time         `json:"started,omitzero"`
	Ended    time.Time         `json:"ended,omitzero"`
	Inferred bool              `json:"inferred,omitempty"`
	Reported lineage.EventType `json:"reported,omitempty"`
}

// Entry is a try that has been reported.
type Entry struct {
	lineage.TryKey
	// Clear is the attempt that the try ran in.
	Clear    int               `json:"clear,omitempty"`
	Reported lineage.EventType `json:"reported"`
	// Marked is set once the result has been corrected.
	Marked bool `json:"marked,omitempty"`
	// Try is kept until the try has ended.
	Try *lineage.Try `json:"open,omitempty"`
}

// Open says whether the run must be watched: it has not ended, or one of its
// tries has not.
func (l *Ledger) Open() bool { return l.Run != nil }

// Retract takes back the START of a try, so that the next comparison gives it
// again. It refuses if the try or its DAG run has ended.
func (l *Ledger) Retract(key lineage.TryKey) bool {
	i := slices.IndexFunc(l.Tries, func(e Entry) bool { return e.TryKey == key && e.Reported == lineage.Start })
	if i < 0 || l.attempt(l.Tries[i].Clear).Reported != lineage.Start {
		return false
	}
	l.Tries = slices.Delete(l.Tries, i, i+1)
	return true
}

func born(run *lineage.DAGRun) time.Time { return cmp.Or(run.RunAfter, run.LogicalDate) }

func (l *Ledger) describes(run *lineage.DAGRun) bool {
	return l.DAGID == run.DAGID && l.RunID == run.RunID && l.Born.Equal(born(run))
}

// clearsSeen counts the times that a run was seen to be queued again.
func (l *Ledger) clearsSeen(row *lineage.DAGRun) int {
	if len(l.Attempts) == 0 {
		return 0
	}
	last := l.Attempts[len(l.Attempts)-1]
	if !last.QueuedAt.IsZero() && !last.QueuedAt.Equal(row.QueuedAt) {
		return last.Clear + 1
	}
	return last.Clear
}

// attempt finds or adds an attempt. The pointer holds until the next addition.
func (l *Ledger) attempt(clear int) *Attempt {
	i, found := slices.BinarySearchFunc(l.Attempts, clear, func(a Attempt, clear int) int { return a.Clear - clear })
	if !found {
		l.Attempts = slices.Insert(l.Attempts, i, Attempt{Clear: clear, Inferred: true})
	}
	return &l.Attempts[i]
}

// during is the DAG run as it stood while an attempt was under way.
func (a *Attempt) during(row *lineage.DAGRun) *lineage.DAGRun {
	run := *row
	run.ClearNumber, run.State, run.EndedAt, run.Inferred = a.Clear, running, time.Time{}, a.Inferred
	run.QueuedAt = a.QueuedAt
	if a.Clear != row.ClearNumber || run.StartedAt.IsZero() {
		run.StartedAt = a.Started
	}
	return &run
}

// Deleted closes whatever was open in a run whose rows are gone, and empties the ledger.
func (l *Ledger) Deleted() []lineage.Transition {
	defer func() { *l = Ledger{} }()
	if !l.Open() {
		return nil
	}
	row := *l.Run
	row.Deleted = true
	// Nothing records when it happened: the last time seen is the nearest.
	at := row.UpdatedAt
	var transitions []lineage.Transition
	for _, entry := range l.Tries {
		if entry.Try != nil {
			at = lineage.Later(at, entry.Try.StartedAt)
			transitions = append(transitions, lostTry(entry.Try, l.attempt(entry.Clear).during(&row), row.UpdatedAt))
		}
	}
	for _, attempt := range l.Attempts {
		if attempt.Reported == lineage.Start {
			run := attempt.during(&row)
			run.State, run.EndedAt = failed, lineage.Later(at, attempt.Started)
			transitions = append(transitions, lineage.Transition{Event: lineage.Fail, Time: run.EndedAt, Run: run})
		}
	}
	return transitions
}

// lostTry ends a started try of which Airflow records no result.
func lostTry(started *lineage.Try, run *lineage.DAGRun, at time.Time) lineage.Transition {
	try := *started
	try.State, try.EndedAt = failed, lineage.Later(at, try.StartedAt)
	return lineage.Transition{Event: lineage.Fail, Time: try.EndedAt, Run: run, Try: &try}
}
