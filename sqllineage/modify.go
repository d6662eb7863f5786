package sqllineage

import (
	"slices"

	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
)

// change is what an UPDATE, DELETE or MERGE writes to one of its sources.
type change struct {
	source int
	rows   *relation
}

// modify analyses UPDATE, DELETE and MERGE.
func (a *analyzer) modify(st *ast.Statement, outer *scope) *relation {
	s := a.newScope(outer)
	var changes []change
	if st.Joined || st.Repeats || a.rules.Has(dialect.TargetInFrom) && !st.Merges {
		a.fromList(s, st.From, false)
		for _, target := range st.Targets {
			changes = append(changes, change{a.findTarget(s, target, st.Joined), a.relations.New()})
		}
	} else {
		changes = []change{{a.addTarget(s, st.Targets[0]), a.relations.New()}}
		a.fromList(s, st.From, false)
	}
	s.rows = append(s.rows, a.exprs(s, st.Clauses)...)
	if st.Joined && !st.Merges && st.Targets[0].Actions != nil {
		changes = a.joinedUpdate(s, st.Targets[0].Actions[0], st.Pos)
	} else {
		for _, action := range st.Targets[0].Actions {
			a.act(s, action, changes[0], st)
		}
	}
	for i := range s.sources {
		if !slices.ContainsFunc(changes, func(c change) bool { return c.source == i }) {
			a.markRead(s.sources[i].table)
		}
	}
	var table *stored
	for _, c := range changes {
		c.rows.rows = a.derive(ast.Identity, s.rows)
		if t := s.sources[c.source].table; t != nil && t.temporary && len(s.sources) == 1 && st.AllRows {
			a.forgetValues(t, c.rows)
		}
		table = a.storeThrough(&s.sources[c.source], c.rows, st.Pos)
	}
	if st.Returning == nil || table == nil {
		return a.relations.New()
	}
	return a.returning(st, s, table)
}

// forgetValues takes from a temporary table what the named columns held.
func (a *analyzer) forgetValues(table *stored, named *relation) {
	shape := a.relations.New()
	shape.rows = table.shape.rows
	a.addColumns(shape, table.shape.columns, nil)
	for _, c := range named.columns {
		if i := a.find(shape, c.name); i >= 0 {
			shape.columns[i].value = nil
		}
	}
	table.shape = shape
}

func (a *analyzer) addTarget(s *scope, target *ast.Target) int {
	src := source{name: target.Table.Last()}
	if a.rules.Has(dialect.TargetInFrom) {
		src.rel = a.cte(&target.Table)
	}
	if src.rel == nil {
		if table := a.targetTable(&target.Table); table != nil {
			src = a.targetSource(table, target)
		} else {
			src.rel = a.unknownRelation(nil)
			src.unnamed = true
		}
	}
	if target.Alias.Text != "" {
		src.name = target.Alias
	}
	a.addSource(s, src)
	return len(s.sources) - 1
}

// findTarget returns the source that a target names again, or else adds it.
func (a *analyzer) findTarget(s *scope, target *ast.Target, joined bool) int {
	if joined && len(s.sources) > 0 {
		return 0
	}
	a.spend(len(s.sources))
	if target.Alias.Text != "" || len(target.Table.Parts) == 1 {
		name := target.Alias
		if name.Text == "" {
			name = target.Table.Last()
		}
		if i := slices.IndexFunc(s.sources, func(src source) bool { return src.name.Like(name) }); i >= 0 {
			return i
		}
	}
	if table := a.table(&target.Table); table != nil && target.Alias.Text == "" {
		found := slices.IndexFunc(s.sources, func(src source) bool { return src.table == table && !src.aliased })
		if found < 0 && a.rules.Has(dialect.TransactSQL) {
			found = slices.IndexFunc(s.sources, func(src source) bool { return src.table == table })
		}
		if found >= 0 {
			return found
		}
	}
	return a.addTarget(s, target)
}

// storeThrough writes to a source's table, which may lie behind a query.
func (a *analyzer) storeThrough(src *source, rows *relation, pos int32) *stored {
	table := src.table
	if table == nil && !src.unnamed {
		table = src.rel.base
		for i := range rows.columns {
			if v, _ := a.columnOf(src.rel, rows.columns[i].name, pos); v != nil && v.leaf != nil {
				table, rows.columns[i].name = v.leaf.table, v.leaf.name
			}
		}
		if table == nil {
			a.report(UnknownTable, pos, true, "the target is a query over several tables")
		}
	}
	a.store(table, rows, "", pos)
	return table
}

