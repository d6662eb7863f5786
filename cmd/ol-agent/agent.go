package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/robfig/cron/v3"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/airflow/connections"
	"github.com/ol-agent/ol-agent/facets"
	"github.com/ol-agent/ol-agent/internal/config"
	"github.com/ol-agent/ol-agent/internal/delivery"
	"github.com/ol-agent/ol-agent/internal/evidence"
	"github.com/ol-agent/ol-agent/internal/mask"
	"github.com/ol-agent/ol-agent/internal/pipeline"
	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/internal/web"
	"github.com/ol-agent/ol-agent/transport"
)

func init() {
	declare("ol_agent", "poll_interval", 250*time.Millisecond, "The time between two polls of Airflow. It grows while the database is slow.")
	declare("ol_agent", "sweep_schedule", "@every 30s", "When to look over finished runs for changes that a poll cannot see, as a cron expression.")
	declare("ol_agent", "retention", 30*24*time.Hour, "How long the state remembers that it has sent a finished run.")
	declare("ol_agent", "outbox_max_mb", 2048, "The size of the outbox on disk at which the agent stops reading.")
	declare("ol_agent", "drain_timeout", 10*time.Second, "How long `run` goes on sending after SIGTERM.")
}

const howToSetDestination = `set one, for example AIRFLOW__OPENLINEAGE__TRANSPORT='{"type": "http", "url": "http://localhost:5000"}'`

// agent is the parts that run, backfill and demo share.
type agent struct {
	cfg    *config.Config
	masker *mask.Masker
	log    zerolog.Logger
	// shadow is the file that takes the place of every destination, if any.
	shadow string

	store        *state.Store
	source       airflow.Source
	info         airflow.Info
	conns        *connections.Store
	encoder      *facets.Encoder
	destinations []transport.Destination
	dataHub      *dataHub
	dispatcher   *delivery.Dispatcher
	pipeline     *pipeline.Pipeline
	closers      []func()
	// page is nil for a command that serves none.
	page      *web.Server
	pageMoved bool
}

func newAgent(cfg *config.Config) *agent {
	masker := newMasker(cfg)
	return &agent{cfg: cfg, masker: masker, log: newLogger(cfg, masker)}
}

// withAgent runs a command with the settings that its flags and environment give.
func withAgent(cmd *cobra.Command, run func(*agent) error) error {
	cfg, err := loadSettings(cmd)
	if err != nil {
		return err
	}
	return newAgent(cfg).use(run)
}

// use closes what run opens, and masks its error.
func (a *agent) use(run func(*agent) error) error {
	defer func() {
		for _, closePart := range slices.Backward(a.closers) {
			closePart()
		}
	}()
	err := run(a)
	if err == nil || errors.Is(err, errReported) {
		return err
	}
	masked := errors.New(a.masker.Text(err.Error()))
	if errors.As(err, &usageError{}) {
		return usageError{masked}
	}
	return masked
}

func (a *agent) stateLocation() string {
	location := a.cfg.String("ol_agent", "state")
	switch {
	case a.shadow == "":
		return location
	case state.IsURL(location):
		location = filepath.Join(a.cfg.Home, "ol-agent")
	}
	return filepath.Join(location, "shadow")
}

func (a *agent) openState(ctx context.Context) (err error) {
	if a.store != nil {
		return nil
	}
	if a.store, err = state.Open(ctx, a.stateLocation()); err == nil {
		a.closers = append(a.closers, func() { _ = a.store.Close() })
	}
	return err
}

// assemble connects to Airflow and builds the pipeline.
func (a *agent) assemble(ctx context.Context) error {
	options, err := a.pipelineOptions()
	if err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{a.openSource, a.openDestinations, a.openState, a.claimState} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if a.dataHub, err = a.joinDataHub(); err != nil {
		return err
	}
	options.Alongside = a.dataHub.tend
	if _, err := a.addStages(&options); err != nil {
		return err
	}
	sending := delivery.Options{Store: a.store, Destinations: a.destinations, Log: a.log, Mask: a.masker.Text}
	if a.page != nil {
		sending.Attempted, options.Extractor = a.page.Attempted, a.page.Measure(options.Extractor)
	}
	a.dispatcher = delivery.New(sending)
	options.Store, options.Destinations, options.Dispatcher = a.store, a.destinations, a.dispatcher
	a.pipeline = pipeline.New(options)
	return nil
}

