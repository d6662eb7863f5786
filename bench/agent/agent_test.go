// Package agent_test measures the real binary against a real PostgreSQL. Each
// benchmark is one long run: use -benchtime 1x, as scripts/bench does.
package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ol-agent/ol-agent/e2e/load"
	"github.com/ol-agent/ol-agent/e2e/testenv"
	"github.com/ol-agent/ol-agent/lineage"
)

var scale = flag.Float64("scale", 1, "the fraction of the full sizes to use")

func scaled(size int) int { return max(1, int(float64(size)**scale)) }

func startPostgres(b *testing.B) *testenv.PostgresServer {
	return testenv.StartPostgres(b, "shared_buffers=1GB", "max_wal_size=8GB", "maintenance_work_mem=512MB",
		"shared_preload_libraries=pg_stat_statements")
}

func toFile(path string) string {
	return fmt.Sprintf(`AIRFLOW__OPENLINEAGE__TRANSPORT={"type": "file", "append": true, "log_file_path": %q}`, path)
}

// backfill runs one to its end, and reports its rate, CPU time and peak memory.
func backfill(b *testing.B, agent *load.Agent) {
	cmd := agent.Command(b, "backfill", "--json")
	var output strings.Builder
	cmd.Stdout = &output
	b.ResetTimer()
	began, process, peak := time.Now(), testenv.Start(b, cmd), 0.0
	for ; process.Running(); time.Sleep(25 * time.Millisecond) {
		if time.Since(began)/(25*time.Millisecond)%8 == 0 {
			peak = max(peak, megabytesOf(process.Pid()))
		}
	}
	b.StopTimer()
	var result struct{ Events float64 }
	if process.Wait() != 0 || json.Unmarshal([]byte(output.String()), &result) != nil {
		b.Fatal(process.Log())
	}
	b.ReportMetric(result.Events, "events")
	b.ReportMetric(result.Events/b.Elapsed().Seconds(), "events/s")
	b.ReportMetric(float64((cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()).Microseconds())/result.Events, "cpu-µs/event")
	b.ReportMetric(peak, "MB")
}

func backfillToFile(b *testing.B, db *load.Database, env ...string) {
	path := filepath.Join(b.TempDir(), "events.jsonl")
	backfill(b, db.NewAgent(b, append(env, toFile(path))...))
	info, err := os.Stat(path)
	must(b, err)
	b.ReportMetric(float64(info.Size())/1e6, "MB-written")
}

func BenchmarkBackfill(b *testing.B) {
	server := startPostgres(b)
	db := load.New(b, server, 50, 10)
	db.Add(b, load.History{Runs: 1000})
	b.Run("10000 tries", func(b *testing.B) { backfillToFile(b, db) })
	tries := max(scaled(1_000_000), 20_000)
	b.Run(fmt.Sprint(tries, " tries"), func(b *testing.B) {
		db.Add(b, load.History{Runs: tries/10 - 1000})
		backfillToFile(b, db)
	})
}

// BenchmarkRoutes changes one thing at a time in a backfill of 20,000 tries.
func BenchmarkRoutes(b *testing.B) {
	server := startPostgres(b)
	db := load.New(b, server, 50, 10)
	db.Add(b, load.History{Runs: 2000})
	b.Run("to a file", func(b *testing.B) { backfillToFile(b, db) })
	b.Run("with 1000 policy rules", func(b *testing.B) {
		var rules []string
		for n := range 1000 {
			rules = append(rules, fmt.Sprintf(`{"scope": {"dag_id": "d%d_.*", "task_id": "t[0-9]+"}, "match_mode": "regex", "controls": {"emit": false}}`, n))
		}
		backfillToFile(b, db, "AIRFLOW__OPENLINEAGE__EMISSION_POLICY=["+strings.Join(rules, ",")+"]")
	})
	b.Run("with the state in PostgreSQL", func(b *testing.B) { backfillToFile(b, db, "AIRFLOW__OL_AGENT__STATE="+server.NewDatabase(b)) })
	b.Run("from SQLite", func(b *testing.B) { backfillToFile(b, db, "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN="+db.SQLite(b)) })
	b.Run("over HTTP", func(b *testing.B) {
		sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
		defer sink.Close()
		backfill(b, db.NewAgent(b, fmt.Sprintf(`AIRFLOW__OPENLINEAGE__TRANSPORT={"type": "http", "url": %q}`, sink.URL)))
	})
	b.Run("to Kafka", func(b *testing.B) {
		setting := `AIRFLOW__OPENLINEAGE__TRANSPORT={"type": "kafka", "topic": "lineage", "config": {"bootstrap.servers": %q}}`
		backfill(b, db.NewAgent(b, fmt.Sprintf(setting, testenv.Kafka(b).Plain)))
	})
}

func BenchmarkLargeDAG(b *testing.B) {
	server := startPostgres(b)
	for _, shape := range []struct{ tasks, mapped int }{{500, 0}, {5000, 0}, {1, 1000}, {1, 10_000}} {
		b.Run(fmt.Sprintf("%d tasks mapped %d times", shape.tasks, shape.mapped), func(b *testing.B) {
			db := load.New(b, server, 1, shape.tasks)
			db.Add(b, load.History{Runs: 1, Mapped: shape.mapped})
			backfillToFile(b, db)
		})
	}
}

