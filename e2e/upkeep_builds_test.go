package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"decant/internal/app"
	"decant/internal/pinot"
)

func TestStorageIsHealedAndSwept(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	tb, x := c.newKeptTable(t, 2), c.newInterceptor(t)
	shortGrace := func(config *app.Config) { config.PartGrace = time.Second }
	d, other := c.startDecant(t, x.attach, shortGrace), c.startDecant(t)
	view := d.build(t, "%s", tb.dailyView("REFRESH MANUAL"))
	storage := d.storageOf(t, view)
	parts := func() []string {
		names, err := c.client.SegmentNames(t.Context(), storage, pinot.Offline)
		must(t, err)
		return slices.Sorted(slices.Values(names))
	}
	// Every answer on the way must be the broker's.
	heals := func(t *testing.T, before map[int64]int64, days ...int64) {
		t.Helper()
		eventually(t, func() error {
			d.expect(t, "", "%s", tb.countByOrg())
			now := d.buildTimes(t, view)
			return unless(!slices.ContainsFunc(days, func(i int64) bool { return now[i] <= before[i] }), "days %v were not rebuilt: %+v", days, d.describe(t, view).Runtime)
		})
		tb.expectTiles(t, d, rewritten)
	}

	t.Run("a part deleted by hand", func(t *testing.T) {
		before := d.buildTimes(t, view)
		must(t, c.client.DeleteSegment(t.Context(), storage, parts()[0]))
		heals(t, before, 0)
		if d.buildTimes(t, view)[1] != before[1] {
			t.Error("the other bucket was rebuilt too")
		}
	})
	t.Run("the table deleted by hand", func(t *testing.T) {
		before := d.buildTimes(t, view)
		must(t, c.client.DeleteTable(t.Context(), storage))
		heals(t, before, 0, 1)
	})
	t.Run("a replaced part is removed", func(t *testing.T) {
		old := parts()
		d.exec(t, "REFRESH MATERIALIZED VIEW %s FROM '2026-02-23' TO '2026-02-24'", view)
		eventually(t, func() error {
			now := parts()
			return unless(len(now) == 2 && now[0] != old[0], "the parts were %v and are %v", old, now)
		})
		tb.expectTiles(t, d, rewritten)
	})
	t.Run("a dropped view's table is removed, and another catalog's is not", func(t *testing.T) {
		foreign := other.storageOf(t, other.launchView(t, tb.dailyView("REFRESH MANUAL")))
		x.awaitRequests(t, 1, fmt.Sprintf("GET /tables/%s ", foreign))
		lift := x.answer(http.StatusServiceUnavailable, nil, "DELETE /tables/")
		d.exec(t, "DROP MATERIALIZED VIEW %s", view)
		lift()
		eventually(t, func() error {
			_, err := c.client.Configs(t.Context(), storage)
			return unless(errors.Is(err, pinot.ErrNoTable), "table %s is still there (%v)", storage, err)
		})
		if _, err := c.client.Configs(t.Context(), foreign); err != nil {
			t.Errorf("the other catalog's table: %v", err)
		}
	})
}
