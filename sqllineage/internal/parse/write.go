package parse

import (
	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

func (p *Parser) newTarget(table ast.TableName) *ast.Target {
	target := p.targets.New()
	target.Table = table
	return target
}

func (p *Parser) startsWrite(i int) bool {
	word := p.wordAt(i)
	return (word == "INSERT" || word == "UPDATE" || word == "DELETE" || word == "MERGE") && p.wordAt(i+1) != "(" && p.wordAt(i+1) != "."
}

// write reads INSERT, UPDATE, DELETE or MERGE, or returns nil.
func (p *Parser) write() *ast.Statement {
	var s *ast.Statement
	switch p.word {
	case "INSERT", "INS", "REPLACE", "UPSERT":
		s = p.insert()
	case "UPDATE", "UPD":
		s = p.update()
	case "DELETE", "DEL":
		s = p.delete()
	case "MERGE":
		s = p.merge()
	default:
		return nil
	}
	p.returning(s)
	if p.acceptAll("LOG", "ERRORS") || p.acceptAll("LOGGING", "ERRORS") || p.accept("OPTION") || p.accept("SETTINGS") {
		p.skipStatement()
	}
	return s
}

func (p *Parser) skipWriteModifiers() {
	for p.next(); p.peek(1) != "." && (p.acceptAny("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE") || p.top()); {
	}
	if p.word == "OR" {
		p.seek(p.i + 2)
	}
}

// returning reads RETURNING or T-SQL's OUTPUT.
func (p *Parser) returning(s *ast.Statement) {
	for p.accept("RETURNING") || p.acceptAll("THEN", "RETURN") || p.has(dialect.TransactSQL) && p.accept("OUTPUT") ||
		p.has(dialect.OracleSQL) && p.accept("RETURN") {
		var items []ast.Item
		for ok := true; ok; ok = p.accept(",") {
			item := ast.Item{Expr: p.expr()}
			if p.accept("AS") || p.startsTableAlias() && p.word != "DEFAULT" && p.word != "BULK" {
				item.Alias = p.name()
			}
			items = p.items.Append(items, item)
		}
		if s.OutputInto == nil {
			s.Returning = items
		}
		p.acceptAll("BULK", "COLLECT")
		switch {
		case !p.accept("INTO"):
		case p.has(dialect.TransactSQL):
			if s.OutputInto = p.newTarget(p.tableName()); p.word == "(" {
				s.OutputInto.Columns = p.nameList()
			}
		default:
			p.accept("STRICT")
			p.exprList()
		}
	}
}

func (p *Parser) insert() *ast.Statement {
	s := p.newStatement(ast.Insert)
	p.skipWriteModifiers()
	overwrites := p.accept("OVERWRITE")
	if next := p.peek(1); (p.word == "ALL" || p.word == "FIRST") && (next == "INTO" || next == "WHEN") || p.word == "WHEN" {
		p.conditionalInsert(s, overwrites)
		return s
	}
	target := p.insertTarget(overwrites)
	s.Targets = []*ast.Target{target}
	p.returning(s)
	switch {
	case p.acceptAll("DEFAULT", "VALUES"):
	case p.word == "FORMAT":
		p.skipStatement()
	case p.acceptAll("FROM", "INFILE"):
		s.Query, target.ByName = p.selectAll(p.tableFrom(p.location())), true
		p.skipStatement()
	case p.accept("SET"):
		target.Actions = []*ast.Action{{Sets: p.assignments()}}
	case p.word == "EXEC" || p.word == "EXECUTE":
		// The call is the next statement.
	case p.atEnd() && p.has(dialect.InsertsBareValues):
	case p.word == "VALUES" && p.peekKind(1) == scan.End && p.has(dialect.ClickHouseSQL):
		p.next()
	default:
		s.Query = p.query()
	}
	if p.accept("AS") { // MySQL names the new row
		target.RowAlias = p.name()
		p.skipBrackets()
	}
	p.upsert(target)
	return s
}

// insertTarget reads from INTO up to the rows.
func (p *Parser) insertTarget(overwrites bool) *ast.Target {
	p.accept("INTO")
	if p.word == "TABLE" && p.peek(1) != "(" && p.peek(1) != "." {
		p.next()
	}
	var target *ast.Target
	switch {
	case p.acceptAll("LOCAL", "DIRECTORY") || p.word == "DIRECTORY" && overwrites && p.accept("DIRECTORY"):
		target = p.newTarget(p.directory())
	case p.word == "FUNCTION" && p.peek(2) == "(" && p.has(dialect.ClickHouseSQL):
		p.next()
		target = p.newTarget(p.fromPrimary().Table)
	case p.word == "(" || p.word == "OPENQUERY" || p.word == "OPENROWSET":
		p.report(ast.Syntax, true, "the target is not a named table")
		p.acceptAny("OPENQUERY", "OPENROWSET")
		p.skip()
		target = p.newTarget(ast.TableName{})
	default:
		target = p.newTarget(p.tableName())
	}
	target.Overwrites = overwrites
	for p.insertOption(target) {
	}
	return target
}

// directory reads the path of INSERT OVERWRITE DIRECTORY, and passes the format.
func (p *Parser) directory() (table ast.TableName) {
	if p.kind == scan.String {
		table = p.location()
	}
	for !p.atEnd() && !p.holdsQuery() || p.at("WITH", "SERDEPROPERTIES") {
		if p.word == "OPTIONS" && table.Location == "" {
			p.next()
			table = p.optionLocation("PATH")
		} else {
			p.skip()
		}
	}
	return table
}

func (p *Parser) insertOption(target *ast.Target) bool {
	switch {
	case p.word == "(" && !p.holdsQuery():
		if p.has(dialect.InsertsBareValues) && p.token(p.after(p.i)).Kind == scan.End {
			p.skimBrackets()
		} else if p.peek(1) == "*" {
			p.skip()
		} else {
			target.Columns = p.nameList()
		}
	case p.word == "PARTITION" && p.peek(1) == "(":
		p.next()
		p.partitions(target)
	case p.word == "WITH" && p.peek(1) == "(" && !p.has(dialect.ValueFirstWith):
		p.seek(p.after(p.i + 1))
	case p.acceptAll("BY", "NAME"):
		target.ByName = true
	case p.acceptAll("BY", "POSITION"), p.acceptAll("IF", "NOT", "EXISTS"), p.acceptAll("WITH", "SCHEMA", "EVOLUTION"):
	case p.acceptAll("PARTITION", "BY"):
		p.exprList()
	case p.word == "OVERRIDING":
		p.seek(p.i + 3)
	case p.acceptAll("REPLACE", "WHERE"), p.acceptAll("REPLACE", "USING"), p.acceptAll("REPLACE", "ON"):
		p.salvage(p.expr())
	case p.word == "SETTINGS" && p.peek(2) == "=":
		p.next()
		p.assignments()
	case target.Alias.Text == "" && target.Columns == nil && (p.accept("AS") && !p.holdsQuery() || p.startsInsertAlias()):
		target.Alias = p.name()
	default:
		return false
	}
	return true
}

func (p *Parser) startsInsertAlias() bool {
	switch p.word {
	case "VALUE", "DEFAULT", "TABLE", "SEL", "FORMAT", "PIVOT", "UNPIVOT", "OUTPUT":
		return false
	}
	return p.startsTableAlias()
}

func (p *Parser) partitions(target *ast.Target) {
	if !p.has(dialect.HiveSQL) {
		p.skip()
		return
	}
	end := p.enter()
	for !p.atEnd() {
		if name := p.name(); p.word == "=" {
			target.Static = p.names.Append(target.Static, name)
		} else {
			target.Partitions = p.names.Append(target.Partitions, name)
		}
		p.skipElement()
	}
	p.leave(end)
}

// conditionalInsert reads INSERT ALL and INSERT FIRST.
func (p *Parser) conditionalInsert(s *ast.Statement, overwrites bool) {
	p.acceptAny("ALL", "FIRST")
	var when *ast.Expr
	for {
		switch {
		case p.accept("WHEN"):
			when = p.expr()
			p.accept("THEN")
		case p.accept("ELSE"):
		case p.word == "INTO":
			target := p.insertTarget(overwrites)
			if target.When = when; p.accept("VALUES") {
				row, _ := p.row()
				target.Values = append([]*ast.Expr{}, row...)
			}
			s.Targets = append(s.Targets, target)
		default:
			s.Query = p.query()
			return
		}
	}
}

// multiInsert reads the inserts that follow Hive's leading FROM.
func (p *Parser) multiInsert(from []*ast.From) *ast.Statement {
	s := p.newStatement(ast.Insert)
	for p.accept("INSERT") {
		target := p.insertTarget(p.accept("OVERWRITE"))
		target.Query = p.newQuery()
		if p.word != "SELECT" && p.word != "MAP" && p.word != "REDUCE" {
			p.unexpected(true)
			break
		}
		target.Query.Select = p.selectQuery(from[:len(from):len(from)])
		if p.at("LATERAL", "VIEW") {
			target.Query.Select.From = p.joins(target.Query.Select.From)
			p.clauses(target.Query.Select)
		}
		s.Targets = append(s.Targets, target)
	}
	return s
}

func (p *Parser) upsert(target *ast.Target) {
	for {
		if p.acceptAll("ON", "CONFLICT") {
			p.skim(func() bool { return p.word == "DO" })
			if p.acceptAll("DO", "NOTHING") {
				continue
			}
			p.acceptAll("DO", "UPDATE", "SET")
		} else if !p.acceptAll("ON", "DUPLICATE", "KEY", "UPDATE") {
			return
		}
		action := &ast.Action{Sets: p.assignments()}
		if p.accept("WHERE") {
			action.When = p.expr()
		}
		target.Actions = append(target.Actions, action)
	}
}

func (p *Parser) assignments() (sets []ast.Assignment) {
	for ok := true; ok; ok = p.accept(",") {
		var set ast.Assignment
		if p.kind == scan.Word && p.peek(1) == "=" { // the name may be a keyword
			column := p.newExpr(ast.Column, ast.Identity)
			column.Path = p.names.Append(nil, p.name())
			set.Columns = p.exprLists.Append(nil, column)
		} else if column := p.operand(); column != nil && column.Kind == ast.Tuple {
			set.Columns = column.Args
		} else {
			set.Columns = p.exprLists.Append(nil, column)
		}
		if p.kind == scan.Operator || p.word == ":=" {
			compound := len(p.word) == 2 && p.word != ":="
			p.next()
			if len(set.Columns) > 1 {
				p.accept("ROW")
			}
			if set.Value = p.expr(); compound {
				set.Value = p.operation(ast.Transformation, p.add(p.add(nil, set.Columns[0]), set.Value))
			}
		}
		sets = append(sets, set)
	}
	return sets
}
