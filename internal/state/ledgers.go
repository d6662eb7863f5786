package state

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/listener"
)

// ErrStale means that another process has written a ledger since it was read.
var ErrStale = errors.New("another process has reported the run meanwhile")

// Ledger is the stored record of a run.
type Ledger struct {
	Key int64 `json:"-"`
	// Version is 0 for a ledger that is not stored yet.
	Version int64 `json:"-"`
	// Fingerprint is that of the rows that the ledger was last compared with.
	Fingerprint int64 `json:"-"`
	// Busy is set if some of the run's reports are pending.
	Busy bool `json:"-"`

	listener.Ledger
	// Destinations names those that have been given all that the ledger holds.
	Destinations []string `json:"destinations,omitempty"`
	// Fields holds the rendered fields of the tries that have not ended.
	Fields map[string]map[string]lineage.Field `json:"fields,omitempty"`
}

// Ledgers reads the ledgers of runs. Those that are not stored come empty.
func (s *Store) Ledgers(ctx context.Context, keys []int64) (map[int64]*Ledger, error) {
	ledgers, err := s.ledgers(ctx, "run_key IN "+list(keys))
	for _, key := range keys {
		if ledgers[key] == nil {
			ledgers[key] = &Ledger{Key: key}
		}
	}
	return ledgers, err
}

// OpenLedgers reads the ledgers of the runs that must be watched.
func (s *Store) OpenLedgers(ctx context.Context) (map[int64]*Ledger, error) {
	return s.ledgers(ctx, "closed_at IS NULL")
}

func (s *Store) ledgers(ctx context.Context, filter string) (map[int64]*Ledger, error) {
	ledgers := map[int64]*Ledger{}
	var row Ledger
	var body sql.RawBytes
	return ledgers, s.each(ctx, `SELECT run_key, version, fingerprint,
		EXISTS (SELECT 1 FROM pending WHERE pending.run_key = ledgers.run_key), body FROM ledgers WHERE `+filter, nil,
		[]any{&row.Key, &row.Version, &row.Fingerprint, &row.Busy, &body}, func() error {
			ledger := row
			ledgers[row.Key] = &ledger
			return unpack(body, &ledger)
		})
}

// Fingerprints reads only that of each stored ledger.
func (s *Store) Fingerprints(ctx context.Context, keys []int64) (map[int64]int64, error) {
	fingerprints := make(map[int64]int64, len(keys))
	var key, fingerprint int64
	return fingerprints, s.each(ctx, "SELECT run_key, fingerprint FROM ledgers WHERE run_key IN "+list(keys), nil,
		[]any{&key, &fingerprint}, func() error {
			fingerprints[key] = fingerprint
			return nil
		})
}

// PutLedger stores the next version of a ledger, or fails with ErrStale.
func (tx *Tx) PutLedger(ledger *Ledger) error {
	body, err := pack(ledger)
	if err != nil {
		return err
	}
	closedAt := sql.NullInt64{Int64: time.Now().Unix(), Valid: !ledger.Open()}
	changed, err := tx.change(`INSERT INTO ledgers VALUES ($1, $2, $3, $4, $5) ON CONFLICT (run_key) DO UPDATE
		SET version = excluded.version, fingerprint = excluded.fingerprint, closed_at = excluded.closed_at, body = excluded.body
		WHERE ledgers.version = excluded.version - 1`, ledger.Key, ledger.Version+1, ledger.Fingerprint, closedAt, body)
	if err == nil && changed == 0 {
		return ErrStale
	}
	return err
}

// Prune forgets up to limit runs that closed before a time. It returns how
// many, and the highest of their keys.
func (tx *Tx) Prune(before time.Time, limit int) (count int, lastKey int64, err error) {
	var key int64
	err = each(tx.ctx, tx.tx, `DELETE FROM ledgers WHERE run_key IN
		(SELECT run_key FROM ledgers WHERE closed_at < $1 ORDER BY closed_at LIMIT $2) RETURNING run_key`,
		[]any{before.Unix(), limit}, []any{&key}, func() error {
			count, lastKey = count+1, max(lastKey, key)
			return nil
		})
	return count, lastKey, err
}

// Shrink gives the room of deleted rows back to the file system.
func (s *Store) Shrink(ctx context.Context) error {
	if s.Shared() {
		return nil
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.each(ctx, "PRAGMA incremental_vacuum(25000)", nil, nil, func() error { return nil })
}
