package e2e

import (
	"fmt"
	"strings"
	"testing"

	"decant/internal/verify/answers"
)

// serverFinalOff keeps a lone server's nulls from arriving as zeros.
const serverFinalOff = ";serverReturnFinalResult=false"

func storeNulls(_, config object) { config["tableIndexConfig"] = object{"nullHandlingEnabled": true} }

// wantDefinition fails unless a query on a view has the names, types and rows of a query on the broker.
func (d *decant) wantDefinition(t testing.TB, options, onView, onBase string) {
	t.Helper()
	got := d.query(t, answers.Query{SQL: onView, Options: options})
	if strings.Contains(options, nullsOption) {
		options += serverFinalOff
	}
	want := d.ask(t, answers.Query{SQL: onBase, Options: options})
	must(t, want.Err())
	if err := answers.Diff(got, want, answers.Tolerance{AnyOrder: !strings.Contains(onView, "ORDER BY")}); err != nil {
		t.Errorf("%s (%s): %v", onView, options, err)
	}
}

// wantRefusal fails unless a query to Decant gets an error with all the pieces.
func (d *decant) wantRefusal(t testing.TB, query answers.Query, pieces ...string) {
	t.Helper()
	reply := d.query(t, query)
	if !holdsAll(fmt.Sprint(reply.Err()), pieces) {
		t.Errorf("%s (%s): got %.600s, want an error with %q", query.SQL, query.Options, reply.Body, pieces)
	}
}

// twinRows has, in each key, a null, the value that a null reads as, and another value.
func twinRows(copies int) []object {
	var rows []object
	for column, values := range map[string][]any{
		"k": {nil, "null", "a"}, "i": {nil, -1 << 31, 7}, "y": {nil, false, true}, "w": {nil, "0", "1000"}, "m": {nil, 0, 2.5},
	} {
		for n, value := range values {
			for u := range copies {
				row := object{"ts": day0, "k": "b", "i": 1, "y": true, "w": "5", "m": 1, "x": 1 + n*n + u, "u": 2*n + u}
				row[column] = value
				rows = append(rows, row)
			}
		}
	}
	return append(rows, object{"ts": day0, "x": 1, "u": 1}, object{"ts": day0, "k": "null", "y": false, "x": 50, "u": 2})
}

var twinSpec = tableSpec{dimensions: "k STRING, i INT, y BOOLEAN, w TIMESTAMP, u INT", metrics: "m DOUBLE, x LONG", edit: storeNulls}

const twinDefinition = "SELECT k, i, y, w, m, COUNT(*) AS n, AVG(x) AS mean, MAX(x) AS most, DISTINCTCOUNTHLL(u) AS users " +
	"FROM %s GROUP BY DATETRUNC('DAY', ts), k, i, y, w, m"

func TestANullKeyAndItsDefaultAreOneGroupByName(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	tb, o := c.newTable(t, twinSpec), newOutlets(t)
	tb.upload(t, "first", twinRows(3))
	d := c.startDecant(t, withMemory, o.allow)
	definition := fmt.Sprintf(twinDefinition, tb.name)
	view := d.build(t, "REFRESH MANUAL AS %s", definition)
	d.exec(t, "%s", o.toFolder("files", view))
	read, whole := "SELECT k, i, y, w, m, n, mean, most, users FROM "+view+" LIMIT 99", definition+" LIMIT 99"

	check := func() {
		t.Helper()
		d.wantDefinition(t, "", read, whole)
		if c.release.AtLeast(1, 2) {
			d.wantDefinition(t, nullsOption, read, whole)
			d.wantDefinition(t, multiStageOption, "SELECT k, i, n FROM "+view, "SELECT k, i, COUNT(*) AS n FROM "+tb.name+" GROUP BY k, i, y, w, m")
		}
		for _, where := range []string{"i <> 5", "k IS NULL", "k = 'null' AND k IS NOT NULL", "y IS NULL AND m IS NULL"} {
			d.expect(t, rewritten, "SET materializedView = '%s'; SELECT k, COUNT(*), AVG(x), DISTINCTCOUNTHLL(u) FROM %s WHERE %s GROUP BY k", view, tb.name, where)
		}
	}
	check()
	tb.upload(t, "added", twinRows(2))
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
	check()

	above := d.build(t, "AS SELECT k, i, y, w, m, n, mean, most, users FROM %s", view)
	d.wantDefinition(t, "", strings.Replace(read, view, above, 1), whole)
	eventually(t, func() error {
		d.awaitSinks(t, "files")
		got, want := len(o.readFolders(t, d, "files")[0].Rows), len(c.ask(t, answers.Query{SQL: whole}).ResultTable.Rows)
		return unless(got == want, "the sink has %d rows, want %d", got, want)
	})
}

