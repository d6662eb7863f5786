package state

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ol-agent/ol-agent/e2e/testenv"
	"github.com/ol-agent/ol-agent/lineage"
)

func open(t *testing.T, location string) *Store {
	t.Helper()
	store, err := Open(t.Context(), location)
	must(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func onBoth(t *testing.T, test func(t *testing.T, location string)) {
	t.Run("folder", func(t *testing.T) { test(t, filepath.Join(t.TempDir(), "a state?")) })
	t.Run("postgres", func(t *testing.T) { test(t, testenv.Postgres(t)) })
}

func TestALedgerIsReplacedOnlyByWhoeverReadIt(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		store, other := open(t, location), open(t, location)
		put := func(s *Store, ledger *Ledger) error {
			return s.Write(t.Context(), nil, func(tx *Tx) error { return errors.Join(tx.SetMark("by", ledger.RunID), tx.PutLedger(ledger)) })
		}
		for range 2 {
			mine, err := store.Ledgers(t.Context(), []int64{7})
			must(t, err)
			theirs, err := other.Ledgers(t.Context(), []int64{7})
			must(t, err)
			mine[7].RunID, theirs[7].RunID = "first", "second"
			must(t, put(store, mine[7]))
			if err := put(other, theirs[7]); !errors.Is(err, ErrStale) {
				t.Fatalf("the second write: %v", err)
			}
			if marks, _ := other.Marks(t.Context()); marks["by"] != "first" {
				t.Fatalf("a failed write left %v", marks)
			}
		}
	})
}

func TestPruningSparesOpenRuns(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		store := open(t, location)
		running := &Ledger{Key: 9}
		running.Run = &lineage.DAGRun{}
		must(t, store.Write(t.Context(), nil, func(tx *Tx) error {
			must(t, errors.Join(tx.PutLedger(&Ledger{Key: 3}), tx.PutLedger(running)))
			if count, _, _ := tx.Prune(time.Now().Add(-time.Hour), 10); count != 0 {
				t.Error("a recent run was pruned")
			}
			count, lastKey, err := tx.Prune(time.Now().Add(time.Hour), 10)
			if count != 1 || lastKey != 3 {
				t.Errorf("pruned %d up to %d", count, lastKey)
			}
			return err
		}))
		must(t, store.Shrink(t.Context()))
		if left, err := store.OpenLedgers(t.Context()); err != nil || left[9] == nil {
			t.Error(left, err)
		}
	})
}

func TestAJobKeepsItsNewestEndAndPrefersTheOneThatWasSent(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		store := open(t, location)
		end := func(second int64, runID string, unsent bool) Latest {
			transition := lineage.Transition{Time: time.Unix(second, 0), Run: &lineage.DAGRun{DAGID: "d", RunID: runID}}
			return Latest{Report: &lineage.Report{Transition: transition}, Unsent: unsent}
		}
		must(t, store.Write(t.Context(), nil, func(tx *Tx) error {
			return errors.Join(tx.PutLatest(end(5, "sent", false)), tx.PutLatest(end(5, "shown", true)), tx.PutLatest(end(4, "older", false)))
		}))
		var kept []string
		must(t, store.LatestOf(t.Context(), "d", func(l Latest) error { kept = append(kept, l.Report.Run.RunID); return nil }))
		if !cmp.Equal(kept, []string{"sent"}) {
			t.Error(kept)
		}
	})
}

func TestMessagesComeBackByteForByte(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		store := open(t, location)
		messages := []lineage.Message{
			{Run: "r", Event: lineage.Start, Job: "é", Key: "k", Body: bytes.Repeat([]byte{0, 0xff}, parcelBytes)},
			{Body: []byte("second")},
		}
		must(t, store.Write(t.Context(), nil, func(tx *Tx) error { return tx.Append(Pack(Lane{Destination: "d"}, false, messages)...) }))
		parcels, err := store.QueuedAfter(t.Context(), "d", 0)
		must(t, err)
		var got []lineage.Message
		for _, parcel := range parcels {
			some, err := store.Messages(t.Context(), parcel.Sequence)
			must(t, err)
			got = append(got, some...)
		}
		if len(parcels) != 2 || !cmp.Equal(got, messages) {
			t.Errorf("%d parcels hold other messages", len(parcels))
		}
		body := packMessages(messages[1])
		body[len(body)-8] ^= 1
		_, err = store.db.Exec("UPDATE outbox SET body = $1", body)
		must(t, err)
		if _, err := store.Messages(t.Context(), parcels[0].Sequence); !errors.Is(err, ErrRefused) {
			t.Errorf("a flipped bit gives %v", err)
		}
	})
}

func TestAStateIsRefusedWithTheWayOut(t *testing.T) {
	refused := func(t *testing.T, err error, way string) {
		t.Helper()
		if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), way) {
			t.Errorf("got %v", err)
		}
	}
	t.Run("of another namespace", func(t *testing.T) {
		store := open(t, t.TempDir())
		must(t, store.Claim(t.Context(), map[string]string{"namespace": "a"}))
		must(t, store.Claim(t.Context(), map[string]string{"namespace": "a"}))
		refused(t, store.Claim(t.Context(), map[string]string{"namespace": "b"}), "its own --state")
	})
	t.Run("damaged", func(t *testing.T) {
		folder := t.TempDir()
		must(t, os.WriteFile(filepath.Join(folder, "state.db"), bytes.Repeat([]byte("junk"), 2000), 0o600))
		_, err := Open(t.Context(), folder)
		refused(t, err, "move it away")
	})
	t.Run("of a newer format", func(t *testing.T) {
		onBoth(t, func(t *testing.T, location string) {
			_, err := open(t, location).db.Exec("INSERT INTO state_version (version_id, is_applied) VALUES (999, TRUE)")
			must(t, err)
			_, err = Open(t.Context(), location)
			refused(t, err, "newer agent")
		})
	})
}

func TestADutyHasOneHolder(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		store, other := open(t, location), open(t, location)
		lease, err := store.Acquire(t.Context(), Reading)
		must(t, err)
		if _, err := other.Acquire(t.Context(), Reading); !errors.Is(err, ErrHeld) {
			t.Fatal(err)
		}
		lease.Release()
		next, err := other.Acquire(t.Context(), Reading)
		must(t, err)
		defer next.Release()
		if next.Seized || !next.Certain() {
			t.Errorf("after a release: %+v", next)
		}
	})
}

func TestADeposedHolderCannotWrite(t *testing.T) {
	location := testenv.Postgres(t)
	store, other := open(t, location), open(t, location)
	old, err := store.Acquire(t.Context(), Sending("d"))
	must(t, err)
	defer old.Release()
	var successor *Lease
	testenv.Eventually(t, time.Minute, func() (err error) {
		if _, err = store.db.Exec("UPDATE leases SET expires = 1"); err == nil {
			successor, err = other.Acquire(t.Context(), Sending("d"))
		}
		return err
	})
	defer successor.Release()
	if err := store.Write(t.Context(), old, func(*Tx) error { return nil }); !errors.Is(err, ErrLeaseLost) || !successor.Seized {
		t.Errorf("write: %v, seized: %t", err, successor.Seized)
	}
	<-old.Lost()
}
