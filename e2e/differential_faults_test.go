package e2e

import (
	"slices"
	"strings"
	"testing"

	"decant/internal/verify/answers"
)

// fixedFaults are queries that once got a wrong answer, or none from a view. One with
// no result may be rewritten or not, by release.
var fixedFaults = []struct {
	name, sql, options, result string
	modern                     bool
}{
	{name: "an alias with a column's name", sql: "SELECT color, AVG(x) AS x FROM @ GROUP BY color ORDER BY color", result: rewritten},
	{name: "that alias and no rows", sql: "SELECT color, SUM(x) AS x FROM @ GROUP BY color HAVING COUNT(*) < 0", result: "result_unsure"},
	{name: "a zone whose rules run through leap years", result: rewritten,
		sql: "SELECT DATETRUNC('day', ts, 'MILLISECONDS', 'Europe/Madrid'), SUM(x) FROM @ GROUP BY 1 ORDER BY 1"},
	{name: "a CASE sum that tests a FLOAT key", sql: "SELECT SUM(CASE WHEN flt >= 1.5 THEN x ELSE 0 END) FROM @", result: rewritten},
	{name: "that alias in WHERE", sql: "SELECT dayOfMonth(ts) AS ts, SUM(x) FROM @ WHERE ts < 1730300000000 GROUP BY 1 ORDER BY 1 LIMIT 99"},
	{name: "HAVING on a value of no type", sql: "SELECT color FROM @ GROUP BY color HAVING CAST(SUM(x) AS DOUBLE) > 9 ORDER BY SUM(x)"},
	{name: "DISTINCT of a number", sql: "SELECT DISTINCT num FROM @ WHERE color = 'red' ORDER BY num", result: rewritten},
	{name: "a filter that the broker knows to be false", sql: "SELECT SUM(x) FROM @ WHERE num = 2.5"},
	{name: "that with a FLOAT", sql: "SELECT SUM(x) FROM @ WHERE flt = 0.1"},
	{name: "that with a DOUBLE", sql: "SELECT SUM(x) FROM @ WHERE dbl = 9007199254740993"},
	{name: "an alias's name in a sorted aggregate", sql: "SELECT num AS x, color, SUM(x / 4) FROM @ GROUP BY x, color ORDER BY SUM(x / 4), x, color LIMIT 99"},
	{name: "a FILTER that is only sorted on", sql: "SELECT num, COUNT(*) FROM @ GROUP BY num ORDER BY SUM(x) FILTER (WHERE num > 4), num"},
	{name: "a FILTER that is only tested", sql: "SELECT num, COUNT(*) FROM @ GROUP BY num HAVING SUM(x) FILTER (WHERE num > 4) > 0 ORDER BY num"},
	{name: "sorting on the numbers in a CASE", sql: "SELECT num, COUNT(*) FROM @ GROUP BY num ORDER BY CASE WHEN MAX(num) > 3 THEN 10 ELSE 9 END, num"},
	{name: "a rounded sum of no rows", sql: "SELECT SUM(x), SUMPRECISION(cost, 12, 1) FILTER (WHERE num > 99) FROM @", result: rewritten, modern: true},
	{name: "a FILTER under a NOT", sql: "SELECT color, SUM(x) FILTER (WHERE num <= 6) FROM @ WHERE NOT (LOWER(color) = 'red' OR num > 2) GROUP BY 1"},
	{name: "a FILTER under NOT LIKE", sql: "SELECT color, SUM(x) FILTER (WHERE num <= 6), COUNT(*) FROM @ WHERE color NOT LIKE '%r%' GROUP BY 1"},
	{name: "a FILTER under NOT BETWEEN", sql: "SELECT COUNT(*) FILTER (WHERE dbl > 0), COUNT(*) FROM @ WHERE num NOT BETWEEN 1 AND 2"},
	{name: "sorting by two computed keys",
		sql: "SELECT year(ts) AS y, ABS(num) AS a, SUM(x) FROM @ GROUP BY y, a ORDER BY y, a DESC LIMIT 10000", result: rewritten},
	{name: "a column inside an OR and in a FILTER", options: multiStageOption, modern: true,
		sql: "SELECT COUNT(*) FILTER (WHERE color <> 'red'), SUM(x) FROM @ WHERE num > 4 OR color <> 'red'"},
	{name: "a FLOAT in a FILTER", sql: "SELECT SUM(x) FILTER (WHERE flt <> 0.1), COUNT(*) FILTER (WHERE flt < 0.1) FROM @"},
	{name: "a cast of an aggregate to BIGINT", sql: "SELECT color, CAST(SUM(x) AS BIGINT) FROM @ GROUP BY color ORDER BY color"},
	{name: "an alias's name in an output that is sorted by position",
		sql: "SELECT num AS color, SUM(CASE WHEN color < 'none' THEN 0 ELSE x END) FROM @ GROUP BY num ORDER BY 2, 1"},
	{name: "a filter that the planner knows to be false", options: multiStageOption, modern: true, result: rewritten,
		sql: "SELECT SUM(x) FROM @ WHERE color IN ('red', 'green') AND color = 'grey'"},
	{name: "that with a constant", options: multiStageOption, modern: true, sql: "SELECT MAX(num) FROM @ WHERE num = 1 AND 1 = 0"},
	{name: "that with an empty range", options: multiStageOption, modern: true, sql: "SELECT MAX(num) FROM @ WHERE num BETWEEN 5 AND 3"},
	{name: "that with a column on both sides", options: multiStageOption, modern: true, sql: "SELECT MAX(num) FROM @ WHERE num < num"},
	{name: "that with a pattern", options: multiStageOption, modern: true, sql: "SELECT MAX(num) FROM @ WHERE color NOT LIKE '%'"},
	{name: "that with a BOOLEAN", options: multiStageOption, modern: true, sql: "SELECT MAX(num) FROM @ WHERE flag NOT IN (true, false)"},
	{name: "NULLIF in a FILTER", options: multiStageOption, modern: true, sql: "SELECT SUM(x) FILTER (WHERE NULLIF(num, 1) < 5), COUNT(*) FROM @"},
	{name: "a distinct count of a literal", sql: "SELECT COUNT(DISTINCT 1), SUM(x) FROM @"},
	{name: "a number cast to BOOLEAN", sql: "SELECT CAST(num AS BOOLEAN), SUM(x) FROM @ GROUP BY 1"},
	{name: "a sum of text", sql: "SELECT SUM(CAST(num AS VARCHAR)), SUM(x) FROM @"},
	{name: "a mean whose sum is no LONG", options: multiStageOption, modern: true, sql: "SELECT AVG(num * 3000000000) FROM @"},
	{name: "distinct zeros of both signs", options: multiStageOption, modern: true, sql: "SELECT COUNT(DISTINCT num * 0), SUM(x) FROM @"},
	{name: "a fraction in a FILTER on whole numbers", sql: "SELECT AVG(x), SUM(x) FILTER (WHERE num != 2.5) FROM @"},
	{name: "a midnight that comes twice", result: rewritten,
		sql: "SELECT DATETRUNC('day', ts, 'MILLISECONDS', 'America/Havana'), SUM(x) FROM @ GROUP BY 1 ORDER BY 1 LIMIT 99"},
	{name: "a parsed bound that is cut to the second", options: multiStageOption, result: rewritten, modern: true,
		sql: "SELECT SUM(x) FROM @ WHERE ts > fromDateTime('2024-10-27 23:59:59.999', 'yyyy-MM-dd HH:mm:ss.SSS')"},
	{name: "a NOT over computed terms",
		sql: "SELECT SUM(x) FROM @ WHERE NOT (ABS(num) <= 2 AND (num % 2 = 0 OR color LIKE 'gr%')) AND ts >= 1730073600000"},
	{name: "a quotient of the time in a filter", options: multiStageOption, modern: true, sql: "SELECT SUM(x) FROM @ WHERE ts / 86400000 = 20024"},
	{name: "that in a key", options: multiStageOption, modern: true, sql: "SELECT ts / 86400000 * 86400000, SUM(x) FROM @ GROUP BY 1"},
	{name: "that in HAVING", options: multiStageOption, modern: true, sql: "SELECT num / 2, SUM(x) FROM @ GROUP BY num / 2 HAVING num / 2 = 1"},
	{name: "a week in HAVING", options: multiStageOption, modern: true,
		sql: "SELECT DATETRUNC('week', ts), SUM(x) FROM @ GROUP BY DATETRUNC('week', ts) HAVING DATETRUNC('week', ts) = 1730073600000"},
	{name: "no groups, in segments that are skipped", result: rewritten, sql: "SELECT num AS n, SUM(x) FROM @ WHERE color = 'zzz' GROUP BY num"},
	{name: "no groups, in segments that are read", result: rewritten, sql: "SELECT num AS n, SUM(x) FROM @ WHERE color = 'grin' GROUP BY num"},
	{name: "a quoted number in HAVING", sql: "SELECT color FROM @ GROUP BY color HAVING SUM(x) > '9'", options: multiStageOption, result: rewritten, modern: true},
	{name: "a theta sketch that the broker finishes", options: "serverReturnFinalResult=false", result: rewritten,
		sql: "SELECT DATETRUNC('hour', ts), DISTINCTCOUNTTHETASKETCH(visitor) FROM @ WHERE ts > 1729950000001 GROUP BY 1 ORDER BY 1 LIMIT 1000"},
}

