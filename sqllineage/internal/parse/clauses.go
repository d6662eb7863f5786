package parse

import (
	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

// rareClause reads one of the clauses that limit, lock or format rows, or that few dialects have.
func (p *Parser) rareClause(s *ast.Select) {
	filter := func(e *ast.Expr) { s.Clauses = p.add(s.Clauses, p.used(ast.Filter, e)) }
	skipClause := func() {
		p.next()
		p.skim(func() bool {
			return p.startsClause() && p.word != "WITH" || p.atStatementEnd() || p.word == "ON" && p.peek(-1) != "EXPAND" || p.word == "END"
		})
	}
	switch p.word {
	case "LIMIT", "OFFSET":
		for p.next(); ; {
			if !p.accept("ALL") {
				filter(p.expr())
			}
			if p.acceptAny("PERCENT", "ROWS", "ROW"); !p.accept(",") && !p.accept("BY") {
				break
			}
		}
		p.acceptAll("WITH", "TIES")
	case "FETCH":
		if !p.startsClause() || p.peek(2) == "FROM" {
			return
		}
		p.next()
		p.skim(func() bool { return p.word == "ONLY" || p.word == "TIES" || p.word == "FOR" })
		p.acceptAny("ONLY", "TIES")
	case "WINDOW":
		for ok := p.startsClause() && p.accept("WINDOW"); ok; ok = p.accept(",") && p.peek(1) == "AS" {
			name := p.name()
			p.accept("AS")
			s.Windows = p.items.Append(s.Windows, ast.Item{Alias: name, Expr: p.window(ast.Window)})
		}
	case "CONNECT", "START":
		if p.startsClause() {
			for p.next(); p.acceptAny("BY", "WITH", "NOCYCLE"); {
			}
			filter(p.expr())
		}
	case "FOR":
		// FOR XML PATH, TYPE and FOR UPDATE OF a, b
		for p.seek(p.i + 2); !p.atEnd() && !p.startsClause() && !p.atStatementEnd() && p.word != "LOOP"; {
			p.skip()
		}
	case "OPTION", "LOCK", "SETTINGS", "FORMAT", "SAMPLE", "EXPAND":
		if p.startsClause() {
			skipClause()
		}
	case "ROW": // the formats of Hive's TRANSFORM
		for p.at("ROW", "FORMAT") {
			for !p.atEnd() && p.word != "USING" && !p.startsClause() || p.word == "WITH" {
				p.skip()
			}
		}
	case "USING":
		if p.peek(1) == "SAMPLE" {
			skipClause()
		} else if p.peekKind(1) == scan.String {
			p.transform(s)
		}
	case "MODEL":
		if p.startsClause() {
			p.report(ast.Syntax, false, "columns are not traced through a MODEL clause")
			p.skim(func() bool { return p.word == "ORDER" || p.startsSetOperation(p.i) })
		}
	case "WITH":
		_ = p.acceptAll("WITH", "TOTALS") || p.acceptAll("WITH", "UR")
	}
}

// transform reads the rest of Hive's SELECT TRANSFORM(a) USING 'script' AS b, c.
func (p *Parser) transform(s *ast.Select) {
	p.seek(p.i + 2)
	if !p.accept("AS") || len(s.Items) == 0 {
		return
	}
	var args []*ast.Expr
	for _, item := range s.Items {
		args = p.add(args, item.Expr)
	}
	s.Items = p.items.Append(nil, ast.Item{Expr: p.operation(ast.Transformation, args)})
	item := &s.Items[0]
	if p.word == "(" {
		item.Aliases = p.nameList()
		return
	}
	for ok := true; ok; ok = p.accept(",") {
		if item.Aliases = p.names.Append(item.Aliases, p.name()); p.word != "," && p.word != "ROW" && !p.startsClause() && !p.atEnd() {
			p.skipType()
		}
	}
}

// selectInto reads INTO with a new table, a file or variables.
func (p *Parser) selectInto(s *ast.Select) {
	into := p.newStatement(ast.Create)
	p.next()
	if p.acceptAny("OUTFILE", "DUMPFILE") || p.acceptAll("OUTFILE", "S3") {
		p.accept("S3")
		into.Kind, into.Targets = ast.Insert, []*ast.Target{p.newTarget(p.location())}
		s.Into = into
		for !p.atEnd() && !p.startsClause() {
			p.skip()
		}
		return
	}
	for p.peek(1) != "FROM" && p.peek(1) != "." {
		if p.acceptAny("TEMP", "TEMPORARY") {
			into.Temporary = true
		} else if !p.acceptAny("TABLE", "UNLOGGED", "LOCAL", "GLOBAL", "STRICT") {
			break
		}
	}
	procedural := p.blocks > 0 && p.has(dialect.DeclareSections) && !into.Temporary
	if p.has(dialect.SelectIntoCreates) && !procedural && p.kind != scan.Variable && p.word != ":" {
		into.Targets = []*ast.Target{p.newTarget(p.tableName())}
		s.Into = into
		if p.word == "ON" && p.has(dialect.OptionalSemicolons) { // a file group
			p.seek(p.i + 2)
		}
		return
	}
	for ok := true; ok; ok = p.accept(",") {
		p.operand()
	}
}

// pipe reads one operator of BigQuery's and Spark's pipe syntax, as a query over the one before.
func (p *Parser) pipe(input *ast.Query) *ast.Query {
	p.next()
	from := p.froms.New()
	from.Query = input
	q := p.selectAll(from)
	s := q.Select
	// These operators keep the tables' aliases, so they extend the same SELECT.
	if plain := input.Select; plain != nil && input.With == nil && len(plain.Items) == 1 && isPlainStar(plain.Items[0].Expr) {
		s.From, s.Clauses = plain.From, plain.Clauses
	}
	star := s.Items[0].Expr
	switch operator := p.word; {
	case operator == "SELECT":
		p.next()
		p.selectModifiers(s)
		s.Items = p.selectItems()
		p.clauses(s)
	case p.acceptAny("EXTEND", "WINDOW"):
		s.Items = append(s.Items, p.selectItems()...)
		p.clauses(s)
	case p.accept("CALL") && p.startsTableFunction():
		argument := p.newExpr(ast.Subquery, ast.Identity)
		argument.Query, from.Query = input, nil
		if p.tableFunction(from); from.Function != nil {
			from.Function.Args = append(from.Function.Args, argument)
		}
		s.From, s.Clauses = []*ast.From{from}, nil
		p.fromSuffixes(from)
	case p.accept("SET"):
		star.Modifiers = &ast.Modifiers{}
		for _, set := range p.assignments() {
			if column := set.Columns[0]; column != nil && column.Kind == ast.Column {
				star.Modifiers.Replace = append(star.Modifiers.Replace, ast.Item{Expr: set.Value, Alias: column.Path[0]})
			}
		}
	case p.accept("DROP"):
		star.Modifiers = &ast.Modifiers{}
		for ok := true; ok; ok = p.accept(",") {
			star.Modifiers.Except = append(star.Modifiers.Except, p.name())
		}
	case p.accept("RENAME"):
		star.Modifiers = &ast.Modifiers{Rename: p.selectItems()}
	case p.accept("AS"):
		from.Alias = p.name()
		s.From, s.Clauses = []*ast.From{from}, nil
	case p.accept("AGGREGATE"):
		p.pipeAggregate(s)
	case p.acceptSetPrefix():
		q = p.wrap(input)
		branch := p.setOperator()
		for ok := true; ok; ok = p.accept(",") {
			branch.Query = p.term()
			q.Branches = append(q.Branches, branch)
		}
	case operator == "PIVOT" || operator == "UNPIVOT" || operator == "TABLESAMPLE":
		s.From, s.Clauses = []*ast.From{from}, nil
		p.fromSuffixes(from)
	case p.accept("DISTINCT"):
	default:
		s.From = p.joins(s.From)
		p.clauses(s)
	}
	if !p.atEnd() && p.word != "|>" {
		p.recover(true, func() bool { return p.word == "|>" })
	}
	return q
}

func isPlainStar(e *ast.Expr) bool {
	return e != nil && e.Kind == ast.Star && e.Path == nil && e.Args == nil && e.Modifiers == nil
}

func (p *Parser) pipeAggregate(s *ast.Select) {
	list := func() (items []ast.Item) {
		for ok := !p.reserved(); ok; ok = p.accept(",") {
			item := p.item()
			if item.Alias.Is("asc") || item.Alias.Is("desc") {
				item.Alias = ast.Name{}
			}
			p.acceptAny("ASC", "DESC")
			items = append(items, item)
		}
		return items
	}
	s.Items = list()
	if p.accept("GROUP") {
		p.acceptAll("AND", "ORDER")
		p.accept("BY")
		s.Items, s.GroupByAll = append(list(), s.Items...), true
	}
}
