package web

import (
	"context"
	"slices"
	"strings"

	"github.com/ol-agent/ol-agent/internal/coverage"
	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/lineage"
)

// These keep a graph readable, and its cost the same however large the whole is.
// A node whose neighbours are left out says so, and a click on it shows them.
const (
	fanOut   = 12
	maxNodes = 150
	maxEdges = 400
	// maxReports bounds the reports that are read to follow a column.
	maxReports = 2000
)

type direction int

const (
	upstream direction = iota
	downstream
)

// vertex is a dataset, a column of one, or a task. Where a column is followed, a
// task has a vertex for each column that it writes, so that paths do not mix.
type vertex struct {
	task    *coverage.Task
	dataset lineage.DatasetID
	column  string
}

// step leads to a neighbour.
type step struct {
	to vertex
	// indirect marks a column that shapes the result without being a part of it.
	indirect bool
}

type edge struct {
	from, to int
	indirect bool
}

type graph struct {
	// vertices begins with the one in the middle.
	vertices []vertex
	edges    []edge
	// cut marks the vertices with neighbours that are not shown.
	cut map[int][2]bool
}

// explore walks up and down from a vertex, nearest first, through depth tasks each way.
func explore(start vertex, depth int, neighbours func(vertex, direction) (steps []step, all bool)) *graph {
	g := &graph{vertices: []vertex{start}, cut: map[int][2]bool{}}
	type visit struct {
		at  int
		way direction
	}
	places, linked := map[vertex]int{start: 0}, map[[2]int]bool{}
	queue := []visit{{0, upstream}, {0, downstream}}
	distance := map[visit]int{queue[0]: 0, queue[1]: 0}
	for ; len(queue) > 0; queue = queue[1:] {
		here, added := queue[0], 0
		steps, all := neighbours(g.vertices[here.at], here.way)
		for _, step := range steps {
			there, known := places[step.to]
			if distance[here] == 2*depth || len(g.edges) == maxEdges || !known && (added == fanOut || len(g.vertices) == maxNodes) {
				all = false
				continue
			}
			if !known {
				there, added = len(g.vertices), added+1
				places[step.to], g.vertices = there, append(g.vertices, step.to)
			}
			ends := [2]int{here.at, there}
			if here.way == upstream {
				ends = [2]int{there, here.at}
			}
			if !linked[ends] {
				linked[ends], g.edges = true, append(g.edges, edge{ends[0], ends[1], step.indirect})
			}
			next := visit{there, here.way}
			if _, seen := distance[next]; !seen {
				distance[next], queue = distance[here]+1, append(queue, next)
			}
		}
		if !all {
			ways := g.cut[here.at]
			ways[here.way] = true
			g.cut[here.at] = ways
		}
	}
	return g
}

// tasks returns those that write a dataset, or that read it.
func (d *dataset) tasks(way direction) []*coverage.Task {
	switch {
	case d == nil:
		return nil
	case way == upstream:
		return d.Writers
	}
	return d.Readers
}

func (a *atlas) neighbours(v vertex, way direction) (steps []step, all bool) {
	if v.task == nil {
		for _, task := range a.byID[v.dataset].tasks(way) {
			steps = append(steps, step{to: vertex{task: task}})
		}
		return steps, true
	}
	for _, id := range [...][]lineage.DatasetID{upstream: v.task.Inputs, downstream: v.task.Outputs}[way] {
		steps = append(steps, step{to: vertex{dataset: id}})
	}
	return steps, true
}

// tracer follows columns. The index has none, so it reads the reports that it needs.
type tracer struct {
	*atlas
	ctx     context.Context
	store   *state.Store
	reports map[*coverage.Task]datasets
	err     error
}

type datasets struct{ inputs, outputs []lineage.Dataset }

func (t *tracer) datasetsOf(task *coverage.Task) (found datasets, read bool) {
	if found, read = t.reports[task]; read || len(t.reports) == maxReports || t.err != nil {
		return found, read
	}
	var latest state.Latest
	if latest, t.err = t.store.LatestOfTask(t.ctx, task.DAG, task.ID); latest.Report != nil {
		found.inputs, found.outputs = coverage.Datasets(&latest.Report.Lineage)
	}
	t.reports[task] = found
	return found, true
}

// flows visits each way in which a task's input column reaches an output column.
// The column is empty for an input that shapes the whole output.
func (d datasets) flows(visit func(from lineage.ColumnSource, to lineage.DatasetID, column string)) {
	for _, output := range d.outputs {
		for _, column := range output.Columns {
			for _, source := range column.Sources {
				visit(source, output.DatasetID, column.Name)
			}
		}
		for _, source := range output.Influences {
			visit(source, output.DatasetID, "")
		}
	}
}

func (t *tracer) neighbours(v vertex, way direction) (steps []step, all bool) {
	tasks := []*coverage.Task{v.task}
	switch {
	case v.task != nil && way == downstream:
		return []step{{to: vertex{dataset: v.dataset, column: v.column}}}, true
	case v.column == "":
		return nil, true
	case v.task == nil:
		tasks = t.byID[v.dataset].tasks(way)
	}
	// A column that is used both ways is drawn as a direct one.
	defer func() {
		slices.SortStableFunc(steps, func(a, b step) int { return int(number(a.indirect) - number(b.indirect)) })
	}()
	for _, task := range tasks {
		found, read := t.datasetsOf(task)
		if !read || len(steps) > maxEdges {
			return steps, false
		}
		found.flows(func(from lineage.ColumnSource, to lineage.DatasetID, column string) {
			indirect := from.Type == "INDIRECT"
			switch {
			case way == downstream:
				if v.is(from.DatasetID, from.Column) {
					steps = append(steps, step{vertex{task, to, strings.ToLower(column)}, indirect})
				}
			case !v.is(to, column):
			case v.task == nil:
				steps = append(steps, step{to: vertex{task, to, v.column}})
			default:
				steps = append(steps, step{vertex{nil, from.DatasetID, strings.ToLower(from.Column)}, indirect})
			}
		})
	}
	return steps, true
}

// is ignores a column's case, which two statements may spell differently.
func (v vertex) is(dataset lineage.DatasetID, column string) bool {
	return v.dataset == dataset && strings.EqualFold(v.column, column)
}

// columnsOf lists the columns of a dataset that its writers and its readers name.
func (t *tracer) columnsOf(d *dataset) (columns []lineage.Column) {
	const tasksAsked = 50
	seen := map[string]bool{"": true}
	add := func(id lineage.DatasetID, column lineage.Column) {
		if key := strings.ToLower(column.Name); id == d.DatasetID && !seen[key] {
			seen[key], columns = true, append(columns, column)
		}
	}
	for _, tasks := range [][]*coverage.Task{d.Writers, d.Readers} {
		for _, task := range tasks[:min(len(tasks), tasksAsked)] {
			found, _ := t.datasetsOf(task)
			for _, dataset := range slices.Concat(found.outputs, found.inputs) {
				for _, column := range dataset.Schema {
					add(dataset.DatasetID, column)
				}
			}
			found.flows(func(from lineage.ColumnSource, to lineage.DatasetID, column string) {
				add(to, lineage.Column{Name: column})
				add(from.DatasetID, lineage.Column{Name: from.Column})
			})
		}
	}
	return columns
}
