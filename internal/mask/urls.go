package mask

import "strings"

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
