package coverage

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ol-agent/ol-agent/lineage"
)

// Counts holds the number of tasks that have each verdict.
type Counts map[Verdict]int

func (c Counts) String() string {
	var parts []string
	for _, verdict := range Verdicts {
		if c[verdict] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", c[verdict], verdict))
		}
	}
	return strings.Join(parts, ", ")
}

// Total counts all tasks.
func (c Counts) Total() (total int) {
	for _, count := range c {
		total += count
	}
	return total
}

// WithLineage counts the tasks that have a dataset.
func (c Counts) WithLineage() int { return c[Complete] + c[Partial] }

// Missing counts the tasks that have none, and may move data.
func (c Counts) Missing() int { return c[Missing] }

// Expected counts the tasks that could have one.
func (c Counts) Expected() int { return c.WithLineage() + c[Missing] }

// DAG counts the tasks of one DAG.
type DAG struct {
	ID     string `json:"dag"`
	Counts Counts `json:"tasks"`
}

// Fix is a remedy, with the tasks that wait for it.
type Fix struct {
	Remedy
	Count int     `json:"tasks"`
	Tasks []*Task `json:"-"`
}

// Summary is the coverage of many tasks.
type Summary struct {
	Counts Counts `json:"tasks"`
	// Fixes has the one that helps most tasks first, and DAGs the one that lacks most.
	Fixes []Fix   `json:"remedies"`
	Twins []Twins `json:"similarDatasets"`
	DAGs  []DAG   `json:"dags"`
}

// Summarize sorts tasks by name, and counts them.
func Summarize(tasks []*Task) Summary {
	slices.SortFunc(tasks, func(a, b *Task) int { return cmp.Or(strings.Compare(a.DAG, b.DAG), strings.Compare(a.ID, b.ID)) })
	summary := Summary{Counts: Counts{}, Fixes: []Fix{}, DAGs: []DAG{}}
	waiting := map[Remedy][]*Task{}
	datasets := map[lineage.DatasetID]bool{}
	for i, task := range tasks {
		if i == 0 || tasks[i-1].DAG != task.DAG {
			summary.DAGs = append(summary.DAGs, DAG{task.DAG, Counts{}})
		}
		summary.Counts[task.Verdict]++
		summary.DAGs[len(summary.DAGs)-1].Counts[task.Verdict]++
		for _, gap := range task.Gaps {
			if others := waiting[gap.Remedy]; len(others) == 0 || others[len(others)-1] != task {
				waiting[gap.Remedy] = append(others, task)
			}
		}
		for _, id := range slices.Concat(task.Inputs, task.Outputs) {
			datasets[id] = true
		}
	}
	for remedy, tasks := range waiting {
		summary.Fixes = append(summary.Fixes, Fix{remedy, len(tasks), tasks})
	}
	slices.SortFunc(summary.Fixes, func(a, b Fix) int { return cmp.Or(b.Count-a.Count, strings.Compare(a.Action, b.Action)) })
	slices.SortStableFunc(summary.DAGs, func(a, b DAG) int {
		return cmp.Or(b.Counts[Missing]-a.Counts[Missing], b.Counts[Partial]-a.Counts[Partial])
	})
	summary.Twins = findTwins(slices.SortedFunc(maps.Keys(datasets), CompareDatasets))
	return summary
}

// Twins are datasets whose names differ only by case or host. If they are one
// dataset, a backend's graph is split there.
type Twins struct {
	Datasets []lineage.DatasetID `json:"datasets"`
	// Differ is "case" or "host".
	Differ string `json:"differBy"`
	How    string `json:"how"`
}

// In these, the namespace names a bucket, which has no second spelling.
var bucketSchemes = []string{"s3", "gs", "abfss", "wasbs"}

func findTwins(sorted []lineage.DatasetID) []Twins {
	groups := map[lineage.DatasetID][]lineage.DatasetID{}
	for _, id := range sorted {
		key := lineage.DatasetID{Namespace: strings.ToLower(id.Namespace), Name: strings.ToLower(id.Name)}
		if scheme, _, _ := strings.Cut(key.Namespace, "://"); !slices.Contains(bucketSchemes, scheme) {
			key.Namespace = scheme
		}
		groups[key] = append(groups[key], id)
	}
	all := []Twins{}
	for _, group := range groups {
		if len(group) == 1 {
			continue
		}
		twins := Twins{group, "case", "If they are one dataset, spell it one way in the SQL and in inlets and outlets."}
		if slices.ContainsFunc(group, func(id lineage.DatasetID) bool { return id.Namespace != group[0].Namespace }) {
			twins.Differ, twins.How = "host", "If they are one dataset, map one namespace to the other in [ol_agent] namespace_aliases."
		}
		all = append(all, twins)
	}
	slices.SortFunc(all, func(a, b Twins) int { return CompareDatasets(a.Datasets[0], b.Datasets[0]) })
	return all
}
