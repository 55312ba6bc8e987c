package e2e

import (
	"math"
	"strings"
	"testing"

	"decant/internal/verify/answers"
)

func TestBucketWithMoreGroupsThanPinotReturns(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	tb := c.newTable(t, tableSpec{dimensions: "k INT", metrics: "x LONG"})
	const groups = 101_000
	keys := func(from, to int) []object {
		var rows []object
		for k := from; k < to; k++ {
			rows = append(rows, object{"k": k, "x": k % 997, "ts": day0})
		}
		return rows
	}
	tb.upload(t, "big", keys(0, groups))
	d := c.startDecant(t)
	view := d.build(t, "REFRESH MANUAL AS SELECT DATETRUNC('DAY', ts) AS day, k, SUM(x) AS total FROM %s GROUP BY day, k", tb.name)
	check := func(want int64) {
		t.Helper()
		if p := d.describe(t, view).Runtime.Partitions; len(p) != 1 || p[0].Rows != want || p[0].AddedSegmentCount > 0 {
			t.Fatalf("got buckets %+v, want one with %d rows", p, want)
		}
		for _, query := range []string{
			"SELECT COUNT(*), SUM(x) FROM %s WHERE k >= 0",
			"SELECT k, COUNT(*), SUM(x) FROM %s WHERE k > 100400 GROUP BY k LIMIT 5000",
		} {
			d.expect(t, rewritten, "SET materializedView = '%s'; "+query, view, tb.name)
		}
	}
	check(groups)
	tb.upload(t, "added", keys(groups-500, groups+500))
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
	check(groups + 500)
}

func TestNoValueIsAlteredOnItsWayIntoAView(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	values := map[string][]any{
		"s": {strings.Repeat("long", 500), strings.Repeat("long", 499) + "tail", "😀 日本", `it's "so"`, "", "null", " a,b;c\\\n\t ", nil},
		"l": {int64(math.MaxInt64), int64(math.MinInt64 + 1), int64(1<<53 + 1), int64(1 << 53), nil},
		"d": {"Infinity", "-Infinity", math.MaxFloat64, 5e-324, 0.1, nil},
		"f": {0.1, 16777216.0, 3.4e38, 1e-40},
		"b": {"", "00", "ff00", "0102030405", nil},
		"n": {"12345678901234567890.123456789", "-0.000000000000000000001", "7"},
		"w": {day0 + 1, day0 + 123, "1", nil},
		"y": {true, false, nil},
	}
	tb := c.newTable(t, tableSpec{
		dimensions: "s STRING, l LONG, d DOUBLE, f FLOAT, b BYTES, w TIMESTAMP, y BOOLEAN", metrics: "n BIG_DECIMAL, x DOUBLE, zero DOUBLE",
		edit: func(schema, config object) {
			schema["dimensionFieldSpecs"].([]object)[0]["maxLength"] = 10_000
			config["tableIndexConfig"] = object{"nullHandlingEnabled": true}
		},
	})
	rows := func(kinds int, nulls bool) []object {
		var rows []object
		for i := range 3 * kinds {
			row := object{"ts": day0 + int64(i), "x": []any{1.5, "Infinity", 1e300, -2.25}[i%kinds%4], "zero": 0}
			for column, choices := range values {
				if row[column] = choices[i%kinds%len(choices)]; row[column] == nil && !nulls {
					row[column] = choices[0]
				}
			}
			rows = append(rows, row)
		}
		return rows
	}
	tb.upload(t, "first", rows(8, true))
	d := c.startDecant(t)
	keys, aggregates := "s, l, d, f, b, w, y", "COUNT(*) AS c, SUMPRECISION(n) AS digits, SUM(x) AS total, MIN(d) AS lo, MAX(l) AS hi, MIN(zero * -1) AS negated"
	if c.release.AtLeast(1, 0) {
		keys += ", n" // older releases have no BIG_DECIMAL dimensions
	}
	view := d.build(t, "REFRESH MANUAL AS SELECT DATETRUNC('DAY', ts) AS day, %[1]s, %[2]s FROM %[3]s GROUP BY day, %[1]s", keys, aggregates, tb.name)
	check := func() {
		t.Helper()
		d.awaitBucketMap(t, view, "0:VALID")
		d.expect(t, rewritten, "SELECT %[1]s, %[2]s FROM %[3]s GROUP BY %[1]s LIMIT 100", keys, aggregates, tb.name)
		for _, column := range []string{"s", "l", "d", "b", "w", "y"} {
			d.expect(t, rewritten, "SELECT COUNT(*), SUM(x) FROM %s WHERE %s IS NULL", tb.name, column)
		}
		d.expect(t, rewritten, "SELECT COUNT(*), SUM(x) FROM %s WHERE s = 'null' AND s IS NOT NULL", tb.name)
	}
	check()
	// The nulls are now only in the parts that the segment is merged into.
	tb.upload(t, "added", rows(12, false))
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
	check()

	// The sum of both infinities is NaN. Newer releases store a stand-in, which no rewrite may add up.
	clash := rows(8, true)[1]
	clash["x"] = "-Infinity"
	tb.upload(t, "clash", []object{clash})
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
	d.wantSameRows(t, answers.Query{SQL: "SELECT SUM(total) FROM " + view}, "SELECT SUM(x) FROM "+tb.name)
	result := rewritten
	if c.release.AtLeast(1, 0) {
		result = "no_valid_buckets"
	}
	d.expect(t, result, "SELECT s, SUM(x) FROM %s GROUP BY s LIMIT 100", tb.name)
}
