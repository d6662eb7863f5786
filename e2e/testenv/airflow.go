package testenv

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// ReaderPassword is the password of the SELECT-only role in e2e/stack/reader.sql.
const ReaderPassword = "pg-reader-s3cret"

// airflowPatience bounds every wait on Airflow. It is generous, for busy machines.
const airflowPatience = 15 * time.Minute

// AirflowOptions chooses an Airflow. The zero value is the newest version on
// PostgreSQL, with no DAGs and with the OpenLineage provider off.
type AirflowOptions struct {
	// Env names the lock file in e2e/locks, and so the version.
	Env string
	// DatabaseURL is the SQLAlchemy URL of the metadata database, empty or of an
	// earlier Airflow. The default is a new database on Postgres.
	DatabaseURL string
	// Postgres holds the warehouse too. The default is the shared server.
	Postgres *PostgresServer
	// Warehouse names the warehouse's database. The default is a new name.
	Warehouse string
	// Schema puts the default database's tables in another schema than public.
	Schema string
	// DAGs and Plugins are files, or folders whose contents are copied.
	DAGs, Plugins []string
	// Provider has the OpenLineage provider write to ProviderEvents.
	Provider bool
	// Companion installs the package in companion/.
	Companion bool
	// Listener records every listener callback in ListenerEvents.
	Listener bool
	// Triggerer starts the component that deferred tasks need.
	Triggerer bool
	// APIOnly starts nothing but the API, over a database that has a history.
	APIOnly bool
	// Settings go into airflow.cfg, by "section.key".
	Settings map[string]string
	// Environ holds NAME=value for every component. Little else is inherited.
	Environ []string
	// Prepare runs once the API answers and before any task can, for example to
	// add connections or to start an agent.
	Prepare func(*AirflowServer)
}

// AirflowServer is a real Airflow with the LocalExecutor. Its connection
// postgres_default leads to a warehouse seeded by e2e/stack/warehouse.sql.
type AirflowServer struct {
	// Home is AIRFLOW_HOME, which holds airflow.cfg, dags, plugins and logs.
	Home string
	// URL is the base of the REST API.
	URL string
	// Version is Airflow's, such as 3.4.1.
	Version string
	// DatabaseURL is the owner's. ReaderURL is for a role that has only SELECT,
	// and is empty for a database that the options supplied.
	DatabaseURL, ReaderURL string
	WarehouseURL           string
	// Logs is the folder of task logs; the other two are files of JSON lines.
	Logs, ProviderEvents, ListenerEvents string

	options       AirflowOptions
	bin           string
	authorization string
	components    map[string]*Process
}

// Airflow starts Airflow, waits until its API answers, and stops it when
// the test ends.
func Airflow(t testing.TB, options AirflowOptions) *AirflowServer {
	t.Helper()
	options.Env = cmp.Or(options.Env, "airflow")
	bin := filepath.Dir(Python(t, options.Env))
	if options.Postgres == nil {
		options.Postgres = SharedPostgres(t)
	}
	home, err := scratchDir("airflow")
	must(t, err)
	a := &AirflowServer{
		Home:           home,
		Version:        lockedAirflowVersion(t, options.Env),
		DatabaseURL:    options.DatabaseURL,
		WarehouseURL:   options.Postgres.NamedDatabase(t, options.Warehouse),
		Logs:           filepath.Join(home, "logs"),
		ProviderEvents: filepath.Join(home, "provider.jsonl"),
		ListenerEvents: filepath.Join(home, "listener.jsonl"),
		options:        options,
		bin:            bin,
		components:     map[string]*Process{},
	}
	Exec(t, a.WarehouseURL, stackFile(t, "warehouse.sql"))
	if options.Listener {
		options.Plugins = append(slices.Clone(options.Plugins), Root(t, "e2e", "stack", "plugins"))
	}
	if options.Companion {
		a.options.Environ = append(slices.Clone(options.Environ), "PYTHONPATH="+Companion(t))
	}
	copyInto(t, filepath.Join(home, "dags"), options.DAGs)
	copyInto(t, filepath.Join(home, "plugins"), options.Plugins)
	if a.DatabaseURL == "" {
		a.createDatabase(t)
	}
	port := FreePort(t)
	a.URL = fmt.Sprintf("http://127.0.0.1:%d", port)
	a.writeConfig(t, port)
	Run(t, a.Command("db", "migrate"))

	t.Cleanup(func() { a.stop(t) })
	if options.APIOnly {
		a.startAPI(t)
		return a
	}
	// Airflow 2's scheduler parses the DAGs itself.
	if a.AtLeast(3, 0) {
		a.startComponent(t, "dag-processor")
	}
	a.startAPI(t)
	a.addWarehouseConnection(t)
	if options.Prepare != nil {
		options.Prepare(a)
	}
	a.startComponent(t, "scheduler", "--skip-serve-logs")
	if options.Triggerer {
		a.startComponent(t, "triggerer", "--skip-serve-logs")
	}
	return a
}

