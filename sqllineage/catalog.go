package sqllineage

import (
	"strings"

	"github.com/ol-agent/ol-agent/sqllineage/internal/arena"
	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
)

// catalog holds what the script has said about stored tables.
type catalog struct {
	database, schema ast.Name
	// laterSchemas are the rest of the search path.
	laterSchemas []ast.Name
	// These say that a USE named something unknown, so names cannot be completed.
	lostDatabase, lostSchema bool

	byName                   map[uint32]*stored
	temporaries              map[uint32]*stored
	inputs, outputs, needing []*stored
	tables                   arena.Arena[stored]
}

func (c *catalog) reset() {
	clear(c.byName)
	c.tables.Reset()
	*c = catalog{byName: c.byName, tables: c.tables, inputs: c.inputs[:0], outputs: c.outputs[:0]}
}

// fullName is a table's server, database, schema and name.
type fullName [4]ast.Name

// stored is a table, a view or a location.
type stored struct {
	name  Table
	parts fullName
	next  *stored // with the same hash
	// shape holds the columns: for a temporary table, with what was put in them.
	shape *relation
	// leaves holds each column that was read.
	leaves relation
	// like is the table whose unknown columns this one copied.
	like *stored
	// generated are the columns that an INSERT without a list passes over.
	generated []ast.Name
	// short says that a temporary table was created without a schema.
	temporary, short bool
	read, needed     bool
	output           *output
}

func (a *analyzer) useDefaults() {
	a.database, a.schema = ast.NewName(a.options.DefaultDatabase, false), ast.NewName(a.options.DefaultSchema, false)
}

func (a *analyzer) use(s *ast.Statement) {
	if len(s.Sources) == 0 {
		a.schema, a.laterSchemas, a.lostSchema = ast.NewName(a.options.DefaultSchema, false), nil, false
		return
	}
	parts := s.Sources[0].Parts
	a.laterSchemas = nil
	switch {
	case len(parts) > 1:
		a.database, a.schema, a.lostDatabase, a.lostSchema = parts[len(parts)-2], parts[len(parts)-1], false, false
	case s.Kind == ast.UseDatabase || s.Kind == ast.UseEither && a.rules.Has(dialect.UseSelectsDatabase):
		a.database, a.lostDatabase = s.Sources[0].Last(), parts == nil
		if a.rules.FirstSchema != "" {
			a.schema, a.lostSchema = ast.NewName(a.rules.FirstSchema, false), false
		}
	default:
		a.schema, a.lostSchema = s.Sources[0].Last(), parts == nil
		for i := range s.Sources[1:] {
			a.laterSchemas = append(a.laterSchemas, s.Sources[i+1].Last())
		}
	}
}

// complete fills a name from the defaults, and reports whether they are known.
func (a *analyzer) complete(t *ast.TableName) (full fullName, known bool) {
	parts := t.Parts
	if n := len(parts); n > 2 && a.rules.Has(dialect.GoogleSQL) && parts[n-2].Is("information_schema") {
		parts = append(parts[:n-2:n-2], ast.NewName(parts[n-2].Text+"."+parts[n-1].Text, parts[n-1].Quoted))
	}
	// Only T-SQL has a fourth part; elsewhere, as in Iceberg, a schema may hold dots.
	if n := len(parts); n > 4 || n == 4 && !a.rules.Has(dialect.TransactSQL) {
		middle := make([]string, 0, n)
		for _, part := range parts[1 : n-1] {
			middle = append(middle, part.Text)
		}
		parts = []ast.Name{parts[0], ast.NewName(strings.Join(middle, "."), parts[1].Quoted), parts[n-1]}
	}
	copy(full[len(full)-len(parts):], parts)
	if t.Link != "" {
		full[0] = ast.NewName(t.Link, false)
	}
	if full[0].Text != "" {
		return full, true
	}
	known = true
	if full[2].Text == "" {
		full[2], known = a.schema, !a.lostSchema
		if len(parts) == 3 && a.rules.FirstSchema != "" {
			full[2], known = ast.NewName(a.rules.FirstSchema, false), true
		}
	}
	if full[1].Text == "" {
		full[1], known = a.database, known && !a.lostDatabase
	}
	return full, known
}

func (a *analyzer) sameName(x, y *fullName) bool {
	for i := range x {
		if !x[i].Same(y[i], a.rules.Tables) {
			return false
		}
	}
	return true
}

// table returns what a name stands for, or nil if that is unknown.
func (a *analyzer) table(t *ast.TableName) *stored {
	if temporary := a.temporary(t); temporary != nil {
		return temporary
	}
	if a.namesTemporary(t) {
		return nil
	}
	table := a.permanent(t)
	if len(t.Parts) != 1 || table == nil || len(a.laterSchemas) == 0 || !a.shapeOf(table).open {
		return table
	}
	for _, schema := range a.laterSchemas {
		a.spend(64)
		if later := a.permanent(&ast.TableName{Parts: []ast.Name{schema, t.Parts[0]}}); later != nil && !a.shapeOf(later).open {
			return later
		}
	}
	return table
}

