package rest

import (
	"context"
	"errors"
	"net/url"
	"sync"
	"time"

	"github.com/ol-agent/ol-agent/airflow"
)

const (
	// refusalLife keeps a missing permission from causing a login at every refresh.
	refusalLife = 5 * time.Minute
	// extraLife is how long Airflow 2's extras are kept, which cost a request each.
	extraLife = time.Hour
)

// connectionCache holds what is too costly to ask for at every refresh.
type connectionCache struct {
	sync.Mutex
	refusal             error
	refusedAt, extrasAt time.Time
	extras              map[airflow.ConnectionRow]string
}

// Connections lists connections without their passwords, which the API masks.
// The permission is optional: a *airflow.SetupError says that it is missing.
func (s *Source) Connections(ctx context.Context) (rows []airflow.ConnectionRow, err error) {
	cache := &s.connections
	cache.Lock()
	defer cache.Unlock()
	if time.Since(cache.refusedAt) < refusalLife {
		return nil, cache.refusal
	}
	if time.Since(cache.extrasAt) > extraLife {
		cache.extras, cache.extrasAt = map[airflow.ConnectionRow]string{}, time.Now()
	}
	listed, err := s.all(ctx, "/connections", "connections", url.Values{"order_by": {"id"}})
	if _, refused := errors.AsType[*airflow.SetupError](err); refused {
		cache.refusal, cache.refusedAt = err, time.Now()
	}
	if err != nil {
		return nil, err
	}
	for _, item := range listed.items {
		row := airflow.ConnectionRow{
			ID: text(item.Get("connection_id")), Type: text(item.Get("conn_type")), Host: text(item.Get("host")),
			Schema: text(item.Get("schema")), Login: text(item.Get("login")), Port: int(item.Get("port").Int()), Extra: text(item.Get("extra")),
		}
		// Airflow 2 shows the extra only of a single connection.
		if !item.Get("extra").Exists() {
			if _, known := cache.extras[row]; !known {
				got, err := s.get(ctx, pathOf("connections", row.ID), nil)
				if err != nil && !errors.Is(err, ErrAbsent) {
					return nil, err
				}
				cache.extras[row] = text(got.Get("extra"))
			}
			row.Extra = cache.extras[row]
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// Variables gives none. The agent reads variables only to mask their secrets,
// which the API does not show.
func (*Source) Variables(context.Context) ([]airflow.VariableRow, error) { return nil, nil }
