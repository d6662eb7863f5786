package mask

import "strings"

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
