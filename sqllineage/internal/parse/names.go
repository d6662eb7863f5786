package parse

import (
	"strings"

	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

func isName(kind scan.Kind) bool {
	return kind == scan.Word || kind == scan.QuotedName || kind == scan.Template
}

// name reads the current token as a name.
func (p *Parser) name() ast.Name {
	text, quoted := p.text(), p.kind == scan.QuotedName || p.kind == scan.String
	if p.atEnd() || p.kind == scan.Open {
		p.unexpected(false)
		return ast.Name{}
	}
	if quoted {
		text = scan.Unquote(text, p.rules)
	}
	p.next()
	return ast.NewName(text, quoted)
}

// literal reads a string's content.
func (p *Parser) literal() string {
	text := scan.Unquote(p.text(), p.rules)
	p.next()
	return text
}

// nameList reads (a, b), dropping qualifiers, types and options.
func (p *Parser) nameList() (names []ast.Name) {
	end := p.enter()
	for !p.atEnd() {
		name := p.name()
		for p.accept(".") {
			name = p.name()
		}
		names = p.names.Append(names, name)
		p.skipElement()
	}
	p.leave(end)
	return names
}

// skipElement passes the rest of a list's element, and its comma.
func (p *Parser) skipElement() {
	for !p.atEnd() && !p.accept(",") {
		if p.word == "<" && isGenericType(p.peek(-1)) {
			p.skipAngles()
		} else {
			p.skip()
		}
	}
}

// namesOrList reads one name, or several in brackets.
func (p *Parser) namesOrList() []ast.Name {
	if p.word == "(" {
		return p.nameList()
	}
	return p.names.Append(nil, p.name())
}

// Unresolved reports whether a name or location holds a template or a mask.
func Unresolved(text string) bool {
	for i := range len(text) {
		switch rest := text[i+1:]; text[i] {
		case '{':
			if strings.Contains(rest, "}") {
				return true
			}
			return strings.Contains(rest, "***")
		case '*':
			if strings.HasPrefix(rest, "**") {
				return true
			}
		case '<':
			if strings.HasPrefix(rest, "%") {
				return true
			}
		case '$', '%':
			if strings.HasPrefix(rest, "(") {
				return true
			}
		}
	}
	return false
}

func (p *Parser) reportUnresolved(pos int32, text string, tables bool) {
	if strings.Contains(text, "***") {
		p.reportAt(pos, ast.Masked, tables, "a name is masked")
	} else {
		p.reportAt(pos, ast.Template, tables, "a name holds a template that was not rendered")
	}
}

// tableName reads the name of a table or of another stored object.
func (p *Parser) tableName() ast.TableName {
	table := ast.TableName{Pos: p.pos()}
	switch {
	case p.kind == scan.Stage:
		return p.location()
	case p.kind == scan.Variable && p.has(dialect.TransactSQL):
		table.Parts, table.Variable = p.names.Append(nil, p.name()), true
		return table
	case p.word == "IDENTIFIER" && p.peek(1) == "(":
		p.next()
		return p.indirectName()
	case p.kind == scan.String:
		if strings.Contains(p.word, "/") || p.has(dialect.DuckDBSQL|dialect.SnowflakeSQL) && strings.ContainsAny(p.word, ".@") {
			return p.location()
		}
	}
	known := p.tableParts(&table)
	for p.word == "@" && p.has(dialect.DatabaseLinks) {
		p.next()
		var link ast.TableName
		known = p.tableParts(&link) && known
		for _, part := range link.Parts {
			table.Link = strings.TrimPrefix(table.Link+"."+part.Text, ".")
		}
	}
	if !known {
		return ast.TableName{Pos: table.Pos}
	}
	if len(table.Parts) == 2 && p.has(dialect.SparkSQL) && table.Parts[1].Quoted && isFileFormat(table.Parts[0].Text, table.Parts[1].Text) {
		return p.locationOf(table.Parts[1].Text, table.Pos)
	}
	return table
}

// tableParts reads a dotted name, and reports whether all of it is known.
func (p *Parser) tableParts(table *ast.TableName) bool {
	known := true
	for {
		switch {
		case p.word == ".":
			table.Parts = p.names.Append(table.Parts, ast.Name{}) // database..table
		case p.kind == scan.Placeholder || p.kind == scan.Variable || p.word == ":":
			p.report(ast.DynamicSQL, true, "a parameter stands for a table's name")
			p.accept(":")
			p.next()
			known = false
		case !isName(p.kind) && p.kind != scan.String && (p.kind != scan.Number || len(table.Parts) == 0 && p.word[len(p.word)-1] <= '9'):
			p.unexpected(true)
			return false
		default:
			known = p.tablePart(table) && known
		}
		// BigQuery's older spelling is project:dataset.table.
		if (p.word != ":" || !p.has(dialect.GoogleSQL|dialect.TeradataSQL) || !p.glued(p.i) || !p.glued(p.i+1)) && p.word != "." {
			return known
		}
		p.next()
	}
}

func (p *Parser) tablePart(table *ast.TableName) bool {
	start, template := p.pos(), p.kind == scan.Template
	name := p.name()
	if p.has(dialect.GoogleSQL) && !name.Quoted {
		for p.glued(p.i) && (p.word == "-" || p.word == "*" || p.kind == scan.Number || isName(p.kind)) {
			template = template || p.kind == scan.Template
			name = ast.NewName(p.scanner.Text[start:p.tokens[p.i].End], false)
			p.next()
		}
	}
	if template || name.Quoted && Unresolved(name.Text) {
		p.reportUnresolved(start, name.Text, true)
		return false
	}
	if !name.Quoted || !p.has(dialect.GoogleSQL|dialect.DottedNames) {
		table.Parts = p.names.Append(table.Parts, name)
		return true
	}
	// A project may be scoped by a domain: `example.com:project.dataset.table`.
	text := name.Text
	if table, partition, _ := strings.Cut(text, "$"); partition != "" && strings.Trim(partition, "0123456789") == "" {
		text = table // events$20240101 is a partition of events
	}
	if domain, rest, ok := strings.Cut(text, ":"); ok && strings.Contains(domain, ".") {
		project, _, _ := strings.Cut(rest, ".")
		table.Parts = p.names.Append(table.Parts, ast.NewName(text[:len(domain)+1+len(project)], true))
		text = rest[len(project):]
	}
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '.' || r == ':' }) {
		table.Parts = p.names.Append(table.Parts, ast.NewName(part, true))
	}
	return true
}

