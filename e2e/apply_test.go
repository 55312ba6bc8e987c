package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"decant/internal/app"
	"decant/internal/console"
	"decant/internal/sql"
	"decant/internal/verify/answers"
)

func (d *decant) tryToApply(t *testing.T, config console.ApplyConfig) (output string, err error) {
	var out strings.Builder
	config.URL, config.Out = d.AdminURL, &out
	err = console.Apply(t.Context(), config)
	return out.String(), err
}

// apply runs decant apply, which must succeed, and gives what it printed.
func (d *decant) apply(t *testing.T, config console.ApplyConfig) string {
	t.Helper()
	output, err := d.tryToApply(t, config)
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	t.Log(output)
	return output
}

func (d *decant) refusesToApply(t *testing.T, config console.ApplyConfig, phrases ...string) {
	t.Helper()
	_, err := d.tryToApply(t, config)
	wantPhrases(t, fmt.Sprint(err), phrases...)
}

// wantPlan checks all the steps that an output begins with.
func wantPlan(t *testing.T, output string, steps ...string) {
	t.Helper()
	plan, _, _ := strings.Cut(output, "Plan: ")
	if got, want := strings.Join(strings.Fields(plan), " "), strings.Join(steps, " "); got != want {
		t.Errorf("got the plan\n%s\nwant\n%s", plan, strings.Join(steps, "\n"))
	}
}

