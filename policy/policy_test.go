package policy

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/rs/zerolog"

	"github.com/ol-agent/ol-agent/lineage"
)

const (
	python  = "airflow.providers.standard.operators.python.PythonOperator"
	bash    = "airflow.providers.standard.operators.bash.BashOperator"
	http    = "airflow.providers.http.operators.http.HttpOperator"
	s3Hook  = "airflow.providers.amazon.aws.hooks.s3.S3Hook"
	gcsHook = "airflow.providers.google.cloud.hooks.gcs.GCSHook"
)

func mustNew(t testing.TB, options Options) *Policy {
	t.Helper()
	p, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func ruleFor(scope, controls string, more ...string) string {
	return fmt.Sprintf(`{"scope": {%s}, "controls": {%s}%s}`, scope, controls, strings.Join(append([]string{""}, more...), ", "))
}

const (
	regex  = `"match_mode": "regex"`
	locked = `"locked": true`
)

func list(rules ...string) string { return "[" + strings.Join(rules, ",") + "]" }

func dagOf(id string) *lineage.DAG { return &lineage.DAG{ID: id, Hash: "1"} }

func taskOf(id, operator, authored string) *lineage.Task {
	dot := strings.LastIndexByte(operator, '.')
	return &lineage.Task{ID: id, Module: operator[:dot], Class: operator[dot+1:], Authored: lineage.Authored{Policy: []byte(authored)}}
}

func dataset(namespace, name, hook string) lineage.Dataset {
	return lineage.Dataset{DatasetID: lineage.DatasetID{Namespace: namespace, Name: name}, Hook: hook}
}

// expect takes the controls that are not at their default.
func expect(t *testing.T, c lineage.Controls, want string) {
	t.Helper()
	var changed []string
	for name, differs := range map[string]bool{
		"silent": !c.Emit, "no-extraction": !c.ExtractOperatorMetadata, "no-source": !c.IncludeSourceCode,
		"no-hooks": !c.HookLineage, "full-info": c.IncludeFullTaskInfo,
	} {
		if differs {
			changed = append(changed, name)
		}
	}
	slices.Sort(changed)
	if got := strings.Join(changed, " "); got != want || len(c.Reasons) < len(changed) {
		t.Errorf("got %q, want %q; reasons: %q", got, want, c.Reasons)
	}
}

func TestTheProvidersExampleOfTiers(t *testing.T) {
	p := mustNew(t, Options{Rules: list(
		ruleFor(`"operator": "`+http+`"`, `"emit": false`),
		ruleFor(`"operator": "`+python+`"`, `"include_source_code": false`),
		ruleFor(`"dag_id": "expensive_dag"`, `"extract_operator_metadata": false`),
		ruleFor(`"dag_id": "expensive_dag", "task_id": "send_report"`, `"extract_operator_metadata": true`),
		ruleFor(`"dag_id": "my_dag", "task_id": "sensitive_task"`, `"hook_lineage": false`),
		ruleFor(`"dag_id": "reporting_dag"`, `"emit_dag_events": false`),
		ruleFor(`"dag_id": "full_control_dag"`, `"emit": false`),
		ruleFor(`"dag_id": "full_control_dag", "task_id": "critical_task"`, `"emit": true`),
		ruleFor(`"dag_id": "^staging_.*"`, `"emit": false`, regex),
		ruleFor(`"dag_id": "audit_dag"`, `"include_full_task_info": true`),
		ruleFor(``, `"include_source_code": false`),
	)})
	for _, c := range []struct{ dag, task, operator, want, run string }{
		{"any", "t", http, "no-source silent", ""},
		{"any", "t", python, "no-source", ""},
		{"any", "t", bash, "no-source", ""},
		{"expensive_dag", "t", bash, "no-extraction no-source", ""},
		{"expensive_dag", "send_report", bash, "no-source", ""},
		{"my_dag", "sensitive_task", bash, "no-hooks no-source", ""},
		{"reporting_dag", "t", bash, "no-source", "silent"},
		{"full_control_dag", "t", bash, "no-source silent", "silent"},
		{"full_control_dag", "critical_task", bash, "no-source", "silent"},
		{"staging_orders", "t", bash, "no-source silent", "silent"},
		{"not_staging_orders", "t", bash, "no-source", ""},
		{"audit_dag", "t", bash, "full-info no-source", ""},
	} {
		t.Run(c.dag+"/"+c.task, func(t *testing.T) {
			expect(t, p.Task(dagOf(c.dag), taskOf(c.task, c.operator, "")), c.want)
			expect(t, p.DAGRun(dagOf(c.dag)), c.run)
		})
	}
}

func TestASpecificEmitBeatsTheShorthand(t *testing.T) {
	p := mustNew(t, Options{Rules: list(ruleFor(`"dag_id": "X"`, `"emit": false, "emit_task_events": true`))})
	expect(t, p.Task(dagOf("X"), taskOf("t", bash, "")), "")
	expect(t, p.DAGRun(dagOf("X")), "silent")
}

func TestTheLastRuleWinsAndTheAuditLogSaysSoOnce(t *testing.T) {
	var log bytes.Buffer
	p := mustNew(t, Options{Rules: list(ruleFor(``, `"emit": false`), ruleFor(``, `"emit": true`)), Log: zerolog.New(&log)})
	for _, authored := range []string{"", "", `{"hook_lineage": true}`} {
		expect(t, p.Task(dagOf("d"), taskOf("t", bash, authored)), "")
	}
	for _, line := range []string{`"warn","message":"emission policy for task t of DAG d: contradictory`, `"info","message":"emission policy for task t of DAG d: emit_task_events is true by rule 2`} {
		if strings.Count(log.String(), line) != 1 {
			t.Errorf("want %s once in:\n%s", line, &log)
		}
	}
	if len(p.Conflicts) == 0 {
		t.Error("the conflict was not found in the rules alone")
	}
}

func TestAuthorsOverrideAllButLockedRules(t *testing.T) {
	open := mustNew(t, Options{DisableSourceCode: true})
	expect(t, open.Task(dagOf("d"), taskOf("sensitive", python, `{"emit": false, "include_source_code": false}`)), "no-source silent")
	expect(t, open.Task(dagOf("d"), taskOf("extract", python, `{"include_source_code": true}`)), "")
	expect(t, open.DAGRun(&lineage.DAG{ID: "d", Authored: lineage.Authored{Policy: []byte(`{"emit_dag_events": false}`)}}), "silent")

	floor := mustNew(t, Options{Rules: list(ruleFor(``, `"emit": false`, locked), ruleFor(`"dag_id": "d"`, `"emit": true`))})
	controls := floor.Task(dagOf("d"), taskOf("t", python, `{"emit": false, "hook_lineage": false}`))
	expect(t, controls, "no-hooks")
	if !strings.Contains(strings.Join(controls.Reasons, "\n"), "locked by rule 1") {
		t.Errorf("reasons: %q", controls.Reasons)
	}
}

func TestTheProvidersExampleOfOlderOptions(t *testing.T) {
	p := mustNew(t, Options{
		Rules:             list(ruleFor(`"dag_id": "my_dag"`, `"include_source_code": true`)),
		DisabledOperators: []string{python}, DisableSourceCode: true, IncludeFullTaskInfo: true, SelectiveEnable: true,
	})
	dag, optedIn := dagOf("my_dag"), taskOf("opted_in_task", python, "")
	optedIn.Authored.Enabled = new(true)
	expect(t, p.Task(dag, optedIn), "full-info")
	expect(t, p.Task(dagOf("other"), taskOf("t", bash, "")), "full-info no-source silent")
	expect(t, p.DAGRun(dag), "silent")
	dag.Tasks = map[string]*lineage.Task{optedIn.ID: optedIn}
	expect(t, p.DAGRun(dag), "")
}

func TestOnlyAnOperatorRuleUndoesDisabledForOperators(t *testing.T) {
	for scope, want := range map[string]string{``: "silent", `"operator": "my.pkg.MyOperator"`: ""} {
		p := mustNew(t, Options{Rules: list(ruleFor(scope, `"emit": true`)), DisabledOperators: []string{"my.pkg.MyOperator"}})
		expect(t, p.Task(dagOf("d"), taskOf("t", "my.pkg.MyOperator", "")), want)
	}
}

func TestATaskOfAnUnreadableDAGIsWithheldByItsClassName(t *testing.T) {
	p := mustNew(t, Options{DisabledOperators: []string{http}, Rules: list(
		ruleFor(`"operator": ".*Bash.*"`, `"include_source_code": false, "include_full_task_info": true`, regex),
	)})
	for class, want := range map[string]string{"HttpOperator": "silent", "BashOperator": "no-source", "Operator": ""} {
		expect(t, p.Task(&lineage.DAG{ID: "d"}, &lineage.Task{ID: "t", Class: class}), want)
	}
}

func TestSlowPatterns(t *testing.T) {
	id := strings.Repeat("a", 60) + "!"
	controls := `"emit": false, "include_full_task_info": true`
	t.Run("a regular one needs no backtracking", func(t *testing.T) {
		p := mustNew(t, Options{Rules: list(ruleFor(`"dag_id": "(a+)+"`, controls, regex))})
		expect(t, p.Task(dagOf(id), taskOf("t", bash, "")), "")
	})
	t.Run("one that runs out of time only withholds", func(t *testing.T) {
		p := mustNew(t, Options{Rules: list(
			ruleFor(`"dag_id": "(?=a)(a+)+"`, controls, regex), ruleFor(``, `"exclude_datasets": ["(?=a)(a+)+"]`),
		)})
		expect(t, p.Task(dagOf(id), taskOf("t", bash, "")), "silent")
		if !p.Exclusion(dagOf("d"), taskOf("t", bash, ""), "").Excludes(id) {
			t.Error("the dataset was kept")
		}
	})
}

func TestAnInvalidRuleIsSkippedWithItsCause(t *testing.T) {
	for rule, cause := range map[string]string{
		`5`:                             "must be a JSON object",
		`{"controls": {"emit": false}}`: "scope is missing",
		ruleFor(`"dgg_id": "d"`, `"emit": false`):  `"dgg_id"`,
		ruleFor(`"dag_id": 1`, `"emit": false`):    "dag_id must be a string",
		ruleFor(`"task_id": "t"`, `"emit": false`): "needs dag_id",
		ruleFor(``, ``):                                            "controls is empty",
		ruleFor(``, `"emit": "false"`):                             "emit must be true or false",
		ruleFor(``, `"exclude_datasets": ["*.csv"]`):               "nothing to repeat",
		ruleFor(`"hook": "h"`, `"emit": false`):                    "not emit",
		ruleFor(`"operator": "o"`, `"emit_dag_events": false`):     "does not accept emit_dag_events",
		ruleFor(`"dag_id": "(?<n>a)"`, `"emit": false`, regex):     "not a valid regular expression",
		ruleFor(`"dag_id": "d"`, `"emit": false`, `"locked": "y"`): "locked must be",
	} {
		p := mustNew(t, Options{Rules: list(ruleFor(``, `"hook_lineage": false`), rule)})
		if len(p.Skipped) != 1 || !strings.HasPrefix(p.Skipped[0], "rule 2 ") || !strings.Contains(p.Skipped[0], cause) {
			t.Errorf("%s: got %q, want %q", rule, p.Skipped, cause)
		}
		expect(t, p.Task(dagOf("d"), taskOf("t", bash, "")), "no-hooks")
	}
}

func TestAnythingButAnArrayIsAnError(t *testing.T) {
	for _, rules := range []string{`{}`, `null`, `"[]"`, `[{"scope": {}},]`, `[] []`} {
		if _, err := New(Options{Rules: rules}); err == nil || !strings.Contains(err.Error(), "JSON array") {
			t.Errorf("%s: %v", rules, err)
		}
	}
}

func TestTheProvidersExamplesOfExcludedDatasets(t *testing.T) {
	p := mustNew(t, Options{Rules: list(
		ruleFor(`"hook": ".*\\.S3Hook"`, `"exclude_datasets": ["s3://.*/_temporary/.*"]`, regex),
		ruleFor(`"dag_id": "chunked_dag", "task_id": "upload", "hook": "`+s3Hook+`"`, `"exclude_datasets": ["s3://my-bucket/staging/part_.*"]`),
		ruleFor(`"dag_id": "noisy_dag", "hook": "`+gcsHook+`"`, `"hook_lineage": false`),
		ruleFor(`"dag_id": "files"`, `"exclude_datasets": ["file://host1/staging/part_1", "file/tmp/part_1"]`, locked),
	)})
	temporary, part := dataset("s3://my-bucket", "x/_temporary/0", s3Hook), dataset("s3://my-bucket", "staging/part_1", s3Hook)
	const staging = `{"exclude_datasets": ["s3://my-bucket/staging/.*"]}`
	for _, c := range []struct {
		dag, authored string
		dataset       lineage.Dataset
		excluded      bool
	}{
		{"any", "", temporary, true},
		{"any", "", dataset("s3://my-bucket", "x/_temporary/0", ""), false},
		{"chunked_dag", "", part, true},
		{"chunked_dag", "", temporary, false},
		{"noisy_dag", "", dataset("gs://b", "x", gcsHook), true},
		{"noisy_dag", "", part, false},
		{"files", "", dataset("file://host1", "/staging/part_1", ""), true},
		{"files", "", dataset("file", "/tmp/part_1", ""), true},
		{"any", staging, part, true},
		{"any", staging, temporary, false},
		{"files", staging, part, false},
	} {
		report := lineage.Report{DAG: dagOf(c.dag), Task: taskOf("upload", python, c.authored)}
		report.Lineage.Outputs = []lineage.Dataset{c.dataset}
		p.Filter(&report)
		if excluded := len(report.Lineage.Outputs) == 0; excluded != c.excluded || excluded != (len(report.Controls.Reasons) > 0) {
			t.Errorf("%+v: excluded %v, reasons %q", c, excluded, report.Controls.Reasons)
		}
		expect(t, p.Task(report.DAG, report.Task), "")
	}
}

func TestAnExcludedDatasetLeavesQueriesAndColumnLineage(t *testing.T) {
	p := mustNew(t, Options{Rules: list(ruleFor(``, `"exclude_datasets": ["db/pii"]`), ruleFor(`"hook": "h"`, `"hook_lineage": false`))})
	pii, open := dataset("db", "pii", ""), dataset("db", "open", "")
	fromPII, fromOpen := lineage.ColumnSource{DatasetID: pii.DatasetID}, lineage.ColumnSource{DatasetID: open.DatasetID}
	build := func() lineage.Lineage {
		out := dataset("db", "out", "")
		out.Influences = []lineage.ColumnSource{fromPII}
		out.Columns = []lineage.ColumnLineage{{Name: "a", Sources: []lineage.ColumnSource{fromPII}}, {Name: "b", Sources: []lineage.ColumnSource{fromPII, fromOpen}}}
		out.Facets = lineage.Facets{"columnLineage": []byte(`{"fields": {"a": {"inputFields": [{"namespace": "db", "name": "pii"}]}}}`)}
		return lineage.Lineage{
			Inputs: []lineage.Dataset{pii, open}, Outputs: []lineage.Dataset{out},
			Queries: []lineage.Query{{SQL: "q", Hook: "h", Inputs: []lineage.Dataset{open}}},
		}
	}
	shared := build()
	report := lineage.Report{DAG: dagOf("d"), Task: taskOf("t", bash, ""), Lineage: shared}
	p.Filter(&report)

	out := dataset("db", "out", "")
	out.Influences, out.Facets = []lineage.ColumnSource{}, lineage.Facets{"columnLineage": []byte(`{"fields":{}}`)}
	out.Columns = []lineage.ColumnLineage{{Name: "b", Sources: []lineage.ColumnSource{fromOpen}}}
	want := lineage.Lineage{
		Inputs: []lineage.Dataset{open}, Outputs: []lineage.Dataset{out},
		Queries: []lineage.Query{{SQL: "q", Hook: "h", Inputs: []lineage.Dataset{}}},
	}
	if diff := cmp.Diff(want, report.Lineage) + cmp.Diff(build(), shared); diff != "" {
		t.Error(diff)
	}
}

func FuzzBothEnginesAgree(f *testing.F) {
	f.Add(`(?i)(?P<n>[\w-]{,3})+\1(?<!a)`, "abc")
	f.Fuzz(func(t *testing.T, source, text string) {
		p, err := compilePattern(source)
		if err != nil || !utf8.ValidString(source+" "+text) {
			return
		}
		got, err := p.match(text)
		if want, timeout := p.backtracking.MatchString(text); err == nil && timeout == nil && got != want {
			t.Errorf("got %v", got)
		}
	})
}
