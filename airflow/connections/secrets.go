package connections

import (
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/ol-agent/ol-agent/internal/mask"
	"github.com/ol-agent/ol-agent/naming"
)

// seal gives the masker the connection's secrets, and fills in the part of its
// extra that may leave the package.
func (c *Full) seal(id string, masker *mask.Masker) {
	c.ID = id
	// A password may be a key file, or a connection string.
	masker.AddFrom("password", c.Password)
	if c.Password != "" {
		masker.Add(c.Password, base64.RawStdEncoding.EncodeToString([]byte(c.Login+":"+c.Password)))
	}
	masker.AddFrom("host", c.Host)
	if c.Host = withoutLogin(c.Host); strings.ContainsAny(c.Host, "=/") {
		// A JDBC or ODBC string.
		c.Host = masker.Name(c.Host)
	}
	masker.AddFrom("extra", asText(c.Extra))
	c.Connection.Extra = naming.Coordinates(c.Type, c.Login, c.Extra)
	for key, value := range c.Connection.Extra {
		c.Connection.Extra[key] = masker.Name(withoutLogin(value))
	}
}

// withoutLogin drops user:password@ from a URL.
func withoutLogin(text string) string {
	scheme, rest, ok := strings.Cut(text, "://")
	authority, _, _ := strings.Cut(rest, "/")
	if at := strings.LastIndexByte(authority, '@'); ok && at >= 0 && strings.Contains(authority[:at], ":") {
		return scheme + "://" + rest[at+1:]
	}
	return text
}

// asText returns a scalar as it is and anything else as JSON.
func asText(value any) string {
	if text := scalar(value); text != "" {
		return text
	}
	document, _ := json.Marshal(value) // What JSON cannot hold is no secret that a task could print.
	return string(document)
}

// MaskSecretsOf gives the masker the credentials of a destination's settings,
// which are a connection of the agent's own.
func (s *Store) MaskSecretsOf(settings any) { s.options.Masker.AddFrom("", asText(settings)) }
