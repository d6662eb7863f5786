package scan

import (
	"strings"

	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
)

// Kind classifies a token.
type Kind uint8

// The kinds of token.
const (
	End         Kind = iota // closes every statement
	Word                    // a keyword or an unquoted name
	QuotedName              // "a", `a` or [a]
	String                  // with its prefix and quotes
	Number                  // digits, with any fraction, exponent or suffix
	Placeholder             // %s, %(x)s, ?, $1, $x
	Variable                // @x, @@x
	Template                // a word holding {{ x }}, ${x}, {x}, &x or ***
	Stage                   // @stage/path
	Operator                // an operator that may join two operands
	Punctuation             // , . : :: := => and stray characters
	Open                    // ( [ {
	Close                   // ) ] }
	Command                 // a whole line meant for the client program
)

// Token is a piece of the script, by its byte offsets.
type Token struct {
	Start, End int32
	// Match is, for Open, the index of its Close, or of End if it has none.
	Match int32
	Kind  Kind
	// StartsLine says that no token precedes this one on its line.
	StartsLine bool
}

// Unquote returns the content of a String or QuotedName token.
func Unquote(text string, rules *dialect.Rules) string {
	start := strings.IndexAny(text, "'\"`[$")
	if start < 0 {
		return text
	}
	prefix, text := text[:start], text[start:]
	quote, width := text[:1], 1
	switch {
	case quote == "$":
		width = strings.IndexByte(text[1:], '$') + 2
	case strings.ContainsAny(prefix, "qQ"):
		width = 2
	case quote == "[":
		quote = "]"
	case rules.Has(dialect.TripleQuotes) && len(text) >= 6 && text[1] == text[0] && text[2] == text[0]:
		width = 3
	}
	if len(text) < 2*width {
		return ""
	}
	content := text[width : len(text)-width]
	if width == 2 || quote == "$" {
		return content
	}
	if strings.Contains(content, `\`) && takesBackslashes(prefix, quote[0], rules) && !strings.ContainsAny(prefix, "rR") {
		return unescape(content, quote[0])
	}
	if width == 1 && strings.Contains(content, quote) {
		return strings.ReplaceAll(content, quote+quote, quote)
	}
	return content
}

func takesBackslashes(prefix string, quote byte, rules *dialect.Rules) bool {
	if prefix == "E" || prefix == "e" {
		return true
	}
	return rules.Has(dialect.BackslashEscapes) && (quote == '\'' || quote == '"' && rules.Has(dialect.DoubleQuotedStrings))
}

func unescape(content string, quote byte) string {
	out := make([]byte, 0, len(content))
	for i := 0; i < len(content); i++ {
		c := content[i]
		if i+1 < len(content) && (c == '\\' || c == quote && content[i+1] == quote) {
			i++
			c = content[i]
			if at := strings.IndexByte("nrt", c); at >= 0 {
				c = "\n\r\t"[at]
			}
		}
		out = append(out, c)
	}
	return string(out)
}
