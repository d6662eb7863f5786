package evidence

import "sync/atomic"

// patience is the number of tries in a row that may lack a kind of evidence
// before it is no longer waited for.
const patience = 3

// expectation learns whether a kind of evidence comes.
type expectation struct {
	seen   atomic.Bool
	misses atomic.Int32
}

func (e *expectation) met() {
	e.seen.Store(true)
	e.misses.Store(0)
}

func (e *expectation) missed() {
	if e.holds() {
		e.misses.Add(1)
	}
}

func (e *expectation) holds() bool { return e.misses.Load() < patience }
