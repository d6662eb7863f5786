package airflow

import (
	"context"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/ol-agent/ol-agent/lineage"
)

// Summaries counts each run's task instances by state, inside the database.
func (d *Database) Summaries(ctx context.Context, runs []RunRef) (map[int64]Summary, error) {
	r, err := d.reader(ctx)
	if err != nil {
		return nil, err
	}
	tallies := make(map[int64]*tally, len(runs))
	for page := range slices.Chunk(runs, 250) {
		var row struct {
			run   lineage.DAGRun
			state string
			group stateGroup
		}
		empty := row
		err := r.each(ctx, "task_instance", `SELECT r.id, r.run_id, r.state, r.clear_number, r.updated_at,
				t.state, COUNT(t.task_id), SUM(t.try_number), MAX(t.updated_at)
			FROM @dag_run r LEFT JOIN @task_instance t ON t.dag_id = r.dag_id AND t.run_id = r.run_id
			WHERE r.id IN ? GROUP BY r.id, t.state`, []any{keysOf(page)},
			[]any{
				&row.run.Key, &row.run.RunID, nullable(&row.run.State), nullable(&row.run.ClearNumber), stamp(&row.run.UpdatedAt),
				nullable(&row.state), &row.group.count, nullable(&row.group.tryNumbers), stamp(&row.group.updatedAt),
			}, func() {
				if tallies[row.run.Key] == nil {
					tallies[row.run.Key] = newTally(&row.run)
				}
				tallies[row.run.Key].add(row.state, row.group)
				row = empty
			})
		if err != nil {
			return nil, err
		}
	}
	summaries := make(map[int64]Summary, len(tallies))
	for key, t := range tallies {
		summaries[key] = t.summary()
	}
	return summaries, nil
}

// stateGroup is some task instances of one run that are in the same state.
type stateGroup struct {
	count, tryNumbers int64
	updatedAt         time.Time
}

// tally makes the same summary of a run whether its task instances are added
// one at a time or by state.
type tally struct {
	sum   uint64
	tries int
	open  bool
	// endedAt is the last write to a finished task, and updatedAt to anything.
	endedAt, updatedAt time.Time
}

func newTally(run *lineage.DAGRun) *tally {
	return &tally{
		sum:  xxhash.Sum64String(run.RunID+"\x00"+run.State) + uint64(run.ClearNumber),
		open: run.State != "success" && run.State != "failed", updatedAt: run.UpdatedAt,
	}
}

func (t *tally) add(state string, group stateGroup) {
	switch state {
	case "scheduled", "queued":
		state = ""
	case "success", "failed":
		t.endedAt = lineage.Later(t.endedAt, group.updatedAt)
	}
	hash := xxhash.Sum64String(state)
	t.sum += hash*uint64(group.count) + hash*hash*uint64(group.tryNumbers)
	t.tries += int(group.count)
	t.updatedAt = lineage.Later(t.updatedAt, group.updatedAt)
}

func (t *tally) summary() Summary {
	return Summary{Fingerprint: int64(t.sum) + t.endedAt.UnixMicro()*1021, Tries: t.tries, Open: t.open, UpdatedAt: t.updatedAt}
}
