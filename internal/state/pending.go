package state

import (
	"context"
	"database/sql"
	"time"

	"github.com/ol-agent/ol-agent/lineage"
)

// Pending is a masked report that is not yet in the outbox, or that is there
// and may be followed by a fuller one.
type Pending struct {
	ID     int64           `json:"-"`
	Report *lineage.Report `json:"report"`
	SeenAt time.Time       `json:"seenAt"`
	// Only names the destinations that it is for, if not all.
	Only []string `json:"only,omitempty"`
	// Sent is set for a report that has gone out without some of its evidence.
	Sent bool `json:"sent,omitempty"`
}

// Pending reads all pending reports, oldest first.
func (s *Store) Pending(ctx context.Context) (all []*Pending, err error) {
	var id int64
	var body sql.RawBytes
	err = s.each(ctx, "SELECT id, body FROM pending ORDER BY id", nil, []any{&id, &body}, func() error {
		all = append(all, &Pending{ID: id})
		return unpack(body, all[len(all)-1])
	})
	return all, err
}

// AddPending stores a report and gives it its ID.
func (tx *Tx) AddPending(pending *Pending) error {
	pending.ID = tx.next()
	return tx.PutPending(pending)
}

// PutPending stores a report under the ID that it has.
func (tx *Tx) PutPending(pending *Pending) error {
	body, err := pack(pending)
	if err != nil {
		return err
	}
	return tx.exec("INSERT INTO pending VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET body = excluded.body",
		pending.ID, pending.Report.Run.Key, body)
}

// DeletePending removes reports that need nothing more.
func (tx *Tx) DeletePending(ids []int64) error {
	return tx.exec("DELETE FROM pending WHERE id IN " + list(ids))
}
