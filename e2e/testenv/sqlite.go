package testenv

import (
	"database/sql"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite" // The "sqlite" driver.
)

// SQLite returns the SQLAlchemy URL of an empty database that several processes
// can write to.
func SQLite(t testing.TB) string {
	t.Helper()
	dir, err := scratchDir("sqlite")
	must(t, err)
	return "sqlite:///" + filepath.Join(dir, "airflow.db") + "?timeout=120"
}

// OpenSQLite opens the database of a SQLAlchemy URL until the test ends.
func OpenSQLite(t testing.TB, url string) *sql.DB {
	t.Helper()
	path, _, _ := strings.Cut(strings.TrimPrefix(url, "sqlite:///"), "?")
	db, err := sql.Open("sqlite", path)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}