func TestAViewThatLacksRowsOfOddTimesIsRefusedByName(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	tb := c.newTable(t, tableSpec{dimensions: "paid TIMESTAMP", metrics: "x LONG"})
	tb.upload(t, "rows", []object{{"ts": day0, "paid": day0, "x": 1}, {"ts": day0, "x": 2}})
	d := c.startDecant(t)
	definition := "SELECT SUM(x) AS total FROM " + tb.name + " %s GROUP BY DATETRUNC('DAY', paid)"

	view := d.build(t, "AS "+definition, "")
	// A plan reads such rows from the table, but this count needs the stored rows.
	d.wantDefinition(t, "", "SELECT total FROM "+view, fmt.Sprintf(definition, ""))
	d.wantRefusal(t, answers.Query{SQL: "SELECT COUNT(*) FROM " + view}, view, "lacks 1 rows", "paid", "WHERE")
	view = d.build(t, "AS "+definition, "WHERE paid > 0")
	d.wantDefinition(t, "", "SELECT total FROM "+view, fmt.Sprintf(definition, "WHERE paid > 0"))
}

func TestAReadByNameHeedsNullHandling(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	c.needs(t, 1, 2, "null handling")
	tb := c.newTable(t, twinSpec)
	tb.upload(t, "rows", twinRows(2))
	d := c.startDecant(t)
	const on = "PROPERTIES ('nullHandlingEnabled' = 'true') "
	const off = "enableNullHandling=false"
	byKey := "SELECT k, SUM(x) AS total FROM " + tb.name + " GROUP BY k"
	ofNulls := "SELECT u, AVG(m) AS mean FROM " + tb.name + " GROUP BY u"
	noNulls := "SELECT u, SUM(x) AS total FROM " + tb.name + " GROUP BY u"
	filtered := "SELECT u, AVG(x) FILTER (WHERE x > 40) AS mean FROM " + tb.name + " GROUP BY u"

	// A query that does not say is read as the view was built.
	view := d.build(t, on+"AS %s", byKey)
	got, want := d.query(t, answers.Query{SQL: "SELECT k, total FROM " + view}), c.ask(t, answers.Query{SQL: byKey, Options: nullsOption + serverFinalOff})
	if err := answers.Diff(got, want, answers.Tolerance{AnyOrder: true}); err != nil {
		t.Error(err)
	}
	d.wantRefusal(t, answers.Query{SQL: "SELECT * FROM " + view, Options: off}, view, "column k", "enableNullHandling")

	d.wantDefinition(t, off, "SELECT u, total FROM "+d.build(t, on+"AS %s", noNulls), noNulls)
	for definition, cause := range map[string]string{ofNulls: "column m", ofNulls + " HAVING SEGMENTPARTITIONEDDISTINCTCOUNT(u) > 0": "column m", filtered: "FILTER"} {
		view := d.build(t, "AS %s", definition)
		d.wantDefinition(t, off, "SELECT u, mean FROM "+view, definition)
		d.wantRefusal(t, answers.Query{SQL: "SELECT * FROM " + view, Options: nullsOption}, view, cause, "nullHandlingEnabled")
	}
}

// ratioRows has groups whose SUM(a)/SUM(b) is NaN, infinite either way, negative and ordinary.
func ratioRows(copies int) []object {
	var rows []object
	for range copies {
		for k, ab := range map[string][2]float64{"nan": {0, 0}, "up": {1, 0}, "down": {-1, 0}, "minus": {-1, 2}, "plain": {3, 2}} {
			rows = append(rows, object{"ts": day0, "k": k, "a": ab[0], "b": ab[1], "n": "1.25"}, object{"ts": day0, "k": k, "a": ab[0], "b": ab[1], "n": "0.25"})
		}
	}
	return rows
}

