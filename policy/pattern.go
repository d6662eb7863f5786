package policy

import (
	"regexp"
	"regexp/syntax"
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
	// required is a text that every match holds, which rules most texts out.
	required string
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
	if tree, err := syntax.Parse(whole, syntax.Perl); err == nil {
		p.linear, p.required = regexp.MustCompile(whole), longestLiteral(tree)
	}
	return p, nil
}

func longestLiteral(tree *syntax.Regexp) (longest string) {
	switch {
	case tree.Op == syntax.OpLiteral && tree.Flags&syntax.FoldCase == 0:
		return string(tree.Rune)
	case tree.Op == syntax.OpConcat, tree.Op == syntax.OpCapture, tree.Op == syntax.OpPlus:
		for _, part := range tree.Sub {
			if text := longestLiteral(part); len(text) > len(longest) {
				longest = text
			}
		}
	}
	return longest
}

// match fails only by running out of time.
func (p *pattern) match(text string) (bool, error) {
	if !strings.Contains(text, p.required) {
		return false, nil
	}
	// Go's engine agrees with Python's on \w, \s, \b and $ only for plain text.
	if p.linear != nil && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return p.linear.MatchString(text), nil
	}
	return p.backtracking.MatchString(text)
}
