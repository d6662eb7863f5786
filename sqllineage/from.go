package sqllineage

import (
	"slices"
	"strconv"

	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
)

// fromList adds the items of a FROM clause to a scope. Without reads, the
// caller decides which of their tables are inputs.
func (a *analyzer) fromList(s *scope, list []*ast.From, reads bool) {
	if s.sources == nil && len(list) > 0 {
		s.sources = a.sources.Slice(len(list))[:0]
	}
	left := len(s.sources)
	for _, from := range list {
		right := len(s.sources)
		if from.Comma {
			left = right
		}
		if from.Group != nil && from.Alias.Text == "" && from.Reshapes == nil {
			a.fromList(s, from.Group, reads)
		} else {
			src := a.fromItem(s, from)
			if reads {
				a.markRead(src.table)
			}
			if src.rel.returns {
				a.markRead(src.rel.base)
			}
			s.rows = a.link(s.rows, src.rel.rows)
			a.addSource(s, src)
		}
		if (from.Using != nil || from.Natural) && left < right {
			a.mergeColumns(s, from, left, right)
		}
		if from.Hides {
			a.addColumns(&s.locals, s.sources[right].rel.columns, nil)
		}
		s.rows = a.link(s.rows, a.expr(s, from.On))
		for i := right; from.Filters && i < len(s.sources); i++ {
			s.sources[i].qualifiedOnly = true
		}
	}
}

func (a *analyzer) fromItem(s *scope, from *ast.From) source {
	var src source
	switch {
	case from.Query != nil:
		src.rel = a.query(from.Query, s)
		if from.Query.Width > 0 && from.Columns == nil {
			a.nameValues(src.rel)
		}
	case from.Group != nil:
		src.rel = a.query(&ast.Query{Select: &ast.Select{From: from.Group, Items: []ast.Item{{Expr: &ast.Expr{Kind: ast.Star}}}}}, s)
	case from.Function != nil:
		src = a.tableFunction(s, from)
	default:
		src = a.namedSource(s, &from.Table)
	}
	if from.Alias.Text != "" {
		src.name, src.aliased = from.Alias, true
	}
	if from.Function == nil {
		src.rel = a.renamed(src.rel, from.Columns, from.Table.Pos)
	}
	for _, reshape := range from.Reshapes {
		a.markRead(src.table)
		src = source{name: src.name, aliased: true, rel: a.renamed(a.reshape(s, src, reshape), reshape.Columns, reshape.Pos)}
		if reshape.Alias.Text != "" {
			src.name = reshape.Alias
		}
	}
	return src
}

// nameValues gives the columns of VALUES the names that most databases do.
func (a *analyzer) nameValues(rel *relation) {
	prefix := "column"
	if a.rules.Has(dialect.HiveSQL) {
		prefix = "col"
	}
	for i := range rel.columns {
		rel.columns[i].name = ast.NewName(prefix+strconv.Itoa(i+1), false)
	}
}

func (a *analyzer) namedSource(s *scope, t *ast.TableName) source {
	src := source{name: t.Last()}
	if src.rel = a.cte(t); src.rel != nil {
		return src
	}
	if a.isNestedArray(s, t) {
		return a.elements(a.through(ast.Transformation, a.resolve(s, t.Parts, t.Pos)), src.name)
	}
	if a.isPseudoTable(t) {
		src.rel = a.relations.New()
		if !src.name.Is("dual") {
			src.rel = a.unknownRelation(nil)
		}
		return src
	}
	if src.table = a.table(t); src.table != nil {
		src.rel = a.shapeOf(src.table)
		return src
	}
	if a.namesTemporary(t) {
		a.report(UnknownTable, t.Pos, true, "the temporary table "+src.name.Text+" is not filled in this script")
	}
	src.rel = a.unknownRelation(nil)
	return src
}

// isPseudoTable recognises DUAL, and the changed rows that a T-SQL trigger sees.
func (a *analyzer) isPseudoTable(t *ast.TableName) bool {
	name := t.Last()
	if a.rules.Has(dialect.Dual) && name.Is("dual") {
		return len(t.Parts) == 1 || t.Parts[0].Is("sys")
	}
	return a.bodies > 0 && len(t.Parts) == 1 && a.rules.Has(dialect.TransactSQL) && (name.Is("inserted") || name.Is("deleted"))
}

