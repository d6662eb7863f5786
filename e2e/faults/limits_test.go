package faults_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ol-agent/ol-agent/e2e/load"
	"github.com/ol-agent/ol-agent/e2e/testenv"
)

func TestAFullOutboxStopsReadingAndDropsNothing(t *testing.T) {
	t.Parallel()
	db, receiver := load.New(t, testenv.SharedPostgres(t), 8, 10), load.NewReceiver(t)
	receiver.Inject(status(http.StatusServiceUnavailable))
	agent := db.NewAgent(t, receiver.Transport(), "AIRFLOW__OL_AGENT__OUTBOX_MAX_MB=1").Run(t)
	finish := driving(t, db, load.Traffic{Seed: 1, Step: 5 * time.Millisecond})
	load.AwaitLog(t, agent, "the outbox is full")
	happened := finish()
	receiver.Inject(nil)
	awaitAll(t, receiver, happened, true)
}

// A limit on the size of files stands in for a full disk, which needs privileges to make.
func TestAStateThatCannotGrowStopsReadingAndDropsNothing(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("prlimit"); err != nil {
		t.Skip("prlimit is not installed")
	}
	db, receiver := load.New(t, testenv.SharedPostgres(t), 4, 5), load.NewReceiver(t)
	agent := db.NewAgent(t, receiver.Transport()).Run(t)
	limit := func(size string) {
		testenv.Run(t, exec.Command("prlimit", "--pid", fmt.Sprint(agent.Pid()), "--fsize="+size+":"))
	}
	limit("400000")
	finish := driving(t, db, load.Traffic{Seed: 1, Step: 20 * time.Millisecond, Rough: true})
	load.AwaitLog(t, agent, "disk")
	happened := finish()
	limit("unlimited")
	awaitAll(t, receiver, happened, true)
}

func TestSIGTERMSendsWhatHasBeenRead(t *testing.T) {
	t.Parallel()
	db, receiver := load.New(t, testenv.SharedPostgres(t), 1, 3), load.NewReceiver(t)
	asked, release := make(chan struct{}, 100), make(chan struct{})
	receiver.Inject(func(_ http.ResponseWriter, store func()) {
		asked <- struct{}{}
		<-release
		store()
	})
	settings := db.NewAgent(t, receiver.Transport())
	settings.Run(t).Stop(syscall.SIGTERM)
	happened := db.Drive(t.Context(), load.Traffic{Seed: 1, Runs: 1})
	agent := settings.Run(t)
	<-asked
	_ = syscall.Kill(agent.Pid(), syscall.SIGTERM)
	close(release)
	if status := agent.Wait(); status != 0 {
		t.Errorf("exit status %d", status)
	}
	if err := receiver.Check(happened, true); err != nil {
		t.Error(err)
	}
}

func TestWhatCannotWorkIsRefusedInOneLine(t *testing.T) {
	t.Parallel()
	server := testenv.SharedPostgres(t)
	db, receiver := load.New(t, server, 1, 1), load.NewReceiver(t)
	other, ungranted, altered := load.New(t, server, 1, 1), load.New(t, server, 1, 1), load.New(t, server, 1, 1)
	other.Do(t, "UPDATE log_template SET created_at = now()")
	ungranted.Do(t, "REVOKE SELECT ON dag_run, log FROM ol_agent")
	altered.Do(t, "UPDATE alembic_version SET version_num = 'next'; ALTER TABLE dag_run DROP clear_number")
	settings := db.NewAgent(t, receiver.Transport())
	settings.Run(t)
	closedPort := strings.Replace(db.ReaderURL, fmt.Sprint(server.Port), fmt.Sprint(testenv.FreePort(t)), 1)
	for want, c := range map[string]struct {
		status  int
		setting string
	}{
		"another 'ol-agent run'":                      {1, ""},
		"written for another namespace":               {1, "OPENLINEAGE__NAMESPACE=other"},
		"written for another Airflow":                 {1, other.ReaderURL},
		`GRANT SELECT ON dag_run, log TO "ol_agent";`: {1, ungranted.ReaderURL},
		"revision next has no column dag_run.clear":   {1, altered.ReaderURL},
		"is not an Airflow database":                  {1, server.URL("postgres")},
		"there is no database":                        {1, db.ReaderURL + "_typo"},
		"refuses the login":                           {1, strings.Replace(db.ReaderURL, "@", "-wrong@", 1)},
		"check the address":                           {1, closedPort},
		"is not postgresql, mysql or sqlite":          {2, "oracle://u:" + testenv.ReaderPassword + "@127.0.0.1/x"},
		"sweep_schedule":                              {2, "OL_AGENT__SWEEP_SCHEDULE=hourly"},
	} {
		if strings.Contains(c.setting, "://") {
			c.setting = "DATABASE__SQL_ALCHEMY_CONN=" + c.setting
		}
		cmd := settings.Command(t, "run")
		if c.setting != "" {
			cmd = settings.With("AIRFLOW__"+c.setting).Command(t, "run")
		}
		output, _ := cmd.CombinedOutput()
		text := string(output)
		leaks := strings.Contains(text, testenv.ReaderPassword) || strings.Contains(text, testenv.PostgresPassword)
		if cmd.ProcessState.ExitCode() != c.status || !strings.Contains(text, want) || strings.Count(text, "\n") != 1 || leaks {
			t.Errorf("want status %d and %q; got %d and %s", c.status, want, cmd.ProcessState.ExitCode(), text)
		}
	}
}

func TestThePrintedGrantIsEnough(t *testing.T) {
	t.Parallel()
	for name, c := range map[string][2]string{
		"no table":  {"REVOKE SELECT ON ALL TABLES IN SCHEMA public FROM ol_agent", ""},
		"no schema": {"REVOKE SELECT ON ALL TABLES IN SCHEMA public FROM ol_agent; REVOKE USAGE ON SCHEMA public FROM ol_agent, PUBLIC", "public"},
	} {
		db, receiver := load.New(t, testenv.SharedPostgres(t), 1, 1), load.NewReceiver(t)
		happened := oneRun(t, db, 1)
		db.Do(t, c[0])
		settings := db.NewAgent(t, receiver.Transport(), "AIRFLOW__DATABASE__SQL_ALCHEMY_SCHEMA="+c[1])
		output, _ := settings.Command(t, "backfill").CombinedOutput()
		_, grant, found := strings.Cut(string(output), "; run: ")
		if !found {
			t.Fatalf("%s: %s", name, output)
		}
		db.Do(t, grant)
		testenv.Run(t, settings.Command(t, "backfill"))
		if err := receiver.Check(happened, true); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
