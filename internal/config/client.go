package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Object is a JSON object, with json.Number for its numbers.
type Object = map[string]any

// ConnectionReader returns the password and the extra of an Airflow connection.
type ConnectionReader func(id string) (password string, extra Object, err error)

// Client returns the configuration that the provider's OpenLineage client would
// end up with. It has no "transport" where the provider would have none.
func (c *Config) Client(connection ConnectionReader) (Object, error) {
	fromProvider, err := c.providerConfig(connection)
	if err != nil {
		return nil, err
	}
	fromFile, err := c.clientFile()
	if err != nil {
		return nil, err
	}
	client := merge(merge(c.Env.clientConfig(), fromFile), fromProvider)
	transport, isObject := client["transport"].(Object)
	switch {
	case transport["type"] == "composite":
	case transport["type"] != nil:
		// Only a composite has a use for the child that OPENLINEAGE_URL adds.
		if children, _ := transport["transports"].(Object); len(children) == 1 && children["default_http"] != nil {
			delete(transport, "transports")
		}
	case c.Env["OPENLINEAGE_URL"] != "":
		client["transport"] = c.Env.simpleTransport()
	case len(transport) > 0 || !isObject && client["transport"] != nil && client["transport"] != "":
		return nil, errors.New(`the OpenLineage transport must be an object with a type, as in {"type": "http", "url": "http://localhost:5000"}`)
	default:
		delete(client, "transport")
		// The client passes over this file if it is missing, but nothing else is set.
		if path := c.Env["OPENLINEAGE_CONFIG"]; path != "" {
			if _, err := ReadText(path); err != nil {
				return nil, fmt.Errorf("OPENLINEAGE_CONFIG: %w", err)
			}
		}
	}
	return client, resolveAuth(client, c.String("openlineage", "config_conn_id"), connection)
}

func (c *Config) providerConfig(connection ConnectionReader) (Object, error) {
	if id := c.String("openlineage", "config_conn_id"); id != "" {
		_, extra, err := connection(id)
		if _, ok := extra["transport"].(Object); err == nil && !ok {
			err = fmt.Errorf(`the extra of the connection %q has no "transport" object`, id)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.Describe("openlineage", "config_conn_id"), err)
		}
		return extra, nil
	}
	if path := c.String("openlineage", "config_path"); path != "" {
		client, err := readYAML(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.Describe("openlineage", "config_path"), err)
		}
		return client, nil
	}
	var transport Object
	if err := c.JSON("openlineage", "transport", &transport); err != nil || len(transport) == 0 {
		return nil, err
	}
	return Object{"transport": transport}, nil
}

// clientFile reads the first openlineage.yml that the client would find.
func (c *Config) clientFile() (Object, error) {
	for _, path := range []string{c.Env["OPENLINEAGE_CONFIG"], "openlineage.yml", c.Env.expand("~/.openlineage/openlineage.yml")} {
		if client, err := readYAML(path); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return client, err
		}
	}
	return nil, nil
}

