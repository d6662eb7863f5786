package load

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ol-agent/ol-agent/e2e/recording"
	"github.com/ol-agent/ol-agent/e2e/testenv"
)

// SQLite copies the rows into a database whose schema Airflow made, and returns its URL.
func (d *Database) SQLite(t testing.TB) string {
	t.Helper()
	url := recording.Open(t, "3.4").DatabaseURL
	tx, err := testenv.OpenSQLite(t, url).Begin()
	must(t, err)
	for table, columns := range d.columns {
		names := strings.Join(columns, ", ")
		_, err := tx.Exec("DELETE FROM " + table)
		must(t, err)
		insert, err := tx.Prepare(fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", table, names, strings.Repeat(", ?", len(columns))[1:]))
		must(t, err)
		rows, err := d.Query(fmt.Sprintf("SELECT %s FROM %s", names, table))
		must(t, err)
		types, err := rows.ColumnTypes()
		must(t, err)
		values, targets := make([]any, len(columns)), make([]any, len(columns))
		for i := range values {
			targets[i] = &values[i]
		}
		for rows.Next() {
			must(t, rows.Scan(targets...))
			for i, value := range values {
				values[i] = asSQLite(value, types[i].DatabaseTypeName())
			}
			_, err := insert.Exec(values...)
			must(t, err)
		}
		must(t, rows.Err())
	}
	must(t, tx.Commit())
	return url
}

// asSQLite spells a value as SQLAlchemy stores it there.
func asSQLite(value any, kind string) any {
	switch value := value.(type) {
	case time.Time:
		return value.UTC().Format("2006-01-02 15:04:05.000000")
	case string:
		if kind == "UUID" {
			return strings.ReplaceAll(value, "-", "")
		}
	case []byte:
		if kind != "BYTEA" {
			return string(value)
		}
	}
	return value
}
