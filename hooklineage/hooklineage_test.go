package hooklineage

import (
	"errors"
	"strings"
	"testing"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/naming"
)

const postgresHook = "airflow.providers.postgres.hooks.postgres.PostgresHook"

var types = map[string]string{"shop": "postgres", "crm": "postgres", "postgres_default": "postgres", "lake": "snowflake", "aws": "aws"}

func TestAStatementGetsAConnectionOnlyOnEvidence(t *testing.T) {
	for name, c := range map[string]struct {
		hook, source    string
		fetched, fields []string
		settings        map[string]string
		want, reason    string
	}{
		"the log names one of the type":   {fetched: []string{"aws", "lake", "shop"}, source: `"crm"`, want: "shop"},
		"the log names two":               {fetched: []string{"crm", "shop"}, source: `"crm"`, reason: "any of the connections crm, shop"},
		"the log names an unknown too":    {fetched: []string{"vault", "shop"}, reason: "any of"},
		"the log's id is masked":          {fetched: []string{"***_default"}, source: `PostgresHook()`, want: "postgres_default", reason: "inferred"},
		"a setting settles the log's two": {fetched: []string{"crm", "shop"}, settings: map[string]string{"d.t": "crm", "d": "shop"}, want: "crm"},
		"a setting by class":              {settings: map[string]string{"d": "lake", "PostgresHook": "crm"}, want: "crm"},
		"the operator's field":            {fields: []string{"aws", "crm"}, source: `"shop"`, want: "crm", reason: "inferred"},
		"one literal":                     {source: "ID = 'shop'  # not \"crm\"\nx = ['lake', 'shop']", want: "shop", reason: "inferred"},
		"two literals":                    {source: `a, b = "shop", "crm"`, reason: "any of"},
		"a literal and the default":       {source: "op(conn_id='shop')\nPostgresHook().run(x)", reason: "any of"},
		"a literal and an unknown id":     {source: "op(conn_id='shop')\nPostgresHook(\n postgres_conn_id='vault')", reason: "any of"},
		"no literal":                      {source: "PostgresHook(os.environ['CONN'])", reason: "neither the log"},
		"the source was replaced":         {reason: "not to be had"},
		"a user's hook":                   {hook: "team.hooks.Warehouse", source: `"aws", "lake"`, want: "lake", reason: "inferred"},
	} {
		clues := Clues{DAGID: "d", TaskID: "t", Settings: c.settings, Fields: c.fields, Type: func(id string) string { return types[id] }}
		clues.Source = func() *Source {
			if c.source == "" {
				return nil
			}
			return ReadSource(c.source)
		}
		statement := lineage.Statement{Hook: postgresHook}
		if c.hook != "" {
			statement.Hook = c.hook
		}
		clues.Attribute(&statement, c.fetched)
		if statement.ConnID != c.want || !strings.Contains(statement.Reason, c.reason) || (statement.Reason == "") != (c.reason == "") {
			t.Errorf("%s: got %q because %q", name, statement.ConnID, statement.Reason)
		}
	}
}

type environment struct{}

func (environment) Catalog(string) naming.Catalog { return nil }

func (environment) Connection(id string) (lineage.Connection, error) {
	if types[id] == "" {
		return lineage.Connection{}, errors.New("unknown")
	}
	return lineage.Connection{ID: id, Type: types[id], Host: "h", Schema: "db"}, nil
}

func TestAssetsAreTheTasksAndTablesTheQueries(t *testing.T) {
	var found lineage.Lineage
	Add(&found, &lineage.HookActivity{
		Outputs: []lineage.HookAsset{{URI: "s3://b/k", Hook: "S3Hook"}, {URI: "s3://b/k", Hook: "S3Hook"}},
		Statements: []lineage.Statement{
			{SQL: "INSERT INTO a SELECT * FROM s.b -- why", ConnID: "shop", Database: "other", Reason: "inferred"},
			{SQL: "DELETE FROM a", Reason: "not known"},
			{SQL: "DELETE FROM b", Reason: "not known"},
			{SQL: "DELETE FROM a", ConnID: "gone"},
		},
	}, environment{})
	if len(found.Inputs) != 0 || len(found.Outputs) != 1 || found.Outputs[0].Hook != "S3Hook" || found.Outputs[0].Namespace != "s3://b" {
		t.Errorf("the task has %v and %v", found.Inputs, found.Outputs)
	}
	if q := found.Queries[0]; q.Inputs[0].Name != "other.s.b" || q.Outputs[0].Name != "other.public.a" || strings.Contains(q.SQL, "why") {
		t.Errorf("the first query is %+v", q)
	}
	for _, q := range found.Queries[1:] {
		if q.SQL == "" || len(q.Outputs) > 0 || len(q.Problems) != 1 {
			t.Errorf("a query without a connection is %+v", q)
		}
	}
	if len(found.Problems) != 2 || found.Problems[0].Kind != lineage.UnattributedSQL || found.Notes[0] != "inferred" {
		t.Errorf("the task has the problems %v and the notes %v", found.Problems, found.Notes)
	}
}
