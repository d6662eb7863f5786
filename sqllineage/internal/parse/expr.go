package parse

import (
	"strconv"
	"strings"

	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

func (p *Parser) newExpr(kind ast.ExprKind, use ast.Use) *ast.Expr {
	e := p.exprs.New()
	e.Kind, e.Use, e.Pos = kind, use, p.pos()
	return e
}

// add appends an expression unless it is a constant.
func (p *Parser) add(list []*ast.Expr, e *ast.Expr) []*ast.Expr {
	if e == nil {
		return list
	}
	return p.exprLists.Append(list, e)
}

func (p *Parser) operation(use ast.Use, args []*ast.Expr) *ast.Expr {
	if len(args) == 0 {
		return nil
	}
	e := p.newExpr(ast.Operation, use)
	e.Args = args
	return e
}

func (p *Parser) used(use ast.Use, e *ast.Expr) *ast.Expr { return p.operation(use, p.add(nil, e)) }

// expr reads operands joined by operators. Which binds tighter changes no lineage.
func (p *Parser) expr() *ast.Expr {
	if !p.descend() {
		return nil
	}
	e := p.operand()
	if more, found := p.operator(); found {
		args := p.add(nil, e)
		for ; found; more, found = p.operator() {
			if more && p.has(dialect.InTables) && p.peek(-1) == "IN" && isName(p.kind) && !p.startsTableFunction() {
				args = p.add(args, p.inTable())
			} else if more {
				args = p.add(args, p.operand())
			}
		}
		e = p.operation(ast.Transformation, args)
	}
	if p.kind == scan.Placeholder && p.has(dialect.ClickHouseSQL) && p.accept("?") {
		args := p.add(p.add(nil, p.used(ast.Conditional, e)), p.expr())
		p.accept(":")
		e = p.operation(ast.Transformation, p.add(args, p.expr()))
	}
	p.depth--
	return e
}

// inTable reads the t of x IN t, which may also be the alias of a list.
func (p *Parser) inTable() *ast.Expr {
	e, table := p.newExpr(ast.Subquery, ast.Identity), p.tableName()
	e.Path, e.Query = table.Parts, p.selectAll(p.tableFrom(table))
	return e
}

func (p *Parser) exprList() (list []*ast.Expr) {
	for ok := true; ok; ok = p.accept(",") {
		list = p.add(list, p.expr())
	}
	return list
}

// operand reads a value with its prefixes and suffixes.
func (p *Parser) operand() *ast.Expr {
	changed := false
	for p.kind == scan.Operator && p.word != "*" || p.kind == scan.Word && p.isPrefixWord() {
		changed = true
		p.next()
	}
	e := p.primary()
	for p.kind == scan.Punctuation && p.word != "," || p.kind == scan.Open {
		longer, ok := p.suffix(e)
		if !ok {
			break
		}
		e = longer
	}
	if changed {
		return p.used(ast.Transformation, e)
	}
	return e
}

func (p *Parser) isPrefixWord() bool {
	switch p.word {
	case "NOT":
		return true
	case "PRIOR", "CONNECT_BY_ROOT", "BINARY", "RUNNING", "FINAL", "APPROXIMATE":
		return (isName(p.peekKind(1)) || p.peekKind(1) == scan.String) && p.operandFollows()
	}
	return false
}

// suffix reads a cast, subscript, field or path after e.
func (p *Parser) suffix(e *ast.Expr) (*ast.Expr, bool) {
	switch p.word {
	case "::":
		p.next()
		if p.peek(1) == "(" && p.has(dialect.TransactSQL) { // geography::Point(a, b)
			return p.call(p.i), true
		}
		p.skipType()
		return p.cast(e), true
	case "[":
		end := p.enter()
		args := p.add(nil, e)
		for !p.atEnd() && p.i < end {
			if at := p.i; !p.acceptAny(":", "::", ",", "*") {
				if args = p.add(args, p.expr()); p.i == at {
					break
				}
			}
		}
		p.leave(end)
		return p.collection(ast.Transformation, args), true
	case ".":
		return p.field(e), true
	case ":":
		if !p.has(dialect.ColonPaths) || !isName(p.peekKind(1)) && p.peek(1) != "[" {
			return nil, false
		}
		p.next()
		if e = p.used(ast.Transformation, e); p.word != "[" {
			if name := p.name(); e != nil && p.has(dialect.SparkSQL) {
				e.Named, e.Path = true, p.names.Append(nil, name)
			}
		}
		return e, true
	case "(":
		if p.peek(1) == "+" && p.peek(2) == ")" { // Oracle's outer join
			p.skip()
			return e, true
		}
		if p.has(dialect.TeradataSQL) && isAttribute(p.peek(1)) {
			p.skip()
			return p.cast(e), true
		}
	}
	return nil, false
}

// isAttribute recognises Teradata's cast, as in amount (DECIMAL(9,2), FORMAT '9.99').
func isAttribute(word string) bool {
	switch word {
	case "FORMAT", "TITLE", "NAMED", "DATE", "INTEGER", "INT", "SMALLINT", "BIGINT", "BYTEINT", "DECIMAL", "FLOAT", "CHAR", "VARCHAR",
		"TIMESTAMP", "CASESPECIFIC", "CS", "NOT", "UPPERCASE":
		return true
	}
	return false
}

// cast keeps the name of a column, as PostgreSQL does.
func (p *Parser) cast(e *ast.Expr) *ast.Expr {
	cast := p.used(ast.Transformation, e)
	if e != nil && (e.Kind == ast.Column || e.Named) {
		cast.Named, cast.Path = true, e.Path[len(e.Path)-1:]
	}
	return cast
}

func (p *Parser) collection(use ast.Use, args []*ast.Expr) *ast.Expr {
	e := p.operation(use, args)
	if e != nil {
		e.Kind = ast.Collection
	}
	return e
}

func (p *Parser) field(of *ast.Expr) *ast.Expr {
	p.next()
	switch {
	case p.word == "*":
		e := p.star(nil)
		e.Args = p.exprLists.Append(nil, of)
		return e
	case p.peek(1) == "(" && isName(p.kind):
		return p.operation(ast.Transformation, p.add(p.add(nil, of), p.call(p.i)))
	case p.word == "[":
		return of
	case p.acceptAny(":", "^"): // ClickHouse's typed and nested JSON paths
	}
	e := p.newExpr(ast.Field, ast.Transformation)
	e.Args, e.Path = p.exprLists.Append(nil, of), p.names.Append(nil, p.name())
	return e
}

func (p *Parser) primary() *ast.Expr {
	switch p.kind {
	case scan.Word:
		return p.wordOperand()
	case scan.QuotedName:
		return p.reference()
	case scan.String:
		for p.next(); p.kind == scan.String && !p.has(dialect.EqualsAliases); {
			p.next()
		}
		p.skipUnits()
	case scan.Number:
		p.next()
		p.skipUnits()
	case scan.Placeholder:
		if index, err := strconv.Atoi(p.word[1:]); err == nil && p.word[0] == '$' && p.has(dialect.SnowflakeSQL) {
			return p.ordinal(index)
		}
		p.next()
	case scan.Variable, scan.Stage:
		p.next()
	case scan.Template:
		if p.peek(1) == "." || p.peek(1) == "(" {
			return p.reference()
		}
		if p.standsForSQL() {
			p.reportUnresolved(p.pos(), p.text(), true)
		}
		e := p.newExpr(ast.Opaque, ast.Identity)
		e.Path = p.names.Append(nil, p.name())
		return e
	case scan.Open:
		return p.bracketed()
	default:
		if p.acceptAll("*", "COLUMNS", "(") {
			p.seek(p.i - 2)
			return p.call(p.i)
		}
		if p.word == "*" {
			return p.star(nil)
		}
		if p.word != ":" || p.peekKind(1) == scan.End || p.peekKind(1) == scan.Close || p.peekKind(1) == scan.Open {
			p.unexpected(false)
			return nil
		}
		p.seek(p.i + 2)
	}
	return nil
}

// standsForSQL tells a template that is a whole condition or subquery from one that is a value.
func (p *Parser) standsForSQL() bool {
	if strings.Contains(p.word, "***") {
		return false
	}
	switch p.peek(-1) {
	case "WHERE", "HAVING", "ON":
		return p.peekKind(1) != scan.Operator
	case "(":
		return p.peek(1) == ")" && (p.peek(-2) == "IN" || p.peek(-2) == "EXISTS")
	}
	return false
}

// skipUnits passes the unit of a duration without INTERVAL, as in `+ 30 DAYS`.
func (p *Parser) skipUnits() {
	if before := p.peek(-2); p.kind == scan.Word && (before == "+" || before == "-") && isIntervalUnit(p.word) && p.word[len(p.word)-1] == 'S' {
		p.next()
	}
}

func (p *Parser) ordinal(index int) *ast.Expr {
	e := p.newExpr(ast.Ordinal, ast.Identity)
	e.Index = int32(min(index, 1<<30))
	p.next()
	return e
}

func (p *Parser) wordOperand() *ast.Expr {
	next := p.token(p.i + 1)
	if next.Kind == scan.Punctuation && p.scanner.Text[next.Start] == '.' {
		return p.reference()
	}
	switch p.word {
	case "CASE":
		return p.caseExpr()
	case "INTERVAL":
		if next.Kind == scan.Operator && p.peek(1) != "-" && p.peek(1) != "+" || !p.operandFollows() && p.peek(1) != ":" {
			break
		}
		return p.interval()
	case "ARRAY", "STRUCT", "MAP", "RANGE":
		if e, ok := p.typedConstructor(); ok {
			return e
		}
	case "NEXT":
		if p.acceptAll("NEXT", "VALUE", "FOR") {
			p.tableName()
			return p.callSuffixes(nil, "")
		}
	case "TIMESTAMP", "TIME":
		if p.peek(2) == "TIME" && p.peek(3) == "ZONE" && p.peekKind(4) == scan.String {
			p.seek(p.i + 5)
			return nil
		}
	case "NEW":
		if p.has(dialect.OracleSQL|dialect.TeradataSQL) && next.Kind == scan.Word && p.peek(2) == "(" {
			p.next()
		}
	}
	switch {
	case p.reserved() && (p.word != "AND" && p.word != "OR" || p.peek(1) != "("):
		p.unexpected(false)
		return nil
	case next.Kind == scan.String && (isLiteralType(p.word) || p.has(dialect.PostgresSQL)), (next.Kind == scan.Placeholder || next.Kind == scan.Template) && (p.word == "DATE" || p.word == "TIMESTAMP"):
		p.seek(p.i + 2)
		return nil
	case next.Kind != scan.Open && p.isConstant():
		p.next()
		return nil
	}
	return p.reference()
}

func isLiteralType(word string) bool {
	switch word {
	case "DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ", "TIMETZ", "TIMESTAMP_NTZ", "TIMESTAMP_LTZ", "TIMESTAMP_TZ", "DATETIME", "NUMERIC",
		"BIGNUMERIC", "DECIMAL", "JSON", "JSONB", "UUID", "TEXT", "VARCHAR", "CHAR", "INT", "INTEGER", "BIGINT", "SMALLINT", "TINYINT", "REAL",
		"DOUBLE", "FLOAT", "BOOLEAN", "BOOL", "IPADDRESS", "INET", "POINT", "BOX", "XML", "BYTEA", "BLOB", "BIT", "INT2", "INT4", "INT8", "FLOAT8", "FLOAT4":
		return true
	}
	return word[0] == '_' // a character set
}

// reference reads a dotted name: a column, a star or a function call.
func (p *Parser) reference() *ast.Expr {
	if p.peek(1) == "(" && !p.isSuffixBracket(p.i+1) {
		return p.call(p.i)
	}
	e := p.newExpr(ast.Column, ast.Identity)
	for first := p.i; ; {
		if p.kind == scan.Template {
			e.Kind = ast.Opaque
		}
		if p.kind == scan.QuotedName && p.has(dialect.GoogleSQL) && strings.Contains(p.word, ".") && p.peek(1) == "." {
			table := ast.TableName{Parts: e.Path}
			p.tablePart(&table)
			e.Path = table.Parts
		} else {
			e.Path = p.names.Append(e.Path, p.name())
		}
		if p.word != "." {
			break
		}
		for p.peek(1) == "." {
			p.next()
		}
		switch {
		case p.peek(1) == "*":
			p.next()
			return p.star(e.Path)
		case p.peekKind(1) == scan.Placeholder && p.has(dialect.SnowflakeSQL):
			p.next()
			ordinal := p.primary()
			if ordinal != nil {
				ordinal.Path = e.Path
			}
			return ordinal
		case !isName(p.peekKind(1)) && len(e.Path) == 0:
			return nil
		case !isName(p.peekKind(1)):
			return e
		case p.peek(2) == "(" && !p.isSuffixBracket(p.i+2):
			p.next()
			if p.has(dialect.MethodCalls) && (!p.has(dialect.TransactSQL) || isMethod(p.word)) {
				return p.operation(ast.Transformation, p.add(p.add(nil, e), p.call(first)))
			}
			return p.call(first)
		}
		p.next()
	}
	if n := len(e.Path); n > 1 && (e.Path[n-1].Is("nextval") || e.Path[n-1].Is("currval")) {
		return nil
	}
	return e
}

func (p *Parser) isSuffixBracket(i int) bool {
	inside := p.wordAt(i + 1)
	if p.has(dialect.TeradataSQL) && isAttribute(inside) && inside != "NOT" {
		return inside == "FORMAT" || inside == "TITLE" || inside == "NAMED" || !p.glued(i) && p.token(i+2).Kind != scan.String
	}
	return inside == "+" && p.wordAt(i+2) == ")"
}

// isMethod recognises the methods of T-SQL's xml, hierarchyid and spatial types.
func isMethod(word string) bool {
	switch word {
	case "VALUE", "QUERY", "EXIST", "NODES", "TOSTRING", "GETLEVEL", "GETANCESTOR", "GETDESCENDANT", "ISDESCENDANTOF", "STASTEXT",
		"STDISTANCE", "STINTERSECTS", "STCONTAINS", "STBUFFER", "STAREA", "STLENGTH", "STCENTROID", "MAKEVALID":
		return true
	}
	return false
}
