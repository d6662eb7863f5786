package scan

import (
	"strings"
	"unicode/utf8"

	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
)

// token reads the token at s.pos, and always advances.
func (s *Scanner) token() Kind {
	c, next := s.Upper[s.pos], s.at(s.pos+1)
	switch {
	case isLetter(c):
		return s.word()
	case isDigit(c), c == '.' && isDigit(next) && !s.followsOperand():
		return s.number()
	}
	switch c {
	case '(':
		s.pos++
		return Open
	case ')', ']', '}':
		s.pos++
		return Close
	case ',', '.':
		s.pos++
		return Punctuation
	case '\'', '"', '`':
		return s.quoted("")
	case '[':
		if s.rules.Has(dialect.BracketNames) || s.rules == dialect.Generic && s.isBracketedName() {
			return s.quoted("")
		}
		s.pos++
		return Open
	case ':':
		if s.pos++; next == ':' || next == '=' {
			s.pos++
		}
		return Punctuation
	}
	return s.symbol(c, next)
}

func (s *Scanner) symbol(c, next byte) Kind {
	start := s.pos
	switch {
	case c == '%' && s.percentPlaceholder():
		if isWordPart[s.at(s.pos)] {
			s.word()
			return Template
		}
		return Placeholder
	case s.templatePart():
		s.word()
		return Template
	case c == '{':
		s.pos++
		return Open
	case c == '$':
		return s.dollar()
	case c == '#' && s.rules.Has(dialect.HashNames):
		return s.word()
	case c == '@' && s.rules.Has(dialect.SnowflakeSQL):
		return s.stage()
	case c == '@' && (isLetter(next) || next == '@' || isDigit(next)) && s.rules.Has(dialect.AtVariables):
		s.pos += 2
		s.word()
		return Variable
	case c == '?' && (next != '|' && next != '&' || s.at(start+2) == '|'):
		s.pos = s.digitsEnd(start + 1)
		return Placeholder
	}
	return s.operator()
}

// longOperators has each operator before its prefixes. A run of operator
// characters cannot be one token: `a=-1` and `a<b<c>>` need the pieces.
var longOperators = [...]string{
	"->>", "#>>", "<=>", "<->", "<#>", "!~*", "!~~", "~~*", "-|-", "|>>", "<<|", "&<|", "|&>", "->", "#>", "#-", "<=", ">=", "<>", "!=", "^=", "==", "=>",
	"||", "|>", "&&", "@>", "<@", "@@", "@?", "?|", "?&", "!~", "~*", "~~", "^@", "**", "//", "%%", "!<", "!>", "<<",
	"+=", "-=", "*=", "/=",
}

func (s *Scanner) operator() Kind {
	const characters = "+-*/%=<>!~^&|#@?"
	rest := s.Text[s.pos:]
	if len(rest) > 1 && rest[1] != ' ' && !isWordPart[rest[1]] {
		for _, op := range longOperators {
			if op[0] == rest[0] && strings.HasPrefix(rest, op) && !strings.HasPrefix(rest[1:], "***") {
				if s.pos += len(op); op == "=>" || op == "|>" {
					return Punctuation
				}
				return Operator
			}
		}
	}
	if s.pos++; strings.IndexByte(characters, rest[0]) < 0 {
		return Punctuation
	}
	return Operator
}

// followsOperand reports whether a name or bracket ends exactly at s.pos.
func (s *Scanner) followsOperand() bool {
	if len(s.tokens) == 0 {
		return false
	}
	last := s.tokens[len(s.tokens)-1]
	return int(last.End) == s.pos && last.Kind != Operator && last.Kind != Punctuation && last.Kind != Open
}

// isBracketedName tells [a b] from a subscript or an array when the dialect is unknown.
func (s *Scanner) isBracketedName() bool {
	return !s.followsOperand() && isLetter(s.at(s.pos+1)) && !strings.HasSuffix(s.Upper[:s.pos], "ARRAY ")
}

