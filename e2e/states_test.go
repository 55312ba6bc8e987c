package e2e

import (
	"fmt"
	"strings"
	"testing"

	"decant/internal/verify/answers"
)

// readsAsDefined compares a view's rows with the broker's for its query.
func (d *decant) readsAsDefined(t *testing.T, view, query string) {
	t.Helper()
	want := d.ask(t, answers.Query{SQL: query + " LIMIT 1000"})
	columns := strings.Join(want.ResultTable.DataSchema.ColumnNames, ", ")
	got := d.query(t, answers.Query{SQL: "SELECT " + columns + " FROM " + view + " LIMIT 1000"})
	if err := answers.Diff(got, want, answers.Tolerance{AnyOrder: true}); err != nil {
		t.Errorf("%s: %v", query, err)
	}
}

func TestAMultiValueKeyAndArraysAreKeptAndReadByName(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	tb := c.newTable(t, tableSpec{dimensions: "k STRING, u STRING, tags STRING[]", metrics: "x INT"})
	rows := func(first int) (rows []object) {
		for i := first; i < first+200; i++ {
			tags := [][]string{{"a"}, {"a", "b"}, {"b", "a", "b"}, {}, {"c", "b"}}[i%5]
			rows = append(rows, object{"ts": day0 + int64(i), "k": fmt.Sprint("k", i%2), "u": fmt.Sprint("u", i*i%97), "tags": tags, "x": i % 13})
		}
		return rows
	}
	tb.upload(t, "first", rows(0))
	d := c.startDecant(t)
	query := "SELECT k, tags, COUNT(*) AS n, SUM(x) AS total, DISTINCTCOUNT(u) AS users, HISTOGRAM(x, 0, 12, 3) AS bins, " +
		"PERCENTILE(x, 90) AS high, LASTWITHTIME(u, ts, 'STRING') AS latest FROM " + tb.name + " GROUP BY k, tags"
	view := d.build(t, "REFRESH MANUAL AS %s", query)
	for _, segment := range []string{"", "added"} {
		if segment != "" {
			tb.upload(t, segment, rows(1000))
			d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
		}
		d.readsAsDefined(t, view, query)
		const measures = "COUNT(*), AVG(x), DISTINCTCOUNT(u), HISTOGRAM(x, 0, 12, 3), MODE(x), LASTWITHTIME(u, ts, 'STRING')"
		d.expect(t, rewritten, "SELECT %s FROM %s", measures, tb.name)
		filtered := measures
		if !c.release.AtLeast(1, 2) { // which may fail on a histogram under a filter
			d.expect(t, "unsupported_query", "SELECT %s FROM %s WHERE tags = 'b'", measures, tb.name)
			filtered = strings.Replace(measures, "HISTOGRAM(x, 0, 12, 3), ", "", 1)
		}
		d.expect(t, rewritten, "SELECT %s FROM %s WHERE tags = 'b'", filtered, tb.name)
		d.expect(t, rewritten, "SELECT tags, %s FROM %s GROUP BY tags", measures, tb.name)
		d.expect(t, rewritten, "SELECT DISTINCTCOUNT(u) FROM %s WHERE tags IN ('a', 'c')", tb.name)
		d.expect(t, "multi_value_column", "SELECT COUNT(*) FROM %s WHERE tags IN ('a', 'b')", tb.name)
		d.expect(t, "result_unsure", "SELECT tags, SUM(x) FROM %s GROUP BY tags HAVING SUM(x) < 0", tb.name) // with no row, Pinot calls it an array
	}

	// What SHOW CREATE gives must make the view again, with its array.
	statement := d.exec(t, "SHOW CREATE MATERIALIZED VIEW %s", view).ResultTable.Rows[0][0]
	d.exec(t, "DROP MATERIALIZED VIEW %s", view)
	d.exec(t, "%s", statement)
}

func TestASetWithMoreValuesThanPinotReturnsAtOnce(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	tb := c.newTable(t, tableSpec{dimensions: "k STRING, u STRING", metrics: "x INT"})
	rows := make([]object, 110_000)
	for i := range rows {
		rows[i] = object{"ts": day0, "k": fmt.Sprint(i%1000 == 0), "u": fmt.Sprint("user", i%105_000)}
	}
	tb.upload(t, "large", rows)
	d := c.startDecant(t)
	query := "SELECT k, DISTINCTCOUNT(u) AS users FROM " + tb.name + " GROUP BY k"
	view := d.build(t, "AS %s", query)
	d.readsAsDefined(t, view, query)
	d.expect(t, rewritten, "SELECT COUNT(DISTINCT u), DISTINCTCOUNTBITMAP(u) FROM %s WHERE k <> ''", tb.name)
	if c.release.AtLeast(1, 2) {
		d.expect(t, rewritten, "SELECT FUNNELCOUNT(STEPS(k = 'false', k = 'true'), CORRELATE_BY(u)) FROM %s", tb.name)
	}
}
