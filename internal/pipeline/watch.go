package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/lineage"
)

const (
	// A poll is followed by a rest this many times as long as its queries took,
	// so that the agent yields to a database that is busy.
	restFactor  = 9
	longestRest = 5 * time.Second
	// A run is read whole, so a large one is read less often: this long for each
	// of its tries. Its cost then grows with its size, and not with the square.
	restPerTry = 100 * time.Microsecond
	// renderingWait bounds the wait for a running try's rendered fields. A worker
	// imports the DAG's file between the two, and the provider's START comes later still.
	renderingWait = 30 * time.Second
	// staleFor is how long those of a retry may still be the last try's.
	staleFor = 400 * time.Millisecond
	// A cursor that is behind only has runs compared again, so it is stored at leisure.
	cursorLife = 10 * time.Second
)

// watcher polls Airflow. All of it belongs to one goroutine.
type watcher struct {
	*Pipeline
	lease    *state.Lease
	finisher *finisher

	identity   string
	exhaustive bool
	watermark  watermark
	cursor     string
	stored     struct {
		cursor string
		at     time.Time
	}
	// open holds the runs whose ledgers are open, and how each looked when last read.
	open map[int64]watched
	// rendering holds when each START that is held back was first seen.
	rendering map[tryID]time.Time
	sweep     sweep
}

type watched struct {
	airflow.RunRef
	fingerprint int64
	readAt      time.Time
}

// StandBy waits for another agent to give up reading, or to fall silent.
func (p *Pipeline) StandBy(ctx context.Context) (*state.Lease, error) {
	p.update(func(s *Status) { *s = Status{Standby: true} })
	defer p.update((*Status).begin)
	return p.Store.Await(ctx, state.Reading)
}

// Watch follows Airflow until ctx ends. It then finishes the reports that it
// holds, until drain ends. It fails with state.ErrLeaseLost if another agent
// takes over, and otherwise only for a state that cannot be used.
func (p *Pipeline) Watch(ctx, drain context.Context, lease *state.Lease) error {
	w := &watcher{Pipeline: p, lease: lease, finisher: newFinisher(p, lease), rendering: map[tryID]time.Time{}}
	var pending []*state.Pending
	err := p.persist(ctx, func() (err error) {
		if pending, err = p.Store.Pending(ctx); err != nil {
			return err
		}
		return cmp.Or(w.resume(ctx), w.recallOpen(ctx))
	})
	if err != nil {
		return ignoreEnd(ctx, err)
	}
	p.Log.Info().Int("open_runs", len(w.open)).Int("pending", len(pending)).Msg("watching Airflow")

	group, drain := errgroup.WithContext(drain)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(drain, stop)()
	group.Go(func() error { return ignoreEnd(drain, w.finisher.run(drain, pending)) })
	group.Go(func() error { return ignoreEnd(ctx, p.preview(ctx, lease)) })
	if p.Alongside != nil {
		group.Go(func() error {
			p.Alongside(ctx)
			return nil
		})
	}
	group.Go(func() error {
		defer close(w.finisher.arrivals)
		return ignoreEnd(ctx, w.run(ctx))
	})
	return group.Wait()
}

func ignoreEnd(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}

func (w *watcher) recallOpen(ctx context.Context) error {
	ledgers, err := w.Store.OpenLedgers(ctx)
	w.open = make(map[int64]watched, len(ledgers))
	for key, ledger := range ledgers {
		w.open[key] = watched{RunRef: airflow.RunRef{Key: key, DAGID: ledger.DAGID, RunID: ledger.RunID}}
	}
	return err
}

func (w *watcher) run(ctx context.Context) error {
	w.sweep.due = w.Sweep.Next(time.Now())
	for {
		var rest time.Duration
		err := w.persist(ctx, func() (err error) {
			if rest, err = w.poll(ctx); err != nil {
				return err
			}
			return w.sweepStep(ctx)
		})
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-w.lease.Lost():
			return state.ErrLeaseLost
		case <-time.After(rest):
		}
	}
}

// poll reads all that has changed, and says how long to rest.
func (w *watcher) poll(ctx context.Context) (time.Duration, error) {
	began := time.Now()
	changes, err := w.Source.Changes(ctx, w.cursor)
	if err != nil {
		return 0, err
	}
	refs := changes.Runs
	for _, run := range w.open {
		refs = append(refs, run.RunRef)
	}
	refs, summaries, err := w.changed(ctx, refs)
	if err != nil {
		return 0, err
	}
	rest := max(w.PollInterval, min(restFactor*time.Since(began), longestRest))
	if err := w.report(ctx, refs, summaries); err != nil {
		return 0, err
	}
	w.cursor = changes.Cursor
	w.advanced()
	if w.cursor != w.stored.cursor && (changes.More || time.Since(w.stored.at) > cursorLife) {
		if err := w.Store.Write(ctx, w.lease, func(tx *state.Tx) error { return tx.SetMark(markCursor, w.cursor) }); err != nil {
			return 0, err
		}
		w.stored.cursor, w.stored.at = w.cursor, time.Now()
	}
	if changes.More {
		return 0, nil
	}
	w.update(func(s *Status) { s.CaughtUpAt, s.OpenRuns = began, len(w.open) })
	return rest - time.Since(began), nil
}

