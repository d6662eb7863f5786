package state

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/gofrs/flock"
)

// Duty is something that only one process may do at a time.
type Duty string

// Reading is the live agent's duty.
const Reading Duty = "read"

// Sending is the duty of emptying a destination's queue. It is the live agent's,
// unless a backfill had it first or the live agent has no such destination.
func Sending(destination string) Duty {
	return Duty(fmt.Sprintf("send-%016x", xxhash.Sum64String(destination)))
}

const (
	leaseLife  = 6 * time.Second
	renewEvery = time.Second
	// The database's clock decides, so that the agents' clocks need not agree.
	databaseNow = "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)"
)

var (
	// ErrLeaseLost means that another process has taken over.
	ErrLeaseLost = errors.New("another agent has taken over")
	// ErrHeld means that another process has the duty now.
	ErrHeld = errors.New("another process holds the lease")
)

// Lease is the right to a duty. In a folder it is a file lock, which lasts as
// long as its process. In PostgreSQL it is renewed every second.
type Lease struct {
	// Seized is set if the last holder may still be alive.
	Seized bool

	store *Store
	duty  Duty
	file  *flock.Flock
	epoch int64
	// renewedAt is the last time at which the lease was certainly held.
	renewedAt atomic.Pointer[time.Time]
	lost      chan struct{}
	stop      context.CancelFunc
	stopped   chan struct{}
}

// Shared says whether a standby on another machine can use the store.
func (s *Store) Shared() bool { return s.folder == "" }

// Acquire takes a duty, or fails at once with ErrHeld.
func (s *Store) Acquire(ctx context.Context, duty Duty) (*Lease, error) {
	lease := &Lease{store: s, duty: duty, lost: make(chan struct{})}
	if !s.Shared() {
		lease.file = flock.New(filepath.Join(s.folder, string(duty)+".lock"))
		locked, err := lease.file.TryLock()
		if err == nil && !locked {
			return nil, ErrHeld
		}
		return lease, s.explain(err)
	}
	asked := time.Now()
	err := s.db.QueryRowContext(ctx, `WITH before AS (SELECT expires FROM leases WHERE name = $1)
		INSERT INTO leases VALUES ($1, 1, `+databaseNow+` + $2) ON CONFLICT (name) DO UPDATE
		SET epoch = leases.epoch + 1, expires = excluded.expires WHERE leases.expires < `+databaseNow+`
		RETURNING epoch, EXISTS (SELECT 1 FROM before WHERE expires > 0)`, duty, leaseLife.Milliseconds()).Scan(&lease.epoch, &lease.Seized)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, ErrHeld
	} else if err != nil {
		return nil, s.explain(err)
	}
	lease.renewedAt.Store(&asked)
	lease.stopped = make(chan struct{})
	ctx, lease.stop = context.WithCancel(context.WithoutCancel(ctx))
	go lease.renew(ctx)
	return lease, nil
}

// Await waits for a duty until ctx ends.
func (s *Store) Await(ctx context.Context, duty Duty) (*Lease, error) {
	for {
		// Any failure but a refusal may pass, as when the database restarts.
		lease, err := s.Acquire(ctx, duty)
		if err == nil || errors.Is(err, ErrRefused) {
			return lease, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(renewEvery / 4):
		}
	}
}

func (l *Lease) renew(ctx context.Context) {
	defer close(l.stopped)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(renewEvery):
		}
		asked := time.Now()
		attempt, cancel := context.WithTimeout(ctx, leaseLife/2)
		result, err := l.store.db.ExecContext(attempt, "UPDATE leases SET expires = "+databaseNow+" + $3 WHERE name = $1 AND epoch = $2",
			l.duty, l.epoch, leaseLife.Milliseconds())
		cancel()
		if err != nil {
			continue
		}
		if renewed, _ := result.RowsAffected(); renewed == 0 {
			close(l.lost)
			return
		}
		l.renewedAt.Store(&asked)
	}
}

// Lost is closed once another process is known to have taken the duty.
func (l *Lease) Lost() <-chan struct{} { return l.lost }

// Certain says whether the duty is surely still this process's. It is false
// after a pause, before the process can have heard of a successor.
func (l *Lease) Certain() bool {
	if l.file != nil {
		return true
	}
	renewedAt := *l.renewedAt.Load()
	// The monotonic clock stands still while a machine sleeps, so the wall clock is asked too.
	return max(time.Since(renewedAt), time.Since(renewedAt.Round(0))) < leaseLife-time.Second
}

func (l *Lease) fence(tx *Tx) error {
	if l == nil || l.file != nil {
		return nil
	}
	var epoch int64
	if err := tx.tx.QueryRowContext(tx.ctx, "SELECT epoch FROM leases WHERE name = $1 FOR SHARE", l.duty).Scan(&epoch); err != nil {
		return err
	}
	if epoch != l.epoch {
		return ErrLeaseLost
	}
	return nil
}

// Release lets another process take the duty at once.
func (l *Lease) Release() {
	if l.file != nil {
		_ = l.file.Close()
		return
	}
	l.stop()
	<-l.stopped
	ctx, cancel := context.WithTimeout(context.Background(), renewEvery)
	defer cancel()
	// If this fails, the lease runs out by itself.
	_, _ = l.store.db.ExecContext(ctx, "UPDATE leases SET expires = 0 WHERE name = $1 AND epoch = $2", l.duty, l.epoch)
}
