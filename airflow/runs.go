package airflow

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ol-agent/ol-agent/lineage"
)

// Runs reads each run with its tries, past and present, and its links to other runs.
func (d *Database) Runs(ctx context.Context, refs []RunRef) ([]lineage.RunRows, error) {
	var runs []lineage.RunRows
	for page := range slices.Chunk(keysOf(refs), listLimit) {
		rows, err := d.runs(ctx, page)
		if err != nil {
			return nil, err
		}
		runs = append(runs, rows...)
	}
	return runs, d.link(ctx, runs)
}

func (d *Database) runs(ctx context.Context, keys []int64) (runs []lineage.RunRows, err error) {
	err = d.snapshot(ctx, func(r reader) error {
		if runs, err = r.dagRuns(ctx, keys); err != nil {
			return err
		}
		byKey := make(map[int64]*lineage.RunRows, len(runs))
		tallies := make(map[int64]*tally, len(runs))
		for i := range runs {
			byKey[runs[i].Run.Key], tallies[runs[i].Run.Key] = &runs[i], newTally(&runs[i].Run)
		}
		err := r.tries(ctx, "task_instance", keys, func(key int64, try lineage.Try) {
			byKey[key].Tries = append(byKey[key].Tries, try)
			tallies[key].add(try.State, stateGroup{count: 1, tryNumbers: int64(try.Number), updatedAt: try.UpdatedAt})
		})
		for key, t := range tallies {
			byKey[key].Fingerprint = t.summary().Fingerprint
		}
		if err != nil || r.regions {
			return err
		}
		return r.tries(ctx, "task_instance_history", keys, func(key int64, try lineage.Try) {
			try.Archived = true
			byKey[key].Tries = append(byKey[key].Tries, try)
		})
	})
	return runs, err
}

// selection pairs the columns of a query with their targets.
type selection struct {
	columns []string
	targets []any
}

func (s *selection) add(column string, target any) {
	if column != "NULL" {
		s.columns, s.targets = append(s.columns, column), append(s.targets, target)
	}
}

func (s *selection) String() string { return "SELECT " + strings.Join(s.columns, ", ") }

func (r reader) dagRuns(ctx context.Context, keys []int64) (runs []lineage.RunRows, err error) {
	var run lineage.DAGRun
	var s selection
	add := func(target any, names ...string) { s.add(r.column("dag_run", "r", names...), target) }
	add(&run.Key, "id")
	add(&run.DAGID, "dag_id")
	add(&run.RunID, "run_id")
	add(nullable(&run.ClearNumber), "clear_number")
	add(nullable(&run.State), "state")
	add(nullable(&run.RunType), "run_type")
	add(stamp(&run.LogicalDate), "logical_date", "execution_date")
	add(stamp(&run.RunAfter), "run_after")
	add(stamp(&run.IntervalStart), "data_interval_start")
	add(stamp(&run.IntervalEnd), "data_interval_end")
	add(stamp(&run.QueuedAt), "queued_at")
	add(stamp(&run.StartedAt), "start_date")
	add(stamp(&run.EndedAt), "end_date")
	add(stamp(&run.UpdatedAt), "updated_at")
	add(document(&run.Conf), "conf")
	add(nullable(&run.TriggeredBy), "triggered_by")
	add(nullable(&run.TriggeringUser), "triggering_user_name")
	add(nullable(&run.ExternalTrigger), "external_trigger")
	add(nullable(&run.PartitionKey), "partition_key")
	add(stamp(&run.PartitionDate), "partition_date")
	add(nullable(&run.BundleVersion), "bundle_version")
	add(identifier(&run.VersionID), "created_dag_version_id")
	s.add("(SELECT content FROM @dag_run_note n WHERE n.dag_run_id = r.id)", nullable(&run.Note))
	s.add("(SELECT filename FROM @log_template l WHERE l.id = r.log_template_id)", nullable(&run.LogTemplate))
	err = r.each(ctx, "dag_run", s.String()+" FROM @dag_run r WHERE r.id IN ? ORDER BY r.id", []any{keys}, s.targets, func() {
		// The column holds an enum's name, and Airflow shows its value.
		run.TriggeredBy = strings.ToLower(run.TriggeredBy)
		runs, run = append(runs, lineage.RunRows{Run: run}), lineage.DAGRun{}
	})
	return runs, err
}

