// Package catalog reads the columns of tables from warehouses.
//
// It logs in only to the connections that it is given. Reads are batched and
// cached, and repeated after a task has changed a table's definition. A
// warehouse that fails costs one time-out: until a retry in the background
// succeeds, callers get the error at once. Columns are given only for a moment
// that they are likely to describe.
package catalog

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/rs/zerolog"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/naming"
)

const (
	// cachedTables bounds the memory of the cache.
	cachedTables = 10_000
	// retryPause is how long a warehouse that failed is left alone.
	retryPause = 30 * time.Second
)

// Login is a connection with its credentials.
type Login struct {
	lineage.Connection
	User, Password string
	// Settings is the connection's whole extra.
	Settings map[string]any
}

// Options configure a Catalog.
type Options struct {
	// Logins maps the id of each connection whose tables are described to that
	// of the connection to log in with, which may be the same.
	Logins map[string]string
	Find   func(ctx context.Context, id string) (Login, error)
	// Elsewhere, if set, describes the tables of every other connection, for
	// which Locate is enough.
	Elsewhere Elsewhere
	Locate    func(ctx context.Context, id string) (lineage.Connection, error)
	// Timeout bounds the reading for one call.
	Timeout time.Duration
	// TTL is how long a table's columns are used before they are read again.
	TTL time.Duration
	// MaxAge is the age of the oldest moment that today's columns describe.
	MaxAge time.Duration
	Log    zerolog.Logger
}

// Want is a table that a try used.
type Want struct {
	Table naming.TableRef
	// At is when the try started or ended.
	At time.Time
	// Redefined says that the try has changed the table's definition.
	Redefined bool
}

type key struct {
	connID string
	table  naming.TableRef
}

type entry struct {
	description naming.Description
	readAt      time.Time
}

// Catalog is safe for concurrent use. A nil *Catalog covers no connection.
type Catalog struct {
	options    Options
	warehouses map[string]*warehouse
	// elsewhere stands for all the connections that Options.Elsewhere covers.
	elsewhere *warehouse
	entries   *lru.Cache[key, entry]
	// staleSince holds, by our clock, when DDL was last seen for any table of a
	// name. The same table can be known under several keys.
	staleSince *lru.Cache[string, time.Time]
	// redefinedAt holds, by Airflow's clock, when a table last changed.
	redefinedAt *lru.Cache[key, time.Time]

	background context.Context
	stop       context.CancelFunc
	retries    sync.WaitGroup
}

type warehouse struct {
	// turn is held while reading, so that callers share a read or its failure.
	turn    chan struct{}
	failure atomic.Pointer[failure]
	session session
}

type failure struct {
	err error
	at  time.Time
}

// New logs in nowhere yet.
func New(options Options) *Catalog {
	c := &Catalog{options: options, warehouses: map[string]*warehouse{}}
	c.background, c.stop = context.WithCancel(context.Background())
	// These fail only for a size below 1.
	c.entries, _ = lru.New[key, entry](cachedTables)
	c.staleSince, _ = lru.New[string, time.Time](cachedTables)
	c.redefinedAt, _ = lru.New[key, time.Time](cachedTables)
	for id := range options.Logins {
		c.warehouses[id] = &warehouse{turn: make(chan struct{}, 1)}
	}
	if options.Elsewhere != nil {
		c.elsewhere = &warehouse{turn: make(chan struct{}, 1)}
	}
	return c
}

// Covers reports whether a connection's tables are described.
func (c *Catalog) Covers(connID string) bool { return c != nil && c.warehouse(connID) != nil }

// Describes reports whether a moment is recent enough for today's columns.
func (c *Catalog) Describes(at time.Time) bool { return time.Since(at) <= c.options.MaxAge }

// Cached returns a description that needs no reading.
func (c *Catalog) Cached(connID string, table naming.TableRef, at time.Time) (naming.Description, bool) {
	if !c.Covers(connID) {
		return naming.Description{}, false
	}
	found, ok := c.fresh(key{connID, table})
	return c.asOf(connID, found.description, at), ok
}

