package compare

import "strings"

// Evidence is the best source that the agent had. Fewer differences are
// intended with a better one.
type Evidence int

// The sources, worst first.
const (
	Database Evidence = iota
	Logs
	Companion
)

// EvidenceNames spells each source, in order.
var EvidenceNames = []string{"database", "logs", "companion"}

// seen is a difference with its sides named. A run is nil where it is missing.
type seen struct {
	Difference
	provider, agent       string
	providerRun, agentRun *Run
	providers, agents     *index
}

// index finds the relatives of a run.
type index struct {
	byID     map[string]*Run
	children map[childKey][]*Run
}

type childKey struct{ parentID, job string }

func newIndex(runs *Runs) *index {
	x := &index{byID: runs.byID, children: map[childKey][]*Run{}}
	for _, run := range runs.byID {
		key := childKey{run.parentID(), run.Job}
		x.children[key] = append(x.children[key], run)
	}
	return x
}

func isAgent(runs *Runs) bool { return strings.Contains(runs.Producer, "/ol-agent/") }

// newJudge returns a function that names the rule behind a difference, if any.
func newJudge(a, b *Runs, evidence Evidence) func(d Difference, inA, inB *Run) string {
	if isAgent(a) == isAgent(b) {
		return func(Difference, *Run, *Run) string { return "" }
	}
	indexA, indexB, swapped := newIndex(a), newIndex(b), isAgent(a)
	return func(d Difference, inA, inB *Run) string {
		s := &seen{d, d.A, d.B, inA, inB, indexA, indexB}
		if swapped {
			s = &seen{d, d.B, d.A, inB, inA, indexB, indexA}
		}
		for _, r := range rules {
			if evidence <= r.upTo && (d.Kind == KindRun) == r.missingRuns && r.applies(s) {
				return r.name
			}
		}
		return ""
	}
}