func TestValuesThatIngestionAltersAreReadBackByName(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	tb, o := c.newTable(t, tableSpec{dimensions: "k STRING", metrics: "a DOUBLE, b DOUBLE, n BIG_DECIMAL", edit: storeNulls}), newOutlets(t)
	tb.upload(t, "first", ratioRows(2))
	d := c.startDecant(t, withMemory, o.allow)
	fill := strings.NewReplacer("#", tb.name).Replace

	type definition struct {
		clauses, columns, query, options string
		needsRecent                      bool
		view                             string
	}
	const ratio = "SELECT k, SUM(a) / SUM(b) AS r FROM # GROUP BY k"
	definitions := []*definition{
		{columns: "k, r", query: ratio},
		{columns: "k, r", query: ratio + " HAVING SEGMENTPARTITIONEDDISTINCTCOUNT(k) > 0"},
		{columns: "k, r", query: ratio + " HAVING SUM(a) / SUM(b) > 0"}, // which a build leaves to Pinot for NaN
		{columns: "k, r, s", query: "SELECT k, ABS(SUM(a) / SUM(b)) AS r, SQRT(SUM(a)) AS s FROM # GROUP BY k"},
		{columns: "k, r, s", query: "SELECT k, SUM(a / b) AS r, AVG(a / b) AS s FROM # GROUP BY k"},
		{columns: "r, s, n", query: "SELECT a / b AS r, CEIL(a / 4) AS s, COUNT(*) AS n FROM # GROUP BY r, s"},
		{columns: "k, r", query: "SELECT k, VAR_POP(a / b) AS r FROM # GROUP BY k", needsRecent: true},
		{columns: "r, n", query: "SELECT concat(k, 'x', chr(0)) AS r, COUNT(*) AS n FROM # GROUP BY r", needsRecent: true},
		{
			clauses: "PROPERTIES ('nullHandlingEnabled' = 'true')", columns: "k, r", options: nullsOption, needsRecent: true,
			query: "SELECT k, SUM(a) FILTER (WHERE k <> 'plain') / SUM(b) AS r FROM # GROUP BY k",
		},
		{
			columns: "k, r, f, n", options: multiStageOption, needsRecent: true,
			query: "SELECT k, a / b AS r, CAST(a / b AS FLOAT) AS f, n FROM (SELECT k, SUM(a) AS a, SUM(b) AS b, SUM(n) AS n FROM # GROUP BY k)",
		},
	}
	check := func() {
		t.Helper()
		for _, test := range definitions {
			if test.needsRecent && !c.release.AtLeast(1, 2) {
				continue
			}
			if test.view == "" {
				test.view = unique("v")
				d.exec(t, "CREATE MATERIALIZED VIEW %s REFRESH MANUAL %s AS %s", test.view, test.clauses, fill(test.query))
			}
			if err := d.query(t, answers.Query{SQL: "REFRESH MATERIALIZED VIEW " + test.view}).Err(); err != nil {
				t.Errorf("%s: %v", test.query, err)
				continue
			}
			d.wantDefinition(t, test.options, "SELECT "+test.columns+" FROM "+test.view, fill(test.query))
		}
	}
	check()
	tb.upload(t, "added", ratioRows(1))
	check()
	if t.Failed() {
		return
	}

	view := definitions[0].view
	d.wantDefinition(t, "", "SELECT k, r FROM "+view+" ORDER BY r DESC LIMIT 2", fill(ratio+" ORDER BY r DESC LIMIT 2"))
	d.wantDefinition(t, "", "SELECT k FROM "+view+" WHERE r < 0", fill("SELECT DISTINCT k FROM # WHERE a < 0"))
	d.wantDefinition(t, "", "SELECT r, COUNT(*) * 6 AS n FROM "+view+" GROUP BY r ORDER BY r", fill("SELECT a / b AS r, COUNT(*) * 1 AS n FROM # GROUP BY r ORDER BY r"))
	sum := d.query(t, answers.Query{SQL: "SELECT SUM(r) FROM " + view + " WHERE k IN ('nan', 'plain')"}).ResultTable
	if got := fmt.Sprint(sum.DataSchema.ColumnNames, sum.Rows); got != "[sum(r)] [[NaN]]" {
		t.Errorf("a sum with a NaN in it is %s", got)
	}
	d.wantDefinition(t, "", "SELECT k, r FROM "+d.build(t, "AS SELECT k, r FROM %s", view), fill(ratio))

	// The states of a ratio still answer queries on the table. A NaN among the states must not.
	d.expect(t, rewritten, "SET materializedView = '%s'; %s", view, fill(ratio))
	d.expect(t, "", "SET materializedView = '%s'; SELECT SUM(a / b) FROM %s WHERE k IN ('nan', 'plain')", definitions[3].view, tb.name)

	d.exec(t, "%s", o.toTopic("ratios", definitions[1].view))
	o.awaitTopic(t, "ratios", c.asker(t, "%s", fill(ratio)))
}

