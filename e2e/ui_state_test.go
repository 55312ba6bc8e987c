package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"decant/freshness"
	"decant/internal/app"
)

// shown is a view's row of SHOW MATERIALIZED VIEWS, by column.
func (d *decant) shown(t testing.TB, view string) object {
	t.Helper()
	rows := objectsOf(d.exec(t, "SHOW MATERIALIZED VIEWS"))
	i := slices.IndexFunc(rows, func(row object) bool { return row["name"] == view })
	if i < 0 {
		t.Fatalf("%s is not among %v", view, rows)
	}
	return rows[i]
}

// awaitState waits until SHOW, DESCRIBE, REST and the metrics all give a view a state, and the first three a detail.
func (d *decant) awaitState(t testing.TB, view, state, detail string) {
	t.Helper()
	eventually(t, func() error {
		row := d.shown(t, view)
		_, rest := send(t, http.MethodGet, d.AdminURL+"/materializedViews/"+view+"_OFFLINE", d.header, nil)
		var reply struct{ Report object }
		must(t, json.Unmarshal(rest, &reply))
		for route, said := range map[string]string{
			"SHOW":     fmt.Sprint(row["state"], " ", row["detail"]),
			"DESCRIBE": fmt.Sprint(d.exec(t, "DESCRIBE %s", view).ResultTable.Rows),
			"REST":     fmt.Sprint(reply.Report["state"], reply.Report["findings"]),
		} {
			if !holdsAll(said, []string{state, detail}) {
				return fmt.Errorf("%s says %s, want %s and %q", route, said, state, detail)
			}
		}
		return unless(d.scrape(t, d.header)[fmt.Sprintf("decant_view_state{state=%q,view=%q}", state, view)] == 1, "the metrics do not say %s", state)
	})
}

func (d *decant) figure(t testing.TB, view, column string) int64 {
	t.Helper()
	number, _ := d.shown(t, view)[column].(json.Number) // a null counts as zero
	n, _ := number.Int64()
	return n
}

