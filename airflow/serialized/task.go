package serialized

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/internal/python"
	"github.com/ol-agent/ol-agent/lineage"
)

// builtinDefaults are the attributes that Airflow omits when they have these values.
var builtinDefaults = members(gjson.Parse(`{
	"depends_on_past": false, "executor_config": {}, "ignore_first_depends_on_past": false,
	"is_setup": false, "is_teardown": false, "multiple_outputs": false, "owner": "airflow",
	"pool": "default_pool", "priority_weight": 1, "queue": "default", "retries": 0,
	"retry_delay": 300.0, "retry_exponential_backoff": false, "trigger_rule": "all_success",
	"ui_color": "#fff", "ui_fgcolor": "#000", "wait_for_downstream": false,
	"wait_for_past_depends_before_skipping": false
}`))

// taskDefaults adds the defaults that format 3 states once for the whole DAG.
func taskDefaults(format int, stated gjson.Result) object {
	defaults := maps.Clone(builtinDefaults)
	if format == 1 {
		defaults["ignore_first_depends_on_past"] = gjson.Parse("true")
	}
	maps.Copy(defaults, members(stated))
	return defaults
}

// internals are keys that only Airflow's scheduler and pages need.
var internals = []string{
	"_disallow_kwargs_override", "_expand_input_attr", "_log_config_logger_name", "_needs_expansion",
	"_operator_extra_links", "deps", "operator_class", "operator_extra_links", "start_trigger_args",
	"template_fields_renderers",
}

func parseTask(encoded gjson.Result, format int, defaults object, dagParams params) *lineage.Task {
	stored := members(encoded)
	own := parseParams(stored.take("params"))
	task := &lineage.Task{
		ID:             stored.take("task_id").text(),
		Class:          stored.take("task_type", "_task_type").text(),
		Module:         stored.take("_task_module").text(),
		Mapped:         stored.take("_is_mapped").Bool(),
		Downstream:     stored.take("downstream_task_ids", "_downstream_task_ids").sortedTexts(),
		Authored:       own.authored(),
		TemplateFields: stored.take("template_fields").texts(),
	}
	stored.take(internals...)
	_, expandsKwargs := stored["op_kwargs_expand_input"]
	expansion := stored.take("expand_input", "op_kwargs_expand_input")
	partial := members(stored.take("partial_kwargs").Result)
	maps.Copy(stored, partial)
	for name, fallback := range defaults {
		if _, ok := stored[name]; !ok {
			stored[name] = fallback
		}
	}

	task.Owner = stored.take("owner").text()
	task.DisplayName = stored.take("_task_display_name", "_task_display_property_value").text()
	task.CallableName = stored.take("python_callable_name").text()
	task.Inlets = iolets(stored.take("inlets", "_inlets"))
	task.Outlets = iolets(stored.take("outlets", "_outlets"))
	task.Reschedules = stored.take("reschedule").Bool() || stored["mode"].Str == "reschedule"
	task.Trivial = stored.take("_is_empty").Bool() && !mustRun(task, stored, format)
	// Older formats hold the source of callables, which is no attribute of ours.
	maps.DeleteFunc(stored, func(name string, _ gjson.Result) bool {
		return name == "python_callable" || strings.HasPrefix(name, "on_") && strings.HasSuffix(name, "_callback")
	})

	fields := fieldReader{extensions: stored.take("template_ext").texts()}
	task.Fields = make(map[string]json.RawMessage, len(task.TemplateFields))
	for _, name := range task.TemplateFields {
		if field := stored.take(name); field.Exists() {
			task.Fields[name] = fields.read(field.Result)
		}
	}
	task.Attributes = stored.attributes()
	own.addTo(task.Attributes, dagParams)
	if task.Mapped {
		// What partial() was given beside the template fields is known nowhere else.
		for name := range partial {
			if _, standard := builtinDefaults[name]; !standard && name != "params" && task.Attributes[name] != nil {
				task.Fields[strings.Clone(name)] = task.Attributes[name]
			}
		}
		expand(task, expansion.Result, expandsKwargs, fields)
	}
	return task
}

// mustRun says whether an empty operator goes to a worker all the same.
func mustRun(task *lineage.Task, stored object, format int) bool {
	for _, callback := range []string{"on_execute_callback", "on_success_callback"} {
		source := stored[callback]
		if stored["has_"+callback].Bool() || source.Str != "" || len(source.Array()) > 0 {
			return true
		}
	}
	return len(task.Outlets) > 0 || len(task.Inlets) > 0 && format > 1
}

// fieldReader reads template fields, knowing which strings name template files.
type fieldReader struct{ extensions []string }

func (r fieldReader) read(field gjson.Result) json.RawMessage {
	return appendPlain(nil, field, r.deferred, 0)
}

// deferred recognises the text that Airflow stores in place of a value that it
// works out when the task runs.
func (r fieldReader) deferred(text string) bool {
	return strings.Contains(text, "MappedArgument(_input=") ||
		strings.HasPrefix(text, "<callable ") || strings.HasPrefix(text, "<function ") ||
		strings.HasPrefix(text, "<airflow.") && strings.Contains(text, "DagParam object") ||
		slices.ContainsFunc(r.extensions, func(extension string) bool { return strings.HasSuffix(text, extension) })
}

func iolets(list value) []lineage.Iolet {
	var found []lineage.Iolet
	for _, entry := range unwrap(list.Result).Array() {
		kind, inner := typed(entry)
		stored := members(inner)
		iolet := lineage.Iolet{Name: stored.take("name").text(), URI: stored.take("uri").text(), Group: stored.take("group").text()}
		switch kind {
		case "asset", "dataset", "asset_ref":
			iolet.Kind = lineage.IoletAsset
			if extra := stored["extra"]; extra.IsObject() {
				iolet.Extra = plain(extra)
			}
		case "asset_alias", "dataset_alias":
			iolet.Kind = lineage.IoletAlias
		default:
			iolet = entity(entry)
		}
		found = append(found, iolet)
	}
	return found
}

// entity reads an object that Airflow stored as its repr. Text that is not the
// repr of an object, such as a task id or a URN, is kept as the name.
func entity(entry gjson.Result) lineage.Iolet {
	iolet := lineage.Iolet{Kind: lineage.IoletEntity}
	if entry.IsObject() {
		iolet.Fields = plain(entry)
	} else if fields, class, err := python.ParseRepr(entry.Str); err == nil && class != "" {
		iolet.Class, iolet.Fields = strings.Clone(class), fields
	} else {
		iolet.Name = strings.Clone(entry.String())
	}
	return iolet
}
