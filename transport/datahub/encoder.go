// Package datahub turns reports into DataHub's metadata change proposals, with
// the URNs and aspects of DataHub's own Airflow plugin, and delivers them over
// REST, over Kafka or to a file.
//
// The encoder is stateless: every report restates what it knows. The sender
// leaves out what DataHub already has, since only it knows what has arrived.
package datahub

import (
	"github.com/ol-agent/ol-agent/lineage"
)

// CleanupDAG is the DAG whose existence asks for a clean-up.
const CleanupDAG = "Datahub_Cleanup"

// Options are the plugin's settings, under the same names where they are not obvious.
type Options struct {
	Cluster, PlatformInstance string
	// BaseURL is that of Airflow's pages, and GridLinks is datajob_url_link = grid.
	BaseURL   string
	GridLinks bool
	LogURL    func(baseURL string, report *lineage.Report) string

	Owners, OwnersAsGroups, Tags, Executions bool
	MaterializeIolets                        bool
	// JobLineage is enable_datajob_lineage.
	JobLineage, Extractors, Assets bool
	FirstStatementOnly             bool

	NormalizeObjectStorage, FileDatasets bool
	// LowerCase is DATAHUB_DATASET_URN_TO_LOWER.
	LowerCase bool
	// HiddenPrefix marks the BigQuery datasets to leave out, unless it is empty.
	HiddenPrefix string
	// AllowsDAG takes an id, and AllowsDataset takes platform:name. Nil allows all.
	AllowsDAG, AllowsDataset func(string) bool
}

// Encoder is a transport.Encoder. Set its fields before the first report.
type Encoder struct {
	Options
	// Excludes, if set, applies the emission policy to the inlets and outlets,
	// which a report holds unfiltered. A dataset is written as namespace/name.
	Excludes func(report *lineage.Report, dataset string) bool
	// Schemas, if set, knows how DataHub spells tables and columns.
	Schemas *Schemas
	// CleanupRuns, if set, is signalled when a run of CleanupDAG starts.
	CleanupRuns chan<- struct{}
}

// Encode implements transport.Encoder.
func (e *Encoder) Encode(report *lineage.Report) ([]lineage.Message, error) {
	if !allows(e.AllowsDAG, report.DAG.ID) {
		return nil, nil
	}
	out := &proposals{job: report.DAG.ID, observed: report.Time.UnixMilli()}
	switch {
	case report.Try != nil:
		out.job += "." + report.Try.TaskID
		e.addTry(out, report)
	case report.Event == lineage.Start:
		e.addFlow(out, report.DAG)
		e.addUnrunJobs(out, report)
		if report.DAG.ID == CleanupDAG {
			select {
			case e.CleanupRuns <- struct{}{}:
			default:
			}
		}
	}
	return out.messages, out.err
}

func (e *Encoder) addTry(out *proposals, report *lineage.Report) {
	if report.Event == lineage.Start {
		// Policy may have silenced the DAG run, and a job needs its flow.
		e.addFlow(out, report.DAG)
	}
	declared := e.declaredBy(report)
	e.addJob(out, report, declared)

	var found edges
	if e.JobLineage {
		found = e.edgesOf(report, declared)
		if report.Event != lineage.Start && !lineageUnknown(report) {
			out.upsert(e.jobURN(report.DAG.ID, report.Try.TaskID), "dataJobInputOutput", found.aspect())
		}
	}
	if e.MaterializeIolets {
		addPlaceholders(out, report, found)
	}
	if e.Executions {
		e.addInstance(out, report, found)
	}
}

// lineageUnknown says that finding nothing was this try's bad luck, which must
// not erase the edges of earlier tries.
func lineageUnknown(report *lineage.Report) bool {
	if len(report.Lineage.Inputs)+len(report.Lineage.Outputs) == 0 {
		for _, problem := range report.Lineage.Problems {
			if problem.Kind == lineage.TimedOut || problem.Kind == lineage.WorkerCrashed || problem.Kind == lineage.NotRendered {
				return true
			}
		}
	}
	return !readable(report.DAG)
}

func readable(dag *lineage.DAG) bool { return dag.Hash != "" }

func allows(filter func(string) bool, text string) bool { return filter == nil || filter(text) }
