package rest

// e2e holds this package to real API servers. The stand-in here only injects
// what those will not do on demand: expiry, gateways, throttling and races.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/lineage"
)

type standIn struct {
	sync.Mutex
	url string
	// before may answer in the API's place.
	before   func(http.ResponseWriter, *http.Request) bool
	runs     []string
	tasks    []object
	maxPage  int
	requests []string
}

func serve(t *testing.T) *standIn {
	s := &standIn{maxPage: pageSize}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.Lock()
	defer s.Unlock()
	s.requests = append(s.requests, r.URL.EscapedPath())
	if s.before != nil && s.before(w, r) {
		return
	}
	run := func(id string) object { return object{"dag_id": "d", "dag_run_id": id, "state": "running"} }
	page := func(field string, items []object) object {
		offset, _ := strconv.Atoi(r.FormValue("offset"))
		limit, _ := strconv.Atoi(r.FormValue("limit"))
		rest := items[min(offset, len(items)):]
		return object{field: rest[:min(limit, s.maxPage, len(rest))], "total_entries": len(items)}
	}
	answer := object{"version": "3.4.1"}
	id, isRun := strings.CutPrefix(r.URL.Path, "/api/v2/dags/d/dagRuns/")
	switch {
	case strings.HasSuffix(r.URL.Path, "/dagRuns"):
		var runs []object
		for _, id := range s.runs {
			runs = append(runs, run(id))
		}
		answer = page("dag_runs", runs)
	case strings.HasSuffix(r.URL.Path, "/taskInstances"):
		answer = page("task_instances", s.tasks)
	case isRun && slices.Contains(s.runs, id):
		answer = run(id)
	case isRun:
		w.WriteHeader(http.StatusNotFound)
		answer = object{"detail": "The DagRun was not found"}
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (s *standIn) open(t *testing.T, options Options) *Source {
	t.Helper()
	options.URL = s.url + "/api/v2/"
	if options.RequestsPerSecond == 0 {
		options.RequestsPerSecond = 10_000
	}
	source, err := Open(options)
	must(t, err)
	t.Cleanup(func() { source.Close() })
	return source
}

func (s *standIn) count(suffix string) (count int) {
	s.Lock()
	defer s.Unlock()
	for _, path := range s.requests {
		if strings.HasSuffix(path, suffix) {
			count++
		}
	}
	return count
}

func (s *standIn) change(do func()) {
	s.Lock()
	defer s.Unlock()
	do()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func task(id, state string) object {
	return object{"dag_id": "d", "dag_run_id": "r", "task_id": id, "map_index": -1, "try_number": 1, "state": state}
}

func TestCredentialsAreRenewedOnceWhenRefused(t *testing.T) {
	for _, refusal := range []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusFound} {
		for _, byCommand := range []bool{false, true} {
			api := serve(t)
			api.runs = []string{"a", "b", "c", "d"}
			valid, logins := "first", 0
			api.before = func(w http.ResponseWriter, r *http.Request) bool {
				switch {
				case r.URL.Path == "/auth/token":
					logins++
					fmt.Fprintf(w, `{"access_token": %q}`, valid)
				case r.URL.Path == "/api/v2/version" || r.Header.Get("Authorization") == "Bearer "+valid:
					return false
				default:
					w.Header().Set("Location", "/login")
					w.WriteHeader(refusal)
				}
				return true
			}
			var secrets []string
			options := Options{User: "u", Password: "p"}
			if byCommand {
				options = Options{Headers: func(context.Context) (output string, _ error) {
					api.change(func() { logins++; output = "\ufeffauthorization: Bearer " + valid + "\r\n\r\n" })
					return output, nil
				}}
			}
			options.Secret = func(learnt ...string) { secrets = append(secrets, learnt...) }
			source := api.open(t, options)
			_, err := source.Info(t.Context())
			must(t, err)
			api.change(func() { valid = "second" })
			runs, err := source.Runs(t.Context(), []airflow.RunRef{refOf("d", "a"), refOf("d", "b"), refOf("d", "c"), refOf("d", "d")})
			if err != nil || len(runs) != 4 || logins != 2 || api.count("/login") > 0 || !slices.Contains(secrets, "second") {
				t.Errorf("status %d, by command %v: %d runs after %d logins, secrets %q: %v", refusal, byCommand, len(runs), logins, secrets, err)
			}
		}
	}
}

func TestWhatNeedsAPersonSaysSoWithoutSecrets(t *testing.T) {
	api := serve(t)
	api.before = func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/api/v2/version" {
			http.Error(w, "hush", http.StatusUnauthorized)
		}
		return r.URL.Path != "/api/v2/version"
	}
	for want, options := range map[string]Options{
		"refuses the login":    {URL: api.url, User: "u", Password: "hush"},
		"refuses to show":      {URL: api.url, Token: "hush"},
		"holds a login":        {URL: "https://u:hush@airflow.example.com"},
		"cannot use":           {URL: "airflow.example.com/?key=hush"},
		"are both set":         {URL: api.url, User: "u", Password: "hush", Token: "hush"},
		"only one of":          {URL: api.url, Password: "hush"},
		"line 1 of its output": {URL: api.url, Headers: func(context.Context) (string, error) { return "hush", nil }},
	} {
		source, err := Open(options)
		if err == nil {
			_, err = source.Info(t.Context())
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

// A run that seems deleted is closed as failed, so only Airflow's word may count.
func TestOnlyAirflowCanSayThatARunIsGone(t *testing.T) {
	for _, answer := range []struct {
		status int
		body   string
	}{
		{404, "<html>no healthy upstream</html>"},
		{404, `{"detail": "Not Found"}`},
		{404, `{"error": "/api/v1 has been removed in Airflow 3"}`},
		{200, "<html>Sign in</html>"},
		{502, `{"detail": "bad gateway"}`},
	} {
		api := serve(t)
		api.before = func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path != "/api/v2/version" {
				http.Error(w, answer.body, answer.status)
			}
			return r.URL.Path != "/api/v2/version"
		}
		if runs, err := api.open(t, Options{}).Runs(t.Context(), []airflow.RunRef{refOf("d", "r")}); err == nil {
			t.Errorf("%v reads as %v", answer, runs)
		}
	}
	if runs, err := serve(t).open(t, Options{}).Runs(t.Context(), []airflow.RunRef{refOf("d", "r")}); err != nil || len(runs) > 0 {
		t.Errorf("a deleted run reads as %v, %v", runs, err)
	}
}

func TestRequestsKeepToTheBudgetAndToRetryAfter(t *testing.T) {
	attempt := func(source *Source) error {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		_, err := source.get(ctx, "/dags", nil)
		return err
	}
	api := serve(t)
	source := api.open(t, Options{})
	source.budget.SetLimit(0.001)
	source.budget.SetBurst(2)
	_, err := source.Info(t.Context())
	must(t, err)
	if attempt(source) == nil || api.count("") != 2 {
		t.Errorf("a budget of 2 allowed %d requests", api.count(""))
	}

	api = serve(t)
	api.before = func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Retry-After", "120")
		w.WriteHeader(http.StatusTooManyRequests)
		return true
	}
	source = api.open(t, Options{})
	_, err = source.Info(t.Context())
	if _, lasting := errors.AsType[*airflow.SetupError](err); err == nil || lasting || attempt(source) == nil || api.count("") != 1 {
		t.Errorf("after status 429: %v, and %d requests", err, api.count(""))
	}
}

func TestAListLosesNoRunWhenOthersAreDeleted(t *testing.T) {
	api := serve(t)
	api.maxPage = 7
	for i := range 60 {
		api.runs = append(api.runs, fmt.Sprint(i))
	}
	source, seen := api.open(t, Options{}), map[string]int{}
	for position, pages := "", 1; ; pages++ {
		refs, next, err := source.List(t.Context(), airflow.Query{Limit: 1000}, position)
		must(t, err)
		for _, ref := range refs {
			seen[ref.RunID]++
		}
		if pages == 5 {
			api.change(func() { api.runs = api.runs[20:] })
		}
		if position = next; next == "" {
			break
		}
	}
	for i := range 60 {
		if seen[fmt.Sprint(i)] == 0 {
			t.Errorf("run %d is missed", i)
		}
	}
}

// Airflow 2 pages in no order, and a try that seems gone is closed as failed.
func TestTasksThatMoveBetweenPagesAreReadAgain(t *testing.T) {
	api := serve(t)
	api.maxPage, api.runs = 2, []string{"r"}
	api.tasks = []object{task("a", "running"), task("b", "running"), task("c", "running")}
	moved := false
	api.before = func(_ http.ResponseWriter, r *http.Request) bool {
		if r.FormValue("offset") == "2" && !moved {
			api.tasks, moved = append(api.tasks[1:], api.tasks[0]), true
		}
		return false
	}
	runs, err := api.open(t, Options{}).Runs(t.Context(), []airflow.RunRef{refOf("d", "r")})
	if err != nil || !moved || len(runs[0].Tries) != 3 {
		t.Errorf("got %+v, %v", runs, err)
	}
}

func TestARunIsReadAgainOnlyWhenAPollShowsAChange(t *testing.T) {
	api := serve(t)
	api.runs, api.tasks = []string{"r"}, []object{task("a", "running")}
	source := api.open(t, Options{})
	info, err := source.Info(t.Context())
	must(t, err)
	poll := func() int64 {
		changes, err := source.Changes(t.Context(), info.Cursor)
		must(t, err)
		summaries, err := source.Summaries(t.Context(), changes.Runs)
		must(t, err)
		return summaries[refOf("d", "r").Key].Fingerprint
	}
	first := poll()
	if again := poll(); again != first || api.count("/r/taskInstances") != 1 {
		t.Errorf("an unchanged run was read %d times", api.count("/r/taskInstances"))
	}
	api.change(func() { api.tasks[0]["state"] = "success" })
	if poll() == first {
		t.Error("a task's end changed nothing")
	}
}

func TestARunIDStaysOneSegmentOfThePath(t *testing.T) {
	api := serve(t)
	_, err := api.open(t, Options{}).Runs(t.Context(), []airflow.RunRef{refOf("d", "a/../b?c#d e")})
	if must(t, err); api.count("/dagRuns/a%2F..%2Fb%3Fc%23d%20e") != 1 {
		t.Errorf("asked for %q", api.requests)
	}
}

func TestLeastClears(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(1e9+second, 0) }
	try := func(task, state string, number, maxTries int, queued int64, archived bool) lineage.Try {
		return lineage.Try{TryKey: lineage.TryKey{TaskID: task, Number: number}, State: state, MaxTries: maxTries, QueuedAt: at(queued), Archived: archived}
	}
	for name, c := range map[string]struct {
		queued, started int64
		tries           []lineage.Try
		want            int
	}{
		"a retry":                     {1, 2, []lineage.Try{try("a", "failed", 1, 1, 3, true), try("a", "success", 2, 1, 5, false)}, 0},
		"an API server that is ahead": {9, 2, []lineage.Try{try("a", "success", 1, 0, 3, false)}, 0},
		"a mark that frees a task":    {8, 9, []lineage.Try{try("a", "success", 1, 0, 3, false), try("b", "success", 1, 0, 10, false)}, 1},
		"a clear while it runs":       {8, 2, []lineage.Try{try("a", "failed", 1, 0, 3, true), try("a", "success", 2, 1, 9, false)}, 1},
		"retries and then a clear":    {8, 9, []lineage.Try{try("a", "failed", 1, 1, 3, true), try("a", "failed", 2, 1, 5, true)}, 1},
		"two clears of two tasks": {20, 21, []lineage.Try{
			try("a", "success", 1, 0, 3, true), try("b", "failed", 1, 0, 4, true), try("a", "success", 2, 1, 10, true), try("b", "failed", 2, 1, 11, true),
		}, 2},
	} {
		if got := leastClears(&lineage.DAGRun{QueuedAt: at(c.queued), StartedAt: at(c.started)}, c.tries); got != c.want {
			t.Errorf("%s: %d clears, want %d", name, got, c.want)
		}
	}
}
