package delivery

import (
	"slices"
	"time"

	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
)

// A batch is chosen from this much of the front of a lane.
const (
	windowBytes   = 16 << 20
	windowParcels = 2048
)

// parcel is a row of the outbox, and how far it has got.
type parcel struct {
	state.Queued
	// before is the same run's previous parcel, while that is not done.
	before *parcel
	// messages is nil while they are not loaded.
	messages []lineage.Message
	// The messages up to settled are delivered or set aside, and those from
	// there up to taken are under way.
	settled, taken int
	// inherited counts the messages that a deposed agent may have under way.
	inherited int

	// These are about the first message that is not settled.
	failures, strikes int
	notBefore         time.Time
}

func (p *parcel) done() bool { return p.settled == p.Messages }

// lane holds one DAG's parcels, in order. Runs of one DAG share jobs and
// datasets, so a backend must not see them race.
type lane struct {
	dagID         string
	live, history []*parcel
	lastOfRun     map[int64]*parcel
	busy          bool
}

func (l *lane) add(p *parcel) {
	p.before, l.lastOfRun[p.RunKey] = l.lastOfRun[p.RunKey], p
	if p.History {
		l.history = append(l.history, p)
	} else {
		l.live = append(l.live, p)
	}
}

func (l *lane) remove(p *parcel) {
	list := &l.live
	if p.History {
		list = &l.history
	}
	// It is near the front, so the front is moved rather than the rest.
	i := slices.Index(*list, p)
	copy((*list)[1:], (*list)[:i])
	(*list)[0], *list = nil, (*list)[1:]
	if l.lastOfRun[p.RunKey] == p {
		delete(l.lastOfRun, p.RunKey)
	}
	p.before, p.messages = nil, nil
}

// batch is messages that leave together.
type batch struct {
	limits   transport.Limits
	lanes    []*lane
	parcels  []*parcel
	messages []lineage.Message
	bytes    int
	full     bool
	// starting holds the runs whose START is in the batch.
	starting map[string]bool
	// witness is a message that the backend has taken before, to be sent first.
	witness *lineage.Message

	witnessPassed bool
	results       []transport.Result
}

func (b *batch) add(message lineage.Message) bool {
	if len(b.messages) > 0 && b.bytes+len(message.Body) > b.limits.Bytes {
		b.full = true
		return false
	}
	b.messages, b.bytes = append(b.messages, message), b.bytes+len(message.Body)
	b.full = len(b.messages) >= b.limits.Messages
	if message.Event == lineage.Start && !b.full {
		if b.starting == nil {
			b.starting = map[string]bool{}
		}
		b.starting[message.Run] = true
	}
	return true
}

func isEnd(message *lineage.Message) bool {
	return message.Event == lineage.Complete || message.Event == lineage.Fail
}

// fill adds to a batch what may leave now from one list of a lane. It returns
// the earliest time at which a parcel that it skipped may be tried.
func (b *batch) fill(parcels []*parcel, now time.Time, load func(*parcel) error) (next time.Time, err error) {
	// A job's newest end must arrive last: it decides the edges that Marquez shows.
	endsBehind := map[string]bool{}
	window := 0
	for _, p := range parcels[:min(len(parcels), windowParcels)] {
		if b.full || window > windowBytes {
			break
		}
		if p.notBefore.After(now) {
			next = earlier(next, p.notBefore)
			continue
		}
		follows := p.before != nil && p.before.taken < p.before.Messages
		if follows && len(b.messages) == 0 {
			continue
		}
		if err := load(p); err != nil {
			return next, err
		}
		window += p.Size
		if follows || p.failures >= suspectFailures && len(b.messages) > 0 {
			noteEnds(endsBehind, p.messages[p.taken:])
			continue
		}
		for ; p.taken < p.Messages && !b.full; p.taken++ {
			message := &p.messages[p.taken]
			if isEnd(message) && (b.starting[message.Run] || endsBehind[message.Job]) || !b.add(*message) {
				break
			}
			// A suspect goes alone, so that the blame is its own.
			b.full = b.full || p.failures >= suspectFailures
		}
		if p.taken > p.settled {
			b.parcels = append(b.parcels, p)
		}
		if !b.full {
			noteEnds(endsBehind, p.messages[p.taken:])
		}
	}
	return next, nil
}

func noteEnds(jobs map[string]bool, messages []lineage.Message) {
	for i := range messages {
		if isEnd(&messages[i]) {
			jobs[messages[i].Job] = true
		}
	}
}

// earlier takes the zero time as "never".
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
