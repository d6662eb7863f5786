package airflow

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/ol-agent/ol-agent/lineage"
)

// clockSlack allows for the clocks of Airflow's own processes.
const clockSlack = 5 * time.Minute

// link finds what started each run: asset events, or a TriggerDagRunOperator.
func (d *Database) link(ctx context.Context, runs []lineage.RunRows) error {
	r, err := d.reader(ctx)
	if err != nil {
		return err
	}
	consumers := map[int64]*lineage.DAGRun{}
	for i := range runs {
		run := &runs[i].Run
		if run.RunType == r.assets("asset_triggered") {
			consumers[run.Key] = run
		}
		if err := r.linkTrigger(ctx, run, MaxAncestors); err != nil {
			return err
		}
	}
	return r.linkProducers(ctx, consumers)
}

// origin is an Origin, and the run that it is in.
type origin struct {
	Origin
	runKey int64
}

func (r reader) assetEventColumns(event *lineage.AssetEvent, from *origin) *selection {
	var s selection
	s.add("e.id", &event.ID)
	s.add("a.id", &event.AssetID)
	s.add(r.column("asset", "a", "name"), &event.Name)
	s.add("a.uri", &event.URI)
	s.add("a.extra", document(&event.AssetExtra))
	s.add("e.extra", document(&event.Extra))
	s.add(r.column("asset_event", "e", "partition_key"), nullable(&event.PartitionKey))
	s.add("e.timestamp", stamp(&from.At))
	s.add("e.source_task_id", nullable(&from.TaskID))
	s.add("e.source_map_index", nullable(&from.MapIndex))
	s.add(r.column("asset_event", "e", "source_task_instance_id"), identifier(&from.InstanceID))
	return &s
}

func (r reader) linkProducers(ctx context.Context, consumers map[int64]*lineage.DAGRun) error {
	type consumed struct {
		consumer int64
		event    lineage.AssetEvent
		from     origin
	}
	var row consumed
	var all []consumed
	s := r.assetEventColumns(&row.event, &row.from)
	s.add("c.dag_run_id", &row.consumer)
	s.add("p.id", nullable(&row.from.runKey))
	query := r.assets(s.String() + ` FROM @dagrun_asset_event c JOIN @asset_event e ON e.id = c.event_id
		JOIN @asset a ON a.id = e.asset_id LEFT JOIN @dag_run p ON p.dag_id = e.source_dag_id AND p.run_id = e.source_run_id
		WHERE c.dag_run_id IN ? ORDER BY e.id`)
	wanted := map[int64]bool{}
	for keys := range slices.Chunk(sortedKeys(consumers), listLimit) {
		err := r.each(ctx, r.assets("asset_event"), query, []any{keys}, s.targets, func() {
			wanted[row.from.runKey] = true
			all, row = append(all, row), consumed{}
		})
		if err != nil {
			return err
		}
	}
	producers := map[int64]*lineage.RunRows{}
	for keys := range slices.Chunk(sortedKeys(wanted), listLimit) {
		runs, err := r.database.runs(ctx, keys)
		if err != nil {
			return err
		}
		for i := range runs {
			runs[i].Run.Conf, runs[i].Run.Note = nil, ""
			producers[runs[i].Run.Key] = &runs[i]
		}
	}
	for _, row := range all {
		if producer := producers[row.from.runKey]; producer != nil {
			row.event.Source, _ = row.from.Resolve(producer)
		}
		consumers[row.consumer].ConsumedEvents = append(consumers[row.consumer].ConsumedEvents, row.event)
	}
	return nil
}

