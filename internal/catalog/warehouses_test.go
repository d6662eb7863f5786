package catalog

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/youmark/pkcs8"

	"github.com/ol-agent/ol-agent/e2e/testenv"
	"github.com/ol-agent/ol-agent/lineage"
)

func TestMySQL(t *testing.T) {
	testenv.Long(t)
	ownerURL, readerURL := testenv.MySQL(t, "lower-case-table-names=0")
	owner, agent := loginOf(t, "mysql", ownerURL), loginOf(t, "mysql", readerURL)
	db, err := sql.Open("mysql", fmt.Sprintf("%s:%s@tcp(%s:%d)/airflow?multiStatements=true", owner.User, owner.Password, owner.Host, owner.Port))
	must(t, err)
	defer db.Close()
	_, err = db.Exec("CREATE TABLE Orders (id int, Note varchar(9)); CREATE TABLE orders (z date); CREATE VIEW `it's \\` AS SELECT id FROM Orders")
	must(t, err)
	checkTables(t, open(t, owner, agent),
		[]Want{want("", "airflow", "Orders"), want("", "airflow", "orders"), want("", "airflow", `it's \`), want("", "other", "t")},
		"airflow.Orders: id/int Note/varchar(9)", "airflow.orders: z/date", `airflow.it's \: id/int`, "other.t:")
}

func TestTrino(t *testing.T) {
	testenv.Long(t)
	prefix, dir, port := testenv.Tool(t, "trino"), t.TempDir(), testenv.FreePort(t)
	home, _ := filepath.Glob(filepath.Join(prefix, "*", "trino-server*", "plugin", "tpch"))
	if len(home) == 0 {
		t.Fatal("no Trino in ", prefix)
	}
	must(t, os.MkdirAll(filepath.Join(dir, "etc", "catalog"), 0o755))
	must(t, os.MkdirAll(filepath.Join(dir, "plugin"), 0o755))
	must(t, os.Symlink(home[0], filepath.Join(dir, "plugin", "tpch")))
	must(t, os.WriteFile(filepath.Join(dir, "etc", "catalog", "tpch.properties"), []byte("connector.name=tpch\n"), 0o644))
	server := exec.Command(filepath.Join(prefix, "bin", "java"), "-Xmx1G", "-XX:TieredStopAtLevel=1", "-Djdk.attach.allowAttachSelf=true",
		"-Dnode.environment=test", "-Dnode.bind-ip=127.0.0.1", "-Dnode.internal-address=127.0.0.1", fmt.Sprint("-Dhttp-server.http.port=", port),
		fmt.Sprint("-Ddiscovery.uri=http://127.0.0.1:", port), "-cp", filepath.Join(home[0], "..", "..", "lib", "*"), "io.trino.server.TrinoServer")
	server.Dir = dir
	process := testenv.Start(t, server)
	process.Await(t, 10*time.Minute, func() error {
		if !strings.Contains(process.Log(), "SERVER STARTED") {
			return errors.New("not started")
		}
		return nil
	})
	login := Login{Connection: lineage.Connection{Type: "trino", Host: "127.0.0.1", Port: port, Extra: map[string]string{"catalog": "tpch"}}}
	c := open(t, login, login)
	c.options.Timeout = 5 * time.Minute
	checkTables(t, c, []Want{want("tpch", "tiny", "region"), want("tpch", "tiny", "it's"), want(`no"pe`, "s", "t")},
		"tiny.region: regionkey/bigint name/varchar(25) comment/varchar(152)", "tiny.it's:", "s.t:")
}

func TestTrinoSendsNoPasswordInTheClear(t *testing.T) {
	login := Login{Connection: lineage.Connection{Type: "trino", Host: "127.0.0.1"}, Password: "p"}
	if _, err := openTrino(logins{login, login}); err == nil {
		t.Error("the login was accepted")
	}
}

// standIn points a reader at a local server, since Snowflake and BigQuery cannot run here.
func standIn(t *testing.T, c *Catalog, handler http.HandlerFunc) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	session := &c.warehouses["w"].session
	must(t, session.open(t.Context(), c.options, "w"))
	switch reader := session.reader.(type) {
	case *snowflake:
		reader.base = server.URL
	case *bigQuery:
		reader.base = server.URL
	}
}

func newKey(t *testing.T, passphrase []byte) (*rsa.PrivateKey, string) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	der, err := pkcs8.MarshalPrivateKey(key, passphrase, nil)
	must(t, err)
	block := &pem.Block{Type: "PRIVATE KEY", Bytes: der}
	if passphrase != nil {
		block.Type = "ENCRYPTED PRIVATE KEY"
	}
	return key, string(pem.EncodeToMemory(block))
}

func TestSnowflakeStandIn(t *testing.T) {
	key, text := newKey(t, []byte("phrase"))
	login := Login{
		Connection: lineage.Connection{Type: "snowflake", Extra: map[string]string{"account": "xy1.eu-west-1", "database": "shop"}},
		User:       "etl", Password: "phrase",
		Settings: map[string]any{"account": "xy1.eu-west-1", "extra__snowflake__warehouse": "wh", "private_key_content": base64.StdEncoding.EncodeToString([]byte(text))},
	}
	c := open(t, login, login)
	var calls atomic.Int64
	standIn(t, c, func(w http.ResponseWriter, r *http.Request) {
		parts := strings.Split(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), ".")
		claims, _ := base64.RawURLEncoding.DecodeString(parts[1])
		signature, _ := base64.RawURLEncoding.DecodeString(parts[2])
		digest := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
		if rsa.VerifyPKCS1v15(&key.PublicKey, crypto.SHA256, digest[:], signature) != nil || !strings.Contains(string(claims), `"iss":"XY1.ETL.SHA256:`) {
			t.Errorf("bad token with %s", claims)
		}
		switch body, _ := io.ReadAll(r.Body); {
		case calls.Add(1) == 1:
			w.WriteHeader(http.StatusTooManyRequests)
		case r.Method == http.MethodPost:
			for _, part := range []string{`\"SHOP\".INFORMATION_SCHEMA.COLUMNS`, `"2":{"type":"TEXT","value":"IT'S"}`, `"warehouse":"WH"`} {
				if !strings.Contains(string(body), part) {
					t.Errorf("%s lacks %s", body, part)
				}
			}
			w.WriteHeader(http.StatusAccepted)
			fmt.Fprint(w, `{"statementHandle":"h"}`)
		case r.RequestURI == "/api/v2/statements/h":
			fmt.Fprint(w, `{"resultSetMetaData":{"partitionInfo":[{},{}]},"data":[["RAW","IT'S","ID","NUMBER"]]}`)
		case r.RequestURI == "/api/v2/statements/h?partition=1":
			fmt.Fprint(w, `{"data":[["RAW","IT'S","NOTE","TEXT"]]}`)
		}
	})
	checkTables(t, c, []Want{want("SHOP", "RAW", "IT'S")}, "RAW.IT'S: ID/NUMBER NOTE/TEXT")
}

func TestBigQueryStandIn(t *testing.T) {
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"access_token":"token","expires_in":3600}`)
	}))
	defer tokens.Close()
	_, text := newKey(t, nil)
	keyFile, err := json.Marshal(map[string]string{"type": "service_account", "private_key": text, "token_uri": tokens.URL})
	must(t, err)
	login := Login{Connection: lineage.Connection{Type: "google_cloud_platform"}, Settings: map[string]any{"keyfile_dict": string(keyFile)}}
	c := open(t, login, login)
	standIn(t, c, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer token" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if r.URL.EscapedPath() != "/bigquery/v2/projects/p/datasets/d/tables/a%2Fb" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, `{"schema":{"fields":[{"name":"id","type":"INTEGER","mode":"NULLABLE"}]}}`)
	})
	checkTables(t, c, []Want{want("p", "d", "a/b"), want("p", "d", "gone")}, "d.a/b: id/INTEGER", "d.gone:")
}
