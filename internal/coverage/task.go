// Package coverage says which tasks have lineage, and for the others why not and
// what would give it. The page, `why` and `doctor` all answer from it.
package coverage

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/lineage"
)

// Verdict sums up a task's lineage.
type Verdict string

// The verdicts.
const (
	Complete Verdict = "complete"
	// Partial has datasets, and something that was left out.
	Partial Verdict = "partial"
	Missing Verdict = "missing"
	// NoData is a task that is known to touch no dataset.
	NoData   Verdict = "no data"
	Silenced Verdict = "silenced"
)

// Verdicts lists them in the order in which they are shown.
var Verdicts = []Verdict{Complete, Partial, Missing, NoData, Silenced}

// End is the newest end of a task or of a DAG's run.
type End struct {
	RunID string            `json:"runId"`
	Event lineage.EventType `json:"event"`
	At    time.Time         `json:"at"`
	// Reported is false for an end that policy silenced, or that was read only to be shown.
	Reported bool `json:"reported"`
	// Fate says the same in words.
	Fate string `json:"fate"`
	// Policy explains each control that is not at its default.
	Policy []string `json:"policy,omitempty"`
}

// Task explains the newest try of a task.
type Task struct {
	DAG      string  `json:"dag"`
	ID       string  `json:"task"`
	Operator string  `json:"operator"`
	Verdict  Verdict `json:"verdict"`
	End
	Try      int `json:"try"`
	MapIndex int `json:"mapIndex"`
	// Evidence says where the datasets came from.
	Evidence string              `json:"evidence,omitempty"`
	Inputs   []lineage.DatasetID `json:"inputs"`
	Outputs  []lineage.DatasetID `json:"outputs"`
	Gaps     []Gap               `json:"gaps"`
	Notes    []string            `json:"notes,omitempty"`
	SQL      []string            `json:"sql,omitempty"`
}

// Gap is something that is left out, and how to get it.
type Gap struct {
	Reason string `json:"reason"`
	Remedy Remedy `json:"remedy"`
}

// Reason returns that of the first gap that a remedy closes.
func (t *Task) Reason(remedy Remedy) string {
	return t.Gaps[slices.IndexFunc(t.Gaps, func(gap Gap) bool { return gap.Remedy == remedy })].Reason
}

// EndOf describes a stored report of a task or of a DAG run.
func EndOf(latest state.Latest) End {
	report := latest.Report
	end := End{RunID: report.Run.RunID, Event: report.Event, At: report.Time, Policy: report.Controls.Reasons}
	switch {
	case !report.Controls.Emit:
		end.Fate = "silenced by policy"
	case latest.Unsent:
		end.Fate = "read, not sent"
	default:
		end.Fate, end.Reported = "reported", true
	}
	return end
}

// Explain takes the stored report of a try.
func Explain(latest state.Latest) *Task {
	report := latest.Report
	found := &report.Lineage
	task := &Task{
		DAG: report.Run.DAGID, ID: report.Try.TaskID, Operator: report.Task.Class, End: EndOf(latest),
		Try: report.Try.Number, MapIndex: report.Try.MapIndex, Notes: found.Notes, Gaps: []Gap{},
	}
	inputs, outputs := Datasets(found)
	task.Inputs, task.Outputs = identities(inputs), identities(outputs)
	problems := slices.Clip(found.Problems)
	if found.SQL != "" {
		task.SQL = []string{found.SQL}
	}
	for _, query := range found.Queries {
		problems = append(problems, query.Problems...)
		if query.SQL != "" && !slices.Contains(task.SQL, query.SQL) {
			task.SQL = append(task.SQL, query.SQL)
		}
	}
	seen := map[lineage.Problem]bool{}
	for _, problem := range problems {
		if !seen[problem] {
			seen[problem] = true
			task.Gaps = append(task.Gaps, Gap{problem.Message, remedyFor(problem, report)})
		}
	}

	switch controls := report.Controls; {
	case len(inputs)+len(outputs) > 0:
		task.Verdict, task.Evidence = Complete, evidence(report)
		if len(task.Gaps) > 0 {
			task.Verdict = Partial
		}
	case !controls.Emit:
		task.Verdict = Silenced
	case len(task.Gaps) > 0:
		task.Verdict = Missing
	case !controls.ExtractOperatorMetadata, slices.ContainsFunc(controls.Reasons, excludesDatasets):
		task.Verdict = Silenced
	case movesNoData(report):
		task.Verdict = NoData
	default:
		task.Verdict, task.Gaps = Missing, []Gap{unseen(report)}
	}
	return task
}

// Policy adds this reason only when it has dropped a dataset.
func excludesDatasets(reason string) bool { return strings.Contains(reason, "exclude_datasets") }

// Datasets returns those of a try together with those of its queries.
func Datasets(found *lineage.Lineage) (inputs, outputs []lineage.Dataset) {
	inputs, outputs = slices.Clip(found.Inputs), slices.Clip(found.Outputs)
	for _, query := range found.Queries {
		inputs, outputs = append(inputs, query.Inputs...), append(outputs, query.Outputs...)
	}
	return inputs, outputs
}

func identities(datasets []lineage.Dataset) []lineage.DatasetID {
	ids := make([]lineage.DatasetID, len(datasets))
	for i := range datasets {
		ids[i] = datasets[i].DatasetID
	}
	slices.SortFunc(ids, CompareDatasets)
	return slices.Compact(ids)
}

// CompareDatasets orders by name, and then by namespace.
func CompareDatasets(a, b lineage.DatasetID) int {
	return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Namespace, b.Namespace))
}

func evidence(report *lineage.Report) string {
	found := &report.Lineage
	step, source := string(cmp.Or(found.Step, lineage.ByHooks)), found.Source
	if found.Step == lineage.ByExtractor && found.Extractor != "" {
		step += " " + found.Extractor
	}
	if runtime := report.Evidence.Runtime; source == "" && runtime != nil {
		source = runtime.Source
	}
	if source == "" {
		return step
	}
	return step + ", from the " + string(source)
}
