package main

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ol-agent/ol-agent/e2e/load"
	"github.com/ol-agent/ol-agent/e2e/testenv"
)

func TestDoctorNamesWhatASwitchWouldLoseAndWritesNothing(t *testing.T) {
	t.Parallel()
	backend := load.NewReceiver(t)
	agent := install(t, backend.Transport(), "AIRFLOW__OL_AGENT__POL_INTERVAL=1", "AIRFLOW__SECRETS__BACKEND=acme.Vault")
	agent.says("doctor", 0, `ok +airflow .*Airflow 3\.4`, `ok +clock`, `ok +logs`, `ok +destination`, `warning +settings .*POLL_INTERVAL`,
		`warning +settings .*acme.Vault`, `warning +provider .*also sending, by the log`)
	agent.says("doctor --logs none --json", 0, `(?s)Give the agent the task logs[^}]*"stored_fields\.`, "if Airflow has these settings")
	if _, err := os.Stat(filepath.Join(agent.Home, "ol-agent")); err == nil {
		t.Error("doctor made a state")
	}
	for _, arrival := range backend.Arrivals() {
		if arrival.Job != "" {
			t.Errorf("doctor sent %s", arrival.Job)
		}
	}
}

func TestDoctorGoesOnPastEachFailure(t *testing.T) {
	t.Parallel()
	backend := load.NewReceiver(t)
	backend.Inject(func(w http.ResponseWriter, _ func()) { w.WriteHeader(http.StatusUnauthorized) })
	agent := install(t, backend.Transport(), "AIRFLOW__OL_AGENT__SWEEP_SCHEDULE=often")
	agent.says("doctor --db sqlite:///missing.db --state airflow.db/state", 1,
		`failure +settings .*sweep_schedule`, `failure +airflow`, `failure +state`, `failure +destination .*401`)
}

func TestTheGrantsThatDoctorPrintsAreEnough(t *testing.T) {
	testenv.Long(t)
	database := load.New(t, testenv.SharedPostgres(t), 2, 2)
	database.Add(t, load.History{Runs: 2})
	database.Do(t, "CREATE ROLE newcomer LOGIN PASSWORD 'newcomer-s3cret'")
	address, _ := url.Parse(database.URL)
	address.User = url.UserPassword("newcomer", "newcomer-s3cret")
	agent := install(t, "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN="+address.String())

	out := agent.says("doctor", 1, "GRANT SELECT ON .* TO .?newcomer")
	for round := 0; strings.Contains(out, "GRANT") && round < 5; round++ {
		for _, grant := range regexp.MustCompile(`GRANT .*;`).FindAllString(out, -1) {
			database.Do(t, grant)
		}
		text, _ := agent.command("ol-agent", "doctor").CombinedOutput()
		out = string(text)
	}
	if out = agent.says("doctor", 0, `ok +connections`, "4 of 4 tasks"); strings.Contains(out, "s3cret") {
		t.Errorf("a password is shown:\n%s", out)
	}
}
