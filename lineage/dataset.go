package lineage

import "encoding/json"

// Facets holds OpenLineage facets by name, as JSON objects. The encoder adds
// _producer and _schemaURL to those that lack them.
type Facets map[string]json.RawMessage

// Step names the step of extraction that found a dataset.
type Step string

// The steps of extraction, in the order in which they are tried.
const (
	ByExtractor Step = "extractor"
	ByHooks     Step = "hooks"
	ByIolets    Step = "inlets and outlets"
)

// Lineage is what extraction found for a try.
type Lineage struct {
	// Extractor names the built-in extractor, plugin or Python code that
	// handled the operator. It is empty if there was none.
	Extractor string `json:"extractor,omitempty"`
	// Step and Source say where the datasets came from.
	Step    Step      `json:"step,omitempty"`
	Source  Source    `json:"source,omitempty"`
	Inputs  []Dataset `json:"inputs,omitempty"`
	Outputs []Dataset `json:"outputs,omitempty"`
	// SQL is the text of the sql job facet.
	SQL        string      `json:"sql,omitempty"`
	Dialect    string      `json:"dialect,omitempty"`
	SourceCode *SourceCode `json:"sourceCode,omitempty"`
	// Queries become the child jobs of the try's end.
	Queries []Query `json:"queries,omitempty"`
	// Events are those of the task's own code. They go out before the try's end.
	Events    []Event `json:"events,omitempty"`
	RunFacets Facets  `json:"runFacets,omitempty"`
	JobFacets Facets  `json:"jobFacets,omitempty"`
	// Problems includes those of the evidence that cost the try some lineage.
	Problems []Problem `json:"problems,omitempty"`
	// Notes say what was inferred, for `why`.
	Notes []string `json:"notes,omitempty"`
}

// SourceCode is the code that a Bash or Python task ran.
type SourceCode struct {
	Language string `json:"language"`
	Text     string `json:"text"`
}

// Query is a statement that a task ran through a hook.
type Query struct {
	SQL     string `json:"sql,omitempty"`
	Dialect string `json:"dialect,omitempty"`
	// Hook is the class path of the hook that ran it.
	Hook string `json:"hook,omitempty"`
	// ExternalID is the query's id in the system named by Namespace.
	ExternalID string    `json:"externalId,omitempty"`
	Namespace  string    `json:"namespace,omitempty"`
	Inputs     []Dataset `json:"inputs,omitempty"`
	Outputs    []Dataset `json:"outputs,omitempty"`
	Problems   []Problem `json:"problems,omitempty"`
}

// DatasetID is a dataset's identity, by OpenLineage's naming specification.
type DatasetID struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Dataset is a table or a file that a try read or wrote.
type Dataset struct {
	DatasetID
	// Hook is the class path of the hook that reported it, if one did.
	Hook   string   `json:"hook,omitempty"`
	Schema []Column `json:"schema,omitempty"`
	// Lifecycle is a value of the lifecycleStateChange facet.
	Lifecycle string `json:"lifecycle,omitempty"`
	// Previous is that facet's previousIdentifier.
	Previous DatasetID       `json:"previous,omitzero"`
	Columns  []ColumnLineage `json:"columns,omitempty"`
	// Influences are the columns that shape the whole output, as a join does.
	Influences []ColumnSource `json:"influences,omitempty"`
	Facets     Facets         `json:"facets,omitempty"`
	// IOFacets are an input's inputFacets or an output's outputFacets.
	IOFacets Facets `json:"ioFacets,omitempty"`
}

// Column is a column of a dataset.
type Column struct {
	Name        string `json:"name"`
	Type        string `json:"type,omitempty"`
	Description string `json:"description,omitempty"`
}

// ColumnLineage says where one column of an output comes from.
type ColumnLineage struct {
	Name    string         `json:"name"`
	Sources []ColumnSource `json:"sources"`
}

// ColumnSource is an input column and one way in which it is used.
type ColumnSource struct {
	DatasetID
	Column string `json:"column"`
	// Type is DIRECT or INDIRECT, and Subtype one of the columnLineage facet's.
	Type    string `json:"type,omitempty"`
	Subtype string `json:"subtype,omitempty"`
}
