package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/dustin/go-humanize"

	"decant/internal/verify/answers"
)

func TestWebUIFiguresAndConsole(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, x, o := c.newShop(t, "", 3), c.newInterceptor(t), newOutlets(t)
	d, b := c.startDecant(t, x.attach, o.allow), newBrowser(t)
	byCity, overall, ranked := unique("by_city"), unique("overall"), unique("ranked")
	totals := fmt.Sprintf(shopTotals, shop.name)
	d.expect(t, "no_view", "%s", totals) // which gives the broker's time
	for _, view := range [][2]string{
		{byCity, fmt.Sprintf(shopDaily, shop.name)},
		{overall, "AS SELECT DATETRUNC('DAY', ts) AS d, SUM(amount) FILTER (WHERE buyer < 300) AS low, PERCENTILETDIGEST(buyer, 90) AS p FROM " + shop.name + " GROUP BY d"},
	} {
		d.exec(t, "CREATE MATERIALIZED VIEW %s %s", view[0], view[1])
		d.exec(t, "REFRESH MATERIALIZED VIEW %s", view[0])
	}

	b.step("rows saved by a FILTER", func(t *testing.T, b browser) {
		filtered := "SELECT SUM(amount) FILTER (WHERE buyer < 300) FROM " + shop.name
		read := d.expect(t, rewritten, "%s", filtered).NumDocsScanned
		saved := c.ask(t, answers.Query{SQL: filtered}).NumDocsScanned - read
		b.open(d, "views/"+overall)
		b.see(".tiles", fmt.Sprintf("Saved\n%s rows\nTime not measured yet", humanize.Comma(saved)))
		if got := d.figure(t, overall, "savedRows"); got != saved {
			t.Errorf("SHOW says that %d rows were saved, want %d", got, saved)
		}
	})
	b.step("what reads what", func(t *testing.T, b browser) {
		for range 9 {
			d.expect(t, "view="+byCity, "%s", totals)
		}
		d.exec(t, "CREATE MATERIALIZED VIEW %s AS SELECT city, SUM(total) AS total FROM %s GROUP BY city", ranked, byCity)
		d.exec(t, "REFRESH MATERIALIZED VIEW %s", ranked)
		d.exec(t, "%s", o.toFolder("lake", byCity))
		for view, lines := range map[string][]string{
			byCity: {"[column total DOUBLE]", "[figure queryHits 9]", "[readBy " + ranked + " materialized view]", "[readBy lake sink]"},
			ranked: {"[reads " + shop.name + " table] [reads " + byCity + " materialized view]"},
		} {
			if described := fmt.Sprint(d.exec(t, "DESCRIBE %s", view).ResultTable.Rows); !holdsAll(described, lines) {
				t.Errorf("DESCRIBE %s gave %s, want %q", view, described, lines)
			}
		}
		b.open(d, "lineage")
		b.see(".lineage", "sink · Running")
		b.await("5 nodes, 4 lines", "`${document.querySelectorAll('.node').length} nodes, ${document.querySelectorAll('.lineage > svg path').length} lines`")
		b.inspect("lineage")
		b.press("Views")
		b.see(".tiles", "10 of 10 queries")
		b.see(".tiles", "s on 9 timed hits")
		b.inspect("views")
		b.press(byCity)
		b.see(".lineage", ranked)
		b.lacks(overall)
		b.inspect("view")
	})
	b.step("comparing", func(t *testing.T, b browser) {
		b.open(d, "console")
		b.run("SELECT PERCENTILETDIGEST(buyer, 90) FROM " + shop.name)
		b.see("summary", "The steps of this plan")
		x.forget()
		b.press("Compare with the base table")
		b.see(".comparison .notice.good", "The same answer as the base table")
		b.inspect("console")
		if len(x.requests("POST /sql")) > 0 || len(x.requests("POST /query/sql", "PERCENTILETDIGEST(buyer, 90) FROM "+shop.name)) == 0 {
			t.Errorf("the base table was not asked straight on the broker: %q", x.requests("POST"))
		}
		b.do(chromedp.Reload())
		b.see(".comparison", "The same answer")
		b.press("Views")
		b.see(".tiles", "11 of 11 queries")
		b.await("gone back", "(history.back(), 'gone back')")
		b.see(".result th", "percentiletdigest")
		b.await("PERCENTILETDIGEST", "sql.value")
		status, body := send(t, http.MethodPost, d.AdminURL+"/decant/api/comparison", nil, object{"sql": "DROP MATERIALIZED VIEW " + overall})
		if status != http.StatusBadRequest || !strings.Contains(string(body), "only a SELECT") {
			t.Errorf("comparing a statement: HTTP %d: %s", status, body)
		}
	})
	b.step("the view that would serve is switched off", func(t *testing.T, b browser) {
		const allow = "ALTER MATERIALIZED VIEW %s SET PROPERTIES ('rewriteEnabled' = '%t')"
		d.exec(t, allow, byCity, false)
		b.run("SELECT city, AVG(amount) FROM " + shop.name + " GROUP BY city")
		b.see(".badge", "Forwarded: rewrite_disabled")
		b.see(".reason", byCity+" has rewriteEnabled set to false")
		d.exec(t, allow, byCity, true)
	})
	b.step("the totals outlive a drop that cascades, and a replacement", func(t *testing.T, b browser) {
		b.open(d, "views/"+byCity)
		b.press("Drop")
		b.see("dialog", "sink lake")
		b.inspect("drop")
		d.exec(t, "%s", o.toFolder("late", byCity))
		b.press("Drop all 3")
		b.see("dialog", "Nothing was dropped")
		b.press("Cancel")
		b.press("Drop")
		b.press("Drop all 4")
		b.see(".views", overall)
		b.lacks(ranked)
		b.see(".tiles", "11 of 12 queries")

		release := x.hold(partUpload)
		defer release()
		replaced := make(chan error, 1)
		go func() {
			replace := answers.Query{SQL: "CREATE OR REPLACE MATERIALIZED VIEW " + overall + " AS SELECT COUNT(*) AS n FROM " + shop.name}
			_, err := answers.Ask(t.Context(), http.DefaultClient, d.AdminURL+"/sql", replace)
			replaced <- err
		}()
		b.see(".views", "A new definition takes its name")
		release()
		must(t, <-replaced)
		b.see(".views", "1 valid")
		b.see(".tiles", "11 of 12 queries")
	})
	b.step("errors, limits and a query that hangs", func(t *testing.T, b browser) {
		b.press("Console")
		b.run("CREATE MATERIALIZED VIEW v\nAS SELECT a\nFROM")
		b.see(".gutter .wrong", "3")
		b.press("Go to line 3, column 5")
		b.await("43", "sql.selectionStart")
		b.inspect("console-error")

		lift := x.answer(http.StatusOK, []byte(`{"resultTable":{"dataSchema":{"columnNames":["x"],"columnDataTypes":["INT"]},"rows":[[1]]},"numGroupsLimitReached":true}`), "cut_short")
		defer lift()
		b.run("SELECT 1 AS cut_short")
		b.see(".notice.warn", "numGroupsLimitReached")

		defer x.hold("never_ends")()
		b.run("SELECT 1 AS never_ends")
		x.awaitRequests(t, 1, "never_ends")
		b.press("Cancel")
		b.see(".notice.warn", "Cancelled")
		b.run("SHOW MATERIALIZED VIEWS")
		b.see(".result", overall)
	})
	b.step("more shapes than are listed", func(t *testing.T, b browser) {
		// Pinot is spared these, which would take it seconds.
		defer x.answer(http.StatusOK, []byte(`{"resultTable":{},"numServersQueried":1}`), "AS rare")()
		before := d.shapes(t, nil)
		queries := 448
		for _, shape := range before {
			queries += shape.Count
		}
		for i := range 448 {
			d.query(t, answers.Query{SQL: fmt.Sprintf("SELECT MAX(buyer) AS rare%d FROM %s WHERE amount = 3 LIMIT 77", i, shop.name), Options: "useMultistageEngine=true"})
		}
		b.press("Queries")
		b.see(".tiles", fmt.Sprintf("Queries\n%d\nIn %d shapes", queries, len(before)+448))
		b.see(".queries", "The first 300 of")
		b.fill("[type=search]", "rare44")
		b.lacks("The first 300 of")
		b.inspect("queries")
		b.press("Fill in and run")
		b.await("SET useMultistageEngine = true;\nSELECT MAX(buyer) AS rare44", "sql.value")
		b.await("WHERE amount = ? LIMIT 77", "sql.value")
	})
	b.step("a name that is no view", func(_ *testing.T, b browser) {
		b.open(d, "views/100%")
		b.see(".blank", "There is no materialized view named 100%.")
	})
}
