package sqllineage

import (
	"slices"

	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
)

// relation is the columns of a table or query.
type relation struct {
	columns []column
	// rows is what decides which rows there are.
	rows *value
	// open says that some of columns stand for a rest.
	open bool
	// base is the table that an UPDATE of this relation would change.
	base *stored
	// returns says that the rows are those that a write to base gave back.
	returns bool
	// isStruct says that as a subquery it gives one struct of all its columns.
	isStruct bool
	// index holds, for a wide relation, the positions by hash of the first indexed columns.
	index            map[uint32][]int32
	indexed, lookups int
}

// column is one column, or with rest any number of unknown ones.
type column struct {
	name  ast.Name
	value *value
	rest  *rest
}

// rest stands for columns whose names are unknown, and gives the value of any
// that is asked for. They are the columns of table, or else those of all parts,
// and each also draws on whole.
type rest struct {
	table  *stored
	parts  []*rest
	whole  *value
	except []ast.Name
	// assumed marks the values as such.
	assumed bool
	// known remembers answers, or a chain of unions would be walked exponentially often.
	known relation
}

const narrow = 48

func (a *analyzer) addColumn(r *relation, c column) {
	if c.rest != nil {
		if r.open && slices.ContainsFunc(r.columns, func(other column) bool { return other.rest == c.rest }) {
			return
		}
		a.spend(len(r.columns))
		r.open = true
	}
	if len(r.columns) >= MaxColumns {
		panic(limitReached("a query has more than 100,000 columns"))
	}
	r.columns = a.columns.Append(r.columns, c)
}

// find returns the position of a known column, or -1. Letter case only decides
// between columns that differ in nothing else, since callers spell schemas freely.
func (a *analyzer) find(r *relation, name ast.Name) int {
	found := -1
	exact := func(i int) bool {
		other := r.columns[i].name
		if !other.Like(name) {
			return false
		}
		same := other.Same(name, a.rules.Names)
		if same || found < 0 {
			found = i
		}
		return same
	}
	if len(r.columns) <= narrow || r.lookups < 8 {
		r.lookups++
		for i := range r.columns {
			if r.columns[i].name.Hash == name.Hash && exact(i) {
				break
			}
		}
		return found
	}
	if r.index == nil {
		r.index = make(map[uint32][]int32, len(r.columns))
	}
	for ; r.indexed < len(r.columns); r.indexed++ {
		hash := r.columns[r.indexed].name.Hash
		r.index[hash] = append(r.index[hash], int32(r.indexed))
	}
	for _, i := range r.index[name.Hash] {
		if a.spend(1); exact(int(i)) {
			break
		}
	}
	return found
}

// findSame is find for names that all come from the script.
func (a *analyzer) findSame(r *relation, name ast.Name) int {
	if i := a.find(r, name); i >= 0 && r.columns[i].name.Same(name, a.rules.Names) {
		return i
	}
	return -1
}

// columnOf returns a known column, or else one of the unknown.
func (a *analyzer) columnOf(r *relation, name ast.Name, pos int32) (*value, bool) {
	if i := a.find(r, name); i >= 0 {
		return r.columns[i].value, true
	}
	var found candidates
	a.collect(&found, r, name)
	return a.choose(&found, name, pos)
}

// candidates are the values that a name may have among unknown columns.
type candidates struct {
	count  int
	values []*value
	first  *value
}

func (a *analyzer) collect(found *candidates, r *relation, name ast.Name) {
	if !r.open {
		return
	}
	a.spend(len(r.columns))
	for i := range r.columns {
		if rest := r.columns[i].rest; rest != nil {
			v, ok := a.fromRest(rest, name)
			switch {
			case !ok, found.count > 0 && v == found.first:
			case found.count == 0:
				found.count, found.first = 1, v
			default:
				found.count++
				found.values = a.link(found.values, v)
			}
		}
	}
}

func (a *analyzer) choose(found *candidates, name ast.Name, pos int32) (*value, bool) {
	if found.count <= 1 {
		return found.first, found.count == 1
	}
	v := a.doubtful(AmbiguousColumn, pos, "")
	v.doubt.column, v.doubt.candidates = name.Text, a.link(found.values, found.first)
	return v, true
}

func (a *analyzer) fromRest(r *rest, name ast.Name) (*value, bool) {
	switch {
	case name.Text == "":
		return nil, false
	case r.parts == nil && r.table != nil:
		return a.leafOf(r.table, name), true
	case r.parts == nil:
		return r.whole, true
	case slices.ContainsFunc(r.except, name.Like):
		return nil, false
	}
	if i := a.findSame(&r.known, name); i >= 0 {
		return r.known.columns[i].value, r.known.columns[i].rest == nil
	}
	a.descend()
	a.spend(8 + len(r.except))
	answer := column{name: name, rest: r}
	for _, part := range r.parts {
		if v, ok := a.fromRest(part, name); ok {
			answer.value, answer.rest = a.either(answer.value, v), nil
		}
	}
	if answer.value = a.either(answer.value, r.whole); r.assumed {
		answer.value = a.assume(answer.value)
	}
	a.depth--
	r.known.columns = a.columns.Append(r.known.columns, answer)
	return answer.value, answer.rest == nil
}

