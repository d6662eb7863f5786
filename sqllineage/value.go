package sqllineage

import (
	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
)

// value is a node in the graph of what flows where. Queries only link nodes,
// and the graph is walked once for each written column, so a CTE that is used
// twice costs nothing twice. A constant is nil.
type value struct {
	inputs []*value
	// fields are those of a struct, or of the structs in an array.
	fields *relation
	leaf   *leaf
	doubt  *doubt
	// visit and seen are the tracer's marks.
	visit, seen uint32
	use         ast.Use
	// assumed says that the inputs were matched by name where SQL goes by position.
	assumed bool
}

// leaf is a column of a stored table.
type leaf struct {
	table *stored
	name  ast.Name
	// certain says that the script proves the table to have this column.
	certain bool
}

// doubt is a gap in column lineage. It becomes a problem only if it reaches an output.
type doubt struct {
	kind    ProblemKind
	offset  int32
	column  string
	message string
	// candidates are the columns that an ambiguous name may mean.
	candidates []*value
	// needs are the tables whose columns would settle it.
	needs    []*stored
	reported bool
}

func (a *analyzer) link(list []*value, v *value) []*value {
	if v == nil {
		return list
	}
	return a.valueLists.Append(list, v)
}

func (a *analyzer) derive(use ast.Use, inputs []*value) *value {
	switch {
	case len(inputs) == 0:
		return nil
	case len(inputs) == 1 && use == ast.Identity:
		return inputs[0]
	}
	v := a.values.New()
	v.use, v.inputs = use, inputs
	return v
}

func (a *analyzer) through(use ast.Use, v *value) *value { return a.derive(use, a.link(nil, v)) }

// either is a value that comes from one of two, as in a union.
func (a *analyzer) either(first, second *value) *value {
	switch {
	case first == nil || first == second:
		return second
	case second == nil:
		return first
	}
	v := a.derive(ast.Identity, a.link(a.link(nil, first), second))
	if first.fields != nil && second.fields != nil {
		a.descend()
		v.fields = a.union(first.fields, second.fields, 0)
		a.depth--
	}
	return v
}

func (a *analyzer) doubtful(kind ProblemKind, pos int32, message string, needs ...*stored) *value {
	v := a.values.New()
	v.doubt = &doubt{kind: kind, offset: a.base + pos, message: message, needs: needs}
	return v
}

// structOf returns a value made of a row's columns.
func (a *analyzer) structOf(row *relation, pos int32) *value {
	v := a.values.New()
	v.use, v.fields, v.inputs = ast.Transformation, row, a.allValues(row, pos)
	return v
}

// allValues lists a row's values, with a doubt for those that are unknown.
func (a *analyzer) allValues(row *relation, pos int32) (values []*value) {
	a.spend(len(row.columns))
	for i := range row.columns {
		if c := &row.columns[i]; c.rest != nil {
			values = a.link(values, a.unknownColumns(c.rest, pos))
		} else {
			values = a.link(values, c.value)
		}
	}
	return values
}

func (a *analyzer) unknownColumns(r *rest, pos int32) *value {
	switch {
	case r.table == nil && r.parts == nil:
		return r.whole
	case r.table == nil:
		return a.doubtful(UnknownColumns, pos, "the columns behind a * are unknown")
	}
	return a.doubtful(UnknownColumns, pos, "the columns of "+r.table.name.String()+" are unknown", r.table)
}

// field returns one field of a struct, or a part of a document.
func (a *analyzer) field(v *value, name ast.Name, pos int32) *value {
	if v != nil && v.fields != nil {
		if field, ok := a.columnOf(v.fields, name, pos); ok {
			if v.use == ast.Aggregation {
				return a.keepingFields(ast.Aggregation, a.link(nil, field))
			}
			return field
		}
	}
	return a.through(ast.Transformation, v)
}

// keepingFields derives a value that holds the structs among its inputs whole.
func (a *analyzer) keepingFields(use ast.Use, inputs []*value) *value {
	v := a.derive(use, inputs)
	for _, input := range inputs {
		switch {
		case input == v:
		case input.fields == nil:
			if input.use < ast.Join {
				v.fields = nil
				return v
			}
		case v.fields == nil:
			v.fields, v.use = input.fields, max(use, input.use)
		default:
			v.fields = a.union(v.fields, input.fields, 0)
		}
	}
	return v
}
