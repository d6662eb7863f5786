package connections

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fernet/fernet-go"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/internal/mask"
	"github.com/ol-agent/ol-agent/lineage"
)

var (
	testKey  = strings.Repeat("A", 43) + "="
	otherKey = strings.Repeat("E", 43) + "="
)

// tables stands in for the database, to count reads and to fail.
type tables struct {
	connections []airflow.ConnectionRow
	variables   []airflow.VariableRow
	err         error
	reads       int
}

func (r *tables) Connections(context.Context) ([]airflow.ConnectionRow, error) {
	r.reads++
	return r.connections, r.err
}

func (r *tables) Variables(context.Context) ([]airflow.VariableRow, error) { return r.variables, nil }

func write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func withDefaults(options Options) Options {
	options.Masker = mask.New(mask.Options{})
	options.ReadFile = func(path string) (string, error) {
		text, err := os.ReadFile(path)
		return string(text), err
	}
	return options
}

func newStore(t testing.TB, options Options) *Store {
	t.Helper()
	store, err := New(withDefaults(options))
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func expectMasked(t *testing.T, store *Store, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if got := store.options.Masker.Text("a " + secret); got != "a ***" {
			t.Errorf("got %q", got)
		}
	}
}

func expectHost(t *testing.T, store *Store, id, want string) {
	t.Helper()
	if c, err := store.Get(t.Context(), id); c.Host != want || errors.Is(err, ErrUnknown) != (want == "") {
		t.Errorf("%s: got %+v, %v; want the host %q", id, c, err, want)
	}
}

func TestSourcesRankAsInAirflow(t *testing.T) {
	rows := &tables{}
	for _, id := range []string{"a", "b", "Mixed", "d"} {
		rows.connections = append(rows.connections, airflow.ConnectionRow{ID: id, Host: "table"})
	}
	store := newStore(t, Options{
		Command: func(_ context.Context, _, id string) (string, error) {
			return map[string]string{"a": "x://command"}[id], nil
		},
		ConnectionsFile: write(t, "c.env", "a=x://file\nb=x://file"),
		Env:             map[string]string{"AIRFLOW_CONN_A": "x://env", "AIRFLOW_CONN_B": "x://env", "AIRFLOW_CONN_MIXED": `{"host": "env"}`},
		Rows:            rows,
	})
	for id, want := range map[string]string{"a": "command", "b": "file", "Mixed": "env", "d": "table", "e": ""} {
		expectHost(t, store, id, want)
	}
	all, err := store.All(t.Context())
	var got []string
	for _, c := range all {
		got = append(got, c.ID+"="+c.Host)
	}
	if want := "[Mixed=env a=command b=file d=table]"; fmt.Sprint(got) != want || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestSecretsGoToTheMaskerAndNotIntoCoordinates(t *testing.T) {
	encrypted, _ := fernet.EncryptAndSign([]byte("canary-row1"), fernet.MustDecodeKeys(testKey)[0])
	store := newStore(t, Options{
		Env: map[string]string{
			"AIRFLOW_CONN_A":        `{"conn_type": "jdbc", "host": "jdbc:mysql://u:canary-host1@h/d?password=canary-host2", "password": "canary-pw1", "extra": {"private_key": "canary-key1", "odd": "canary-odd1", "database": "shop"}}`,
			"AIRFLOW_CONN_BROKEN":   "x://u:canary/broken1@h",
			"AIRFLOW_VAR_API_TOKEN": "canary-env1", "AIRFLOW_VAR_TARGET": "raw.orders1",
		},
		VariablesFile: write(t, "v.json", `{"settings": {"secret": "canary-file1"}}`),
		Rows:          &tables{variables: []airflow.VariableRow{{Key: "db_password", Value: string(encrypted), Encrypted: true}}},
		FernetKeys:    testKey,
	})
	c, err := store.Get(t.Context(), "a")
	if text, _ := json.Marshal(c); err != nil || strings.Contains(string(text), "canary") || c.Extra["database"] != "shop" {
		t.Errorf("got %s, %v", text, err)
	}
	expectMasked(t, store, "canary-host1", "canary-host2", "canary-pw1", "canary-key1", "canary-env1", "canary-file1", "canary-row1", "canary/broken1")
	if got := store.options.Masker.Text("raw.orders1"); got != "raw.orders1" {
		t.Errorf("an ordinary variable is masked: %s", got)
	}
	if _, err := store.Get(t.Context(), "broken"); !errors.Is(err, ErrUnknown) || !strings.Contains(err.Error(), "AIRFLOW_CONN_BROKEN") || strings.Contains(err.Error(), "canary") {
		t.Errorf("got %v", err)
	}
}

func TestWithoutTheKeyOnlyThePlainColumnsAreKnown(t *testing.T) {
	encrypted, _ := fernet.EncryptAndSign([]byte(`{"account": "acme"}`), fernet.MustDecodeKeys(testKey)[0])
	rows := &tables{connections: []airflow.ConnectionRow{{ID: "c", Host: "h", Extra: string(encrypted), ExtraEncrypted: true}}}
	for _, keys := range []string{"", otherKey} {
		store := newStore(t, Options{Rows: rows, FernetKeys: keys})
		if c, err := store.Get(t.Context(), "c"); err != nil || c.Host != "h" || !c.ExtraEncrypted || c.Extra != nil {
			t.Errorf("got %+v, %v", c, err)
		}
		if _, err := store.Full(t.Context(), "c"); err == nil || !strings.Contains(err.Error(), "fernet_key") {
			t.Errorf("got %v", err)
		}
	}
}

func TestTheTableIsReadAgainWhenOldOrSoonAfterAMiss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rows := &tables{connections: []airflow.ConnectionRow{{ID: "a", Host: "old"}}}
		store := newStore(t, Options{Rows: rows})
		for range 100 {
			expectHost(t, store, "a", "old")
			expectHost(t, store, "b", "")
		}
		if rows.reads != 1 {
			t.Errorf("%d reads", rows.reads)
		}
		rows.connections = append(rows.connections, airflow.ConnectionRow{ID: "b", Host: "made"})
		time.Sleep(missAge)
		expectHost(t, store, "b", "made")

		rows.connections = []airflow.ConnectionRow{{ID: "a", Host: "moved"}}
		expectHost(t, store, "a", "old")
		time.Sleep(DefaultMaxAge)
		expectHost(t, store, "a", "moved")

		rows.err = errors.New("permission denied")
		time.Sleep(DefaultMaxAge)
		expectHost(t, store, "a", "moved")
		if _, err := store.Get(t.Context(), "z"); !errors.Is(err, rows.err) {
			t.Errorf("got %v", err)
		}
	})
}

