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
		if p.word == "ON" && p.has(dialect.TransactSQL) { // a file group
			p.seek(p.i + 2)
		}
		return
	}
	for ok := true; ok; ok = p.accept(",") {
		p.operand()
	}
}
