package ast

// StatementKind classifies a Statement.
type StatementKind uint8

// The kinds of statement.
const (
	Read        StatementKind = iota // Query, which may hold a write
	Insert                           // Targets, from Query
	Modify                           // UPDATE, DELETE or MERGE of Targets, joined with From
	Create                           // Targets[0], from Query or with the columns of Sources[0]
	Drop                             // Targets
	Truncate                         // Targets
	Alter                            // Targets[0], with rows from Sources
	Rename                           // each of Sources to the one of Targets
	Swap                             // Targets[0] with Sources[0]
	UseEither                        // Sources[0] is a database, a schema or both
	UseDatabase                      // Sources[0]
	UseSchema                        // Sources[0]; empty restores the default
	Block                            // Body runs now
	Define                           // Body runs when Sources[0] is called
	Call                             // Sources[0]
	Declare                          // Variables
)

// Statement is one statement.
type Statement struct {
	Kind    StatementKind
	Pos     int32
	Targets []*Target
	Sources []TableName
	Query   *Query
	From    []*From
	// Clauses decide which rows a Modify touches.
	Clauses []*Expr
	// Returning is RETURNING or OUTPUT, and OutputInto the table that receives it.
	Returning  []Item
	OutputInto *Target

	Temporary bool
	IfAbsent  bool
	// Clones says that a Create takes the rows of Sources[0] along with its columns.
	Clones bool
	// Empty is WITH NO DATA.
	Empty bool
	// AllRows says that an UPDATE has no WHERE, and is not in a branch of procedural code.
	AllRows bool
	// Merges says that From does not repeat the target.
	Merges bool
	// Repeats says that From names the targets again, and Joined that only From names them.
	// In a Rename, Repeats says that a bare new name stays in the schema of the old.
	Repeats, Joined bool

	Body      string
	BodyPos   int32
	Variables []Name
	// Procedural says that Body is procedural code, Declares that it starts with
	// declarations, and Expression that it may be a bare expression. In a Call,
	// Expression marks a function that is selected.
	Procedural, Declares, Expression bool
}

// Target is a table that a statement writes.
type Target struct {
	Table TableName
	Alias Name
	// RowAlias names the new row in an upsert.
	RowAlias Name
	Columns  []Name
	// Types are those of Columns in a Create or Alter.
	Types []string
	// Partitions are columns named in PARTITION (...) or PARTITIONED BY. Those
	// with a value, Static, take none from the query.
	Partitions, Static []Name
	// Generated are the identity and computed columns of a new table.
	Generated []Name
	// Changes are the columns that an Alter drops (without an Alias) or renames.
	Changes []Item
	// Overwrites is INSERT OVERWRITE or CREATE OR REPLACE.
	Overwrites bool
	ByName     bool
	// Reorders says that an Alter leaves the table's columns unknown.
	Reorders bool
	// Query replaces the statement's in Hive's multi-table insert.
	Query *Query
	// When and Values belong to INSERT ALL and INSERT FIRST.
	When   *Expr
	Values []*Expr
	// Actions are the SET of an UPDATE or upsert, or the branches of a MERGE.
	Actions []*Action
}

// Action is one way in which rows are changed. With no field set it deletes.
type Action struct {
	When *Expr
	Sets []Assignment
	// Inserts says that Values go to Columns, or else to all columns in order.
	Inserts bool
	Columns []Name
	Values  []*Expr
	// Star is UPDATE SET *, INSERT * or INSERT ROW.
	Star *Expr
}

// Assignment is column = value, or (columns) = row.
type Assignment struct {
	Columns []*Expr
	Value   *Expr
}

// Fault classifies a Problem.
type Fault uint8

// The faults that the parser finds.
const (
	Syntax Fault = iota
	DynamicSQL
	ProcedureCall
	Template
	Masked
	Limit
)

// Problem is text that the parser left out.
type Problem struct {
	Fault   Fault
	Message string
	Pos     int32
	// Tables says that the text may read or write a table.
	Tables bool
}
