// Package release tries the agent as it is shipped, outside the checkout. The
// builds are of the last commit.
package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ol-agent/ol-agent/e2e/load"
	"github.com/ol-agent/ol-agent/e2e/recording"
	"github.com/ol-agent/ol-agent/e2e/testenv"
)

func run(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = dir, env
	return testenv.Run(t, cmd)
}

func clone(t *testing.T) string {
	testenv.Long(t)
	dir := t.TempDir()
	run(t, dir, nil, "git", "clone", "-q", "file://"+testenv.Root(t), ".")
	return dir
}

func try(t *testing.T, binary string) {
	airflow, backend := recording.Open(t, "3.4"), load.NewReceiver(t)
	env := []string{"HOME=" + airflow.Home, "AIRFLOW_HOME=" + airflow.Home, backend.Transport()}
	t.Log(run(t, airflow.Home, env, binary, "version"))
	if out := run(t, airflow.Home, env, binary, "demo", "--once"); !strings.Contains(out, "revenue <- shop.raw.orders.amount") {
		t.Errorf("the demo says:\n%s", out)
	}
	run(t, airflow.Home, env, binary, "backfill", "--dag", "daily_orders")
	if count := len(backend.Arrivals()); count != 4 {
		t.Errorf("the backfill sent %d events, want 4", count)
	}
}

func TestGoInstall(t *testing.T) {
	source, bin := clone(t), t.TempDir()
	const module = "github.com/ol-agent/ol-agent"
	commit := strings.TrimSpace(run(t, source, nil, "git", "rev-parse", "HEAD"))
	// Git fetches the module's address from the clone, and may use no other protocol.
	run(t, bin, append(os.Environ(), "GOBIN="+bin, "GOPRIVATE="+module, "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+source+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module), "go", "install", module+"/cmd/ol-agent@"+commit)
	try(t, filepath.Join(bin, "ol-agent"))
}

func TestSnapshotArchives(t *testing.T) {
	source, unpacked := clone(t), t.TempDir()
	run(t, source, nil, filepath.Join(testenv.Tool(t, "goreleaser"), "bin", "goreleaser"), "release", "--snapshot", "--parallelism", "1")
	all, _ := filepath.Glob(filepath.Join(source, "dist", "*.tar.gz"))
	own, _ := filepath.Glob(filepath.Join(source, "dist", "*_"+runtime.GOOS+"_"+runtime.GOARCH+".tar.gz"))
	if len(all) != 4 || len(own) != 1 {
		t.Fatalf("the archives are %q", all)
	}
	run(t, unpacked, nil, "tar", "-xzf", own[0], "--strip-components", "1")
	run(t, unpacked, nil, "ls", "LICENSE", "docs/page.md", "deploy/ol-agent.service")
	try(t, filepath.Join(unpacked, "ol-agent"))
}

func TestAlertRules(t *testing.T) {
	testenv.Long(t)
	promtool := filepath.Join(testenv.Tool(t, "promtool"), "bin", "promtool")
	run(t, "testdata", nil, promtool, "test", "rules", "alerts_test.yaml")
}

func TestSystemdUnit(t *testing.T) {
	testenv.Long(t)
	if _, err := exec.LookPath("systemd-analyze"); err != nil {
		t.Skip("this machine has no systemd")
	}
	unit, err := os.ReadFile(testenv.Root(t, "deploy", "ol-agent.service"))
	path := filepath.Join(t.TempDir(), "ol-agent.service")
	if err == nil {
		// The check wants a program at the path.
		err = os.WriteFile(path, []byte(strings.Replace(string(unit), "/usr/local/bin/ol-agent", "/bin/true", 1)), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command("systemd-analyze", "verify", path).CombinedOutput(); err != nil || strings.Contains(string(out), "ol-agent.service") {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestTheCompanionsWheelHasItsEntryPoint(t *testing.T) {
	source, target := clone(t), t.TempDir()
	uv, python := filepath.Join(testenv.Tool(t, "uv"), "bin", "uv"), testenv.Python(t, "airflow")
	run(t, source, nil, uv, "build", "--wheel", "--python", python, "--out-dir", "dist", "companion")
	run(t, source, nil, uv, "pip", "install", "--python", python, "--target", target, "--no-deps", "--no-index", "--find-links", "dist", "ol-agent-companion")
	found := run(t, target, nil, python, "-c", `
import importlib.metadata, importlib.util
[point] = importlib.metadata.entry_points(group="airflow.plugins", name="ol_agent_companion")
print(importlib.util.find_spec(point.module).origin)`)
	if !strings.HasPrefix(found, target) {
		t.Errorf("the plugin is at %q", found)
	}
}