func TestApplyMakesViewsMatchFiles(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	folder, lake := t.TempDir(), t.TempDir()
	shop, d := c.newShop(t, "", 2), c.startDecant(t, func(config *app.Config) { config.SinkFolder = []string{lake} })
	d.created = []string{"daily", "cities", "buyers"}
	save := func(name, format string, args ...any) {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(folder, name), fmt.Appendf(nil, format, args...), 0o600))
	}
	const daily = "CREATE MATERIALIZED VIEW daily %s AS\nSELECT DATETRUNC('DAY', ts) AS d, city, SUM(amount) AS total%s\nFROM %s GROUP BY d, city;\n"
	const sink = "CREATE SINK files FROM daily INTO PARQUET (PATH %v);"
	// By their names, the files come before what they read.
	save("a/best.sql", "CREATE MATERIALIZED VIEW best AS SELECT city, MAX(total) AS most FROM daily GROUP BY city")
	save("b.sql", "CREATE INDEX by_city ON daily (city);\n"+sink, sql.Str(filepath.Join(lake, "one")+"/"))
	save("c.SQL", daily, "", "", shop.name)
	save("README.md", "These are our views.")
	all := console.ApplyConfig{Paths: []string{folder}}
	dry, pruning := all, all
	dry.DryRun, pruning.Prune = true, true

	first := []string{
		"create materialized view daily", "create materialized view best (checked when its turn comes)",
		"create index by_city", "create sink files (checked when its turn comes)",
	}
	wantPlan(t, d.apply(t, dry), first...)
	wantPlan(t, d.apply(t, all), first...)
	d.exec(t, "REFRESH MATERIALIZED VIEW best")
	stored := d.storageOf(t, "daily")

	// What an operator switches outlasts the files, and so does a checkout on Windows.
	d.exec(t, "ALTER MATERIALIZED VIEW daily PAUSE")
	d.exec(t, "ALTER MATERIALIZED VIEW daily SET PROPERTIES ('rewriteEnabled' = 'false')")
	save("c.SQL", "\ufeff-- Sales by day\r\n"+strings.NewReplacer("\n", "\r\n  ", "SELECT", "select").Replace(daily), "", "", shop.name)
	wantPhrases(t, d.apply(t, pruning), "Nothing to do: 4 unchanged.", "daily keeps what ALTER set: rewriteEnabled = false")

	// A property that the file takes over goes when the file no longer names it.
	d.exec(t, "ALTER MATERIALIZED VIEW daily SET PROPERTIES ('maxStaleness' = '1h')")
	save("c.SQL", daily, "PROPERTIES ('maxStaleness' = '1h')", "", shop.name)
	wantPlan(t, d.apply(t, all), "alter materialized view daily (maxStaleness: set by the definition from now on)")
	save("c.SQL", daily, "", "", shop.name)
	wantPlan(t, d.apply(t, all), "alter materialized view daily (maxStaleness: 1h -> none)")

	save("d.sql", "CREATE SINK more FROM best INTO PARQUET (PATH %v)", sql.Str(filepath.Join(lake, "one", "inside")))
	d.refusesToApply(t, all, "d.sql:1: sink more", "another sink writes there")
	save("d.sql", "")

	save("c.SQL", daily, "REFRESH EVERY 1 HOUR PROPERTIES ('maxStaleness' = '5m')", "", shop.name)
	wantPlan(t, d.apply(t, all), "alter materialized view daily (schedule: none -> REFRESH EVERY '1h'; maxStaleness: none -> 5m)")
	if again := d.storageOf(t, "daily"); again != stored {
		t.Errorf("a new schedule moved the view from %s to %s", stored, again)
	}

	save("c.SQL", daily, "", ", MAX(amount) AS largest", shop.name)
	save("a/best.sql", "CREATE MATERIALIZED VIEW best AS SELECT city, MAX(largest) AS most FROM daily GROUP BY city")
	save("b.sql", "CREATE INDEX by_city ON daily (city, d);\n"+sink, sql.Str(filepath.Join(lake, "two")))
	wantPlan(t, d.apply(t, all),
		"replace materialized view daily (built again from its inputs; schedule: REFRESH EVERY '1h' -> none; maxStaleness: 5m -> none)",
		"replace materialized view best (checked when its turn comes)", "drop index by_city", "create index by_city",
		"drop sink files (what it wrote stays)", "create sink files (checked when its turn comes)")
	must(t, sameObjects(objectsOf(d.exec(t, "SELECT * FROM best")),
		c.ask(t, answers.Query{SQL: "SELECT city, MAX(amount) AS most FROM " + shop.name + " GROUP BY city"})))
	script, err := d.export(t, d.AdminURL, "")
	must(t, err)
	wantPhrases(t, script, "daily PAUSE", "'rewriteEnabled' = 'false'", "(city, d)")
	wantPhrases(t, d.apply(t, pruning), "Nothing to do")

	// A mistake anywhere stops everything.
	save("d.sql", "CREATE MATERIALIZED VIEW cities AS SELECT city, COUNT(*) AS n FROM %[1]s GROUP BY city;\n\n"+
		"CREATE MATERIALIZED VIEW buyers AS SELECT byer, COUNT(*) AS n FROM %[1]s GROUP BY byer", shop.name)
	d.refusesToApply(t, all, "d.sql:3: materialized view buyers", "did you mean buyer?", "nothing was changed")
	if status, _ := send(t, http.MethodGet, d.AdminURL+"/materializedViews/cities_OFFLINE", nil, nil); status != http.StatusNotFound {
		t.Errorf("after a refusal, the view before the mistake gives HTTP %d", status)
	}

	// A view may lose a column once its reader has been pruned.
	must(t, os.RemoveAll(filepath.Join(folder, "a")))
	save("b.sql", "ALTER MATERIALIZED VIEW daily RESUME")
	save("d.sql", "")
	wantPhrases(t, d.apply(t, dry), "left alone without --prune: materialized view best, sink files, index by_city.")
	save("c.SQL", daily, "PROPERTIES ('rewriteEnabled' = 'true')", "", shop.name)
	d.refusesToApply(t, all, "must keep the DOUBLE column largest")
	wantPlan(t, d.apply(t, pruning), "drop materialized view best", "drop sink files (what it wrote stays)",
		"replace materialized view daily (checked when its turn comes)", "drop index by_city", "resume materialized view daily")
	wantPhrases(t, d.apply(t, pruning), "Nothing to do: 2 unchanged.")
	d.settle(t, rewritten, shopTotals, shop.name)
}

