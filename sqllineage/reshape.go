package sqllineage

import (
	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
)

// reshape applies PIVOT, UNPIVOT or MATCH_RECOGNIZE to a source.
func (a *analyzer) reshape(outer *scope, src source, r *ast.Reshape) *relation {
	s := a.newScope(outer)
	a.addSource(s, src)
	out := a.relations.New()
	out.rows = src.rel.rows
	switch r.Kind {
	case ast.Pivot:
		a.pivot(s, r, out)
	case ast.Unpivot:
		a.unpivot(s, r, out)
	case ast.Match:
		s.patterns = true
		if r.AllRows {
			a.addColumns(out, src.rel.columns, nil)
		} else {
			a.addItems(s, r.Keys, out)
		}
		for _, measure := range r.Measures {
			a.selectItem(s, measure, out)
		}
		out.rows = a.either(out.rows, a.derive(ast.Window, append(a.exprs(s, r.Keys), a.exprs(s, r.Conditions)...)))
	}
	return out
}

func (a *analyzer) addItems(s *scope, list []*ast.Expr, out *relation) {
	for _, e := range list {
		a.selectItem(s, ast.Item{Expr: e}, out)
	}
}

// columnsIn appends the names of the columns that an expression mentions.
func columnsIn(names []ast.Name, e *ast.Expr) []ast.Name {
	for pending := []*ast.Expr{e}; len(pending) > 0; {
		e, pending = pending[len(pending)-1], pending[:len(pending)-1]
		if e != nil && e.Kind == ast.Column {
			names = append(names, e.Path[len(e.Path)-1])
		} else if e != nil {
			pending = append(pending, e.Args...)
		}
	}
	return names
}

// keepOthers adds the source's columns, but for those that a reshape consumes.
func (a *analyzer) keepOthers(s *scope, consumed []ast.Name, out *relation) {
	a.expandStar(s, &ast.Expr{Kind: ast.Star, Modifiers: &ast.Modifiers{Except: consumed}}, out)
}

func (a *analyzer) pivot(s *scope, r *ast.Reshape, out *relation) {
	var consumed []ast.Name
	for _, key := range r.Keys {
		consumed = columnsIn(consumed, key)
	}
	keys := a.derive(ast.Conditional, a.exprs(s, r.Keys))
	measures := make([]*value, len(r.Measures))
	var all *value
	for i, measure := range r.Measures {
		consumed = columnsIn(consumed, measure.Expr)
		measures[i] = a.either(a.through(ast.Aggregation, a.expr(s, measure.Expr)), keys)
		all = a.either(all, measures[i])
	}
	if r.Groups != nil {
		a.addItems(s, r.Groups, out)
	} else {
		a.keepOthers(s, consumed, out)
	}
	for _, c := range out.columns {
		out.rows = a.either(out.rows, a.through(ast.GroupBy, c.value))
	}
	if r.Dynamic {
		a.addColumn(out, column{rest: &rest{whole: all}})
		return
	}
	for _, label := range r.Values {
		for i, measure := range r.Measures {
			a.addColumn(out, column{name: a.pivotName(label.Alias, measure.Alias, len(measures)), value: measures[i]})
		}
	}
}

func (a *analyzer) pivotName(label, measure ast.Name, measures int) ast.Name {
	switch {
	case measure.Text == "", measures == 1 && a.rules.Has(dialect.HiveSQL):
		return label
	case a.rules.Has(dialect.GoogleSQL):
		if label.Text != "" && label.Text[0] == '_' {
			return ast.NewName(measure.Text+label.Text, false)
		}
		return ast.NewName(measure.Text+"_"+label.Text, false)
	}
	return ast.NewName(label.Text+"_"+measure.Text, label.Quoted || measure.Quoted)
}

func (a *analyzer) unpivot(s *scope, r *ast.Reshape, out *relation) {
	var consumed []ast.Name
	values := make([]*value, len(r.Outputs))
	for _, item := range r.Values {
		consumed = columnsIn(consumed, item.Expr)
		group := []*ast.Expr{item.Expr}
		if item.Expr != nil && item.Expr.Kind == ast.Tuple {
			group = item.Expr.Args
		}
		for i, e := range group[:min(len(group), len(values))] {
			values[i] = a.either(values[i], a.expr(s, e))
		}
	}
	a.keepOthers(s, consumed, out)
	// The label holds the columns' names, not their values.
	valuesFirst := a.rules.Has(dialect.GoogleSQL | dialect.TransactSQL)
	if !valuesFirst {
		a.addColumn(out, column{name: r.Label})
	}
	for i, name := range r.Outputs {
		a.addColumn(out, column{name: name, value: a.through(ast.Transformation, values[i])})
	}
	if valuesFirst {
		a.addColumn(out, column{name: r.Label})
	}
}
