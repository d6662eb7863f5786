// Package doctor judges what the agent depends on. Its checks write nothing to
// Airflow, and send no lineage.
package doctor

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/ol-agent/ol-agent/airflow"
)

// Level says how much a finding matters.
type Level string

// A Warning costs some lineage, and a Failure keeps the agent from working.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Failure Level = "failure"
)

const tasksPrinted = 10

// Finding is the result of one check.
type Finding struct {
	Check   string `json:"check"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
	// Tasks are those that it concerns, as DAG.TASK.
	Tasks []string `json:"tasks,omitempty"`
}

// Report collects findings, masked.
type Report struct {
	Mask     func(string) string `json:"-"`
	Findings []Finding           `json:"findings"`

	// A plugin may log at any time.
	mutex sync.Mutex
	quiet atomic.Bool
}

// Run makes the report a hook, which takes a logger's lines as warnings.
func (r *Report) Run(event *zerolog.Event, _ zerolog.Level, message string) {
	if event.Discard(); !r.quiet.Load() {
		r.Add("settings", Warning, message, "")
	}
}

// Quietly drops what is logged during work whose failures get findings of their own.
func (r *Report) Quietly(work func()) {
	defer r.quiet.Store(r.quiet.Swap(true))
	work()
}

// Close drops what is logged from now on.
func (r *Report) Close() { r.quiet.Store(true) }

// Add records a finding.
func (r *Report) Add(check string, level Level, message, remedy string, tasks ...string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.Findings = append(r.Findings, Finding{check, level, r.Mask(message), r.Mask(remedy), tasks})
}

// Passes says whether err is nil, and otherwise records it. An error of
// Airflow's that knows its remedy overrides the one given.
func (r *Report) Passes(check string, level Level, err error, remedy string) bool {
	if setup, ok := errors.AsType[*airflow.SetupError](err); ok {
		r.Add(check, level, setup.Cause, setup.Remedy)
	} else if err != nil {
		r.Add(check, level, err.Error(), remedy)
	}
	return err == nil
}

// Failed says whether the agent could not work as it is set up.
func (r *Report) Failed() bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Level == Failure })
}

// Print writes the findings for a person.
func (r *Report) Print(out io.Writer) {
	indent := strings.Repeat(" ", 22)
	for _, f := range r.Findings {
		fmt.Fprintf(out, "%-8s %-12s %s\n", f.Level, f.Check, f.Message)
		for _, task := range f.Tasks[:min(len(f.Tasks), tasksPrinted)] {
			fmt.Fprintf(out, "%s  %s\n", indent, task)
		}
		if len(f.Tasks) > tasksPrinted {
			fmt.Fprintf(out, "%s  and %d more, which --json lists\n", indent, len(f.Tasks)-tasksPrinted)
		}
		if f.Remedy != "" {
			fmt.Fprintf(out, "%s-> %s\n", indent, f.Remedy)
		}
	}
}
