// Package ast is the syntax tree. It keeps only what bears on lineage: there
// are no literals, types or operator precedence, and the many spellings of a
// construct share one node.
package ast

// Use says how an expression's operands bear on its value. The order is that of
// strength: along a path, aggregation outweighs transformation, and the
// outermost indirect use outweighs all that lies below it.
type Use uint8

// The uses.
const (
	Identity Use = iota
	Transformation
	Aggregation
	Join
	Filter
	GroupBy
	Sort
	Window
	Conditional
)

// ExprKind classifies an Expr.
type ExprKind uint8

// The kinds of expression.
const (
	Operation  ExprKind = iota // any operator or function over Args
	Collection                 // an Operation whose result keeps the fields of its structs
	Column                     // Path
	Star                       // Path.* with Modifiers; with Args, (Args[0]).*
	Subquery                   // Query, unless Path is set and names an alias
	Exists                     // Query
	Struct                     // Items
	Tuple                      // (Args)
	Field                      // Args[0].Path[0]
	Lambda                     // Path -> Args[0]; with Index, Path is bound in the enclosing Collection
	Ordinal                    // Index: a column by its position, from 1
	Opaque                     // a template, or a choice of columns made at run time
)

// Expr is an expression. One that reads no column is nil.
type Expr struct {
	Kind ExprKind
	Use  Use
	// Named says that a function call gives its select item the name Path[0].
	Named bool
	// SeesItems says that a clause may refer to select items, and an Ordinal that it does.
	SeesItems bool
	Pos       int32
	Index     int32
	Path      []Name
	Args      []*Expr
	Items     []Item
	Query     *Query
	Modifiers *Modifiers
}

// Item is an expression with its alias.
type Item struct {
	Expr  *Expr
	Alias Name
	// Aliases names the several columns of a generator: explode(m) AS (k, v).
	Aliases []Name
}

var generated = NewName("col", false)

// Name returns the name that the database gives a select item, if it is a plain one.
func (item Item) Name() Name {
	e := item.Expr
	switch {
	case item.Alias.Text != "" || e == nil:
		return item.Alias
	case e.Named && (e.Path[0].Is("explode") || e.Path[0].Is("explode_outer")):
		return generated
	case e.Kind == Column || e.Kind == Field || e.Named:
		return e.Path[len(e.Path)-1]
	}
	return Name{}
}

// Modifiers changes the columns of a star.
type Modifiers struct {
	Except  []Name
	Replace []Item
	Rename  []Item // Expr is the old column
}

// Query is anything that gives rows. One of Select, Branches, Rows and Write is set.
type Query struct {
	With      []*CTE
	Recursive bool
	// Constants are ClickHouse's WITH expression AS name.
	Constants []Item
	Select    *Select
	// Branches are the operands of set operations, or one query in brackets.
	Branches []Branch
	// Rows holds the rows of VALUES that read a column; Width is that of all.
	Rows  [][]*Expr
	Width int
	Write *Statement
	// Clauses are ORDER BY, LIMIT and the like after anything but a Select.
	Clauses []*Expr
	// Salvaged holds queries found in text that was skipped.
	Salvaged []*Query
	Pos      int32
}

// CTE is a named query of a WITH clause.
type CTE struct {
	Name    Name
	Columns []Name
	Query   *Query
}

// Branch is an operand of a set operation.
type Branch struct {
	Query *Query
	// Subtracts marks the right side of EXCEPT, which only removes rows.
	Subtracts bool
	ByName    bool
}

// Select is one SELECT.
type Select struct {
	Items []Item
	From  []*From
	// Clauses holds WHERE, GROUP BY and the rest, each an Operation with its Use.
	Clauses []*Expr
	// Windows holds the named windows.
	Windows    []Item
	GroupByAll bool
	AsStruct   bool
	Into       *Statement
}

// From is an item of a FROM clause, with the join that brings it in.
// One of Table, Query, Function and Group is set.
type From struct {
	Table    TableName
	Query    *Query
	Function *Function
	Group    []*From
	Alias    Name
	Columns  []Name
	Reshapes []*Reshape

	On      *Expr
	Using   []Name
	Natural bool
	// Comma says that the item starts a new tree of joins.
	Comma bool
	// Filters marks a semi or anti join, whose columns are not in the result.
	Filters bool
	// Hides marks ClickHouse's ARRAY JOIN, whose columns replace those of their name.
	Hides bool
}

// Function is a table function.
type Function struct {
	Args []*Expr
	// Columns are the columns that it is known to have; nil if they are unknown.
	Columns []Name
	// Ordinality says that the last column only numbers the rows.
	Ordinality bool
	// Parallel says that each argument gives one column, as in UNNEST(a, b).
	Parallel bool
	// Elements says that the alias names the element and not a row.
	Elements bool
	Offset   Name
}

// ReshapeKind classifies a Reshape.
type ReshapeKind uint8

// The kinds of reshape.
const (
	Pivot ReshapeKind = iota
	Unpivot
	Match // MATCH_RECOGNIZE
)

// Reshape is a PIVOT, UNPIVOT or MATCH_RECOGNIZE.
type Reshape struct {
	Kind ReshapeKind
	// Measures are the aggregates of a pivot or the measures of a match.
	Measures []Item
	// Keys are a pivot's FOR columns or a match's partition.
	Keys []*Expr
	// Values is the IN list: a pivot's labels in Alias, an unpivot's columns in Expr.
	Values []Item
	// Dynamic says that the data decide a pivot's columns.
	Dynamic bool
	// Groups, if not nil, are the only other columns that are kept.
	Groups []*Expr
	// Outputs are an unpivot's value columns, and Label its name column.
	Outputs []Name
	Label   Name
	// Conditions are a match's order and definitions.
	Conditions []*Expr
	AllRows    bool
	Alias      Name
	Columns    []Name
	Pos        int32
}
