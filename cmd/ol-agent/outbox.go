package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/lineage"
)

func init() { commands = append(commands, newOutboxCommand) }

func newOutboxCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "outbox",
		Short:   "See the events that wait or were refused, and retry or drop them",
		Example: "  ol-agent outbox list\n  ol-agent outbox retry --all",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usageError{errors.New("outbox needs a command: list, retry or drop")}
		},
	}
	cmd.AddCommand(newOutboxListCommand(), newOutboxRetryCommand(), newOutboxDropCommand())
	return cmd
}

// withState opens a state that exists, and leaves Airflow alone.
func withState(cmd *cobra.Command, run func(*agent) error) error {
	cfg, err := loadSettings(cmd, "ol_agent", "core", "openlineage", "datahub")
	if err != nil {
		return err
	}
	return newAgent(cfg).use(func(a *agent) error {
		if location := a.stateLocation(); !state.Exists(location) {
			// An agent that is only being tried has just a shadow's state.
			if a.shadow = os.DevNull; !state.Exists(a.stateLocation()) {
				return fmt.Errorf("there is no state in %s; give the --state that the agent runs with", location)
			}
		}
		if err := a.openState(cmd.Context()); err != nil {
			return err
		}
		return run(a)
	})
}

type waitingQueue struct {
	Destination string    `json:"destination"`
	Events      int       `json:"events"`
	Oldest      time.Time `json:"oldest"`
}

type setAsideEvent struct {
	ID          int64             `json:"id"`
	Destination string            `json:"destination"`
	Job         string            `json:"job"`
	RunID       string            `json:"runId,omitempty"`
	EventType   lineage.EventType `json:"eventType,omitempty"`
	At          time.Time         `json:"at"`
	Reason      string            `json:"reason"`
	Retry       bool              `json:"retry"`
	Event       json.RawMessage   `json:"event,omitempty"`
}

func newOutboxListCommand() *cobra.Command {
	var asJSON bool
	var limit int
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "Count the events that wait, and list those that are set aside",
		Example: "  ol-agent outbox list\n  ol-agent outbox list --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return withState(cmd, func(a *agent) error {
				queues, err := waitingQueues(cmd.Context(), a.store)
				if err != nil {
					return err
				}
				events := []setAsideEvent{}
				err = a.store.Rejected(cmd.Context(), max(limit, 0), func(r state.Rejected) {
					event := setAsideEvent{r.ID, r.Destination, r.Message.Job, r.Message.Run, r.Message.Event, r.At.UTC(), r.Reason, r.Retry, nil}
					if json.Valid(r.Message.Body) {
						event.Event = r.Message.Body
					}
					events = append(events, event)
				})
				if err != nil {
					return err
				}
				total, err := a.countSetAside(cmd.Context())
				if err != nil {
					return err
				}
				if asJSON {
					return printJSON(cmd, map[string]any{"waiting": queues, "setAside": events, "setAsideTotal": total})
				}
				return printOutbox(cmd, queues, events, total)
			})
		},
	}
	addSettingsFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, with each event whole")
	cmd.Flags().IntVar(&limit, "limit", 100, "list at most this `NUMBER` of events")
	return cmd
}

func waitingQueues(ctx context.Context, store *state.Store) ([]waitingQueue, error) {
	parcels, err := store.QueuedAfter(ctx, "", 0)
	queues := []waitingQueue{}
	progress := map[string]state.Progress{}
	for _, parcel := range parcels {
		i := slices.IndexFunc(queues, func(q waitingQueue) bool { return q.Destination == parcel.Destination })
		if i < 0 {
			i, queues = len(queues), append(queues, waitingQueue{Destination: parcel.Destination, Oldest: parcel.CreatedAt.UTC()})
			if progress[parcel.Destination], err = store.Progress(ctx, parcel.Destination); err != nil {
				return nil, err
			}
		}
		queues[i].Events += parcel.Messages - progress[parcel.Destination][parcel.Sequence]
	}
	return queues, err
}

