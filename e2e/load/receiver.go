package load

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/lineage"
)

// Arrival is an event that a Receiver stored.
type Arrival struct {
	RunID, Job, Parent string
	Event              lineage.EventType
	Body               []byte
	At                 time.Time
}

// Fault answers a request in the backend's place. It calls store if the event is to count as arrived.
type Fault func(w http.ResponseWriter, store func())

// Receiver stands in for a backend, to inject faults and to time arrivals.
type Receiver struct {
	URL string

	mutex    sync.Mutex
	fault    Fault
	arrivals []Arrival
}

// NewReceiver listens on loopback until the test ends.
func NewReceiver(t testing.TB) *Receiver {
	r := &Receiver{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return
		}
		fields := gjson.GetManyBytes(body, "run.runId", "job.name", "run.facets.parent.run.runId", "eventType")
		store := func() {
			r.mutex.Lock()
			defer r.mutex.Unlock()
			r.arrivals = append(r.arrivals, Arrival{fields[0].Str, fields[1].Str, fields[2].Str, lineage.EventType(fields[3].Str), body, time.Now()})
		}
		r.mutex.Lock()
		fault := r.fault
		r.mutex.Unlock()
		if fault == nil {
			store()
		} else {
			fault(w, store)
		}
	}))
	t.Cleanup(server.Close)
	r.URL = server.URL
	return r
}

// Inject replaces the fault; nil mends the backend.
func (r *Receiver) Inject(fault Fault) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.fault = fault
}

// Arrivals lists what has been stored, in order.
func (r *Receiver) Arrivals() []Arrival {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.arrivals)
}

// Transport is the setting that sends to the receiver.
func (r *Receiver) Transport() string {
	return fmt.Sprintf(`AIRFLOW__OPENLINEAGE__TRANSPORT={"type": "http", "url": %q}`, r.URL)
}

// Check compares the arrivals with what happened: every run started before it
// ended and after its parent, stands at its right result, and nothing else came.
// Copies are identical. With strict, no START comes after its run's end.
func (r *Receiver) Check(happened map[string]Happening, strict bool) error {
	var faults []error
	last := map[string]lineage.EventType{}
	bodies := map[[2]string][sha256.Size]byte{}
	for _, a := range r.Arrivals() {
		fault := func(what string) {
			faults = append(faults, fmt.Errorf("%s of %s (%s) %s", a.Event, a.Job, a.RunID, what))
		}
		switch before := last[a.RunID]; {
		case happened[a.RunID].Job != a.Job:
			fault("never happened")
		case a.Parent != "" && last[a.Parent] == "":
			fault("came before its parent's START")
		case a.Event != lineage.Start && before == "":
			fault("came before its START")
		case a.Event == lineage.Start && before != "" && before != lineage.Start && strict:
			fault("reopened it")
		}
		key, sum := [2]string{a.RunID, string(a.Event)}, sha256.Sum256(a.Body)
		if first, repeated := bodies[key]; repeated && first != sum {
			fault("came again with other bytes")
		}
		last[a.RunID], bodies[key] = a.Event, sum
	}
	for id, happening := range happened {
		if last[id] != happening.Result {
			faults = append(faults, fmt.Errorf("%s (%s) stands at %q, not %s", happening.Job, id, last[id], happening.Result))
		}
	}
	if len(faults) > 5 {
		faults = append(faults[:5], fmt.Errorf("and %d more", len(faults)-5))
	}
	return errors.Join(faults...)
}