func (a *analyzer) assume(v *value) *value {
	if v == nil {
		return nil
	}
	assumed := a.values.New()
	assumed.inputs, assumed.assumed = a.link(nil, v), true
	return assumed
}

// without returns a rest that lacks some names.
func without(r *rest, names []ast.Name) *rest {
	if len(names) == 0 {
		return r
	}
	return &rest{table: r.table, parts: []*rest{r}, except: slices.Clone(names)}
}

// unknownRelation has any column, each drawing on whole.
func (a *analyzer) unknownRelation(whole *value) *relation {
	r := a.relations.New()
	a.addColumn(r, column{rest: &rest{whole: whole}})
	return r
}

// ends returns how many columns come before the first rest, and after the last.
func (r *relation) ends() (head, tail int) {
	if !r.open {
		return len(r.columns), len(r.columns)
	}
	for r.columns[head].rest == nil {
		head++
	}
	for r.columns[len(r.columns)-1-tail].rest == nil {
		tail++
	}
	return head, tail
}

// positional returns the values of a relation that is taken to have width columns.
func (a *analyzer) positional(r *relation, width int, pos int32) []*value {
	values := a.valueLists.Slice(width)
	head, tail := r.ends()
	a.spend(width)
	var unknown *value
	if r.open {
		unknown = a.unknownColumns(r.columns[head].rest, pos)
	}
	for i := range values {
		switch {
		case i < head:
			values[i] = r.columns[i].value
		case r.open && width-i <= tail:
			values[i] = r.columns[len(r.columns)-(width-i)].value
		default:
			values[i] = unknown
		}
	}
	return values
}

// renamed applies a list of column names, which may be shorter than the relation.
func (a *analyzer) renamed(r *relation, names []ast.Name, pos int32) *relation {
	if len(names) == 0 {
		return r
	}
	out := a.relations.New()
	out.rows, out.base = r.rows, r.base
	for i, v := range a.positional(r, len(names), pos) {
		a.addColumn(out, column{name: names[i], value: v})
	}
	if head, _ := r.ends(); len(names) <= head {
		for _, c := range r.columns[len(names):] {
			a.addColumn(out, c)
		}
	}
	return out
}

// union matches columns by position.
func (a *analyzer) union(left, right *relation, pos int32) *relation {
	if left == right {
		return left
	}
	out := a.relations.New()
	out.rows = a.either(left.rows, right.rows)
	out.columns, out.open = a.columns.Slice(len(left.columns)), left.open
	copy(out.columns, left.columns)
	if !left.open {
		for i, v := range a.positional(right, len(left.columns), pos) {
			out.columns[i].value = a.either(out.columns[i].value, v)
		}
		return out
	}
	a.spend(len(left.columns))
	leftHead, leftTail := left.ends()
	rightHead, rightTail := right.ends()
	aligned := len(left.columns) == len(right.columns) && leftHead == rightHead && leftTail == rightTail
	for i := range out.columns {
		c, fromEnd := &out.columns[i], len(out.columns)-i
		switch {
		case i < min(leftHead, rightHead):
			c.value = a.either(c.value, right.columns[i].value)
		case fromEnd <= min(leftTail, rightTail):
			c.value = a.either(c.value, right.columns[len(right.columns)-fromEnd].value)
		case aligned && c.rest != nil && c.rest == right.columns[i].rest:
		case aligned && c.rest != nil && right.columns[i].rest != nil && c.rest.table != nil && c.rest.table == right.columns[i].rest.table:
			c.rest = &rest{table: c.rest.table, parts: []*rest{c.rest, right.columns[i].rest}}
		default:
			unknown := a.doubtful(UnknownColumns, pos, "a set operation matches unknown columns by position")
			unknown.doubt.needs = append(left.unknownTables(), right.unknownTables()...)
			if c.rest == nil {
				c.value = a.either(c.value, unknown)
			} else {
				c.rest = &rest{table: c.rest.table, parts: []*rest{c.rest}, whole: unknown}
			}
		}
	}
	return out
}

func (r *relation) unknownTables() (tables []*stored) {
	for _, c := range r.columns {
		if c.rest != nil && c.rest.table != nil {
			tables = append(tables, c.rest.table)
		}
	}
	return tables
}

// unionByName matches columns by name, and keeps those of both sides.
func (a *analyzer) unionByName(left, right *relation, pos int32) *relation {
	out := a.relations.New()
	out.rows = a.either(left.rows, right.rows)
	a.spend(len(left.columns) + len(right.columns))
	var rests []*rest
	for side, r := range [...]*relation{left, right} {
		for _, c := range r.columns {
			switch {
			case c.rest != nil:
				rests = append(rests, c.rest)
			case side == 0:
				other, _ := a.columnOf(right, c.name, pos)
				a.addColumn(out, column{name: c.name, value: a.either(c.value, other)})
			case a.find(left, c.name) < 0:
				other, _ := a.columnOf(left, c.name, pos)
				a.addColumn(out, column{name: c.name, value: a.either(other, c.value)})
			}
		}
	}
	if rests != nil {
		a.addColumn(out, column{rest: &rest{table: rests[len(rests)-1].table, parts: rests}})
	}
	return out
}
