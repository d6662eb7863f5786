package lineage

import (
	"encoding/json"
	"time"
)

// DAG is a serialized DAG, the same for every Airflow version.
type DAG struct {
	ID string `json:"id"`
	// Hash changes whenever the definition does. It is empty for a DAG that
	// could not be read.
	Hash string `json:"hash,omitempty"`
	// StoredAt is when Airflow last wrote this definition.
	StoredAt      time.Time `json:"storedAt,omitzero"`
	VersionID     string    `json:"versionId,omitempty"`
	VersionNumber int       `json:"versionNumber,omitempty"`
	BundleName    string    `json:"bundleName,omitempty"`
	BundleVersion string    `json:"bundleVersion,omitempty"`

	Fileloc     string   `json:"fileloc,omitempty"`
	Description string   `json:"description,omitempty"`
	DocMD       string   `json:"docMd,omitempty"`
	Owners      []string `json:"owners,omitempty"`
	Tags        []string `json:"tags,omitempty"`
	Authored    Authored `json:"authored,omitzero"`
	// Attributes holds the other serialized attributes as plain JSON.
	Attributes map[string]json.RawMessage `json:"attributes,omitempty"`

	// Tasks may be left out of the DAG of a try's report.
	Tasks map[string]*Task `json:"tasks,omitempty"`
}

// Task is a task of a serialized DAG.
type Task struct {
	ID string `json:"id"`
	// Class is the operator's short class name, and Module its Python module.
	Class  string `json:"class,omitempty"`
	Module string `json:"module,omitempty"`
	Owner  string `json:"owner,omitempty"`
	Mapped bool   `json:"mapped,omitempty"`
	// Trivial marks a task that the scheduler completes without running it.
	Trivial bool `json:"trivial,omitempty"`
	// Reschedules marks a sensor in reschedule mode.
	Reschedules bool `json:"reschedules,omitempty"`

	Upstream   []string `json:"upstream,omitempty"`
	Downstream []string `json:"downstream,omitempty"`
	Inlets     []Iolet  `json:"inlets,omitempty"`
	Outlets    []Iolet  `json:"outlets,omitempty"`
	Authored   Authored `json:"authored,omitzero"`

	// TemplateFields names the operator's template fields.
	TemplateFields []string `json:"templateFields,omitempty"`
	// Fields holds their unrendered values as plain JSON. For a mapped task it
	// holds the arguments of partial().
	Fields map[string]json.RawMessage `json:"fields,omitempty"`
	// Expanded holds the arguments of a mapped task by map index, where the
	// DAG spells them out.
	Expanded []map[string]json.RawMessage `json:"expanded,omitempty"`
	// CallableName is the qualified name of a Python task's function.
	CallableName string `json:"callableName,omitempty"`
	// Attributes holds the other serialized attributes as plain JSON, with
	// Airflow's defaults filled in.
	Attributes map[string]json.RawMessage `json:"attributes,omitempty"`
}

// ClassPath is the operator's fully qualified class name.
func (t *Task) ClassPath() string {
	if t.Module == "" {
		return t.Class
	}
	return t.Module + "." + t.Class
}

// Authored is what a DAG's author said about lineage in its code.
type Authored struct {
	// Enabled is set by enable_lineage and disable_lineage.
	Enabled *bool `json:"enabled,omitempty"`
	// Policy is the JSON object of emission policy overrides.
	Policy json.RawMessage `json:"policy,omitempty"`
}

// IoletKind is the kind of an inlet or an outlet.
type IoletKind string

// The kinds of inlets and outlets.
const (
	IoletAsset IoletKind = "asset"
	IoletAlias IoletKind = "alias"
	// IoletEntity is any other Python object, such as a Table or a File.
	IoletEntity IoletKind = "entity"
)

// Iolet is an inlet or an outlet, not yet translated to a dataset.
type Iolet struct {
	Kind  IoletKind       `json:"kind"`
	Name  string          `json:"name,omitempty"`
	URI   string          `json:"uri,omitempty"`
	Group string          `json:"group,omitempty"`
	Extra json.RawMessage `json:"extra,omitempty"`
	// Class is an entity's short class name, and Fields a JSON object of its
	// attributes.
	Class  string          `json:"class,omitempty"`
	Fields json.RawMessage `json:"fields,omitempty"`
}
