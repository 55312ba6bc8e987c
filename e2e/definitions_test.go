package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"decant/internal/app"
)

// generalCase is a view that must equal the broker's answer, and change when its inputs do.
type generalCase struct {
	view, query string
	// direct is what the broker is asked, if that is not the query.
	direct     string
	multiStage bool
	modern     bool   // needs Pinot 1.2
	buckets    string // what EXPLAIN says on Pinot 1.2 and later
}

const (
	revenue  = "SELECT l_suppkey AS supplier_no, SUM(l_extendedprice * (1 - l_discount)) AS total_revenue FROM @lineitem WHERE %s GROUP BY l_suppkey"
	quarter  = "l_shipdate >= '1996-01-01' AND l_shipdate < '1996-04-01'"
	query15  = "SELECT s_suppkey, s_name, s_address, s_phone, total_revenue FROM @supplier, %[1]s WHERE s_suppkey = supplier_no AND total_revenue = (SELECT MAX(total_revenue) FROM %[1]s)"
	campaign = "lookUp('#promos', 'campaign', 'id', promo)"
)

var generalCases = []generalCase{
	{
		view: "#tpch15", query: fmt.Sprintf(query15, "#revenue") + " ORDER BY s_suppkey", multiStage: true, modern: true,
		direct: "WITH revenue AS (" + fmt.Sprintf(revenue, quarter) + ") " + fmt.Sprintf(query15, "revenue"), buckets: "SPLIT_BY_TIME #supplier.ts",
	},
	{ // as early releases can run it
		view: "#tpch15_open", query: fmt.Sprintf(query15, "#revenue_open"), multiStage: true,
		direct: fmt.Sprintf(query15, "("+fmt.Sprintf(revenue, "l_discount > 0")+") AS r"),
	},
	{view: "#enrichment", multiStage: true, modern: true, buckets: "SPLIT_BY_TIME #orders.ts", query: `
		SELECT o.id, o.ts, o.amount, c.name AS customer, n.name AS nation, r.name AS region, p.name AS product, m.campaign
		FROM @customers c JOIN @orders o ON o.customer = c.id JOIN @nations n ON c.nation = n.id JOIN @regions r ON n.region = r.id
		JOIN @products p ON o.product = p.id LEFT JOIN @promos m ON o.promo = m.id`},
	{view: "#by_region", multiStage: true, modern: true, buckets: "ONE_BUCKET|not grouped by a step of #orders.ts", query: `
		SELECT r.name AS region, SUM(o.amount) AS revenue, COUNT(DISTINCT o.customer) AS buyers
		FROM @orders o JOIN @customers c ON o.customer = c.id JOIN @nations n ON c.nation = n.id JOIN @regions r ON n.region = r.id GROUP BY r.name`},
	{
		view: "#buyers", buckets: "SPLIT_BY_TIME #orders.ts|within one step",
		query: "SELECT DATETRUNC('DAY', ts) AS d, " + campaign + " AS campaign, SUM(amount) AS revenue, COUNT(DISTINCT customer) AS buyers " +
			"FROM #orders WHERE promo > 0 GROUP BY d, campaign",
	},
	{
		view: "#enriched", query: "SELECT o.ts, o.amount, m.campaign FROM @orders o JOIN @promos m ON o.promo = m.id", multiStage: true,
		buckets: "SPLIT_BY_TIME #orders.ts|one row of #orders",
	},
	{
		view: "#hourly", query: "SELECT DATETRUNC('HOUR', ts) AS h, campaign, COUNT(*) AS events, SUM(amount) AS spent FROM #enriched GROUP BY h, campaign",
		direct: "SELECT DATETRUNC('HOUR', ts) AS h, " + campaign + " AS campaign, COUNT(*) AS events, SUM(amount) AS spent FROM #orders WHERE promo > 0 GROUP BY h, campaign",
	},
	{
		view: "#totals", query: "SELECT campaign, SUM(events) AS events, SUM(spent) AS spent FROM #hourly GROUP BY campaign", buckets: "ONE_BUCKET",
		direct: "SELECT " + campaign + " AS campaign, SUM(1) AS events, SUM(amount) AS spent FROM #orders WHERE promo > 0 GROUP BY campaign",
	},
	{view: "#big_spenders", query: "SELECT customer, SUM(amount) AS spent FROM #orders GROUP BY customer HAVING SUM(amount) > 130", buckets: "ONE_BUCKET"},
	{
		view: "#mean_basket", multiStage: true, modern: true, buckets: "ONE_BUCKET|no key divides time",
		query: "SELECT product, AVG(spent) AS mean FROM (SELECT product, customer, SUM(amount) AS spent FROM @orders GROUP BY product, customer) AS sums GROUP BY product",
	},
	{
		view: "#best_basket", multiStage: true,
		query: "SELECT product, MAX(spent) AS most FROM (SELECT product, customer, SUM(amount) AS spent FROM @orders GROUP BY product, customer) AS sums GROUP BY product",
	},
	{
		view: "#running", multiStage: true, modern: true, buckets: "ONE_BUCKET|window",
		query: "SELECT id, CAST(ts AS TIMESTAMP) AS placed, SUM(amount) OVER (PARTITION BY customer ORDER BY id) AS so_far FROM @orders",
	},
	{
		view: "#top", multiStage: true, modern: true, buckets: "ONE_BUCKET|LIMIT",
		query: "SELECT id, amount FROM @orders ORDER BY amount DESC, id LIMIT 12",
	},
	{
		view: "#diamond", multiStage: true, modern: true,
		query:  "SELECT e.campaign, COUNT(*) AS n, MAX(t.spent) AS spent FROM #enriched e JOIN #totals t ON e.campaign = t.campaign GROUP BY e.campaign",
		direct: "SELECT m.campaign, COUNT(*) AS n, SUM(o.amount) AS spent FROM @orders o JOIN @promos m ON o.promo = m.id GROUP BY m.campaign",
	},
}