func BenchmarkCommitToBackend(b *testing.B) {
	db, receiver := load.New(b, startPostgres(b), 50, 10), load.NewReceiver(b)
	db.Add(b, load.History{Runs: 5000})
	agent := db.NewAgent(b, receiver.Transport()).Run(b)
	ctx, stop := context.WithTimeout(b.Context(), 40*time.Second)
	defer stop()
	began, cpu := time.Now(), cpuOf(load.Tree(agent.Pid())...)
	happened := db.Drive(ctx, load.Traffic{Seed: 1, Step: 200 * time.Millisecond})
	testenv.Eventually(b, time.Minute, func() error { return receiver.Check(happened, true) })
	var delays []float64
	whileBusy := 0.0
	for _, arrival := range receiver.Arrivals() {
		committed := happened[arrival.RunID].EndedAt
		if arrival.Event == lineage.Start {
			committed = happened[arrival.RunID].StartedAt
		}
		if delays = append(delays, arrival.At.Sub(committed).Seconds()); committed.Sub(began) < 40*time.Second {
			whileBusy++
		}
	}
	slices.Sort(delays)
	b.ReportMetric(whileBusy/40, "transitions/s")
	b.ReportMetric(delays[len(delays)/2], "p50-s")
	b.ReportMetric(delays[len(delays)*99/100], "p99-s")
	b.ReportMetric(float64((cpuOf(load.Tree(agent.Pid())...)-cpu+cpuOf(sessionsOf(b, db.URL)...)).Microseconds())/float64(len(delays)), "cpu-µs/event")
}

func BenchmarkCatchUp(b *testing.B) {
	db, receiver := load.New(b, startPostgres(b), 50, 10), load.NewReceiver(b)
	receiver.Inject(func(_ http.ResponseWriter, store func()) {
		time.Sleep(20 * time.Millisecond)
		store()
	})
	settings := db.NewAgent(b, receiver.Transport())
	settings.Run(b).Stop(syscall.SIGTERM)
	happened := db.Drive(b.Context(), load.Traffic{Seed: 1, Runs: 15})
	db.Do(b, "ANALYZE")
	b.ResetTimer()
	began := time.Now()
	settings.Run(b)
	testenv.Eventually(b, 10*time.Minute, func() error {
		if len(receiver.Arrivals()) < 2*len(happened) {
			return errors.New("not all has arrived")
		}
		return nil
	})
	must(b, receiver.Check(happened, true))
	arrivals := receiver.Arrivals()
	b.ReportMetric(float64(len(arrivals))/arrivals[len(arrivals)-1].At.Sub(began).Seconds(), "events/s")
}

// BenchmarkPoll counts the pages that the database touches for a poll, with 20 runs open.
func BenchmarkPoll(b *testing.B) {
	db, receiver := load.New(b, startPostgres(b), 50, 10), load.NewReceiver(b)
	db.Do(b, "CREATE EXTENSION pg_stat_statements")
	added := 0
	for _, instances := range []int{10_000, max(scaled(10_000_000), 20_000)} {
		b.Run(fmt.Sprint(instances, " task instances"), func(b *testing.B) {
			db.Do(b, "UPDATE dag_run SET state = 'success' WHERE state = 'running'")
			db.Add(b, load.History{Runs: (instances - added) / 10, Bare: true})
			added = instances
			db.Do(b, "UPDATE dag_run SET state = 'running' WHERE id > (SELECT MAX(id) - 20 FROM dag_run)")
			agent := db.NewAgent(b, receiver.Transport(), "AIRFLOW__OL_AGENT__SWEEP_SCHEDULE=@every 10s").Run(b)
			load.AwaitLog(b, agent, "latest runs are read")
			// A session reports its scans up to ten seconds late.
			time.Sleep(11 * time.Second)
			const scanned = "SELECT SUM(seq_tup_read) FROM pg_stat_user_tables WHERE relname IN ('dag_run', 'task_instance', 'log', 'rtif_v2')"
			var before, after, polls, pages, milliseconds float64
			must(b, db.QueryRow(scanned).Scan(&before))
			db.Do(b, "SELECT pg_stat_statements_reset()")
			time.Sleep(20 * time.Second)
			must(b, db.QueryRow(scanned).Scan(&after))
			must(b, db.QueryRow(`SELECT SUM(calls) FILTER (WHERE query LIKE '%AS kind%'), SUM(shared_blks_hit + shared_blks_read),
				SUM(total_exec_time) FROM pg_stat_statements WHERE userid = 'ol_agent'::regrole`).Scan(&polls, &pages, &milliseconds))
			b.ReportMetric(pages/polls, "pages/poll")
			b.ReportMetric(milliseconds/polls, "ms/poll")
			b.ReportMetric((after-before)/polls, "rows-scanned/poll")
		})
	}
}

func BenchmarkIdle(b *testing.B) {
	db, receiver := load.New(b, startPostgres(b), 5000, 5), load.NewReceiver(b)
	db.Add(b, load.History{Runs: 10_000})
	settings, began := db.NewAgent(b, receiver.Transport()), time.Now()
	agent := settings.Run(b)
	load.AwaitLog(b, agent, "latest runs are read")
	b.ReportMetric(time.Since(began).Seconds(), "first-read-s")
	time.Sleep(35 * time.Second)
	const watched = time.Minute
	cpu := cpuOf(load.Tree(agent.Pid())...)
	peak := 0.0
	for began := time.Now(); time.Since(began) < watched; time.Sleep(time.Second) {
		peak = max(peak, megabytesOf(agent.Pid()))
	}
	b.ReportMetric(100*float64(cpuOf(load.Tree(agent.Pid())...)-cpu)/float64(watched), "%core")
	b.ReportMetric(peak, "MB")
	b.ReportMetric(memoryOf(agent.Pid(), "Pss_File"), "MB-of-the-binary")
	for _, command := range []string{"why", "why d7 t3", "outbox list", "doctor"} {
		began := time.Now()
		testenv.Run(b, settings.Command(b, strings.Fields(command)...))
		b.ReportMetric(time.Since(began).Seconds(), strings.ReplaceAll(command, " ", "-")+"-s")
	}
}
