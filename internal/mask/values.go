package mask

import "strings"

func (s *scanner) opensLiteral(i int) bool {
	switch s.at(i) {
	case '\'', '"':
		return true
	case '\\', 'E', 'e', 'N', 'n', 'r', 'b', 'f':
		return s.at(i+1) == '\'' || s.at(i+1) == '"'
	case '$':
		return s.at(i+1) == '$' || s.language == sqlCode && s.at(s.wordEnd(i+1)) == '$'
	}
	return false
}

// hideLiteral masks the content of a literal. Inside another literal, its
// quotes are doubled or have a backslash.
func (s *scanner) hideLiteral(open int) int {
	if isLower(s.text[open]) || isUpper(s.text[open]) {
		open++
	}
	quote := ""
	switch c := s.text[open]; {
	case c == '$':
		quote = s.text[open : s.wordEnd(open+1)+1]
	case c == '\\', s.at(open+1) == c && s.at(open+2) > ' ' && strings.IndexByte(`'",;)}]`, s.at(open+2)) < 0:
		quote = s.text[open : open+2]
	}
	var start, end, next int
	if quote == "" {
		start, end, next = s.literal(open)
	} else {
		start = open + len(quote)
		end = s.index(start, quote)
		next = min(end+len(quote), len(s.text))
	}
	// Neither SQL nor a shell's single quotes expand $NAME.
	value, expands := s.text[start:end], s.language != sqlCode && s.text[open] != '\''
	if !isTemplate(value) && (!expands || !isReference(value)) {
		s.hide(start, end)
	}
	return next
}

// isTemplate reports whether a value is one Jinja expression.
func isTemplate(value string) bool {
	return strings.HasPrefix(value, "{{") && strings.Index(value, "}}") == len(value)-2
}

// isReference reports whether a value only says where the secret comes from.
func isReference(value string) bool {
	if strings.HasPrefix(value, "{{") {
		return isTemplate(value)
	}
	if field, ok := strings.CutPrefix(value, "{"); ok {
		// A field of a Python format string.
		return strings.HasSuffix(field, "}") && strings.Trim(field, "_.abcdefghijklmnopqrstuvwxyz") == "}"
	}
	name, ok := strings.CutPrefix(value, "$")
	return ok && len(name) > 1 && !isDigit(name[0]) && strings.Trim(name, "{}_ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789") == ""
}

// bare masks a value without quotes, which runs up to one of ends.
func (s *scanner) bare(start int, ends string) int {
	if strings.HasPrefix(s.text[start:], "{{") || strings.HasPrefix(s.text[start:], "$(") {
		return 0
	}
	end := s.until(start, ends)
	for end > start && strings.IndexByte(`,)]\`, s.text[end-1]) >= 0 {
		end--
	}
	value := s.text[start:end]
	if isReference(value) || value == "{" || isOneOf(strings.TrimRight(value, "}"), "none", "null", "true", "false") {
		return 0
	}
	s.hide(start, end)
	if last := s.at(end - 1); (last == '(' || last == '[') && s.opensLiteral(end) {
		// password=SecretStr('…')
		return s.hideLiteral(end)
	}
	return end
}

func (s *scanner) value(i int) int {
	if s.opensLiteral(i) {
		return s.hideLiteral(i)
	}
	return s.bare(i, valueEnds)
}
