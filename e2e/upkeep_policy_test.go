package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"decant/internal/answers"
)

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
	t.Run("unable to check for 30 s", func(t *testing.T) {
		lift := x.answer(http.StatusServiceUnavailable, nil, "GET /segments/"+tb.name)
		x.awaitPolls(t, tb.name)
		d.expect(t, rewritten, "%s", tb.countByOrg())
		clock.jump(31 * time.Second)
		tb.expectTiles(t, d, "freshness_unknown")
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
