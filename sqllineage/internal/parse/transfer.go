package parse

import (
	"strings"

	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

// Loads and exports are inserts whose source or target is a location.

func (p *Parser) transfer(target ast.TableName, source *ast.Query) *ast.Statement {
	s := p.newStatement(ast.Insert)
	s.Targets, s.Query = []*ast.Target{p.newTarget(target)}, source
	return s
}

// loadFrom returns a load whose files' columns are not traced.
func (p *Parser) loadFrom(target ast.TableName, sources ...ast.TableName) *ast.Statement {
	s := p.transfer(target, nil)
	s.Sources = sources
	return s
}

func (p *Parser) copy() *ast.Statement {
	p.next()
	defer p.skipOptions()
	if p.accept("INTO") || p.acceptAll("FILES", "INTO") {
		return p.copyInto()
	}
	if p.word == "FROM" { // DuckDB's COPY FROM DATABASE
		p.unexpected(true)
		return nil
	}
	var table ast.TableName
	var columns []ast.Name
	var query *ast.Query
	if p.word == "(" {
		query = p.bracketedQuery()
	} else {
		p.accept("BINARY")
		if table = p.tableName(); p.word == "(" {
			columns = p.nameList()
		}
	}
	loads := p.word == "FROM"
	for !p.atEnd() && !p.acceptAny("FROM", "TO") { // Redshift's options may come first
		p.skip()
		loads = p.word == "FROM"
	}
	var file ast.TableName
	if p.word == "PROGRAM" {
		p.report(ast.ProcedureCall, true, "the data pass through a program")
	} else if !p.acceptAny("STDIN", "STDOUT", "PSTDIN", "PSTDOUT") {
		file = p.location()
	}
	if loads {
		return p.loadFrom(table, file)
	}
	if query == nil {
		query = p.selectColumns(table, columns)
	}
	return p.transfer(file, query)
}

func (p *Parser) selectColumns(table ast.TableName, columns []ast.Name) *ast.Query {
	query := p.selectAll(p.tableFrom(table))
	if columns != nil {
		query.Select.Items = nil
	}
	for i := range columns {
		column := p.newExpr(ast.Column, ast.Identity)
		column.Path = columns[i : i+1]
		query.Select.Items = append(query.Select.Items, ast.Item{Expr: column})
	}
	return query
}

func (p *Parser) tableOrLocation() ast.TableName {
	if p.kind == scan.String || p.kind == scan.QuotedName && strings.Contains(p.word, "://") {
		return p.location()
	}
	return p.tableName()
}

// copyInto reads the COPY INTO of Snowflake, Databricks and Synapse.
func (p *Parser) copyInto() *ast.Statement {
	s := p.transfer(p.tableOrLocation(), nil)
	target := s.Targets[0]
	if p.word == "(" {
		target.Columns = p.nameList()
	}
	if p.word == "BY" {
		p.seek(p.i + 2)
	}
	switch {
	case !p.accept("FROM"): // the table's own stage
		if name := target.Table.Last(); name.Text != "" {
			s.Sources = []ast.TableName{{Location: "@%" + name.Text}}
		}
	case p.word == "(":
		s.Query = p.bracketedQuery()
	case target.Table.Location != "":
		s.Query = p.selectAll(p.tableFrom(p.tableOrLocation()))
	default:
		for ok := true; ok; ok = p.accept(",") {
			s.Sources = append(s.Sources, p.tableOrLocation())
		}
	}
	return s
}

// unload reads Redshift's UNLOAD ('query') TO 'path' and Athena's UNLOAD (query) TO 'path'.
func (p *Parser) unload() *ast.Statement {
	p.next()
	defer p.skipOptions()
	if p.word != "(" {
		p.unexpected(true)
		return nil
	}
	var body string
	var query *ast.Query
	pos := p.token(p.i + 1).Start
	if p.peekKind(1) == scan.String {
		end := p.enter()
		body, _ = p.constant()
		p.leave(end)
	} else {
		query = p.bracketedQuery()
	}
	p.accept("TO")
	s := p.transfer(p.location(), query)
	s.Body, s.BodyPos = body, pos
	return s
}

// optionLocation reads (name = 'path', ...) and returns the first path of one option.
func (p *Parser) optionLocation(name string) ast.TableName {
	if paths := p.optionLocations(name); len(paths) > 0 {
		return paths[0]
	}
	return ast.TableName{}
}

func (p *Parser) optionLocations(name string) (paths []ast.TableName) {
	if p.word != "(" {
		return nil
	}
	pos, end := p.pos(), p.enter()
	for ; !p.atEnd(); p.skipElement() {
		if strings.Trim(p.word, `'"`) != name {
			continue
		}
		p.next()
		p.accept("=")
		if p.word != "[" {
			paths = append(paths, p.location())
		} else {
			list := p.enter()
			for ; !p.atEnd(); p.skipElement() {
				paths = append(paths, p.location())
			}
			p.leave(list)
		}
		if p.kind == scan.Operator {
			p.report(ast.DynamicSQL, true, "a location is computed when the statement runs")
			paths[len(paths)-1] = ast.TableName{}
		}
	}
	p.leave(end)
	if paths == nil {
		p.reportAt(pos, ast.Syntax, true, "the options name no location")
	}
	return paths
}

// export reads BigQuery's EXPORT DATA and Hive's EXPORT TABLE.
func (p *Parser) export() *ast.Statement {
	if p.acceptAll("EXPORT", "TABLE") {
		query := p.selectAll(p.tableFrom(p.tableName()))
		for !p.atEnd() && !p.accept("TO") {
			p.skip()
		}
		defer p.skipOptions()
		return p.transfer(p.location(), query)
	}
	if !p.acceptAll("EXPORT", "DATA") {
		p.recover(true, p.atStatementEnd)
		return nil
	}
	for !p.atEnd() && !p.accept("OPTIONS") {
		p.skip()
	}
	file := p.optionLocation("URI")
	p.accept("AS")
	return p.transfer(file, p.query())
}

// loadData reads the LOAD DATA of Hive, MySQL and BigQuery, and Hive's IMPORT.
func (p *Parser) loadData() *ast.Statement {
	s := p.loadFrom(ast.TableName{})
	target, named := s.Targets[0], false
	for p.next(); !p.atEnd(); {
		switch {
		case p.acceptAny("INPATH", "INFILE"), p.word == "FROM" && p.peekKind(1) == scan.String && p.accept("FROM"):
			s.Sources = append(s.Sources, p.location())
		case p.acceptAll("FROM", "S3"):
			p.acceptAny("FILE", "PREFIX", "MANIFEST")
			s.Sources = append(s.Sources, p.location())
		case p.acceptAll("FROM", "FILES"):
			s.Sources = append(s.Sources, p.optionLocations("URIS")...)
		case !named && (p.word == "INTO" || p.word == "OVERWRITE" || p.word == "TABLE"):
			target.Overwrites = p.accept("OVERWRITE")
			p.accept("INTO")
			s.Temporary = p.acceptAny("TEMP", "TEMPORARY")
			p.accept("TABLE")
			target.Table, named = p.tableName(), true
		case p.kind == scan.Open:
			p.skimBrackets()
		default:
			p.next()
		}
	}
	if !named {
		p.reportAt(s.Pos, ast.Syntax, true, "the load names no table")
	}
	if s.Temporary {
		s.Kind, s.Clones = ast.Create, true
	}
	return s
}

func (p *Parser) bulkInsert() *ast.Statement {
	p.seek(p.i + 2)
	table := p.tableName()
	p.accept("FROM")
	defer p.skipOptions()
	return p.loadFrom(table, p.location())
}

// stageFile reads Snowflake's PUT and GET.
func (p *Parser) stageFile() *ast.Statement {
	var places []ast.TableName
	for p.next(); len(places) < 2 && !p.atEnd(); {
		if p.kind == scan.Stage || p.kind == scan.String {
			places = append(places, p.location())
			continue
		}
		start := p.pos()
		for p.next(); p.glued(p.i) && p.kind != scan.End; {
			p.next()
		}
		places = append(places, p.locationOf(p.scanner.Text[start:p.token(p.i-1).End], start))
	}
	p.skipStatement()
	if len(places) < 2 || !p.has(dialect.SnowflakeSQL) {
		p.unexpected(true)
		return nil
	}
	return p.loadFrom(places[1], places[0])
}

// applyChanges reads Databricks' APPLY CHANGES INTO and AUTO CDC INTO.
func (p *Parser) applyChanges() *ast.Statement {
	if p.peek(2) != "INTO" {
		p.recover(true, p.atStatementEnd)
		return nil
	}
	p.seek(p.i + 3)
	s := p.transfer(p.tableName(), nil)
	p.accept("FROM")
	s.Query, s.Targets[0].ByName = p.selectAll(p.fromPrimary()), true
	for !p.atEnd() && !p.accept("COLUMNS") {
		p.skip()
	}
	if !p.atEnd() {
		s.Query.Select.Items = p.selectItems()
	}
	p.skipOptions()
	return s
}