func printOutbox(cmd *cobra.Command, queues []waitingQueue, events []setAsideEvent, total int) error {
	table := newTable(cmd)
	if len(queues) == 0 {
		fmt.Fprintln(table, "Nothing waits.")
	} else {
		fmt.Fprintln(table, "DESTINATION\tWAITING\tSINCE")
	}
	for _, queue := range queues {
		fmt.Fprintf(table, "%s\t%d\t%s\n", queue.Destination, queue.Events, queue.Oldest.Format(time.RFC3339))
	}
	if total == 0 {
		fmt.Fprintln(table, "Nothing is set aside.")
	} else {
		fmt.Fprintf(table, "\nSet aside (%d of %d):\nID\tDESTINATION\tEVENT\tJOB\tAT\tREASON\n", len(events), total)
	}
	for _, e := range events {
		if e.Retry {
			e.Reason = "(to be retried) " + e.Reason
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\t%q\n", e.ID, e.Destination, e.EventType, e.Job, e.At.Format(time.RFC3339), e.Reason)
	}
	return table.Flush()
}

// selection picks events that are set aside.
type selection struct {
	all         bool
	destination string
}

func (s *selection) addFlags(cmd *cobra.Command) {
	addSettingsFlags(cmd)
	cmd.Flags().BoolVar(&s.all, "all", false, "every event that is set aside")
	cmd.Flags().StringVar(&s.destination, "destination", "", "only those of the destination with this `NAME`")
}

func (s *selection) ids(ctx context.Context, store *state.Store, args []string) (ids []int64, err error) {
	wanted := map[int64]bool{}
	for _, arg := range args {
		id, err := strconv.ParseInt(arg, 10, 64)
		if err != nil {
			return nil, usageError{fmt.Errorf("%q is not an ID from 'ol-agent outbox list'", arg)}
		}
		wanted[id] = true
	}
	if s.all == (len(args) > 0) {
		return nil, usageError{errors.New("give either IDs from 'ol-agent outbox list', or --all")}
	}
	err = store.Rejected(ctx, math.MaxInt32, func(r state.Rejected) {
		if (s.all || wanted[r.ID]) && (s.destination == "" || s.destination == r.Destination) {
			ids = append(ids, r.ID)
			delete(wanted, r.ID)
		}
	})
	for id := range wanted {
		return nil, errors.Join(err, fmt.Errorf("no event with ID %d is set aside", id))
	}
	return ids, err
}

func newOutboxRetryCommand() *cobra.Command {
	var chosen selection
	cmd := &cobra.Command{
		Use:   "retry [ID...]",
		Short: "Send events that are set aside again",
		Long: "Send events that are set aside again. A running agent does it within seconds; otherwise the\n" +
			"next 'run' or 'backfill' does. A START is followed again by its run's end.",
		Example: "  ol-agent outbox retry 42\n  ol-agent outbox retry --all",
		RunE: func(cmd *cobra.Command, args []string) error {
			return withState(cmd, func(a *agent) error {
				ids, err := chosen.ids(cmd.Context(), a.store, args)
				if err == nil {
					err = a.store.Write(cmd.Context(), nil, func(tx *state.Tx) error { return tx.Retry(ids) })
				}
				if err == nil {
					fmt.Fprintf(cmd.OutOrStdout(), "Events to be sent again: %d\n", len(ids))
				}
				return err
			})
		},
	}
	chosen.addFlags(cmd)
	return cmd
}

func newOutboxDropCommand() *cobra.Command {
	var chosen selection
	var waiting bool
	cmd := &cobra.Command{
		Use:   "drop [ID...]",
		Short: "Delete events that are set aside, for good",
		Example: "  ol-agent outbox drop 42\n" +
			"  ol-agent outbox drop --waiting --destination kafka   # a destination that is gone",
		RunE: func(cmd *cobra.Command, args []string) error {
			if waiting && (chosen.destination == "" || chosen.all || len(args) > 0) {
				return usageError{errors.New("--waiting takes a --destination, and neither IDs nor --all")}
			}
			return withState(cmd, func(a *agent) error {
				if waiting {
					return dropQueue(cmd, a.store, chosen.destination)
				}
				ids, err := chosen.ids(cmd.Context(), a.store, args)
				if err == nil {
					err = a.store.Write(cmd.Context(), nil, func(tx *state.Tx) error { return tx.DropRejected(ids) })
				}
				if err == nil {
					fmt.Fprintf(cmd.OutOrStdout(), "Events dropped: %d\n", len(ids))
				}
				return err
			})
		},
	}
	chosen.addFlags(cmd)
	cmd.Flags().BoolVar(&waiting, "waiting", false, "drop what waits for the destination instead; the agent must be stopped")
	return cmd
}

func dropQueue(cmd *cobra.Command, store *state.Store, destination string) error {
	lease, err := store.Acquire(cmd.Context(), state.Sending(destination))
	if errors.Is(err, state.ErrHeld) {
		return errors.New("an agent or a backfill is sending from this state; stop it first")
	} else if err != nil {
		return err
	}
	defer lease.Release()
	return store.Write(cmd.Context(), lease, func(tx *state.Tx) error {
		count, err := tx.DropQueue(destination)
		if err == nil && count == 0 {
			return fmt.Errorf("nothing waits for %q", destination)
		}
		return err
	})
}
