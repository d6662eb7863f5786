package parse

import (
	"slices"
	"strconv"

	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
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
	if bracketed && p.word == "AS" && p.peek(2) == "|>" || q.Width > 0 && (p.word == "AS" && p.has(dialect.PartitionColumns) || p.peek(1) == "(" && p.startsTableAlias()) {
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

func (p *Parser) selectQuery(from []*ast.From) *ast.Select {
	s := p.selects.New()
	s.From = from
	p.next()
	p.selectModifiers(s)
	if p.word == "INTO" { // PL/pgSQL's SELECT INTO variable expression
		p.selectInto(s)
	}
	s.Items = p.selectItems()
	p.clauses(s)
	return s
}

func (p *Parser) selectModifiers(s *ast.Select) {
	for p.kind == scan.Word {
		switch p.word {
		case "DISTINCT":
			if p.next(); p.word == "ON" {
				p.next()
				s.Clauses = p.add(s.Clauses, p.used(ast.GroupBy, p.primary()))
			}
		case "NORMALIZE":
			if p.peek(1) == "(" {
				return
			}
			for p.next(); p.acceptAny("ON", "MEETS", "OR", "OVERLAPS"); {
			}
		case "ALL", "UNIQUE", "DISTINCTROW", "HIGH_PRIORITY", "STRAIGHT_JOIN", "SQL_CALC_FOUND_ROWS", "SQL_NO_CACHE", "SQL_CACHE",
			"SQL_SMALL_RESULT", "SQL_BIG_RESULT", "SQL_BUFFER_RESULT":
			p.next()
		case "TOP":
			if !p.top() {
				return
			}
		case "AS":
			s.AsStruct = p.peek(1) == "STRUCT"
			p.seek(p.i + 2)
		case "WITH": // BigQuery's WITH DIFFERENTIAL_PRIVACY OPTIONS (...)
			if p.peek(2) != "OPTIONS" {
				return
			}
			p.seek(p.after(p.i + 3))
		default:
			return
		}
	}
}

// top passes TOP n.
func (p *Parser) top() bool {
	if next := p.peekKind(1); p.word != "TOP" || next != scan.Number && next != scan.Placeholder && next != scan.Variable && next != scan.Template && p.peek(1) != "(" {
		return false
	}
	if p.next(); p.word == "(" {
		p.skimBrackets()
	} else {
		p.next()
	}
	p.accept("PERCENT")
	p.acceptAll("WITH", "TIES")
	return true
}

func (p *Parser) selectItems() (items []ast.Item) {
	ends := func() bool { return p.atEnd() || p.startsClause() || p.atStatementEnd() }
	for !p.atEnd() && (!p.reserved() || p.word == "AND" || p.word == "OR") && !p.atStatementEnd() {
		item := p.item()
		if p.word == "EXCLUDE" && p.has(dialect.ImplicitUnnest) {
			return p.exclude(p.items.Append(items, item))
		}
		if p.word != "," && !ends() && !p.reserved() && !p.endsQuery() {
			p.recover(false, func() bool { return p.word == "," || ends() })
		}
		if items = p.items.Append(items, item); !p.accept(",") {
			break
		}
	}
	return items
}

// exclude reads Redshift's EXCLUDE, which applies to the whole select list.
func (p *Parser) exclude(items []ast.Item) (kept []ast.Item) {
	var names []ast.Name
	for p.next(); names == nil && !p.atEnd() || p.accept(","); {
		names = append(names, p.namesOrList()...)
	}
	for _, item := range items {
		if item.Expr != nil && item.Expr.Kind == ast.Star {
			item.Expr.Modifiers = &ast.Modifiers{Except: names}
		}
		if !slices.ContainsFunc(names, item.Name().Like) {
			kept = append(kept, item)
		}
	}
	return kept
}

// item reads an expression with its alias.
func (p *Parser) item() (item ast.Item) {
	if p.has(dialect.EqualsAliases | dialect.PrefixAliases) {
		if next := p.peek(1); next == "=" && p.has(dialect.EqualsAliases) || next == ":" && p.has(dialect.PrefixAliases) {
			item.Alias = p.name()
			p.next()
		}
	}
	item.Expr = p.expr()
	switch {
	case p.accept("AS"):
		if p.word == "(" {
			item.Aliases = p.nameList()
		} else {
			item.Alias = p.name()
		}
	case p.kind == scan.String, p.startsAlias() && !p.startsTableOption() && !p.at("EXCLUDE", "(") && !p.at("ROW", "FORMAT"):
		item.Alias = p.name()
	}
	if p.word == "(" && p.has(dialect.Abbreviations) && isAttribute(p.peek(1)) {
		p.skip()
	}
	return item
}

// clauses reads all that follows the select list, in any order.
func (p *Parser) clauses(s *ast.Select) {
	for p.kind == scan.Word {
		start := p.i
		switch p.word {
		case "FROM":
			p.next()
			s.From = append(s.From, p.fromList()...)
		case "WHERE", "HAVING", "QUALIFY", "PREWHERE":
			late := p.word == "HAVING" || p.word == "QUALIFY"
			p.next()
			if filter := p.used(ast.Filter, p.expr()); filter != nil {
				filter.SeesItems, s.Clauses = late, p.add(s.Clauses, filter)
			}
		case "GROUP":
			p.groupBy(s)
		case "ORDER", "SORT", "CLUSTER", "DISTRIBUTE":
			if p.peek(1) == "BY" || p.peek(1) == "SIBLINGS" {
				p.next()
				p.accept("SIBLINGS")
				p.accept("BY")
				s.Clauses = p.add(s.Clauses, p.operation(ast.Sort, p.outputKeys()))
			}
		case "INTO", "BULK":
			if p.acceptAll("BULK", "COLLECT"); p.word == "INTO" {
				p.selectInto(s)
			}
		default:
			p.rareClause(s)
		}
		if p.i == start {
			return
		}
		if !p.atEnd() && !p.startsClause() && !p.endsQuery() {
			p.recover(true, func() bool { return p.startsClause() || p.atStatementEnd() })
		}
	}
}

// endsQuery reports whether what follows belongs to the statement around the query.
func (p *Parser) endsQuery() bool {
	switch p.word {
	case "ON", "USING", "END", "THEN", "WHEN", "ELSE", ",", "FULL", "LEFT", "INNER", "OUTER", "LOOP", "DO", "AS", "ROW":
		return true
	}
	return p.atStatementEnd() || p.startsTableOption()
}

// startsTableOption recognises what CREATE TABLE and VIEW allow after their query.
func (p *Parser) startsTableOption() bool {
	return p.at("PRIMARY", "INDEX") || p.at("NO", "PRIMARY") || p.at("UNIQUE", "PRIMARY") || p.word == "COMMENT" && p.peekKind(1) == scan.String
}

func (p *Parser) groupBy(s *ast.Select) {
	p.next()
	p.acceptAll("AND", "ORDER")
	p.accept("BY")
	p.accept("DISTINCT")
	if p.word == "ALL" && p.peek(1) != "(" {
		if s.GroupByAll = !p.operandFollows(); p.accept("ALL") && s.GroupByAll {
			return
		}
	}
	var keys []*ast.Expr
	for ok := true; ok; ok = p.accept(",") || p.at("GROUPING", "SETS") {
		p.acceptAll("GROUPING", "SETS")
		keys = append(keys, p.outputKeys()...)
		_ = p.acceptAll("WITH", "ROLLUP") || p.acceptAll("WITH", "CUBE")
		p.acceptAll("WITH", "TOTALS")
	}
	s.Clauses = p.add(s.Clauses, p.operation(ast.GroupBy, keys))
}

func (p *Parser) sortKeys() []*ast.Expr { return p.keys(false) }

// outputKeys reads keys among which a number is the position of a select item.
func (p *Parser) outputKeys() []*ast.Expr { return p.keys(true) }

func (p *Parser) keys(positions bool) (keys []*ast.Expr) {
	for ok := true; ok; ok = p.accept(",") && !p.atEnd() && !p.reserved() {
		switch {
		case positions && p.kind == scan.Number && p.peekKind(1) != scan.Operator:
			index, _ := strconv.Atoi(p.word)
			key := p.ordinal(index)
			key.SeesItems = true
			keys = p.add(keys, key)
		case p.word == "ALL" && p.peek(1) != "(":
			p.next()
		case p.acceptAll("GROUPING", "SETS"):
			keys = p.add(keys, p.primary())
		default:
			keys = p.add(keys, p.expr())
		}
		if !p.acceptAny("ASC", "DESC") && p.word == "USING" && (p.peekKind(1) == scan.Operator || p.peek(1) == "OPERATOR") {
			p.seek(p.i + 2)
			p.skipBrackets()
		}
		if p.word == "NULLS" {
			p.seek(p.i + 2)
		}
		if p.acceptAll("WITH", "FILL") {
			for p.acceptAny("FROM", "TO", "STEP", "STALENESS") {
				keys = p.add(keys, p.expr())
			}
		}
		if p.accept("INTERPOLATE") {
			p.skipBrackets()
		}
	}
	return keys
}
