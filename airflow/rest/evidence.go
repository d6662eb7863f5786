package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/airflow/tasklog"
	"github.com/ol-agent/ol-agent/lineage"
)

// taskPath addresses what lies below a task instance, which takes its place as a query.
func taskPath(run *lineage.DAGRun, try *lineage.Try, below ...string) (string, url.Values) {
	_, place := instancePath("", try)
	if place == nil {
		place = url.Values{"map_index": {strconv.Itoa(try.MapIndex)}}
	}
	return pathOf("dags", run.DAGID, "dagRuns", run.RunID, "taskInstances", try.TaskID) + pathOf(below...), place
}

// OpenLog streams a try's log from wherever Airflow keeps it.
func (s *Source) OpenLog(ctx context.Context, run *lineage.DAGRun, try *lineage.Try) (io.ReadCloser, error) {
	known, err := s.version(ctx)
	if err != nil {
		return nil, err
	}
	accept := "application/x-ndjson"
	if known.airflow2() {
		accept = "text/plain"
	}
	path, query := taskPath(run, try, "logs", strconv.Itoa(try.Number))
	query.Set("full_content", "true")
	stream, err := s.Stream(ctx, path, query, accept)
	// An absent log is an answer with a message in it. Only an absent try is not found.
	if _, refused := errors.AsType[*airflow.SetupError](err); refused || errors.Is(err, ErrAbsent) {
		return nil, fmt.Errorf("%w: %w", tasklog.ErrUnreachable, err)
	}
	return stream, err
}

// Records returns the companion's records of each report's try. It takes a
// request for each report, and one for each record.
func (s *Source) Records(ctx context.Context, reports []*lineage.Report) ([]airflow.Records, error) {
	found := make([]airflow.Records, len(reports))
	return found, inParallel(ctx, len(reports), func(ctx context.Context, i int) error {
		run, try := reports[i].Run, reports[i].Try
		path, place := taskPath(run, try, "xcomEntries")
		if try.Iteration == "" && try.MapIndex < 0 {
			place = nil // A list refuses -1.
		}
		listed, err := s.all(ctx, path, "xcom_entries", place)
		for _, entry := range listed.items {
			if key := text(entry.Get("key")); err == nil && strings.HasPrefix(key, airflow.RecordPrefix+strconv.Itoa(try.Number)+".") {
				var got answer
				path, place := taskPath(run, try, "xcomEntries", key)
				if got, err = s.get(ctx, path, place); err == nil {
					found[i].Add(try, key, json.RawMessage(got.Get("value").Raw))
				}
			}
		}
		if errors.Is(err, ErrAbsent) {
			return nil
		}
		return err
	})
}
