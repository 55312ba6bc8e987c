package e2e

import (
	"testing"

	"decant/internal/verify/answers"
)

// Pinot 0.11 gets each of these queries wrong, or fails on it, where a view would give the right answer.
func TestWhatAnOldReleaseMisreadsIsAnsweredAsItDoes(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	const cairoMidnight = 1729803600000 // the last in summer time of 2024, which Egypt did not have in 2019
	table := c.newTable(t, tableSpec{dimensions: "num INT, bin BYTES, x INT", edit: func(_, config object) {
		config["tableIndexConfig"] = object{"noDictionaryColumns": []string{"num"}, "rangeIndexColumns": []string{"num"}, "bloomFilterColumns": []string{"bin"}}
	}})
	var mixed, alike []object
	for i := range int64(4800) {
		mixed = append(mixed, object{"num": i%3 - 1, "bin": []string{"00", "ff", "", "0a00", "7f80"}[i%5], "x": i % 2, "ts": cairoMidnight + (i%48-24)*hour})
	}
	for i := range 8 { // a larger segment is not skipped
		alike = append(alike, object{"num": 1 + i%2, "bin": "00", "x": 2 * (i % 2), "ts": cairoMidnight})
	}
	table.push(t, "mixed", mixed)
	table.push(t, "alike", alike)
	d := c.startDecant(t)
	eventually(t, func() error {
		return unless(firstCount(c.ask(t, answers.Query{SQL: "SELECT COUNT(*) FROM " + table.name})) == 4808, "the rows are not loaded")
	})
	d.build(t, "AS SELECT DATETRUNC('HOUR', ts) AS hr, num, bin, x, COUNT(*) AS n, SUM(x) AS total, HISTOGRAM(x, 0, 4, 2) AS bins FROM %s GROUP BY hr, num, bin, x", table.name)

	d.settle(t, rewritten, "SELECT SUM(x) FROM %s WHERE x > 0 AND DATETRUNC('day', ts, 'MILLISECONDS', 'Europe/Athens') >= %d", table.name, cairoMidnight)
	for _, query := range []string{
		"SELECT COUNT(*) FILTER (WHERE num <= 0), SUM(x) FROM " + table.name,
		"SELECT COUNT(*), SUM(x) FROM " + table.name + " WHERE bin = '00'",
		"SELECT HISTOGRAM(x, 0, 4, 2) FROM " + table.name + " WHERE x + 1 = 2",
		"SELECT COUNT(*), SUM(x) FROM " + table.name + " WHERE DATETRUNC('day', ts, 'MILLISECONDS', 'Africa/Cairo') > 1729803600000",
	} {
		asked := answers.Query{SQL: query}
		got, want := d.query(t, asked), c.ask(t, asked)
		if (got.Err() == nil) != (want.Err() == nil) || want.Err() == nil && rowLines(got)[0] != rowLines(want)[0] {
			t.Errorf("%s gives %s, want %s", query, got.Body, want.Body)
		}
		if c.release.AtLeast(1, 5) && !got.Rewritten() {
			t.Errorf("%s was forwarded: %s", query, got.Result())
		}
	}
}
