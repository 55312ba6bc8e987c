package e2e

import "testing"

// The time pruner takes NOT (time AND more) for NOT (time), and so skips segments that have rows.
func TestTheTimePrunerAndNegations(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	s := c.newBatch(t, func(_, config object) { config["routing"] = object{"segmentPrunerTypes": []string{"time"}} })
	s.upload(t, "first", streamRows(0, 200, day0))
	s.upload(t, "second", streamRows(200, 200, day0+day))
	d := c.startDecant(t)
	s.hourlyView(t, d, "REFRESH MANUAL")
	d.expect(t, "table_settings", "SELECT SUM(amount) FROM %s WHERE NOT (ts >= %d AND kind = 'k1')", s.name, day0+day)

	// The proof beside an added segment has that form too.
	s.upload(t, "late", streamRows(400, 20, day0+day+hour))
	d.settle(t, rewritten, "%s", s.totals())
	d.expect(t, rewritten, "SET maxStalenessMs = 0; %s", s.totals())
}
