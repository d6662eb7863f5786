package testenv

import (
	"cmp"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // The "pgx" driver.
)

// PostgresPassword is the password of the superuser, postgres, on every server.
const PostgresPassword = "pg-admin-s3cret"

// PostgresServer is a real PostgreSQL that asks for passwords. It does not sync
// to disk, so it survives its own crash but not the machine's.
type PostgresServer struct {
	Port    int
	DataDir string

	bin       string
	settings  []string
	process   *Process
	databases atomic.Int64
}

var sharedPostgres struct {
	sync.Mutex
	server *PostgresServer
}

// Postgres returns the superuser's URL of an empty database, on a server that
// the whole test process shares.
func Postgres(t testing.TB) string {
	t.Helper()
	return SharedPostgres(t).NewDatabase(t)
}

// SharedPostgres returns the server behind Postgres. Tests must not stop it.
func SharedPostgres(t testing.TB) *PostgresServer {
	t.Helper()
	sharedPostgres.Lock()
	defer sharedPostgres.Unlock()
	if sharedPostgres.server == nil {
		sharedPostgres.server = newPostgres(t, nil)
	}
	return sharedPostgres.server
}

// StartPostgres starts a server that the test may stop and start again. Each
// setting has the form name=value.
func StartPostgres(t testing.TB, settings ...string) *PostgresServer {
	t.Helper()
	s := newPostgres(t, settings)
	t.Cleanup(func() {
		s.Crash()
		must(t, os.RemoveAll(s.DataDir))
	})
	return s
}

func newPostgres(t testing.TB, settings []string) *PostgresServer {
	t.Helper()
	// The link is followed here since the server's user may not read the cache.
	initdb, err := filepath.EvalSymlinks(filepath.Join(Tool(t, "postgres"), "bin", "initdb"))
	must(t, err)
	dir := ServerDir(t)
	s := &PostgresServer{Port: FreePort(t), DataDir: filepath.Join(dir, "data"), bin: filepath.Dir(initdb), settings: settings}
	passwordFile := filepath.Join(dir, "password")
	must(t, os.WriteFile(passwordFile, []byte(PostgresPassword), 0o644))
	Run(t, Unprivileged(initdb, "--pgdata", s.DataDir, "--username", "postgres", "--pwfile", passwordFile,
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--no-locale", "--no-sync"))
	s.Start(t)
	return s
}

// Start starts a stopped server on its old port, and waits until it answers.
func (s *PostgresServer) Start(t testing.TB) {
	t.Helper()
	args := []string{"-D", s.DataDir, "-p", strconv.Itoa(s.Port)}
	defaults := []string{
		"listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off",
		"full_page_writes=off", "max_connections=200", "timezone=UTC", "jit=off",
	}
	for _, setting := range append(defaults, s.settings...) {
		args = append(args, "-c", setting)
	}
	s.process = start(t, Unprivileged(s.Program("postgres"), args...), "QUIT")
	db, err := sql.Open("pgx", s.URL("postgres"))
	must(t, err)
	defer db.Close()
	s.process.Await(t, time.Minute, db.Ping)
}

// Stop shuts the server down cleanly, closing its connections.
func (s *PostgresServer) Stop() { s.process.Stop(syscall.SIGINT) }

// Crash ends the server without a checkpoint; Start then runs crash recovery.
func (s *PostgresServer) Crash() { s.process.Stop(syscall.SIGQUIT) }

// Log returns what the server has logged since it last started.
func (s *PostgresServer) Log() string { return s.process.Log() }

// Program returns the path of one of PostgreSQL's programs, such as pg_dump.
func (s *PostgresServer) Program(name string) string { return filepath.Join(s.bin, name) }

// URL returns the superuser's URL of a database, which pgx, libpq and
// SQLAlchemy all accept.
func (s *PostgresServer) URL(database string) string {
	return fmt.Sprintf("postgresql://postgres:%s@127.0.0.1:%d/%s", PostgresPassword, s.Port, database)
}

// NewDatabase creates an empty database and returns its URL.
func (s *PostgresServer) NewDatabase(t testing.TB) string {
	t.Helper()
	return s.NamedDatabase(t, "")
}

// NamedDatabase is NewDatabase with a chosen name, unless that is empty.
func (s *PostgresServer) NamedDatabase(t testing.TB, name string) string {
	t.Helper()
	name = cmp.Or(name, fmt.Sprintf("test_%d", s.databases.Add(1)))
	Exec(t, s.URL("postgres"), "CREATE DATABASE "+name)
	return s.URL(name)
}

// Open connects to a PostgreSQL database until the test ends.
func Open(t testing.TB, url string) *sql.DB {
	t.Helper()
	db, err := sql.Open("pgx", url)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

// Exec runs a script of one or more statements in a PostgreSQL database.
func Exec(t testing.TB, url, script string) {
	t.Helper()
	db, err := sql.Open("pgx", url)
	must(t, err)
	defer db.Close()
	_, err = db.Exec(script)
	must(t, err)
}
