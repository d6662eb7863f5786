package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/e2e/testenv"
)

// checkMarquez asks Marquez's own API for what its page would show.
func checkMarquez(t *testing.T, marquez *testenv.MarquezServer, runs []*run) {
	get := func(path string) (gjson.Result, error) {
		var answer json.RawMessage
		err := marquez.Get(path, &answer)
		return gjson.ParseBytes(answer), err
	}
	waiting := slices.Clone(runs)
	testenv.Eventually(t, patience, func() error {
		var problems []error
		waiting = slices.DeleteFunc(waiting, func(r *run) bool {
			want := map[string]string{"COMPLETE": "COMPLETED", "FAIL": "FAILED"}[r.last().Get("eventType").Str]
			stored, err := get("/jobs/runs/" + r.id)
			if err == nil && stored.Get("state").Str != want {
				err = fmt.Errorf("Marquez has %s as %s, not %s", r.name, stored.Get("state"), want)
			}
			problems = append(problems, err)
			return err == nil
		})
		return errors.Join(problems...)
	})

	build := runs[slices.IndexFunc(runs, func(r *run) bool { return r.job() == "daily_orders.build_daily_orders" })]
	output := build.last().Get("outputs.0")
	database, _, _ := strings.Cut(output.Get("name").Str, ".")
	prefix := output.Get("namespace").Str + ":" + database + "."
	edges := func(path, query string) []string {
		answer, err := get(path)
		must(t, err)
		var found []string
		for _, value := range answer.Get(query + "|@flatten").Array() {
			found = append(found, strings.ReplaceAll(value.Get("origin").Str+" > "+value.Get("destination").Str, prefix, ""))
		}
		return found
	}
	expect := func(got []string, want ...string) {
		for _, edge := range want {
			if !slices.Contains(got, edge) {
				t.Errorf("Marquez lacks the edge %q. It has:\n%s", edge, strings.Join(got, "\n"))
			}
		}
	}
	expect(edges("/lineage?depth=2&nodeId="+url.QueryEscape("dataset:"+prefix+"analytics.daily_orders"), "graph.#.outEdges"),
		"dataset:raw.orders > job:example:daily_orders.build_daily_orders",
		"dataset:raw.customers > job:example:daily_orders.build_daily_orders",
		"job:example:daily_orders.build_daily_orders > dataset:analytics.daily_orders")
	// This query fails if a column is stored twice, as one without a type would be.
	columns := func(field string) []string {
		return edges("/column-lineage?nodeId="+url.QueryEscape("datasetField:"+prefix+field), "graph.#.inEdges")
	}
	revenue := columns("analytics.daily_orders:revenue")
	if !slices.Equal(revenue, []string{"datasetField:analytics.daily_orders:revenue > datasetField:raw.orders:amount"}) {
		t.Errorf("Marquez traces revenue as %q, not to raw.orders.amount alone", revenue)
	}
	// Through three tasks of two DAGs.
	expect(columns("analytics.region_targets:target"), "datasetField:staging.net_orders:net_amount > datasetField:raw.refunds:amount")
}
