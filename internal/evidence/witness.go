// Package evidence finds what is known only while a task runs: the companion's
// records first, and else the try's log.
//
// Neither need be there when a try's state changes. A report is held for a few
// seconds where evidence is expected, then goes out as it is, and goes out again
// if the evidence comes within the next minutes. What is expected is learnt from
// earlier tries, so an Airflow without the companion or without reachable logs
// is not waited for. A slow log holds up nothing but its own try.
package evidence

import (
	"context"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/airflow/tasklog"
	"github.com/ol-agent/ol-agent/lineage"
)

// Records reads the companion's records of each report's try.
type Records interface {
	Records(ctx context.Context, reports []*lineage.Report) ([]airflow.Records, error)
}

// Code reads a DAG's file, and tells when it was stored.
type Code interface {
	Code(ctx context.Context, version airflow.Version) (string, time.Time, error)
}

// Connections lists the known connections, even with an error.
type Connections interface {
	All(ctx context.Context) ([]lineage.Connection, error)
}

// Options configure a Witness. Records, Folder and API may each be unset.
type Options struct {
	Records     Records
	Folder      tasklog.Folder
	API         tasklog.Store
	Code        Code
	Connections Connections
	// HookConnections gives a connection id by "DAG.TASK", by DAG, or by a hook's class.
	HookConnections map[string]string
	// Installed says that the companion is known to run in every task.
	Installed bool
	// Customised says that Python extractors or facet functions are configured,
	// and PythonTimeout is how long they may take.
	Customised    bool
	PythonTimeout time.Duration
	// Wait is how long a report is held, and Late how long its evidence is looked for.
	Wait, Late time.Duration
	Log        zerolog.Logger
}

// Witness is safe for concurrent use.
type Witness struct {
	Options
	companion, logs expectation
	lookout         lookout
	reads           *reads
	sources         *sources
}

// New makes a Witness, which must be closed.
func New(options Options) *Witness {
	return &Witness{Options: options, reads: newReads(), sources: newSources(options.Code)}
}

// Close ends the reads that are under way.
func (w *Witness) Close() { w.reads.close() }

// tryKey identifies a try across runs.
type tryKey struct {
	run int64
	lineage.TryKey
}

func keyOf(report *lineage.Report) tryKey { return tryKey{report.Run.Key, report.Try.TryKey} }

// search is one inquiry while it is answered.
type search struct {
	*lineage.Inquiry
	// last says that nothing is worth waiting for.
	last    bool
	records airflow.Records
	read    *read
}

func (s *search) isEnd() bool { return s.Report.Event != lineage.Start }

// await keeps the most patient of the verdicts that it is given.
func (s *search) await(hold, late time.Duration) {
	switch {
	case s.last:
	case s.Waited < hold && !s.Sent:
		s.Verdict = lineage.Wait
	case s.Waited < late && s.isEnd() && s.Verdict != lineage.Wait:
		s.Verdict = lineage.Late
	}
}

// Enrich gives each inquiry its verdict, and a report that goes out its evidence.
// It fails only where an inquiry is final and asking again could help.
func (w *Witness) Enrich(ctx context.Context, inquiries []*lineage.Inquiry) error {
	searches := make([]*search, 0, len(inquiries))
	final := false
	for _, inquiry := range inquiries {
		inquiry.Verdict, inquiry.Added = lineage.Settled, false
		inquiry.Again = min(max(inquiry.Waited/3, 50*time.Millisecond), time.Minute)
		if report := inquiry.Report; report.Try.Hostname != "" && !report.Task.Trivial {
			searches = append(searches, &search{Inquiry: inquiry, last: inquiry.Final || time.Since(report.Time) > w.Late+clockSlack})
			final = final || inquiry.Final
		}
	}
	if err := w.findRecords(ctx, searches); err != nil && final {
		return err
	} else if err != nil {
		w.Log.Debug().Err(err).Msg("the companion's records could not be read")
		for _, s := range searches {
			// The records keep, and the database's failure is reported where it is polled.
			s.Verdict, s.Again = lineage.Wait, time.Second
		}
		return nil
	}
	for _, s := range searches {
		w.awaitRecord(s)
	}
	stores := w.Stores()
	w.readLogs(ctx, slices.DeleteFunc(slices.Clone(searches), func(s *search) bool { return len(stores) == 0 || !needsLog(s) }), stores, final)
	clues := &investigation{Witness: w, ctx: ctx, began: time.Now()}
	for _, s := range searches {
		if w.awaitLog(s); s.Verdict != lineage.Wait {
			w.addRecords(s)
			clues.addLog(s, len(stores) > 0)
		}
	}
	if final && clues.err != nil {
		return clues.err
	}
	return ctx.Err()
}

// clockSlack allows for a difference between Airflow's clock and the agent's.
const clockSlack = time.Minute

// Stores lists the places where logs are looked for now.
func (w *Witness) Stores() (stores []tasklog.Store) {
	if w.Folder != "" && w.Folder.Exists() {
		stores = append(stores, w.Folder)
	}
	if w.API != nil {
		stores = append(stores, w.API)
	}
	return stores
}
