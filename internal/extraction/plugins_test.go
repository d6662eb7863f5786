package extraction

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/ol-agent/ol-agent/e2e/testenv"
	"github.com/ol-agent/ol-agent/extractors/plugins"
	"github.com/ol-agent/ol-agent/extractors/sdk"
	"github.com/ol-agent/ol-agent/lineage"
)

// faultyPlugin greets with a manifest, and then does what each task's field "do" says.
func faultyPlugin(manifest string) {
	fmt.Println(manifest)
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		var task sdk.Task
		var fields struct{ Do string }
		if json.Unmarshal(lines.Bytes(), &task) != nil || task.Decode(&fields) != nil {
			os.Exit(1)
		}
		answer := func(members string) { fmt.Printf(`{"id":%d,%s}`+"\n", task.ID, members) }
		const fine = `"outputs":[{"namespace":"n","name":"fine"}]`
		switch fields.Do {
		case "":
			answer(fine)
		case "hang":
			time.Sleep(time.Hour)
		case "crash":
			fmt.Fprintln(os.Stderr, "ValueError: no good")
			os.Exit(7)
		case "flood":
			for {
				fmt.Print(strings.Repeat("x", 1<<16))
			}
		case "chatter":
			fmt.Fprint(os.Stderr, strings.Repeat("noise\n", 100_000))
			answer(fine)
		case "nonsense":
			fmt.Println("Loading...")
		case "wrong id":
			fmt.Println(`{"id":-1}`)
		case "answer twice":
			answer(fine)
			answer(fine)
		case "exit after":
			answer(fine)
			return
		case "echo":
			child := exec.Command("sleep", "600")
			_ = child.Start()
			seen, _ := json.Marshal(map[string]any{"task": task, "env": os.Environ(), "pid": os.Getpid(), "child": child.Process.Pid})
			answer(`"runFacets":{"seen":` + string(seen) + `}`)
		default:
			answer(fields.Do)
		}
	}
}

func withPlugins(t *testing.T, timeout time.Duration, commands ...[]string) *Extractor {
	e := newExtractor(t, nil)
	for _, command := range commands {
		plugin, err := plugins.Start(command, timeout, zerolog.Nop())
		must(t, err)
		e.AddPlugin(plugin)
	}
	return e
}

func faulty(manifest string) []string { return []string{os.Args[0], "plugin", manifest} }

var handlesCustom = faulty(`{"protocol":1,"operators":["acme.operators.Custom","SQLExecuteQueryOperator"]}`)

func custom(do string) *lineage.Report {
	report := try("Custom", map[string]any{"do": do})
	report.Try.TaskID = fmt.Sprint("task", report.Run.Key)
	report.Task.Inlets = []lineage.Iolet{{Kind: lineage.IoletAsset, URI: "s3://b/declared"}}
	return report
}

func TestPluginFaultCostsOneTry(t *testing.T) {
	e := withPlugins(t, 2*time.Second, handlesCustom)
	for do, want := range map[string]string{
		"hang": "timed out after 2s", "crash": "ended (exit status 7): ValueError: no good", "flood": "more than 4 MB",
		"nonsense": "is no answer", "wrong id": "without the id", `"error":"no good"`: "failed: no good",
		`"inputs":[{"name":"n"}]`: "lacks a namespace", `"inputs":"all"`: "is no answer", `"runFacets":{"a":null}`: "no JSON object",
		`"inputs":[{"namespace":"n","name":"n","facets":{"schema":{"fields":1}}}]`: "malformed schema",
		"chatter": "", "answer twice": "", "exit after": "",
	} {
		t.Run(do, func(t *testing.T) {
			before, bad, after := custom(""), custom(do), custom("")
			extract(t, e, before, bad, after)
			checkSummary(t, before, "> n fine")
			checkSummary(t, after, "> n fine")
			if found := bad.Lineage; want == "" {
				checkSummary(t, bad, "> n fine")
			} else if len(summary(found)) != 1 || !strings.Contains(found.Problems[0].Message, want) {
				t.Errorf("got %+v", found)
			}
		})
	}
}

func TestPluginThatAlwaysHangsIsRested(t *testing.T) {
	var reports []*lineage.Report
	for range 10 {
		end := custom("hang")
		reports = append(reports, startOf(end), end)
	}
	extract(t, withPlugins(t, time.Second, handlesCustom), reports...)
	waits := 0
	for _, report := range reports {
		checkSummary(t, report, "! timed_out")
		if !strings.Contains(report.Lineage.Problems[0].Message, "not asked") {
			waits++
		}
	}
	check(t, waits, 3)
}

