package airflow

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/ol-agent/ol-agent/lineage"
)

// RecordPrefix starts the key of each XCom that the companion writes. The try's
// number and a name follow, after dots.
const RecordPrefix = "ol_agent."

// Records holds the companion's records of one try, as JSON by name.
type Records map[string]json.RawMessage

// Add keeps an XCom if it is a record of the try.
func (r *Records) Add(try *lineage.Try, key string, value json.RawMessage) {
	if name, own := strings.CutPrefix(key, RecordPrefix+strconv.Itoa(try.Number)+"."); own {
		if *r == nil {
			*r = Records{}
		}
		(*r)[name] = value
	}
}

// Records returns those of each report's try, in the order of the reports.
func (d *Database) Records(ctx context.Context, reports []*lineage.Report) ([]Records, error) {
	r, err := d.reader(ctx)
	if err != nil {
		return nil, err
	}
	found := make([]Records, 0, len(reports))
	for page := range slices.Chunk(reports, listLimit) {
		records, err := r.records(ctx, page)
		if err != nil {
			return nil, err
		}
		found = append(found, records...)
	}
	return found, nil
}

func (r reader) records(ctx context.Context, reports []*lineage.Report) ([]Records, error) {
	// An XCom belongs to a try from Airflow 3.4 on, and before that to all tries of a task instance.
	type owner struct {
		instanceID, taskID string
		run, mapIndex      int64
	}
	waiting := make(map[owner][]int, len(reports))
	ids, runs, tasks, indexes := map[string]bool{}, map[int64]bool{}, map[string]bool{}, map[int64]bool{}
	for i, report := range reports {
		o := owner{instanceID: report.Try.InstanceID}
		if r.regions {
			ids[o.instanceID] = true
		} else {
			o = owner{run: report.Run.Key, taskID: report.Try.TaskID, mapIndex: int64(report.Try.MapIndex)}
			runs[o.run], tasks[o.taskID], indexes[o.mapIndex] = true, true, true
		}
		waiting[o] = append(waiting[o], i)
	}
	var o owner
	var key string
	var value json.RawMessage
	table, columns, filter := "xcom_v2", "x.task_instance_id", "x.task_instance_id IN ?"
	args, targets := []any{uuids(sortedKeys(ids))}, []any{&key, document(&value), identifier(&o.instanceID)}
	if !r.regions {
		table, columns, filter = "xcom", "x.dag_run_id, x.task_id, x.map_index", "x.dag_run_id IN ? AND x.task_id IN ? AND x.map_index IN ?"
		args, targets = []any{sortedKeys(runs), sortedKeys(tasks), sortedKeys(indexes)}, append(targets[:2], &o.run, &o.taskID, &o.mapIndex)
	}
	found := make([]Records, len(reports))
	query := "SELECT x.key, x.value, " + columns + " FROM @" + table + " x WHERE " + filter + " AND x.key LIKE '" + RecordPrefix + "%'"
	return found, r.each(ctx, table, query, args, targets, func() {
		for _, i := range waiting[o] {
			found[i].Add(reports[i].Try, key, value)
		}
		value = nil
	})
}
