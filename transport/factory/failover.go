package factory

import (
	"context"
	"errors"
	"slices"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
)

// failover gives each message to the first member that takes it. That is one
// queue, where any other composite is several.
type failover []member

func (f failover) Send(ctx context.Context, batch []lineage.Message) []transport.Result {
	return transport.OneByOne(batch, func(message lineage.Message) transport.Result {
		var failures []transport.Result
		var errs []error
		for _, m := range f {
			result := m.sender.Send(ctx, []lineage.Message{message})[0]
			if result.Outcome == transport.Delivered {
				return result
			}
			failures, errs = append(failures, result), append(errs, result.Err)
		}
		// The most hopeful outcome stands: only what all refuse is set aside.
		best := slices.MinFunc(failures, func(a, b transport.Result) int { return int(a.Outcome - b.Outcome) })
		best.Err = errors.Join(errs...)
		return best
	})
}

func (f failover) Limits() transport.Limits {
	limits := f[0].sender.Limits()
	for _, m := range f {
		limits.InFlight = min(limits.InFlight, m.sender.Limits().InFlight)
	}
	limits.Messages = 1
	return limits
}

func (f failover) Check(ctx context.Context) error {
	return f.each(func(sender transport.Sender) error { return sender.Check(ctx) })
}

func (f failover) Close() error { return f.each(transport.Sender.Close) }

func (f failover) each(do func(transport.Sender) error) error {
	var errs []error
	for _, m := range f {
		errs = append(errs, do(m.sender))
	}
	return errors.Join(errs...)
}
