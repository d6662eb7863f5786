package sqllineage_test

import (
	"fmt"

	"github.com/ol-agent/ol-agent/sqllineage"
)

func ExampleAnalyze() {
	postgres, _ := sqllineage.DialectNamed("postgres")
	result := sqllineage.Analyze(
		"INSERT INTO totals (revenue) SELECT sum(amount) FROM orders",
		sqllineage.Options{Dialect: postgres, DefaultDatabase: "shop", DefaultSchema: "public"},
	)
	for _, output := range result.Outputs {
		for _, column := range output.Columns {
			for _, source := range column.Sources {
				fmt.Println(output.Table, column.Name, "<-", source.Table, source.Column, source.Subtype)
			}
		}
	}
	// Output: shop.public.totals revenue <- shop.public.orders amount AGGREGATION
}
