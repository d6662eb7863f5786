package delivery

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/ol-agent/ol-agent/e2e/testenv"
	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
)

var (
	oneAtATime = transport.Limits{Messages: 1, Bytes: 1 << 20, InFlight: 8}
	inBatches  = transport.Limits{Messages: 50, Bytes: 1 << 20, InFlight: 1}
	delivered  = transport.Result{Outcome: transport.Delivered}
	broken     = transport.Result{Outcome: transport.Retry, Err: errors.New("status 500")}
)

// backend is a stand-in that injects faults.
type backend struct {
	limits transport.Limits
	mutex  sync.Mutex
	answer func(body string) transport.Result
	// arrived includes what the backend stored although it answered with a time-out.
	arrived []string
}

func (b *backend) Send(_ context.Context, batch []lineage.Message) []transport.Result {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return transport.OneByOne(batch, func(message lineage.Message) transport.Result {
		result := delivered
		if b.answer != nil {
			result = b.answer(string(message.Body))
		}
		if result.Outcome == transport.Delivered || errors.Is(result.Err, os.ErrDeadlineExceeded) {
			b.arrived = append(b.arrived, string(message.Body))
		}
		return result
	})
}

func (b *backend) Limits() transport.Limits  { return b.limits }
func (*backend) Check(context.Context) error { return nil }
func (*backend) Close() error                { return nil }

func (b *backend) answerWith(answer func(body string) transport.Result) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.answer = answer
}

func (b *backend) got() []string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return slices.Clone(b.arrived)
}

func (b *backend) awaitEnding(t *testing.T, want ...string) {
	t.Helper()
	testenv.Eventually(t, 30*time.Second, func() error {
		if got := b.got(); len(got) < len(want) || !slices.Equal(got[len(got)-len(want):], want) {
			return fmt.Errorf("got %q, want it to end with %q", got, want)
		}
		return nil
	})
}

func openStore(t *testing.T, location string) *state.Store {
	store, err := state.Open(t.Context(), location)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func write(t *testing.T, store *state.Store, change func(*state.Tx) error) {
	t.Helper()
	if err := store.Write(t.Context(), nil, change); err != nil {
		t.Fatal(err)
	}
}

// enqueue takes bodies of the form "START job run".
func enqueue(t *testing.T, store *state.Store, lane state.Lane, history bool, bodies ...string) {
	var messages []lineage.Message
	for _, body := range bodies {
		words := strings.Fields(body)
		messages = append(messages, lineage.Message{Event: lineage.EventType(words[0]), Job: words[1], Run: words[1] + words[2], Body: []byte(body)})
	}
	write(t, store, func(tx *state.Tx) error { return tx.Append(state.Pack(lane, history, messages)...) })
}

func laneOf(dagID string, run int64) state.Lane {
	return state.Lane{Destination: "0", DAGID: dagID, RunKey: run}
}

func dispatch(t *testing.T, store *state.Store, backends ...*backend) (d *Dispatcher, stop func()) {
	options := Options{Store: store, Log: zerolog.Nop(), Mask: strings.Clone}
	for i, b := range backends {
		options.Destinations = append(options.Destinations, transport.Destination{Name: fmt.Sprint(i), Sender: b})
	}
	d = New(options)
	d.pace = pace{
		first: 100 * time.Microsecond, messageCap: 3 * time.Millisecond, destinationCap: time.Millisecond,
		retryAfterCap: 20 * time.Millisecond, strikeGap: time.Millisecond, resendEnd: 50 * time.Millisecond, look: 5 * time.Millisecond,
	}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- d.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return d, stop
}

func awaitDelivered(t *testing.T, d *Dispatcher) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := d.AwaitDelivered(ctx); err != nil {
		t.Fatal(err, d.Statuses())
	}
}

