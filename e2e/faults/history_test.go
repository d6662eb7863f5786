package faults_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ol-agent/ol-agent/e2e/load"
	"github.com/ol-agent/ol-agent/e2e/testenv"
)

func oneRun(t *testing.T, db *load.Database, seed uint64) map[string]load.Happening {
	return db.Drive(t.Context(), load.Traffic{Seed: seed, Runs: 1})
}

func union(a, b map[string]load.Happening) map[string]load.Happening {
	all := maps.Clone(a)
	maps.Copy(all, b)
	return all
}

func awaitLast(t *testing.T, receiver *load.Receiver, want ...string) {
	t.Helper()
	testenv.Eventually(t, patience, func() error {
		var got []string
		for _, a := range receiver.Arrivals() {
			got = append(got, string(a.Event)+" "+a.Job)
		}
		if !slices.Equal(got[max(0, len(got)-len(want)):], want) {
			return fmt.Errorf("got %q", got)
		}
		return nil
	})
}

func TestWhatHappensWhileSwitchedOffIsSentOnlyByABackfill(t *testing.T) {
	t.Parallel()
	db, receiver := load.New(t, testenv.SharedPostgres(t), 1, 2), load.NewReceiver(t)
	settings := db.NewAgent(t, receiver.Transport(), "AIRFLOW__OL_AGENT__SWEEP_SCHEDULE=@every 1s")
	settings.Run(t).Stop(syscall.SIGTERM)
	off := testenv.Start(t, settings.With("AIRFLOW__OPENLINEAGE__DISABLED=True").Command(t, "run"))
	load.AwaitLog(t, off, "nothing is read or sent")
	meanwhile := oneRun(t, db, 1)
	if status := off.Stop(syscall.SIGTERM); status != 0 || !strings.Contains(off.Log(), "AIRFLOW__OPENLINEAGE__DISABLED") {
		t.Fatal(status, off.Log())
	}
	settings.Run(t)
	after := oneRun(t, db, 2)
	awaitAll(t, receiver, after, true)
	testenv.Run(t, settings.Command(t, "backfill"))
	if err := receiver.Check(union(meanwhile, after), true); err != nil {
		t.Error(err)
	}
}

func TestABackfillBesideTheAgentLeavesEachJobsNewestEndLast(t *testing.T) {
	t.Parallel()
	db, receiver := load.New(t, testenv.SharedPostgres(t), 2, 3), load.NewReceiver(t)
	past := db.Drive(t.Context(), load.Traffic{Seed: 1, Runs: 3, Rough: true})
	settings := db.NewAgent(t, receiver.Transport())
	settings.Run(t)
	live := oneRun(t, db, 2)
	awaitAll(t, receiver, live, true)

	testenv.Run(t, settings.Command(t, "backfill"))
	if err := receiver.Check(union(past, live), true); err != nil {
		t.Error(err)
	}
	last := map[string]string{}
	for _, arrival := range receiver.Arrivals() {
		last[arrival.Job] = arrival.RunID
	}
	for id, happening := range live {
		if strings.Contains(happening.Job, ".") && last[happening.Job] != id {
			t.Errorf("%s is left at an older run", happening.Job)
		}
	}
	count := len(receiver.Arrivals())
	if testenv.Run(t, settings.Command(t, "backfill")); len(receiver.Arrivals()) != count {
		t.Error("a second backfill sent events again")
	}
}

