package facets

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/internal/python"
	"github.com/ol-agent/ol-agent/lineage"
)

type taskKey struct {
	id string
	// full is include_full_task_info.
	full bool
}

// renderedTask holds the JSON that is the same in every event of a task.
type renderedTask struct {
	// members are those of the "task" block, but for the outlets and the
	// template fields, whose names are in templated.
	members, outlets         []byte
	templated                []string
	documentation, ownership []byte
}

// reportedAttributes are the attributes of an operator that the provider lists.
// It lists "parameters" too, but bind parameters are data and never leave.
var reportedAttributes = []string{
	"column_mapping", "column_names", "database", "deferrable", "depends_on_past", "execution_date",
	"execution_timeout", "executor_config", "external_dag_id", "external_dates_filter", "external_task_group_id",
	"external_task_id", "external_task_ids", "follow_branch", "follow_task_ids_if_false", "follow_task_ids_if_true",
	"hitl_summary", "ignore_first_depends_on_past", "ignore_zero", "logical_date", "max_active_tis_per_dag",
	"max_active_tis_per_dagrun", "max_retry_delay", "max_threshold", "metrics_thresholds", "min_threshold",
	"multiple_outputs", "note", "pass_value", "postoperator", "preoperator", "priority_weight", "queue",
	"ratio_formula", "retries", "retry_delay", "retry_exponential_backoff", "run_as_user", "sla",
	"table_name_with_schema", "tol", "trigger_dag_id", "trigger_rule", "trigger_run_id", "wait_for_downstream",
	"wait_for_past_depends_before_skipping",
}

var durations = []string{"execution_timeout", "max_retry_delay", "retry_delay", "sla"}

var documentationKinds = []struct{ attribute, contentType string }{
	{"doc", "text/plain"}, {"doc_md", "text/markdown"}, {"doc_json", "application/json"},
	{"doc_yaml", "application/x-yaml"}, {"doc_rst", "text/x-rst"},
}

func (e *Encoder) renderTask(dag *renderedDAG, report *lineage.Report) *renderedTask {
	task := report.Task
	key := taskKey{task.ID, report.Controls.IncludeFullTaskInfo}
	if cached, ok := dag.tasks.Load(key); ok {
		return cached.(*renderedTask)
	}
	rendered := &renderedTask{documentation: dag.documentation, ownership: dag.ownership}
	for _, kind := range slices.Backward(documentationKinds) {
		if facet := documentation(gjson.ParseBytes(task.Attributes[kind.attribute]).Str, kind.contentType); facet != nil {
			rendered.documentation = facet
		}
	}
	if task.Owner != "" && task.Owner != "airflow" {
		owners := strings.Split(task.Owner, ",")
		for i := range owners {
			owners[i] = strings.TrimSpace(owners[i])
		}
		rendered.ownership = ownership(owners)
	}
	rendered.outlets = render(func(w *writer) { w.assets("outlets", assetsOf(task.Outlets)) })
	rendered.members = render(func(w *writer) {
		w.taskStructure(task)
		for _, name := range attributeNames(report) {
			if slices.Contains(task.TemplateFields, name) {
				rendered.templated = append(rendered.templated, name)
			} else {
				e.attribute(w, name, task.Attributes[name])
			}
		}
	})
	dag.tasks.Store(key, rendered)
	return rendered
}

func attributeNames(report *lineage.Report) []string {
	names := slices.Clone(reportedAttributes)
	if onAirflow2(report.Run) {
		names = append(names, "is_setup", "is_teardown")
	}
	if report.Controls.IncludeFullTaskInfo {
		names = slices.Concat(names, sortedKeys(report.Task.Attributes), report.Task.TemplateFields)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return slices.Contains(notAttributes, name) })
}

// notAttributes are written from the task's structure, or never.
var notAttributes = []string{
	"downstream_task_ids", "inlets", "inlets_list", "loop", "mapped", "operator_class", "operator_class_path", "outlets",
	"outlets_list", "owner", "parameters", "params", "task_group", "task_id", "upstream_task_ids",
}

// attribute writes a value as the provider casts it: a list as its repr, and a
// duration in words.
func (e *Encoder) attribute(w *writer, name string, value json.RawMessage) {
	parsed, ok := parse(value)
	switch {
	case !ok:
	case parsed.IsArray():
		w.text(name, python.Repr(value))
	case parsed.Type == gjson.Number && slices.Contains(durations, name):
		w.text(name, python.Float(parsed.Num)+" seconds")
	case name == "retry_exponential_backoff" && parsed.Type == gjson.False && !e.before(3, 2):
		w.integer(name, 0)
	case parsed.Str == "NOTSET" || strings.Contains(parsed.Str, ".ArgNotSet object"):
		w.text(name, python.Unserializable("ArgNotSet"))
	default:
		w.key(name)
		w.copy(parsed)
	}
}

