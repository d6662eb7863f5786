package catalog

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ol-agent/ol-agent/e2e/testenv"
	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/naming"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func loginOf(t testing.TB, connType, address string) Login {
	u, err := url.Parse(address)
	must(t, err)
	port, _ := strconv.Atoi(u.Port())
	password, _ := u.User.Password()
	conn := lineage.Connection{ID: "w", Type: connType, Host: u.Hostname(), Port: port, Schema: strings.TrimPrefix(u.Path, "/")}
	return Login{Connection: conn, User: u.User.Username(), Password: password}
}

// open returns the catalog of the connection "w", which tasks use as task.
func open(t testing.TB, task, agent Login) *Catalog {
	c := New(Options{
		Logins: map[string]string{"w": "reader"}, Timeout: time.Minute, TTL: time.Hour, MaxAge: time.Hour,
		Find: func(_ context.Context, id string) (Login, error) {
			return map[string]Login{"w": task, "reader": agent}[id], nil
		},
	})
	t.Cleanup(c.Close)
	return c
}

func want(database, schema, name string) Want {
	return Want{Table: naming.TableRef{Database: database, Schema: schema, Name: name}, At: time.Now()}
}

func checkTables(t testing.TB, c *Catalog, wants []Want, expected ...string) {
	t.Helper()
	answers, err := c.Describe(t.Context(), "w", wants)
	must(t, err)
	var got []string
	for _, answer := range answers {
		line := answer.Schema + "." + answer.Name + ":"
		for _, column := range answer.Columns {
			line += " " + column.Name + "/" + column.Type
		}
		got = append(got, line)
	}
	if diff := cmp.Diff(expected, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestPostgres(t *testing.T) {
	address := testenv.Postgres(t)
	testenv.Exec(t, address, `
		CREATE ROLE loader; CREATE ROLE plain; CREATE ROLE peek LOGIN PASSWORD 'p@ss /';
		CREATE SCHEMA loader AUTHORIZATION loader; CREATE SCHEMA "Raw" AUTHORIZATION loader; CREATE SCHEMA closed;
		ALTER ROLE loader SET search_path = closed, "$user", "Raw"; ALTER ROLE peek SET search_path = closed;
		CREATE DOMAIN cents AS bigint;
		CREATE TABLE "Raw".orders (gone int, id int, "Amount" cents, tags text[]); ALTER TABLE "Raw".orders DROP gone;
		CREATE TABLE closed.orders (secret int); CREATE TABLE public.orders (open bool);
		CREATE MATERIALIZED VIEW public."it's; --" AS SELECT 1 AS one`)
	task := loginOf(t, "postgres", address)
	agent, db := task, task.Schema
	agent.User, agent.Password = "peek", "p@ss /"
	const orders = "Raw.orders: id/int4 Amount/int8 tags/_text"

	t.Run("a reader without grants follows the task's search path", func(t *testing.T) {
		task.User = "loader"
		checkTables(t, open(t, task, agent),
			[]Want{want(db, "", "orders"), want(db, "", "new"), want(db, "public", "it's; --"), want(db, "raw", "orders")},
			orders, "loader.new:", "public.it's; --: one/int4", "raw.orders:")
	})
	t.Run("the reader's own search path does not count", func(t *testing.T) {
		task.User = "plain"
		checkTables(t, open(t, task, agent), []Want{want(db, "", "orders")}, "public.orders: open/bool")
	})
	t.Run("the connection's search path wins", func(t *testing.T) {
		task := task
		task.User, task.Extra = "loader", map[string]string{"search_path": `public,"Raw"`}
		checkTables(t, open(t, task, agent), []Want{want(db, "", "orders")}, "public.orders: open/bool")
	})
	t.Run("a missing database leaves the others", func(t *testing.T) {
		checkTables(t, open(t, task, agent), []Want{want("nope", "s", "t"), want(db, "Raw", "orders")}, "s.t:", orders)
	})
	t.Run("more tables than one query takes", func(t *testing.T) {
		var wants []Want
		var expected []string
		for i := range 2 * batchSize {
			wants, expected = append(wants, want(db, "s", fmt.Sprint(i))), append(expected, fmt.Sprint("s.", i, ":"))
		}
		checkTables(t, open(t, task, agent), append(wants, want(db, "Raw", "orders")), append(expected, orders)...)
	})
	t.Run("a wrong password is named and not shown", func(t *testing.T) {
		agent := agent
		agent.Password = "hunter2"
		_, err := open(t, task, agent).Describe(t.Context(), "w", []Want{want(db, "s", "t")})
		if err == nil || !strings.Contains(err.Error(), "password authentication failed") || strings.Contains(err.Error(), "hunter2") {
			t.Error(err)
		}
	})
}

func TestCacheFollowsDDL(t *testing.T) {
	address := testenv.Postgres(t)
	testenv.Exec(t, address, "CREATE TABLE t (a int)")
	login := loginOf(t, "postgres", address)
	c, earlier := open(t, login, login), want(login.Schema, "", "t")
	checkTables(t, c, []Want{earlier}, "public.t: a/int4")

	testenv.Exec(t, address, "ALTER TABLE t ADD b int")
	checkTables(t, c, []Want{earlier}, "public.t: a/int4")
	ddl := want(login.Schema, "public", "t")
	ddl.Redefined = true
	checkTables(t, c, []Want{ddl}, "public.t: a/int4 b/int4")
	checkTables(t, c, []Want{want(login.Schema, "", "t"), earlier}, "public.t: a/int4 b/int4", "public.t:")

	testenv.Exec(t, address, "ALTER TABLE t DROP a")
	c.options.TTL = 0
	checkTables(t, c, []Want{want(login.Schema, "", "t")}, "public.t: b/int4")
}

func TestSilentWarehouseCostsOneTimeout(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	var logins atomic.Int64
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			logins.Add(1)
			defer conn.Close()
		}
	}()
	up := loginOf(t, "postgres", testenv.Postgres(t))
	down := up
	down.Port, down.Settings = listener.Addr().(*net.TCPAddr).Port, map[string]any{"sslmode": "disable"}
	var current atomic.Pointer[Login]
	current.Store(&down)
	c := open(t, up, up)
	c.options.Timeout = time.Second
	c.options.Find = func(context.Context, string) (Login, error) { return *current.Load(), nil }
	describe := func() error {
		_, err := c.Describe(t.Context(), "w", []Want{want(up.Schema, "s", "t")})
		return err
	}

	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for range 50 {
				if describe() == nil {
					t.Error("a silent warehouse gave no error")
				}
			}
		})
	}
	callers.Wait()
	if logins.Load() != 1 {
		t.Errorf("%d logins were tried", logins.Load())
	}

	current.Store(&up)
	testenv.Eventually(t, 30*time.Second, func() error {
		if failed := c.warehouses["w"].failure.Load(); failed != nil {
			c.warehouses["w"].failure.CompareAndSwap(failed, &failure{failed.err, time.Now().Add(-retryPause)})
		}
		return describe()
	})
}

func TestWarehouseWithoutReaderIsNamed(t *testing.T) {
	login := Login{Connection: lineage.Connection{Type: "sqlite", Host: "/a.db"}}
	if _, err := open(t, login, login).Describe(t.Context(), "w", []Want{want("", "s", "t")}); err == nil || !strings.Contains(err.Error(), "no catalog of sqlite") {
		t.Error(err)
	}
}