func TestAKilledBackfillGoesOnAndANewDestinationGetsEverything(t *testing.T) {
	t.Parallel()
	db, receiver := load.New(t, testenv.SharedPostgres(t), 3, 3), load.NewReceiver(t)
	past := db.Drive(t.Context(), load.Traffic{Seed: 1, Runs: 3, Rough: true})
	settings := db.NewAgent(t, receiver.Transport())
	stuck := make(chan struct{}, 100)
	receiver.Inject(func(w http.ResponseWriter, store func()) {
		if store(); len(receiver.Arrivals()) > 20 {
			w.WriteHeader(http.StatusBadGateway)
			stuck <- struct{}{}
		}
	})
	backfill := testenv.Start(t, settings.Command(t, "backfill"))
	<-stuck
	backfill.Stop(syscall.SIGKILL)
	receiver.Inject(nil)
	testenv.Run(t, settings.Command(t, "backfill"))
	if err := receiver.Check(past, true); err != nil {
		t.Error(err)
	}

	path := filepath.Join(t.TempDir(), "events.jsonl")
	toFile := settings.With(fmt.Sprintf(`AIRFLOW__OPENLINEAGE__TRANSPORT={"type": "file", "append": true, "log_file_path": %q}`, path))
	testenv.Run(t, toFile.Command(t, "backfill", "--dag", "d2", "--since", "1h"))
	written, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, arrival := range receiver.Arrivals() {
		if bytes.Contains(written, arrival.Body) != strings.HasPrefix(arrival.Job, "d2") {
			t.Errorf("%s of %s is wrongly in the file, or not", arrival.Event, arrival.Job)
		}
	}
}

func TestTheSweepFindsAMarkThatLeavesNoTrace(t *testing.T) {
	t.Parallel()
	db, receiver := load.New(t, testenv.SharedPostgres(t), 1, 2), load.NewReceiver(t)
	db.Add(t, load.History{Runs: 2500, Bare: true})
	db.NewAgent(t, receiver.Transport(), "AIRFLOW__OL_AGENT__SWEEP_SCHEDULE=@every 1s", "AIRFLOW__OL_AGENT__POLL_INTERVAL=20ms").Run(t)
	awaitAll(t, receiver, oneRun(t, db, 1), true)
	db.Do(t, "UPDATE task_instance SET state = 'failed' WHERE run_id LIKE 'live%' AND task_id = 't1'")
	awaitLast(t, receiver, "COMPLETE d1", "FAIL d1.t1")
	db.Do(t, "UPDATE task_instance SET state = 'failed', updated_at = now() WHERE run_id = 'past_0' AND task_id = 't2'")
	awaitLast(t, receiver, "FAIL d1.t1", "START d1", "START d1.t2", "FAIL d1.t2", "COMPLETE d1")
}

func TestPrunedRunsAreNotSentAgain(t *testing.T) {
	t.Parallel()
	db, receiver := load.New(t, testenv.SharedPostgres(t), 1, 2), load.NewReceiver(t)
	settings := db.NewAgent(t, receiver.Transport(), "AIRFLOW__OL_AGENT__SWEEP_SCHEDULE=@every 1s", "AIRFLOW__OL_AGENT__RETENTION=2s")
	settings.Run(t)
	state := testenv.OpenSQLite(t, "sqlite:///"+filepath.Join(settings.Home, "ol-agent", "state.db"))
	happened := map[string]load.Happening{}
	for seed := range uint64(2) {
		happened = union(happened, oneRun(t, db, seed))
		awaitAll(t, receiver, happened, true)
		testenv.Eventually(t, patience, func() error {
			var rows int
			if err := state.QueryRow("SELECT COUNT(*) FROM ledgers").Scan(&rows); err != nil || rows > 0 {
				return errors.Join(err, errors.New("the run is still remembered"))
			}
			return nil
		})
	}
	if got := len(receiver.Arrivals()); got != 2*len(happened) {
		t.Errorf("%d events for %d runs and tries", got, len(happened))
	}
}

func TestTheFirstStartBeginsWithOpenRunsAndADeletedOneIsClosed(t *testing.T) {
	t.Parallel()
	db, receiver := load.New(t, testenv.SharedPostgres(t), 1, 2), load.NewReceiver(t)
	db.Add(t, load.History{Runs: 2})
	db.Do(t, `UPDATE dag_run SET state = 'running', end_date = NULL WHERE run_id = 'past_1';
		UPDATE task_instance SET state = 'running', end_date = NULL WHERE run_id = 'past_1' AND task_id = 't2'`)
	db.NewAgent(t, receiver.Transport()).Run(t)
	open := []string{"START d1", "START d1.t1", "COMPLETE d1.t1", "START d1.t2"}
	awaitLast(t, receiver, open...)
	db.Do(t, "DELETE FROM dag_run; DELETE FROM dag_version")
	awaitLast(t, receiver, append(open, "FAIL d1.t2", "FAIL d1")...)
	if all := receiver.Arrivals(); len(all) != 6 || !bytes.Contains(all[4].Body, []byte(`"shop.analytics.d1_t2"`)) {
		t.Errorf("%d events; the task's end is %s", len(all), all[4].Body)
	}
}

