package pool

import (
	"bufio"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"syscall"
	"time"
)

const (
	// statusMemory is the exit status of a worker that passed its memory limit.
	statusMemory = 3
	// watchPeriod is how often a busy worker sends its answers and weighs itself.
	watchPeriod = 5 * time.Millisecond
	// A worker's live heap is tiny, so the default pace would collect all the time.
	gcPercent = 400
)

// Serve answers a Pool on standard input and output until the input ends.
func Serve[In, Out any](work func(In) Out) error {
	// Signals meant for the whole group must leave the parent time to drain.
	signal.Ignore(os.Interrupt, syscall.SIGTERM)
	debug.SetGCPercent(gcPercent)
	// One item runs at a time, and further threads would only spin.
	runtime.GOMAXPROCS(1)

	s := &server{out: bufio.NewWriterSize(os.Stdout, bufferSize), parent: os.Getppid()}
	s.encoder = gob.NewEncoder(s.out)
	if err := s.send(true, true); err != nil {
		return err
	}
	watch := time.NewTicker(time.Hour)
	defer watch.Stop()
	go func() {
		for range watch.C {
			s.check()
		}
	}()

	decoder := gob.NewDecoder(bufio.NewReaderSize(os.Stdin, bufferSize))
	for {
		watch.Stop()
		var b batch[In]
		if err := decoder.Decode(&b); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		s.limit(b.MemoryLimit)
		watch.Reset(watchPeriod)
		for i, item := range b.Items {
			answer := work(item)
			if err := s.send(&answer, i == len(b.Items)-1); err != nil {
				return err
			}
		}
	}
}

type server struct {
	parent int

	mu          sync.Mutex
	out         *bufio.Writer
	encoder     *gob.Encoder
	memoryLimit int64
}

func (s *server) send(answer any, flush bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.encoder.Encode(answer); err != nil || !flush {
		return err
	}
	return s.out.Flush()
}

func (s *server) limit(bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if bytes != s.memoryLimit {
		s.memoryLimit = bytes
		// The collector then works hard before garbage can count as use.
		debug.SetMemoryLimit(bytes / 2)
	}
}

// check sends the waiting answers, so that the parent can tell which item is
// slow, and ends a worker that is too big or has been orphaned.
func (s *server) check() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.out.Flush() != nil || os.Getppid() != s.parent {
		os.Exit(1) //nolint:gocritic // The lock ends with the process.
	}
	held := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(held)
	if held[0].Value.Uint64()+held[1].Value.Uint64() > uint64(s.memoryLimit) {
		os.Exit(statusMemory)
	}
}
