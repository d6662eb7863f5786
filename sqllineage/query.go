package sqllineage

import (
	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
)

// binding is a CTE that is in scope.
type binding struct {
	cte    *ast.CTE
	hidden *binding // the one that this hides, or another with its hash
	outer  *scope
	// rel is nil until the CTE, or its anchor if it recurses, has been read.
	rel                *relation
	started, recursive bool
}

func (a *analyzer) query(q *ast.Query, outer *scope) *relation { return a.queryOf(q, outer, nil) }

// queryOf analyses a query, which with self is the body of a CTE that may recurse.
func (a *analyzer) queryOf(q *ast.Query, outer *scope, self *binding) *relation {
	a.descend()
	if q.Constants != nil {
		outer = a.newScope(outer)
	}
	a.bind(q, outer)
	var rel *relation
	switch {
	case q.Select != nil:
		rel = a.selectRows(q.Select, outer, q.Constants)
	case q.Write != nil:
		rel = a.statement(q.Write, outer)
	case q.Branches != nil:
		a.bindConstants(outer, q.Constants)
		rel = a.setOperation(q, outer, self)
	default:
		rel = a.valuesRows(q, outer)
	}
	for _, salvaged := range q.Salvaged {
		a.query(salvaged, outer)
	}
	for i := len(q.With) - 1; i >= 0; i-- {
		hash := q.With[i].Name.Hash
		if a.ctes[hash] = a.ctes[hash].hidden; a.ctes[hash] == nil {
			delete(a.ctes, hash)
		}
	}
	a.depth--
	return rel
}

// bind brings a query's CTEs into scope. With RECURSIVE each may use a later one.
func (a *analyzer) bind(q *ast.Query, outer *scope) {
	if q.With == nil {
		return
	}
	bindings := make([]binding, len(q.With))
	for i, cte := range q.With {
		b := &bindings[i]
		*b = binding{cte: cte, hidden: a.ctes[cte.Name.Hash], outer: outer, recursive: q.Recursive || a.rules.Has(dialect.ImplicitRecursion)}
		if a.ctes[cte.Name.Hash] = b; !q.Recursive || !a.rules.Has(dialect.ForwardCTEs) {
			a.evaluate(b)
		}
	}
	for i := range bindings {
		a.evaluate(&bindings[i])
	}
}

func (a *analyzer) bindConstants(s *scope, constants []ast.Item) {
	for _, item := range constants {
		a.addColumn(&s.locals, column{name: item.Alias, value: a.expr(s, item.Expr)})
	}
}

func (a *analyzer) evaluate(b *binding) {
	if b.started {
		return
	}
	b.started = true
	self := b
	if !b.recursive {
		self = nil
	}
	b.rel = a.renamed(a.queryOf(b.cte.Query, b.outer, self), b.cte.Columns, b.cte.Query.Pos)
}

func (a *analyzer) cte(t *ast.TableName) *relation {
	if len(t.Parts) != 1 || len(a.ctes) == 0 || t.Link != "" {
		return nil
	}
	rule := a.rules.Names
	for b := a.ctes[t.Parts[0].Hash]; b != nil; b = b.hidden {
		if a.spend(1); b.cte.Name.Same(t.Parts[0], rule) {
			if a.evaluate(b); b.rel != nil {
				return b.rel
			}
		}
	}
	return nil
}

func (a *analyzer) setOperation(q *ast.Query, outer *scope, self *binding) *relation {
	var rel, loop *relation
	if len(q.Branches) == 1 {
		rel = a.queryOf(q.Branches[0].Query, outer, self)
	} else if rel = a.query(q.Branches[0].Query, outer); self != nil {
		loop = a.loopBack(a.renamed(rel, self.cte.Columns, q.Pos))
		self.rel = loop
	}
	for _, branch := range q.Branches[1:] {
		right := a.query(branch.Query, outer)
		switch {
		case branch.Subtracts:
			rel = a.filtered(rel, a.derive(ast.Filter, a.link(a.allValues(right, branch.Query.Pos), right.rows)))
		case branch.ByName:
			rel = a.unionByName(rel, right, branch.Query.Pos)
		default:
			rel = a.union(rel, right, branch.Query.Pos)
		}
	}
	if loop != nil {
		for i, c := range loop.columns[:min(len(loop.columns), len(rel.columns))] {
			if c.rest == nil {
				c.value.inputs = a.link(c.value.inputs, rel.columns[i].value)
			}
		}
	}
	if q.Clauses == nil {
		return rel
	}
	s := a.newScope(outer)
	s.items = rel
	a.addSource(s, source{rel: rel})
	return a.filtered(rel, a.derive(ast.Identity, a.exprs(s, q.Clauses)))
}

