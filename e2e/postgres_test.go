package e2e

import (
	"fmt"
	"strings"
	"testing"

	"decant/internal/sql"
	"decant/internal/verify/answers"
)

// postgresCase is a definition as a user of PostgreSQL or Materialize would write it.
type postgresCase struct {
	view, query string
	// direct asks Pinot for the same rows in other words, with no spelling that the translation would choose.
	direct string
	// modern marks what Pinot before 1.2 cannot compute, and plain a view that is not stored.
	modern, plain bool
}

// Events lie seven hours apart from day0. They hold their time in five ways.
const eventColumns = "id INT, shop INT, city STRING, amount DOUBLE, qty INT, paid BOOLEAN, timestamp TIMESTAMP, hour INT, day INT, date STRING"

func eventRows() (rows []object) {
	for i := range int64(60) {
		at := day0 + i*7*hour
		rows = append(rows, object{
			"id": i, "shop": i % 4, "city": []string{"Kyoto", "lima", "Oslo"}[i%3], "amount": float64(i*13%40)/4 + 0.1, "qty": i%5 + 1, "paid": i%7 != 0,
			"timestamp": at, "ts": at / 1000, "hour": i * 7 % 24, "day": i * 7 / 24, "date": fmt.Sprintf("1996-%02d-01", i%6+1),
		})
	}
	return rows
}

