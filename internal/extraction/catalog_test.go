package extraction

import (
	"context"
	"net/url"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ol-agent/ol-agent/e2e/testenv"
	"github.com/ol-agent/ol-agent/internal/catalog"
	"github.com/ol-agent/ol-agent/lineage"
)

// withCatalog reads the catalog of the connection "pg" from another server, as
// from a replica, and counts the reads.
func withCatalog(t *testing.T, port int, database string, reads *atomic.Int64) *Extractor {
	conn := lineage.Connection{Type: "postgres", Host: "db", Schema: database}
	return newExtractor(t, func(o *Options) {
		o.Connections = connectionList{"pg": conn, "other": conn}
		o.Catalog = catalog.New(catalog.Options{
			Logins: map[string]string{"pg": "replica"}, Timeout: time.Minute, TTL: time.Hour, MaxAge: time.Hour,
			Find: func(_ context.Context, id string) (catalog.Login, error) {
				login := catalog.Login{Connection: conn, User: "postgres"}
				if id == "replica" {
					reads.Add(1)
					login.Host, login.Port, login.Password = "127.0.0.1", port, testenv.PostgresPassword
				}
				return login, nil
			},
		})
	})
}

func TestCatalogCompletesColumnsAndNames(t *testing.T) {
	address := testenv.Postgres(t)
	u, err := url.Parse(address)
	must(t, err)
	port, _ := strconv.Atoi(u.Port())
	db := u.Path[1:]
	testenv.Exec(t, address, `CREATE SCHEMA raw; ALTER DATABASE `+db+` SET search_path = public, raw;
		CREATE TABLE raw.a (id int, x int); CREATE TABLE raw.b (key int, y int); CREATE TABLE t (one int, two int)`)
	var reads atomic.Int64
	e := withCatalog(t, port, db, &reads)
	a, b, target := "< "+pg+" "+db+".raw.a", "< "+pg+" "+db+".raw.b", "> "+pg+" "+db+".public.t"

	star, bare := sqlTry("INSERT INTO t SELECT * FROM a"), sqlTry("INSERT INTO t SELECT x, y FROM a JOIN b ON id = key")
	for range 2 {
		extract(t, e, startOf(star), star, bare)
		checkSummary(t, star, a, target, "one = "+db+".raw.a.id", "two = "+db+".raw.a.x")
		checkSummary(t, bare, a, b, target, "one = "+db+".raw.a.x", "two = "+db+".raw.b.y")
		check(t, star.Lineage.Inputs[0].Schema, []lineage.Column{{Name: "id", Type: "int4"}, {Name: "x", Type: "int4"}})
		check(t, reads.Load(), int64(1))
	}

	t.Run("DDL is followed at its end", func(t *testing.T) {
		end := sqlTry("ALTER TABLE t ADD three int")
		extract(t, e, startOf(end))
		testenv.Exec(t, address, "ALTER TABLE t ADD three int")
		extract(t, e, end)
		check(t, []int{len(end.Lineage.Outputs[0].Schema), int(reads.Load())}, []int{3, 2})
	})
	t.Run("an old try, another connection and another search path get no columns", func(t *testing.T) {
		old, other := sqlTry("SELECT 1 FROM raw.a"), try("SqlSensor", map[string]any{"conn_id": "other", "sql": "SELECT 1 FROM raw.a"})
		old.Time = time.Now().AddDate(0, -1, 0)
		elsewhere := try("SqlSensor", map[string]any{"conn_id": "pg", "sql": "SELECT 1 FROM a", "hook_params": map[string]any{"options": "-c search_path=raw,x"}})
		extract(t, e, old, other, elsewhere)
		for _, report := range []*lineage.Report{old, other, elsewhere} {
			checkSummary(t, report, a)
			check(t, report.Lineage.Inputs[0].Schema, []lineage.Column(nil))
		}
	})
}

func TestTablesOutliveTheirWarehouse(t *testing.T) {
	var reads atomic.Int64
	e := withCatalog(t, testenv.FreePort(t), "shop", &reads)
	for range 3 {
		report := sqlTry("DELETE FROM t")
		extract(t, e, report)
		checkSummary(t, report, "> "+pg+" shop.public.t", "! catalog_unavailable")
	}
	check(t, reads.Load(), int64(1))
}
