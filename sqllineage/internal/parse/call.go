package parse

import (
	"strings"

	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

// call reads a function call from the last part of its name, which began at token first.
func (p *Parser) call(first int) *ast.Expr {
	function, qualified := p.word, first < p.i
	if p.kind == scan.QuotedName { // Presto writes "sum"(x)
		function = function[1 : len(function)-1]
	}
	name := p.functionName()
	if p.word != "(" {
		return nil
	}
	switch function {
	case "STRUCT", "STRUCT_PACK":
		return p.structCall()
	case "COLUMNS":
		e := p.newExpr(ast.Opaque, ast.Identity)
		for p.skip(); p.acceptAny("APPLY", "EXCEPT", "REPLACE"); {
			p.skip()
		}
		return e
	case "EXISTS":
		if p.startsQuery(p.i + 1) {
			e := p.newExpr(ast.Exists, ast.Conditional)
			e.Query = p.bracketedQuery()
			return e
		}
	case "VALUES", "VALUE": // MySQL's name for the row that an upsert could not insert
		if p.has(dialect.MySQL) && p.peek(2) == ")" {
			e := p.newExpr(ast.Column, ast.Identity)
			e.Path = append([]ast.Name{ast.Excluded}, p.nameList()...)
			return e
		}
	}
	end := p.enter()
	var args []*ast.Expr
	var named *ast.Expr
	if function == "NAMED_STRUCT" {
		args = p.add(nil, p.namedStruct())
	} else {
		args, named = p.arguments(function)
	}
	p.leave(end)
	if p.word == "(" && (p.has(dialect.ClickHouseSQL) || function == "IDENTIFIER") { // quantile(0.9)(x)
		args = p.add(args, p.bracketed())
	}
	e := p.callSuffixes(args, function)
	switch {
	case e == nil:
	case (function == "CAST" || function == "TRY_CAST" || function == "SAFE_CAST") && named != nil && (named.Kind == ast.Column || named.Named):
		e.Named, e.Path = true, named.Path[len(named.Path)-1:]
	case p.has(dialect.PostgresSQL) || isGenerator(function) && !qualified:
		e.Named, e.Path = true, p.names.Append(nil, name)
	}
	return e
}

// functionName reads the name of a function, and notes one that may read tables of its own.
func (p *Parser) functionName() ast.Name {
	switch p.word {
	case "DBLINK", "DBLINK_EXEC", "OPENQUERY", "OPENDATASOURCE", "EXTERNAL_QUERY", "QUERY_TO_XML", "RESULT_SCAN", "TO_QUERY",
		"POSTGRES_QUERY", "MYSQL_QUERY", "SQLITE_QUERY", "REMOTE_QUERY", "SEMANTIC_VIEW":
		p.report(ast.DynamicSQL, true, p.word+" reads tables that the statement does not name")
	}
	name := p.name()
	if p.NoteCalls {
		p.Called = append(p.Called, name)
	}
	return name
}

func (p *Parser) namedStruct() *ast.Expr {
	e := p.newExpr(ast.Struct, ast.Transformation)
	for ok := !p.atEnd(); ok; ok = p.accept(",") {
		var item ast.Item
		if p.kind == scan.String && p.peek(1) == "," {
			item.Alias = p.name()
			p.next()
		}
		item.Expr = p.expr()
		e.Items = p.items.Append(e.Items, item)
	}
	return e
}

// arguments reads what stands between a call's brackets, and also returns the first argument.
func (p *Parser) arguments(function string) (args []*ast.Expr, first *ast.Expr) {
	if p.startsQuery(p.i) && p.word != "FROM" && p.word != "VALUES" && p.word != "TABLE" {
		args = p.add(nil, p.subquery())
	}
	for index := 0; !p.atEnd(); index++ {
		start := p.i
		if !p.skipKeywordArgument(function, index) {
			e := p.argument(function, index)
			if index == 0 {
				first = e
			}
			if isCondition(function, index, p.word == ",") {
				e = p.used(ast.Conditional, e)
			}
			args = p.add(args, e)
		}
		for p.word != "," && !p.atEnd() {
			at := p.i
			if args = p.add(args, p.argumentTail(function)); p.i == at {
				p.recover(false, func() bool { return p.word == "," })
			}
		}
		if !p.accept(",") && p.i == start {
			break
		}
	}
	return args, first
}

func isCondition(function string, index int, more bool) bool {
	switch function {
	case "IF", "IFF", "IIF":
		return index == 0
	case "MULTIIF":
		return index%2 == 0 && more
	}
	return false
}

// skipKeywordArgument passes an argument that looks like a column but is a
// date part, a type or an option.
func (p *Parser) skipKeywordArgument(function string, index int) bool {
	if p.kind != scan.Word && p.kind != scan.QuotedName {
		return false
	}
	next, keyword := p.peek(1), false
	switch function {
	case "CONVERT", "TRY_CONVERT":
		if (index == 0) == p.has(dialect.TypeFirstConvert) && index < 2 {
			p.skipType()
			p.accept("INTEGER")
			return true
		}
	case "EXTRACT":
		if index == 0 && (p.wordAt(p.after(p.i+1)) == "FROM" && next == "(") {
			p.seek(p.after(p.i + 1))
			return true
		}
		keyword = index == 0 && (next == "FROM" || next == "," && isDatePart(p.word))
	case "DATEADD", "DATEDIFF", "DATEDIFF_BIG", "TIMESTAMPADD", "TIMESTAMPDIFF", "TIMEADD", "TIMEDIFF", "DATE_ADD", "DATE_SUB", "DATE_DIFF",
		"TIMESTAMP_DIFF", "DATETIME_DIFF", "TIME_DIFF", "DATE_BUCKET":
		keyword = isDatePart(p.word) && (index == 0 && next == "," && !p.has(dialect.TrailingDateParts) && p.countArguments() > 2 ||
			index == 2 && p.has(dialect.TrailingDateParts))
	case "DATEPART", "DATENAME", "DATETRUNC", "DATE_PART", "PGDATE_PART", "DATE_TRUNC", "TIMESTAMP_TRUNC", "DATETIME_TRUNC", "TIME_TRUNC", "LAST_DAY":
		keyword = isDatePart(p.word) && (index == 0 && next == "," && function != "LAST_DAY" && p.has(dialect.LeadingDateParts) ||
			index == 1 && (function == "LAST_DAY" || p.has(dialect.TrailingDateParts)))
	case "NORMALIZE", "NORMALIZE_AND_CASEFOLD":
		keyword = index == 1
	case "GET_FORMAT", "IDENTITY":
		keyword = index == 0
	case "XMLELEMENT", "XMLPI":
		if keyword = index == 0; keyword && next != "," && next != ")" {
			p.accept("NAME")
		}
	}
	if keyword {
		p.next()
		p.skipBrackets()
	}
	return keyword
}

// countArguments counts those that are left, up to three.
func (p *Parser) countArguments() int {
	count := 1
	for i := p.i; count < 3 && p.token(i).Kind != scan.Close && p.token(i).Kind != scan.End; i = p.after(i) {
		if p.wordAt(i) == "," {
			count++
		}
	}
	return count
}

func (p *Parser) argument(function string, index int) *ast.Expr {
	p.accept("VARIADIC")
	if next := p.peek(1); next == "=>" || next == ":=" || p.kind == scan.String && next == ":" {
		p.seek(p.i + 2)
	}
	if p.kind == scan.Word && p.peekKind(1) != scan.Punctuation && p.peekKind(1) != scan.Close {
		switch p.word {
		case "DISTINCT", "ALL", "UNIQUE", "LEADING", "TRAILING", "BOTH":
			p.next()
		case "KEY", "DOCUMENT", "CONTENT":
			if strings.HasPrefix(function, "JSON_OBJECT") && p.peek(1) != "VALUE" || strings.HasPrefix(function, "XML") {
				p.next()
			}
		case "MODEL":
			if isName(p.peekKind(1)) && p.has(dialect.GoogleSQL) {
				p.next()
				p.tableName()
				return nil
			}
		case "TABLE", "ON":
			return p.tableArgument()
		}
	}
	switch {
	case p.word == "FROM" || p.word == "ORDER" && p.peek(1) == "BY" || p.atEnd():
		return nil
	case p.word == "*" && (function == "COUNT" || function == "COUNT_BIG"):
		p.next()
		return nil
	case p.word == "SELECT":
		return p.subquery()
	case p.startsLambda(function, index):
		return p.lambda()
	}
	e := p.expr()
	if e != nil && e.Kind == ast.Star && function == "COUNT" {
		return nil
	}
	return e
}

// tableArgument reads TABLE t, TABLE(t) or Teradata's ON t, as passed to a table function.
func (p *Parser) tableArgument() *ast.Expr {
	p.next()
	e := p.newExpr(ast.Subquery, ast.Identity)
	if p.word == "(" && p.startsQuery(p.i+1) {
		return p.bracketed()
	}
	if p.word == "(" {
		end := p.enter()
		e.Query = p.selectAll(p.fromItem())
		p.leave(end)
	} else {
		e.Query = p.selectAll(p.tableFrom(p.tableName()))
	}
	return e
}

func (p *Parser) startsLambda(function string, index int) bool {
	if !p.has(dialect.Lambdas) {
		return false
	}
	if p.word == "LAMBDA" && isName(p.peekKind(1)) {
		return true
	}
	arrow := p.after(p.i)
	if p.kind == scan.Word && p.token(arrow).Kind == scan.Word && p.has(dialect.SnowflakeSQL) { // x INT -> x
		arrow++
	}
	if p.wordAt(arrow) != "->" || !isName(p.kind) && p.word != "(" {
		return false
	}
	// DuckDB writes a JSON path with the same arrow.
	body := p.token(arrow + 1).Kind
	return !p.has(dialect.MethodCalls) || body != scan.String && body != scan.Number || index > 0 && strings.HasPrefix(function, "LIST_")
}

func (p *Parser) lambda() *ast.Expr {
	e := p.newExpr(ast.Lambda, ast.Transformation)
	if p.word == "LAMBDA" && p.peek(1) != "->" {
		for p.next(); isName(p.kind); p.accept(",") {
			e.Path = p.names.Append(e.Path, p.name())
		}
		p.accept(":")
	} else {
		e.Path = p.namesOrList()
		if !p.accept("->") {
			p.seek(p.i + 2)
		}
	}
	e.Args = p.add(nil, p.expr())
	return e
}

// argumentTail reads one of the phrases that SQL puts between a call's arguments.
func (p *Parser) argumentTail(function string) *ast.Expr {
	if p.word == "ON" && p.has(dialect.TeradataSQL) {
		return p.tableArgument()
	}
	switch p.word {
	case "AS", "RETURNING", "RETURNS", "USING", "DIMENSION", "HASH", "LOCAL":
		p.next()
		for !p.atEnd() && p.word != "," && p.word != "COLUMNS" && (p.word != "ON" || !p.has(dialect.TeradataSQL)) {
			if p.word == "<" {
				p.skipAngles()
			} else {
				p.skip()
			}
		}
	case "FOR":
		p.next()
		if function == "" { // [f(x) FOR x IN list]
			return p.comprehension()
		}
		return p.expr()
	case "FROM", "PLACING", "SEPARATOR", "VALUE", ":", "PASSING", "DEFAULT", "LIMIT", "IF", "SIMILAR":
		p.next()
		_ = p.acceptAll("BY", "VALUE") || p.acceptAll("BY", "REF")
		return p.expr()
	case "ORDER", "PARTITION":
		p.next()
		if p.accept("BY"); p.accept("ANY") {
			return nil
		}
		return p.operation(ast.Sort, p.sortKeys())
	case "HAVING":
		p.seek(p.i + 2)
		return p.used(ast.Filter, p.expr())
	case "WHERE":
		p.next()
		return p.used(ast.Filter, p.expr())
	case "IGNORE", "RESPECT", "ON", "NULL", "ABSENT", "ERROR", "WITH", "WITHOUT", "FORMAT", "EMPTY", "KEEP", "OMIT", "PRETTY", "TRUE",
		"FALSE", "UNKNOWN", "WELLFORMED", "PRESERVE", "STRIP", "STRICT", "TRUNCATE", "IN":
		for p.next(); !p.atEnd() && p.word != "," && p.word != "ORDER" && p.word != "COLUMNS"; {
			p.skip()
		}
	}
	return nil
}

// comprehension reads `x IN list`. The variable is passed on as a Lambda without a body.
func (p *Parser) comprehension() *ast.Expr {
	variable := p.newExpr(ast.Lambda, ast.Transformation)
	for ; isName(p.kind) && p.word != "IN"; p.accept(",") {
		variable.Path = p.names.Append(variable.Path, p.name())
	}
	p.accept("IN")
	variable.Index, variable.Args = 1, p.add(nil, p.expr())
	return variable
}
