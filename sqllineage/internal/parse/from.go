package parse

import (
	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

func (p *Parser) tableFrom(table ast.TableName) *ast.From {
	from := p.froms.New()
	from.Table = table
	return from
}

func (p *Parser) fromList() []*ast.From { return p.joins(p.fromLists.Append(nil, p.fromItem())) }

// joins reads the items that follow the first of a FROM clause.
func (p *Parser) joins(list []*ast.From) []*ast.From {
	for {
		var join ast.From
		switch {
		case p.word == ",":
			if p.next(); (p.atEnd() || p.reserved()) && (p.kind != scan.End || p.has(dialect.DuckDBSQL)) {
				return list
			}
			join.Comma = true
		case p.kind != scan.Word:
			return list
		case p.at("LATERAL", "VIEW"):
			list = p.fromLists.Append(list, p.lateralView())
			continue
		case p.acceptAll("ARRAY", "JOIN") || p.acceptAll("LEFT", "ARRAY", "JOIN") || p.acceptAll("INNER", "ARRAY", "JOIN"):
			list = append(list, p.arrayJoin()...)
			continue
		case p.word == "ON" && p.joinsOn() && len(list) > 1: // a JOIN b JOIN c ON x ON y
			p.next()
			last := list[len(list)-1]
			last.On = p.operation(ast.Join, p.add(p.add(nil, last.On), p.expr()))
			continue
		case p.startsReshape(): // it applies to the whole join
			group := p.froms.New()
			group.Group = list
			p.fromSuffixes(group)
			list = p.fromLists.Append(nil, group)
			continue
		case !p.joinOperator(&join):
			return list
		}
		from := p.fromItem()
		from.Comma, from.Natural, from.Filters = join.Comma, join.Natural, join.Filters
		if !join.Comma {
			p.joinCondition(from)
		}
		list = p.fromLists.Append(list, from)
	}
}

// joinsOn tells a join's ON from that of the statement around the query.
func (p *Parser) joinsOn() bool {
	next := p.peek(1)
	return p.word == "ON" && (next != "CONFLICT" && next != "DUPLICATE" && next != "COMMIT" || p.peek(2) == ".")
}

// joinEnd returns the index after the join operator that starts here, or 0.
func (p *Parser) joinEnd() int {
	for i := p.i; i < p.i+6; i++ {
		switch p.wordAt(i) {
		case "JOIN", "STRAIGHT_JOIN":
			return i + 1
		case "APPLY":
			if i == p.i {
				return 0
			}
			return i + 1
		case "INNER", "LEFT", "RIGHT", "FULL", "OUTER", "CROSS", "NATURAL", "SEMI", "ANTI", "ASOF", "POSITIONAL", "DIRECTED":
		case "ANY", "ALL", "GLOBAL", "PASTE", "ARRAY":
			if !p.has(dialect.ClickHouseSQL) {
				return 0
			}
		case "HASH", "LOOP", "MERGE", "REMOTE":
			if i == p.i {
				return 0
			}
		default:
			return 0
		}
	}
	return 0
}

func (p *Parser) joinOperator(join *ast.From) bool {
	end := p.joinEnd()
	for right := false; p.i < end; p.next() {
		right = right || p.word == "RIGHT"
		join.Natural = join.Natural || p.word == "NATURAL"
		join.Filters = join.Filters || (p.word == "SEMI" || p.word == "ANTI") && !right && !p.has(dialect.ClickHouseSQL)
	}
	return end > 0
}

func (p *Parser) joinCondition(from *ast.From) {
	var conditions []*ast.Expr
	if p.accept("MATCH_CONDITION") {
		conditions = p.add(conditions, p.primary())
	}
	switch {
	case p.joinsOn():
		p.next()
		conditions = p.add(conditions, p.expr())
	case p.word == "USING" && p.peek(1) == "(":
		p.next()
		if from.Using = p.nameList(); p.accept("AS") {
			p.name()
		}
	case p.word == "USING" && p.has(dialect.ClickHouseSQL):
		for p.next(); isName(p.kind); {
			if from.Using = p.names.Append(from.Using, p.name()); !p.accept(",") {
				break
			}
		}
	}
	from.On = p.operation(ast.Join, conditions)
}

func (p *Parser) fromItem() *ast.From {
	if !p.descend() {
		return p.froms.New()
	}
	var alias ast.Name
	if p.peek(1) == ":" && p.has(dialect.PrefixAliases) {
		alias = p.name()
		p.next()
	}
	if p.kind == scan.Word && (isName(p.peekKind(1)) || p.peek(1) == "(") {
		if p.word == "LATERAL" || p.word == "ONLY" && p.operandFollows() || p.word == "STREAM" && p.has(dialect.SparkSQL) && p.operandFollows() {
			p.next()
		}
	}
	p.accept("::")
	from := p.fromPrimary()
	if alias.Text != "" {
		from.Alias = alias
	}
	p.fromSuffixes(from)
	p.depth--
	return from
}

func (p *Parser) fromPrimary() *ast.From {
	from := p.froms.New()
	switch {
	case p.word == "(" && (p.startsQuery(p.i+1) || p.startsWrite(p.i+1)):
		from.Query = p.bracketedQuery()
	case p.word == "(" && (p.peek(1) == "DESCRIBE" || p.peek(1) == "SHOW") && isName(p.peekKind(2)):
		from.Function = &ast.Function{}
		p.skip()
	case p.word == "UNPIVOT" && p.has(dialect.ImplicitUnnest) && isName(p.peekKind(1)) && p.accept("UNPIVOT"),
		p.has(dialect.ImplicitUnnest) && p.peek(1) == "." && p.peek(3) == "[":
		from.Function = &ast.Function{Args: p.add(nil, p.operand()), Elements: true}
	case p.word == "(" || p.word == "{":
		end := p.enter()
		p.accept("OJ")
		if from.Group = p.fromList(); p.i < end {
			p.recover(true, func() bool { return false })
		}
		p.leave(end)
	case p.word == "VALUES" && p.startsBareQuery(p.i):
		from.Query = p.newQuery()
		p.values(from.Query)
	case p.at("ROWS", "FROM", "("):
		p.seek(p.i + 2)
		from.Function = &ast.Function{Args: p.add(nil, p.bracketed())}
	case p.word == "TABLE" && p.peek(1) == "(":
		p.tableWrapper(from)
	case p.reserved() && p.peek(1) != ".":
		p.unexpected(true)
	case p.startsTableFunction():
		p.tableFunction(from)
	default:
		from.Table = p.tableName()
		if p.accept("*"); p.word == "@" && p.glued(p.i) && p.has(dialect.SparkSQL) { // t@v3
			p.seek(p.i + 2)
		}
	}
	return from
}

func (p *Parser) fromSuffixes(from *ast.From) {
	alias, columns := &from.Alias, &from.Columns
	for {
		switch {
		case p.kind == scan.Word && p.tableModifier(from):
		case p.word == "(" && from.Function == nil && (isTableHint(p.peek(1)) || p.peek(2) == "=>"):
			p.skip()
		case p.kind == scan.Word && p.startsReshape():
			reshape := p.reshape()
			from.Reshapes = append(from.Reshapes, reshape)
			alias, columns = &reshape.Alias, &reshape.Columns
		case alias.Text == "" && (p.word == "AS" && !p.startsBareQuery(p.i+1) && p.accept("AS") || p.startsTableAlias()):
			if p.word != "(" {
				*alias = p.name()
			}
			if p.word == "(" && !isTableHint(p.peek(1)) && !p.startsQuery(p.i+1) {
				*columns = p.nameList()
			}
			if p.word == "AT" && p.has(dialect.ImplicitUnnest) && isName(p.peekKind(1)) {
				p.next()
				if position := p.name(); from.Function != nil {
					from.Function.Offset = position
				}
			}
		default:
			return
		}
	}
}

func (p *Parser) startsTableAlias() bool {
	if !p.startsAlias() {
		return p.kind == scan.String && p.has(dialect.DoubleQuotedStrings)
	}
	switch p.word {
	case "SET", "MATCH_CONDITION", "VALUES":
		return false
	case "MAP", "REDUCE":
		return !p.has(dialect.HiveSQL) || !p.ahead("USING")
	case "LATERAL":
		return p.peek(1) != "VIEW"
	case "FULL", "LEFT", "INNER", "OUTER":
		return false
	}
	return len(p.word) < 3 || p.joinEnd() == 0 && !p.startsTableOption()
}

func isTableHint(word string) bool {
	switch word {
	case "NOLOCK", "READUNCOMMITTED", "READPAST", "TABLOCK", "TABLOCKX", "HOLDLOCK", "UPDLOCK", "ROWLOCK", "NOEXPAND":
		return true
	}
	return false
}

// tableModifier passes a hint, sample, partition or point in time.
func (p *Parser) tableModifier(from *ast.From) bool {
	switch next := p.peek(1); p.word {
	case "WITH":
		return p.withModifier(from)
	case "TABLESAMPLE", "SAMPLE":
		return p.sample()
	case "USE", "FORCE", "IGNORE":
		if next != "INDEX" && next != "KEY" {
			return false
		}
		for !p.atEnd() && p.word != "(" {
			p.next()
		}
		p.skipBrackets()
	case "PARTITION", "SUBPARTITION", "AT", "BEFORE", "CHANGES":
		if next == "FOR" || next == "BY" && p.peek(2) == "(" && p.has(dialect.OracleSQL) {
			p.next()
		} else if next != "(" || p.word[0] != 'P' && p.word[0] != 'S' && p.peek(3) != "=>" {
			return false
		}
		p.next()
		p.skimBrackets()
	case "END":
		if next != "(" || p.peek(3) != "=>" {
			return false
		}
		p.seek(p.after(p.i + 1))
	case "INDEXED", "NOT":
		if !p.acceptAll("NOT", "INDEXED") && (!p.acceptAll("INDEXED", "BY") || p.name().Text == "") {
			return false
		}
	case "FINAL":
		return p.has(dialect.ClickHouseSQL) && p.accept("FINAL")
	case "FOR", "VERSION", "TIMESTAMP", "VERSIONS", "AS":
		return p.pointInTime()
	default:
		return false
	}
	return true
}

func (p *Parser) withModifier(from *ast.From) bool {
	switch next := p.peek(1); {
	case next == "(" && from.Function != nil: // OPENJSON(j) WITH (name type path)
		p.next()
		from.Function.Columns = p.nameList()
	case next == "(":
		p.seek(p.after(p.i + 1))
	case next == "ORDINALITY" && from.Function != nil:
		from.Function.Ordinality = true
		p.seek(p.i + 2)
	case next == "OFFSET":
		p.seek(p.i + 2)
		offset := ast.NewName("offset", false)
		if p.accept("AS") || p.startsTableAlias() {
			offset = p.name()
		}
		if from.Function != nil {
			from.Function.Offset = offset
		}
	default:
		return false
	}
	return true
}

func (p *Parser) sample() bool {
	i := p.i + 1
	switch p.wordAt(i) {
	case "BERNOULLI", "SYSTEM", "BLOCK", "ROW", "RESERVOIR", "SYSTEM_ROWS":
		i++
	}
	if kind := p.token(i).Kind; kind != scan.Number && p.wordAt(i) != "(" {
		return false
	}
	p.seek(p.after(i))
	for p.acceptAny("%", "PERCENT", "ROWS") || p.word == "/" && p.accept("/") && p.name().Text != "" {
	}
	if p.acceptAny("REPEATABLE", "SEED") {
		p.skipBrackets()
	}
	return true
}

func (p *Parser) pointInTime() bool {
	switch {
	case p.acceptAll("AS", "OF"), p.acceptAll("VERSIONS", "BETWEEN"):
		p.acceptAny("TIMESTAMP", "SCN")
	case p.peek(1) == "AS" && p.peek(2) == "OF":
		p.seek(p.i + 3)
	case p.word == "FOR" && p.peek(2) == "AS" && p.peek(3) == "OF":
		p.seek(p.i + 4)
	case p.acceptAll("FOR", "SYSTEM", "TIME", "AS", "OF"):
	case p.at("FOR", "PORTION", "OF"):
		p.seek(p.i + 5)
	case p.acceptAll("FOR", "SYSTEM_TIME"):
		if p.accept("ALL") {
			return true
		}
		p.acceptAny("FROM", "BETWEEN", "CONTAINED")
		p.accept("IN")
	default:
		return false
	}
	for ok := true; ok; ok = p.accept("TO") {
		p.salvage(p.expr())
	}
	return true
}

// salvage keeps an expression that matters only for the tables that it reads.
func (p *Parser) salvage(e *ast.Expr) {
	if e != nil {
		q := p.newQuery()
		q.Rows, q.Width = [][]*ast.Expr{{e}}, 1
		p.salvaged = append(p.salvaged, q)
	}
}
