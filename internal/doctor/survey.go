package doctor

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/ol-agent/ol-agent/airflow/tasklog"
	"github.com/ol-agent/ol-agent/internal/coverage"
	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/lineage"
)

const (
	logsTried = 5
	// The provider writes this into a task's log for each event, the first before the task's own output.
	providerLine = "Successfully emitted OpenLineage `"
	logStart     = 1 << 20
)

// Survey is what the latest run of each DAG shows.
type Survey struct {
	tasks []*coverage.Task
	// newest holds the last tries that reached a worker, the newest first.
	newest    []*lineage.Report
	companion bool
}

// Add takes the newest end of a job.
func (s *Survey) Add(report *lineage.Report) {
	if report.Try == nil {
		return
	}
	task := coverage.Explain(state.Latest{Report: report, Unsent: true})
	task.SQL, s.tasks = nil, append(s.tasks, task)
	if runtime := report.Evidence.Runtime; runtime != nil && runtime.Source == lineage.FromCompanion {
		s.companion = true
	}
	if report.Try.Hostname != "" {
		s.newest = append(s.newest, report)
		slices.SortStableFunc(s.newest, func(a, b *lineage.Report) int { return b.Time.Compare(a.Time) })
		s.newest = s.newest[:min(len(s.newest), logsTried)]
	}
}

// Sighting is what the newest log that could be read says of the provider.
type Sighting struct {
	// At is zero if no log could be read.
	At      time.Time
	Sending bool
}

// Logs checks that the log of one of the newest tries can be read.
func (r *Report) Logs(ctx context.Context, survey *Survey, stores []tasklog.Store) Sighting {
	cause := "there is no log folder"
	for _, report := range survey.newest {
		for _, store := range stores {
			text, err := readStart(ctx, store, report)
			if err == nil {
				r.Add("logs", OK, fmt.Sprintf("task logs can be read, such as that of %s.%s", report.Run.DAGID, report.Try.TaskID), "")
				return Sighting{report.Time, bytes.Contains(text, []byte(providerLine))}
			}
			cause = "no log of the newest tries can be read: " + err.Error()
		}
	}
	switch {
	case survey.companion:
		r.Add("logs", OK, cause+", but the companion stands in for logs", "")
	case len(survey.newest) == 0 && len(stores) > 0:
		r.Add("logs", OK, "there is no try yet whose log could be tried", "")
	default:
		r.Add("logs", Warning, cause, "set --logs or [ol_agent] api_url, or install the companion; "+
			"without them, long SQL, SQL sent through hooks and error messages are left out")
	}
	return Sighting{}
}

func readStart(ctx context.Context, store tasklog.Store, report *lineage.Report) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	log, err := store.OpenLog(ctx, report.Run, report.Try)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	return io.ReadAll(io.LimitReader(log, logStart))
}

// Provider warns when it sends too. The agent's settings may not be Airflow's,
// so a log counts for more than they do.
func (r *Report) Provider(seen Sighting, onBySettings bool) {
	const turnOff = "events would arrive twice: set [openlineage] disabled = True and [ol_agent] openlineage = True, " +
		"and restart Airflow; or try the agent with 'ol-agent run --shadow FILE'"
	at := seen.At.Format(time.RFC3339)
	switch {
	case seen.Sending:
		r.Add("provider", Warning, "Airflow's OpenLineage provider is also sending, by the log of a try that ended at "+at, turnOff)
	case !seen.At.IsZero():
		r.Add("provider", OK, "Airflow's OpenLineage provider logged no event for a try that ended at "+at, "")
	case onBySettings:
		r.Add("provider", Warning, "if Airflow has these settings and its OpenLineage provider, that is also sending", turnOff)
	default:
		r.Add("provider", OK, "these settings leave Airflow's OpenLineage provider off", "")
	}
}

// Lineage lists the tasks for which the provider, from inside Airflow, sees more than the agent does.
func (r *Report) Lineage(survey *Survey) {
	if len(survey.tasks) == 0 {
		r.Add("lineage", OK, "no task has ended yet, so there is nothing to try", "")
		return
	}
	summary := coverage.Summarize(survey.tasks)
	r.Add("lineage", OK, fmt.Sprintf("in each DAG's latest run, %d of %s that may move data have lineage (%s)",
		summary.Counts.WithLineage(), english.Plural(summary.Counts.Expected(), "task", ""), summary.Counts), "")
	for _, fix := range summary.Fixes {
		var names []string
		for _, task := range fix.Tasks {
			names = append(names, task.DAG+"."+task.ID)
		}
		count, remedy := english.Plural(fix.Count, "task", ""), fix.Action+". "+fix.How
		switch fix.Need {
		case coverage.NeedLogs, coverage.NeedConnection, coverage.NeedCompanion:
			r.Add("switch", Warning, count+" may lose lineage in a switch from the provider", remedy, names...)
		case coverage.NeedRepair:
			r.Add("extraction", Warning, count+" failed in extraction, as in: "+fix.Tasks[0].Reason(fix.Remedy), remedy, names...)
		}
	}
}
