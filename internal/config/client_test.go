package config

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
)

func testConnections(id string) (string, Object, error) {
	switch id {
	case "with_password":
		return " pw\n", nil, nil
	case "whole":
		auth := Object{"type": "airflow_connection_api_key"}
		return "", Object{"transport": Object{"type": "http", "auth": auth}, "token": "t", "other": "o"}, nil
	}
	return "", nil, errors.New("unknown connection")
}

func TestClientTransport(t *testing.T) {
	const transport = "AIRFLOW__OPENLINEAGE__TRANSPORT"
	const connection = "AIRFLOW__OPENLINEAGE__CONFIG_CONN_ID"
	dir := t.TempDir()
	for _, c := range []struct {
		env  Env
		want string
	}{
		{nil, `null`},
		{Env{transport: "{}"}, `null`},
		{Env{"OPENLINEAGE_URL": "http://h", "OPENLINEAGE_API_KEY": "k"}, `{"auth":{"apiKey":"k","type":"api_key"},"type":"http","url":"http://h"}`},
		{Env{"OPENLINEAGE_URL": "http://h", transport: `{"type": "console"}`}, `{"type":"console"}`},
		{Env{"OPENLINEAGE__TRANSPORT__TYPE": "http", "OPENLINEAGE__TRANSPORT__KEY": "1234e5678"}, `{"key":1234e5678,"type":"http"}`},
		{Env{connection: "whole", transport: `{"type": "console"}`}, `{"auth":{"apiKey":"t","type":"api_key"},"type":"http"}`},
		{
			Env{transport: `{"type": "composite", "transports": [{"auth": {"type": "airflow_connection_api_key", "conn_id": "with_password"}},
				{"auth": {"type": "airflow_connection_api_key", "conn_id": "whole", "extra_key": "other"}}]}`},
			`{"transports":[{"auth":{"apiKey":"pw","type":"api_key"}},{"auth":{"apiKey":"o","type":"api_key"}}],"type":"composite"}`,
		},
		{Env{transport: `{"url": "http://h"}`}, "must be an object with a type"},
		{Env{transport: `["http"]`}, "a JSON array does not belong"},
		{Env{transport: `{'type': 'http'}`}, "(from " + transport + "): not valid JSON at character 2"},
		{Env{transport: `{"type": "http", "auth": {"type": "airflow_connection_api_key"}}`}, "conn_id is missing"},
		{Env{connection: "with_password"}, `has no "transport" object`},
		{Env{connection: "none"}, "unknown connection"},
		{Env{"AIRFLOW__OPENLINEAGE__CONFIG_PATH": dir + "/none.yml"}, "none.yml: no such file"},
		{Env{"OPENLINEAGE_CONFIG": dir + "/none.yml"}, "none.yml: no such file"},
		{Env{"OPENLINEAGE_CONFIG": dir + "/none.yml", transport: `{"type": "console"}`}, `{"type":"console"}`},
		{Env{"OPENLINEAGE_CONFIG": write(t, dir, "list.yml", "- a")}, "list.yml: expected keys"},
	} {
		client, err := mustLoad(t, sourcesOf(t, "", c.env)).Client(testConnections)
		if got, _ := json.Marshal(client["transport"]); err == nil && string(got) != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: got %s, %v; want %s", c.env, got, err, c.want)
		}
	}
}
