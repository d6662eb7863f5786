// Command drive runs the test harness's Airflow outside a test.
//
//	go run ./e2e/drive serve           Airflow and Marquez on loopback, until interrupted
//	go run ./e2e/drive record VERSION  play the scenario, and keep it in e2e/recording/testdata
//	go run ./e2e/drive demo            run the shop's DAGs, and keep them in internal/demo
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ol-agent/ol-agent/e2e/recording"
	"github.com/ol-agent/ol-agent/e2e/scenario"
	"github.com/ol-agent/ol-agent/e2e/testenv"
)

func main() {
	args := slices.Concat(os.Args[1:], []string{"", ""})
	job := map[string]func(*testing.T){
		"serve":  serve,
		"record": func(t *testing.T) { record(t, args[1]) },
		"demo":   recordDemo,
	}[args[0]]
	if job == nil || args[0] == "record" && !slices.Contains(recording.Versions, args[1]) {
		fmt.Fprintf(os.Stderr, "usage: drive serve | record %s | demo\n", strings.Join(recording.Versions, "|"))
		os.Exit(2)
	}
	// A missing tool is a failure here, and no reason to skip.
	os.Setenv("OL_AGENT_TEST_ALL", "1")
	// The harness reports through a testing.T, so the job runs as the only test.
	os.Args = []string{os.Args[0], "-test.v"}
	everything := func(_, _ string) (bool, error) { return true, nil }
	testing.Main(everything, []testing.InternalTest{{Name: args[0], F: job}}, nil, nil)
}

func serve(t *testing.T) {
	marquez := testenv.Marquez(t)
	options := scenario.Options(t)
	options.Provider = false
	options.Settings = map[string]string{
		"openlineage.transport":                   fmt.Sprintf(`{"type": "http", "url": %q}`, marquez.URL),
		"dag_processor.min_file_process_interval": "30",
	}
	airflow := testenv.Airflow(t, options)
	marquez.Await(t)
	fmt.Printf("Airflow  %s\nMarquez  %s/api/v1\nAgent    AIRFLOW_HOME=%s ol-agent run --db %s\n",
		airflow.URL, marquez.URL, airflow.Home, airflow.ReaderURL)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	<-ctx.Done()
}

func record(t *testing.T, version string) {
	options := scenario.Options(t)
	options.Env = recording.Env(version)
	airflow := recording.Start(t, options)
	scenario.Play(t, airflow, scenario.Steps(airflow))
	recording.Save(t, airflow, recording.Path(t, version))
}

func recordDemo(t *testing.T) {
	airflow := recording.Start(t, testenv.AirflowOptions{DAGs: []string{testenv.Root(t, "examples", "dags", "shop")}})
	scenario.Play(t, airflow, []scenario.Step{scenario.Shop})
	// The demo has no Fernet key, and never connects to the warehouse.
	airflow.Call(t, "PATCH", "/connections/postgres_default?update_mask=password",
		map[string]any{"connection_id": "postgres_default", "conn_type": "postgres", "password": nil}, nil)
	recording.Save(t, airflow, testenv.Root(t, "internal", "demo", "airflow.zip"))
}
