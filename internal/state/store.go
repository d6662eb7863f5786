// Package state keeps what the agent must not forget: how far it has read, what
// it has reported of each run, the reports that wait for evidence, and the
// outbox. It is SQLite in a folder, or PostgreSQL for a standby to take over.
//
// A write is on disk when it returns, whole or not at all. Several processes
// may share one store: writers take turns, a ledger is replaced only by a writer
// that read its last version, and a write under a lease fails once the lease has
// passed to another.
package state

import (
	"bytes"
	"context"
	"database/sql"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/klauspost/compress/s2"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

//go:embed migrations/*.sql
var migrations embed.FS

// postgresSchema keeps the agent's tables apart from any others in the database.
const postgresSchema = "ol_agent"

// ErrRefused marks a store that this agent must not use.
var ErrRefused = errors.New("cannot use the state")

// Store is an open state. It is safe for concurrent use.
type Store struct {
	db *sql.DB
	// folder is empty for PostgreSQL.
	folder string
	name   string
	// writing queues this process's writers, which SQLite would make poll.
	writing sync.Mutex
}

// IsURL tells a PostgreSQL location from a folder.
func IsURL(location string) bool {
	return strings.HasPrefix(location, "postgres://") || strings.HasPrefix(location, "postgresql://")
}

// Exists says whether a folder holds a state. A URL is taken to.
func Exists(location string) bool {
	_, err := os.Stat(filepath.Join(location, "state.db"))
	return err == nil || IsURL(location)
}

// Open opens or creates the state in a folder or at a postgres:// URL.
func Open(ctx context.Context, location string) (*Store, error) {
	s := &Store{}
	open := s.openFolder
	if IsURL(location) {
		open = s.openPostgres
	}
	if err := open(ctx, location); err != nil {
		if s.db != nil {
			_ = s.db.Close()
		}
		return nil, s.explain(err)
	}
	return s, nil
}

func (s *Store) openFolder(ctx context.Context, folder string) (err error) {
	s.name = folder
	if s.folder, err = filepath.Abs(folder); err != nil {
		return err
	}
	if err := os.MkdirAll(s.folder, 0o700); err != nil {
		return err
	}
	migrating := flock.New(filepath.Join(s.folder, "open.lock"))
	if err := migrating.Lock(); err != nil {
		return err
	}
	defer migrating.Close()
	file := url.URL{Scheme: "file", Path: filepath.Join(s.folder, "state.db"), RawQuery: url.Values{
		"_txlock": {"immediate"},
		"_pragma": {"busy_timeout(60000)", "auto_vacuum(INCREMENTAL)", "journal_mode(WAL)", "synchronous(FULL)", "journal_size_limit(16777216)"},
	}.Encode()}
	if s.db, err = sql.Open("sqlite", file.String()); err != nil {
		return err
	}
	s.db.SetMaxIdleConns(3)
	return s.migrate(ctx, goose.DialectSQLite3)
}

func (s *Store) openPostgres(ctx context.Context, location string) error {
	s.name = "PostgreSQL"
	config, err := pgx.ParseConfig(location)
	if err != nil {
		return fmt.Errorf("%w: its URL is malformed; write it as postgres://user:password@host:port/database", ErrRefused)
	}
	s.name = fmt.Sprintf("database %s at %s", config.Database, config.Host)
	config.RuntimeParams["search_path"] = postgresSchema
	// An agent that is frozen in mid-write must not keep its successor waiting.
	config.RuntimeParams["idle_in_transaction_session_timeout"] = fmt.Sprint((leaseLife - time.Second).Milliseconds())
	s.db = stdlib.OpenDB(*config)
	s.db.SetMaxIdleConns(3)
	var exists bool
	if err := s.db.QueryRowContext(ctx, "SELECT to_regnamespace($1) IS NOT NULL", postgresSchema).Scan(&exists); err != nil {
		return err
	}
	if !exists {
		// The lock is for two agents that start together.
		create := "SELECT pg_advisory_xact_lock(hashtext('ol_agent')); CREATE SCHEMA IF NOT EXISTS " + postgresSchema
		if _, err := s.db.ExecContext(ctx, create); err != nil {
			return err
		}
	}
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 60))
	if err != nil {
		return err
	}
	return s.migrate(ctx, goose.DialectPostgres, goose.WithSessionLocker(locker))
}

