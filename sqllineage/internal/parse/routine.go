package parse

import (
	"strings"

	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

// ResetToBody starts on the Body of a statement.
func (p *Parser) ResetToBody(s *ast.Statement, rules *dialect.Rules) {
	p.Reset(s.Body, rules)
	p.inLiteral = !s.Procedural
	if s.Procedural {
		p.blocks, p.declaring = 1, s.Declares
	}
	if s.Expression && !s.Declares && p.load() {
		switch p.word {
		case "BEGIN", "DECLARE", "WITH", "INSERT", "UPDATE", "DELETE", "MERGE", "CREATE", "DROP", "TRUNCATE", "<<":
		default:
			p.skimStatement()
		}
	}
}

// routine reads the definition of a procedure, function, trigger, macro or task. Its body is kept as text.
func (p *Parser) routine() *ast.Statement {
	s := p.newStatement(ast.Define)
	s.Procedural = true
	kind, nested := p.word, p.declaring
	p.next()
	body := p.accept("BODY")
	p.acceptAll("IF", "NOT", "EXISTS")
	reported := len(p.Problems)
	s.Sources = []ast.TableName{p.tableName()}
	p.Problems = p.Problems[:reported]
	if p.word == "(" {
		s.Variables = p.parameters()
	}
	foreign := p.isForeignRoutine()
	for !p.atEnd() && !p.startsBody(kind) {
		p.skip()
	}
	introduced := p.acceptAny("AS", "IS", "DO")
	switch {
	case p.kind == scan.End, p.word == "EXTERNAL", p.word == "LANGUAGE":
		p.skipStatement()
		return nil
	case p.kind == scan.String:
		s.BodyPos = p.pos() + int32(strings.Index(p.text(), "$")+1)
		if text := p.text(); text[0] == '$' {
			s.BodyPos += int32(strings.IndexByte(text[1:], '$') + 1)
		}
		s.Body = p.literal()
		p.skipStatement()
	case p.word == "(" && kind == "MACRO" && p.has(dialect.TeradataSQL):
		p.next()
		s.BodyPos = p.pos()
		s.Body = strings.TrimSuffix(strings.TrimSpace(p.bodyText(func() bool { return p.kind == scan.Close })), ")")
	default:
		s.Declares = introduced && p.has(dialect.OracleSQL) && p.word != "BEGIN"
		s.BodyPos = p.pos()
		s.Body = p.blockText(s.Declares || p.word == "DECLARE" && p.has(dialect.DeclareSections), (kind == "PACKAGE" || body) && !nested)
	}
	// A function's body may be a bare expression, and in any language.
	s.Expression = kind == "FUNCTION" || kind == "MACRO" && !p.has(dialect.TeradataSQL)
	if foreign || kind == "PACKAGE" && !body {
		s.Body = ""
	}
	return s
}

func (p *Parser) parameters() (names []ast.Name) {
	end := p.enter()
	for ; !p.atEnd(); p.skipElement() {
		if p.acceptAny("IN", "OUT", "INOUT", "VARIADIC"); isName(p.kind) {
			names = append(names, p.name())
		}
	}
	p.leave(end)
	return names
}

func (p *Parser) isForeignRoutine() bool {
	for i := p.i; i < min(len(p.tokens), p.i+lookahead); i = p.after(i) {
		if word := p.wordAt(i); word == "LANGUAGE" {
			language := strings.Trim(p.wordAt(i+1), `'"`)
			return language != "SQL" && language != "PLPGSQL"
		} else if word == "BEGIN" {
			break
		}
	}
	return p.has(dialect.HiveSQL) && p.word == "AS" && p.peekKind(1) == scan.String // a Java class
}

func (p *Parser) startsBody(kind string) bool {
	switch before := p.peek(-1); p.word {
	case "AS", "IS":
		return before != "EXECUTE" && before != "EXEC" && p.peekKind(-1) != scan.Variable && before != "NEW" && before != "OLD" && before != "TABLE"
	case "BEGIN", "DECLARE", "DO", "SELECT":
		return true
	case "RETURN":
		return !p.has(dialect.OracleSQL)
	case "INSERT", "UPDATE", "DELETE", "SET", "CALL":
		return before == "ROW" || kind == "PROCEDURE" && p.word != "SET"
	}
	return p.startsLabel()
}

// bodyText passes statements up to the one at whose start done holds, and returns their text.
func (p *Parser) bodyText(done func() bool) string {
	start := p.pos()
	for {
		last := done()
		p.seek(len(p.tokens))
		end := p.pos()
		if last || p.scanner.EndsBatch || !p.load() {
			return p.scanner.Text[start:end]
		}
	}
}

// blockText passes a routine's body, which ends with its outermost block or with the batch.
func (p *Parser) blockText(declares, wholeBatch bool) string {
	depth, nested := 0, 0
	return p.bodyText(func() bool {
		if wholeBatch || p.has(dialect.TransactSQL) {
			return false
		}
		if (p.word == "PROCEDURE" || p.word == "FUNCTION") && depth == 0 && (p.ahead("IS") || p.ahead("AS")) {
			nested++
		}
		before := depth
		var opened bool
		if depth, opened = p.scanner.BlockDepth(p.tokens[p.i:], depth); depth > 0 || declares && !opened && before == 0 {
			return false
		}
		nested--
		return nested < 0
	})
}

// anonymousBlock reads PostgreSQL's DO.
func (p *Parser) anonymousBlock() *ast.Statement {
	p.next()
	foreign := p.isForeignRoutine()
	if p.accept("LANGUAGE") {
		p.next()
	}
	if p.kind != scan.String {
		p.skimStatement()
		return nil
	}
	defer p.skipStatement()
	if foreign {
		p.report(ast.ProcedureCall, true, "the block is not written in SQL")
		return nil
	}
	s := p.dynamic()
	if s != nil {
		s.Procedural = true
	}
	return s
}

// dynamic reads the SQL of EXECUTE. If it is a constant, it is analysed like any other.
func (p *Parser) dynamic() *ast.Statement {
	s := p.newStatement(ast.Block)
	if text := p.text(); strings.HasPrefix(text, "$") {
		s.BodyPos = int32(strings.IndexByte(text[1:], '$') + 1)
	}
	s.BodyPos += s.Pos + 1
	bracketed := p.accept("(")
	body, ok := p.constant()
	if ok = ok && p.kind != scan.Operator && p.word != "."; bracketed {
		p.skim(func() bool { return false })
		p.accept(")")
	}
	remote := p.word == "AT"
	p.skimStatement()
	if !ok || remote {
		p.reportAt(s.Pos, ast.DynamicSQL, true, "the SQL is built when the statement runs")
		return nil
	}
	s.Body = body
	return s
}

func (p *Parser) execute() *ast.Statement {
	pos, calls := p.pos(), p.word == "CALL"
	p.next()
	if p.kind == scan.Variable && p.peek(1) == "=" {
		p.seek(p.i + 2)
	}
	switch {
	case calls:
	case p.word == "AS":
		p.skipStatement()
		return nil
	case p.accept("IMMEDIATE"), p.word == "(", p.kind == scan.String, p.kind == scan.Variable, p.blocks > 0 && p.has(dialect.PostgresSQL):
		return p.dynamic()
	case p.peek(1) != "" && p.accept("TASK"):
	}
	return p.procedureCall(pos)
}

func (p *Parser) procedureCall(pos int32) *ast.Statement {
	s := p.newStatement(ast.Call)
	s.Pos = pos
	name := p.tableName()
	switch last := name.Last(); {
	case last.Is("sp_executesql"):
		if p.kind == scan.Variable && p.peek(1) == "=" {
			p.seek(p.i + 2)
		}
		return p.dynamic()
	case last.Is("sp_rename"):
		return p.renameProcedure()
	case len(name.Parts) > 1 && (name.Parts[0].Is("dbms_output") || name.Parts[0].Is("dbms_stats")), last.Is("raise_application_error"),
		last.Is("sp_addextendedproperty"):
		s = nil
	default:
		s.Sources = []ast.TableName{name}
	}
	p.skimStatement()
	return s
}

// prepare reads PREPARE name AS statement, whose EXECUTE is then a call.
func (p *Parser) prepare() *ast.Statement {
	s := p.newStatement(ast.Define)
	p.next()
	s.Sources = []ast.TableName{p.tableName()}
	p.skipBrackets()
	if !p.acceptAny("AS", "FROM") {
		p.skipStatement()
		return nil
	}
	if s.BodyPos = p.pos(); p.kind == scan.String {
		s.Body, _ = p.constant()
	} else if p.kind == scan.Word {
		s.Body = p.bodyText(func() bool { return true })
	}
	p.skimStatement()
	return s
}

// startsLabel tells `retry:` from `SELECT :name`.
func (p *Parser) startsLabel() bool {
	return isName(p.kind) && p.peek(1) == ":" && (p.glued(p.i+1) || !p.glued(p.i+2)) && p.word != "SELECT"
}

// callsForEffect recognises SELECT refresh_totals(...), PostgreSQL's usual way to run a routine.
func (p *Parser) callsForEffect() bool {
	name := p.i + 1
	if p.peek(2) == "." {
		name += 2
	}
	if p.word != "SELECT" && p.word != "PERFORM" || !isName(p.token(name).Kind) || p.wordAt(name+1) != "(" || p.token(p.after(name+1)).Kind != scan.End {
		return false
	}
	if name > p.i+1 {
		return p.peek(1) != "PG_CATALOG"
	}
	return looksUserDefined(p.wordAt(name))
}
