package mask

import "strings"

// language is the kind of a text. In code, a bare word is a name; it can be a
// secret only inside a literal or a comment.
type language uint8

const (
	prose language = iota
	// names is prose in which an ordinary word is never a secret.
	names
	sqlCode
	pythonCode
)

// scanner finds the secrets of one text, in time proportional to its length.
type scanner struct {
	*Masker
	// text is cut short while a literal or a comment is read.
	text     string
	language language
	inProse  bool
	edits    []edit
	// program is the latest word that names a program with a password flag.
	program string
	// callEnd is how far the arguments of a function have been read.
	callEnd int
}

// scan masks text, and gives found the secrets whose place leaves no doubt: the
// passwords of URLs and of connection strings.
func (m *Masker) scan(text string, lang language, found func(string)) string {
	if len(text) < minLength {
		return text
	}
	s := scanner{Masker: m, text: text, language: lang}
	s.urlPasswords()
	inURLs := len(s.edits)
	m.secrets.mu.RLock()
	if lang < sqlCode {
		s.prose(0, len(text))
	} else {
		s.code()
	}
	byPlace := len(s.edits)
	s.edits = m.secrets.find(text, s.edits)
	m.secrets.mu.RUnlock()
	for i, e := range s.edits[:byPlace] {
		if found != nil && (i < inURLs || lang < sqlCode && s.at(e.start-1) == '=') {
			found(text[e.start:e.end])
		}
	}
	return apply(text, s.edits)
}

var wordBytes = func() (table [256]bool) {
	for i := range table {
		c := byte(i)
		table[i] = isLower(c) || isUpper(c) || isDigit(c) || c == '_' || c == '.' || c == '-' || c >= 0x80
	}
	return table
}()

// at returns the byte at i, or 0 outside the text.
func (s *scanner) at(i int) byte {
	if uint(i) < uint(len(s.text)) {
		return s.text[i]
	}
	return 0
}

func (s *scanner) wordEnd(i int) int {
	for i < len(s.text) && wordBytes[s.text[i]] {
		i++
	}
	return i
}

// skip passes the bytes that are in set, and until those that are not.
func (s *scanner) skip(i int, set string) int {
	for i < len(s.text) && strings.IndexByte(set, s.text[i]) >= 0 {
		i++
	}
	return i
}

func (s *scanner) until(i int, set string) int {
	if n := strings.IndexAny(s.text[i:], set); n >= 0 {
		return i + n
	}
	return len(s.text)
}

func (s *scanner) index(i int, needle string) int {
	if n := strings.Index(s.text[i:], needle); n >= 0 {
		return i + n
	}
	return len(s.text)
}

func (s *scanner) skipSpace(i int) int {
	for i < len(s.text) && s.text[i] <= ' ' {
		i++
	}
	return i
}

// skipComment passes white space and at most one short /* comment */.
func (s *scanner) skipComment(i int) int {
	const longest = 200
	if i = s.skipSpace(i); s.at(i) == '/' && s.at(i+1) == '*' {
		if n := strings.Index(s.text[i:min(len(s.text), i+longest)], "*/"); n >= 0 {
			return s.skipSpace(i + n + len("*/"))
		}
	}
	return i
}

func (s *scanner) hide(start, end int) {
	if start < end {
		s.edits = append(s.edits, edit{start, end, Mask})
	}
}

// prose reads text[i:limit] word by word.
func (s *scanner) prose(i, limit int) {
	whole := s.text
	s.text, s.inProse = whole[:limit], true
	for i < limit {
		if c := s.text[i]; !wordBytes[c] {
			if c == '&' || c == '|' {
				s.program = ""
			} else if c == '\\' && s.at(i+1) == 'n' {
				i++ // A line end, as Python's repr writes it.
			}
			i++
			continue
		}
		end := s.wordEnd(i)
		if s.language != names {
			s.ordinarySecret(i, end)
		}
		i = max(end, s.proseWord(i, end))
	}
	s.text, s.inProse = whole, false
}

