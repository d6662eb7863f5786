package rest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/lineage"
)

// Recall adds the rendered fields of each instance's latest try, and the asset
// events that a try sent through an alias.
func (s *Source) Recall(ctx context.Context, reports []*lineage.Report) error {
	senders := map[int64][]*lineage.Report{}
	for _, report := range reports {
		if report.Event == lineage.Complete {
			senders[report.Run.Key] = append(senders[report.Run.Key], report)
		}
	}
	for _, sameRun := range senders {
		if err := s.aliasEvents(ctx, sameRun); err != nil {
			return err
		}
	}
	known, err := s.version(ctx)
	if err != nil {
		return err
	}
	// A try's START and its end share one request.
	byTry := map[string][]*lineage.Report{}
	for _, report := range reports {
		if key := fmt.Sprint(report.Run.Key, report.Try.TryKey); report.Controls.ExtractOperatorMetadata {
			byTry[key] = append(byTry[key], report)
		}
	}
	tries := slices.Collect(maps.Values(byTry))
	return inParallel(ctx, len(tries), func(ctx context.Context, i int) error {
		err := s.rendered(ctx, known, tries[i][0])
		for _, report := range tries[i][1:] {
			report.Evidence.Fields = tries[i][0].Evidence.Fields
		}
		return err
	})
}

func (s *Source) rendered(ctx context.Context, known release, report *lineage.Report) (err error) {
	try := report.Try
	var present *instance
	if read, ok := s.snapshots.Get(report.Run.Key); ok {
		present = read.instances[keyOf(report.Run.Key, try)]
	}
	switch {
	case present != nil && present.Number > try.Number && !airflow.OwnsRenderedFields(try, present.Number, present.State):
		return nil
	// The fields are stored a moment after a try starts.
	case present == nil, present.State == "running" && (present.rendered == nil || present.Number > 1),
		present.rendered == nil && !known.listsRendered() && len(report.Task.TemplateFields) > 0:
		if present, err = s.wholeInstance(ctx, report.Run, try); present == nil {
			return err
		}
	}
	if present.rendered != nil && airflow.OwnsRenderedFields(try, present.Number, present.State) {
		report.Evidence.Fields = airflow.RenderedFields(present.rendered)
		report.Evidence.MayBeStale = present.State == "running" && present.Number > 1
	}
	return nil
}

// wholeInstance asks for one task instance, which is nil if it is gone.
func (s *Source) wholeInstance(ctx context.Context, run *lineage.DAGRun, try *lineage.Try) (*instance, error) {
	path, query := instancePath(pathOf("dags", run.DAGID, "dagRuns", run.RunID), try)
	got, err := s.get(ctx, path, query)
	if errors.Is(err, ErrAbsent) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return instanceOf(got.Result), nil
}

func eventOf(row gjson.Result, known release) (lineage.AssetEvent, airflow.Origin) {
	event := lineage.AssetEvent{
		ID: row.Get("id").Int(), AssetID: row.Get(known.spell("asset_id")).Int(), Name: text(row.Get("name")),
		URI: text(row.Get("uri")), Extra: document(row.Get("extra")), PartitionKey: text(row.Get("partition_key")),
	}
	if known.airflow2() {
		event.URI = text(row.Get("dataset_uri"))
	}
	return event, airflow.Origin{
		TaskID: text(row.Get("source_task_id")), InstanceID: text(row.Get("source_task_instance_id")),
		MapIndex: int(row.Get("source_map_index").Int()), At: timeOf(row.Get("timestamp")),
	}
}

// aliasEvents takes any event for an asset that is none of the task's outlets to
// have gone through an alias, since the API does not say.
func (s *Source) aliasEvents(ctx context.Context, reports []*lineage.Report) error {
	run := reports[0].Run
	read, ok := s.definitions.Peek(airflow.DAGRef{DAGID: run.DAGID})
	known, err := s.version(ctx)
	if err != nil || ok && !read.aliases {
		return err
	}
	query := url.Values{"source_dag_id": {run.DAGID}, "source_run_id": {run.RunID}, "order_by": {"timestamp"}}
	if !known.airflow2() {
		first := slices.MinFunc(reports, func(a, b *lineage.Report) int { return a.Time.Compare(b.Time) })
		query["timestamp_gte"] = stamp(first.Time.Add(-time.Minute))
	}
	listed, err := s.all(ctx, known.spell("/assets/events"), known.spell("asset_events"), query)
	for _, row := range listed.items {
		event, from := eventOf(row, known)
		for _, report := range reports {
			declared := slices.ContainsFunc(report.Task.Outlets, func(outlet lineage.Iolet) bool { return outlet.URI == event.URI })
			if !declared && from.TaskID == report.Try.TaskID && from.SentBy(report.Try) {
				report.Evidence.OutletEvents = append(report.Evidence.OutletEvents, event)
			}
		}
	}
	return err
}
