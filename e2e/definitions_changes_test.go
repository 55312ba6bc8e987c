package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"decant/internal/verify/answers"
)

func TestGeneralViewRebuildsWhatChanged(t *testing.T) {
	t.Parallel()
	s := openShop(t, "orders", "promos")
	views := map[string]string{"#looked_up": "SELECT id, amount, " + campaign + " AS campaign FROM #orders WHERE promo > 0 OR amount > 9"}
	if s.release.AtLeast(1, 2) {
		views["#joined"] = multiStage + "SELECT DATETRUNC('HOUR', o.ts) AS h, m.campaign, SUM(o.amount) AS spent " +
			"FROM @orders o LEFT JOIN @promos m ON o.promo = m.id WHERE o.id < 5 OR o.amount > 1 GROUP BY 1, 2"
	}
	for view, query := range views {
		s.store(t, view, "REFRESH MANUAL AS "+strings.TrimPrefix(query, multiStage))
	}
	for _, step := range []struct {
		change  func()
		rebuilt []int64
	}{
		{func() {}, nil},
		{func() { s.load(t, "orders", 1, 4) }, []int64{1}},
		{func() {
			s.tables["orders"].upload(t, "late", []object{{"id": 1, "promo": 1, "amount": 2, "ts": day0 + 2*day}})
		}, []int64{2}},
		{func() { s.load(t, "promos", 0, 1) }, []int64{0, 1, 2}},
		{func() { s.tables["orders"].deleteSegment(t, "day0") }, nil},
	} {
		step.change()
		for view, query := range views {
			s.expectRebuilt(t, s.sql(view), step.rebuilt...)
			s.equals(t, view, query)
		}
	}
}

func TestAssertNotNull(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	events := c.newTable(t, tableSpec{dimensions: "kind STRING", edit: func(_, config object) { config["tableIndexConfig"] = object{"nullHandlingEnabled": true} }})
	rows := slices.Repeat([]object{{"kind": "a", "ts": day0}}, 4)
	events.upload(t, "day0", rows)
	s := &shop{decant: c.startDecant(t), prefix: events.name + "_"}
	counts := "SELECT kind, COUNT(*) AS n FROM " + events.name + " GROUP BY kind"
	views := map[string]string{"#counts": counts}
	if c.release.AtLeast(1, 2) {
		views["#joined"] = fmt.Sprintf(multiStage+"SELECT a.ts, b.kind FROM %[1]s a LEFT JOIN %[1]s b ON a.kind = b.kind AND b.kind = 'a'", events.name)
	}
	for view, query := range views {
		s.store(t, view, "WITH (ASSERT NOT NULL kind) AS "+strings.TrimPrefix(query, multiStage))
	}
	events.upload(t, "more", []object{{"kind": nil, "ts": day0}})
	for view := range views {
		s.refuses(t, "REFRESH MATERIALIZED VIEW "+view, "column kind", "null")
	}
	s.restart(t)
	for view := range views {
		s.refuses(t, "SELECT * FROM "+view, "column kind", "ASSERT NOT NULL")
	}
	s.settle(t, "no_valid_buckets", "%s", counts)
	events.upload(t, "more", rows[:2])
	for view, query := range views {
		s.follows(t, view, query)
	}
}

func TestGeneralViewOfAStream(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	events := c.newStream(t, streamSpec{segmentRows: 100})
	events.feed(t, slices.Concat(streamRows(0, 100, day0), streamRows(100, 10, day0+day))...)
	events.awaitSealed(t, 1)
	s := &shop{decant: c.startDecant(t), prefix: events.name + "_"}
	daily := "SELECT DATETRUNC('DAY', ts) AS d, SEGMENTPARTITIONEDDISTINCTCOUNT(id) AS ids FROM " + events.name + " GROUP BY d"
	overall := "SELECT kind, SEGMENTPARTITIONEDDISTINCTCOUNT(id) AS ids FROM " + events.name + " GROUP BY kind"
	s.run(t, "CREATE MATERIALIZED VIEW #daily AS "+daily)
	s.store(t, "#overall", "REFRESH EVERY 3 SECONDS AS "+overall)
	s.follows(t, "#daily", daily) // the first build has the day that is still consuming

	events.feed(t, streamRow(110, day0+hour), streamRow(111, day0+5*day))
	s.follows(t, "#overall", overall)
	s.follows(t, "#daily", daily)

	events.feed(t, streamRows(112, 88, day0+2*day)...) // which fills the segment
	s.follows(t, "#daily", daily)
}

func TestGeneralViewOfHalfAHybridTable(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	events := c.newStream(t, streamSpec{segmentRows: 50, hybrid: true})
	events.feed(t, slices.Concat(streamRows(0, 5, day0), streamRows(50, 10, day0+9*day))...)
	events.upload(t, "batch", streamRows(200, 5, day0+4*day)) // which puts the first rows before the boundary
	s := &shop{decant: c.startDecant(t), prefix: events.name + "_"}
	daily := "SELECT DATETRUNC('DAY', ts) AS d, COUNT(*) AS n FROM " + events.name + "_REALTIME GROUP BY d"
	s.store(t, "#daily", "AS "+daily)
	s.equals(t, "#daily", daily)
}

