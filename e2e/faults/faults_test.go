// Package faults_test breaks things around the real binary and a real
// PostgreSQL, and judges by what a receiver got.
package faults_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ol-agent/ol-agent/e2e/load"
	"github.com/ol-agent/ol-agent/e2e/testenv"
)

var (
	kills = flag.Int("kills", 25, "how often the storm kills the agent")
	seed  = flag.Uint64("seed", 1, "the seed of the storm")
)

const patience = 3 * time.Minute

func awaitAll(t *testing.T, receiver *load.Receiver, happened map[string]load.Happening, strict bool) {
	t.Helper()
	if len(happened) == 0 {
		t.Fatal("nothing has happened")
	}
	testenv.Eventually(t, patience, func() error { return receiver.Check(happened, strict) })
}

// driving keeps a database busy until the returned function is called.
func driving(t *testing.T, db *load.Database, traffic load.Traffic) (finish func() map[string]load.Happening) {
	ctx, stop := context.WithCancel(t.Context())
	result := make(chan map[string]load.Happening, 1)
	go func() { result <- db.Drive(ctx, traffic) }()
	return func() map[string]load.Happening {
		stop()
		return <-result
	}
}

func status(code int) load.Fault {
	return func(w http.ResponseWriter, _ func()) { w.WriteHeader(code) }
}

var backendFaults = []load.Fault{
	nil, nil, nil, nil, nil, nil,
	status(http.StatusInternalServerError), status(http.StatusTooManyRequests), status(http.StatusUnauthorized),
	func(_ http.ResponseWriter, store func()) {
		store()
		time.Sleep(150 * time.Millisecond)
	},
	func(http.ResponseWriter, func()) { panic(http.ErrAbortHandler) },
	// The event is stored, and the answer lost.
	func(_ http.ResponseWriter, store func()) {
		store()
		panic(http.ErrAbortHandler)
	},
}

func killWorkers(agent *testenv.Process) {
	for _, pid := range load.Tree(agent.Pid())[1:] {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}

func TestAStormOfFaultsLosesNothing(t *testing.T) {
	server := testenv.StartPostgres(t)
	db, receiver := load.New(t, server, 6, 4), load.NewReceiver(t)
	settings := db.NewAgent(t, receiver.Transport(), "AIRFLOW__OL_AGENT__POLL_INTERVAL=50ms", "AIRFLOW__OL_AGENT__DRAIN_TIMEOUT=1s")
	agent := settings.Run(t)
	finish := driving(t, db, load.Traffic{Seed: *seed, Step: 60 * time.Millisecond, Rough: true, Skew: -7 * time.Minute})
	random := rand.New(rand.NewPCG(*seed, 0))
	for round := range *kills {
		receiver.Inject(backendFaults[random.IntN(len(backendFaults))])
		time.Sleep(time.Duration(random.IntN(700)) * time.Millisecond)
		switch round % 25 {
		case 5, 11, 17:
			killWorkers(agent)
			time.Sleep(200 * time.Millisecond)
		case 8:
			agent.Stop(syscall.SIGTERM)
			agent = testenv.Start(t, settings.Command(t, "run"))
		case 14:
			server.Crash()
			server.Start(t)
			time.Sleep(time.Second)
		}
		if !agent.Running() {
			t.Fatalf("the agent gave up:\n%s", agent.Log())
		}
		agent.Stop(syscall.SIGKILL)
		agent = testenv.Start(t, settings.Command(t, "run"))
	}
	receiver.Inject(nil)
	happened := finish()
	awaitAll(t, receiver, happened, true)
	t.Logf("%d kills, %d runs and tries, %d events", *kills, len(happened), len(receiver.Arrivals()))
}

func TestAStandbyTakesOverFromAFrozenAgent(t *testing.T) {
	t.Parallel()
	db, receiver := load.New(t, testenv.SharedPostgres(t), 4, 3), load.NewReceiver(t)
	settings := db.NewAgent(t, receiver.Transport(), "AIRFLOW__OL_AGENT__STATE="+testenv.Postgres(t))
	first := settings.Run(t)
	second := testenv.Start(t, settings.Command(t, "run"))
	load.AwaitLog(t, second, "standing by")

	// The requests that are under way when the agent freezes land after everything else.
	caught, release := make(chan struct{}, 100), make(chan struct{})
	receiver.Inject(func(_ http.ResponseWriter, store func()) {
		caught <- struct{}{}
		<-release
		store()
	})
	finish := driving(t, db, load.Traffic{Seed: 1, Step: 100 * time.Millisecond, Rough: true})
	<-caught
	_ = syscall.Kill(first.Pid(), syscall.SIGSTOP)
	frozenAt := time.Now()
	receiver.Inject(nil)
	load.AwaitLog(t, second, "watching Airflow")
	t.Logf("the standby took over in %.1f s", time.Since(frozenAt).Seconds())
	happened := finish()
	awaitAll(t, receiver, happened, true)

	before := len(receiver.Arrivals())
	close(release)
	_ = syscall.Kill(first.Pid(), syscall.SIGCONT)
	load.AwaitLog(t, first, "standing by")
	awaitAll(t, receiver, happened, false)
	// It had at most one request under way for each DAG.
	starts := map[string]int{}
	for _, arrival := range receiver.Arrivals()[before:] {
		if dag, _, _ := strings.Cut(arrival.Job, "."); arrival.Event == "START" {
			starts[dag]++
		}
	}
	if len(starts) == 0 || slices.Max(slices.Collect(maps.Values(starts))) > 1 {
		t.Errorf("STARTs from the agent that woke up, by DAG: %v", starts)
	}

	second.Stop(syscall.SIGTERM)
	for id, happening := range db.Drive(t.Context(), load.Traffic{Seed: 2, Runs: 1}) {
		happened[id] = happening
	}
	awaitAll(t, receiver, happened, false)
}

func TestAFailoverThatLosesCommitsLosesNoLaterRun(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	primary := testenv.StartPostgres(t, "wal_keep_size=256MB")
	db, receiver := load.New(t, primary, 3, 2), load.NewReceiver(t)
	happened := oneRun(t, db, 1)
	replica := primary.Replica(t)
	replica.Stop()
	either := fmt.Sprintf("%s?host=127.0.0.1:%d&host=127.0.0.1:%d", db.ReaderURL, primary.Port, replica.Port)
	settings := db.NewAgent(t, receiver.Transport(), "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN="+either, "AIRFLOW__OL_AGENT__SWEEP_SCHEDULE=@every 2s")
	settings.Run(t)
	testenv.Run(t, settings.Command(t, "backfill"))
	happened = union(happened, oneRun(t, db, 2))
	awaitAll(t, receiver, happened, true)

	primary.Crash()
	replica.Start(t)
	db.DB = testenv.Open(t, replica.Route(t, db.URL))
	// The ids of the lost runs are given out again.
	db.Do(t, "SELECT pg_promote()")
	db.Do(t, "SELECT setval('dag_run_id_seq', MAX(id)) FROM dag_run")
	awaitAll(t, receiver, union(happened, oneRun(t, db, 3)), true)
}
