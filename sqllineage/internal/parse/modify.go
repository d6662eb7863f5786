package parse

import (
	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

// changedTable reads the target of UPDATE, DELETE or MERGE. A target that is a
// query or a join is left in the statement's From, and the target has no name.
func (p *Parser) changedTable(s *ast.Statement) *ast.Target {
	from := p.fromItem()
	target := p.newTarget(from.Table)
	target.Alias = from.Alias
	s.Targets = append(s.Targets, target)
	if from.Function != nil {
		p.unexpected(true)
	}
	if from.Query != nil || from.Group != nil || p.word == "," || p.joinEnd() > 0 {
		*target = ast.Target{}
		s.From = p.joins([]*ast.From{from})
		s.Joined = true
	}
	return target
}

func (p *Parser) update() *ast.Statement {
	s := p.newStatement(ast.Modify)
	p.skipWriteModifiers()
	target := p.changedTable(s)
	if p.accept("FROM") { // Teradata
		s.From = append(s.From, p.fromList()...)
	}
	if p.accept("SET") {
		target.Actions = []*ast.Action{{Sets: p.assignments()}}
	} else {
		p.unexpected(true)
	}
	s.AllRows = p.kind == scan.End && !p.branched && p.wordAt(0) == "UPDATE" && p.wordAt(1) != "TOP"
	p.modifyClauses(s)
	if p.has(dialect.TeradataSQL) && p.word == "ELSE" {
		p.skipStatement() // ELSE INSERT, which must name the same table
	}
	return s
}

func (p *Parser) modifyClauses(s *ast.Statement) {
	p.returning(s)
	if p.acceptAll("WHERE", "CURRENT", "OF") {
		p.name()
	}
	var tail ast.Select
	p.clauses(&tail)
	s.From, s.Clauses = append(s.From, tail.From...), tail.Clauses
	p.accept("ALL")
}

func (p *Parser) delete() *ast.Statement {
	s := p.newStatement(ast.Modify)
	p.skipWriteModifiers()
	leadingFrom := p.accept("FROM")
	for ok := true; ok; ok = p.accept(",") {
		if p.word == "(" || p.word == "ONLY" || p.has(dialect.ClickHouseSQL) {
			p.changedTable(s)
			break
		}
		from := p.froms.New()
		if p.peek(1) == "." && p.peek(2) == "*" {
			from.Table = ast.TableName{Pos: p.pos(), Parts: p.names.Append(nil, p.name())}
			p.seek(p.i + 2)
		} else if from.Table = p.tableName(); p.word != "ALL" {
			p.accept("*")
			p.fromSuffixes(from)
		}
		target := p.newTarget(from.Table)
		target.Alias = from.Alias
		s.Targets = append(s.Targets, target)
	}
	if p.acceptAll("ON", "CLUSTER") {
		p.name()
	}
	p.returning(s)
	switch {
	case p.accept("USING"):
		s.From, s.Repeats = p.fromList(), p.has(dialect.MySQL)
	case p.word == "FROM":
		s.Repeats = true
	case p.joinEnd() > 0:
		s.From = p.joins([]*ast.From{p.tableFrom(s.Targets[0].Table)})
		s.From[0].Alias, s.Repeats = s.Targets[0].Alias, true
	case leadingFrom: // Teradata's DELETE FROM t, other WHERE ...
		for _, other := range s.Targets[1:] {
			from := p.tableFrom(other.Table)
			from.Alias = other.Alias
			s.From = append(s.From, from)
		}
		s.Targets = s.Targets[:1]
	}
	p.modifyClauses(s)
	return s
}

func (p *Parser) merge() *ast.Statement {
	s := p.newStatement(ast.Modify)
	s.Merges = true
	p.skipWriteModifiers()
	p.acceptAll("WITH", "SCHEMA", "EVOLUTION")
	p.accept("INTO")
	target := p.changedTable(s)
	if !p.accept("USING") {
		p.unexpected(true)
		return s
	}
	source := p.fromItem()
	s.From = append(s.From, source)
	for p.joinEnd() > 0 {
		var join ast.From
		p.joinOperator(&join)
		from := p.fromItem()
		p.joinCondition(from)
		s.From = append(s.From, from)
	}
	if p.accept("ON") {
		s.Clauses = p.add(s.Clauses, p.used(ast.Join, p.expr()))
	} else if p.accept("USING") {
		p.skipBrackets()
	}
	for p.accept("WHEN") {
		target.Actions = append(target.Actions, p.mergeAction())
	}
	if p.acceptAll("REMOVE", "DUPLICATES") { // Redshift copies whole rows
		target.Actions = append(target.Actions, &ast.Action{Inserts: true, Star: p.newExpr(ast.Star, ast.Identity)})
	}
	return s
}

func (p *Parser) mergeAction() *ast.Action {
	action := &ast.Action{}
	for p.acceptAny("NOT", "MATCHED", "BY", "SOURCE", "TARGET") {
	}
	var conditions []*ast.Expr
	if p.accept("AND") {
		conditions = p.add(conditions, p.expr())
	}
	p.accept("THEN")
	switch {
	case p.acceptAny("UPDATE", "UPD"):
		if p.accept("SET"); !p.wholeRow(action) {
			action.Sets = p.assignments()
		}
	case p.acceptAny("INSERT", "INS"):
		p.mergeInsert(action)
	case p.accept("DELETE"), p.acceptAll("DO", "NOTHING"):
	default:
		p.recover(false, func() bool { return p.word == "WHEN" })
	}
	for p.accept("WHERE") || p.acceptAll("DELETE", "WHERE") {
		conditions = p.add(conditions, p.expr())
	}
	action.When = p.operation(ast.Filter, conditions)
	return action
}

// wholeRow reads the forms that copy each column of the source to the one of its name.
func (p *Parser) wholeRow(action *ast.Action) bool {
	switch {
	case p.word == "*":
		action.Star = p.star(nil)
	case p.acceptAll("ALL", "BY", "NAME"), p.acceptAll("BY", "NAME"), p.word == "WHEN", p.kind == scan.End:
		action.Star = p.newExpr(ast.Star, ast.Identity)
	}
	return action.Star != nil
}

func (p *Parser) mergeInsert(action *ast.Action) {
	if p.wholeRow(action) || p.acceptAll("DEFAULT", "VALUES") {
		return
	}
	action.Inserts = true
	if next := p.wordAt(p.after(p.i)); p.word == "(" && (next == "VALUES" || next == "ROW" || next == "OVERRIDING") {
		action.Columns = p.nameList()
	}
	if p.word == "OVERRIDING" {
		p.seek(p.i + 3)
	}
	if p.accept("ROW") {
		action.Star = p.newExpr(ast.Star, ast.Identity)
		return
	}
	p.accept("VALUES")
	action.Values, _ = p.row()
}
