package evidence

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/ol-agent/ol-agent/airflow/tasklog"
	"github.com/ol-agent/ol-agent/lineage"
)

const (
	// parallelReads is how many logs are read at once. One that takes longer than
	// slowRead no longer counts, so that it keeps no other from starting.
	parallelReads = 4
	slowRead      = time.Second
	// readTimeout is enough for tens of gigabytes from a disk.
	readTimeout = 2 * time.Minute
	// promptRead is how long an inquiry stays for the reads that it has started.
	promptRead = 50 * time.Millisecond
)

// read is one pass over a try's log. Its result is set when done is closed.
type read struct {
	// forEnd says that the try had ended when the read began.
	forEnd bool
	done   chan struct{}
	log    *tasklog.Log
	err    error
	ended  time.Time
}

func (r *read) isDone() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// reads runs reads in the background, and keeps each until it is collected.
type reads struct {
	ctx     context.Context
	cancel  context.CancelFunc
	slots   chan struct{}
	running sync.WaitGroup

	mutex sync.Mutex
	open  map[tryKey]*read
}

func newReads() *reads {
	ctx, cancel := context.WithCancel(context.Background())
	return &reads{ctx: ctx, cancel: cancel, slots: make(chan struct{}, parallelReads), open: map[tryKey]*read{}}
}

func (r *reads) close() {
	r.cancel()
	r.running.Wait()
}

// start returns the read of a try that is under way or uncollected, or a new one.
func (r *reads) start(report *lineage.Report, stores []tasklog.Store) *read {
	key, forEnd := keyOf(report), report.Event != lineage.Start
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if known := r.open[key]; known != nil && (known.forEnd || !forEnd) {
		return known
	}
	started := &read{forEnd: forEnd, done: make(chan struct{})}
	r.open[key] = started
	run, try := *report.Run, *report.Try
	r.running.Go(func() {
		defer close(started.done)
		started.log, started.err = r.fetch(stores, &run, &try)
		started.ended = time.Now()
	})
	return started
}

func (r *reads) fetch(stores []tasklog.Store, run *lineage.DAGRun, try *lineage.Try) (*tasklog.Log, error) {
	select {
	case r.slots <- struct{}{}:
	case <-r.ctx.Done():
		return nil, r.ctx.Err()
	}
	release := sync.OnceFunc(func() { <-r.slots })
	defer release()
	defer time.AfterFunc(slowRead, release).Stop()
	ctx, cancel := context.WithTimeout(r.ctx, readTimeout)
	defer cancel()
	log, err := tasklog.Fetch(ctx, stores, run, try)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("%w within %s", tasklog.ErrUnreachable, readTimeout)
	}
	return log, err
}

// collect forgets the finished reads of the searches, and any that nobody came back for.
func (r *reads) collect(searches []*search) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, s := range searches {
		if key := keyOf(s.Report); s.read != nil && s.read != unfinished && r.open[key] == s.read {
			delete(r.open, key)
		}
	}
	for key, known := range r.open {
		if known.isDone() && time.Since(known.ended) > readTimeout {
			delete(r.open, key)
		}
	}
}

// unfinished stands for a read that a later inquiry will collect.
var unfinished = &read{}

// readLogs gives each search its read. A try's START and end share one.
func (w *Witness) readLogs(ctx context.Context, searches []*search, stores []tasklog.Store, final bool) {
	if len(searches) == 0 {
		return
	}
	for _, ends := range []bool{true, false} {
		for _, s := range searches {
			if s.isEnd() == ends {
				s.read = w.reads.start(s.Report, stores)
			}
		}
	}
	if !final {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, promptRead)
		defer cancel()
	}
	for _, s := range searches {
		select {
		case <-s.read.done:
		case <-ctx.Done():
		}
	}
	for _, s := range searches {
		if !s.read.isDone() {
			s.read = unfinished
		}
	}
	w.reads.collect(searches)
}