func (c *Catalog) fresh(k key) (entry, bool) {
	found, ok := c.entries.Get(k)
	stale, _ := c.staleSince.Get(strings.ToLower(k.table.Name))
	return found, ok && time.Since(found.readAt) < c.options.TTL && found.readAt.After(stale)
}

// asOf withholds the columns of a table that has changed since a moment.
func (c *Catalog) asOf(connID string, description naming.Description, at time.Time) naming.Description {
	if changed, _ := c.redefinedAt.Get(key{connID, description.TableRef}); at.Before(changed) {
		description.Columns = nil
	}
	return description
}

// Describe returns a description for each want, or nil where the error applies.
func (c *Catalog) Describe(ctx context.Context, connID string, wants []Want) ([]*naming.Description, error) {
	for _, want := range wants {
		if want.Redefined {
			c.staleSince.Add(strings.ToLower(want.Table.Name), time.Now())
		}
	}
	known := make(map[naming.TableRef]naming.Description, len(wants))
	var err error
	if len(c.unread(connID, wants, known)) > 0 {
		err = c.read(ctx, connID, wants, known)
	}
	for _, want := range wants {
		if description, ok := known[want.Table]; ok && want.Redefined {
			k := key{connID, description.TableRef}
			if last, _ := c.redefinedAt.Get(k); want.At.After(last) {
				c.redefinedAt.Add(k, want.At)
			}
		}
	}
	answers := make([]*naming.Description, len(wants))
	for i, want := range wants {
		if description, ok := known[want.Table]; ok {
			answers[i] = new(c.asOf(connID, description, want.At))
		}
	}
	return answers, err
}

// unread adds what the cache has to known, and returns the other tables.
func (c *Catalog) unread(connID string, wants []Want, known map[naming.TableRef]naming.Description) (tables []naming.TableRef) {
	seen := map[naming.TableRef]bool{}
	for _, want := range wants {
		if _, ok := known[want.Table]; ok || seen[want.Table] {
			continue
		}
		seen[want.Table] = true
		if found, ok := c.fresh(key{connID, want.Table}); ok {
			known[want.Table] = found.description
		} else {
			tables = append(tables, want.Table)
		}
	}
	return tables
}

func (c *Catalog) read(ctx context.Context, connID string, wants []Want, known map[naming.TableRef]naming.Description) error {
	w := c.warehouse(connID)
	if down := w.failure.Load(); down != nil {
		if time.Since(down.at) >= retryPause && w.failure.CompareAndSwap(down, &failure{down.err, time.Now()}) {
			c.retries.Go(func() { _ = c.fetch(c.background, connID, wants, map[naming.TableRef]naming.Description{}, true) })
		}
		return down.err
	}
	return c.fetch(ctx, connID, wants, known, false)
}

func (c *Catalog) fetch(ctx context.Context, connID string, wants []Want, known map[naming.TableRef]naming.Description, retry bool) error {
	w := c.warehouse(connID)
	limited, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-limited.Done():
		return fmt.Errorf("read the catalog of %s: %w", connID, limited.Err())
	}
	if down := w.failure.Load(); down != nil && !retry {
		return down.err
	}
	tables, started := c.unread(connID, wants, known), time.Now()
	describe := w.session.describe
	if w == c.elsewhere {
		describe = describeElsewhere
	}
	descriptions, err := describe(limited, c.options, connID, tables)
	for table, description := range descriptions {
		known[table] = description
		c.entries.Add(key{connID, table}, entry{description, started})
	}
	if err == nil {
		w.failure.Store(nil)
		return nil
	}
	err = fmt.Errorf("read the catalog of %s: %w", connID, err)
	if ctx.Err() == nil && w.failure.Swap(&failure{err, time.Now()}) == nil {
		c.options.Log.Warn().Msgf("%v; lineage goes without its columns until it answers", err)
	}
	return err
}

// Close logs out everywhere.
func (c *Catalog) Close() {
	if c == nil {
		return
	}
	c.stop()
	c.retries.Wait()
	for _, w := range c.warehouses {
		w.turn <- struct{}{}
		w.session.close()
		<-w.turn
	}
}
