package load

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/ol-agent/ol-agent/facets"
	"github.com/ol-agent/ol-agent/lineage"
)

// Traffic describes the work of a busy Airflow.
type Traffic struct {
	Seed uint64
	// Runs is the number of runs for each DAG, or 0 to go on until the context ends.
	Runs int
	// Step is the mean time between two changes in one DAG.
	Step time.Duration
	// Rough adds retries, clears, marks, and transactions that commit late.
	Rough bool
	// Skew is how far Airflow's clock is from the machine's.
	Skew time.Duration
}

// Happening is a try or a DAG run, by its OpenLineage run id in the default namespace.
type Happening struct {
	Job    string
	Result lineage.EventType
	// StartedAt and EndedAt are when each change was committed.
	StartedAt, EndedAt time.Time
}

// Drive stands in for Airflow's scheduler and workers, which cannot be made to
// write this fast: it makes the row changes that they make. It returns all that
// has happened, once every run has ended. A statement that fails is repeated, so
// the server may restart meanwhile.
func (d *Database) Drive(ctx context.Context, traffic Traffic) map[string]Happening {
	var mutex sync.Mutex
	var group sync.WaitGroup
	happened := map[string]Happening{}
	for dag := 1; dag <= d.DAGs; dag++ {
		group.Go(func() {
			w := writer{Database: d, Traffic: traffic, random: rand.New(rand.NewPCG(traffic.Seed, uint64(dag))), happened: map[string]Happening{}}
			for n := 0; n < traffic.Runs || traffic.Runs == 0 && ctx.Err() == nil; n++ {
				logical := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(traffic.Seed*10_000+uint64(n)) * time.Minute)
				w.play(&lineage.DAGRun{DAGID: fmt.Sprint("d", dag), RunID: fmt.Sprint("live_", traffic.Seed*10_000+uint64(n)), LogicalDate: logical})
			}
			mutex.Lock()
			defer mutex.Unlock()
			for id, happening := range w.happened {
				happened[id] = happening
			}
		})
	}
	group.Wait()
	return happened
}

type writer struct {
	*Database
	Traffic
	random   *rand.Rand
	happened map[string]Happening
	run      *lineage.DAGRun
}

func (w *writer) now() string {
	return fmt.Sprintf("timestamptz '%s'", time.Now().Add(w.Skew).Format(time.RFC3339Nano))
}

func (w *writer) oneIn(n int) bool { return w.Rough && w.random.IntN(n) == 0 }