// isNestedArray recognises the second item of FROM orders o, o.lines.
func (a *analyzer) isNestedArray(s *scope, t *ast.TableName) bool {
	if len(t.Parts) < 2 || !a.rules.Has(dialect.ImplicitUnnest) {
		return false
	}
	src := a.sourceNamed(s, t.Parts[:1])
	if src == nil || t.Parts[0].Quoted && a.rules.Has(dialect.GoogleSQL) {
		return false
	}
	// FROM sales.sales JOIN sales.lines names a schema, and so may a CTE's name.
	if src.table != nil {
		return !src.table.parts[2].Like(t.Parts[0])
	}
	return src.rel.open || src.hasElement || a.find(src.rel, t.Parts[1]) >= 0
}

// elements returns a source whose name stands for each element of an array.
func (a *analyzer) elements(element *value, name ast.Name) source {
	src := source{name: name, element: element, hasElement: true, weak: true}
	if element != nil && element.fields != nil {
		src.rel = element.fields
	} else {
		src.rel = a.unknownRelation(element)
	}
	return src
}

func (a *analyzer) tableFunction(s *scope, from *ast.From) source {
	f := from.Function
	each := a.valueLists.Slice(len(f.Args))
	var present []*value
	for i, arg := range f.Args {
		each[i] = a.expr(s, arg)
		present = a.link(present, each[i])
	}
	whole := a.keepingFields(ast.Transformation, present)
	names := from.Columns
	if names == nil {
		names = f.Columns
	}
	src := source{rel: a.relations.New()}
	values := len(names)
	if f.Ordinality && from.Columns != nil {
		values--
	}
	for i, name := range names {
		v := whole
		switch {
		case i >= values && values > 0:
			v = nil
		case f.Parallel && len(each) == values && values > 1:
			v = a.through(ast.Transformation, each[i])
		case whole != nil && whole.fields != nil && values > 1 && values == len(whole.fields.columns):
			v = whole.fields.columns[i].value
		}
		a.addColumn(src.rel, column{name: name, value: v})
	}
	switch {
	case names != nil:
	case f.Elements && from.Alias.Text != "":
		src = a.elements(whole, from.Alias)
	default:
		src = a.elements(whole, ast.Name{})
		src.hasElement, src.weak = false, len(s.sources) > 0 && (whole == nil || from.Alias.Text != "")
	}
	if f.Offset.Text != "" {
		src.rel = a.filtered(src.rel, nil)
		a.addColumn(src.rel, column{name: f.Offset})
	}
	return src
}

// mergeColumns joins the sources from left with those from right on USING or NATURAL columns.
func (a *analyzer) mergeColumns(s *scope, from *ast.From, left, right int) {
	names := from.Using
	if from.Natural {
		names = a.commonColumns(s, left, right, from.Table.Pos)
	}
	first := &s.sources[left]
	var merged []column
	for _, name := range names {
		var both *value
		if i := slices.IndexFunc(first.mergedBefore, func(c column) bool { return c.name.Like(name) }); i >= 0 {
			both = first.mergedBefore[i].value
			first.mergedBefore = slices.Delete(first.mergedBefore, i, i+1)
		} else {
			both = a.unqualified(&scope{sources: s.sources[left:right]}, name, from.Table.Pos)
		}
		joined := a.unqualified(&scope{sources: s.sources[right:]}, name, from.Table.Pos)
		s.rows = a.link(s.rows, a.derive(ast.Join, a.link(a.link(nil, both), joined)))
		// The standard defines the column as COALESCE(left, right).
		if !from.Filters {
			both = a.either(both, joined)
		}
		merged = append(merged, column{name: name, value: both})
		if i := a.find(&s.merged, name); i >= 0 {
			s.merged.columns[i].value = both
		} else {
			a.addColumn(&s.merged, column{name: name, value: both})
		}
		for i := left; i < len(s.sources); i++ {
			if src := &s.sources[i]; !slices.ContainsFunc(src.merged, name.Like) {
				src.merged = append(src.merged, name)
			}
			a.spend(len(s.sources[i].merged))
		}
	}
	first.mergedBefore = append(merged, first.mergedBefore...)
}

func (a *analyzer) commonColumns(s *scope, left, right int, pos int32) (names []ast.Name) {
	for _, src := range s.sources[left:] {
		if src.rel.open {
			head, _ := src.rel.ends()
			unknown := a.doubtful(AmbiguousColumn, pos, "the columns of a natural join are unknown", src.rel.columns[head].rest.table)
			s.rows = a.link(s.rows, a.through(ast.Join, unknown))
		}
	}
	for _, src := range s.sources[left:right] {
		for _, c := range src.rel.columns {
			a.spend(len(names) + len(s.sources) - right)
			inRight := func(other source) bool { return a.find(other.rel, c.name) >= 0 }
			if c.name.Text != "" && slices.ContainsFunc(s.sources[right:], inRight) && !slices.ContainsFunc(names, c.name.Like) {
				names = append(names, c.name)
			}
		}
	}
	return names
}