func (a *analyzer) permanent(t *ast.TableName) *stored {
	var full fullName
	if t.Location != "" {
		full[0] = ast.NewName(t.Location, true)
	} else if name, known := a.complete(t); known && name[3].Text != "" {
		full = name
	} else {
		return nil
	}
	hash := ((full[0].Hash*61+full[1].Hash)*61+full[2].Hash)*61 + full[3].Hash
	first := a.byName[hash]
	for table := first; table != nil; table = table.next {
		if a.spend(1); table.name.Location == t.Location && a.sameName(&table.parts, &full) {
			return table
		}
	}
	table := a.newTable(&full)
	if t.Location != "" {
		table.name = Table{Location: t.Location}
	}
	table.next, a.byName[hash] = first, table
	return table
}

func (a *analyzer) newTable(full *fullName) *stored {
	table := a.tables.New()
	table.parts = *full
	table.name = Table{
		Server: full[0].Text, Database: full[1].Text, Schema: full[2].Text, Name: full[3].Text,
		DatabaseQuoted: full[1].Quoted, SchemaQuoted: full[2].Quoted, NameQuoted: full[3].Quoted,
	}
	return table
}

// namesTemporary reports whether the name alone shows a table to be temporary.
func (a *analyzer) namesTemporary(t *ast.TableName) bool {
	n := len(t.Parts)
	if n == 0 {
		return false
	}
	return t.Variable || strings.HasPrefix(t.Parts[n-1].Text, "#") && a.rules.Has(dialect.HashTemporaries) ||
		n > 1 && a.rules.TemporarySchema != "" && t.Parts[n-2].Is(a.rules.TemporarySchema)
}

func (a *analyzer) temporary(t *ast.TableName) *stored {
	if a.temporaries == nil || len(t.Parts) == 0 {
		return nil
	}
	name := t.Last()
	for table := a.temporaries[name.Hash]; table != nil; table = table.next {
		if a.spend(1); !table.temporary || !table.parts[3].Same(name, a.rules.Tables) {
			continue
		}
		if table.short && len(t.Parts) == 1 || a.namesTemporary(t) {
			return table
		}
		// Where temporary tables have a schema of their own, a qualified name is another table.
		if full, _ := a.complete(t); (a.rules.TemporarySchema == "" || !table.short) && a.sameName(&table.parts, &full) {
			return table
		}
	}
	return nil
}

func (a *analyzer) newTemporary(t *ast.TableName) *stored {
	if len(t.Parts) == 0 {
		return nil
	}
	if table := a.temporary(t); table != nil {
		return table
	}
	if a.temporaries == nil {
		a.temporaries = map[uint32]*stored{}
	}
	full, _ := a.complete(t)
	table, hash := a.newTable(&full), t.Last().Hash
	table.temporary, table.short, table.shape = true, len(t.Parts) == 1 || a.namesTemporary(t), a.unknownRelation(nil)
	next := a.temporaries[hash]
	for next != nil && !next.temporary {
		next = next.next
	}
	table.next, a.temporaries[hash] = next, table
	return table
}

// shapeOf returns a table's columns, asking the caller the first time.
func (a *analyzer) shapeOf(table *stored) *relation {
	if table.shape != nil {
		return table.shape
	}
	var supplied []string
	if a.options.Columns != nil && table.name.Location == "" {
		supplied = a.options.Columns(table.name)
	}
	if len(supplied) == 0 {
		a.forgetColumns(table)
		return table.shape
	}
	table.shape = a.relations.New()
	table.shape.base, table.shape.columns = table, a.columns.Slice(len(supplied))
	for i, text := range supplied {
		name := ast.NewName(text, true)
		table.shape.columns[i] = column{name: name, value: a.newLeaf(table, name)}
	}
	table.leaves.columns = table.shape.columns
	return table.shape
}

func (a *analyzer) forgetColumns(table *stored) {
	table.shape = a.relations.New()
	table.shape.base = table
	a.addColumn(table.shape, column{rest: &rest{table: table}})
}

// learnColumns sets the columns of a permanent table to those of a relation.
func (a *analyzer) learnColumns(table *stored, from *relation) {
	shape := a.relations.New()
	shape.base = table
	var unknown *rest
	for _, c := range from.columns {
		switch {
		case c.rest != nil:
			if unknown == nil {
				unknown = &rest{table: table}
			}
			a.addColumn(shape, column{rest: unknown})
		case c.name.Text == "":
			a.addColumn(shape, column{})
		default:
			a.addColumn(shape, column{name: c.name, value: a.leafOf(table, c.name)})
		}
	}
	if table.shape = shape; len(shape.columns) == 0 {
		a.forgetColumns(table)
	}
}

func (a *analyzer) newLeaf(table *stored, name ast.Name) *value {
	v := a.values.New()
	v.leaf = a.leaves.New()
	v.leaf.table, v.leaf.name = table, name
	return v
}

func (a *analyzer) leafOf(table *stored, name ast.Name) *value {
	if i := a.findSame(&table.leaves, name); i >= 0 {
		return table.leaves.columns[i].value
	}
	v := a.newLeaf(table, name)
	table.leaves.columns = a.columns.Append(table.leaves.columns, column{name: name, value: v})
	return v
}

func (a *analyzer) markRead(table *stored) {
	if table != nil && !table.read && !table.temporary {
		table.read, a.inputs = true, append(a.inputs, table)
	}
}

func (a *analyzer) needColumns(table *stored) {
	if !table.needed && !table.temporary && table.name.Location == "" {
		table.needed, a.needing = true, append(a.needing, table)
	}
}