var postgresCases = []postgresCase{
	{
		view: "ratio", query: "SELECT city, SUM(qty)::float / COUNT(*) AS mean FROM #events GROUP BY city",
		direct: "SELECT city, AVG(qty) AS mean FROM #events GROUP BY city",
	},
	{
		view: "spread", query: "SELECT city, STDDEV(amount) AS sd, variance(qty) AS v FROM #events GROUP BY 1", modern: true,
		direct: "SELECT city, stddevSamp(amount) AS sd, varSamp(qty) AS v FROM #events GROUP BY city",
	},
	{
		view: "hourly", query: "SELECT date_trunc('hour', timestamp) AS hour, count(*) AS n FROM #events WHERE day < 3 GROUP BY 1",
		direct: `SELECT DATETRUNC('HOUR', "timestamp") AS "hour", COUNT(*) AS n FROM #events WHERE id < 11 GROUP BY 1`,
	},
	{
		view: "daily", query: "SELECT timestamp::date AS day, sum(amount) AS total FROM #events GROUP BY timestamp::date",
		direct: `SELECT DATETRUNC('DAY', "timestamp") AS "day", SUM(amount) AS total FROM #events GROUP BY 1`,
	},
	{
		view: "dated", query: "SELECT ts::date, count(*) AS n FROM #events GROUP BY ts::date",
		direct: `SELECT DATETRUNC('DAY', "timestamp") AS ts, COUNT(*) AS n FROM #events GROUP BY 1`,
	},
	{
		view: "quarter", query: "SELECT shop, sum(amount) AS total FROM #events WHERE date >= DATE '1996-01-01' AND date < DATE '1996-01-01' + INTERVAL '3' month GROUP BY shop",
		direct: "SELECT shop, SUM(amount) AS total FROM #events WHERE MOD(id, 6) < 3 GROUP BY shop",
	},
	{
		view: "first_days", query: "SELECT city, count(*) AS n FROM #events WHERE ts >= DATE '2026-02-24' AND timestamp < '2026-02-24'::date + INTERVAL '48 hours' GROUP BY city",
		direct: "SELECT city, COUNT(*) AS n FROM #events WHERE id BETWEEN 4 AND 10 GROUP BY city",
	},
	{
		view: "due", query: "SELECT id, timestamp + INTERVAL '24 hours' AS due, ts - interval '1 day 30 minutes' AS before FROM #events WHERE id < 5",
		direct: `SELECT id, CAST(ts * 1000 + 86400000 AS LONG) AS due, CAST(ts * 1000 - 88200000 AS LONG) AS before FROM #events WHERE id < 5`,
	},
	{
		view: "rounded", query: "SELECT amount::int AS units, qty::text AS size, count(*) AS n FROM #events GROUP BY 1, 2",
		direct: "SELECT CAST(amount + 0.5 AS INT) AS units, CAST(qty AS STRING) AS size, COUNT(*) AS n FROM #events GROUP BY 1, 2",
	},
	{
		view: "cents", query: "SELECT city, round(avg(amount)::numeric, 2) AS mean, sum(amount)::numeric(10, 0) AS total FROM #events GROUP BY city",
		direct: "SELECT city, FLOOR(AVG(amount) * 100 + 0.5) / 100 AS mean, FLOOR(SUM(amount) + 0.5) AS total FROM #events GROUP BY city",
	},
	{
		view: "labels", query: "SELECT city || '/' || shop AS label, count(*) AS n FROM #events WHERE city ILIKE 'L%' GROUP BY 1",
		direct: "SELECT CONCAT(city, shop, '/') AS label, COUNT(*) AS n FROM #events WHERE city = 'lima' GROUP BY 1",
	},
	{
		view: "weekdays", query: "SELECT date_part('dow', timestamp) AS dow, max(extract(epoch FROM timestamp)) AS latest FROM #events GROUP BY 1",
		direct: `SELECT CAST(MOD("day" + 1, 7) AS INT) AS dow, MAX(ts) AS latest FROM #events GROUP BY 1`,
	},
	{
		view: "filtered", modern: true,
		query:  "SELECT shop, count(*) FILTER (WHERE timestamp < DATE '2026-03-01' - 3) AS early, every(paid) AS settled FROM #events GROUP BY shop HAVING count(*) > 1",
		direct: "SELECT shop, COUNT(*) FILTER (WHERE id < 11) AS early, BOOL_AND(paid) AS settled FROM #events GROUP BY shop",
	},
	{
		view: "joined", modern: true,
		query:  "SELECT s.name, e.timestamp::date AS day, sum(e.qty)::float / 2 AS half FROM #events e JOIN #shops s ON e.shop = s.id WHERE e.timestamp > s.ts + INTERVAL '1 week' GROUP BY 1, 2",
		direct: multiStage + `SELECT s.name, DATETRUNC('DAY', e."timestamp") AS "day", SUM(e.qty * 0.5e0) AS half FROM #events e JOIN #shops s ON e.shop = s.id WHERE e.id > 24 GROUP BY 1, 2`,
	},
	{
		view: "followed", modern: true,
		query:  "SELECT a.id, count(*) AS n FROM #events a JOIN #events b ON a.shop = b.shop AND b.timestamp BETWEEN a.timestamp AND a.timestamp + INTERVAL '3 days' GROUP BY a.id",
		direct: multiStage + "SELECT a.id, COUNT(*) AS n FROM #events a JOIN #events b ON a.shop = b.shop AND b.id - a.id BETWEEN 0 AND 10 GROUP BY a.id",
	},
	{
		view: "latest", modern: true,
		query:  "SELECT shop, id FROM (SELECT shop, id, row_number() OVER (PARTITION BY shop ORDER BY timestamp DESC) AS place FROM #events) AS ranked WHERE place = 1",
		direct: "SELECT shop, id FROM #events WHERE id >= 56",
	},
	{
		view: "gaps", modern: true,
		query:  "SELECT id, extract(epoch FROM timestamp - previous) AS waited FROM (SELECT id, timestamp, lag(timestamp) OVER (PARTITION BY city ORDER BY id) AS previous FROM #events) AS e WHERE previous IS NOT NULL",
		direct: "SELECT id, qty * 0 + 75600 AS waited FROM #events WHERE id >= 3",
	},
	{
		view: "q15", modern: true,
		query: "WITH revenue (shop, total) AS (SELECT shop, sum(amount * qty) FROM #events WHERE date >= DATE '1996-01-01' AND date < DATE '1996-01-01' + INTERVAL '3' month GROUP BY shop) " +
			"SELECT s.name, r.total FROM #shops s, revenue r WHERE s.id = r.shop AND r.total = (SELECT max(total) FROM revenue)",
		direct: multiStage + "SELECT s.name, SUM(amount * qty) AS total FROM #events e JOIN #shops s ON e.shop = s.id WHERE MOD(e.id, 6) < 3 GROUP BY s.name ORDER BY total DESC LIMIT 1",
	},
	{
		view: "scores", modern: true,
		query:  "SELECT e.id, (e.amount - c.mean) / c.sd AS score FROM #events e JOIN (SELECT city, avg(amount) AS mean, stddev(amount) AS sd FROM #events GROUP BY city) c USING (city) WHERE e.city NOT ILIKE 'k%'",
		direct: multiStage + "SELECT id, score FROM (SELECT id, city, (amount - AVG(amount) OVER (PARTITION BY city)) / STDDEV_SAMP(amount) OVER (PARTITION BY city) AS score FROM #events) WHERE city <> 'Kyoto'",
	},
	{
		view: "weekly", query: "SELECT date_trunc('week', day) AS week, sum(total) AS total FROM #daily WHERE day >= DATE '2026-02-23' + INTERVAL '1 day' GROUP BY 1",
		direct: `SELECT DATETRUNC('WEEK', "timestamp") AS week, SUM(amount) AS total FROM #events WHERE "day" >= 1 GROUP BY 1`,
	},
	{
		view: "recent", modern: true, plain: true,
		query:  "SELECT city, count(*) AS n FROM #events WHERE ts > mz_now() - INTERVAL '50 years' AND now() - timestamp > INTERVAL '24 hours' AND timestamp < CURRENT_DATE GROUP BY city",
		direct: "SELECT city, COUNT(*) AS n FROM #events GROUP BY city",
	},
}

