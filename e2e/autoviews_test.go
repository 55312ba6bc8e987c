package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"decant/internal/app"
	"decant/internal/autoviews"
	"decant/internal/autoviews/policy"
	"decant/internal/verify/answers"
)

// newSales has 4,000 rows in each of three days.
func (c *cluster) newSales(t testing.TB) *table {
	t.Helper()
	sales := c.newTable(t, tableSpec{dimensions: "city STRING, shop INT, channel STRING, receipt STRING", metrics: "amount INT"})
	var rows []object
	for i := range int64(12_000) {
		rows = append(rows, object{
			"ts": day0 + i*(day/4000), "city": fmt.Sprint("city", i%4), "shop": i % 12, "channel": fmt.Sprint("channel", i%3),
			"receipt": fmt.Sprint("receipt", i*7919%100_003), "amount": i % 97,
		})
	}
	sales.upload(t, "all", rows)
	return sales
}

func salesDashboard(sales *table) []string {
	return []string{
		fmt.Sprintf("SELECT city, SUM(amount) FROM %s GROUP BY city ORDER BY city", sales.name),
		fmt.Sprintf("SELECT shop, AVG(amount) FROM %s WHERE city = 'city1' GROUP BY shop ORDER BY shop", sales.name),
		fmt.Sprintf("SELECT DATETRUNC('DAY', ts) AS d, COUNT(*) FROM %s WHERE shop IN (1, 2) GROUP BY d ORDER BY d", sales.name),
		fmt.Sprintf("SELECT MAX(amount) FROM %s WHERE city <> 'city0' AND ts >= %d", sales.name, day0+day+hour),
	}
}

// withAutoViews also shortens the rounds, which follow the polls.
func withAutoViews(budget app.Size) func(*app.Config) {
	return func(config *app.Config) { config.AutoViews, config.PollInterval = budget, 200*time.Millisecond }
}

func (d *decant) automatic(t testing.TB, header http.Header) (overview autoviews.Overview) {
	t.Helper()
	status, body := send(t, http.MethodGet, d.AdminURL+"/automaticViews", header, nil)
	if err := json.Unmarshal(body, &overview); err != nil || status != http.StatusOK {
		t.Fatalf("HTTP %d: %s", status, body)
	}
	return overview
}

// decided lists the views of the decisions so far that had some action, oldest first.
func (d *decant) decided(t testing.TB, action policy.Action) (views []string) {
	t.Helper()
	for _, decision := range slices.Backward(d.automatic(t, d.header).Decisions) {
		if decision.Action == action {
			views = append(views, string(decision.View))
		}
	}
	return views
}

// forbidAll has the automatic views that are left dropped when the test ends.
func (d *decant) forbidAll(t testing.TB) {
	t.Cleanup(func() {
		for _, view := range d.automatic(t, d.header).Views {
			d.query(t, answers.Query{SQL: "ALTER AUTOMATIC VIEW " + string(view.Name) + " FORBID"}) // which fails if it is forbidden already
		}
	})
}

// refreshUntil refreshes a dashboard until each tile has a result and a check passes. Every answer must be the broker's.
// Decant's clock skips up to three minutes, so that a test need not wait for a minute of traffic. With the two that
// eventually waits, that makes five. It does not skip during a build, which would then lose its lease.
func (d *decant) refreshUntil(t *testing.T, clock *jumpingClock, dashboard []string, result string, check func() error) {
	t.Helper()
	const skip, mostSkipped = 20 * time.Second, 3 * time.Minute
	var skipped time.Duration
	lastSkip := time.Now()
	eventually(t, func() (missed error) {
		for _, query := range dashboard {
			reply, err := d.compare(t, answers.Query{SQL: query})
			must(t, err)
			if !strings.Contains(reply.Result(), result) {
				missed = fmt.Errorf("%s: got %s, want %s: %+v", query, reply.Result(), result, d.automatic(t, d.header))
			}
		}
		building := slices.ContainsFunc(d.automatic(t, d.header).Views, func(view autoviews.Listed) bool { return view.State == autoviews.Building })
		if missed != nil && !building && skipped < mostSkipped && time.Since(lastSkip) > time.Second {
			clock.jump(skip)
			skipped, lastSkip = skipped+skip, time.Now()
		}
		if err := check(); err != nil {
			return err
		}
		return missed
	})
}

