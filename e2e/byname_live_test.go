package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"decant/internal/verify/answers"
)

// A view on a stream is compared with a table that holds the rows which the broker gives for its definition.
func TestAViewReadByNameHasEveryRow(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	s, d := c.newStream(t, streamSpec{segmentRows: 1000}), c.startDecant(t)
	s.feed(t, streamRows(0, 2500, day0)...)
	s.awaitSealed(t, 2)
	definition := "SELECT DATETRUNC('HOUR', ts) AS h, kind, COUNT(*) AS n, SUM(amount) AS total, MAX(amount) AS top, " +
		"SUM(amount) / COUNT(*) AS mean FROM " + s.name + " GROUP BY h, kind"
	view := d.build(t, "AS %s", definition)
	s.feed(t, streamRow(2500, day0+hour), streamRow(2501, day0+9*day)) // a late row, and one where there is no bucket

	var rows []object
	defined := c.ask(t, answers.Query{SQL: definition + " LIMIT 1000"}).ResultTable
	for _, row := range defined.Rows {
		rows = append(rows, object{"h": row[0], "kind": row[1], "n": row[2], "total": row[3], "top": row[4], "mean": row[5]})
	}
	twin := c.newTable(t, tableSpec{dimensions: "kind STRING", metrics: "n LONG, total DOUBLE, top DOUBLE, mean DOUBLE", time: "h TIMESTAMP 1:MILLISECONDS:TIMESTAMP"})
	twin.upload(t, "all", rows)

	same := func(t *testing.T, planned bool, options, query string) {
		t.Helper()
		got := d.query(t, answers.Query{SQL: strings.ReplaceAll(query, "@", view), Options: options})
		want := c.ask(t, answers.Query{SQL: strings.ReplaceAll(query, "@", twin.name), Options: options})
		must(t, want.Err())
		if err := answers.Diff(got, want, answers.Tolerance{}); err != nil {
			t.Errorf("%s\n%v", query, err)
		}
		if strings.Contains(string(got.Body), `"ranges"`) != planned || got.Result() != "VIEW_READ; view="+view {
			explained := d.query(t, answers.Query{SQL: "EXPLAIN ANALYZE REWRITE " + strings.ReplaceAll(query, "@", view), Options: options})
			t.Errorf("%s\nshould be planned: %t; got %s: %.600s", query, planned, got.Result(), explained.Body)
		}
	}
	throughPlanner := []string{
		"SELECT SUM(n) FROM @",
		"SELECT SUM(n), MAX(top) FROM @ WHERE kind = 'none'",
		"SELECT kind, SUM(n) AS events, SUM(total) / SUM(n) AS per, MAX(top) FROM @ GROUP BY kind ORDER BY kind",
		"SELECT h, kind, n, total FROM @ WHERE n > 20 OR total < 1000 ORDER BY h, kind LIMIT 100",
		"SELECT h, n FROM @ WHERE kind = 'k1' AND h >= '2026-02-24 15:00:00' ORDER BY h DESC LIMIT 5",
		"SELECT h, n FROM @ WHERE n + 1 > 100",
		"SELECT kind FROM @ ORDER BY h DESC, kind LIMIT 5",
	}
	for _, query := range throughPlanner {
		same(t, true, "", query)
	}
	same(t, true, "", "SELECT * FROM @ ORDER BY h, kind LIMIT 1000")
	if c.release.AtLeast(1, 2) {
		same(t, true, "", "SELECT h, n FROM @ WHERE n > 99") // 0.11 calls each column a STRING when it prunes every segment
		for _, query := range throughPlanner {
			same(t, true, multiStageOption, query)
		}
	}

	// These need the view's groups to be finished first, so Pinot runs them on stored rows.
	for i, query := range []string{
		"SELECT COUNT(*), AVG(n), MIN(total) FROM @",
		"SELECT n, COUNT(*) FROM @ GROUP BY n ORDER BY n",
		"SELECT kind, SUM(total) FROM @ WHERE n < 20 GROUP BY kind ORDER BY kind",
	} {
		t.Run(fmt.Sprint("stored ", i), func(t *testing.T) { same(t, false, "", query) })
	}
}

