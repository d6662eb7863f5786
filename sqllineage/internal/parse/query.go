package parse

import (
	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
)

func (p *Parser) newQuery() *ast.Query {
	q := p.queries.New()
	q.Pos = p.pos()
	return q
}

// query reads a query with its WITH clause, or a write in a query's place.
func (p *Parser) query() *ast.Query {
	if !p.descend() {
		return p.newQuery()
	}
	mark := len(p.salvaged)
	var with ast.Query
	if p.word == "WITH" {
		p.with(&with)
	}
	q := p.setOperations()
	for p.word == "|>" {
		q = p.pipe(q)
	}
	if len(with.With)+len(with.Constants) > 0 || len(p.salvaged) > mark {
		if q.With != nil || q.Constants != nil || q.Salvaged != nil {
			q = p.wrap(q)
		}
		q.With, q.Recursive, q.Constants = with.With, with.Recursive, with.Constants
		q.Salvaged = append(q.Salvaged, p.salvaged[mark:]...)
		p.salvaged = p.salvaged[:mark]
	}
	p.depth--
	return q
}

func (p *Parser) wrap(inner *ast.Query) *ast.Query {
	q := p.newQuery()
	q.Branches = []ast.Branch{{Query: inner}}
	return q
}

func (p *Parser) bracketedQuery() *ast.Query {
	end := p.enter()
	q := p.query()
	if p.i < end {
		p.recover(true, func() bool { return false })
	}
	p.leave(end)
	return q
}

func (p *Parser) with(q *ast.Query) {
	p.next()
	for ok := true; ok; ok = p.accept(",") || p.word == "WITH" && p.startsCTE(p.i+1) && p.accept("WITH") {
		if p.peek(1) != "AS" && p.accept("RECURSIVE") {
			q.Recursive = true
		}
		switch {
		case p.startsBareQuery(p.i) && p.peek(1) != "AS":
			return
		case p.word == "FUNCTION" && p.peek(2) == "(": // Trino's inline function
			for !p.atEnd() && !p.accept("RETURN") {
				p.skip()
			}
			p.salvage(p.expr())
		case p.accept("XMLNAMESPACES"):
			p.skipBrackets()
		case p.has(dialect.ValueFirstWith) && !p.startsCTE(p.i):
			q.Constants = p.items.Append(q.Constants, p.item())
		default:
			q.With = append(q.With, p.cte())
		}
	}
}

func (p *Parser) cte() *ast.CTE {
	cte := &ast.CTE{Name: p.name()}
	if p.word == "(" && !p.startsQuery(p.i+1) {
		cte.Columns = p.nameList()
	}
	if p.acceptAll("USING", "KEY") {
		p.skipBrackets()
	}
	p.accept("AS")
	p.accept("NOT")
	p.accept("MATERIALIZED")
	if p.word != "(" {
		p.unexpected(true)
		cte.Query = p.newQuery()
		return cte
	}
	cte.Query = p.bracketedQuery()
	for p.word == "SEARCH" || p.word == "CYCLE" {
		for !p.atEnd() && !p.accept("SET") {
			p.skip()
		}
		for p.name(); p.acceptAny("TO", "DEFAULT", "USING"); {
			p.name()
		}
	}
	return cte
}

func (p *Parser) setOperations() *ast.Query {
	bracketed := p.word == "("
	q := p.term()
	if bracketed && p.word == "AS" && p.peek(2) == "|>" || q.Width > 0 && (p.word == "AS" && p.has(dialect.HiveSQL) || p.peek(1) == "(" && p.startsTableAlias()) {
		from := p.froms.New()
		from.Query = q
		p.fromSuffixes(from)
		q = p.selectAll(from)
		p.clauses(q.Select)
	}
	if !p.acceptSetPrefix() && (!bracketed && q.Width == 0 || p.atEnd()) {
		return q
	}
	q = p.wrap(q)
	for p.acceptSetPrefix() {
		branch := p.setOperator()
		if p.word == "WITH" {
			branch.Query = p.query()
		} else {
			branch.Query = p.term()
		}
		q.Branches = append(q.Branches, branch)
	}
	var tail ast.Select
	p.clauses(&tail)
	q.Clauses = tail.Clauses
	// What follows the last SELECT belongs to the whole operation.
	if last := q.Branches[len(q.Branches)-1].Query.Select; last != nil && p.peek(-1) != ")" {
		if n := len(last.Clauses) - 1; n >= 0 && last.Clauses[n].Use == ast.Sort {
			q.Clauses, last.Clauses = p.add(q.Clauses, last.Clauses[n]), last.Clauses[:n]
		}
	}
	return q
}

