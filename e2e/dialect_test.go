package e2e

import (
	"fmt"
	"strings"
	"testing"

	"decant/internal/verify/answers"
)

// Whatever Pinot runs on a table runs on a view of the same rows, with the same names and types.
func TestPinotsDialectOnAView(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, d := c.newShop(t, "", 2), c.startDecant(t)
	stored := d.build(t, "AS SELECT ts + 0 AS t, city, amount FROM %s", shop.name)
	sameOn := func(t *testing.T, view, options, query string) {
		t.Helper()
		// On the view, $ is the column that holds ts.
		onView := strings.NewReplacer("@", view, "$", "CAST(t AS LONG)").Replace(query)
		onTable := strings.NewReplacer("@", shop.name, "$", "CAST(ts AS LONG)").Replace(query)
		got := d.query(t, answers.Query{SQL: onView, Options: options})
		want := d.ask(t, answers.Query{SQL: onTable, Options: options})
		switch {
		case want.Err() != nil || len(want.ResultTable.Rows) == 0:
			t.Errorf("%s\nthe broker gives no rows: %v", onTable, want.Err())
		case got.Err() != nil:
			t.Errorf("%s\n%v", onView, got.Err())
		case fmt.Sprint(got.ResultTable) != fmt.Sprint(want.ResultTable):
			t.Errorf("%s\ngot  %v\nwant %v", onView, got.ResultTable, want.ResultTable)
		}
	}

	t.Run("single-stage", func(t *testing.T) {
		const hours = "'1:MILLISECONDS:EPOCH', '%d', '%d', '12:HOURS'"
		gapfill := "GAPFILL(half, " + fmt.Sprintf(hours, day0, day0+3*day) + ", FILL(total, 'FILL_PREVIOUS_VALUE'), TIMESERIESON(city))"
		const halves = "SELECT DATETIMECONVERT($, '1:MILLISECONDS:EPOCH', '1:MILLISECONDS:EPOCH', '12:HOURS') AS half, city, SUM(amount) AS total " +
			"FROM @ WHERE city = 'Lima' GROUP BY half, city ORDER BY half LIMIT 100"
		for _, query := range []string{
			"SELECT " + gapfill + " AS half, city, total FROM (" + halves + ") LIMIT 100",
			"SELECT MAX(TIMESTAMPADD(DAY, 1, $)) AS later FROM @",
			"SELECT city, COUNT(ALL amount) days FROM @ GROUP BY city ORDER BY city OFFSET 1 ROWS FETCH NEXT 2 ROWS ONLY // two",
			`SELECT "upper"(city), "max"(amount) FROM @ GROUP BY 1 ORDER BY 1`,
		} {
			sameOn(t, stored, "", query)
		}
		explained := d.exec(t, "EXPLAIN PLAN FOR SELECT city FROM %s", stored)
		if !strings.Contains(string(explained.Body), "BROKER_REDUCE") {
			t.Errorf("EXPLAIN PLAN gives no plan: %s", explained.Body)
		}
	})

	t.Run("multi-stage", func(t *testing.T) {
		c.needs(t, 1, 4, "ASOF joins and window frames")
		plain := unique("plain")
		d.exec(t, "CREATE VIEW %s (t, city, amount) AS SELECT ts, city, amount FROM %s -- all of it", plain, shop.name)
		t.Cleanup(func() { d.exec(t, "DROP VIEW %s", plain) })
		for _, query := range []string{
			"SELECT /*+ aggOptions(is_skip_leaf_stage_group_by='true') */ city, COUNT(*), MAX(TIMESTAMPADD(DAY, 1, CAST($ AS TIMESTAMP))) FROM @ GROUP BY 1 ORDER BY 1",
			"SELECT city, n, SUM(n) OVER (ORDER BY city ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM (SELECT city, COUNT(*) n FROM @ GROUP BY city) ORDER BY 1",
			"WITH w (city, t) AS (SELECT DISTINCT city, $ FROM @) SELECT COUNT(*), SUM(a.t - b.t) FROM w a LEFT ASOF JOIN w b MATCH_CONDITION (a.t > b.t) ON a.city = b.city",
			"SELECT city FROM @ EXCEPT SELECT city FROM @ WHERE city > 'L' INTERSECT SELECT city FROM @ UNION ALL SELECT 'Nowhere' ORDER BY 1",
			"SELECT n, (SELECT COUNT(*) FROM @) FROM (VALUES (3), (99)) v (n) WHERE n IN (SELECT amount FROM @)",
			"SELECT TRIM(LEADING 'L' FROM city), SUBSTRING(city FROM 2 FOR 2), COUNT(*) FILTER (WHERE amount > 3 IS NOT TRUE) FROM @ GROUP BY city ORDER BY city",
			"SELECT * FROM (SELECT city FROM @) PIVOT (COUNT(*) FOR city IN ('Lima' AS lima, 'Nowhere' AS nowhere))",
		} {
			sameOn(t, stored, multiStageOption, query)
			sameOn(t, plain, multiStageOption, query)
		}
	})
}
