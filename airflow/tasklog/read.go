package tasklog

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"
)

// lateFailure allows for an exception that is logged after the end is stamped.
const lateFailure = 5 * time.Second

// origin is the part of Airflow that wrote a record.
type origin int

const (
	untrusted origin = iota
	fromOperator
	fromHook
	fromRunner
)

// reader takes one pass over a log.
type reader struct {
	window Window
	log    Log
	// own says that a record of the try has been seen.
	own      bool
	seen     map[Statement]bool
	sqlBytes int
	// parameters are those of the last statement, which its exception may quote.
	parameters string
	text       textRecord
}

var buffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 64<<10) }}

// Read streams Airflow 3's JSON lines or Airflow 2's text. It fails with
// ErrMissing if no record is the try's.
func Read(ctx context.Context, stream io.Reader, window Window) (*Log, error) {
	lines := buffers.Get().(*bufio.Reader)
	lines.Reset(stream)
	defer func() {
		lines.Reset(nil)
		buffers.Put(lines)
	}()
	r := reader{window: window}
	// The first line decides: later in a text log, a line of JSON is a task's output.
	take := r.textLine
	if first, _ := lines.Peek(1); string(first) == "{" {
		take = r.jsonLine
	}
	var long []byte
	for count := 0; ; count++ {
		line, err := lines.ReadSlice('\n')
		if (count%1024 == 0 || err != nil) && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if errors.Is(err, bufio.ErrBufferFull) || len(long) > 0 {
			if len(long) <= MaxRecordBytes {
				long = append(long, line...)
			}
			if line = long; errors.Is(err, bufio.ErrBufferFull) {
				continue
			}
			long = long[:0]
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("read the log: %w", err)
		}
		if len(line) > 0 {
			take(bytes.TrimSuffix(line, []byte("\n")))
		}
		if err != nil {
			break
		}
	}
	if r.endText(); !r.own {
		return nil, ErrMissing
	}
	return &r.log, nil
}

func (r *reader) omit(format string, args ...any) {
	if message := fmt.Sprintf(format, args...); !slices.Contains(r.log.Omitted, message) {
		r.log.Omitted = append(r.log.Omitted, message)
	}
}

func (r *reader) omitRecord() {
	r.omit("a record of the log is longer than %d MB", MaxRecordBytes>>20)
}

// pastEnd reports whether a record came later than the try's end and some slack.
func (w *Window) pastEnd(at time.Time, slack time.Duration) bool {
	return !w.Until.IsZero() && at.Sub(w.Until) > slack
}
