package compare

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Kind groups differences by what they cost a user, the worst first.
type Kind string

// The kinds of differences.
const (
	KindRun     Kind = "run"
	KindState   Kind = "state"
	KindJob     Kind = "job"
	KindParent  Kind = "parent"
	KindDataset Kind = "dataset"
	KindColumn  Kind = "column"
	KindFacet   Kind = "facet"
)

// Kinds lists every kind in order.
var Kinds = []Kind{KindRun, KindState, KindJob, KindParent, KindDataset, KindColumn, KindFacet}

// Difference is one value on which two runs disagree. A or B is empty where
// that side has none.
type Difference struct {
	RunID string `json:"runId"`
	Job   string `json:"job"`
	Kind  Kind   `json:"kind"`
	// Field is the path of the value, such as run.airflow.task.queue.
	Field string `json:"field"`
	// Dataset is the one that the field belongs to, if any.
	Dataset string `json:"dataset,omitempty"`
	A       string `json:"a,omitempty"`
	B       string `json:"b,omitempty"`
	// Intended names the entry of docs/switching.md that explains it, if any.
	Intended string `json:"intended,omitempty"`
}

// Result is the outcome of a comparison.
type Result struct {
	// Matched counts the runs that both sides have.
	Matched     int
	Differences []Difference
}

// Compare matches the runs of two files. If one file is the agent's and the
// other is not, it marks the differences that are intended with that evidence.
func Compare(a, b *Runs, evidence Evidence) Result {
	var result Result
	inA, inB := a.byKey(), b.byKey()
	judge := newJudge(a, b, evidence)
	for _, key := range unionOf(inA, inB) {
		p := pair{a: inA[key], b: inB[key]}
		if p.a != nil && p.b != nil {
			result.Matched++
		}
		p.compare()
		for i := range p.found {
			p.found[i].Intended = judge(p.found[i], p.a, p.b)
		}
		result.Differences = append(result.Differences, p.found...)
	}
	slices.SortStableFunc(result.Differences, func(x, y Difference) int { return strings.Compare(x.Job, y.Job) })
	return result
}

// byKey keys runs by id. The provider gives a query's run a random id, so that
// one is keyed by its parent and its name.
func (r *Runs) byKey() map[string]*Run {
	keyed := make(map[string]*Run, len(r.byID))
	for _, id := range slices.Sorted(maps.Keys(r.byID)) {
		run := r.byID[id]
		if run.isQuery() {
			key := run.parentID() + " " + strings.Replace(run.Job, ".hll_query.", ".query.", 1)
			for keyed[key] != nil {
				key += "+"
			}
			id = key
		}
		keyed[id] = run
	}
	return keyed
}

func (r *Run) isQuery() bool    { return r.Facet("job.jobType", "jobType").Str == "QUERY" }
func (r *Run) parentID() string { return r.Facet("run.parent", "run.runId").Str }

func unionOf[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// pair is one run as each side has it.
type pair struct {
	a, b  *Run
	found []Difference
}

func (p *pair) check(kind Kind, field, dataset, a, b string) {
	if a != b {
		run := cmp.Or(p.a, p.b)
		p.found = append(p.found, Difference{RunID: run.ID, Job: run.Job, Kind: kind, Field: field, Dataset: dataset, A: a, B: b})
	}
}

func (p *pair) compare() {
	a, b := p.a, p.b
	if a == nil {
		p.check(KindRun, "run", "", "", b.State)
		return
	}
	if b == nil {
		p.check(KindRun, "run", "", a.State, "")
		return
	}
	p.check(KindState, "start", "", when(a.Started, "START"), when(b.Started, "START"))
	p.check(KindState, "end", "", when(a.State != "START", a.State), when(b.State != "START", b.State))
	p.check(KindJob, "job.namespace", "", a.Namespace, b.Namespace)
	p.check(KindJob, "job.name", "", a.Job, b.Job)
	for _, name := range unionOf(a.facets, b.facets) {
		kind := KindFacet
		if name == "run.parent" {
			kind = KindParent
		}
		p.facet(kind, name, "", a.facets[name], b.facets[name])
	}
	p.datasets()
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func (p *pair) datasets() {
	all := map[string]dataset{}
	for _, run := range []*Run{p.a, p.b} {
		for key := range run.datasets {
			all[key.side+" "+key.name] = key
		}
	}
	for _, sorted := range slices.Sorted(maps.Keys(all)) {
		key := all[sorted]
		a, b, name := p.a.datasets[key], p.b.datasets[key], key.name
		if a == nil || b == nil {
			p.check(KindDataset, key.side, name, when(a != nil, name), when(b != nil, name))
			continue
		}
		for _, facet := range unionOf(a, b) {
			if facet != "columnLineage" {
				p.facet(KindFacet, key.side+"."+facet, name, a[facet], b[facet])
				continue
			}
			edgesA, edgesB := columnEdges(a[facet]), columnEdges(b[facet])
			for _, edge := range unionOf(edgesA, edgesB) {
				x, y := edgesA[edge], edgesB[edge]
				if x == nil || y == nil {
					p.check(KindColumn, cmp.Or(x, y).field, name, when(x != nil, edge), when(y != nil, edge))
				} else if x.uses != y.uses {
					p.check(KindColumn, "columnLineage.transformations", name, when(x.uses != "", edge+x.uses), when(y.uses != "", edge+y.uses))
				}
			}
		}
	}
}

type columnEdge struct{ field, uses string }

// columnEdges lists a columnLineage facet as "column <- namespace name.column".
// An input that shapes the whole dataset has "*" for its column.
func columnEdges(facet string) map[string]*columnEdge {
	edges := map[string]*columnEdge{}
	add := func(field, column string, inputs gjson.Result) {
		for _, input := range inputs.Array() {
			var uses []string
			for _, use := range input.Get("transformations").Array() {
				uses = append(uses, " "+use.Get("type").Str+"/"+use.Get("subtype").Str)
			}
			slices.Sort(uses)
			edge := column + " <- " + datasetName(input) + "." + input.Get("field").Str
			edges[edge] = &columnEdge{field, strings.Join(uses, "")}
		}
	}
	for column, field := range gjson.Get(facet, "fields").Map() {
		add("columnLineage.fields", column, field.Get("inputFields"))
	}
	add("columnLineage.dataset", "*", gjson.Get(facet, "dataset"))
	return edges
}

// facet reports a facet that one side lacks once, and otherwise each field that differs.
func (p *pair) facet(kind Kind, name, dataset, a, b string) {
	if a == b {
		return
	}
	fieldsA, fieldsB := flatten(name, a), flatten(name, b)
	if len(fieldsA) == 0 || len(fieldsB) == 0 {
		p.check(kind, name, dataset, summary(name, fieldsA), summary(name, fieldsB))
		return
	}
	for field, value := range fieldsA {
		if fieldsB[field] == value {
			delete(fieldsA, field)
			delete(fieldsB, field)
		}
	}
	for _, field := range unionOf(fieldsA, fieldsB) {
		p.check(kind, field, dataset, fieldsA[field], fieldsB[field])
	}
}

func summary(facet string, fields map[string]string) string {
	var parts []string
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		parts = append(parts, strings.TrimPrefix(field, facet+".")+"="+fields[field])
	}
	return strings.Join(parts, " ")
}
