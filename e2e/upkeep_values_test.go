package e2e

import (
	"testing"
)

func TestBucketWithMoreGroupsThanPinotReturns(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	tb := c.newTable(t, tableSpec{dimensions: "k INT", metrics: "x LONG"})
	const groups = 101_000
	keys := func(from, to int) []object {
		var rows []object
		for k := from; k < to; k++ {
			rows = append(rows, object{"k": k, "x": k % 997, "ts": day0})
		}
		return rows
	}
	tb.upload(t, "big", keys(0, groups))
	d := c.startDecant(t)
	view := d.build(t, "REFRESH MANUAL AS SELECT DATETRUNC('DAY', ts) AS day, k, SUM(x) AS total FROM %s GROUP BY day, k", tb.name)
	check := func(want int64) {
		t.Helper()
		if p := d.describe(t, view).Runtime.Partitions; len(p) != 1 || p[0].Rows != want || p[0].AddedSegmentCount > 0 {
			t.Fatalf("got buckets %+v, want one with %d rows", p, want)
		}
		for _, query := range []string{
			"SELECT COUNT(*), SUM(x) FROM %s WHERE k >= 0",
			"SELECT k, COUNT(*), SUM(x) FROM %s WHERE k > 100400 GROUP BY k LIMIT 5000",
		} {
			d.expect(t, rewritten, "SET materializedView = '%s'; "+query, view, tb.name)
		}
	}
	check(groups)
	tb.upload(t, "added", keys(groups-500, groups+500))
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
	check(groups + 500)
}
