package e2e

import (
	"net/http"
	"testing"
	"time"

	"decant/freshness"
	"decant/internal/app"
)

func rarePolls(config *app.Config) { config.PollInterval = 20 * time.Second }

func withoutZooKeeper(config *app.Config) { config.DiscoverZK = false }

// oldDays is a table of four days, and a query that ends before the newest, so that no
// read of the base table can cover up a missed change.
func (c *cluster) oldDays(t *testing.T) (s *stream, query string) {
	s = c.newBatch(t, nil)
	for i, name := range []string{"day0", "day1", "day2", "day3"} {
		s.upload(t, name, streamRows(100*int64(i), 60, day0+int64(i)*day))
	}
	return s, s.totalsBefore(day0 + 3*day)
}

func TestAChangeShowsInTheNextAnswer(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	s, query := c.oldDays(t)
	clock, hidden := &jumpingClock{}, c.newInterceptor(t)
	hidden.on(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusForbidden)
		return false
	}, "/zk/stat")
	instances := map[string]*decant{
		"ZooKeeper's events":        c.startDecant(t, rarePolls, clock.drive),
		"the controller's counters": c.startDecant(t, rarePolls, clock.drive, withoutZooKeeper),
		"scans alone":               c.startDecant(t, rarePolls, clock.drive, hidden.attach),
	}
	for _, d := range instances {
		s.hourlyView(t, d, "REFRESH MANUAL")
	}
	for _, change := range []struct {
		name string
		make func()
	}{
		{"a backfill", func() { s.upload(t, "late", streamRows(500, 5, day0)) }},
		{"a corrected day of as many rows", func() {
			s.push(t, "day1", corrected(streamRows(100, 60, day0+day)))
			s.awaitCount(t, 60, "%s WHERE amount > 10000", s.name)
		}},
		{"a deleted day", func() { s.deleteSegment(t, "day2") }},
	} {
		for _, d := range instances {
			d.settle(t, rewritten, "%s", query)
		}
		change.make()
		clock.jump(freshness.Recent)
		for how, d := range instances {
			t.Run(change.name+" by "+how, func(t *testing.T) { d.expect(t, "", "%s", query) })
		}
	}
	for _, d := range instances {
		d.settle(t, rewritten, "%s", query)
	}
}

func TestOnlyTheCallerCanAcceptAnUnconfirmedAnswer(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	s, query := c.oldDays(t)
	clock, controller := &jumpingClock{}, newHTTPCable(t, c.controller)
	d := c.startDecant(t, clock.drive, withoutZooKeeper, func(config *app.Config) { config.Controller = controller.url() })
	s.hourlyView(t, d, "REFRESH MANUAL")
	d.settle(t, rewritten, "%s", query)

	mend := controller.sever()
	clock.jump(freshness.Recent)
	d.expect(t, rewritten, unconfirmed+"%s", query)
	d.expect(t, "freshness_unknown", "%s", query)
	mend()
	d.settle(t, rewritten, "%s", query)
}

// While ZooKeeper vouches for a table, its views need no controller. Nor do they wait
// for a stream's commit to be scanned.
func TestACommitDoesNotDelayQueries(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	s, controller := c.newStream(t, streamSpec{segmentRows: 60}), newCheckpoint(t, c.controller)
	s.feed(t, streamRows(0, 70, day0)...)
	s.awaitSealed(t, 1)
	d := c.startDecant(t, controller.asController)
	s.hourlyView(t, d, "REFRESH MANUAL")
	controller.awaitNoScans(t, s.name)

	// Another test's reload may rightly put an end to that, so a miss is tried again.
	next := int64(70)
	eventually(t, func() error {
		d.settle(t, rewritten, "%s", s.totals())
		defer controller.blind(t, s.name)()
		s.feed(t, streamRows(next, 60, day0)...)
		next += 60
		s.awaitSealed(t, int(next/60))
		reply := d.expect(t, "", "SET maxStalenessMs = 0; %s", s.totals())
		return unless(reply.Rewritten(), "got %s", reply.Result())
	})
}
