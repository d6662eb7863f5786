package evidence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/airflow/tasklog"
	"github.com/ol-agent/ol-agent/lineage"
)

// world stands in for Airflow, to make evidence late, slow or broken. e2e/evidence has the real one.
type world struct {
	logs     map[string]string
	slow     time.Duration
	opened   []string
	records  airflow.Records
	err      error
	storedAt time.Time
}

func (w *world) OpenLog(ctx context.Context, _ *lineage.DAGRun, try *lineage.Try) (io.ReadCloser, error) {
	if try.TaskID == "slow" {
		select {
		case <-time.After(w.slow):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	} else if w.slow == 0 {
		w.opened = append(w.opened, try.TaskID)
	}
	if w.logs[try.TaskID] == "" {
		return nil, tasklog.ErrMissing
	}
	return io.NopCloser(strings.NewReader(w.logs[try.TaskID])), nil
}

func (w *world) Records(_ context.Context, reports []*lineage.Report) (found []airflow.Records, err error) {
	for range reports {
		found = append(found, w.records)
	}
	return found, w.err
}

func (w *world) Code(context.Context, airflow.Version) (string, time.Time, error) {
	return `PostgresHook("shop")`, w.storedAt, nil
}

func (*world) All(context.Context) ([]lineage.Connection, error) {
	return []lineage.Connection{{ID: "SHOP", Type: "postgres"}}, nil
}

// within runs a test in virtual time.
func within(t *testing.T, set func(*world, *Options), test func(*testing.T, *world, *Witness)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{logs: map[string]string{}}
		options := Options{Code: w, Connections: w, Wait: 5 * time.Second, Late: 15 * time.Minute, PythonTimeout: 10 * time.Second}
		set(w, &options)
		witness := New(options)
		defer witness.Close()
		test(t, w, witness)
	})
}

func withLogs(w *world, options *Options)    { options.API = w }
func withRecords(w *world, options *Options) { options.Records = w }

func pythonEnd(taskID string) *lineage.Report {
	now := time.Now()
	try := &lineage.Try{TryKey: lineage.TryKey{TaskID: taskID, Number: 1}, State: "success", Hostname: "h", StartedAt: now.Add(-time.Minute), EndedAt: now}
	return &lineage.Report{
		Transition: lineage.Transition{Event: lineage.Complete, Time: now, Run: &lineage.DAGRun{DAGID: "d"}, Try: try},
		DAG:        &lineage.DAG{ID: "d", Hash: "h"},
		Task:       &lineage.Task{ID: taskID, Class: "PythonOperator", Module: "airflow.providers.standard.operators.python"},
		Controls:   lineage.Controls{Emit: true, ExtractOperatorMetadata: true, HookLineage: true, IncludeSourceCode: true},
	}
}

func logOf(report *lineage.Report, logger, event string) string {
	const line = `{"timestamp":%q,"event":%q,"logger":%q}` + "\n"
	at := report.Try.StartedAt.UTC().Format(time.RFC3339Nano)
	return fmt.Sprintf(line+line, at, event, logger, at, "::group::Post Execute", "task")
}

func hookLog(report *lineage.Report) string {
	return logOf(report, "airflow.task.hooks.x.PostgresHook", "Running statement: DELETE FROM t, parameters: None")
}

// follow asks as the pipeline does, and lists when the report goes out.
func follow(t *testing.T, witness *Witness, report *lineage.Report, meanwhile func(waited time.Duration)) (sent []time.Duration) {
	t.Helper()
	for seen := time.Now(); ; {
		inquiry := &lineage.Inquiry{Report: report, Waited: time.Since(seen), Sent: len(sent) > 0}
		if meanwhile != nil {
			meanwhile(inquiry.Waited)
		}
		if err := witness.Enrich(t.Context(), []*lineage.Inquiry{inquiry}); err != nil || inquiry.Waited > time.Hour {
			t.Fatalf("after %s: %v", inquiry.Waited, err)
		}
		if inquiry.Sent && inquiry.Added || !inquiry.Sent && inquiry.Verdict != lineage.Wait {
			sent = append(sent, inquiry.Waited)
		}
		if inquiry.Verdict == lineage.Settled {
			return sent
		}
		time.Sleep(inquiry.Again)
	}
}

func TestALateLogGivesASecondEvent(t *testing.T) {
	within(t, withLogs, func(t *testing.T, w *world, witness *Witness) {
		report := pythonEnd("t")
		sent := follow(t, witness, report, func(waited time.Duration) {
			if waited > 5*time.Minute {
				w.logs["t"] = hookLog(report)
			}
		})
		if len(sent) != 2 || sent[0] < 5*time.Second || sent[0] > 7*time.Second || sent[1] > 6*time.Minute {
			t.Errorf("sent after %v", sent)
		}
		if evidence := report.Evidence; evidence.Runtime.Hooks.Statements[0].ConnID != "shop" || len(evidence.Problems) > 0 {
			t.Errorf("the evidence is %+v", evidence)
		}
	})
}

