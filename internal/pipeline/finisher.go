package pipeline

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ol-agent/ol-agent/internal/state"
)

const (
	// Several batches are under way, so that one slow extraction holds up few others.
	finishers    = 4
	batchReports = 500
	// Reading waits while this many reports are ready, or this many are held in all.
	readyLimit   = 4000
	pendingLimit = 100_000
)

// finisher takes pending reports to the outbox, each run's in order.
type finisher struct {
	*Pipeline
	lease    *state.Lease
	arrivals chan []*state.Pending

	runs map[int64]*pendingRun
	// busy holds the DAGs that are in a batch. A DAG is in one at a time, so
	// that its runs reach the outbox in order.
	busy  map[string]bool
	count int
}

type pendingRun struct {
	key   int64
	dagID string
	items []*item
	// due is when something of the run can next move.
	due time.Time
}

type item struct {
	*state.Pending
	// due is the time of the next inquiry. It is zero before the first.
	due time.Time
	// settled is set once there is no more evidence to wait for.
	settled bool
}

// outcome is what a batch leaves behind.
type outcome struct {
	taken int
	left  []*pendingRun
	err   error
}

func newFinisher(p *Pipeline, lease *state.Lease) *finisher {
	return &finisher{
		Pipeline: p, lease: lease, arrivals: make(chan []*state.Pending),
		runs: map[int64]*pendingRun{}, busy: map[string]bool{},
	}
}

// run returns once arrivals is closed and every report has gone out at least once.
func (f *finisher) run(ctx context.Context, stored []*state.Pending) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	f.add(stored)
	outcomes := make(chan outcome)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for working, arrivals := 0, f.arrivals; ; {
		ready, next := f.ready()
		for ; working < finishers && len(ready) > 0 && ctx.Err() == nil; working++ {
			var batch []*pendingRun
			if batch, ready = f.take(ready); len(batch) == 0 {
				break
			}
			go func() { outcomes <- f.finish(ctx, batch) }()
		}
		f.update(func(s *Status) { s.Pending = f.count })
		if working == 0 && (ctx.Err() != nil || arrivals == nil && f.allSent()) {
			return cmp.Or(err, ctx.Err())
		}
		accepting, ended := arrivals, ctx.Done()
		if working > 0 {
			if ended = nil; f.count > pendingLimit || f.countReady() > readyLimit {
				accepting = nil
			}
		}
		if timer.Stop(); !next.IsZero() {
			timer.Reset(time.Until(next))
		}
		select {
		case found, open := <-accepting:
			if f.add(found); !open {
				arrivals = nil
			}
		case result := <-outcomes:
			working--
			if f.putBack(result); result.err != nil {
				err = cmp.Or(err, result.err)
				cancel()
			}
		case <-timer.C:
		case <-ended:
		}
	}
}

func (f *finisher) runOf(key int64, dagID string) *pendingRun {
	if f.runs[key] == nil {
		f.runs[key] = &pendingRun{key: key, dagID: dagID}
	}
	return f.runs[key]
}

func (f *finisher) add(found []*state.Pending) {
	for _, pending := range found {
		run := f.runOf(pending.Report.Run.Key, pending.Report.Run.DAGID)
		run.items, run.due = append(run.items, &item{Pending: pending}), time.Time{}
	}
	f.count += len(found)
}

func (f *finisher) allSent() bool {
	for _, run := range f.runs {
		if slices.ContainsFunc(run.items, func(it *item) bool { return !it.Sent }) {
			return false
		}
	}
	return true
}

func (f *finisher) countReady() (count int) {
	for _, run := range f.runs {
		if run.due.IsZero() {
			count += len(run.items)
		}
	}
	return count
}

// ready lists the runs that can move now, oldest first, and when the next can.
func (f *finisher) ready() (ready []*pendingRun, next time.Time) {
	now := time.Now()
	for _, run := range f.runs {
		switch {
		case f.busy[run.dagID]:
		case !run.due.After(now):
			ready = append(ready, run)
		case next.IsZero() || run.due.Before(next):
			next = run.due
		}
	}
	slices.SortFunc(ready, func(a, b *pendingRun) int { return cmp.Compare(a.items[0].ID, b.items[0].ID) })
	return ready, next
}

func (f *finisher) take(ready []*pendingRun) (batch, rest []*pendingRun) {
	count := 0
	for _, run := range ready {
		if count < batchReports {
			batch, count = append(batch, run), count+len(run.items)
			f.busy[run.dagID] = true
			delete(f.runs, run.key)
		} else if !f.busy[run.dagID] {
			rest = append(rest, run)
		}
	}
	return batch, rest
}

func (f *finisher) putBack(result outcome) {
	f.count -= result.taken
	for _, left := range result.left {
		delete(f.busy, left.dagID)
		if len(left.items) == 0 {
			continue
		}
		f.count += len(left.items)
		if arrived := f.runs[left.key]; arrived != nil {
			left.items, left.due = append(left.items, arrived.items...), time.Time{}
		}
		f.runs[left.key] = left
	}
}
