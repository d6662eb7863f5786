package airflow

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite" // registers the driver
)

const connectTimeout = 10 * time.Second

// SQLAlchemy lets a password hold '/', '?' and '#' unescaped, which net/url does not.
var urlPattern = regexp.MustCompile(
	`^(\w+)(?:\+\w+)?://(?:([^:/]*)(?::([^@]*))?@)?(\[[^/?]+\]|[^/:?@]*)(?::(\d*))?(?:/([^?]*))?(?:\?(.*))?$`)

// address is a SQLAlchemy URL, taken apart.
type address struct {
	backend, user, password, host, port, database string
	options                                       url.Values
}

func parseAddress(text string) (address, error) {
	parts := urlPattern.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return address{}, errors.New("it is not of the form postgresql://user:password@host:port/database")
	}
	options, err := url.ParseQuery(parts[7])
	if err != nil {
		return address{}, errors.New("the options after '?' are malformed")
	}
	return address{
		backend: strings.ToLower(parts[1]), user: unescape(parts[2]), password: unescape(parts[3]),
		host: strings.Trim(parts[4], "[]"), port: parts[5], database: parts[6], options: options,
	}, nil
}

// Python leaves a stray '%' as it is.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// Password returns the password of a SQLAlchemy URL, for masking.
func Password(databaseURL string) string {
	a, _ := parseAddress(databaseURL)
	return cmp.Or(a.password, a.options.Get("password"))
}

// String names the database without its credentials.
func (a address) String() string {
	if a.backend == "sqlite" {
		return a.database
	}
	return fmt.Sprintf("%s at %s", a.database, strings.TrimSuffix(net.JoinHostPort(a.host, a.port), ":"))
}

func (a address) open() (*sql.DB, dialect, error) {
	switch a.backend {
	case "postgresql", "postgres":
		db, err := a.openPostgres()
		return db, postgresDialect, err
	case "mysql":
		db, err := a.openMySQL()
		return db, mysqlDialect, err
	case "sqlite":
		db, err := a.openSQLite()
		return db, sqliteDialect, err
	}
	return nil, 0, fmt.Errorf("%q is not postgresql, mysql or sqlite", a.backend)
}

// The server would refuse the options that only Python's drivers know.
var postgresOptions = []string{
	"host", "port", "user", "password", "dbname", "passfile", "service", "options", "connect_timeout",
	"sslmode", "sslcert", "sslkey", "sslrootcert", "sslpassword", "sslsni", "sslnegotiation",
	"target_session_attrs", "channel_binding", "krbsrvname",
}

func (a address) openPostgres() (*sql.DB, error) {
	settings := map[string]string{
		"user": a.user, "password": a.password, "host": a.host, "port": a.port, "dbname": unescape(a.database),
		"application_name": "ol-agent", "connect_timeout": fmt.Sprint(connectTimeout.Seconds()),
	}
	for _, name := range postgresOptions {
		if a.options.Has(name) {
			settings[name] = strings.Join(a.options[name], ",")
		}
	}
	// SQLAlchemy spells failover as ?host=a:5432&host=b:5432.
	var hosts, ports []string
	for _, entry := range a.options["host"] {
		if host, port, err := net.SplitHostPort(entry); err == nil {
			hosts, ports = append(hosts, host), append(ports, port)
		}
	}
	if len(hosts) > 0 {
		settings["host"], settings["port"] = strings.Join(hosts, ","), strings.Join(ports, ",")
	}
	var dsn strings.Builder
	quote := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	for name, value := range settings {
		if value != "" {
			fmt.Fprintf(&dsn, "%s='%s' ", name, quote.Replace(value))
		}
	}
	config, err := pgx.ParseConfig(dsn.String())
	if err != nil {
		// The outer error quotes the settings.
		return nil, cmp.Or(errors.Unwrap(err), errors.New("PostgreSQL does not accept its options"))
	}
	// Named prepared statements do not survive PgBouncer's transaction mode.
	config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	return stdlib.OpenDB(*config), nil
}

func (a address) openMySQL() (*sql.DB, error) {
	config := mysql.NewConfig()
	config.User, config.Passwd, config.DBName = a.user, a.password, unescape(a.database)
	config.Net, config.Addr = "tcp", net.JoinHostPort(cmp.Or(a.host, "localhost"), cmp.Or(a.port, "3306"))
	if socket := a.options.Get("unix_socket"); socket != "" {
		config.Net, config.Addr = "unix", socket
	}
	config.Params = map[string]string{"time_zone": "'+00:00'"}
	config.ParseTime, config.InterpolateParams, config.Timeout = true, true, connectTimeout
	config.Logger = &mysql.NopLogger{}
	if err := a.secureMySQL(config); err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

func (a address) secureMySQL(config *mysql.Config) error {
	mode, authority := strings.ToUpper(a.options.Get("ssl_mode")), a.options.Get("ssl_ca")
	if mode == "" && authority != "" {
		mode = "VERIFY_CA"
	}
	settings := &tls.Config{ServerName: a.host, InsecureSkipVerify: mode != "VERIFY_IDENTITY"}
	if authority != "" {
		pem, err := os.ReadFile(authority)
		if err != nil {
			return err
		}
		settings.RootCAs = x509.NewCertPool()
		settings.RootCAs.AppendCertsFromPEM(pem)
	}
	if certificate := a.options.Get("ssl_cert"); certificate != "" {
		pair, err := tls.LoadX509KeyPair(certificate, a.options.Get("ssl_key"))
		if err != nil {
			return err
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	switch mode {
	case "DISABLED":
		return nil
	case "", "PREFERRED":
		config.AllowFallbackToPlaintext = true
	case "VERIFY_CA":
		settings.VerifyConnection = func(state tls.ConnectionState) error {
			chain := x509.VerifyOptions{Roots: settings.RootCAs, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				chain.Intermediates.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(chain)
			return err
		}
	case "REQUIRED", "VERIFY_IDENTITY":
	default:
		return fmt.Errorf("ssl_mode %q is not one of MySQL's", mode)
	}
	config.TLS = settings
	return nil
}

func (a address) openSQLite() (*sql.DB, error) {
	path, err := filepath.Abs(a.database)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	file := url.URL{Scheme: "file", Path: path, RawQuery: "mode=ro&_pragma=busy_timeout(10000)"}
	return sql.Open("sqlite", file.String())
}
