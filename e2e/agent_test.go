package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ol-agent/ol-agent/e2e/testenv"
)

// patience bounds a wait for the agent. It is generous, for busy machines.
const patience = 4 * time.Minute

// agent is the built binary, with its own state, writing its events to a file.
type agent struct {
	// home holds Airflow's airflow.cfg.
	home string
	// args and environ say how it reaches Airflow.
	args, environ []string
	// marquez, if set, receives the events too.
	marquez *testenv.MarquezServer
	// blind names the entries of wantedDatasets that its source cannot show, and
	// the runs whose result it cannot show afterwards.
	blind []string

	events, state string
	process       *testenv.Process
	logs          []string
}

func newAgent(t testing.TB, home string, args ...string) *agent {
	// go test -artifacts keeps the events and the state.
	dir, err := os.MkdirTemp(t.ArtifactDir(), "agent-")
	must(t, err)
	return &agent{home: home, args: args, events: filepath.Join(dir, "events.jsonl"), state: filepath.Join(dir, "state")}
}

// twin reaches Airflow in the same way, and has reported nothing yet.
func (a *agent) twin(t testing.TB) *agent {
	twin := newAgent(t, a.home, a.args...)
	twin.environ = a.environ
	return twin
}

func (a *agent) command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	transport := map[string]any{"type": "file", "append": true, "log_file_path": a.events}
	if a.marquez != nil {
		transport = map[string]any{"type": "composite", "transports": []any{transport, map[string]any{"type": "http", "url": a.marquez.URL}}}
	}
	setting, err := json.Marshal(transport)
	must(t, err)
	cmd := exec.Command(testenv.Binary(t), slices.Concat(args, a.args, []string{"--state", a.state})...)
	cmd.Env = append([]string{
		"AIRFLOW_HOME=" + a.home,
		"AIRFLOW__OPENLINEAGE__TRANSPORT=" + string(setting),
		// Only a sweep finds the scenario's mark in bulk.
		"AIRFLOW__OL_AGENT__SWEEP_SCHEDULE=@every 10s",
	}, a.environ...)
	return cmd
}

// start runs the daemon for as long as t lasts, and waits until it has fixed the
// moment from which it reports.
func (a *agent) start(t testing.TB) {
	t.Helper()
	a.process = testenv.Start(t, a.command(t, "run", "--listen", fmt.Sprint("127.0.0.1:", testenv.FreePort(t))))
	a.logs = append(a.logs, a.process.LogPath)
	a.process.Await(t, patience, func() error {
		if !strings.Contains(a.process.Log(), "watching Airflow") {
			return errors.New("the agent is not watching yet")
		}
		return nil
	})
}

func (a *agent) stop(t testing.TB) {
	t.Helper()
	if status := a.process.Stop(syscall.SIGTERM); status != 0 {
		t.Errorf("the agent ended with status %d:\n%s", status, a.process.Log())
	}
}

func (a *agent) backfill(t testing.TB) []*run {
	t.Helper()
	process := testenv.Start(t, a.command(t, "backfill"))
	a.logs = append(a.logs, process.LogPath)
	if status := process.Wait(); status != 0 {
		t.Fatalf("backfill ended with status %d", status)
	}
	return readRuns(t, a.events)
}

// await waits until check passes on what the agent has reported.
func (a *agent) await(t testing.TB, check func(stories) error) {
	t.Helper()
	testenv.Eventually(t, patience, func() error {
		err := check(a.stories(t))
		if err != nil {
			// Reading every event again is not free.
			time.Sleep(300 * time.Millisecond)
		}
		return err
	})
}

func (a *agent) stories(t testing.TB) stories { return reported(readRuns(t, a.events)) }

// awaitStory waits until the story of a try or a DAG run begins as given.
func (a *agent) awaitStory(t testing.TB, name, want string) {
	t.Helper()
	a.await(t, func(got stories) error {
		if len(got[name]) == 0 || !strings.HasPrefix(strings.Join(got[name][0], " "), want) {
			return fmt.Errorf("%s is reported as %v, not %s", name, got[name], want)
		}
		return nil
	})
}

// checkOutput makes the checks that hold for any events of the scenario.
func (a *agent) checkOutput(t *testing.T) {
	t.Helper()
	checkSchemas(t, a.events)
	checkOrder(t, a.events)
	checkNoLeaks(t, append(a.logs, a.events, a.state)...)
}