func TestEverythingArrivesInOrderThroughFailuresAndRestarts(t *testing.T) {
	for name, limits := range map[string]transport.Limits{"one at a time": oneAtATime, "in batches": inBatches} {
		for kind, location := range map[string]func(testing.TB) string{"folder": testing.TB.TempDir, "postgres": testenv.Postgres} {
			t.Run(name+" from a "+kind, func(t *testing.T) {
				store := openStore(t, location(t))
				random := rand.New(rand.NewPCG(1, 2))
				runs := map[string][]string{}
				for run := range int64(12) {
					dag := fmt.Sprint("d", run%3)
					var bodies []string
					for _, event := range []string{"START ", "START .a", "COMPLETE .a", "START .b", "START .c", "FAIL .c", "COMPLETE .b", "FAIL "} {
						bodies = append(bodies, fmt.Sprint(strings.Replace(event, " ", " "+dag, 1), " ", run))
					}
					cut := 1 + random.IntN(len(bodies)-1)
					enqueue(t, store, laneOf(dag, run), false, bodies[:cut]...)
					enqueue(t, store, laneOf(dag, run), false, bodies[cut:]...)
					runs[fmt.Sprint(run)] = bodies
				}
				b := &backend{limits: limits, answer: func(string) transport.Result {
					return []transport.Result{broken, delivered, delivered, delivered}[random.IntN(4)]
				}}
				for enough := 10; enough < 90; enough += 20 {
					_, stop := dispatch(t, store, b)
					testenv.Eventually(t, time.Minute, func() error {
						if len(b.got()) < enough {
							return errors.New("too little has arrived")
						}
						return nil
					})
					stop()
				}
				d, _ := dispatch(t, store, b)
				awaitDelivered(t, d)
				for run, want := range runs {
					got := slices.DeleteFunc(b.got(), func(body string) bool { return !strings.HasSuffix(body, " "+run) })
					if !slices.Equal(got, want) {
						t.Errorf("run %s:\n got %q\nwant %q", run, got, want)
					}
				}
				if size, err := store.OutboxBytes(t.Context()); size != 0 || err != nil {
					t.Errorf("the empty outbox counts %d bytes: %v", size, err)
				}
			})
		}
	}
}

// recorder notes how far the state had got when each batch left.
type recorder struct {
	backend
	onSend func([]lineage.Message)
}

func (r *recorder) Send(ctx context.Context, batch []lineage.Message) []transport.Result {
	r.onSend(batch)
	return r.backend.Send(ctx, batch)
}

func TestAnEndLeavesOnlyOnceItsStartIsSettledOnDisk(t *testing.T) {
	store := openStore(t, t.TempDir())
	enqueue(t, store, laneOf("d", 1), false, "START d 1", "START d.a 1", "COMPLETE d.a 1", "COMPLETE d 1")
	var settled []int
	sender := &recorder{backend: backend{limits: inBatches}, onSend: func(batch []lineage.Message) {
		progress, _ := store.Progress(t.Context(), "0")
		settled = append(settled, progress[1], len(batch))
	}}
	d := New(Options{Store: store, Log: zerolog.Nop(), Destinations: []transport.Destination{{Name: "0", Sender: sender}}})
	ctx, cancel := context.WithCancel(t.Context())
	go func() { _ = d.AwaitDelivered(ctx); cancel() }()
	if err := d.Run(ctx); err != nil || !slices.Equal(settled, []int{0, 2, 2, 2}) {
		t.Errorf("settled before each batch, and its size: %v (%v)", settled, err)
	}
}

func TestAJobsEndsKeepTheOrderOfItsRuns(t *testing.T) {
	store := openStore(t, t.TempDir())
	enqueue(t, store, laneOf("d", 1), true, "START d.a 1", "FAIL d.a 1", "START d.a 2", "COMPLETE d.a 2")
	enqueue(t, store, laneOf("d", 2), true, "START d.a 3", "COMPLETE d.a 3")
	b := &backend{limits: inBatches}
	d, _ := dispatch(t, store, b)
	awaitDelivered(t, d)
	b.awaitEnding(t, "COMPLETE d.a 2", "COMPLETE d.a 3")
}

func TestLiveMessagesOvertakeHistoryButNotTheirOwnRuns(t *testing.T) {
	store := openStore(t, t.TempDir())
	enqueue(t, store, laneOf("d", 1), true, "START d 1", "COMPLETE d 1")
	enqueue(t, store, laneOf("d", 1), false, "FAIL d 1")
	enqueue(t, store, laneOf("d", 2), false, "START d 2")
	b := &backend{limits: oneAtATime}
	dispatch(t, store, b)
	b.awaitEnding(t, "START d 2", "START d 1", "COMPLETE d 1", "FAIL d 1")
}