// word reads a name, along with any templates glued to it.
func (s *Scanner) word() Kind {
	start, kind := s.pos, Word
	for {
		i, text := s.pos, s.Text
		for i < len(text) && isWordPart[text[i]] {
			i++
		}
		s.pos = i
		switch c := s.at(i); {
		case c == ' ' || c == ',' || c == '.' || c == '\n' || c == '(':
			return kind
		case c >= utf8.RuneSelf && s.wideSpace(i) == 0:
			_, width := utf8.DecodeRuneInString(text[i:])
			s.pos += width
		case c == '&' && s.Upper[start:i] == "U" && (s.at(i+1) == '\'' || s.at(i+1) == '"'):
			s.pos++
			return s.quoted("")
		case (c == '\'' || c == '"') && kind == Word && isStringPrefix(s.Upper[start:i]):
			return s.quoted(s.Upper[start:i])
		case c == '%' && s.at(i-1) == '_' && s.percentPlaceholder(), s.templatePart():
			kind = Template
		case c == '$' && (s.delimiter == "" || s.delimiter[0] != '$') && s.at(i+1) != '$',
			c == '#' && s.rules.Has(dialect.HashNames), c == '@' && s.rules.Has(dialect.TransactSQL):
			s.pos++
		default:
			return kind
		}
	}
}

func isStringPrefix(word string) bool {
	switch word {
	case "N", "E", "B", "X", "R", "Q", "NQ", "RB", "BR", "U", "_UTF8", "_UTF8MB4", "_BINARY", "_LATIN1":
		return true
	}
	return false
}

// templatePart passes one unrendered template or mask, if there is one.
func (s *Scanner) templatePart() bool {
	start := s.pos
	switch c, next := s.at(start), s.at(start+1); {
	case c == '*' && next == '*' && s.at(start+2) == '*':
		s.pos += 3
		return true
	case c == '{' && next == '{':
		return s.skipPast(start+2, "}}")
	case next == '{' && (c == '$' || c == '#' || c == '&'):
		return s.skipPast(start+2, "}")
	case c == '<' && next == '%' && (s.rules.Has(dialect.SnowflakeSQL) || s.at(start+2) == '='):
		return s.skipPast(start+2, "%>")
	case c == '{':
		return s.enclosedName(start+1, '}')
	case c == '$' && next == '(':
		return s.enclosedName(start+2, ')')
	case c == '&' && s.rules.Has(dialect.AmpersandTemplates) && (isWordPart[next] || next == '&' && isWordPart[s.at(start+2)]):
		s.pos = s.plainNameEnd(start + 2)
		if s.at(s.pos) == '.' {
			s.pos++ // the dot ends the variable's name
		}
		return true
	}
	return false
}

func (s *Scanner) enclosedName(i int, closer byte) bool {
	for isWordPart[s.at(i)] || s.at(i) == '.' {
		i++
	}
	if s.at(i) == ':' && s.rules.Has(dialect.ClickHouseSQL) { // ClickHouse's {name:Type}
		for i++; isWordPart[s.at(i)] || strings.IndexByte(" (),", s.at(i)) >= 0; {
			i++
		}
	}
	if s.at(i) != closer {
		return false
	}
	s.pos = i + 1
	return true
}

// percentPlaceholder passes Python's %s or %(name)s.
func (s *Scanner) percentPlaceholder() bool {
	i := s.pos + 1
	named := s.at(i) == '('
	if named {
		if i = s.plainNameEnd(i + 1); s.at(i) != ')' {
			return false
		}
		i++
	}
	if i >= len(s.Text) || s.Text[i] != 's' && s.Text[i] != 'd' || !named && isWordPart[s.at(i+1)] && s.at(i+1) != '_' {
		return false
	}
	s.pos = i + 1
	return true
}

func (s *Scanner) plainNameEnd(i int) int {
	for isWordPart[s.at(i)] {
		i++
	}
	return i
}

func (s *Scanner) digitsEnd(i int) int {
	for isDigit(s.at(i)) {
		i++
	}
	return i
}

