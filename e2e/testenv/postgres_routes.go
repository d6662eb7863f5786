package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// Replica starts a read replica that streams from the server until the test ends.
func (s *PostgresServer) Replica(t testing.TB, settings ...string) *PostgresServer {
	t.Helper()
	replica := &PostgresServer{Port: FreePort(t), DataDir: filepath.Join(ServerDir(t), "data"), bin: s.bin, settings: settings}
	Run(t, Unprivileged(s.Program("pg_basebackup"), "--dbname", s.URL("postgres"), "--pgdata", replica.DataDir,
		"--write-recovery-conf", "--checkpoint=fast", "--no-sync"))
	replica.Start(t)
	t.Cleanup(func() { replica.process.Stop(syscall.SIGQUIT) })
	return replica
}

// Route returns a database's URL with this server's port.
func (s *PostgresServer) Route(t testing.TB, databaseURL string) string {
	t.Helper()
	return withPort(t, databaseURL, s.Port)
}

func withPort(t testing.TB, databaseURL string, port int) string {
	t.Helper()
	routed := parseURL(t, databaseURL)
	routed.Host = fmt.Sprint("127.0.0.1:", port)
	return routed.String()
}

// PgBouncer puts a real PgBouncer in transaction mode before a database until
// the test ends, and returns the URL that leads through it.
func PgBouncer(t testing.TB, databaseURL string) string {
	t.Helper()
	program, err := filepath.EvalSymlinks(filepath.Join(Tool(t, "pgbouncer"), "bin", "pgbouncer"))
	must(t, err)
	target, dir, port := parseURL(t, databaseURL), ServerDir(t), FreePort(t)
	password, _ := target.User.Password()
	users, config := filepath.Join(dir, "users"), filepath.Join(dir, "pgbouncer.ini")
	must(t, os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", target.User.Username(), password), 0o644))
	// Taking server connections in turn exposes any state that is left on one.
	must(t, os.WriteFile(config, fmt.Appendf(nil, `[databases]
* = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
pool_mode = transaction
min_pool_size = 4
server_round_robin = 1
`, target.Port(), port, users), 0o644))
	routed := withPort(t, databaseURL, port)
	db := Open(t, routed)
	Start(t, Unprivileged(program, config)).Await(t, time.Minute, db.Ping)
	return routed
}