// ordinarySecret masks a word that is a secret, unless it is part of a path or
// a URL. A dotted or hyphenated name is one word, and so does not match.
func (s *scanner) ordinarySecret(start, end int) {
	for end > start && s.text[end-1] == '.' {
		end--
	}
	if strings.HasPrefix(s.text[start:end], "-p") {
		start += len("-p")
	}
	if !s.secrets.hasWord(s.text[start:end]) {
		return
	}
	inPath := s.at(start-1) == '/' || s.at(end) == '/' || strings.HasPrefix(s.text[end:], "://")
	if !inPath || s.at(end) == '@' && s.at(start-2) != '/' {
		s.hide(start, end)
	}
}

// code reads a script: its literals and comments as prose, the rest for clauses.
func (s *scanner) code() {
	var statement statement
	for i := 0; i < len(s.text); {
		c := s.text[i]
		switch {
		case c == '-' && s.at(i+1) == '-' && s.language == sqlCode, c == '#' && (s.language == pythonCode || s.at(i+1) == ' '):
			i = s.comment(i, s.index(i, "\n"))
		case c == '/' && s.at(i+1) == '*' && s.language == sqlCode:
			i = s.comment(i, s.index(i, "*/"))
		case wordBytes[c]:
			end := i + 1
			for wordBytes[s.at(end)] && (s.text[end] != '-' || s.at(end+1) != '-') {
				end++
			}
			statement.see(s.text[i:end])
			i = max(end, s.codeWord(i, end, statement))
		case c == '\'' || c == '"' || c == '`':
			i = s.quoted(i)
		case c == ';':
			statement = firstWord
			i++
		default:
			i++
		}
	}
}

func (s *scanner) comment(start, end int) int {
	s.prose(start, end)
	return end
}

// quoted reads a literal or a quoted name, which may be the key of an option.
func (s *scanner) quoted(open int) int {
	start, end, next := s.literal(open)
	lang := s.language
	if lang == sqlCode && s.text[open] != '\'' {
		s.language = names
	}
	s.prose(start, end)
	s.language = lang
	if start == end || s.wordEnd(start) != end {
		return next
	}
	return max(next, s.assignment(start, end, next, false))
}

// literal finds the content of the literal whose quote is at open, and its end.
func (s *scanner) literal(open int) (start, end, next int) {
	quote := s.text[open]
	if s.at(open+1) == quote && s.at(open+2) == quote && (s.language == pythonCode || quote == '"') {
		end = s.index(open+3, s.text[open:open+3])
		return open + 3, end, min(end+3, len(s.text))
	}
	for i := open + 1; i < len(s.text); i++ {
		switch c := s.text[i]; {
		case c == '\\' && s.escapes(open, i), c == quote && s.at(i+1) == quote:
			i++
		case c == quote:
			return open + 1, i, i + 1
		}
	}
	return open + 1, len(s.text), len(s.text)
}

// escapes decides whether the backslash at i takes the next byte with it. In
// SQL that depends on the dialect, so 'C:\' and 'it\'s' are told apart by what
// follows the quote.
func (s *scanner) escapes(open, i int) bool {
	quote := s.text[open]
	if s.language != sqlCode || s.at(i+1) != quote {
		return true
	}
	if after := s.at(i + 2); after > ' ' && strings.IndexByte(",);|+", after) < 0 {
		return true
	}
	// If an odd number of quotes is left on the line, one of them ends the literal.
	const lookAhead = 512
	line, _, _ := strings.Cut(s.text[i+2:min(len(s.text), i+lookAhead)], "\n")
	quotes := strings.Count(line, string(quote))
	return quotes%2 == 1
}

// statement follows the first words of a SQL statement, to tell whether a bare
// word can be a password in it.
type statement uint8

const (
	firstWord statement = iota
	secondWord
	takesBareValues
	takesNames
)

func (st *statement) see(word string) {
	switch {
	case *st > secondWord:
	case *st == firstWord && isOneOf(word, "create", "alter", "modify", "replace"), *st == secondWord && isOneOf(word, "or", "replace"):
		*st = secondWord
	case *st == firstWord && isOneOf(word, "set", "connect"), *st == secondWord && isOneOf(word, "user", "role", "login"):
		*st = takesBareValues
	default:
		*st = takesNames
	}
}

func isOneOf(word string, choices ...string) bool {
	for _, choice := range choices {
		if len(word) == len(choice) && strings.EqualFold(word, choice) {
			return true
		}
	}
	return false
}
