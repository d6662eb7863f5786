package pipeline

import (
	"context"
	"slices"

	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
)

// extract finds the lineage of the tries, and applies the policy's exclusions.
func (p *Pipeline) extract(ctx context.Context, ready []*state.Pending) error {
	var tries []*lineage.Report
	for _, pending := range ready {
		if report := pending.Report; report.Try != nil && report.Controls.Emit {
			report.Lineage = lineage.Lineage{}
			tries = append(tries, report)
		}
	}
	if len(tries) == 0 {
		return nil
	}
	if err := p.Extractor.Extract(ctx, tries); err != nil {
		return err
	}
	rules := p.policy.Load()
	for _, report := range tries {
		if rules.Filter(report); report.Event == lineage.Start {
			// A backend keeps a START's error for good, also after an end that lacks nothing.
			report.Lineage.Problems = slices.DeleteFunc(report.Lineage.Problems, mayPass)
		}
	}
	return nil
}

// mayPass tells a gap that later evidence can fill. The try's end names it if none has.
func mayPass(problem lineage.Problem) bool {
	return problem.Kind == lineage.CutOff || problem.Kind == lineage.NotRendered || problem.Kind == lineage.LogUnavailable
}

// encode turns reports into parcels. Those of one run are next to each other.
func (p *Pipeline) encode(ready []*state.Pending, history func(runKey int64) bool) (parcels []state.Parcel) {
	// Packing a long run piece by piece keeps only its compressed form in memory.
	const piece = 256
	for len(ready) > 0 {
		run, count := ready[0].Report.Run, 1
		for count < min(len(ready), piece) && ready[count].Report.Run.Key == run.Key && ready[count].Report.Run.DAGID == run.DAGID {
			count++
		}
		for i, messages := range p.messages(ready[:count]) {
			lane := state.Lane{Destination: p.destinations[i], DAGID: run.DAGID, RunKey: run.Key}
			parcels = append(parcels, state.Pack(lane, history(run.Key), messages)...)
		}
		ready = ready[count:]
	}
	return parcels
}

// messages encodes reports for each destination, once for each encoder.
func (p *Pipeline) messages(ready []*state.Pending) [][]lineage.Message {
	messages := make([][]lineage.Message, len(p.Destinations))
	encoded := make(map[transport.Encoder][]lineage.Message, 1)
	for _, pending := range ready {
		clear(encoded)
		for i, destination := range p.Destinations {
			if !pending.Report.Controls.Emit || pending.Only != nil && !slices.Contains(pending.Only, destination.Name) {
				continue
			}
			if _, done := encoded[destination.Encoder]; !done {
				encoded[destination.Encoder] = p.encodeReport(destination, pending.Report)
			}
			messages[i] = append(messages[i], encoded[destination.Encoder]...)
		}
	}
	return messages
}

// encodeReport falls back on the bare transition, so that no run is left open.
func (p *Pipeline) encodeReport(destination transport.Destination, report *lineage.Report) []lineage.Message {
	messages, err := destination.Encoder.Encode(report)
	if err == nil {
		return messages
	}
	bare := lineage.Report{Transition: report.Transition, DAG: &lineage.DAG{ID: report.Run.DAGID}, Controls: report.Controls}
	run := *report.Run
	run.Conf, run.ConsumedEvents, bare.Run = nil, nil, &run
	if report.Try != nil {
		bare.Task = &lineage.Task{ID: report.Task.ID, Class: report.Task.Class, Module: report.Task.Module}
	}
	bare.Lineage.Problems = []lineage.Problem{{Kind: lineage.ExtractorFailed, Message: "encode the event: " + p.Masker.Text(err.Error())}}
	messages, bareErr := destination.Encoder.Encode(&bare)
	p.Log.Error().Err(err).AnErr("bare", bareErr).Str("destination", destination.Name).Str("dag", run.DAGID).
		Msg("an event could not be encoded whole")
	return messages
}

// job is a task, or with no task a DAG.
type job struct{ dagID, taskID string }

func jobOf(report *lineage.Report) job {
	if report.Try == nil {
		return job{dagID: report.Run.DAGID}
	}
	return job{dagID: report.Run.DAGID, taskID: report.Try.TaskID}
}

// newestEnds holds the last end of each job.
type newestEnds map[job]*lineage.Report

func (n newestEnds) note(ready []*state.Pending) newestEnds {
	for _, pending := range ready {
		report := pending.Report
		if known := n[jobOf(report)]; report.Event != lineage.Start && (known == nil || !known.Time.After(report.Time)) {
			n[jobOf(report)] = report
		}
	}
	return n
}

func (n newestEnds) store(tx *state.Tx, unsent bool) error {
	for _, report := range n {
		if err := tx.PutLatest(state.Latest{Report: report, Unsent: unsent}); err != nil {
			return err
		}
	}
	return nil
}
