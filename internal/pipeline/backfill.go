package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/lineage"
)

const (
	listPage = 1000
	// Pages are read and encoded this far ahead of the one that is being stored.
	pagesAhead = 2
	// A backfill waits while this much of it is in the outbox.
	historyBacklog = 32 << 20
	// The newest ends are stored this often, or once there are this many.
	endsLife  = 30 * time.Second
	endsLimit = 20_000
)

// Progress counts what a backfill has done. An event counts once for each destination.
type Progress struct {
	Runs   int `json:"runs"`
	Events int `json:"events"`
}

// historyPage is a page of runs, ready to be stored.
type historyPage struct {
	*reading
	parcels []state.Parcel
}

// Backfill puts the runs that a query selects into the outbox, oldest first,
// apart from what the state remembers sending. It calls advanced as it goes.
func (p *Pipeline) Backfill(ctx context.Context, query airflow.Query, advanced func(Progress)) error {
	type task struct {
		refs      []airflow.RunRef
		summaries map[int64]airflow.Summary
		page      chan historyPage
	}
	group, working := errgroup.WithContext(ctx)
	tasks := make(chan task, pagesAhead-1)
	group.Go(func() error {
		defer close(tasks)
		return p.eachPage(working, query, func(refs []airflow.RunRef, summaries map[int64]airflow.Summary) error {
			t := task{refs: refs, summaries: summaries, page: make(chan historyPage, 1)}
			select {
			case tasks <- t:
			case <-working.Done():
				return working.Err()
			}
			group.Go(func() error {
				defer close(t.page)
				page, err := p.prepare(working, refs, summaries)
				if err == nil {
					t.page <- page
				}
				return err
			})
			return nil
		})
	})
	ends := newestEnds{}
	group.Go(func() error {
		var progress Progress
		endsAt := time.Now()
		for t := range tasks {
			page, prepared := <-t.page
			if !prepared {
				return nil
			}
			page, err := p.storePage(working, page, func() (historyPage, error) { return p.prepare(working, t.refs, t.summaries) })
			if err != nil {
				return err
			}
			if ends.note(page.found); len(ends) > endsLimit || time.Since(endsAt) > endsLife {
				if err := p.storeEnds(working, ends); err != nil {
					return err
				}
				endsAt = time.Now()
			}
			progress.Runs += len(t.refs)
			for _, parcel := range page.parcels {
				progress.Events += parcel.Messages
			}
			advanced(progress)
		}
		return nil
	})
	err := group.Wait()
	// Also after an interruption: what is in the outbox will be sent.
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	return cmp.Or(err, p.storeEnds(last, ends))
}

func (p *Pipeline) eachPage(ctx context.Context, query airflow.Query, visit func([]airflow.RunRef, map[int64]airflow.Summary) error) error {
	query.Limit = listPage
	for position := ""; ; {
		var refs []airflow.RunRef
		var summaries map[int64]airflow.Summary
		var next string
		err := p.persist(ctx, func() (err error) {
			if refs, next, err = p.Source.List(ctx, query, position); err == nil {
				summaries, err = p.Source.Summaries(ctx, refs)
			}
			return err
		})
		for _, page := range pages(refs, summaries) {
			if err == nil {
				err = visit(page, summaries)
			}
		}
		if position = next; err != nil || position == "" {
			return err
		}
	}
}

func wholeHistory(*lineage.DAGRun) time.Time { return time.Time{} }

func (p *Pipeline) prepare(ctx context.Context, refs []airflow.RunRef, summaries map[int64]airflow.Summary) (page historyPage, err error) {
	err = p.persist(ctx, func() error {
		ledgers, err := p.Store.Ledgers(ctx, keysOf(refs))
		if err != nil {
			return err
		}
		wanted := slices.DeleteFunc(slices.Clone(refs), func(ref airflow.RunRef) bool {
			ledger := ledgers[ref.Key]
			lacking := slices.ContainsFunc(p.destinations, func(name string) bool { return !slices.Contains(ledger.Destinations, name) })
			// Reports that are pending must reach the outbox first, which is for the live agent to do.
			return ledger.Busy || ledger.Version > 0 && ledger.Fingerprint == summaries[ref.Key].Fingerprint && !ledger.Partial && !lacking
		})
		page.reading = &reading{Pipeline: p, ledgers: ledgers, since: wholeHistory, history: true}
		return page.readWhole(ctx, wanted)
	})
	if err == nil {
		page.parcels = p.encode(page.found, func(key int64) bool { return !page.ledgers[key].Open() })
	}
	return page, err
}

