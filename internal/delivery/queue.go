package delivery

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
)

// loadedLimit bounds the messages that a queue keeps in memory between batches.
const loadedLimit = 64 << 20

// queue sends to one destination. All of it belongs to the goroutine in run.
type queue struct {
	Options
	pace        pace
	destination transport.Destination
	limits      transport.Limits
	lease       *state.Lease
	log         zerolog.Logger

	lanes map[string]*lane
	// turns holds the lanes that have parcels, the one that has waited longest first.
	turns []*lane
	// seen is the last sequence number read from the outbox.
	seen       int64
	started    bool
	requeuedAt time.Time
	loaded     int
	progress   state.Progress
	doubts     map[string]bool
	unsaved    unsaved

	inFlight     int
	landed       chan *batch
	failures     int
	pausedUntil  time.Time
	complainedAt time.Time
	witness      *lineage.Message
	status       Status
}

func newQueue(options Options, pace pace, destination transport.Destination, lease *state.Lease) *queue {
	limits := destination.Sender.Limits()
	return &queue{
		Options: options, pace: pace, destination: destination, limits: limits, lease: lease,
		log:   options.Log.With().Str("destination", destination.Name).Logger(),
		lanes: map[string]*lane{}, landed: make(chan *batch, limits.InFlight), status: Status{Destination: destination.Name, Sending: true},
	}
}

func (q *queue) run(ctx context.Context, wake <-chan struct{}, publish func(Status)) error {
	// Requests under way are left to finish when the lease is lost, to learn their fate.
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer q.stop(ctx, cancel)
	look := time.NewTicker(q.pace.look)
	defer look.Stop()
	timer := time.NewTimer(0)
	defer timer.Stop()
	var complainedAt time.Time
	for grown := true; ; {
		next, err := q.step(sending, grown)
		switch {
		case errors.Is(err, state.ErrLeaseLost), errors.Is(err, state.ErrRefused):
			return err
		case err != nil && time.Since(complainedAt) > time.Minute:
			complainedAt = time.Now()
			q.log.Error().Err(err).Msg("sending waits until the state can be written")
		}
		publish(q.status)
		if timer.Stop(); !next.IsZero() {
			timer.Reset(time.Until(next))
		}
		grown = false
		select {
		case <-ctx.Done():
			return nil
		case <-q.lease.Lost():
			return state.ErrLeaseLost
		case b := <-q.landed:
			for q.settle(b); len(q.landed) > 0; {
				q.settle(<-q.landed)
			}
		case <-wake:
			grown = true
		case <-look.C:
			grown = true
			q.status.Oldest = q.oldest()
		case <-timer.C:
		}
	}
}

// step saves what has been settled, and only then sends more.
func (q *queue) step(ctx context.Context, grown bool) (next time.Time, err error) {
	if err := q.save(ctx); err != nil {
		return next, err
	}
	if !q.started || time.Since(q.requeuedAt) > 4*q.pace.look {
		q.requeuedAt = time.Now()
		if err := q.requeue(ctx); err != nil {
			return next, err
		}
	}
	if grown {
		if err := q.read(ctx); err != nil {
			return next, err
		}
	}
	return q.dispatch(ctx)
}

func (q *queue) requeue(ctx context.Context) error {
	due, err := q.Store.RequeueDue(ctx, q.destination.Name)
	if due {
		err = q.Store.Write(ctx, q.lease, func(tx *state.Tx) error { return tx.Requeue(q.destination.Name) })
	}
	if err != nil || q.started && !due {
		return err
	}
	doubts, err := q.Store.Doubts(ctx, q.destination.Name)
	if err == nil {
		q.doubts = doubts
	}
	return err
}

// read takes in the parcels that have been added to the outbox.
func (q *queue) read(ctx context.Context) (err error) {
	if !q.started {
		if q.progress, err = q.Store.Progress(ctx, q.destination.Name); err != nil {
			return err
		}
	}
	added, err := q.Store.QueuedAfter(ctx, q.destination.Name, q.seen)
	if err != nil {
		return err
	}
	stored := q.progress
	if !q.started {
		q.progress = state.Progress{}
	}
	for _, queued := range added {
		l := q.lanes[queued.DAGID]
		if l == nil {
			l = &lane{dagID: queued.DAGID, lastOfRun: map[int64]*parcel{}}
			q.lanes[l.dagID], q.turns = l, append(q.turns, l)
		}
		p := &parcel{Queued: queued, settled: stored[queued.Sequence], taken: stored[queued.Sequence]}
		if l.add(p); p.settled > 0 {
			q.progress[p.Sequence] = p.settled
		}
		if !q.started && q.lease.Seized {
			p.inherited = p.settled + q.limits.Messages
			if p.before != nil {
				p.inherited = p.before.inherited - p.before.Messages
			}
		}
		q.seen = p.Sequence
		q.status.Waiting += p.Messages - p.settled
	}
	q.started = true
	return nil
}