func TestStoredSketchesOfAnotherSize(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	tb := c.newTable(t, tableSpec{dimensions: "k STRING, h BYTES"})
	// Pinot itself makes the sketches, from another table's rows.
	shop := c.newShop(t, "", 1)
	rows := func(below int) []object {
		var rows []object
		reply := c.ask(t, answers.Query{SQL: fmt.Sprintf("SELECT city, DISTINCTCOUNTRAWHLL($docId, 12) FROM %s WHERE $docId < %d GROUP BY city", shop.name, below)})
		must(t, reply.Err())
		for _, row := range reply.ResultTable.Rows {
			for range 3 {
				rows = append(rows, object{"ts": day0, "k": row[0], "h": row[1]})
			}
		}
		return rows
	}
	tb.upload(t, "first", rows(50))
	d := c.startDecant(t, withMemory)
	plain := "SELECT k, DISTINCTCOUNTHLL(h) AS users FROM " + tb.name + " GROUP BY k"
	view := d.build(t, "REFRESH MANUAL AS %s", plain)
	// Groups that pass no row have an empty sketch, whose size is not known.
	filtered := d.build(t, "REFRESH MANUAL AS SELECT k, DISTINCTCOUNTHLL(h) FILTER (WHERE k = 'Lima') AS users FROM %s GROUP BY k", tb.name)
	check := func() {
		t.Helper()
		d.wantDefinition(t, "", "SELECT k, users FROM "+view, plain)
		d.expect(t, rewritten, "SET materializedView = '%s'; SELECT DISTINCTCOUNTHLL(h) FROM %s", view, tb.name)
		d.wantDefinition(t, "", "SELECT k, users FROM "+filtered+" WHERE users > 0", strings.Replace(plain, "GROUP", "WHERE k = 'Lima' GROUP", 1))
	}
	check()
	tb.upload(t, "added", rows(140))
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", filtered)
	check()
}

func TestEstimatesAreNotTakenForSketchesByName(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	tb := c.newTable(t, twinSpec)
	tb.upload(t, "rows", twinRows(9))
	d := c.startDecant(t)
	view := d.build(t, "AS SELECT x, DISTINCTCOUNTHLL(u) AS u_count, DISTINCTCOUNTRAWHLL(u) AS sketch, PERCENTILETDIGEST(u, 90) AS u FROM %s GROUP BY x", tb.name)

	for _, merged := range []string{"DISTINCTCOUNTHLL(u_count)", "1 + distinct_count_hll(v.U_COUNT, 8)", "PERCENTILETDIGEST90(u)"} {
		d.wantRefusal(t, answers.Query{SQL: "SELECT " + merged + " FROM " + view + " v"}, view, "holds estimates", "RAW")
	}
	d.wantDefinition(t, "", "SELECT DISTINCTCOUNTHLL(sketch) AS n FROM "+view, "SELECT DISTINCTCOUNTHLL(u) AS n FROM "+tb.name)
	if c.release.AtLeast(1, 2) {
		d.wantRefusal(t, answers.Query{SQL: "WITH w AS (SELECT * FROM " + view + ") SELECT DISTINCTCOUNTHLL(u_count) FROM w", Options: multiStageOption}, "holds estimates")
		ofTable := "SELECT PERCENTILETDIGEST(t.u, 100) AS most FROM " + tb.name + " t"
		d.wantDefinition(t, multiStageOption, ofTable+" JOIN "+view+" v ON t.x = v.x", ofTable)
	}
}
