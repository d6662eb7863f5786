package state

import (
	"context"
	"database/sql"
	"time"

	"github.com/ol-agent/ol-agent/lineage"
)

// Latest is the newest end of a task, or of a DAG's run. The page and `why`
// answer from these.
type Latest struct {
	// Sequence grows with every change.
	Sequence int64           `json:"-"`
	Report   *lineage.Report `json:"report"`
	// Unsent marks a run that was read only to be shown.
	Unsent bool `json:"unsent,omitempty"`
}

// PutLatest stores a job's report, unless a later one is there.
func (tx *Tx) PutLatest(latest Latest) error {
	body, err := pack(latest)
	if err != nil {
		return err
	}
	report, taskID := latest.Report, ""
	if report.Try != nil {
		taskID = report.Try.TaskID
	}
	// Of two reports of one end, the one that was sent is kept.
	order := 2 * report.Time.UnixMicro()
	if !latest.Unsent {
		order++
	}
	return tx.exec(`INSERT INTO latest VALUES ($1, $2, $3, $4, $5) ON CONFLICT (dag_id, task_id) DO UPDATE
		SET recency = excluded.recency, sequence = excluded.sequence, body = excluded.body
		WHERE latest.recency <= excluded.recency`, report.Run.DAGID, taskID, order, tx.next(), body)
}

// LatestAfter reads a job's report if it is later than a time. Otherwise Report is nil.
func (tx *Tx) LatestAfter(dagID, taskID string, after time.Time) (latest Latest, err error) {
	var body sql.RawBytes
	err = each(tx.ctx, tx.tx, "SELECT body FROM latest WHERE dag_id = $1 AND task_id = $2 AND recency > $3",
		[]any{dagID, taskID, 2*after.UnixMicro() + 1}, []any{&body}, func() error { return unpack(body, &latest) })
	return latest, err
}

// ForgetLatest removes a DAG's jobs, apart from the tasks that it still has.
func (tx *Tx) ForgetLatest(dagID string, keep func(taskID string) bool) error {
	var taskID string
	var gone []string
	err := each(tx.ctx, tx.tx, "SELECT task_id FROM latest WHERE dag_id = $1", []any{dagID}, []any{&taskID}, func() error {
		if !keep(taskID) {
			gone = append(gone, taskID)
		}
		return nil
	})
	for _, taskID := range gone {
		if err == nil {
			err = tx.exec("DELETE FROM latest WHERE dag_id = $1 AND task_id = $2", dagID, taskID)
		}
	}
	return err
}

// LatestSince visits the jobs that have changed after a sequence number, in that order.
func (s *Store) LatestSince(ctx context.Context, sequence int64, visit func(Latest) error) error {
	return s.latest(ctx, "sequence > $1 ORDER BY sequence", visit, sequence)
}

// LatestOf visits a DAG's run, and then its tasks by name.
func (s *Store) LatestOf(ctx context.Context, dagID string, visit func(Latest) error) error {
	return s.latest(ctx, "dag_id = $1 ORDER BY task_id", visit, dagID)
}

func (s *Store) latest(ctx context.Context, filter string, visit func(Latest) error, args ...any) error {
	var sequence int64
	var body sql.RawBytes
	return s.each(ctx, "SELECT sequence, body FROM latest WHERE "+filter, args, []any{&sequence, &body}, func() error {
		latest := Latest{Sequence: sequence}
		if err := unpack(body, &latest); err != nil {
			return err
		}
		return visit(latest)
	})
}

// LatestOfTask reads one job. If there is none, Report is nil.
func (s *Store) LatestOfTask(ctx context.Context, dagID, taskID string) (found Latest, err error) {
	err = s.latest(ctx, "dag_id = $1 AND task_id = $2", func(latest Latest) error {
		found = latest
		return nil
	}, dagID, taskID)
	return found, err
}

// CountLatest counts the jobs, which is how a reader learns that some were forgotten.
func (s *Store) CountLatest(ctx context.Context) (count int, err error) {
	err = s.each(ctx, "SELECT COUNT(*) FROM latest", nil, []any{&count}, func() error { return nil })
	return count, err
}

// LatestNames lists a DAG's tasks, or with no DAG the DAGs.
func (s *Store) LatestNames(ctx context.Context, dagID string) (names []string, err error) {
	query, args := "SELECT DISTINCT dag_id FROM latest", []any(nil)
	if dagID != "" {
		query, args = "SELECT task_id FROM latest WHERE dag_id = $1 AND task_id <> ''", []any{dagID}
	}
	var name string
	err = s.each(ctx, query, args, []any{&name}, func() error {
		names = append(names, name)
		return nil
	})
	return names, err
}
