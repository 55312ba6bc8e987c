package rewrite_test

import (
	"fmt"
	"testing"

	"decant/catalog"
)

// BenchmarkPlanning plans the four-week tile, parsing included, on a table with 50
// segments a day. One view in ten can answer it, and the others lack a key.
func BenchmarkPlanning(b *testing.B) {
	for _, size := range []struct{ days, views int }{{400, 1}, {400, 20}, {400, 200}, {4000, 20}} {
		b.Run(fmt.Sprintf("buckets=%d/views=%d", size.days, size.views), func(b *testing.B) {
			w := newWorld(size.days, 50)
			w.addView(b, "CREATE MATERIALIZED VIEW fits AS SELECT DATETRUNC('day', ts) AS d, k, region, DISTINCTCOUNTHLL(u) AS users FROM t GROUP BY d, k, region", 10)
			w.addView(b, "CREATE MATERIALIZED VIEW lacks AS SELECT DATETRUNC('day', ts) AS d, region, DISTINCTCOUNTHLL(u) AS users FROM t GROUP BY d, region", 10)
			kinds := w.views
			w.views = make([]*catalog.Entry, size.views)
			for i := range w.views {
				w.views[i] = kinds[min(i%10, 1)]
			}
			table := w.table()
			tile := fmt.Sprintf("SELECT DISTINCTCOUNTHLL(u) FROM t WHERE region = 'eu' AND k IN ('a') AND ts >= %d AND ts <= %d",
				midnight(size.days-28), midnight(size.days))
			for b.Loop() {
				if decision := w.decide(b, table, tile); decision.Plan == nil {
					b.Fatal(decision)
				}
			}
		})
	}
}
