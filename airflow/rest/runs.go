package rest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/lineage"
)

const (
	// snapshotLife is how long a run is taken to be as it was read, if no poll
	// shows otherwise. A deleted task instance shows in none.
	snapshotLife = time.Minute
	// readings is how often a run is read before it counts as too busy for now.
	readings = 4
)

// snapshot is a run as it was read. It is never changed.
type snapshot struct {
	run lineage.DAGRun
	// instances is nil for a run that has only been listed.
	instances map[instanceKey]*instance
	readAt    time.Time
}

func (s *snapshot) fresh() bool { return s != nil && time.Since(s.readAt) < snapshotLife }

// Summaries costs requests only for runs that may have changed.
func (s *Source) Summaries(ctx context.Context, refs []airflow.RunRef) (map[int64]airflow.Summary, error) {
	runs, err := s.rows(ctx, refs)
	summaries := make(map[int64]airflow.Summary, len(runs))
	for _, rows := range runs {
		summaries[rows.Run.Key] = airflow.Summary{
			Fingerprint: rows.Fingerprint, Tries: len(rows.Tries), UpdatedAt: rows.Run.UpdatedAt, Open: !finished(rows.Run.State),
		}
	}
	return summaries, err
}

// Runs reads each run with its tries, past and present, and its links to other runs.
func (s *Source) Runs(ctx context.Context, refs []airflow.RunRef) ([]lineage.RunRows, error) {
	runs, err := s.rows(ctx, refs)
	if err != nil {
		return nil, err
	}
	return runs, inParallel(ctx, len(runs), func(ctx context.Context, i int) error { return s.link(ctx, &runs[i].Run) })
}

func (s *Source) rows(ctx context.Context, refs []airflow.RunRef) ([]lineage.RunRows, error) {
	runs := make([]lineage.RunRows, len(refs))
	err := inParallel(ctx, len(refs), func(ctx context.Context, i int) error {
		read, err := s.snapshot(ctx, refs[i])
		if errors.Is(err, ErrAbsent) {
			s.snapshots.Remove(refs[i].Key)
			return nil
		}
		if err == nil {
			runs[i] = s.rowsOf(read)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(runs, func(rows lineage.RunRows) bool { return rows.Run.DAGID == "" }), nil
}

func (s *Source) rowsOf(read *snapshot) lineage.RunRows {
	rows := lineage.RunRows{Run: read.run}
	run := &rows.Run
	run.Conf = slices.Clone(run.Conf)
	sum := xxhash.Sum64String(fmt.Sprint(run.State, run.QueuedAt, run.EndedAt))
	for key, present := range read.instances {
		try := present.Try
		marked, _ := s.marks.Peek(key)
		try.UpdatedAt = lineage.Later(try.UpdatedAt, marked)
		if try.EndedAt.IsZero() {
			// A run's timeout leaves its tasks without an end.
			try.UpdatedAt = lineage.Later(try.UpdatedAt, run.EndedAt)
		}
		rows.Tries = append(append(rows.Tries, present.history...), try)
		sum += xxhash.Sum64String(phase(&try))
	}
	for _, try := range rows.Tries {
		run.UpdatedAt = lineage.Later(run.UpdatedAt, try.UpdatedAt)
	}
	run.ClearNumber, rows.Fingerprint = leastClears(run, rows.Tries), int64(sum)
	return rows
}

// snapshot reads a run's tasks between two readings of the run that agree, since
// the API has no transactions.
func (s *Source) snapshot(ctx context.Context, ref airflow.RunRef) (*snapshot, error) {
	known, _ := s.snapshots.Get(ref.Key)
	if known.fresh() {
		return known, nil
	}
	path := pathOf("dags", ref.DAGID, "dagRuns", ref.RunID)
	for range readings {
		read := &snapshot{readAt: time.Now()}
		var complete bool
		var err error
		if known != nil {
			if complete, err = s.readInstances(ctx, path, read, known); err != nil {
				return nil, err
			}
		}
		if complete && endedWith(&known.run, read.instances) {
			read.run = known.run
		} else {
			got, err := s.get(ctx, path, nil)
			if err != nil {
				return nil, err
			}
			read.run = runOf(got.Result)
		}
		if complete && samePhase(&known.run, &read.run) {
			s.snapshots.Add(ref.Key, read)
			s.expireDefinition(read)
			return read, nil
		}
		known = read
	}
	return nil, fmt.Errorf("run %s of %s changes faster than it can be read", ref.RunID, ref.DAGID)
}

// endedWith says whether tasks are as a finished run left them, so that the run
// need not be read again. That halves the requests of a backfill.
func endedWith(run *lineage.DAGRun, instances map[instanceKey]*instance) bool {
	for _, present := range instances {
		if !ended(present.State) || present.UpdatedAt.After(run.EndedAt) {
			return false
		}
	}
	return finished(run.State) && len(instances) > 0
}

// readInstances reports whether the pages held every instance: rows that change
// can move from one page to another.
func (s *Source) readInstances(ctx context.Context, runPath string, read, known *snapshot) (bool, error) {
	listed, err := s.instances(ctx, runPath+"/taskInstances", url.Values{})
	if err != nil {
		return false, err
	}
	read.instances = make(map[instanceKey]*instance, len(listed.items))
	for _, row := range listed.items {
		present := instanceOf(row)
		key := keyOf(known.run.Key, &present.Try)
		read.instances[key] = present
		before := known.instances[key]
		switch {
		case present.earlierTries() < 1:
		case before != nil && before.Number == present.Number && before.filed() == present.filed() && before.InstanceID == present.InstanceID:
			present.history = before.history
		default:
			// The instance may have been deleted since it was listed, and not the run.
			if present.history, err = s.history(ctx, runPath, present); errors.Is(err, ErrAbsent) {
				delete(read.instances, key)
			} else if err != nil {
				return false, err
			}
		}
	}
	return len(read.instances) >= listed.total, nil
}

func (s *Source) instances(ctx context.Context, path string, query url.Values) (collection, error) {
	known, err := s.version(ctx)
	if err != nil {
		return collection{}, err
	}
	// Airflow 2 cannot be asked for an order.
	if !known.airflow2() {
		query.Set("order_by", "id")
	}
	return s.all(ctx, path, "task_instances", query)
}

// instancePath addresses a task instance.
func instancePath(runPath string, try *lineage.Try) (string, url.Values) {
	path := runPath + pathOf("taskInstances", try.TaskID)
	if try.MapIndex >= 0 {
		path += "/" + strconv.Itoa(try.MapIndex)
	}
	if try.Iteration == "" {
		return path, nil
	}
	return path, url.Values{"region_id": {try.Region.ID}, "region_index": {strconv.Itoa(try.Region.Index)}}
}

func (s *Source) history(ctx context.Context, runPath string, present *instance) (history []lineage.Try, err error) {
	path, query := instancePath(runPath, &present.Try)
	got, err := s.get(ctx, path+"/tries", query)
	for _, row := range got.Get("task_instances").Array() {
		// The answer holds the present try too, perhaps further on by now.
		try := instanceOf(row)
		if try.Number <= present.earlierTries() && ended(try.State) && (try.InstanceID == "" || try.InstanceID != present.InstanceID) {
			try.Archived = true
			history = append(history, try.Try)
		}
	}
	return history, err
}
