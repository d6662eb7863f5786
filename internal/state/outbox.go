package state

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/ol-agent/ol-agent/lineage"
)

// Append puts parcels at the end of the outbox.
func (tx *Tx) Append(parcels ...Parcel) error {
	for _, p := range parcels {
		tx.outboxBytes += int64(len(p.body))
		err := tx.exec("INSERT INTO outbox VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
			tx.next(), p.Destination, p.DAGID, p.RunKey, p.History, p.Messages, p.Size, time.Now().UnixMilli(), p.body)
		if err != nil {
			return err
		}
	}
	return nil
}

// OutboxBytes is the stored size of all that waits or is set aside.
func (s *Store) OutboxBytes(ctx context.Context) (size int64, err error) {
	err = s.each(ctx, "SELECT outbox_bytes FROM counters", nil, []any{&size}, func() error { return nil })
	return size, err
}

// Queued is a parcel in the outbox, without its messages.
type Queued struct {
	Parcel
	CreatedAt time.Time
}

// QueuedAfter lists the parcels past a sequence number, in order: those of one
// destination, or of all if it is empty.
func (s *Store) QueuedAfter(ctx context.Context, destination string, sequence int64) (parcels []Queued, err error) {
	var q Queued
	var createdAt int64
	err = s.each(ctx, `SELECT sequence, destination, dag_id, run_key, history, messages, size, created_at FROM outbox
		WHERE sequence > $1 AND $2 IN ('', destination) ORDER BY sequence`, []any{sequence, destination},
		[]any{&q.Sequence, &q.Destination, &q.DAGID, &q.RunKey, &q.History, &q.Messages, &q.Size, &createdAt}, func() error {
			q.CreatedAt = time.UnixMilli(createdAt)
			parcels = append(parcels, q)
			return nil
		})
	return parcels, err
}

// Messages reads the messages of a parcel, or none if it is gone.
func (s *Store) Messages(ctx context.Context, sequence int64) (messages []lineage.Message, err error) {
	var body sql.RawBytes
	err = s.each(ctx, "SELECT body FROM outbox WHERE sequence = $1", []any{sequence}, []any{&body}, func() (err error) {
		messages, err = unpackMessages(body)
		return err
	})
	return messages, err
}

// Backlog sums the size of what waits, by destination. With history, it counts
// only a backfill's messages.
func (s *Store) Backlog(ctx context.Context, history bool) (map[string]int64, error) {
	backlog := map[string]int64{}
	var destination string
	var size int64
	return backlog, s.each(ctx, "SELECT destination, SUM(size) FROM outbox WHERE history OR NOT $1 GROUP BY destination",
		[]any{history}, []any{&destination, &size}, func() error {
			backlog[destination] = size
			return nil
		})
}

// Span gives the sequence number of a destination's first parcel, or 0, and the
// newest that has been given to anything.
func (s *Store) Span(ctx context.Context, destination string) (first, newest int64, err error) {
	err = s.each(ctx, `SELECT COALESCE((SELECT sequence FROM outbox WHERE destination = $1 ORDER BY sequence LIMIT 1), 0),
		sequence FROM counters`, []any{destination}, []any{&first, &newest}, func() error { return nil })
	return first, newest, err
}

// Progress counts, by sequence number, the settled messages of the parcels that are partly sent.
type Progress map[int64]int

// Progress reads how far a destination has got.
func (s *Store) Progress(ctx context.Context, destination string) (Progress, error) {
	progress := Progress{}
	var settled sql.RawBytes
	return progress, s.each(ctx, "SELECT settled FROM progress WHERE destination = $1", []any{destination}, []any{&settled}, func() error {
		if err := json.Unmarshal(settled, &progress); err != nil {
			return fmt.Errorf("%w: %w", errDamaged, err)
		}
		return nil
	})
}

// Settle removes the parcels that are done, and records how far the others are.
func (tx *Tx) Settle(destination string, done []int64, progress Progress) error {
	settled, err := json.Marshal(progress)
	if err != nil {
		return err
	}
	if len(done) > 0 {
		_, err = tx.remove("outbox", "sequence IN "+list(done))
	}
	return errors.Join(err, tx.exec(`INSERT INTO progress VALUES ($1, $2)
		ON CONFLICT (destination) DO UPDATE SET settled = excluded.settled`, destination, string(settled)))
}

// DropQueue removes all that waits for a destination, and counts the parcels.
func (tx *Tx) DropQueue(destination string) (int, error) {
	return tx.remove("outbox", "destination = $1", destination)
}

func (tx *Tx) remove(table, filter string, args ...any) (count int, err error) {
	var size int64
	err = each(tx.ctx, tx.tx, "DELETE FROM "+table+" WHERE "+filter+" RETURNING length(body)", args, []any{&size}, func() error {
		count++
		tx.outboxBytes -= size
		return nil
	})
	return count, err
}