func lockedAirflowVersion(t testing.TB, env string) string {
	t.Helper()
	for line := range strings.Lines(readFile(t, Root(t, "e2e", "locks", env+".txt"))) {
		if version, ok := strings.CutPrefix(line, "apache-airflow=="); ok {
			return strings.TrimSpace(version)
		}
	}
	t.Fatalf("e2e/locks/%s.txt does not pin apache-airflow", env)
	return ""
}

// AtLeast reports whether Airflow's version is major.minor or later.
func (a *AirflowServer) AtLeast(major, minor int) bool {
	version := make([]int, 2)
	_, _ = fmt.Sscanf(a.Version, "%d.%d", &version[0], &version[1]) // A lock file's pin always scans.
	return slices.Compare(version, []int{major, minor}) >= 0
}

// Environment returns the folder of Airflow's virtual environment.
func (a *AirflowServer) Environment() string { return filepath.Dir(a.bin) }

func (a *AirflowServer) createDatabase(t testing.TB) {
	t.Helper()
	a.DatabaseURL = a.options.Postgres.NewDatabase(t)
	schema := cmp.Or(a.options.Schema, "public")
	Exec(t, a.DatabaseURL, fmt.Sprintf("CREATE SCHEMA IF NOT EXISTS %[1]s; SET search_path = %[1]s; ", schema)+stackFile(t, "reader.sql"))
	reader := parseURL(t, a.DatabaseURL)
	// Airflow needs its schema in the owner's search path; the reader's lacks it.
	Exec(t, a.DatabaseURL, fmt.Sprintf("ALTER ROLE postgres IN DATABASE %s SET search_path = %s", reader.Path[1:], schema))
	reader.User = url.UserPassword("ol_agent", ReaderPassword)
	a.ReaderURL = reader.String()
}

// Command returns `airflow args...`, set up for this server.
func (a *AirflowServer) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(a.bin, "airflow"), args...)
	cmd.Dir = a.Home
	cmd.Env = []string{
		"AIRFLOW_HOME=" + a.Home,
		"HOME=" + a.Home,
		"PATH=" + a.bin + ":" + os.Getenv("PATH"),
		"LANG=C.UTF-8",
		"PYTHONUNBUFFERED=1",
		"AWS_EC2_METADATA_DISABLED=true",
		"NO_GCE_CHECK=true",
		// Airflow 2 otherwise runs one task at a time on SQLite.
		"_AIRFLOW__SKIP_DATABASE_EXECUTOR_COMPATIBILITY_CHECK=1",
	}
	// The provider is switched here and not in airflow.cfg, which an agent reads too.
	if a.options.Provider {
		cmd.Env = append(cmd.Env,
			fmt.Sprintf(`AIRFLOW__OPENLINEAGE__TRANSPORT={"type": "file", "append": true, "log_file_path": %q}`, a.ProviderEvents),
			"AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT=120")
	} else {
		cmd.Env = append(cmd.Env, "AIRFLOW__OPENLINEAGE__DISABLED=true")
	}
	cmd.Env = append(cmd.Env, a.options.Environ...)
	return cmd
}

func (a *AirflowServer) startComponent(t testing.TB, args ...string) *Process {
	t.Helper()
	a.components[args[0]] = start(t, a.Command(args...), "TERM")
	return a.components[args[0]]
}

func (a *AirflowServer) addWarehouseConnection(t testing.TB) {
	t.Helper()
	connection := map[string]any{
		"connection_id": "postgres_default", "conn_type": "postgres",
		"host": "127.0.0.1", "port": a.options.Postgres.Port, "schema": parseURL(t, a.WarehouseURL).Path[1:],
		"login": "postgres", "password": PostgresPassword,
	}
	// A database of an earlier Airflow has one already.
	_ = a.Try("DELETE", "/connections/postgres_default", nil, nil)
	a.Call(t, "POST", "/connections", connection, nil)
}

// Stop ends Airflow and leaves its database and files. The scheduler goes
// first, since its tasks report to the API server.
func (a *AirflowServer) Stop() {
	for _, name := range []string{"scheduler", "triggerer", "dag-processor", "api-server", "webserver"} {
		if component := a.components[name]; component != nil {
			component.Stop(syscall.SIGTERM)
		}
	}
}

func (a *AirflowServer) stop(t testing.TB) {
	t.Helper()
	if t.Failed() {
		for name, component := range a.components {
			t.Logf("last output of airflow %s:\n%s", name, component.tail())
		}
	}
	a.Stop()
}

func copyInto(t testing.TB, dir string, sources []string) {
	t.Helper()
	must(t, os.MkdirAll(dir, 0o755))
	for _, source := range sources {
		info, err := os.Stat(source)
		must(t, err)
		if info.IsDir() {
			must(t, os.CopyFS(dir, os.DirFS(source)))
		} else {
			must(t, os.WriteFile(filepath.Join(dir, info.Name()), []byte(readFile(t, source)), 0o600))
		}
	}
}

func stackFile(t testing.TB, name string) string {
	t.Helper()
	return readFile(t, Root(t, "e2e", "stack", name))
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func parseURL(t testing.TB, text string) *url.URL {
	t.Helper()
	parsed, err := url.Parse(text)
	must(t, err)
	return parsed
}
