package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/internal/catalog"
	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport/datahub"
)

// cleanupDAGInterval is how often the existence of the clean-up DAG brings one about.
const cleanupDAGInterval = time.Hour

func init() {
	declare("ol_agent", "datahub_catalog", true, "Reads the columns of tables from DataHub, for the connections that `catalog_connections` does not name.")
	declare("ol_agent", "datahub_cleanup_schedule", "", "When to [clean DataHub up](datahub.md#clean-up), as a cron expression.")
	declare("ol_agent", "datahub_cleanup_dry_run", false, "Has a clean-up log what it would delete, and delete nothing.")
}

// dataHub joins the DataHub destinations to the rest of an agent.
type dataHub struct {
	*agent
	encoder *datahub.Encoder
	senders []*datahub.Sender
	// readable are the senders that can also ask, which takes REST.
	readable []*datahub.Sender
	// schedule is nil where only the clean-up DAG asks for one.
	schedule    cron.Schedule
	cleanupRuns chan struct{}
}

// joinDataHub comes once the destinations and the state are open. Without a
// DataHub destination, its result does nothing.
func (a *agent) joinDataHub() (*dataHub, error) {
	hub := &dataHub{agent: a, cleanupRuns: make(chan struct{}, 1)}
	for _, destination := range a.destinations {
		if sender, isDataHub := destination.Sender.(*datahub.Sender); isDataHub {
			sender.Memory = a.store.Notes(destination.Name)
			hub.encoder, hub.senders = destination.Encoder.(*datahub.Encoder), append(hub.senders, sender)
			if sender.CanRead() {
				hub.readable = append(hub.readable, sender)
			}
		}
	}
	if hub.encoder == nil {
		return hub, nil
	}
	hub.encoder.CleanupRuns = hub.cleanupRuns
	hub.encoder.Excludes = func(report *lineage.Report, dataset string) bool {
		return a.pipeline.CurrentPolicy().Exclusion(report.DAG, report.Task, "").Excludes(dataset)
	}
	if hub.readable != nil && a.cfg.Bool("ol_agent", "datahub_catalog") {
		hub.encoder.Schemas = datahub.NewSchemas(&hub.encoder.Options, hub.readable[0])
	}
	if text := a.cfg.String("ol_agent", "datahub_cleanup_schedule"); text != "" {
		var err error
		if hub.schedule, err = cron.ParseStandard(text); err == nil {
			err = hub.cannotClean()
		}
		if err != nil {
			return nil, usageError{fmt.Errorf("%s: %w", a.cfg.Describe("ol_agent", "datahub_cleanup_schedule"), err)}
		}
	}
	return hub, nil
}

func (h *dataHub) catalog() catalog.Elsewhere {
	if h == nil || h.encoder == nil || h.encoder.Schemas == nil {
		return nil
	}
	return h.encoder.Schemas.Columns
}

func (h *dataHub) cannotClean() error {
	if _, canList := h.source.(airflow.Inventoried); !canList {
		return errors.New("a clean-up needs Airflow's database")
	}
	if h.readable == nil {
		return errors.New("a clean-up needs a connection of the type datahub-rest")
	}
	return nil
}

// tend runs for as long as this agent is the one at work.
func (h *dataHub) tend(ctx context.Context) {
	if h.encoder == nil {
		return
	}
	for _, sender := range h.senders {
		sender.Forget()
	}
	look := time.NewTimer(0)
	defer look.Stop()
	for {
		var due <-chan time.Time
		if h.schedule != nil {
			if next := h.schedule.Next(time.Now()); !next.IsZero() {
				due = time.After(time.Until(next))
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-due:
		case <-h.cleanupRuns:
		case <-look.C:
			if look.Reset(cleanupDAGInterval); !h.cleanupDAGExists(ctx) {
				continue
			}
		}
		if err := h.clean(ctx); err != nil && ctx.Err() == nil {
			h.log.Warn().Err(err).Msg("DataHub was not cleaned up")
		}
	}
}

func (h *dataHub) cleanupDAGExists(ctx context.Context) bool {
	// This first, since it needs no further grant.
	stored, err := h.source.Versions(ctx, []airflow.DAGRef{{DAGID: datahub.CleanupDAG}})
	if err != nil || len(stored) == 0 {
		return false
	}
	source, canList := h.source.(airflow.Inventoried)
	if !canList {
		return true
	}
	// A failure here is the clean-up's too, which reports it.
	ids, _, err := source.ActiveDAGs(ctx)
	return err != nil || slices.Contains(ids, datahub.CleanupDAG)
}

func (h *dataHub) clean(ctx context.Context) error {
	if err := h.cannotClean(); err != nil {
		return err
	}
	var errs []error
	for _, sender := range h.readable {
		errs = append(errs, h.cleanOne(ctx, sender))
	}
	return errors.Join(errs...)
}

func (h *dataHub) cleanOne(ctx context.Context, sender *datahub.Sender) error {
	obsolete, err := sender.Obsolete(ctx, &h.encoder.Options, func(ctx context.Context) (map[string][]string, error) {
		return airflow.Inventory(ctx, h.source.(airflow.Inventoried))
	})
	if err != nil || len(obsolete) == 0 {
		return err
	}
	done := "would be soft-deleted in DataHub, but this is a dry run"
	if !h.cfg.Bool("ol_agent", "datahub_cleanup_dry_run") {
		if err := sender.SoftDelete(ctx, obsolete, time.Now()); err != nil {
			return err
		}
		done = "is soft-deleted in DataHub"
	}
	for _, urn := range obsolete {
		h.log.Info().Msg(urn + " " + done)
	}
	return nil
}
