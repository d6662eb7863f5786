package parse

import (
	"strings"

	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

// acceptTableWord passes TABLE or VIEW with the words that qualify it.
func (p *Parser) acceptTableWord() bool {
	for i := p.i; ; i++ {
		switch p.wordAt(i) {
		case "TABLE", "TABLES", "VIEW":
			if p.wordAt(i+1) == "FUNCTION" || p.wordAt(i+1) == "LOG" && p.wordAt(i+2) == "ON" {
				return false
			}
			p.seek(i + 1)
			p.acceptAll("IF", "EXISTS")
			p.accept("ONLY")
			return true
		case "MATERIALIZED", "EXTERNAL", "FOREIGN", "TEMPORARY", "TEMP", "DYNAMIC", "ICEBERG", "SNAPSHOT", "STREAMING", "ONLINE", "IGNORE":
		default:
			return false
		}
	}
}

func (p *Parser) targetList(s *ast.Statement) *ast.Statement {
	for ok := true; ok; ok = p.accept(",") {
		p.accept("ONLY")
		s.Targets = append(s.Targets, p.newTarget(p.tableName()))
		p.accept("*")
	}
	return s
}

func (p *Parser) drop() *ast.Statement {
	s := p.newStatement(ast.Drop)
	p.next()
	if !p.acceptTableWord() {
		p.next()
		p.acceptAll("IF", "EXISTS")
		p.skipStatement()
		return nil
	}
	// A table that is only dropped is no edge, so its name may stay unknown.
	reported := len(p.Problems)
	p.targetList(s)
	for i := range p.Problems[reported:] {
		p.Problems[reported+i].Tables = false
	}
	p.skipOptions()
	return s
}

// skipOptions passes the rest of a statement, unless that is another one without a semicolon between.
func (p *Parser) skipOptions() {
	for !p.atStatementEnd() && p.word != "SELECT" && p.word != "CREATE" && p.word != "INSERT" && (p.word != "END" || p.blocks == 0) {
		p.skip()
	}
}

func (p *Parser) truncate() *ast.Statement {
	s := p.newStatement(ast.Truncate)
	if p.next(); p.word == "DATABASE" || p.word == "CLUSTER" || p.word == "ALL" {
		p.recover(true, p.atStatementEnd)
		return nil
	}
	p.acceptTableWord()
	p.acceptAll("IF", "EXISTS")
	if p.targetList(s); p.word == "PARTITION" || p.at("WITH", "(", "PARTITIONS") {
		s.Kind = ast.Modify
	}
	p.skipOptions()
	return s
}

// rename reads RENAME TABLE a TO b, c TO d, and ClickHouse's EXCHANGE TABLES a AND b.
func (p *Parser) rename() *ast.Statement {
	s := p.newStatement(ast.Rename)
	if p.word == "EXCHANGE" {
		s.Kind = ast.Swap
	}
	p.next()
	if p.accept("OBJECT") {
		p.accept("::")
	} else if !p.acceptTableWord() && p.peek(1) != "TO" {
		p.skipStatement()
		return nil
	}
	for ok := true; ok; ok = p.accept(",") {
		s.Sources = append(s.Sources, p.tableName())
		p.acceptAny("TO", "AS", "AND")
		s.Targets = append(s.Targets, p.newTarget(p.tableName()))
	}
	p.skipOptions()
	return s
}

func (p *Parser) alter() *ast.Statement {
	start := p.i
	s := p.newStatement(ast.Alter)
	p.next()
	switch {
	case p.word == "PROCEDURE" || p.word == "PROC" || p.word == "FUNCTION" || p.word == "TRIGGER":
		if p.has(dialect.TransactSQL) {
			return p.routine()
		}
	case p.acceptAll("SESSION", "SET", "CURRENT_SCHEMA"):
		p.accept("=")
		return p.useOf(ast.UseSchema)
	case p.acceptTableWord():
		view := p.peek(-1) == "VIEW"
		target := p.newTarget(p.tableName())
		s.Targets = []*ast.Target{target}
		if view && (p.word == "AS" || p.word == "(" || p.word == "WITH") {
			p.seek(start)
			return p.create()
		}
		return p.alterTable(s, target)
	}
	for !p.atStatementEnd() || p.word == "SET" && !p.tokens[p.i].StartsLine {
		p.skip()
	}
	return nil
}

func (p *Parser) alterTable(s *ast.Statement, target *ast.Target) *ast.Statement {
	if p.acceptAll("ON", "CLUSTER") {
		p.name()
	}
	// The named table gives its rows to the one that follows.
	gives := func(kind ast.StatementKind) {
		s.Kind, s.Sources = kind, []ast.TableName{target.Table}
		target.Table = p.tableName()
	}
	takes := func(kind ast.StatementKind) { s.Kind, s.Sources = kind, append(s.Sources, p.tableName()) }
	switch {
	case p.acceptAll("RENAME", "TO"), p.acceptAll("RENAME", "AS"), p.word == "RENAME" && !p.ahead("TO") && p.peek(1) != "COLUMN" && p.accept("RENAME"):
		gives(ast.Rename)
		s.Repeats = !p.has(dialect.RenameMoves)
	case p.acceptAll("SET", "SCHEMA"):
		s.Kind, s.Sources = ast.Rename, []ast.TableName{target.Table}
		if moved := p.tableName(); moved.Parts != nil && target.Table.Parts != nil {
			target.Table.Parts = p.names.Append(moved.Parts, target.Table.Last())
		}
	case p.acceptAll("SWAP", "WITH"):
		takes(ast.Swap)
	case p.acceptAll("APPEND", "FROM"):
		takes(ast.Alter)
	case p.word == "UPDATE" || p.word == "DELETE": // ClickHouse's mutations
		if s.Kind = ast.Modify; !p.accept("DELETE") {
			p.next()
			target.Actions = []*ast.Action{{Sets: p.assignments()}}
		}
		p.modifyClauses(s)
	case p.acceptAll("MODIFY", "QUERY"):
		s.Kind, s.Query, target.Overwrites = ast.Create, p.query(), true
	case p.word == "SWITCH" || p.word == "MOVE" && p.ahead("TO", "TABLE"):
		for !p.atEnd() && !p.accept("TO") {
			p.skip()
		}
		p.accept("TABLE")
		gives(ast.Alter)
	case p.word == "EXCHANGE" && p.ahead("WITH", "TABLE"), p.has(dialect.ClickHouseSQL) && p.peek(1) == "PARTITION" && p.ahead("FROM"):
		for !p.atEnd() && !p.acceptAny("TABLE", "FROM") {
			p.skip()
		}
		takes(ast.Alter)
	case p.at("DROP", "COLUMN") || p.at("RENAME", "COLUMN"):
		p.changeColumns(target)
	case p.word == "ADD":
		p.addColumns(target)
	default:
		target.Reorders = p.word == "DROP" && p.peek(1) != "CONSTRAINT" && p.peek(1) != "PARTITION" || p.word == "RENAME" || p.word == "CHANGE" || p.word == "REPLACE"
		if p.acceptAny("DROP", "ALTER", "SET") {
			p.next()
			p.acceptAll("IF", "EXISTS")
		}
	}
	for p.skipOptions(); p.word == "SET" && !p.tokens[p.i].StartsLine; p.skipOptions() {
		p.next()
	}
	return s
}

func (p *Parser) changeColumns(target *ast.Target) {
	for ok := true; ok; ok = p.accept(",") {
		if !p.acceptAll("DROP", "COLUMN") && !p.acceptAll("RENAME", "COLUMN") && p.peekKind(1) != scan.End && p.peek(1) != "," {
			target.Reorders = true
			return
		}
		p.acceptAll("IF", "EXISTS")
		change := ast.Item{Expr: p.operand()}
		if p.accept("TO") {
			change.Alias = p.name()
		}
		target.Changes = append(target.Changes, change)
		p.acceptAny("CASCADE", "RESTRICT")
	}
}

func (p *Parser) addColumns(target *ast.Target) {
	for p.accept("ADD") || p.has(dialect.TransactSQL|dialect.SnowflakeSQL) && isName(p.kind) {
		p.acceptAny("COLUMN", "COLUMNS")
		p.acceptAll("IF", "NOT", "EXISTS")
		switch {
		case p.word == "(":
			p.columnDefinitions(&ast.Statement{}, target)
		case p.word != "PARTITION" && p.word != "DEFAULT" && isName(p.kind) && !p.startsConstraint():
			name, written := p.columnDefinition()
			target.Columns, target.Types = append(target.Columns, name), append(target.Types, written)
		}
		for !p.atStatementEnd() && p.word != "," {
			target.Reorders = target.Reorders || p.word == "AFTER" || p.word == "FIRST"
			p.skip()
		}
		if !p.accept(",") {
			return
		}
	}
	target.Reorders = true
}

// renameProcedure reads the arguments of T-SQL's sp_rename.
func (p *Parser) renameProcedure() *ast.Statement {
	s := p.newStatement(ast.Rename)
	var args []string
	for ok := true; ok; ok = p.accept(",") {
		if p.kind == scan.Variable && p.peek(1) == "=" {
			p.seek(p.i + 2)
		}
		if p.kind != scan.String && !isName(p.kind) {
			break
		}
		args = append(args, p.name().Text)
	}
	p.skipStatement()
	switch {
	case len(args) < 2:
		p.reportAt(s.Pos, ast.DynamicSQL, true, "a table's name is computed when the statement runs")
		return nil
	case len(args) > 2 && !strings.EqualFold(args[2], "object"):
		return nil
	}
	s.Sources, s.Repeats = []ast.TableName{p.nameInString(args[0], s.Pos)}, true
	s.Targets = []*ast.Target{p.newTarget(p.nameInString(args[1], s.Pos))}
	return s
}
