package naming

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/sqllineage"
)

// maxScriptProblems keeps one broken script from filling its event.
const maxScriptProblems = 20

// Script is the lineage of some SQL, with every table named.
type Script struct {
	Inputs, Outputs []lineage.Dataset
	// Selected holds the columns of the last bare SELECT, if Query made the script.
	Selected []lineage.ColumnLineage
	Problems []lineage.Problem
	Notes    []string
}

// Statements returns SQL as the sql facet has it: without comments, and with a
// semicolon and a line break between statements.
func Statements(sql string, dialect *sqllineage.Dialect) string {
	return strings.Join(sqllineage.Split(sql, dialect), ";\n")
}

// Script returns the lineage of SQL that ran on the database.
func (d *Database) Script(sql string) Script { return d.analyze(sql, false) }

// Query is Script for SQL whose result is stored somewhere else.
func (d *Database) Query(sql string) Script { return d.analyze(sql, true) }

func (d *Database) analyze(sql string, selected bool) Script {
	options := d.options()
	options.Selected = selected
	if d.Catalog != nil {
		options.Columns = func(t sqllineage.Table) (names []string) {
			for _, column := range d.describe(t, false).Columns {
				names = append(names, column.Name)
			}
			return names
		}
	}
	result := sqllineage.Analyze(sql, options)

	n := namer{db: d, tables: make(map[sqllineage.Table]*lineage.Dataset, len(result.Inputs)+len(result.Outputs))}
	n.addProblems(result.Problems)
	for _, output := range result.Outputs {
		if dataset := n.table(output.Table, output.Lifecycle != "" && output.Lifecycle != sqllineage.Truncate); dataset != nil {
			n.Outputs = append(n.Outputs, n.output(*dataset, output))
		}
	}
	for _, input := range result.Inputs {
		if dataset := n.table(input, false); dataset != nil {
			n.Inputs = append(n.Inputs, *dataset)
		}
	}
	n.Selected = n.columns(result.Selected, nil)
	n.Inputs, n.Outputs = Merge(n.Inputs), Merge(n.Outputs)
	return n.Script
}

// namer names each table of one script once.
type namer struct {
	Script
	db     *Database
	tables map[sqllineage.Table]*lineage.Dataset
}

// table returns nil for a table without a name, having said why.
func (n *namer) table(t sqllineage.Table, redefined bool) *lineage.Dataset {
	if dataset, seen := n.tables[t]; seen {
		return dataset
	}
	dataset, err := n.db.dataset(t, redefined)
	switch {
	case err == nil:
		n.tables[t] = &dataset
		return &dataset
	case errors.Is(err, ErrTransient):
		n.Notes = append(n.Notes, err.Error())
	case len(n.Problems) < 2*maxScriptProblems:
		n.Problems = append(n.Problems, lineage.Problem{Kind: lineage.SQLTables, Message: err.Error(), Subject: n.db.connection})
	}
	n.tables[t] = nil
	return nil
}

func (n *namer) output(dataset lineage.Dataset, output sqllineage.Output) lineage.Dataset {
	dataset.Lifecycle = string(output.Lifecycle)
	if output.Lifecycle == sqllineage.Rename {
		if previous := n.table(output.RenamedFrom, true); previous != nil {
			dataset.Previous = previous.DatasetID
		}
	}
	if dataset.Schema == nil {
		for _, column := range output.Declared {
			dataset.Schema = append(dataset.Schema, lineage.Column{Name: n.column(column.Name, column.Quoted, nil), Type: column.Type})
		}
	}
	dataset.Columns = n.columns(output.Columns, dataset.Schema)
	dataset.Influences = n.sources(output.Indirect)
	return dataset
}

func (n *namer) columns(columns []sqllineage.Column, schema []lineage.Column) []lineage.ColumnLineage {
	var named []lineage.ColumnLineage
	for _, column := range columns {
		if sources := n.sources(column.Sources); len(sources) > 0 {
			named = append(named, lineage.ColumnLineage{Name: n.column(column.Name, column.Quoted, schema), Sources: sources})
		}
	}
	return named
}

func (n *namer) sources(sources []sqllineage.Source) []lineage.ColumnSource {
	if len(sources) == 0 {
		return nil
	}
	named := make([]lineage.ColumnSource, 0, len(sources))
	for _, source := range sources {
		if dataset := n.table(source.Table, false); dataset != nil {
			named = append(named, lineage.ColumnSource{
				DatasetID: dataset.DatasetID,
				Column:    n.column(source.Column, source.Quoted, dataset.Schema),
				Type:      source.Subtype.Type(),
				Subtype:   string(source.Subtype),
			})
		}
	}
	return named
}

// column spells a column as its table does.
func (n *namer) column(name string, quoted bool, schema []lineage.Column) string {
	if n.db.system.columns == asWritten {
		if i := slices.IndexFunc(schema, func(c lineage.Column) bool { return strings.EqualFold(c.Name, name) }); i >= 0 {
			return schema[i].Name
		}
	}
	return n.db.system.columns.fold(name, quoted)
}

func (n *namer) addProblems(problems []sqllineage.Problem) {
	// Those that cost tables come first, in case some are left out.
	for _, tables := range []bool{true, false} {
		for _, problem := range problems {
			if problem.Tables != tables || len(n.Problems) == maxScriptProblems {
				continue
			}
			kind := lineage.SQLColumns
			switch {
			case problem.Kind == sqllineage.Masked:
				kind = lineage.MaskedName
			case problem.Kind == sqllineage.Limit:
				kind = lineage.TooLarge
			case tables:
				kind = lineage.SQLTables
			}
			n.Problems = append(n.Problems, lineage.Problem{Kind: kind, Message: problem.String(), Subject: n.db.connection})
		}
	}
	if more := len(problems) - len(n.Problems); more > 0 {
		last := &n.Problems[len(n.Problems)-1]
		last.Message += fmt.Sprintf(" (and %d more)", more)
	}
}
