package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"decant/internal/verify/answers"
)

// smallDays makes a table with a few rows in each of some days, in two segments that share a day.
func (c *cluster) smallDays(t testing.TB, days int64) *stream {
	t.Helper()
	tb := c.newBatch(t, nil)
	var rows []object
	for i := range days {
		rows = append(rows, streamRows(100*i, 40+i%3, day0+i*day)...)
	}
	middle := len(rows)/2 + 1
	tb.upload(t, "early", rows[:middle])
	tb.upload(t, "late", rows[middle:])
	return tb
}

const dailyTotals = "REFRESH MANUAL AS SELECT DATETRUNC('DAY', ts) AS d, kind, COUNT(*) AS n, SUM(amount) AS total FROM %s %s GROUP BY d, kind"

func TestSmallBucketsAreBuiltTogether(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	const days = 9
	tb := c.smallDays(t, days)
	x := c.newInterceptor(t)
	d := c.startDecant(t, x.attach)
	reads := func() int { return len(x.requests(tb.name, buildOnly, "GROUP BY", "amount")) }

	view := d.build(t, dailyTotals, tb.name, "")
	d.awaitBuckets(t, view, days, 0)
	if got := reads(); got >= days {
		t.Errorf("%d small days took %d reads of groups", days, got)
	}
	if uploads := x.requests(partUpload); len(uploads) != 1 {
		t.Errorf("%d small days took %d uploads", days, len(uploads))
	}
	d.expect(t, rewritten, "%s", tb.totals())
	d.expect(t, rewritten, "%s", tb.totalsBefore(day0+3*day))
	must(t, d.countsAll(t, view, tb.name))

	t.Run("one that fails leaves the others to be built, and keeps its cause", func(t *testing.T) {
		lift := x.answer(http.StatusInternalServerError, []byte("the disk is full"), partUpload, partLabel(days-1))
		filtered := d.launchView(t, fmt.Sprintf(dailyTotals, tb.name, "WHERE kind <> 'k1'"))
		if d.query(t, answers.Query{SQL: "REFRESH MATERIALIZED VIEW " + filtered}).Err() == nil {
			t.Error("REFRESH did not fail")
		}
		d.awaitBuckets(t, filtered, days-1, 0)
		d.awaitBuildError(t, filtered, "the disk is full")
		lift()
		d.exec(t, "REFRESH MATERIALIZED VIEW %s", filtered)
		must(t, d.countsAll(t, filtered, tb.name+" WHERE kind <> 'k1'"))
	})

	t.Run("each has a fingerprint of its own", func(t *testing.T) {
		tb.upload(t, "early", streamRows(1000, 5, day0))
		d.awaitStaleDays(t, view, 0, 1, 2, 3, 4)
		d.settle(t, rewritten, "%s", tb.totals())
	})

	t.Run("the rows of replaced parts are not read, though their segment stays", func(t *testing.T) {
		d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
		tb.upload(t, "more", streamRows(2000, 40, day0+6*day))
		d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
		d.settle(t, rewritten, "%s", tb.totals())
		d.expect(t, rewritten, "%s", tb.totalsBefore(day0+8*day))
		must(t, d.countsAll(t, view, tb.name))
		c.needs(t, 1, 0, "the multi-stage engine")
		byName := d.query(t, answers.Query{SQL: "SELECT SUM(n) AS total FROM " + view, Options: "useMultistageEngine=true"})
		must(t, byName.Err())
		must(t, sameObjects(objectsOf(byName), d.ask(t, answers.Query{SQL: "SELECT COUNT(*) AS total FROM " + tb.name})))
	})

	t.Run("memory loads each part of a segment apart", func(t *testing.T) {
		d.config.Memory = 64 << 20
		d.restart(t)
		d.settle(t, rewritten, "%s", tb.totals())
		for _, query := range []string{tb.totals(), tb.totalsBefore(day0 + 8*day)} {
			eventually(t, func() error {
				return unless(fromMemory(d.expect(t, rewritten, "%s", query)), "%s is not read from memory", query)
			})
		}
	})
}

// BenchmarkSmallDays builds a view of 400 small days.
func BenchmarkSmallDays(b *testing.B) {
	c := realPinot(b)
	tb := c.smallDays(b, 400)
	x := c.newInterceptor(b)
	d := c.startDecant(b, x.attach)
	for b.Loop() {
		x.forget()
		view := d.build(b, dailyTotals, tb.name, "")
		b.ReportMetric(float64(len(x.requests("SELECT"))), "queries")
		b.ReportMetric(float64(len(x.requests(partUpload))), "uploads")
		must(b, d.countsAll(b, view, tb.name))
	}
}
