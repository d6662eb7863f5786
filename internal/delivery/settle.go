package delivery

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
)

// unsaved is what has been learnt since the last write.
type unsaved struct {
	changed bool
	done    []int64
	writes  []func(*state.Tx) error
	// starts holds the runs whose START was tried, where a successor is possible.
	starts map[string]state.Lane
}

func (q *queue) save(ctx context.Context) error {
	if !q.unsaved.changed && len(q.unsaved.starts) == 0 {
		return nil
	}
	err := q.Store.Write(ctx, q.lease, func(tx *state.Tx) error {
		for _, write := range q.unsaved.writes {
			if err := write(tx); err != nil {
				return err
			}
		}
		return tx.Settle(q.destination.Name, q.unsaved.done, q.progress)
	})
	if err == nil {
		q.unsaved = unsaved{}
	}
	return err
}

func (q *queue) remember(write func(*state.Tx) error) {
	q.unsaved.changed, q.unsaved.writes = true, append(q.unsaved.writes, write)
}

// settle takes in the results of a batch.
func (q *queue) settle(b *batch) {
	q.inFlight--
	now := time.Now()
	var failure *transport.Result
	passed := b.witnessPassed
	results := b.results
	for _, p := range b.parcels {
		own := results[:p.taken-p.settled]
		results = results[len(own):]
		q.noteStarts(p, own, now)
		for i := 0; i < len(own) && (p.before == nil || p.before.done()); i++ {
			if !q.settleMessage(p, own[i], b.witnessPassed, now) {
				if !errors.Is(own[i].Err, transport.ErrNotTried) {
					failure = &own[i]
				}
				break
			}
			passed = true
		}
		q.advance(p)
	}
	for _, l := range b.lanes {
		if l.busy = false; len(l.live)+len(l.history) == 0 {
			delete(q.lanes, l.dagID)
		}
	}
	if len(q.lanes) < len(q.turns) {
		q.turns = slices.DeleteFunc(q.turns, func(l *lane) bool { return q.lanes[l.dagID] == nil })
	}
	if passed {
		q.recovered(now)
	}
	if failure != nil {
		q.failed(*failure, now)
	}
}

// noteStarts puts in doubt each START of which a copy may still be on its way.
func (q *queue) noteStarts(p *parcel, results []transport.Result, now time.Time) {
	for i, result := range results {
		message := &p.messages[p.settled+i]
		if message.Event != lineage.Start || errors.Is(result.Err, transport.ErrNotTried) {
			continue
		}
		if q.Store.Shared() {
			if q.unsaved.starts == nil {
				q.unsaved.starts = map[string]state.Lane{}
			}
			q.unsaved.starts[message.Run] = p.Lane
		}
		netErr, isNet := errors.AsType[net.Error](result.Err)
		if isNet && netErr.Timeout() || errors.Is(result.Err, context.Canceled) || p.settled+i < p.inherited {
			lane, run := p.Lane, message.Run
			q.doubts[run] = true
			q.remember(func(tx *state.Tx) error { return tx.Doubt(lane, run, now.Add(q.pace.resendEnd)) })
		}
	}
}

// settleMessage deals with a parcel's next message, and says whether it is done with.
func (q *queue) settleMessage(p *parcel, result transport.Result, othersPass bool, now time.Time) bool {
	if errors.Is(result.Err, transport.ErrNotTried) {
		return false
	}
	message := p.messages[p.settled]
	if result.Outcome == transport.Retry {
		p.failures++
		p.notBefore = now.Add(q.pace.backOff(p.failures, q.pace.messageCap))
		if othersPass && result.RetryAfter == 0 {
			p.strikes, p.notBefore = p.strikes+1, now.Add(q.pace.strikeGap)
		}
		if p.strikes >= maxStrikes {
			result.Outcome = transport.Reject
		}
	}
	if q.Attempted != nil {
		q.Attempted(q.destination.Name, message.Event, result.Outcome)
	}
	switch result.Outcome {
	case transport.Retry, transport.Hold:
		return false
	case transport.Reject:
		lane, reason := p.Lane, q.Mask(result.Err.Error())
		q.remember(func(tx *state.Tx) error { return tx.SetAside(lane, message, reason) })
		if message.Event == lineage.Start {
			q.doubts[message.Run] = true
		}
		q.status.LastError, q.status.LastErrorAt = reason, now
		q.log.Warn().Str("job", message.Job).Str("reason", reason).Msg("an event is set aside; see 'ol-agent outbox list'")
	case transport.Delivered:
		q.status.DeliveredAt = now
		if message.Event != lineage.Start {
			q.witness = &message
		}
		if isEnd(&message) && q.doubts[message.Run] {
			q.remember(func(tx *state.Tx) error { return tx.KeepEnd(q.destination.Name, message) })
		}
	}
	p.settled, p.failures, p.strikes, p.notBefore = p.settled+1, 0, 0, time.Time{}
	q.status.Waiting--
	q.unsaved.changed = true
	return true
}

// advance records how far a parcel has got, and frees what it no longer needs.
func (q *queue) advance(p *parcel) {
	p.taken = p.settled
	if p.done() || q.loaded > loadedLimit {
		q.loaded, p.messages = q.loaded-p.Size, nil
	}
	switch {
	case p.done():
		delete(q.progress, p.Sequence)
		q.unsaved.done = append(q.unsaved.done, p.Sequence)
		q.lanes[p.DAGID].remove(p)
	case p.settled > 0:
		q.progress[p.Sequence] = p.settled
	}
}

func (q *queue) recovered(now time.Time) {
	if q.failures >= outageFailures {
		q.log.Info().Msg("the destination takes events again")
		// The failures were the backend's, so each lane goes on from its front.
		for _, l := range q.turns {
			for _, p := range slices.Concat(l.live, l.history) {
				if p.strikes == 0 {
					p.notBefore = now
				}
			}
		}
	}
	q.failures, q.status.Held, q.status.Failing = 0, false, false
}

func (q *queue) failed(result transport.Result, now time.Time) {
	held := result.Outcome == transport.Hold
	if q.failures++; held {
		q.failures = max(q.failures, outageFailures)
	}
	wait := min(result.RetryAfter, q.pace.retryAfterCap)
	if q.failures >= outageFailures {
		// Batches that were under way together count as one failure here.
		wait = max(wait, q.pace.backOff(max(1, q.failures-q.limits.InFlight), q.pace.destinationCap))
	}
	q.pausedUntil = lineage.Later(q.pausedUntil, now.Add(wait))
	reason := q.Mask(result.Err.Error())
	if held != q.status.Held || q.failures >= outageFailures && now.Sub(q.complainedAt) > time.Minute {
		q.complainedAt = now
		q.log.Warn().Str("reason", reason).Bool("held", held).Int("waiting", q.status.Waiting).
			Msg("the destination takes no events; they are kept and tried again")
	}
	q.status.Held, q.status.Failing, q.status.LastError, q.status.LastErrorAt = held, true, reason, now
}
