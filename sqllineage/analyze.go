// Package sqllineage finds the tables and columns that a SQL script reads and
// writes. It does no I/O and makes no guesses: what it cannot work out is left
// out and listed as a Problem.
package sqllineage

import (
	"fmt"
	"sync"

	"github.com/ol-agent/ol-agent/sqllineage/internal/arena"
	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
	"github.com/ol-agent/ol-agent/sqllineage/internal/parse"
)

// The limits. Past one, the result has a Problem of the kind Limit.
const (
	MaxScriptBytes = 64 << 20
	MaxNesting     = parse.MaxNesting
	// MaxColumns is the width of one query, with its stars expanded.
	MaxColumns = 100_000
	// MaxProblems is the length of Result.Problems.
	MaxProblems = 100
)

const (
	// Tracing columns may take this many steps, which only a script whose
	// lineage is far larger than its text can use up.
	baseSteps, stepsPerByte = 50_000_000, 20
	maxBodyNesting          = 16
	// An analyzer that grew on a large script is not kept for the next.
	maxPooledBytes = 1 << 20
)

// Options says how to read a script. The zero value is usable.
type Options struct {
	Dialect *Dialect
	// The defaults complete names until the script changes them. Where names have
	// two parts, as in MySQL, the database is the DefaultSchema.
	DefaultDatabase, DefaultSchema string
	// Columns returns a table's columns in order, or nil if they are unknown.
	// It is asked at most once for each table.
	Columns func(Table) []string
	// Selected asks for Result.Selected.
	Selected bool
	// Definitions counts the body of each procedure, function, trigger and task
	// that the script defines. Otherwise a body counts only if the script calls it.
	Definitions bool
}

// analyzer holds the state of one script.
type analyzer struct {
	options     Options
	rules       *dialect.Rules
	parser      parse.Parser
	bodyParsers []*parse.Parser
	// base is the offset of the body being read, and bodies how many enclose it.
	base   int32
	bodies int
	depth  int
	steps  int

	catalog
	ctes      map[uint32]*binding
	variables map[uint32]ast.Name
	routines  map[uint32]*routine
	into      *ast.Statement
	selected  *relation
	// lastSelect is the scope of the SELECT that ended last.
	lastSelect *scope
	problems   []Problem
	// functionCalls become problems if they are all that the script can have changed.
	functionCalls []Problem
	tracer        tracer

	values     arena.Arena[value]
	valueLists arena.Arena[*value]
	leaves     arena.Arena[leaf]
	columns    arena.Arena[column]
	relations  arena.Arena[relation]
	scopes     arena.Arena[scope]
	sources    arena.Arena[source]
}

var analyzers = sync.Pool{New: func() any {
	return &analyzer{ctes: map[uint32]*binding{}, catalog: catalog{byName: map[uint32]*stored{}}}
}}

// limitReached is the panic that abandons an analysis.
type limitReached string

// Analyze returns the lineage of a script. It is safe for concurrent use.
func Analyze(sql string, options Options) Result {
	if len(sql) > MaxScriptBytes {
		message := fmt.Sprintf("the script is longer than %d MiB", MaxScriptBytes>>20)
		return Result{Problems: []Problem{{Kind: Limit, Message: message, Line: 1, Column: 1, Tables: true}}}
	}
	a := analyzers.Get().(*analyzer)
	a.options, a.rules, a.steps = options, options.Dialect.orGeneric(), baseSteps+stepsPerByte*len(sql)
	a.useDefaults()
	a.parser.Reset(sql, a.rules)

	var result Result
	intact := a.guard(true, func() { a.script(&a.parser) })
	if a.listTables(&result); len(result.Outputs) == 0 {
		a.problems = append(a.problems, a.functionCalls...)
	}
	intact = intact && a.guard(false, func() { a.traceColumns(&result) })
	result.Problems = placeProblems(a.problems, sql)
	if intact && len(sql) <= maxPooledBytes {
		a.reset()
		analyzers.Put(a)
	}
	return result
}

