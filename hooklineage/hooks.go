package hooklineage

import (
	"slices"
	"strings"

	"github.com/ol-agent/ol-agent/naming"
)

// hook is a hook class that logs its statements.
type hook struct {
	// module is below airflow.providers.
	module, class string
	// types are those of the connections that it opens. The first is its own.
	types       []string
	defaultConn string
}

var hooks = []hook{
	{"amazon.aws.hooks.athena_sql", "AthenaSQLHook", []string{"athena"}, "athena_default"},
	{"amazon.aws.hooks.redshift_sql", "RedshiftSQLHook", []string{"redshift", "postgres"}, "redshift_default"},
	{"databricks.hooks.databricks_sql", "DatabricksSqlHook", []string{"databricks"}, "databricks_default"},
	{"duckdb.hooks.duckdb", "DuckDBHook", []string{"duckdb"}, "duckdb_default"},
	{"google.cloud.hooks.bigquery", "BigQueryHook", []string{"gcpbigquery", "google_cloud_platform"}, "google_cloud_default"},
	{"jdbc.hooks.jdbc", "JdbcHook", []string{"jdbc"}, "jdbc_default"},
	{"microsoft.mssql.hooks.mssql", "MsSqlHook", []string{"mssql"}, "mssql_default"},
	{"mysql.hooks.mysql", "MySqlHook", []string{"mysql"}, "mysql_default"},
	{"oracle.hooks.oracle", "OracleHook", []string{"oracle"}, "oracle_default"},
	{"pgvector.hooks.pgvector", "PgVectorHook", []string{"pgvector", "postgres"}, "postgres_default"},
	{"postgres.hooks.postgres", "PostgresHook", []string{"postgres", "postgresql", "pgvector", "redshift"}, "postgres_default"},
	{"presto.hooks.presto", "PrestoHook", []string{"presto"}, "presto_default"},
	{"snowflake.hooks.snowflake", "SnowflakeHook", []string{"snowflake"}, "snowflake_default"},
	{"sqlite.hooks.sqlite", "SqliteHook", []string{"sqlite"}, "sqlite_default"},
	{"teradata.hooks.teradata", "TeradataHook", []string{"teradata"}, "teradata_default"},
	{"trino.hooks.trino", "TrinoHook", []string{"trino"}, "trino_default"},
}

func (h *hook) path() string { return "airflow.providers." + h.module + "." + h.class }

func shortName(classPath string) string { return classPath[strings.LastIndexByte(classPath, '.')+1:] }

// hookNamed gives only the class for one that is not listed, such as a user's subclass.
func hookNamed(classPath string) hook {
	class := shortName(classPath)
	if i := slices.IndexFunc(hooks, func(h hook) bool { return h.class == class }); i >= 0 {
		return hooks[i]
	}
	return hook{class: class}
}

func (h *hook) opens(connType string) bool {
	if h.types == nil {
		return naming.IsDatabase(connType)
	}
	return slices.Contains(h.types, connType)
}

// ClassFor returns the class path of the hook that belongs to a type of connection.
func ClassFor(connType string) string {
	if i := slices.IndexFunc(hooks, func(h hook) bool { return h.types[0] == connType }); i >= 0 {
		return hooks[i].path()
	}
	return ""
}
