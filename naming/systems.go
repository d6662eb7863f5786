package naming

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"path"
	"strconv"
	"strings"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/sqllineage"
)

// letterCase is how a database stores a name.
type letterCase uint8

const (
	asWritten     letterCase = iota
	lowerUnquoted            // quoted names are kept
	upperUnquoted
	alwaysLower
)

func (c letterCase) fold(name string, quoted bool) string {
	switch {
	case c == alwaysLower, c == lowerUnquoted && !quoted:
		return strings.ToLower(name)
	case c == upperUnquoted && !quoted:
		return strings.ToUpper(name)
	}
	return name
}

// setting folds a name that a connection gives, where quotes count as in SQL.
func (c letterCase) setting(name string) string {
	bare := strings.Trim(name, `"`)
	return c.fold(bare, bare != name)
}

// system is the naming of one kind of database.
type system struct {
	name    string
	dialect *sqllineage.Dialect
	// twoParts marks names of the form database.table. As in sqllineage, such a
	// database is kept where others keep the schema.
	twoParts bool
	// schema is the default schema of a connection that names none.
	schema          string
	tables, columns letterCase
	port            int
	// needsExtra says that a part of every name comes from the connection's extra.
	needsExtra bool
	// locate sets the namespace and the defaults. If it is nil, the namespace is
	// name://host:port and the connection's schema field holds the database.
	locate func(*Database, lineage.Connection) error
}

// systems holds each system under its name and its Airflow connection types.
var systems = map[string]*system{}

func init() {
	add := func(s system, dialect string, connTypes ...string) {
		var err error
		if s.dialect, err = sqllineage.DialectNamed(dialect); err != nil {
			panic(err)
		}
		for _, connType := range append(connTypes, s.name) {
			systems[connType] = &s
		}
	}
	add(system{name: "athena", schema: "default", tables: alwaysLower, columns: alwaysLower, needsExtra: true, locate: locateAthena}, "athena")
	add(system{name: "bigquery", locate: locateBigQuery}, "bigquery", "gcpbigquery", "google_cloud_platform")
	add(system{name: "clickhouse", twoParts: true, schema: "default", port: 8123}, "clickhouse")
	add(system{name: "databricks", schema: "default", tables: alwaysLower, locate: locateDatabricks}, "databricks")
	add(system{name: "duckdb", schema: "main", needsExtra: true, locate: locateDuckDB}, "duckdb", "duckdb_aws", "duckdb_azure")
	add(system{name: "hive", twoParts: true, schema: "default", tables: alwaysLower, columns: alwaysLower, port: 10000}, "hive", "hive_cli", "hiveserver2")
	add(system{name: "mssql", schema: "dbo", port: 1433}, "mssql", "sqlserver")
	add(system{name: "mysql", twoParts: true, port: 3306}, "mysql", "mariadb")
	add(system{name: "oracle", tables: upperUnquoted, columns: upperUnquoted, port: 1521, needsExtra: true, locate: locateOracle}, "oracle")
	add(system{name: "postgres", schema: "public", tables: lowerUnquoted, columns: lowerUnquoted, port: 5432, locate: locatePostgres}, "postgres", "postgresql", "pgvector")
	add(system{name: "presto", tables: alwaysLower, columns: alwaysLower, port: 8080, needsExtra: true, locate: locateTrino}, "trino")
	add(system{name: "redshift", schema: "public", tables: alwaysLower, columns: alwaysLower, port: 5439, locate: locateRedshift}, "redshift")
	add(system{name: "snowflake", schema: "PUBLIC", tables: upperUnquoted, columns: upperUnquoted, needsExtra: true, locate: locateSnowflake}, "snowflake")
	add(system{name: "spanner", needsExtra: true, locate: locateSpanner}, "spanner", "gcpspanner")
	add(system{name: "spark", twoParts: true, schema: "default", tables: alwaysLower}, "spark", "spark_sql")
	add(system{name: "sqlite", twoParts: true, schema: "main", locate: locateSQLite}, "sqlite")
	add(system{name: "teradata", twoParts: true, port: 1025, locate: locateTeradata}, "teradata")
	add(system{name: "trino", tables: alwaysLower, columns: alwaysLower, port: 8080, needsExtra: true, locate: locateTrino}, "trino")
}

// ErrNoRegion says that a name needs an AWS region, which DatabaseOf takes from
// the extra region_name.
var ErrNoRegion = errors.New("names no AWS region")

var errNoHost = errors.New("names no host")

