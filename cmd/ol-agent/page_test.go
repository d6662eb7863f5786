package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ol-agent/ol-agent/e2e/load"
	"github.com/ol-agent/ol-agent/e2e/recording"
	"github.com/ol-agent/ol-agent/e2e/testenv"
)

// installation is the agent beside a recorded Airflow.
type installation struct {
	recording.Recording
	t   *testing.T
	env []string
}

func install(t *testing.T, env ...string) installation {
	r := recording.Open(t, "3.4")
	return installation{r, t, append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + r.Home, "AIRFLOW_HOME=" + r.Home, "AIRFLOW__OL_AGENT__LISTEN=127.0.0.1:0",
	}, env...)}
}

// command finds ol-agent where TestMain has put it.
func (i installation) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = i.Home, i.env
	return cmd
}

// says runs the agent, and checks its status and the patterns of its output.
func (i installation) says(args string, status int, patterns ...string) string {
	i.t.Helper()
	cmd := i.command("ol-agent", strings.Fields(args)...)
	out, _ := cmd.CombinedOutput()
	if err := matchesAll(string(out), patterns); err != nil || cmd.ProcessState.ExitCode() != status {
		i.t.Fatalf("ol-agent %s: status %d, want %d; %v\n%s", args, cmd.ProcessState.ExitCode(), status, err, out)
	}
	return string(out)
}

func matchesAll(text string, patterns []string) error {
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			return fmt.Errorf("nothing matches %s", pattern)
		}
	}
	return nil
}

type servedPage struct {
	*testenv.Process
	t   *testing.T
	url string
}

var pageURL = regexp.MustCompile(`(?:"url":"|The page is at )(http://127\.0\.0\.1:\d+/)`)

func serving(t *testing.T, cmd *exec.Cmd) servedPage {
	t.Helper()
	process := testenv.Start(t, cmd)
	process.Await(t, time.Minute, func() error { return matchesAll(process.Log(), []string{pageURL.String()}) })
	return servedPage{process, t, pageURL.FindStringSubmatch(process.Log())[1]}
}

// shows waits for a path to answer with a code and patterns.
func (p servedPage) shows(path string, code int, patterns ...string) (body []byte) {
	p.t.Helper()
	p.Await(p.t, time.Minute, func() error {
		response, err := http.Get(p.url + path)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, _ = io.ReadAll(response.Body)
		if err := matchesAll(string(body), patterns); err != nil || response.StatusCode != code {
			return fmt.Errorf("/%s gives %d, want %d; %w\n%s", path, response.StatusCode, code, err, body)
		}
		return nil
	})
	return body
}

func TestAFirstStartShowsTheLatestRunsWithoutSendingThem(t *testing.T) {
	t.Parallel()
	backend := load.NewReceiver(t)
	agent := install(t, backend.Transport(), "AIRFLOW__LOGGING__BASE_LOG_FOLDER=none",
		`AIRFLOW__OPENLINEAGE__EMISSION_POLICY=[{"scope": {"dag_id": "region_targets"}, "controls": {"emit": false}},
			{"scope": {"dag_id": "customer_value", "task_id": "export"}, "controls": {"exclude_datasets": [".*"]}}]`)
	page := serving(t, agent.command("ol-agent", "run"))
	load.AwaitLog(t, page.Process, "latest runs are read")

	page.shows("healthz", 200, "ok: running")
	page.shows("coverage", 200, "Give the agent the task logs")
	page.shows("task?dag=daily_orders&task=build_daily_orders", 200, "read, not sent", "shop.raw.orders", "CREATE TABLE")
	page.shows("event?dag=daily_orders&task=build_daily_orders", 200, "columnLineage")
	page.shows("event?dag=region_targets", 404, "silences")
	agent.says("why daily_orders build_daily_orders", 0, "read, not sent", `reads +postgres://warehouse:5432 shop.raw.orders`, "sql +CREATE TABLE")
	agent.says("why", 0, `Give the agent the task logs: \d+ tasks`)
	agent.says("why region_targets set_target --json", 0, `"verdict": "silenced"`, `"reported": false`, `"policy": \[\s+".*emit`)
	agent.says("why customer_value export", 0, ": silenced", "policy .*exclude_datasets")
	agent.says("why daily_orders nothing", 1, "no try of task")
	agent.says("why nothing", 1, "no run of DAG")
	agent.says("__complete why daily_orders b", 0, "^build_daily_orders\n")
	for _, arrival := range backend.Arrivals() {
		if strings.HasPrefix(arrival.Job, "daily_orders") {
			t.Fatalf("%s was sent", arrival.Job)
		}
	}
}

func TestARefusedCredentialFailsTheHealthCheckAndFeedsTheAlerts(t *testing.T) {
	t.Parallel()
	backend := load.NewReceiver(t)
	backend.Inject(func(w http.ResponseWriter, _ func()) { http.Error(w, "the key has expired", http.StatusUnauthorized) })
	agent := install(t, backend.Transport())
	page := serving(t, agent.command("ol-agent", "run"))
	load.AwaitLog(t, page.Process, "watching Airflow")
	testenv.Start(t, agent.command("ol-agent", "backfill", "--dag", "daily_orders"))

	page.shows("healthz", 503, "refuses all events")
	page.shows("", 200, ">held<", "the key has expired")
	alerts, err := os.ReadFile(testenv.Root(t, "deploy", "alerts.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	page.shows("metrics", 200, append(regexp.MustCompile(`ol_agent_\w+`).FindAllString(string(alerts), -1),
		`destination_held\S+ 1`, `queue_events\S+ 4`, `events_total\S+result="hold",type="START"`)...)

	backend.Inject(nil)
	page.shows("metrics", 200, `queue_events\S+ 0`, `events_total\S+result="delivered",type="COMPLETE"} 2`)
	page.shows("healthz", 200)
}

func TestWhereThePageListens(t *testing.T) {
	t.Parallel()
	agent := install(t, "AIRFLOW__OPENLINEAGE__DISABLED=true")
	agent.env = slices.DeleteFunc(agent.env, func(setting string) bool { return strings.Contains(setting, "__LISTEN=") })
	agent.says("run --listen :0", 2, "needs a token")
	agent.says("run --listen 8795", 2, "write it as")

	// If this fails, the port is taken all the same.
	if taken, err := net.Listen("tcp", "127.0.0.1:8795"); err == nil {
		defer taken.Close()
	}
	page := serving(t, agent.command("ol-agent", "run"))
	load.AwaitLog(t, page.Process, "is taken")
	page.shows("healthz", 200, "switched off")
	page.shows("", 200, "AIRFLOW__OPENLINEAGE__DISABLED")
	agent.says("run --listen "+strings.Trim(page.url[len("http:"):], "/"), 1, "address already in use")
	if status := page.Stop(syscall.SIGTERM); status != 0 {
		t.Errorf("status %d:\n%s", status, page.Log())
	}
}
