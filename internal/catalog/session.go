package catalog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/naming"
)

// batchSize keeps a query's parameters far below every server's limit.
const batchSize = 500

// reader is the way into one kind of warehouse. An empty database is the
// connection's default one.
type reader interface {
	// searchPath returns the schemas in which the task's login looks for a table.
	searchPath(ctx context.Context, database string) ([]string, error)
	// columns returns, in their order, the columns of at least these tables.
	columns(ctx context.Context, database string, tables []naming.TableRef) ([]column, error)
	close()
}

type column struct {
	schema, table string
	lineage.Column
}

// logins are the connection that tasks use, and the one that the agent uses.
type logins struct{ task, agent Login }

var readers = map[string]func(logins) (reader, error){
	"bigquery": openBigQuery, "mssql": openSQLServer, "mysql": openMySQL, "postgres": openPostgres,
	"redshift": openRedshift, "snowflake": openSnowflake, "trino": openTrino,
}

// session is the login to one warehouse, made when it is first needed.
type session struct {
	logins logins
	reader reader
	// database is the connection's default one.
	database    string
	ignoresCase bool
}

func (s *session) open(ctx context.Context, options Options, connID string) (err error) {
	var current logins
	if current.agent, err = options.Find(ctx, options.Logins[connID]); err != nil {
		return err
	}
	if current.task, err = options.Find(ctx, connID); err != nil {
		return err
	}
	if s.reader != nil && reflect.DeepEqual(current, s.logins) {
		return nil
	}
	s.close()
	// A region is part of names but not of a login, so any will do.
	db, err := naming.DatabaseOf(naming.WithExtra(current.task.Connection, map[string]string{"region_name": "any"}))
	if err != nil {
		return err
	}
	open := readers[db.System()]
	if open == nil {
		return fmt.Errorf("the agent reads no catalog of %s, only those of %s", db.System(), strings.Join(slices.Sorted(maps.Keys(readers)), ", "))
	}
	reader, err := open(current)
	if err == nil {
		*s = session{current, reader, db.Default(), db.System() == "mssql" || db.System() == "mysql"}
	}
	return err
}

func (s *session) close() {
	if s.reader != nil {
		s.reader.close()
		s.reader = nil
	}
}

// describe returns what it could read, also with an error.
func (s *session) describe(ctx context.Context, options Options, connID string, tables []naming.TableRef) (map[naming.TableRef]naming.Description, error) {
	if err := s.open(ctx, options, connID); err != nil {
		return nil, err
	}
	byDatabase := map[string][]naming.TableRef{}
	for _, table := range tables {
		byDatabase[table.Database] = append(byDatabase[table.Database], table)
	}
	found := make(map[naming.TableRef]naming.Description, len(tables))
	for database, tables := range byDatabase {
		err := s.describeIn(ctx, database, tables, found)
		if err == nil {
			continue
		}
		// A database that is closed to the agent must not take the others with it.
		if database == s.database || ctx.Err() != nil {
			return found, err
		}
		if _, errDefault := s.reader.columns(ctx, s.database, []naming.TableRef{{Schema: "none", Name: "none"}}); errDefault != nil {
			return found, err
		}
		options.Log.Warn().Msgf("read the catalog of %s, database %s: %v", connID, database, err)
		for _, table := range tables {
			found[table] = naming.Description{TableRef: table}
		}
	}
	return found, nil
}

func (s *session) describeIn(ctx context.Context, database string, tables []naming.TableRef, found map[naming.TableRef]naming.Description) (err error) {
	var path []string
	if slices.ContainsFunc(tables, func(table naming.TableRef) bool { return table.Schema == "" }) {
		if path, err = s.reader.searchPath(ctx, database); err != nil {
			return err
		}
	}
	for batch := range slices.Chunk(tables, batchSize) {
		var candidates []naming.TableRef
		for _, table := range batch {
			candidates = append(candidates, places(table, path)...)
		}
		var columns []column
		if len(candidates) > 0 {
			if columns, err = s.reader.columns(ctx, database, candidates); err != nil {
				return err
			}
		}
		stored := s.group(database, columns)
		for _, table := range batch {
			found[table] = s.resolve(table, path, stored)
		}
	}
	return nil
}

// places lists where a table may be, in the order in which the server looks.
func places(table naming.TableRef, path []string) []naming.TableRef {
	if table.Schema != "" {
		return []naming.TableRef{table}
	}
	found := make([]naming.TableRef, len(path))
	for i, schema := range path {
		found[i] = naming.TableRef{Database: table.Database, Schema: schema, Name: table.Name}
	}
	return found
}

func folded(table naming.TableRef) naming.TableRef {
	return naming.TableRef{Database: table.Database, Schema: strings.ToLower(table.Schema), Name: strings.ToLower(table.Name)}
}

// group keys tables by their stored name and, where case is ignored, its lower case.
func (s *session) group(database string, columns []column) map[naming.TableRef]*naming.Description {
	stored := map[naming.TableRef]*naming.Description{}
	for _, c := range columns {
		table := naming.TableRef{Database: database, Schema: c.schema, Name: c.table}
		if stored[table] == nil {
			stored[table] = &naming.Description{TableRef: table}
		}
		stored[table].Columns = append(stored[table].Columns, c.Column)
	}
	if s.ignoresCase {
		for _, description := range slices.Collect(maps.Values(stored)) {
			key := folded(description.TableRef)
			stored[key] = cmp.Or(stored[key], description)
		}
	}
	return stored
}

func (s *session) resolve(table naming.TableRef, path []string, stored map[naming.TableRef]*naming.Description) naming.Description {
	candidates := places(table, path)
	for _, candidate := range candidates {
		if found := stored[candidate]; found != nil {
			return *found
		}
		if found := stored[folded(candidate)]; found != nil && s.ignoresCase {
			return *found
		}
	}
	return naming.Description{TableRef: append(candidates, table)[0]}
}

// schemasAndNames returns the distinct parts of the tables' names.
func schemasAndNames(tables []naming.TableRef) (schemas, names []string) {
	for _, table := range tables {
		schemas, names = append(schemas, table.Schema), append(names, table.Name)
	}
	slices.Sort(schemas)
	slices.Sort(names)
	return slices.Compact(schemas), slices.Compact(names)
}

// columnsQuery selects from a view like information_schema.columns. bind takes
// each value of the query and returns what stands for it.
func columnsQuery(view, schemaColumn, typeColumn string, tables []naming.TableRef, bind func(string) string) string {
	list := func(values []string) string {
		for i, value := range values {
			values[i] = bind(value)
		}
		return strings.Join(values, ", ")
	}
	schemas, names := schemasAndNames(tables)
	return fmt.Sprintf("SELECT %s, TABLE_NAME, COLUMN_NAME, %s FROM %s WHERE %[1]s IN (%[4]s) AND TABLE_NAME IN (%[5]s) ORDER BY ORDINAL_POSITION",
		schemaColumn, typeColumn, view, list(schemas), list(names))
}

// toColumns reads the rows of a columnsQuery.
func toColumns(rows [][]string, err error) ([]column, error) {
	columns := make([]column, 0, len(rows))
	for _, row := range rows {
		if len(row) != 4 {
			return nil, fmt.Errorf("a row of %d values came back for one of 4", len(row))
		}
		columns = append(columns, column{row[0], row[1], lineage.Column{Name: row[2], Type: row[3]}})
	}
	return columns, err
}

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// value returns a key of the connection's extra, which may have its old prefix.
func (l Login) value(key string) any {
	if value := l.Settings[key]; value != nil {
		return value
	}
	return l.Settings["extra__"+l.Type+"__"+key]
}

// setting is value as text.
func (l Login) setting(key string) string {
	if value := l.value(key); value != nil {
		return fmt.Sprint(value)
	}
	return ""
}
