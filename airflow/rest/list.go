package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/lineage"
)

// bookmark is a position in a list of runs.
type bookmark struct {
	// DAG counts the query's DAGs that are done.
	DAG    int `json:"dag,omitempty"`
	Offset int `json:"offset,omitempty"`
	// Last is the key of the run before Offset, which moves if runs are deleted.
	Last int64 `json:"last,omitempty"`
}

func (b bookmark) String() string {
	text, _ := json.Marshal(b)
	return string(text)
}

// List pages through each DAG that the query names, or through all at once.
func (s *Source) List(ctx context.Context, query airflow.Query, position string) ([]airflow.RunRef, string, error) {
	var at bookmark
	if err := json.Unmarshal([]byte(cmp.Or(position, "{}")), &at); err != nil {
		return nil, "", fmt.Errorf("read the stored position: %w", err)
	}
	dags, err := s.scope(ctx, query)
	if err != nil || at.DAG >= len(dags) {
		return nil, "", err
	}
	var runs []lineage.DAGRun
	if query.Latest {
		page := dags[at.DAG:min(len(dags), at.DAG+pageSize)]
		runs, err = s.latestRuns(ctx, page)
		at.DAG += len(page)
	} else {
		runs, at, err = s.nextRuns(ctx, dags[at.DAG], query, at)
	}
	if err != nil {
		return nil, "", err
	}
	var refs []airflow.RunRef
	for _, run := range runs {
		endedEarlier := !run.EndedAt.IsZero() && run.EndedAt.Before(query.Since)
		beganLater := !query.Until.IsZero() && !cmp.Or(run.StartedAt, run.QueuedAt, run.EndedAt).Before(query.Until)
		if !endedEarlier && !beganLater {
			s.noteRun(run)
			refs = append(refs, refTo(&run))
		}
	}
	if at.DAG == len(dags) {
		return refs, "", nil
	}
	return refs, at.String(), nil
}

// scope lists the DAGs to ask for one by one.
func (s *Source) scope(ctx context.Context, query airflow.Query) (dags []string, err error) {
	switch {
	case len(query.DAGs) > 0:
		return query.DAGs, nil
	case !query.Latest:
		return []string{"~"}, nil
	}
	listed, err := s.all(ctx, "/dags", "dags", url.Values{"order_by": {"dag_id"}})
	for _, dag := range listed.items {
		dags = append(dags, text(dag.Get("dag_id")))
	}
	return dags, err
}

// runsOf reads a page of a DAG's runs. An unknown DAG has none.
func (s *Source) runsOf(ctx context.Context, dagID string, filter url.Values, offset, limit int) (rows []gjson.Result, total int, err error) {
	rows, got, err := s.page(ctx, pathOf("dags", dagID, "dagRuns"), "dag_runs", filter, offset, limit)
	if errors.Is(err, ErrAbsent) {
		return nil, 0, nil
	}
	return rows, int(got.Get("total_entries").Int()), err
}

// filterOf selects no fewer runs than the query. Airflow's filters on the start
// and the end would leave out the runs that have none.
func filterOf(query airflow.Query) url.Values {
	filter := url.Values{"order_by": {"id"}}
	if query.NewestFirst {
		filter.Set("order_by", "-id")
	}
	if !query.Since.IsZero() {
		filter["updated_at_gte"] = stamp(query.Since.Add(-overlap))
	}
	return filter
}

func (s *Source) nextRuns(ctx context.Context, dagID string, query airflow.Query, at bookmark) ([]lineage.DAGRun, bookmark, error) {
	limit := max(2, min(query.Limit, pageSize))
	// Each page begins with the last run of the one before. If that is not there,
	// runs were deleted, and the list is searched backwards for it.
	for offset := max(0, at.Offset-1); ; offset = max(0, offset-limit) {
		rows, total, err := s.runsOf(ctx, dagID, filterOf(query), offset, limit)
		if err != nil {
			return nil, at, err
		}
		runs := make([]lineage.DAGRun, len(rows))
		for i, row := range rows {
			runs[i] = runOf(row)
		}
		last := slices.IndexFunc(runs, func(run lineage.DAGRun) bool { return run.Key == at.Last })
		if last < 0 && offset > 0 {
			continue
		}
		next := bookmark{DAG: at.DAG + 1}
		if end := offset + len(runs); end < total && len(runs) > 0 {
			next = bookmark{DAG: at.DAG, Offset: end, Last: runs[len(runs)-1].Key}
		}
		return runs[last+1:], next, nil
	}
}

func (s *Source) latestRuns(ctx context.Context, dags []string) (runs []lineage.DAGRun, err error) {
	for _, dagID := range dags {
		rows, _, err := s.runsOf(ctx, dagID, url.Values{"order_by": {"-id"}, "state": {"success", "failed"}}, 0, 1)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			runs = append(runs, runOf(row))
		}
	}
	return runs, nil
}

// Count is an upper bound: Airflow cannot apply the whole query.
func (s *Source) Count(ctx context.Context, query airflow.Query) (count int, err error) {
	dags, err := s.scope(ctx, query)
	if err != nil || query.Latest {
		return len(dags), err
	}
	for _, dagID := range dags {
		_, total, err := s.runsOf(ctx, dagID, filterOf(query), 0, 1)
		if err != nil {
			return 0, err
		}
		count += total
	}
	return count, nil
}