// TestSlicesOfKeysThatDoNotDivide has a key with several values in a row, and one with a single value in all.
func TestSlicesOfKeysThatDoNotDivide(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	events := c.newTable(t, tableSpec{dimensions: "tags INT[], kind STRING"})
	events.upload(t, "all", []object{{"tags": []int{1, 2, 3}, "kind": "a", "ts": day0}, {"tags": []int{3, 4}, "kind": "a", "ts": day0}})
	s := &shop{decant: c.startDecant(t), prefix: events.name + "_"}
	query := "SELECT tags, kind, COUNT(*) AS n FROM " + events.name + " GROUP BY tags, kind"
	s.store(t, "#tags", "PROPERTIES ('maxNumRecordsPerSegment' = '3') AS "+query)
	s.equals(t, "#tags", query)
}

// TestHavingOverManyGroups has more groups in a segment than Pinot keeps, and few that pass.
func TestHavingOverManyGroups(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	events := c.newTable(t, tableSpec{dimensions: "k INT"})
	const groups = 101_000
	rows := make([]object, groups+50)
	for i := range rows {
		rows[i] = object{"k": min(i, 2*groups-1-i), "ts": day0}
	}
	events.upload(t, "all", rows)
	s := &shop{decant: c.startDecant(t), prefix: events.name + "_"}
	const twice = "SELECT k, COUNT(*) AS n FROM %s%s GROUP BY k HAVING COUNT(*) > 1"
	s.store(t, "#twice", "AS "+fmt.Sprintf(twice, events.name, ""))
	s.store(t, "#as_rows", "PROPERTIES ('splitByTime' = 'false') AS "+fmt.Sprintf(twice, events.name, ""))
	for _, view := range []string{"#twice", "#as_rows"} {
		s.equals(t, view, fmt.Sprintf(twice, events.name, " WHERE k > 50000"))
	}
}

// testGeneralRights needs the tables of TestRights. The user "denied" may read only otherTable, and make the view "mine".
func testGeneralRights(t *testing.T, d *decant) {
	s := &shop{decant: d, prefix: unique("rights") + "_"}
	join := fmt.Sprintf("SELECT a.city, COUNT(*) AS n FROM %s_OFFLINE a JOIN %s_OFFLINE b ON a.buyer = b.buyer GROUP BY a.city", otherTable, guardedTable)
	s.store(t, "#alone", "AS SELECT city, SEGMENTPARTITIONEDDISTINCTCOUNT(buyer) AS n FROM "+guardedTable+" GROUP BY city")
	s.store(t, "#stacked", "AS SELECT MAX(n) AS most FROM #alone")
	if err := d.query(t, answers.Query{SQL: s.sql("SELECT most FROM #stacked"), Header: loginAs("limited")}).Err(); err != nil {
		t.Errorf("a user who may read the base table: %v", err)
	}
	refused := []string{
		"SELECT most FROM #stacked", "CREATE MATERIALIZED VIEW mine AS SELECT most FROM #stacked", "CREATE VIEW mine AS " + join,
		"CREATE MATERIALIZED VIEW mine AS " + join, "EXPLAIN CREATE MATERIALIZED VIEW mine AS " + join,
		fmt.Sprintf("CREATE MATERIALIZED VIEW mine AS SELECT lookUp('%s', 'city', 'buyer', buyer) AS c FROM %s", guardedTable, otherTable),
		fmt.Sprintf("CREATE MATERIALIZED VIEW mine AS WITH %[1]s AS (SELECT city FROM %[1]s) SELECT a.city FROM %s a JOIN %[1]s b ON a.city = b.city", guardedTable, otherTable),
	}
	if d.release.AtLeast(1, 2) {
		s.store(t, "#joined", "AS "+join)
		s.run(t, "CREATE VIEW #plain AS SELECT * FROM #joined")
		refused = append(refused, "SELECT * FROM #joined", "SELECT * FROM #plain", "SHOW CREATE MATERIALIZED VIEW #joined", "SHOW CREATE VIEW #plain")
		for user, want := range map[string]bool{"admin": true, "denied": false} {
			reply := d.query(t, answers.Query{SQL: "EXPLAIN REWRITE SELECT city, SUM(amount) FROM " + otherTable + " GROUP BY city", Header: loginAs(user)})
			if reply.Err() != nil || strings.Contains(string(reply.Body), s.sql("#joined")) != want {
				t.Errorf("the plan for %s should name the join (%v): %s", user, want, reply.Body)
			}
		}
	}
	for _, statement := range refused {
		if reply := d.query(t, answers.Query{SQL: s.sql(statement), Header: loginAs("denied")}); reply.Status != http.StatusForbidden {
			t.Errorf("%s: HTTP %d: %s", statement, reply.Status, reply.Body)
		}
	}
}
