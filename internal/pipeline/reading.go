package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/listener"
)

// A page of runs is cut at this many tries, which bounds memory.
const pageTries = 1000

// secretsLife is how soon a new connection's secrets are known while there is work.
const secretsLife = 10 * time.Second

// pages cuts runs into the groups that are read together.
func pages(refs []airflow.RunRef, summaries map[int64]airflow.Summary) (cut [][]airflow.RunRef) {
	start, tries := 0, 0
	for i, ref := range refs {
		if tries += 1 + summaries[ref.Key].Tries; tries >= pageTries || i == len(refs)-1 {
			cut, start, tries = append(cut, refs[start:i+1]), i+1, 0
		}
	}
	return cut
}

func keysOf(refs []airflow.RunRef) []int64 {
	keys := make([]int64, len(refs))
	for i, ref := range refs {
		keys[i] = ref.Key
	}
	return keys
}

// reading is one page of runs on its way from rows to masked reports.
type reading struct {
	*Pipeline
	ledgers map[int64]*state.Ledger
	// since gives the time before which a run's history is passed over.
	since func(*lineage.DAGRun) time.Time
	// history is set when a finished run is to reach destinations that lack it.
	history bool

	began       time.Time
	definitions map[airflow.DAGRef]*definition
	// changed holds the ledgers to store, and found the reports to go with them.
	changed []*state.Ledger
	found   []*state.Pending
}

func (r *reading) read(ctx context.Context, refs []airflow.RunRef) error {
	r.began = time.Now()
	r.refreshSecrets(ctx)
	runs, err := r.Source.Runs(ctx, refs)
	if err != nil {
		return err
	}
	rowsOf := make(map[int64]*lineage.RunRows, len(runs))
	r.definitions = map[airflow.DAGRef]*definition{}
	for i := range runs {
		rowsOf[runs[i].Run.Key] = &runs[i]
		r.want(&runs[i].Run, nil)
		for j := range runs[i].Tries {
			r.want(&runs[i].Run, &runs[i].Tries[j])
		}
	}
	for _, ref := range refs {
		if ledger := r.ledgers[ref.Key]; ledger.Open() {
			r.want(ledger.Run, nil)
			for _, entry := range ledger.Tries {
				r.want(ledger.Run, entry.Try)
			}
		}
	}
	if err := r.Pipeline.definitions.load(ctx, r.definitions); err != nil {
		return err
	}
	for _, ref := range refs {
		r.compare(r.ledgers[ref.Key], rowsOf[ref.Key])
	}
	return r.gather(ctx)
}

func (p *Pipeline) refreshSecrets(ctx context.Context) {
	p.secrets.Lock()
	defer p.secrets.Unlock()
	if time.Since(p.secretsAt) > secretsLife {
		p.secretsAt = time.Now()
		if err := p.Secrets.Refresh(ctx); err != nil {
			p.Log.Debug().Err(err).Msg("connections and variables stay as they were last read")
		}
	}
}

func dagRef(run *lineage.DAGRun, try *lineage.Try) airflow.DAGRef {
	ref := airflow.DAGRef{DAGID: run.DAGID, VersionID: run.VersionID}
	if try != nil {
		ref.VersionID = cmp.Or(try.VersionID, run.VersionID)
	}
	return ref
}

func (r *reading) want(run *lineage.DAGRun, try *lineage.Try) { r.definitions[dagRef(run, try)] = nil }

// compare takes nil for the rows of a run that is gone.
func (r *reading) compare(ledger *state.Ledger, rows *lineage.RunRows) {
	wasOpen := ledger.Open()
	if rows == nil {
		if wasOpen {
			r.report(ledger.Deleted(), nil)
			r.changed = append(r.changed, ledger)
		}
		return
	}
	r.Masker.Run(&rows.Run)
	view := listener.View{
		Since:    r.since(&rows.Run),
		TimesOut: r.definitions[dagRef(&rows.Run, nil)].whole.Attributes["dagrun_timeout"] != nil,
		Task: func(try *lineage.Try) *lineage.Task {
			return r.definitions[dagRef(&rows.Run, try)].whole.Tasks[try.TaskID]
		},
	}
	if len(ledger.Attempts) == 0 {
		ledger.Destinations = r.destinations
	}
	var had, lacking []string
	for _, name := range r.destinations {
		if slices.Contains(ledger.Destinations, name) {
			had = append(had, name)
		} else {
			lacking = append(lacking, name)
		}
	}
	found := len(r.found)
	transitions := ledger.Compare(rows, view)
	if len(lacking) > 0 && (r.history || wasOpen || len(transitions) > 0) {
		// A destination that is new to the run needs it from its START.
		if len(had) > 0 {
			r.report(transitions, had)
		}
		r.report(new(listener.Ledger).Compare(rows, view), lacking)
		ledger.Destinations = r.destinations
	} else if r.report(transitions, nil); len(transitions) > 0 {
		ledger.Destinations = r.destinations
	}
	// While a run is open, a fingerprint alone is not worth a write.
	if len(r.found) > found || !wasOpen || !ledger.Open() {
		r.changed = append(r.changed, ledger)
	}
	ledger.Fingerprint = rows.Fingerprint
}

func (r *reading) report(transitions []lineage.Transition, only []string) {
	rules := r.policy.Load()
	for _, transition := range transitions {
		definition := r.definitions[dagRef(transition.Run, transition.Try)]
		ruling := definition.ruledBy(rules)
		report := &lineage.Report{Transition: transition, DAG: ruling.outline, Controls: ruling.controls, Muted: ruling.muted}
		if try := transition.Try; try != nil {
			ruled, defined := ruling.tasks[try.TaskID]
			if !defined {
				ruled.task = &lineage.Task{ID: try.TaskID, Class: try.Operator}
				ruled.controls = rules.Task(definition.whole, ruled.task)
				report.Evidence.Problems = []lineage.Problem{{
					Kind: lineage.UnreadableDAG, Subject: transition.Run.DAGID,
					Message: cmp.Or(definition.problem, fmt.Sprintf("the serialized DAG has no task %q", try.TaskID)),
				}}
			}
			report.DAG, report.Task, report.Controls, report.Muted = definition.header, ruled.task, ruled.controls, nil
		}
		if !report.Controls.Emit {
			if transition.Event == lineage.Start {
				continue
			}
			report = suppressed(report)
		}
		r.found = append(r.found, &state.Pending{Report: report, SeenAt: r.began, Only: only})
	}
}

// suppressed keeps of a report only what `why` needs to explain its silence.
func suppressed(report *lineage.Report) *lineage.Report {
	run := report.Run
	bare := &lineage.Report{DAG: &lineage.DAG{ID: run.DAGID}, Task: report.Task, Controls: report.Controls}
	bare.Event, bare.Time = report.Event, report.Time
	bare.Run = &lineage.DAGRun{Key: run.Key, DAGID: run.DAGID, RunID: run.RunID}
	if report.Try != nil {
		bare.Try = &lineage.Try{TryKey: report.Try.TryKey}
	}
	return bare
}
