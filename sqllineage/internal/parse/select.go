package parse

import (
	"slices"
	"strconv"

	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

func (p *Parser) selectQuery(from []*ast.From) *ast.Select {
	s := p.selects.New()
	s.From = from
	p.next()
	p.selectModifiers(s)
	asValue := p.peek(-2) == "AS" && p.peek(-1) == "VALUE"
	if p.word == "INTO" { // PL/pgSQL's SELECT INTO variable expression
		p.selectInto(s)
	}
	if s.Items = p.selectItems(); asValue && len(s.Items) == 1 { // the value's fields are the columns
		fields := p.newExpr(ast.Star, ast.Identity)
		fields.Args = p.exprLists.Append(nil, s.Items[0].Expr)
		s.Items[0], s.AsStruct = ast.Item{Expr: fields}, true
	}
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
	if p.word == "(" && p.has(dialect.TeradataSQL) && isAttribute(p.peek(1)) {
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
