package e2e

import (
	"fmt"
	"strings"
	"testing"

	"decant/internal/quirk"
	"decant/internal/verify/answers"
)

// TestQuirksOfPinot covers the places where Pinot's answer is not what the values
// alone would give, each beside a query that can be answered.
func TestQuirksOfPinot(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	events := c.newTable(t, tableSpec{
		dimensions: "k STRING, name STRING, n INT, signup LONG, seen TIMESTAMP", metrics: "x INT, tiny DOUBLE",
		edit: func(_, config object) {
			config["tableIndexConfig"] = object{"nullHandlingEnabled": true}
			config["fieldConfigList"] = []object{{"name": "name", "encodingType": "DICTIONARY", "indexType": "FST"}}
		},
	})
	var rows []object
	for i := range int64(600) {
		name := []string{"foo1", "xbar"}[i%2]
		rows = append(rows, object{"k": name, "name": name, "n": i % 2, "x": i, "tiny": 1e-12, "signup": day0 + 6*day, "ts": day0 + i*2*day/600})
		if i%10 > 0 {
			rows[i]["seen"] = rows[i]["ts"]
		}
	}
	events.upload(t, "all", rows)
	d := c.startDecant(t)
	d.build(t, `AS SELECT DATETRUNC('day', ts) AS d, DATETRUNC('week', signup) AS w, k, name, n, SUM(x) AS s, SUM(tiny) AS e,
		SUMPRECISION(tiny) AS small, SUMPRECISION(x) AS large		FROM %s GROUP BY d, w, k, name, n`, events.name)

	onWeek := rewritten
	if c.release.Has(quirk.MisplacesTruncatedBounds) {
		onWeek = "time_filter_inexact"
	}
	for _, test := range [][2]string{
		{rewritten, "SELECT SUM(x) FROM %s WHERE REGEXP_LIKE(k, 'foo|bar')"},
		{"table_settings", "SELECT SUM(x) FROM %s WHERE REGEXP_LIKE(name, 'foo|bar')"},
		{rewritten, "SELECT DATETRUNC('week', signup), SUM(x) FROM %s GROUP BY 1"},
		{onWeek, "SELECT SUM(x) FROM %s WHERE DATETRUNC('week', signup) = " + fmt.Sprint(day0)},
		{rewritten, "SELECT k, SUMPRECISION(tiny), SUMPRECISION(x, 2) FROM %s GROUP BY k"},
		{rewritten, "SELECT k, SUM(x) = 0 FROM %s GROUP BY k"},
		{"result_unsure", "SELECT k, SUM(tiny) = 0 FROM %s GROUP BY k"},
		{rewritten, "SELECT n, SUM(x) FROM %s GROUP BY n HAVING n < 999"},
		{"query_failed", "SELECT n, SUM(x) FROM %s GROUP BY n HAVING n < 99999999999"},
		{"unsupported_query", "SELECT n, SUM(x) FROM %s GROUP BY n HAVING SUM(x)"},
		{"", "SELECT k, SUM(x) FROM %s GROUP BY k HAVING CAST(SUM(x) AS LONG) > 900"},
		{"", "SELECT k, SUM(x) FROM %s GROUP BY k HAVING SUM(x) IS NOT NULL"},
		{"unsupported_option", "SET maxExecutionThreads = 'abc'; SELECT k, SUM(x) FROM %s GROUP BY k"},
	} {
		d.expect(t, test[0], test[1], events.name)
	}

	tooMany := "CREATE MATERIALIZED VIEW too_many PROPERTIES ('bucketTimePeriod' = '1s') AS SELECT DATETRUNC('second', signup) AS s, COUNT(*) AS n FROM %s GROUP BY s"
	events.upload(t, "later", []object{{"k": "a", "name": "a", "n": 0, "x": 1, "signup": day0 + 60*day, "ts": day0}})
	if err := d.query(t, answers.Query{SQL: fmt.Sprintf(tooMany, events.name)}).Err(); err == nil || !strings.Contains(err.Error(), "all 2 segments") {
		t.Errorf("millions of buckets on another time column: got %v", err)
	}

	t.Run("rows with no time", func(t *testing.T) {
		c.needs(t, 1, 2, "sound null handling")
		d.build(t, "PROPERTIES ('nullHandlingEnabled' = 'true') AS SELECT DATETRUNC('day', seen) AS d, k, SUM(x) AS s FROM %s GROUP BY d, k", events.name)
		for options, result := range map[string]string{"enableNullHandling=true": rewritten, "enableNullHandling=true;useMultistageEngine=true": "null_handling"} {
			if _, err := d.outcome(t, answers.Query{SQL: "SELECT k, SUM(x) FROM " + events.name + " GROUP BY k", Options: options}, result); err != nil {
				t.Error(err)
			}
		}
	})
}
