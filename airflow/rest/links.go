package rest

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/lineage"
)

// triggerSlack allows for the clocks of a worker and of the API server.
const triggerSlack = 30 * time.Second

// link finds what started a run: asset events, or a TriggerDagRunOperator.
func (s *Source) link(ctx context.Context, run *lineage.DAGRun) error {
	known, err := s.version(ctx)
	if err != nil {
		return err
	}
	if run.RunType == known.spell("asset_triggered") {
		return s.linkProducers(ctx, known, run)
	}
	return s.linkTrigger(ctx, known, run, airflow.MaxAncestors)
}

// resolve finds the try behind an origin, or nil if its run is gone.
func (s *Source) resolve(ctx context.Context, ref airflow.RunRef, from airflow.Origin) (*lineage.TryRef, error) {
	runs, err := s.rows(ctx, []airflow.RunRef{ref})
	if len(runs) == 0 {
		return nil, err
	}
	try, _ := from.Resolve(&runs[0])
	return try, nil
}

func (s *Source) linkProducers(ctx context.Context, known release, run *lineage.DAGRun) error {
	got, err := s.get(ctx, pathOf("dags", run.DAGID, "dagRuns", run.RunID, known.spell("upstreamAssetEvents")), nil)
	if errors.Is(err, ErrAbsent) {
		return nil
	}
	for _, row := range got.Get(known.spell("asset_events")).Array() {
		event, from := eventOf(row, known)
		if from.TaskID != "" {
			if event.Source, err = s.resolve(ctx, refOf(text(row.Get("source_dag_id")), text(row.Get("source_run_id"))), from); err != nil {
				return err
			}
		}
		if event.Source != nil {
			event.Source.Run.Conf, event.Source.Run.Note = nil, ""
		}
		run.ConsumedEvents = append(run.ConsumedEvents, event)
	}
	return err
}

func (s *Source) linkTrigger(ctx context.Context, known release, run *lineage.DAGRun, depth int) error {
	byOperator := run.TriggeredBy == "operator" || known.airflow2() && run.RunType == "manual"
	if !byOperator || depth == 0 || run.QueuedAt.IsZero() {
		return nil
	}
	parent, ok := s.triggers.Get(refTo(run))
	if !ok {
		var err error
		var certain bool
		if parent, certain, err = s.findTrigger(ctx, known, run); err == nil && parent != nil {
			err = s.linkTrigger(ctx, known, parent.Run, depth-1)
		}
		if err != nil {
			return err
		}
		if certain {
			s.triggers.Add(refTo(run), parent)
		}
	}
	run.TriggeredFrom = parent.Clone()
	return nil
}

// findTrigger looks, among the tasks that ran when a run was queued, for one that
// names its DAG and holds its id as the XCom trigger_run_id. The answer is not
// certain while such a task has yet to push that.
func (s *Source) findTrigger(ctx context.Context, known release, run *lineage.DAGRun) (parent *lineage.TryRef, certain bool, err error) {
	query := url.Values{
		"updated_at_gte": stamp(run.QueuedAt.Add(-triggerSlack)),
		"start_date_lte": stamp(run.QueuedAt.Add(triggerSlack)),
	}
	listed, err := s.instances(ctx, allInstances, query)
	certain = true
	for _, row := range listed.items {
		ref, try := refOf(text(row.Get("dag_id")), text(row.Get("dag_run_id"))), instanceOf(row)
		in := &lineage.DAGRun{DAGID: ref.DAGID, RunID: ref.RunID}
		if !known.listsRendered() && strings.Contains(try.Operator, "Trigger") {
			whole, err := s.wholeInstance(ctx, in, &try.Try)
			if err != nil {
				return nil, false, err
			}
			try = cmp.Or(whole, try)
		}
		if gjson.GetBytes(try.rendered, "trigger_dag_id").Str != run.DAGID {
			continue
		}
		path, place := taskPath(in, &try.Try, "xcomEntries", "trigger_run_id")
		got, err := s.get(ctx, path, place)
		switch {
		case errors.Is(err, ErrAbsent):
			certain = certain && try.State != "running"
		case err != nil:
			return nil, false, err
		case got.Get("value").Str == run.RunID:
			from := airflow.Origin{TaskID: try.TaskID, InstanceID: try.InstanceID, MapIndex: try.MapIndex, At: timeOf(got.Get("timestamp"))}
			parent, err = s.resolve(ctx, ref, from)
			return parent, true, err
		}
	}
	return nil, certain, err
}