func (w *writer) taskStructure(task *lineage.Task) {
	w.text("task_id", task.ID)
	w.optional("operator_class", task.Class)
	w.optional("operator_class_path", task.ClassPath())
	w.optional("owner", task.Owner)
	w.flag("mapped", task.Mapped)
	w.text("upstream_task_ids", python.List(task.Upstream))
	w.text("downstream_task_ids", python.List(task.Downstream))
	w.assets("inlets", assetsOf(task.Inlets))
	if group := task.Group; group != nil {
		w.object("task_group")
		w.text("group_id", group.Name)
		w.text("unique_group_id", group.ID)
		w.flag("prefix_group_id", group.Prefixes)
		w.text("tooltip", group.Tooltip)
		w.neighbours("upstream_group_ids", group.UpstreamGroups)
		w.neighbours("downstream_group_ids", group.DownstreamGroups)
		w.neighbours("upstream_task_ids", group.UpstreamTasks)
		w.neighbours("downstream_task_ids", group.DownstreamTasks)
		w.end()
	}
	if task.Loop != nil {
		w.object("loop")
		w.text("group_id", task.Loop.Group)
		w.loop(task.Loop)
		w.end()
	}
}

// maxNeighbours bounds a list that every member of a group repeats, which would
// otherwise make a run's events grow with the square of the DAG.
const maxNeighbours = 100

func (w *writer) neighbours(name string, ids []string) {
	if len(ids) > maxNeighbours {
		ids = append(ids[:maxNeighbours:maxNeighbours], "...")
	}
	w.text(name, python.List(ids))
}

// asset is an entry of the task block's inlets or outlets.
type asset struct {
	uri         string
	extra       json.RawMessage
	kind, alias string
}

func assetsOf(iolets []lineage.Iolet) []asset {
	var assets []asset
	for _, iolet := range iolets {
		if iolet.Kind == lineage.IoletAsset && iolet.URI != "" {
			assets = append(assets, asset{uri: iolet.URI, extra: iolet.Extra, kind: "asset"})
		}
	}
	return assets
}

// sentAssets are the events that a try sent through an alias or with an extra.
func sentAssets(events []lineage.AssetEvent) []asset {
	var assets []asset
	for _, event := range events {
		for _, alias := range event.Aliases {
			assets = append(assets, asset{event.URI, overlay(event.AssetExtra, event.Extra), "asset_event_from_alias", alias})
		}
		if len(event.Aliases) == 0 && hasMembers(event.Extra) {
			assets = append(assets, asset{uri: event.URI, extra: event.Extra, kind: "asset_event"})
		}
	}
	return assets
}

// overlay merges two JSON objects. Members of the second replace the first's.
func overlay(base, over json.RawMessage) json.RawMessage {
	weak, _ := parse(base)
	strong, _ := parse(over)
	replaced := strong.Map()
	return render(func(w *writer) {
		w.begin()
		for name, member := range weak.ForEach {
			if _, ok := replaced[name.Str]; !ok && weak.IsObject() {
				w.key(name.Str)
				w.literal(member.Raw)
			}
		}
		if strong.IsObject() {
			w.copyMembers(strong)
		}
		w.end()
	})
}

// assets writes the list twice, as the provider does: as a repr and as JSON.
func (w *writer) assets(name string, assets []asset) {
	list := render(func(w *writer) {
		w.literal("[")
		for _, entry := range assets {
			w.begin()
			w.text("uri", entry.uri)
			extra, _ := parse(entry.extra)
			w.key("extra")
			w.literal(cmp.Or(extra.Raw, "null"))
			w.text("type", entry.kind)
			w.optional("source_alias", entry.alias)
			w.end()
		}
		w.endArray()
	})
	w.text(name, python.Repr(list))
	w.value(name+"_list", list)
}

// sourceFields hold a task's code, which policy may keep out of events.
var sourceFields = []string{"bash_command", "python_callable"}

// taskInfo writes the value of the "task" block. Only the airflow facet's has
// the assets that the try sent.
func (e *Encoder) taskInfo(w *writer, task *renderedTask, report *lineage.Report, sent []asset) {
	start := len(w.b)
	w.begin()
	w.raw(task.members)
	if len(sent) == 0 {
		w.raw(task.outlets)
	} else {
		w.assets("outlets", append(assetsOf(report.Task.Outlets), sent...))
	}
	for _, name := range task.templated {
		if report.Controls.IncludeSourceCode || !slices.Contains(sourceFields, name) {
			e.attribute(w, name, report.Evidence.Fields[name].Value)
		}
	}
	w.end()
	if runtime := report.Evidence.Runtime; runtime != nil {
		w.amend(start, runtime.TaskInfo)
	}
}

// amend lays members over the object that was written from start on.
func (w *writer) amend(start int, members json.RawMessage) {
	if len(members) > 0 {
		w.b = append(w.b[:start], overlay(w.b[start:], members)...)
	}
}
