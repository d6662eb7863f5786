package pool

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ol-agent/ol-agent/e2e/testenv"
)

func TestMain(m *testing.M) {
	if os.Args[0] == "worker" {
		if Serve(obey) != nil {
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

func obey(order string) string {
	switch order {
	case "pid":
		return strconv.Itoa(os.Getpid())
	case "env":
		return strings.Join(os.Environ(), " ")
	case "slow":
		time.Sleep(100 * time.Millisecond)
	case "spin":
		for n := 0; n >= 0; n = (n + 1) % 2 {
		}
	case "panic":
		panic("broken item")
	case "kill":
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	case "hoard":
		for hoard := [][]byte(nil); len(hoard) < 4000; {
			hoard = append(hoard, make([]byte, 1<<20))
		}
	case "churn":
		for range 500 {
			sink = make([]byte, 1<<20)
		}
	case "recurse":
		return strconv.Itoa(recurse(0))
	}
	return "did " + order
}

var sink []byte

func recurse(n int) int {
	if n < 0 {
		return 0
	}
	return recurse(n+1) + 1
}

func newPool(t testing.TB, change func(*Options)) *Pool[string, string] {
	options := Options{Args: []string{"worker"}, Size: 1, Timeout: time.Minute, MemoryLimit: 64 << 20, Idle: time.Minute}
	if change != nil {
		change(&options)
	}
	p := New[string, string](options)
	t.Cleanup(p.Close)
	return p
}

func ask(t testing.TB, p *Pool[string, string], order string) string {
	t.Helper()
	results, err := p.Run(t.Context(), []string{order})
	if err != nil || results[0].Err != nil {
		t.Fatal(err, results[0].Err)
	}
	return results[0].Value
}

func workerPid(t testing.TB, p *Pool[string, string]) int {
	pid, _ := strconv.Atoi(ask(t, p, "pid"))
	return pid
}

func awaitExit(t *testing.T, pid int) {
	testenv.Eventually(t, 10*time.Second, func() error {
		if syscall.Kill(pid, 0) == nil {
			return fmt.Errorf("worker %d still runs", pid)
		}
		return nil
	})
}

func TestOnlyTheBadItemFails(t *testing.T) {
	for order, want := range map[string]error{
		"spin": ErrTimeout, "panic": ErrCrashed, "kill": ErrCrashed, "hoard": ErrMemory, "recurse": ErrMemory,
	} {
		t.Run(order, func(t *testing.T) {
			p := newPool(t, func(o *Options) {
				if order == "spin" {
					o.Timeout = time.Second
				}
			})
			orders := []string{"a", "b", order, "c", order, "d"}
			results, err := p.Run(t.Context(), orders)
			if err != nil {
				t.Fatal(err)
			}
			for i, got := range results {
				if orders[i] == order && !errors.Is(got.Err, want) || orders[i] != order && got != (Result[string]{Value: "did " + orders[i]}) {
					t.Errorf("%s: got %+v", orders[i], got)
				}
			}
			if order == "panic" && !strings.Contains(results[2].Err.Error(), "broken item") {
				t.Errorf("the cause is missing from %q", results[2].Err)
			}
		})
	}
}

func TestTimeoutIsForEachItem(t *testing.T) {
	p := newPool(t, func(o *Options) { o.Timeout = time.Second })
	results, _ := p.Run(t.Context(), slices.Repeat([]string{"slow"}, 12))
	for _, got := range results {
		if got.Err != nil {
			t.Fatal(got.Err)
		}
	}
}

func TestBatchThatIsTooBigCostsNoItem(t *testing.T) {
	p := newPool(t, func(o *Options) { o.MemoryLimit = 32 << 20 })
	results, _ := p.Run(t.Context(), append([]string{"slow"}, slices.Repeat([]string{strings.Repeat("x", 1<<20)}, 40)...))
	for _, got := range results {
		if got.Err != nil {
			t.Fatal(got.Err)
		}
	}
}

func TestGarbageIsNotUse(t *testing.T) {
	if got := ask(t, newPool(t, func(o *Options) { o.MemoryLimit = 256 << 20 }), "churn"); got != "did churn" {
		t.Fatal(got)
	}
}

func TestWorkerInheritsNoEnvironment(t *testing.T) {
	t.Setenv("SECRET", "x")
	if env := ask(t, newPool(t, nil), "env"); env != "" {
		t.Fatalf("the worker sees %q", env)
	}
}

func TestWorkerIsKeptThenStoppedWhenIdle(t *testing.T) {
	p := newPool(t, nil)
	first := workerPid(t, p)
	if second := workerPid(t, p); second != first {
		t.Fatalf("worker %d was replaced by %d", first, second)
	}
	p.Close()
	awaitExit(t, first)

	p = newPool(t, func(o *Options) { o.Idle = 10 * time.Millisecond })
	awaitExit(t, workerPid(t, p))
	ask(t, p, "again")
}

func TestWorkerKilledWhileIdleCostsNoItem(t *testing.T) {
	p := newPool(t, nil)
	if err := syscall.Kill(workerPid(t, p), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	ask(t, p, "a")
}

func TestCancellingStopsTheWorker(t *testing.T) {
	p := newPool(t, nil)
	pid := workerPid(t, p)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := p.Run(ctx, []string{"spin"}); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatal(err)
	}
	awaitExit(t, pid)
}

func TestConcurrentBatchesKeepOrderWithinSize(t *testing.T) {
	p := newPool(t, func(o *Options) { o.Size = 2 })
	var pids sync.Map
	var callers sync.WaitGroup
	for caller := range 6 {
		callers.Go(func() {
			orders := []string{"pid"}
			for i := range 300 {
				orders = append(orders, fmt.Sprint(caller, " ", i))
			}
			results, _ := p.Run(t.Context(), orders)
			pids.Store(results[0].Value, nil)
			for i := 1; i < len(orders); i++ {
				if results[i].Value != "did "+orders[i] {
					t.Errorf("%s: got %+v", orders[i], results[i])
				}
			}
		})
	}
	callers.Wait()
	workers := 0
	for range pids.Range {
		workers++
	}
	if workers > 2 {
		t.Errorf("%d workers ran", workers)
	}
}
