// Package pipeline joins the stages: it reads runs, has the listener compare
// them with their ledgers, and turns the transitions into reports and the
// reports into messages in the outbox.
//
// Live, that takes two writes. The first stores the ledger together with the
// masked reports, as pending, before evidence can perish. The second swaps
// them for messages. A crash before the first means that the rows are compared
// again, and before the second that the reports are finished again; neither
// loses or repeats anything. A backfill waits for nothing, and makes one write
// of both.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/robfig/cron/v3"
	"github.com/rs/zerolog"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/internal/delivery"
	"github.com/ol-agent/ol-agent/internal/mask"
	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/policy"
	"github.com/ol-agent/ol-agent/transport"
)

// Extractor finds the lineage of tries. It fails only when ctx ends.
type Extractor interface {
	Extract(ctx context.Context, reports []*lineage.Report) error
}

// Secrets teaches the masker the secrets of connections and variables.
type Secrets interface {
	Refresh(ctx context.Context) error
	LearnSecrets(ctx context.Context, dag *lineage.DAG)
}

// Options configure a Pipeline.
type Options struct {
	Source       airflow.Source
	Store        *state.Store
	Masker       *mask.Masker
	Secrets      Secrets
	Policy       *policy.Policy
	Extractor    Extractor
	Destinations []transport.Destination
	Dispatcher   *delivery.Dispatcher
	Log          zerolog.Logger
	// Witness may be nil, which leaves the database as the only evidence.
	Witness Witness
	// Alongside, if set, runs for as long as Watch does, and so on one agent at a time.
	Alongside func(context.Context)

	PollInterval time.Duration
	Sweep        cron.Schedule
	// Retention is how long the ledger of a finished run is kept.
	Retention time.Duration
	// OutboxLimit is the stored size at which reading stops.
	OutboxLimit int64
	// Impatient makes an error that may pass final.
	Impatient bool
}

// Status is how reading stands.
type Status struct {
	// Standby is set while another agent reads.
	Standby bool `json:"standby"`
	// CaughtUpAt is the start of the last poll that left nothing unread.
	CaughtUpAt time.Time `json:"caughtUpAt,omitzero"`
	// BeganAt is when this agent became the one that reads, and AdvancedAt when reading last moved on.
	BeganAt    time.Time `json:"beganAt,omitzero"`
	AdvancedAt time.Time `json:"advancedAt,omitzero"`
	// Trouble says what keeps the agent from reading or recording, if anything does.
	Trouble      string    `json:"trouble,omitempty"`
	TroubleSince time.Time `json:"troubleSince,omitzero"`
	OpenRuns     int       `json:"openRuns"`
	Pending      int       `json:"pending"`
}

// Pipeline reports one Airflow into one state.
type Pipeline struct {
	Options
	policy       atomic.Pointer[policy.Policy]
	definitions  *definitions
	destinations []string

	mutex        sync.Mutex
	status       Status
	complainedAt time.Time

	secrets   sync.Mutex
	secretsAt time.Time
}

// New makes a Pipeline that is not yet running.
func New(options Options) *Pipeline {
	p := &Pipeline{Options: options}
	p.status.begin()
	p.definitions = newDefinitions(p)
	p.policy.Store(options.Policy)
	for _, destination := range options.Destinations {
		p.destinations = append(p.destinations, destination.Name)
	}
	return p
}

// SetPolicy replaces the policy for the transitions that are read from now on.
func (p *Pipeline) SetPolicy(rules *policy.Policy) { p.policy.Store(rules) }

// CurrentPolicy returns the policy in force.
func (p *Pipeline) CurrentPolicy() *policy.Policy { return p.policy.Load() }

// Status describes the reading side.
func (p *Pipeline) Status() Status {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.status
}

func (p *Pipeline) update(change func(*Status)) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	change(&p.status)
}

func (s *Status) begin() { *s = Status{BeganAt: time.Now(), AdvancedAt: time.Now()} }

func (p *Pipeline) advanced() { p.update(func(s *Status) { s.AdvancedAt = time.Now() }) }

// errWrongAirflow is a database that was replaced under the agent.
var errWrongAirflow = errors.New("the database is no longer the one that the state was written for; give the new one its own --state")

// persist repeats an action until it succeeds, ctx ends, or it fails for good.
func (p *Pipeline) persist(ctx context.Context, action func() error) error {
	for pause, failed := 100*time.Millisecond, false; ; {
		err := action()
		switch {
		case err == nil:
			if failed {
				p.update(func(s *Status) { s.Trouble, s.TroubleSince = "", time.Time{} })
				p.Log.Info().Msg("the agent goes on")
			}
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, state.ErrStale):
			continue
		case p.Impatient, errors.Is(err, state.ErrRefused), errors.Is(err, state.ErrLeaseLost), errors.Is(err, errWrongAirflow):
			return err
		}
		p.complain(err)
		if err := sleep(ctx, pause); err != nil {
			return err
		}
		pause, failed = min(2*pause, 3*time.Second), true
	}
}

func (p *Pipeline) complain(err error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.status.Trouble == "" || time.Since(p.complainedAt) > time.Minute {
		p.complainedAt = time.Now()
		p.Log.Error().Err(err).Msg("the agent waits, and loses nothing")
	}
	p.status.TroubleSince = cmp.Or(p.status.TroubleSince, time.Now())
	p.status.Trouble = p.Masker.Text(err.Error())
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pause):
		return nil
	}
}