func TestARefusedEventIsListedAndRetried(t *testing.T) {
	t.Parallel()
	db, receiver := load.New(t, testenv.SharedPostgres(t), 1, 1), load.NewReceiver(t)
	db.Add(t, load.History{Runs: 1})
	receiver.Inject(func(w http.ResponseWriter, _ func()) {
		receiver.Inject(nil)
		http.Error(w, "not today", http.StatusUnprocessableEntity)
	})
	settings := db.NewAgent(t, receiver.Transport())
	if output, err := settings.Command(t, "backfill").CombinedOutput(); err == nil || !bytes.Contains(output, []byte("set aside: 1")) {
		t.Fatalf("%v: %s", err, output)
	}
	if listed := testenv.Run(t, settings.Command(t, "outbox", "list")); !strings.Contains(listed, "not today") {
		t.Error(listed)
	}
	testenv.Run(t, settings.Command(t, "outbox", "retry", "--all"))
	testenv.Run(t, settings.Command(t, "backfill"))
	awaitLast(t, receiver, "COMPLETE d1", "START d1", "COMPLETE d1")
	if listed := testenv.Run(t, settings.Command(t, "outbox", "list")); listed != "Nothing waits.\nNothing is set aside.\n" {
		t.Error(listed)
	}
}

func TestSIGHUPReloadsThePolicyUnlessItIsInvalid(t *testing.T) {
	t.Parallel()
	db, receiver := load.New(t, testenv.SharedPostgres(t), 1, 2), load.NewReceiver(t)
	settings := db.NewAgent(t, receiver.Transport())
	testenv.WriteConfig(t, settings.Home, nil)
	agent := settings.Run(t)
	for _, step := range [][2]string{
		{`[{"scope": {"dag_id": "d1", "task_id": "t1"}, "controls": {"emit": false}}]`, "is reloaded"},
		{`[{"scope"`, "the old one stays"},
	} {
		testenv.WriteConfig(t, settings.Home, map[string]string{"openlineage.emission_policy": step[0]})
		_ = syscall.Kill(agent.Pid(), syscall.SIGHUP)
		load.AwaitLog(t, agent, step[1])
	}
	happened := oneRun(t, db, 1)
	maps.DeleteFunc(happened, func(_ string, h load.Happening) bool { return h.Job == "d1.t1" })
	awaitAll(t, receiver, happened, true)
}

func TestADeletedDAGLeavesThePage(t *testing.T) {
	t.Parallel()
	db := load.New(t, testenv.SharedPostgres(t), 2, 1)
	db.Add(t, load.History{Runs: 2})
	settings := db.NewAgent(t, "AIRFLOW__OL_AGENT__SWEEP_SCHEDULE=@every 1s", "AIRFLOW__OL_AGENT__RETENTION=1s")
	load.AwaitLog(t, settings.Run(t), "latest runs are read")
	testenv.Run(t, settings.Command(t, "why", "d1"))
	db.Do(t, "DELETE FROM dag_run WHERE dag_id = 'd1'; DELETE FROM dag_version WHERE dag_id = 'd1'")
	testenv.Eventually(t, patience, func() error {
		if output, _ := settings.Command(t, "why", "d1").CombinedOutput(); !bytes.Contains(output, []byte("seen no run")) {
			return fmt.Errorf("why still says %s", output)
		}
		return nil
	})
	testenv.Run(t, settings.Command(t, "why", "d2"))
}
