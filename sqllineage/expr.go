package sqllineage

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
)

func (a *analyzer) exprs(s *scope, list []*ast.Expr) []*value {
	values := a.valueLists.Slice(len(list))[:0]
	for _, e := range list {
		values = a.link(values, a.expr(s, e))
	}
	return values
}

func (a *analyzer) expr(s *scope, e *ast.Expr) *value {
	switch {
	case e == nil:
		return nil
	case e.Kind == ast.Column && e.Use == ast.Identity:
		return a.resolve(s, e.Path, e.Pos)
	}
	a.descend()
	v := a.compound(s, e)
	a.depth--
	return v
}

func (a *analyzer) compound(s *scope, e *ast.Expr) *value {
	switch e.Kind {
	case ast.Column:
		return a.namedWindow(s, e.Path[0])
	case ast.Collection:
		return a.keepingFields(e.Use, a.operands(s, e.Args))
	case ast.Star:
		row := a.relations.New()
		a.expandStar(s, e, row)
		return a.structOf(row, e.Pos)
	case ast.Subquery:
		if e.Path != nil && a.isInScope(s, e.Path) {
			return a.resolve(s, e.Path, e.Pos)
		}
		rel := a.query(e.Query, s)
		if rel.isStruct {
			v := a.structOf(rel, e.Pos)
			v.inputs = a.link(v.inputs, rel.rows)
			return v
		}
		return a.keepingFields(ast.Identity, a.link(a.allValues(rel, e.Pos), rel.rows))
	case ast.Exists:
		return a.through(ast.Conditional, a.query(e.Query, s).rows)
	case ast.Struct:
		row := a.relations.New()
		for _, item := range e.Items {
			a.selectItem(s, item, row)
		}
		return a.structOf(row, e.Pos)
	case ast.Field:
		return a.field(a.expr(s, e.Args[0]), e.Path[0], e.Pos)
	case ast.Lambda:
		return a.derive(e.Use, a.exprs(a.withParameters(s, e.Path), e.Args))
	case ast.Ordinal:
		return a.ordinal(s, e)
	case ast.Opaque:
		switch {
		case e.Path == nil:
			return a.doubtful(UnknownColumns, e.Pos, "columns are chosen by a pattern")
		case slices.ContainsFunc(e.Path, func(name ast.Name) bool { return strings.Contains(name.Text, "***") }):
			return a.doubtful(Masked, e.Pos, "a column or value is masked")
		}
		return a.doubtful(Template, e.Pos, "a column or value is a template that was not rendered")
	}
	return a.derive(e.Use, a.operands(s, e.Args))
}

// operands evaluates arguments, among which may be the variable of a list comprehension.
func (a *analyzer) operands(s *scope, args []*ast.Expr) []*value {
	for _, arg := range args {
		if arg != nil && arg.Kind == ast.Lambda && arg.Index != 0 {
			return append(a.exprs(s, arg.Args), a.exprs(a.withParameters(s, arg.Path), args)...)
		}
	}
	return a.exprs(s, args)
}

// withParameters adds a lambda's parameters, whose values come from the call's other arguments.
func (a *analyzer) withParameters(s *scope, names []ast.Name) *scope {
	inner := a.newScope(s)
	for _, name := range names {
		a.addColumn(&inner.locals, column{name: name})
	}
	return inner
}

func (a *analyzer) namedWindow(s *scope, name ast.Name) *value {
	for ; s != nil; s = s.outer {
		a.spend(len(s.windows))
		for i := range s.windows {
			if window := &s.windows[i]; window.Alias.Like(name) {
				definition := window.Expr
				window.Expr = nil // a window may name itself
				v := a.expr(s, definition)
				window.Expr = definition
				return v
			}
		}
	}
	return nil
}

// ordinal returns a column by position: a select item in GROUP BY 1, or a source's in Snowflake's $1.
func (a *analyzer) ordinal(s *scope, e *ast.Expr) *value {
	rel := s.items
	if !e.SeesItems {
		var src *source
		if e.Path != nil {
			src = a.sourceNamed(s, e.Path)
		} else if len(s.sources) > 0 {
			src = &s.sources[0]
		}
		if src == nil {
			return nil
		}
		if rel = src.rel; src.table != nil && src.table.name.Location != "" {
			return a.leafOf(src.table, ast.NewName("$"+strconv.Itoa(int(e.Index)), false))
		}
	}
	if rel == nil || e.Index < 1 {
		return nil
	}
	head, _ := rel.ends()
	switch {
	case int(e.Index) <= head:
		return rel.columns[e.Index-1].value
	case rel.open:
		return a.unknownColumns(rel.columns[head].rest, e.Pos)
	}
	return nil
}
