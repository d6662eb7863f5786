package catalog

import (
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/ol-agent/ol-agent/naming"
)

func postgresServer(login Login, port int, sslMode string) (server, error) {
	authority, err := naming.Authority(login.Connection, port)
	if err != nil {
		return server{}, fmt.Errorf("connection %q %w", login.ID, err)
	}
	options := url.Values{"application_name": {clientName}, "sslmode": {sslMode}}
	for _, key := range []string{"sslmode", "sslrootcert", "sslcert", "sslkey"} {
		if value := login.setting(key); value != "" {
			options.Set(key, value)
		}
	}
	return server{connector: func(database string) (driver.Connector, error) {
		address := url.URL{Scheme: "postgres", User: url.User(login.User), Host: authority, RawQuery: options.Encode()}
		config, err := pgx.ParseConfig(address.String())
		if err != nil {
			return nil, err
		}
		// Set here, so that nothing meant for Airflow's database is taken from PG* variables.
		config.Database, config.Password = database, login.Password
		config.RuntimeParams = map[string]string{"application_name": clientName}
		// Poolers do not keep prepared statements.
		config.DefaultQueryExecMode = pgx.QueryExecModeExec
		return stdlib.GetConnector(*config), nil
	}}, nil
}

type postgres struct {
	server
	task Login
}

func openPostgres(l logins) (reader, error) {
	s, err := postgresServer(l.agent, 5432, "prefer")
	return &postgres{s, l.task}, err
}

// searchPathQuery works out the search path of the task's role ($1), which
// need not be the agent's, unless the task's connection sets one ($2).
const searchPathQuery = `
WITH role AS (SELECT oid, rolname FROM pg_catalog.pg_roles WHERE rolname = coalesce(nullif($1::text, ''), current_user)),
setting AS (SELECT coalesce(
	nullif($2::text, ''),
	(SELECT substr(config, length('search_path=') + 1)
		FROM pg_catalog.pg_db_role_setting, unnest(setconfig) AS config
		WHERE config LIKE 'search\_path=%' AND setrole IN (0, (SELECT oid FROM role))
			AND setdatabase IN (0, (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database()))
		ORDER BY setrole DESC, setdatabase DESC LIMIT 1),
	(SELECT CASE WHEN source IN ('user', 'database user') THEN boot_val ELSE setting END
		FROM pg_catalog.pg_settings WHERE name = 'search_path')) AS path)
SELECT nspname::text
FROM role, setting, unnest(string_to_array(path, ',')) WITH ORDINALITY AS entry(name, position), pg_catalog.pg_namespace AS n
WHERE nspname = CASE
		WHEN btrim(name, ' "') = '$user' THEN rolname::text
		WHEN name LIKE '%"%' THEN btrim(btrim(name), '"')
		ELSE lower(btrim(name)) END
	AND has_schema_privilege(role.oid, n.oid, 'USAGE')
ORDER BY position`

func (p *postgres) searchPath(ctx context.Context, database string) ([]string, error) {
	path, err := p.list(ctx, cmp.Or(database, p.task.User), searchPathQuery, p.task.User, p.task.Extra["search_path"])
	return append(path, "pg_catalog"), err
}

// postgresColumns reads pg_catalog, which needs no grant and, unlike the
// information schema, has materialized views. Types are its udt_name.
const postgresColumns = `
SELECT nspname::text, relname::text, attname::text, coalesce(base.typname, t.typname)::text
FROM pg_catalog.pg_class AS c
JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_attribute AS a ON a.attrelid = c.oid
JOIN pg_catalog.pg_type AS t ON t.oid = a.atttypid
LEFT JOIN pg_catalog.pg_type AS base ON base.oid = t.typbasetype
WHERE nspname = ANY ($1::name[]) AND relname = ANY ($2::name[])
	AND relkind IN ('r', 'p', 'v', 'm', 'f') AND attnum > 0 AND NOT attisdropped
ORDER BY attnum`

func (p *postgres) columns(ctx context.Context, database string, tables []naming.TableRef) ([]column, error) {
	schemas, names := schemasAndNames(tables)
	// With no database, libpq takes the one that is named after the user.
	return toColumns(p.query(ctx, cmp.Or(database, p.task.User), postgresColumns, schemas, names))
}

// redshift describes every database from the connection's own.
type redshift struct {
	server
	database string
}

func openRedshift(l logins) (reader, error) {
	s, err := postgresServer(l.agent, 5439, "require")
	return &redshift{s, cmp.Or(l.agent.Schema, l.task.Schema, "dev")}, err
}

func (r *redshift) searchPath(ctx context.Context, _ string) ([]string, error) {
	path, err := r.list(ctx, r.database, "SELECT coalesce(current_schema(), 'public')")
	return append(path, "public"), err
}

func (r *redshift) columns(ctx context.Context, database string, tables []naming.TableRef) ([]column, error) {
	// Redshift also takes a backslash as an escape.
	name := strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(cmp.Or(database, r.database))
	view := "(SELECT * FROM svv_all_columns WHERE database_name = '" + name + "') AS c"
	return r.queryColumns(ctx, r.database, view, "schema_name", "data_type", tables, func(n string) string { return "$" + n })
}
