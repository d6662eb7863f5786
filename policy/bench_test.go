package policy

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ol-agent/ol-agent/facets"
	"github.com/ol-agent/ol-agent/internal/mask"
	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/sqllineage"
)

// manyRules has every scope, and patterns in two rules of five.
func manyRules(count int) string {
	rules := []string{ruleFor(``, `"exclude_datasets": ["s3://.*/_temporary/.*", ".*/scratch\\..*"]`)}
	for i := range count - 1 {
		rules = append(rules, []string{
			ruleFor(fmt.Sprintf(`"dag_id": "dag_%d"`, i), `"include_source_code": false`),
			ruleFor(fmt.Sprintf(`"dag_id": "dag_%d", "task_id": "load"`, i), `"emit": false`, locked),
			ruleFor(fmt.Sprintf(`"operator": "pkg.Operator%d"`, i), `"hook_lineage": false`),
			ruleFor(fmt.Sprintf(`"dag_id": "team%d_.*"`, i), `"emit": false`, regex),
			ruleFor(fmt.Sprintf(`"dag_id": ".*_%d_(dev|test)"`, i), `"emit": false`, regex),
		}[i%5])
	}
	return list(rules...)
}

// cpuTime is in nanoseconds, and unlike the clock is little moved by other programs.
func cpuTime() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkPolicyBesideAnEvent reports the policy's time as a share of masking,
// parsing and encoding the same event. Reading Airflow, the state and sending
// are left out, so the share of a whole event is smaller still.
func BenchmarkPolicyBesideAnEvent(b *testing.B) {
	sql := strings.Repeat(`INSERT INTO mart.revenue (day, region, amount) SELECT o.day, c.region, sum(o.amount * r.rate)
		FROM raw.orders o JOIN raw.customers c ON c.id = o.customer_id LEFT JOIN ref.rates r ON r.day = o.day
		WHERE o.status IN ('paid', 'shipped') GROUP BY 1, 2;`, 4)
	found := lineage.Lineage{SQL: sql, Outputs: []lineage.Dataset{dataset("postgres://db:5432", "shop.mart.revenue", "")}}
	for _, table := range []string{"raw.orders", "raw.customers", "ref.rates"} {
		found.Inputs = append(found.Inputs, dataset("postgres://db:5432", "shop."+table, ""))
		found.Outputs[0].Columns = append(found.Outputs[0].Columns, lineage.ColumnLineage{
			Name: table, Sources: []lineage.ColumnSource{{DatasetID: found.Inputs[len(found.Inputs)-1].DatasetID, Column: "c"}},
		})
	}
	base := lineage.Report{DAG: dagOf("dag_5"), Task: taskOf("t", python, ""), Lineage: found}
	base.Event, base.Run, base.Try = lineage.Complete, &lineage.DAGRun{DAGID: "dag_5", RunAfter: time.Unix(1e9, 0)}, &lineage.Try{}
	base.Evidence.Fields = map[string]lineage.Field{"sql": {Value: encode(sql)}}

	const events = 5000
	masker, encoder := mask.New(mask.Options{}), facets.NewEncoder(facets.Options{})
	start := cpuTime()
	for range events {
		masker.Evidence(&base.Evidence)
		sqllineage.Analyze(sql, sqllineage.Options{})
		if _, err := encoder.Encode(&base); err != nil {
			b.Fatal(err)
		}
	}
	event := (cpuTime() - start) / events
	for _, count := range []int{1000, 10_000} {
		for _, first := range []string{"nothing", "task", "DAG"} {
			b.Run(fmt.Sprintf("rules=%d/new=%s", count, first), func(b *testing.B) {
				p := mustNew(b, Options{Rules: manyRules(count)})
				dag, task := *base.DAG, *base.Task
				var report lineage.Report
				start := cpuTime()
				for i := 0; b.Loop(); i++ {
					switch first {
					case "task":
						task.ID = strconv.Itoa(i)
					case "DAG":
						dag.ID = "other_" + strconv.Itoa(i)
					}
					report = base
					report.DAG, report.Task, report.Controls = &dag, &task, p.Task(&dag, &task)
					p.Filter(&report)
				}
				each := (cpuTime() - start) / float64(b.N)
				b.ReportMetric(each, "cpu-ns/op")
				b.ReportMetric(100*each/event, "%-of-event")
			})
		}
	}
}
