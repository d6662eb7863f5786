package scan

import (
	"strings"

	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
)

// batchSeparator passes a line that holds only T-SQL's GO or SQL*Plus's slash.
func (s *Scanner) batchSeparator() bool {
	i := s.pos
	switch {
	case s.at(i) == '-' && s.startsCell():
		i = s.lineEnd()
	case s.at(i) == 'G' && s.at(i+1) == 'O' && (s.rules.Has(dialect.TransactSQL) || s.rules == dialect.Generic):
		for i += 2; s.at(i) == ' ' || isDigit(s.at(i)) && s.at(i-1) != 'O'; {
			i++
		}
	case s.at(i) == '/' && (len(s.tokens) == 0 || s.rules.Has(dialect.SQLPlusCommands) && s.at(i-1) != ' ' && s.at(i-1) != '\t'):
		i++
	default:
		return false
	}
	for s.at(i) == ' ' || s.at(i) == '\t' {
		i++
	}
	if c := s.at(i); c != 0 && c != '\n' && c != '\r' && c != ';' && (c != '-' || s.at(i+1) != '-') {
		return false
	}
	s.pos = i
	return true
}

func (s *Scanner) startsCell() bool {
	return s.rules.Has(dialect.NotebookCells) && strings.HasPrefix(s.Text[s.pos:], "-- COMMAND ----------")
}

// clientCommand passes a line for psql, BTEQ, sqlcmd, SnowSQL, SQL*Plus or the
// mysql and sqlite3 shells. Such a line needs no semicolon.
func (s *Scanner) clientCommand() bool {
	c := s.at(s.pos)
	word := s.Upper[s.pos:s.plainNameEnd(s.pos)]
	switch {
	case c == '\\', (c == '.' || c == '!') && isLetter(s.at(s.pos+1)), c == ':' && s.rules.Has(dialect.TransactSQL):
	case c == '%' && strings.HasPrefix(s.Upper[s.pos:], "%SQL"):
		s.pos += len("%SQL")
		return true
	case word == "DELIMITER":
		fields := strings.Fields(s.Text[s.pos:s.lineEnd()])
		if s.delimiter = ""; len(fields) > 1 && fields[1] != ";" {
			s.delimiter = fields[1]
		}
	case s.newLine && s.rules.Has(dialect.SQLPlusCommands) && (c == '@' || s.isSQLPlusWord(word)):
		if end := s.lineEnd(); word == "SET" && strings.Contains(s.Text[s.pos:end], ";") {
			return false
		}
	default:
		return false
	}
	s.pos = s.lineEnd()
	return true
}

func (s *Scanner) isSQLPlusWord(word string) bool {
	switch word {
	case "PROMPT", "REM", "REMARK":
		return true
	case "PRO", "ACC", "HOST", "SPOOL", "WHENEVER", "DEFINE", "DEF", "UNDEFINE", "COLUMN", "COL", "SET", "SHOW", "CONNECT",
		"CONN", "ACCEPT", "PAUSE", "VARIABLE", "VAR", "TTITLE", "BTITLE", "CLEAR", "QUIT", "DESC", "DESCRIBE", "TIMING", "PRINT":
		rest := strings.TrimLeft(s.Text[s.pos+len(word):], " \t")
		return !strings.HasPrefix(rest, ":=") && !strings.HasPrefix(rest, "(")
	}
	return false
}

// skipCopyData passes the rows that follow COPY ... FROM STDIN in a dump.
func (s *Scanner) skipCopyData() {
	if len(s.tokens) == 0 || s.Word(s.tokens[0]) != "COPY" {
		return
	}
	for _, token := range s.tokens {
		if s.Word(token) == "STDIN" {
			s.skipPast(s.pos, "\n\\.")
			return
		}
	}
}

// Word returns a token's text with ASCII letters in upper case.
func (s *Scanner) Word(t Token) string { return s.Upper[t.Start:t.End] }

// BlockDepth returns how many BEGIN ... END blocks are open after the tokens,
// given how many were open before, and whether the tokens open any.
func (s *Scanner) BlockDepth(tokens []Token, depth int) (after int, opened bool) {
	for i := range len(tokens) - 1 {
		word := s.Word(tokens[i])
		if word != "BEGIN" && word != "CASE" && word != "END" {
			continue
		}
		switch previous, next := s.Word(tokens[max(i-1, 0)]), s.Word(tokens[i+1]); {
		case previous == "." || previous == "AS" && word == "END":
		case word == "BEGIN" && !StartsTransaction(next) && next != "(" && next != ",":
			depth, opened = depth+1, true
		case word == "CASE" && previous != "END":
			depth++
		case word == "END" && next != "IF" && next != "LOOP" && next != "WHILE" && next != "REPEAT" && next != "FOR",
			word == "END" && s.rules.Has(dialect.TransactSQL):
			depth = max(depth-1, 0)
		}
	}
	return depth, opened
}

// StartsTransaction reports whether BEGIN, followed by this word, opens a
// transaction and not a block.
func StartsTransaction(next string) bool {
	switch next {
	case "", "ISOLATED", "LOGGING", "QUERY", "CONVERSATION", "DIALOG", "TRAN", "TRANSACTION", "WORK", "ISOLATION", "READ", "DEFERRED", "IMMEDIATE", "EXCLUSIVE", "DISTRIBUTED", "NAME":
		return true
	}
	return false
}