func TestFixedFaults(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	w, d := newWorld(t, c, 1, 0), c.startDecant(t)
	w.load(t)
	d.build(t, `PROPERTIES ('bucketTimePeriod' = '30d') AS SELECT DATETRUNC('hour', ts) AS hr, color, num, flt, dbl, flag,
		SUM(x) AS total, SUMPRECISION(cost) AS spent, DISTINCTCOUNTTHETASKETCH(visitor) AS visitors FROM %s GROUP BY 1, 2, 3, 4, 5, 6`, w.name)
	d.build(t, `PROPERTIES ('bucketTimePeriod' = '30d') AS SELECT DATETRUNC('day', ts, 'MILLISECONDS', 'America/Havana', 'MILLISECONDS') AS havana,
		SUM(x) AS total FROM %s GROUP BY 1`, w.name)
	for _, fault := range fixedFaults {
		t.Run(fault.name, func(t *testing.T) {
			if fault.modern {
				c.needs(t, 1, 2, "a usable multi-stage engine and null handling")
			}
			query := answers.Query{SQL: strings.ReplaceAll(fault.sql, "@", w.name), Options: fault.options}
			if _, err := d.outcome(t, query, fault.result); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestEmptyBytesAreAKey(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	tb, d := c.newTable(t, tableSpec{dimensions: "raw BYTES", metrics: "x LONG"}), c.startDecant(t)
	tb.upload(t, "rows", slices.Repeat([]object{{"raw": "", "x": 1, "ts": day0}, {"raw": "01", "x": 2, "ts": day0 + day}}, 10))
	d.build(t, "AS SELECT DATETRUNC('DAY', ts) AS d, raw, SUM(x) AS total FROM %s GROUP BY d, raw", tb.name)
	d.expect(t, rewritten, "SELECT SUM(x) FROM %s", tb.name)
	d.expect(t, "", "SELECT raw, SUM(x) FROM %s GROUP BY raw ORDER BY SUM(x)", tb.name)
}

func TestAnOffsetInUnsortedRowsIsIgnored(t *testing.T) {
	t.Parallel()
	r := newTrial(t, realPinot(t).newTable(t, tableSpec{metrics: "x LONG"}))
	r.table.upload(t, "rows", slices.Concat(slices.Repeat([]object{{"x": 9, "ts": day0}}, 5), slices.Repeat([]object{{"x": 1, "ts": day0}}, 20)))
	r.view("AS SELECT ts, x FROM $t WHERE x > 5")
	r.gives(rewritten, "SELECT x FROM $t WHERE x > 5 LIMIT 100 OFFSET 2")
	r.gives(rewritten, "SELECT x FROM $t WHERE x > 5 ORDER BY x LIMIT 100 OFFSET 2")
}
