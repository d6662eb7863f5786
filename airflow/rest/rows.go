package rest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/lineage"
)

// The API does not show dag_run.id, so a run's key is a hash of its ids.
func refOf(dagID, runID string) airflow.RunRef {
	return airflow.RunRef{Key: int64(xxhash.Sum64String(dagID+"\x00"+runID) & math.MaxInt64), DAGID: dagID, RunID: runID}
}

func runOf(row gjson.Result) lineage.DAGRun {
	fields := row.Map()
	ref := refOf(text(fields["dag_id"]), text(fields["dag_run_id"]))
	run := lineage.DAGRun{
		Key: ref.Key, DAGID: ref.DAGID, RunID: ref.RunID, ClearsUncounted: true,
		State: text(fields["state"]), RunType: text(fields["run_type"]),
		LogicalDate: timeOf(fields["logical_date"]), RunAfter: timeOf(fields["run_after"]),
		IntervalStart: timeOf(fields["data_interval_start"]), IntervalEnd: timeOf(fields["data_interval_end"]),
		QueuedAt: timeOf(fields["queued_at"]), StartedAt: timeOf(fields["start_date"]), EndedAt: timeOf(fields["end_date"]),
		Conf: document(fields["conf"]), Note: text(fields["note"]),
		TriggeredBy: text(fields["triggered_by"]), TriggeringUser: text(fields["triggering_user_name"]),
		ExternalTrigger: fields["external_trigger"].Bool(), BundleVersion: text(fields["bundle_version"]),
		PartitionKey: text(fields["partition_key"]), PartitionDate: timeOf(fields["partition_date"]),
	}
	// Airflow 2 shows no queued_at, and a clear resets its start_date as well.
	run.QueuedAt = cmp.Or(run.QueuedAt, run.StartedAt)
	run.UpdatedAt = cmp.Or(run.EndedAt, lineage.Later(run.StartedAt, run.QueuedAt))
	if versions := fields["dag_versions"].Array(); len(versions) > 0 {
		run.VersionID = text(slices.MaxFunc(versions, func(a, b gjson.Result) int {
			return cmp.Compare(a.Get("version_number").Int(), b.Get("version_number").Int())
		}).Get("id"))
	}
	return run
}

func refTo(run *lineage.DAGRun) airflow.RunRef {
	return airflow.RunRef{Key: run.Key, DAGID: run.DAGID, RunID: run.RunID}
}

func finished(state string) bool { return state == "success" || state == "failed" }

func ended(state string) bool {
	return finished(state) || state == "skipped" || state == "upstream_failed"
}

// samePhase says whether two readings show a run at the same point of its life.
func samePhase(a, b *lineage.DAGRun) bool {
	return a.State == b.State && a.QueuedAt.Equal(b.QueuedAt) && a.StartedAt.Equal(b.StartedAt) && a.EndedAt.Equal(b.EndedAt)
}

// instanceKey identifies a task instance.
type instanceKey struct {
	run               int64
	taskID, iteration string
	mapIndex          int
}

func keyOf(run int64, try *lineage.Try) instanceKey {
	return instanceKey{run: run, taskID: try.TaskID, iteration: try.Iteration, mapIndex: try.MapIndex}
}

// instance is the present try of a task instance, and those before it.
type instance struct {
	lineage.Try
	rendered json.RawMessage
	history  []lineage.Try
}

func instanceOf(row gjson.Result) *instance {
	fields := row.Map()
	try := lineage.Try{
		TryKey:     lineage.TryKey{TaskID: text(fields["task_id"]), MapIndex: int(fields["map_index"].Int()), Number: int(fields["try_number"].Int())},
		InstanceID: text(fields["id"]), State: text(fields["state"]), MaxTries: int(fields["max_tries"].Int()),
		QueuedAt: timeOf(fields["queued_when"]), StartedAt: timeOf(fields["start_date"]), EndedAt: timeOf(fields["end_date"]),
		Duration: fields["duration"].Num, Hostname: text(fields["hostname"]), Operator: text(fields["operator"]), Pool: text(fields["pool"]),
		VersionID: text(fields["dag_version"].Get("id")),
	}
	// Airflow 3 shows the index itself where the author gave no name.
	if name := text(fields["rendered_map_index"]); name != fmt.Sprint(try.MapIndex) {
		try.RenderedMapIndex = name
	}
	try.UpdatedAt = lineage.Later(try.EndedAt, lineage.Later(try.StartedAt, try.QueuedAt))
	if region := text(fields["region_id"]); region != "" {
		try.Region = &lineage.Region{ID: region, Index: int(fields["region_index"].Int())}
		if loop := fields["loop_iteration"]; loop.IsObject() {
			try.Region.LoopIndex = int(loop.Get("iteration").Int()) - 1
			try.Iteration = fmt.Sprintf("%s/%d", loop.Get("loop_id").Str, try.Region.LoopIndex)
			if try.MapIndex < 0 {
				try.Region.Loop = region
			}
		}
	}
	found := &instance{Try: try}
	if rendered := fields["rendered_fields"]; len(rendered.Raw) > len("{}") {
		found.rendered = document(rendered)
	}
	return found
}

// phase spells what is reported of a try.
func phase(try *lineage.Try) string {
	state := try.State
	if state == "scheduled" || state == "queued" {
		state = ""
	}
	return fmt.Sprint(try.TryKey, state, try.StartedAt.UnixMicro(), try.EndedAt.UnixMicro())
}

// filed says whether the instance's present number is that of a try in history.
// Before Airflow 3.4 the number rises only when the next try is scheduled.
func (i *instance) filed() bool {
	return i.State == "" || i.State == "up_for_retry" || i.State == "restarting"
}

// earlierTries is the highest number in the instance's history.
func (i *instance) earlierTries() int {
	if i.filed() {
		return i.Number
	}
	return i.Number - 1
}

// leastClears is the number of clears that the tries prove. The API does not
// show clear_number, and the listener adds the clears that it sees happen.
func leastClears(run *lineage.DAGRun, tries []lineage.Try) int {
	repeated := slices.ContainsFunc(tries, func(try lineage.Try) bool { return try.Archived })
	var earlier []*lineage.Try
	for i := range tries {
		try := &tries[i]
		// Only the scheduler's own times are compared, unless a try was repeated:
		// the API server sets queued_at, and its clock may be ahead.
		beforeStart := run.StartedAt.IsZero() || try.QueuedAt.Before(run.StartedAt)
		if !try.QueuedAt.IsZero() && (beforeStart || repeated && try.QueuedAt.Before(run.QueuedAt)) {
			earlier = append(earlier, try)
		}
	}
	if len(earlier) == 0 {
		return 0
	}
	slices.SortStableFunc(earlier, func(a, b *lineage.Try) int { return a.QueuedAt.Compare(b.QueuedAt) })
	clears := 1
	// final holds the instances that only another clear could make Airflow repeat.
	final := map[instanceKey]*lineage.Try{}
	for _, try := range earlier {
		key := keyOf(run.Key, try)
		if before := final[key]; before != nil && before.QueuedAt.Before(try.QueuedAt) {
			clears++
			clear(final)
		}
		if try.State == "success" || try.State == "skipped" || try.State == "failed" && try.Number > try.MaxTries {
			final[key] = try
		}
	}
	return clears
}