func TestWebUIShowsHowAViewStands(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	calls, x := c.newKeptTable(t, 2), c.newInterceptor(t)
	d, b := c.startDecant(t, x.attach, func(config *app.Config) { config.Memory = 16 << 20 }), newBrowser(t)
	view := d.build(t, "%s", calls.dailyView("REFRESH MANUAL"))
	b.open(d, "views/"+view)

	b.step("what it costs", func(t *testing.T, b browser) {
		d.awaitState(t, view, "HEALTHY", "")
		eventually(t, func() error {
			var size struct{ ReportedSizeInBytes int64 }
			must(t, json.Unmarshal(c.call(t, http.MethodGet, "/tables/"+string(d.storageOf(t, view))+"/size", nil), &size))
			disk, memory := d.figure(t, view, "diskBytes"), d.figure(t, view, "memoryBytes")
			return unless(disk > 0 && disk == size.ReportedSizeInBytes && memory > 0, "%d bytes on disk and %d in memory; Pinot says %+v", disk, memory, size)
		})
		if row := d.shown(t, view); row["lagMs"] != json.Number("0") || row["savedMs"] != nil || d.figure(t, view, "lastBuildMs") == 0 {
			t.Errorf("want no lag, no time saved yet and a time to build: %v", row)
		}
		b.see(".builds tbody", "2\t\nDone")
	})
	b.step("a day that is not built", func(t *testing.T, b browser) {
		before := time.Now()
		calls.upload(t, "day4", callsOn(1, 4))
		d.awaitState(t, view, "INCOMPLETE", "1 bucket not built, within [2026-02-27")
		if lag := time.Duration(d.figure(t, view, "lagMs")) * time.Millisecond; lag == 0 || lag > time.Since(before)+freshness.MaxAge {
			t.Errorf("%v after the upload, the lag is %v", time.Since(before), lag)
		}
		b.see("h1", "Incomplete")
		b.await("bar valid,bar valid,bar void,bar void,bar missing", "[...document.querySelectorAll('.bar')].map(bar => bar.className)")
		b.inspect("view-incomplete")
	})
	b.step("a reload during a refresh", func(t *testing.T, b browser) {
		release := x.hold(partUpload)
		defer release()
		b.press("Refresh")
		b.see(".progress", "0 of 1 bucket built")
		b.do(chromedp.Reload())
		b.see(".progress", "0 of 1 bucket built")
		d.awaitState(t, view, "BUILDING", "0 of 1")
		release()
		b.see("h1", "Healthy")
		b.see(".legend", "3 valid")
	})
	b.step("two rebuilds in quick succession", func(t *testing.T, b browser) {
		before, release := d.buildTimes(t, view), x.hold(partUpload)
		defer release()
		for _, date := range []string{"2026-02-23", "2026-02-24"} {
			b.do(chromedp.Click(fmt.Sprintf(".bar[title^=%q]", date)))
			b.see(".bucket", date+" to")
			b.press("Rebuild")
		}
		release()
		eventually(t, func() error {
			after := d.buildTimes(t, view)
			rebuilt := 0
			for start, built := range after {
				if built > before[start] {
					rebuilt++
				}
			}
			return unless(rebuilt == 2, "the buckets were built at %v, and now at %v", before, after)
		})
	})
	b.step("a double click on Pause", func(t *testing.T, b browser) {
		b.do(chromedp.Click("#pause"))
		b.see("#pause[aria-busy=false]", "Resume")
		b.await("false", "(pause.dispatchEvent(new MouseEvent('click', {detail: 2})), pause.ariaBusy)")
		d.awaitState(t, view, "PAUSED", "")
		b.press("Resume")
		b.see("h1", "Healthy")
	})
	b.step("old rows that maxStaleness allows", func(t *testing.T, b browser) {
		d.exec(t, "ALTER MATERIALIZED VIEW %s SET PROPERTIES ('maxStaleness' = '1h')", view)
		calls.upload(t, "day0", callsOn(2, 0)[1:])
		d.awaitState(t, view, "STALE", "queries get old rows from 1")
		b.see(".findings", "queries get old rows from 1")
		b.open(d, "views")
		b.see(".tiles", "1 stale and still read")
		b.press("Console")
		b.run(calls.countByOrg())
		b.see(".notice.warn", "Some of these rows are out of date")
		b.press("Compare with the base table")
		b.see(".comparison", "The answers differ")
		b.see(".differences", "Views\torg0")
		b.see(".differences", "Base table\torg0")
		b.inspect("console-different")
	})
	b.step("a build that fails", func(t *testing.T, b browser) {
		lift := x.answer(http.StatusForbidden, []byte("the disk is full"), partUpload)
		b.open(d, "views/"+view)
		b.press("Refresh")
		d.awaitState(t, view, "FAILING", "the disk is full")
		b.see(".findings .bad", "the disk is full")
		b.see(".builds .error", "the disk is full")
		b.inspect("view-failing")
		lift()
		d.awaitState(t, view, "HEALTHY", "")
	})
	b.step("a view that no query may use", func(t *testing.T, b browser) {
		d.config.Shadow = true
		d.restart(t)
		d.awaitState(t, view, "UNUSED", "--shadow")
		b.open(d, "console")
		b.run(calls.countByOrg())
		b.see(".badge", "Forwarded: shadow")
		b.see(".verdicts", view+"\nIt can answer this query")
		b.inspect("console-forwarded")
		d.exec(t, "ALTER MATERIALIZED VIEW %s SET PROPERTIES ('stalenessThresholdMs' = '1000')", view)
		b.press("Views")
		b.see(".views", "past its stalenessThresholdMs of 1000")

		d.config.Shadow, d.config.Rewrite = false, false
		d.restart(t)
		b.open(d, "views/"+view)
		b.see(".findings", "Unused. No query is answered from it: Decant runs with --rewrite=false")
		b.see(".builds", "before a restart")
	})
}

func TestWebUINamesAnOutageOnce(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, clock := c.newShop(t, "", 1), &jumpingClock{}
	controller, broker := newHTTPCable(t, c.controller), newHTTPCable(t, c.broker)
	d := c.startDecant(t, clock.drive, func(config *app.Config) {
		config.Controller, config.Broker, config.DiscoverZK = controller.url(), []string{broker.url()}, false
	})
	view, b := d.build(t, shopDaily, shop.name), newBrowser(t)
	d.build(t, shopDaily, shop.name)
	onlyNotice := func(b browser, text string) {
		t.Helper()
		b.await("1 notice: "+text, "(all => `${all.length} notice: ${all.map(e => e.innerText)}`)([...document.querySelectorAll('.notice')])")
	}
	b.open(d, "views")
	b.see(".tiles", "Nothing needs attention")

	mend := controller.sever()
	clock.jump(freshness.MaxAge + time.Second)
	b.see(".tiles", "2 unchecked")
	onlyNotice(b, "Pinot's controller does not answer")
	d.wantMetrics(t, map[string]float64{"decant_controller_up": 0, "decant_brokers_up": 1})
	b.inspect("outage")
	mend()
	b.see(".tiles", "Nothing needs attention")

	thaw := broker.freeze()
	onlyNotice(b, "No broker answers")
	b.lacks("Nothing needs attention")
	clock.jump(time.Minute) // so that nobody's rights are remembered
	newTab := newBrowser(t)
	newTab.open(d, "views")
	newTab.see(".blank", "cannot be shown now")
	onlyNotice(newTab, "No broker answers")
	thaw()
	newTab.see(".views", view)
	b.see(".tiles", "Nothing needs attention")
}

