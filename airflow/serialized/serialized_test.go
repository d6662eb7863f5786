package serialized

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"github.com/ol-agent/ol-agent/lineage"
)

var versions = []string{"2.11", "3.0", "3.1", "3.4"}

// recorded returns the DAG that testdata/record.py had that Airflow serialize.
func recorded(t testing.TB, version string) []byte {
	t.Helper()
	file, err := os.Open("testdata/airflow-" + version + ".json.gz")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	var recording struct{ Serialized json.RawMessage }
	if err := json.NewDecoder(unzipped).Decode(&recording); err != nil {
		t.Fatal(err)
	}
	return recording.Serialized
}

func mustParse(t testing.TB, data []byte) *lineage.DAG {
	t.Helper()
	dag, err := Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return dag
}

func checkJSON(t *testing.T, what string, got any, want string) {
	t.Helper()
	encoded, err := json.Marshal(got)
	if err != nil {
		t.Fatal(err)
	}
	var a, b any
	if err := json.Unmarshal(encoded, &a); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal([]byte(want), &b); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(b, a); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestEveryFormatGivesTheSameDAG(t *testing.T) {
	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			dag := mustParse(t, recorded(t, version))
			tasks := dag.Tasks
			query := tasks["query"]
			checkJSON(t, "DAG", []any{dag.ID, dag.Description, dag.Tags, dag.Owners, dag.Authored, dag.Attributes["start_date"]},
				`["shapes", "Many shapes", ["a","b"], ["airflow","data","x"], {"enabled":true}, "2026-01-01T00:00:00+00:00"]`)
			checkJSON(t, "task", []any{query.ClassPath(), query.Owner, query.Upstream, query.Downstream, query.Group.ID, query.Authored},
				`["airflow.providers.common.sql.operators.sql.SQLExecuteQueryOperator", "data", ["begin"], ["long"], "load.inner",
				{"enabled":true, "policy":{"include_source_code":false}}]`)
			checkJSON(t, "fields", query.Fields, `{"sql":["INSERT INTO a SELECT * FROM b","DELETE FROM b"],
				"parameters":{"card":"bound-secret"}, "conn_id":"shop", "database":"shop", "hook_params":{}}`)
			checkJSON(t, "asset", []any{query.Inlets[0].Kind, query.Inlets[0].URI, query.Inlets[0].Extra, query.Outlets[0].Kind, query.Outlets[0].Name},
				`["asset", "s3://bucket/in", {"k":1}, "alias", "latest"]`)
			checkJSON(t, "entity", query.Inlets[1], `{"kind":"entity", "class":"Table", "fields":{"database":"shop", "cluster":"warehouse",
				"name":"it's", "tags":[], "description":null, "columns":[{"name":"id","description":null,"data_type":"int","tags":[]}],
				"owners":[{"email":"data@example.com","first_name":null,"last_name":null}], "extra":{}, "type_hint":null}}`)
			checkJSON(t, "flags", []any{tasks["begin"].Trivial, tasks["publish"].Trivial, tasks["sensor"].Reschedules, query.Reschedules, tasks["bash"].Authored.Enabled},
				`[true, false, true, false, false]`)

			checkJSON(t, "two varying arguments", []any{tasks["mapped"].Fields, tasks["mapped"].Expanded, tasks["mapped"].Instances},
				`[{"conn_id":"shop", "sql":`+runTimeValue+`, "database":`+runTimeValue+`}, null, 6]`)
			checkJSON(t, "one varying argument", tasks["files"].Expanded, `[{"sql":"SELECT 1"}, {"sql":`+runTimeValue+`}]`)
			checkJSON(t, "expand_kwargs", tasks["listed"].Expanded, `[{"bash_command":"a"}, {"bash_command":"b"}]`)
			checkJSON(t, "mapped over an XCom", []any{tasks["late"].Fields["op_kwargs"], tasks["late"].Instances}, `[`+runTimeValue+`, null]`)
			if greet := tasks["each.greet"]; !strings.Contains(string(greet.Fields["op_args"]), runTimeValue) || *greet.Instances != 2 {
				t.Errorf("a task of a mapped group has op_args %s and %d instances", greet.Fields["op_args"], *greet.Instances)
			}
			checkJSON(t, "params", []any{dag.Attributes["params"], tasks["bash"].Attributes["params"]},
				`[{"api_key":"param-secret", "_selective_enable_ol":true}, {"_selective_enable_ol":false}]`)
		})
	}
}

