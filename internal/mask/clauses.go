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
	case isOneOf(word, "credentials", "credential"):
		if next := s.credentialList(end); next > 0 {
			return next
		}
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
