package web

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ol-agent/ol-agent/e2e/testenv"
	"github.com/ol-agent/ol-agent/internal/delivery"
	"github.com/ol-agent/ol-agent/internal/pipeline"
	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/lineage"
)

type site struct {
	*Server
	t     testing.TB
	store *state.Store
}

func newSite(t testing.TB, token string) site {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	store, err := state.Open(t.Context(), t.TempDir())
	must(t, err)
	s := Serve(listener, Options{Token: token, StuckAfter: time.Minute, Mask: strings.Clone})
	s.Show(Agent{Mode: Demo, Store: store})
	t.Cleanup(func() { s.Close(); _ = store.Close() })
	return site{s, t, store}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s site) request(method, path string, change func(*http.Request)) (int, string) {
	request, err := http.NewRequest(method, s.URL()+path, nil)
	must(s.t, err)
	change(request)
	response, err := http.DefaultClient.Do(request)
	must(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(s.t, err)
	return response.StatusCode, string(body)
}

func (s site) get(path string, wantCode int, wantTexts ...string) string {
	s.t.Helper()
	code, body := s.request(http.MethodGet, path, func(*http.Request) {})
	if code != wantCode || !holdsAll(body, wantTexts) {
		s.t.Fatalf("%s: want %d with %q, got %d:\n%.3000s", path, wantCode, wantTexts, code, body)
	}
	return body
}

func (s site) put(reports ...*lineage.Report) {
	must(s.t, s.store.Write(context.Background(), nil, func(tx *state.Tx) error {
		for _, report := range reports {
			must(s.t, tx.PutLatest(state.Latest{Report: report}))
		}
		return nil
	}))
}

func table(name string) lineage.DatasetID { return lineage.DatasetID{Namespace: "db", Name: name} }

// copying is a task whose flows are written "table.column>table.column".
func copying(dag, task string, flows ...string) *lineage.Report {
	report := &lineage.Report{
		Transition: lineage.Transition{Event: lineage.Complete, Run: &lineage.DAGRun{DAGID: dag}, Try: &lineage.Try{TryKey: lineage.TryKey{TaskID: task}}},
		Task:       &lineage.Task{ID: task}, Controls: lineage.Controls{Emit: true},
	}
	for _, flow := range flows {
		p := strings.FieldsFunc(flow, func(r rune) bool { return r == '.' || r == '>' })
		report.Lineage.Inputs = append(report.Lineage.Inputs, lineage.Dataset{DatasetID: table(p[0])})
		report.Lineage.Outputs = append(report.Lineage.Outputs, lineage.Dataset{DatasetID: table(p[2]), Columns: []lineage.ColumnLineage{
			{Name: p[3], Sources: []lineage.ColumnSource{{DatasetID: table(p[0]), Column: p[1]}}},
		}})
	}
	return report
}

var nodeTitle = regexp.MustCompile(`class="node [^>]*><title>([^<]*)`)

func (s site) nodes(name, column string, depth int) (titles []string) {
	for _, match := range nodeTitle.FindAllStringSubmatch(s.get(graphView{DatasetID: table(name), Column: column, Depth: depth}.link(), 200), -1) {
		titles = append(titles, match[1])
	}
	slices.Sort(titles)
	return titles
}

func TestWhoIsAnswered(t *testing.T) {
	const token = "a-token-of-some-length"
	open, locked := newSite(t, ""), newSite(t, token)
	host := func(name string) func(*http.Request) { return func(r *http.Request) { r.Host = name } }
	for i, c := range []struct {
		site         site
		method, path string
		change       func(*http.Request)
		want         int
	}{
		{open, "GET", "", host("LOCALHOST:1"), 200},
		{open, "GET", "", host("[::1]:8795"), 200},
		{open, "GET", "", host("localhost.example.com"), 403},
		{open, "GET", "metrics", host("127.0.0.1.example.com:8795"), 403},
		{open, "POST", "coverage", host("localhost"), 405},
		{locked, "GET", "coverage", host("localhost"), 401},
		{locked, "GET", "event?dag=d", func(r *http.Request) { r.SetBasicAuth(token, "") }, 401},
		{locked, "GET", "coverage", func(r *http.Request) { r.SetBasicAuth("anyone", token) }, 200},
		{locked, "GET", "lineage", func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+token) }, 200},
		{locked, "GET", "healthz", host("pod.example.com"), 200},
	} {
		if got, _ := c.site.request(c.method, c.path, c.change); got != c.want {
			t.Errorf("case %d: %s /%s gives %d, want %d", i, c.method, c.path, got, c.want)
		}
	}
}

