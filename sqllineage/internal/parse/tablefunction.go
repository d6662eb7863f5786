package parse

import (
	"strings"

	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

func (p *Parser) startsTableFunction() bool {
	i := p.i
	for p.wordAt(i+1) == "." {
		i += 2
	}
	return isName(p.token(i).Kind) && p.wordAt(i+1) == "(" && !isTableHint(p.wordAt(i+2)) && p.wordAt(i) != "IDENTIFIER"
}

// tableWrapper reads TABLE(function(...)), TABLE(collection) or Snowflake's TABLE('name').
func (p *Parser) tableWrapper(from *ast.From) {
	p.next()
	if kind := p.peekKind(1); kind == scan.String || kind == scan.Placeholder || p.peek(1) == ":" && p.has(dialect.SnowflakeSQL) {
		from.Table = p.indirectName()
		return
	}
	end := p.enter()
	if p.startsTableFunction() {
		p.tableFunction(from)
		if p.accept("OVER") {
			p.skimBrackets()
		}
	} else {
		args, _ := p.arguments("TABLE")
		from.Function = &ast.Function{Args: args}
	}
	p.skim(func() bool { return false })
	p.leave(end)
}

func (p *Parser) tableFunction(from *ast.From) {
	var receiver *ast.Expr
	if p.peek(1) == "." {
		receiver = p.newExpr(ast.Column, ast.Identity)
		for p.peek(1) == "." {
			receiver.Path = p.names.Append(receiver.Path, p.name())
			p.next()
		}
	}
	name := p.word
	p.functionName()
	if p.word != "(" || p.namedTableFunction(from, name) {
		return
	}
	f := &ast.Function{Parallel: name == "UNNEST", Elements: name == "UNNEST" || p.has(dialect.PostgresSQL|dialect.DuckDBSQL)}
	from.Function = f
	for column := range strings.FieldsSeq(functionColumns[name]) {
		f.Columns = p.names.Append(f.Columns, ast.NewName(column, false))
	}
	if name == "NODES" {
		f.Args = p.add(nil, receiver)
	}
	end := p.enter()
	switch {
	case (name == "JSON_TABLE" || name == "XMLTABLE") && p.word != "ON":
		p.documentTable(f)
	case f.Parallel && !p.startsQuery(p.i):
		for ok := !p.atEnd(); ok; ok = p.accept(",") {
			f.Args = p.exprLists.Append(f.Args, p.argument(name, 0))
		}
	default:
		args, _ := p.arguments(name)
		f.Args = append(f.Args, args...)
	}
	p.leave(end)
}

// namedTableFunction reads the brackets of a function whose argument names a table or files.
func (p *Parser) namedTableFunction(from *ast.From, name string) bool {
	end := p.after(p.i)
	switch {
	case readsFiles(name), name == "OPENROWSET" && p.peek(1) == "BULK":
		p.next()
		p.accept("BULK")
		if p.word == "[" && p.peekKind(1) == scan.String {
			from.Query = p.newQuery()
			for p.next(); p.kind == scan.String; p.accept(",") {
				from.Query.Branches = append(from.Query.Branches, ast.Branch{Query: p.selectAll(p.tableFrom(p.location())), ByName: true})
			}
		} else if from.Table = p.location(); p.kind == scan.Operator {
			p.report(ast.DynamicSQL, true, "a location is computed when the statement runs")
			from.Table = ast.TableName{}
		}
	case name == "TABLE_CHANGES" && p.peekKind(1) == scan.String, name == "QUERY_TABLE" && p.peekKind(1) == scan.String:
		p.next()
		pos := p.pos()
		from.Table = p.nameInString(p.literal(), pos)
	case name == "CHANGETABLE", name == "CONTAINSTABLE", name == "FREETEXTTABLE", name == "STREAM" && p.has(dialect.SparkSQL):
		p.next()
		p.acceptAny("CHANGES", "VERSION")
		from.Table = p.tableName()
	case name == "OPENROWSET", name == "QUERY", name == "CROSSTAB", name == "POSTGRES_SCAN", name == "SQLITE_SCAN",
		p.has(dialect.ClickHouseSQL) && isRemoteFunction(name):
		p.report(ast.DynamicSQL, true, name+" reads tables that the statement does not name")
	case name == "OPENQUERY" || name == "OPENDATASOURCE":
		for p.skip(); p.accept("."); end = p.i {
			p.name()
		}
	default:
		return false
	}
	p.seek(end)
	return true
}

func isRemoteFunction(name string) bool {
	switch name {
	case "REMOTE", "REMOTESECURE", "CLUSTER", "CLUSTERALLREPLICAS", "MERGE", "MYSQL", "POSTGRESQL", "JDBC", "ODBC", "MONGODB", "SQLITE", "S3CLUSTER":
		return true
	}
	return false
}

// documentTable reads the arguments of JSON_TABLE and XMLTABLE.
func (p *Parser) documentTable(f *ast.Function) {
	for !p.atEnd() && p.word != "COLUMNS" {
		if before := p.peek(-1); before == "(" && p.word != "XMLNAMESPACES" || before == "PASSING" {
			f.Args = p.add(f.Args, p.operand())
			if p.peek(-1) != before {
				continue
			}
		}
		if !p.atEnd() {
			p.skip()
		}
	}
	for open, expected := 0, false; p.kind != scan.End && (open > 0 || p.kind != scan.Close); p.next() {
		switch {
		case p.kind == scan.Open:
			open++
		case p.kind == scan.Close:
			open--
		case p.word == "COLUMNS" || p.word == ",":
			expected = true
		case expected:
			if expected = false; isName(p.kind) && p.word != "NESTED" {
				f.Columns = p.names.Append(f.Columns, p.name())
				p.seek(p.i - 1)
			}
		}
	}
}

// lateralView reads LATERAL VIEW explode(x) t AS a, b.
func (p *Parser) lateralView() *ast.From {
	p.seek(p.i + 2)
	p.accept("OUTER")
	from := p.froms.New()
	if !p.startsTableFunction() {
		p.unexpected(false)
		return from
	}
	if p.tableFunction(from); p.startsTableAlias() {
		from.Alias = p.name()
	}
	for ok := p.accept("AS") || p.startsTableAlias(); ok; ok = p.accept(",") {
		from.Columns = p.names.Append(from.Columns, p.name())
	}
	return from
}

func (p *Parser) arrayJoin() (list []*ast.From) {
	for ok := true; ok; ok = p.accept(",") {
		from := p.froms.New()
		array := p.expr()
		from.Function, from.Hides = &ast.Function{Args: p.add(nil, array)}, true
		if p.accept("AS") || p.startsTableAlias() {
			from.Columns = p.names.Append(nil, p.name())
			list = append(list, from)
		} else {
			p.salvage(array)
		}
	}
	return list
}
