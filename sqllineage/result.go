package sqllineage

import (
	"fmt"
	"strings"
)

// Table names a table, a view or a storage location, spelled as in the SQL but
// without quotes. Parts fill from the right, so a MySQL, Hive, Teradata or
// ClickHouse database is the Schema. A part that neither the SQL nor the
// defaults give is empty. Tables are comparable.
type Table struct {
	// Server is a T-SQL linked server or an Oracle database link. Such a table
	// is not on the connection that ran the SQL, and gets no defaults.
	Server   string `json:"server,omitempty"`
	Database string `json:"database,omitempty"`
	Schema   string `json:"schema,omitempty"`
	Name     string `json:"name,omitempty"`

	// A part taken from the defaults of Options counts as unquoted.
	DatabaseQuoted bool `json:"database_quoted,omitempty"`
	SchemaQuoted   bool `json:"schema_quoted,omitempty"`
	NameQuoted     bool `json:"name_quoted,omitempty"`

	// Location is a URI, a file path or a Snowflake stage ("@stage/path"),
	// without password or query string. When it is set, the rest is empty.
	Location string `json:"location,omitempty"`
}

// String returns the location, or the parts that are known joined by dots.
func (t Table) String() string {
	if t.Location != "" {
		return t.Location
	}
	if t.Server == "" && t.Database != "" && t.Schema != "" {
		return t.Database + "." + t.Schema + "." + t.Name
	}
	parts := make([]string, 0, 4)
	for _, part := range [...]string{t.Server, t.Database, t.Schema, t.Name} {
		if part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ".")
}

// Result is the lineage of one script. Lists are in order of first appearance.
type Result struct {
	Inputs   []Table   `json:"inputs"`
	Outputs  []Output  `json:"outputs"`
	Problems []Problem `json:"problems"`
	// NeedColumns lists the tables whose columns, given through
	// Options.Columns, would improve the column lineage.
	NeedColumns []Table `json:"need_columns,omitempty"`
	// Selected holds the columns of the last query whose rows go to the client,
	// if Options.Selected asks for them.
	Selected []Column `json:"selected,omitempty"`
}

// Output is a table or location that the script changes.
type Output struct {
	Table Table `json:"table"`
	// Lifecycle is empty when rows were only added, changed or deleted.
	Lifecycle Lifecycle `json:"lifecycle,omitempty"`
	// OnlyDropped says that the script did nothing to the table but drop it.
	OnlyDropped bool `json:"only_dropped,omitempty"`
	// RenamedFrom is the previous name when Lifecycle is Rename.
	RenamedFrom Table `json:"renamed_from,omitzero"`
	// Columns holds the written columns that have a source.
	Columns []Column `json:"columns,omitempty"`
	// AssumedColumns are named after the SELECT of an INSERT whose target
	// columns are unknown. The names may be wrong: keep them out of events.
	AssumedColumns []Column `json:"assumed_columns,omitempty"`
	// Indirect holds the columns that decide which rows are written.
	Indirect []Source `json:"indirect,omitempty"`
	// Declared holds every column of a table that the script creates, if all are known.
	Declared []DeclaredColumn `json:"declared,omitempty"`
}

// Lifecycle is a value of OpenLineage's lifecycleStateChange facet.
type Lifecycle string

// The lifecycle changes.
const (
	Alter     Lifecycle = "ALTER"
	Create    Lifecycle = "CREATE"
	Drop      Lifecycle = "DROP"
	Overwrite Lifecycle = "OVERWRITE"
	Rename    Lifecycle = "RENAME"
	Truncate  Lifecycle = "TRUNCATE"
)

// DeclaredColumn is a column of a CREATE statement. Type is as written, and
// empty for a column that a query defines.
type DeclaredColumn struct {
	Name   string `json:"name"`
	Quoted bool   `json:"quoted,omitempty"`
	Type   string `json:"type,omitempty"`
}

// Column is an output column with its sources.
type Column struct {
	Name    string   `json:"name"`
	Quoted  bool     `json:"quoted,omitempty"`
	Sources []Source `json:"sources"`
}

// Source is one way in which a column bears on an output. A column that does so
// in several ways appears once for each. Its table is an input, or the target
// of an UPDATE, DELETE or MERGE, which is not listed among the inputs.
type Source struct {
	Table  Table  `json:"table"`
	Column string `json:"column"`
	// Quoted is also set for a name that Options.Columns spelled.
	Quoted  bool    `json:"quoted,omitempty"`
	Subtype Subtype `json:"subtype"`
}

// Subtype is a transformation subtype of OpenLineage's columnLineage facet.
type Subtype string

// The first three subtypes are DIRECT, the others INDIRECT.
const (
	Identity       Subtype = "IDENTITY"
	Transformation Subtype = "TRANSFORMATION"
	Aggregation    Subtype = "AGGREGATION"
	Join           Subtype = "JOIN"
	Filter         Subtype = "FILTER"
	GroupBy        Subtype = "GROUP_BY"
	Sort           Subtype = "SORT"
	Window         Subtype = "WINDOW"
	Conditional    Subtype = "CONDITIONAL"
)

// Direct reports whether the source's values flow into the output.
func (s Subtype) Direct() bool { return s == Identity || s == Transformation || s == Aggregation }

// Type returns the facet's transformation type: DIRECT or INDIRECT.
func (s Subtype) Type() string {
	if s.Direct() {
		return "DIRECT"
	}
	return "INDIRECT"
}

// Problem is something that was left out of the result. Its message may hold
// names and keywords, but never a literal of the SQL.
type Problem struct {
	Kind    ProblemKind `json:"kind"`
	Message string      `json:"message"`
	// Offset counts bytes from 0; Line and Column (in characters) count from 1.
	Offset int `json:"offset"`
	Line   int `json:"line"`
	Column int `json:"column"`
	// Tables says that inputs or outputs may be missing. Otherwise only column
	// lineage is incomplete.
	Tables bool `json:"tables"`
}

// String returns the message with its position.
func (p Problem) String() string {
	return fmt.Sprintf("line %d, column %d: %s", p.Line, p.Column, p.Message)
}

// ProblemKind classifies a Problem.
type ProblemKind string

// The kinds of problem.
const (
	Syntax          ProblemKind = "syntax"           // a statement or clause was not understood
	AmbiguousColumn ProblemKind = "ambiguous_column" // several tables, or none, may hold a column
	UnknownColumns  ProblemKind = "unknown_columns"  // `*` or a position needs a table's columns
	UnknownTable    ProblemKind = "unknown_table"    // a temporary table was filled elsewhere
	DynamicSQL      ProblemKind = "dynamic_sql"      // SQL or a name is built at run time
	ProcedureCall   ProblemKind = "procedure_call"   // code outside the script runs
	Template        ProblemKind = "template"         // a name holds an unresolved template
	Masked          ProblemKind = "masked"           // a name holds Airflow's mask, ***
	Limit           ProblemKind = "limit"            // the script is past a limit
	Internal        ProblemKind = "internal"         // a fault in this package
)
