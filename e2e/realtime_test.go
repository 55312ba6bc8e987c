package e2e

import (
	"slices"
	"strings"
	"testing"
)

func TestRealtime(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	s := c.newStream(t, streamSpec{segmentRows: 100})
	s.feed(t, slices.Concat(streamRows(0, 100, day0), streamRows(100, 100, day0+7*day), streamRows(200, 30, day0+7*day+2*hour))...)
	s.awaitSealed(t, 2)
	broker, controller := newCheckpoint(t, c.broker), newCheckpoint(t, c.controller)
	d := c.startDecant(t, broker.asBroker, controller.asController, stoppedClock)
	view := s.hourlyView(t, d, "REFRESH MANUAL")

	t.Run("sealed rows come from the view and consuming ones from the table", func(t *testing.T) {
		d.awaitMaterialized(t, view, 200)
		broker.take()
		d.expect(t, rewritten, "%s", s.totals())
		if got := groupedRows(broker.take(), s.name); got != 30 {
			t.Errorf("the query read %d base rows, want the 30 that are not sealed", got)
		}
	})
	t.Run("a row a week late is in the next answer", func(t *testing.T) {
		defer controller.blind(t, s.name)()
		s.feed(t, streamRow(230, day0+hour), streamRow(231, day0+3*day), streamRow(232, day0-day))
		d.expect(t, rewritten, "%s", s.totals())
		d.expect(t, rewritten, "%s", s.totalsBefore(day0+day))
	})
	t.Run("a segment that commits under a plan counts once", func(t *testing.T) {
		defer controller.blind(t, s.name)()
		reply := d.askAcross(t, broker, s.name, s.totals(), func() {
			s.feed(t, streamRows(233, 80, day0+4*hour)...) // 13 go into a segment that the plan never heard of
			s.awaitSealed(t, 3)
		})
		if !reply.Rewritten() {
			t.Errorf("got %s", reply.Result())
		}
		d.expect(t, rewritten, "%s", s.totalsBefore(day0+day))
	})
	t.Run("and once after it is noticed, and after it is merged in", func(t *testing.T) {
		eventually(t, func() error {
			return unless(d.describe(t, view).Runtime.Partitions[0].AddedSegmentCount == 1, "the commit has not been noticed")
		})
		d.expect(t, rewritten, "%s", s.totals())
		d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
		d.awaitMaterialized(t, view, 300)
		d.expect(t, rewritten, "%s", s.totals())
	})
}

func TestViewOnEmptyRealtimeTable(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	s, d := c.newStream(t, streamSpec{segmentRows: 50}), c.startDecant(t)
	s.awaitCount(t, 0, "%s", s.name)
	view := s.hourlyView(t, d, "")
	d.expect(t, "", "%s", s.totals())
	s.feed(t, streamRows(0, 20, day0)...)
	d.expect(t, "", "%s", s.totals())
	s.feed(t, streamRows(20, 40, day0+hour)...)
	d.awaitMaterialized(t, view, 50)
	d.settle(t, rewritten, "%s", s.totals())
}

func TestStreamUpkeepIsIncremental(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	for name, definition := range map[string]string{
		"by hour":     "AS SELECT DATETRUNC('HOUR', ts) AS hr, kind, COUNT(*) AS n, SUM(amount) AS total FROM %s GROUP BY hr, kind",
		"no time key": "AS SELECT kind, COUNT(*) AS n, SUM(amount) AS total FROM %s GROUP BY kind",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, broker := c.newStream(t, streamSpec{segmentRows: 100}), newCheckpoint(t, c.broker)
			s.feed(t, streamRows(0, 200, day0)...)
			s.awaitSealed(t, 2)
			d := c.startDecant(t, broker.asBroker)
			view := d.build(t, definition, s.name)
			byKind := "SELECT kind, COUNT(*), SUM(amount) FROM " + s.name + " GROUP BY kind ORDER BY kind"

			// The second of these segments straddles midnight.
			for i, start := range []int64{day0 + hour, day0 + 23*hour} {
				old, rows := s.sealed(t), int64(200+100*i)
				broker.take()
				s.feed(t, streamRows(rows, 100, start)...)
				d.awaitMaterialized(t, view, rows+100)
				requests := broker.take()
				if got := groupedRows(requests, s.name); got != 100 {
					t.Errorf("upkeep read %d base rows for a segment of 100", got)
				}
				for _, request := range requests {
					if request.docs > 0 && strings.Contains(request.sql, old[0].Name) {
						t.Errorf("an old segment was read again: %s", request.sql)
					}
				}
				d.expect(t, rewritten, "%s", byKind)
			}

			// Retention deletes the oldest segment, which shares its bucket with others.
			s.dropSealed(t, s.sealed(t)[0].Name)
			s.awaitCount(t, 300, "%s", s.name)
			d.expect(t, "", "%s", byKind)
			d.awaitMaterialized(t, view, 300)
			d.expect(t, rewritten, "%s", byKind)
		})
	}
}
