package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/ol-agent/ol-agent/internal/pipeline"
	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/internal/web"
	"github.com/ol-agent/ol-agent/transport"
)

func init() { commands = append(commands, newRunCommand) }

func newRunCommand() *cobra.Command {
	var shadow string
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Watch Airflow and send its lineage",
		Long: "Watch Airflow and send its lineage. The first start begins with the runs that are open;\n" +
			"later starts go on where the last one stopped. SIGHUP reloads the emission policy.",
		Example: "  AIRFLOW_HOME=/opt/airflow ol-agent run\n" +
			"  ol-agent run --db postgresql://ol_agent@db/airflow --shadow agent.jsonl",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return withAgent(cmd, func(a *agent) error {
				a.shadow = shadow
				if err := a.run(cmd); !errors.Is(err, context.Canceled) {
					return err
				}
				return nil
			})
		},
	}
	addSettingsFlags(cmd)
	cmd.Flags().StringVar(&shadow, "shadow", "", "write events to this `FILE` alone, with a state of its own")
	return cmd
}

func (a *agent) run(cmd *cobra.Command) error {
	ctx := cmd.Context()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	if err := a.serve(); err != nil {
		return err
	}
	if a.switchedOff() {
		return a.idle(ctx)
	}
	if err := a.assemble(ctx); err != nil {
		return err
	}
	lease, err := a.store.Acquire(ctx, state.Reading)
	if errors.Is(err, state.ErrHeld) && !a.store.Shared() {
		return errSecondAgent(a.stateLocation())
	} else if err != nil && !errors.Is(err, state.ErrHeld) {
		return err
	}
	if len(a.destinations) == 0 {
		a.log.Warn().Msg("no destination is set, so nothing is sent; " + howToSetDestination)
	}
	a.warnOfOrphans(ctx)
	a.show(web.Running, "")

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return a.lead(ctx, lease) })
	group.Go(func() error {
		for {
			select {
			case <-ctx.Done():
				return nil
			case <-hangups:
				a.reloadPolicy(cmd)
			}
		}
	})
	return group.Wait()
}

func errSecondAgent(folder string) error {
	return fmt.Errorf("another 'ol-agent run' is using the state in %s; stop it, or use a postgres:// state for a standby", folder)
}

// idle stays up, so that a supervisor does not restart an agent that is switched off.
func (a *agent) idle(ctx context.Context) error {
	if err := a.openState(ctx); err != nil {
		return err
	}
	a.show(web.Off, switches(a.cfg).Why)
	lease, err := a.store.Acquire(ctx, state.Reading)
	if errors.Is(err, state.ErrHeld) {
		if !a.store.Shared() {
			return errSecondAgent(a.stateLocation())
		}
		lease, err = a.store.Await(ctx, state.Reading)
	}
	if err != nil {
		return err
	}
	err = pipeline.Pause(ctx, a.store)
	if lease.Release(); err == nil {
		a.log.Info().Msg("the agent is switched off: nothing is read or sent")
		<-ctx.Done()
	}
	return err
}

// lead works whenever this agent has the lease, which is nil for a standby.
func (a *agent) lead(ctx context.Context, lease *state.Lease) (err error) {
	for ; ; lease = nil {
		if lease == nil {
			a.log.Info().Msg("standing by: another agent is at work")
			if lease, err = a.pipeline.StandBy(ctx); err != nil {
				return err
			}
		}
		err = a.work(ctx, lease)
		if lease.Release(); !errors.Is(err, state.ErrLeaseLost) {
			return err
		}
		a.log.Warn().Err(err).Msg("this agent has stopped working")
	}
}

// work reads and sends until ctx ends, and then sends what it can before a deadline.
func (a *agent) work(ctx context.Context, lease *state.Lease) error {
	drain, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(a.cfg.Duration("ol_agent", "drain_timeout"), stop) })()
	group, drain := errgroup.WithContext(drain)
	group.Go(func() error { return a.dispatcher.Run(drain) })
	group.Go(func() error {
		defer stop()
		err := a.pipeline.Watch(ctx, drain, lease)
		if err == nil && a.dispatcher.AwaitDelivered(drain) != nil {
			a.log.Info().Msg("some events are still in the outbox; the next start sends them")
		}
		return err
	})
	return group.Wait()
}

func (a *agent) reloadPolicy(cmd *cobra.Command) {
	rules, err := reloadPolicy(cmd, a.cfg, a.log)
	if err != nil {
		a.log.Error().Err(err).Msg("the emission policy is invalid, so the old one stays")
		return
	}
	a.pipeline.SetPolicy(rules)
	a.log.Info().Msg("the emission policy is reloaded")
}

// warnOfOrphans points at queues that no destination will empty.
func (a *agent) warnOfOrphans(ctx context.Context) {
	backlog, _ := a.store.Backlog(ctx, false)
	for name := range backlog {
		if !slices.ContainsFunc(a.destinations, func(d transport.Destination) bool { return d.Name == name }) {
			a.log.Warn().Str("destination", name).
				Msg("events wait for a destination that is no longer set; set it again, or see 'ol-agent outbox drop --help'")
		}
	}
}
