package sqllineage

import (
	"slices"
	"strings"

	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
)

// scope is the names that an expression can see.
type scope struct {
	outer   *scope
	sources []source
	// merged holds the columns of USING and NATURAL joins, and locals the
	// parameters of a lambda. Both hide the sources' columns.
	merged, locals relation
	// items are the select items so far, seen where aliases says.
	items   *relation
	aliases aliasRule
	windows []ast.Item
	rows    []*value
	// patterns says that any qualifier is a variable of MATCH_RECOGNIZE.
	patterns bool
}

type aliasRule uint8

const (
	noAliases aliasRule = iota
	aliasesLast
	aliasesFirst
)

// source is an item of a FROM clause.
type source struct {
	name ast.Name
	// table is set for a stored table, and aliased if name is not its own.
	table   *stored
	aliased bool
	rel     *relation
	// element is the value that the name stands for, as in UNNEST(a) AS x.
	element    *value
	hasElement bool
	// weak says that its unknown columns are tried only when no others exist.
	weak bool
	// qualifiedOnly keeps it out of stars and unqualified names.
	qualifiedOnly bool
	// unnamed marks a target whose name is unknown, which has been reported.
	unnamed bool
	// merged are the columns that a join has taken over, and mergedBefore those
	// that a star puts ahead of this source.
	merged       []ast.Name
	mergedBefore []column
}

func (a *analyzer) newScope(outer *scope) *scope {
	s := a.scopes.New()
	for outer != nil && outer.sources == nil && outer.locals.columns == nil && outer.items == nil {
		outer = outer.outer
	}
	s.outer = outer
	return s
}

func (a *analyzer) addSource(s *scope, src source) { s.sources = a.sources.Append(s.sources, src) }

// sourceNamed finds the source that a qualifier such as t or schema.t names.
func (a *analyzer) sourceNamed(s *scope, qualifier []ast.Name) *source {
	last := len(qualifier) - 1
	for ; s != nil; s = s.outer {
		a.spend(len(s.sources))
		var loose *source
		for i := range s.sources {
			src := &s.sources[i]
			switch {
			case !src.name.Like(qualifier[last]), last > 0 && !qualifies(src, qualifier):
			case src.name.Same(qualifier[last], a.rules.Names):
				return src
			case loose == nil:
				loose = src
			}
		}
		if loose != nil {
			return loose
		}
	}
	return nil
}

func qualifies(src *source, qualifier []ast.Name) bool {
	if src.table == nil || src.aliased || len(qualifier) > len(src.table.parts) {
		return false
	}
	for i, part := range src.table.parts[len(src.table.parts)-len(qualifier):] {
		if part.Text != "" && !part.Like(qualifier[i]) {
			return false
		}
	}
	return true
}

// resolve returns the value of a dotted name.
func (a *analyzer) resolve(s *scope, path []ast.Name, pos int32) *value {
	v, used := a.resolveColumn(s, path, pos)
	for _, name := range path[used:] {
		v = a.field(v, name, pos)
	}
	return v
}

// resolveColumn also returns how many parts of the path name the column.
func (a *analyzer) resolveColumn(s *scope, path []ast.Name, pos int32) (*value, int) {
	for inner := s; inner != nil; inner = inner.outer {
		if inner.locals.columns != nil {
			if i := a.find(&inner.locals, path[0]); i >= 0 {
				return inner.locals.columns[i].value, 1
			}
		}
	}
	for n := min(len(path)-1, 4); n > 0; n-- {
		if src := a.sourceNamed(s, path[:n]); src != nil {
			return a.qualified(src, path[n], pos), n + 1
		}
	}
	switch {
	case len(path) == 1:
	case s.patterns:
		return a.unqualified(s, path[1], pos), 2
	case a.isVariable(path[0]) || path[0].Is("new") || path[0].Is("old"):
		return nil, len(path)
	case a.rules.Has(dialect.ImplicitJoins):
		if table := a.table(&ast.TableName{Parts: path[:len(path)-1]}); table != nil {
			a.markRead(table)
			return a.qualified(&source{table: table, rel: a.shapeOf(table)}, path[len(path)-1], pos), len(path)
		}
	case !a.rules.Has(dialect.StructColumns):
		return a.doubtful(AmbiguousColumn, pos, "no table in the query is called "+path[len(path)-2].Text), len(path)
	}
	return a.unqualified(s, path[0], pos), 1
}

// isInScope reports whether a dotted name starts with a known column or a source.
func (a *analyzer) isInScope(s *scope, path []ast.Name) bool {
	if len(path) > 1 {
		return a.sourceNamed(s, path[:1]) != nil
	}
	for ; s != nil; s = s.outer {
		if _, known := a.knownColumn(s, path[0]); known || a.find(&s.locals, path[0]) >= 0 {
			return true
		}
	}
	return false
}

func (a *analyzer) isVariable(name ast.Name) bool {
	return a.variables != nil && a.variables[name.Hash].Like(name)
}

func (a *analyzer) qualified(src *source, name ast.Name, pos int32) *value {
	v, ok := a.columnOf(src.rel, name, pos)
	switch {
	case ok:
	case src.hasElement:
		return a.field(src.element, name, pos)
	case src.table != nil && !src.table.temporary: // the SQL outweighs a schema, which may be stale
		v = a.leafOf(src.table, name)
	default:
		return a.doubtful(AmbiguousColumn, pos, src.name.Text+" has no column "+name.Text)
	}
	if v != nil && v.leaf != nil {
		v.leaf.certain = true
	}
	return v
}