// readWhole takes runs as far as their lineage, with the evidence that is there now.
func (r *reading) readWhole(ctx context.Context, refs []airflow.RunRef) error {
	if len(refs) == 0 {
		return nil
	}
	if err := r.read(ctx, refs); err != nil {
		return err
	}
	var inquiries []*lineage.Inquiry
	for _, pending := range r.found {
		if report := pending.Report; report.Try != nil && report.Controls.Emit {
			inquiries = append(inquiries, &lineage.Inquiry{Report: report, Final: true})
		}
	}
	if err := r.enrich(ctx, inquiries); err != nil {
		return err
	}
	return r.extract(ctx, r.found)
}

// storePage writes a page, and prepares it again if the live agent got to one of its runs first.
func (p *Pipeline) storePage(ctx context.Context, page historyPage, again func() (historyPage, error)) (historyPage, error) {
	if err := p.Dispatcher.AwaitBacklog(ctx, historyBacklog); err != nil {
		return page, err
	}
	err := p.persist(ctx, func() (err error) {
		if len(page.changed) == 0 {
			return nil
		}
		if err := p.checkRoom(ctx); err != nil {
			return err
		}
		err = p.Store.Write(ctx, nil, func(tx *state.Tx) error {
			for _, ledger := range page.changed {
				if err := tx.PutLedger(ledger); err != nil {
					return err
				}
			}
			return tx.Append(page.parcels...)
		})
		if errors.Is(err, state.ErrStale) {
			var prepareErr error
			page, prepareErr = again()
			return cmp.Or(prepareErr, err)
		}
		return err
	})
	p.Dispatcher.Wake()
	return page, err
}

// storeEnds brings the page's index up to date. Where a job has a newer end than
// the backfill sent, that end is sent again: a backend shows the last edges that it got.
func (p *Pipeline) storeEnds(ctx context.Context, ends newestEnds) error {
	if len(ends) == 0 {
		return nil
	}
	err := p.persist(ctx, func() error {
		return p.Store.Write(ctx, nil, func(tx *state.Tx) error {
			var newer []*state.Pending
			for job, report := range ends {
				latest, err := tx.LatestAfter(job.dagID, job.taskID, report.Time)
				if err != nil {
					return err
				}
				if latest.Report != nil && !latest.Unsent && report.Controls.Emit && job.taskID != "" {
					newer = append(newer, &state.Pending{Report: latest.Report})
				}
			}
			return errors.Join(ends.store(tx, len(p.Destinations) == 0), tx.Append(p.encode(newer, func(int64) bool { return true })...))
		})
	})
	clear(ends)
	p.Dispatcher.Wake()
	return err
}

// latestEnds visits the ends in each DAG's latest run, a page at a time.
func (p *Pipeline) latestEnds(ctx context.Context, visit func(newestEnds) error) error {
	return p.eachPage(ctx, airflow.Query{Latest: true}, func(refs []airflow.RunRef, _ map[int64]airflow.Summary) error {
		return p.persist(ctx, func() error {
			r := &reading{Pipeline: p, ledgers: map[int64]*state.Ledger{}, since: wholeHistory}
			for _, ref := range refs {
				r.ledgers[ref.Key] = &state.Ledger{}
			}
			if err := r.readWhole(ctx, refs); err != nil {
				return err
			}
			return visit(newestEnds{}.note(r.found))
		})
	})
}

// Survey visits the reports that a first start would show. It needs no state.
func (p *Pipeline) Survey(ctx context.Context, visit func(*lineage.Report)) error {
	return p.latestEnds(ctx, func(ends newestEnds) error {
		for _, report := range ends {
			visit(report)
		}
		return nil
	})
}
