package e2e

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"decant/internal/app"
	"decant/internal/pinot"
	"decant/internal/verify/answers"
)

func TestRestartRebuildsNothingAndMissesNothing(t *testing.T) {
	t.Parallel()
	for _, store := range []string{"bbolt", "ZooKeeper"} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			c := realPinot(t)
			tb := c.newKeptTable(t, 2)
			d := c.startDecant(t, func(config *app.Config) {
				if store == "ZooKeeper" {
					c.onZooKeeper(config)
				}
			})
			view := d.build(t, "%s", tb.dailyView("REFRESH EVERY 1 DAY"))
			built := d.buildTimes(t, view)
			d.restart(t)
			d.settle(t, rewritten, "%s", tb.countByOrg())
			d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
			if got := d.buildTimes(t, view); len(got) != 2 || !maps.Equal(got, built) {
				t.Errorf("the buckets were built at %v, and after a restart at %v", built, got)
			}

			d.stop()
			tb.overwriteDay0(t, callsOn(2, 0))
			d.start(t)
			tb.expectTiles(t, d, "") // from the first query on
			d.awaitBucketMap(t, view, "0:STALE 1:VALID")
			d.settle(t, rewritten, "%s", tb.countByOrg())
			if got := d.refreshedDays(t, view, ""); !slices.Equal(got, []int64{0}) {
				t.Errorf("the refresh built days %v, want 0", got)
			}
			tb.expectTiles(t, d, rewritten)
		})
	}
}

func TestBackfill(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	tb := keptTable{c.newTable(t, callRecords), 4}
	tb.upload(t, "all", calls(1, 4*keptRows, day0, day0+4*day))
	const allValid = "0:VALID 1:VALID 2:VALID 3:VALID"
	start := func(t *testing.T, concurrency int) (*decant, *interceptor) {
		t.Helper()
		t.Parallel()
		x := c.newInterceptor(t)
		return c.startDecant(t, x.attach, func(config *app.Config) { config.RefreshConcurrency = concurrency }), x
	}

	t.Run("goes newest first, within its bound, and resumes after a stop", func(t *testing.T) {
		d, x := start(t, 2)
		first, rest := x.hold(partUpload), []func(){x.hold(partUpload, partLabel(0)), x.hold(partUpload, partLabel(1))}
		view := d.launchView(t, tb.dailyView("REFRESH AT CREATION"))
		x.awaitRequests(t, 2, groupsRead, buildOnly, "'all'")
		d.awaitPolls(t)
		if got := x.requests(groupsRead, buildOnly, "'all'"); len(got) != 2 {
			t.Errorf("%d buckets are being built at once, want 2", len(got))
		}
		first()
		eventually(t, func() error {
			return unless(d.buildTimes(t, view)[2]+d.buildTimes(t, view)[3] > 0, "no bucket is built")
		})
		x.awaitRequests(t, 3, groupsRead, buildOnly, "'all'")
		built := d.buildTimes(t, view)
		tb.expectTiles(t, d, rewritten)

		d.stop()
		for _, release := range rest {
			release()
		}
		d.start(t)
		d.awaitBucketMap(t, view, allValid)
		for i, at := range built {
			if d.buildTimes(t, view)[i] != at {
				t.Errorf("day %d was built again", i)
			}
		}
		tb.expectTiles(t, d, rewritten)
	})

	t.Run("stops at PAUSE and ends after RESUME", func(t *testing.T) {
		d, x := start(t, 1)
		release := x.hold(partUpload, partLabel(2))
		view := d.launchView(t, tb.dailyView("REFRESH AT CREATION"))
		x.awaitRequests(t, 1, partUpload, partLabel(2))
		d.exec(t, "ALTER MATERIALIZED VIEW %s PAUSE", view)
		release()
		d.awaitBucketMap(t, view, "2:VALID 3:VALID")
		d.awaitPolls(t)
		if got := x.requests(groupsRead, buildOnly, "'all'"); len(got) != 2 {
			t.Errorf("%d buckets were begun, want the 2 before the pause", len(got))
		}
		tb.expectTiles(t, d, rewritten)
		d.exec(t, "ALTER MATERIALIZED VIEW %s RESUME", view)
		d.awaitBucketMap(t, view, allValid)

		if got := d.refreshedDays(t, view, "FROM '2026-02-24 12:00:00' TO '2026-02-26'"); !slices.Equal(got, []int64{1, 2}) {
			t.Errorf("REFRESH FROM TO built days %v, want 1 and 2", got)
		}
		tb.expectTiles(t, d, rewritten)
	})

	t.Run("retries a failing bucket, which blocks no other", func(t *testing.T) {
		d, x := start(t, 1)
		lift := x.answer(http.StatusInternalServerError, []byte("the disk is full"), partUpload, partLabel(2))
		view := d.launchView(t, tb.dailyView("REFRESH AT CREATION"))
		d.awaitBucketMap(t, view, "0:VALID 1:VALID 3:VALID")
		x.awaitRequests(t, 2, partUpload, partLabel(2))
		d.awaitBuildError(t, view, "the disk is full")
		tb.expectTiles(t, d, rewritten)
		if err := d.query(t, answers.Query{SQL: "REFRESH MATERIALIZED VIEW " + view}).Err(); err == nil || !strings.Contains(err.Error(), "the disk is full") {
			t.Errorf("REFRESH gave %v, want the bucket's failure", err)
		}

		d.stop() // which forgets the failure, but not that the pass is unfinished
		lift()
		d.start(t)
		d.awaitBucketMap(t, view, allValid)
		if got := d.describe(t, view).Runtime.Errors; len(got) > 0 {
			t.Errorf("errors are left: %v", got)
		}
	})
}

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
	t.Run("the schema deleted by hand", func(t *testing.T) {
		if status, _ := send(t, http.MethodDelete, c.controller+"/schemas/"+string(storage), c.header, nil); status != http.StatusOK {
			t.Skipf("Pinot %v does not delete a schema that is in use", c.release)
		}
		before := d.buildTimes(t, view)
		must(t, c.client.DeleteSegment(t.Context(), storage, parts()[0]))
		heals(t, before, 0)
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
