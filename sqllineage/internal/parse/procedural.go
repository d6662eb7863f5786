package parse

import (
	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

// Procedural code is read flat: every branch counts as if it ran, and the words
// of its structure are passed like statements of their own.

// controlFlow passes one such piece of structure.
func (p *Parser) controlFlow() bool {
	until := func(words ...string) {
		p.next()
		p.skim(func() bool { return p.acceptAny(words...) })
	}
	switch p.word {
	case "BEGIN":
		p.begin()
	case "END":
		p.end()
	case "IF", "ELSIF", "ELSEIF", "WHILE", "WHEN", "UNTIL":
		p.branched = true
		if p.has(dialect.TransactSQL) {
			p.next()
			p.skimStatement()
		} else {
			until("THEN", "LOOP", "DO")
		}
	case "CASE":
		until("THEN")
	case "FOR", "FOREACH":
		if p.ahead("IN", "EXECUTE") {
			p.report(ast.DynamicSQL, true, "the SQL is built when the statement runs")
		}
		p.blocks++
		until("LOOP", "DO")
		p.blocks--
	case "FORALL":
		p.skim(func() bool { return p.startsWrite(p.i) || p.word == "EXECUTE" })
	case "ELSE", "LOOP", "REPEAT", "EXCEPTION", "THEN":
		p.next()
	case "<<":
		p.seek(p.i + 4)
	default:
		if !p.startsLabel() {
			return false
		}
		p.seek(p.i + 2) // a label
	}
	return true
}

func (p *Parser) begin() {
	p.next()
	if scan.StartsTransaction(p.word) {
		p.skipStatement()
		return
	}
	p.declaring = false
	p.blocks++
	p.accept("NOT")
	if p.acceptAny("TRY", "CATCH", "ATOMIC") && p.word == "WITH" && p.peek(1) == "(" {
		p.seek(p.after(p.i + 1))
	}
}

func (p *Parser) end() {
	p.next()
	if p.has(dialect.TransactSQL) {
		p.acceptAny("TRY", "CATCH")
	} else if p.acceptAny("IF", "LOOP", "WHILE", "REPEAT", "FOR", "CASE") {
		p.skipStatement()
		return
	} else if p.peekKind(1) == scan.End {
		p.next() // a label
	}
	p.blocks = max(p.blocks-1, 0)
}

func (p *Parser) declare() *ast.Statement {
	section := p.word == "DECLARE" && p.has(dialect.DeclareSections)
	p.next()
	// Outside a block, PostgreSQL's DECLARE makes one cursor.
	if section && (!p.ahead("CURSOR") || !p.has(dialect.PostgresSQL) || p.blocks > 0) {
		p.declaring = true
		return nil
	}
	if p.peek(1) == "HANDLER" { // its statement comes next
		for !p.atEnd() && p.word != "BEGIN" && p.word != "SET" && !p.startsWrite(p.i) {
			p.skip()
		}
		return nil
	}
	if p.kind == scan.Variable && (p.peek(1) == "TABLE" || p.peek(1) == "AS" && p.peek(2) == "TABLE") {
		s := p.newStatement(ast.Create)
		s.Targets = []*ast.Target{p.newTarget(p.tableName())}
		p.accept("AS")
		if p.next(); p.word == "(" {
			p.columnDefinitions(s, s.Targets[0])
		}
		p.skimStatement()
		return s
	}
	p.acceptAll("OR", "REPLACE")
	p.accept("VARIABLE")
	return p.declaration()
}

// declaration reads the names that one declaration introduces, and the queries in it.
func (p *Parser) declaration() *ast.Statement {
	s := p.newStatement(ast.Declare)
	switch p.word {
	case "DECLARE":
		p.next()
		return nil
	case "PROCEDURE", "FUNCTION":
		return p.routine()
	case "MEMBER", "STATIC", "CONSTRUCTOR", "OVERRIDING", "MAP", "ORDER", "FINAL":
		if next := p.peek(1); next == "FUNCTION" || next == "PROCEDURE" || next == "MEMBER" {
			p.next()
			return nil
		}
	case "END":
		p.declaring = false
		p.end()
		return nil
	}
	for ok := isName(p.kind); ok; ok = p.accept(",") && isName(p.kind) {
		s.Variables = append(s.Variables, p.name())
	}
	if p.kind == scan.Variable {
		p.next()
	}
	p.skimStatement()
	return s
}