// guard turns a panic into a problem, and reports whether work ran to its end.
func (a *analyzer) guard(tables bool, work func()) (finished bool) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case limitReached:
			a.problems = append(a.problems, Problem{Kind: Limit, Message: string(cause), Tables: tables})
		default:
			a.problems = append(a.problems, Problem{Kind: Internal, Message: fmt.Sprint("the analysis failed: ", cause), Tables: tables})
		}
	}()
	work()
	return true
}

func (a *analyzer) reset() {
	a.options, a.variables, a.routines, a.selected, a.problems = Options{}, nil, nil, nil, a.problems[:0]
	a.lastSelect, a.into, a.tracer.spare = nil, nil, nil
	a.functionCalls = nil
	a.catalog.reset()
	a.values.Reset()
	a.valueLists.Reset()
	a.leaves.Reset()
	a.columns.Reset()
	a.relations.Reset()
	a.scopes.Reset()
	a.sources.Reset()
}

func (a *analyzer) spend(steps int) {
	if a.steps -= steps; a.steps < 0 {
		panic(limitReached("the script's column lineage is too large to trace"))
	}
}

// descend counts a level of recursion, to be undone with a.depth--. Chains of
// casts, pipes or forward references make trees deeper than the text nests.
func (a *analyzer) descend() {
	if a.depth++; a.depth > 10*MaxNesting {
		panic(limitReached(fmt.Sprintf("the statement chains more than %d steps", 10*MaxNesting)))
	}
}

var faultKinds = [...]ProblemKind{
	ast.Syntax: Syntax, ast.DynamicSQL: DynamicSQL, ast.ProcedureCall: ProcedureCall, ast.Template: Template, ast.Masked: Masked, ast.Limit: Limit,
}

func (a *analyzer) report(kind ProblemKind, pos int32, tables bool, message string) {
	a.problems = append(a.problems, Problem{Kind: kind, Message: message, Offset: int(a.base + pos), Tables: tables})
}

// script analyses all statements, and returns the rows of the last.
func (a *analyzer) script(parser *parse.Parser) *relation {
	rows := &relation{}
	for {
		parser.NoteCalls = a.routines != nil
		s := parser.Next()
		for _, name := range parser.Called {
			if r := a.routineNamed(name); r != nil {
				a.run(r)
			}
		}
		parser.Called = parser.Called[:0]
		for _, problem := range parser.Problems {
			a.report(faultKinds[problem.Fault], problem.Pos, problem.Tables, problem.Message)
		}
		if parser.Problems = parser.Problems[:0]; s == nil {
			return rows
		}
		rows = a.statement(s, nil)
	}
}

// statement returns the rows that a statement gives, if any.
func (a *analyzer) statement(s *ast.Statement, outer *scope) *relation {
	switch s.Kind {
	case ast.Read:
		return a.read(s)
	case ast.Insert:
		return a.insert(s, outer)
	case ast.Modify:
		return a.modify(s, outer)
	case ast.Create:
		a.create(s, nil)
	case ast.Drop, ast.Truncate:
		a.empty(s)
	case ast.Alter:
		a.alter(s)
	case ast.Rename:
		a.rename(s)
	case ast.Swap:
		a.swap(s)
	case ast.UseEither, ast.UseDatabase, ast.UseSchema:
		a.use(s)
	case ast.Block:
		a.body(s, a.base+s.BodyPos)
	case ast.Define:
		a.define(s)
	case ast.Call:
		a.call(s)
	case ast.Declare:
		a.declare(s.Variables)
	}
	return a.relations.New()
}

func (a *analyzer) read(s *ast.Statement) *relation {
	a.into = nil
	rows := a.query(s.Query, nil)
	if into := a.into; into != nil {
		if a.into = nil; into.Kind == ast.Create {
			a.create(into, rows)
		} else {
			a.insertRows(into.Targets[0], rows, into.Pos)
		}
	} else if len(rows.columns) > 0 {
		a.selected = rows
	}
	return rows
}
