package state

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Each file in testdata was written in an earlier format, and is never written again.
func TestAStateOfAnEarlierFormatOpensWhole(t *testing.T) {
	files, _ := filepath.Glob("testdata/format-*.db")
	if len(files) == 0 {
		t.Fatal("there is no state to open")
	}
	for _, file := range files {
		content, err := os.ReadFile(file)
		must(t, err)
		folder := t.TempDir()
		must(t, os.WriteFile(filepath.Join(folder, "state.db"), content, 0o600))
		store, ctx := open(t, folder), t.Context()

		var got []string
		found := func(values ...any) { got = append(got, fmt.Sprintln(values...)) }
		marks, err := store.Marks(ctx)
		found(marks, err)
		ledgers, err := store.OpenLedgers(ctx)
		must(t, err)
		for _, end := range ledgers[7].Deleted() {
			found(end.Event, end.Run.DAGID, end.Try != nil, end.Time, ledgers[7].Destinations)
		}
		pending, err := store.Pending(ctx)
		must(t, err)
		found(pending[0].Report.Event, pending[0].Report.Try.TryKey, string(pending[0].Report.Evidence.Fields["sql"].Value))
		progress, err := store.Progress(ctx, "http")
		must(t, err)
		messages, err := store.Messages(ctx, 1)
		found(string(messages[progress[1]].Body), err)
		must(t, store.Rejected(ctx, 10, func(r Rejected) { found(r.Reason, string(r.Message.Body)) }))
		must(t, store.LatestOf(ctx, "orders", func(l Latest) error { found(l.Report.Task.ID); return nil }))
		want := []string{
			"map[namespace:shop] <nil>\n",
			"FAIL orders true 2026-01-02 03:04:05 +0000 UTC [http]\n", "FAIL orders false 2026-01-02 03:04:05 +0000 UTC [http]\n",
			"START {load -1 1 } \"SELECT 1\"\n", "waiting <nil>\n", "status 422 refused\n", "load\n",
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", file, diff)
		}
		var version int
		must(t, store.db.QueryRow("SELECT MAX(version_id) FROM state_version").Scan(&version))
		if known, _ := migrations.ReadDir("migrations"); version != len(known) {
			t.Errorf("%s is left at format %d", file, version)
		}
	}
}
