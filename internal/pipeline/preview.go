package pipeline

import (
	"context"
	"runtime/debug"
	"time"

	"github.com/ol-agent/ol-agent/internal/state"
)

// preview reads each DAG's latest run once, without sending it, so that the page
// has something to show from the first start.
func (p *Pipeline) preview(ctx context.Context, lease *state.Lease) error {
	if marks, err := p.Store.Marks(ctx); err != nil || marks[markPreviewed] != "" {
		return nil // The next start tries again.
	}
	err := p.latestEnds(ctx, func(ends newestEnds) error {
		return p.Store.Write(ctx, lease, func(tx *state.Tx) error { return ends.store(tx, true) })
	})
	if err != nil {
		return err
	}
	p.definitions.expire(time.Now())
	debug.FreeOSMemory()
	p.Log.Info().Msg("the DAGs' latest runs are read for the page; 'ol-agent backfill' sends the past")
	return p.persist(ctx, func() error {
		return p.Store.Write(ctx, lease, func(tx *state.Tx) error { return tx.SetMark(markPreviewed, "true") })
	})
}