// acceptSetPrefix reports whether a set operator is next, past BigQuery's FULL OUTER and the like.
func (p *Parser) acceptSetPrefix() bool {
	i := p.i
	for word := p.word; word == "FULL" || word == "LEFT" || word == "INNER" || word == "OUTER"; word = p.wordAt(i) {
		i++
	}
	if !p.startsSetOperation(i) {
		return false
	}
	p.seek(i)
	return true
}

func (p *Parser) setOperator() ast.Branch {
	branch := ast.Branch{Subtracts: p.word == "EXCEPT" || p.word == "MINUS"}
	p.next()
	p.acceptAny("ALL", "DISTINCT")
	p.accept("STRICT")
	if branch.ByName = p.acceptAll("BY", "NAME") || p.accept("CORRESPONDING"); branch.ByName && p.acceptAny("BY", "ON") {
		p.skipBrackets()
	}
	return branch
}

// term reads one operand of a set operation.
func (p *Parser) term() *ast.Query {
	if p.word == "(" {
		return p.bracketedQuery()
	}
	q := p.newQuery()
	switch p.word {
	case "SELECT", "SEL", "PERFORM":
		q.Select = p.selectQuery(nil)
	case "FROM":
		p.next()
		p.fromFirst(q)
	case "VALUES", "VALUE":
		p.values(q)
	case "TABLE":
		p.next()
		q = p.selectAll(p.fromItem())
		p.clauses(q.Select)
	case "SUMMARIZE":
		p.next()
		summary := p.newExpr(ast.Subquery, ast.Identity)
		if p.startsQuery(p.i) {
			summary.Query = p.query()
		} else {
			summary.Query = p.selectAll(p.fromItem())
		}
		from := p.froms.New()
		from.Function = &ast.Function{Args: p.add(nil, p.used(ast.Aggregation, summary))}
		q = p.selectAll(from)
	case "PIVOT", "UNPIVOT":
		q = p.selectAll(p.pivotStatement())
		p.clauses(q.Select)
	default:
		if q.Write = p.write(); q.Write == nil {
			p.unexpected(true)
		}
	}
	return q
}

// fromFirst reads a query or Hive's insert that starts with its FROM clause.
func (p *Parser) fromFirst(q *ast.Query) {
	from := p.fromList()
	switch p.word {
	case "INSERT":
		q.Write = p.multiInsert(from)
	case "SELECT", "MAP", "REDUCE":
		q.Select = p.selectQuery(from)
	default:
		q.Select = p.selectAll(from...).Select
		p.clauses(q.Select)
	}
}

// selectAll returns SELECT * FROM the items.
func (p *Parser) selectAll(from ...*ast.From) *ast.Query {
	q := p.newQuery()
	q.Select = p.selects.New()
	q.Select.Items = p.items.Append(nil, ast.Item{Expr: p.newExpr(ast.Star, ast.Identity)})
	q.Select.From = from
	return q
}

func (p *Parser) values(q *ast.Query) {
	p.next()
	for ok := true; ok; ok = p.accept(",") && !p.atEnd() {
		if p.peek(1) == "(" {
			p.accept("ROW")
		}
		row, width := p.row()
		if q.Width = max(q.Width, width); row != nil {
			q.Rows = append(q.Rows, row)
		}
	}
}

// row reads (a, b) or a lone value. It returns the values up to the last that is not constant.
func (p *Parser) row() (row []*ast.Expr, width int) {
	if p.word != "(" || p.startsQuery(p.i+1) && p.peek(1) != "(" {
		return p.add(nil, p.expr()), 1
	}
	end := p.enter()
	for ok := !p.atEnd(); ok; ok = p.accept(",") && !p.atEnd() {
		if p.word != "," {
			if e := p.namedExpr(); e != nil {
				for len(row) < width {
					row = p.exprLists.Append(row, nil)
				}
				row = p.exprLists.Append(row, e)
			}
		}
		width++
	}
	p.leave(end)
	return row, width
}
