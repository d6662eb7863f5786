package pipeline

import (
	"context"
	"runtime/debug"
	"time"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/internal/state"
)

// A sweep looks at the newest runs, and then at the next stretch of older ones,
// a step between two polls.
const (
	sweepStep     = 200
	sweepStretch  = 5
	pruneAtOnce   = 20_000
	maxPruneSlack = time.Hour
	forgetEvery   = time.Hour
)

// sweep finds the changes to finished runs that leave no trace for a poll.
type sweep struct {
	due time.Time
	// step counts through one sweep.
	step int
	// recent and old are positions in the list of runs, newest first.
	recent, old string
	forgotAt    time.Time
}

func (w *watcher) sweepStep(ctx context.Context) error {
	s := &w.sweep
	if time.Now().Before(s.due) {
		return nil
	}
	if w.exhaustive {
		s.due = w.Sweep.Next(time.Now())
		return w.tidy(ctx)
	}
	position := &s.recent
	if s.step >= sweepStretch {
		if position = &s.old; s.old == "" {
			s.old = s.recent
		}
	}
	refs, next, err := w.Source.List(ctx, airflow.Query{NewestFirst: true, Limit: sweepStep}, *position)
	if err != nil {
		return err
	}
	refs, summaries, err := w.changed(ctx, refs)
	if err == nil {
		err = w.report(ctx, refs, summaries)
	}
	if err != nil {
		return err
	}
	if *position, s.step = next, s.step+1; next != "" && s.step < 2*sweepStretch {
		return nil
	}
	s.step, s.recent, s.due = 0, "", w.Sweep.Next(time.Now())
	return w.tidy(ctx)
}

// tidy keeps the state and the memory bounded.
func (w *watcher) tidy(ctx context.Context) error {
	info, err := w.Source.Info(ctx)
	if err != nil {
		return err
	}
	if info.Identity != w.identity {
		return errWrongAirflow
	}
	mark, pruned := w.watermark, 0
	err = w.Store.Write(ctx, w.lease, func(tx *state.Tx) (err error) {
		var lastKey int64
		if time.Since(w.Status().CaughtUpAt) < time.Minute {
			pruned, lastKey, err = tx.Prune(time.Now().Add(-w.Retention), pruneAtOnce)
		}
		if err == nil && pruned > 0 {
			// What is forgotten must not look new.
			horizon := info.Now.Add(min(maxPruneSlack, w.Retention/2) - w.Retention)
			mark.Key = max(mark.Key, lastKey)
			if horizon.After(mark.Since) {
				mark.Since = horizon
			}
			err = mark.store(tx)
		}
		if err != nil {
			return err
		}
		return tx.SetMark(markSweep, w.sweep.old)
	})
	if err != nil {
		return restartIfInDoubt(err)
	}
	w.watermark = mark
	if time.Since(w.sweep.forgotAt) > min(forgetEvery, w.Retention) && !w.exhaustive {
		if err := w.forgetDeletedDAGs(ctx); err != nil {
			return err
		}
		w.sweep.forgotAt = time.Now()
	}
	w.definitions.expire(time.Now().Add(-definitionLife))
	if len(w.open) == 0 {
		debug.FreeOSMemory()
	}
	return w.Store.Shrink(ctx)
}

// forgetDeletedDAGs takes those that Airflow no longer has off the page.
func (w *watcher) forgetDeletedDAGs(ctx context.Context) error {
	names, err := w.Store.LatestNames(ctx, "")
	if err != nil {
		return err
	}
	refs := make([]airflow.DAGRef, len(names))
	for i, name := range names {
		refs[i].DAGID = name
	}
	versions, err := w.Source.Versions(ctx, refs)
	if err != nil || len(versions) == len(refs) {
		return err
	}
	return w.Store.Write(ctx, w.lease, func(tx *state.Tx) (err error) {
		for _, ref := range refs {
			if _, stored := versions[ref]; !stored && err == nil {
				err = tx.ForgetLatest(ref.DAGID, func(string) bool { return false })
			}
		}
		return err
	})
}
