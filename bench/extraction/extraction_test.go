package extraction_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ol-agent/ol-agent/internal/extraction"
	"github.com/ol-agent/ol-agent/internal/pool"
	"github.com/ol-agent/ol-agent/lineage"
)

func TestMain(m *testing.M) {
	if os.Args[0] != "worker" {
		os.Exit(m.Run())
	}
	if extraction.Serve() != nil {
		os.Exit(1)
	}
}

// kilobyte is a task of ordinary shape. Each try gets a text of its own.
const kilobyte = `-- Daily revenue by customer segment.
DELETE FROM mart.segment_revenue WHERE order_date = DATE '2026-01-01' + %d;
INSERT INTO mart.segment_revenue (order_date, segment, region, orders, customers, gross, net, refund_rate)
WITH paid AS (
    SELECT o.order_id, o.customer_id, CAST(o.created_at AS date) AS order_date,
           SUM(i.quantity * i.unit_price) AS gross, SUM(i.quantity * i.unit_price * (1 - i.discount)) AS net
    FROM raw.orders o
    JOIN raw.order_items i ON i.order_id = o.order_id
    WHERE o.status IN ('paid', 'shipped') AND o.created_at >= DATE '2026-01-01'
    GROUP BY o.order_id, o.customer_id, CAST(o.created_at AS date)
)
SELECT p.order_date, COALESCE(c.segment, 'unknown'), c.region, COUNT(p.order_id), COUNT(DISTINCT p.customer_id),
       SUM(p.gross), SUM(p.net), AVG(CASE WHEN r.order_id IS NULL THEN 0 ELSE 1 END)
FROM paid p
JOIN raw.customers c ON c.customer_id = p.customer_id
LEFT JOIN raw.refunds r ON r.order_id = p.order_id
GROUP BY p.order_date, c.segment, c.region;
`

type warehouse struct{}

func (warehouse) Get(_ context.Context, id string) (lineage.Connection, error) {
	return lineage.Connection{ID: id, Type: "postgres", Host: "warehouse.example.com", Schema: "shop"}, nil
}

func newReport(run, kilobytes int) *lineage.Report {
	var sql strings.Builder
	for part := range kilobytes {
		sql.WriteString(strings.ReplaceAll(fmt.Sprintf(kilobyte, run), "mart.", fmt.Sprint("mart", part, ".")))
	}
	report := &lineage.Report{
		Transition: lineage.Transition{Event: lineage.Complete, Run: &lineage.DAGRun{Key: int64(run)}, Try: &lineage.Try{}},
		Task:       &lineage.Task{Class: "SQLExecuteQueryOperator"},
		Controls:   lineage.Controls{ExtractOperatorMetadata: true},
		Evidence:   lineage.Evidence{Fields: map[string]lineage.Field{}},
	}
	for name, value := range map[string]any{"sql": sql.String(), "conn_id": "warehouse", "database": nil, "parameters": nil, "hook_params": struct{}{}} {
		encoded, _ := json.Marshal(value)
		report.Evidence.Fields[name] = lineage.Field{Value: encoded, Source: lineage.FromRendered}
	}
	return report
}

// BenchmarkExtract reports the time for one task, with one worker. CPU time
// counts both processes. Both times include the worker's start.
func BenchmarkExtract(b *testing.B) {
	for _, c := range []struct{ kilobytes, batch int }{{1, 200}, {1, 1}, {10, 200}, {100, 10}} {
		b.Run(fmt.Sprintf("kB=%d/batch=%d", c.kilobytes, c.batch), func(b *testing.B) {
			extractor, err := extraction.New(extraction.Options{
				Connections: warehouse{},
				Pool:        pool.Options{Args: []string{"worker"}, Timeout: time.Minute, MemoryLimit: 512 << 20, Idle: time.Minute},
			})
			must(b, err)
			reports := make([]*lineage.Report, c.batch)
			for i := range reports {
				reports[i] = newReport(i, c.kilobytes)
			}
			before := cpuTime(b)
			for b.Loop() {
				must(b, extractor.Extract(b.Context(), reports))
			}
			extractor.Close()
			tasks := float64(b.N * c.batch)
			b.ReportMetric(float64((cpuTime(b)-before).Microseconds())/tasks, "cpu-µs/task")
			b.ReportMetric(float64(b.Elapsed().Microseconds())/tasks, "µs/task")
			if found := reports[0].Lineage; len(found.Outputs) != c.kilobytes || len(found.Outputs[0].Columns) != 8 || found.Problems != nil {
				b.Fatalf("got %+v", found)
			}
		})
	}
}

// cpuTime is that of this process and of its children that have ended.
func cpuTime(b *testing.B) (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		must(b, syscall.Getrusage(who, &usage))
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
