package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"decant/internal/verify/answers"
)

// finishCase is a view that stores the states of a core, and shows something made of them.
type finishCase struct {
	view, query string
	// core is a query on the base table that the view's states answer.
	core string
	// multiStage says that the query has a finish, and not just a HAVING.
	multiStage bool
}

const (
	perCustomer = "SELECT customer, SUM(amount) AS spent FROM @orders GROUP BY customer"
	perDay      = "SELECT DATETRUNC('DAY', ts) AS d, product, SUM(id) AS ids, COUNT(*) AS n, AVG(amount) AS mean FROM @orders GROUP BY 1, 2"
	perPromo    = "SELECT promo, MAX(id) AS newest, SUM(amount) AS spent FROM @orders WHERE product > 0 GROUP BY promo"
)

var finishCases = []finishCase{
	{view: "#band", query: perCustomer + " HAVING SUM(amount) > 130 AND COUNT(*) < 35", core: perCustomer},
	{view: "#busy_days", query: perDay + " HAVING COUNT(*) = 12 AND product < 4", core: perDay},
	{
		view: "#ranked", core: perCustomer, multiStage: true,
		query: "SELECT customer, SUM(amount) / COUNT(*) AS mean, RANK() OVER (ORDER BY SUM(amount) DESC) AS place FROM @orders GROUP BY customer HAVING COUNT(*) > 25",
	},
	{
		view: "#trend", core: perDay, multiStage: true,
		query: "WITH days AS (" + perDay + ") SELECT d, product, ids / n AS whole, LAG(mean) OVER (PARTITION BY product ORDER BY d) AS earlier FROM days",
	},
	{view: "#best", query: perPromo + " ORDER BY spent DESC, promo LIMIT 2", core: perPromo, multiStage: true},
	{view: "#total", query: "SELECT COUNT(*) AS promos, MAX(spent) AS most FROM (" + perPromo + ") AS p", core: perPromo, multiStage: true},
}

func (c finishCase) asked() string {
	if c.multiStage {
		return multiStage + c.query
	}
	return c.query
}

// TestHavingAndFinishAreKeptIncrementally adds a segment to a day that has one, and then takes both away.
func TestHavingAndFinishAreKeptIncrementally(t *testing.T) {
	t.Parallel()
	broker := newCheckpoint(t, realPinot(t).joinBroker(t))
	s := openShopWith(t, broker.asBroker, "orders")
	o := newOutlets(t)
	o.allow(&s.config)
	s.restart(t)
	orders := s.tables["orders"]
	cases := slices.DeleteFunc(slices.Clone(finishCases), func(c finishCase) bool { return c.multiStage && !s.release.AtLeast(1, 2) })
	for _, c := range cases {
		if said := s.store(t, c.view, "REFRESH MANUAL AS "+c.query).ResultTable.Rows; len(said) > 1 {
			t.Fatalf("%s: CREATE said %v", c.view, said)
		}
	}
	// The last of them has a finish, if this Pinot can run one.
	sunk := []finishCase{cases[0], cases[len(cases)-1]}
	s.run(t, "CREATE MATERIALIZED VIEW #stacked REFRESH MANUAL AS SELECT COUNT(*) AS n, MAX(spent) AS most FROM #band")
	s.run(t, o.toTopic("first", sunk[0].view))
	s.run(t, o.toFolder("last", sunk[1].view))

	refresh := func() {
		for _, c := range cases {
			s.run(t, "REFRESH MATERIALIZED VIEW "+c.view)
		}
		s.run(t, "REFRESH MATERIALIZED VIEW #stacked")
	}
	// check gives the customers that the first view shows.
	check := func() (customers []string) {
		for _, c := range cases {
			s.equals(t, c.view, c.asked())
			s.settle(t, rewritten, "SET materializedView = '%s'; %s ORDER BY 1, 2 LIMIT 100", s.sql(c.view), s.sql(c.core))
		}
		shown := s.direct(t, cases[0].query)
		for _, row := range shown.ResultTable.Rows {
			customers = append(customers, fmt.Sprint(row[0]))
		}
		if got := firstCount(s.run(t, "SELECT n FROM #stacked")); got != int64(len(customers)) {
			t.Errorf("the stacked view counts %d rows, and the broker gives %v", got, customers)
		}
		o.awaitTopic(t, "first", func() *answers.Reply { return shown })
		eventually(t, func() error {
			return sameObjects(o.readFolders(t, s.decant, "last")[0].Rows, s.run(t, "SELECT * FROM "+sunk[1].view+" LIMIT 100"))
		})
		return customers
	}
	refresh()
	before := check()

	// Customers 0 to 3 get more rows than the band allows, and the others enough to spend.
	var late []object
	for i := range 47 {
		customer := i % 4
		if i >= 44 {
			customer = i - 40
		}
		late = append(late, object{"ts": day0 + hour, "id": 9000 + i, "customer": customer, "product": i % 2, "promo": i % 3, "amount": 50})
	}
	broker.take()
	s.upload(t, "orders", "late", late)
	refresh()
	// The topic's sink may merge the new segment too, but nothing reads the 183 older rows.
	for _, request := range broker.take() {
		if request.readsGroups(orders.name) && request.docs > int64(len(late)) {
			t.Errorf("%d rows were read to take in %d: %s", request.docs, len(late), request.sql)
		}
	}
	after := check()
	left := slices.ContainsFunc(before, func(customer string) bool { return !slices.Contains(after, customer) })
	joined := slices.ContainsFunc(after, func(customer string) bool { return !slices.Contains(before, customer) })
	if !left || !joined {
		t.Errorf("groups must cross the threshold both ways, and went from %v to %v", before, after)
	}

	orders.deleteSegment(t, "late")
	refresh()
	check()

	t.Run("an unnamed expression of a value that ingestion alters", func(t *testing.T) {
		s.needs(t, 1, 2, "a finish")
		const query = "SELECT promo, -1 * (spent - spent) AS zero FROM (SELECT promo, SUM(CAST(amount AS DOUBLE)) AS spent FROM @orders GROUP BY promo) AS p ORDER BY promo LIMIT 2"
		s.store(t, "#zeros", "AS "+query)
		if got := s.run(t, "SELECT MAX(zero) FROM #zeros").ResultTable; got.DataSchema.ColumnNames[0] != "max(zero)" {
			t.Errorf("the column is named %v", got.DataSchema.ColumnNames)
		}
	})

	t.Run("a finish of no groups", func(t *testing.T) {
		s.needs(t, 1, 2, "a finish")
		const query = "SELECT COUNT(*) AS n, SUM(spent) AS total FROM (SELECT promo, SUM(amount) AS spent FROM @orders WHERE id < 0 GROUP BY promo) AS p"
		if said := s.store(t, "#none", "AS "+query).ResultTable.Rows; len(said) > 1 {
			t.Fatalf("CREATE said %v", said)
		}
		s.equals(t, "#none", multiStage+query)
	})
}

