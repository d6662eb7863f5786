package tasklog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/internal/python"
	"github.com/ol-agent/ol-agent/lineage"
)

// kind is what a message says.
type kind int

const (
	unremarkable kind = iota
	operatorSQL
	hookSQL
	connectionFetched
	taskFailed
	taskFinished
)

// message is one of the messages of Airflow and its providers that are read.
type message struct {
	prefix string
	from   origin
	kind   kind
	// trailer parts the SQL from its parameters.
	trailer string
}

var messages = []message{
	{"Running statement: ", fromHook, hookSQL, ", parameters: "},
	{"Running copy expert: ", fromHook, hookSQL, ", filename: "},
	{"Executing: ", fromOperator, operatorSQL, " (with parameters "},
	{"Executing statement: ", fromOperator, operatorSQL, ""},
	{"Retrieving connection '", fromRunner, connectionFetched, ""},
	{"Connection Retrieved '", fromRunner, connectionFetched, ""},
	{"Task failed with exception", fromRunner, taskFailed, ""},
	{"::group::Post Execute", fromRunner, taskFinished, ""},
	{"::group::Post task execution logs", fromRunner, taskFinished, ""},
	{"Done. Returned value was: ", fromOperator, taskFinished, ""},
}

// sourceFiles tells a record's origin where its logger does not. What a task prints
// comes from none of these.
var sourceFiles = map[origin]string{
	fromRunner:   " base.py taskinstance.py ",
	fromOperator: " sql.py python.py redshift_data.py bigquery.py databricks_sql.py snowflake.py spanner.py ",
	fromHook:     " sql.py postgres.py snowflake.py databricks_sql.py exasol.py mysql.py mssql.py oracle.py trino.py vertica.py ",
}

func (m *message) comesFrom(file string) bool {
	return strings.Contains(sourceFiles[m.from], " "+file+" ")
}

// recognise returns nil for a text that starts like none of the messages.
func recognise(text []byte) *message {
	for i := range messages {
		if m := &messages[i]; len(text) >= len(m.prefix) && text[0] == m.prefix[0] && string(text[:len(m.prefix)]) == m.prefix {
			return m
		}
	}
	return nil
}

// take adds a trusted record of the try, other than its failure.
func (r *reader) take(m *message, text, hook string, at time.Time) {
	if m.kind == taskFinished || r.window.pastEnd(at, 0) {
		r.log.Finished = true
		return
	}
	text = text[len(m.prefix):]
	switch m.kind {
	case connectionFetched:
		if id, _, _ := strings.Cut(text, "'"); !slices.Contains(r.log.Connections, id) && len(r.log.Connections) < MaxStatements {
			r.log.Connections = append(r.log.Connections, id)
		}
	case operatorSQL:
		// A task that defers or is rescheduled says the same again.
		if sql, ok := r.withoutParameters(text, m.trailer); ok && !slices.Contains(r.log.Executed, sql) && r.hasRoom(len(r.log.Executed), sql) {
			r.log.Executed = append(r.log.Executed, sql)
		}
	case hookSQL:
		if sql, ok := r.withoutParameters(text, m.trailer); ok && !isProviders(sql) {
			r.addStatement(Statement{SQL: sql, Hook: hook, Fetched: len(r.log.Connections)})
		}
	default:
	}
}

// isProviders recognises what the OpenLineage provider asks while it runs beside the agent.
func isProviders(sql string) bool {
	return sql == "SELECT CURRENT_SCHEMA;" || sql == "SELECT CURRENT_SCHEMA();"
}

func (r *reader) addStatement(statement Statement) {
	if r.seen[statement] || !r.hasRoom(len(r.log.Statements), statement.SQL) {
		return
	}
	if r.seen == nil {
		r.seen = map[Statement]bool{}
	}
	r.seen[statement], r.log.Statements = true, append(r.log.Statements, statement)
}

func (r *reader) hasRoom(count int, sql string) bool {
	if count == MaxStatements || r.sqlBytes+len(sql) > MaxSQLBytes {
		r.omit("the log holds more than %d different statements or %d MB of SQL", MaxStatements, MaxSQLBytes>>20)
		return false
	}
	r.sqlBytes += len(sql)
	return true
}

// withoutParameters gives up where the trailer stands twice: it could be in the
// SQL or in a parameter, and one choice would cut SQL off and the other leak.
func (r *reader) withoutParameters(text, trailer string) (sql string, ok bool) {
	if trailer == "" {
		return text, true
	}
	if sql, none := strings.CutSuffix(text, trailer+"None"); none {
		r.parameters = ""
		return sql, true
	}
	sql, parameters, _ := strings.Cut(text, trailer)
	if trailer != ", filename: " {
		r.parameters = parameters
	}
	if strings.Contains(parameters, trailer) {
		r.omit("a statement in the log cannot be told from its bind parameters")
		return "", false
	}
	// A copy lets the parameters' memory go.
	return strings.Clone(sql), true
}

// SQLAlchemy appends the parameters to an exception's text.
var quotedParameters = regexp.MustCompile(`(?m)^\[parameters: .*$`)

// shortestHidden keeps a parameter such as 1 from blotting out line numbers.
const shortestHidden = 3

// fail keeps an exception without the bind parameters that a database quotes in it.
func (r *reader) fail(text, stack string, at time.Time) {
	if r.window.pastEnd(at, lateFailure) {
		return
	}
	var values []string
	var collect func(value gjson.Result)
	collect = func(value gjson.Result) {
		if value.Type == gjson.JSON {
			value.ForEach(func(_, item gjson.Result) bool {
				collect(item)
				return len(values) < MaxStatements
			})
		} else if text := value.String(); len(text) >= shortestHidden && !value.IsBool() {
			values = append(values, text)
		}
	}
	if parameters, _, err := python.ParseRepr(r.parameters); err == nil {
		collect(gjson.ParseBytes(parameters))
	}
	slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, value := range values {
		pairs = append(pairs, value, "***")
	}
	replacer := strings.NewReplacer(pairs...)
	hide := func(text string) string {
		if r.parameters != "" {
			text = quotedSQL.ReplaceAllString(text, "$1 ***")
		}
		return replacer.Replace(quotedParameters.ReplaceAllString(text, "[parameters: ***]"))
	}
	r.log.Failure, r.log.Finished = &lineage.Failure{Message: hide(text), Stack: hide(stack)}, true
}

// PostgreSQL quotes a piece of the statement, which can end inside a parameter.
var quotedSQL = regexp.MustCompile(`(?m)^(LINE \d+:).*$`)
