package connections

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/ol-agent/ol-agent/lineage"
)

// No error here quotes its input, which holds a password.

// Full is a connection with its credentials. Its Connection.Extra holds only
// the keys that locate data.
type Full struct {
	lineage.Connection
	Login, Password string
	// Extra is the whole extra, with json.Number for its numbers.
	Extra map[string]any

	passwordEncrypted bool
}

// parse reads a connection as an environment variable holds it: JSON or a URI.
func parse(text string) (Full, error) {
	if text = strings.TrimSpace(text); !strings.HasPrefix(text, "{") {
		return parseURI(text)
	}
	var fields map[string]any
	if !decode(text, &fields) {
		return Full{}, errors.New("it starts with { but is not a JSON object")
	}
	return parseFields(fields)
}

func parseFields(fields map[string]any) (Full, error) {
	if uri := scalar(fields["uri"]); uri != "" {
		return parseURI(uri)
	}
	c := Full{Login: scalar(fields["login"]), Password: scalar(fields["password"])}
	c.Type, c.Host, c.Schema = normalType(scalar(fields["conn_type"])), scalar(fields["host"]), scalar(fields["schema"])
	for _, key := range []string{"extra", "extra_dejson"} {
		switch extra := fields[key].(type) {
		case string:
			decode(extra, &c.Extra)
		case map[string]any:
			c.Extra = extra
		}
	}
	return c, c.setPort(scalar(fields["port"]))
}

// parseURI follows Airflow rather than net/url, which refuses an escaped slash
// in a host, an underscore in a scheme and much that passwords hold.
func parseURI(uri string) (Full, error) {
	scheme, rest, ok := strings.Cut(uri, "://")
	if !ok || scheme == "" || strings.ContainsAny(scheme, " :@/\"'") {
		return Full{}, errors.New("expected JSON, or a URI such as postgres://user:password@host:5432/database")
	}
	protocol := ""
	if inner, tail, ok := strings.Cut(rest, "://"); ok && !strings.Contains(inner, "?") {
		if strings.ContainsAny(inner, "@:") {
			return Full{}, errors.New("a host's own protocol goes before the login, as in http://https://user:password@host")
		}
		protocol, rest = strings.ToLower(inner)+"://", tail
	}
	rest, _, _ = strings.Cut(rest, "#")
	rest, query, _ := strings.Cut(rest, "?")
	authority, path, _ := strings.Cut(rest, "/")
	at := strings.LastIndexByte(authority, '@')
	login, password, _ := strings.Cut(authority[:max(at, 0)], ":")
	host, port, _ := strings.Cut(authority[at+1:], ":")
	if bracketed, ok := strings.CutPrefix(authority[at+1:], "["); ok {
		host, port, _ = strings.Cut(bracketed, "]")
		port = strings.TrimPrefix(port, ":")
	}
	// Python lower-cases a host up to its first escape; Airflow keeps a path's case.
	if !strings.Contains(unescape(host), "/") {
		plain, _, _ := strings.Cut(host, "%")
		host = strings.ToLower(plain) + host[len(plain):]
	}
	c := Full{Login: unescape(login), Password: unescape(password), Extra: parseQuery(query)}
	c.Type, c.Schema = normalType(strings.ToLower(scheme)), unescape(path)
	if host != "" {
		c.Host = protocol + unescape(host)
	}
	return c, c.setPort(port)
}

func parseQuery(query string) map[string]any {
	extra := map[string]any{}
	for pair := range strings.SplitSeq(strings.ReplaceAll(query, "+", " "), "&") {
		key, text, _ := strings.Cut(pair, "=")
		key, text = unescape(key), unescape(text)
		var value any
		if !decode(text, &value) {
			value = text
		}
		if key == "__extra__" {
			whole, _ := value.(map[string]any)
			return whole
		}
		if pair != "" {
			extra[key] = value
		}
	}
	return extra
}

// unescape leaves a % that starts no escape as it is, as Python does.
func unescape(text string) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '%' && i+3 <= len(text) {
			if plain, err := url.PathUnescape(text[i : i+3]); err == nil {
				out.WriteString(plain)
				i += 2
				continue
			}
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

func (c *Full) setPort(text string) error {
	port, err := strconv.ParseUint(cmp.Or(strings.TrimSpace(text), "0"), 10, 16)
	if err != nil {
		return errors.New("the port is not a number up to 65535; in a URI, escape any / ? or # of the password")
	}
	c.Port = int(port)
	return nil
}

func normalType(name string) string {
	if name == "postgresql" {
		return "postgres"
	}
	return strings.ReplaceAll(name, "-", "_")
}

func decode(text string, target any) bool {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return json.Valid([]byte(text)) && decoder.Decode(target) == nil
}

// scalar returns a value as text, and nothing for a list or an object.
func scalar(value any) string {
	switch value.(type) {
	case nil, []any, map[string]any, map[any]any:
		return ""
	}
	return fmt.Sprint(value)
}
