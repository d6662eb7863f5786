package mask

import "strings"

// Each function here is given a word, masks the secret that the word announces,
// and returns where that ends, or 0 if there is none.

// startsClause holds the first letters of the keywords in codeWord.
var startsClause = [256]bool{'i': true, '.': true, 'c': true, 'e': true, 'p': true}

func (s *scanner) codeWord(start, end int, in statement) int {
	word := s.text[start:end]
	if s.language == sqlCode && s.at(end) == '(' {
		s.call(word, end)
	}
	if s.language == sqlCode && len(word) >= len(".logon") && startsClause[word[0]|0x20] {
		switch {
		case isOneOf(word, "identified"):
			return s.identifiedBy(end)
		case isOneOf(word, ".logon"):
			// Teradata's .LOGON host/user,password.
			if stop := s.until(s.skip(end, " "), ", \n"); s.at(stop) == ',' {
				return s.bare(s.skip(stop+1, " "), "\r\n;")
			}
		case isOneOf(word, "credentials", "credential", "encryption"):
			if next := s.credentialList(end); next > 0 {
				return next
			}
		case in == takesBareValues && isOneOf(word, "password"):
			if next := s.passwordClause(end); next > 0 {
				return next
			}
		}
	}
	if next := s.at(s.skipSpace(end)); wordBytes[next] && next|0x20 != 'e' && next|0x20 != 'n' {
		return 0 // Most words are followed by another.
	}
	// A field named query may hold the query of a URL.
	inURL := s.at(end) == '=' && (start == 0 || s.text[start-1] == '&' || s.text[start-1] == '?')
	return s.assignment(start, end, end, s.language == sqlCode && (in == takesBareValues || inURL))
}

func (s *scanner) proseWord(start, end int) int {
	word := s.text[start:end]
	switch {
	case word[0] == '-':
		if next := s.flag(start, end); next > 0 {
			return next
		}
	case isOneOf(word, "identified"):
		return s.identifiedBy(end)
	case word == "Bearer" && s.at(end) == ' ':
		return s.bare(end+1, valueEnds)
	case isToken(word):
		s.hide(start, end)
		return end
	case isOneOf(word, "sig", "signature", "key", "code") && s.at(end) == '=' && (s.at(start-1) == '?' || s.at(start-1) == '&'):
		return s.bare(end+1, valueEnds)
	case word == "hooks.slack.com" && s.at(end) == '/':
		if kind := s.wordEnd(end + 1); s.at(kind) == '/' {
			return s.bare(kind+1, valueEnds)
		}
	case word == "parameters" && s.at(start-1) == '[' && strings.HasPrefix(s.text[end:], ": "):
		// SQLAlchemy's errors list the bind parameters on a line of their own.
		stop := s.index(end, "]\n")
		s.hide(end+len(": "), end+len(strings.TrimSuffix(s.text[end:stop], "]")))
		return stop
	case isOneOf(word, "aws_secret_access_key", "aws_session_token") && strings.HasSuffix(s.text[:start], "set "):
		return s.value(s.skipSpace(end))
	case isOneOf(word, "sqlplus", "sqlldr", "expdp", "impdp", "thin") || passwordFlags[word] != "":
		s.program = word
	case s.program != "" && passwordFlags[s.program] == "" && s.at(end) == '/':
		// Oracle's user/password@service.
		s.program = ""
		if stop := s.until(end+1, "@/ \n"); s.at(stop) == '@' {
			s.hide(end+1, stop)
			return stop
		}
	}
	// The key may be quoted, and a subscript: env["KEY"] = …
	after := end
	if quote := s.at(start - 1); quote == '"' || quote == '\'' {
		if after = s.skip(end, `\`); s.at(after) == quote {
			after++
		}
	}
	return s.assignment(start, end, after, true)
}

// valueEnds are the bytes that end a value without quotes.
const valueEnds = " \t\r\n'\"`;&"

// assignment handles key = value, key: value, key => value and key 'value'.
// What follows the key, and any quote around it, starts at after.
func (s *scanner) assignment(start, end, after int, allowBare bool) int {
	if s.at(after) == ']' {
		after++
	}
	i := s.skipComment(after)
	key, quotedKey := s.text[start:end], after > end
	separator := s.at(i)
	switch separator {
	case ':', '=':
		if separator == ':' && (s.at(i+1) == ':' || s.at(i+1) == '/') {
			return 0
		}
		i = s.skip(i, ":=>")
		if separator == ':' && s.language == pythonCode && !quotedKey {
			// An annotation: token: str = "…".
			if equals := s.skipSpace(s.wordEnd(s.skipSpace(i))); s.at(equals) == '=' {
				i = equals + 1
			}
		}
	case '\'', '"', '\\', '$', 'E', 'e', 'N', 'n':
		if i == after && (s.inProse || quotedKey) || s.language == pythonCode && !s.inProse || !s.opensLiteral(i) {
			return 0
		}
	case ',':
		// set("key", "value"), or ["--key", "value"].
		if !quotedKey || key[0] != '-' && (s.at(start-2) != '(' || s.language == sqlCode) {
			return 0
		}
		i++
	default:
		return 0
	}
	assigned := separator == ':' || separator == '='
	value := s.skipComment(i)
	isLiteral := s.opensLiteral(value)
	if !isLiteral && (!allowBare || !assigned) {
		return 0
	}
	// KEY_ID 'x' is DuckDB's name for an access key.
	if s.keys.classify(key) != secretKey && (assigned || !isOneOf(key, "key_id")) {
		return 0
	}
	switch {
	case key == "PWD":
		// The shell's working directory, unless this is an ODBC string.
		if s.at(start-1) != ';' {
			return 0
		}
	case isLiteral && s.language == sqlCode && s.text[value] == '"' && s.isQuotedName(key, value, assigned):
		return 0
	}
	if isLiteral {
		return s.hideLiteral(value)
	}
	if strings.Contains(s.text[i:value], "\n") || value > i && separator == '=' && s.at(i-2) > ' ' {
		return 0 // The value is empty.
	}
	if word := s.wordEnd(value); isOneOf(s.text[value:word], "bearer", "basic", "token", "digest") && s.at(word) == ' ' {
		value = word + 1
	}
	if s.at(value) == '{' && s.at(start-1) == ';' {
		// ODBC quotes a value in braces.
		stop := s.index(value, "}")
		s.hide(value+1, stop)
		return stop
	}
	return s.bare(value, valueEnds)
}

// isQuotedName tells a SQL name in double quotes from a string in them.
func (s *scanner) isQuotedName(key string, open int, assigned bool) bool {
	_, _, next := s.literal(open)
	return s.at(next) == '.' || !assigned && !isOneOf(key, "password", "secret", "token")
}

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
	if !isReference(s.text[start:end]) {
		s.hide(start, end)
	}
	return next
}

// isReference reports whether a value only says where the secret comes from.
func isReference(value string) bool {
	if strings.HasPrefix(value, "{{") {
		return strings.Index(value, "}}") == len(value)-2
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
	return end
}

func (s *scanner) value(i int) int {
	if s.opensLiteral(i) {
		return s.hideLiteral(i)
	}
	return s.bare(i, valueEnds)
}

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

// passwordFlags holds the short flag with which a program takes a password.
var passwordFlags = map[string]string{
	"mysql": "-p", "mysqldump": "-p", "mysqladmin": "-p", "mysqlimport": "-p", "mariadb": "-p",
	"sshpass": "-p", "beeline": "-p", "mongosh": "-p", "mongodump": "-p", "mongoimport": "-p", "mongoexport": "-p",
	"cqlsh": "-p", "login": "-p", "sqlcmd": "-P", "bcp": "-P", "redis-cli": "-a", "curl": "-u",
}

// flag handles --password x, the flags above, and a PEM block.
func (s *scanner) flag(start, end int) int {
	word, short := s.text[start:end], passwordFlags[s.program]
	value := s.skip(end, " \t")
	switch {
	case word == "-----BEGIN":
		const longestLabel = 40
		label, _, found := strings.Cut(s.text[end:min(len(s.text), end+longestLabel)], "-----")
		if !found || !strings.Contains(label, "PRIVATE KEY") {
			return 0
		}
		body := end + len(label) + len("-----")
		stop := s.index(body, "-----END")
		s.hide(body, stop)
		return stop
	case short == "-u" && (word == short || word == "--user"):
		if stop := s.until(value, ": \n"); value > end && s.at(stop) == ':' {
			return s.bare(stop+1, valueEnds)
		}
	case short != "" && short != "-u" && strings.HasPrefix(word, short):
		// After "mysql -p ", the next word is the database.
		if s.at(start+len(short)) > ' ' {
			value = start + len(short)
		} else if strings.HasPrefix(s.program, "m") && !strings.HasPrefix(s.program, "mongo") {
			return 0
		}
		s.program = ""
		return s.value(value)
	case len(word) > 2 && value > end && s.at(value) != '-' && s.at(value) != '=' && s.keys.classify(word) == secretKey &&
		!strings.HasPrefix(word, "--no-") && !strings.HasSuffix(word, "-stdin"):
		return s.value(value)
	}
	return 0
}

// isToken recognises the keys and tokens whose issuers give them a prefix.
func isToken(word string) bool {
	const shortest = 20
	if len(word) < shortest {
		return false
	}
	switch word[:4] {
	case "AKIA", "ASIA":
		return len(word) == shortest && strings.Trim(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == ""
	case "ghp_", "gho_", "ghs_", "xoxb", "xoxp", "AIza":
		return strings.ContainsAny(word, "0123456789")
	}
	return strings.HasPrefix(word, "eyJ") && strings.Count(word, ".") == 2
}

// urlPasswords masks what stands between the user and the host of each URL.
func (s *scanner) urlPasswords() {
	for i := s.index(0, "://"); i < len(s.text); i = s.index(i, "://") {
		scheme := s.text[max(0, i-len("https")):i]
		i += len("://")
		rest := s.text[i:s.index(i, "://")]
		if n := strings.IndexAny(rest, " \t\r\n\"'`"); n >= 0 {
			rest = rest[:n]
		}
		authority := rest
		if n := strings.IndexAny(rest, "/?#"); n >= 0 {
			authority = rest[:n]
		}
		at, colon := strings.LastIndexByte(authority, '@'), strings.IndexByte(authority, ':')
		if at < 0 && colon >= 0 && authority[0] != '[' && !isPort(authority[colon+1:]) {
			// The password holds a character that should have been escaped.
			at = strings.IndexByte(rest, '@')
		}
		const shortestToken = 16
		switch {
		case colon >= 0 && colon < at:
			if !isReference(rest[colon+1 : at]) {
				s.hide(i+colon+1, i+at)
			}
		case at >= shortestToken && scheme == "https":
			// Elsewhere, as in abfss://container@account, it is a name.
			s.hide(i, i+at)
		}
	}
}

func isPort(text string) bool {
	text, _, _ = strings.Cut(strings.ReplaceAll(text, ",", ";"), ";")
	return len(text) <= len("65535") && strings.Trim(text, "0123456789") == ""
}
