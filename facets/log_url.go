package facets

import "github.com/ol-agent/ol-agent/lineage"

// LogURL returns the page of a try's log, as Airflow's log_url has it.
func LogURL(baseURL string, report *lineage.Report) string {
	return (&Encoder{Options: Options{BaseURL: baseURL}}).logURL(report)
}