func TestWhatNeverComesIsNoLongerWaitedFor(t *testing.T) {
	for _, set := range []func(*world, *Options){withLogs, withRecords} {
		within(t, set, func(t *testing.T, _ *world, witness *Witness) {
			for i := range patience + 1 {
				if sent := follow(t, witness, pythonEnd("t"), nil); len(sent) != 1 || (sent[0] == 0) != (i == patience) {
					t.Errorf("try %d was sent after %v", i, sent)
				}
			}
		})
	}
}

func TestLogsThatAreOutOfReachLeaveFewTriesPending(t *testing.T) {
	within(t, withLogs, func(t *testing.T, _ *world, witness *Witness) {
		for range patience + 1 {
			follow(t, witness, pythonEnd("t"), nil)
		}
		var verdicts []lineage.Verdict
		for range 3 {
			inquiry := &lineage.Inquiry{Report: pythonEnd("t")}
			if err := witness.Enrich(t.Context(), []*lineage.Inquiry{inquiry}); err != nil {
				t.Fatal(err)
			}
			verdicts = append(verdicts, inquiry.Verdict)
		}
		if !slices.Equal(verdicts, []lineage.Verdict{lineage.Late, lineage.Settled, lineage.Settled}) {
			t.Errorf("the verdicts are %v", verdicts)
		}
	})
}

func TestALogIsOpenedOnlyWhereItCanHelp(t *testing.T) {
	within(t, withLogs, func(t *testing.T, w *world, witness *Witness) {
		cut := map[string]lineage.Field{"sql": {Gap: lineage.CutOff}}
		for taskID, change := range map[string]func(*lineage.Report){
			"bash":      func(r *lineage.Report) { r.Task = &lineage.Task{Class: "BashOperator"} },
			"start":     func(r *lineage.Report) { r.Event = lineage.Start },
			"no hooks":  func(r *lineage.Report) { r.Controls.HookLineage = false },
			"never ran": func(r *lineage.Report) { r.Try.Hostname = "" },
			"whole SQL": func(r *lineage.Report) { r.Task = &lineage.Task{Class: "SQLExecuteQueryOperator"} },
		} {
			report := pythonEnd(taskID)
			change(report)
			follow(t, witness, report, nil)
		}
		start, end := pythonEnd("cut"), pythonEnd("cut")
		start.Event, start.Evidence.Fields, end.Evidence.Fields = lineage.Start, cut, cut
		w.logs["cut"] = logOf(end, "airflow.task.operators.X", `Executing: ['SELECT 1', "SELECT 'a'\nFROM t"]`)
		if err := witness.Enrich(t.Context(), []*lineage.Inquiry{{Report: start, Final: true}, {Report: end, Final: true}}); err != nil {
			t.Fatal(err)
		}
		if sql := string(start.Evidence.Fields["sql"].Value); sql != `["SELECT 1","SELECT 'a'\nFROM t"]` || cut["sql"].Gap == "" {
			t.Errorf("the SQL is %s, and the shared fields are %v", sql, cut)
		}
		if fmt.Sprint(w.opened) != "[cut]" {
			t.Errorf("opened %v", w.opened)
		}
	})
}

func TestSlowLogsHoldUpNoOtherTry(t *testing.T) {
	within(t, withLogs, func(t *testing.T, w *world, witness *Witness) {
		quick := pythonEnd("quick")
		w.slow, w.logs["quick"], w.logs["slow"] = time.Minute, hookLog(quick), hookLog(quick)
		var slow []*lineage.Inquiry
		for i := range parallelReads {
			slow = append(slow, &lineage.Inquiry{Report: pythonEnd("slow")})
			slow[i].Report.Try.Number = i + 1
		}
		began := time.Now()
		if err := witness.Enrich(t.Context(), slow); err != nil || time.Since(began) > promptRead || slow[0].Verdict != lineage.Wait {
			t.Fatalf("took %s: %v", time.Since(began), err)
		}
		if sent := follow(t, witness, quick, nil); len(sent) != 1 || sent[0] > 2*slowRead || quick.Evidence.Runtime == nil {
			t.Errorf("the quick one was sent after %v", sent)
		}
		if sent := follow(t, witness, slow[0].Report, nil); len(sent) != 2 || slow[0].Report.Evidence.Runtime == nil {
			t.Errorf("a slow one was sent after %v", sent)
		}
	})
}

