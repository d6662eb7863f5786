package parse

import (
	"strings"

	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

// callSuffixes reads WITHIN GROUP, FILTER, OVER and the like, and builds the call.
func (p *Parser) callSuffixes(args []*ast.Expr, function string) *ast.Expr {
	use := ast.Transformation
	if isAggregate(function) {
		use = ast.Aggregation
	}
	for p.kind == scan.Word {
		switch next := p.peek(1); {
		case p.word == "WITHIN" && next == "GROUP" && p.peek(2) == "(":
			p.seek(p.i + 2)
			use = ast.Aggregation
			// The sort key of a percentile is the value that it returns.
			if strings.HasPrefix(function, "PERCENTILE") || function == "MODE" || function == "APPROX_PERCENTILE" {
				args = p.add(args, p.window(ast.Identity))
			} else {
				args = p.add(args, p.window(ast.Sort))
			}
		case p.word == "FILTER" && next == "(":
			p.next()
			end := p.enter()
			p.accept("WHERE")
			args, use = p.add(args, p.used(ast.Filter, p.expr())), ast.Aggregation
			p.leave(end)
		case p.word == "KEEP" && next == "(":
			p.next()
			args = p.add(args, p.window(ast.Sort))
		case (p.word == "IGNORE" || p.word == "RESPECT") && next == "NULLS",
			p.word == "FROM" && (next == "FIRST" || next == "LAST") && function == "NTH_VALUE":
			p.seek(p.i + 2)
		case p.word == "OVER" && (next == "(" || isName(p.peekKind(1)) && next != "FROM"):
			p.next()
			args = p.add(args, p.window(ast.Window))
		default:
			return p.callOf(use, args, function)
		}
	}
	return p.callOf(use, args, function)
}

func (p *Parser) callOf(use ast.Use, args []*ast.Expr, function string) *ast.Expr {
	if keepsFields(function) {
		return p.collection(use, args)
	}
	return p.operation(use, args)
}

// window reads a window's name, or its definition in brackets. A name is kept
// as a Column with the Use Window.
func (p *Parser) window(use ast.Use) *ast.Expr {
	named := func() *ast.Expr {
		e := p.newExpr(ast.Column, ast.Window)
		e.Path = p.names.Append(nil, p.name())
		return e
	}
	if p.word != "(" {
		return named()
	}
	var keys []*ast.Expr
	end := p.enter()
	for first := p.i; !p.atEnd(); {
		switch {
		case p.peek(1) == "BY":
			p.seek(p.i + 2)
			keys = append(keys, p.sortKeys()...)
		case p.acceptAll("RESET", "WHEN"):
			keys = p.add(keys, p.expr())
		case p.i == first && isName(p.kind) && p.word != "ROWS" && p.word != "RANGE" && p.word != "GROUPS" && p.word != "DENSE_RANK":
			keys = p.add(keys, named())
		case p.kind == scan.Open:
			p.skimBrackets()
		default:
			p.next()
		}
	}
	p.leave(end)
	return p.operation(use, keys)
}
