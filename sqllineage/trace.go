package sqllineage

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
)

// tracer walks the graph from a written column to the stored columns behind it.
type tracer struct {
	visit            uint32
	pending          []step
	certain, assumed []step
	// expected is how many more sources are likely, and spare the room for them.
	expected int
	spare    []Source
}

type step struct {
	value   *value
	use     ast.Use
	assumed bool
}

var subtypes = [...]Subtype{
	ast.Identity: Identity, ast.Transformation: Transformation, ast.Aggregation: Aggregation, ast.Join: Join,
	ast.Filter: Filter, ast.GroupBy: GroupBy, ast.Sort: Sort, ast.Window: Window, ast.Conditional: Conditional,
}

// trace returns the sources of a value, apart from those that rest on an assumption.
func (a *analyzer) trace(root *value) (certain, assumed []Source) {
	if root == nil {
		return nil, nil
	}
	t := &a.tracer
	t.visit++
	t.pending, t.certain, t.assumed = append(t.pending[:0], step{value: root}), t.certain[:0], t.assumed[:0]
	for len(t.pending) > 0 {
		at := t.pending[len(t.pending)-1]
		t.pending = t.pending[:len(t.pending)-1]
		v := at.value
		if at.use < ast.Join {
			at.use = max(at.use, v.use)
			at.assumed = at.assumed || v.assumed
		}
		mark := uint32(1) << at.use
		if at.assumed {
			mark <<= 16
		}
		if v.visit != t.visit {
			v.visit, v.seen = t.visit, 0
		}
		if v.seen&mark != 0 {
			continue
		}
		v.seen |= mark
		a.spend(1 + len(v.inputs))
		switch {
		case v.leaf != nil:
			a.spend(16)
			if at.assumed {
				t.assumed = append(t.assumed, at)
			} else {
				t.certain = append(t.certain, at)
			}
		case v.doubt != nil:
			if at.value = a.settle(v.doubt, at.use); at.value != nil {
				t.pending = append(t.pending, at)
			}
		}
		for i := len(v.inputs) - 1; i >= 0; i-- {
			t.pending = append(t.pending, step{v.inputs[i], at.use, at.assumed})
		}
	}
	return t.keep(t.certain), t.keep(t.assumed)
}

// keep turns findings into sources, which share their allocation with later ones.
func (t *tracer) keep(found []step) []Source {
	if len(found) == 0 {
		return nil
	}
	if len(found) > len(t.spare) {
		t.spare = make([]Source, len(found)+t.expected)
	}
	sources := t.spare[:len(found):len(found)]
	t.spare = t.spare[len(found):]
	for i, at := range found {
		source, leaf := &sources[i], at.value.leaf
		source.Table, source.Column, source.Quoted, source.Subtype = leaf.table.name, leaf.name.Text, leaf.name.Quoted, subtypes[at.use]
	}
	return sources
}

// settle returns the column that the rest of the script proves an ambiguous
// name to mean. Otherwise it reports the doubt.
func (a *analyzer) settle(d *doubt, use ast.Use) *value {
	var proven *value
	proofs := 0
	a.spend(len(d.candidates))
	for _, candidate := range d.candidates {
		if candidate.leaf != nil && candidate.leaf.certain {
			proven = candidate
			proofs++
		}
	}
	if proofs == 1 {
		return proven
	}
	// A value in a condition, as in WHERE day = {{ ds }}, hides no column that is written.
	if d.reported || use >= ast.Join && d.kind != AmbiguousColumn {
		return nil
	}
	d.reported = true
	if d.message == "" {
		d.message = "more than one table may hold the column " + d.column
	}
	for _, candidate := range d.candidates {
		if candidate.leaf != nil {
			a.needColumns(candidate.leaf.table)
		}
	}
	for _, table := range d.needs {
		if table != nil {
			a.needColumns(table)
		}
	}
	a.report(d.kind, d.offset, false, d.message)
	return nil
}

func (a *analyzer) listTables(result *Result) {
	result.Inputs, result.Outputs = make([]Table, len(a.inputs)), make([]Output, len(a.outputs))
	for i, table := range a.inputs {
		result.Inputs[i] = table.name
	}
	for i, table := range a.outputs {
		out := table.output
		result.Outputs[i] = Output{Table: table.name, Lifecycle: out.lifecycle, OnlyDropped: out.onlyDropped, Declared: out.declared}
		if out.lifecycle == Rename {
			result.Outputs[i].RenamedFrom = out.renamedFrom
		}
	}
}

func (a *analyzer) traceColumns(result *Result) {
	for i, table := range a.outputs {
		out := &result.Outputs[i]
		out.Columns, out.AssumedColumns = a.traceRelation(&table.output.columns)
		out.Indirect, _ = a.trace(table.output.rows)
		a.trace(table.output.gaps)
	}
	if a.options.Selected && a.selected != nil {
		result.Selected, _ = a.traceRelation(a.selected)
		for _, table := range a.selected.unknownTables() {
			a.needColumns(table)
		}
	}
	for _, table := range a.needing {
		result.NeedColumns = append(result.NeedColumns, table.name)
	}
}

func (a *analyzer) traceRelation(r *relation) (columns, assumedColumns []Column) {
	for i, c := range r.columns {
		if a.tracer.expected = len(r.columns) - i - 1; c.name.Text == "" {
			continue
		}
		certain, assumed := a.trace(c.value)
		if certain != nil {
			columns = append(slices.Grow(columns, len(r.columns)-len(columns)), Column{Name: c.name.Text, Quoted: c.name.Quoted, Sources: certain})
		}
		if assumed != nil {
			assumedColumns = append(assumedColumns, Column{Name: c.name.Text, Quoted: c.name.Quoted, Sources: assumed})
		}
	}
	return columns, assumedColumns
}

// placeProblems returns the problems in the order of the text, each once and with its line.
func placeProblems(found []Problem, sql string) []Problem {
	byOffset := func(x, y Problem) int { return cmp.Compare(x.Offset, y.Offset) }
	problems := append([]Problem{}, found...)
	slices.SortStableFunc(problems, byOffset)
	if problems = slices.Compact(problems); len(problems) > MaxProblems {
		// Those about tables matter most.
		others := slices.DeleteFunc(slices.Clone(problems), func(p Problem) bool { return p.Tables })
		problems = append(slices.DeleteFunc(problems, func(p Problem) bool { return !p.Tables }), others...)
		problems = slices.Clone(problems[:MaxProblems])
		slices.SortStableFunc(problems, byOffset)
	}
	line, column, done := 1, 1, len(sql)-len(strings.TrimPrefix(sql, "\ufeff"))
	for i := range problems {
		offset := min(problems[i].Offset, len(sql))
		if offset > done {
			passed := sql[done:offset]
			if breaks := strings.Count(passed, "\n"); breaks > 0 {
				line, column, passed = line+breaks, 1, passed[strings.LastIndexByte(passed, '\n')+1:]
			}
			column, done = column+utf8.RuneCountInString(passed), offset
		}
		problems[i].Offset, problems[i].Line, problems[i].Column = offset, line, column
	}
	return problems
}
