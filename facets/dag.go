package facets

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/ol-agent/ol-agent/internal/python"
	"github.com/ol-agent/ol-agent/lineage"
)

type dagKey struct{ id, hash string }

// renderedDAG holds the JSON that is the same in every event of a DAG version.
type renderedDAG struct {
	// info is the "dag" member of the airflow facets.
	info                           []byte
	documentation, ownership, tags []byte
	// tasks holds a *renderedTask for each taskKey.
	tasks sync.Map

	structureOnce sync.Once
	structure     structure
}

func (e *Encoder) renderDAG(dag *lineage.DAG) *renderedDAG {
	key := dagKey{dag.ID, dag.Hash}
	if rendered, ok := e.dags.Get(key); ok {
		return rendered
	}
	tags := make([]tag, len(dag.Tags))
	for i, name := range slices.Sorted(slices.Values(dag.Tags)) {
		tags[i] = tag{Key: name, Value: name, Source: "AIRFLOW"}
	}
	rendered := &renderedDAG{
		info:          render(func(w *writer) { w.dagInfo(dag) }),
		documentation: documentation(dag.DocMD, "text/markdown"),
		ownership:     ownership(dag.Owners),
		tags:          render(func(w *writer) { w.tags(jobFacets, e.Client.jobTags(tags)) }),
	}
	if rendered.documentation == nil {
		rendered.documentation = documentation(dag.Description, "text/plain")
	}
	if dag.Hash != "" {
		e.dags.Add(key, rendered)
	}
	return rendered
}

func (w *writer) dagInfo(dag *lineage.DAG) {
	w.object("dag")
	w.text("dag_id", dag.ID)
	w.optional("description", dag.Description)
	w.optional("fileloc", dag.Fileloc)
	w.optional("owner", strings.Join(dag.Owners, ", "))
	w.text("tags", python.List(dag.Tags))
	if dag.Attributes["owner_links"] == nil {
		w.literal(`"owner_links":{}`)
	}
	for _, name := range []string{"owner_links", "schedule_interval", "start_date", "timetable", "timetable_summary"} {
		w.value(name, dag.Attributes[name])
	}
	w.end()
}

// maxDocumentation is the provider's limit, in bytes.
const maxDocumentation = 64 << 10

func documentation(text, contentType string) []byte {
	if text == "" {
		return nil
	}
	return render(func(w *writer) {
		w.facet(jobFacets, "documentation")
		w.text("description", truncate(text, maxDocumentation))
		w.text("contentType", contentType)
		w.end()
	})
}

func ownership(owners []string) []byte {
	if len(owners) == 0 {
		return nil
	}
	return render(func(w *writer) {
		w.facet(jobFacets, "ownership")
		w.array("owners")
		for _, owner := range slices.Sorted(slices.Values(owners)) {
			w.begin()
			w.text("name", owner)
			w.end()
		}
		w.endArray()
		w.end()
	})
}

// structure is the job facet of a DAG, but for what policy decides.
type structure struct {
	groups []byte
	tasks  []taskEntry
}

type taskEntry struct {
	id      string
	trivial bool
	members []byte
}

func (e *Encoder) writeStructure(w *writer, d *renderedDAG, dag *lineage.DAG, muted map[string]bool) {
	if len(dag.Tasks) == 0 {
		return
	}
	d.structureOnce.Do(func() { d.structure = e.renderStructure(dag) })
	w.facet(jobFacets, "airflow")
	w.literal(`"taskTree":{}`)
	w.raw(d.structure.groups)
	w.object("tasks")
	for _, task := range d.structure.tasks {
		w.object(task.id)
		w.raw(task.members)
		w.flag("emits_ol_events", !task.trivial && !muted[task.id])
		w.end()
	}
	w.end()
	w.end()
}

func (e *Encoder) renderStructure(dag *lineage.DAG) structure {
	found := structure{groups: render(func(w *writer) {
		w.object("taskGroups")
		for _, id := range sortedKeys(dag.Groups) {
			w.groupEntry(dag.Groups[id])
		}
		w.end()
	})}
	for _, id := range sortedKeys(dag.Tasks) {
		task := dag.Tasks[id]
		found.tasks = append(found.tasks, taskEntry{id, task.Trivial, render(func(w *writer) { e.taskEntry(w, task) })})
	}
	return found
}

func (e *Encoder) taskEntry(w *writer, task *lineage.Task) {
	w.text("operator", task.ClassPath())
	label := task.ID
	if group := task.Group; group != nil {
		w.text("task_group", group.ID)
		if group.Prefixes {
			label = strings.TrimPrefix(label, group.ID+".")
		}
	}
	if task.Loop != nil {
		w.text("loop_group", task.Loop.Group)
	}
	if e.before(3, 1) {
		label = cmp.Or(task.DisplayName, label)
	}
	w.text("ui_label", label)
	w.flag("is_mapped", task.Expands)
	w.count("parse_time_mapped_count", task.Instances)
	for _, name := range []string{"depends_on_past", "is_setup", "is_teardown", "retries", "trigger_rule", "ui_color", "ui_fgcolor"} {
		w.value(name, task.Attributes[name])
	}
	w.texts("downstream_task_ids", task.Downstream)
	w.edges(task.Edges)
}

func (w *writer) groupEntry(group *lineage.Group) {
	w.object(group.ID)
	w.optional("parent_group", group.Parent)
	w.flag("is_mapped", group.Mapped)
	w.flag("is_loop", group.Loop != nil)
	w.count("parse_time_mapped_count", group.Instances)
	w.text("ui_color", group.Color)
	w.text("ui_fgcolor", group.TextColor)
	w.text("ui_label", group.Label)
	w.edges(group.Edges)
	if group.Loop != nil {
		w.loop(group.Loop)
	}
	w.end()
}

func (w *writer) loop(loop *lineage.Loop) {
	w.integer("max_iterations", loop.MaxIterations)
	w.flag("has_until", loop.HasUntil)
	w.optional("gate_task_id", loop.GateTask)
	w.optional("terminal_task_id", loop.TerminalTask)
}

func (w *writer) edges(edges lineage.Edges) {
	w.labels("downstream_task_edges", edges.Tasks)
	w.labels("downstream_group_edges", edges.Groups)
}

func (w *writer) labels(name string, labels map[string]string) {
	w.object(name)
	for _, target := range sortedKeys(labels) {
		w.object(target)
		w.optional("label", labels[target])
		w.end()
	}
	w.end()
}
