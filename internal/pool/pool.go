// Package pool runs a function over batches of items in worker processes, so
// that no input can hang, crash or bloat the process that asks.
//
// Every item gets an answer or an error of its own. An item that passes the
// time-out costs its worker, and the rest of its batch goes to a new one. After
// a crash or a lack of memory the rest goes one item at a time, and an item is
// blamed only if that happens again. Workers start on demand and stop when
// idle. They inherit no environment, and end when their parent does.
package pool

import (
	"context"
	"errors"
	"sync"
	"time"
)

// The ways in which an item can fail. Errors wrap one of them.
var (
	ErrTimeout = errors.New("timed out")
	ErrMemory  = errors.New("ran out of memory")
	ErrCrashed = errors.New("crashed its worker")
)

// A share of fewer items is not worth waking another worker for.
const minShare = 32

// Options configure a Pool.
type Options struct {
	// Args is the command line, from the program's name on, that makes this
	// binary call Serve.
	Args []string
	// Size is the greatest number of workers.
	Size int
	// Timeout applies to each item.
	Timeout time.Duration
	// MemoryLimit is the number of bytes that a worker may hold.
	MemoryLimit int64
	// Idle is how long a worker waits for work before it is stopped.
	Idle time.Duration
}

// Result is the answer for one item.
type Result[Out any] struct {
	Value Out
	Err   error
}

// Pool is a set of workers that turn In into Out. Both must suit encoding/gob.
// It is safe for concurrent use.
type Pool[In, Out any] struct {
	options Options
	slots   chan struct{}

	mu sync.Mutex
	// idle is a stack, so that under a light load the other workers expire.
	idle   []*worker[In, Out]
	closed bool
}

// New returns a pool with no worker running yet.
func New[In, Out any](options Options) *Pool[In, Out] {
	options.Size = max(options.Size, 1)
	return &Pool[In, Out]{options: options, slots: make(chan struct{}, options.Size)}
}

// Run returns a result for each item, in order. It fails only when ctx ends.
func (p *Pool[In, Out]) Run(ctx context.Context, items []In) ([]Result[Out], error) {
	results := make([]Result[Out], len(items))
	share := max(minShare, (len(items)+p.options.Size-1)/p.options.Size)
	var others sync.WaitGroup
	for from := share; from < len(items); from += share {
		to := min(from+share, len(items))
		others.Go(func() { p.runShare(ctx, items[from:to], results[from:to]) })
	}
	first := min(share, len(items))
	p.runShare(ctx, items[:first], results[:first])
	others.Wait()
	return results, ctx.Err()
}

func (p *Pool[In, Out]) runShare(ctx context.Context, items []In, results []Result[Out]) {
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return
	}
	for size, alone := len(items), false; len(items) > 0 && ctx.Err() == nil; {
		answered := 0
		w, err := p.take()
		if err == nil {
			answered, err = w.run(ctx, items[:min(size, len(items))], results)
		}
		switch {
		case err == nil:
			p.release(w)
		case !alone && !errors.Is(err, ErrTimeout):
			// The first unanswered item may be innocent: a crash loses buffered
			// answers, and it may be the batch as a whole that is too big.
			size, alone = 1, true
		default:
			results[answered] = Result[Out]{Err: err}
			answered++
		}
		items, results = items[answered:], results[answered:]
	}
}

func (p *Pool[In, Out]) take() (*worker[In, Out], error) {
	p.mu.Lock()
	if n := len(p.idle); n > 0 {
		defer p.mu.Unlock()
		w := p.idle[n-1]
		p.idle = p.idle[:n-1]
		return w, nil
	}
	p.mu.Unlock()
	return startWorker[In, Out](p.options)
}

func (p *Pool[In, Out]) release(w *worker[In, Out]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		w.stop()
		return
	}
	p.idle = append(p.idle, w)
	w.idleSince = time.Now()
	if w.expiry == nil {
		w.expiry = time.AfterFunc(p.options.Idle, p.stopExpired)
	} else {
		w.expiry.Reset(p.options.Idle)
	}
}

func (p *Pool[In, Out]) stopExpired() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 && time.Since(p.idle[0].idleSince) >= p.options.Idle {
		p.idle[0].stop()
		p.idle = p.idle[1:]
	}
}

// Close stops the idle workers, and each busy one once it has answered.
func (p *Pool[In, Out]) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, w := range p.idle {
		w.stop()
	}
	p.idle = nil
}
