package pool

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"
)

const (
	bufferSize = 64 << 10
	// startGrace keeps a slow start from counting against the first item.
	startGrace = 10 * time.Second
)

// batch is what a worker is sent.
type batch[In any] struct {
	Items       []In
	MemoryLimit int64
}

// worker is the parent's end of a worker process.
type worker[In, Out any] struct {
	options Options
	cmd     *exec.Cmd
	encoder *gob.Encoder
	decoder *gob.Decoder
	stderr  head

	idleSince time.Time
	expiry    *time.Timer
}

func startWorker[In, Out any](options Options) (*worker[In, Out], error) {
	w := &worker[In, Out]{options: options}
	if err := w.start(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCrashed, err)
	}
	deadline := time.AfterFunc(startGrace, w.kill)
	defer deadline.Stop()
	var ready bool
	if err := w.decoder.Decode(&ready); err != nil {
		return nil, w.bury()
	}
	return w, nil
}

func (w *worker[In, Out]) start() error {
	path, err := executable()
	if err != nil {
		return err
	}
	w.cmd = &exec.Cmd{Path: path, Args: w.options.Args, Env: []string{}, Dir: "/", Stderr: &w.stderr}
	stdin, err := w.cmd.StdinPipe()
	if err != nil {
		return err
	}
	stdout, err := w.cmd.StdoutPipe()
	if err != nil {
		return err
	}
	w.encoder, w.decoder = gob.NewEncoder(stdin), gob.NewDecoder(bufio.NewReaderSize(stdout, bufferSize))
	return w.cmd.Start()
}

// executable prefers the kernel's link, which still leads to the running
// version after an upgrade has replaced the file.
func executable() (string, error) {
	const self = "/proc/self/exe"
	if _, err := os.Stat(self); err == nil {
		return self, nil
	}
	return os.Executable()
}

// run returns how many items were answered. After an error the worker is gone.
func (w *worker[In, Out]) run(ctx context.Context, items []In, results []Result[Out]) (int, error) {
	var late atomic.Bool
	deadline := time.AfterFunc(w.options.Timeout, func() {
		late.Store(true)
		w.kill()
	})
	defer deadline.Stop()
	defer context.AfterFunc(ctx, w.kill)()

	answered := 0
	err := w.encoder.Encode(batch[In]{Items: items, MemoryLimit: w.options.MemoryLimit})
	for err == nil && answered < len(items) {
		deadline.Reset(w.options.Timeout)
		results[answered] = Result[Out]{}
		if err = w.decoder.Decode(&results[answered].Value); err == nil {
			answered++
		}
	}
	if err == nil {
		return answered, nil
	}
	err = w.bury()
	if late.Load() {
		err = fmt.Errorf("%w after %s", ErrTimeout, w.options.Timeout)
	}
	return answered, err
}

func (w *worker[In, Out]) kill() { _ = w.cmd.Process.Kill() } // It may have ended already.

func (w *worker[In, Out]) stop() {
	if w.expiry != nil {
		w.expiry.Stop()
	}
	w.kill()
	_ = w.cmd.Wait() // The status is in ProcessState.
}

// bury stops a worker that has broken off, and says why it did.
func (w *worker[In, Out]) bury() error {
	w.stop()
	if w.cmd.ProcessState.ExitCode() == statusMemory {
		return fmt.Errorf("%w at %d MB", ErrMemory, w.options.MemoryLimit>>20)
	}
	cause, _, _ := strings.Cut(string(bytes.TrimSpace(w.stderr)), "\n")
	if cause == "" {
		cause = w.cmd.ProcessState.String()
	}
	return fmt.Errorf("%w: %s", ErrCrashed, cause)
}

// head keeps the start of what is written to it, where Go puts a crash's cause.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	const keep = 300
	*h = append(*h, p[:min(len(p), keep-len(*h))]...)
	return len(p), nil
}
