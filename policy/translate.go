package policy

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxPatternLength = 100_000
	maxGroupNesting  = 100
	// variable is the width of a piece that matches texts of several lengths.
	variable = -1
)

// translator rewrites a pattern from Python's syntax into one that regexp2 and,
// where it has the features, Go's regexp read alike. It refuses what Python does.
type translator struct {
	rest  string
	names map[string]int
	// widths holds the width of each closed group.
	widths map[int]int
	groups int
	depth  int
	flags  flags
}

type flags struct{ verbose, ascii bool }

// piece is a translated part of a pattern, and how many characters it matches.
type piece struct {
	text   string
	width  int
	anchor bool
}

// syntaxError unwinds the translator.
type syntaxError struct{ error }

func (t *translator) fail(format string, args ...any) {
	panic(syntaxError{fmt.Errorf(format, args...)})
}

var (
	globalFlags = regexp.MustCompile(`^\(\?([aimsux]+)\)`)
	scopedFlags = regexp.MustCompile(`^\?([aimsux]*)(?:-([imsx]+))?:`)
	repetition  = regexp.MustCompile(`^(?:[*+?]|\{(?:(\d+)|(\d*),(\d*))\})`)
	groupName   = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)
)

func translate(source string) (translated string, err error) {
	if len(source) > maxPatternLength {
		return "", errors.New("it is longer than 100,000 bytes")
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = cause.(syntaxError).error
		}
	}()
	t := translator{rest: source, names: map[string]int{}, widths: map[int]int{}}
	kept := ""
	for t.skipComments(); globalFlags.MatchString(t.rest); t.skipComments() {
		kept += t.setFlags(t.take(globalFlags)[1], true)
	}
	translated = t.alternatives().text
	if t.rest != "" {
		t.fail("a ) closes no group")
	}
	if kept != "" {
		translated = "(?" + kept + ":" + translated + ")"
	}
	return translated, nil
}

func (t *translator) take(re *regexp.Regexp) []string {
	match := re.FindStringSubmatch(t.rest)
	if match != nil {
		t.rest = t.rest[len(match[0]):]
	}
	return match
}

func (t *translator) accept(prefix string) (ok bool) {
	t.rest, ok = strings.CutPrefix(t.rest, prefix)
	return ok
}

func (t *translator) next(missing string) rune {
	r, size := utf8.DecodeRuneInString(t.rest)
	if size == 0 {
		t.fail("%s", missing)
	}
	t.rest = t.rest[size:]
	return r
}

func (t *translator) upTo(end string) string {
	text, rest, found := strings.Cut(t.rest, end)
	if !found {
		t.fail("a %s is missing", end)
	}
	t.rest = rest
	return text
}

// setFlags applies the flags that are the translator's, and returns the others.
func (t *translator) setFlags(letters string, on bool) (kept string) {
	for _, letter := range letters {
		switch letter {
		case 'x':
			t.flags.verbose = on
		case 'a', 'u':
			t.flags.ascii = letter == 'a'
		default:
			kept += string(letter)
		}
	}
	return kept
}

func (t *translator) alternatives() piece {
	first := t.sequence()
	texts, width := []string{first.text}, first.width
	for t.accept("|") {
		next := t.sequence()
		if texts = append(texts, next.text); next.width != width {
			width = variable
		}
	}
	return piece{text: strings.Join(texts, "|"), width: width}
}

func (t *translator) sequence() piece {
	var text strings.Builder
	width := 0
	for t.skipComments(); t.rest != "" && t.rest[0] != '|' && t.rest[0] != ')'; t.skipComments() {
		if repetition.MatchString(t.rest) {
			t.fail("%s has nothing to repeat", t.rest[:1])
		}
		next := t.repeat(t.atom())
		text.WriteString(next.text)
		if width == variable || next.width == variable {
			width = variable
		} else {
			width += next.width
		}
	}
	return piece{text: text.String(), width: width}
}

