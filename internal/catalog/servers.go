package catalog

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	mssql "github.com/microsoft/go-mssqldb"

	"github.com/ol-agent/ol-agent/naming"
)

const (
	// idleLogin is how long a login is kept without use.
	idleLogin = time.Minute
	// clientName is what warehouses see the agent as.
	clientName = "ol-agent"
)

// server is a warehouse with a driver for database/sql, and one login to each
// of its databases that is in use.
type server struct {
	connector func(database string) (driver.Connector, error)
	databases map[string]*sql.DB
}

func (s *server) query(ctx context.Context, database, query string, args ...any) (found [][]string, err error) {
	if s.databases[database] == nil {
		connector, err := s.connector(database)
		if err != nil {
			return nil, err
		}
		if s.databases == nil {
			s.databases = map[string]*sql.DB{}
		}
		s.databases[database] = sql.OpenDB(connector)
		s.databases[database].SetConnMaxIdleTime(idleLogin)
	}
	rows, err := s.databases[database].QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	for err == nil && rows.Next() {
		row, into := make([]string, len(names)), make([]any, len(names))
		for i := range row {
			into[i] = &row[i]
		}
		err = rows.Scan(into...)
		found = append(found, row)
	}
	return found, cmp.Or(err, rows.Err())
}

// list runs a query of one column.
func (s *server) list(ctx context.Context, database, query string, args ...any) (values []string, err error) {
	rows, err := s.query(ctx, database, query, args...)
	for _, row := range rows {
		values = append(values, row[0])
	}
	return values, err
}

// queryColumns runs a columnsQuery. marker returns the nth parameter's marker.
func (s *server) queryColumns(ctx context.Context, database, view, schemaColumn, typeColumn string, tables []naming.TableRef, marker func(n string) string) ([]column, error) {
	var args []any
	query := columnsQuery(view, schemaColumn, typeColumn, tables, func(value string) string {
		args = append(args, value)
		return marker(strconv.Itoa(len(args)))
	})
	return toColumns(s.query(ctx, database, query, args...))
}

func (s *server) close() {
	for _, db := range s.databases {
		db.Close()
	}
}

// noSearchPath is part of a reader whose default schema the connection gives.
type noSearchPath struct{}

func (noSearchPath) searchPath(context.Context, string) ([]string, error) { return nil, nil }

type mySQL struct {
	server
	noSearchPath
}

func openMySQL(l logins) (_ reader, err error) {
	config := mysql.NewConfig()
	config.User, config.Passwd, config.Net, config.Logger = l.agent.User, l.agent.Password, "tcp", &mysql.NopLogger{}
	if config.Addr, err = naming.Authority(l.agent.Connection, 3306); err != nil {
		return nil, fmt.Errorf("connection %q %w", l.agent.ID, err)
	}
	files, _ := l.agent.value("ssl").(map[string]any)
	authority, _ := files["ca"].(string)
	switch mode := strings.ToUpper(l.agent.setting("ssl_mode")); {
	case authority != "", strings.HasPrefix(mode, "VERIFY"):
		config.TLS = &tls.Config{}
		config.TLS.RootCAs, err = readAuthorities(authority)
	case mode == "REQUIRED":
		config.TLSConfig = "skip-verify"
	case mode != "DISABLED":
		config.TLSConfig = "preferred"
	}
	return &mySQL{server: server{connector: func(string) (driver.Connector, error) { return mysql.NewConnector(config) }}}, err
}

func (m *mySQL) columns(ctx context.Context, _ string, tables []naming.TableRef) ([]column, error) {
	return m.queryColumns(ctx, "", "information_schema.COLUMNS", "TABLE_SCHEMA", "COLUMN_TYPE", tables, func(string) string { return "?" })
}

type sqlServer struct {
	server
	taskUser string
}

func openSQLServer(l logins) (reader, error) {
	authority, err := naming.Authority(l.agent.Connection, 1433)
	if err != nil {
		return nil, fmt.Errorf("connection %q %w", l.agent.ID, err)
	}
	return &sqlServer{taskUser: l.task.User, server: server{connector: func(database string) (driver.Connector, error) {
		options := url.Values{"database": {database}, "app name": {clientName}}
		if l.agent.setting("encryption") == "require" {
			options.Set("encrypt", "true")
		}
		address := url.URL{Scheme: "sqlserver", User: url.UserPassword(l.agent.User, l.agent.Password), Host: authority, RawQuery: options.Encode()}
		return mssql.NewConnector(address.String())
	}}}, nil
}

func (s *sqlServer) searchPath(ctx context.Context, database string) ([]string, error) {
	// A login sees other users only with VIEW DEFINITION.
	path, err := s.list(ctx, database, `SELECT COALESCE(
		(SELECT TOP 1 default_schema_name FROM sys.database_principals WHERE sid = SUSER_SID(@p1) OR name = @p1),
		SCHEMA_NAME(), 'dbo')`, s.taskUser)
	return append(path, "dbo"), err
}

func (s *sqlServer) columns(ctx context.Context, database string, tables []naming.TableRef) ([]column, error) {
	return s.queryColumns(ctx, database, "INFORMATION_SCHEMA.COLUMNS", "TABLE_SCHEMA", "DATA_TYPE", tables, func(n string) string { return "@p" + n })
}
