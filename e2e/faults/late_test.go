package faults_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/ol-agent/ol-agent/e2e/load"
	"github.com/ol-agent/ol-agent/e2e/testenv"
)

func TestALogThatComesLateGivesAFullerEndAlsoAfterAKill(t *testing.T) {
	t.Parallel()
	db, receiver := load.New(t, testenv.SharedPostgres(t), 1, 2), load.NewReceiver(t)
	// Only the first task's SQL is missing from the database.
	db.Add(t, load.History{Runs: 1})
	db.Do(t, `UPDATE dag_run SET state = 'running', end_date = NULL;
		DELETE FROM rtif_v2 USING task_instance t WHERE t.id = task_instance_id AND t.task_id = 't1'`)
	logs := t.TempDir()
	settings := db.NewAgent(t, receiver.Transport(), "AIRFLOW__LOGGING__BASE_LOG_FOLDER="+logs, "AIRFLOW__OL_AGENT__EVIDENCE_WAIT=1s")
	db.Do(t, "UPDATE task_instance SET start_date = now(), end_date = now() + '1 s', updated_at = now()")
	var began string
	if err := db.QueryRow("SELECT to_json(start_date + '0.5 s') FROM task_instance LIMIT 1").Scan(&began); err != nil {
		t.Fatal(err)
	}
	agent := settings.Run(t)
	db.Do(t, "UPDATE dag_run SET state = 'success', end_date = now() + '2 s', updated_at = now()")
	awaitLast(t, receiver, "COMPLETE d1")
	agent.Stop(syscall.SIGKILL)

	path := filepath.Join(logs, "dag_id=d1", "run_id=past_0", "task_id=t1", "attempt=1.log")
	record := fmt.Sprintf(`{"timestamp":%s,"level":"info","event":"Executing: INSERT INTO a.found SELECT * FROM a.late",`+
		`"logger":"airflow.task.operators.airflow.providers.common.sql.operators.sql.SQLExecuteQueryOperator"}`+"\n", began)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(record), 0o600); err != nil {
		t.Fatal(err)
	}
	settings.Run(t)
	awaitLast(t, receiver, "COMPLETE d1", "COMPLETE d1.t1")
	var ends [][]byte
	for _, arrival := range receiver.Arrivals() {
		if arrival.Job == "d1.t1" && arrival.Event == "COMPLETE" {
			ends = append(ends, arrival.Body)
		} else if bytes.Contains(arrival.Body, []byte("extractionError")) {
			t.Errorf("the %s of %s has an error that a backend would keep", arrival.Event, arrival.Job)
		}
	}
	if len(ends) != 2 || !bytes.Contains(ends[0], []byte("extractionError")) || !bytes.Contains(ends[1], []byte(`"shop.a.found"`)) {
		t.Errorf("the task's ends:\n%s", bytes.Join(ends, []byte("\n")))
	}
}

func TestAStartWaitsForAWorkerThatIsSlowToRender(t *testing.T) {
	t.Parallel()
	db, receiver := load.New(t, testenv.SharedPostgres(t), 1, 1), load.NewReceiver(t)
	db.Add(t, load.History{Runs: 1})
	db.Do(t, `UPDATE dag_run SET state = 'running', end_date = NULL; UPDATE task_instance SET state = 'running', end_date = NULL;
		CREATE TABLE seed.later AS TABLE rtif_v2; DELETE FROM rtif_v2`)
	db.NewAgent(t, receiver.Transport()).Run(t)
	awaitLast(t, receiver, "START d1")
	db.Do(t, "SELECT pg_sleep(3); INSERT INTO rtif_v2 TABLE seed.later")
	awaitLast(t, receiver, "START d1", "START d1.t1")
	if start := receiver.Arrivals()[1].Body; !bytes.Contains(start, []byte(`"shop.analytics.d1_t1"`)) {
		t.Errorf("the START has no datasets: %s", start)
	}
}
