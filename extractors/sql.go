package extractors

import (
	"cmp"
	"errors"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/naming"
	"github.com/ol-agent/ol-agent/sqllineage"
)

func init() {
	common := on("conn_id")
	define("SQLExecuteQueryOperator _SQLDecoratedOperator BranchSQLOperator SqlSensor SQLCheckOperator "+
		"SQLValueCheckOperator SQLThresholdCheckOperator SQLColumnCheckOperator SQLTableCheckOperator "+
		"PgVectorIngestOperator DuckDBExecuteQueryOperator YDBExecuteQueryOperator SQLToGoogleSheetsOperator",
		runs(common, "sql"))
	define("SQLIntervalCheckOperator", runs(common, "sql1", "sql2"))
	define("SQLInsertRowsOperator", alsoRuns(common, "preoperator", "postoperator"), writes(table(common, "schema", "table_name")))
	define("SQLBulkLoadOperator", alsoRuns(common, "preoperator", "postoperator"),
		reads(localFiles("tmp_file")), writes(table(common, "", "table")))
	define("GenericTransfer", queries(plain("source_conn_id"), "sql"), alsoRuns(plain("destination_conn_id"), "preoperator"),
		writes(table(plain("destination_conn_id"), "", "destination_table")))

	for classes, connField := range map[string]string{
		"ExasolOperator": "exasol_conn_id", "JdbcOperator": "jdbc_conn_id", "MsSqlOperator": "mssql_conn_id",
		"MySqlOperator": "mysql_conn_id", "OracleOperator": "oracle_conn_id", "PostgresOperator": "postgres_conn_id",
		"RedshiftSQLOperator": "redshift_conn_id", "SqliteOperator": "sqlite_conn_id", "TrinoOperator": "trino_conn_id",
		"TeradataOperator BteqOperator": "teradata_conn_id",
		"SnowflakeOperator SnowflakeSqlApiOperator SnowflakeNotebookOperator SnowflakeCheckOperator SnowflakeValueCheckOperator": "snowflake_conn_id",
	} {
		define(classes, runs(on(connField, "conn_id"), "sql"))
	}
	define("SnowflakeIntervalCheckOperator", runs(on("snowflake_conn_id", "conn_id"), "sql1", "sql2"))
	define("CopyFromExternalStageToSnowflakeOperator", writes(table(on("snowflake_conn_id"), "schema", "table")))
	define("SparkSqlOperator", runs(common, "sql"))
	define("HiveOperator", runs(on("hive_cli_conn_id").within("", "schema"), "hql"))

	databricks := on("databricks_conn_id", "conn_id").within("catalog", "schema")
	define("DatabricksSqlOperator DatabricksSqlSensor", runs(databricks, "sql"))
	define("DatabricksSQLStatementsOperator", runs(databricks, "statement"))
	define("DatabricksCopyIntoOperator DatabricksCopyIntoAssetOperator", reads(copySource), writes(copyTarget(databricks)))

	define("TrinoToMySqlOperator", queries(plain("trino_conn_id"), "sql"), writes(table(plain("mysql_conn_id"), "", "mysql_table")))
	define("HiveToMySqlOperator", queries(plain("hiveserver2_conn_id"), "sql"), writes(table(plain("mysql_conn_id"), "", "mysql_table")))
	define("MsSqlToHiveOperator", queries(plain("mssql_conn_id"), "sql"), writes(table(plain("hive_cli_conn_id"), "", "hive_table")))
	define("MySqlToHiveOperator", queries(plain("mysql_conn_id"), "sql"), writes(table(plain("hive_cli_conn_id"), "", "hive_table")))

	define("DbtCloudRunJobOperator DbtCloudJobRunSensor", step{"has no datasets of its own: the models are in dbt Cloud's artifacts", func(*try) {}})
}

// session finds the database on which an operator's SQL runs. It returns nil
// when the step has failed.
type session struct {
	doc  string
	open func(*try) *naming.Database
}

// plain is the session of the connection in the first of the fields that names one.
func plain(connFields ...string) session {
	return session{code(connFields[0]), func(t *try) *naming.Database { return t.database(t.connection(connFields...)) }}
}

// on is plain with the arguments hook_params and database of common-sql.
func on(connFields ...string) session {
	return session{code(connFields[0]), func(t *try) *naming.Database {
		conn := t.connection(connFields...)
		if params := t.optional("hook_params"); params.IsObject() && len(params.Raw) > len("{}") {
			values, _ := params.Value().(map[string]any)
			conn = naming.WithExtra(conn, naming.Coordinates(conn.Type, "", values))
		}
		database := t.optionalText("database")
		if database != "" && strings.HasPrefix(conn.Type, "duckdb") {
			// DuckDB's database is a file, and so decides the namespace.
			return t.database(naming.WithExtra(conn, map[string]string{"database": database}))
		}
		db := t.database(conn)
		if db != nil {
			db.Use(database)
		}
		return db
	}}
}

// within takes the default database and schema from fields, where they are set.
func (s session) within(databaseField, schemaField string) session {
	return session{s.doc, func(t *try) *naming.Database {
		database, schema := t.optionalText(databaseField), t.optionalText(schemaField)
		db := s.open(t)
		if db != nil {
			db.Use(database)
			db.UseSchema(schema)
		}
		return db
	}}
}

