package e2e

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"decant/internal/verify/answers"
)

func TestEditionsHaveConsumingRows(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	events := c.newStream(t, streamSpec{segmentRows: 1000})
	events.feed(t, slices.Concat(streamRows(0, 2000, day0), streamRows(2000, 250, day0+hour), streamRows(2250, 250, day0+3*day))...)
	events.awaitSealed(t, 2)
	s := &shop{decant: c.startDecant(t), prefix: events.name + "_"}
	const counts = "AS SELECT DATETRUNC('DAY', ts) AS d, kind, COUNT(*) AS n FROM %s GROUP BY d, kind"
	s.store(t, "#counts", fmt.Sprintf(counts, events.name))
	s.store(t, "#manual", "REFRESH MANUAL "+fmt.Sprintf(counts, events.name))
	s.run(t, "CREATE MATERIALIZED VIEW #stacked AS SELECT kind, SUM(n) AS n FROM #counts GROUP BY kind")
	eventually(t, func() error { return s.countsAll(t, s.sql("#stacked"), events.name) })
	for _, view := range []string{"#counts", "#manual"} {
		must(t, s.countsAll(t, s.sql(view), events.name))
	}

	snapshot := c.ask(t, answers.Query{SQL: "SELECT COUNT(*) AS total FROM " + events.name})
	events.feed(t, streamRow(2500, day0+hour))
	eventually(t, func() error { return s.countsAll(t, s.sql("#stacked"), events.name) })
	must(t, s.countsAll(t, s.sql("#counts"), events.name))
	must(t, sameObjects(objectsOf(s.query(t, answers.Query{SQL: s.sql("SELECT SUM(n) AS total FROM #manual")})), snapshot))

	// A view that trails its inputs does not when the caller says so.
	events.feed(t, streamRow(2501, day0+hour))
	snapshot = c.ask(t, answers.Query{SQL: "SELECT COUNT(*) AS total FROM " + events.name})
	must(t, sameObjects(objectsOf(s.query(t, answers.Query{SQL: s.sql("SET maxStalenessMs = 0; SELECT SUM(n) AS total FROM #stacked")})), snapshot))

	// A pause makes a whole snapshot of a view that has stored only sealed rows.
	s.run(t, "CREATE MATERIALIZED VIEW #paused "+fmt.Sprintf(counts, events.name))
	eventually(t, func() error { return s.countsAll(t, s.sql("#paused"), events.name) })
	s.run(t, "ALTER MATERIALIZED VIEW #paused PAUSE")
	events.feed(t, streamRow(2502, day0+hour))
	must(t, sameObjects(objectsOf(s.query(t, answers.Query{SQL: s.sql("SELECT SUM(n) AS total FROM #paused")})), snapshot))
}

func TestReadersCatchAViewUpOnAnyInstance(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	events := c.newStream(t, streamSpec{segmentRows: 60, keyed: c.upserts()})
	events.feed(t, slices.Concat(streamRows(0, 30, day0), streamRows(100, 40, day0+day))...)
	events.awaitSealed(t, 1)
	x := c.newInterceptor(t)
	zooKeeper := newCable(t, c.zooKeeper)
	both := []*decant{c.startDecant(t, x.attach, zooKeeper.asZooKeeper), c.startDecant(t, x.attach, zooKeeper.asZooKeeper)}
	view := both[0].build(t, "AS SELECT DATETRUNC('DAY', ts) AS d, kind, COUNT(*) AS n, SUM(amount) AS total FROM %s GROUP BY d, kind", events.name)
	both[1].awaitBuckets(t, view, 2, 0)
	readAtOnce := func() {
		t.Helper()
		want := c.ask(t, answers.Query{SQL: "SELECT SUM(amount) AS total FROM " + events.name})
		var readers sync.WaitGroup
		for i := range 6 {
			readers.Go(func() {
				// The filter is on finished groups, so Pinot must run this on stored rows.
				got := both[i%2].query(t, answers.Query{SQL: "SELECT SUM(total) AS total FROM " + view + " WHERE n > 0"})
				if err := answers.Diff(got, want, answers.Tolerance{}); err != nil {
					t.Error(err)
				}
			})
		}
		readers.Wait()
	}
	readAtOnce()

	x.forget()
	events.feed(t, revised(0, day0+5*day, object{"amount": 5000})) // a sealed row moves to a day that has no bucket
	readAtOnce()
	if uploads := x.requests(partUpload); len(uploads) != 2 {
		t.Errorf("the readers caused %d uploads, want one for each day that changed: %v", len(uploads), uploads)
	}

	x.forget()
	readAtOnce()
	if uploads := x.requests(partUpload); len(uploads) > 0 {
		t.Errorf("reading a view that is current caused uploads: %v", uploads)
	}
}

