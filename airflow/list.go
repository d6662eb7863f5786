package airflow

import (
	"context"
	"fmt"
	"strconv"
)

// List pages by dag_run.id, which is the order in which runs were created.
func (d *Database) List(ctx context.Context, query Query, position string) ([]RunRef, string, error) {
	r, err := d.reader(ctx)
	if err != nil {
		return nil, "", err
	}
	filter, args := query.filter()
	past, order := ">", "ASC"
	if query.NewestFirst {
		past, order = "<", "DESC"
	}
	if position != "" {
		key, err := strconv.ParseInt(position, 10, 64)
		if err != nil {
			return nil, "", fmt.Errorf("read the stored position: %w", err)
		}
		filter, args = filter+" AND id "+past+" ?", append(args, key)
	}
	refs, err := r.refs(ctx, fmt.Sprintf("%s ORDER BY id %s LIMIT %d", filter, order, query.Limit), args)
	if err != nil || len(refs) < query.Limit {
		return refs, "", err
	}
	return refs, strconv.FormatInt(refs[len(refs)-1].Key, 10), nil
}

// Count counts the runs that List would give.
func (d *Database) Count(ctx context.Context, query Query) (count int, err error) {
	r, err := d.reader(ctx)
	if err != nil {
		return 0, err
	}
	filter, args := query.filter()
	err = r.each(ctx, "dag_run", "SELECT COUNT(*) FROM @dag_run WHERE "+filter, args, []any{&count}, func() {})
	return count, err
}

func (q Query) filter() (filter string, args []any) {
	filter = "1 = 1"
	if !q.Since.IsZero() {
		filter, args = filter+" AND (end_date IS NULL OR end_date >= ?)", append(args, q.Since)
	}
	if !q.Until.IsZero() {
		filter, args = filter+" AND COALESCE(start_date, queued_at, end_date) < ?", append(args, q.Until)
	}
	if len(q.DAGs) > 0 {
		filter, args = filter+" AND dag_id IN ?", append(args, q.DAGs)
	}
	if q.Latest {
		filter += " AND id IN (SELECT MAX(id) FROM @dag_run WHERE state IN ('success', 'failed') GROUP BY dag_id)"
	}
	return filter, args
}

func (r reader) refs(ctx context.Context, filter string, args []any) (refs []RunRef, err error) {
	var ref RunRef
	err = r.each(ctx, "dag_run", "SELECT id, dag_id, run_id FROM @dag_run WHERE "+filter, args,
		[]any{&ref.Key, &ref.DAGID, &ref.RunID}, func() { refs = append(refs, ref) })
	return refs, err
}

func keysOf(refs []RunRef) []int64 {
	keys := make([]int64, len(refs))
	for i, ref := range refs {
		keys[i] = ref.Key
	}
	return keys
}
