package python

import (
	"regexp"
	"strings"
)

// dagFileModule starts the module name that Airflow gives a DAG file.
const dagFileModule = "unusual_prefix_"

// FunctionSource returns what inspect.getsource gives for a function of a DAG
// file: its decorators, header and body, indented as written. The name is the
// function's __qualname__ or, as Airflow 3.0 stores it, its module and
// __name__. It reports false unless exactly one definition fits.
func FunctionSource(fileSource, qualifiedName string) (string, bool) {
	source := strings.ReplaceAll(strings.TrimPrefix(fileSource, "\ufeff"), "\r\n", "\n")
	name := qualifiedName[strings.LastIndexByte(qualifiedName, '.')+1:]
	anyScope := strings.HasPrefix(qualifiedName, dagFileModule)

	type scope struct {
		indent int
		prefix string
	}
	scopes := []scope{{indent: -1}}
	lines := logicalLines(source)
	found, matches := 0, 0
	for i, line := range lines {
		if line.comment {
			continue
		}
		for scopes[len(scopes)-1].indent >= line.indent {
			scopes = scopes[:len(scopes)-1]
		}
		header := definition.FindStringSubmatch(source[line.start+line.indent : line.end])
		if header == nil {
			continue
		}
		qualified := scopes[len(scopes)-1].prefix + header[2]
		if header[1] == "class" {
			scopes = append(scopes, scope{line.indent, qualified + "."})
			continue
		}
		scopes = append(scopes, scope{line.indent, qualified + ".<locals>."})
		if qualified == qualifiedName || anyScope && header[2] == name {
			found = i
			matches++
		}
	}
	if matches != 1 {
		return "", false
	}
	return block(source, lines, found), true
}

var definition = regexp.MustCompile(`^(?:async\s+)?(def|class)\s+([\pL\pN_]+)`)

// block returns the definition whose header is lines[header].
func block(source string, lines []line, header int) string {
	first, last := header, header
	for i := header - 1; i >= 0; i-- {
		if source[lines[i].start+lines[i].indent] == '@' {
			first = i
		} else if !lines[i].comment {
			break
		}
	}
	bodyIndent := -1
	for i := header + 1; i < len(lines); i++ {
		line := lines[i]
		if line.comment {
			if bodyIndent >= 0 && line.indent >= bodyIndent {
				last = i
			}
			continue
		}
		if line.indent <= lines[header].indent {
			break
		}
		if bodyIndent < 0 {
			bodyIndent = line.indent
		}
		last = i
	}
	return source[lines[first].start:lines[last].end] + "\n"
}

// line is a statement with its continuation lines, or a line that is only a
// comment. Its end excludes the newline.
type line struct {
	start, end, indent int
	comment            bool
}

func logicalLines(source string) []line {
	var lines []line
	for start := 0; start < len(source); {
		text := len(source) - len(strings.TrimLeft(source[start:], " \t\f"))
		end := statementEnd(source, text)
		if end > text {
			lines = append(lines, line{start: start, end: end, indent: text - start, comment: source[text] == '#'})
		}
		start = end + 1
	}
	return lines
}

func statementEnd(source string, pos int) int {
	for open := 0; pos < len(source); pos++ {
		switch source[pos] {
		case '\n':
			if open <= 0 {
				return pos
			}
		case '\\':
			pos++
		case '#':
			for pos+1 < len(source) && source[pos+1] != '\n' {
				pos++
			}
		case '\'', '"':
			pos = stringEnd(source, pos) - 1
		case '(', '[', '{':
			open++
		case ')', ']', '}':
			open--
		}
	}
	return len(source)
}

// stringEnd returns the position after the string literal that opens at pos.
func stringEnd(source string, pos int) int {
	delimiter := source[pos : pos+1]
	if triple := strings.Repeat(delimiter, 3); strings.HasPrefix(source[pos:], triple) {
		delimiter = triple
	}
	for pos += len(delimiter); pos < len(source); pos++ {
		if source[pos] == '\\' {
			pos++
		} else if strings.HasPrefix(source[pos:], delimiter) {
			return pos + len(delimiter)
		}
	}
	return len(source)
}

// Literal is a string literal in Python source.
type Literal struct {
	// Text is what stands between the quotes, with its escapes unread.
	Text string
	// Start is the position of the opening quote.
	Start int
}

// Literals returns the string literals of Python source, outside comments.
func Literals(source string) (literals []Literal) {
	for pos := 0; pos < len(source); pos++ {
		switch source[pos] {
		case '#':
			for pos+1 < len(source) && source[pos+1] != '\n' {
				pos++
			}
		case '\'', '"':
			end := stringEnd(source, pos)
			literals = append(literals, Literal{Text: strings.Trim(source[pos:end], source[pos:pos+1]), Start: pos})
			pos = end - 1
		}
	}
	return literals
}
