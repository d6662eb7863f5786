// Package hooklineage turns what a task did through hooks into datasets and
// query jobs. It does no I/O. A statement whose connection is not known keeps
// its text and gets no datasets.
package hooklineage

import (
	"errors"
	"slices"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/naming"
	"github.com/ol-agent/ol-agent/sqllineage"
)

// Environment is what may be asked about the outside.
type Environment interface {
	Connection(id string) (lineage.Connection, error)
	// Catalog returns nil for a connection whose warehouse is not read.
	Catalog(connID string) naming.Catalog
}

// Add gives a try the hooks' assets as its datasets, and their statements as
// its queries. As with the provider, a query's tables are the query's alone.
func Add(found *lineage.Lineage, activity *lineage.HookActivity, env Environment) {
	found.Inputs = naming.Merge(append(found.Inputs, datasets(found, activity.Inputs)...))
	found.Outputs = naming.Merge(append(found.Outputs, datasets(found, activity.Outputs)...))
	for _, statement := range activity.Statements {
		found.Queries = append(found.Queries, query(found, statement, env))
	}
}

// QueryIDs keeps the warehouse's ids of the statements of an operator whose
// datasets are known already. It returns the statements that have one.
func QueryIDs(found *lineage.Lineage, statements []lineage.Statement, env Environment) (queries []lineage.Query) {
	for _, statement := range statements {
		if statement.QueryID != "" {
			queries = append(queries, query(found, statement, env))
		}
	}
	return queries
}

func datasets(found *lineage.Lineage, assets []lineage.HookAsset) (named []lineage.Dataset) {
	for _, asset := range assets {
		switch id, err := naming.Asset(asset.URI); {
		case err == nil:
			named = append(named, lineage.Dataset{DatasetID: id, Hook: asset.Hook})
		case errors.Is(err, naming.ErrPlainAsset):
			found.Notes = appendNew(found.Notes, err.Error())
		default:
			found.Problems = appendNew(found.Problems, lineage.Problem{Kind: lineage.UntranslatedIolet, Message: err.Error(), Subject: asset.Hook})
		}
	}
	return named
}

func query(found *lineage.Lineage, statement lineage.Statement, env Environment) lineage.Query {
	q := lineage.Query{Hook: statement.Hook, ExternalID: statement.QueryID}
	db, problem := database(statement, env)
	if db == nil {
		q.SQL, q.Problems = naming.Statements(statement.SQL, sqllineage.Generic), []lineage.Problem{problem}
		// The task's own event says so too: its queries are easily overlooked.
		found.Problems = appendNew(found.Problems, problem)
		return q
	}
	script := db.Script(statement.SQL)
	q.SQL, q.Dialect, q.Namespace = naming.Statements(statement.SQL, db.Dialect()), db.Dialect().Name(), db.Namespace
	q.Inputs, q.Outputs, q.Problems = script.Inputs, script.Outputs, script.Problems
	if statement.Reason != "" {
		found.Notes = appendNew(found.Notes, statement.Reason)
	}
	for _, note := range script.Notes {
		found.Notes = appendNew(found.Notes, note)
	}
	return q
}

func database(statement lineage.Statement, env Environment) (*naming.Database, lineage.Problem) {
	id := statement.ConnID
	if id == "" {
		return nil, lineage.Problem{Kind: lineage.UnattributedSQL, Message: statement.Reason, Subject: statement.Hook}
	}
	conn, err := env.Connection(id)
	var db *naming.Database
	if err == nil {
		db, err = naming.DatabaseOf(conn)
	}
	if errors.Is(err, naming.ErrNotDatabase) {
		return nil, lineage.Problem{Kind: lineage.SQLTables, Message: err.Error(), Subject: id}
	} else if err != nil {
		return nil, lineage.Problem{Kind: lineage.UnknownConnection, Message: err.Error(), Subject: id}
	}
	db.Catalog = env.Catalog(id)
	db.Use(statement.Database)
	db.UseSchema(statement.Schema)
	return db, lineage.Problem{}
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
