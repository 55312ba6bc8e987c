package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"decant/internal/verify/answers"
)

// multiStageOption allows time for the engine to load its classes.
const multiStageOption = "useMultistageEngine=true;timeoutMs=120000"

// wantSameRows fails unless a query to Decant has the rows of another to the broker,
// and shows nothing of how views are stored.
func (d *decant) wantSameRows(t testing.TB, query answers.Query, onBase string) *answers.Reply {
	t.Helper()
	got := d.query(t, query)
	want := d.ask(t, answers.Query{SQL: onBase, Options: query.Options})
	must(t, want.Err())
	if got.Err() != nil || fmt.Sprint(got.ResultTable.Rows) != fmt.Sprint(want.ResultTable.Rows) {
		t.Errorf("%s\ngot %v (%v), want %v", query.SQL, got.ResultTable.Rows, got.Err(), want.ResultTable.Rows)
	}
	if strings.Contains(string(got.Body), "decant_") {
		t.Errorf("%s shows the view's storage: %s", query.SQL, got.Body)
	}
	return got
}

func TestReadingByName(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, d := c.newShop(t, "", 2), c.startDecant(t)
	view := d.build(t, shopDaily, shop.name)
	// The first parts are replaced, and stay in the storage table for now.
	shop.upload(t, "rows", shopRows(2)[5:280])
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
	storage := d.describe(t, view).Definition.StorageTableName
	fill := strings.NewReplacer("@", view, "#", shop.name, "~", storage).Replace
	const stamp = "CAST(DATETRUNC('DAY', ts) AS TIMESTAMP)"

	t.Run("single-stage", func(t *testing.T) {
		for query, onBase := range map[string]string{
			"SELECT * FROM @ ORDER BY d, city":                                 "SELECT city, " + stamp + " d, AVG(amount), COUNT(*), SUM(amount) FROM # GROUP BY d, city ORDER BY d, city",
			"SELECT COUNT(*) FROM @_OFFLINE":                                   "SELECT COUNT(*) FROM # WHERE $docId < 6",
			"SELECT DISTINCT city FROM @ ORDER BY city":                        "SELECT DISTINCT city FROM # ORDER BY city",
			"SELECT MIN(n) FROM @ WHERE n < 10 OR city = 'Lima'":               fmt.Sprintf("SELECT SUM(1) FROM # WHERE city = 'Lima' AND ts >= %d", day0+day),
			"SET timeoutMs = 9000; SELECT SUM(x.total) FROM \"@\" AS x -- sum": "SELECT SUM(amount) FROM #",
			"SELECT SUM(total) FROM @ WHERE d >= '2026-02-24 00:00:00'":        fmt.Sprintf("SELECT SUM(amount) FROM # WHERE ts >= %d", day0+day),
		} {
			reply := d.wantSameRows(t, answers.Query{SQL: fill(query)}, fill(onBase))
			if reply.Result() != "VIEW_READ; view="+view {
				t.Errorf("%s: the result is %s", query, reply.Result())
			}
		}
		all := d.askAt(t, d.AdminURL+"/sql", answers.Query{SQL: fill("SELECT * FROM @")})
		if got := fmt.Sprint(all.ResultTable.DataSchema); got != "{[city d mean n total] [STRING TIMESTAMP DOUBLE LONG DOUBLE]}" {
			t.Errorf("the columns are %s", got)
		}
	})

	t.Run("multi-stage", func(t *testing.T) {
		c.needs(t, 1, 2, "a usable multi-stage engine")
		for query, onBase := range map[string]string{
			"SELECT * FROM @ ORDER BY d, city": "SELECT city, " + stamp + " d, AVG(amount), COUNT(*), CAST(SUM(amount) AS DOUBLE) FROM # GROUP BY 1, 2 ORDER BY 2, 1",
			"SELECT @.city, SUM(n) FROM @ JOIN (SELECT DISTINCT city FROM # WHERE city <> 'Lima') b ON @.city = b.city GROUP BY 1 ORDER BY 1": "SELECT city, COUNT(*) FROM # WHERE city <> 'Lima' GROUP BY 1 ORDER BY 1",
			"SELECT SUM(a.n) FROM @ a, @_OFFLINE AS b WHERE a.city = b.city AND a.d = b.d":                                                    "SELECT COUNT(*) FROM #",
			"WITH w AS (SELECT n FROM @ UNION ALL SELECT n FROM @) SELECT SUM(n) FROM w":                                                      "SELECT 2 * COUNT(*) FROM #",
			"SELECT COUNT(*) FROM # WHERE city IN (SELECT city FROM @ WHERE city > 'L')":                                                      "SELECT COUNT(*) FROM # WHERE city > 'L'",
		} {
			d.wantSameRows(t, answers.Query{SQL: fill(query), Options: multiStageOption}, fill(onBase))
		}
		for _, query := range []string{"SELECT decant_marker FROM @", "SELECT COUNT(*) FROM # a JOIN ~ b ON a.city = b.city"} {
			if reply := d.query(t, answers.Query{SQL: fill(query), Options: multiStageOption}); reply.Err() == nil {
				t.Errorf("%s gave %v", query, reply.ResultTable.Rows)
			}
		}
	})

	t.Run("refusals", func(t *testing.T) {
		for query, want := range map[string]string{
			"SELECT decant_marker FROM @":                                               "no column decant_marker",
			"SELECT n FROM @ ORDER BY DECANT_TIME":                                      "no column DECANT_TIME",
			"SELECT $segmentName FROM @":                                                "no column $segmentName",
			"SELECT nothing FROM @":                                                     "olumn",
			"SELECT n FROM (SELECT n FROM @)":                                           "multi-stage",
			"SELECT a.n FROM @ a JOIN @ b ON a.city = b.city":                           "multi-stage",
			"SELECT * FROM decant_mv_gone_0123456789ab":                                 "storage of a materialized view",
			"SELECT 1 FROM # WHERE IN_SUBQUERY(city, 'SELECT ID_SET(city) FROM ~') = 1": "storage of a materialized view",
			"SELECT * FROM ~":                                                           "storage of a materialized view",
			"SELECT COUNT(*) FROM ~_OFFLINE":                                            "storage of a materialized view",
		} {
			reply := d.query(t, answers.Query{SQL: fill(query)})
			if !strings.Contains(fmt.Sprint(reply.Err()), want) || strings.Contains(string(reply.Body), storage) {
				t.Errorf("%s: got %s, want an error with %q", query, reply.Body, want)
			}
		}
		for _, route := range []string{
			"GET " + d.AdminURL + "/tables/~/schema", "GET " + d.AdminURL + "/tables/~/livebrokers", "DELETE " + d.AdminURL + "/segments/~?type=OFFLINE",
			"POST " + d.AdminURL + "/ingestFromFile?tableNameWithType=~_OFFLINE", "GET " + d.QueryURL + "/debug/routingTable/~",
		} {
			method, url, _ := strings.Cut(fill(route), " ")
			if status, body := send(t, method, url, nil, nil); status != http.StatusForbidden {
				t.Errorf("%s: HTTP %d: %s", route, status, body)
			}
		}
	})
}

