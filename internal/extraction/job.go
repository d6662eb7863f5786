package extraction

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/extractors"
	"github.com/ol-agent/ol-agent/lineage"
)

// job is all that a worker is told about a try.
type job struct {
	Task extractors.Task
	// Plugged is a plugin's answer, which Task then only adds to.
	Plugged *lineage.Lineage
	// Extracted is the answer of Python code in the task.
	Extracted       *lineage.Extracted
	Hooks           lineage.HookActivity
	HooksFrom       lineage.Source
	IoletsFrom      lineage.Source
	Inlets, Outlets []lineage.Iolet
	Facts           facts
}

func (e *Extractor) newJob(report *lineage.Report) job {
	j := job{
		Task: extractors.Task{
			Class:          e.class(report.Task),
			Fields:         e.arguments(report),
			Hostname:       report.Try.Hostname,
			CallableSource: report.Evidence.CallableSource,
			WithSource:     report.Controls.IncludeSourceCode,
		},
		Inlets: report.Task.Inlets, Outlets: report.Task.Outlets, IoletsFrom: lineage.FromSerialized,
	}
	if runtime := report.Evidence.Runtime; runtime != nil {
		j.Extracted = runtime.Extracted
		if report.Controls.HookLineage && !runtime.Hooks.IsEmpty() {
			j.Hooks, j.HooksFrom = runtime.Hooks, runtime.Source
		}
		if runtime.Iolets != nil {
			j.Inlets, j.Outlets, j.IoletsFrom = runtime.Iolets.Inlets, runtime.Iolets.Outlets, lineage.FromCompanion
		}
	}
	j.Outlets = withAssets(j.Outlets, report.Evidence.OutletEvents, func(lineage.AssetEvent) bool { return true })
	j.Inlets = withAssets(j.Inlets, report.Run.ConsumedEvents, func(event lineage.AssetEvent) bool {
		return slices.ContainsFunc(report.Task.Inlets, func(inlet lineage.Iolet) bool {
			return inlet.Kind == lineage.IoletAlias && slices.Contains(event.Aliases, inlet.Name)
		})
	})
	return j
}

func (e *Extractor) class(task *lineage.Task) string {
	if len(e.options.Aliases) > 0 {
		for _, name := range []string{task.ClassPath(), task.Class} {
			if class, found := e.options.Aliases[name]; found {
				return class
			}
		}
	}
	return task.Class
}

// arguments returns the template fields with the other arguments that Airflow
// has stored, as it does for a mapped task, or that a setting supplies.
func (e *Extractor) arguments(report *lineage.Report) map[string]lineage.Field {
	task, fields, shared := report.Task, report.Evidence.Fields, true
	add := func(name string, field func() lineage.Field) {
		if _, found := fields[name]; found {
			return
		}
		if shared {
			fields, shared = make(map[string]lineage.Field, len(fields)+len(task.TemplateFields)), false
			maps.Copy(fields, report.Evidence.Fields)
		}
		fields[name] = field()
	}
	serialized := func(name string) {
		add(name, func() lineage.Field { return airflow.SerializedField(task, name, report.Try.MapIndex) })
	}
	for _, name := range task.TemplateFields {
		serialized(name)
	}
	for name := range task.Fields {
		serialized(name)
	}
	for name, value := range task.Attributes {
		if isConnectionField(name) {
			add(name, func() lineage.Field { return lineage.Field{Value: value, Source: lineage.FromSerialized} })
		}
	}
	if len(e.options.Arguments) > 0 {
		for _, key := range []string{report.Run.DAGID + "." + task.ID, task.ClassPath(), task.Class} {
			for name, value := range e.options.Arguments[key] {
				add(name, func() lineage.Field { return lineage.Field{Value: value} })
			}
		}
	}
	return fields
}

func isConnectionField(name string) bool { return strings.HasSuffix(name, "conn_id") }

// withAssets adds the assets of the wanted events to the declared ones.
func withAssets(declared []lineage.Iolet, events []lineage.AssetEvent, wanted func(lineage.AssetEvent) bool) []lineage.Iolet {
	if len(events) == 0 {
		return declared
	}
	all := slices.Clip(declared)
	seen := make(map[string]bool, len(declared))
	for _, iolet := range declared {
		seen[iolet.URI] = true
	}
	for _, event := range events {
		if !seen[event.URI] && wanted(event) {
			seen[event.URI] = true
			all = append(all, lineage.Iolet{Kind: lineage.IoletAsset, Name: event.Name, URI: event.URI})
		}
	}
	return all
}

// isPlain reports whether a job only copies fields, and so needs no worker.
func (j *job) isPlain() bool {
	return !extractors.Parses(&j.Task) && j.Hooks.IsEmpty() && len(j.Inlets) == 0 && len(j.Outlets) == 0
}

// sameAs reports whether another job of the same try is sure to give the same answer.
func (j *job) sameAs(other *job) bool {
	sameField := func(a, b lineage.Field) bool {
		return a.Gap == b.Gap && a.Source == b.Source && bytes.Equal(a.Value, b.Value)
	}
	a, b := &j.Task, &other.Task
	return j.Plugged == nil && other.Plugged == nil &&
		a.Class == b.Class && a.Hostname == b.Hostname && a.WithSource == b.WithSource && a.CallableSource == b.CallableSource &&
		maps.EqualFunc(a.Fields, b.Fields, sameField) && reflect.DeepEqual(j.Extracted, other.Extracted) && reflect.DeepEqual(j.Hooks, other.Hooks) &&
		reflect.DeepEqual(j.Inlets, other.Inlets) && reflect.DeepEqual(j.Outlets, other.Outlets)
}
