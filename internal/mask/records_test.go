package mask

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/ol-agent/ol-agent/lineage"
)

type arguments = map[string]json.RawMessage

func TestNoCanaryOfADAGItsRunOrItsEvidenceIsLeft(t *testing.T) {
	m := New(Options{})
	m.Add("canary-connection")
	dag := &lineage.DAG{
		ID: "refresh_token", DocMD: "see postgres://u:canary-doc@h/d",
		Attributes: arguments{"params": []byte(`{"api_key": {"default": "canary-param", "schema": {"type": "string"}}}`)},
		Groups:     map[string]*lineage.Group{"g": {Tooltip: "token=canary-tip", Edges: lineage.Edges{Tasks: map[string]string{"t": "canary-connection"}}}},
		Tasks: map[string]*lineage.Task{"get_token": {
			ID:       "get_token",
			Fields:   arguments{"bash_command": []byte(`"run canary-param canary-connection"`), "password": []byte(`"canary-field"`)},
			Expanded: []arguments{{"env": []byte(`{"TOKEN": "canary-expanded"}`)}},
			Outlets:  []lineage.Iolet{{URI: "ftp://u:canary-uri@h/x", Extra: []byte(`{"secret": "canary-extra"}`)}},
		}},
	}
	upstream := &lineage.DAGRun{Conf: []byte(`{"passwd": "canary-upstream"}`)}
	run := &lineage.DAGRun{
		Conf:           []byte(`{"copy": "canary-conf", "auth": {"password": "canary-conf"}}`),
		Note:           "retried with canary-conf",
		ConsumedEvents: []lineage.AssetEvent{{Extra: []byte(`{"token": "canary-event"}`), Source: &lineage.TryRef{Run: upstream}}},
	}
	evidence := &lineage.Evidence{
		Fields: map[string]lineage.Field{
			"sql":        {Value: []byte(`"INSERT INTO t SELECT 'canary-param', 'canary-conf', 'string' FROM s"`)},
			"parameters": {Value: []byte(`{"email": "canary-bound", "n": 7}`)},
		},
		CallableSource: "def f():\n    key = 'canary-field'  # token=canary-comment\n    connect(password='canary-source')",
		Runtime:        &lineage.Runtime{Failure: &lineage.Failure{Message: "no x://u:canary-error@h", Stack: "canary-connection"}},
	}
	m.DAG(dag)
	m.Run(run)
	m.Evidence(evidence)

	all, err := json.Marshal([]any{dag, run, evidence})
	if err != nil || strings.Contains(string(all), "canary") {
		t.Errorf("%s %v", all, err)
	}
	for _, kept := range []string{`"id":"refresh_token"`, `INSERT INTO t SELECT '***', '***', 'string' FROM s`, `{"email":"***","n":"***"}`, `ftp://u:***@h/x`} {
		if !strings.Contains(string(all), kept) {
			t.Errorf("%s is not in %s", kept, all)
		}
	}
}

func TestPythonSourceKeepsItsCode(t *testing.T) {
	checkMarked(t, func(source string) string {
		evidence := lineage.Evidence{CallableSource: source}
		New(Options{}).Evidence(&evidence)
		return evidence.CallableSource
	},
		"password = Variable.get('db_password')\nconnect(password=password, user='etl')",
		"def f(token: str = '«abc»'):\n    '''It's password=«abc»'''\n    API_KEY: str = \"«abc»\"",
		`os.environ["DB_PASSWORD"] = "«abc»"`, `conf.set("fs.s3a.secret.key", "«abc»")`, `run(["x", "--password", "«abc»"])`,
		`headers = {"Authorization": f"«Bearer {t}»"}`, `print("invalid token", x, "y")`, `password = """«abc»"""`,
		`url = f"postgres://{user}:{password}@{host}/db"`,
	)
}

func TestMaskingLeavesSharedBytesAlone(t *testing.T) {
	shared := json.RawMessage(`{"password": "abc"}`)
	New(Options{}).Evidence(&lineage.Evidence{Fields: map[string]lineage.Field{"env": {Value: shared}}})
	if string(shared) != `{"password": "abc"}` {
		t.Errorf("got %s", shared)
	}
}

const benchmarkSQL = `INSERT INTO mart.daily_revenue (day, region, revenue)
SELECT o.created_at::date, c.region, sum(o.amount * r.rate) -- in euros
FROM raw.orders o JOIN raw.customers c ON c.id = o.customer_id
LEFT JOIN ref.rates r ON r.currency = o.currency AND r.day = '2026-01-01'
WHERE o.status IN ('paid', 'shipped') GROUP BY 1, 2;
`

func maskerWith(secrets int) *Masker {
	m := New(Options{})
	for i := range secrets {
		m.Add(fmt.Sprintf("%x-key", uint32(i)*2654435761))
	}
	return m
}

func BenchmarkEvidence(b *testing.B) {
	for _, secrets := range []int{10, 10_000} {
		for _, statements := range []int{3, 3000} {
			sql := quote(strings.Repeat(benchmarkSQL, statements))
			b.Run(fmt.Sprintf("secrets=%d/bytes=%d", secrets, len(sql)), func(b *testing.B) {
				m := maskerWith(secrets)
				evidence := lineage.Evidence{Fields: map[string]lineage.Field{
					"sql": {Value: []byte(sql)}, "conn_id": {Value: []byte(`"warehouse"`)}, "parameters": {Value: []byte(`null`)},
				}}
				b.SetBytes(int64(len(sql)))
				for b.Loop() {
					m.Evidence(&evidence)
				}
			})
		}
	}
}

// BenchmarkRepetitiveText shows that no clause makes the scan quadratic.
func BenchmarkRepetitiveText(b *testing.B) {
	m := maskerWith(10)
	for _, unit := range []string{
		"password=", "token={{", "password=$(", "a://b:", "'\\'", "identified by ", ".logon ", "credentials(", "curl -u", "sqlplus,a/",
		"-----BEGIN ", "hooks.slack.com/", "a-", "set password for ", "s3(", "[parameters: ", "password /*", "token: a ", `{"value":1,`, "password $a$ ",
	} {
		text := strings.Repeat(unit, 1<<20/len(unit))
		b.Run(unit, func(b *testing.B) {
			b.SetBytes(int64(2 * len(text)))
			for b.Loop() {
				m.Text(text)
				m.SQL(text)
			}
		})
	}
}
