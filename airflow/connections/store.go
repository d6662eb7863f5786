// Package connections finds Airflow's connections, in Airflow's order: the
// secrets backend (a command, then a file), the environment, the table. Every
// secret that it reads, of a connection or a variable, goes to the masker first.
// A source that fails keeps the answers that it last gave.
package connections

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fernet/fernet-go"
	"github.com/rs/zerolog"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/internal/mask"
	"github.com/ol-agent/ol-agent/lineage"
)

// ErrUnknown is a connection that no source defines in a readable way.
var ErrUnknown = errors.New("unknown connection")

const (
	// DefaultMaxAge is the default of Options.MaxAge.
	DefaultMaxAge = time.Minute
	// missAge is how soon an unknown id reads the sources again: a task may use
	// a connection moments after it was made.
	missAge = time.Second
)

// Rows reads Airflow's connection and variable tables.
type Rows interface {
	Connections(context.Context) ([]airflow.ConnectionRow, error)
	Variables(context.Context) ([]airflow.VariableRow, error)
}

// Options say where connections are. Only Masker is required.
type Options struct {
	// Env holds AIRFLOW_CONN_* and AIRFLOW_VAR_*.
	Env map[string]string
	// The files are in the formats of Airflow's local secrets backend, and are
	// read with ReadFile.
	ConnectionsFile, VariablesFile string
	ReadFile                       func(path string) (string, error)
	// Command returns the "connection" or the "variable" of that name, or
	// nothing if there is none.
	Command func(ctx context.Context, kind, name string) (string, error)
	Rows    Rows
	// FernetKeys is Airflow's comma-separated list.
	FernetKeys string
	// MaxAge is how long an answer is used before its source is read again.
	MaxAge time.Duration
	Masker *mask.Masker
	Log    zerolog.Logger
}

// Store caches connections. It is safe for concurrent use.
type Store struct {
	options     Options
	keys        []*fernet.Key
	environment byID
	command     *commandSource
	warned      sync.Map

	refreshing sync.Mutex
	current    atomic.Pointer[snapshot]
}

// snapshot holds what the files and the tables said. A source that has never
// answered is nil.
type snapshot struct {
	file, table byID
	err         error
	readAt      time.Time
}

// New reads the environment, and checks the keys and the files.
func New(options Options) (*Store, error) {
	options.MaxAge = cmp.Or(options.MaxAge, DefaultMaxAge)
	keys, err := parseKeys(options.FernetKeys)
	if err != nil {
		return nil, err
	}
	s := &Store{options: options, keys: keys}
	s.command = newCommandSource(s)
	s.environment = s.loadEnvironment()
	file, err := s.loadFiles()
	if err != nil {
		return nil, err
	}
	s.current.Store(&snapshot{file: file})
	return s, nil
}

// Get returns a connection's coordinates.
func (s *Store) Get(ctx context.Context, id string) (lineage.Connection, error) {
	c, err := s.find(ctx, id)
	return c.Connection, err
}

// Full returns a connection with its credentials. Its maps are shared.
func (s *Store) Full(ctx context.Context, id string) (Full, error) {
	c, err := s.find(ctx, id)
	if err == nil && (c.passwordEncrypted || c.ExtraEncrypted) {
		return Full{}, fmt.Errorf("the connection %q is encrypted: set [core] fernet_key to Airflow's", id)
	}
	return c, err
}

func (s *Store) find(ctx context.Context, id string) (Full, error) {
	asked := s.command.ask(ctx, question{"connection", id})
	c, ok := asked.known, asked.found
	var from *snapshot
	for _, maxAge := range []time.Duration{s.options.MaxAge, missAge} {
		if !ok {
			from = s.snapshot(ctx, maxAge)
			c, ok = s.lookUp(from, id)
		}
	}
	switch {
	case ok && c.err == nil:
		c.ID = id
		return c.Full, nil
	case ok:
		return Full{}, c.err
	case asked.failure != nil || from.err != nil:
		return Full{}, fmt.Errorf("%w %q: %w", ErrUnknown, id, cmp.Or(asked.failure, from.err))
	}
	return Full{}, fmt.Errorf("%w %q", ErrUnknown, id)
}

func (s *Store) lookUp(from *snapshot, id string) (known, bool) {
	c, ok := from.file[id]
	if !ok {
		c, ok = s.environment[strings.ToUpper(id)]
	}
	if !ok {
		c, ok = from.table[id]
	}
	return c, ok
}

// All returns the readable connections, by id: of a command's, those that were
// asked for. With an error, it still returns those of the other sources.
func (s *Store) All(ctx context.Context) ([]lineage.Connection, error) {
	from := s.snapshot(ctx, s.options.MaxAge)
	all := byID{}
	for _, c := range s.environment {
		all[c.ID] = c
	}
	for id := range from.table {
		if c, ok := s.environment[strings.ToUpper(id)]; ok && from.table[c.ID].ID == "" {
			// The table knows the letter case of the id.
			delete(all, c.ID)
		}
		all[id], _ = s.lookUp(from, id)
	}
	maps.Copy(all, from.file)
	maps.Copy(all, s.command.connections())
	var list []lineage.Connection
	for _, id := range slices.Sorted(maps.Keys(all)) {
		if c := all[id]; c.err == nil {
			c.ID = id
			list = append(list, c.Connection)
		}
	}
	return list, from.err
}

// Refresh reads the files and the tables now.
func (s *Store) Refresh(ctx context.Context) error { return s.snapshot(ctx, 0).err }

func (s *Store) snapshot(ctx context.Context, maxAge time.Duration) *snapshot {
	if current := s.current.Load(); time.Since(current.readAt) < maxAge {
		return current
	}
	s.refreshing.Lock()
	defer s.refreshing.Unlock()
	next := *s.current.Load()
	if time.Since(next.readAt) < maxAge {
		return &next
	}
	file, errFiles := s.loadFiles()
	if file != nil {
		next.file = file
	}
	table, errTables := s.loadTables(ctx)
	if table != nil {
		next.table = table
	}
	next.err, next.readAt = errors.Join(errFiles, errTables), time.Now()
	if ctx.Err() == nil {
		if next.err != nil {
			s.warnOnce("cannot read connections or variables: " + next.err.Error())
		}
		s.current.Store(&next)
	}
	return &next
}

func (s *Store) warnOnce(message string) {
	if _, seen := s.warned.LoadOrStore(message, true); !seen {
		s.options.Log.Warn().Msg(s.options.Masker.Text(message))
	}
}