// linkTrigger finds the task that holds the run's id as its XCom trigger_run_id
// and names the run's DAG. Airflow keeps no link from the child.
func (r reader) linkTrigger(ctx context.Context, run *lineage.DAGRun, depth int) error {
	byOperator := run.TriggeredBy == "operator" || !r.versioned && run.RunType == "manual"
	if !byOperator || depth == 0 || run.QueuedAt.IsZero() {
		return nil
	}
	ref := RunRef{Key: run.Key, DAGID: run.DAGID, RunID: run.RunID}
	if known, ok := r.database.triggers.Get(ref); ok {
		run.TriggeredFrom = known.Clone()
		return nil
	}
	candidates, err := r.triggerCandidates(ctx, run)
	if err != nil {
		return err
	}
	for _, candidate := range candidates {
		parents, err := r.database.runs(ctx, []int64{candidate.runKey})
		if err != nil || len(parents) == 0 {
			return err
		}
		parent, try := candidate.Resolve(&parents[0])
		if try == nil {
			continue
		}
		target, err := r.triggeredDAG(ctx, parent.Run, try)
		if err != nil {
			return err
		}
		if target != run.DAGID {
			continue
		}
		parentRun := *parent.Run
		parent.Run = &parentRun
		if err := r.linkTrigger(ctx, parent.Run, depth-1); err != nil {
			return err
		}
		r.database.triggers.Add(ref, parent)
		run.TriggeredFrom = parent.Clone()
		break
	}
	return nil
}

func (r reader) triggerCandidates(ctx context.Context, run *lineage.DAGRun) (found []origin, err error) {
	var row origin
	var value json.RawMessage
	var s selection
	s.add("p.id", &row.runKey)
	s.add("t.task_id", &row.TaskID)
	s.add(r.column("task_instance", "t", "map_index", "region_index"), &row.MapIndex)
	s.add(r.column("task_instance", "t", "id"), identifier(&row.InstanceID))
	s.add("x.timestamp", stamp(&row.At))
	s.add("x.value", document(&value))
	join := "@xcom x ON x.dag_id = t.dag_id AND x.task_id = t.task_id AND x.run_id = t.run_id AND x.map_index = t.map_index"
	if r.regions {
		join = "@xcom_v2 x ON x.task_instance_id = t.id"
	}
	query := s.String() + " FROM @task_instance t JOIN " + join + ` JOIN @dag_run p ON p.dag_id = t.dag_id AND p.run_id = t.run_id
		WHERE x.key = 'trigger_run_id' AND x.timestamp BETWEEN ? AND ?`
	from := run.QueuedAt.Add(-clockSlack)
	args := []any{from, run.QueuedAt.Add(clockSlack)}
	if r.versioned {
		// The one index on time. A task that waits for its child beats until the child ends.
		query += " AND t.last_heartbeat_at BETWEEN ? AND ?"
		args = append(args, from, cmp.Or(run.EndedAt, lineage.Later(run.UpdatedAt, time.Now())).Add(clockSlack))
	}
	err = r.each(ctx, "xcom", query+" ORDER BY x.timestamp DESC", args, s.targets, func() {
		var runID string
		if json.Unmarshal(value, &runID) == nil && runID == run.RunID {
			found = append(found, row)
		}
		row, value = origin{}, nil
	})
	return found, err
}

// triggeredDAG reads a try's trigger_dag_id, or nothing if that is not known.
func (r reader) triggeredDAG(ctx context.Context, run *lineage.DAGRun, try *lineage.Try) (string, error) {
	const field = "trigger_dag_id"
	report := &lineage.Report{Transition: lineage.Transition{Run: run, Try: try}}
	if err := r.rendered(ctx, []*lineage.Report{report}); err != nil {
		return "", err
	}
	value := report.Evidence.Fields[field].Value
	if value == nil {
		ref := DAGRef{DAGID: run.DAGID, VersionID: try.VersionID}
		versions, err := r.database.Versions(ctx, []DAGRef{ref})
		if err != nil {
			return "", err
		}
		if dag, err := r.database.DAG(ctx, versions[ref]); err == nil && dag.Tasks[try.TaskID] != nil {
			value = dag.Tasks[try.TaskID].Fields[field]
		}
	}
	var dagID string
	_ = json.Unmarshal(value, &dagID) // Anything but a string names no DAG.
	return dagID, nil
}
