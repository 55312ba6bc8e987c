package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"decant/internal/local/localpinot"
	"decant/internal/verify/answers"
)

// The tables that the users' rights name.
const guardedTable, otherTable, excludedTable = "guarded", "other", "excluded"

func loginAs(user string) http.Header {
	return http.Header{"Authorization": {"Basic " + base64.StdEncoding.EncodeToString([]byte(user+":secret"))}}
}

// tokyoPinot is unlike the defaults in its zone, its access control, its default
// LIMIT and its sketch size.
var tokyoPinot = shared(func() (*cluster, error) {
	options := localpinot.FromEnv()
	options.Zone, options.Heap = "Asia/Tokyo", "2g"
	options.Settings = map[string]string{"pinot.broker.default.query.limit": "7", "default.hyperloglog.log2m": "11"}
	options.Users = []localpinot.User{
		{Name: "admin", Password: "secret"},
		{Name: "limited", Password: "secret", Tables: []string{guardedTable}},
		{Name: "denied", Password: "secret", Tables: []string{otherTable, "mine"}},
		{Name: "wide", Password: "secret", ExcludeTables: []string{excludedTable}},
		{Name: "filtered", Password: "secret", Tables: []string{guardedTable}, RowFilters: map[string]string{guardedTable: "city = 'Lima'"}},
	}
	return launch(options, loginAs("admin").Get("Authorization"))
})

func TestTimestampsInTokyo(t *testing.T) {
	t.Parallel()
	c := tokyoPinot(t)
	for _, column := range []string{"ts TIMESTAMP", "ts LONG"} {
		t.Run(column, func(t *testing.T) {
			spec := shopSpec
			spec.time = column
			shop, d := c.newTable(t, spec), c.startDecant(t)
			shop.upload(t, "rows", shopRows(3))
			view := d.build(t, "AS SELECT DATETRUNC('HOUR', ts) AS h, SUM(amount) AS total FROM %s GROUP BY h", shop.name)
			bounds := []string{fmt.Sprintf("ts >= %d AND ts < %d", day0+hour, day0+2*day)}
			if column == "ts TIMESTAMP" || c.release.AtLeast(1, 2) { // old releases cannot compare a LONG with a timestamp
				bounds = append(bounds, "ts >= CAST('2026-02-24 00:00:00' AS TIMESTAMP) AND ts < CAST('2026-02-25 08:30:00' AS TIMESTAMP)")
			}
			if column == "ts TIMESTAMP" {
				bounds = append(bounds, "ts >= '2026-02-24 00:00:00.000000' AND ts <= '2026-02-25 08:30:00.0'")
			}
			for engine, options := range map[string]string{"single-stage": "", "multi-stage": multiStageOption} {
				t.Run(engine, func(t *testing.T) {
					if options != "" {
						c.needs(t, 1, 2, "a usable multi-stage engine")
					}
					for _, where := range bounds {
						for _, key := range []string{"CAST(DATE_TRUNC('DAY', CAST(ts AS TIMESTAMP)) AS TIMESTAMP)", "DATETRUNC('HOUR', ts)", "DATETRUNC('DAY', ts, 'MILLISECONDS', 'Asia/Tokyo')"} {
							query := fmt.Sprintf("SELECT %[1]s, SUM(amount) FROM %s WHERE %s GROUP BY %[1]s ORDER BY %[1]s LIMIT 100", key, shop.name, where)
							if _, err := d.outcome(t, answers.Query{SQL: query, Options: options}, rewritten); err != nil {
								t.Error(err)
							}
						}
					}
					first := d.query(t, answers.Query{SQL: "SELECT h FROM " + view + " ORDER BY h LIMIT 1", Options: options})
					if got := fmt.Sprint(first.ResultTable.Rows); got != "[[2026-02-23 09:00:00.0]]" {
						t.Errorf("the view starts at %s, want midnight UTC on Tokyo's clocks", got)
					}
				})
			}
		})
	}
}

func TestBrokerDefaultsAreFollowed(t *testing.T) {
	t.Parallel()
	c := tokyoPinot(t)
	c.newShop(t, "", 1) // the settings can be probed here while the view's table is empty
	shop, d := c.newTable(t, shopSpec), c.startDecant(t, withMemory)
	view := d.build(t, "AS SELECT DATETRUNC('HOUR', ts) AS h, DISTINCTCOUNTRAWHLL(buyer) AS buyers FROM %s GROUP BY h", shop.name)
	shop.upload(t, "rows", shopRows(2))
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)

	d.settle(t, rewritten, "SELECT DISTINCTCOUNTHLL(buyer) FROM %s WHERE ts > %d", shop.name, day0+1)
	d.expect(t, rewritten, "SELECT DISTINCTCOUNTHLL(buyer, 11) FROM %s WHERE ts > %d", shop.name, day0+1)
	d.expect(t, "aggregate_missing", "SELECT DISTINCTCOUNTHLL(buyer, 8) FROM %s WHERE ts > %d", shop.name, day0+1)
	series := d.expect(t, rewritten, "SELECT DATETRUNC('HOUR', ts) AS h, COUNT(*) FROM %s GROUP BY h ORDER BY h", shop.name)
	if rows := len(series.ResultTable.Rows); c.release.AtLeast(1, 3) && rows != 7 {
		t.Errorf("got %d rows, want the broker's default of 7", rows)
	}
}