// Authority returns a connection's host and port. Without a port of its own or
// a default one, it returns the host alone.
func Authority(conn lineage.Connection, defaultPort int) (string, error) {
	host, port := splitHost(conn.Host)
	if host == "" {
		return "", errNoHost
	}
	if port = cmp.Or(conn.Port, port, defaultPort); port == 0 {
		return host, nil
	}
	return net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(port)), nil
}

// PublicHost returns a connection's host field without the login and the
// parameters that a URL there may hold.
func PublicHost(field string) string {
	field, _, _ = strings.Cut(field, ";")
	field, _, _ = strings.Cut(field, "?")
	at := strings.LastIndexByte(field, '@')
	if scheme, _, isURL := strings.Cut(field[:max(at, 0)], "://"); isURL {
		return scheme + "://" + field[at+1:]
	}
	return field[at+1:]
}

// splitHost reads a host field, into which people also paste whole URLs.
func splitHost(field string) (host string, port int) {
	host = strings.TrimSpace(field)
	if strings.Contains(host, "://") {
		host = splitURI(host).host()
	} else if !strings.HasPrefix(host, "/") {
		host, _, _ = strings.Cut(host, "/")
	}
	if name, digits, err := net.SplitHostPort(host); err == nil {
		host = name
		port, _ = strconv.Atoi(digits)
	}
	return strings.ToLower(host), port
}

func locateServer(d *Database, conn lineage.Connection) error {
	authority, err := Authority(conn, d.system.port)
	d.Namespace = d.system.name + "://" + authority
	d.Use(cmp.Or(conn.Extra["database"], conn.Extra["schema"], conn.Schema))
	return err
}

func locatePostgres(d *Database, conn lineage.Connection) error {
	err := locateServer(d, conn)
	d.database = cmp.Or(conn.Extra["database"], conn.Schema)
	if schemas := conn.Extra["search_path"]; schemas != "" {
		// Without the catalog, a schema of the user's own is taken not to exist.
		for schema := range strings.SplitSeq(schemas, ",") {
			if !strings.Contains(schema, "$user") {
				d.UseSchema(strings.TrimSpace(schema))
				d.schemaAssumed = schema != schemas
				break
			}
		}
	}
	return err
}

func locateRedshift(d *Database, conn lineage.Connection) error {
	host, port := splitHost(conn.Host)
	labels := strings.Split(host, ".")
	var cluster, region string
	if strings.HasSuffix(host, "amazonaws.com") && len(labels) == 6 || strings.HasSuffix(host, "amazonaws.com.cn") && len(labels) == 7 {
		cluster, region = labels[0], labels[2]
	}
	if conn.Type != "redshift" {
		cluster = cmp.Or(conn.Extra["cluster-identifier"], labels[0])
	} else if isTrue(conn.Extra["iam"]) {
		cluster = cmp.Or(conn.Extra["cluster_identifier"], cluster)
	}
	if cluster != "" {
		if region = cmp.Or(region, conn.Extra["region"], conn.Extra["region_name"]); region == "" {
			return ErrNoRegion
		}
		host = cluster + "." + region
	}
	if host == "" {
		return errNoHost
	}
	d.Namespace = fmt.Sprintf("redshift://%s:%d", host, cmp.Or(conn.Port, port, d.system.port))
	d.Use(cmp.Or(conn.Extra["database"], conn.Schema))
	return nil
}

func locateOracle(d *Database, conn lineage.Connection) error {
	err := locateServer(d, conn)
	service := conn.Extra["service_name"]
	d.database = cmp.Or(service, conn.Extra["sid"])
	if service != "" && conn.Schema != "" {
		d.UseSchema(conn.Schema)
	} else {
		d.UseSchema(conn.Extra["user"])
	}
	return err
}

func locateTeradata(d *Database, conn lineage.Connection) error {
	err := locateServer(d, conn)
	d.schema = cmp.Or(d.schema, conn.Extra["user"])
	return err
}

func locateTrino(d *Database, conn lineage.Connection) error {
	err := locateServer(d, conn)
	d.Use(cmp.Or(conn.Extra["catalog"], "hive"))
	d.UseSchema(conn.Schema)
	return err
}

func locateAthena(d *Database, conn lineage.Connection) error {
	region := conn.Extra["region_name"]
	if region == "" {
		return ErrNoRegion
	}
	d.Namespace = "awsathena://athena." + region + "." + cmp.Or(conn.Extra["aws_domain"], "amazonaws.com")
	d.database = cmp.Or(conn.Extra["catalog"], "AwsDataCatalog")
	d.UseSchema(conn.Schema)
	return nil
}

