package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"decant/internal/app"
)

// stoppedClock keeps the last check from growing old, so that no query waits for another.
func stoppedClock(config *app.Config) {
	now := time.Now()
	config.Now = func() time.Time { return now }
}

// awaitNoScans waits until the controller has heard nothing of a table for a while.
// That is longer than the pause before the scan that follows up an event.
func (p *checkpoint) awaitNoScans(t testing.TB, table string) {
	t.Helper()
	last := time.Now()
	eventually(t, func() error {
		for _, request := range p.take() {
			if strings.Contains(request.url, table) {
				last = request.at
			}
		}
		return unless(time.Since(last) > 2500*time.Millisecond, "the controller is still asked about %s", table)
	})
}

func TestEventsStartScans(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	s, zooKeeper := c.newBatch(t, nil), newCable(t, c.zooKeeper)
	for i, name := range []string{"day0", "day1", "day2"} {
		s.upload(t, name, streamRows(100*int64(i), 60, day0+int64(i)*day))
	}
	d := c.startDecant(t, stoppedClock, zooKeeper.asZooKeeper, func(config *app.Config) { config.PollInterval = 20 * time.Second })
	view := s.hourlyView(t, d, "REFRESH MANUAL")

	t.Run("an upload under an old name", func(t *testing.T) {
		s.upload(t, "day0", streamRows(0, 50, day0))
		d.awaitStaleDays(t, view, 0)
		d.expect(t, rewritten, "%s", s.totals())
	})
	t.Run("a swap through lineage", func(t *testing.T) {
		s.mergeSegments(t, []string{"day1"}, "merged", streamRows(100, 55, day0+day))
		d.awaitStaleDays(t, view, 0, 1)
		d.expect(t, rewritten, "%s", s.totals())
		d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
	})
	t.Run("a change while the connection is lost", func(t *testing.T) {
		zooKeeper.cut(true)
		s.upload(t, "day2", streamRows(200, 40, day0+2*day))
		zooKeeper.cut(false)
		d.awaitStaleDays(t, view, 2)
		d.expect(t, rewritten, "%s", s.totals())
	})
	t.Run("a delete after that", func(t *testing.T) {
		s.deleteSegment(t, "day0")
		d.awaitStaleDays(t, view, 0, 2)
		d.expect(t, rewritten, "%s", s.totals())
	})
	t.Run("the schema", func(t *testing.T) {
		if result := d.expect(t, "", "SELECT COUNT(*) FROM %s WHERE fee = 0", s.name).Result(); strings.Contains(result, "column_missing") {
			t.Fatalf("got %s before the column was added", result)
		}
		s.schema["metricFieldSpecs"] = fieldSpecs("amount LONG, fee LONG")
		s.call(t, http.MethodPut, "/schemas/"+s.name, s.schema)
		// The view lacks the column, which is the reason only once Decant knows that the table has it.
		d.settle(t, "column_missing", "SELECT COUNT(*) FROM %s WHERE fee = 0", s.name)
	})
	t.Run("the table config", func(t *testing.T) {
		s.config["query"] = object{"expressionOverrideMap": object{"abs(amount)": "amount"}}
		s.call(t, http.MethodPut, "/tables/"+s.name, s.config)
		d.settle(t, "table_settings", "%s", s.totals())
	})
}

func TestIdleTableIsNotPolled(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	s := c.newStream(t, streamSpec{segmentRows: 60, hybrid: true})
	s.feed(t, streamRows(0, 70, day0+2*day)...)
	s.awaitSealed(t, 1)
	s.upload(t, "history", slices.Concat(streamRows(100, 60, day0), streamRows(200, 1, day0+day+2*hour)))
	controller, zooKeeper := newCheckpoint(t, c.controller), newCable(t, c.zooKeeper)
	d := c.startDecant(t, controller.asController, zooKeeper.asZooKeeper)
	view := s.hourlyView(t, d, "REFRESH MANUAL")
	controller.awaitNoScans(t, s.name)
	d.expect(t, rewritten, "%s", s.totals())

	// Without ZooKeeper the controller is asked.
	zooKeeper.cut(true)
	defer zooKeeper.cut(false)
	s.dropSealed(t, s.sealed(t)[0].Name)
	d.awaitStaleDays(t, view, 2)
}

// A merge task changes no answer, so none may differ even before Decant has noticed it.
func TestMergeTaskIsFollowed(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	s, controller := c.newBatch(t, nil), newCheckpoint(t, c.controller)
	built, added := streamRows(0, 60, day0), streamRows(100, 60, day0+hour)
	s.upload(t, "built", built)
	s.upload(t, "newest", streamRows(200, 60, day0+day))
	d := c.startDecant(t, controller.asController)
	view := s.hourlyView(t, d, "REFRESH MANUAL")
	s.upload(t, "added", added)
	d.settle(t, rewritten, "%s", s.totals())

	release := controller.blind(t, s.name)
	s.mergeSegments(t, []string{"built", "added"}, "merged", slices.Concat(built, added))
	d.expect(t, "", unconfirmed+"%s", s.totals())
	release()
	d.awaitStaleDays(t, view, 0)
	d.expectRebuilt(t, view, 0)
	d.expect(t, rewritten, "%s", s.totals())
}
