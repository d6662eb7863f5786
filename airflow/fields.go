package airflow

import (
	"bytes"
	"encoding/json"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/lineage"
)

var cutMark = []byte("Truncated. You can change this behaviour in [core]max_templated_field_length")

// RenderedFields reads the JSON object that Airflow stores for a try.
func RenderedFields(stored json.RawMessage) map[string]lineage.Field {
	fields := map[string]lineage.Field{}
	stored = bytes.TrimSpace(stored)
	gjson.ParseBytes(stored).ForEach(func(name, value gjson.Result) bool {
		// Python writes NaN, which is not JSON.
		if end := value.Index + len(value.Raw); value.Type == gjson.String || gjson.Valid(value.Raw) {
			fields[name.Str] = fieldOf(stored[value.Index:end:end], lineage.FromRendered)
		}
		return true
	})
	return fields
}

// OwnsRenderedFields says whether the one set of fields that a task instance has
// is a try's, given the instance's present number and state. It belongs to the
// last try that started.
func OwnsRenderedFields(try *lineage.Try, number int, state string) bool {
	ahead := number - try.Number
	return ahead == 0 || ahead == 1 && (state == "scheduled" || state == "queued")
}

func fieldOf(value json.RawMessage, source lineage.Source) lineage.Field {
	if bytes.Contains(value, cutMark) {
		return lineage.Field{Source: source, Gap: lineage.CutOff}
	}
	return lineage.Field{Value: value, Source: source}
}

// SerializedField gives what a DAG's definition tells of the value that a
// template field had in one instance of a task.
func SerializedField(task *lineage.Task, name string, mapIndex int) lineage.Field {
	value, ok := task.Fields[name]
	if mapIndex >= 0 && mapIndex < len(task.Expanded) {
		if own, expanded := task.Expanded[mapIndex][name]; expanded {
			value, ok = own, true
		}
	}
	switch {
	case !ok:
		value = json.RawMessage("null")
	case holdsJinja(value):
		return lineage.Field{Gap: lineage.NotRendered}
	}
	return fieldOf(value, lineage.FromSerialized)
}

func holdsJinja(value []byte) bool {
	return bytes.Contains(value, []byte("{{")) || bytes.Contains(value, []byte("{%")) || bytes.Contains(value, []byte("{#"))
}
