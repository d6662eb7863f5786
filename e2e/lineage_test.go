package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// wantedDatasets gives the datasets of some tries, by the end of their names.
// Those of the warehouse are written without namespace and database.
var wantedDatasets = map[string]string{
	"/build_daily_orders#1":       "raw.customers, raw.orders -> analytics.daily_orders",
	"/check_refunds#1":            "s3://shop-landing refunds.csv ->",
	"/transform.net_orders#1":     "raw.orders, raw.refunds -> staging.net_orders",
	"/transform.lifetime_value#1": "raw.customers, staging.net_orders -> analytics.customer_value",
	"/export#1":                   "-> s3://shop-exports customer_value.csv",
	"/set_target[1]#1":            "analytics.customer_value -> analytics.region_targets",
	"/literal[0]#1":               "raw.orders ->",
	"/literal[1]#1":               "raw.customers ->",
	"/empty_with_assets#1":        "s3://shop-landing orders.csv -> s3://shop-archive orders.csv",
	"/publish#1":                  "-> s3://shop-exports report.csv",
	"/failing_sql#1":              "raw.no_such_table ->",
	"/bind_parameters#1":          "raw.customers ->",
	"/secrets_in_sql#1":           "raw.customers ->",
	"edited/first/count#1":        "raw.orders ->",
	"edited/second/count#1":       "raw.refunds ->",
	// The mark that failed this try leaves its edges in place.
	"marked_finished/first/to_failed#1": "raw.orders -> analytics.order_audit",
}

// wantedParents gives the DAG run that each try ran in, though a clear overwrote it.
var wantedParents = map[string]string{
	"cleared_finished/first/kept#1":  "cleared_finished/first#0",
	"cleared_finished/first/rerun#1": "cleared_finished/first#0",
	"cleared_finished/first/rerun#2": "cleared_finished/first#1",
	"cleared_finished/first/kept#2":  "cleared_finished/first#2",
	"marked_blocking/first/fails#1":  "marked_blocking/first#0",
	"marked_blocking/first/freed#1":  "marked_blocking/first#1",
	"linked_child":                   "linked_parent/undated/trigger#1",
}

var warehouse = regexp.MustCompile(`postgres://[\w.]+:\d+ \w+\.`)

func checkLineage(t *testing.T, runs []*run, except ...string) {
	t.Helper()
	names := map[string]string{}
	for _, r := range runs {
		names[r.id] = r.name
	}
	check := func(wanted map[string]string, got func(*run) string) {
		for key, want := range wanted {
			if slices.Contains(except, key) {
				continue
			}
			found := false
			for _, r := range runs {
				if strings.HasSuffix(r.name, key) || r.job() == key {
					if found = true; got(r) != want {
						t.Errorf("%s has %q, want %q %s", r.name, got(r), want, r.last().Get("run.facets.extractionError.errors"))
					}
				}
			}
			if !found {
				t.Errorf("no run is named %s", key)
			}
		}
	}
	check(wantedDatasets, func(r *run) string { return warehouse.ReplaceAllString(r.datasets(), "") })
	check(wantedParents, func(r *run) string { return names[r.parent()] })
}

// checkProviderIDs holds run ids and job names to those of the real provider.
func checkProviderIDs(t *testing.T, runs []*run, providerEvents string) {
	t.Helper()
	jobs := map[string]string{}
	for _, r := range runs {
		jobs[r.id] = r.job()
	}
	theirs := readRuns(t, providerEvents)
	if len(theirs) == 0 {
		t.Error("the provider sent nothing")
	}
	for _, r := range theirs {
		silent := strings.HasSuffix(r.job(), ".to_skipped")
		// The provider gives a query job a random id.
		if r.name != "" && !silent && jobs[r.id] != r.job() {
			t.Errorf("the provider's run %s of %s (%s) is missing", r.id, r.job(), r.name)
		}
	}
}

// checkSameRuns compares the runs of a live agent and of a later backfill.
func checkSameRuns(t *testing.T, live, backfilled []*run, except ...string) {
	t.Helper()
	byID := map[string]*run{}
	for _, r := range backfilled {
		byID[r.id] = r
	}
	for _, r := range live {
		twin := byID[r.id]
		delete(byID, r.id)
		if twin == nil {
			t.Errorf("backfill lacks %s %s", r.job(), r.name)
			continue
		}
		if slices.Contains(except, r.name) {
			continue
		}
		describe := func(r *run) string { return r.job() + " " + r.last().Get("eventType").Str + " in " + r.parent() }
		// Airflow may have overwritten the fields of a try, and the event then says so.
		overwritten := twin.last().Get("run.facets.extractionError").Exists() && twin.datasets() == "->"
		if describe(r) != describe(twin) || r.datasets() != twin.datasets() && !overwritten {
			t.Errorf("%s\n    live: %s: %s\nbackfill: %s: %s", r.name, describe(r), r.datasets(), describe(twin), twin.datasets())
		}
	}
	for _, r := range byID {
		t.Errorf("only backfill has %s %s", r.job(), r.name)
	}
}
