package parse

import (
	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

const longestQuotedWord = 64

// unexpected reports the current token. A literal is never quoted: it may be a secret.
func (p *Parser) unexpected(tables bool) {
	switch {
	case p.kind == scan.End:
		p.report(ast.Syntax, true, "the statement ends too soon")
	case p.kind == scan.Template:
		p.reportUnresolved(p.pos(), p.text(), true)
	case p.kind == scan.Placeholder:
		p.report(ast.DynamicSQL, true, "a parameter stands for part of the statement")
	case p.kind == scan.String || p.kind == scan.Number || p.kind == scan.QuotedName || p.kind == scan.Stage ||
		p.inLiteral || len(p.word) > longestQuotedWord:
		p.report(ast.Syntax, tables, "the SQL is not understood from here on")
	default:
		p.report(ast.Syntax, tables, "the SQL is not understood from "+p.text()+" on")
	}
}

// recover reports the current token and skips to where stop holds, or to the
// end of the bracket or statement.
func (p *Parser) recover(tables bool, stop func() bool) {
	p.unexpected(tables)
	pos := p.pos()
	if p.skim(stop) {
		p.reportAt(pos, ast.Syntax, true, "part of the statement is not understood")
	}
}

// skim skips to where stop holds, or to the end of the bracket or statement,
// and keeps the queries that it passes. It reports whether the rest of what it
// passed may name a table.
func (p *Parser) skim(stop func() bool) (suspect bool) {
	for level := 0; p.kind != scan.End; {
		if level == 0 && (p.kind == scan.Close || stop()) {
			break
		}
		switch {
		case p.word == "SELECT" || p.word == "WITH" && p.startsCTE(p.i+1):
			query := p.query()
			p.salvaged = append(p.salvaged, query)
			continue
		case p.word == "CASE" && p.peek(-1) != "END":
			p.salvage(p.expr())
			continue
		case p.kind == scan.Open:
			level++
		case p.kind == scan.Close:
			level--
		case p.kind == scan.Template, p.word == "FROM", p.word == "JOIN", p.word == "INTO", p.word == "TABLE", p.word == "USING",
			p.word == "UPDATE", p.word == "INSERT", p.word == "DELETE", p.word == "MERGE", p.word == "APPLY":
			suspect = true
		}
		p.next()
	}
	return suspect
}

// skimBrackets passes a bracket whose content matters only for its queries.
func (p *Parser) skimBrackets() {
	if p.kind == scan.Open {
		end := p.enter()
		p.skim(func() bool { return false })
		p.leave(end)
	}
}

// skimStatement passes the rest of a statement that writes no table.
func (p *Parser) skimStatement() { p.skim(p.atStatementEnd) }

// skipStatement passes the rest of a statement that neither reads nor writes.
func (p *Parser) skipStatement() {
	for !p.atStatementEnd() {
		p.skip()
	}
}

// finish reports what is left of a statement.
func (p *Parser) finish() {
	for !p.atStatementEnd() && (p.blocks == 0 || p.word != "END") {
		p.recover(true, p.atStatementEnd)
		if p.kind == scan.Close {
			p.next()
		}
	}
}

func (p *Parser) atStatementEnd() bool {
	if p.kind != scan.Word {
		return p.kind == scan.End
	}
	if p.has(dialect.TransactSQL) {
		return p.startsBatchStatement()
	}
	return p.tokens[p.i].StartsLine && p.lacksSemicolon()
}

// lacksSemicolon recognises what can only be the start of another statement.
// Files that are run a piece at a time often have nothing between.
func (p *Parser) lacksSemicolon() bool {
	switch p.word {
	case "CREATE", "DROP", "ALTER", "TRUNCATE":
		next := p.peek(1)
		return next == "TABLE" || next == "VIEW" || next == "OR" || next == "TEMPORARY" || next == "TEMP" || next == "MATERIALIZED"
	case "INSERT", "MERGE":
		return p.peek(1) == "INTO"
	}
	return false
}

// startsBatchStatement recognises the first word of a T-SQL statement.
func (p *Parser) startsBatchStatement() bool {
	switch p.word {
	case "SELECT", "INSERT", "CREATE", "ALTER", "DROP", "TRUNCATE", "DECLARE", "SET", "EXEC", "EXECUTE", "IF", "ELSE", "WHILE", "BEGIN",
		"END", "PRINT", "RAISERROR", "RETURN", "COMMIT", "ROLLBACK", "USE", "GRANT", "REVOKE", "DENY", "OPEN", "CLOSE", "FETCH",
		"DEALLOCATE", "GOTO", "BREAK", "CONTINUE", "WAITFOR", "DBCC", "BULK", "BACKUP", "RESTORE", "CHECKPOINT", "SAVE", "RECONFIGURE":
		return true
	case "UPDATE", "DELETE":
		before := p.peek(-1)
		return p.peek(1) != "(" && p.peekKind(1) != scan.End && (before != "ON" || p.peek(1) != "CASCADE" && p.peek(1) != "NO" && p.peek(1) != "SET") && before != "FOR"
	case "MERGE":
		return p.peek(1) != "JOIN" && p.peek(1) != "RANGE"
	case "WITH":
		return p.startsCTE(p.i + 1)
	case "THROW":
		return p.tokens[p.i].StartsLine
	}
	return p.tokens[p.i].StartsLine && p.startsLabel()
}
