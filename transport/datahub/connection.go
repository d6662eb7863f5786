package datahub

import (
	"context"
	"fmt"
	"strings"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
	"github.com/ol-agent/ol-agent/transport/file"
)

// Connection is the Airflow connection that leads to DataHub.
type Connection struct {
	lineage.Connection
	Token string
	// Settings is its whole extra.
	Settings map[string]any
	// Async has the server queue what it is sent.
	Async bool
	Env   map[string]string
}

// Open checks a connection's settings, and reaches nothing yet.
func Open(conn Connection) (*Sender, error) {
	s := transport.NewSettings(fmt.Sprintf("connection %q: extra", conn.ID), conn.Settings)
	var to sink
	var err error
	switch kind := strings.ReplaceAll(strings.ToLower(conn.Type), "_", "-"); {
	case kind == "datahub-kafka":
		to = openKafka(conn, s)
	case conn.Host == "":
		return nil, fmt.Errorf("connection %q has no host: give DataHub's URL there, or a path for datahub-file", conn.ID)
	case kind == "datahub-file":
		s.Ignore(s.Keys()...)
		to = fileSink{file.NewArray(conn.Host)}
	default: // The plugin takes any other type for REST.
		if to, err = openREST(conn, s); err != nil {
			return nil, fmt.Errorf("connection %q: %w", conn.ID, err)
		}
	}
	if err := s.Err(); err != nil {
		return nil, err
	}
	return newSender(to), nil
}

// CanRead says whether DataHub can be asked for schemas and entities, which takes REST.
func (s *Sender) CanRead() bool { return s.server() != nil }

func (s *Sender) server() *server {
	found, _ := s.sink.(*server)
	return found
}

// fileSink writes the JSON array that `datahub ingest` reads.
type fileSink struct{ *file.Array }

func (f fileSink) write(ctx context.Context, batch []proposal) []transport.Result {
	messages := make([]lineage.Message, len(batch))
	for i, p := range batch {
		if p.patch {
			messages[i].Body = append(p.appendGeneric(nil), '}')
		} else {
			messages[i].Body = append(p.appendReadable(nil), '}')
		}
	}
	return f.Send(ctx, messages)
}
