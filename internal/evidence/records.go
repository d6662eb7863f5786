package evidence

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ol-agent/ol-agent/lineage"
)

// The names of a try's records. Any other holds what the task did before it
// deferred or was rescheduled.
const (
	startRecord = "start"
	endRecord   = "end"
)

const (
	// firstWait holds an end while it is not known whether there is a companion.
	firstWait = 500 * time.Millisecond
	// lateRecord is longer than Airflow lets a task run on after its state is set.
	lateRecord = 30 * time.Second
)

func (w *Witness) findRecords(ctx context.Context, searches []*search) error {
	var wanting []*search
	var reports []*lineage.Report
	for _, s := range searches {
		if runtime := s.Report.Evidence.Runtime; runtime == nil || !runtime.Ended {
			wanting, reports = append(wanting, s), append(reports, s.Report)
		}
	}
	if w.Records == nil || len(reports) == 0 {
		return nil
	}
	found, err := w.Records.Records(ctx, reports)
	for i, records := range found {
		if wanting[i].records = records; records != nil {
			w.companion.met()
		}
	}
	return err
}

// recordsStart reports whether the companion writes a record when the try starts.
// It saves the others the time. The companion has the same rule.
func (w *Witness) recordsStart(report *lineage.Report) bool {
	return w.Customised || report.Controls.IncludeFullTaskInfo || !isAirflows(report.Task.Module) && report.Task.Module != ""
}

func (w *Witness) awaitRecord(s *search) {
	if runtime := s.Report.Evidence.Runtime; w.Records == nil || s.records[endRecord] != nil || runtime != nil && runtime.Ended {
		return
	}
	expected, sure := w.Installed || w.companion.holds(), w.Installed || w.companion.seen.Load()
	switch {
	case !s.isEnd():
		if expected && s.records == nil && w.recordsStart(s.Report) && (sure || w.Customised || s.Report.Try.State == "running") {
			hold := w.Wait
			if sure {
				// The record follows the operator's own lineage code.
				hold += w.PythonTimeout
			}
			s.await(hold, 0)
		}
		return
	case s.records != nil && s.Report.Event == lineage.Complete:
		s.await(w.Wait+w.PythonTimeout, lateRecord+w.PythonTimeout)
	case s.records != nil || expected && sure:
		s.await(w.Wait, lateRecord+w.PythonTimeout)
	case expected:
		s.await(min(w.Wait, firstWait), w.Wait)
	}
	if s.Verdict != lineage.Wait && !s.Sent && !s.Final && s.records == nil && s.Report.Try.State == "success" {
		w.companion.missed()
	}
}

// addRecords gives a START its own record, and an end all that the try has left.
func (w *Witness) addRecords(s *search) {
	evidence := &s.Report.Evidence
	if s.records == nil || s.Sent && s.records[endRecord] == nil {
		return
	}
	merged := record{Runtime: lineage.Runtime{Source: lineage.FromCompanion}}
	merged.add(s.records[startRecord])
	if s.isEnd() {
		var parts []record
		for _, name := range slices.Sorted(maps.Keys(s.records)) {
			if name != startRecord && name != endRecord {
				parts = append(parts, decode(s.records[name]))
			}
		}
		slices.SortStableFunc(parts, func(a, b record) int { return a.At.Compare(b.At) })
		for _, part := range parts {
			merged.absorb(part)
		}
		merged.add(s.records[endRecord])
		merged.Ended = s.records[endRecord] != nil
	} else if end := decode(s.records[endRecord]); s.records[startRecord] == nil {
		merged.Fields, merged.Connections, merged.TaskInfo = end.Fields, end.Connections, end.TaskInfo
	} else {
		merged.addConnections(end.Connections)
	}
	merged.obey(s.Report)
	if earlier := evidence.Runtime; earlier != nil {
		merged.Logged = earlier.Logged
		if merged.Failure == nil {
			merged.Failure = earlier.Failure
		}
		if s.Sent {
			// The jobs that went out before have ended, and must not start again.
			merged.Events = merged.Events[min(len(earlier.Events), len(merged.Events)):]
			if len(earlier.Hooks.Statements) > 0 {
				merged.Hooks.Statements = nil
			}
		}
	}
	evidence.Fields = maps.Clone(evidence.Fields)
	for name, value := range merged.Fields {
		// What Airflow rendered stays: an operator may change its fields as it runs.
		if known := evidence.Fields[name]; known.Source != lineage.FromRendered || isMissing(known) {
			if evidence.Fields == nil {
				evidence.Fields = map[string]lineage.Field{}
			}
			evidence.Fields[name] = lineage.Field{Value: value, Source: lineage.FromCompanion}
		}
	}
	evidence.CallableSource = cmp.Or(merged.CallableSource, evidence.CallableSource)
	if merged.Ended {
		evidence.Problems = withoutLogProblems(evidence.Problems)
	}
	evidence.Runtime, s.Added = &merged.Runtime, true
}

// obey drops what the agent's policy suppresses, which may be more than Airflow's does.
func (r *record) obey(report *lineage.Report) {
	controls := report.Controls
	if controls.IncludeFullTaskInfo && r.FullTaskInfo != nil {
		r.TaskInfo = r.FullTaskInfo
	}
	if !controls.HookLineage || !controls.ExtractOperatorMetadata {
		r.Hooks = lineage.HookActivity{}
	}
	if !controls.ExtractOperatorMetadata {
		r.Fields, r.Connections, r.Iolets, r.Extracted, r.CallableSource = nil, nil, nil, nil, ""
	}
	if !controls.IncludeSourceCode {
		delete(r.Fields, "bash_command")
		r.CallableSource = ""
		r.TaskInfo = withoutMembers(r.TaskInfo, func(name string) bool { return strings.HasSuffix(name, "bash_command") || name == "python_callable" })
		if r.Extracted != nil {
			delete(r.Extracted.JobFacets, "sourceCode")
		}
	}
	if report.Event != lineage.Fail {
		r.Failure = nil
	}
}
