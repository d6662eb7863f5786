package evidence

import (
	"sync"
	"sync/atomic"
	"time"
)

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

// probeEvery is how often a try's log is still looked out for where none ever comes.
const probeEvery = time.Minute

// lookout keeps the tries of an Airflow whose logs are out of reach from piling up.
type lookout struct {
	mutex sync.Mutex
	// missingSince is when the first log was missed after the last that was found.
	missingSince, probedAt time.Time
}

func (l *lookout) found() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.missingSince = time.Time{}
}

// admits says whether one more missing log is worth looking for later.
func (l *lookout) admits(late time.Duration) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	now := time.Now()
	if l.missingSince.IsZero() {
		l.missingSince = now
	}
	if now.Sub(l.missingSince) > late && now.Sub(l.probedAt) < probeEvery {
		return false
	}
	l.probedAt = now
	return true
}
