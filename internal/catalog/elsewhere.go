package catalog

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/naming"
)

// Elsewhere is a catalog of many warehouses, such as DataHub. It leaves out the
// tables that it does not know.
type Elsewhere func(context.Context, []lineage.DatasetID) (map[lineage.DatasetID][]lineage.Column, error)

func (c *Catalog) warehouse(connID string) *warehouse {
	return cmp.Or(c.warehouses[connID], c.elsewhere)
}

// describeElsewhere cannot see a search path, so a table is taken to be in its
// connection's default schema.
func describeElsewhere(ctx context.Context, options Options, connID string, tables []naming.TableRef) (map[naming.TableRef]naming.Description, error) {
	ids := map[naming.TableRef]lineage.DatasetID{}
	// A connection that cannot be located is extraction's to report, and is no outage.
	if conn, err := options.Locate(ctx, connID); err == nil {
		if db, err := naming.DatabaseOf(conn); err == nil {
			for _, table := range tables {
				if dataset, err := db.Stored(table); err == nil {
					ids[table] = dataset.DatasetID
				}
			}
		}
	}
	columns, err := options.Elsewhere(ctx, slices.Collect(maps.Values(ids)))
	if err != nil {
		return nil, err
	}
	found := make(map[naming.TableRef]naming.Description, len(tables))
	for _, table := range tables {
		found[table] = naming.Description{TableRef: table, Columns: columns[ids[table]]}
	}
	return found, nil
}