func TestWebUIShowsAnotherInstancesWork(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, zooKeeper, x := c.newShop(t, "", 1), newCable(t, c.zooKeeper), c.newInterceptor(t)
	builder, watcher := c.startDecant(t, x.attach, zooKeeper.asZooKeeper), c.startDecant(t, x.attach, zooKeeper.asZooKeeper)
	view, b := unique("v"), newBrowser(t)
	builder.exec(t, "CREATE MATERIALIZED VIEW %s REFRESH MANUAL "+shopDaily, view, shop.name)
	b.open(watcher, "views/"+view)
	b.see("h1", "Empty")

	release, builders := x.hold(partUpload), newBrowser(t)
	defer release()
	lift := x.answer(http.StatusForbidden, []byte("the disk is full"), partUpload)
	builders.open(builder, "views/"+view)
	builders.press("Refresh")
	b.see(".progress", "Another instance is refreshing it")
	release()
	b.see(".findings .bad", "the disk is full")
	lift()
	b.see("h1", "Healthy")
	b.see("main", "are those of this instance")
	builders.press("Pause")
	b.see("h1", "Paused")
}

func TestWebUIFollowsAStream(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	s, d, b := c.newStream(t, streamSpec{segmentRows: 100}), c.startDecant(t), newBrowser(t)
	s.feed(t, streamRows(0, 130, day0)...)
	s.awaitSealed(t, 1)
	following, snapshot := s.hourlyView(t, d, ""), s.hourlyView(t, d, "REFRESH MANUAL")
	s.feed(t, streamRows(130, 5, day0)...)

	// Readers of the first take the consuming rows from the table. The second stores them, and now lacks some.
	eventually(t, func() error {
		lags := []int64{d.figure(t, following, "lagMs"), d.figure(t, snapshot, "lagMs")}
		return unless(lags[0] == 0 && lags[1] > 0, "the lags are %v", lags)
	})
	b.open(d, "views/"+following)
	b.see(".tile", "Lag\nNone")
	b.press("Console")
	for view, rows := range map[string]string{following: "135", snapshot: "130"} {
		b.run("SELECT SUM(n) AS seen FROM " + view)
		b.see(".badge", "Read by name: "+view)
		b.see(".result td", rows)
		b.see(".as-of", "As of 2")
	}
	b.inspect("console-by-name")
	b.run(s.totals())
	b.see(".badge", "and the base table")
}

func TestWebUIInAnotherDatabase(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	c.needs(t, 1, 2, "databases")
	database, base := unique("db"), unique("t")
	view := database + "." + unique("v")
	c.newShop(t, database+"."+base, 1)
	d, b := c.startDecant(t), newBrowser(t)
	d.exec(t, "CREATE MATERIALIZED VIEW %s "+shopDaily, view, base)
	plain := database + ".cities"
	d.exec(t, "CREATE VIEW %s AS SELECT city FROM %s", plain, view)
	want := fmt.Sprintf("[[column city STRING] [reads %s.%s table] [reads %s materialized view]]", database, base, view)
	if got := fmt.Sprint(d.exec(t, "DESCRIBE VIEW %s", plain).ResultTable.Rows); got != want {
		t.Errorf("DESCRIBE gave %s, want %s", got, want)
	}

	b.open(d, "views")
	b.press(view)
	b.see("h1", "Healthy")
	b.see(".lineage", database+"."+base)
	b.press("Pause")
	b.see("h1", "Paused")
	b.press("Console")
	b.fill("#database", database)
	b.run(fmt.Sprintf(shopTotals, base))
	b.press("Compare with the base table")
	b.see(".comparison", "The same answer")
	b.fill("#database", "")
	b.press("Queries")
	b.press("Open in the console")
	b.press("Run")
	b.see(".badge", "From "+view)
	b.press(view)
	b.press("Drop")
	b.see("dialog", "view "+plain)
	b.press("Drop all 2")
	b.see(".blank", "No views yet")
	if listed := fmt.Sprint(d.exec(t, "SHOW MATERIALIZED VIEWS IN %s", database).ResultTable.Rows); strings.Contains(listed, base) {
		t.Errorf("the database still has %s", listed)
	}
}
