package sqllineage

import (
	"fmt"

	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/parse"
)

// body analyses the SQL that a statement holds as text.
func (a *analyzer) body(s *ast.Statement, offset int32) *relation {
	if a.bodies >= maxBodyNesting {
		a.report(Limit, s.Pos, true, fmt.Sprintf("blocks and calls nest more than %d levels deep", maxBodyNesting))
		return a.relations.New()
	}
	a.spend(len(s.Body))
	base, variables := a.base, a.variables
	if s.Kind == ast.Define {
		a.variables = nil
		a.declare(s.Variables)
	}
	if a.bodies == len(a.bodyParsers) {
		a.bodyParsers = append(a.bodyParsers, &parse.Parser{})
	}
	parser := a.bodyParsers[a.bodies]
	parser.ResetToBody(s, a.rules)
	a.base = offset
	a.bodies++
	rows := a.script(parser)
	a.bodies--
	a.base, a.variables = base, variables
	return rows
}

func (a *analyzer) declare(names []ast.Name) {
	for _, name := range names {
		if a.variables == nil {
			a.variables = map[uint32]ast.Name{}
		}
		a.variables[name.Hash] = name
	}
}

// routine is a body that the script has defined.
type routine struct {
	definition ast.Statement
	name       ast.Name
	counted    bool
}

func (a *analyzer) define(s *ast.Statement) {
	if s.Body == "" {
		return
	}
	r := &routine{definition: *s, name: s.Sources[0].Last()}
	r.definition.BodyPos += a.base
	if a.routines == nil {
		a.routines = map[uint32]*routine{}
	}
	if a.routines[r.name.Hash] = r; a.options.Definitions {
		a.run(r)
	}
}

func (a *analyzer) routineNamed(name ast.Name) *routine {
	if r := a.routines[name.Hash]; r != nil && r.name.Like(name) {
		return r
	}
	return nil
}

func (a *analyzer) run(r *routine) {
	if !r.counted {
		r.counted = true
		a.body(&r.definition, r.definition.BodyPos)
	}
}

func (a *analyzer) call(s *ast.Statement) {
	name := s.Sources[0].Last()
	if r := a.routineNamed(name); r != nil {
		a.run(r)
	} else if s.Expression {
		a.functionCalls = append(a.functionCalls, Problem{
			Kind: ProcedureCall, Offset: int(a.base + s.Pos), Tables: true,
			Message: "the script writes no table itself, and what the function " + name.Text + " does is not in it",
		})
	} else if name.Text != "" {
		a.report(ProcedureCall, s.Pos, true, "what the procedure "+name.Text+" reads and writes is not in the script")
	}
}
