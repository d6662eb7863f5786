package parse

import (
	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
)

// pipe reads one operator of BigQuery's and Spark's pipe syntax, as a query over the one before.
func (p *Parser) pipe(input *ast.Query) *ast.Query {
	p.next()
	from := p.froms.New()
	from.Query = input
	q := p.selectAll(from)
	s := q.Select
	// These operators keep the tables' aliases, so they extend the same SELECT.
	if plain := input.Select; plain != nil && input.With == nil && len(plain.Items) == 1 && isPlainStar(plain.Items[0].Expr) {
		s.From, s.Clauses = plain.From, plain.Clauses
	}
	star := s.Items[0].Expr
	switch operator := p.word; {
	case operator == "SELECT":
		p.next()
		p.selectModifiers(s)
		s.Items = p.selectItems()
		p.clauses(s)
	case p.acceptAny("EXTEND", "WINDOW"):
		s.Items = append(s.Items, p.selectItems()...)
		p.clauses(s)
	case p.accept("CALL") && p.startsTableFunction():
		argument := p.newExpr(ast.Subquery, ast.Identity)
		argument.Query, from.Query = input, nil
		if p.tableFunction(from); from.Function != nil {
			from.Function.Args = append(from.Function.Args, argument)
		}
		s.From, s.Clauses = []*ast.From{from}, nil
		p.fromSuffixes(from)
	case p.accept("SET"):
		star.Modifiers = &ast.Modifiers{}
		for _, set := range p.assignments() {
			if column := set.Columns[0]; column != nil && column.Kind == ast.Column {
				star.Modifiers.Replace = append(star.Modifiers.Replace, ast.Item{Expr: set.Value, Alias: column.Path[0]})
			}
		}
	case p.accept("DROP"):
		star.Modifiers = &ast.Modifiers{}
		for ok := true; ok; ok = p.accept(",") {
			star.Modifiers.Except = append(star.Modifiers.Except, p.name())
		}
	case p.accept("RENAME"):
		star.Modifiers = &ast.Modifiers{Rename: p.selectItems()}
	case p.accept("AS"):
		from.Alias = p.name()
		s.From, s.Clauses = []*ast.From{from}, nil
	case p.accept("AGGREGATE"):
		p.pipeAggregate(s)
	case p.acceptSetPrefix():
		q = p.wrap(input)
		branch := p.setOperator()
		for ok := true; ok; ok = p.accept(",") {
			branch.Query = p.term()
			q.Branches = append(q.Branches, branch)
		}
	case operator == "PIVOT" || operator == "UNPIVOT" || operator == "TABLESAMPLE":
		s.From, s.Clauses = []*ast.From{from}, nil
		p.fromSuffixes(from)
	case p.accept("DISTINCT"):
	default:
		s.From = p.joins(s.From)
		p.clauses(s)
	}
	if !p.atEnd() && p.word != "|>" {
		p.recover(true, func() bool { return p.word == "|>" })
	}
	return q
}

func isPlainStar(e *ast.Expr) bool {
	return e != nil && e.Kind == ast.Star && e.Path == nil && e.Args == nil && e.Modifiers == nil
}

func (p *Parser) pipeAggregate(s *ast.Select) {
	list := func() (items []ast.Item) {
		for ok := !p.reserved(); ok; ok = p.accept(",") {
			item := p.item()
			if item.Alias.Is("asc") || item.Alias.Is("desc") {
				item.Alias = ast.Name{}
			}
			p.acceptAny("ASC", "DESC")
			items = append(items, item)
		}
		return items
	}
	s.Items = list()
	if p.accept("GROUP") {
		p.acceptAll("AND", "ORDER")
		p.accept("BY")
		s.Items, s.GroupByAll = append(list(), s.Items...), true
	}
}