func TestTheCommandIsAskedOnceAndOutlivesAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked []string
		var outage error
		store := newStore(t, Options{Command: func(_ context.Context, kind, name string) (string, error) {
			asked = append(asked, kind+" "+name)
			return map[string]string{"a": "x://u:canary-a1@h", "b": "x://u:canary-b1@h", "api_token": "canary-v1"}[name], outage
		}})
		store.LearnSecrets(t.Context(), &lineage.DAG{Tasks: map[string]*lineage.Task{"t": {Fields: map[string]json.RawMessage{
			"conn_id": []byte(`"a"`), "sql": []byte(`"{{ conn.b.password }} {{ var.value.get(\"api_token\") }} {{ conn['a'].host }}"`),
		}}}})
		expectMasked(t, store, "canary-a1", "canary-b1", "canary-v1")
		for _, id := range []string{"none", "none", "--help", "a/../b", "a b"} {
			expectHost(t, store, id, "")
		}
		if len(asked) != 4 {
			t.Errorf("asked %q", asked)
		}
		outage = errors.New("sealed")
		time.Sleep(DefaultMaxAge)
		expectHost(t, store, "a", "h")
		if _, err := store.Get(t.Context(), "other"); !errors.Is(err, outage) {
			t.Errorf("got %v", err)
		}
		asked, outage = nil, context.DeadlineExceeded
		expectHost(t, store, "c", "")
		expectHost(t, store, "d", "")
		expectHost(t, store, "b", "h")
		if len(asked) != 1 {
			t.Errorf("a command that hangs was asked %q", asked)
		}
	})
}

func TestBadSettingsAreRefusedWithoutQuotingThem(t *testing.T) {
	for want, options := range map[string]Options{
		"not a Fernet key":   {FernetKeys: "canary"},
		"not a JSON object":  {ConnectionsFile: write(t, "c.json", `["canary"]`)},
		"not a YAML mapping": {ConnectionsFile: write(t, "c.yml", "canary")},
		"line 2":             {ConnectionsFile: write(t, "c.env", "a=x://\ncanary")},
		"ends in .json":      {ConnectionsFile: write(t, "c.txt", "canary")},
		"no such file":       {VariablesFile: filepath.Join(t.TempDir(), "v.json")},
	} {
		if _, err := New(withDefaults(options)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "canary") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func BenchmarkRefresh(b *testing.B) {
	key := fernet.MustDecodeKeys(testKey)[0]
	for _, size := range []int{1000, 10_000} {
		rows := &tables{}
		for i := range size {
			secret, _ := fernet.EncryptAndSign(fmt.Appendf(nil, `{"account": "a%d", "token": "t-%d-x"}`, i, i), key)
			rows.connections = append(rows.connections, airflow.ConnectionRow{ID: fmt.Sprint(i), Extra: string(secret), ExtraEncrypted: true})
		}
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			store := newStore(b, Options{Rows: rows, FernetKeys: testKey})
			for b.Loop() {
				if err := store.Refresh(b.Context()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