func TestStatedDefaultsApplyToTasksThatOmitThem(t *testing.T) {
	dag := mustParse(t, []byte(`{"__version":3, "client_defaults":{"tasks":{"owner":"ops","retries":4}}, "dag":{"dag_id":"d", "tasks":[
		{"__type":"operator", "__var":{"task_id":"a"}}, {"__type":"operator", "__var":{"task_id":"b", "retries":1}}]}}`))
	a, b := dag.Tasks["a"], dag.Tasks["b"]
	checkJSON(t, "defaults", []any{a.Owner, a.Attributes["retries"], b.Attributes["retries"], a.Attributes["queue"]}, `["ops", 4, 1, "default"]`)
}

func TestSchedules(t *testing.T) {
	for stored, want := range map[string]string{
		`"schedule_interval":null`:                                   `[{}, "None", null]`,
		`"schedule_interval":"@daily"`:                               `[{"expression":"0 0 * * *","timezone":"UTC"}, "0 0 * * *", "@daily"]`,
		`"schedule_interval":{"__type":"timedelta","__var":90000.0}`: `[{"delta":90000}, "1 day, 1:00:00", "90000.0 seconds"]`,
		`"timetable":{"__type":"a.DatasetOrTimeSchedule","__var":{"timetable":{"__type":"a.OnceTimetable","__var":{}}}}`: `[{"timetable":{"__type":"a.OnceTimetable","__var":{}}}, "Dataset or @once", "Dataset or @once"]`,
		`"timetable":{"__type":"a.DeltaTriggerTimetable","__var":{"delta":{"months":1}}}`:                                `[{"delta":{"months":1}}, "relativedelta(months=+1)", "relativedelta(months=+1)"]`,
	} {
		got := mustParse(t, []byte(`{"__version":1, "dag":{"_dag_id":"d", "timezone":"UTC", `+stored+`}}`)).Attributes
		checkJSON(t, stored, []any{got["timetable"], got["timetable_summary"], got["schedule_interval"]}, want)
	}
}

func TestUnreadableInputNamesTheCause(t *testing.T) {
	for data, want := range map[string]string{
		`{"__version":3,`:                   "not JSON",
		`[]`:                                `lacks "__version"`,
		`{"__version":3,"dag":{"tasks":1}}`: "no dag_id",
		`{"__version":3,"dag":{"dag_id":"d","tasks":[{}]}}`: "no task_id",
	} {
		if _, err := Parse([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%s) = %v, want an error with %q", data, err, want)
		}
	}
}

// A newer Airflow may give any key another shape.
func TestValuesOfOtherShapesGiveADAGOrAnError(t *testing.T) {
	shapes := []string{
		`null`, `-1`, `1e300`, `""`, `"x"`, `true`, `[]`, `[null]`, `[[]]`, `{}`, `{"__type":"dict"}`,
		`{"__type":"xcomref","__var":1}`, `{"__type":"datetime","__var":"x"}`, `{"type":"dict-of-lists","value":3}`,
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, version := range versions {
		data := string(pretty.Ugly(recorded(t, version)))
		var values []gjson.Result
		var collect func(gjson.Result)
		collect = func(parent gjson.Result) {
			for _, child := range parent.ForEach {
				if values = append(values, child); child.Type == gjson.JSON {
					collect(child)
				}
			}
		}
		collect(gjson.Parse(data))
		for range 150 {
			value, shape := values[random.IntN(len(values))], shapes[random.IntN(len(shapes))]
			changed := []byte(data[:value.Index] + shape + data[value.Index+len(value.Raw):])
			if !json.Valid(changed) {
				t.Fatal("the change broke the JSON")
			}
			if dag, err := Parse(changed); err == nil {
				if _, err := json.Marshal(dag); err != nil {
					t.Errorf("%s with %s for %s: %v", version, shape, value.Raw, err)
				}
			}
		}
	}
}

func BenchmarkParse(b *testing.B) {
	for _, size := range []int{50, 5000} {
		tasks := make([]string, size)
		for i := range tasks {
			tasks[i] = fmt.Sprintf(`{"__type":"operator","__var":{"task_id":"t%d","task_type":"BashOperator","_task_module":"m",
				"template_fields":["bash_command","env"],"bash_command":"echo %[1]d","downstream_task_ids":["t%d"]}}`, i, i+1)
		}
		data := []byte(`{"__version":3,"dag":{"dag_id":"d","tasks":[` + strings.Join(tasks, ",") + `]}}`)
		b.Run(fmt.Sprint(size, " tasks"), func(b *testing.B) {
			for b.Loop() {
				mustParse(b, data)
			}
		})
	}
}
