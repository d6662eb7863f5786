package parity

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ol-agent/ol-agent/e2e/recording"
	"github.com/ol-agent/ol-agent/e2e/scenario"
	"github.com/ol-agent/ol-agent/e2e/testenv"
	"github.com/ol-agent/ol-agent/internal/compare"
)

// TestLive plays the scenario and testdata on a real Airflow and PostgreSQL,
// with the provider writing to one file and an agent in shadow mode to another
// for each source of evidence.
func TestLive(t *testing.T) {
	testenv.Long(t)
	for _, version := range recording.Versions {
		t.Run(version, func(t *testing.T) {
			options := scenario.Options(t)
			options.Env, options.Listener, options.Companion = recording.Env(version), false, true
			options.DAGs = append(options.DAGs, testenv.Root(t, "e2e", "parity", "testdata", "dags"))
			steps := []scenario.Step{scenario.Once("described", "success"), scenario.Once("macros", "success"), scenario.Once("statements", "success")}
			if options.Env == "airflow" {
				addCosmos(t, &options)
				steps = append(steps, scenario.Once("cosmos_shop", "success"))
			}
			var shadows []*shadow
			options.Prepare = func(a *testenv.AirflowServer) {
				for _, evidence := range []compare.Evidence{compare.Database, compare.Logs, compare.Companion} {
					shadows = append(shadows, startShadow(t, a, evidence))
				}
			}
			airflow := testenv.Airflow(t, options)
			defer keep(t, airflow, shadows)
			scenario.Play(t, airflow, append(scenario.Steps(airflow), steps...))
			for _, s := range shadows {
				t.Run(compare.EvidenceNames[s.evidence], func(t *testing.T) { s.check(t, airflow) })
			}
		})
	}
}

func addCosmos(t *testing.T, options *testenv.AirflowOptions) {
	options.Env = "airflow-cosmos"
	options.DAGs = append(options.DAGs, testenv.Root(t, "e2e", "parity", "testdata", "cosmos"))
	options.Environ = append(options.Environ, "DO_NOT_TRACK=1", "AIRFLOW__COSMOS__ENABLE_TELEMETRY=False",
		"DBT_PROGRAM="+filepath.Join(filepath.Dir(testenv.Python(t, "dbt")), "dbt"))
}

type shadow struct {
	evidence compare.Evidence
	events   string
	process  *testenv.Process
}

func startShadow(t *testing.T, a *testenv.AirflowServer, evidence compare.Evidence) *shadow {
	s := &shadow{evidence: evidence, events: filepath.Join(t.TempDir(), compare.EvidenceNames[evidence]+".jsonl")}
	cmd := agentCommand(t, a.Home, evidence, "run", "--db", a.ReaderURL, "--shadow", s.events, "--listen", "127.0.0.1:0")
	cmd.Env = append(cmd.Env, "AIRFLOW__OL_AGENT__SWEEP_SCHEDULE=@every 10s")
	if evidence > compare.Database {
		cmd.Env = append(cmd.Env, "AIRFLOW__OL_AGENT__CATALOG_CONNECTIONS=postgres_default")
	}
	s.process = testenv.Start(t, cmd)
	s.process.Await(t, time.Minute, func() error {
		if !strings.Contains(s.process.Log(), "watching") {
			return errors.New("the agent has not started to watch")
		}
		return nil
	})
	return s
}

// settling bounds the wait for the last events of either side, and for a sweep.
const settling = 45 * time.Second

func (s *shadow) check(t *testing.T, a *testenv.AirflowServer) {
	retry := time.NewTicker(time.Second)
	defer retry.Stop()
	for deadline := time.Now().Add(settling); time.Now().Before(deadline) && Unintended(a.ProviderEvents, s.events, s.evidence) != ""; {
		<-retry.C
	}
	if status := s.process.Stop(syscall.SIGTERM); status != 0 {
		t.Errorf("the agent ended with status %d:\n%s", status, s.process.Log())
	}
	Check(t, a.ProviderEvents, s.events, s.evidence)
}

// keep copies the events to the folder of go test -artifacts, for ol-agent compare.
func keep(t *testing.T, a *testenv.AirflowServer, shadows []*shadow) {
	files := []string{a.ProviderEvents}
	for _, s := range shadows {
		files = append(files, s.events)
	}
	for _, file := range files {
		events, err := os.ReadFile(file)
		must(t, err)
		must(t, os.WriteFile(filepath.Join(t.ArtifactDir(), filepath.Base(file)), events, 0o600))
	}
}
