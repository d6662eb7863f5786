package policy

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

var (
	// Outside a class, one or two digits are a back-reference.
	octalEscape      = regexp.MustCompile(`^(?:[0-7]{3}|0[0-7]?)`)
	classOctalEscape = regexp.MustCompile(`^[0-7]{1,3}`)
	groupNumber      = regexp.MustCompile(`^[1-9]\d?`)
	hexEscape        = regexp.MustCompile(`^(?:x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8})`)
	shorthandEscape  = regexp.MustCompile(`^[dDsSwW]`)
)

// asciiShorthands are \d, \s, \w and their opposites under the flag a.
var asciiShorthands = map[string]string{
	"d": `0-9`, "D": `\x00-\x2f\x3a-\x{10ffff}`,
	"s": `\x09-\x0d\x20`, "S": `\x00-\x08\x0e-\x1f\x21-\x{10ffff}`,
	"w": `0-9A-Z_a-z`, "W": `\x00-\x2f\x3a-\x40\x5b-\x5e\x60\x7b-\x{10ffff}`,
}

func (t *translator) escape() piece {
	for _, anchor := range []string{"A", "b", "B", "z", "Z"} {
		if t.accept(anchor) {
			return piece{text: `\` + strings.ReplaceAll(anchor, "Z", "z"), anchor: true}
		}
	}
	if members, ok := t.shorthand(); ok {
		return piece{text: "[" + members + "]", width: 1}
	}
	if !octalEscape.MatchString(t.rest) {
		if match := t.take(groupNumber); match != nil {
			return t.reference(t.count(match[0]))
		}
	}
	return piece{text: literal(t.escapedRune(octalEscape)), width: 1}
}

// shorthand returns \d or the like as members of a class.
func (t *translator) shorthand() (members string, ok bool) {
	switch match := t.take(shorthandEscape); {
	case match == nil:
		return "", false
	case t.flags.ascii:
		return asciiShorthands[match[0]], true
	default:
		return `\` + match[0], true
	}
}

func (t *translator) escapedRune(octal *regexp.Regexp) rune {
	number := func(digits string, base int, largest uint64) rune {
		n, err := strconv.ParseUint(digits, base, 32)
		if err != nil || n > largest {
			t.fail("the character code %s is too large", digits)
		}
		return rune(n)
	}
	if match := t.take(octal); match != nil {
		return number(match[0], 8, unicode.MaxLatin1)
	}
	if match := t.take(hexEscape); match != nil {
		return number(match[0][1:], 16, unicode.MaxRune)
	}
	r := t.next(`it ends in a \`)
	if i := strings.IndexRune("abfnrtv", r); i >= 0 {
		return rune("\a\b\f\n\r\t\v"[i])
	}
	if literal(r) == string(r) {
		t.fail(`the escape \%c is not known`, r)
	}
	return r
}

func (t *translator) class() piece {
	var text strings.Builder
	text.WriteString("[")
	if t.accept("^") {
		text.WriteString("^")
	}
	for first := true; first || !t.accept("]"); first = false {
		low, members := t.classMember()
		if !strings.HasPrefix(t.rest, "-]") && t.accept("-") {
			high, _ := t.classMember()
			if low < 0 || high < low {
				t.fail("a range in [] is not valid")
			}
			members += "-" + literal(high)
		}
		text.WriteString(members)
	}
	return piece{text: text.String() + "]", width: 1}
}

// classMember returns -1 for a member that is more than one character.
func (t *translator) classMember() (rune, string) {
	r := t.next("a ] is missing")
	if r == '\\' {
		if members, ok := t.shorthand(); ok {
			return -1, members
		}
		r = t.escapedRune(classOctalEscape)
	}
	return r, literal(r)
}
