// Package scan cuts a script into tokens, one statement at a time, in time
// linear in its length. It never fails: what is not closed is reported as a
// Flaw and runs to the end of the script.
package scan

import (
	"encoding/binary"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"

	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
)

// Flaw is text that the scanner could not make sense of.
type Flaw struct {
	Offset   int
	Message  string
	Template bool
}

// Scanner reads one script. Reset prepares it.
type Scanner struct {
	// Text is the script, and Upper the same with ASCII letters in upper case:
	// a keyword is recognised by comparing a slice of Upper. Reset overwrites
	// the bytes of Upper, so no slice of it may be kept.
	Text, Upper string
	// Flaws grows as statements are read; the caller may empty it.
	Flaws []Flaw
	// EndsBatch says that GO, a lone slash or a DELIMITER ended the last statement.
	EndsBatch bool

	rules     *dialect.Rules
	pos       int
	delimiter string
	newLine   bool
	inCode    bool // within /*! ... */
	tokens    []Token
	open      []int32
	upper     []byte
	missing   []string // closers known not to occur in the rest of the script
}

// Reset starts on a new script.
func (s *Scanner) Reset(text string, rules *dialect.Rules) {
	upper := upperASCII(s.upper, text)
	*s = Scanner{
		Text: text, Upper: unsafe.String(&upper[0], len(text)), rules: rules, newLine: true,
		Flaws: s.Flaws[:0], tokens: s.tokens[:0], open: s.open[:0], upper: upper,
	}
}

// upperASCII works on eight bytes at a time, and keeps every offset.
func upperASCII(buffer []byte, text string) []byte {
	const ones = 0x0101010101010101
	upper := append(slices.Grow(buffer[:0], len(text)+8), text...)[:len(text)+8]
	for i := 0; i < len(text); i += 8 {
		word := binary.LittleEndian.Uint64(upper[i:])
		low := word & (0x7f * ones)
		lowerCase := (low + (0x80-'a')*ones) &^ (low + (0x7f-'z')*ones) &^ word & (0x80 * ones)
		binary.LittleEndian.PutUint64(upper[i:], word^lowerCase>>2)
	}
	return upper
}

// Statement returns the tokens up to the next terminator, closed by an End
// token, or nil after the last. They are valid until the next call.
func (s *Scanner) Statement() []Token {
	if s.pos >= len(s.Text) {
		return nil
	}
	s.tokens, s.open, s.EndsBatch = s.tokens[:0], s.open[:0], false
	end := s.readTokens()
	for _, i := range s.open {
		s.tokens[i].Match = int32(len(s.tokens))
	}
	if len(s.open) > 0 && s.pos >= len(s.Text) && end == len(s.Text) {
		s.flaw(int(s.tokens[s.open[0]].Start), "a bracket is not closed: the SQL may be cut off")
	}
	s.skipCopyData()
	s.tokens = append(s.tokens, Token{Kind: End, Start: int32(end), End: int32(end)})
	return s.tokens
}

// readTokens returns the offset of the terminator.
func (s *Scanner) readTokens() int {
	for {
		if len(s.tokens) > 0 && s.delimiter == "" {
			s.readPlainTokens()
		}
		s.skipSpace()
		start := s.pos
		switch {
		case start >= len(s.Text):
			return len(s.Text)
		case s.delimiter != "" && strings.HasPrefix(s.Text[start:], s.delimiter):
			s.pos, s.EndsBatch = start+len(s.delimiter), true
			return start
		case s.Text[start] == ';':
			s.pos, s.newLine = start+1, false
			return start
		case s.Text[start] == '\\' && len(s.tokens) > 0 && s.rules.Has(dialect.BackslashCommands):
			return start
		case s.newLine && s.batchSeparator():
			s.EndsBatch = true
			return start
		case len(s.tokens) == 0 && s.clientCommand():
			s.tokens = append(s.tokens, Token{Kind: Command, Start: int32(start), End: int32(s.pos)})
			return s.pos
		}
		kind := s.token()
		s.pos = min(s.pos, len(s.Text))
		if kind == Open {
			s.open = append(s.open, int32(len(s.tokens)))
		} else if last := len(s.open) - 1; kind == Close && last >= 0 {
			s.tokens[s.open[last]].Match = int32(len(s.tokens))
			s.open = s.open[:last]
		}
		s.tokens = append(s.tokens, Token{Kind: kind, Start: int32(start), End: int32(s.pos), StartsLine: s.newLine})
		s.newLine = false
	}
}

// readPlainTokens is the fast path. It reads the words and commas that every
// dialect reads alike, and stops at anything else.
func (s *Scanner) readPlainTokens() {
	text, i, tokens, newLine := s.Upper, s.pos, s.tokens, s.newLine
plain:
	for i < len(text) {
		end, kind := i+1, Punctuation
		switch c := text[i]; {
		case c == ' ':
			for i++; i+4 <= len(text) && text[i:i+4] == "    "; {
				i += 4
			}
			continue
		case c == '\n':
			i, newLine = i+1, true
			continue
		case c == ',', c == '.' && end < len(text) && !isDigit(text[end]):
		case 'A' <= c && c <= 'Z' && (c != 'G' || !newLine):
			for end < len(text) && isWordPart[text[end]] {
				end++
			}
			if kind = Word; end == len(text) || !endsPlainWord[text[end]] {
				break plain
			}
		default:
			break plain
		}
		tokens = append(tokens, Token{Kind: kind, Start: int32(i), End: int32(end), StartsLine: newLine})
		i, newLine = end, false
	}
	s.pos, s.tokens, s.newLine = i, tokens, newLine
}