func readYAML(path string) (Object, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	var tree yaml.Node
	var document any
	if err = yaml.Unmarshal([]byte(text), &tree); err == nil {
		readAsPyYAML(&tree)
		err = tree.Decode(&document)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	object, ok := asJSON(document).(Object)
	if !ok && document != nil {
		return nil, fmt.Errorf("%s: expected keys such as 'transport:' at the top", path)
	}
	return object, nil
}

// readAsPyYAML makes booleans of yes, no, on and off, as in "verify: no".
func readAsPyYAML(node *yaml.Node) {
	if node.Kind == yaml.ScalarNode && node.Style == 0 {
		switch strings.ToLower(node.Value) {
		case "yes", "on":
			node.Tag, node.Value = "!!bool", "true"
		case "no", "off":
			node.Tag, node.Value = "!!bool", "false"
		}
	}
	for _, child := range node.Content {
		readAsPyYAML(child)
	}
}

// asJSON gives a YAML value the types that the same value has in JSON.
func asJSON(value any) any {
	switch value := value.(type) {
	case Object:
		for key, item := range value {
			value[key] = asJSON(item)
		}
	case map[any]any:
		object := Object{}
		for key, item := range value {
			object[fmt.Sprint(key)] = asJSON(item)
		}
		return object
	case []any:
		for i, item := range value {
			value[i] = asJSON(item)
		}
	case int, uint64, float64:
		return json.Number(fmt.Sprint(value))
	}
	return value
}

func merge(weak, strong Object) Object {
	merged := Object{}
	maps.Copy(merged, weak)
	for key, value := range strong {
		under, weakIsObject := merged[key].(Object)
		if over, ok := value.(Object); ok && weakIsObject {
			value = merge(under, over)
		}
		merged[key] = value
	}
	return merged
}

// clientConfig reads the OPENLINEAGE__* variables.
func (e Env) clientConfig() Object {
	client := Object{}
	// Backwards, so that a shorter path overwrites the longer ones under it.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(e))) {
		path, ok := strings.CutPrefix(name, "OPENLINEAGE__")
		if !ok {
			continue
		}
		var value any
		if decodeJSON(e[name], &value) != nil {
			value = e[name]
		}
		keys := strings.Split(strings.ToLower(path), "__")
		descend(client, keys[:len(keys)-1]...)[keys[len(keys)-1]] = value
	}
	if e["OPENLINEAGE_URL"] != "" {
		e.aliasSimpleTransport(client)
	}
	return client
}

// aliasSimpleTransport offers OPENLINEAGE_URL to a composite or an async_http
// transport, as the client does.
func (e Env) aliasSimpleTransport(client Object) {
	if _, whole := e["OPENLINEAGE__TRANSPORT"]; whole {
		return
	}
	transport := descend(client, "transport")
	if transport["type"] == "async_http" {
		maps.Copy(transport, merge(e.simpleTransport(), transport))
	}
	if _, whole := e["OPENLINEAGE__TRANSPORT__TRANSPORTS"]; !whole {
		if children := descend(transport, "transports"); children["default_http"] == nil {
			children["default_http"] = e.simpleTransport()
		}
	}
}

func (e Env) simpleTransport() Object {
	transport := Object{"type": "http", "url": e["OPENLINEAGE_URL"]}
	if endpoint := e["OPENLINEAGE_ENDPOINT"]; endpoint != "" {
		transport["endpoint"] = endpoint
	}
	if key := e["OPENLINEAGE_API_KEY"]; key != "" {
		transport["auth"] = Object{"type": "api_key", "apiKey": key}
	}
	return transport
}

func descend(object Object, keys ...string) Object {
	for _, key := range keys {
		child, ok := object[key].(Object)
		if !ok {
			child = Object{}
			object[key] = child
		}
		object = child
	}
	return object
}

// resolveAuth replaces each auth of the type airflow_connection_api_key by the
// key that its connection holds.
func resolveAuth(value any, defaultID string, connection ConnectionReader) error {
	children, _ := value.([]any)
	if object, ok := value.(Object); ok {
		if auth, _ := object["auth"].(Object); auth["type"] == "airflow_connection_api_key" {
			id, _ := auth["conn_id"].(string)
			key, err := apiKey(cmp.Or(id, defaultID), auth, connection)
			if err != nil {
				return fmt.Errorf("auth type airflow_connection_api_key: %w", err)
			}
			object["auth"] = Object{"type": "api_key", "apiKey": key}
		}
		children = slices.Collect(maps.Values(object))
	}
	for _, child := range children {
		if err := resolveAuth(child, defaultID, connection); err != nil {
			return err
		}
	}
	return nil
}

func apiKey(id string, auth Object, connection ConnectionReader) (string, error) {
	if id == "" {
		return "", errors.New("conn_id is missing")
	}
	password, extra, err := connection(id)
	if err != nil || password != "" {
		return strings.TrimSpace(password), err
	}
	keys := []string{"apiKey", "api_key", "apikey", "token", "access_token"}
	if key, _ := auth["extra_key"].(string); key != "" {
		keys = []string{key}
	}
	for _, key := range keys {
		if value := extra[key]; value != nil && value != "" {
			return strings.TrimSpace(fmt.Sprint(value)), nil
		}
	}
	return "", fmt.Errorf("the connection %q has no password, and its extra has none of %s", id, strings.Join(keys, ", "))
}
