package testenv

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// MarquezServer is a real Marquez API server, on the shared PostgreSQL.
type MarquezServer struct {
	// URL is what an http transport takes as its url.
	URL string

	process *Process
}

// Marquez starts Marquez and stops it when the test ends. It returns at once,
// so that a test can do other things during the start-up; Await waits for it.
func Marquez(t testing.TB) *MarquezServer {
	t.Helper()
	java := filepath.Join(Tool(t, "java"), "bin", "java")
	jar := filepath.Join(Tool(t, "marquez"), "marquez-api.jar")
	database := parseURL(t, Postgres(t))
	port := FreePort(t)
	// The optimising compiler would cost more than it saves in a run this short.
	cmd := exec.Command(java, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m",
		"-jar", jar, "server", Root(t, "e2e", "stack", "marquez.yml"))
	cmd.Env = []string{
		fmt.Sprint("MARQUEZ_PORT=", port),
		"MARQUEZ_ADMIN_PORT=0",
		"MARQUEZ_DB_URL=jdbc:postgresql://" + database.Host + database.Path,
		"MARQUEZ_DB_PASSWORD=" + PostgresPassword,
	}
	return &MarquezServer{URL: fmt.Sprintf("http://127.0.0.1:%d", port), process: Start(t, cmd)}
}

// Await waits until the API answers.
func (m *MarquezServer) Await(t testing.TB) {
	t.Helper()
	m.process.Await(t, 5*time.Minute, func() error { return m.Get("/namespaces", nil) })
}

// Get decodes the answer for a path under /api/v1 into result.
func (m *MarquezServer) Get(path string, result any) error {
	return callJSON("GET", m.URL+"/api/v1"+path, "", nil, result)
}
