package naming

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ol-agent/ol-agent/lineage"
)

// locatingKeys are the keys of a connection's extra, and of hook_params, that
// say where data is. None of them holds a credential.
var locatingKeys = []string{
	"account", "aws_conn_id", "aws_domain", "catalog", "cluster-identifier", "cluster_identifier", "database",
	"database_id", "database_type", "host", "iam", "instance_id", "project", "project_id", "redshift", "region",
	"region_name", "schema", "service_name", "sid", "sqlalchemy_scheme",
}

var (
	searchPathOption = regexp.MustCompile(`search[_-]path=((?:\\.|\S)+)`)
	azureAccountName = regexp.MustCompile(`(?i)\bAccountName=([^;]+)`)
	jdbcDatabase     = regexp.MustCompile(`(?i)\bdatabase(?:Name)?=([^;]+)`)
)

// Coordinates returns the value of lineage.Connection.Extra for a connection:
// what its extra and its login say about where data is, and nothing secret.
func Coordinates(connType, login string, extra map[string]any) map[string]string {
	found := map[string]string{}
	derived := map[string]string{}
	for key, value := range extra {
		into := found
		// Airflow's old connection form prefixed each key. The plain key wins.
		if parts := strings.SplitN(key, "__", 3); len(parts) == 3 && parts[0] == "extra" {
			key, into = parts[2], derived
		}
		switch text := scalar(value); {
		case key == "keyfile_dict":
			derived["key_project"] = keyProject(value)
		case key == "options":
			derived["search_path"] = strings.ReplaceAll(submatch(searchPathOption, text), `\`, "")
		case key == "connection_string":
			derived["account"] = submatch(azureAccountName, text)
		case slices.Contains(locatingKeys, key) && text != "":
			into[key] = text
		}
	}
	switch connType {
	case "oracle", "teradata", "wasb":
		// The login is also the default schema, or the storage account.
		derived["user"] = login
	}
	for key, value := range derived {
		if found[key] == "" && value != "" {
			found[key] = value
		}
	}
	if len(found) == 0 {
		return nil
	}
	return found
}

// WithExtra returns a connection with some of its extras replaced. An empty
// value replaces nothing.
func WithExtra(conn lineage.Connection, extra map[string]string) lineage.Connection {
	merged := make(map[string]string, len(conn.Extra)+len(extra))
	maps.Copy(merged, conn.Extra)
	for key, value := range extra {
		merged[key] = cmp.Or(value, merged[key])
	}
	conn.Extra = merged
	return conn
}

// scalar returns a JSON scalar as text, and "" for false, null and the rest.
func scalar(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case bool:
		if value {
			return "true"
		}
	case float64, int, json.Number:
		return fmt.Sprint(value)
	}
	return ""
}

func keyProject(keyFile any) string {
	fields, _ := keyFile.(map[string]any)
	if text, ok := keyFile.(string); ok {
		_ = json.Unmarshal([]byte(text), &fields) // A broken key names no project.
	}
	return scalar(fields["project_id"])
}

func submatch(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

func isTrue(value string) bool {
	return value != "" && value != "0" && !strings.EqualFold(value, "false")
}