func TestSourceStoredAfterTheTryBeganIsNoEvidence(t *testing.T) {
	within(t, withLogs, func(t *testing.T, w *world, witness *Witness) {
		report := pythonEnd("t")
		w.storedAt, w.logs["t"] = report.Try.StartedAt.Add(time.Second), hookLog(report)
		follow(t, witness, report, nil)
		if statement := report.Evidence.Runtime.Hooks.Statements[0]; statement.ConnID != "" || statement.Reason == "" {
			t.Errorf("the statement is %+v", statement)
		}
	})
}

func stored(members string) json.RawMessage {
	value, _ := json.Marshal(`{"version":1,` + members + `}`)
	return value
}

func TestARecordThatLandsAfterTheStateIsWaitedFor(t *testing.T) {
	within(t, withRecords, func(t *testing.T, w *world, witness *Witness) {
		report := pythonEnd("t")
		w.records = airflow.Records{"start": stored(`"runFacets":{"a":{}}`), "5f": stored(`"hooks":{"inputs":[{"uri":"s3://b/before"}]}`)}
		sent := follow(t, witness, report, func(waited time.Duration) {
			if w.err = nil; waited > 2*time.Second && waited < 4*time.Second {
				w.err = errors.New("the database is down")
			} else if waited > 8*time.Second {
				w.records["end"] = stored(`"hooks":{"inputs":[{"uri":"s3://b/after"}]},` +
					`"connections":[{"id":"c","type":"postgres","extra":{"options":"search_path=s"}}]`)
			}
		})
		runtime := report.Evidence.Runtime
		if len(sent) != 1 || len(runtime.Hooks.Inputs) != 2 || runtime.RunFacets["a"] == nil || runtime.Connections[0].Extra["search_path"] != "s" {
			t.Errorf("sent after %v with %+v", sent, runtime)
		}
	})
}

func TestTheAgentsPolicyAlsoGovernsRecords(t *testing.T) {
	within(t, withRecords, func(t *testing.T, w *world, witness *Witness) {
		w.records = airflow.Records{"end": stored(`"fields":{"bash_command":"code"},"fullTaskInfo":{"bash_command":"code","a":1},` +
			`"hooks":{"statements":[{"sql":"code"}]},"extracted":{"by":"X","jobFacets":{"sourceCode":{"code":1}}}`)}
		report := pythonEnd("t")
		report.Controls = lineage.Controls{Emit: true, ExtractOperatorMetadata: true, IncludeFullTaskInfo: true}
		follow(t, witness, report, nil)
		if kept, _ := json.Marshal(report.Evidence); strings.Contains(string(kept), "code") || !strings.Contains(string(kept), `{"a":1}`) {
			t.Errorf("kept %s", kept)
		}
	})
}

func TestARecordThatCannotBeReadIsAProblem(t *testing.T) {
	for value, want := range map[string]string{`"{\"version\":2}"`: "upgrade the agent", `{"a":1}`: "cannot be read", `"{\"hooks\":1}"`: "cannot be read"} {
		if r := decode(json.RawMessage(value)); len(r.Problems) != 1 || !strings.Contains(r.Problems[0].Message, want) {
			t.Errorf("%s gives %+v", value, r.Problems)
		}
	}
}

// BenchmarkBackfill reads a log of 30 records from a folder for each try.
func BenchmarkBackfill(b *testing.B) {
	const tries = 500
	w, folder, model := &world{}, b.TempDir(), pythonEnd("t")
	model.Run.LogTemplate = "a/b/c/{{ ti.task_id }}"
	log := strings.Repeat(logOf(model, "task.stdout", strings.Repeat("words ", 50)), 14) + hookLog(model)
	if err := errors.Join(os.MkdirAll(filepath.Join(folder, "a/b/c"), 0o700), os.WriteFile(filepath.Join(folder, "a/b/c/t"), []byte(log), 0o600)); err != nil {
		b.Fatal(err)
	}
	witness := New(Options{Folder: tasklog.Folder(folder), Code: w, Connections: w})
	defer witness.Close()
	for b.Loop() {
		inquiries := make([]*lineage.Inquiry, tries)
		for i := range inquiries {
			report, run := *model, *model.Run
			run.Key, report.Run = int64(i), &run
			inquiries[i] = &lineage.Inquiry{Report: &report, Final: true}
		}
		if err := witness.Enrich(b.Context(), inquiries); err != nil || inquiries[0].Report.Evidence.Runtime == nil {
			b.Fatal(err, inquiries[0].Report.Evidence)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*tries), "µs/try")
}
