package pipeline

import (
	"context"
	"fmt"
	"maps"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/lineage"
)

// tryID identifies a try across runs.
type tryID struct {
	run int64
	lineage.TryKey
}

func tryOf(report *lineage.Report) tryID { return tryID{report.Run.Key, report.Try.TryKey} }

// gather gives each try's report its evidence, masked.
func (r *reading) gather(ctx context.Context) error {
	var reports []*lineage.Report
	for _, pending := range r.found {
		if report := pending.Report; report.Try != nil && report.Controls.Emit {
			reports = append(reports, report)
		}
	}
	if len(reports) == 0 {
		return nil
	}
	if err := r.Source.Recall(ctx, reports); err != nil {
		return err
	}
	first := make(map[tryID]*lineage.Evidence, len(reports))
	for _, report := range reports {
		evidence := &report.Evidence
		if same := first[tryOf(report)]; same != nil {
			evidence.Fields, evidence.CallableSource = same.Fields, same.CallableSource
			if len(evidence.OutletEvents) > 0 {
				r.maskEvidence(report)
			}
		} else {
			if err := r.complete(ctx, report); err != nil {
				return err
			}
			r.Masker.Evidence(evidence)
			first[tryOf(report)] = evidence
		}
		r.carryOver(report)
	}
	return nil
}

func fieldsKey(key lineage.TryKey) string {
	return fmt.Sprintf("%s %d %d %s", key.TaskID, key.MapIndex, key.Number, key.Iteration)
}

// complete fills the gaps of the rendered fields from the try's START and from the DAG.
func (r *reading) complete(ctx context.Context, report *lineage.Report) (err error) {
	evidence, try := &report.Evidence, report.Try
	if kept := r.ledgers[report.Run.Key].Fields; evidence.Fields == nil && len(kept) > 0 {
		evidence.Fields = maps.Clone(kept[fieldsKey(try.TryKey)])
	}
	definition := r.definitions[dagRef(report.Run, try)]
	task := definition.whole.Tasks[try.TaskID]
	if task != nil && report.Controls.ExtractOperatorMetadata {
		// Airflow 2 keeps only a DAG's newest form, and any Airflow may have lost an old one.
		pinned := try.VersionID != "" && try.VersionID == definition.version.VersionID
		edited := !pinned && definition.version.StoredAt.After(try.StartedAt) && !try.StartedAt.IsZero()
		if evidence.Fields == nil {
			evidence.Fields = make(map[string]lineage.Field, len(task.TemplateFields))
		}
		for _, name := range task.TemplateFields {
			if _, rendered := evidence.Fields[name]; rendered {
				continue
			}
			if evidence.Fields[name] = airflow.SerializedField(task, name, try.MapIndex); edited {
				evidence.Fields[name] = lineage.Field{Gap: lineage.NotRendered}
			}
		}
		if report.Controls.IncludeSourceCode && task.Class == "PythonOperator" && task.CallableName != "" {
			evidence.CallableSource, err = definition.function(ctx, r.Source, task.CallableName, try.StartedAt, r.began)
		}
	}
	maps.DeleteFunc(evidence.Fields, func(name string, _ lineage.Field) bool { return !mayKeep(name, report.Controls) })
	return err
}

// carryOver keeps a running try's rendered fields in its ledger: by the time it
// ends, Airflow may have pruned them or given them to the next try.
func (r *reading) carryOver(report *lineage.Report) {
	ledger := r.ledgers[report.Run.Key]
	switch {
	case !ledger.Open():
		ledger.Fields = nil
	case report.Event != lineage.Start:
		delete(ledger.Fields, fieldsKey(report.Try.TryKey))
	case isRendered(report):
		if ledger.Fields == nil {
			ledger.Fields = map[string]map[string]lineage.Field{}
		}
		ledger.Fields[fieldsKey(report.Try.TryKey)] = report.Evidence.Fields
	}
}

func isRendered(report *lineage.Report) bool {
	for _, field := range report.Evidence.Fields {
		if field.Source == lineage.FromRendered {
			return true
		}
	}
	return false
}

// awaitsRendering says whether a START would be better for the rendered fields
// that Airflow writes a moment after a try turns running.
func awaitsRendering(report *lineage.Report) bool {
	if isRendered(report) {
		return false
	}
	for _, field := range report.Evidence.Fields {
		if field.Gap == lineage.NotRendered {
			return true
		}
	}
	return false
}