func (t *translator) skipComments() {
	for {
		if t.flags.verbose {
			t.rest = strings.TrimLeft(t.rest, " \t\n\r\v\f")
		}
		switch {
		case t.accept("(?#"):
			t.upTo(")")
		case t.flags.verbose && t.accept("#"):
			_, t.rest, _ = strings.Cut(t.rest, "\n")
		default:
			return
		}
	}
}

func (t *translator) repeat(p piece) piece {
	t.skipComments()
	if p.anchor {
		return p
	}
	match := t.take(repetition)
	if match == nil {
		return p
	}
	quantifier, times := match[0], variable
	if quantifier[0] == '{' {
		least, most := t.count(match[1]+match[2]), match[1]+match[3]
		if quantifier = fmt.Sprintf("{%d,}", least); most != "" {
			quantifier = fmt.Sprintf("{%d,%d}", least, t.count(most))
			if t.count(most) < least {
				t.fail("%s has its limits the wrong way round", match[0])
			} else if t.count(most) == least {
				times = least
			}
		}
	}
	switch p.text += quantifier; {
	case t.accept("?"):
		p.text += "?"
	case t.accept("+"):
		p.text = "(?>" + p.text + ")"
	}
	switch {
	case p.width == 0 || times == 0:
		p.width = 0
	case p.width == variable || times == variable:
		p.width = variable
	default:
		p.width *= times
	}
	return p
}

func (t *translator) count(digits string) int {
	n, err := strconv.ParseInt("0"+digits, 10, 31)
	if err != nil {
		t.fail("the number %s is too large", digits)
	}
	return int(n)
}

func (t *translator) atom() piece {
	switch r := t.next(""); r {
	case '(':
		return t.group()
	case '[':
		return t.class()
	case '\\':
		return t.escape()
	case '.':
		return piece{text: ".", width: 1}
	case '^', '$':
		return piece{text: string(r), anchor: true}
	default:
		return piece{text: literal(r), width: 1}
	}
}

func literal(r rune) string {
	if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
		return string(r)
	}
	return fmt.Sprintf(`\x{%x}`, r)
}

func (t *translator) group() piece {
	if t.depth++; t.depth > maxGroupNesting {
		t.fail("groups are nested more than %d deep", maxGroupNesting)
	}
	outer := t.flags
	defer func() { t.depth, t.flags = t.depth-1, outer }()
	if match := t.take(scopedFlags); match != nil {
		opening := "(?" + t.setFlags(match[1], true)
		if off := t.setFlags(match[2], false); off != "" {
			opening += "-" + off
		}
		return t.body(opening + ":")
	}
	for _, look := range []string{"?=", "?!", "?<=", "?<!"} {
		if t.accept(look) {
			p := t.body("(" + look)
			if p.width == variable && look[1] == '<' {
				t.fail("a look-behind must have a fixed width")
			}
			return piece{text: p.text}
		}
	}
	switch {
	case t.accept("?>"):
		return t.body("(?>")
	case t.accept("?P="):
		return t.reference(t.names[t.upTo(")")])
	case t.accept("?("):
		name := t.upTo(")")
		if number, named := t.names[name]; named {
			name = strconv.Itoa(number)
		} else if t.count(name) == 0 {
			t.fail("a condition names no group")
		}
		return piece{text: t.body("(?(" + name + ")").text, width: variable}
	case t.accept("?P<"):
		// Numbered here, since regexp2 would count named groups last.
		name := t.upTo(">")
		if t.names[name] != 0 || !groupName.MatchString(name) {
			t.fail("the group name %q is not valid, or is used twice", name)
		}
		t.names[name] = t.groups + 1
	case t.accept("?"):
		t.fail("(? starts no construct that Python knows; flags such as (?i) go at the very start")
	}
	t.groups++
	number := t.groups
	p := t.body("(")
	t.widths[number] = p.width
	return p
}

func (t *translator) body(opening string) piece {
	p := t.alternatives()
	t.next("a ) is missing")
	return piece{text: opening + p.text + ")", width: p.width}
}

func (t *translator) reference(group int) piece {
	width, closed := t.widths[group]
	if !closed {
		t.fail("a back-reference names no closed group")
	}
	return piece{text: fmt.Sprintf(`\k<%d>`, group), width: width}
}