// automaticBytes asks Pinot what the automatic views of some tables store.
func (c *cluster) automaticBytes(t *testing.T, bases ...*table) (total int64) {
	t.Helper()
	names, err := c.client.Tables(t.Context(), "")
	must(t, err)
	for _, name := range names {
		if slices.ContainsFunc(bases, func(base *table) bool { return strings.HasPrefix(string(name), "decant_mv_auto_"+base.name) }) {
			bytes, _ := c.client.DiskBytes(t.Context(), name) // it may have just been dropped
			total += bytes
		}
	}
	return total
}

func TestAutomaticViewsFollowAShiftingWorkload(t *testing.T) {
	t.Parallel()
	const budget = 42 << 10 // for one view of these, and not for two
	c, clock := realPinot(t), &jumpingClock{}
	orders, refunds := c.newSales(t), c.newSales(t)
	catalog := newCable(t, c.zooKeeper).asZooKeeper
	// The dashboards never reach the instance that decides.
	decider := c.startDecant(t, catalog, clock.drive, withAutoViews(budget))
	d := c.startDecant(t, catalog, clock.drive, withAutoViews(0))
	decider.forbidAll(t)
	unused := decider.build(t, "AS SELECT MIN(amount) AS least FROM %s", orders.name)
	eventually(t, func() error { return unless(d.automatic(t, d.header).Budget == budget, "no instance decides yet") })

	var most int64
	follow := func(dashboard []string, action policy.Action, times int) {
		t.Helper()
		d.refreshUntil(t, clock, dashboard, "view=auto_", func() error {
			most = max(most, c.automaticBytes(t, orders, refunds))
			return unless(len(d.decided(t, action)) == times, "want %d decisions to %s: %+v", times, action, d.automatic(t, d.header))
		})
	}
	follow(salesDashboard(orders), policy.Use, 1)

	byChannel := fmt.Sprintf("SELECT channel, SUM(amount) FROM %s GROUP BY channel ORDER BY channel", orders.name)
	clock.jump(5 * time.Minute)
	follow(append(salesDashboard(orders), byChannel), policy.Drop, 1)

	clock.jump(6 * 24 * time.Hour)
	follow(salesDashboard(refunds), policy.Drop, 2)

	created, widened, dropped := d.decided(t, policy.Create), d.decided(t, policy.Widen), d.decided(t, policy.Drop)
	if len(created) != 2 || len(widened) != 1 || !slices.Equal(dropped, []string{created[0], widened[0]}) {
		t.Fatalf("created %v, widened to %v and dropped %v", created, widened, dropped)
	}
	wantPhrases(t, fmt.Sprint(d.exec(t, "SHOW AUTOMATIC DECISIONS").ResultTable.Rows), "gave the broker's answer to", "needs the room")
	for _, view := range dropped {
		c.awaitNoStorage(t, view)
	}
	if t.Logf("at most %d bytes were stored", most); most == 0 || most > budget {
		t.Errorf("want some, within the budget of %d", budget)
	}
	for _, query := range salesDashboard(orders) {
		d.expect(t, "_missing", "%s", query)
	}

	d.exec(t, "ALTER MATERIALIZED VIEW %s SET PROPERTIES ('maxStaleness' = '1m')", created[1])
	d.created = append(d.created, created[1])
	wantPhrases(t, fmt.Sprint(d.try(t, "ALTER AUTOMATIC VIEW %s FORBID", created[1])), "is a user's")
	d.exec(t, "SHOW CREATE MATERIALIZED VIEW %s", unused)
}

