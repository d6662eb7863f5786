package airflow

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// Inventoried is a Source that can tell which DAGs there are.
type Inventoried interface {
	Source
	// ActiveDAGs lists the DAGs whose files still define them, and counts the
	// files that could not be imported.
	ActiveDAGs(ctx context.Context) (ids []string, importErrors int, err error)
}

// ActiveDAGs needs grants on two tables that nothing else reads.
func (d *Database) ActiveDAGs(ctx context.Context) (ids []string, importErrors int, err error) {
	r, err := d.reader(ctx)
	if err != nil {
		return nil, 0, err
	}
	active := "is_active"
	if r.versioned {
		active = "NOT is_stale"
	}
	var id string
	if err := r.each(ctx, "dag", "SELECT dag_id FROM @dag WHERE "+active, nil, []any{&id}, func() { ids = append(ids, id) }); err != nil {
		return nil, 0, err
	}
	// Second, since a failed import marks its DAGs as gone in the same commit.
	err = r.each(ctx, "import_error", "SELECT COUNT(*) FROM @import_error", nil, []any{&importErrors}, func() {})
	return ids, importErrors, err
}

// Inventory returns the task ids of every DAG, by DAG id. It fails where
// anything could be missing from them.
func Inventory(ctx context.Context, source Inventoried) (map[string][]string, error) {
	ids, importErrors, err := source.ActiveDAGs(ctx)
	if err != nil {
		return nil, err
	}
	if importErrors > 0 {
		return nil, fmt.Errorf("some DAGs may be hidden by import errors, of which Airflow has %d", importErrors)
	}
	refs := make([]DAGRef, len(ids))
	for i, id := range ids {
		refs[i].DAGID = id
	}
	versions, err := source.Versions(ctx, refs)
	if err != nil {
		return nil, err
	}
	tasks := make(map[string][]string, len(refs))
	for _, ref := range refs {
		version, stored := versions[ref]
		if !stored {
			return nil, fmt.Errorf("the DAG %s has no serialized form", ref.DAGID)
		}
		dag, err := source.DAG(ctx, version)
		if err != nil {
			return nil, fmt.Errorf("the DAG %s: %w", ref.DAGID, err)
		}
		tasks[ref.DAGID] = slices.Sorted(maps.Keys(dag.Tasks))
	}
	return tasks, nil
}