func TestAPlainViewIsWrittenOutBeforeMatching(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	c.needs(t, 1, 2, "a usable multi-stage engine")
	shop, d := c.newShop(t, "", 2), c.startDecant(t)
	stored := d.build(t, "AS SELECT DATETRUNC('DAY', ts) AS d, city, SUM(amount) AS total FROM %s GROUP BY d, city", shop.name)
	plain := unique("plain")
	d.exec(t, "CREATE VIEW %s (place, paid) AS SELECT city, amount FROM %s WHERE city <> 'Lima'", plain, shop.name)
	t.Cleanup(func() { d.exec(t, "DROP VIEW %s", plain) })

	const query = "SELECT place, SUM(%s) FROM %s GROUP BY place ORDER BY place"
	inline := fmt.Sprintf("(SELECT city AS place, amount AS paid FROM %s WHERE city <> 'Lima') AS %s", shop.name, plain)
	for measure, result := range map[string]string{"paid": "_REWRITE; view=" + stored, "paid * paid": "VIEW_READ; view=" + plain} {
		got := d.query(t, answers.Query{SQL: fmt.Sprintf(query, measure, plain)})
		want := c.ask(t, answers.Query{SQL: fmt.Sprintf(query, measure, inline), Options: multiStageOption})
		must(t, want.Err())
		if err := answers.Diff(got, want, answers.Tolerance{}); err != nil || !strings.HasSuffix(got.Result(), result) {
			t.Errorf("SUM(%s): got %s, want %s: %v", measure, got.Result(), result, err)
		}
	}
}

func TestExplainAnalyzeRunsThePlanAndItsGuards(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, d := c.newShop(t, "", 2), c.startDecant(t)
	view := d.build(t, "AS SELECT DATETRUNC('DAY', ts) AS d, city, SUM(amount) AS total FROM %s GROUP BY d, city", shop.name)
	line := func(steps [][]any, kind string) []any {
		if i := slices.IndexFunc(steps, func(step []any) bool { return step[0] == kind }); i >= 0 {
			return steps[i]
		}
		t.Fatalf("no %s in %v", kind, steps)
		return nil
	}

	byCity := fmt.Sprintf("SELECT city, SUM(amount) FROM %s GROUP BY city", shop.name)
	want := fmt.Sprint(len(c.ask(t, answers.Query{SQL: byCity}).ResultTable.Rows))
	steps := d.exec(t, "EXPLAIN ANALYZE REWRITE %s", byCity).ResultTable.Rows
	for _, kind := range []string{"finish", "merge"} {
		if step := line(steps, kind); step[3] != want || !strings.HasSuffix(step[4].(string), " ms") {
			t.Errorf("got %v, want %s rows and a time", step, want)
		}
	}

	stored := "SELECT COUNT(*) FROM " + view
	line(d.exec(t, "EXPLAIN REWRITE %s", stored).ResultTable.Rows, "guard")
	if step := line(d.exec(t, "EXPLAIN ANALYZE REWRITE %s", stored).ResultTable.Rows, "delegate"); step[3] != "1" {
		t.Errorf("got %v, want one row", step)
	}

	// Pinot's types for no groups depend on how an output is named, which shows only once HAVING has run.
	none := fmt.Sprintf("SELECT city, SUM(amount) AS amount FROM %s GROUP BY city HAVING COUNT(*) < 0", shop.name)
	d.expect(t, "result_unsure", "%s", none)
	if planned := fmt.Sprint(d.exec(t, "EXPLAIN REWRITE %s", none).ResultTable.Rows); !strings.Contains(planned, "[guard result it has no value") {
		t.Errorf("the plan does not show its guard: %s", planned)
	}
	if first := d.exec(t, "EXPLAIN ANALYZE REWRITE %s", none).ResultTable.Rows[0]; first[0] != "FORWARD" || first[1] != "result_unsure" {
		t.Errorf("got %v, want the reason that the query is forwarded with", first)
	}
}