func TestRights(t *testing.T) {
	t.Parallel()
	c := tokyoPinot(t)
	c.newShop(t, guardedTable, 1)
	c.newShop(t, otherTable, 1)
	d := c.startDecant(t)
	view := d.build(t, shopDaily, guardedTable)
	totals, byName := fmt.Sprintf(shopTotals, guardedTable), "SELECT SUM(total) FROM "+view
	create := "CREATE MATERIALIZED VIEW mine " + fmt.Sprintf(shopDaily, guardedTable)
	changes := []string{create, "REFRESH MATERIALIZED VIEW " + view, "ALTER MATERIALIZED VIEW " + view + " PAUSE", "DROP MATERIALIZED VIEW " + view}
	listings := []string{"/sql?sql=SHOW+MATERIALIZED+VIEWS", "/materializedViews", "/tables", "/schemas", "/v2/brokers", "/tables/livebrokers"}
	details := []string{"/materializedViews/" + view + "_OFFLINE", "/tables/" + view, "/tables/" + view + "/schema", "/tables/" + view + "/instances"}
	wantRefused := func(t *testing.T, query answers.Query) {
		t.Helper()
		if reply := d.query(t, query); reply.Status != http.StatusUnauthorized && reply.Status != http.StatusForbidden || reply.ResultTable.Rows != nil {
			t.Errorf("%s: HTTP %d: %s", query.SQL, reply.Status, reply.Body)
		}
	}

	t.Run("general definitions", func(t *testing.T) { testGeneralRights(t, d) })

	t.Run("limited to the base table", func(t *testing.T) {
		header := loginAs("limited")
		_, err := d.outcome(t, answers.Query{SQL: totals, Header: header}, rewritten)
		must(t, err)
		d.wantSameRows(t, answers.Query{SQL: byName, Header: header}, "SELECT SUM(amount) FROM "+guardedTable)
		for _, path := range append([]string{"/sql?sql=SHOW+MATERIALIZED+VIEWS", "/materializedViews"}, details...) {
			if status, body := send(t, "GET", d.AdminURL+path, header, nil); status != http.StatusOK || !strings.Contains(string(body), view) {
				t.Errorf("%s: HTTP %d: %s", path, status, body)
			}
		}
		for _, statement := range changes { // the user's rights name no view
			wantRefused(t, answers.Query{SQL: statement, Header: header})
		}
		t.Run("joins", func(t *testing.T) {
			c.needs(t, 1, 2, "a usable multi-stage engine")
			join := "SELECT COUNT(*) FROM " + view + " a JOIN %s b ON a.city = b.city"
			d.wantSameRows(t, answers.Query{SQL: fmt.Sprintf(join, guardedTable), Header: header, Options: multiStageOption}, "SELECT COUNT(*) FROM "+guardedTable)
			wantRefused(t, answers.Query{SQL: fmt.Sprintf(join, otherTable), Header: header, Options: multiStageOption})
		})
	})

	for name, header := range map[string]http.Header{"denied": loginAs("denied"), "filtered": loginAs("filtered"), "unknown": loginAs("unknown"), "anonymous": {}} {
		t.Run(name, func(t *testing.T) {
			if name == "filtered" {
				c.needs(t, 1, 4, "row filters")
			}
			d.expect(t, rewritten, "%s", totals) // the administrator's right is remembered
			if _, err := d.outcome(t, answers.Query{SQL: totals, Header: header}, "access_denied"); err != nil {
				t.Error(err)
			}
			for _, statement := range append([]string{byName, "EXPLAIN REWRITE " + totals, "SHOW CREATE MATERIALIZED VIEW " + view}, changes...) {
				wantRefused(t, answers.Query{SQL: statement, Header: header})
			}
			wantRefused(t, answers.Query{SQL: byName, Header: header, Options: multiStageOption})
			for _, path := range listings {
				if _, body := send(t, "GET", d.AdminURL+path, header, nil); strings.Contains(string(body), view) {
					t.Errorf("%s shows the view: %s", path, body)
				}
			}
			for _, path := range details {
				if status, body := send(t, "GET", d.AdminURL+path, header, nil); status != http.StatusUnauthorized && status != http.StatusForbidden {
					t.Errorf("%s: HTTP %d: %s", path, status, body)
				}
			}
		})
	}

	t.Run("sinks", func(t *testing.T) { checkSinkRights(t, c) })

	t.Run("creating with both rights", func(t *testing.T) {
		for _, statement := range []string{strings.ReplaceAll(create, guardedTable, otherTable), "DROP MATERIALIZED VIEW mine"} {
			must(t, d.query(t, answers.Query{SQL: statement, Header: loginAs("denied")}).Err())
		}
	})
}