// changed keeps the runs that differ from when they were last read, oldest first.
func (w *watcher) changed(ctx context.Context, refs []airflow.RunRef) ([]airflow.RunRef, map[int64]airflow.Summary, error) {
	if len(refs) == 0 {
		return nil, nil, nil
	}
	slices.SortStableFunc(refs, func(a, b airflow.RunRef) int { return cmp.Compare(a.Key, b.Key) })
	refs = slices.CompactFunc(refs, func(a, b airflow.RunRef) bool { return a.Key == b.Key })
	summaries, err := w.Source.Summaries(ctx, refs)
	if err != nil {
		return nil, nil, err
	}
	var stored map[int64]int64
	if others := slices.DeleteFunc(keysOf(refs), func(key int64) bool { return w.open[key].Key == key }); len(others) > 0 {
		if stored, err = w.Store.Fingerprints(ctx, others); err != nil {
			return nil, nil, err
		}
	}
	return slices.DeleteFunc(refs, func(ref airflow.RunRef) bool {
		summary, exists := summaries[ref.Key]
		if run, isOpen := w.open[ref.Key]; isOpen {
			return exists && (summary.Fingerprint == run.fingerprint || time.Since(run.readAt) < time.Duration(summary.Tries)*restPerTry)
		}
		if fingerprint, known := stored[ref.Key]; known {
			// A backfill may have opened the ledger.
			return !exists || summary.Fingerprint == fingerprint && !summary.Open
		}
		return !exists || !w.watermark.concerns(ref.Key, summary)
	}), summaries, nil
}

func (w *watcher) report(ctx context.Context, refs []airflow.RunRef, summaries map[int64]airflow.Summary) error {
	for _, page := range pages(refs, summaries) {
		if err := w.checkRoom(ctx); err != nil {
			return err
		}
		ledgers, err := w.Store.Ledgers(ctx, keysOf(page))
		if err != nil {
			return err
		}
		r := &reading{Pipeline: w.Pipeline, ledgers: ledgers, since: w.watermark.since}
		if err := r.read(ctx, page); err != nil {
			return err
		}
		w.holdBack(r)
		if err := w.record(ctx, r); err != nil {
			return err
		}
		w.advanced()
		for _, ref := range page {
			if delete(w.open, ref.Key); ledgers[ref.Key].Open() {
				w.open[ref.Key] = watched{RunRef: ref, fingerprint: ledgers[ref.Key].Fingerprint, readAt: r.began}
			}
		}
	}
	return nil
}

func (p *Pipeline) checkRoom(ctx context.Context) error {
	size, err := p.Store.OutboxBytes(ctx)
	if err == nil && size >= p.OutboxLimit {
		return fmt.Errorf("the outbox is full (%.1f MB), so reading has stopped; mend the destination, "+
			"see 'ol-agent outbox list', or raise [ol_agent] outbox_max_mb", float64(size)/(1<<20))
	}
	return err
}

// holdBack leaves the STARTs whose rendered fields are about to appear for the next poll.
func (w *watcher) holdBack(r *reading) {
	maps.DeleteFunc(w.rendering, func(_ tryID, seen time.Time) bool { return time.Since(seen) > 2*renderingWait })
	held := map[tryID]bool{}
	for _, pending := range r.found {
		report := pending.Report
		if report.Try == nil {
			continue
		}
		id := tryOf(report)
		if report.Event != lineage.Start || pending.Only != nil {
			delete(held, id)
		} else if report.Evidence.MayBeStale || awaitsRendering(report) {
			w.rendering[id] = cmp.Or(w.rendering[id], r.began)
			waited := r.began.Sub(w.rendering[id])
			held[id] = waited < staleFor || waited < renderingWait && awaitsRendering(report)
		}
	}
	r.found = slices.DeleteFunc(r.found, func(pending *state.Pending) bool {
		report := pending.Report
		if report.Try == nil || !held[tryOf(report)] || !r.ledgers[report.Run.Key].Retract(report.Try.TryKey) {
			return false
		}
		ledger := r.ledgers[report.Run.Key]
		delete(ledger.Fields, fieldsKey(report.Try.TryKey))
		ledger.Fingerprint = 0
		return true
	})
}

func (w *watcher) record(ctx context.Context, r *reading) error {
	if len(r.changed) == 0 {
		return nil
	}
	err := w.Store.Write(ctx, w.lease, func(tx *state.Tx) error {
		for _, ledger := range r.changed {
			if err := tx.PutLedger(ledger); err != nil {
				return err
			}
		}
		for _, pending := range r.found {
			if err := tx.AddPending(pending); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || len(r.found) == 0 {
		return restartIfInDoubt(err)
	}
	select {
	case w.finisher.arrivals <- r.found:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