// tryRow is a task instance as stored, before it is placed.
type tryRow struct {
	lineage.Try
	key        int64
	current    bool
	region     lineage.Region
	node       string
	parent     string
	parentPass int
}

func (r reader) tries(ctx context.Context, table string, keys []int64, found func(key int64, try lineage.Try)) error {
	var row tryRow
	var s selection
	add := func(target any, names ...string) { s.add(r.column(table, "t", names...), target) }
	s.add("r.id", &row.key)
	add(&row.TaskID, "task_id")
	add(&row.MapIndex, "map_index", "region_index")
	add(nullable(&row.Number), "try_number")
	add(nullable(&row.State), "state")
	add(nullable(&row.MaxTries), "max_tries")
	add(stamp(&row.QueuedAt), "queued_dttm")
	add(stamp(&row.StartedAt), "start_date")
	add(stamp(&row.EndedAt), "end_date")
	add(stamp(&row.UpdatedAt), "updated_at")
	add(nullable(&row.Duration), "duration")
	add(nullable(&row.Hostname), "hostname")
	add(nullable(&row.Operator), "operator")
	add(nullable(&row.Pool), "pool")
	add(nullable(&row.RenderedMapIndex), "rendered_map_index")
	add(identifier(&row.VersionID), "dag_version_id")
	if r.versioned {
		add(identifier(&row.InstanceID), "task_instance_id", "id")
	}
	from := " FROM @dag_run r JOIN @task_instance t ON t.dag_id = r.dag_id AND t.run_id = r.run_id"
	switch {
	case r.regions:
		add(nullable(&row.current), "working_set")
		add(identifier(&row.region.ID), "region_id")
		s.add("g.node_id", nullable(&row.node))
		s.add("g.parent_region_id", identifier(&row.parent))
		s.add("g.parent_region_index", nullable(&row.parentPass))
		s.add("l.forked_from_region_id", identifier(&row.region.ForkedFrom))
		s.add("l.resumes_from_index", nullable(&row.region.ResumesFrom))
		from += ` LEFT JOIN @dynamic_region g ON g.id = t.region_id
			LEFT JOIN @dynamic_region l ON l.id = CASE WHEN g.node_id = t.task_id THEN g.parent_region_id ELSE g.id END`
	case table == "task_instance_history":
		// Airflow 2 indexes history only by the whole key of its task instance.
		from = ` FROM @dag_run r JOIN @task_instance i ON i.dag_id = r.dag_id AND i.run_id = r.run_id
			JOIN @task_instance_history t ON t.dag_id = i.dag_id AND t.task_id = i.task_id
				AND t.run_id = i.run_id AND t.map_index = i.map_index`
	}
	return r.each(ctx, table, s.String()+from+" WHERE r.id IN ?", []any{keys}, s.targets, func() {
		if r.regions {
			row.place()
		}
		found(row.key, row.Try)
		row = tryRow{}
	})
}

// place tells a map index from a loop's pass: Airflow 3.4 keeps both in region_index.
func (row *tryRow) place() {
	row.Archived = !row.current
	if row.region.ID == "" {
		return
	}
	region := row.region
	region.Index = row.MapIndex
	if row.node == row.TaskID {
		region.Loop, region.LoopIndex = row.parent, row.parentPass
	} else {
		region.Loop, region.LoopIndex, row.MapIndex = region.ID, region.Index, -1
	}
	if region.Loop != "" {
		row.Iteration = fmt.Sprintf("%s/%d", region.Loop, region.LoopIndex)
	}
	row.Region = &region
}
