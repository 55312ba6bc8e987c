package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"testing"
	"time"

	"decant/freshness"
	"decant/internal/app"
	"decant/internal/verify/answers"
)

func TestViewsFollowTheirSchedules(t *testing.T) {
	t.Parallel()
	c, clock := realPinot(t), &jumpingClock{}
	at := func(hour, minute int) { clock.set(time.Date(2026, 6, 1, hour, minute, 0, 0, time.UTC)) }
	at(10, 10)
	tb, x := c.newKeptTable(t, 1), c.newInterceptor(t)
	d := c.startDecant(t, x.attach, clock.drive, func(config *app.Config) { config.RefreshCron = "0 * * * *" })
	views := map[string]string{}
	for name, clause := range map[string]string{
		"commit": "REFRESH ON COMMIT", "every": "REFRESH EVERY 1 HOUR", "creation": "REFRESH AT CREATION", "manual": "REFRESH MANUAL", "cron": "",
		"aligned": "WITH (REFRESH EVERY '1 day' ALIGNED TO '2026-01-01 10:45:00')",
		"at":      "WITH (REFRESH AT '2026-06-01 10:30:00', REFRESH AT '2026-06-01 11:30:00')",
	} {
		views[name] = d.launchView(t, tb.dailyView(clause))
	}
	// held is how many segments each view's bucket is to hold. None ever holds fewer
	// again, so a refresh that comes early fails the wait.
	held := map[string]int{}
	await := func(segments int, refreshed ...string) {
		t.Helper()
		for _, name := range refreshed {
			held[name] = segments
		}
		eventually(t, func() error {
			got := map[string]int{}
			for name, view := range views {
				for _, p := range d.describe(t, view).Runtime.Partitions {
					got[name] = p.SegmentCount
				}
			}
			return unless(maps.Equal(got, held), "the views hold %v segments, want %v", got, held)
		})
	}
	await(1, "commit", "every", "creation", "cron", "aligned")
	tb.upload(t, "second", callsOn(2, 0))
	await(2, "commit")
	at(10, 40)
	await(2, "at")
	at(10, 50)
	await(2, "aligned")
	at(11, 5)
	await(2, "cron")
	at(11, 20)
	await(2, "every")

	d.exec(t, "ALTER MATERIALIZED VIEW %s PAUSE", views["commit"])
	tb.upload(t, "third", callsOn(3, 0))
	at(11, 40)
	await(3, "at")
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", views["manual"])
	await(3, "manual")
	d.exec(t, "ALTER MATERIALIZED VIEW %s RESUME", views["commit"])
	await(3, "commit")
	for _, view := range views {
		d.expect(t, "view="+view, "SET materializedView = '%s'; %s", view, tb.countByOrg())
	}
}

func TestPropertiesThatDependOnTheClock(t *testing.T) {
	t.Parallel()
	c, clock := realPinot(t), &jumpingClock{}
	clock.set(time.UnixMilli(day0 + 2*day + hour))
	tb, x := c.newKeptTable(t, 2), c.newInterceptor(t)
	d := c.startDecant(t, x.attach, clock.drive)
	view := d.build(t, "%s", tb.dailyView("PROPERTIES ('bufferTimePeriod' = '2h')"))
	set := func(t *testing.T, property string, value any) {
		t.Helper()
		d.exec(t, "ALTER MATERIALIZED VIEW %s SET PROPERTIES ('%s' = '%v')", view, property, value)
	}

	t.Run("bufferTimePeriod", func(t *testing.T) {
		d.awaitBucketMap(t, view, "0:VALID")
		tb.expectTiles(t, d, "SPLIT_REWRITE")
		clock.jump(time.Hour)
		d.awaitBucketMap(t, view, "0:VALID 1:VALID")
		if got := d.describe(t, view).Runtime.WatermarkMs; got != day0+2*day {
			t.Errorf("the watermark is %d, want the end of the second day", got)
		}
	})
	t.Run("stalenessThresholdMs", func(t *testing.T) {
		set(t, "stalenessThresholdMs", 3*hour)
		d.expect(t, rewritten, "%s", tb.countByOrg())
		clock.jump(time.Hour)
		d.settle(t, "view_too_old", "%s", tb.countByOrg())
		set(t, "stalenessThresholdMs", 0)
		d.expect(t, rewritten, "%s", tb.countByOrg())
	})
	t.Run("rewriteEnabled", func(t *testing.T) {
		set(t, "rewriteEnabled", false)
		d.expect(t, "rewrite_disabled", "%s", tb.countByOrg())
		set(t, "rewriteEnabled", true)
		d.expect(t, rewritten, "%s", tb.countByOrg())
	})
	t.Run("unable to scan after a change", func(t *testing.T) {
		lift := x.answer(http.StatusServiceUnavailable, nil, "GET /segments/"+tb.name)
		tb.upload(t, "outside", callsOn(2, 50))
		clock.jump(freshness.Recent)
		query := tile(tb.name, fmt.Sprintf("@ >= %d AND @ < %d", day0, day0+day))
		d.expect(t, "freshness_unknown", "%s", query)
		const lenient = "SET maxStalenessMs = 600000; "
		d.expect(t, rewritten, lenient+"%s", query)
		clock.jump(freshness.MaxAge + time.Second)
		d.expect(t, "freshness_unknown", lenient+"%s", query)
		tb.deleteSegment(t, "outside")
		lift()
		d.settle(t, rewritten, "%s", tb.countByOrg())
	})
	t.Run("maxStaleness", func(t *testing.T) {
		d.exec(t, "ALTER MATERIALIZED VIEW %s PAUSE", view)
		set(t, "maxStaleness", "10m")
		query := answers.Query{SQL: tile(tb.name, fmt.Sprintf("@ >= %d AND @ < %d", day0, day0+2*day))}
		if viewUseOf(t, d.expect(t, rewritten, "%s", query.SQL)).Stale {
			t.Error("a reply from valid buckets says that it is stale")
		}
		old := d.ask(t, query)
		tb.upload(t, "day0", callsOn(2, 0)[:20])
		d.awaitBucketMap(t, view, "0:STALE 1:VALID")
		got := d.query(t, query)
		if err := answers.Diff(got, old, answers.Tolerance{}); err != nil || !viewUseOf(t, got).Stale {
			t.Errorf("want the old answer, marked stale: %v\n%s", err, got.Body)
		}
		clock.jump(11 * time.Minute)
		d.settle(t, rewritten, "%s", query.SQL)
		if viewUseOf(t, d.query(t, query)).Stale {
			t.Error("a stale bucket is read after maxStaleness")
		}
	})
}
