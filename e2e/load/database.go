// Package load makes large and busy metadata databases for the fault suite and
// the benchmarks. Airflow itself creates the schema, and every row is a copy of
// one that Airflow wrote, with other ids, times and SQL.
package load

import (
	"cmp"
	"database/sql"
	_ "embed"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/ol-agent/ol-agent/e2e/recording"
	"github.com/ol-agent/ol-agent/e2e/testenv"
)

//go:embed functions.sql
var functions string

// Database holds DAGs d1, d2… whose tasks are t1, t2…, each a SQL operator with
// about 1 KB of SQL that differs from run to run.
type Database struct {
	*sql.DB
	// URL is the owner's, and ReaderURL that of a role that has only SELECT.
	URL, ReaderURL string
	DAGs, Tasks    int

	columns map[string][]string
	runs    int
}

// seeds selects the rows to copy from the recording.
var seeds = map[string]string{
	"dag_bundle":     "1 = 1",
	"dag":            "dag_id = 'daily_orders'",
	"dag_version":    "dag_id = 'daily_orders'",
	"serialized_dag": "dag_id = 'daily_orders'",
	"dag_run":        "dag_id = 'daily_orders'",
	"task_instance":  "dag_id = 'daily_orders'",
	"rtif_v2":        "task_instance_id IN (SELECT id FROM task_instance WHERE dag_id = 'daily_orders')",
	"connection":     "conn_id = 'postgres_default'",
}

// templating keeps tests from copying a template that another is making or copying.
var templating sync.Mutex

// New makes a database with no runs yet.
func New(t testing.TB, server *testenv.PostgresServer, dags, tasks int) *Database {
	t.Helper()
	templating.Lock()
	defer templating.Unlock()
	var made bool
	must(t, testenv.Open(t, server.URL("postgres")).QueryRow("SELECT EXISTS (SELECT FROM pg_database WHERE datname = 'load_template')").Scan(&made))
	if !made {
		makeTemplate(t, server)
	}
	d := &Database{URL: server.NewDatabase(t), DAGs: dags, Tasks: tasks, columns: map[string][]string{}}
	reader, err := url.Parse(d.URL)
	must(t, err)
	name := reader.Path[1:]
	testenv.Exec(t, server.URL("postgres"), "DROP DATABASE "+name)
	testenv.Exec(t, server.URL("postgres"), "CREATE DATABASE "+name+" TEMPLATE load_template")
	reader.User = url.UserPassword("ol_agent", testenv.ReaderPassword)
	d.DB, d.ReaderURL = testenv.Open(t, d.URL), reader.String()
	d.SetMaxIdleConns(20)
	for table := range seeds {
		var names string
		must(t, d.QueryRow(`SELECT string_agg(quote_ident(column_name), ',') FROM information_schema.columns
			WHERE table_schema = 'seed' AND table_name = $1`, table).Scan(&names))
		d.columns[table] = strings.Split(names, ",")
	}
	each := fmt.Sprintf(", generate_series(1, %d) n", dags)
	named := map[string]string{"dag_id": "'d' || n"}
	d.Do(t, d.clone("dag_bundle", "", nil))
	d.Do(t, d.clone("connection", "", nil))
	d.Do(t, d.clone("dag", each, named))
	d.Do(t, d.clone("dag_version", each, map[string]string{"dag_id": "'d' || n", "id": "seed.version('d' || n)"}))
	d.Do(t, d.clone("serialized_dag", each, map[string]string{
		"dag_id": "'d' || n", "id": "gen_random_uuid()", "dag_version_id": "seed.version('d' || n)", "dag_hash": "md5(n::text)",
		"data": fmt.Sprintf("seed.definition(s.data, 'd' || n, %d)", tasks),
	}))
	return d
}

func makeTemplate(t testing.TB, server *testenv.PostgresServer) {
	address := server.NamedDatabase(t, "load_template")
	grants, err := os.ReadFile(testenv.Root(t, "e2e", "stack", "reader.sql"))
	must(t, err)
	db := testenv.Open(t, address)
	defer db.Close()
	_, err = db.Exec(string(grants))
	must(t, err)
	migrate := exec.Command(filepath.Join(filepath.Dir(testenv.Python(t, "airflow")), "airflow"), "db", "migrate")
	migrate.Env = []string{"AIRFLOW_HOME=" + t.TempDir(), "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=" + strings.Replace(address, ":", "+psycopg2:", 1)}
	testenv.Run(t, migrate)
	_, err = db.Exec(functions)
	must(t, err)

	recorded := testenv.OpenSQLite(t, recording.Open(t, "3.4").DatabaseURL)
	for table, filter := range seeds {
		var pairs string
		must(t, recorded.QueryRow(`SELECT group_concat('''' || name || ''', ' || iif(type = 'BLOB', '''\x'' || hex("' || name || '")',
			iif(type = 'JSON', 'json("' || name || '")', '"' || name || '"'))) FROM pragma_table_info(?)`, table).Scan(&pairs))
		var row string
		must(t, recorded.QueryRow(fmt.Sprintf("SELECT json_object(%s) FROM %s WHERE %s LIMIT 1", pairs, table, filter)).Scan(&row))
		_, err = db.Exec(fmt.Sprintf("CREATE TABLE seed.%[1]s (LIKE %[1]s)", table))
		must(t, err)
		_, err = db.Exec(fmt.Sprintf("INSERT INTO seed.%[1]s SELECT * FROM json_populate_record(NULL::seed.%[1]s, $1::text::json)", table), row)
		must(t, err)
	}
	_, err = db.Exec("UPDATE seed.serialized_dag SET data_compressed = NULL; ANALYZE")
	must(t, err)
}

