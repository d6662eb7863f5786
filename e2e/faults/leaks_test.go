package faults_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"

	"github.com/ol-agent/ol-agent/e2e/load"
	"github.com/ol-agent/ol-agent/e2e/testenv"
)

// storedBodies reads what the state holds, decompressed.
func storedBodies(t *testing.T, home string) (all []byte) {
	state := testenv.OpenSQLite(t, "sqlite:///"+filepath.Join(home, "ol-agent", "state.db"))
	for _, table := range []string{"ledgers", "pending", "outbox", "rejected", "latest"} {
		rows, err := state.Query("SELECT body FROM " + table)
		for err == nil && rows.Next() {
			var body []byte
			if err = rows.Scan(&body); err == nil {
				body, err = s2.Decode(nil, body)
				all = append(all, body...)
			}
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return all
}

func TestCanariesReachNoEventLogPageOrStateOfARunningAgent(t *testing.T) {
	t.Parallel()
	db, receiver := load.New(t, testenv.SharedPostgres(t), 1, 2), load.NewReceiver(t)
	db.Add(t, load.History{Runs: 1})
	db.Do(t, `UPDATE dag_run SET state = 'running', end_date = NULL, conf = '{"api_key": "canary-conf", "url": "https://u:canary-url@h/x"}';
		UPDATE task_instance SET state = 'running', end_date = NULL WHERE task_id = 't2';
		INSERT INTO connection (id, conn_id, conn_type, password, is_encrypted, is_extra_encrypted)
			VALUES (2, 'other', 'http', 'canary-connection', false, false);
		UPDATE rtif_v2 SET rendered_fields = rendered_fields::jsonb || jsonb_build_object('parameters', '["canary-bind"]'::jsonb, 'sql',
			$$ALTER USER u PASSWORD 'canary-clause'; COPY marker FROM 's3://b/k' CREDENTIALS 'aws_secret_access_key=canary-copy';
			SELECT 'canary-conf', 'canary-connection'$$)`)
	// The backend quotes the key in its refusal, and then keeps the rest waiting.
	receiver.Inject(func(w http.ResponseWriter, _ func()) {
		receiver.Inject(status(http.StatusServiceUnavailable))
		http.Error(w, "bad key canary-key", http.StatusBadRequest)
	})
	address := fmt.Sprint("127.0.0.1:", testenv.FreePort(t))
	settings := db.NewAgent(t, "AIRFLOW__OL_AGENT__LISTEN="+address, "AIRFLOW__OL_AGENT__LOG_LEVEL=debug",
		strings.Replace(receiver.Transport(), "}", `, "auth": {"type": "api_key", "apiKey": "canary-key"}}`, 1))
	agent := settings.Run(t)
	load.AwaitLog(t, agent, "takes no events")
	seen := map[string][]byte{"the state": storedBodies(t, settings.Home)}
	receiver.Inject(nil)
	awaitLast(t, receiver, "START d1.t2")

	for _, arrival := range receiver.Arrivals() {
		seen["the events"] = append(seen["the events"], arrival.Body...)
	}
	seen["why"] = []byte(testenv.Run(t, settings.Command(t, "why", "d1", "t1", "--json")))
	seen["outbox list"] = []byte(testenv.Run(t, settings.Command(t, "outbox", "list", "--json")))
	for _, path := range []string{"/", "/metrics", "/healthz", "/coverage", "/task?dag=d1&task=t1", "/event?dag=d1&task=t1"} {
		response, err := http.Get("http://" + address + path)
		if err == nil && response.StatusCode != http.StatusOK {
			err = errors.New(response.Status)
		}
		if err == nil {
			seen[path], err = io.ReadAll(response.Body)
		}
		if err != nil {
			t.Fatal(path, err)
		}
	}
	seen["the log"] = []byte(agent.Log())
	for place, text := range seen {
		if i := bytes.Index(text, []byte("canary")); i >= 0 {
			t.Errorf("in %s: …%s…", place, text[max(0, i-60):min(len(text), i+30)])
		}
	}
	for _, place := range []string{"the state", "the events", "why"} {
		if !bytes.Contains(seen[place], []byte("marker")) {
			t.Errorf("%s lacks the SQL, so its check proves nothing", place)
		}
	}
}
