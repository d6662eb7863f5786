package mask

import "strings"

// identifiedBy handles IDENTIFIED [WITH plugin] BY|AS [PASSWORD|VALUES] x [REPLACE y].
func (s *scanner) identifiedBy(end int) int {
	word := func() string {
		start := s.skipSpace(end)
		end = s.wordEnd(start)
		return s.text[start:end]
	}
	next := word()
	if isOneOf(next, "with") {
		word()
		next = word()
	}
	// "Rows are identified by id" is no clause.
	if !isOneOf(next, "by", "as") || s.language != sqlCode && next != "BY" && !s.opensLiteral(s.skipSpace(end)) {
		return 0
	}
	if before := end; !isOneOf(word(), "password", "values") {
		end = before
	}
	last := s.value(s.skipSpace(end))
	if end = last; last > 0 && isOneOf(word(), "replace") {
		return max(last, s.value(s.skipSpace(end)))
	}
	return last
}

// passwordClause handles SET PASSWORD [FOR user] = [PASSWORD(]'x'[)].
func (s *scanner) passwordClause(end int) int {
	i := s.skipSpace(end)
	if isOneOf(s.text[i:s.wordEnd(i)], "for") {
		const longestUser = 300
		if n := strings.IndexByte(s.text[i:min(len(s.text), i+longestUser)], '='); n >= 0 {
			i += n
		}
	}
	if s.at(i) != '=' {
		return 0
	}
	i = s.skipSpace(i + 1)
	if call := s.wordEnd(i); s.at(call) == '(' {
		i = s.skipSpace(call + 1)
	}
	return s.value(i)
}

// credentialList masks the values of CREDENTIALS [=] (key = 'value' …), and
// handles CREDENTIALS AS 'value'.
func (s *scanner) credentialList(end int) int {
	i := s.skipSpace(end)
	if word := s.wordEnd(i); isOneOf(s.text[i:word], "as") && s.at(s.skipSpace(word)) == '\'' {
		return s.hideLiteral(s.skipSpace(word))
	}
	if i = s.skipSpace(s.skip(i, "=")); s.at(i) != '(' {
		return 0
	}
	// A table named credentials has columns there.
	if after := s.at(s.skipSpace(s.wordEnd(s.skipSpace(i + 1)))); after != '=' && after != '\'' {
		return 0
	}
	found := 0
	for i = s.until(i+1, "'()"); s.at(i) == '\''; i = s.until(found, "'()") {
		found = s.hideLiteral(i)
	}
	return found
}

// secretArguments holds the positions at which a SQL function takes a secret:
// ClickHouse's table functions and engines, and the ciphers of several databases.
var secretArguments = map[string][]int{
	"s3": {1, 2}, "gcs": {1, 2}, "s3queue": {1, 2}, "iceberg": {1, 2}, "deltalake": {1, 2}, "s3cluster": {2, 3},
	"mysql": {4}, "postgresql": {4}, "mongodb": {4}, "remote": {4}, "remotesecure": {4}, "azureblobstorage": {4},
	"pgp_sym_encrypt": {1}, "pgp_sym_decrypt": {1}, "aes_encrypt": {1}, "aes_decrypt": {1}, "encrypt": {1}, "decrypt": {1},
	"encryptbypassphrase": {0}, "decryptbypassphrase": {0},
}

// dataFormats may stand where s3() takes a key.
var dataFormats = []string{"csv", "tsv", "json", "parquet", "orc", "avro", "arrow", "tabseparated", "native", "lineasstring", "auto"}

// call masks the secret arguments of the function whose name ends at open.
func (s *scanner) call(name string, open int) {
	const longestName, longestCall = 20, 2000
	var buffer [longestName]byte
	if len(name) > longestName {
		return
	}
	for i := range len(name) {
		buffer[i] = name[i]
		if isUpper(name[i]) {
			buffer[i] |= 0x20
		}
	}
	positions := secretArguments[string(buffer[:len(name)])]
	if positions == nil || open < s.callEnd {
		return
	}
	whole := s.text
	s.text = whole[:min(len(whole), open+longestCall)]
	defer func() { s.text = whole }()
	position, depth := 0, 0
	for s.callEnd = open + 1; s.callEnd < len(s.text) && depth >= 0; s.callEnd++ {
		switch s.text[s.callEnd] {
		case '(':
			depth++
		case ')':
			depth--
		case ',':
			if depth == 0 {
				position++
			}
		case '\'':
			start, end, next := s.literal(s.callEnd)
			s.callEnd = next - 1
			if len(positions) > 1 && position == positions[0] && isDataFormat(s.text[start:end]) {
				return
			}
			if depth == 0 && positions[0] <= position && position <= positions[len(positions)-1] && !isTemplate(s.text[start:end]) {
				s.hide(start, end)
			}
		}
	}
}

func isDataFormat(text string) bool {
	for _, format := range dataFormats {
		if len(text) >= len(format) && strings.EqualFold(text[:len(format)], format) {
			return true
		}
	}
	return false
}
