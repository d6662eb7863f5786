package mask

import (
	"bytes"
	"slices"
	"strings"
)

// keyKind is what a key says about its value.
type keyKind uint8

const (
	plainKey keyKind = iota
	// nameKey holds the name of a table, a file or the like.
	nameKey
	connectionKey
	sqlKey
	// sensitiveKey mentions a secret, but its last word says that it holds
	// something else, as in token_table. The value is masked there alone.
	sensitiveKey
	// secretKey holds a secret, which is then masked everywhere.
	secretKey
)

// A key is sensitive if it holds one of these: Airflow's list, and a few more.
var sensitiveParts = strings.Fields(`access_key accesskey access_token account_key accountkey api_key apikey
	auth_header authorization bearer connection_string encryption_key fernet_key keyfile_dict master_key passphrase
	passwd password private_key privatekey proxies proxy secret service_account service_key signing_key
	symmetric_key token webhook_url`)

// These are too short or too common to count unless the key ends in them.
var sensitiveEndings = strings.Fields(`app_key certificate cookie credential credentials dsn jaas_config keytab
	kube_config oauth pass pgpass pwd routing_key sas thumbprint write_key x_amz_signature x_goog_signature`)

// lastWords classifies a key by its last word.
var lastWords = func() map[string]keyKind {
	kinds := map[string]keyKind{}
	for kind, words := range map[keyKind]string{
		sqlKey: `sql sqls query queries hql cql ddl dml statement statements preoperator postoperator`,
		nameKey: `account alias aliases blob bucket catalog class cluster column columns container count database dataset
			db dialect dir directory dst endpoint field fields file filename filepath folder format group hook host
			index instance job keyspace kind length limit list location method mode module name names namespace object objects owner
			path paths pool prefix project queue region role schema scheme sid size source src stage table tables tags timeout
			tokenizer tokens topic ttl type user username version view warehouse workgroup`,
	} {
		for word := range strings.FieldsSeq(words) {
			kinds[word] = kind
		}
	}
	return kinds
}()

type keyClassifier struct {
	// parts holds the sensitive parts by their first letter.
	parts [256][]string
}

func newKeyClassifier(more []string) *keyClassifier {
	c := &keyClassifier{}
	for _, part := range slices.Concat(sensitiveParts, more) {
		if part = string(snakeCase(nil, strings.TrimSpace(part))); part != "" {
			c.parts[part[0]] = append(c.parts[part[0]], part)
		}
	}
	return c
}

func (c *keyClassifier) classify(key string) keyKind {
	var buffer [64]byte
	words := snakeCase(buffer[:0], key)
	last := words[bytes.LastIndexByte(words, '_')+1:]
	if endsIn(words, "conn_id") || endsIn(words, "conn_ids") || endsIn(words, "connection_id") {
		return connectionKey
	}
	kind := lastWords[string(last)]
	switch {
	case c.isSensitive(words):
		if kind == plainKey {
			return secretKey
		}
		return sensitiveKey
	case string(last) == "id" || string(last) == "ids" || string(last) == "key" || string(last) == "keys":
		return nameKey
	}
	return kind
}

func (c *keyClassifier) isSensitive(words []byte) bool {
	for i, first := range words {
		for _, part := range c.parts[first] {
			if end := i + len(part); end <= len(words) && words[end-1] == part[len(part)-1] && string(words[i:end]) == part {
				return true
			}
		}
	}
	for _, ending := range sensitiveEndings {
		if endsIn(words, ending) {
			return true
		}
	}
	return false
}

func endsIn(words []byte, ending string) bool {
	start := len(words) - len(ending)
	return start >= 0 && (start == 0 || words[start-1] == '_') && string(words[start:]) == ending
}

// snakeCase appends apiKey, APIKey, api-key and API_KEY alike as api_key.
func snakeCase(out []byte, key string) []byte {
	for i := range len(key) {
		switch c := key[i]; {
		case isUpper(c):
			if i > 0 && (isLower(key[i-1]) || isUpper(key[i-1]) && i+1 < len(key) && isLower(key[i+1])) {
				out = append(out, '_')
			}
			out = append(out, c|0x20)
		case isLower(c) || isDigit(c) || c >= 0x80:
			out = append(out, c)
		default:
			out = append(out, '_')
		}
	}
	return out
}

func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }
