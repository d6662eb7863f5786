// Package naming turns a connection's coordinates and a table or a URI into
// the dataset that Airflow's provider, Spark and dbt would name. It follows
// OpenLineage's naming specification and each database's rules for letter case.
// What cannot be named in full gives an error, never a made-up name.
package naming

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/sqllineage"
)

// Mask is what Airflow and the agent write in place of a secret.
const Mask = "***"

var (
	// ErrNotDatabase is a connection of a type whose tables have no known naming.
	ErrNotDatabase = errors.New("is of no database type that has a naming rule")
	// ErrTransient is a table or a stage that is no dataset outside its session.
	ErrTransient = errors.New("has no name outside its database")
)

// TableRef is a table's name as its database stores it. A MySQL-like database
// is the Schema. An empty part stands for the session's default.
type TableRef struct{ Database, Schema, Name string }

// Description is what a warehouse says of a table. For one that does not exist
// it has no columns, and names the place where it would be created.
type Description struct {
	TableRef
	Columns []lineage.Column
}

// Catalog describes the tables of one connection.
type Catalog interface {
	// Describe is told whether the script changes the table's definition.
	Describe(table TableRef, redefined bool) (Description, bool)
}

// Database is where a connection's SQL runs, with that session's defaults.
type Database struct {
	// Namespace is empty for a database that lives in memory.
	Namespace string
	// Catalog may be nil.
	Catalog Catalog

	connection       string
	system           *system
	database, schema string
	// schemaAssumed says that the server chooses the default schema.
	schemaAssumed bool
}

// IsDatabase reports whether DatabaseOf has a rule for a connection type.
func IsDatabase(connType string) bool {
	return systems[connType] != nil || connType == "jdbc" || connType == "gcpcloudsqldb"
}

// DatabaseOf locates a connection. To honour hook_params, lay their Coordinates
// over the connection's Extra, as Airflow does.
func DatabaseOf(conn lineage.Connection) (*Database, error) {
	d, err := locate(conn)
	if err != nil {
		return nil, fmt.Errorf("connection %q (%s) %w", conn.ID, conn.Type, err)
	}
	d.connection = conn.ID
	return d, nil
}

func locate(conn lineage.Connection) (*Database, error) {
	s := systems[conn.Type]
	switch {
	case conn.Type == "jdbc":
		return locateJDBC(conn)
	case conn.Type == "gcpcloudsqldb":
		s = systems[conn.Extra["database_type"]]
	case conn.Type == "postgres" && isTrue(conn.Extra["redshift"]):
		s = systems["redshift"]
	}
	if s == nil {
		return nil, ErrNotDatabase
	}
	if conn.ExtraEncrypted && s.needsExtra {
		return nil, errors.New("has its extra encrypted: set [core] fernet_key to Airflow's")
	}
	d := newDatabase(s)
	if s.locate == nil {
		return d, locateServer(d, conn)
	}
	return d, s.locate(d, conn)
}

func newDatabase(s *system) *Database {
	return &Database{system: s, schema: s.schema, schemaAssumed: !s.twoParts}
}

// System names the kind of database, such as "postgres" or "redshift".
func (d *Database) System() string { return d.system.name }

// Default returns the database of a table whose name has no such part.
func (d *Database) Default() string { return d.database }

// Dialect returns the dialect in which the database reads SQL.
func (d *Database) Dialect() *sqllineage.Dialect { return d.system.dialect }

// Use changes the default database, unless the name is empty.
func (d *Database) Use(database string) {
	switch {
	case database == "":
	case d.system.twoParts:
		d.UseSchema(database)
	case d.system.name == "postgres", d.system.name == "oracle", d.system.name == "athena":
		// These take the name as a parameter of the connection, not as SQL.
		d.database = database
	default:
		d.database = d.system.tables.setting(database)
	}
}

// UseSchema changes the default schema, unless the name is empty.
func (d *Database) UseSchema(schema string) {
	if schema != "" {
		d.schema, d.schemaAssumed = d.system.tables.setting(schema), false
	}
}

// options returns the defaults to parse with. The schema is left open where
// the catalog can tell which one the server would choose.
func (d *Database) options() sqllineage.Options {
	options := sqllineage.Options{Dialect: d.system.dialect, DefaultDatabase: d.database, DefaultSchema: d.schema}
	if d.Catalog != nil && d.schemaAssumed {
		options.DefaultSchema = ""
	}
	return options
}

// Table names a table that is written as in SQL, such as an operator's argument.
func (d *Database) Table(name string) (lineage.Dataset, error) {
	result := sqllineage.Analyze("SELECT 1 FROM "+name, d.options())
	if len(result.Inputs) != 1 {
		return lineage.Dataset{}, fmt.Errorf("%q is not the name of a table", name)
	}
	return d.dataset(result.Inputs[0], false)
}

// Stored names a table whose parts are spelled as the database stores them.
func (d *Database) Stored(ref TableRef) (lineage.Dataset, error) {
	return d.dataset(sqllineage.Table{
		Database: ref.Database, Schema: ref.Schema, Name: ref.Name, DatabaseQuoted: true, SchemaQuoted: true, NameQuoted: true,
	}, false)
}

func (d *Database) ref(t sqllineage.Table) TableRef {
	part := func(name string, quoted bool, byDefault string) string {
		if name == byDefault {
			return name
		}
		return d.system.tables.fold(name, quoted)
	}
	ref := TableRef{
		Database: cmp.Or(part(t.Database, t.DatabaseQuoted, d.database), d.database),
		Schema:   part(t.Schema, t.SchemaQuoted, d.schema),
		Name:     d.system.tables.fold(t.Name, t.NameQuoted),
	}
	if d.system.name == "athena" && ref.Database == "awsdatacatalog" {
		ref.Database = "AwsDataCatalog"
	}
	if d.system.name == "bigquery" {
		// A decorator picks a partition of the same table.
		ref.Name, _, _ = strings.Cut(ref.Name, "$")
	}
	return ref
}

func (d *Database) describe(t sqllineage.Table, redefined bool) Description {
	found := Description{TableRef: d.ref(t)}
	if d.Catalog != nil && t.Server == "" && t.Location == "" {
		if description, ok := d.Catalog.Describe(found.TableRef, redefined); ok {
			found = description
		}
	}
	if found.Schema == "" && found.Database == d.database {
		found.Schema = d.schema
	}
	found.Schema = cmp.Or(found.Schema, d.system.schema)
	return found
}

func (d *Database) dataset(t sqllineage.Table, redefined bool) (lineage.Dataset, error) {
	switch {
	case strings.HasPrefix(t.Location, "@"):
		return lineage.Dataset{}, fmt.Errorf("the stage %s %w", t, ErrTransient)
	case t.Location != "":
		id, err := Location(t.Location)
		return lineage.Dataset{DatasetID: id}, err
	case d.Namespace == "":
		return lineage.Dataset{}, fmt.Errorf("the in-memory table %s %w", t, ErrTransient)
	case t.Server != "":
		return lineage.Dataset{}, fmt.Errorf("%s is on a linked server, which no connection locates", t)
	}
	found := d.describe(t, redefined)
	name := found.Name
	switch {
	case found.Schema != "":
		name = found.Schema + "." + name
	case d.system.name != "spanner":
		return lineage.Dataset{}, fmt.Errorf("%s has no schema, and connection %q names no default one", t.Name, d.connection)
	}
	switch {
	case found.Database != "":
		name = found.Database + "." + name
	case d.system.name == "bigquery":
		return lineage.Dataset{}, fmt.Errorf("%s has no project: set `project` in the extra of connection %q", name, d.connection)
	}
	return lineage.Dataset{DatasetID: lineage.DatasetID{Namespace: d.Namespace, Name: name}, Schema: found.Columns}, nil
}
