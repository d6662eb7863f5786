package transporttest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
)

// Rig is a sender with a view of its backend.
type Rig struct {
	Sender transport.Sender
	// Message wraps a text in what the sender carries. The default is Event.
	Message func(text string) lineage.Message
	// Stored returns, in order, the bodies of the count messages that should
	// have arrived so far.
	Stored func(count int) []string
	// Break makes the backend unavailable until mend is called. It is nil for
	// one that cannot fail.
	Break func() (mend func())
}

// Event is a message in the shape of an OpenLineage event, for the job name.
func Event(name string) lineage.Message {
	quoted, _ := json.Marshal(name) // A string always encodes.
	return lineage.Message{Key: "run:test/dag", Body: fmt.Appendf(nil, `{"eventType":"START","job":{"name":%s}}`, quoted)}
}

// Expect sends a batch, and fails the test unless the outcomes are as wanted.
// A single outcome stands for all.
func Expect(t testing.TB, sender transport.Sender, batch []lineage.Message, want ...transport.Outcome) []transport.Result {
	t.Helper()
	results := sender.Send(t.Context(), batch)
	if len(results) != len(batch) {
		t.Fatalf("%d results for %d messages", len(results), len(batch))
	}
	for i, result := range results {
		if result.Outcome != want[i%len(want)] || (result.Err == nil) != (result.Outcome == transport.Delivered) {
			t.Fatalf("message %d: %s (%v), want %s", i, result.Outcome, result.Err, want[i%len(want)])
		}
	}
	return results
}

// Contract checks what transport.Sender promises, and closes the sender.
func Contract(t *testing.T, rig Rig) {
	if rig.Message == nil {
		rig.Message = Event
	}
	var sent []string
	batchOf := func(texts ...string) (batch []lineage.Message) {
		for _, text := range texts {
			batch = append(batch, rig.Message(text))
			sent = append(sent, string(batch[len(batch)-1].Body))
		}
		return batch
	}
	if limits := rig.Sender.Limits(); min(limits.Messages, limits.Bytes, limits.InFlight) < 1 {
		t.Errorf("limits: %+v", limits)
	}

	Expect(t, rig.Sender, batchOf("first", "naïve \"名前\"\n<$HOME> 🙂", strings.Repeat("large ", 100_000), "last"), transport.Delivered)
	if err := rig.Sender.Check(t.Context()); err != nil {
		t.Errorf("check: %v", err)
	}
	Expect(t, rig.Sender, batchOf("after the check"), transport.Delivered)
	if got := rig.Stored(len(sent)); !slices.Equal(got, sent) {
		t.Fatalf("the backend has %.60q, want %.60q", got, sent)
	}

	var senders sync.WaitGroup
	for i := range 6 {
		batch := batchOf(fmt.Sprint("start ", i), fmt.Sprint("end ", i))
		senders.Go(func() {
			for _, result := range rig.Sender.Send(t.Context(), batch) {
				if result.Outcome != transport.Delivered {
					t.Errorf("side by side: %v", result.Err)
				}
			}
		})
	}
	senders.Wait()
	if got := rig.Stored(len(sent)); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(sent))) {
		t.Fatalf("side by side: the backend has %.60q, want %.60q", got, sent)
	}

	if rig.Break != nil {
		mend := rig.Break()
		batch := batchOf("in the outage", "behind it")
		// A backend that hangs uses the time up on the first call.
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		for _, result := range append(rig.Sender.Send(brief, batch), rig.Sender.Send(brief, batch)...) {
			if result.Outcome != transport.Retry && result.Outcome != transport.Hold || result.Err == nil {
				t.Errorf("in an outage: %s (%v)", result.Outcome, result.Err)
			}
		}
		if rig.Sender.Check(brief) == nil {
			t.Error("the check passes in an outage")
		}
		mend()
		Expect(t, rig.Sender, batch, transport.Delivered)
		if got := rig.Stored(len(sent)); !slices.Equal(got[len(got)-2:], sent[len(sent)-2:]) {
			t.Errorf("after an outage the backend ends with %.60q", got[len(got)-2:])
		}
	}
	if err := rig.Sender.Close(); err != nil {
		t.Errorf("close: %v", err)
	}
}
