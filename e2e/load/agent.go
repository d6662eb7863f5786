package load

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ol-agent/ol-agent/e2e/testenv"
)

// Agent is the settings of the real binary for one Database.
type Agent struct {
	// Home is AIRFLOW_HOME, and so holds the state unless Env moves it.
	Home string
	Env  []string
}

// NewAgent takes further settings as NAME=value.
func (d *Database) NewAgent(t testing.TB, env ...string) *Agent {
	home := t.TempDir()
	return &Agent{Home: home, Env: append([]string{
		"AIRFLOW_HOME=" + home, "HOME=" + home,
		"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=" + d.ReaderURL,
		"AIRFLOW__CORE__FERNET_KEY=" + testenv.StackSettings(t)["core.fernet_key"],
		"AIRFLOW__OL_AGENT__LISTEN=127.0.0.1:0",
	}, env...)}
}

// With returns the same agent with more settings.
func (a *Agent) With(env ...string) *Agent {
	return &Agent{Home: a.Home, Env: append(a.Env[:len(a.Env):len(a.Env)], env...)}
}

// Command returns `ol-agent args...`.
func (a *Agent) Command(t testing.TB, args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Binary(t), args...)
	cmd.Dir, cmd.Env = a.Home, a.Env
	return cmd
}

// Run starts `ol-agent run` and waits until it watches Airflow.
func (a *Agent) Run(t testing.TB) *testenv.Process {
	t.Helper()
	process := testenv.Start(t, a.Command(t, "run"))
	AwaitLog(t, process, "watching Airflow")
	return process
}

// AwaitLog waits for a process to say something.
func AwaitLog(t testing.TB, process *testenv.Process, text string) {
	t.Helper()
	process.Await(t, 2*time.Minute, func() error {
		if !strings.Contains(process.Log(), text) {
			return errors.New("it has not said: " + text)
		}
		return nil
	})
}

// Tree lists a process and then its descendants, from Linux's /proc.
func Tree(pid int) []int {
	pids := []int{pid}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			if number, err := strconv.Atoi(child); err == nil {
				pids = append(pids, Tree(number)...)
			}
		}
	}
	return pids
}