// clone spells an INSERT of a table's seed row s, once for each row of a join.
func (d *Database) clone(table, join string, changes map[string]string) string {
	var values []string
	for _, column := range d.columns[table] {
		values = append(values, cmp.Or(changes[column], "s."+column))
	}
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM seed.%s s %s ON CONFLICT DO NOTHING",
		table, strings.Join(d.columns[table], ", "), strings.Join(values, ", "), table, join)
}

// Do runs a statement.
func (d *Database) Do(t testing.TB, statement string, args ...any) {
	t.Helper()
	_, err := d.Exec(statement, args...)
	must(t, err)
}

// runColumns and tryColumns set what differs between copies, given the relation
// r or i with the same names.
var (
	runColumns = map[string]string{
		"id": "nextval('dag_run_id_seq')", "dag_id": "r.dag_id", "run_id": "r.run_id", "state": "r.state",
		"logical_date": "r.logical_date", "run_after": "r.logical_date",
		"data_interval_start": "r.logical_date", "data_interval_end": "r.logical_date",
		"queued_at": "r.began", "start_date": "r.began", "end_date": "r.ended", "updated_at": "COALESCE(r.ended, r.began)",
		"created_dag_version_id": "seed.version(r.dag_id)", "creating_job_id": "NULL::int", "log_template_id": "(SELECT MAX(id) FROM log_template)",
	}
	tryColumns = map[string]string{
		"id":     "seed.try(i.dag_id, i.run_id, i.task_id, i.map_index, i.number)",
		"dag_id": "i.dag_id", "run_id": "i.run_id", "task_id": "i.task_id", "task_display_name": "i.task_id", "region_index": "i.map_index",
		"try_number": "i.number", "max_tries": "1", "state": "i.state", "dag_version_id": "seed.version(i.dag_id)",
		"queued_dttm": "i.began", "start_date": "i.began", "end_date": "i.ended", "last_heartbeat_at": "i.began",
		"updated_at": "COALESCE(i.ended, i.began, now())", "duration": "extract(epoch FROM i.ended - i.began)",
	}
	renderedColumns = map[string]string{
		"id": "i.id", "task_instance_id": "i.id",
		"rendered_fields": "jsonb_set(s.rendered_fields::jsonb, '{sql}', to_jsonb(seed.sql(i.dag_id, i.task_id, i.run_id)))::json",
	}
)

// History describes finished runs to add.
type History struct {
	Runs int
	// Mapped is the number of instances of each task, if it is mapped.
	Mapped int
	// Bare leaves the rendered fields out, as Airflow's pruning does.
	Bare bool
}

// Add adds runs that succeeded, to each DAG in turn, a minute apart.
func (d *Database) Add(t testing.TB, history History) {
	t.Helper()
	var last int64
	must(t, d.QueryRow("SELECT COALESCE(MAX(id), 0) FROM dag_run").Scan(&last))
	tx, err := d.Begin()
	must(t, err)
	defer tx.Rollback()
	statements := []string{
		// The copies keep their keys by construction, and checking them takes most of the time.
		"SET LOCAL session_replication_role = replica",
		d.clone("dag_run", fmt.Sprintf(`, (SELECT 'd' || 1 + n %% %d AS dag_id, 'past_' || n AS run_id, 'success' AS state, at AS logical_date,
			at AS began, at + '50 s' AS ended FROM generate_series(%d, %d) n, LATERAL (SELECT timestamptz '2020-01-01Z' + n * interval '1 min' AS at) m
			ORDER BY n) r`, d.DAGs, d.runs, d.runs+history.Runs-1), runColumns),
		d.clone("task_instance", fmt.Sprintf(`, (SELECT dag_id, run_id, 't' || n AS task_id, map_index, 1 AS number, 'success' AS state,
			start_date + n %% 10 * interval '4 s' AS began, start_date + n %% 10 * interval '4 s' + '3 s' AS ended
			FROM dag_run, generate_series(1, %d) n, generate_series(%d, %d) map_index WHERE id > %d ORDER BY id) i`,
			d.Tasks, min(history.Mapped-1, 0), history.Mapped-1, last), tryColumns),
	}
	if !history.Bare {
		statements = append(statements, d.clone("rtif_v2", fmt.Sprintf(`, task_instance i JOIN dag_run r USING (dag_id, run_id) WHERE r.id > %d`, last), renderedColumns))
	}
	if history.Runs*d.Tasks >= 100_000 {
		// Building an index anew is quicker than growing it.
		var drop, create string
		must(t, tx.QueryRow(`SELECT string_agg('DROP INDEX ' || indexname, '; '), string_agg(indexdef, '; ') FROM pg_indexes
			WHERE schemaname = 'public' AND tablename = 'task_instance' AND indexdef NOT LIKE '%UNIQUE%'`).Scan(&drop, &create))
		statements = append(append([]string{drop}, statements...), create)
	}
	for _, statement := range statements {
		_, err := tx.Exec(statement)
		must(t, err)
	}
	must(t, tx.Commit())
	d.runs += history.Runs
	d.Do(t, "VACUUM ANALYZE dag_run, task_instance, rtif_v2")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
