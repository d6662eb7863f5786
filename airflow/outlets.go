package airflow

import (
	"context"
	"slices"
	"time"

	"github.com/ol-agent/ol-agent/lineage"
)

// outletEvents finds the asset events that tries sent when they succeeded.
func (r reader) outletEvents(ctx context.Context, reports []*lineage.Report) error {
	reports = slices.DeleteFunc(slices.Clone(reports), func(report *lineage.Report) bool { return report.Event != lineage.Complete })
	for page := range slices.Chunk(reports, listLimit) {
		if err := r.pageOfOutletEvents(ctx, page); err != nil {
			return err
		}
	}
	return nil
}

func (r reader) pageOfOutletEvents(ctx context.Context, reports []*lineage.Report) error {
	indexed := r.has("asset_event", "source_task_instance_id")
	if indexed {
		if err := r.eventsByTry(ctx, reports); err != nil {
			return err
		}
	}
	for _, report := range reports {
		if err := r.aliasEvents(ctx, report); err != nil {
			return err
		}
	}
	if indexed || !r.versioned {
		return nil
	}
	return r.declaredEvents(ctx, reports)
}

// eventsByTry finds also the outlets that a task added while it ran. Only Airflow
// 3.4 and later index events by their try.
func (r reader) eventsByTry(ctx context.Context, reports []*lineage.Report) error {
	byTry := map[string][]*lineage.Report{}
	for _, report := range reports {
		byTry[report.Try.InstanceID] = append(byTry[report.Try.InstanceID], report)
	}
	var event lineage.AssetEvent
	var from origin
	var alias string
	s := r.assetEventColumns(&event, &from)
	s.add("n.name", nullable(&alias))
	return r.each(ctx, "asset_event", s.String()+` FROM @asset_event e JOIN @asset a ON a.id = e.asset_id
		LEFT JOIN @asset_alias_asset_event l ON l.event_id = e.id LEFT JOIN @asset_alias n ON n.id = l.alias_id
		WHERE e.source_task_instance_id IN ? ORDER BY e.id, n.name`, []any{uuids(sortedKeys(byTry))}, s.targets, func() {
		for _, report := range byTry[from.InstanceID] {
			addOutletEvent(report, event, alias)
		}
		event, from, alias = lineage.AssetEvent{}, origin{}, ""
	})
}

// addOutletEvent takes an event once for each of its aliases, in a row.
func addOutletEvent(report *lineage.Report, event lineage.AssetEvent, alias string) {
	events := report.Evidence.OutletEvents
	if len(events) == 0 || events[len(events)-1].ID != event.ID {
		events = append(events, event)
	}
	if last := &events[len(events)-1]; alias != "" {
		last.Aliases = append(last.Aliases, alias)
	}
	report.Evidence.OutletEvents = events
}

// aliasEvents finds the assets that a try attached to the aliases that it declares.
func (r reader) aliasEvents(ctx context.Context, report *lineage.Report) error {
	var aliases []string
	for _, outlet := range report.Task.Outlets {
		if outlet.Kind == lineage.IoletAlias {
			aliases = append(aliases, outlet.Name)
		}
	}
	if len(aliases) == 0 || len(report.Evidence.OutletEvents) > 0 {
		return nil
	}
	try := report.Try
	var event lineage.AssetEvent
	var from origin
	var alias string
	s := r.assetEventColumns(&event, &from)
	s.add("n.name", &alias)
	// Events are indexed by asset and time, and not by their source.
	query := r.assets(s.String() + ` FROM @asset_alias n JOIN @asset_alias_asset m ON m.alias_id = n.id
		JOIN @asset a ON a.id = m.asset_id JOIN @asset_event e ON e.asset_id = a.id
		JOIN @asset_alias_asset_event l ON l.alias_id = n.id AND l.event_id = e.id
		WHERE n.name IN ? AND e.timestamp BETWEEN ? AND ? AND e.source_dag_id = ? AND e.source_run_id = ?
			AND e.source_task_id = ? ORDER BY e.id, n.name`)
	args := []any{aliases, report.Time.Add(-clockSlack), report.Time.Add(clockSlack), report.Run.DAGID, report.Run.RunID, try.TaskID}
	return r.each(ctx, r.assets("asset_event"), query, args, s.targets, func() {
		if from.SentBy(try) {
			addOutletEvent(report, event, alias)
		}
		event, from = lineage.AssetEvent{}, origin{}
	})
}

// declaredEvents finds the events of the assets that tries declare, for what a task added to them.
func (r reader) declaredEvents(ctx context.Context, reports []*lineage.Report) error {
	type source struct{ dagID, runID, taskID string }
	bySource := map[source][]*lineage.Report{}
	uris, runIDs := map[string]bool{}, map[string]bool{}
	var times []time.Time
	for _, report := range reports {
		key := source{report.Run.DAGID, report.Run.RunID, report.Try.TaskID}
		bySource[key] = append(bySource[key], report)
		for _, outlet := range report.Task.Outlets {
			if outlet.Kind == lineage.IoletAsset {
				uris[outlet.URI], runIDs[key.runID], times = true, true, append(times, report.Time)
			}
		}
	}
	if len(uris) == 0 {
		return nil
	}
	var event lineage.AssetEvent
	var from origin
	var key source
	s := r.assetEventColumns(&event, &from)
	s.add("e.source_dag_id", nullable(&key.dagID))
	s.add("e.source_run_id", nullable(&key.runID))
	args := []any{
		sortedKeys(uris), slices.MinFunc(times, time.Time.Compare).Add(-clockSlack), slices.MaxFunc(times, time.Time.Compare).Add(clockSlack),
		sortedKeys(runIDs),
	}
	return r.each(ctx, "asset_event", s.String()+` FROM @asset a JOIN @asset_event e ON e.asset_id = a.id
		WHERE a.uri IN ? AND e.timestamp BETWEEN ? AND ? AND e.source_run_id IN ?
		AND NOT EXISTS (SELECT 1 FROM @asset_alias_asset_event l WHERE l.event_id = e.id) ORDER BY e.id`, args, s.targets, func() {
		key.taskID = from.TaskID
		for _, report := range bySource[key] {
			if from.SentBy(report.Try) {
				addOutletEvent(report, event, "")
			}
		}
		event, from, key = lineage.AssetEvent{}, origin{}, source{}
	})
}