func (c generalCase) asked() string {
	return map[bool]string{true: multiStage}[c.multiStage] + cmp.Or(c.direct, c.query)
}

// TestGeneralDefinitions creates each view straight after those that it reads, and never refreshes one by hand.
func TestGeneralDefinitions(t *testing.T) {
	t.Parallel()
	s := openShopWith(t, func(config *app.Config) { config.PollInterval, config.Debounce = 2*time.Second, time.Second },
		"orders", "customers", "nations", "regions", "products", "promos", "lineitem", "supplier")
	modern := s.release.AtLeast(1, 2)
	s.run(t, "CREATE VIEW #revenue_open AS "+fmt.Sprintf(revenue, "l_discount > 0"))
	if modern {
		s.run(t, "CREATE VIEW #revenue (supplier_no, total_revenue) AS SELECT l_suppkey, SUM(l_extendedprice * (1 - l_discount)) "+
			"FROM @lineitem WHERE "+quarter+" GROUP BY l_suppkey -- a quarter")
	}
	runnable := slices.DeleteFunc(slices.Clone(generalCases), func(c generalCase) bool { return c.modern && !modern })
	for _, c := range runnable {
		s.run(t, "CREATE MATERIALIZED VIEW "+c.view+" AS "+c.query)
	}
	before := map[string][]string{}
	for _, c := range runnable {
		before[c.view] = s.follows(t, c.view, c.asked())
	}
	s.load(t, "orders", 1, 5)
	s.load(t, "orders", 3, 3)
	s.tables["orders"].deleteSegment(t, "day0")
	s.load(t, "lineitem", 1, 1)
	for _, c := range runnable {
		s.follows(t, c.view, c.asked())
	}
	for _, name := range []string{"promos", "supplier"} {
		s.load(t, name, 0, 1)
	}
	for _, c := range generalCases {
		t.Run(c.view[1:], func(t *testing.T) {
			if c.modern {
				s.needs(t, 1, 2, "this query")
			}
			if slices.Equal(s.follows(t, c.view, c.asked()), before[c.view]) {
				t.Error("the changes did not reach the result, so they show nothing")
			}
			if modern || !c.multiStage {
				s.explains(t, c.query, c.buckets)
			}
		})
	}
}

// explains checks that EXPLAIN's first row for a definition has each of some pieces, separated by |.
func (s *shop) explains(t *testing.T, query, pieces string) {
	t.Helper()
	if pieces == "" {
		return
	}
	got := fmt.Sprint(s.run(t, "EXPLAIN CREATE MATERIALIZED VIEW #explained AS "+query).ResultTable.Rows[0])
	for piece := range strings.SplitSeq(s.sql(pieces), "|") {
		if !strings.Contains(got, piece) {
			t.Errorf("%s\ngot %s, want %s", query, got, piece)
		}
	}
}
