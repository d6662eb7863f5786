package connections

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/ol-agent/ol-agent/internal/mask"
)

// A key of an extra locates data if its last word is one of these. An extra may
// hold a secret under any name, so the other keys stay in this package.
var locatingWords = strings.Fields(`account bucket catalog cluster container database dataset db dbname dialect dir
	driver endpoint group host hostname identifier instance location name namespace options path port project
	protocol region role schema scheme server serverless sid type url warehouse workgroup`)

var locatingKeys = strings.Fields(`project_id cluster_id catalog_id account_id warehouse_id iam use_legacy_sql use_beeline`)

// seal gives the masker the connection's secrets, and fills in the part of its
// extra that may leave the package.
func (c *Full) seal(id string, masker *mask.Masker) {
	c.ID = id
	masker.AddFrom("password", c.Password)
	if c.Password != "" {
		masker.Add(base64.RawStdEncoding.EncodeToString([]byte(c.Login + ":" + c.Password)))
	}
	masker.AddFrom("host", c.Host)
	if c.Host = withoutLogin(c.Host); strings.ContainsAny(c.Host, "=/") {
		// A JDBC or ODBC string.
		c.Host = masker.Name(c.Host)
	}
	if len(c.Extra) == 0 {
		return
	}
	masker.AddFrom("extra", asText(c.Extra))
	located := map[string]string{}
	for key, value := range c.Extra {
		// Older providers wrote extra__snowflake__account; the short name wins.
		if parts := strings.SplitN(key, "__", 3); len(parts) == 3 && parts[0] == "extra" {
			if key = parts[2]; scalar(c.Extra[key]) != "" {
				continue
			}
		}
		if text := scalar(value); text != "" && locates(key) && !masker.IsSensitive(key) {
			located[key] = masker.Name(withoutLogin(text))
		}
	}
	// The Google hooks fall back on the key file's project.
	keyFile, _ := c.Extra["keyfile_dict"].(map[string]any)
	decode(scalar(c.Extra["keyfile_dict"]), &keyFile)
	if project := scalar(keyFile["project_id"]); project != "" && located["project"] == "" {
		located["project"] = project
	}
	if len(located) > 0 {
		c.Connection.Extra = located
	}
}

func locates(key string) bool {
	key = strings.ToLower(key)
	return slices.Contains(locatingWords, key[strings.LastIndexAny(key, "_-.")+1:]) || slices.Contains(locatingKeys, key)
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
