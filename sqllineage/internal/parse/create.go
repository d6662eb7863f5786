package parse

import (
	"strings"

	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

// create reads CREATE, Teradata's REPLACE, or an ALTER that defines its object anew.
func (p *Parser) create() *ast.Statement {
	s := p.newStatement(ast.Create)
	replaces := p.word == "REPLACE" || p.word == "ALTER"
	if p.acceptAny("CT", "CV") {
		return p.createTable(s, false)
	}
	for p.next(); !p.atEnd(); p.skip() {
		switch p.word {
		case "TABLE", "VIEW":
			if p.peek(1) == "FUNCTION" && p.peek(2) != "(" && p.peek(2) != "AS" {
				continue
			}
			recursive := p.peek(-1) == "RECURSIVE"
			p.next()
			if p.createTable(s, replaces); recursive && s.Query != nil {
				p.recurse(s)
			}
			return s
		case "PROCEDURE", "PROC", "FUNCTION", "TRIGGER", "MACRO", "PACKAGE", "EVENT", "TASK", "PIPE", "FLOW":
			if p.peek(1) != "TABLE" {
				return p.routine()
			}
		case "REPLACE", "ALTER", "REFRESH":
			replaces = true
		case "TEMP", "TEMPORARY", "VOLATILE":
			s.Temporary = true
		case "TYPE":
			if p.peek(1) == "BODY" {
				return p.routine()
			}
			return p.createOther()
		case "INDEX", "SCHEMA", "DATABASE", "SEQUENCE", "USER", "ROLE", "STAGE", "STREAM", "SYNONYM", "POLICY", "EXTENSION", "PUBLICATION",
			"STATISTICS", "MODEL", "FORMAT", "WAREHOUSE", "DICTIONARY", "RULE", "AS", "ON", "FOR":
			return p.createOther()
		}
		if p.word != "SET" && p.word != "ALTER" && p.atStatementEnd() {
			break
		}
	}
	return nil
}

// recurse rewrites a recursive view as the CTE that it stands for.
func (p *Parser) recurse(s *ast.Statement) {
	view := &ast.CTE{Name: s.Targets[0].Table.Last(), Columns: s.Targets[0].Columns, Query: s.Query}
	s.Query = p.selectAll(p.tableFrom(ast.TableName{Parts: []ast.Name{view.Name}}))
	s.Query.With, s.Query.Recursive = []*ast.CTE{view}, true
}

// createOther passes the definition of an object that is no table.
func (p *Parser) createOther() *ast.Statement {
	switch p.word {
	case "MODEL":
		p.skimStatement()
	case "AS": // an object of an unknown kind
		if p.next(); p.holdsQuery() {
			p.report(ast.Syntax, true, "the query defines an object of an unknown kind")
			p.skimStatement()
		}
		p.skipStatement()
	case "SCHEMA", "DATABASE": // a schema may hold CREATE TABLE
		for p.next(); !p.atStatementEnd() && p.word != "CREATE"; {
			if p.word == "CLONE" && isName(p.peekKind(1)) {
				p.report(ast.DynamicSQL, true, "CLONE copies tables that the statement does not name")
			}
			p.skip()
		}
	default:
		p.skipStatement()
	}
	return nil
}

func (p *Parser) createTable(s *ast.Statement, replaces bool) *ast.Statement {
	s.IfAbsent = p.acceptAll("IF", "NOT", "EXISTS")
	target := p.newTarget(p.tableName())
	target.Overwrites = replaces
	s.Targets = []*ast.Target{target}
	for !p.atEnd() && s.Query == nil {
		if p.word != "SELECT" && p.atStatementEnd() || p.word == "SELECT" && p.has(dialect.TransactSQL) || p.word == "END" && p.blocks > 0 {
			return s
		}
		p.tableOption(s, target)
	}
	// Options may follow the query too, but none of them names a table.
	for !p.atStatementEnd() && p.kind != scan.Close && (p.word != "END" || p.blocks == 0) {
		switch p.word {
		case "SELECT", "FROM", "JOIN", "CREATE", "INSERT", "UPDATE", "DROP", "UNION":
			return s
		case "(":
			p.skimBrackets()
		default:
			if p.kind == scan.Template {
				return s
			}
			s.Empty = s.Empty || p.at("NO", "DATA")
			p.skip()
		}
	}
	return s
}

// tableOption reads one thing between a new table's name and its query.
func (p *Parser) tableOption(s *ast.Statement, target *ast.Target) {
	source := func(clones bool) {
		s.Sources, s.Clones = append(s.Sources, p.tableName()), clones
	}
	switch next := p.peek(1); {
	case p.word == "AS" && p.peek(-1) != "STORED" && p.peek(-1) != "STORE" && p.peek(-1) != "DEFINED" && p.peek(-1) != "EXECUTE" && next != "OF" && next != "NODE" && next != "EDGE" && next != "FILETABLE":
		if p.next(); p.skipLocking() || p.holdsQuery() {
			s.Query = p.query()
		} else if p.word == "EXECUTE" {
			p.report(ast.DynamicSQL, true, "the query is a prepared statement")
			p.skipStatement()
		} else if p.acceptAll("REPLICA", "OF") || p.has(dialect.TeradataSQL|dialect.ClickHouseSQL) && !p.startsTableFunction() {
			source(!p.has(dialect.ClickHouseSQL) && !p.ahead("NO", "DATA"))
		} else if p.startsTableFunction() {
			s.Query = p.selectAll(p.fromPrimary())
		} else {
			p.recover(true, p.atStatementEnd)
		}
	case p.word == "SELECT", p.word == "WITH" && p.startsCTE(p.i+1), p.word == "(" && p.holdsQuery() && next != "VALUES" && next != "TABLE":
		s.Query = p.query()
	case p.word == "(" && target.Columns == nil && s.Sources == nil && !p.followsOption(target):
		p.columnDefinitions(s, target)
	case p.accept("LIKE"):
		source(false)
	case p.word == "CLONE", p.word == "COPY" && next != "GRANTS" && next != "TAGS":
		p.next()
		p.accept("AS")
		source(true)
	case p.acceptAll("PARTITION", "OF"):
		source(false)
	case p.word == "TO" && p.has(dialect.ClickHouseSQL) && p.peek(2) != "" && next != "DISK" && next != "VOLUME":
		p.next()
		s.Targets = append(s.Targets, p.newTarget(p.tableName()))
	case p.word == "PARTITIONED" && next == "BY" && p.peek(2) == "(" && target.Types != nil:
		p.seek(p.i + 2)
		var partitions ast.Target
		p.columnDefinitions(s, &partitions)
		for i, name := range partitions.Columns {
			if i < len(partitions.Types) && partitions.Types[i] != "" && partitions.Types[i][0] != '(' {
				target.Columns, target.Types = append(target.Columns, name), append(target.Types, partitions.Types[i])
			}
		}
	case s.Temporary && p.word == "OPTIONS" && strings.Trim(p.peek(2), `'"`) == "PATH": // Spark's view of files
		p.next()
		s.Sources, s.Clones = p.optionLocations("PATH"), true
	case p.word == "INHERITS":
		target.Reorders = true
		p.next()
	case p.kind == scan.Open:
		p.skimBrackets()
	case p.kind == scan.Template && p.tokens[p.i].StartsLine:
		p.unexpected(true)
		p.next()
	default:
		p.next()
	}
}

const lookahead = 200

// ahead reports whether the words stand together soon, outside brackets.
func (p *Parser) ahead(words ...string) bool {
	for i := p.i; i < min(len(p.tokens), p.i+lookahead); i = p.after(i) {
		if p.wordAt(i) == words[0] && (len(words) == 1 || p.wordAt(i+1) == words[1]) {
			return true
		}
	}
	return false
}

// followsOption tells the brackets of an option from the list of columns.
func (p *Parser) followsOption(target *ast.Target) bool {
	switch p.peek(-1) {
	case "WITH", "OPTIONS", "BY", "TBLPROPERTIES", "SERDEPROPERTIES", "PROPERTIES", "DISTKEY", "SORTKEY", "=", "INDEX", "TAG", "ON", "KEY",
		"RANGE", "LIST", "HASH", "STORAGE", "IN", "FROM", "TO", "INHERITS", "TEMPLATE":
		return p.token(p.i-1).Start > target.Table.Pos && p.peek(-2) != "."
	}
	return p.peek(-2) == "=" && p.peekKind(-1) == scan.Word || p.peek(-2) == "BY" || p.peek(-2) == "ENGINE"
}

func (p *Parser) columnDefinitions(s *ast.Statement, target *ast.Target) {
	end := p.enter()
	typed := false
	for !p.atEnd() {
		switch {
		case p.accept("LIKE"):
			s.Sources = append(s.Sources, p.tableName())
		case p.startsConstraint():
		case isName(p.kind) || p.kind == scan.String:
			target.Reorders = target.Reorders || p.kind == scan.Template
			name, written := p.columnDefinition()
			target.Columns, target.Types = p.names.Append(target.Columns, name), append(target.Types, written)
			typed = typed || written != ""
			if p.isGenerated() {
				target.Generated = append(target.Generated, name)
			}
		}
		p.skipElement()
	}
	if !typed {
		target.Types = nil
	}
	p.leave(end)
}

// columnDefinition reads a column's name and its type as written.
func (p *Parser) columnDefinition() (ast.Name, string) {
	name := p.name()
	switch p.word {
	case "AS", "COMMENT", "OPTIONS", "NOT", "NULL", "DEFAULT", "PRIMARY", "ENCODE", "WITH", "MASKING":
		return name, ""
	}
	if !isName(p.kind) {
		return name, ""
	}
	start := p.pos()
	p.skipType()
	return name, p.scanner.Text[start:p.token(p.i-1).End]
}

func (p *Parser) startsConstraint() bool {
	switch next := p.peek(1); p.word {
	case "CONSTRAINT":
		return true
	case "PRIMARY", "FOREIGN":
		return next == "KEY"
	case "PERIOD", "WATERMARK":
		return next == "FOR"
	case "UNIQUE", "CHECK", "EXCLUDE", "FULLTEXT", "SPATIAL", "KEY", "INDEX", "PROJECTION":
		// KEY name (column) is an index, and key VARCHAR(10) a column.
		return next == "(" || next == "KEY" || next == "INDEX" || next == "USING" || next == "CLUSTERED" || next == "NONCLUSTERED" ||
			p.peek(2) == "(" && isName(p.peekKind(3)) && p.peek(3) != "MAX" && !p.has(dialect.Lambdas) ||
			p.peek(2) == "CLUSTERED" || p.peek(2) == "NONCLUSTERED" || p.has(dialect.ClickHouseSQL) && (p.word == "INDEX" || p.word == "PROJECTION")
	}
	return false
}

// skipLocking passes Teradata's LOCKING ROW FOR ACCESS.
func (p *Parser) skipLocking() bool {
	if p.word != "LOCKING" && p.word != "LOCK" {
		return false
	}
	for !p.atEnd() && !p.holdsQuery() || p.word == "TABLE" {
		switch p.word {
		case "INSERT", "INS", "UPDATE", "UPD", "DELETE", "DEL", "MERGE", "CREATE":
			return true
		}
		p.skip()
	}
	return true
}

// isGenerated reports whether the rest of a column's definition makes it take no value from an INSERT.
func (p *Parser) isGenerated() bool {
	for i := p.i; p.wordAt(i) != "," && p.token(i).Kind != scan.Close && p.token(i).Kind != scan.End; i = p.after(i) {
		switch p.wordAt(i) {
		case "IDENTITY", "AS", "MATERIALIZED", "ALIAS":
			return !p.has(dialect.FillsGenerated)
		}
	}
	return false
}