var endsPlainWord = [256]bool{' ': true, '\n': true, '\r': true, '\t': true, ',': true, '.': true, '(': true, ')': true}

func (s *Scanner) at(i int) byte {
	if uint(i) < uint(len(s.Upper)) {
		return s.Upper[i]
	}
	return 0
}

func (s *Scanner) flaw(offset int, message string) {
	s.Flaws = append(s.Flaws, Flaw{Offset: offset, Message: message})
}

func (s *Scanner) lineEnd() int {
	// Either search is fast but may pass the other's end, so they go a block at a time.
	const block = 256
	for from := s.pos; from < len(s.Text); from += block {
		part := s.Text[from:min(from+block, len(s.Text))]
		end := strings.IndexByte(part, '\n')
		if end >= 0 {
			part = part[:end]
		}
		if n := strings.IndexByte(part, '\r'); n >= 0 {
			return from + n
		} else if end >= 0 {
			return from + end
		}
	}
	return len(s.Text)
}

// skipSpace passes white space, comments and template tags.
func (s *Scanner) skipSpace() {
	for s.pos < len(s.Text) {
		switch c := s.Text[s.pos]; {
		case c == ' ':
			s.pos++
		case c < ' ':
			s.newLine = s.newLine || c == '\n' || c == '\r'
			s.pos++
		case c >= utf8.RuneSelf:
			width := s.wideSpace(s.pos)
			if width == 0 {
				return
			}
			s.pos += width
		case isWordPart[c] || !s.skipComment(c, s.at(s.pos+1)):
			return
		}
	}
}

// wideSpace returns the width of a byte order mark, no-break space or the like at i.
func (s *Scanner) wideSpace(i int) int {
	if r, width := utf8.DecodeRuneInString(s.Text[i:]); unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' {
		return width
	}
	return 0
}

func (s *Scanner) skipComment(c, next byte) bool {
	switch {
	case c == '-' && s.newLine && s.startsCell():
		return false
	case c == '-' && next == '-' && !s.isDoubleNegation(),
		c == '#' && s.rules.Has(dialect.HashComments),
		c == '/' && next == '/' && s.rules.Has(dialect.SlashComments) && s.at(s.pos-1) != ':':
		s.pos = s.lineEnd()
	case c == '/' && next == '*':
		s.skipBlockComment()
	case c == '*' && next == '/' && s.inCode:
		s.pos, s.inCode = s.pos+2, false
	case c == '{' && next == '#':
		return s.skipPast(s.pos+2, "#}")
	case c == '{' && next == '%':
		start := s.pos
		if !s.skipPast(s.pos+2, "%}") {
			return false
		}
		s.Flaws = append(s.Flaws, Flaw{Offset: start, Message: "a template tag was not rendered", Template: true})
	default:
		return false
	}
	return true
}

// isDoubleNegation tells MySQL's 1--1 from a comment. Its client drops a
// comment that starts a line, with or without the space.
func (s *Scanner) isDoubleNegation() bool {
	next := s.at(s.pos + 2)
	return s.rules.Has(dialect.SpacedDashComments) && !s.newLine && len(s.tokens) > 0 && (isWordPart[next] || next == '(')
}

func (s *Scanner) skipBlockComment() {
	start := s.pos
	if s.at(start+2) == '!' && s.rules.Has(dialect.ExecutableComments) {
		s.pos, s.inCode = s.digitsEnd(start+3), true
		return
	}
	depth := 1
	for s.pos += 2; depth > 0; {
		n := strings.Index(s.Text[s.pos:], "*/")
		if n < 0 {
			s.flaw(start, "a comment is not closed")
			s.pos = len(s.Text)
			return
		}
		if s.rules.Has(dialect.NestedComments) {
			depth += strings.Count(s.Text[s.pos:s.pos+n], "/*")
		}
		s.pos += n + 2
		depth--
	}
}

// skipPast moves past the next closer, if there is one. A failed search is
// remembered, or many openers without a closer would take quadratic time.
func (s *Scanner) skipPast(from int, closer string) bool {
	for _, missing := range s.missing {
		if missing == closer {
			return false
		}
	}
	n := strings.Index(s.Text[min(from, len(s.Text)):], closer)
	if n < 0 {
		s.missing = append(s.missing, closer)
		return false
	}
	s.pos = from + n + len(closer)
	return true
}

var isWordPart = func() (part [256]bool) {
	for c := range 256 {
		part[c] = 'A' <= c && c <= 'Z' || 'a' <= c && c <= 'z' || isDigit(byte(c)) || c == '_'
	}
	return part
}()

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool { return isWordPart[c] && !isDigit(c) || c >= utf8.RuneSelf }