func (q *queue) load(ctx context.Context, p *parcel) error {
	if p.messages != nil {
		return nil
	}
	messages, err := q.Store.Messages(ctx, p.Sequence)
	if err == nil && len(messages) != p.Messages {
		// Only a successor removes a parcel.
		return state.ErrLeaseLost
	}
	if p.messages = messages; err == nil {
		q.loaded += p.Size
	}
	return err
}

// dispatch starts as many batches as may be under way, live messages first. It
// returns when to look again, if nothing else happens.
func (q *queue) dispatch(ctx context.Context) (next time.Time, err error) {
	now := time.Now()
	if q.pausedUntil.After(now) {
		return q.pausedUntil, nil
	}
	slots := q.limits.InFlight
	if q.failures >= outageFailures {
		slots = 1
	}
	if q.inFlight >= slots || len(q.turns) == 0 || !q.lease.Certain() {
		return next, nil
	}
	b := &batch{limits: q.limits}
	served := map[*lane]bool{}
	for pass := 0; pass < 2 && err == nil; pass++ {
		for _, l := range q.turns {
			if q.inFlight >= slots || err != nil {
				break
			}
			parcels := [...][]*parcel{l.live, l.history}[pass]
			if l.busy || len(parcels) == 0 {
				continue
			}
			before := len(b.messages)
			var due time.Time
			due, err = b.fill(parcels, now, func(p *parcel) error { return q.load(ctx, p) })
			if next = earlier(next, due); len(b.messages) > before {
				l.busy, b.lanes, served[l] = true, append(b.lanes, l), true
			}
			if b.full {
				q.launch(ctx, b)
				b = &batch{limits: q.limits}
			}
		}
	}
	if len(b.messages) > 0 {
		q.launch(ctx, b)
	}
	q.turns = slices.DeleteFunc(q.turns, func(l *lane) bool { return served[l] })
	q.turns = slices.AppendSeq(q.turns, maps.Keys(served))
	return next, err
}

func (q *queue) launch(ctx context.Context, b *batch) {
	if b.parcels[0].failures >= suspectFailures {
		b.witness = q.witness
	}
	q.inFlight++
	go func() {
		sender := q.destination.Sender
		if b.witness != nil {
			b.witnessPassed = sender.Send(ctx, []lineage.Message{*b.witness})[0].Outcome == transport.Delivered
		}
		b.results = sender.Send(ctx, b.messages)
		q.landed <- b
	}()
}

// stop waits for the batches under way, and records what is known of them.
func (q *queue) stop(ctx context.Context, abort context.CancelFunc) {
	grace := time.Second
	if ctx.Err() == nil || !q.lease.Certain() {
		grace = q.pace.resendEnd
	}
	defer time.AfterFunc(grace, abort).Stop()
	for q.inFlight > 0 {
		q.settle(<-q.landed)
	}
	ctx = context.WithoutCancel(ctx)
	err := q.save(ctx)
	if errors.Is(err, state.ErrLeaseLost) {
		// These may have arrived after the ends that the successor sent.
		err = q.Store.Write(ctx, nil, func(tx *state.Tx) (err error) {
			for run, lane := range q.unsaved.starts {
				err = errors.Join(err, tx.Doubt(lane, run, time.Now()))
			}
			return err
		})
	}
	if err != nil {
		q.log.Warn().Err(err).Msg("the last messages will be sent again")
	}
}

func (q *queue) oldest() (oldest time.Time) {
	for _, l := range q.turns {
		for _, parcels := range [...][]*parcel{l.live, l.history} {
			if len(parcels) > 0 {
				oldest = earlier(oldest, parcels[0].CreatedAt)
			}
		}
	}
	return oldest
}
