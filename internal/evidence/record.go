package evidence

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/naming"
)

const (
	// recordVersion changes only when a member changes its meaning.
	recordVersion = 1
	// maxRecordBytes is well above what the companion writes.
	maxRecordBytes = 16 << 20
)

// record is what the companion writes: a Runtime, and a little more.
type record struct {
	lineage.Runtime
	At             time.Time                  `json:"at"`
	Fields         map[string]json.RawMessage `json:"fields"`
	FullTaskInfo   json.RawMessage            `json:"fullTaskInfo"`
	CallableSource string                     `json:"callableSource"`
	// Used becomes Runtime.Connections.
	Used []struct {
		lineage.Connection
		Login string         `json:"login"`
		Extra map[string]any `json:"extra"`
	} `json:"connections"`
}

// decode gives a record that cannot be read as one that says so.
func decode(stored json.RawMessage) (r record) {
	if stored == nil {
		return r
	}
	unreadable := func(format string, args ...any) record {
		message := "the companion's record " + fmt.Sprintf(format, args...)
		return record{Runtime: lineage.Runtime{Problems: []lineage.Problem{{Kind: lineage.ExtractorFailed, Message: message, Subject: "companion"}}}}
	}
	if len(stored) > maxRecordBytes {
		return unreadable("is larger than %d MB", maxRecordBytes>>20)
	}
	// It is stored as a string, which keeps the order of its members and any character.
	text := gjson.ParseBytes(stored).Str
	if version := gjson.Get(text, "version").Int(); version > recordVersion {
		return unreadable("has version %d, and this agent reads version %d: upgrade the agent", version, recordVersion)
	}
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		return unreadable("cannot be read: %v", err)
	}
	for _, used := range r.Used {
		used.Connection.Extra = naming.Coordinates(used.Type, used.Login, used.Extra)
		r.Connections = append(r.Connections, used.Connection)
	}
	return r
}

func (r *record) add(stored json.RawMessage) { r.absorb(decode(stored)) }

// absorb adds a later record. What describes the task replaces the earlier
// description, and what the task did adds up.
func (r *record) absorb(later record) {
	if r.Fields == nil {
		r.Fields = later.Fields
	} else {
		maps.Copy(r.Fields, later.Fields)
	}
	if later.TaskInfo != nil {
		r.TaskInfo = later.TaskInfo
	}
	if later.InstanceInfo != nil {
		r.InstanceInfo = later.InstanceInfo
	}
	if later.FullTaskInfo != nil {
		r.FullTaskInfo = later.FullTaskInfo
	}
	if later.RunFacets != nil {
		r.RunFacets = later.RunFacets
	}
	r.Failure, r.Iolets, r.Extracted = cmp.Or(later.Failure, r.Failure), cmp.Or(later.Iolets, r.Iolets), cmp.Or(later.Extracted, r.Extracted)
	r.CallableSource = cmp.Or(later.CallableSource, r.CallableSource)
	r.addConnections(later.Connections)
	r.Hooks = lineage.HookActivity{
		Statements: union(r.Hooks.Statements, later.Hooks.Statements),
		Inputs:     union(r.Hooks.Inputs, later.Hooks.Inputs),
		Outputs:    union(r.Hooks.Outputs, later.Hooks.Outputs),
		Withheld:   r.Hooks.Withheld || later.Hooks.Withheld,
	}
	r.Events, r.Problems = append(r.Events, later.Events...), union(r.Problems, later.Problems)
}

func (r *record) addConnections(connections []lineage.Connection) {
	for _, conn := range connections {
		if !slices.ContainsFunc(r.Connections, func(known lineage.Connection) bool { return known.ID == conn.ID }) {
			r.Connections = append(r.Connections, conn)
		}
	}
}

// union keeps the repeats within the later list, which are things done twice.
func union[T comparable](earlier, later []T) []T {
	known := make(map[T]bool, len(earlier))
	for _, item := range earlier {
		known[item] = true
	}
	return append(earlier, slices.DeleteFunc(later, func(item T) bool { return known[item] })...)
}

func withoutMembers(object json.RawMessage, unwanted func(name string) bool) json.RawMessage {
	var members map[string]json.RawMessage
	if json.Unmarshal(object, &members) != nil {
		return nil
	}
	maps.DeleteFunc(members, func(name string, _ json.RawMessage) bool { return unwanted(name) })
	kept, _ := json.Marshal(members) // What was decoded encodes.
	return kept
}
