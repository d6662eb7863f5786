package config

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
)

const commandTimeout = 30 * time.Second

// RunCommand returns what a command line prints, trimmed. As in Airflow, the
// line is split like a shell's but no shell runs it. An error names only the
// program: its arguments and its output may be secret.
func RunCommand(ctx context.Context, line string, args ...string) (string, error) {
	words, err := shellquote.Split(line)
	if err != nil || len(words) == 0 {
		return "", errors.New("the command is empty or has an unclosed quote")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, commandTimeout, fmt.Errorf("no answer in %s: %w", commandTimeout, context.DeadlineExceeded))
	defer cancel()
	output := cappedBuffer{}
	command := exec.CommandContext(ctx, words[0], append(words[1:], args...)...)
	command.Stdout = &output
	command.WaitDelay = time.Second
	if err := command.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		if output.overflowed {
			err = errTooMuchOutput
		} else if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return "", fmt.Errorf("run %s: %w", words[0], err)
	}
	return strings.TrimSpace(output.text.String()), nil
}

var errTooMuchOutput = fmt.Errorf("it printed more than %d MiB", maxValueSize>>20)

type cappedBuffer struct {
	text       bytes.Buffer
	overflowed bool
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if b.overflowed = b.text.Len()+len(p) > maxValueSize; b.overflowed {
		return 0, errTooMuchOutput
	}
	return b.text.Write(p)
}
