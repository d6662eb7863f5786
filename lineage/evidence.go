package lineage

import "encoding/json"

// Source names where a fact about a try came from.
type Source string

// The sources of evidence, best first.
const (
	FromCompanion  Source = "companion"
	FromLog        Source = "log"
	FromRendered   Source = "rendered fields"
	FromSerialized Source = "serialized DAG"
)

// Field is the value that a template field had when the try ran.
type Field struct {
	// Value is plain JSON. It is empty when Gap is set.
	Value  json.RawMessage `json:"value,omitempty"`
	Source Source          `json:"source,omitempty"`
	// Gap says why the value is not known: CutOff or NotRendered.
	Gap ProblemKind `json:"gap,omitempty"`
}

// Evidence is what is known about a try, masked.
type Evidence struct {
	// Fields holds each template field, from the best source that has it.
	Fields map[string]Field `json:"fields,omitempty"`
	// MayBeStale marks the rendered fields of a running retry, which for a
	// moment are still those of the try before.
	MayBeStale bool `json:"-"`
	// CallableSource is the source of a Python task's function.
	CallableSource string `json:"callableSource,omitempty"`
	// OutletEvents are the asset events that the try sent.
	OutletEvents []AssetEvent `json:"outletEvents,omitempty"`
	// Runtime is what the try's log or its companion record adds.
	Runtime *Runtime `json:"runtime,omitempty"`
	// Problems says which evidence could not be had.
	Problems []Problem `json:"problems,omitempty"`
}