// Project returns the Google Cloud project of a connection, or "" if that is
// left to the worker's own credentials.
func Project(conn lineage.Connection) string {
	return cmp.Or(conn.Extra["project"], conn.Extra["key_project"])
}

func locateBigQuery(d *Database, conn lineage.Connection) error {
	d.Namespace, d.database = "bigquery", Project(conn)
	return nil
}

func locateSpanner(d *Database, conn lineage.Connection) error {
	project, instance := cmp.Or(conn.Extra["project_id"], Project(conn)), conn.Extra["instance_id"]
	if project == "" || instance == "" {
		return errors.New("names no project_id or no instance_id")
	}
	d.Namespace, d.database = "spanner://"+project+"/"+instance, conn.Extra["database_id"]
	return nil
}

func locateDatabricks(d *Database, conn lineage.Connection) error {
	host, _ := splitHost(cmp.Or(conn.Extra["host"], conn.Host))
	if host == "" {
		return errNoHost
	}
	d.Namespace = "databricks://" + host
	d.Use(conn.Extra["catalog"])
	d.UseSchema(conn.Extra["schema"])
	return nil
}

func locateSnowflake(d *Database, conn lineage.Connection) error {
	account := conn.Extra["account"]
	if account == "" {
		return errors.New("names no account")
	}
	if region := conn.Extra["region"]; region != "" {
		account += "." + region
	}
	d.Namespace = "snowflake://" + snowflakeAccount(strings.ToLower(account))
	d.Use(conn.Extra["database"])
	d.UseSchema(cmp.Or(conn.Extra["schema"], conn.Schema))
	return nil
}

// snowflakeAccount completes an account locator with the region and the cloud,
// exactly as the provider and dbt do. An organization-account name is kept.
func snowflakeAccount(account string) string {
	if !strings.ContainsAny(account, "-_") {
		return account + ".us-west-1.aws"
	}
	if labels := strings.Split(account, "."); len(labels) > 1 {
		return strings.Join(append(labels, "aws")[:3], ".")
	}
	for _, cloud := range []string{"aws", "gcp", "azure"} {
		if parts := strings.Split(account, cloud); len(parts) > 1 {
			region := strings.ReplaceAll(strings.Trim(parts[1], "-_"), "_", "-")
			if region == "" {
				break
			}
			return strings.Trim(parts[0], "-_") + "." + region + "." + cloud
		}
	}
	return account
}

// locateDuckDB leaves an in-memory database without a namespace.
func locateDuckDB(d *Database, conn lineage.Connection) error {
	file, _, _ := strings.Cut(cmp.Or(conn.Extra["database"], conn.Host), "?")
	d.Namespace = ""
	if file != "" && !strings.HasPrefix(file, ":memory:") {
		name := path.Base(strings.TrimPrefix(file, "md:"))
		d.Namespace, d.database = "duckdb://"+file, strings.TrimSuffix(name, path.Ext(name))
	}
	return nil
}

func locateSQLite(d *Database, conn lineage.Connection) error {
	file, _, _ := strings.Cut(strings.TrimPrefix(conn.Host, "file:"), "?")
	if file != "" && file != ":memory:" {
		d.Namespace = "sqlite://" + file
	}
	return nil
}

// locateJDBC follows the provider in keeping the URL's own scheme and port.
func locateJDBC(conn lineage.Connection) (*Database, error) {
	scheme, _, _ := strings.Cut(conn.Extra["sqlalchemy_scheme"], "+")
	var authority, database string
	var err error
	if url, isURL := strings.CutPrefix(conn.Host, "jdbc:"); isURL {
		driver, _, _ := strings.Cut(url, ":")
		scheme = cmp.Or(scheme, strings.ToLower(driver))
		_, server, _ := strings.Cut(url, "//")
		server, properties, _ := strings.Cut(server, ";")
		parts := splitURI("jdbc://" + server)
		authority, database = parts.host(), cmp.Or(parts.key(), submatch(jdbcDatabase, properties))
	} else {
		authority, err = Authority(conn, 0)
	}
	if scheme == "" || authority == "" || err != nil {
		return nil, errors.New("names no JDBC driver or no host")
	}
	if scheme == "postgresql" {
		scheme = "postgres"
	}
	d := newDatabase(cmp.Or(systems[scheme], &system{name: scheme}))
	d.Namespace = scheme + "://" + authority
	d.Use(cmp.Or(conn.Schema, database))
	return d, nil
}
