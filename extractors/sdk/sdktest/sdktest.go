// Package sdktest runs a plugin in a test, through the protocol.
package sdktest

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/ol-agent/ol-agent/extractors/sdk"
)

// Task returns the completed try of an operator with the given fields.
func Task(t testing.TB, operator string, fields map[string]any) sdk.Task {
	t.Helper()
	task := sdk.Task{
		ID: 1, Event: sdk.Complete, Operator: operator, DAGID: "dag", RunID: "run", TaskID: "task", MapIndex: -1, TryNumber: 1,
		Missing: map[string]string{}, Connections: map[string]sdk.Connection{},
	}
	encoded, err := json.Marshal(fields)
	must(t, err)
	must(t, json.Unmarshal(encoded, &task.Fields))
	return task
}

// Run returns what the agent would receive for a task. It fails the test if the
// agent would not ask the plugin about it.
func Run(t testing.TB, plugin sdk.Plugin, task sdk.Task) sdk.Result {
	t.Helper()
	var in, out bytes.Buffer
	must(t, json.NewEncoder(&in).Encode(task))
	must(t, plugin.Serve(&in, &out))

	var manifest sdk.Manifest
	var result sdk.Result
	decoder := json.NewDecoder(&out)
	must(t, decoder.Decode(&manifest))
	must(t, decoder.Decode(&result))
	if !manifest.EveryTask && !slices.Contains(manifest.Operators, task.Operator) && !slices.Contains(manifest.Operators, task.Module+"."+task.Operator) {
		t.Fatalf("the plugin does not name the operator %s", task.Operator)
	}
	return result
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
