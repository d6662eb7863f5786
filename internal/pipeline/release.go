package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/lineage"
)

// release is the part of a batch that can go to the outbox now.
type release struct {
	ready []*state.Pending
	done  []int64
	// late holds the reports that go out now and stay pending.
	late []*state.Pending
}

// finish asks for the evidence that is due, and moves what can move.
func (f *finisher) finish(ctx context.Context, batch []*pendingRun) outcome {
	result := outcome{left: batch}
	now := time.Now()
	answers := map[*item]*lineage.Inquiry{}
	var inquiries []*lineage.Inquiry
	for _, run := range batch {
		result.taken += len(run.items)
		for _, it := range run.items {
			if report := it.Report; report.Try != nil && report.Controls.Emit && !it.settled && !it.due.After(now) {
				answers[it] = &lineage.Inquiry{Report: report, Waited: now.Sub(it.SeenAt), Sent: it.Sent}
				inquiries = append(inquiries, answers[it])
			}
		}
	}
	if result.err = f.enrich(ctx, inquiries); result.err != nil {
		return result
	}
	var r release
	for _, run := range batch {
		r.sort(run, answers, now)
	}
	if len(r.ready)+len(r.done) == 0 {
		return result
	}
	if result.err = f.extract(ctx, r.ready); result.err != nil {
		return result
	}
	parcels := f.encode(r.ready, func(int64) bool { return false })
	result.err = f.persist(ctx, func() error {
		err := f.Store.Write(ctx, f.lease, func(tx *state.Tx) error { return r.store(tx, parcels, len(f.Destinations) == 0) })
		return restartIfInDoubt(err)
	})
	f.Dispatcher.Wake()
	return result
}

// sort decides on each of a run's reports, and leaves in the run those that stay.
func (r *release) sort(run *pendingRun, answers map[*item]*lineage.Inquiry, now time.Time) {
	var kept []*item
	waiting := map[lineage.TryKey]bool{}
	endHeld := false
	run.due = time.Time{}
	for _, it := range run.items {
		report, answer := it.Report, answers[it]
		if answer != nil {
			it.settled, it.due = answer.Verdict == lineage.Settled, now.Add(max(answer.Again, 10*time.Millisecond))
		}
		open := report.Try != nil && report.Controls.Emit && !it.settled
		switch {
		case it.Sent:
			if answer != nil && answer.Added {
				r.ready = append(r.ready, it.Pending)
				if open {
					r.late = append(r.late, it.Pending)
				}
			}
		case endHeld || report.Try == nil && len(waiting) > 0:
			endHeld, open = true, true
		case report.Try != nil && waiting[report.Try.TryKey] || open && (answer == nil || answer.Verdict == lineage.Wait):
			waiting[report.Try.TryKey], open = true, true
		default:
			kept = r.dropLate(kept, report)
			// A START is never sent again.
			if r.ready, open = append(r.ready, it.Pending), open && report.Event != lineage.Start; open {
				it.Sent, r.late = true, append(r.late, it.Pending)
			}
		}
		if !open {
			r.done = append(r.done, it.ID)
			continue
		}
		kept = append(kept, it)
		if !it.settled && !it.due.IsZero() && (run.due.IsZero() || it.due.Before(run.due)) {
			run.due = it.due
		}
	}
	run.items = kept
}

// dropLate gives up on the fuller form of an end that a correction overrules.
func (r *release) dropLate(kept []*item, report *lineage.Report) []*item {
	if !report.Correction || report.Try == nil {
		return kept
	}
	return slices.DeleteFunc(kept, func(it *item) bool {
		overruled := it.Sent && it.Report.Try.TryKey == report.Try.TryKey
		if overruled {
			r.done = append(r.done, it.ID)
		}
		return overruled
	})
}

func (r *release) store(tx *state.Tx, parcels []state.Parcel, unsent bool) error {
	for _, pending := range r.late {
		if err := tx.PutPending(pending); err != nil {
			return err
		}
	}
	ends := newestEnds{}.note(r.ready)
	for job, report := range ends {
		if tasks := report.DAG.Tasks; job.taskID == "" && len(tasks) > 0 && report.Run.ClearNumber == 0 {
			if err := tx.ForgetLatest(job.dagID, func(taskID string) bool { return taskID == "" || tasks[taskID] != nil }); err != nil {
				return err
			}
		}
	}
	return errors.Join(tx.Append(parcels...), tx.DeletePending(r.done), ends.store(tx, unsent))
}

// restartIfInDoubt has the agent start afresh from the state, as a successor
// would, when only the state knows whether a write took effect.
func restartIfInDoubt(err error) error {
	if errors.Is(err, state.ErrCommitInDoubt) {
		return fmt.Errorf("%w: %w", state.ErrLeaseLost, err)
	}
	return err
}
