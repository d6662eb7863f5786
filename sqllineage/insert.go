package sqllineage

import (
	"slices"

	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
)

// output is what the script has done to a permanent table.
type output struct {
	lifecycle   Lifecycle
	onlyDropped bool
	renamedFrom Table
	columns     relation
	rows        *value
	// gaps are the doubts about columns that could not even be named.
	gaps     *value
	declared []DeclaredColumn
}

// markWritten makes a table an output, and folds a change into its earlier ones.
func (a *analyzer) markWritten(table *stored, change Lifecycle) *output {
	if table.output == nil {
		table.output, a.outputs = &output{onlyDropped: true}, append(a.outputs, table)
	}
	out := table.output
	out.onlyDropped = out.onlyDropped && change == Drop
	switch {
	case change == "" && out.lifecycle == Truncate:
		out.lifecycle = Overwrite
	case change == "" && out.lifecycle == Drop:
		out.lifecycle = ""
	case change == "", change == Alter && out.lifecycle != "":
	case (change == Truncate || change == Overwrite) && out.lifecycle == Create:
	default:
		out.lifecycle = change
	}
	return out
}

// targetTable returns the table that a write names, or nil if that is unknown.
func (a *analyzer) targetTable(t *ast.TableName) *stored {
	table := a.table(t)
	if table == nil && a.namesTemporary(t) {
		return a.newTemporary(t)
	}
	return table
}

// store adds rows, whose columns carry the table's names, to a table.
func (a *analyzer) store(table *stored, rows *relation, change Lifecycle, pos int32) {
	if table == nil {
		return
	}
	if table.temporary {
		if change == Overwrite {
			a.clear(table)
		}
		table.shape = a.unionByName(table.shape, rows, pos)
		return
	}
	out := a.markWritten(table, change)
	out.rows = a.either(out.rows, rows.rows)
	a.spend(len(rows.columns))
	for _, c := range rows.columns {
		switch {
		case c.rest != nil:
			gap := a.unknownColumns(c.rest, pos)
			if gap == nil || gap.doubt == nil {
				gap = a.doubtful(UnknownColumns, pos, "the names of some written columns are unknown")
			}
			out.gaps = a.either(out.gaps, gap)
		case c.value == nil:
		case c.name.Text == "":
			out.gaps = a.either(out.gaps, a.doubtful(UnknownColumns, pos, "a written column has no name"))
		default:
			a.putColumn(&out.columns, c)
		}
	}
}

// clear empties a temporary table, but keeps its columns.
func (a *analyzer) clear(table *stored) { table.shape = a.emptied(table.shape) }

func (a *analyzer) emptied(shape *relation) *relation {
	empty := a.relations.New()
	a.spend(len(shape.columns))
	for _, c := range shape.columns {
		if c.value = nil; c.rest != nil {
			c.rest = &rest{}
		}
		a.addColumn(empty, c)
	}
	return empty
}

func (a *analyzer) insert(s *ast.Statement, outer *scope) *relation {
	rows := a.relations.New()
	if s.Query != nil {
		rows = a.query(s.Query, outer)
	} else if s.Body != "" {
		selected := a.selected
		rows = a.body(s, a.base+s.BodyPos)
		a.selected = selected
	}
	for i := range s.Sources {
		a.markRead(a.table(&s.Sources[i]))
	}
	var table *stored
	for _, target := range s.Targets {
		given := rows
		if target.Query != nil {
			given = a.query(target.Query, outer)
		} else if target.When != nil || target.Values != nil {
			given = a.chosenRows(target, rows, outer)
		}
		var named *relation
		if table, named = a.insertRows(target, given, s.Pos); table != nil && target.Actions != nil {
			a.upsert(table, target, named, outer, s.Pos)
		}
	}
	if s.Returning == nil || table == nil {
		return a.relations.New()
	}
	returned := a.newScope(outer)
	a.addSource(returned, a.targetSource(table, s.Targets[0]))
	return a.returning(s, returned, table)
}

// chosenRows applies the WHEN and VALUES of one target of INSERT ALL.
func (a *analyzer) chosenRows(target *ast.Target, rows *relation, outer *scope) *relation {
	s := a.newScope(outer)
	a.addSource(s, source{rel: rows})
	chosen := a.filtered(rows, a.through(ast.Filter, a.expr(s, target.When)))
	if target.Values != nil {
		chosen.columns, chosen.open = nil, false
		a.addItems(s, target.Values, chosen)
	}
	return chosen
}

// insertRows returns the target's table, and the rows under its names.
func (a *analyzer) insertRows(target *ast.Target, rows *relation, pos int32) (*stored, *relation) {
	table := a.targetTable(&target.Table)
	if table == nil {
		return nil, rows
	}
	var change Lifecycle
	// Overwriting some partitions leaves the others.
	if target.Overwrites && (target.Static == nil && target.Partitions == nil || !table.temporary) {
		change = Overwrite
	}
	named := a.underTargetNames(table, target, rows, pos)
	a.store(table, named, change, pos)
	return table, named
}

