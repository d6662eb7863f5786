package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/lineage"
)

// overlap allows for late commits, and for the clocks of Airflow's processes:
// updated_at is stamped by whichever writes the row.
const overlap = 15 * time.Second

const (
	allRuns      = "/dags/~/dagRuns"
	allInstances = "/dags/~/dagRuns/~/taskInstances"
)

// position is the cursor of an API, by the server's clock.
type position struct {
	Polled  time.Time `json:"polled"`
	Scanned time.Time `json:"scanned"`
}

func (p position) String() string {
	text, _ := json.Marshal(p)
	return string(text)
}

// Changes lists the runs that are open or were updated, and the tasks that were
// updated in them. Once in a scan interval it lists the updated tasks of any run.
func (s *Source) Changes(ctx context.Context, cursor string) (airflow.Changes, error) {
	var at position
	if err := json.Unmarshal([]byte(cursor), &at); err != nil {
		return airflow.Changes{}, fmt.Errorf("read the stored cursor: %w", err)
	}
	open, err := s.all(ctx, allRuns, "dag_runs", url.Values{"order_by": {"id"}, "state": {"queued", "running"}})
	if err != nil {
		return airflow.Changes{}, err
	}
	updated, err := s.all(ctx, allRuns, "dag_runs", url.Values{"order_by": {"id"}, "updated_at_gte": stamp(at.Polled.Add(-overlap))})
	if err != nil {
		return airflow.Changes{}, err
	}
	named := map[int64]airflow.RunRef{}
	var oldest time.Time
	for _, row := range append(open.items, updated.items...) {
		run := runOf(row)
		named[run.Key] = refTo(&run)
		s.noteRun(run)
		if born := cmp.Or(run.RunAfter, run.LogicalDate); oldest.IsZero() || born.Before(oldest) {
			oldest = born
		}
	}

	next := position{Polled: open.at, Scanned: at.Scanned}
	if open.at.Sub(at.Scanned) >= s.options.ScanInterval {
		next.Scanned = open.at
		err = s.noteInstances(ctx, at.Scanned, time.Time{}, named)
	} else if len(named) > 0 {
		err = s.noteInstances(ctx, at.Polled, oldest, named)
	}
	if err != nil {
		return airflow.Changes{}, err
	}
	// A run that is no longer listed may be deleted.
	for _, key := range s.snapshots.Keys() {
		if _, listed := named[key]; !listed {
			s.snapshots.Remove(key)
		}
	}
	return airflow.Changes{Runs: slices.Collect(maps.Values(named)), Cursor: next.String()}, nil
}

// noteRun keeps a listed run, which saves a request when its tasks are read.
func (s *Source) noteRun(run lineage.DAGRun) {
	known, ok := s.snapshots.Peek(run.Key)
	switch {
	case !ok:
		s.snapshots.Add(run.Key, &snapshot{run: run})
	case !samePhase(&known.run, &run):
		s.snapshots.Add(run.Key, &snapshot{run: run, instances: known.instances})
	}
}

// noteInstances names the runs whose tasks were updated, and expires what is
// known of those that changed. A bound on the runs' age lets Airflow use an index.
func (s *Source) noteInstances(ctx context.Context, since, oldestRun time.Time, named map[int64]airflow.RunRef) error {
	known, err := s.version(ctx)
	if err != nil {
		return err
	}
	since = since.Add(-overlap)
	query := url.Values{"updated_at_gte": stamp(since)}
	switch {
	case oldestRun.IsZero():
	case known.airflow2():
		query["execution_date_gte"] = stamp(oldestRun)
	default:
		query["run_after_gte"] = stamp(oldestRun)
	}
	listed, err := s.instances(ctx, allInstances, query)
	for _, row := range listed.items {
		ref, try := refOf(text(row.Get("dag_id")), text(row.Get("dag_run_id"))), &instanceOf(row).Try
		named[ref.Key] = ref
		key := keyOf(ref.Key, try)
		read, _ := s.snapshots.Peek(ref.Key)
		if read != nil && read.instances[key] != nil && phase(&read.instances[key].Try) == phase(try) {
			continue
		}
		if read != nil {
			s.snapshots.Add(ref.Key, &snapshot{run: read.run, instances: read.instances})
		}
		// The API does not show when a task was marked, and a mark keeps its end.
		if finished(try.State) && try.EndedAt.Before(since.Add(-overlap)) {
			s.marks.Add(key, listed.at)
		}
	}
	return err
}
