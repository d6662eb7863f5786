package rest

import (
	"context"
	"errors"
	"net/url"

	"github.com/ol-agent/ol-agent/airflow"
)

// Connections lists connections without their passwords, which the API masks.
// The permission is optional: a *airflow.SetupError says that it is missing.
func (s *Source) Connections(ctx context.Context) (rows []airflow.ConnectionRow, err error) {
	listed, err := s.all(ctx, "/connections", "connections", url.Values{"order_by": {"id"}})
	if err != nil {
		return nil, err
	}
	for _, row := range listed.items {
		id, extra := text(row.Get("connection_id")), row.Get("extra")
		// Airflow 2 shows the extra only of a single connection.
		if !extra.Exists() {
			got, err := s.get(ctx, pathOf("connections", id), nil)
			if err != nil && !errors.Is(err, ErrAbsent) {
				return nil, err
			}
			extra = got.Get("extra")
		}
		rows = append(rows, airflow.ConnectionRow{
			ID: id, Type: text(row.Get("conn_type")), Host: text(row.Get("host")), Schema: text(row.Get("schema")),
			Login: text(row.Get("login")), Port: int(row.Get("port").Int()), Extra: text(extra),
		})
	}
	return rows, nil
}

// Variables gives none. The agent reads variables only to mask their secrets,
// which the API does not show.
func (*Source) Variables(context.Context) ([]airflow.VariableRow, error) { return nil, nil }
