package parse

import (
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

// Few words are reserved in every dialect, so most are told from a name by
// what follows them.

// reserved reports whether the current word can start no operand and be no alias.
func (p *Parser) reserved() bool {
	switch p.word {
	case "FROM", "WHERE", "SELECT", "HAVING", "UNION", "INTERSECT", "INTO", "ON", "JOIN", "THEN", "WHEN", "ELSE", "AS", "AND", "OR", "USING":
		return true
	case "GROUP", "ORDER":
		next := p.peek(1)
		return next == "BY" || next == "SIBLINGS" || next == "ALL" || next == "AND"
	}
	return false
}

// startsClause reports whether a clause of a query starts here, or a part of
// the statement that holds the query.
func (p *Parser) startsClause() bool {
	if p.kind != scan.Word {
		return p.word == "|>"
	}
	switch p.word {
	case "FROM", "WHERE", "HAVING", "UNION", "INTERSECT", "INTO", "SELECT", "PREWHERE":
		return true
	case "GROUP", "ORDER":
		return p.reserved()
	case "EXCEPT", "MINUS":
		return p.startsSetOperation(p.i)
	case "CLUSTER", "DISTRIBUTE", "SORT", "CONNECT", "PARTITION", "DISTRIBUTED":
		next := p.peek(1)
		return next == "BY" || next == "NOCYCLE" || next == "RANDOMLY" || next == "REPLICATED"
	case "START":
		return p.peek(1) == "WITH"
	case "LIMIT", "OFFSET", "QUALIFY", "RETURNING", "RETURN", "OUTPUT", "SETTINGS":
		next := p.peekKind(1)
		return next != scan.End && next != scan.Close && (next != scan.Punctuation || p.peek(1) == ":") && p.peek(1) != "FROM" &&
			(p.word != "SETTINGS" || p.peek(2) == "=") && (p.word != "OUTPUT" && p.word != "RETURN" || p.has(dialect.TransactSQL))
	case "WINDOW":
		return p.peek(2) == "AS"
	case "FETCH":
		next := p.peek(1)
		return next == "FIRST" || next == "NEXT" || next == "APPROX" || next == "APPROXIMATE" || p.peekKind(1) == scan.Number
	case "FOR", "WITH":
		return p.peek(1) != "," && p.peek(1) != "."
	case "OPTION":
		return p.peek(1) == "("
	case "LOCK":
		return p.peek(1) == "IN"
	case "FORMAT":
		return p.has(dialect.ClickHouseSQL) && p.peekKind(1) == scan.Word && p.peek(1) != "FROM"
	case "SAMPLE":
		return p.peekKind(1) == scan.Number && p.has(dialect.TeradataSQL)
	case "EXPAND":
		return p.peek(1) == "ON"
	case "MODEL":
		next := p.peek(1)
		return next == "DIMENSION" || next == "PARTITION" || next == "RETURN" || next == "IGNORE" || next == "UNIQUE"
	case "INSERT":
		next := p.peek(1)
		return next == "INTO" || next == "OVERWRITE"
	case "LOG", "LOGGING":
		return p.peek(1) == "ERRORS"
	case "BULK":
		return p.peek(1) == "COLLECT"
	case "LOOP", "DO":
		return p.blocks > 0
	}
	return false
}

func (p *Parser) startsSetOperation(i int) bool {
	switch p.wordAt(i) {
	case "UNION", "INTERSECT":
		return true
	case "EXCEPT", "MINUS":
		next := p.wordAt(i + 1)
		return next == "ALL" || next == "DISTINCT" || next == "(" || p.startsQuery(i+1)
	}
	return false
}

// startsQuery reports whether a query starts at token i. In ((SELECT 1) + 1)
// only the inner bracket holds one.
func (p *Parser) startsQuery(i int) bool {
	for first := i; p.wordAt(i) == "(" && i-first <= MaxNesting; i++ {
		switch next := p.after(i); p.wordAt(next) {
		case ")", "", "UNION", "INTERSECT", "EXCEPT", "MINUS", "ORDER", "LIMIT", "OFFSET", "FETCH", "|>":
		default:
			return false
		}
	}
	return p.startsBareQuery(i)
}

func (p *Parser) startsBareQuery(i int) bool {
	switch p.wordAt(i) {
	case "SELECT", "FROM":
		return true
	case "WITH":
		return p.wordAt(i+1) != "(" || p.has(dialect.ValueFirstWith)
	case "VALUES":
		kind := p.token(i + 1).Kind
		return kind != scan.Close && kind != scan.Punctuation && kind != scan.Operator
	case "TABLE":
		return isName(p.token(i + 1).Kind)
	case "SEL":
		return p.has(dialect.TeradataSQL)
	case "PIVOT", "UNPIVOT", "SUMMARIZE":
		return p.has(dialect.DuckDBSQL)
	}
	return false
}

// holdsQuery reports whether a query starts here, within any number of brackets.
func (p *Parser) holdsQuery() bool {
	i := p.i
	for p.wordAt(i) == "(" && i-p.i <= MaxNesting {
		i++
	}
	return p.startsBareQuery(i)
}

// startsCTE reports whether token i starts `name [(columns)] AS (`.
func (p *Parser) startsCTE(i int) bool {
	if word := p.wordAt(i); word == "RECURSIVE" || word == "XMLNAMESPACES" {
		return true
	}
	if !isName(p.token(i).Kind) && p.token(i).Kind != scan.String {
		return false
	}
	if i++; p.wordAt(i) == "(" {
		i = p.after(i)
	}
	next := p.wordAt(i + 1)
	return p.wordAt(i) == "AS" && (next == "(" || next == "MATERIALIZED" || next == "NOT")
}

// startsAlias reports whether the current token is an alias without AS.
func (p *Parser) startsAlias() bool {
	if p.kind != scan.Word {
		return p.kind == scan.QuotedName
	}
	return len(p.word) == 1 || !p.reserved() && !p.startsClause() && !p.atStatementEnd() && (p.word != "END" || p.blocks == 0)
}

func isDatePart(word string) bool {
	switch word {
	case "YEAR", "YEARS", "YY", "YYY", "YYYY", "YR", "YRS", "Y", "QUARTER", "QUARTERS", "QTR", "QTRS", "QQ", "Q", "MONTH", "MONTHS", "MON",
		"MONS", "MM", "M", "WEEK", "WEEKS", "WK", "WW", "W", "WY", "WOY", "WEEKOFYEAR", "WEEKISO", "ISOWEEK", "ISO_WEEK", "ISOWK", "ISOWW",
		"ISOYEAR", "YEAROFWEEK", "YEAROFWEEKISO", "DAY", "DAYS", "DD", "D", "DAYOFMONTH", "DAYOFWEEK", "DAYOFWEEKISO", "WEEKDAY", "DOW", "DW",
		"DAYOFYEAR", "DOY", "DY", "HOUR", "HOURS", "HH", "HR", "HRS", "H", "MINUTE", "MINUTES", "MI", "MIN", "MINS", "N", "SECOND", "SECONDS",
		"SEC", "SECS", "SS", "S", "MILLISECOND", "MILLISECONDS", "MS", "MSEC", "MICROSECOND", "MICROSECONDS", "MCS", "US", "USEC",
		"NANOSECOND", "NANOSECONDS", "NS", "NSEC", "EPOCH", "EPOCH_SECOND", "EPOCH_SECONDS", "EPOCH_MILLISECOND", "EPOCH_MILLISECONDS",
		"EPOCH_MICROSECOND", "EPOCH_NANOSECOND", "DECADE", "CENTURY", "MILLENNIUM", "TZOFFSET", "TZ", "TIMEZONE_HOUR", "TIMEZONE_MINUTE",
		"SQL_TSI_YEAR", "SQL_TSI_MONTH", "SQL_TSI_DAY", "SQL_TSI_HOUR", "SQL_TSI_MINUTE", "SQL_TSI_SECOND":
		return true
	}
	return false
}

func isIntervalUnit(word string) bool {
	switch word {
	case "YEAR_MONTH", "DAY_HOUR", "DAY_MINUTE", "DAY_SECOND", "DAY_MICROSECOND", "HOUR_MINUTE", "HOUR_SECOND", "HOUR_MICROSECOND",
		"MINUTE_SECOND", "MINUTE_MICROSECOND", "SECOND_MICROSECOND":
		return true
	}
	return (len(word) > 3 || word == "DAY") && isDatePart(word)
}

func isGenericType(word string) bool {
	return word == "ARRAY" || word == "STRUCT" || word == "MAP" || word == "RANGE" || word == "UNIONTYPE" || word == "TABLE"
}

// isConstant recognises the words that are a value and not a column.
func (p *Parser) isConstant() bool {
	switch p.word {
	case "NULL", "TRUE", "FALSE", "DEFAULT", "CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "CURRENT_DATETIME", "CURRENT_USER",
		"LOCALTIME", "LOCALTIMESTAMP", "SYSDATE", "SYSTIMESTAMP", "SESSION_USER", "CURRENT_CATALOG", "CURRENT_SCHEMA", "CURRENT_ROLE",
		"CURRENT_PATH", "UTC_TIMESTAMP", "GROUPING__ID":
		return true
	case "USER", "SYSTEM_USER":
		return p.has(dialect.SessionKeywords)
	case "ROWNUM", "LEVEL", "ROWID", "UID", "ORA_ROWSCN", "CONNECT_BY_ISLEAF", "CONNECT_BY_ISCYCLE", "DBTIMEZONE", "SESSIONTIMEZONE":
		return p.has(dialect.OracleSQL)
	case "DATE", "TIME":
		return p.has(dialect.TeradataSQL)
	}
	return false
}
