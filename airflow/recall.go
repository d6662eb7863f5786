package airflow

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/ol-agent/ol-agent/lineage"
)

// Recall fills in the evidence of tries that the database holds.
func (d *Database) Recall(ctx context.Context, reports []*lineage.Report) error {
	r, err := d.reader(ctx)
	if err != nil {
		return err
	}
	var templated []*lineage.Report
	for _, report := range reports {
		if report.Controls.ExtractOperatorMetadata && (len(report.Task.TemplateFields) > 0 || report.DAG.Hash == "") {
			templated = append(templated, report)
		}
		if err := r.firstPoke(ctx, report); err != nil {
			return err
		}
	}
	for page := range slices.Chunk(templated, listLimit) {
		if err := r.rendered(ctx, page); err != nil {
			return err
		}
	}
	return r.outletEvents(ctx, reports)
}

func (r reader) rendered(ctx context.Context, reports []*lineage.Report) error {
	if r.regions {
		return r.renderedByTry(ctx, reports)
	}
	return r.renderedByInstance(ctx, reports)
}

func (r reader) renderedByTry(ctx context.Context, reports []*lineage.Report) error {
	waiting := map[string][]*lineage.Report{}
	for _, report := range reports {
		waiting[report.Try.InstanceID] = append(waiting[report.Try.InstanceID], report)
	}
	for _, query := range []string{
		"SELECT task_instance_id, rendered_fields FROM @rtif_v2 WHERE task_instance_id IN ?",
		// Rows from before an upgrade to 3.4.
		`SELECT o.task_instance_id, f.rendered_fields FROM @legacy_task_data_owner o JOIN @rtif_v1 f ON f.dag_id = o.dag_id
			AND f.task_id = o.task_id AND f.run_id = o.run_id AND f.map_index = o.map_index WHERE o.task_instance_id IN ?`,
	} {
		if len(waiting) == 0 {
			break
		}
		var id string
		var stored json.RawMessage
		ids := uuids(slices.Collect(maps.Keys(waiting)))
		err := r.each(ctx, "rtif_v2", query, []any{ids}, []any{identifier(&id), uncheckedDocument(&stored)}, func() {
			fields := RenderedFields(stored)
			for _, report := range waiting[id] {
				report.Evidence.Fields = fields
			}
			delete(waiting, id)
			stored = nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// renderedByInstance reads the one row that the tries of a task instance share
// before Airflow 3.4.
func (r reader) renderedByInstance(ctx context.Context, reports []*lineage.Report) error {
	type instance struct {
		run, mapIndex int64
		taskID        string
	}
	waiting := map[instance][]*lineage.Report{}
	runs, tasks, indexes := map[int64]bool{}, map[string]bool{}, map[int64]bool{}
	for _, report := range reports {
		key := instance{run: report.Run.Key, taskID: report.Try.TaskID, mapIndex: int64(report.Try.MapIndex)}
		waiting[key] = append(waiting[key], report)
		runs[key.run], tasks[key.taskID], indexes[key.mapIndex] = true, true, true
	}
	var key instance
	var number int
	var state string
	var stored json.RawMessage
	return r.each(ctx, "rendered_task_instance_fields", `SELECT r.id, t.task_id, t.map_index, t.try_number, t.state, f.rendered_fields
		FROM @dag_run r JOIN @task_instance t ON t.dag_id = r.dag_id AND t.run_id = r.run_id
		JOIN @rendered_task_instance_fields f ON f.dag_id = t.dag_id AND f.task_id = t.task_id
			AND f.run_id = t.run_id AND f.map_index = t.map_index
		WHERE r.id IN ? AND t.task_id IN ? AND t.map_index IN ?`,
		[]any{sortedKeys(runs), sortedKeys(tasks), sortedKeys(indexes)},
		[]any{&key.run, &key.taskID, &key.mapIndex, &number, nullable(&state), uncheckedDocument(&stored)}, func() {
			var fields map[string]lineage.Field
			for _, report := range waiting[key] {
				if OwnsRenderedFields(report.Try, number, state) {
					if fields == nil {
						fields = RenderedFields(stored)
					}
					report.Evidence.Fields = fields
					report.Evidence.MayBeStale = state == "running" && number > 1
				}
			}
			state, stored = "", nil
		})
}

// firstPoke restores the start of a sensor, which each later poke overwrites.
func (r reader) firstPoke(ctx context.Context, report *lineage.Report) error {
	// Airflow 3.0 has no index to find the pokes by.
	unindexed := r.versioned && !r.has("dag_run", "triggering_user_name")
	if !report.Task.Reschedules || report.Event != lineage.Start || unindexed {
		return nil
	}
	try := report.Try
	filter, args := "ti_id IN ?", []any{uuids{try.InstanceID}}
	if !r.versioned {
		filter = "dag_id = ? AND task_id = ? AND run_id = ? AND map_index = ? AND try_number = ?"
		args = []any{report.Run.DAGID, try.TaskID, report.Run.RunID, try.MapIndex, try.Number}
	}
	var first time.Time
	return r.each(ctx, "task_reschedule", "SELECT MIN(start_date) FROM @task_reschedule WHERE "+filter, args, []any{stamp(&first)}, func() {
		// Airflow 3 stamps a poke once it is over, so the row's own start may be earlier.
		if !first.IsZero() && first.Before(report.Time) {
			report.Time = first
		}
	})
}

func sortedKeys[K cmp.Ordered, V any](set map[K]V) []K { return slices.Sorted(maps.Keys(set)) }
