package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"decant/internal/app"
	"decant/internal/verify"
	"decant/internal/verify/answers"
)

// journal keeps all that a Decant logs.
type journal struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(p)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

func (j *journal) record(config *app.Config) {
	config.Log = slog.New(slog.NewTextHandler(j, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

func verifyAll(config *app.Config) { config.Verify = 1 }

// verdictOn sends a query that must come back with a result, and waits for the verdict on it.
func (d *decant) verdictOn(t *testing.T, query answers.Query, result string) (verdict verify.Verdict) {
	t.Helper()
	var reply *answers.Reply
	before := d.scrape(t, d.header)
	query.Options = cmp.Or(query.Options, "timeoutMs=120000") // a timeout would leave no verdict
	eventually(t, func() error {                              // a cold engine may outlast a probe's own timeout
		reply = d.query(t, query)
		return unless(reply.Result() != "query_failed", "the plan of %s fails", query.SQL)
	})
	if !strings.Contains(reply.Result(), result) {
		t.Fatalf("%s: got %s, want %s: %.500s", query.SQL, reply.Result(), result, reply.Body)
	}
	eventually(t, func() error {
		after := d.scrape(t, d.header)
		for _, verdict = range verify.Verdicts {
			if series := fmt.Sprintf("decant_verifications_total{verdict=%q}", verdict); after[series] > before[series] {
				return nil
			}
		}
		return fmt.Errorf("no verdict on %s", query.SQL)
	})
	return verdict
}

// corrupt uploads each of a view's parts again, with 1 added to a column of one row. One would
// not do, since it may be a part that only the view's edition has.
func (d *decant) corrupt(t *testing.T, view, column string) {
	t.Helper()
	storage := &table{cluster: d.cluster, name: d.describe(t, view).Definition.StorageTableName}
	for _, part := range d.ask(t, answers.Query{SQL: "SELECT $segmentName, COUNT(*) FROM " + storage.name + " GROUP BY $segmentName"}).ResultTable.Rows {
		d.corruptPart(t, storage, part[0].(string), column)
	}
}

func (d *decant) corruptPart(t *testing.T, storage *table, part, column string) {
	t.Helper()
	stored := d.ask(t, answers.Query{SQL: fmt.Sprintf("SELECT * FROM %s WHERE $segmentName = '%s' ORDER BY decant_marker LIMIT 10000", storage.name, part)}).ResultTable
	rows := make([]object, len(stored.Rows))
	for i, cells := range stored.Rows {
		rows[i] = object{}
		for j, name := range stored.DataSchema.ColumnNames {
			rows[i][name] = cells[j]
		}
	}
	var value float64
	_, err := fmt.Sscan(fmt.Sprint(rows[0][column]), &value)
	must(t, err)
	rows[0][column] = value + 1
	total := answers.Query{SQL: fmt.Sprintf("SELECT SUM(%s) FROM %s WHERE $segmentName = '%s'", column, storage.name, part)}
	sound := firstCount(d.ask(t, total))
	storage.push(t, part, rows)
	eventually(t, func() error { return unless(firstCount(d.ask(t, total)) == sound+1, "part %s is still sound", part) })
}

func TestAWrongViewIsQuarantinedOnEveryInstanceUntilItIsRebuilt(t *testing.T) {
	t.Parallel()
	c, log := realPinot(t), &journal{}
	shop, catalog := c.newShop(t, "", 1), newCable(t, c.zooKeeper).asZooKeeper
	d, other := c.startDecant(t, catalog, verifyAll, log.record), c.startDecant(t, catalog)
	view := d.build(t, shopDaily, shop.name)
	stacked := d.build(t, "REFRESH MANUAL AS SELECT city, SUM(total) AS overall FROM %s GROUP BY city", view)
	// Neither the tie under the LIMIT nor the rounding may hide the fault.
	query := answers.Query{SQL: "SELECT city, FLOOR(SUM(amount) * 2) FROM " + shop.name + " GROUP BY city ORDER BY COUNT(*) LIMIT 3"}
	if verdict := d.verdictOn(t, query, rewritten); verdict != verify.Same {
		t.Fatalf("a sound view is %s:\n%s", verdict, log)
	}

	overall := answers.Query{SQL: "SELECT * FROM " + stacked + " ORDER BY city"}
	sound := d.query(t, overall)

	d.corrupt(t, view, "total")
	d.exec(t, "REFRESH MATERIALIZED VIEW %s FROM '2000-01-01' TO '2100-01-01'", stacked)
	if answers.Diff(d.query(t, overall), sound, answers.Tolerance{}) == nil {
		t.Fatal("the stacked view did not take up the wrong rows")
	}
	if verdict := d.verdictOn(t, query, rewritten); verdict != verify.Wrong {
		t.Fatalf("a corrupt view is %s:\n%s", verdict, log)
	}
	wantPhrases(t, log.String(), "level=ERROR", "view="+view, "view_answer=\"[[", "broker_answer=\"[[", "Kyoto")
	totals := fmt.Sprintf(shopTotals, shop.name)
	d.expect(t, "quarantined", "%s", totals)
	other.settle(t, "quarantined", "%s", totals)
	other.wantMetrics(t, map[string]float64{"decant_quarantined_views": 1})
	for _, name := range []string{view, stacked} {
		wantPhrases(t, fmt.Sprint(other.try(t, "SELECT * FROM %s", name)), "view "+view+" is quarantined")
	}

	for _, name := range []string{view, stacked} {
		other.exec(t, "REFRESH MATERIALIZED VIEW %s FROM '2020-01-01' TO '2020-01-02'", name)
		other.expect(t, "quarantined", "%s", totals)
	}
	other.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
	other.expect(t, rewritten, "%s", totals)
	other.exec(t, "SELECT * FROM %s", view)
	d.settle(t, rewritten, "%s", totals)

	wantPhrases(t, fmt.Sprint(other.try(t, "%s", overall.SQL)), "view "+stacked+" is quarantined")
	other.exec(t, "REFRESH MATERIALIZED VIEW %s", stacked)
	must(t, answers.Diff(other.query(t, overall), sound, answers.Tolerance{}))
}

func TestRightAnswersThatDifferQuarantineNothing(t *testing.T) {
	t.Parallel()
	c, log := realPinot(t), &journal{}
	ledger := c.newTable(t, tableSpec{dimensions: "account INT", metrics: "amount DOUBLE, delay DOUBLE"})
	entries := func(delay float64) (rows []object) {
		for i := range int64(4000) { // each account's amounts cancel, over two days
			amount := 1e9 / float64(i%2000+3) * float64(1-i/2000*2)
			rows = append(rows, object{"account": i * 37 % 50, "amount": amount, "delay": delay + float64(i*i%977), "ts": day0 + i*day/2000})
		}
		return rows
	}
	ledger.upload(t, "entries", entries(0))
	d := c.startDecant(t, verifyAll, log.record, func(config *app.Config) { config.PollInterval = 20 * time.Second })
	d.build(t, "REFRESH MANUAL AS SELECT DATETRUNC('DAY', ts) AS d, account, SUM(amount) AS total, MAX(delay) AS worst, "+
		"PERCENTILERAWTDIGEST(delay, 50) AS delays FROM %s GROUP BY d, account", ledger.name)

	for engine, options := range map[string]string{"single-stage": "", "multi-stage": multiStageOption} {
		t.Run(engine, func(t *testing.T) {
			if options != "" {
				c.needs(t, 1, 2, "a usable multi-stage engine")
			}
			for query, want := range map[string]verify.Verdict{
				"SELECT PERCENTILETDIGEST(delay, 37), COUNT(*) FROM %s":                                                    verify.Same,
				"SELECT account, SUM(amount), AVG(amount) FROM %s GROUP BY account ORDER BY SUM(amount) LIMIT 100":         verify.Explained,
				"SELECT account, COUNT(*) FROM %s WHERE ts < now() GROUP BY account ORDER BY COUNT(*) LIMIT 20":            verify.Explained,
				"SELECT account, MAX(delay) FROM %s GROUP BY account LIMIT 20":                                             verify.Explained,
				"SELECT account, FLOOR(SUM(amount)) FROM %s GROUP BY account HAVING SUM(amount) > 0 ORDER BY 1 LIMIT 1000": verify.Explained,
			} {
				// Where the broker has a choice, it may by chance make Decant's.
				if got := d.verdictOn(t, answers.Query{SQL: fmt.Sprintf(query, ledger.name), Options: options}, rewritten); got != want && got != verify.Same {
					t.Errorf("%s is %s, want %s:\n%s", query, got, want, log)
				}
			}
		})
	}
	if d.scrape(t, nil)[`decant_verifications_total{verdict="explained"}`] == 0 {
		t.Error("no two answers differed")
	}

	t.Run("a change that is not noticed yet", func(t *testing.T) {
		worst := answers.Query{SQL: "SELECT MAX(delay) FROM " + ledger.name + " WHERE delay >= 0"}
		ledger.push(t, "entries", entries(1000)) // as many rows, so that no proof fails
		eventually(t, func() error { return unless(firstCount(c.ask(t, worst)) > 1000, "the old segment is served") })
		before := d.scrape(t, nil)
		if d.query(t, answers.Query{SQL: "SELECT account, MAX(delay) FROM " + ledger.name + " GROUP BY account LIMIT 100"}).Rewritten() { // unless a poll fell in between
			const inconclusive = `decant_verifications_total{verdict="inconclusive"}`
			d.wantMetrics(t, map[string]float64{inconclusive: before[inconclusive] + 1, "decant_quarantined_views": 0})
		}
	})
}

func TestShadowOnAStream(t *testing.T) {
	t.Parallel()
	c, log := realPinot(t), &journal{}
	s, tap := c.newStream(t, streamSpec{segmentRows: 200}), newWiretap(t, c.broker, nil)
	s.feed(t, streamRows(0, 210, day0)...)
	s.awaitSealed(t, 1)
	d := c.startDecant(t, log.record, func(config *app.Config) { config.Shadow, config.Broker = true, []string{tap.URL} })
	view := s.hourlyView(t, d, "REFRESH MANUAL")
	query := answers.Query{SQL: s.totals(), Header: http.Header{tapHeader: {"shadow"}}}

	if verdict := d.verdictOn(t, query, "shadow"); verdict != verify.Same {
		t.Errorf("a sound view is %s:\n%s", verdict, log)
	}
	asked := 0
	for _, request := range tap.requests("shadow") {
		if strings.Contains(request.body, "ORDER BY") && !strings.Contains(request.body, "$docId") {
			asked++
		}
	}
	if asked != 1 {
		t.Errorf("the broker was asked the query %d times", asked)
	}

	// From here on, a row arrives before each query that is sent in the caller's name.
	var arrivals atomic.Int64
	flowing := newWiretap(t, c.broker, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get(tapHeader) != "" {
			s.feed(t, streamRow(1000+arrivals.Add(1), day0+hour))
		}
		return false
	})
	d.config.Broker = []string{flowing.URL}
	d.restart(t)
	d.settle(t, "shadow", "%s", query.SQL)
	d.wantMetrics(t, map[string]float64{`decant_verifications_total{verdict="same"}`: 1})
	if verdict := d.verdictOn(t, query, "shadow"); verdict != verify.Explained {
		t.Errorf("a sound view on a moving stream is %s:\n%s", verdict, log)
	}
	d.corrupt(t, view, "total")
	if verdict := d.verdictOn(t, query, "shadow"); verdict != verify.Wrong {
		t.Errorf("a corrupt view on a moving stream is %s:\n%s", verdict, log)
	}
	d.expect(t, "quarantined", "%s", query.SQL)
}