func TestPostgresSpellings(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	s.tables["events"] = s.newTable(t, tableSpec{name: s.prefix + "events", dimensions: eventColumns, time: "ts LONG 1:SECONDS:EPOCH"})
	s.tables["shops"] = s.newTable(t, tableSpec{name: s.prefix + "shops", dimensions: "id INT, name STRING"})
	s.upload(t, "events", "all", eventRows())
	var shops []object
	for id := range 4 {
		shops = append(shops, object{"id": id, "name": fmt.Sprint("shop ", id), "ts": day0})
	}
	s.upload(t, "shops", "all", shops)
	modern := s.release.AtLeast(1, 2)

	create := func(c postgresCase) string {
		return fmt.Sprintf("CREATE OR REPLACE %s #%s AS %s", sql.ViewKind(c.plain), c.view, c.query)
	}
	var created []postgresCase
	for _, c := range postgresCases {
		if c.modern && !modern {
			continue
		}
		if err := s.try(t, create(c)).Err(); err != nil {
			t.Errorf("%s: %v", c.view, err)
			continue
		}
		t.Cleanup(func() { s.try(t, fmt.Sprintf("DROP %s IF EXISTS #%s", sql.ViewKind(c.plain), c.view)) })
		created = append(created, c)
	}
	for _, c := range created {
		if !c.plain {
			if err := s.try(t, "REFRESH MATERIALIZED VIEW #"+c.view).Err(); err != nil {
				t.Errorf("%s: %v", c.view, err)
				continue
			}
		}
		s.equals(t, "#"+c.view, c.direct)
		wantPhrases(t, string(s.try(t, create(c)).Body), "nothing was changed")
	}

	t.Run("queries on the table are rewritten to them", func(t *testing.T) {
		s.expect(t, rewritten, "%s", s.sql("SELECT city, AVG(qty) FROM #events GROUP BY city ORDER BY city"))
		s.expect(t, rewritten, "%s", s.sql(`SELECT DATETRUNC('DAY', "timestamp") AS d, SUM(amount) FROM #events GROUP BY d ORDER BY d`))
	})
	t.Run("reads by name", func(t *testing.T) {
		want := s.direct(t, `SELECT CAST(SUM(amount) + 0.5 AS LONG) AS total FROM #events WHERE "day" BETWEEN 1 AND 2`).ResultTable.Rows[0][0]
		for _, engine := range []string{"", multiStage}[:map[bool]int{false: 1, true: 2}[modern]] {
			for _, read := range []string{
				"SELECT round(sum(total)) FROM #daily WHERE day BETWEEN '2026-02-24'::date AND DATE '2026-02-24' + INTERVAL '24 hours'",
				"SELECT round(sum(total)) FROM #daily WHERE day::date BETWEEN '2026-02-24' AND '2026-02-25' AND day BETWEEN now() - INTERVAL '50 years' AND now()",
				"SELECT sum(total)::bigint FROM #daily WHERE day + INTERVAL '1' DAY IN (DATE '2026-02-25', DATE '2026-02-26') AND day > now() - INTERVAL '50' YEAR",
			} {
				got := s.run(t, engine+read).ResultTable.Rows[0][0]
				if strings.TrimSuffix(fmt.Sprint(got), ".0") != fmt.Sprint(want) {
					t.Errorf("%s%s gives %v, want %v", engine, read, got, want)
				}
			}
		}
		s.run(t, "EXPLAIN REWRITE SELECT total::int FROM #daily")
		s.refuses(t, "SELECT day + INTERVAL '1 fortnight' FROM #daily", "write numbers and units")
	})
	t.Run("queries on the table mean what they mean to Pinot", func(t *testing.T) {
		for _, query := range []string{
			"SELECT amount::int FROM #events", "SELECT timestamp FROM #events", "SELECT STDDEV(amount) FROM #events",
			"SELECT ts + INTERVAL '1' DAY FROM #events ORDER BY id", `SELECT COUNT(*) FROM #events WHERE ts > DATE '2026-02-24'`,
		} {
			got, want := s.try(t, query), s.ask(t, answers.Query{SQL: s.sql(query)})
			if (got.Err() == nil) != (want.Err() == nil) || fmt.Sprint(got.ResultTable.Rows) != fmt.Sprint(want.ResultTable.Rows) {
				t.Errorf("%s: got %.300s, want %.300s", query, got.Body, want.Body)
			}
		}
	})
	t.Run("what can never be built is refused", func(t *testing.T) {
		const never = "CREATE MATERIALIZED VIEW #never AS "
		s.refuses(t, never+"SELECT id, INTERVAL '1 day' AS span FROM #events", "can only be added to a time")
		s.refuses(t, never+"SELECT id, city::jsonb AS j FROM #events", "no type like JSONB")
		if !modern {
			return
		}
		const joined = " FROM #events e JOIN #shops s ON e.shop = s.id"
		for _, query := range []string{
			"SELECT s.name, EXTRACT(CENTURY FROM e.timestamp) AS c" + joined,
			"SELECT s.name, DATETRUNC('fortnight', e.timestamp) AS d" + joined,
			"SELECT s.name, percentile_cont(0.5) WITHIN GROUP (ORDER BY e.amount) AS median" + joined + " GROUP BY s.name",
			"SELECT id, SUM(amount) OVER (ORDER BY timestamp RANGE INTERVAL '1' DAY PRECEDING) AS total FROM #events",
		} {
			s.refuses(t, never+query, "cannot run the view's query")
		}
		// The first row alone would divide by zero.
		s.run(t, "CREATE MATERIALIZED VIEW #shares AS SELECT s.name, MOD(100, CAST(SUM(e.id) AS INT)) AS rest, 100 / SUM(e.id) AS share"+joined+" GROUP BY s.name")
	})
	t.Run("near misses get a hint", func(t *testing.T) {
		s.refuses(t, "CREATE MATERIALISED VIEW v AS SELECT id FROM #events", "did you mean MATERIALIZED?")
		s.refuses(t, "REFRESH #daily", "write REFRESH MATERIALIZED VIEW #daily")
	})
}

func TestAJoinMayCompareWithMaterializesClock(t *testing.T) {
	t.Parallel()
	if !realPinot(t).release.AtLeast(1, 2) {
		t.Skip("the multi-stage engine of this release has no functions of time")
	}
	s := openShop(t, "products")
	const join = "SELECT a.id, b.name FROM @products a JOIN @products b ON a.id = b.id"
	s.store(t, "#lately", "AS "+join+" WHERE a.ts > mz_now() - INTERVAL '50 years' AND b.id::float < 3")
	s.equals(t, "#lately", multiStage+join+" WHERE b.id < 3")
}