func TestDatabaseHeader(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	c.needs(t, 1, 2, "databases")
	database, base, view := unique("db"), unique("t"), unique("v")
	c.newShop(t, database+"."+base, 1)
	c.newShop(t, base, 2) // of the same name, in the default database
	d, header := c.startDecant(t), http.Header{"Database": {database}}
	d.created = append(d.created, database+"."+view)
	must(t, d.query(t, answers.Query{SQL: "CREATE MATERIALIZED VIEW " + view + " " + fmt.Sprintf(shopDaily, base), Header: header}).Err())
	d.exec(t, "REFRESH MATERIALIZED VIEW %s.%s", database, view)

	totals, qualified := fmt.Sprintf(shopTotals, base), fmt.Sprintf(shopTotals, database+"."+base)
	for _, test := range []struct {
		query  answers.Query
		result string
	}{
		{answers.Query{SQL: totals, Header: header}, rewritten},
		{answers.Query{SQL: totals, Header: header, Options: multiStageOption}, rewritten},
		{answers.Query{SQL: qualified}, rewritten},
		{answers.Query{SQL: totals}, "no_view"},
		{answers.Query{SQL: qualified, Header: http.Header{"Database": {"default"}}}, "_"},
	} {
		if _, err := d.outcome(t, test.query, test.result); err != nil {
			t.Error(err)
		}
	}
	onBase := "SELECT SUM(CAST(amount AS DOUBLE)) FROM " + database + "." + base
	d.wantSameRows(t, answers.Query{SQL: "SELECT SUM(total) FROM " + view, Header: header}, onBase)
	d.wantSameRows(t, answers.Query{SQL: "SELECT SUM(total) FROM " + database + "." + view}, onBase)

	// The table in a plain view's query is of the view's database, though the default one's has a view too.
	d.build(t, shopDaily, base)
	plain := unique("plain")
	must(t, d.query(t, answers.Query{SQL: "CREATE VIEW " + plain + " AS SELECT amount FROM " + base, Header: header}).Err())
	t.Cleanup(func() { d.exec(t, "DROP VIEW %s.%s", database, plain) })
	d.wantSameRows(t, answers.Query{SQL: "SELECT SUM(CAST(amount AS DOUBLE)) FROM " + plain, Header: header}, onBase)

	join := fmt.Sprintf("SELECT COUNT(*) FROM %s.%s a JOIN %s b ON a.city = b.city", database, view, base)
	if reply := d.query(t, answers.Query{SQL: join, Header: header, Options: multiStageOption}); fmt.Sprint(reply.ResultTable.Rows) != "[[144]]" {
		t.Errorf("a join in the database gave %s", reply.Body)
	}
	for _, query := range []answers.Query{
		{SQL: "SELECT n FROM " + view}, {SQL: join, Options: multiStageOption}, {SQL: "DROP MATERIALIZED VIEW other." + view, Header: header},
		{SQL: "SELECT COUNT(*) FROM " + database + "." + plain},
	} {
		if reply := d.query(t, query); reply.Err() == nil {
			t.Errorf("%s gave %v", query.SQL, reply.ResultTable.Rows)
		}
	}
	for _, path := range []string{"/sql?sql=SHOW+MATERIALIZED+VIEWS", "/tables", "/tables/" + view + "/schema"} {
		_, inside := send(t, "GET", d.AdminURL+path, header, nil)
		status, outside := send(t, "GET", d.AdminURL+path, nil, nil)
		if !strings.Contains(string(inside), view) || status == http.StatusOK && strings.Contains(string(outside), view) {
			t.Errorf("%s gives %s with the header, and %s without", path, inside, outside)
		}
	}
}
