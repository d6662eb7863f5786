package parse

import (
	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

// bracketed reads a subquery, a tuple, an array or a struct.
func (p *Parser) bracketed() *ast.Expr {
	opener := p.word
	end := p.enter()
	var e *ast.Expr
	switch {
	case opener == "{":
		e = p.braces()
	case opener == "[":
		args, _ := p.arguments("")
		e = p.collection(ast.Transformation, args)
	case p.startsQuery(p.i) && (p.word != "VALUES" || p.token(p.after(p.i+1)).Kind != scan.Operator):
		e = p.subquery()
	case p.i < end:
		if e = p.namedExpr(); p.word == "," {
			e = p.tuple(e)
		}
		if p.word == "IN" || p.at("WITH", "QUERY") { // AGAINST ('a' IN BOOLEAN MODE)
			p.seek(end)
		}
	}
	p.leave(end)
	return e
}

// namedExpr reads an expression that ClickHouse and Spark let carry an alias.
func (p *Parser) namedExpr() *ast.Expr {
	e := p.expr()
	if p.word == "AS" && isName(p.peekKind(1)) {
		p.seek(p.i + 2)
	}
	return e
}

func (p *Parser) tuple(first *ast.Expr) *ast.Expr {
	args, constant := p.exprLists.Append(nil, first), first == nil
	for p.accept(",") && !p.atEnd() {
		e := p.namedExpr()
		args, constant = p.exprLists.Append(args, e), constant && e == nil
	}
	if constant {
		return nil
	}
	e := p.newExpr(ast.Tuple, ast.Transformation)
	e.Args = args
	return e
}

func (p *Parser) subquery() *ast.Expr {
	e := p.newExpr(ast.Subquery, ast.Identity)
	e.Query = p.query()
	return e
}

// braces reads {'key': value} or an ODBC escape such as {fn now()}.
func (p *Parser) braces() *ast.Expr {
	if p.peek(1) != ":" && p.acceptAny("FN", "D", "T", "TS") {
		return p.expr()
	}
	e := p.newExpr(ast.Struct, ast.Transformation)
	for ok := !p.atEnd(); ok; ok = p.accept(",") && !p.atEnd() {
		var item ast.Item
		if p.peek(1) == ":" {
			item.Alias = p.name()
			p.next()
		}
		if item.Expr = p.expr(); p.accept(":") {
			item.Expr = p.operation(ast.Transformation, p.add(p.add(nil, item.Expr), p.expr()))
		}
		e.Items = p.items.Append(e.Items, item)
	}
	return e
}

func (p *Parser) caseExpr() *ast.Expr {
	p.next()
	var conditions, results []*ast.Expr
	if p.word != "WHEN" {
		conditions = p.add(conditions, p.expr())
	}
	for p.accept("WHEN") {
		for ok := true; ok; ok = p.accept(",") {
			conditions = p.add(conditions, p.expr())
		}
		if p.word != "THEN" {
			p.recover(false, func() bool { return p.word == "THEN" || p.word == "END" || p.word == "FROM" })
		}
		if p.accept("THEN") {
			results = p.add(results, p.expr())
		}
	}
	if p.accept("ELSE") {
		results = p.add(results, p.expr())
	}
	if p.word != "END" {
		p.recover(false, func() bool { return p.word == "END" || p.word == "FROM" })
	}
	if p.accept("END") && p.has(dialect.OracleSQL) {
		p.accept("CASE")
	}
	return p.operation(ast.Transformation, p.add(results, p.operation(ast.Conditional, conditions)))
}

func (p *Parser) interval() *ast.Expr {
	p.next()
	var e *ast.Expr
	if p.kind == scan.String {
		p.next()
	} else {
		e = p.expr()
	}
	for isIntervalUnit(p.word) {
		p.next()
		if p.word == "(" && p.peekKind(1) == scan.Number {
			p.skip()
		}
		if (p.word == "TO" || p.kind == scan.Number || p.kind == scan.String) && isIntervalUnit(p.peek(1)) {
			p.next()
		}
	}
	return p.used(ast.Transformation, e)
}

// typedConstructor reads ARRAY[...], ARRAY<T>[...], STRUCT<a T>(...) or MAP {...}.
func (p *Parser) typedConstructor() (*ast.Expr, bool) {
	word := p.word
	switch next := p.peek(1); {
	case next == "[" && word == "ARRAY", next == "{":
		p.next()
		return p.bracketed(), true
	case next != "<" || !p.has(dialect.StructColumns) || word == "RANGE" && !p.glued(p.i+1):
		return nil, false
	}
	p.next()
	var fields []ast.Name
	if word == "STRUCT" {
		fields = p.fieldNames()
	} else {
		p.skipAngles()
	}
	if p.word != "(" || word != "STRUCT" {
		return p.primary(), true
	}
	e := p.structCall()
	for i := range min(len(fields), len(e.Items)) {
		e.Items[i].Alias = fields[i]
	}
	return e, true
}

// fieldNames reads <a T, b T>.
func (p *Parser) fieldNames() (names []ast.Name) {
	for p.next(); !p.atEnd() && !p.accept(">"); p.accept(",") {
		names = p.names.Append(names, p.name())
		for !p.atEnd() && p.word != "," && p.word != ">" {
			if p.word == "<" {
				p.skipAngles()
			} else {
				p.skip()
			}
		}
	}
	return names
}

func (p *Parser) skipAngles() {
	for open := 0; !p.atEnd(); {
		switch p.word {
		case "<":
			open++
		case ">", ">=":
			open--
		}
		if p.skip(); open <= 0 {
			return
		}
	}
}

// structCall reads the brackets of STRUCT(a AS x, b) or struct_pack(x := a).
func (p *Parser) structCall() *ast.Expr {
	e, end := p.newExpr(ast.Struct, ast.Transformation), p.enter()
	for ok := !p.atEnd(); ok; ok = p.accept(",") && !p.atEnd() {
		if p.peek(1) == ":=" {
			name := p.name()
			p.next()
			e.Items = p.items.Append(e.Items, ast.Item{Alias: name, Expr: p.expr()})
		} else {
			e.Items = p.items.Append(e.Items, p.item())
		}
	}
	p.leave(end)
	return e
}

// skipType passes a type's name.
func (p *Parser) skipType() {
	if !isName(p.kind) {
		p.unexpected(false)
		return
	}
	first := p.word
	for p.next(); ; {
		switch p.word {
		case "(":
			p.skip()
		case "<":
			if !isGenericType(p.peek(-1)) {
				return
			}
			p.skipAngles()
		case "[":
			if p.peek(1) != "]" && (p.peekKind(1) != scan.Number || p.has(dialect.ColonPaths)) {
				return
			}
			p.skip()
		case ".":
			if p.has(dialect.ColonPaths) || !isName(p.peekKind(1)) {
				return
			}
			p.seek(p.i + 2)
		case "PRECISION", "VARYING", "UNSIGNED", "ARRAY":
			p.next()
		case "WITH", "WITHOUT":
			if !p.acceptAll(p.word, "TIME", "ZONE") && !p.acceptAll("WITH", "LOCAL", "TIME", "ZONE") {
				return
			}
		default:
			if first != "INTERVAL" || !isIntervalUnit(p.word) && p.word != "TO" {
				return
			}
			p.next()
		}
	}
}

// star reads * with its modifiers.
func (p *Parser) star(path []ast.Name) *ast.Expr {
	e := p.newExpr(ast.Star, ast.Identity)
	e.Path = path
	p.next()
	modifiers := func() *ast.Modifiers {
		if e.Modifiers == nil {
			e.Modifiers = &ast.Modifiers{}
		}
		p.next()
		return e.Modifiers
	}
	for {
		switch p.word {
		case "EXCEPT", "EXCLUDE":
			if p.word == "EXCEPT" && (p.peek(1) == "ALL" || p.peek(1) == "DISTINCT" || p.startsQuery(p.i+1)) {
				return e
			}
			m := modifiers()
			m.Except = append(m.Except, p.namesOrList()...)
		case "REPLACE":
			m := modifiers()
			m.Replace = append(m.Replace, p.itemsOrList()...)
		case "RENAME":
			m := modifiers()
			m.Rename = append(m.Rename, p.itemsOrList()...)
		case "ILIKE", "LIKE", "GLOB", "APPLY":
			e.Kind = ast.Opaque
			p.next()
			p.skip()
		default:
			return e
		}
	}
}

// itemsOrList reads one item, or several in brackets.
func (p *Parser) itemsOrList() (items []ast.Item) {
	if p.word != "(" {
		return p.items.Append(nil, p.item())
	}
	end := p.enter()
	for ok := !p.atEnd(); ok; ok = p.accept(",") && !p.atEnd() {
		items = p.items.Append(items, p.item())
	}
	p.leave(end)
	return items
}