func TestAFinishFollowsAStream(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	c.needs(t, 1, 2, "a finish")
	events := c.newStream(t, streamSpec{segmentRows: 100})
	events.feed(t, streamRows(0, 130, day0)...)
	events.awaitSealed(t, 1)
	d := c.startDecant(t)
	view := d.build(t, "AS SELECT kind, COUNT(*) AS n, RANK() OVER (ORDER BY COUNT(*)) AS place FROM %s GROUP BY kind", events.name)
	must(t, d.countsAll(t, view, events.name))
	events.feed(t, streamRows(130, 20, day0+day)...)
	eventually(t, func() error { return d.countsAll(t, view, events.name) })
}

// TestTimeKeyHasOneType covers views that store states and views that store rows, and old ones of the latter.
func TestTimeKeyHasOneType(t *testing.T) {
	t.Parallel()
	s := openShop(t, "orders")
	const (
		ofStates = "AS SELECT DATETRUNC('DAY', ts) AS d, COUNT(*) AS n FROM #orders GROUP BY d"
		ofRows   = "AS SELECT DATETRUNC('DAY', ts) AS d, SEGMENTPARTITIONEDDISTINCTCOUNT(id) AS n FROM #orders GROUP BY d"
	)
	days := func(view string) string {
		table := s.run(t, "SELECT d FROM "+view+" ORDER BY d").ResultTable
		return fmt.Sprint(table.DataSchema.ColumnDataTypes, table.Rows)
	}
	want := func(as string) string {
		table := s.direct(t, "SELECT DISTINCT CAST(DATETRUNC('DAY', ts) AS "+as+") AS d FROM #orders").ResultTable
		slices.SortFunc(table.Rows, func(a, b []any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		return fmt.Sprint(table.DataSchema.ColumnDataTypes, table.Rows)
	}
	s.store(t, "#states", ofStates)
	s.store(t, "#rows", ofRows)
	s.store(t, "#exported", "(d LONG, n LONG) "+ofRows)
	s.store(t, "#reader", "AS SELECT MAX(d) AS newest FROM #exported")
	s.run(t, "CREATE OR REPLACE MATERIALIZED VIEW #exported "+ofRows)
	for view, as := range map[string]string{"#states": "TIMESTAMP", "#rows": "TIMESTAMP", "#exported": "LONG"} {
		if got, want := days(view), want(as); got != want {
			t.Errorf("%s has %s, want %s", view, got, want)
		}
	}
}
