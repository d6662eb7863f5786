package parse

import (
	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

func (p *Parser) startsReshape() bool {
	if p.word != "PIVOT" && p.word != "UNPIVOT" && p.word != "MATCH_RECOGNIZE" {
		return false
	}
	next := p.peek(1)
	return next == "(" || next == "XML" && p.peek(2) == "(" || p.peek(2) == "NULLS" && p.peek(3) == "("
}

func (p *Parser) reshape() *ast.Reshape {
	r, word := &ast.Reshape{Pos: p.pos()}, p.word
	for p.word != "(" {
		p.next()
	}
	end := p.enter()
	switch word {
	case "PIVOT":
		p.pivot(r)
	case "UNPIVOT":
		r.Kind = ast.Unpivot
		r.Outputs = p.namesOrList()
		p.accept("FOR")
		r.Label = p.firstName()
		if p.accept("IN") && p.word == "(" {
			r.Values = p.itemsOrList()
		}
	default:
		r.Kind = ast.Match
		p.matchRecognize(r)
	}
	p.leave(end)
	return r
}

// firstName reads one name, or the first of several.
func (p *Parser) firstName() ast.Name {
	if names := p.namesOrList(); len(names) > 0 {
		return names[0]
	}
	return ast.Name{}
}

func (p *Parser) pivot(r *ast.Reshape) {
	for ok := true; ok; ok = p.accept(",") && p.word != "FOR" {
		r.Measures = p.items.Append(r.Measures, p.item())
	}
	for ok := p.accept("FOR"); ok; ok = isName(p.kind) && p.peek(1) == "IN" {
		r.Dynamic = len(r.Keys) > 0
		r.Keys = p.add(r.Keys, p.operand())
		if p.accept("IN") && p.word == "(" {
			p.pivotLabels(r)
		} else {
			r.Dynamic = true
			p.name()
		}
	}
	if p.acceptAll("DEFAULT", "ON", "NULL") {
		p.skipBrackets()
	}
	if p.acceptAll("GROUP", "BY") {
		r.Groups = p.exprList()
	}
}

// pivotLabels reads the IN list, whose values name the new columns.
func (p *Parser) pivotLabels(r *ast.Reshape) {
	if p.peek(1) == "ANY" || p.startsQuery(p.i+1) {
		r.Dynamic = true
		p.skimBrackets()
		return
	}
	end := p.enter()
	for ok := !p.atEnd(); ok; ok = p.accept(",") && !p.atEnd() {
		var label ast.Name
		start := p.i
		if p.kind == scan.String && p.has(dialect.QuotedPivotLabels) {
			label = ast.NewName(p.text(), true)
		} else if p.kind != scan.Open {
			label = p.name()
			p.seek(start)
		}
		if p.expr(); p.accept("AS") || p.startsAlias() {
			label = p.name()
		} else if p.i > start+1 {
			r.Dynamic = true
		} else if p.token(start).Kind == scan.Number && p.has(dialect.GoogleSQL) {
			label = ast.NewName("_"+label.Text, false)
		}
		r.Values = p.items.Append(r.Values, ast.Item{Alias: label})
	}
	p.leave(end)
}

func (p *Parser) matchRecognize(r *ast.Reshape) {
	for !p.atEnd() {
		switch {
		case p.acceptAll("PARTITION", "BY"):
			r.Keys = p.exprList()
		case p.acceptAll("ORDER", "BY"):
			r.Conditions = append(r.Conditions, p.sortKeys()...)
		case p.accept("MEASURES"):
			for ok := true; ok; ok = p.accept(",") {
				r.Measures = p.items.Append(r.Measures, p.item())
			}
		case p.acceptAll("ALL", "ROWS"):
			r.AllRows = true
		case p.accept("DEFINE"):
			for ok := true; ok; ok = p.accept(",") {
				p.name()
				p.accept("AS")
				r.Conditions = p.add(r.Conditions, p.expr())
			}
		default:
			p.skip()
		}
	}
}

// pivotStatement reads DuckDB's PIVOT t ON c USING sum(x) and UNPIVOT t ON a, b INTO NAME n VALUE v.
func (p *Parser) pivotStatement() *ast.From {
	r := &ast.Reshape{Pos: p.pos()}
	unpivots := p.word == "UNPIVOT"
	p.next()
	from := p.fromItem()
	from.Reshapes = append(from.Reshapes, r)
	if unpivots {
		r.Kind, r.Label, r.Outputs = ast.Unpivot, ast.NewName("name", false), []ast.Name{ast.NewName("value", false)}
		if p.accept("ON") {
			r.Values = p.selectItems()
		}
		if p.acceptAll("INTO", "NAME") {
			r.Label, r.Outputs = p.name(), nil
			for ok := p.acceptAny("VALUE", "VALUES"); ok; ok = p.accept(",") {
				r.Outputs = append(r.Outputs, p.name())
			}
		}
		return from
	}
	for ok := p.accept("ON"); ok; ok = p.accept(",") {
		r.Dynamic = len(r.Keys) > 0
		if r.Keys = p.add(r.Keys, p.operand()); p.accept("IN") && p.word == "(" {
			p.pivotLabels(r)
			continue
		}
		if r.Dynamic = true; p.kind == scan.Operator {
			r.Keys = p.add(r.Keys, p.expr())
		}
	}
	if p.accept("USING") {
		r.Measures = p.selectItems()
	}
	if p.acceptAll("GROUP", "BY") {
		r.Groups = p.exprList()
	}
	return from
}
