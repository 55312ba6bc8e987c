package e2e

import (
	"slices"
	"testing"
)

// corrected is rows as a batch job delivers them: as many, with other amounts, so
// that no count can tell which half of a table answered.
func corrected(rows []object) []object {
	for _, row := range rows {
		row["amount"] = row["amount"].(int64) + 10_000
	}
	return rows
}

func TestHybrid(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	s := c.newStream(t, streamSpec{segmentRows: 60, hybrid: true})
	dayOf := func(i int64) []object { return streamRows(100*i, 60, day0+i*day+12*hour) }
	s.feed(t, slices.Concat(dayOf(0), dayOf(1), dayOf(2), dayOf(3), dayOf(4), dayOf(5)[:20])...)
	s.awaitSealed(t, 5)
	// The boundary is a day before the newest OFFLINE row, which puts it at the last row of a day.
	awaitOfflineDays := func(days int64) { s.awaitCount(t, 60*days, "%s WHERE amount > 10000", s.name) }
	s.upload(t, "days01", corrected(slices.Concat(dayOf(0), dayOf(1))))
	s.upload(t, "day2", corrected(dayOf(2)))
	awaitOfflineDays(2)
	broker, controller := newCheckpoint(t, c.broker), newCheckpoint(t, c.controller)
	d := c.startDecant(t, broker.asBroker, controller.asController)
	view := s.hourlyView(t, d, "REFRESH MANUAL")
	everyRange := func(t *testing.T, result, options string) {
		t.Helper()
		d.expect(t, result, "%s%s", options, s.totals())
		for end := range int64(4) {
			d.expect(t, result, "%s%s", options, s.totalsBefore(day0+(end+1)*day))
		}
	}

	t.Run("each half counts on its side", func(t *testing.T) {
		d.awaitMaterialized(t, view, 300)
		s.feed(t, streamRow(900, day0+hour), streamRow(901, day0+2*day+hour)) // the first is on the OFFLINE side
		everyRange(t, rewritten, "")
	})
	t.Run("the boundary moves forwards", func(t *testing.T) {
		release := controller.blind(t, s.name)
		s.upload(t, "day3", corrected(dayOf(3)))
		awaitOfflineDays(3)
		everyRange(t, "", unconfirmed)
		release()
		d.awaitStaleDays(t, view, 1, 2)
		everyRange(t, rewritten, "")
		d.expectRebuilt(t, view, 1, 2)
		everyRange(t, rewritten, "")
	})
	t.Run("and backwards, under a plan", func(t *testing.T) {
		release := controller.blind(t, s.name)
		d.askAcross(t, broker, s.name, s.totals(), func() {
			s.deleteSegment(t, "day3")
			awaitOfflineDays(2)
		})
		everyRange(t, "", unconfirmed)
		release()
		d.awaitStaleDays(t, view, 1, 2)
		everyRange(t, rewritten, "")
		d.expectRebuilt(t, view, 1, 2)
		everyRange(t, rewritten, "")
	})
	t.Run("the last OFFLINE segment goes", func(t *testing.T) {
		s.deleteSegment(t, "day2")
		s.deleteSegment(t, "days01")
		s.awaitCount(t, 322, "%s WHERE amount < 10000", s.name)
		everyRange(t, "", "")
		d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
		everyRange(t, rewritten, "")
	})
}

// Both halves have a segment that is in the view and straddles the boundary, so a
// move leaves the count over the view's segments as it was.
func TestHybridBoundaryMovesBetweenEqualHalves(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	s := c.newStream(t, streamSpec{segmentRows: 120, hybrid: true})
	s.feed(t, streamRows(0, 120, day0)...)
	s.awaitSealed(t, 1)
	s.upload(t, "copy", corrected(streamRows(0, 120, day0)))
	s.upload(t, "first", streamRows(200, 1, day0+day+30*60_000))
	s.awaitCount(t, 31, "%s WHERE amount > 10000", s.name)
	controller := newCheckpoint(t, c.controller)
	d := c.startDecant(t, controller.asController, stoppedClock)
	s.hourlyView(t, d, "REFRESH MANUAL")
	d.expect(t, rewritten, "%s", s.totals())

	defer controller.blind(t, s.name)()
	s.upload(t, "second", streamRows(201, 1, day0+day+hour))
	s.awaitCount(t, 61, "%s WHERE amount > 10000", s.name)
	d.expect(t, "data_changed", "%s", s.totals())
}

// The boundary lies before the only OFFLINE segment, so that half answers with no
// rows and no true types.
func TestHybridWhoseOfflineHalfServesNothing(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	s := c.newStream(t, streamSpec{segmentRows: 60, hybrid: true})
	s.upload(t, "copy", corrected(streamRows(0, 60, day0)))
	s.feed(t, streamRows(0, 70, day0)...)
	s.awaitSealed(t, 1)
	d := c.startDecant(t)
	s.hourlyView(t, d, "")
	d.expect(t, rewritten, "%s", s.totals())
}