// joinedUpdate analyses an UPDATE whose assignments say which tables it changes.
func (a *analyzer) joinedUpdate(s *scope, action *ast.Action, pos int32) (changes []change) {
	for _, set := range action.Sets {
		a.assign(s, set, func(path []ast.Name, v *value) {
			owner := a.owner(s, path, pos)
			i := slices.IndexFunc(changes, func(c change) bool { return c.source == owner })
			if i < 0 {
				i, changes = len(changes), append(changes, change{owner, a.relations.New()})
			}
			a.addColumn(changes[i].rows, column{name: path[len(path)-1], value: v})
		})
	}
	return changes
}

// owner returns the source that an assigned column belongs to.
func (a *analyzer) owner(s *scope, path []ast.Name, pos int32) int {
	var named *source
	if len(path) > 1 {
		named = a.sourceNamed(s, path[:len(path)-1])
	}
	var open []int
	for i := range s.sources {
		switch src := &s.sources[i]; {
		case src == named, named == nil && src.table != nil && a.find(src.rel, path[0]) >= 0:
			return i
		case src.table != nil && src.rel.open:
			open = append(open, i)
		}
	}
	if len(open) == 0 {
		return 0
	}
	if len(open) > 1 {
		a.report(AmbiguousColumn, pos, true, "the column "+path[0].Text+" is taken to belong to the first table of the UPDATE")
		for _, i := range open {
			a.needColumns(s.sources[i].table)
		}
	}
	return open[0]
}

// assign passes each column of an assignment, with its value, to put.
func (a *analyzer) assign(s *scope, set ast.Assignment, put func(path []ast.Name, v *value)) {
	var values []*value
	switch {
	case len(set.Columns) == 1 || set.Value == nil:
		values = a.link(nil, a.expr(s, set.Value))
	case set.Value.Kind == ast.Subquery:
		rel := a.query(set.Value.Query, s)
		values = a.positional(rel, len(set.Columns), set.Value.Pos)
		for i, v := range values {
			values[i] = a.either(v, rel.rows)
		}
	default:
		for _, e := range set.Value.Args {
			values = append(values, a.expr(s, e))
		}
	}
	for i, target := range set.Columns {
		for target != nil && target.Kind != ast.Column && len(target.Args) > 0 { // a[1] or a:field
			target = target.Args[0]
		}
		if target != nil && target.Kind == ast.Column && i < len(values) {
			put(target.Path, values[i])
		} else if target != nil && target.Kind == ast.Column {
			put(target.Path, nil)
		}
	}
}

// act adds what one action writes to a change.
func (a *analyzer) act(s *scope, action *ast.Action, to change, st *ast.Statement) {
	target := &s.sources[to.source]
	if action.When != nil {
		s.rows = a.link(s.rows, a.expr(s, action.When))
	}
	for _, set := range action.Sets {
		a.assign(s, set, func(path []ast.Name, v *value) {
			// What follows the column is a field of it.
			name := path[0]
			for n := len(path) - 1; n > 0; n-- {
				if a.sourceNamed(s, path[:n]) != nil || !a.rules.Has(dialect.StructColumns|dialect.RowValues) {
					name = path[n]
					break
				}
			}
			a.putColumn(to.rows, column{name: name, value: v})
			if target.table != nil && !target.table.temporary {
				a.leafOf(target.table, name).leaf.certain = true
			}
		})
	}
	if !action.Inserts && action.Star == nil {
		return
	}
	// A row that is inserted has no partner in the target.
	target.qualifiedOnly = true
	given := a.relations.New()
	if action.Star != nil {
		a.expandStar(s, action.Star, given)
	} else {
		a.addItems(s, action.Values, given)
	}
	target.qualifiedOnly = false
	switch {
	case target.table == nil:
	case action.Inserts:
		given = a.underTargetNames(target.table, &ast.Target{Columns: action.Columns}, given, st.Pos)
	case !target.rel.open:
		all := given
		given = a.relations.New()
		for _, c := range target.rel.columns {
			v, _ := a.columnOf(all, c.name, st.Pos)
			a.addColumn(given, column{name: c.name, value: v})
		}
	}
	for _, c := range given.columns {
		a.putColumn(to.rows, c)
	}
}

// putColumn adds a column, or merges it with the one of its name.
func (a *analyzer) putColumn(r *relation, c column) {
	if c.name.Text != "" {
		if i := a.findSame(r, c.name); i >= 0 {
			r.columns[i].value = a.either(r.columns[i].value, c.value)
			return
		}
	}
	a.addColumn(r, c)
}
