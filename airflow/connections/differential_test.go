package connections

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/e2e/testenv"
)

type fields struct {
	Type, Host, Schema, Login, Password string
	Port                                int
	Extra                               map[string]any
}

func fieldsOf(c Full, err error) *fields {
	if err != nil {
		return nil
	}
	f := &fields{Type: c.Type, Host: c.Host, Schema: c.Schema, Login: c.Login, Password: c.Password, Port: c.Port}
	_ = json.Unmarshal([]byte(asText(c.Extra)), &f.Extra)
	return f
}

func combine(parts ...[]string) []string {
	all := []string{""}
	for _, choices := range parts {
		var longer []string
		for _, start := range all {
			for _, choice := range choices {
				longer = append(longer, start+choice)
			}
		}
		all = longer
	}
	return all
}

func TestAgainstAirflow(t *testing.T) {
	texts := append(combine(
		[]string{"postgresql://", "google-cloud-platform://", "http://https://"},
		[]string{"", "u@", "u%40x:p%2F%zz@", ":p@ss:w@", "u:a/b@"},
		[]string{"", "DB.Example.com:5432", "%2FVar%2Frun", "[::1]:80", "h:", "h:99999"},
		[]string{"", "/shop", "/%2Fa%20b/c"},
		[]string{"", "?a=1&b=x+y&c=&d&a=true", "?__extra__=%7B%22k%22%3A%7B%7D%7D#f"},
	),
		`{"conn_type": "postgresql", "host": "H", "port": "5432", "schema": "s", "login": "u", "password": "p", "extra": {"a": [1]}}`,
		`{"conn_type": "a-b", "port": null, "extra": "{\"a\": 1}"}`, `{"conn_type": "x", "port": "many"}`, `{"conn_type": `,
	)
	files := []string{
		write(t, "c.json", `{"c": {"conn_type": "mysql", "host": "h", "port": 3306, "extra_dejson": {"a": 1}}}`),
		write(t, "c.json", `{"c": ["mysql://u:p@h/d"]}`),
		write(t, "c.yaml", "c:\n  conn_type: snowflake\n  password: p\n  extra:\n    account: acme\n"),
		write(t, "c.YML", "c:\n  uri: mysql://h/d\n"),
		write(t, "c.env", "# note\r\n\r\nc=mysql://h/d?a=b\r\n"),
	}
	var python struct {
		Parsed, Files   []*fields
		Password, Extra string
	}
	testenv.AskAirflow(t, "testdata/airflow_reads.py", map[string]any{"key": testKey, "texts": texts, "files": files}, &python)

	t.Run("URIs and JSON", func(t *testing.T) {
		for i, text := range texts {
			if diff := cmp.Diff(python.Parsed[i], fieldsOf(parse(text)), cmpopts.EquateEmpty()); diff != "" {
				t.Fatalf("%s\n-Airflow +ours:\n%s", text, diff)
			}
		}
	})

	t.Run("files", func(t *testing.T) {
		for i, path := range files {
			got := fieldsOf(newStore(t, Options{ConnectionsFile: path}).Full(t.Context(), "c"))
			if diff := cmp.Diff(python.Files[i], got, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("%s\n-Airflow +ours:\n%s", path, diff)
			}
		}
	})

	t.Run("what Airflow encrypted opens with any key of a rotation", func(t *testing.T) {
		rows := &tables{connections: []airflow.ConnectionRow{
			{ID: "c", Type: "snowflake", Password: python.Password, Extra: python.Extra, PasswordEncrypted: true, ExtraEncrypted: true},
		}}
		store := newStore(t, Options{Rows: rows, FernetKeys: otherKey + ", " + testKey})
		c, err := store.Full(t.Context(), "c")
		if err != nil || c.Password != "canary-pw1" || !cmp.Equal(c.Connection.Extra, map[string]string{"account": "acme"}) {
			t.Errorf("got %+v, %v", c, err)
		}
		expectMasked(t, store, "canary-pw1", "canary-extra1")
	})
}