func (t *try) database(conn lineage.Connection) *naming.Database {
	if t.failed {
		return nil
	}
	db, err := naming.DatabaseOf(conn)
	if errors.Is(err, naming.ErrNoRegion) {
		aws, _ := t.env.Connection(cmp.Or(conn.Extra["aws_conn_id"], "aws_default"))
		conn = naming.WithExtra(conn, map[string]string{"region_name": aws.Extra["region_name"]})
		db, err = naming.DatabaseOf(conn)
	}
	switch {
	case errors.Is(err, naming.ErrNotDatabase):
		t.fail(lineage.SQLTables, conn.ID, "%v", err)
	case errors.Is(err, naming.ErrNoRegion):
		t.fail(lineage.UnknownConnection, conn.ID, "%v: set region_name in its extra", err)
	case err != nil:
		t.fail(lineage.UnknownConnection, conn.ID, "%v", err)
	default:
		db.Catalog = t.catalog(conn, db)
	}
	return db
}

// catalog returns the connection's catalog, unless the operator's arguments
// have led somewhere that it does not describe.
func (t *try) catalog(used lineage.Connection, db *naming.Database) naming.Catalog {
	catalog := t.env.Catalog(used.ID)
	if catalog == nil {
		return nil
	}
	defined, _ := t.env.Connection(used.ID)
	own, err := naming.DatabaseOf(naming.WithExtra(defined, map[string]string{"region_name": used.Extra["region_name"]}))
	path := used.Extra["search_path"]
	if err != nil || own.Namespace != db.Namespace || path != defined.Extra["search_path"] && strings.Contains(path, ",") {
		return nil
	}
	return catalog
}

// joinSQL makes one script of values that hold SQL or lists of it.
func joinSQL(values ...gjson.Result) string {
	var statements []string
	for _, value := range values {
		for _, statement := range value.Array() {
			if statement.Str != "" {
				statements = append(statements, statement.Str)
			}
		}
	}
	// The first line break ends a comment that a statement may end in.
	return strings.Join(statements, "\n;\n")
}

func (t *try) sql(read func(string) gjson.Result, fields []string) string {
	values := make([]gjson.Result, len(fields))
	for i, field := range fields {
		values[i] = read(field)
	}
	return joinSQL(values...)
}

// execute adds the lineage of SQL. Its text is reported even without a database.
func (t *try) execute(s session, sql string, analyze func(*naming.Database, string) naming.Script) {
	if t.failed || sql == "" {
		return
	}
	dialect := sqllineage.Generic
	if db := s.open(t); db != nil && !t.failed {
		dialect = db.Dialect()
		script := analyze(db, sql)
		t.read(script.Inputs)
		t.write(script.Outputs)
		t.selected = script.Selected
		t.found.Problems = append(t.found.Problems, script.Problems...)
		t.found.Notes = append(t.found.Notes, script.Notes...)
		t.found.Dialect = cmp.Or(t.found.Dialect, dialect.Name())
	}
	if t.found.SQL != "" {
		t.found.SQL += ";\n"
	}
	t.found.SQL += naming.Statements(sql, dialect)
}

func runs(s session, fields ...string) step {
	return step{"runs " + code(fields...) + " on " + s.doc, func(t *try) {
		t.execute(s, t.sql(t.value, fields), (*naming.Database).Script)
	}}
}

// alsoRuns is runs for statements that may be absent.
func alsoRuns(s session, fields ...string) step {
	return step{"runs " + code(fields...), func(t *try) {
		t.execute(s, t.sql(t.optional, fields), (*naming.Database).Script)
	}}
}

// queries is runs for a query whose result goes somewhere else.
func queries(s session, field string) step {
	return step{"queries " + code(field) + " on " + s.doc, func(t *try) {
		t.execute(s, joinSQL(t.value(field)), (*naming.Database).Query)
	}}
}

// table is the table in a field, whose schema may be in another.
func table(s session, schemaField, nameField string) side {
	return side{code(nameField) + " on " + s.doc, func(t *try) []lineage.Dataset {
		name := t.name(nameField)
		if schema := t.optionalText(schemaField); schema != "" {
			name = schema + "." + name
		}
		db := s.open(t)
		if t.failed {
			return nil
		}
		dataset, err := db.Table(name)
		t.check(nameField, err)
		return []lineage.Dataset{dataset}
	}}
}

// copySource keeps a scheme such as s3a, as Databricks' provider does.
var copySource = side{code("file_location"), func(t *try) []lineage.Dataset {
	location := t.name("file_location")
	if scheme, host, path := naming.SplitURL(location); host != "" {
		return datasets(naming.Object(scheme, host, strings.Trim(path, "/")))
	}
	t.fail(lineage.NotStored, "file_location", "the location %s is inside the workspace, and names no bucket", location)
	return nil
}}

func copyTarget(s session) side {
	target := table(s, "", "table_name")
	return side{target.doc + ", if it has all three parts", func(t *try) []lineage.Dataset {
		if strings.Count(t.name("table_name"), ".") < 2 {
			t.value("catalog")
		}
		return target.find(t)
	}}
}
