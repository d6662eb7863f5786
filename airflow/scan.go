package airflow

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/ol-agent/ol-agent/internal/python"
)

const sqliteTime = "2006-01-02 15:04:05.000000"

// scanner reads a column that may be NULL, which leaves the target as it is.
type scanner func(value any) error

func (s scanner) Scan(value any) error {
	if value == nil {
		return nil
	}
	return s(value)
}

func nullable[T any](target *T) scanner {
	return func(value any) error {
		if same, ok := value.(T); ok {
			*target = same
			return nil
		}
		var converted sql.Null[T]
		err := converted.Scan(value)
		*target = converted.V
		return err
	}
}

func stamp(target *time.Time) scanner {
	return func(value any) (err error) {
		switch value := value.(type) {
		case time.Time:
			*target = value.UTC()
		case string: // SQLite, for a computed column
			*target, err = time.Parse(time.DateTime, value)
		default:
			err = fmt.Errorf("%T is not a time", value)
		}
		return err
	}
}

// identifier reads a UUID in any of its stored forms. The nil UUID, which
// Airflow uses for "no region", reads as empty.
func identifier(target *string) scanner {
	return func(value any) error {
		var id uuid.UUID
		if err := id.Scan(value); err != nil || id == uuid.Nil {
			return err
		}
		*target = id.String()
		return nil
	}
}

// document reads valid JSON. What is not, such as the NaN that Python writes to
// SQLite, costs only that value.
func document(target *json.RawMessage) scanner {
	return func(value any) error {
		err := uncheckedDocument(target)(value)
		if !json.Valid(*target) {
			*target = nil
		}
		return err
	}
}

// uncheckedDocument reads JSON, or the pickle that Airflow 2 keeps in its place.
func uncheckedDocument(target *json.RawMessage) scanner {
	return func(value any) error {
		var data []byte
		switch value := value.(type) {
		case string:
			data = []byte(value)
		case []byte:
			data = append(data, value...)
		default: // SQLite gives a bare JSON number a numeric type.
			data = fmt.Append(nil, value)
		}
		const pickleMark = 0x80
		if len(data) > 0 && data[0] == pickleMark {
			data, _ = python.Unpickle(data)
		}
		if string(data) != "null" {
			*target = data
		}
		return nil
	}
}
