package tasklog

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

var eventKey = []byte(`"event":`)

// jsonLine reads a record of Airflow 3. Nearly all are passed over unparsed.
func (r *reader) jsonLine(line []byte) {
	_, event, _ := bytes.Cut(line, eventKey)
	m := recognise(bytes.TrimPrefix(bytes.TrimPrefix(event, []byte(" ")), []byte(`"`)))
	if m == nil && r.own || len(event) == 0 {
		return
	}
	if len(line) > MaxRecordBytes {
		if m != nil && m.kind != taskFinished {
			r.omitRecord()
		}
		return
	}
	var logger, file, instance, text, stamp string
	var detail gjson.Result
	for key, value := range gjson.ParseBytes(line).ForEach {
		switch key.Str {
		case "timestamp":
			stamp = value.Str
		case "logger":
			logger = value.Str
		case "filename":
			file = value.Str
		case "ti_id":
			instance = value.Str
		case "event":
			text = value.Str
		case "error_detail":
			detail = value
		}
	}
	at, err := time.Parse(time.RFC3339Nano, stamp)
	if err != nil {
		// Airflow 3.0 leaves the zone out.
		at, err = time.Parse("2006-01-02T15:04:05.999999", stamp)
	}
	if err != nil || instance != "" && instance != r.window.InstanceID || instance == "" && at.Before(r.window.From) {
		return
	}
	r.own = r.own || instance != "" || !r.window.pastEnd(at, lateFailure)
	from, class := originOf(logger)
	// Airflow 3.1 with a newer structlog files operators' and hooks' records under the runner's name.
	if logger == "task" && m != nil && m.comesFrom(file) {
		from = m.from
	}
	switch {
	// A line that is still being written may end anywhere.
	case m == nil || m.from != from || !strings.HasPrefix(text, m.prefix) || !bytes.HasSuffix(bytes.TrimSpace(line), []byte("}")):
	case m.kind != taskFailed:
		r.take(m, text, class, at)
	case detail.IsArray():
		r.fail(detail.Get("0.exc_value").Str, traceback(detail.Array()), at)
	}
}

// originOf also gives the class of a hook.
func originOf(logger string) (origin, string) {
	if class, ok := strings.CutPrefix(logger, "airflow.task.hooks."); ok {
		return fromHook, class
	}
	switch {
	case strings.HasPrefix(logger, "airflow.task.operators."):
		return fromOperator, ""
	case logger == "task", logger == "airflow.hooks.base", logger == "airflow.sdk.bases.hook":
		return fromRunner, ""
	}
	return untrusted, ""
}

// traceback prints a chain of exceptions, which is logged last first, as Python does.
func traceback(chain []gjson.Result) string {
	var out strings.Builder
	for i := len(chain) - 1; i >= 0; i-- {
		exception := chain[i]
		out.WriteString("Traceback (most recent call last):\n")
		for _, frame := range exception.Get("frames").Array() {
			fmt.Fprintf(&out, "  File \"%s\", line %d, in %s\n", frame.Get("filename").Str, frame.Get("lineno").Int(), frame.Get("name").Str)
			if code := frame.Get("line").Str; code != "" {
				fmt.Fprintf(&out, "    %s\n", code)
			}
		}
		out.WriteString(strings.TrimSuffix(exception.Get("exc_type").Str+": "+exception.Get("exc_value").Str, ": ") + "\n")
		switch {
		case i == 0:
		case exception.Get("is_cause").Bool():
			out.WriteString("\nThe above exception was the direct cause of the following exception:\n\n")
		default:
			out.WriteString("\nDuring handling of the above exception, another exception occurred:\n\n")
		}
	}
	return out.String()
}