func (a *analyzer) unqualified(inner *scope, name ast.Name, pos int32) *value {
	var weak candidates
	for s := inner; s != nil; s = s.outer {
		a.spend(len(s.sources))
		if v, ok := a.knownColumn(s, name); ok {
			return v
		}
		if a.isVariable(name) {
			continue
		}
		if src := a.sourceNamed(s, []ast.Name{name}); src != nil && (src.hasElement || a.rules.Has(dialect.RowValues) && (src.aliased || !src.rel.open)) {
			if src.hasElement {
				return src.element
			}
			return a.structOf(src.rel, pos)
		}
		var found candidates
		for i := range s.sources {
			switch src := &s.sources[i]; {
			case src.qualifiedOnly:
			case !src.weak:
				a.collect(&found, src.rel, name)
			case weak.count == 0 || s == inner:
				a.collect(&weak, src.rel, name)
			}
		}
		if v, ok := a.choose(&found, name, pos); ok {
			switch {
			case v == nil || v.leaf == nil:
			case weak.count > 0: // it may be a field of an unnested struct
				if a.rules.Has(dialect.ImplicitUnnest) {
					a.needColumns(v.leaf.table)
				}
			case s == inner && s.outer == nil:
				v.leaf.certain = true
			}
			return v
		}
	}
	if v, ok := a.choose(&weak, name, pos); ok || a.isVariable(name) || strings.HasPrefix(name.Text, "$") {
		return v
	}
	// SQLite reads "text" as a string where no column has that name.
	if name.Quoted && a.rules.Has(dialect.BracketNames) && !a.rules.Has(dialect.TransactSQL) {
		return nil
	}
	return a.doubtful(AmbiguousColumn, pos, "no table in the query is known to have the column "+name.Text)
}

func (a *analyzer) knownColumn(s *scope, name ast.Name) (*value, bool) {
	if s.aliases == aliasesFirst {
		if i := a.find(s.items, name); i >= 0 {
			return s.items.columns[i].value, true
		}
	}
	if s.merged.columns != nil {
		if i := a.find(&s.merged, name); i >= 0 {
			return s.merged.columns[i].value, true
		}
	}
	for i := range s.sources {
		if src := &s.sources[i]; !src.qualifiedOnly {
			if at := a.find(src.rel, name); at >= 0 {
				return src.rel.columns[at].value, true
			}
		}
	}
	if s.aliases == aliasesLast {
		if i := a.find(s.items, name); i >= 0 {
			return s.items.columns[i].value, true
		}
	}
	return nil, false
}

// expandStar adds the columns of a star to out.
func (a *analyzer) expandStar(s *scope, star *ast.Expr, out *relation) {
	if star.Modifiers != nil {
		all, plain := a.relations.New(), *star
		plain.Modifiers = nil
		a.expandStar(s, &plain, all)
		a.modifyStar(s, star, all, out)
		return
	}
	if star.Path == nil && star.Args == nil {
		for i := range s.sources {
			if src := &s.sources[i]; !src.qualifiedOnly {
				a.addColumns(out, src.mergedBefore, nil)
				if src.hasElement && src.rel.open && (src.element == nil || src.element.fields == nil) {
					a.addColumn(out, column{name: src.name, value: src.element})
					a.addColumns(out, src.rel.columns[1:], nil)
				} else {
					a.addColumns(out, src.rel.columns, src.merged)
				}
			}
		}
		return
	}
	var whole *value
	if star.Args != nil {
		whole = a.expr(s, star.Args[0])
	} else if src := a.sourceNamed(s, star.Path); src == nil {
		whole = a.resolve(s, star.Path, star.Pos)
	} else if whole = src.element; !src.hasElement || !a.rules.Has(dialect.ImplicitUnnest) {
		a.addColumns(out, src.rel.columns, nil)
		return
	}
	if whole != nil && whole.fields != nil {
		a.addColumns(out, whole.fields.columns, nil)
	} else {
		a.addColumn(out, column{rest: &rest{whole: a.through(ast.Transformation, whole)}})
	}
}

func (a *analyzer) addColumns(out *relation, columns []column, except []ast.Name) {
	a.spend(len(columns) * (4 + len(except)))
	if out.columns == nil && len(columns) > 0 {
		out.columns = a.columns.Slice(len(columns))[:0]
	}
	for _, c := range columns {
		if except == nil || !slices.ContainsFunc(except, c.name.Like) {
			a.addColumn(out, c)
		}
	}
}

// modifyStar applies EXCEPT, REPLACE and RENAME to the columns in all.
func (a *analyzer) modifyStar(s *scope, star *ast.Expr, all, out *relation) {
	gone := slices.Clone(star.Modifiers.Except)
	var added []column
	replace := func(name ast.Name, c column) {
		if i := a.find(all, name); i >= 0 {
			all.columns[i].value = c.value
			if !name.Like(c.name) {
				all.columns[i].name, all.index, all.indexed = c.name, nil, 0
			}
		} else {
			gone, added = append(gone, name), append(added, c)
		}
	}
	for _, item := range star.Modifiers.Replace {
		replace(item.Alias, column{name: item.Alias, value: a.expr(s, item.Expr)})
	}
	for _, item := range star.Modifiers.Rename {
		old := ast.Item{Expr: item.Expr}.Name()
		v, _ := a.columnOf(all, old, star.Pos)
		replace(old, column{name: item.Alias, value: v})
	}
	a.spend(len(all.columns) * len(gone))
	for _, c := range all.columns {
		switch {
		case c.rest != nil:
			a.addColumn(out, column{rest: without(c.rest, gone)})
			// The new columns lie somewhere among the unknown, so they get a rest on both sides.
			if a.addColumns(out, added, nil); added != nil {
				a.addColumn(out, column{rest: &rest{parts: []*rest{}}})
			}
			added = nil
		case !slices.ContainsFunc(star.Modifiers.Except, c.name.Like):
			a.addColumn(out, c)
		}
	}
}