func (s *Scanner) number() Kind {
	start := s.pos
	s.pos = s.digitsEnd(start)
	afterDot := s.at(start-1) == '.' && s.at(start-2) != '.'
	if s.at(s.pos) == '.' && !afterDot && s.at(s.pos+1) != '.' && !s.isDashedNameEnd(start) {
		s.pos = s.digitsEnd(s.pos + 1)
	}
	integer := s.pos == s.digitsEnd(start)
	if next := s.at(s.pos + 1); s.at(s.pos) == 'E' && (isDigit(next) || (next == '-' || next == '+') && isDigit(s.at(s.pos+2))) {
		s.pos = s.digitsEnd(s.pos + 2)
	}
	suffix := s.Upper[s.pos:s.plainNameEnd(s.pos)]
	switch {
	case suffix == "":
	case afterDot:
		return s.word()
	case s.Upper[start:s.pos] == "0" && (suffix[0] == 'X' || suffix[0] == 'B'), strings.Trim(suffix, "_0123456789") == "",
		suffix == "BD", len(suffix) == 1 && strings.ContainsAny(suffix, "LSYDF"):
		s.pos += len(suffix)
	case integer && s.rules.Has(dialect.DigitNames):
		return s.word()
	}
	return Number
}

// isDashedNameEnd keeps the dot of project-123.dataset out of the number.
func (s *Scanner) isDashedNameEnd(start int) bool {
	return s.rules.Has(dialect.GoogleSQL) && s.at(start-1) == '-' && (isLetter(s.at(s.pos+1)) || s.at(s.pos+1) == '`')
}

func (s *Scanner) dollar() Kind {
	start := s.pos
	end := s.plainNameEnd(start + 1)
	if s.at(end) == '$' && !isDigit(s.at(start+1)) && s.rules.Has(dialect.DollarStrings) {
		tag := s.Text[start : end+1]
		if n := strings.Index(s.Text[end+1:], tag); n >= 0 {
			s.pos = end + 1 + n + len(tag)
		} else {
			s.flaw(start, "a string is not closed: the SQL may be cut off")
			s.pos = len(s.Text)
		}
		return String
	}
	s.pos = end
	return Placeholder
}

func (s *Scanner) stage() Kind {
	for s.pos++; s.at(s.pos) > ' ' && strings.IndexByte(",;()", s.at(s.pos)) < 0; {
		if s.at(s.pos) == '"' {
			s.quoted("")
		} else if !s.templatePart() {
			s.pos++
		}
	}
	return Stage
}

// quoted reads a string or quoted name whose opening quote is at s.pos.
func (s *Scanner) quoted(prefix string) Kind {
	start, quote := s.pos, s.Text[s.pos]
	kind := QuotedName
	if quote == '\'' || quote == '"' && s.rules.Has(dialect.DoubleQuotedStrings) {
		kind = String
	}
	closer := s.Text[start : start+1]
	switch {
	case quote == '[':
		closer = "]"
	case strings.HasSuffix(prefix, "Q") && s.rules.Has(dialect.AlternativeQuotes):
		opener := s.at(start + 1)
		if i := strings.IndexByte("[({<", opener); i >= 0 {
			opener = "])}>"[i]
		}
		closer = string([]byte{opener, '\''})
	case s.rules.Has(dialect.TripleQuotes) && s.at(start+1) == quote && s.at(start+2) == quote:
		closer = s.Text[start : start+3]
	}
	// Spark's raw strings end at any quote; BigQuery's keep \' inside.
	backslashes := takesBackslashes(prefix, quote, s.rules) && (prefix != "R" || s.rules.Has(dialect.TripleQuotes))
	for i := start + len(closer); i < len(s.Upper); i++ {
		switch c := s.Upper[i]; {
		case c == '\\' && backslashes:
			i++
		case c != closer[0]:
		case len(closer) == 1 && s.at(i+1) == c:
			i++
		case strings.HasPrefix(s.Upper[i:], closer):
			s.pos = i + len(closer)
			return kind
		}
	}
	s.flaw(start, "a quote is not closed: the SQL may be cut off")
	s.pos = len(s.Text)
	return String // never a name: it may be half of one
}