// addStages adds those that lead from Airflow's rows to a report.
func (a *agent) addStages(options *pipeline.Options) (*evidence.Witness, error) {
	extractor, err := newExtractor(a.cfg, a.conns, a.dataHub.catalog(), a.log)
	if err != nil {
		return nil, err
	}
	a.closers = append(a.closers, extractor.Close)
	witness, err := a.newWitness()
	options.Source, options.Secrets, options.Extractor, options.Witness = a.source, a.conns, extractor, witness
	return witness, err
}

func (a *agent) pipelineOptions() (options pipeline.Options, err error) {
	options = pipeline.Options{
		Masker: a.masker, Log: a.log,
		PollInterval: pollInterval(a.cfg),
		Retention:    a.cfg.Duration("ol_agent", "retention"),
		OutboxLimit:  int64(a.cfg.Int("ol_agent", "outbox_max_mb")) << 20,
	}
	for key, value := range map[string]int64{
		"poll_interval": int64(options.PollInterval), "retention": int64(options.Retention), "outbox_max_mb": options.OutboxLimit,
	} {
		if value <= 0 {
			return options, usageError{fmt.Errorf("%s must be above 0", a.cfg.Describe("ol_agent", key))}
		}
	}
	if options.Sweep, err = cron.ParseStandard(a.cfg.String("ol_agent", "sweep_schedule")); err != nil {
		return options, usageError{fmt.Errorf("%s: %w; write it as '*/5 * * * *' or '@every 30s'", a.cfg.Describe("ol_agent", "sweep_schedule"), err)}
	}
	options.Policy, err = newPolicy(a.cfg, a.log)
	return options, err
}

// prepareSource does not connect yet.
func (a *agent) prepareSource() error {
	source, rows, err := newSource(a.cfg, a.masker)
	if err != nil {
		return err
	}
	a.source, a.closers = source, append(a.closers, func() { _ = source.Close() })
	a.conns, err = newConnections(a.cfg, rows, a.masker, a.log)
	return err
}

func (a *agent) openSource(ctx context.Context) error {
	err := a.prepareSource()
	if err != nil {
		return err
	}
	for waiting := false; ; waiting = true {
		a.info, err = a.source.Info(ctx)
		if _, needsPerson := errors.AsType[*airflow.SetupError](err); needsPerson || ctx.Err() != nil {
			return err
		}
		if err == nil {
			break
		}
		// An address that has never worked is more likely wrong than down.
		if !a.reachedBefore(ctx) {
			return fmt.Errorf("%w; check the address, and that the server is up", err)
		}
		a.show(web.Starting, "waiting for Airflow: "+err.Error())
		if !waiting {
			a.log.Warn().Err(err).Msg("waiting for Airflow")
		}
		time.Sleep(time.Second)
	}
	if a.info.Warning != "" {
		a.log.Warn().Msg(a.info.Warning)
	}
	return nil
}

const markAddress = "address"

func (a *agent) reachedBefore(ctx context.Context) bool {
	if !state.Exists(a.stateLocation()) || a.openState(ctx) != nil {
		return false
	}
	marks, _ := a.store.Marks(ctx)
	return marks[markAddress] == a.source.String()
}

func (a *agent) stateFacts() map[string]string {
	return map[string]string{"Airflow": a.info.Identity, "namespace": namespace(a.cfg)}
}

func (a *agent) claimState(ctx context.Context) error {
	if err := a.store.Claim(ctx, a.stateFacts()); err != nil {
		return err
	}
	return a.store.Write(ctx, nil, func(tx *state.Tx) error { return tx.SetMark(markAddress, a.source.String()) })
}

func (a *agent) openDestinations(ctx context.Context) error {
	client, err := clientConfig(ctx, a.cfg, a.conns)
	if err != nil {
		return err
	}
	if a.encoder, err = newEncoder(a.cfg, client, a.info.Version); err != nil {
		return err
	}
	if a.shadow == "" {
		a.destinations, err = newDestinations(ctx, a.cfg, client, a.encoder, a.conns, a.log)
	} else {
		a.destinations = make([]transport.Destination, 1)
		a.destinations[0], err = shadowDestination(a.shadow, a.encoder)
	}
	if err != nil {
		return err
	}
	for _, destination := range a.destinations {
		a.closers = append(a.closers, func() { _ = destination.Sender.Close() })
	}
	return nil
}

// switchedOff says why OpenLineage is off or on, where that needs saying, and
// whether nothing at all is to be reported.
func (a *agent) switchedOff() bool {
	on := switches(a.cfg)
	if on.Why != "" {
		a.log.Warn().Msg(on.Why)
	}
	return !on.OpenLineage && !on.DataHub
}
