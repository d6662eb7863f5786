package sqllineage

import (
	"slices"

	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
)

// create analyses CREATE TABLE or VIEW. For SELECT INTO, the caller has the rows.
func (a *analyzer) create(s *ast.Statement, rows *relation) {
	target := s.Targets[0]
	if s.Query != nil {
		rows = a.query(s.Query, nil)
	}
	rows, like := a.definedColumns(s, rows)
	if s.Empty {
		rows = a.emptied(rows)
	}
	if s.Temporary || a.namesTemporary(&target.Table) {
		if table := a.newTemporary(&target.Table); table != nil {
			table.shape, table.like, table.generated = a.filtered(rows, nil), like, target.Generated
			if table.shape.base = table; len(rows.columns) == 0 {
				table.shape = a.unknownRelation(nil)
			}
		}
		return
	}
	// ClickHouse's materialized view writes to the table after TO.
	for _, other := range s.Targets[1:] {
		a.store(a.table(&other.Table), rows, "", s.Pos)
	}
	table := a.permanent(&target.Table)
	if table == nil {
		return
	}
	change := Create
	dropped := table.output != nil && table.output.lifecycle == Drop
	if target.Overwrites {
		change = Overwrite
	} else if s.IfAbsent && !dropped && s.Query == nil {
		// Such a statement mostly finds its table there, with the columns that the caller knows.
		if change = ""; !a.shapeOf(table).open {
			a.markWritten(table, change)
			return
		}
	}
	if s.Query == nil && !s.Clones && (like != nil || target.Columns != nil) {
		a.markWritten(table, change)
	} else {
		a.store(table, rows, change, s.Pos)
	}
	table.like, table.generated = like, target.Generated
	a.learnColumns(table, rows)
	table.output.declared = a.declared(rows, target)
}

// definedColumns returns a new table's columns, and the table that it is like.
func (a *analyzer) definedColumns(s *ast.Statement, rows *relation) (_ *relation, like *stored) {
	target := s.Targets[0]
	if rows != nil {
		if target.Types != nil && a.rules.Has(dialect.DefinitionsByName) {
			return a.unionByName(a.renamed(a.relations.New(), target.Columns, s.Pos), rows, s.Pos), nil
		}
		return a.renamed(rows, target.Columns, s.Pos), nil
	}
	rows = a.relations.New()
	for i := range s.Sources {
		like = a.table(&s.Sources[i])
		a.markRead(like)
		switch {
		case like == nil:
			a.addColumn(rows, column{rest: &rest{}})
		case s.Clones:
			a.addColumns(rows, a.shapeOf(like).columns, nil)
			rows.rows = like.shape.rows
		default:
			a.addColumns(rows, a.emptied(a.shapeOf(like)).columns, nil)
		}
	}
	if target.Reorders {
		a.addColumn(rows, column{rest: &rest{}})
	}
	for _, name := range target.Columns {
		a.addColumn(rows, column{name: name})
	}
	return rows, like
}

func (a *analyzer) declared(rows *relation, target *ast.Target) []DeclaredColumn {
	if rows.open || slices.ContainsFunc(rows.columns, func(c column) bool { return c.name.Text == "" }) || len(rows.columns) == 0 {
		return nil
	}
	declared := make([]DeclaredColumn, len(rows.columns))
	for i, c := range rows.columns {
		declared[i] = DeclaredColumn{Name: c.name.Text, Quoted: c.name.Quoted}
		if len(target.Types) == len(declared) {
			declared[i].Type = target.Types[i]
		}
	}
	return declared
}

// empty analyses DROP and TRUNCATE.
func (a *analyzer) empty(s *ast.Statement) {
	for _, target := range s.Targets {
		switch table := a.table(&target.Table); {
		case table == nil:
		case table.temporary && s.Kind == ast.Drop:
			table.temporary = false
		case table.temporary:
			a.clear(table)
		case s.Kind == ast.Drop:
			a.markWritten(table, Drop).declared = nil
		default:
			a.markWritten(table, Truncate)
		}
	}
}

func (a *analyzer) alter(s *ast.Statement) {
	for i := range s.Sources {
		a.markRead(a.table(&s.Sources[i]))
	}
	for _, target := range s.Targets {
		table := a.table(&target.Table)
		if table == nil {
			continue
		}
		if !table.temporary {
			a.markWritten(table, Alter)
		}
		if target.Columns == nil && target.Changes == nil && !target.Reorders {
			continue
		}
		shape := a.changeColumns(a.shapeOf(table), target.Changes, s.Pos)
		for _, name := range target.Columns {
			if a.find(shape, name) < 0 {
				a.addColumn(shape, column{name: name})
			}
		}
		switch {
		case table.temporary && target.Reorders:
			a.addColumn(shape, column{rest: &rest{whole: a.doubtful(UnknownColumns, s.Pos, "ALTER TABLE changed the columns of "+table.name.Name)}})
			table.shape = shape
		case table.temporary:
			table.shape = shape
		case target.Reorders:
			a.forgetColumns(table)
			table.output.declared = nil
		default:
			a.learnColumns(table, shape)
			table.output.declared = nil
		}
	}
}

// changeColumns returns a copy of a table's shape with columns dropped or renamed.
func (a *analyzer) changeColumns(shape *relation, changes []ast.Item, pos int32) *relation {
	star := &ast.Expr{Kind: ast.Star, Pos: pos, Modifiers: &ast.Modifiers{}}
	for _, change := range changes {
		if change.Alias.Text == "" {
			star.Modifiers.Except = append(star.Modifiers.Except, change.Name())
		} else {
			star.Modifiers.Rename = append(star.Modifiers.Rename, change)
		}
	}
	s, changed := a.newScope(nil), a.relations.New()
	a.addSource(s, source{rel: shape})
	a.expandStar(s, star, changed)
	changed.rows, changed.base = shape.rows, shape.base
	return changed
}

func (a *analyzer) rename(s *ast.Statement) {
	for i, target := range s.Targets {
		name := target.Table
		if old := s.Sources[i].Parts; s.Repeats && len(name.Parts) == 1 && len(old) > 1 {
			name.Parts = append(slices.Clone(old[:len(old)-1]), name.Parts[0])
		}
		from := a.table(&s.Sources[i])
		if from != nil && from.temporary {
			from.temporary = false
			if to := a.newTemporary(&name); to != nil {
				to.shape = from.shape
			}
			continue
		}
		a.markRead(from)
		if to := a.permanent(&name); to != nil {
			if out := a.markWritten(to, Rename); from != nil {
				out.renamedFrom = from.name
				a.learnColumns(to, a.shapeOf(from))
			}
		}
	}
}

func (a *analyzer) swap(s *ast.Statement) {
	for i, target := range s.Targets {
		first, second := a.table(&target.Table), a.table(&s.Sources[i])
		for _, table := range [...]*stored{first, second} {
			if table != nil && !table.temporary {
				a.markRead(table)
				a.markWritten(table, Overwrite)
			}
		}
		if first != nil && second != nil && !first.temporary && !second.temporary {
			shape := a.shapeOf(first)
			a.learnColumns(first, a.shapeOf(second))
			a.learnColumns(second, shape)
		}
	}
}
