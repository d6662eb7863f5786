package tasklog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ol-agent/ol-agent/lineage"
)

const postgresHook = "airflow.providers.postgres.hooks.postgres.PostgresHook"

var (
	began  = time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)
	window = Window{InstanceID: "mine", From: began, Until: began.Add(time.Minute)}
)

func record(second int, logger, event string, more ...string) string {
	text, _ := json.Marshal(event)
	stamp := began.Add(time.Duration(second) * time.Second).Format(time.RFC3339)
	return fmt.Sprintf(`{"timestamp":%q,"level":"info","event":%s,"logger":%q%s}`+"\n", stamp, text, logger, strings.Join(more, ""))
}

func statement(second int, text string, more ...string) string {
	return record(second, "airflow.task.hooks."+postgresHook, "Running statement: "+text, more...)
}

func read(t testing.TB, lines ...string) *Log {
	t.Helper()
	log, err := Read(context.Background(), strings.NewReader(strings.Join(lines, "")), window)
	if err != nil {
		t.Fatal(err)
	}
	return log
}

func sqlOf(log *Log) (statements []string) {
	for _, statement := range log.Statements {
		statements = append(statements, statement.SQL)
	}
	return statements
}

func same(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %.300q, want %.300q", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func TestOnlyAirflowsOwnRecordsOfTheTryCount(t *testing.T) {
	log := read(t,
		statement(-5, "earlier run, parameters: None"),
		statement(1, "other try, parameters: None", `,"ti_id":"other"`),
		record(2, "task.stdout", "Running statement: printed, parameters: None"),
		record(2, "task.stdout", statement(2, "printed JSON, parameters: None")),
		record(2, "unusual_prefix_dag", "Executing: logged by the task"),
		statement(3, "own, parameters: None"),
		statement(4, "own, parameters: None"),
		statement(-1, "own by its id, parameters: None", `,"ti_id":"mine"`),
		"not JSON\n",
		statement(90, "later run, parameters: None"),
		strings.TrimSuffix(statement(5, "half written, parameters: None"), "}\n"),
	)
	same(t, sqlOf(log), []string{"own", "own by its id"})
	same(t, log.Statements[0].Hook, postgresHook)
	same(t, log.Executed, []string(nil))

	_, err := Read(context.Background(), strings.NewReader(statement(-5, "x")+statement(500, "y")), window)
	same(t, err, ErrMissing)
}

func TestARecordThatHasLostItsLoggerIsKnownByItsFile(t *testing.T) {
	log := read(t,
		record(1, "task", "Executing: SELECT 1", `,"filename":"sql.py"`),
		record(1, "task", "Running statement: SELECT 2, parameters: None", `,"filename":"sql.py"`),
		record(1, "task", "Running statement: SELECT 3, parameters: None", `,"filename":"my_dag.py"`),
		record(1, "task.stdout", "Running statement: SELECT 4, parameters: None", `,"filename":"sql.py"`),
	)
	same(t, log.Executed, []string{"SELECT 1"})
	same(t, sqlOf(log), []string{"SELECT 2"})
}

func TestBindParametersStayInTheLog(t *testing.T) {
	failure := `,"error_detail":[{"exc_type":"DataError","frames":[],"exc_value":` +
		`"bad value \"hush-1\"\nLINE 1: ...WHERE a = 'hush-\n[parameters: ('hush-x',)]"}]`
	log := read(t,
		record(1, "airflow.task.operators.Branch", "Executing: SELECT %s (with parameters ['hush']) with connection: db"),
		statement(1, "SELECT 'a, parameters: b', parameters: None"),
		statement(2, "SELECT %s, parameters: ['hush, parameters: [2]']"),
		statement(3, "SELECT %(a)s, parameters: {'a': 'hush-1'}"),
		record(4, "task", "Task failed with exception", failure),
	)
	same(t, log.Executed, []string{"SELECT %s"})
	same(t, sqlOf(log), []string{"SELECT 'a, parameters: b'", "SELECT %(a)s"})
	same(t, log.Failure.Message, "bad value \"***\"\nLINE 1: ***\n[parameters: ***]")
	if text := fmt.Sprint(*log, *log.Failure); strings.Contains(text, "hush") || len(log.Omitted) != 1 {
		t.Errorf("the log gave %s", text)
	}
}

func TestAChainOfExceptionsIsPrintedAsPythonDoes(t *testing.T) {
	log := read(t, record(1, "task", "Task failed with exception",
		`,"error_detail":[{"exc_type":"B","exc_value":"outer","is_cause":false,"frames":[{"filename":"f.py","lineno":4,"name":"g"}]},`+
			`{"exc_type":"A","exc_value":"","is_cause":true,"frames":[{"filename":"f.py","lineno":2,"name":"g","line":"raise A"}]}]`))
	same(t, *log.Failure, lineage.Failure{Message: "outer", Stack: `Traceback (most recent call last):
  File "f.py", line 2, in g
    raise A
A

The above exception was the direct cause of the following exception:

Traceback (most recent call last):
  File "f.py", line 4, in g
B: outer
`})
}

