// Package testenv gives tests real servers, tools and Python environments.
//
// Nothing is installed from here: scripts/install does that. A test that asks
// for something missing is skipped with the command that installs it, or fails
// when OL_AGENT_TEST_ALL=1. Servers listen on loopback only, and none outlives
// the test process, even one that is killed.
package testenv

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

// Root returns the path of the repository, joined with elem.
func Root(t testing.TB, elem ...string) string {
	t.Helper()
	must(t, errRoot)
	return filepath.Join(append([]string{root}, elem...)...)
}

// Found at start-up, since a test may change the working directory.
var root, errRoot = findRoot()

func findRoot() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for !exists(filepath.Join(dir, "e2e", "testenv")) {
		if dir == filepath.Dir(dir) {
			return "", errors.New("the working directory is outside the repository")
		}
		dir = filepath.Dir(dir)
	}
	return dir, nil
}

// Shared returns the path of ../shared, which holds the OpenLineage schemas and
// the SQL cases. A user's checkout has no such folder, so its absence is a skip
// unless OL_AGENT_TEST_SHARED=1.
func Shared(t testing.TB) string {
	t.Helper()
	dir := Root(t, "..", "shared")
	if !exists(filepath.Join(dir, "openlineage-spec")) {
		missing(t, "OL_AGENT_TEST_SHARED", "../shared is not beside this checkout")
	}
	return dir
}

// Tool returns the folder that scripts/install.d/name filled. Programs are in
// its bin folder.
func Tool(t testing.TB, name string) string {
	t.Helper()
	return installed(t, name, Root(t, "scripts", "install.d", name))
}

// Python returns the interpreter of the environment built from e2e/locks/name.txt.
func Python(t testing.TB, name string) string {
	t.Helper()
	return filepath.Join(installed(t, name, Root(t, "e2e", "locks", name+".txt")), "bin", "python")
}

// Read at start-up, since a test may change HOME.
var userCache, errUserCache = os.UserCacheDir()

func installed(t testing.TB, name, recipe string) string {
	t.Helper()
	text, err := os.ReadFile(recipe)
	must(t, err)
	cache := os.Getenv("OL_AGENT_TEST_CACHE")
	if cache == "" {
		must(t, errUserCache)
		cache = filepath.Join(userCache, "ol-agent-test")
	}
	dir := filepath.Join(cache, name+"-"+shortHash(text))
	if !exists(filepath.Join(dir, ".installed")) {
		missing(t, "OL_AGENT_TEST_ALL", name+" is not installed: run scripts/install "+name)
	}
	return dir
}

func shortHash(text []byte) string {
	return fmt.Sprintf("%.6x", sha256.Sum256(text))
}

func missing(t testing.TB, strictVariable, reason string) {
	t.Helper()
	if os.Getenv(strictVariable) == "1" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// Binary returns the path of ol-agent, built once for the test process, or the
// one that OL_AGENT_TEST_BINARY names.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := buildBinary()
	must(t, err)
	return path
}

var buildBinary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("OL_AGENT_TEST_BINARY"); path != "" {
		return path, nil
	}
	dir, err := scratchDir("bin")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "ol-agent")
	build := exec.Command("go", "build", "-o", path, "./cmd/ol-agent")
	build.Dir = root
	_, err = output(build)
	return path, err
})

// FreePort returns a loopback port that nothing listens on.
func FreePort(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	return listener.Addr().(*net.TCPAddr).Port
}

// Eventually calls check until it returns nil, and fails the test with its last
// error once timeout has passed.
func Eventually(t testing.TB, timeout time.Duration, check func() error) {
	t.Helper()
	deadline := time.Now().Add(timeout)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", timeout, err)
		}
		time.Sleep(pause)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Long skips a test that is too slow for every run.
func Long(t testing.TB) {
	t.Helper()
	if os.Getenv("OL_AGENT_TEST_LONG") != "1" {
		t.Skip("slow: set OL_AGENT_TEST_LONG=1")
	}
}