func TestAMeasureThatStoredStatesGiveNeedsNoRebuild(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	spec := shopSpec
	spec.edit = func(_, config object) { config["tableIndexConfig"] = object{"nullHandlingEnabled": true} }
	shop, x := c.newTable(t, spec), c.newInterceptor(t)
	rows := shopRows(3)
	for i := 0; i < len(rows); i += 5 {
		rows[i]["city"] = []any{nil, "null"}[i%2] // twins, which are stored both apart and joined
	}
	shop.upload(t, "rows", rows)
	d := c.startDecant(t, x.attach)
	const query = "SELECT DATETRUNC('DAY', ts) AS d, city%s FROM %s GROUP BY d, city"
	view := d.build(t, "AS "+query, ", SUM(amount) AS total, MIN(amount) AS low, MAX(amount) AS high, DISTINCTCOUNTHLL(buyer) AS buyers", shop.name)

	// The columns are renamed too, so the states lie elsewhere in the new table.
	const measures = ", AVG(amount) AS mean, MINMAXRANGE(amount) AS total, COUNT(*) AS low, SUM(amount) AS spent, DISTINCTCOUNTHLL(buyer) AS people"
	mend := x.answer(http.StatusInternalServerError, []byte("the base table was read"), "/query/sql", "GROUP BY", "IN ('rows')")
	reply := d.exec(t, "CREATE OR REPLACE MATERIALIZED VIEW %s AS "+query, view, measures, shop.name)
	wantPhrases(t, string(reply.Body), "from the states that it stores")
	d.awaitBuckets(t, view, 3, 0)
	reply = d.query(t, answers.Query{SQL: fmt.Sprintf("CREATE OR REPLACE MATERIALIZED VIEW %s AS "+query, view, ", SUM(buyer) AS other", shop.name)})
	wantPhrases(t, fmt.Sprint(reply.Err()), "the base table was read")
	mend()

	got := d.exec(t, "SELECT CAST(d AS LONG) AS d, city, mean, total, low, spent, people FROM %s LIMIT 100", view)
	must(t, answers.Diff(got, c.ask(t, answers.Query{SQL: fmt.Sprintf(query+" LIMIT 100", measures, shop.name)}), answers.Tolerance{AnyOrder: true}))
	d.expect(t, rewritten, "SELECT COUNT(*), AVG(amount) FROM %s WHERE city IS NULL", shop.name)
	d.expect(t, rewritten, "SELECT city, MAX(amount), DISTINCTCOUNTHLL(buyer) FROM %s GROUP BY city ORDER BY city", shop.name)
}

func TestAPausedViewsReplacementIsFinishedAfterARestart(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, x := c.newShop(t, "", 1), c.newInterceptor(t)
	d := c.startDecant(t, x.attach)
	view := d.build(t, "AS SELECT city, COUNT(*) AS n FROM %s GROUP BY city", shop.name)
	d.clearAway(t, view)
	d.exec(t, "ALTER MATERIALIZED VIEW %s PAUSE", view)
	release := x.hold(partUpload)
	defer release()
	ctx, leave := context.WithCancel(t.Context())
	x.forget()
	replace := fmt.Sprintf("CREATE OR REPLACE MATERIALIZED VIEW %s AS SELECT buyer, COUNT(*) AS n FROM %s GROUP BY buyer", view, shop.name)
	var sending sync.WaitGroup
	sending.Go(func() { _, _ = answers.Ask(ctx, http.DefaultClient, d.AdminURL+"/sql", answers.Query{SQL: replace}) })
	x.awaitRequests(t, 1, partUpload)
	leave()
	sending.Wait()
	d.stop()
	release()
	d.start(t)
	eventually(t, func() error { return d.query(t, answers.Query{SQL: "SELECT buyer FROM " + view}).Err() })
	script, err := d.export(t, d.AdminURL, "")
	must(t, err)
	wantPhrases(t, script, view+" PAUSE")
}
