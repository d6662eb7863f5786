package state

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// ErrCommitInDoubt means that the connection failed during a commit, which may have taken effect.
var ErrCommitInDoubt = errors.New("the outcome of a write is not known")

// Tx is a write under way.
type Tx struct {
	ctx        context.Context
	tx         *sql.Tx
	statements map[string]*sql.Stmt
	sequence   int64
	// outboxBytes is the stored size of the outbox and of what is set aside.
	outboxBytes int64
}

// Write runs write in one transaction. With a lease, it fails with
// ErrLeaseLost once the lease is another's.
func (s *Store) Write(ctx context.Context, lease *Lease, write func(*Tx) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	// A write that has begun is finished: what it records has already happened.
	return s.explain(s.write(context.WithoutCancel(ctx), lease, write))
}

func (s *Store) write(ctx context.Context, lease *Lease, write func(*Tx) error) error {
	sqlTx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer sqlTx.Rollback()
	tx := &Tx{ctx: ctx, tx: sqlTx, statements: map[string]*sql.Stmt{}}
	counters := "SELECT sequence, outbox_bytes FROM counters"
	if s.folder == "" {
		counters += " FOR UPDATE"
	}
	if err := sqlTx.QueryRowContext(ctx, counters).Scan(&tx.sequence, &tx.outboxBytes); err != nil {
		return err
	}
	if err := lease.fence(tx); err != nil {
		return err
	}
	sequence, outboxBytes := tx.sequence, tx.outboxBytes
	if err := write(tx); err != nil {
		return err
	}
	if sequence != tx.sequence || outboxBytes != tx.outboxBytes {
		if err := tx.exec("UPDATE counters SET sequence = $1, outbox_bytes = $2", tx.sequence, tx.outboxBytes); err != nil {
			return err
		}
	}
	if err := sqlTx.Commit(); err != nil && s.Shared() {
		return fmt.Errorf("%w: %w", ErrCommitInDoubt, err)
	} else if err != nil {
		return err
	}
	return nil
}

func (tx *Tx) next() int64 {
	tx.sequence++
	return tx.sequence
}

// change runs a statement and counts the rows that it changed.
func (tx *Tx) change(query string, args ...any) (int64, error) {
	statement, prepared := tx.statements[query]
	var result sql.Result
	var err error
	if !prepared {
		// Preparing pays only from the second use on.
		tx.statements[query] = nil
		result, err = tx.tx.ExecContext(tx.ctx, query, args...)
	} else {
		if statement == nil {
			if statement, err = tx.tx.PrepareContext(tx.ctx, query); err != nil {
				return 0, err
			}
			tx.statements[query] = statement
		}
		result, err = statement.ExecContext(tx.ctx, args...)
	}
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (tx *Tx) exec(query string, args ...any) error {
	_, err := tx.change(query, args...)
	return err
}

// SetMark stores a named position.
func (tx *Tx) SetMark(name, value string) error {
	return tx.exec("INSERT INTO marks VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value", name, value)
}