func TestHealthFailsOnlyWhenAPersonIsNeeded(t *testing.T) {
	s, now, long := newSite(t, ""), time.Now(), time.Now().Add(-time.Hour)
	for _, c := range []struct {
		reading pipeline.Status
		sending delivery.Status
		code    int
		text    string
	}{
		{pipeline.Status{AdvancedAt: now, CaughtUpAt: long}, delivery.Status{Failing: true}, 200, "running"},
		{pipeline.Status{AdvancedAt: now, TroubleSince: now}, delivery.Status{}, 200, "running"},
		{pipeline.Status{Standby: true, AdvancedAt: long}, delivery.Status{}, 200, "standing by"},
		{pipeline.Status{AdvancedAt: long}, delivery.Status{}, 503, "stuck for 60 min"},
		{pipeline.Status{AdvancedAt: now, TroubleSince: long}, delivery.Status{}, 503, "stuck"},
		{pipeline.Status{AdvancedAt: now}, delivery.Status{Destination: "http", Held: true}, 503, "http refuses"},
	} {
		s.Show(Agent{
			Mode: Running, Reading: func() pipeline.Status { return c.reading }, Sending: func() []delivery.Status { return []delivery.Status{c.sending} },
		})
		s.get("healthz", c.code, c.text)
		s.get("", 200, c.text)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const text = `<i x="'">&`
	s, report := newSite(t, ""), copying(text, text, "a.x>b.x")
	id := lineage.DatasetID{Namespace: "javascript:" + text, Name: text}
	report.Lineage.Inputs[0] = lineage.Dataset{DatasetID: id, Schema: []lineage.Column{{Name: text, Type: text}}}
	report.Lineage.SQL, report.Lineage.Problems = text, []lineage.Problem{{Kind: lineage.UnknownConnection, Message: text, Subject: text}}
	s.put(report)
	for _, path := range []string{
		"coverage", "lineage", link("lineage", "q", text), link("tasks", "dag", text), link("task", "dag", text, "task", text),
		graphView{DatasetID: id, Column: text}.link(), graphView{DatasetID: id, DAG: text, Task: text}.link(),
	} {
		if body := s.get(path, 200, "&lt;i x="); strings.Contains(body, "<i x") || strings.Contains(body, `href="javascript`) {
			t.Errorf("%s holds markup:\n%s", path, body)
		}
	}
	s.get(link("task", "dag", "\xff\x00", "task", text), 404, "&lt;i")
	s.get("lineage?page=-7", 200, "2 datasets")
}

func TestAColumnIsFollowedWithoutMixingPaths(t *testing.T) {
	s := newSite(t, "")
	s.put(copying("d", "one", "a.x>b.X", "a.y>b.y"), copying("d", "two", "b.x>c.sum", "b.y>c.other"),
		copying("d", "loop", "c.sum>c.sum"), copying("d", "aside", "a.x>e.x"))
	if got, want := s.nodes("b", "x", 4), []string{"d.loop", "d.one", "d.two", "db a x", "db b x", "db c sum"}; !slices.Equal(got, want) {
		t.Errorf("the column: got %q, want %q", got, want)
	}
	if got, want := s.nodes("a", "", 1), []string{"d.aside", "d.one", "db a", "db b", "db e"}; !slices.Equal(got, want) {
		t.Errorf("the table: got %q, want %q", got, want)
	}
	s.get(graphView{DatasetID: table("a"), Depth: 1}.link(), 200, `class="more"`)
}

func TestTheIndexFollowsTheStateAndIsDroppedWhenUnused(t *testing.T) {
	s := newSite(t, "")
	held := func() int {
		s.index.mutex.Lock()
		defer s.index.mutex.Unlock()
		if s.index.atlas != nil {
			s.index.atlas.madeAt = time.Time{}
		}
		return len(s.index.jobs)
	}
	s.put(copying("d", "old", "a.x>b.x"))
	for _, path := range []string{"", "metrics", "healthz"} {
		if s.get(path, 200); held() > 0 {
			t.Fatalf("/%s builds the index", path)
		}
	}
	s.get("lineage", 200, "2 datasets")
	must(t, s.store.Write(t.Context(), nil, func(tx *state.Tx) error { return tx.ForgetLatest("d", func(string) bool { return false }) }))
	s.put(copying("d", "new", "a.x>c.x", "a.x>e.x"))
	held()
	s.index.life = time.Millisecond
	s.get("lineage", 200, "3 datasets")
	testenv.Eventually(t, time.Minute, func() error {
		if count := held(); count > 0 {
			return fmt.Errorf("it still holds %d jobs", count)
		}
		return nil
	})
}

// warehouse has a task for each table, which reads three earlier ones and a calendar.
func warehouse(t testing.TB, tables int) site {
	s, random := newSite(t, ""), rand.New(rand.NewPCG(1, 2))
	var reports []*lineage.Report
	for i := 1; i < tables; i++ {
		flows := []string{fmt.Sprintf("calendar.day>t%d.day", i)}
		for range 3 {
			flows = append(flows, fmt.Sprintf("t%d.x>t%d.x", random.IntN(i), i))
		}
		report := copying(fmt.Sprint("d", i/10), fmt.Sprint("load_", i), flows...)
		report.Lineage.SQL = strings.Repeat("SELECT x FROM t; ", 60)
		reports = append(reports, report)
	}
	s.put(reports...)
	return s
}

func TestAGraphIsBoundedAroundAHub(t *testing.T) {
	s := warehouse(t, 600)
	for _, column := range []string{"", "day"} {
		if count := len(s.nodes("calendar", column, 99)); count <= fanOut || count > maxNodes {
			t.Errorf("column %q has %d nodes", column, count)
		}
	}
	s.get(link("tasks", "namespace", "db", "name", "calendar", "page", 5), 200, "501–599 of 599")
}

func BenchmarkPage(b *testing.B) {
	for _, tables := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(tables), func(b *testing.B) {
			s := warehouse(b, tables)
			b.Run("first visit", func(b *testing.B) {
				for b.Loop() {
					s.index.forget()
					s.get("coverage", 200)
				}
			})
			for name, path := range map[string]string{
				"search": "lineage?q=t12", "graph": graphView{DatasetID: table("t500")}.link(),
				"largest graph": graphView{DatasetID: table("t500"), Depth: maxDepth}.link(),
				"column":        graphView{DatasetID: table("t500"), Column: "x"}.link(),
			} {
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						s.get(path, 200)
					}
				})
			}
		})
	}
}
