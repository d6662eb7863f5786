package policy

import (
	"regexp"
	"strings"
	"time"

	"github.com/dlclark/regexp2"
)

// matchTimeout bounds one match of a pattern that needs backtracking.
const matchTimeout = 100 * time.Millisecond

// pattern matches a whole text as Python's re.fullmatch does.
type pattern struct {
	source string
	// linear is nil for a pattern with look-arounds, back-references or the like.
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp
	// prefix starts every match.
	prefix string
}

func compilePattern(source string) (*pattern, error) {
	translated, err := translate(source)
	if err != nil {
		return nil, err
	}
	whole := `\A(?:` + translated + `)\z`
	p := &pattern{source: source}
	if p.backtracking, err = regexp2.Compile(whole, regexp2.None); err != nil {
		return nil, err
	}
	p.backtracking.MatchTimeout = matchTimeout
	if unanchored, err := regexp.Compile(strings.TrimPrefix(translated, "^")); err == nil {
		p.prefix, _ = unanchored.LiteralPrefix()
		p.linear, _ = regexp.Compile(whole) // Without it, the other engine serves.
	}
	return p, nil
}

// match fails only by running out of time.
func (p *pattern) match(text string) (bool, error) {
	if !strings.HasPrefix(text, p.prefix) {
		return false, nil
	}
	// Go's engine agrees with Python's on \w, \s, \b and $ only for plain text.
	if p.linear != nil && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return p.linear.MatchString(text), nil
	}
	return p.backtracking.MatchString(text)
}