func isFileFormat(format, path string) bool {
	switch strings.ToLower(format) {
	case "delta", "parquet", "csv", "json", "orc", "avro", "text", "binaryfile", "iceberg", "hudi", "xml":
		return strings.ContainsAny(path, "/.")
	}
	return false
}

// indirectName reads the brackets of IDENTIFIER('name') or TABLE('name').
func (p *Parser) indirectName() ast.TableName {
	pos, end := p.pos(), p.enter()
	text, ok := p.constant()
	known := ok && p.i == end
	p.seek(end + 1)
	if !known {
		p.reportAt(pos, ast.DynamicSQL, true, "a table's name is computed when the statement runs")
		return ast.TableName{Pos: pos}
	}
	return p.nameInString(text, pos)
}

// nameInString reads a table's name from the content of a string.
func (p *Parser) nameInString(text string, pos int32) ast.TableName {
	table := ast.TableName{Pos: pos}
	if Unresolved(text) {
		p.reportUnresolved(pos, text, true)
		return table
	}
	var scanner scan.Scanner
	scanner.Reset(text, p.rules)
	previous := ""
	for _, token := range scanner.Statement() {
		part := text[token.Start:token.End]
		switch {
		case token.Kind == scan.Word:
			table.Parts = p.names.Append(table.Parts, ast.NewName(part, false))
		case token.Kind == scan.QuotedName:
			table.Parts = p.names.Append(table.Parts, ast.NewName(scan.Unquote(part, p.rules), true))
		case part == "." && previous == ".":
			table.Parts = p.names.Append(table.Parts, ast.Name{})
		case part != "." && token.Kind != scan.End:
			p.reportAt(pos, ast.Syntax, true, "a string does not hold a table's name")
			return ast.TableName{Pos: pos}
		}
		previous = part
	}
	return table
}

// constant reads strings joined by || or +, and session variables that hold one.
func (p *Parser) constant() (string, bool) {
	var text strings.Builder
	for {
		if p.kind == scan.String {
			text.WriteString(p.literal())
		} else if value, ok := p.constants[p.word]; ok && text.Len() == 0 {
			text.WriteString(value)
			p.next()
		} else {
			return "", false
		}
		if !p.acceptAny("||", "+") && p.kind != scan.String {
			return text.String(), true
		}
	}
}

// location reads a stage, or a string that holds a path.
func (p *Parser) location() ast.TableName {
	pos, text := p.pos(), p.text()
	switch p.kind {
	case scan.Stage:
		p.next()
	case scan.String, scan.QuotedName:
		text = p.literal()
	default:
		p.report(ast.DynamicSQL, true, "a location is computed when the statement runs")
		if !p.atEnd() {
			p.skip()
		}
		return ast.TableName{Pos: pos}
	}
	return p.locationOf(text, pos)
}

// locationOf drops what may be secret from a URI: its password and its query.
func (p *Parser) locationOf(text string, pos int32) ast.TableName {
	if scheme, rest, ok := strings.Cut(text, "://"); ok {
		if path, query, _ := strings.Cut(rest, "?"); strings.Contains(query, "=") {
			rest = path
		}
		// An S3 secret key may hold slashes, so the host does not end at the first.
		if at := strings.LastIndexByte(rest, '@'); at >= 0 {
			authority, _, hasPath := strings.Cut(rest[:at], "/")
			_, secret, hasColon := strings.Cut(authority, ":")
			if isPort := hasPath && len(secret) > 1 && strings.Trim(secret, "0123456789") == ""; hasColon && !isPort {
				rest = rest[at+1:]
			}
		}
		text = scheme + "://" + rest
	}
	if Unresolved(text) {
		p.reportUnresolved(pos, text, true)
		return ast.TableName{Pos: pos}
	}
	return ast.TableName{Location: text, Pos: pos}
}
