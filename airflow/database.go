package airflow

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/ol-agent/ol-agent/lineage"
)

const (
	maxConnections = 3
	// A query that hangs is given up, so that it cannot keep a migration waiting.
	queryTimeout = time.Minute
	// revisionLife is how soon an upgrade is noticed when it breaks no query.
	revisionLife = 10 * time.Second
	// listLimit keeps a list argument within what every database accepts.
	listLimit = 2000
)

// Database reads Airflow's metadata database.
type Database struct {
	db      *sql.DB
	dialect dialect
	address address
	// prefix qualifies a table with Airflow's schema, if it has one.
	prefix   string
	probes   atomic.Int64
	triggers *lru.Cache[RunRef, *lineage.TryRef]

	mutex     sync.Mutex
	schema    *schema
	checkedAt time.Time
}

var _ Source = (*Database)(nil)

// Open takes Airflow's sql_alchemy_conn and sql_alchemy_schema. It does not
// connect yet.
func Open(url, schemaName string) (*Database, error) {
	d := &Database{}
	var err error
	if d.address, err = parseAddress(url); err == nil {
		d.db, d.dialect, err = d.address.open()
	}
	if err != nil {
		return nil, &SetupError{
			Cause:  "cannot use the database URL: " + err.Error(),
			Remedy: "set --db or [database] sql_alchemy_conn as Airflow has it",
		}
	}
	if schemaName != "" && d.dialect != sqliteDialect {
		d.prefix = d.dialect.quote(schemaName) + "."
	}
	d.db.SetMaxOpenConns(maxConnections)
	d.db.SetMaxIdleConns(maxConnections)
	d.db.SetConnMaxIdleTime(time.Minute)
	d.triggers, _ = lru.New[RunRef, *lineage.TryRef](1024)
	return d, nil
}

func (d *Database) String() string { return "database " + d.address.String() }

// Close ends the connections.
func (d *Database) Close() error { return d.db.Close() }

// Info reads what identifies this Airflow, and where its history ends.
func (d *Database) Info(ctx context.Context) (Info, error) {
	var info Info
	err := d.snapshot(ctx, func(r reader) (err error) {
		info, err = r.info(ctx)
		return err
	})
	return info, err
}

func (r reader) info(ctx context.Context) (Info, error) {
	info := Info{Version: r.release()}
	if releases[r.revision] == "" {
		info.Warning = fmt.Sprintf("Airflow's schema revision %s is not known, but it has the columns that the agent reads", r.revision)
	}
	now := map[dialect]string{
		postgresDialect: "CURRENT_TIMESTAMP", mysqlDialect: "CURRENT_TIMESTAMP(6)",
		sqliteDialect: "strftime('%Y-%m-%d %H:%M:%f', 'now')",
	}[r.database.dialect]
	// The first log template is written when the database is, and never cleaned.
	var created time.Time
	var at position
	err := r.each(ctx, "dag_run", `SELECT `+now+`, (SELECT MAX(id) FROM @dag_run), (SELECT MAX(id) FROM @log),
		(SELECT created_at FROM @log_template ORDER BY id LIMIT 1)`, nil,
		[]any{stamp(&info.Now), nullable(&at.Runs.Last), nullable(&at.Log.Last), stamp(&created)}, func() {})
	if err != nil {
		return Info{}, err
	}
	// A run that is open now may have ended by the first poll.
	for _, state := range []string{"queued", "running"} {
		open, err := r.refs(ctx, "state = '"+state+"'", nil)
		if err != nil {
			return Info{}, err
		}
		at.Open = append(at.Open, open...)
	}
	info.Identity = "database created at " + created.Format(time.RFC3339Nano)
	info.LastKey, info.Cursor = at.Runs.Last, at.String()
	return info, nil
}

// reader runs queries against one schema, in a snapshot or outside one.
type reader struct {
	*schema
	database *Database
	querier  interface {
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	}
}

