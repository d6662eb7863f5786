package extraction

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ol-agent/ol-agent/lineage"
)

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

// BenchmarkExtract reports the time for one task, with one worker.
func BenchmarkExtract(b *testing.B) {
	for _, c := range []struct {
		name          string
		batch, kB     int
		inThisProcess bool
	}{
		{"1kB/batch=200", 200, 1, false}, {"1kB/batch=1", 1, 1, false}, {"1kB/no-worker", 200, 1, true},
		{"10kB/batch=200", 200, 10, false}, {"100kB/batch=10", 10, 100, false},
	} {
		b.Run(c.name, func(b *testing.B) {
			e := newExtractor(b, func(o *Options) {
				if c.inThisProcess {
					o.Pool.Args = nil
				}
			})
			reports := make([]*lineage.Report, c.batch)
			for i := range reports {
				var sql strings.Builder
				for part := range c.kB {
					sql.WriteString(strings.ReplaceAll(fmt.Sprintf(kilobyte, i), "mart.", fmt.Sprint("mart", part, ".")))
				}
				reports[i] = sqlTry(sql.String())
			}
			extract(b, e, reports...)
			if found := reports[0].Lineage; len(found.Outputs) != c.kB || len(found.Outputs[0].Columns) != 8 || found.Problems != nil {
				b.Fatal(summary(found))
			}
			for b.Loop() {
				extract(b, e, reports...)
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*c.batch), "µs/task")
		})
	}
}