func TestARefusedStartIsFollowedAgainByItsEnd(t *testing.T) {
	store := openStore(t, t.TempDir())
	enqueue(t, store, laneOf("d", 1), false, "START d 1", "COMPLETE d 1")
	b := &backend{limits: oneAtATime, answer: func(body string) transport.Result {
		if body == "START d 1" {
			return transport.Result{Outcome: transport.Reject, Err: errors.New("status 422")}
		}
		return delivered
	}}
	d, stop := dispatch(t, store, b)
	awaitDelivered(t, d)
	stop()
	var aside []state.Rejected
	if err := store.Rejected(t.Context(), 10, func(r state.Rejected) { aside = append(aside, r) }); err != nil || len(aside) != 1 || aside[0].Reason != "status 422" {
		t.Fatal(aside, err)
	}
	b.answerWith(nil)
	write(t, store, func(tx *state.Tx) error { return tx.Retry([]int64{aside[0].ID}) })
	dispatch(t, store, b)
	b.awaitEnding(t, "COMPLETE d 1", "START d 1", "COMPLETE d 1")
}

func TestTheEndIsSentAgainAfterAStartThatTimedOut(t *testing.T) {
	store := openStore(t, t.TempDir())
	enqueue(t, store, laneOf("d", 1), false, "START d 1", "COMPLETE d 1")
	b := &backend{limits: oneAtATime}
	b.answer = func(string) transport.Result {
		b.answer = nil
		return transport.Result{Err: os.ErrDeadlineExceeded}
	}
	dispatch(t, store, b)
	b.awaitEnding(t, "START d 1", "START d 1", "COMPLETE d 1", "COMPLETE d 1")
}

func TestOnlyAMessageThatFailsWhileOthersPassIsSetAside(t *testing.T) {
	store := openStore(t, t.TempDir())
	enqueue(t, store, laneOf("d", 1), false, "START d 1", "COMPLETE d 1", "START d.a 1", "COMPLETE d.a 1")
	attempts := 0
	b := &backend{limits: oneAtATime, answer: func(body string) transport.Result {
		// An outage far longer than it takes to set a message aside, and then one bad message.
		if attempts++; attempts > 2 && attempts < 100 || body == "COMPLETE d.a 1" {
			return broken
		}
		return delivered
	}}
	d, _ := dispatch(t, store, b)
	awaitDelivered(t, d)
	var aside []string
	err := store.Rejected(t.Context(), 10, func(r state.Rejected) { aside = append(aside, string(r.Message.Body)) })
	if err != nil || !slices.Equal(aside, []string{"COMPLETE d.a 1"}) || !slices.Contains(b.got(), "START d.a 1") {
		t.Errorf("set aside %q, arrived %q: %v", aside, b.got(), err)
	}
}

func TestAHeldDestinationDelaysNoOtherAndLosesNothing(t *testing.T) {
	store := openStore(t, t.TempDir())
	for _, destination := range []string{"0", "1"} {
		enqueue(t, store, state.Lane{Destination: destination, DAGID: "d"}, false, "START d 1", "COMPLETE d 1")
	}
	refusing := &backend{limits: oneAtATime, answer: func(string) transport.Result {
		return transport.Result{Outcome: transport.Hold, Err: errors.New("status 401"), RetryAfter: time.Hour}
	}}
	working := &backend{limits: oneAtATime}
	d, _ := dispatch(t, store, refusing, working)
	working.awaitEnding(t, "START d 1", "COMPLETE d 1")
	testenv.Eventually(t, time.Minute, func() error {
		if status := d.Statuses()[0]; !status.Held || status.Waiting != 2 || status.LastError != "status 401" {
			return fmt.Errorf("%+v", status)
		}
		return nil
	})
	refusing.answerWith(nil)
	refusing.awaitEnding(t, "START d 1", "COMPLETE d 1")
}
