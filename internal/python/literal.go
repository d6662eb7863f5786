package python

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxDepth bounds the nesting of a repr or a pickle. Python's own recursion
// limit keeps real ones far below it.
const maxDepth = 500

// ParseRepr reads a repr as JSON. Tuples and sets become arrays. An object
// printed as Class(name=value, …) becomes an object of its attributes, and
// class is its name when the whole text is one. Any other nested value, such as
// <object at 0x1>, becomes a string of its text.
func ParseRepr(text string) (value json.RawMessage, class string, err error) {
	p := reprParser{text: text}
	class, err = p.value(0)
	if p.skipSpace(); err == nil && p.pos < len(text) {
		err = errors.New("text follows the value")
	}
	if err != nil {
		return nil, "", fmt.Errorf("read Python repr at byte %d: %w", p.pos, err)
	}
	return p.out, class, nil
}

type reprParser struct {
	text string
	pos  int
	out  []byte
}

func (p *reprParser) skipSpace() {
	for p.pos < len(p.text) && p.text[p.pos] == ' ' {
		p.pos++
	}
}

func (p *reprParser) take(c byte) bool {
	if p.skipSpace(); p.pos < len(p.text) && p.text[p.pos] == c {
		p.pos++
		return true
	}
	return false
}

func (p *reprParser) word() string {
	p.skipSpace()
	start := p.pos
	for p.pos < len(p.text) && !strings.ContainsRune(" ,:=()[]{}<>'\"", rune(p.text[p.pos])) {
		p.pos++
	}
	return p.text[start:p.pos]
}

func (p *reprParser) emitString(text string) { p.out = append(p.out, quote(text)...) }

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return quoted
}

func (p *reprParser) value(depth int) (class string, err error) {
	if depth > maxDepth {
		return "", errors.New("nested too deeply")
	}
	if p.skipSpace(); p.pos == len(p.text) {
		return "", errors.New("a value is missing")
	}
	switch c := p.text[p.pos]; c {
	case '\'', '"':
		return "", p.str()
	case '[', '(':
		p.pos++
		p.out = append(p.out, '[')
		err = p.items(closers[c], func() error { _, err := p.value(depth + 1); return err })
		p.out = append(p.out, ']')
		return "", err
	case '{':
		return "", p.dictOrSet(depth)
	case '<':
		return "", p.opaque(p.pos)
	}
	start := p.pos
	word := p.word()
	switch {
	case word == "":
		return "", errors.New("a value is missing")
	case word == "b" && p.pos < len(p.text) && strings.ContainsRune(`'"`, rune(p.text[p.pos])):
		return "", p.str()
	case strings.HasPrefix(p.text[p.pos:], "("):
		return p.call(word, start, depth)
	case constants[word] != "":
		p.out = append(p.out, constants[word]...)
	case strings.ContainsRune("-0123456789", rune(word[0])) && json.Valid([]byte(word)):
		p.out = append(p.out, word...)
	default:
		p.emitString(word)
	}
	return "", nil
}

var (
	closers   = map[byte]byte{'[': ']', '(': ')'}
	constants = map[string]string{"None": "null", "True": "true", "False": "false"}
)

func (p *reprParser) items(closer byte, item func() error) error {
	for first := true; !p.take(closer); first = false {
		if !first {
			if !p.take(',') {
				return fmt.Errorf("expected ',' or %q", closer)
			}
			if p.take(closer) {
				break
			}
			p.out = append(p.out, ',')
		}
		if err := item(); err != nil {
			return err
		}
	}
	return nil
}

func (p *reprParser) dictOrSet(depth int) error {
	p.pos++
	opening := len(p.out)
	p.out = append(p.out, '{')
	keys, members := 0, 0
	err := p.items('}', func() error {
		start := len(p.out)
		if _, err := p.value(depth + 1); err != nil {
			return err
		}
		if !p.take(':') {
			members++
			return nil
		}
		keys++
		if key := string(p.out[start:]); key[0] != '"' {
			if strings.ContainsAny(key[1:], "[{") {
				return errors.New("a key is nested")
			}
			p.out = append(p.out[:start], quote(key)...)
		}
		p.out = append(p.out, ':')
		_, err := p.value(depth + 1)
		return err
	})
	switch {
	case keys > 0 && members > 0:
		return errors.New("neither a dict nor a set")
	case members > 0:
		p.out[opening] = '['
		p.out = append(p.out, ']')
	default:
		p.out = append(p.out, '}')
	}
	return err
}

// call reads Class(name=value, …). One that starts with a positional argument,
// such as a datetime, is kept as text.
func (p *reprParser) call(class string, start, depth int) (string, error) {
	opening := p.pos
	p.pos++
	named := p.take(')') || p.word() != "" && p.take('=')
	if p.pos = opening; !named {
		return "", p.opaque(start)
	}
	p.pos++
	p.out = append(p.out, '{')
	err := p.items(')', func() error {
		p.emitString(p.word())
		if !p.take('=') {
			return errors.New("expected '='")
		}
		p.out = append(p.out, ':')
		_, err := p.value(depth + 1)
		return err
	})
	p.out = append(p.out, '}')
	return class, err
}

// opaque emits the text from start to the end of the bracket that opens here.
func (p *reprParser) opaque(start int) error {
	for open := 0; p.pos < len(p.text); {
		switch p.text[p.pos] {
		case '\'', '"':
			p.pos = stringEnd(p.text, p.pos)
			continue
		case '(', '<':
			open++
		case ')', '>':
			open--
		}
		if p.pos++; open == 0 {
			p.emitString(p.text[start:p.pos])
			return nil
		}
	}
	return errors.New("a bracket is not closed")
}

func (p *reprParser) str() error {
	delimiter := p.text[p.pos]
	var text []byte
	for rest := p.text[p.pos+1:]; rest != ""; {
		if rest[0] == delimiter {
			p.pos = len(p.text) - len(rest) + 1
			p.emitString(string(text))
			return nil
		}
		// Every escape that repr writes is also Go's, and \xNN is a code point.
		r, _, tail, err := strconv.UnquoteChar(rest, delimiter)
		if err != nil {
			return errors.New("a string holds a bad escape")
		}
		text, rest = utf8.AppendRune(text, r), tail
	}
	return errors.New("a string is not closed")
}