// underTargetNames matches rows with the columns of a table.
func (a *analyzer) underTargetNames(table *stored, target *ast.Target, rows *relation, pos int32) *relation {
	if target.ByName || table.name.Location != "" || len(rows.columns) == 0 {
		return rows
	}
	names := target.Columns
	if names == nil {
		shape := a.shapeOf(table)
		if shape.open {
			return a.assumeNames(table, target, rows)
		}
		a.spend(len(shape.columns))
		for _, c := range shape.columns {
			if !slices.ContainsFunc(target.Static, c.name.Like) && !slices.ContainsFunc(target.Partitions, c.name.Like) &&
				(len(rows.columns) >= len(shape.columns) || !slices.ContainsFunc(table.generated, c.name.Like)) {
				names = append(names, c.name)
			}
		}
	}
	for _, partition := range target.Partitions {
		if !slices.ContainsFunc(names, partition.Like) {
			names = append(slices.Clip(names), partition)
		}
	}
	named := a.relations.New()
	named.rows, named.columns = rows.rows, a.columns.Slice(len(names))
	for i, v := range a.positional(rows, len(names), pos) {
		named.columns[i] = column{name: names[i], value: v}
	}
	return named
}

// assumeNames takes the columns of an unknown table to be named like those of its rows.
func (a *analyzer) assumeNames(table *stored, target *ast.Target, rows *relation) *relation {
	named := a.relations.New()
	named.rows = rows.rows
	_, tail := rows.ends()
	for i, c := range rows.columns {
		switch partition := len(target.Partitions) - (len(rows.columns) - i); {
		case partition >= 0 && len(target.Partitions) <= tail: // these come last
			c.name = target.Partitions[partition]
		case c.rest == nil:
			if c.value = a.assume(c.value); c.value != nil {
				a.needColumns(table)
			}
		case len(rows.columns) > 1 || table.like == nil || c.rest.table != table.like:
			c.rest = &rest{table: c.rest.table, parts: []*rest{c.rest}, assumed: true}
			a.needColumns(table)
		}
		a.addColumn(named, c)
	}
	return named
}

func (a *analyzer) targetSource(table *stored, target *ast.Target) source {
	if target.Alias.Text != "" {
		return source{name: target.Alias, aliased: true, table: table, rel: a.shapeOf(table)}
	}
	return source{name: target.Table.Last(), table: table, rel: a.shapeOf(table)}
}

// upsert applies ON CONFLICT DO UPDATE or ON DUPLICATE KEY UPDATE, and MySQL's INSERT ... SET.
func (a *analyzer) upsert(table *stored, target *ast.Target, proposed *relation, outer *scope, pos int32) {
	s := a.newScope(outer)
	a.addSource(s, a.targetSource(table, target))
	if !proposed.open && target.Columns == nil { // the other columns get their defaults
		proposed = a.unionByName(proposed, a.unknownRelation(nil), pos)
	}
	a.addSource(s, source{name: ast.Excluded, rel: proposed, qualifiedOnly: true})
	if target.RowAlias.Text != "" {
		a.addSource(s, source{name: target.RowAlias, rel: proposed, qualifiedOnly: true})
	}
	// MySQL also sees the tables of the SELECT.
	if a.rules.Has(dialect.MySQL) && a.lastSelect != nil {
		for _, src := range a.lastSelect.sources {
			src.qualifiedOnly = true
			a.addSource(s, src)
		}
	}
	for _, action := range target.Actions {
		rows := a.relations.New()
		rows.rows = a.through(ast.Filter, a.expr(s, action.When))
		for _, set := range action.Sets {
			a.assign(s, set, func(path []ast.Name, v *value) { a.addColumn(rows, column{name: path[len(path)-1], value: v}) })
		}
		a.store(table, rows, "", pos)
	}
}

var changedRows = [...]ast.Name{ast.NewName("inserted", false), ast.NewName("deleted", false), ast.NewName("new", false), ast.NewName("old", false)}

// returning gives the rows of RETURNING or OUTPUT.
func (a *analyzer) returning(s *ast.Statement, in *scope, table *stored) *relation {
	for _, name := range changedRows {
		a.addSource(in, source{name: name, table: table, aliased: true, rel: a.shapeOf(table), qualifiedOnly: true})
	}
	rel := a.relations.New()
	rel.base, rel.returns, rel.rows = table, true, a.derive(ast.Identity, in.rows)
	for _, item := range s.Returning {
		a.selectItem(in, item, rel)
	}
	if s.OutputInto != nil {
		if into, _ := a.insertRows(s.OutputInto, rel, s.Pos); into != nil && !into.temporary {
			a.markRead(table)
		}
	}
	return rel
}
