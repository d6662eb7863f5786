package state

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/ol-agent/ol-agent/lineage"
)

// doubtLife is how long a START that is on its way may take to arrive.
const doubtLife = 24 * time.Hour

// Rejected is a message that has been set aside.
type Rejected struct {
	Lane
	ID      int64
	Reason  string
	At      time.Time
	Message lineage.Message
	// Retry is set once somebody has asked for it to be sent again.
	Retry bool
}

// SetAside keeps a message that its backend will not take.
func (tx *Tx) SetAside(lane Lane, message lineage.Message, reason string) error {
	body := packMessages(message)
	tx.outboxBytes += int64(len(body))
	// The reason quotes a backend, and PostgreSQL takes only clean text.
	reason = strings.ToValidUTF8(strings.ReplaceAll(reason, "\x00", ""), "?")
	err := tx.exec("INSERT INTO rejected VALUES ($1, $2, $3, $4, $5, $6, FALSE, $7)",
		tx.next(), lane.Destination, lane.DAGID, lane.RunKey, reason, time.Now().UnixMilli(), body)
	if err != nil || message.Event != lineage.Start {
		return err
	}
	return tx.exec(`INSERT INTO doubts VALUES ($1, $2, $3, $4, NULL, NULL, NULL)
		ON CONFLICT (destination, run_id) DO UPDATE SET expires_at = NULL`, lane.Destination, message.Run, lane.DAGID, lane.RunKey)
}

// Doubt notes that a run's START may reach the backend after its end. The end is
// then kept, and sent once more at a given time.
func (tx *Tx) Doubt(lane Lane, run string, due time.Time) error {
	return tx.exec(`INSERT INTO doubts VALUES ($1, $2, $3, $4, $5, $6, NULL)
		ON CONFLICT (destination, run_id) DO UPDATE SET due_at = excluded.due_at`,
		lane.Destination, run, lane.DAGID, lane.RunKey, due.UnixMilli(), time.Now().Add(doubtLife).UnixMilli())
}

// KeepEnd stores the delivered end of a run that is in doubt.
func (tx *Tx) KeepEnd(destination string, end lineage.Message) error {
	return tx.exec("UPDATE doubts SET last_end = $3 WHERE destination = $1 AND run_id = $2", destination, end.Run, packMessages(end))
}

// Doubts names a destination's runs that are in doubt.
func (s *Store) Doubts(ctx context.Context, destination string) (map[string]bool, error) {
	runs := map[string]bool{}
	var run string
	return runs, s.each(ctx, "SELECT run_id FROM doubts WHERE destination = $1", []any{destination}, []any{&run}, func() error {
		runs[run] = true
		return nil
	})
}

// Rejected visits up to limit messages that are set aside, oldest first.
func (s *Store) Rejected(ctx context.Context, limit int, visit func(Rejected)) error {
	return s.explain(rejected(ctx, s.db, "1 = 1 ORDER BY id LIMIT $1", []any{limit}, visit))
}

// CountRejected counts the messages that are set aside, by destination.
func (s *Store) CountRejected(ctx context.Context) (map[string]int, error) {
	counts := map[string]int{}
	var destination string
	var count int
	return counts, s.each(ctx, "SELECT destination, COUNT(*) FROM rejected GROUP BY destination", nil,
		[]any{&destination, &count}, func() error {
			counts[destination] = count
			return nil
		})
}

func rejected(ctx context.Context, db querier, filter string, args []any, visit func(Rejected)) error {
	var r Rejected
	var at int64
	var body sql.RawBytes
	return each(ctx, db, "SELECT id, destination, dag_id, run_key, reason, rejected_at, retry, body FROM rejected WHERE "+filter, args,
		[]any{&r.ID, &r.Destination, &r.DAGID, &r.RunKey, &r.Reason, &at, &r.Retry, &body}, func() error {
			messages, err := unpackMessages(body)
			if err == nil {
				r.At, r.Message = time.UnixMilli(at), messages[0]
				visit(r)
			}
			return err
		})
}

// Retry asks for messages that are set aside to be sent again. The process that
// sends does it, through Requeue.
func (tx *Tx) Retry(ids []int64) error {
	return tx.exec("UPDATE rejected SET retry = TRUE WHERE id IN " + list(ids))
}

// DropRejected removes messages that are set aside.
func (tx *Tx) DropRejected(ids []int64) error {
	var starts []Rejected
	err := rejected(tx.ctx, tx.tx, "id IN "+list(ids), nil, func(r Rejected) {
		r.Message.Body = nil
		starts = append(starts, r)
	})
	for _, r := range starts {
		if err == nil && r.Message.Event == lineage.Start {
			err = tx.exec("UPDATE doubts SET expires_at = $3 WHERE destination = $1 AND run_id = $2",
				r.Destination, r.Message.Run, time.Now().Add(doubtLife).UnixMilli())
		}
	}
	if err == nil {
		_, err = tx.remove("rejected", "id IN "+list(ids))
	}
	return err
}

// RequeueDue says whether Requeue has anything to do.
func (s *Store) RequeueDue(ctx context.Context, destination string) (due bool, err error) {
	err = s.each(ctx, `SELECT EXISTS (SELECT 1 FROM rejected WHERE destination = $1 AND retry) OR EXISTS
		(SELECT 1 FROM doubts WHERE destination = $1 AND (expires_at < $2 OR due_at <= $2 AND last_end IS NOT NULL))`,
		[]any{destination, time.Now().UnixMilli()}, []any{&due}, func() error { return nil })
	return due, err
}

// Requeue appends the messages that are to be sent again. It leaves a run that
// has others waiting, since the kept end might then not be the last. Only the
// holder of the Sending lease may call it.
func (tx *Tx) Requeue(destination string) error {
	const idle = "destination = $1 AND run_key NOT IN (SELECT run_key FROM outbox WHERE destination = $1)"
	now := time.Now().UnixMilli()
	var again []Rejected
	err := rejected(tx.ctx, tx.tx, "retry AND "+idle+" ORDER BY id LIMIT 1000", []any{destination}, func(r Rejected) { again = append(again, r) })
	if err != nil {
		return err
	}
	var ids []int64
	var parcels []Parcel
	for _, r := range again {
		ids, parcels = append(ids, r.ID), append(parcels, Pack(r.Lane, false, []lineage.Message{r.Message})...)
		if r.Message.Event == lineage.Start {
			if err := tx.Doubt(r.Lane, r.Message.Run, time.UnixMilli(now)); err != nil {
				return err
			}
		}
	}
	if err := tx.DropRejected(ids); err != nil {
		return err
	}
	lane := Lane{Destination: destination}
	var body sql.RawBytes
	err = each(tx.ctx, tx.tx, "UPDATE doubts SET due_at = NULL WHERE "+idle+" AND due_at <= $2 AND last_end IS NOT NULL RETURNING dag_id, run_key, last_end",
		[]any{destination, now}, []any{&lane.DAGID, &lane.RunKey, &body}, func() error {
			end, err := unpackMessages(body)
			parcels = append(parcels, Pack(lane, false, end)...)
			return err
		})
	if err != nil {
		return err
	}
	if err := tx.Append(parcels...); err != nil {
		return err
	}
	return tx.exec("DELETE FROM doubts WHERE destination = $1 AND expires_at < $2", destination, now)
}
