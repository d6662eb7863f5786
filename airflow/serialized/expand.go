package serialized

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/lineage"
)

type arguments = map[string]json.RawMessage

// maxInstances keeps a count of instances from overflowing.
const maxInstances = 1 << 30

// unknownCount is the number of instances when it depends on an XCom.
const unknownCount = -1

// expand records the arguments of expand() or expand_kwargs(). Those of a
// decorated function go to its op_kwargs, and are not the operator's own.
func expand(task *lineage.Task, expansion gjson.Result, toKwargs bool, fields fieldReader) {
	task.Expands = true
	task.Instances = known(instances(expansion))
	input := unwrap(expansion.Get("value"))
	switch {
	case toKwargs:
		task.Fields["op_kwargs"] = json.RawMessage(runTimeValue)
	case expansion.Get("type").Str == "dict-of-lists":
		expandProduct(task, members(input), fields)
	default:
		expandList(task, input, fields)
	}
}

// expandProduct spells out the instances of expand() when at most one argument
// varies. With more, the map index depends on the order of the arguments, which
// a JSON column does not keep.
func expandProduct(task *lineage.Task, input object, fields fieldReader) {
	varying, name := 0, ""
	for argument, values := range input {
		argument = strings.Clone(argument)
		if list := unwrap(values); list.IsArray() && length(values) == 1 {
			task.Fields[argument] = fields.read(list.Get("0"))
			continue
		}
		task.Fields[argument] = json.RawMessage(runTimeValue)
		varying, name = varying+1, argument
	}
	if list := unwrap(input[name]); varying == 1 && list.IsArray() {
		for _, item := range list.ForEach {
			task.Expanded = append(task.Expanded, arguments{name: fields.read(item)})
		}
	}
}

// expandList spells out the instances of expand_kwargs().
func expandList(task *lineage.Task, input gjson.Result, fields fieldReader) {
	// An XCom may supply any field that partial() has not.
	unknown := arguments{}
	for _, name := range task.TemplateFields {
		if task.Fields[name] == nil {
			unknown[name] = json.RawMessage(runTimeValue)
		}
	}
	if !input.IsArray() {
		for name, field := range unknown {
			task.Fields[name] = field
		}
		return
	}
	for _, item := range input.ForEach {
		kind, inner := typed(item)
		if kind == "xcomref" {
			task.Expanded = append(task.Expanded, unknown)
			continue
		}
		given := arguments{}
		for name, field := range members(inner) {
			given[strings.Clone(name)] = fields.read(field)
		}
		task.Expanded = append(task.Expanded, given)
	}
}

// instances counts the copies that an expansion makes.
func instances(expansion gjson.Result) int {
	input := expansion.Get("value")
	if expansion.Get("type").Str != "dict-of-lists" {
		return length(input)
	}
	count := 1
	for _, values := range unwrap(input).ForEach {
		count = multiply(count, length(values))
	}
	return count
}

func length(collection gjson.Result) int {
	kind, inner := typed(collection)
	if kind == "xcomref" || kind == "mapped_argument" || inner.Type != gjson.JSON {
		return unknownCount
	}
	count := 0
	for range inner.ForEach {
		count++
	}
	return count
}

func multiply(a, b int) int {
	if a == unknownCount || b == unknownCount {
		return unknownCount
	}
	return min(a*b, maxInstances)
}

func known(count int) *int {
	if count == unknownCount {
		return nil
	}
	return &count
}
