package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/ol-agent/ol-agent/internal/coverage"
	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/lineage"
)

const (
	defaultDepth = 2
	maxDepth     = 8
)

func (s *Server) atlas(r *http.Request) (*atlas, error) {
	return s.index.current(r.Context(), s.agent.Load().Store)
}

func (s *Server) coveragePage(r *http.Request) (any, error) {
	all, err := s.atlas(r)
	if err != nil {
		return nil, err
	}
	words := strings.Fields(strings.ToLower(r.FormValue("q")))
	dags := slices.DeleteFunc(slices.Clone(all.DAGs), func(dag coverage.DAG) bool { return !holdsAll(strings.ToLower(dag.ID), words) })
	return map[string]any{
		"Counts": all.Counts, "Query": r.FormValue("q"), "DAGs": pageOf(r, "page", 50, dags),
		"Fixes": pageOf(r, "remedies", 8, all.Fixes), "Twins": pageOf(r, "similar", 8, all.Twins),
	}, nil
}

// tasksPage lists the tasks of a DAG, of a remedy, of a verdict, or around a dataset.
func (s *Server) tasksPage(r *http.Request) (any, error) {
	all, err := s.atlas(r)
	if err != nil {
		return nil, err
	}
	page, tasks := map[string]any{"Title": "All tasks"}, all.tasks
	keep := func(wanted func(*coverage.Task) bool) {
		tasks = slices.DeleteFunc(slices.Clone(tasks), func(task *coverage.Task) bool { return !wanted(task) })
	}
	if dag := r.FormValue("dag"); dag != "" {
		keep(func(task *coverage.Task) bool { return task.DAG == dag })
		page["Title"] = dag
		if run, err := s.latest(r, dag, ""); err == nil {
			page["Run"] = coverage.EndOf(run)
		}
	} else if action := r.FormValue("remedy"); action != "" {
		page["Title"], tasks = action, nil
		if i := slices.IndexFunc(all.Fixes, func(fix coverage.Fix) bool { return fix.Action == action }); i >= 0 {
			page["How"], tasks = all.Fixes[i].How, all.Fixes[i].Tasks
		}
	} else if verdict := r.FormValue("verdict"); verdict != "" {
		keep(func(task *coverage.Task) bool { return string(task.Verdict) == verdict })
		page["Title"] = "Tasks: " + verdict
	} else if id := datasetIn(r); id.Name != "" {
		keep(func(task *coverage.Task) bool {
			return slices.Contains(task.Inputs, id) || slices.Contains(task.Outputs, id)
		})
		page["Title"] = "Tasks that use " + id.Name
	}
	page["Tasks"] = pageOf(r, "page", 100, tasks)
	return page, nil
}

func (s *Server) latest(r *http.Request, dag, task string) (latest state.Latest, err error) {
	if store := s.agent.Load().Store; store != nil && isText(dag+task) {
		latest, err = store.LatestOfTask(r.Context(), dag, task)
	}
	if err == nil && latest.Report == nil {
		err = notFound(fmt.Sprintf("The agent has seen no end of task %q in DAG %q.", task, dag))
	}
	return latest, err
}

func (s *Server) task(r *http.Request) (*coverage.Task, error) {
	if r.FormValue("task") == "" {
		return nil, notFound("The address names no task.")
	}
	latest, err := s.latest(r, r.FormValue("dag"), r.FormValue("task"))
	if err != nil {
		return nil, err
	}
	return coverage.Explain(latest), nil
}

func (s *Server) taskPage(r *http.Request) (any, error) { return s.task(r) }

// eventPage encodes a stored report again, which gives the same event under the same settings.
func (s *Server) eventPage(r *http.Request) (any, error) {
	latest, err := s.latest(r, r.FormValue("dag"), r.FormValue("task"))
	encoder := s.agent.Load().Encoder
	switch {
	case err != nil:
		return nil, err
	case !latest.Report.Controls.Emit:
		return nil, notFound("The emission policy silences this job, so it has no event.")
	case encoder == nil:
		return nil, notFound("Events are shown only while the agent is running.")
	}
	messages, err := encoder.Encode(latest.Report)
	if err != nil {
		return nil, err
	}
	for i := range messages {
		var indented bytes.Buffer
		if err := json.Indent(&indented, messages[i].Body, "", "  "); err != nil {
			return nil, err
		}
		messages[i].Body = indented.Bytes()
	}
	return map[string]any{"End": coverage.EndOf(latest), "Messages": messages}, nil
}

func (s *Server) lineagePage(r *http.Request) (any, error) {
	all, err := s.atlas(r)
	if err != nil {
		return nil, err
	}
	query := r.FormValue("q")
	return map[string]any{"Query": query, "Known": len(all.datasets), "Datasets": pageOf(r, "page", 50, all.search(query))}, nil
}

// graphView is what the address of a graph says.
type graphView struct {
	lineage.DatasetID
	Column string
	Depth  int
	// DAG and Task name the task that is open beside the graph.
	DAG, Task string
}

func (v graphView) link() string {
	return link("graph", "namespace", v.Namespace, "name", v.Name, "column", v.Column, "depth", v.Depth, "dag", v.DAG, "task", v.Task)
}

// WithColumn and WithDepth give the addresses of other views of the same dataset.
func (v graphView) WithColumn(column string) string {
	return graphView{DatasetID: v.DatasetID, Column: column, Depth: v.Depth}.link()
}

func (v graphView) WithDepth(depth int) string {
	v.Depth = depth
	return v.link()
}

func datasetIn(r *http.Request) lineage.DatasetID {
	return lineage.DatasetID{Namespace: r.FormValue("namespace"), Name: r.FormValue("name")}
}

func (s *Server) graphPage(r *http.Request) (any, error) {
	all, err := s.atlas(r)
	if err != nil {
		return nil, err
	}
	depth, _ := strconv.Atoi(r.FormValue("depth"))
	view := graphView{
		DatasetID: datasetIn(r), Column: strings.ToLower(r.FormValue("column")), Depth: min(cmp.Or(max(depth, 0), defaultDepth), maxDepth),
		DAG: r.FormValue("dag"), Task: r.FormValue("task"),
	}
	middle := all.byID[view.DatasetID]
	if middle == nil {
		return nil, notFound(fmt.Sprintf("No task's latest run reads or writes %s %s.", view.Namespace, view.Name))
	}
	columns := &tracer{atlas: all, ctx: r.Context(), store: s.agent.Load().Store, reports: map[*coverage.Task]datasets{}}
	neighbours := all.neighbours
	if view.Column != "" {
		neighbours = columns.neighbours
	}
	page := map[string]any{"View": view, "Dataset": middle, "Columns": columns.columnsOf(middle), "Depths": []int{1, 2, 4, maxDepth}}
	for _, twins := range all.Twins {
		if slices.Contains(twins.Datasets, view.DatasetID) {
			page["Twins"] = twins
		}
	}
	if view.Task != "" {
		if page["Task"], err = s.task(r); err != nil {
			return nil, err
		}
	}
	page["Drawing"], err = draw(explore(vertex{dataset: view.DatasetID, column: view.Column}, view.Depth, neighbours), view)
	return page, cmp.Or(columns.err, err)
}
