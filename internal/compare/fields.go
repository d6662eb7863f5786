package compare

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/internal/python"
)

// uncompared are the fields that two correct producers never agree on: who they
// are, their versions, and their readings of the clock.
var uncompared = []string{
	"._producer", "._schemaURL", ".operator_provider_version", "run.processing_engine.version",
	"run.processing_engine.openlineageAdapterVersion", "run.tags.tags[openlineage_client_version]", "run.debug.packages",
	".taskInstance.start_date", ".taskInstance.end_date", ".taskInstance.duration", ".taskInstance.queued_dttm",
	".dagRun.start_date", ".dagRun.end_date", ".dagRun.duration", "run.airflowState.tasksDuration",
}

// unordered are the fields whose text lists a Python set, in an order of chance.
var unordered = []string{"stream_task_ids", "stream_group_ids", ".dag.tags", ".dag.owner"}

func endsInAny(path string, endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(path, ending) })
}

// maxDepth bounds the nesting that is compared field by field.
const maxDepth = 50

// flatten lists the values of a facet by path. Nulls and empty lists and objects
// have none, since producers differ in whether they write them.
func flatten(name, facet string) map[string]string {
	fields := map[string]string{}
	var walk func(path string, value gjson.Result, depth int)
	walk = func(path string, value gjson.Result, depth int) {
		switch {
		case value.Type == gjson.Null || endsInAny(path, uncompared):
		case value.Type != gjson.JSON || depth > maxDepth:
			fields[path] = normalize(path, value)
		case value.IsObject():
			for key, member := range value.ForEach {
				walk(path+"."+key.Str, member, depth+1)
			}
		default:
			seen := map[string]int{}
			for i, item := range value.Array() {
				label := labelOf(path, i, item)
				// Owners are a set, which the provider may list with repeats.
				if seen[label]++; seen[label] > 1 && !strings.HasSuffix(path, ".owners") {
					label += "#" + strconv.Itoa(seen[label])
				}
				walk(path+"["+label+"]", item, depth+1)
			}
		}
	}
	walk(name, gjson.Parse(facet), 0)
	return fields
}

// labelOf names an item of a list by what identifies it, so that one missing
// item does not shift all the others.
func labelOf(path string, index int, item gjson.Result) string {
	if item.IsObject() && !strings.HasSuffix(path, ".unknownItems") {
		for _, key := range []string{"key", "name", "job.name"} {
			if label := item.Get(key).Str; label != "" {
				return label
			}
		}
	}
	return strconv.Itoa(index)
}

func normalize(path string, value gjson.Result) string {
	switch {
	case value.Type == gjson.Number && strings.ContainsAny(value.Raw, ".eE"):
		return strconv.FormatFloat(value.Num, 'f', -1, 64)
	case value.Type != gjson.String:
		return value.Raw
	case endsInAny(path, unordered):
		items := strings.Split(value.Str, ", ")
		if list, _, err := python.ParseRepr(value.Str); err == nil && list[0] == '[' {
			items = nil
			for _, item := range gjson.ParseBytes(list).Array() {
				items = append(items, item.String())
			}
		}
		slices.Sort(items)
		return python.List(slices.Compact(items))
	}
	if day := len(time.DateOnly); len(value.Str) > day && value.Str[day] == 'T' {
		if at, err := time.Parse(time.RFC3339Nano, value.Str); err == nil {
			return at.UTC().Format(time.RFC3339Nano)
		}
	}
	return strconv.Quote(value.Str)
}
