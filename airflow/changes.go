package airflow

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

const (
	pollPage = 1000
	// An id that is skipped may belong to a transaction that commits late. It is
	// looked for this long; after that only the sweep finds it.
	gapLife = 2 * time.Minute
	maxGaps = 500
	// Airflow may commit an action's log row before the action.
	secondLook = 5 * time.Second
)

// position is the cursor of a database.
type position struct {
	Runs    serial  `json:"runs"`
	Log     serial  `json:"log"`
	Touched []touch `json:"touched,omitempty"`
	// Open holds the runs that were open when a cursor began, until its first poll.
	Open []RunRef `json:"open,omitempty"`
}

func (p position) String() string {
	text, _ := json.Marshal(p)
	return string(text)
}

// serial follows a column of ids that may commit out of order.
type serial struct {
	Last int64 `json:"last"`
	Gaps []gap `json:"gaps,omitempty"`
}

type gap struct {
	ID    int64 `json:"id"`
	Until int64 `json:"until"`
}

func (s *serial) saw(id int64, now time.Time) {
	if id <= s.Last {
		s.Gaps = slices.DeleteFunc(s.Gaps, func(g gap) bool { return g.ID == id })
		return
	}
	for missing := max(s.Last+1, id-maxGaps); missing < id; missing++ {
		s.Gaps = append(s.Gaps, gap{ID: missing, Until: now.Add(gapLife).Unix()})
	}
	s.Last, s.Gaps = id, s.Gaps[max(0, len(s.Gaps)-maxGaps):]
}

// unseen selects the rows that the serial has not passed, given their columns and table.
func (s *serial) unseen(columnsFrom string, now time.Time) (string, []any) {
	query := fmt.Sprintf("SELECT * FROM (SELECT %s WHERE id > ? ORDER BY id LIMIT %d) fresh", columnsFrom, pollPage)
	args := []any{s.Last}
	var ids []int64
	for _, g := range s.Gaps {
		ids = append(ids, g.ID)
	}
	if len(ids) > 0 {
		query, args = query+" UNION ALL SELECT "+columnsFrom+" WHERE id IN ?", append(args, ids)
	}
	// Dropped only now, so that a gap is looked for once more after any downtime.
	s.Gaps = slices.DeleteFunc(s.Gaps, func(g gap) bool { return g.Until < now.Unix() })
	return query, args
}

// touch is a run, or a whole DAG, that somebody marked or cleared.
type touch struct {
	DAGID string `json:"dag"`
	RunID string `json:"run,omitempty"`
	Due   int64  `json:"due,omitempty"`
	// Before pages through a whole DAG, newest first.
	Before int64 `json:"before,omitempty"`
}

// Changes reads the ids past the cursor and the partial indexes of open runs,
// so its cost does not grow with history.
func (d *Database) Changes(ctx context.Context, cursor string) (Changes, error) {
	var at position
	if err := json.Unmarshal([]byte(cursor), &at); err != nil {
		return Changes{}, fmt.Errorf("read the stored cursor: %w", err)
	}
	r, err := d.reader(ctx)
	if err != nil {
		return Changes{}, err
	}
	changes := Changes{Runs: at.Open}
	at.Open = nil
	for _, step := range []func(context.Context, *position, *Changes) error{r.newAndOpen, r.actions, r.touched} {
		if err := step(ctx, &at, &changes); err != nil {
			return Changes{}, err
		}
	}
	changes.Cursor = at.String()
	return changes, nil
}

func (r reader) newAndOpen(ctx context.Context, at *position, changes *Changes) error {
	const fresh, open, newest = 0, 1, 2
	now := time.Now()
	query, args := at.Runs.unseen("0 AS kind, id, dag_id, run_id FROM @dag_run", now)
	query += ` UNION ALL SELECT 1, id, dag_id, run_id FROM @dag_run WHERE state = 'queued'
		UNION ALL SELECT 1, id, dag_id, run_id FROM @dag_run WHERE state = 'running'
		UNION ALL SELECT 2, COALESCE(MAX(id), 0), '', '' FROM @dag_run`
	var kind int
	var ref RunRef
	var ids []int64
	var highest int64
	err := r.each(ctx, "dag_run", query, args, []any{&kind, &ref.Key, &ref.DAGID, &ref.RunID}, func() {
		switch kind {
		case fresh:
			ids = append(ids, ref.Key)
			fallthrough
		case open:
			changes.Runs = append(changes.Runs, ref)
		case newest:
			highest = ref.Key
		}
	})
	slices.Sort(ids)
	for _, id := range ids {
		at.Runs.saw(id, now)
	}
	// Ids are given out again after a failover that lost commits, and by SQLite after a delete.
	at.Runs.Last = min(at.Runs.Last, highest)
	changes.More = len(ids) >= pollPage
	return err
}

func (r reader) actions(ctx context.Context, at *position, changes *Changes) error {
	now := time.Now()
	query, args := at.Log.unseen("id, event, dag_id, run_id FROM @log", now)
	var id int64
	var event string
	var subject touch
	var ids []int64
	subjects := map[touch]bool{}
	err := r.each(ctx, "log", query, args, []any{&id, nullable(&event), nullable(&subject.DAGID), nullable(&subject.RunID)}, func() {
		ids = append(ids, id)
		if subject.RunID == "~" {
			subject.RunID = ""
		}
		if subject.DAGID != "" && r.changesState(event) {
			subjects[subject] = true
		}
		event, subject = "", touch{}
	})
	slices.Sort(ids)
	for _, id := range ids {
		at.Log.saw(id, now)
	}
	for subject := range subjects {
		at.Touched = slices.DeleteFunc(at.Touched, func(t touch) bool { return t.DAGID == subject.DAGID && t.RunID == subject.RunID })
		at.Touched = append(at.Touched, subject)
		subject.Due = now.Add(secondLook).Unix()
		at.Touched = append(at.Touched, subject)
	}
	changes.More = changes.More || len(ids) >= pollPage
	return err
}

// changesState tells the log's events that may mark or clear a finished run.
func (s *schema) changesState(event string) bool {
	if event == "success" || event == "failed" {
		// Airflow 2's page logs a mark under the state's own name.
		return !s.versioned
	}
	return slices.ContainsFunc([]string{"clear", "task_instance", "taskinstance", "dag_run", "dagrun", "_test", "backfill"},
		func(word string) bool { return strings.Contains(event, word) }) && !strings.Contains(event, "trigger")
}

func (r reader) touched(ctx context.Context, at *position, changes *Changes) error {
	var later []touch
	now := time.Now().Unix()
	for _, t := range at.Touched {
		if t.Due > now || len(changes.Runs) > 10*pollPage {
			later = append(later, t)
			continue
		}
		filter, args := "run_id = ?", []any{t.DAGID, t.RunID}
		if t.RunID == "" {
			filter, args[1] = fmt.Sprintf("id < ? ORDER BY id DESC LIMIT %d", pollPage), int64(math.MaxInt32)
			if t.Before > 0 {
				args[1] = t.Before
			}
		}
		refs, err := r.refs(ctx, "dag_id = ? AND "+filter, args)
		if err != nil {
			return err
		}
		changes.Runs = append(changes.Runs, refs...)
		if len(refs) == pollPage {
			t.Before = refs[pollPage-1].Key
			later = append(later, t)
		}
	}
	at.Touched = later
	return nil
}