func TestAutomaticViewsAreCheckedAndRuledOn(t *testing.T) {
	t.Parallel()
	c, clock, log := realPinot(t), &jumpingClock{}, &journal{}
	sales, x := c.newSales(t), c.newInterceptor(t)
	d := c.startDecant(t, x.attach, clock.drive, log.record, withAutoViews(1<<30))
	d.forbidAll(t)
	dashboard, always := salesDashboard(sales)[:1], func() error { return nil }

	// While its rows cannot be read, the view cannot be checked, and so answers nothing.
	lift := x.answer(http.StatusInternalServerError, nil, "decant_mv_auto_", `SUM("sum_amount")`)
	d.refreshUntil(t, clock, dashboard, "on_trial", func() error {
		return unless(strings.Contains(log.String(), "compare view"), "no check has failed: %+v", d.automatic(t, d.header))
	})
	view := d.decided(t, policy.Create)[0]
	d.corrupt(t, view, "sum_amount")
	lift()
	clock.jump(10 * time.Minute)
	d.refreshUntil(t, clock, dashboard, "no_view", always)
	wantPhrases(t, log.String(), "a view on trial gave a wrong answer")
	if got := d.exec(t, "SHOW AUTOMATIC VIEWS").ResultTable.Rows; len(got) != 1 || got[0][0] != view || got[0][2] != "forbidden" {
		t.Fatalf("want %s to be forbidden, got %v", view, got)
	}

	d.exec(t, "ALTER AUTOMATIC VIEW %s ALLOW", view)
	d.refreshUntil(t, clock, dashboard, "view="+view, always)
	create := fmt.Sprint(d.exec(t, "SHOW CREATE MATERIALIZED VIEW %s", view).ResultTable.Rows[0][0])
	for statement, want := range map[string]string{
		strings.Replace(create, view, "mine", 1):                                     "only Decant sets",
		strings.Replace(create, "CREATE", "CREATE OR REPLACE", 1):                    "only Decant sets",
		"ALTER MATERIALIZED VIEW " + view + " SET PROPERTIES ('AUTOMATIC' = 'true')": "automatic",
		"ALTER AUTOMATIC VIEW " + view + " ALLOW":                                    "is forbidden",
	} {
		wantPhrases(t, fmt.Sprint(d.try(t, "%s", statement)), want)
	}

	stranger, reader := http.Header{tapHeader: {"stranger"}}, http.Header{tapHeader: {"reader"}}
	x.on(func(w http.ResponseWriter, r *http.Request) bool {
		caller := r.Header.Get(tapHeader)
		refused := caller == "stranger" || caller == "reader" && r.URL.Path != "/query/sql"
		if refused {
			http.Error(w, "Access denied to the table", http.StatusForbidden)
		}
		return !refused
	})
	if got := d.automatic(t, stranger); len(got.Views)+len(got.Decisions) > 0 {
		t.Errorf("a caller who may not read the table sees %+v", got)
	}
	if got := d.automatic(t, reader); len(got.Views) != 1 || len(got.Decisions) == 0 {
		t.Errorf("a caller who may read the table sees only %+v", got)
	}
	for _, ruling := range []string{"KEEP", "FORBID"} {
		if reply := d.query(t, answers.Query{SQL: "ALTER AUTOMATIC VIEW " + view + " " + ruling, Header: reader}); reply.Status != http.StatusForbidden {
			t.Errorf("%s by a caller who may only read: HTTP %d: %s", ruling, reply.Status, reply.Body)
		}
	}

	b := newBrowser(t)
	b.open(d, "automatic")
	b.see(".automatic", "In use")
	b.see(".decisions", "another answer than the broker")
	b.inspect("automatic")
	b.press("Keep")
	b.see("dialog", "Decant never drops it")
	b.press("Keep")
	b.see(".decisions", "A user has kept it")
	d.created = append(d.created, view)

	// No budget reaches a view that has been kept.
	d.config.AutoViews = 1 << 10
	d.restart(t)
	byChannel := []string{fmt.Sprintf("SELECT channel, MIN(amount) FROM %s GROUP BY channel ORDER BY channel", sales.name)}
	d.refreshUntil(t, clock, byChannel, "_missing", func() error {
		clock.jump(5 * time.Second)
		return unless(len(d.decided(t, policy.Decline)) > 0, "nothing is declined")
	})
	d.settle(t, "view="+view, "%s", dashboard[0])
}

func TestAdvisorBesideAnExistingView(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	sales, d := c.newSales(t), c.startDecant(t, func(config *app.Config) { config.Shadow = true })
	daily := d.build(t, "AS SELECT DATETRUNC('DAY', ts) AS d, city, SUM(amount) AS total FROM %s GROUP BY d, city", sales.name)
	const passes = 25 // more than make a view count as unused
	for range passes {
		d.expect(t, "shadow", "SELECT city, SUM(amount) FROM %s GROUP BY city", sales.name)
	}
	d.awaitCounted(t, passes)
	if got := d.suggest(t); len(got) > 0 {
		t.Errorf("view %s answers in the shadow, and yet: %v", daily, got)
	}

	const lastDay = "SELECT SUM(amount) FROM %s WHERE ts >= %d AND ts < %d"
	from := day0 + 10*hour + 7
	d.expect(t, "grain_too_coarse", lastDay, sales.name, from, from+day)
	d.awaitCounted(t, passes+1)
	got := d.suggest(t)
	if len(got) != 1 || !strings.Contains(got[0].view, "_hourly") {
		t.Fatalf("want an hourly view for a rolling day, got %v", got)
	}
	d.buildScript(t, []scripted{{sql: got[0].statement}})
	d.expect(t, "shadow", lastDay, sales.name, from, from+day)
}