// commit runs statements in one transaction. Each can be repeated.
func (w *writer) commit(statements string) {
	if w.oneIn(20) {
		statements += "; SELECT pg_sleep(0.4)"
	}
	for {
		if _, err := w.Exec(statements); err == nil {
			return
		} else if w.Ping() == nil && !w.Rough {
			panic(err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (w *writer) pause() { time.Sleep(time.Duration(w.random.Int64N(int64(2*w.Step) + 1))) }

func (w *writer) inRun() string {
	return fmt.Sprintf("dag_id = '%s' AND run_id = '%s'", w.run.DAGID, w.run.RunID)
}

func (w *writer) note(id, job string, event lineage.EventType) {
	happening := w.happened[id]
	if happening.Job = job; event == lineage.Start {
		happening.StartedAt = time.Now()
	} else {
		happening.Result, happening.EndedAt = event, time.Now()
	}
	w.happened[id] = happening
}

func (w *writer) noteRun(event lineage.EventType) {
	w.note(facets.DAGRunID("default", w.run), w.run.DAGID, event)
}

func (w *writer) noteTry(task, number int, event lineage.EventType) {
	key := lineage.TryKey{TaskID: fmt.Sprint("t", task), MapIndex: -1, Number: number}
	w.note(facets.TryID("default", w.run, key, ""), w.run.DAGID+"."+key.TaskID, event)
}

// waitingTries spells the INSERT of tries that have not run yet.
func (w *writer) waitingTries(first, last, number int, state string) string {
	return w.clone("task_instance", fmt.Sprintf(`, (SELECT '%s' AS dag_id, '%s' AS run_id, 't' || n AS task_id, -1 AS map_index, %d AS number,
		%s AS state, NULL::timestamptz AS began, NULL::timestamptz AS ended FROM generate_series(%d, %d) n) i`,
		w.run.DAGID, w.run.RunID, number, state, first, last), tryColumns)
}

func (w *writer) play(run *lineage.DAGRun) {
	w.run = run
	w.pause()
	w.commit(w.clone("dag_run", fmt.Sprintf(`, (SELECT '%s' AS dag_id, '%s' AS run_id, 'running' AS state, timestamptz '%s' AS logical_date,
		%s AS began, NULL::timestamptz AS ended) r`, run.DAGID, run.RunID, run.LogicalDate.Format(time.RFC3339), w.now()), runColumns) +
		"; " + w.waitingTries(1, w.Tasks, 1, "NULL::text"))
	w.noteRun(lineage.Start)
	number := 0
	for task := 1; task <= w.Tasks; task++ {
		if number = 1; w.oneIn(6) {
			w.runTry(task, number, "failed")
			number++
		}
		w.runTry(task, number, "success")
	}
	w.endRun()
	if w.oneIn(5) {
		// The last task is cleared. As with a clear over many runs, the log does not name the run.
		w.pause()
		run.ClearNumber++
		w.commit(w.archive(w.Tasks, number, "NULL::text") + fmt.Sprintf(`; UPDATE dag_run SET state = 'running', clear_number = 1,
			queued_at = %[1]s, start_date = %[1]s, end_date = NULL, updated_at = %[1]s WHERE %[2]s;
			INSERT INTO log (dttm, event, dag_id) VALUES (%[1]s, 'post_clear_task_instances', '%[3]s')`, w.now(), w.inRun(), run.DAGID))
		w.noteRun(lineage.Start)
		number++
		w.runTry(w.Tasks, number, "success")
		w.endRun()
	}
	if w.oneIn(8) {
		w.pause()
		w.commit(fmt.Sprintf(`UPDATE task_instance SET state = 'failed', updated_at = %[1]s WHERE %[2]s;
			INSERT INTO log (dttm, event, dag_id, run_id) VALUES (%[1]s, 'patch_task_instance', '%[3]s', '%[4]s')`,
			w.now(), w.isTry(w.Tasks, number), run.DAGID, run.RunID))
		w.noteTry(w.Tasks, number, lineage.Fail)
	}
}

func (w *writer) isTry(task, number int) string {
	return fmt.Sprintf("%s AND task_id = 't%d' AND try_number = %d", w.inRun(), task, number)
}

func (w *writer) archive(task, number int, nextState string) string {
	return "UPDATE task_instance SET working_set = NULL WHERE " + w.isTry(task, number) + "; " + w.waitingTries(task, task, number+1, nextState)
}

func (w *writer) runTry(task, number int, state string) {
	w.pause()
	w.commit(fmt.Sprintf("UPDATE task_instance SET state = 'running', queued_dttm = %[1]s, start_date = %[1]s, updated_at = %[1]s WHERE %[2]s",
		w.now(), w.isTry(task, number)))
	w.noteTry(task, number, lineage.Start)
	// Airflow writes the rendered fields a moment later.
	time.Sleep(min(w.Step, 60*time.Millisecond))
	w.commit(w.clone("rtif_v2", ", (SELECT * FROM task_instance WHERE "+w.isTry(task, number)+") i", renderedColumns))
	w.pause()
	end := fmt.Sprintf("UPDATE task_instance SET state = '%[1]s', end_date = %[2]s, updated_at = %[2]s WHERE %[3]s", state, w.now(), w.isTry(task, number))
	result := lineage.Complete
	if state == "failed" {
		end, result = end+"; "+w.archive(task, number, "'up_for_retry'"), lineage.Fail
	}
	w.commit(end)
	w.noteTry(task, number, result)
}

func (w *writer) endRun() {
	w.pause()
	w.commit(fmt.Sprintf("UPDATE dag_run SET state = 'success', end_date = %[1]s, updated_at = %[1]s WHERE %[2]s", w.now(), w.inRun()))
	w.noteRun(lineage.Complete)
}