// loopBack returns the anchor's columns as nodes that the recursive part is later linked to.
func (a *analyzer) loopBack(anchor *relation) *relation {
	loop := a.relations.New()
	a.addColumns(loop, anchor.columns, nil)
	for i := range loop.columns {
		if c := &loop.columns[i]; c.rest == nil {
			node := a.values.New()
			node.inputs, c.value = a.link(nil, c.value), node
		}
	}
	return loop
}

// filtered returns a relation with one more influence on its rows.
func (a *analyzer) filtered(r *relation, by *value) *relation {
	out := a.relations.New()
	out.columns, out.open, out.base, out.rows = r.columns[:len(r.columns):len(r.columns)], r.open, r.base, a.either(r.rows, by)
	return out
}

func (a *analyzer) valuesRows(q *ast.Query, outer *scope) *relation {
	rel := a.relations.New()
	rel.columns = a.columns.Slice(q.Width)
	s := a.newScope(outer)
	for _, row := range q.Rows {
		for i, e := range row {
			rel.columns[i].value = a.either(rel.columns[i].value, a.expr(s, e))
		}
	}
	return rel
}

func (a *analyzer) selectRows(sel *ast.Select, outer *scope, constants []ast.Item) *relation {
	s := a.newScope(outer)
	s.windows = sel.Windows
	a.fromList(s, sel.From, true)
	a.bindConstants(s, constants)
	rel := a.relations.New()
	rel.columns = a.columns.Slice(len(sel.Items))[:0]
	lateral := noAliases
	if a.rules.Has(dialect.AliasesFirst) {
		lateral = aliasesFirst
	} else if a.rules.Has(dialect.LateralAliases) {
		lateral = aliasesLast
	}
	s.items, s.aliases = rel, lateral
	for _, item := range sel.Items {
		a.selectItem(s, item, rel)
	}
	for _, clause := range sel.Clauses {
		switch {
		case clause.Use == ast.Sort:
			s.aliases = aliasesFirst
		case clause.Use == ast.GroupBy || clause.SeesItems:
			s.aliases = max(lateral, aliasesLast)
		default:
			s.aliases = lateral
		}
		s.rows = a.link(s.rows, a.expr(s, clause))
	}
	if sel.GroupByAll {
		for _, c := range rel.columns {
			if c.value != nil && !aggregates(c.value, 3) {
				s.rows = a.link(s.rows, a.through(ast.GroupBy, c.value))
			}
		}
	}
	if rel.rows = a.derive(ast.Identity, s.rows); len(s.sources) == 1 {
		rel.base = s.sources[0].rel.base
	}
	if a.lastSelect = s; sel.Into != nil {
		a.into = sel.Into
	}
	if sel.AsStruct {
		rel.isStruct = true
	}
	return rel
}

// aggregates reports whether an aggregate lies within a few steps of a value.
func aggregates(v *value, steps int) bool {
	if v.use == ast.Aggregation || steps == 0 {
		return v.use == ast.Aggregation
	}
	for _, input := range v.inputs {
		if aggregates(input, steps-1) {
			return true
		}
	}
	return false
}

func (a *analyzer) selectItem(s *scope, item ast.Item, out *relation) {
	e := item.Expr
	switch {
	case e != nil && e.Kind == ast.Star:
		a.expandStar(s, e, out)
	case e != nil && e.Kind == ast.Opaque && item.Alias.Text == "":
		a.addColumn(out, column{rest: &rest{whole: a.expr(s, e)}})
	case item.Aliases != nil:
		v := a.expr(s, e)
		for _, name := range item.Aliases {
			a.addColumn(out, column{name: name, value: v})
		}
	default:
		name := item.Name()
		if item.Alias.Text == "" && e != nil && e.Kind == ast.Subquery && a.rules.Has(dialect.PostgresSQL) && e.Query.Select != nil && len(e.Query.Select.Items) == 1 {
			name = e.Query.Select.Items[0].Name()
		}
		a.addColumn(out, column{name: name, value: a.expr(s, e)})
	}
}
