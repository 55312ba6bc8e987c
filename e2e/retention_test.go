package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"decant/internal/console"
	"decant/internal/pinot"
	"decant/internal/verify/answers"
)

// rowsAgo gives n of the shop's rows, from some hours into the day that was some days ago.
func rowsAgo(days, hours int64, n int) []object {
	today := time.Now().UnixMilli() / day * day
	rows := shopRows(1)[:n]
	for _, row := range rows {
		row["ts"] = row["ts"].(int64) - day0 + today - days*day + hours*hour
	}
	return rows
}

// expire gives a table a retention that ends some hours into the day that was some days ago, and
// waits until Pinot has dropped the segments that are named.
func (tb *table) expire(t testing.TB, days, hours int64, doomed ...string) {
	t.Helper()
	segments := tb.config["segmentsConfig"].(object)
	segments["segmentPushType"] = "APPEND" // which Pinot 0.11 does not assume
	segments["retentionTimeUnit"] = "HOURS"
	segments["retentionTimeValue"] = fmt.Sprint((time.Now().UnixMilli()%day+days*day)/hour - hours)
	tb.call(t, http.MethodPut, "/tables/"+tb.name, tb.config)
	tb.call(t, http.MethodGet, "/periodictask/run?taskname=RetentionManager&type=OFFLINE&tableName="+tb.name, nil)
	for _, segment := range doomed {
		tb.awaitRows(t, segment, 0)
	}
}

func TestAViewHasALifetimeOfItsOwn(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	const daily = "SELECT DATETRUNC('DAY', ts) AS d, city, SUM(amount) AS total FROM %s GROUP BY d, city"
	shop := c.newTable(t, shopSpec)
	for segment, rows := range map[string][]object{
		"expires": rowsAgo(40, 0, 30), "morning": rowsAgo(35, 0, 30), "evening": rowsAgo(35, 12, 30), "corrected": rowsAgo(3, 0, 30), "deleted": rowsAgo(2, 0, 30),
	} {
		shop.upload(t, segment, rows)
	}
	d := c.startDecant(t)
	long := d.build(t, "PROPERTIES ('retention' = '365d') AS "+daily, shop.name)
	short := d.build(t, "PROPERTIES ('retention' = '10d', 'rewriteEnabled' = 'false') AS "+daily, shop.name)
	t.Cleanup(func() { d.exec(t, "DROP MATERIALIZED VIEW IF EXISTS %s DISCARD HISTORY", long) })
	since := func(days int64) *answers.Reply {
		start := time.Now().UnixMilli()/day*day - days*day
		return c.asker(t, strings.Replace(daily, "GROUP", "WHERE ts >= %d GROUP", 1), shop.name, start)()
	}
	expect := func(after, view string, want *answers.Reply) {
		t.Helper()
		if err := sameObjects(objectsOf(d.exec(t, "SELECT * FROM %s LIMIT 100", view)), want); err != nil {
			t.Errorf("after %s: %v", after, err)
		}
	}
	expect("the first build", short, since(10))

	shop.upload(t, "corrected", rowsAgo(3, 0, 33))
	shop.deleteSegment(t, "deleted")
	history := since(100)
	recentHistory := since(36)
	shop.expire(t, 35, 11, "expires", "morning")
	d.exec(t, "REFRESH MATERIALIZED VIEW %s FROM '2000-01-01' TO '2070-01-01'", long)
	expect("the table's retention", long, history)
	d.restart(t)
	d.settle(t, rewritten, "SET maxStalenessMs = 999999999; SELECT city, SUM(amount) FROM %s GROUP BY city ORDER BY city", shop.name)
	expect("a restart", long, history)

	for statement, phrase := range map[string]string{
		"DROP MATERIALIZED VIEW " + long: "(buckets: 2,",
		fmt.Sprintf("CREATE OR REPLACE MATERIALIZED VIEW %s AS "+daily, long, shop.name):                                                                     "DISCARD HISTORY after the view's name",
		fmt.Sprintf("ALTER MATERIALIZED VIEW %s SET PROPERTIES ('retention' = '37d')", long):                                                                 "(buckets: 1,",
		fmt.Sprintf("ALTER MATERIALIZED VIEW %s SET PROPERTIES ('retention' = '0')", long):                                                                   "(buckets: 2,",
		"CREATE MATERIALIZED VIEW v PROPERTIES ('retention' = '9d') AS SELECT COUNT(*) AS n FROM " + shop.name:                                               "divided by time",
		"CREATE MATERIALIZED VIEW v PROPERTIES ('retention' = '999d') AS SELECT DATETRUNC('YEAR', ts) AS y, COUNT(*) AS n FROM " + shop.name + " GROUP BY y": "kept whole",
	} {
		reply := d.query(t, answers.Query{SQL: statement})
		if reply.Status/100 != 4 || !strings.Contains(string(reply.Body), phrase) {
			t.Errorf("%s: HTTP %d, want a refusal with %q: %s", statement, reply.Status, phrase, reply.Body)
		}
	}

	onlyShort := fmt.Sprintf("CREATE MATERIALIZED VIEW %s PROPERTIES ('retention' = '10d', 'rewriteEnabled' = 'false') AS "+daily, short, shop.name)
	prune := func(discard ...string) console.ApplyConfig {
		return console.ApplyConfig{Paths: []string{"-"}, In: strings.NewReader(onlyShort), Prune: true, DryRun: discard != nil, DiscardHistory: discard}
	}
	d.refusesToApply(t, prune(), "--discard-history "+long, "nothing was changed")
	wantPhrases(t, d.apply(t, prune(long)), "drop    materialized view "+long+" (its history is lost)")

	withMean := strings.Replace(daily, " FROM", ", AVG(amount) AS mean FROM", 1)
	for _, query := range []string{withMean, daily} {
		d.exec(t, "CREATE OR REPLACE MATERIALIZED VIEW %s PROPERTIES ('retention' = '365d') AS "+query, long, shop.name)
	}
	expect("adding a measure and taking it out", long, history)

	d.exec(t, "ALTER MATERIALIZED VIEW %s SET PROPERTIES ('retention' = '37d') DISCARD HISTORY", long)
	expect("a shorter retention", long, recentHistory)
	storage := d.storageOf(t, long)
	parts, err := c.client.SegmentNames(t.Context(), storage, pinot.Offline)
	must(t, err)
	for _, part := range parts {
		must(t, c.client.DeleteSegment(t.Context(), storage, part))
	}
	eventually(t, func() error {
		reply := d.query(t, answers.Query{SQL: "REFRESH MATERIALIZED VIEW " + long})
		return unless(strings.Contains(string(reply.Body), "cannot be built again"), "with its history lost, a refresh gives %s", reply.Body)
	})
	d.exec(t, "REFRESH MATERIALIZED VIEW %s FROM '2000-01-01' TO '2070-01-01' DISCARD HISTORY", long)
	expect("the history was discarded", long, since(100))
	d.exec(t, "ALTER MATERIALIZED VIEW %s SET PROPERTIES ('retention' = '100d')", short)
	expect("a longer retention", short, since(100))
}
