package plugins

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/rs/zerolog"
)

const (
	// maxAnswer is the longest line that a plugin may write.
	maxAnswer = 4 << 20
	// exitGrace is how long a plugin has to end by itself.
	exitGrace = 500 * time.Millisecond
	// Of standard error, so many lines a minute are logged, up to this length.
	loggedLines = 100
	maxLogLine  = 4096
)

var errEnded = errors.New("ended")

// process is one life of a plugin.
type process struct {
	cmd                   *exec.Cmd
	stdin, stdout, stderr *os.File
	lines                 *bufio.Scanner
	exited, logged        chan struct{}
	// lastWords is the last line of standard error. Read it once logged is closed.
	lastWords string
}

func startProcess(args []string, log zerolog.Logger) (*process, error) {
	p := &process{cmd: exec.Command(args[0], args[1:]...), exited: make(chan struct{}), logged: make(chan struct{})}
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.cmd.Env = []string{}
	for _, name := range []string{"PATH", "LANG", "LC_ALL", "TZ"} {
		if value, ok := os.LookupEnv(name); ok {
			p.cmd.Env = append(p.cmd.Env, name+"="+value)
		}
	}
	// The pipes are our own, since those of os/exec take no deadline.
	var theirs [3]*os.File
	var errs [3]error
	theirs[0], p.stdin, errs[0] = os.Pipe()
	p.stdout, theirs[1], errs[1] = os.Pipe()
	p.stderr, theirs[2], errs[2] = os.Pipe()
	defer closeAll(theirs[:]...)
	err := errors.Join(errs[:]...)
	if err == nil {
		p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = theirs[0], theirs[1], theirs[2]
		err = p.cmd.Start()
	}
	if err != nil {
		closeAll(p.stdin, p.stdout, p.stderr)
		return nil, err
	}
	p.lines = bufio.NewScanner(p.stdout)
	p.lines.Buffer(nil, maxAnswer)
	go p.logErrors(log.Sample(&zerolog.BurstSampler{Burst: loggedLines, Period: time.Minute}))
	go func() {
		_ = p.cmd.Wait() // The status is in ProcessState.
		p.kill()
		close(p.exited)
	}()
	return p, nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}

func (p *process) logErrors(log zerolog.Logger) {
	defer close(p.logged)
	for reader := bufio.NewReaderSize(p.stderr, maxLogLine); ; {
		line, _, err := reader.ReadLine()
		if err != nil {
			return
		}
		if text := strings.TrimSpace(string(line)); text != "" {
			p.lastWords = text
			log.Warn().Msg(text)
		}
	}
}

// exchange writes a request, unless it is nil, and reads one line.
func (p *process) exchange(ctx context.Context, timeout time.Duration, request, answer any) error {
	expire := func(deadline time.Time) { _, _ = p.stdin.SetDeadline(deadline), p.stdout.SetDeadline(deadline) }
	expire(time.Now().Add(timeout))
	defer context.AfterFunc(ctx, func() { expire(time.Now()) })()

	var err error
	if request != nil {
		err = json.NewEncoder(p.stdin).Encode(request)
	}
	if err == nil && !p.lines.Scan() {
		err = io.EOF
	}
	switch err = errors.Join(err, p.lines.Err()); {
	case err == nil:
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("%w after %s", ErrTimeout, timeout)
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("wrote a line of more than %d MB", maxAnswer>>20)
	default:
		return errEnded
	}
	if !utf8.Valid(p.lines.Bytes()) {
		return errors.New("wrote a line that is not UTF-8")
	}
	if err := json.Unmarshal(p.lines.Bytes(), answer); err != nil {
		return fmt.Errorf("wrote a line that is no answer: %w", err)
	}
	return nil
}

func (p *process) kill() { _ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) } // It may have ended already.

// abort ends a plugin that has failed, and completes the error.
func (p *process) abort(err error) error {
	if !errors.Is(err, errEnded) {
		p.end()
		return err
	}
	p.close()
	if p.lastWords == "" {
		return fmt.Errorf("%w (%s)", err, p.cmd.ProcessState)
	}
	return fmt.Errorf("%w (%s): %.300s", err, p.cmd.ProcessState, p.lastWords)
}

// close lets the plugin see the end of its input before it is ended.
func (p *process) close() {
	p.stdin.Close()
	select {
	case <-p.exited:
	case <-time.After(exitGrace):
	}
	p.end()
}

func (p *process) end() {
	select {
	case <-p.exited:
	default:
		p.kill()
		<-p.exited
	}
	// A child that has left the group may still hold the pipe.
	_ = p.stderr.SetDeadline(time.Now().Add(exitGrace))
	<-p.logged
	closeAll(p.stdin, p.stdout, p.stderr)
}
