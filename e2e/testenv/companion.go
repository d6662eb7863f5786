package testenv

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// Companion builds and installs the companion into a folder for PYTHONPATH,
// which leaves the cached Python environments as they are.
func Companion(t testing.TB) string {
	t.Helper()
	dir, err := scratchDir("companion")
	must(t, err)
	uv := filepath.Join(Tool(t, "uv"), "bin", "uv")
	Run(t, exec.Command(uv, "pip", "install", "--quiet", "--python", Python(t, "airflow"), "--no-deps", "--target", dir, Root(t, "companion")))
	return dir
}
