package airflow

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
)

// dialect holds the little that differs between Airflow's databases.
type dialect int

const (
	postgresDialect dialect = iota
	mysqlDialect
	sqliteDialect
)

func (d dialect) quote(name string) string {
	mark := `"`
	if d == mysqlDialect {
		mark = "`"
	}
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

// uuids is a list argument of ids in their canonical spelling.
type uuids []string

// bind fills each '?' of a query. A list argument stands after IN, without
// parentheses, and must not be empty.
func (d dialect) bind(query string, args []any) (string, []any) {
	var text strings.Builder
	var bound []any
	for _, arg := range args {
		before, after, _ := strings.Cut(query, "?")
		query = after
		values, isList := d.spread(arg)
		switch {
		case d == postgresDialect && isList:
			bound = append(bound, values[0])
			fmt.Fprintf(&text, "%s= ANY($%d)", strings.TrimSuffix(before, "IN "), len(bound))
		case d == postgresDialect:
			bound = append(bound, arg)
			fmt.Fprintf(&text, "%s$%d", before, len(bound))
		case isList:
			bound = append(bound, values...)
			text.WriteString(before + "(" + strings.Repeat(",?", len(values))[1:] + ")")
		default:
			bound = append(bound, values...)
			text.WriteString(before + "?")
		}
	}
	return text.String() + query, bound
}

func (d dialect) spread(arg any) (values []any, isList bool) {
	switch arg := arg.(type) {
	case []int64:
		return spreadList(d, arg), true
	case []string:
		return spreadList(d, arg), true
	case uuids:
		ids := []string(arg)
		if d != postgresDialect {
			// Stored with hyphens or without, by column and by version.
			for _, id := range arg {
				ids = append(ids, strings.ReplaceAll(id, "-", ""))
			}
		}
		return spreadList(d, ids), true
	case time.Time:
		if d == sqliteDialect {
			return []any{arg.UTC().Format(sqliteTime)}, false
		}
	}
	return []any{arg}, false
}

func spreadList[T any](d dialect, list []T) []any {
	if d == postgresDialect {
		return []any{list}
	}
	values := make([]any, len(list))
	for i, value := range list {
		values[i] = value
	}
	return values
}

// failure is the kind of a database's error.
type failure int

const (
	passing failure = iota
	noSuchTable
	denied
	badLogin
	noSuchDatabase
)

func classify(err error) failure {
	if pg, ok := errors.AsType[*pgconn.PgError](err); ok {
		return map[string]failure{
			"42P01": noSuchTable, "3F000": noSuchTable, "42501": denied,
			"28P01": badLogin, "28000": badLogin, "3D000": noSuchDatabase,
		}[pg.Code]
	}
	if my, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return map[uint16]failure{
			1146: noSuchTable, 1142: denied, 1143: denied, 1044: badLogin, 1045: badLogin, 1049: noSuchDatabase,
		}[my.Number]
	}
	// SQLite gives these no code of their own.
	switch text := err.Error(); {
	case strings.Contains(text, "no such table"):
		return noSuchTable
	case strings.Contains(text, "file is not a database"), strings.Contains(text, "unable to open database file"):
		return noSuchDatabase
	}
	return passing
}