func (s *Store) migrate(ctx context.Context, dialect goose.Dialect, options ...goose.ProviderOption) error {
	files, _ := fs.Sub(migrations, "migrations")
	provider, err := goose.NewProvider(dialect, s.db, files, append(options, goose.WithTableName("state_version"))...)
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err == nil && stored > known {
		return fmt.Errorf("%w: it has format %d, and this agent knows formats up to %d; run the newer agent that wrote it", ErrRefused, stored, known)
	}
	return err
}

// Close closes the store. Leases are released by their holders.
func (s *Store) Close() error { return s.db.Close() }

// errDamaged is a row that does not decode.
var errDamaged = errors.New("a row is damaged")

func (s *Store) explain(err error) error {
	if err == nil {
		return nil
	}
	code := 0
	if lite, ok := errors.AsType[*sqlite.Error](err); ok {
		code = lite.Code() & 0xff
	}
	if code == sqlite3.SQLITE_CORRUPT || code == sqlite3.SQLITE_NOTADB || errors.Is(err, errDamaged) {
		err = fmt.Errorf("%w: it is damaged (%w); move it away, start the agent again, "+
			"and run 'ol-agent backfill --since TIME' for what it had not yet sent", ErrRefused, err)
	}
	return fmt.Errorf("state in %s: %w", s.name, err)
}

// Claim records the facts that the state is good for, such as which Airflow it
// follows, and refuses a state that was written for others.
func (s *Store) Claim(ctx context.Context, facts map[string]string) error {
	return s.claim(ctx, facts, nil)
}

// TryClaim fails where Claim would, and records nothing.
func (s *Store) TryClaim(ctx context.Context, facts map[string]string) error {
	undo := errors.New("only a trial")
	if err := s.claim(ctx, facts, undo); !errors.Is(err, undo) {
		return err
	}
	return nil
}

func (s *Store) claim(ctx context.Context, facts map[string]string, outcome error) error {
	return s.Write(ctx, nil, func(tx *Tx) error {
		for name, value := range facts {
			var stored string
			err := tx.tx.QueryRowContext(ctx, "SELECT value FROM marks WHERE name = $1", name).Scan(&stored)
			if errors.Is(err, sql.ErrNoRows) {
				stored, err = value, tx.SetMark(name, value)
			}
			if err != nil {
				return err
			}
			if stored != value {
				return fmt.Errorf("%w: it was written for another %s (%s, not %s); go back to that one, or give this one its own --state",
					ErrRefused, name, stored, value)
			}
		}
		return outcome
	})
}

// Marks reads the named positions.
func (s *Store) Marks(ctx context.Context) (map[string]string, error) {
	marks := map[string]string{}
	var name, value string
	return marks, s.each(ctx, "SELECT name, value FROM marks", nil, []any{&name, &value}, func() error {
		marks[name] = value
		return nil
	})
}

func (s *Store) each(ctx context.Context, query string, args, targets []any, row func() error) error {
	return s.explain(each(ctx, s.db, query, args, targets, row))
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func each(ctx context.Context, db querier, query string, args, targets []any, row func() error) error {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		if err := row(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// list spells integers for IN, which the two databases bind differently.
func list(ids []int64) string {
	text := []byte("(NULL")
	for _, id := range ids {
		text = fmt.Append(text, ",", id)
	}
	return string(text) + ")"
}

func pack(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	// Raw JSON must come back as it went in, so that a report gives the same event again.
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return s2.EncodeSnappy(nil, text.Bytes()), err
}

func unpack(body []byte, value any) error {
	text, err := s2.Decode(nil, body)
	if err == nil {
		err = json.Unmarshal(text, value)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	return nil
}
