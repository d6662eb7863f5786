package tasklog

import (
	"bytes"
	"regexp"
	"strings"
	"time"
)

// textRecord is a record of Airflow 2, which runs until the next one begins.
type textRecord struct {
	// message is nil while the lines are of no interest.
	message *message
	at      time.Time
	body    []byte
}

// textLine reads the default log_format: [time] {file:line} LEVEL - message.
func (r *reader) textLine(line []byte) {
	stamp, file, text, isHeader := splitHeader(line)
	record := &r.text
	if !isHeader {
		if record.message != nil && len(record.body) <= MaxRecordBytes {
			record.body = append(append(record.body, '\n'), line...)
		}
		return
	}
	r.endText()
	m := recognise(text)
	if m == nil && r.own {
		return
	}
	at, err := time.Parse("2006-01-02T15:04:05.000-0700", string(stamp))
	if err != nil || at.Before(r.window.From) {
		return
	}
	r.own = r.own || !r.window.pastEnd(at, lateFailure)
	if m != nil && m.comesFrom(string(file)) {
		record.message, record.at, record.body = m, at, append(record.body[:0], text...)
	}
}

func splitHeader(line []byte) (stamp, file, text []byte, ok bool) {
	const stampEnd = len("[2006-01-02T15:04:05.000-0700")
	if len(line) < stampEnd || line[0] != '[' || !bytes.HasPrefix(line[stampEnd:], []byte("] {")) {
		return nil, nil, nil, false
	}
	file, rest, _ := bytes.Cut(line[stampEnd+len("] {"):], []byte(":"))
	_, text, ok = bytes.Cut(rest, []byte(" - "))
	return line[1:stampEnd], file, text, ok
}

func (r *reader) endText() {
	record := &r.text
	switch m := record.message; {
	case m == nil:
	case len(record.body) > MaxRecordBytes && m.kind != taskFinished:
		r.omitRecord()
	case m.kind == taskFailed:
		if _, stack, found := strings.Cut(string(record.body), "\n"); found {
			r.fail(exceptionText(stack), stack+"\n", record.at)
		}
	default:
		r.take(m, string(record.body), "", record.at)
	}
	record.message = nil
}

// exceptionLine follows the last frame of a traceback, and names the exception's class.
var exceptionLine = regexp.MustCompile(`(?m)^[\pL_][\pL\pN_.<>]*(?:: |$)`)

// exceptionText returns str() of the last exception in a traceback.
func exceptionText(stack string) string {
	if last := strings.LastIndex(stack, "Traceback (most recent call last):\n"); last >= 0 {
		stack = stack[last:]
	}
	if match := exceptionLine.FindStringIndex(stack); match != nil {
		return stack[match[1]:]
	}
	return stack
}