func TestEditionHasBucketsThatAreHeldBack(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop := c.newShop(t, "", 2)
	d := c.startDecant(t)
	view := d.build(t, "REFRESH MANUAL PROPERTIES ('bufferTimePeriod' = '36500d') "+
		"AS SELECT DATETRUNC('DAY', ts) AS d, COUNT(*) AS n FROM %s GROUP BY d", shop.name)
	d.awaitBuckets(t, view, 0, 0)
	must(t, d.countsAll(t, view, shop.name))

	// Nothing can complete a view that stores rows, so none of its buckets is held back.
	rows := d.build(t, "PROPERTIES ('bufferTimePeriod' = '36500d') AS SELECT ts, "+
		"COUNT(*) AS n, SEGMENTPARTITIONEDDISTINCTCOUNT(amount) AS amounts FROM %s GROUP BY ts", shop.name)
	must(t, d.countsAll(t, rows, shop.name))
}

func TestReadersNeverSeeOldAndNewBucketsTogether(t *testing.T) {
	t.Parallel()
	x := realPinot(t).newInterceptor(t)
	s := openShopWith(t, x.attach, "orders", "promos")
	const (
		enriched = "SELECT id, amount, " + campaign + " AS campaign FROM #orders WHERE promo > 0"
		totals   = "SELECT " + campaign + " AS campaign, SUM(amount) AS spent FROM #orders WHERE promo > 0 GROUP BY campaign"
		stacked  = "AS SELECT campaign, SUM(amount) AS spent FROM #enriched GROUP BY campaign"
	)
	s.store(t, "#enriched", "REFRESH MANUAL AS "+enriched)
	s.store(t, "#totals", stacked)
	oldRows, oldTotals := s.direct(t, enriched), s.direct(t, totals)

	s.load(t, "promos", 0, 1)
	release := x.hold("campaign", fmt.Sprint(day0)) // the query for the oldest day
	defer release()
	refreshed := make(chan error, 1)
	go func() { refreshed <- s.decant.try(t, "REFRESH MATERIALIZED VIEW %s", s.sql("#enriched")) }()
	s.awaitBucketMap(t, s.sql("#enriched"), "0:STALE 1:VALID 2:VALID")
	must(t, s.matches(t, "#enriched", oldRows))
	must(t, s.matches(t, "#totals", oldTotals))
	s.run(t, "CREATE MATERIALIZED VIEW #late "+stacked) // which is built in the middle of the pass
	eventually(t, func() error { return s.matches(t, "#late", oldTotals) })

	release()
	must(t, <-refreshed)
	s.equals(t, "#enriched", enriched)
	newTotals := s.direct(t, totals)
	if sameObjects(objectsOf(newTotals), oldTotals) == nil {
		t.Fatal("the change did not reach the result, so it shows nothing")
	}
	eventually(t, func() error {
		if s.matches(t, "#totals", oldTotals) == nil {
			return errors.New("the stacked view has the old rows")
		}
		must(t, s.matches(t, "#totals", newTotals))
		return nil
	})
}
