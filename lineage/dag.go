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

	// Tasks may be left out of the DAG of a try's report, and so may Groups.
	Tasks  map[string]*Task  `json:"tasks,omitempty"`
	Groups map[string]*Group `json:"groups,omitempty"`
}

// Group is a task group.
type Group struct {
	// ID is unique in the DAG, and Name is the part that the author wrote.
	ID     string `json:"id"`
	Name   string `json:"name"`
	Parent string `json:"parent,omitempty"`
	Label  string `json:"label,omitempty"`
	// Prefixes says whether the ids of its members start with its own.
	Prefixes  bool   `json:"prefixes,omitempty"`
	Tooltip   string `json:"tooltip,omitempty"`
	Color     string `json:"color,omitempty"`
	TextColor string `json:"textColor,omitempty"`
	Mapped    bool   `json:"mapped,omitempty"`
	// Instances is the number of a mapped group's copies, if the DAG fixes it.
	Instances *int  `json:"instances,omitempty"`
	Loop      *Loop `json:"loop,omitempty"`

	UpstreamGroups   []string `json:"upstreamGroups,omitempty"`
	DownstreamGroups []string `json:"downstreamGroups,omitempty"`
	UpstreamTasks    []string `json:"upstreamTasks,omitempty"`
	DownstreamTasks  []string `json:"downstreamTasks,omitempty"`
	Edges            Edges    `json:"edges,omitzero"`
}

// Loop is a task group that repeats, from Airflow 3.4 on.
type Loop struct {
	Group         string `json:"group"`
	MaxIterations int    `json:"maxIterations,omitempty"`
	HasUntil      bool   `json:"hasUntil,omitempty"`
	GateTask      string `json:"gateTask,omitempty"`
	TerminalTask  string `json:"terminalTask,omitempty"`
}

// Edges holds the labels of the edges that leave a task or a group, by target.
type Edges struct {
	Tasks  map[string]string `json:"tasks,omitempty"`
	Groups map[string]string `json:"groups,omitempty"`
}

// Task is a task of a serialized DAG.
type Task struct {
	ID string `json:"id"`
	// DisplayName is set where the author gave one.
	DisplayName string `json:"displayName,omitempty"`
	// Class is the operator's short class name, and Module its Python module.
	Class  string `json:"class,omitempty"`
	Module string `json:"module,omitempty"`
	Owner  string `json:"owner,omitempty"`
	Mapped bool   `json:"mapped,omitempty"`
	// Trivial marks a task that the scheduler completes without running it.
	Trivial bool `json:"trivial,omitempty"`
	// Reschedules marks a sensor in reschedule mode.
	Reschedules bool `json:"reschedules,omitempty"`

	// Group is the innermost group around the task, and Loop the innermost loop.
	Group *Group `json:"group,omitempty"`
	Loop  *Loop  `json:"loop,omitempty"`
	// Expands marks a task that is mapped or in a mapped group. Instances is
	// the number of its copies, if the DAG fixes it.
	Expands   bool  `json:"expands,omitempty"`
	Instances *int  `json:"instances,omitempty"`
	Edges     Edges `json:"edges,omitzero"`

	Upstream   []string `json:"upstream,omitempty"`
	Downstream []string `json:"downstream,omitempty"`
	Inlets     []Iolet  `json:"inlets,omitempty"`
	Outlets    []Iolet  `json:"outlets,omitempty"`
	Authored   Authored `json:"authored,omitzero"`

	// TemplateFields names the operator's template fields.
	TemplateFields []string `json:"templateFields,omitempty"`
	// Fields holds their unrendered values as plain JSON. For a mapped task it
	// holds the arguments of partial(). A value that only the running task
	// knows, such as an XCom or an expanded argument, is a Jinja expression.
	Fields map[string]json.RawMessage `json:"fields,omitempty"`
	// Expanded holds the arguments of a mapped task by map index, where the
	// DAG spells them out. They replace those in Fields.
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
