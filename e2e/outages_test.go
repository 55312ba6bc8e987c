package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"decant/freshness"
	"decant/internal/app"
	"decant/internal/verify/answers"
)

// keepComparing asks a query, whose answer does not change, until the test ends.
// It may go unanswered only if mayBeDown.
func (d *decant) keepComparing(t testing.TB, sql string, mayBeDown bool) {
	query, url := answers.Query{SQL: sql}, d.QueryURL+"/query/sql"
	want := d.ask(t, query)
	must(t, want.Err())
	ctx := t.Context()
	var asking sync.WaitGroup
	t.Cleanup(asking.Wait)
	asking.Go(func() {
		for idle(ctx, 150*time.Millisecond) {
			got, err := answers.Ask(ctx, http.DefaultClient, url, query)
			if err == nil {
				err = answers.Diff(got, want, answers.Tolerance{})
			} else if mayBeDown || ctx.Err() != nil {
				continue
			}
			if err != nil {
				t.Errorf("%s\n%v", sql, err)
				return
			}
		}
	})
}

// idle paces a loop, and reports whether it is to go on.
func idle(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// freshnessChecked is the time that a reply from a view vouches for.
func freshnessChecked(reply *answers.Reply) time.Time {
	var body struct {
		MaterializedView struct{ FreshnessCheckedMs int64 }
	}
	_ = json.Unmarshal(reply.Body, &body) // Ask has parsed it
	return time.UnixMilli(body.MaterializedView.FreshnessCheckedMs)
}

// replace uploads another edition of a day under its old name.
func (r replicated) replace(t testing.TB, i, edition int64) {
	t.Helper()
	r.push(t, fmt.Sprint("day", i), dayRows(i, edition))
	r.awaitEverywhere(t, fmt.Sprint("day", i), rowsPerDay)
}

// eachCableFault runs a subtest for each way in which a cable fails.
func eachCableFault(t *testing.T, test func(t *testing.T, turn int64, harm func(*cable) func())) {
	for i, how := range slices.Sorted(maps.Keys(cableFaults)) {
		t.Run(how, func(t *testing.T) { test(t, int64(i+1), cableFaults[how]) })
	}
}

func TestOutages(t *testing.T) {
	t.Parallel()
	c := twinPinot(t)
	together(t, map[string]func(*testing.T){
		"broker":     func(t *testing.T) { checkBrokerOutages(t, c.newReplicated(t, 1)) },
		"ZooKeeper":  func(t *testing.T) { checkZooKeeperOutages(t, c.newReplicated(t, 3)) },
		"controller": func(t *testing.T) { checkControllerOutages(t, c.newReplicated(t, 3)) },
		"start":      func(t *testing.T) { checkStartDuringOutages(t, c.newReplicated(t, 1)) },
	})
}

func checkBrokerOutages(t *testing.T, r replicated) {
	brokers := []*cable{newHTTPCable(t, r.twins.brokers[0]), newHTTPCable(t, r.twins.brokers[1])}
	d := r.startDecant(t, func(config *app.Config) { config.Broker = []string{brokers[0].url(), brokers[1].url()} })
	view := d.build(t, "%s", r.hourlyDefinition())
	d.keepComparing(t, r.totals(), false)
	eachCableFault(t, func(t *testing.T, turn int64, harm func(*cable) func()) {
		defer harm(brokers[turn%2])()
		for range brokers { // which take turns
			d.expect(t, "column_missing", "SELECT COUNT(*) FROM %s WHERE version = 1", r.name)
		}
		d.settle(t, rewritten, "%s", r.totals())
		eventually(t, func() error { return d.try(t, "REFRESH MATERIALIZED VIEW %s FROM '2026-02-23' TO '2026-02-24'", view) })
	})
}

func checkZooKeeperOutages(t *testing.T, r replicated) {
	zooKeeper := newCable(t, r.zooKeeper)
	d := r.startDecant(t, zooKeeper.asZooKeeper)
	view := d.build(t, "%s", r.hourlyDefinition())
	d.keepComparing(t, r.totalsBefore(day0+day), false)
	eachCableFault(t, func(t *testing.T, turn int64, harm func(*cable) func()) {
		mend := harm(zooKeeper)
		defer mend()
		r.replace(t, 1, turn)
		changed := time.Now()
		eventually(t, func() error { // polling takes over
			reply, err := d.compare(t, answers.Query{SQL: r.totals()})
			if checked := freshnessChecked(reply); err != nil && checked.After(changed) {
				t.Fatalf("freshness was checked %v after the change, and yet: %v", checked.Sub(changed), err)
			}
			return err
		})
		mend()
		d.awaitBuckets(t, view, 3, 0)
		d.settle(t, rewritten, "%s", r.totals())
	})
}

func checkControllerOutages(t *testing.T, r replicated) {
	controller, clock := newHTTPCable(t, r.controller), &jumpingClock{}
	d := r.startDecant(t, clock.drive, func(config *app.Config) { config.Controller = controller.url() })
	view := d.build(t, "%s", r.hourlyDefinition())
	d.keepComparing(t, r.totalsBefore(day0+day), false)
	eachCableFault(t, func(t *testing.T, turn int64, harm func(*cable) func()) {
		mend := harm(controller)
		defer mend()
		r.replace(t, 1, turn)
		clock.jump(freshness.Recent)
		if controller.latency.Load() == 0 {
			d.expect(t, "freshness_unknown", "%s", r.totals())
			mend()
		}
		d.settle(t, rewritten, "%s", r.totals())
		mend()
		d.awaitBuckets(t, view, 3, 0)
	})
}

func checkStartDuringOutages(t *testing.T, r replicated) {
	controller, zooKeeper := newHTTPCable(t, r.controller), newCable(t, r.zooKeeper)
	d := r.startDecant(t, zooKeeper.asZooKeeper, func(config *app.Config) { config.Controller, config.Broker = controller.url(), r.twins.brokers })
	view := d.build(t, "%s", r.hourlyDefinition())
	for _, harm := range []func() func(){controller.sever, zooKeeper.freeze} {
		mend := harm()
		defer mend()
		d.restart(t)
		d.expect(t, "freshness_unknown", "%s", r.totals())
		d.wantCatalogUnknown(t, view)
		mend()
		d.settle(t, rewritten, "%s", r.totals())
	}
}

// wantCatalogUnknown checks that an instance which could not read its catalog does not pass it off as empty.
func (d *decant) wantCatalogUnknown(t *testing.T, view string) {
	t.Helper()
	for _, path := range []string{"/materializedViews", "/materializedViews/" + view + "_OFFLINE", "/decant/api/views"} {
		if status, body := send(t, http.MethodGet, d.AdminURL+path, d.header, nil); status != http.StatusServiceUnavailable || !bytes.Contains(body, []byte("catalog")) {
			t.Errorf("%s: HTTP %d: %s", path, status, body)
		}
	}
	if d.scrape(t, d.header)["decant_catalog_age_seconds"] == 0 {
		t.Error("the metrics say that the catalog is current")
	}
}

func TestLaggingReplicaIsNotBuiltFrom(t *testing.T) {
	t.Parallel()
	const days = 4
	r := twinPinot(t).newReplicated(t, days)
	x := r.newInterceptor(t)
	d := r.startDecant(t, x.attach)
	view := d.build(t, "%s", r.hourlyDefinition())
	d.exec(t, "ALTER MATERIALIZED VIEW %s PAUSE", view)

	// The controller describes one replica of each segment, and the broker reads either.
	catchUp := r.twins.lag()
	defer catchUp()
	for i := range int64(days) {
		r.push(t, fmt.Sprint("day", i), dayRows(i, 1))
		eventually(t, func() error { return unless(r.holds(t, 0, fmt.Sprint("day", i)), "the first server lags too") })
	}
	d.awaitBuckets(t, view, 0, days)
	x.forget()
	d.exec(t, "ALTER MATERIALIZED VIEW %s RESUME", view)
	eventually(t, func() error {
		if reads := x.requests(buildOnly); len(reads) > 0 {
			t.Fatalf("a build read the table while a replica lagged: %s", reads[0])
		}
		return unless(len(x.requests("/segments/"+r.name, "/metadata")) > days, "no bucket was tried twice")
	})
	catchUp()
	d.awaitBuckets(t, view, days, 0)
	d.expect(t, rewritten, "%s", r.totals())
}

// TestNoGoroutineLeaks is not parallel, so that every new goroutine is its own.
func TestNoGoroutineLeaks(t *testing.T) {
	c := realPinot(t)
	before := goleak.IgnoreCurrent()
	t.Run("a life that ends during an outage", func(t *testing.T) {
		shop, zooKeeper := c.newShop(t, "", 1), newCable(t, c.zooKeeper)
		brokers := []*cable{newHTTPCable(t, c.broker), newHTTPCable(t, c.broker)}
		d := c.startDecant(t, zooKeeper.asZooKeeper, func(config *app.Config) {
			config.Broker, config.Memory = []string{brokers[0].url(), brokers[1].url()}, 1<<20
		})
		view := d.build(t, shopDaily, shop.name)
		defer brokers[0].sever()()
		d.settle(t, rewritten, shopTotals, shop.name)
		d.expect(t, "column_missing", "SELECT COUNT(*) FROM %s WHERE buyer = 7", shop.name)
		storage := d.storageOf(t, view)
		defer zooKeeper.freeze()()
		d.stop()
		must(t, c.client.DeleteTable(t.Context(), storage))
	})
	http.DefaultClient.CloseIdleConnections()
	c.client.Close()
	eventually(t, func() error { return goleak.Find(before) })
}
