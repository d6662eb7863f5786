package serialized

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/internal/python"
)

// maxDepth bounds the nesting of values and of task groups.
const maxDepth = 100

// object is a JSON object, split once so that lookups do not rescan it.
type object map[string]gjson.Result

func members(of gjson.Result) object {
	found := object{}
	if of.IsObject() {
		for key, member := range of.ForEach {
			found[key.Str] = member
		}
	}
	return found
}

// take removes a member, given its name in each format.
func (o object) take(names ...string) value {
	var found gjson.Result
	for _, name := range names {
		if member, ok := o[name]; ok {
			found = member
			delete(o, name)
		}
	}
	return value{found}
}

// attributes returns the members that are left, as plain JSON.
func (o object) attributes() map[string]json.RawMessage {
	found := make(map[string]json.RawMessage, len(o))
	for name, member := range o {
		switch {
		case member.Type == gjson.Null:
		case member.Type == gjson.Number && strings.HasSuffix(name, "_date"):
			found[strings.Clone(name)] = appendTime(nil, member.Num)
		default:
			found[strings.Clone(name)] = plain(member)
		}
	}
	return found
}

type value struct{ gjson.Result }

// text copies the string, which would otherwise keep the whole document alive.
func (v value) text() string { return strings.Clone(v.Str) }

func (v value) texts() []string {
	var found []string
	if list := unwrap(v.Result); list.IsArray() {
		for _, item := range list.ForEach {
			found = append(found, value{item}.text())
		}
	}
	return found
}

func (v value) sortedTexts() []string {
	found := v.texts()
	slices.Sort(found)
	return found
}

// typed splits Airflow's {"__type": …, "__var": …}. The kind is empty for any
// other value.
func typed(v gjson.Result) (kind string, inner gjson.Result) {
	if !v.IsObject() {
		return "", v
	}
	for key, member := range v.ForEach {
		switch key.Str {
		case "__type":
			kind = member.Str
		case "__var":
			inner = member
		default:
			return "", v
		}
	}
	if kind == "" {
		return "", v
	}
	return kind, inner
}

func unwrap(v gjson.Result) gjson.Result {
	_, inner := typed(v)
	return inner
}

// plain removes Airflow's type tags. Durations become seconds, and times ISO text.
func plain(v gjson.Result) json.RawMessage { return appendPlain(nil, v, nil, 0) }

// runTimeValue stands for a value that only the running task knows. It is
// Jinja, so it counts as not rendered.
const runTimeValue = `"{{ run_time_value }}"`

// appendPlain writes runTimeValue for each string that deferred picks.
func appendPlain(out []byte, v gjson.Result, deferred func(string) bool, depth int) []byte {
	kind, v := typed(v)
	switch {
	case kind == "xcomref", kind == "mapped_argument", kind == "dag_param", depth > maxDepth:
		return append(out, runTimeValue...)
	case kind == "datetime":
		return appendTime(out, v.Num)
	case !v.Exists():
		return append(out, "null"...)
	case v.Type == gjson.String && deferred != nil && deferred(v.Str):
		return append(out, runTimeValue...)
	case v.Type != gjson.JSON:
		return append(out, v.Raw...)
	}
	isObject := v.IsObject()
	out = append(out, v.Raw[0])
	empty := len(out)
	for key, item := range v.ForEach {
		if len(out) > empty {
			out = append(out, ',')
		}
		if isObject {
			out = append(append(out, key.Raw...), ':')
		}
		out = appendPlain(out, item, deferred, depth+1)
	}
	if isObject {
		return append(out, '}')
	}
	return append(out, ']')
}

func appendTime(out []byte, seconds float64) []byte {
	out = python.AppendISO(append(out, '"'), time.UnixMicro(int64(math.Round(seconds*1e6))))
	return append(out, '"')
}