func (d *Database) reader(ctx context.Context) (reader, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if time.Since(d.checkedAt) > revisionLife {
		ctx, cancel := context.WithTimeout(ctx, queryTimeout)
		defer cancel()
		var revision string
		err := d.db.QueryRowContext(ctx, "SELECT COALESCE(MAX(version_num), '') FROM "+d.prefix+"alembic_version").Scan(&revision)
		if err != nil {
			return reader{}, d.explainAccess(ctx, "alembic_version", err)
		}
		if d.schema == nil || d.schema.revision != revision {
			if d.schema, err = d.probe(ctx, revision); err != nil {
				return reader{}, err
			}
		}
		d.checkedAt = time.Now()
	}
	return reader{schema: d.schema, database: d, querier: d.db}, nil
}

// snapshot lets read see several tables as of one moment.
func (d *Database) snapshot(ctx context.Context, read func(reader) error) error {
	r, err := d.reader(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	options := &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead}
	if d.dialect == sqliteDialect {
		options.Isolation = sql.LevelDefault
	}
	tx, err := d.db.BeginTx(ctx, options)
	if err != nil {
		return d.explain("begin a read", err)
	}
	defer tx.Rollback()
	if d.dialect == postgresDialect {
		// An agent that is frozen in mid-read must not keep its locks or its snapshot.
		if _, err := tx.ExecContext(ctx, "SET LOCAL idle_in_transaction_session_timeout = '10s'"); err != nil {
			return d.explain("begin a read", err)
		}
	}
	r.querier = tx
	return read(r)
}

// each runs a query in which '@' stands before a table's name. It scans each
// row into targets and then calls row, which resets the targets that may be NULL.
func (r reader) each(ctx context.Context, table, query string, args, targets []any, row func()) error {
	d := r.database
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	query, args = d.dialect.bind(query, args)
	err := func() error {
		rows, err := r.querier.QueryContext(ctx, strings.ReplaceAll(query, "@", d.prefix), args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			if err := rows.Scan(targets...); err != nil {
				return err
			}
			row()
		}
		return rows.Err()
	}()
	if err == nil {
		return nil
	}
	// The cause may be an upgrade.
	d.mutex.Lock()
	d.checkedAt = time.Time{}
	d.mutex.Unlock()
	return d.explain("read "+table, err)
}

func (d *Database) explain(operation string, err error) error {
	cause := strings.Join(strings.Fields(err.Error()), " ")
	switch classify(err) {
	case denied:
		return d.missingGrant(strings.TrimPrefix(operation, "read "))
	case badLogin:
		return &SetupError{
			Cause:  fmt.Sprintf("database %s refuses the login of %q", d.address, d.address.user),
			Remedy: "check the user and the password in the database URL, and that the server admits this host",
		}
	case noSuchDatabase:
		return &SetupError{
			Cause:  fmt.Sprintf("there is no database %s that can be opened", d.address),
			Remedy: "set --db or [database] sql_alchemy_conn as Airflow has it",
		}
	case noSuchTable:
		return &SetupError{
			Cause:  fmt.Sprintf("%s is not an Airflow database (%s)", d.address, cause),
			Remedy: "check the database URL and [database] sql_alchemy_schema, or run 'airflow db migrate'",
		}
	}
	return fmt.Errorf("%s in database %s: %s", operation, d.address, cause)
}

// missingGrant names some tables, or with none all of Airflow's.
func (d *Database) missingGrant(tables ...string) error {
	user := d.dialect.quote(cmp.Or(d.address.user, d.address.options.Get("user")))
	schemaName := strings.TrimSuffix(d.prefix, ".")
	subject := d.prefix + strings.Join(tables, ", "+d.prefix)
	switch {
	case d.dialect == mysqlDialect:
		subject = cmp.Or(schemaName, d.dialect.quote(d.address.database)) + ".*"
	case len(tables) == 0:
		subject = "ALL TABLES IN SCHEMA " + cmp.Or(schemaName, "public")
	}
	grant := fmt.Sprintf("GRANT SELECT ON %s TO %s;", subject, user)
	if schemaName != "" && d.dialect == postgresDialect {
		grant = fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO %s; %s", schemaName, user, grant)
	}
	return &SetupError{Cause: "permission denied to read " + cmp.Or(strings.Join(tables, ", "), "Airflow's tables"), Remedy: "run: " + grant}
}
