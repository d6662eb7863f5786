// Package command pipes events to a program: one run for each batch, one event
// for each line of its input. The exit status answers for the whole batch.
package command

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
)

// Exit statuses, from sysexits.h and the shell.
var outcomes = map[int]transport.Outcome{
	65: transport.Reject, 77: transport.Hold, 78: transport.Hold, 126: transport.Hold, 127: transport.Hold,
}

// Sender runs one program.
type Sender struct {
	args      []string
	timeout   time.Duration
	batchSize int
}

// New reads the settings of command.
func New(s *transport.Settings) *Sender {
	sender := &Sender{args: s.Strings("command"), timeout: s.Seconds("timeout", time.Minute), batchSize: s.Int("batch_size", 500, 1, 100000)}
	if line, isLine := s.Value("command").(string); isLine {
		var err error
		if sender.args, err = shellquote.Split(line); err != nil {
			s.Failf("command", "%w", err)
			return nil
		}
	}
	if len(sender.args) == 0 {
		s.Failf("command", "missing")
	}
	return sender
}

// Send implements transport.Sender.
func (s *Sender) Send(ctx context.Context, batch []lineage.Message) []transport.Result {
	return transport.Together(batch, func(part []lineage.Message) error { return s.run(ctx, part) })
}

func (s *Sender) run(ctx context.Context, batch []lineage.Message) error {
	ctx, cancel := context.WithTimeoutCause(ctx, s.timeout, fmt.Errorf("still running after %s", s.timeout))
	defer cancel()
	var said tail
	cmd := exec.CommandContext(ctx, s.args[0], s.args[1:]...)
	cmd.Stderr = &said
	// A wrapper script's children end with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	var lines bytes.Buffer
	for _, message := range batch {
		lines.Write(message.Body)
		lines.WriteByte('\n')
	}
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		if ctx.Err() != nil {
			return err
		}
		return transport.Fail(transport.Hold, err)
	}
	_, unread := lines.WriteTo(input)
	input.Close()
	err = cmd.Wait()
	switch {
	case cmd.ProcessState.Success() && unread != nil:
		return transport.Fail(transport.Hold, fmt.Errorf("%s ended without reading all its input", s.args[0]))
	case cmd.ProcessState.Success():
		return nil
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	}
	if len(said) > 0 {
		err = errors.New(err.Error() + ": " + transport.Excerpt(said))
	}
	return transport.Fail(outcomes[cmd.ProcessState.ExitCode()], fmt.Errorf("%s: %w", s.args[0], err))
}

// tail keeps the end of what is written, where a traceback has its message.
type tail []byte

func (t *tail) Write(text []byte) (int, error) {
	const keep = 400
	*t = append(*t, text...)
	*t = (*t)[max(0, len(*t)-keep):]
	return len(text), nil
}

// Limits implements transport.Sender.
func (s *Sender) Limits() transport.Limits {
	return transport.Limits{Messages: s.batchSize, Bytes: 8 << 20, InFlight: 1}
}

// Check looks for the program without running it.
func (s *Sender) Check(context.Context) error {
	_, err := exec.LookPath(s.args[0])
	return err
}

// Close implements transport.Sender.
func (*Sender) Close() error { return nil }
