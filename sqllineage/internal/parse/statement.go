package parse

import (
	"strings"

	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

// statement reads one statement, or one word of procedural structure. It
// returns nil for whatever does not bear on lineage.
func (p *Parser) statement() *ast.Statement {
	switch {
	case p.kind == scan.End:
		return nil
	case p.kind == scan.Command:
		return p.clientCommand()
	case p.declaring && p.word != "BEGIN":
		return p.declaration()
	case p.kind == scan.Template && p.peek(1) != ".":
		p.unexpected(true)
		p.next()
		return nil
	case p.controlFlow():
		return nil
	}
	s, whole := p.dataStatement()
	if whole {
		p.finish()
	}
	return s
}

// dataStatement also reports whether the statement should end where it stopped reading.
func (p *Parser) dataStatement() (s *ast.Statement, whole bool) {
	next := p.peek(1)
	if next == ":=" {
		p.skimStatement()
		return nil, true
	}
	if p.has(dialect.PostgresSQL) && (p.acceptAll("SELECT", "SET_CONFIG", "(", "'SEARCH_PATH'", ",") ||
		p.acceptAll("SELECT", "PG_CATALOG", ".", "SET_CONFIG", "(", "'SEARCH_PATH'", ",")) {
		return p.searchPath(false), true
	}
	if p.has(dialect.PostgresSQL) && p.callsForEffect() {
		pos := p.pos()
		p.next()
		if s = p.procedureCall(pos); s != nil {
			s.Expression = true
		}
		return s, true
	}
	switch p.word {
	case "SELECT", "SEL", "WITH", "(", "FROM", "VALUES", "TABLE", "PIVOT", "UNPIVOT", "PERFORM", "INSERT", "INS", "UPSERT", "UPD", "DEL", "MERGE",
		"SUMMARIZE":
		return p.read(), true
	case "UPDATE", "DELETE":
		if next != "STATISTICS" {
			return p.read(), true
		}
		p.next()
		p.skipStatement()
	case "REPLACE":
		if next == "VIEW" || next == "PROCEDURE" || next == "MACRO" || next == "FUNCTION" || next == "RECURSIVE" || next == "TRIGGER" || next == "TABLE" {
			return p.create(), true
		}
		return p.read(), true
	case "CREATE", "CT", "CV", "DEFINE":
		s = p.create()
		return s, p.word != "CREATE" || s != nil
	case "ALTER":
		s = p.alter()
	case "DROP":
		s = p.drop()
	case "TRUNCATE":
		s = p.truncate()
	case "RENAME", "EXCHANGE":
		s = p.rename()
	case "COPY":
		s = p.copy()
	case "UNLOAD":
		s = p.unload()
	case "EXPORT":
		s = p.export()
	case "APPLY", "AUTO":
		s = p.applyChanges()
	case "USING": // Athena's external function, or Teradata's parameters
		for !p.atEnd() && p.word != "SELECT" && p.word != "WITH" && !p.startsWrite(p.i) {
			p.skip()
		}
		return nil, false
	case "BULK":
		s = p.bulkInsert()
	case "LOAD", "IMPORT":
		if next == "DATA" || next == "XML" || next == "TABLE" || next == "EXTERNAL" {
			return p.loadData(), true
		}
		if p.word == "IMPORT" {
			p.unexpected(true)
		}
		p.skipStatement()
	default:
		return p.sessionStatement()
	}
	return s, true
}

func (p *Parser) read() *ast.Statement {
	s := p.newStatement(ast.Read)
	s.Query = p.query()
	return s
}

func (p *Parser) sessionStatement() (s *ast.Statement, whole bool) {
	switch next := p.peek(1); p.word {
	case "SS":
		s = p.set()
	case "USE", "DATABASE":
		s = p.use()
	case "SET", "RESET":
		s = p.set()
	case "DECLARE", "LET":
		return p.declare(), false
	case "CALL", "EXEC", "EXECUTE":
		s = p.execute()
	case "DO":
		s = p.anonymousBlock()
	case "PREPARE":
		return p.prepare(), true
	case "EXPLAIN":
		return nil, p.explain()
	case "LOCKING", "LOCK":
		if p.has(dialect.TeradataSQL) {
			return nil, !p.skipLocking()
		}
		p.skipStatement()
	case "CACHE":
		s = p.cache()
	case "REFRESH":
		s = p.refresh()
	case "PUT", "GET":
		if p.has(dialect.SnowflakeSQL) && next != "DIAGNOSTICS" {
			return p.stageFile(), true
		}
		p.skipStatement()
	case "UNDROP", "RESTORE", "FLASHBACK":
		s = p.newStatement(ast.Alter)
		if p.next(); p.acceptTableWord() {
			p.targetList(s)
		}
		p.skipOptions()
	case "GRANT", "REVOKE", "DENY":
		for !p.atEnd() && !p.acceptAny("TO", "FROM") {
			p.skip()
		}
		for p.skipStatement(); p.word == "GRANT" && p.peek(-1) == "WITH"; p.skipStatement() {
			p.next()
		}
	case "RETURN", "RAISE", "ASSERT", "PRINT", "OPEN", "RAISERROR", "THROW", "SIGNAL", "RESIGNAL", "EXIT", "CONTINUE", "PIPE":
		p.next()
		if p.acceptAll("QUERY", "EXECUTE") || p.peek(1) == "FOR" && (p.peek(2) == "EXECUTE" || !p.startsQuery(p.i+2) && p.peek(2) != "(") {
			p.report(ast.DynamicSQL, true, "the SQL is built when the statement runs")
		}
		p.skimStatement()
	default:
		return p.otherStatement(), true
	}
	return s, true
}

func (p *Parser) otherStatement() *ast.Statement {
	if isInert(p.word) {
		p.next()
		p.skipStatement()
		return nil
	}
	// An assignment, or a call without CALL.
	i := p.i
	if p.word == ":" {
		i++
	}
	for i++; p.wordAt(i) == "." || p.wordAt(i) == "(" || p.wordAt(i) == "[" || p.wordAt(i-1) == "."; {
		i = p.after(i)
	}
	switch after := p.wordAt(i); {
	case !isName(p.kind) && p.word != ":":
	case after == ":=" || after == "=" && p.blocks > 0:
		p.skimStatement()
		return nil
	case after == "" && p.has(dialect.OracleSQL), p.has(dialect.TransactSQL) && p.i == 0 && (strings.HasPrefix(p.wordAt(i-1), "SP_") || p.token(i).Kind == scan.Variable):
		return p.procedureCall(p.pos())
	}
	p.unexpected(true)
	p.skip()
	p.skimStatement()
	return nil
}

// isInert recognises the statements that move no data.
func isInert(word string) bool {
	switch word {
	case "COMMIT", "ROLLBACK", "START", "SAVEPOINT", "SAVE", "RELEASE", "ABORT", "BT", "ET", "ANALYZE", "ANALYSE", "VACUUM", "OPTIMIZE",
		"REINDEX", "CLUSTER", "COLLECT", "COMPUTE", "INVALIDATE", "MSCK", "REPAIR", "CHECK", "CHECKSUM", "CHECKPOINT", "COMMENT", "SHOW",
		"DESCRIBE", "DESC", "HELP", "LIST", "LS", "REMOVE", "RM", "PRAGMA", "ATTACH", "DETACH", "INSTALL", "FORCE", "UNLOCK", "FLUSH", "KILL",
		"DISCARD", "LISTEN", "UNLISTEN", "NOTIFY", "UNSET", "UNCACHE", "CLEAR", "ADD", "CLOSE", "FETCH", "MOVE", "DEALLOCATE", "DBCC",
		"WAITFOR", "GOTO", "BREAK", "LEAVE", "ITERATE", "NULL", "RECONFIGURE", "BACKUP", "ENABLE", "DISABLE", "REVERT", "SYSTEM", "PURGE",
		"AUDIT", "NOAUDIT", "REASSIGN", "SECURITY", "DIAGNOSTIC", "FSCK", "REORG", "GENERATE", "CONVERT", "CANCEL", "QUIT", "DISCONNECT", "RELOAD",
		"GO", "MODIFY", "ASSOCIATE", "DISASSOCIATE", "ADMINISTER", "SHUTDOWN", "SEND", "GIVE":
		return true
	}
	return false
}

// explain passes EXPLAIN. With ANALYZE the statement runs, so it is left to be read.
func (p *Parser) explain() (whole bool) {
	p.next()
	runs := false
	if p.word == "(" && !p.holdsQuery() {
		for i := p.i; i < p.after(p.i); i++ {
			runs = runs || p.wordAt(i) == "ANALYZE" && p.wordAt(i+1) != "FALSE" && p.wordAt(i+1) != "OFF"
		}
		p.skip()
	}
	if runs = p.acceptAny("ANALYZE", "ANALYSE") || runs; runs {
		p.accept("VERBOSE")
		return false
	}
	p.seek(len(p.tokens))
	return true
}

func (p *Parser) useOf(kind ast.StatementKind) *ast.Statement {
	s := p.newStatement(kind)
	if p.kind == scan.String {
		s.Sources = []ast.TableName{p.nameInString(p.literal(), s.Pos)}
	} else {
		s.Sources = []ast.TableName{p.tableName()}
	}
	p.skipStatement()
	return s
}

func (p *Parser) use() *ast.Statement {
	p.next()
	if p.peekKind(1) != scan.End && p.peek(1) != "." {
		switch {
		case p.accept("CATALOG"), p.has(dialect.UseSelectsDatabase) && p.accept("DATABASE"):
			return p.useOf(ast.UseDatabase)
		case p.acceptAny("SCHEMA", "DATABASE", "NAMESPACE"):
			return p.useOf(ast.UseSchema)
		case p.acceptAny("ROLE", "WAREHOUSE", "SECONDARY"):
			p.skipStatement()
			return nil
		}
	}
	return p.useOf(ast.UseEither)
}

func (p *Parser) set() *ast.Statement {
	resets := p.word == "RESET"
	p.next()
	p.acceptAny("SESSION", "LOCAL")
	switch {
	case p.peek(1) == ".":
	case p.acceptAny("SEARCH_PATH", "SCHEMA", "DATABASE", "@@DATASET_ID"):
		return p.searchPath(resets)
	case p.acceptAny("CATALOG", "@@DATASET_PROJECT_ID"):
		p.accept("=")
		return p.useOf(ast.UseDatabase)
	case p.has(dialect.SnowflakeSQL) && p.kind == scan.Word && p.peek(1) == "=":
		variable := "$" + p.word
		p.seek(p.i + 2)
		value, ok := p.constant()
		if delete(p.constants, variable); ok && p.kind == scan.End && p.blocks == 0 && len(value) < longestConstant {
			if p.constants == nil {
				p.constants = map[string]string{}
			}
			p.constants[variable] = value
		}
	}
	p.skimStatement()
	return nil
}

const longestConstant = 1024

// searchPath takes the first schema, where tables are created and looked for first.
func (p *Parser) searchPath(resets bool) *ast.Statement {
	s := p.newStatement(ast.UseSchema)
	p.acceptAny("=", "TO")
	for ok := !resets && p.word != "DEFAULT"; ok && !p.atEnd() && p.word != "FALSE" && p.word != "TRUE"; ok = p.accept(",") {
		pos, quoted := p.pos(), p.kind == scan.String
		if !quoted && p.word != `"$USER"` {
			s.Sources = append(s.Sources, p.tableName())
			continue
		}
		for schema := range strings.SplitSeq(p.literal(), ",") {
			if schema = strings.TrimSpace(schema); strings.Trim(schema, `"`) != "$user" && schema != "" {
				s.Sources = append(s.Sources, p.nameInString(schema, pos))
			}
		}
	}
	p.skipStatement()
	return s
}

// cache reads Spark's CACHE TABLE, which with a query makes a temporary view.
func (p *Parser) cache() *ast.Statement {
	s := p.newStatement(ast.Create)
	p.next()
	p.accept("LAZY")
	if s.Temporary = true; p.accept("TABLE") {
		if p.createTable(s, false); s.Query != nil {
			return s
		}
	}
	p.skipStatement()
	return nil
}

func (p *Parser) refresh() *ast.Statement {
	s := p.newStatement(ast.Insert)
	defer p.skipOptions()
	if !p.acceptAll("REFRESH", "MATERIALIZED", "VIEW") {
		p.next()
		return nil
	}
	p.accept("CONCURRENTLY")
	p.targetList(s).Targets[0].Overwrites = true
	return s
}

// clientCommand reads a line meant for psql or another client.
func (p *Parser) clientCommand() *ast.Statement {
	command, _, _ := strings.Cut(p.word, " ")
	defer p.next()
	switch command {
	case `\COPY`:
		s := p.newStatement(ast.Block)
		s.Body, s.BodyPos = p.text()[1:], s.Pos+1
		return s
	case `\I`, `\IR`, `\INCLUDE`, `\GEXEC`, ":R", ".READ", ".RUN", "!SOURCE", ".IMPORT":
	default:
		if command[0] != '@' {
			return nil
		}
	}
	p.report(ast.ProcedureCall, true, "a command of the client runs another script or loads a file")
	return nil
}
