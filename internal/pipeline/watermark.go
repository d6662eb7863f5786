package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/lineage"
)

// The names of the positions in the state.
const (
	markCursor    = "cursor"
	markWatermark = "watermark"
	markPaused    = "paused"
	markSweep     = "sweep"
	markPreviewed = "previewed"
)

// watermark parts what the live agent answers for from what only a backfill sends.
type watermark struct {
	// Since is by Airflow's clock. Runs past Key are reported whole, whatever the clocks say.
	Since time.Time `json:"since"`
	Key   int64     `json:"key"`
	// First is set when the runs that were open at Since are reported whole too.
	First bool `json:"first,omitempty"`
}

func (w watermark) since(run *lineage.DAGRun) time.Time {
	switch {
	case run.Key > w.Key:
		return time.Time{}
	case w.First && (run.EndedAt.IsZero() || run.EndedAt.After(w.Since)) && run.QueuedAt.Before(w.Since):
		return run.QueuedAt
	}
	return w.Since
}

// concerns says whether a run that has no ledger may have something to report.
func (w watermark) concerns(key int64, summary airflow.Summary) bool {
	return key > w.Key || summary.Open || summary.UpdatedAt.After(w.Since)
}

func (w watermark) store(tx *state.Tx) error {
	text, _ := json.Marshal(w)
	return tx.SetMark(markWatermark, string(text))
}

// Pause records that the agent is switched off, so that its next start passes
// over what happens meanwhile.
func Pause(ctx context.Context, store *state.Store) error {
	return store.Write(ctx, nil, func(tx *state.Tx) error { return tx.SetMark(markPaused, "true") })
}

// resume reads where the last agent stopped, or else starts from now.
func (w *watcher) resume(ctx context.Context) error {
	marks, err := w.Store.Marks(ctx)
	if err != nil {
		return err
	}
	info, err := w.Source.Info(ctx)
	if err != nil {
		return err
	}
	w.identity, w.exhaustive, w.cursor, w.sweep.old = info.Identity, info.Exhaustive, marks[markCursor], marks[markSweep]
	if w.cursor != "" && marks[markPaused] == "" {
		if err := json.Unmarshal([]byte(marks[markWatermark]), &w.watermark); err != nil {
			return fmt.Errorf("%w: its watermark is damaged; move it away and start again", state.ErrRefused)
		}
		return nil
	}
	w.cursor, w.watermark = info.Cursor, watermark{Since: info.Now, Key: info.LastKey, First: marks[markPaused] == ""}
	return w.Store.Write(ctx, w.lease, func(tx *state.Tx) error {
		return errors.Join(w.watermark.store(tx), tx.SetMark(markCursor, w.cursor), tx.SetMark(markPaused, ""))
	})
}
