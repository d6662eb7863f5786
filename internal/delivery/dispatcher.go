// Package delivery empties the outbox. It is the only place that retries.
//
// Each destination has a queue of its own, so one that is down delays no other.
// A DAG run's messages leave in order, and a DAG has one batch under way at a
// time. What a backend has acknowledged is on disk before the next batch
// leaves, and a batch never holds both the START and the end of a run: so after
// a crash a message may arrive twice, but a START never follows its end. Where
// that could still happen, because a START timed out, was set aside, or was in
// the hands of an agent that lost its lease, the end is sent once more.
package delivery

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
)

// Status is how a destination stands, as far as this process knows.
type Status struct {
	Destination string `json:"destination"`
	// Sending is set while this process is the one that sends. Only then is the rest current.
	Sending bool `json:"sending"`
	// Waiting counts the messages in the outbox, and Oldest is when the first went in.
	Waiting int       `json:"waiting"`
	Oldest  time.Time `json:"oldest,omitzero"`
	// Held is set while the backend refuses everything for a reason that needs a person.
	Held bool `json:"held"`
	// Failing is set while the last attempt is one that failed.
	Failing     bool      `json:"failing"`
	LastError   string    `json:"lastError,omitempty"`
	LastErrorAt time.Time `json:"lastErrorAt,omitzero"`
	DeliveredAt time.Time `json:"deliveredAt,omitzero"`
}

// Options configure a Dispatcher.
type Options struct {
	Store        *state.Store
	Destinations []transport.Destination
	Log          zerolog.Logger
	// Mask cleans a backend's answer before it is stored or shown.
	Mask func(string) string
	// Attempted, if set, is told the outcome of each attempt at a message.
	Attempted func(destination string, event lineage.EventType, outcome transport.Outcome)
}

// Dispatcher sends the outbox of one store.
type Dispatcher struct {
	options Options
	pace    pace
	wakes   []chan struct{}

	mutex    sync.Mutex
	statuses []Status
}

// New makes a Dispatcher that is not yet running.
func New(options Options) *Dispatcher {
	d := &Dispatcher{options: options, pace: defaultPace}
	for _, destination := range options.Destinations {
		d.wakes = append(d.wakes, make(chan struct{}, 1))
		d.statuses = append(d.statuses, Status{Destination: destination.Name})
	}
	return d
}

// Wake says that the outbox has grown. Without it, that is noticed a little later.
func (d *Dispatcher) Wake() {
	for _, wake := range d.wakes {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
}

// Statuses describes each destination.
func (d *Dispatcher) Statuses() []Status {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return append([]Status{}, d.statuses...)
}

// Run sends to each destination, whenever no other process does, until ctx ends.
// It fails only for a state that cannot be used.
func (d *Dispatcher) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for i := range d.options.Destinations {
		group.Go(func() error {
			for {
				err := d.sendUnderLease(ctx, i)
				if ctx.Err() != nil {
					return nil
				} else if !errors.Is(err, state.ErrLeaseLost) {
					return err
				}
			}
		})
	}
	return group.Wait()
}

func (d *Dispatcher) sendUnderLease(ctx context.Context, i int) error {
	destination := d.options.Destinations[i]
	lease, err := d.options.Store.Await(ctx, state.Sending(destination.Name))
	if err != nil {
		return err
	}
	defer lease.Release()
	publish := func(status Status) {
		d.mutex.Lock()
		defer d.mutex.Unlock()
		d.statuses[i] = status
	}
	defer publish(Status{Destination: d.options.Destinations[i].Name})
	return newQueue(d.options, d.pace, destination, lease).run(ctx, d.wakes[i], publish)
}

// AwaitBacklog waits until no more than a number of bytes of history wait for
// these destinations, whichever process sends them.
func (d *Dispatcher) AwaitBacklog(ctx context.Context, limit int64) error {
	return d.await(ctx, func(destination string) (bool, error) {
		backlog, err := d.options.Store.Backlog(ctx, true)
		return backlog[destination] <= limit, err
	})
}

// AwaitDelivered waits for what is in the outbox now, and for the retries that
// have been asked for.
func (d *Dispatcher) AwaitDelivered(ctx context.Context) error {
	err := d.await(ctx, func(destination string) (bool, error) {
		due, err := d.options.Store.RequeueDue(ctx, destination)
		return !due, err
	})
	if err != nil {
		return err
	}
	var last int64
	return d.await(ctx, func(destination string) (bool, error) {
		first, newest, err := d.options.Store.Span(ctx, destination)
		if last == 0 {
			last = newest
		}
		return first == 0 || first > last, err
	})
}

func (d *Dispatcher) await(ctx context.Context, reached func(destination string) (bool, error)) error {
	for _, destination := range d.options.Destinations {
		for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
			done, err := reached(destination.Name)
			if errors.Is(err, state.ErrRefused) {
				return err
			} else if done && err == nil {
				break
			}
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(pause):
			}
		}
	}
	return nil
}