func TestAirflow2Text(t *testing.T) {
	log := read(t, `worker-1
[2026-03-01T09:00:00.000+0000] {sql.py:1} INFO - Running statement: earlier run, parameters: None
[2026-03-01T11:00:01.000+0100] {base.py:84} INFO - Retrieving connection 'shop'
[2026-03-01T10:00:02.000+0000] {logging_mixin.py:190} INFO - Running statement: printed, parameters: None
`+statement(2, "printed JSON, parameters: None")+`[2026-03-01T10:00:03.000+0000] {sql.py:815} INFO - Running statement: SELECT 1
[not a header]
FROM t, parameters: None
[2026-03-01T10:00:04.000+0000] {taskinstance.py:3337} ERROR - Task failed with exception
Traceback (most recent call last):
  File "f.py", line 1, in g
    run()
psycopg2.errors.UndefinedTable: no t
HINT: make it
[2026-03-01T10:00:04.100+0000] {taskinstance.py:1226} INFO - Marking task as FAILED.
`)
	same(t, log.Statements, []Statement{{SQL: "SELECT 1\n[not a header]\nFROM t", Fetched: 1}})
	same(t, log.Connections, []string{"shop"})
	same(t, log.Failure.Message, "no t\nHINT: make it")
}

func TestLimits(t *testing.T) {
	long := strings.Repeat("x", 300_000)
	lines := []string{statement(1, long+", parameters: None"), statement(1, strings.Repeat("y", MaxRecordBytes+1<<20)+", parameters: None")}
	for i := range MaxStatements {
		lines = append(lines, statement(2, fmt.Sprint(i, ", parameters: None")))
	}
	log := read(t, lines...)
	same(t, log.Statements[0].SQL, long)
	same(t, []int{len(log.Statements), len(log.Omitted)}, []int{MaxStatements, 2})
}

func TestFileNames(t *testing.T) {
	run := lineage.DAGRun{DAGID: "d", RunID: "r", LogicalDate: began}
	plain := lineage.Try{TryKey: lineage.TryKey{TaskID: "t", MapIndex: -1, Number: 2}}
	looped := plain
	looped.MapIndex, looped.Region = 0, &lineage.Region{Loop: "l", LoopIndex: 3}
	for _, c := range []struct {
		template string
		try      lineage.Try
		want     string
	}{
		{"", plain, "dag_id=d/run_id=r/task_id=t/attempt=2.log"},
		{"", looped, "dag_id=d/run_id=r/task_id=t/map_index=0/pass=3/map=0/attempt=2.log"},
		{"{{ ti.dag_id }}/{{ ti.task_id }}/{{ ts }}/{{ try_number }}.log", plain, "d/t/2026-03-01T10:00:00+00:00/2.log"},
		{"{dag_id}/{task_id}/{execution_date}/{try_number}.log", plain, "d/t/2026-03-01T10:00:00+00:00/2.log"},
		{"{{ds}} {%- if ti.map_index < 0 -%} /one {%- else %}/many{% endif %}.log", plain, "2026-03-01/one.log"},
		{"{% if log_position %}{{ log_position }}/{% endif %}{{ ti.task_id }}", looped, "pass=3/map=0/t"},
		{"{{ ti.queue }}.log", plain, "uses ti.queue"},
		{"{{ ti.dag_id | upper }}.log", plain, "holds {{ ti.dag_id | upper }}"},
	} {
		run.LogTemplate = c.template
		if names, err := fileNames(&run, &c.try); err != nil && !strings.Contains(err.Error(), c.want) || err == nil && names[0] != c.want {
			t.Errorf("%s gives %q, %v; want %s", c.template, names, err, c.want)
		}
	}
}

func TestNoNameLeadsOutOfTheFolder(t *testing.T) {
	dir := t.TempDir()
	logs := filepath.Join(dir, "logs")
	err := errors.Join(os.Mkdir(logs, 0o700), os.WriteFile(filepath.Join(dir, "outside"), []byte(statement(1, "x")), 0o600),
		os.WriteFile(filepath.Join(logs, "inside"), []byte(statement(1, "x")), 0o600),
		os.Symlink("../outside", filepath.Join(logs, "link")), syscall.Mkfifo(filepath.Join(logs, "pipe"), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	for runID, readable := range map[string]bool{
		"inside": true, "../outside": false, filepath.Join(dir, "outside"): false, "link": false, "pipe": false, "a/../inside": false,
	} {
		run := &lineage.DAGRun{RunID: runID, LogTemplate: "{{ ti.run_id }}"}
		if _, err := Fetch(t.Context(), []Store{Folder(logs)}, run, &lineage.Try{}); (err == nil) != readable {
			t.Errorf("%s: %v", runID, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(statement(1, "SELECT %s, parameters: ['a']") + record(2, "task", "Task failed with exception", `,"error_detail":[{}]`))
	f.Add("[2026-03-01T10:00:04.000+0000] {taskinstance.py:1} ERROR - Task failed with exception\nE: x")
	f.Fuzz(func(t *testing.T, text string) {
		if log, err := Read(t.Context(), strings.NewReader(text), window); (log == nil) == (err == nil) {
			t.Errorf("got %v and %v", log, err)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	chunk := strings.Repeat(record(1, "task.stdout", "processed another row of the file", `,"ti_id":"mine","dag_id":"d","task_id":"t"`), 10_000)
	const chunks = 100
	b.SetBytes(int64(chunks * len(chunk)))
	for b.Loop() {
		parts := make([]io.Reader, chunks)
		for i := range parts {
			parts[i] = strings.NewReader(chunk)
		}
		if _, err := Read(b.Context(), io.MultiReader(parts...), window); err != nil {
			b.Fatal(err)
		}
	}
}