func TestPluginStaysRunningAndGetsNoCredentials(t *testing.T) {
	t.Setenv("AIRFLOW_CONN_PG", "postgres://u:hunter2@db")
	e := withPlugins(t, time.Minute, handlesCustom)
	end := try("Custom", map[string]any{"do": "echo", "conn_id": "pg", "api_conn_id": "web", "body": lineage.CutOff})
	start := startOf(end)
	extract(t, e, start, end)
	var seen [2]struct {
		Task       sdk.Task
		Pid, Child int
	}
	for i, report := range []*lineage.Report{start, end} {
		facet := report.Lineage.RunFacets["seen"]
		must(t, json.Unmarshal(facet, &seen[i]))
		if strings.Contains(string(facet), "hunter2") {
			t.Errorf("the plugin saw %s", facet)
		}
	}
	check(t, seen[0].Pid, seen[1].Pid)
	check(t, []sdk.Event{seen[0].Task.Event, seen[1].Task.Event}, []sdk.Event{sdk.Start, sdk.Complete})
	check(t, seen[0].Task.Missing, map[string]string{"body": "cut_off"})
	check(t, seen[0].Task.Connections, map[string]sdk.Connection{
		"pg": {Type: "postgres", Host: "db", Schema: "shop", Namespace: pg}, "web": {Type: "http", Host: "https://web/api"},
	})

	e.Close()
	testenv.Eventually(t, 10*time.Second, func() error {
		for _, pid := range []int{seen[0].Pid, seen[0].Child} {
			// An orphan stays a zombie where nothing reaps it.
			if stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat"); syscall.Kill(pid, 0) == nil && !strings.Contains(string(stat), ") Z ") {
				return fmt.Errorf("process %d still runs", pid)
			}
		}
		return nil
	})
}

func TestPluginTakesTheExtractorsPlace(t *testing.T) {
	sql, empty := sqlTry(walkthrough), custom(`"jobFacets":{"j":{}}`)
	columns := custom(`"outputs":[{"namespace":"n","name":"o","outputFacets":{"outputStatistics":{"rowCount":1}},"facets":{` +
		`"schema":{"fields":[{"name":"b","type":"int"}]},` +
		`"columnLineage":{"fields":{"b":{"inputFields":[{"namespace":"n","name":"i","field":"a"}]}}}}}]`)
	extract(t, withPlugins(t, time.Minute, handlesCustom, faulty(`{"protocol":1,"operators":["Custom"]}`)), sql, empty, columns)
	checkSummary(t, sql, "> n fine")
	checkSummary(t, empty, "< s3://b declared")
	check(t, empty.Lineage.JobFacets, lineage.Facets{"j": []byte("{}")})
	checkSummary(t, columns, "> n o", "b = i.a")
	output := columns.Lineage.Outputs[0]
	check(t, []any{output.Schema, len(output.Facets), len(output.IOFacets)}, []any{[]lineage.Column{{Name: "b", Type: "int"}}, 0, 1})
}

func TestFailingFacetPluginLeavesTheDatasets(t *testing.T) {
	report := try("SqlSensor", map[string]any{"do": "crash", "conn_id": "pg", "sql": "SELECT 1 FROM t"})
	extract(t, withPlugins(t, time.Minute, faulty(`{"protocol":1,"everyTask":true}`)), report)
	checkSummary(t, report, "< "+pg+" shop.public.t", "! extractor_failed")
}

func TestPluginThatCannotGreetIsLeftOut(t *testing.T) {
	var log strings.Builder
	plugin, err := plugins.Start(faulty(`{"protocol":2,"operators":["Custom"]}`), time.Minute, zerolog.New(zerolog.SyncWriter(&log)))
	must(t, err)
	plugin.Close()
	if len(plugin.Manifest().Operators) > 0 || !strings.Contains(log.String(), "speaks protocol 2") {
		t.Errorf("%+v, %s", plugin.Manifest(), &log)
	}
	if _, err := plugins.Start([]string{"/no/such/plugin"}, time.Minute, zerolog.Nop()); err == nil {
		t.Error("a missing program was accepted")
	}
}

func TestExamplePlugins(t *testing.T) {
	python, program := testenv.Python(t, "airflow"), filepath.Join(t.TempDir(), "publish")
	testenv.Run(t, exec.Command("go", "build", "-o", program, testenv.Root(t, "examples", "plugins", "go")))
	e := withPlugins(t, time.Minute, []string{program}, []string{python, testenv.Root(t, "examples", "plugins", "python", "rebuild_table.py")})

	publish := try("PublishReportOperator", map[string]any{"dashboard": "sales", "bucket": "b", "key": "é.pdf"})
	rebuild := try("RebuildTableOperator", map[string]any{"warehouse_conn_id": "pg", "table": "m.t", "select": "SELECT a FROM s"})
	cut := try("RebuildTableOperator", map[string]any{"warehouse_conn_id": "pg", "table": "m.t", "select": lineage.CutOff})
	extract(t, e, publish, rebuild, cut)
	checkSummary(t, publish, "< dashboards sales", "> s3://b é.pdf")
	checkSummary(t, rebuild, "< "+pg+" shop.public.s", "> "+pg+" shop.m.t", "a = shop.public.s.a")
	checkSummary(t, cut, "! extractor_failed")
	check(t, []string{publish.Lineage.Extractor, rebuild.Lineage.Extractor}, []string{"plugin publish", "plugin rebuild_table.py"})
	for _, report := range []*lineage.Report{publish, rebuild} {
		check(t, string(report.Lineage.RunFacets["team"]), `{"name": "sales"}`)
	}
}
