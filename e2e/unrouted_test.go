package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"decant/internal/app"
	"decant/internal/pinot"
	"decant/internal/verify/answers"
)

// noSegments answers as the cluster's broker would if it had a route to none of a table's segments, and were of Pinot 0.11.
func (c *cluster) noSegments(t testing.TB, table string) func(http.ResponseWriter, *http.Request) bool {
	t.Helper()
	var own struct{ BrokerID string }
	must(t, json.Unmarshal(c.ask(t, answers.Query{SQL: "SELECT COUNT(*) FROM " + table}).Body, &own))
	return func(w http.ResponseWriter, _ *http.Request) bool {
		_, _ = fmt.Fprintf(w, `{"brokerId":%q,"exceptions":[],"numServersQueried":0,"numServersResponded":0}`, own.BrokerID)
		return false
	}
}

// unroute has the broker find no segment of a table, from the first query with some
// words until Decant next scans the table. It gives whether that has begun.
func (x *interceptor) unroute(t *testing.T, c *cluster, table string, words ...string) *atomic.Bool {
	noSegments := c.noSegments(t, table)
	var began, ended atomic.Bool
	t.Cleanup(x.on(func(http.ResponseWriter, *http.Request) bool { began.Store(true); return true }, append(words, "POST /query", table)...))
	t.Cleanup(x.on(func(http.ResponseWriter, *http.Request) bool { ended.Store(began.Load()); return true }, "GET /tables/"+table+"/schema"))
	t.Cleanup(x.on(func(w http.ResponseWriter, r *http.Request) bool {
		return !began.Load() || ended.Load() || noSegments(w, r)
	}, "POST /query", table))
	return &began
}

func TestBuildsStoreNoReplyThatLacksSegments(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	wide := c.newTable(t, tableSpec{dimensions: "kind STRING", metrics: "amount LONG"})
	wide.upload(t, "rows", []object{{"kind": "a", "amount": 1, "ts": day0}, {"kind": "b", "amount": 2, "ts": day0 + 200*day}})
	// The second segment supersedes all of the first.
	upserts := c.newStream(t, streamSpec{segmentRows: 30, keyed: c.upserts()})
	upserts.feed(t, streamRows(0, 30, day0)...)
	for id := range int64(30) {
		upserts.produce(t, revised(id, day0+hour, object{"amount": 7}))
	}
	upserts.awaitCount(t, 30, "%s WHERE version = 2", upserts.name)
	upserts.awaitSealed(t, 2)

	const daily, having = "SELECT CAST(DATETRUNC('DAY', ts) AS TIMESTAMP) AS d, SUM(amount) AS total FROM %s GROUP BY d", " HAVING SEGMENTPARTITIONEDDISTINCTCOUNT(amount) > 0"
	for _, test := range []struct {
		name, table, query string
		from               []string
		multiStage         bool
	}{
		{name: "the survey of a wide segment", table: wide.name, query: daily, from: []string{"SELECT MIN("}},
		{name: "the count of a bucket", table: wide.name, query: daily, from: []string{"SELECT COUNT(*) FROM", fmt.Sprint(day0 + day)}},
		{name: "an upsert table", table: upserts.name, query: daily, from: []string{"$segmentName"}},
		{name: "a view of its rows", table: upserts.name, query: daily + having, from: []string{"$segmentName NOT IN"}},
		{name: "a subquery on it", table: upserts.name, query: "SELECT SUM(total) AS total FROM (" + daily + having + ") AS days", from: []string{"$segmentName NOT IN"}, multiStage: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			direct := answers.Query{SQL: fmt.Sprintf(test.query, test.table)}
			if test.multiStage {
				c.needs(t, 1, 2, "a usable multi-stage engine")
				direct.Options = multiStageOption
			}
			x := c.newInterceptor(t)
			d := c.startDecant(t, x.attach, func(config *app.Config) { config.PollInterval, config.RefreshConcurrency = 20*time.Second, 1 })
			var view string
			if test.table == upserts.name { // a second pass would mend a general view of a stream
				view = d.build(t, "REFRESH MANUAL AS %s", direct.SQL)
			}
			began := x.unroute(t, c, test.table, test.from...)
			if view == "" {
				view = d.build(t, "REFRESH MANUAL AS %s", direct.SQL)
			} else {
				d.exec(t, "REFRESH MATERIALIZED VIEW %s FROM '2000-01-01' TO '2070-01-01'", view)
			}
			if !began.Load() {
				t.Fatalf("no query had %q: %q", test.from, x.requests("/query"))
			}
			must(t, answers.Diff(d.query(t, answers.Query{SQL: "SELECT * FROM " + view}), c.ask(t, direct), answers.Tolerance{AnyOrder: true}))
		})
	}
}

func TestAReadByNameLeavesABrokerThatLacksTheParts(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, sound, lagging := c.newShop(t, "", 1), c.newInterceptor(t), c.newInterceptor(t)
	d := c.startDecant(t, func(config *app.Config) { config.Broker = []string{sound.broker, lagging.broker} })
	view := d.build(t, shopDaily, shop.name)
	storage := string(d.storageOf(t, view))
	lagging.forget()
	lagging.on(c.noSegments(t, storage), "/query", storage)
	eventually(t, func() error {
		for range 4 {
			d.wantSameRows(t, answers.Query{SQL: "SELECT SUM(total) FROM " + view}, "SELECT SUM(amount) FROM "+shop.name)
		}
		return unless(len(lagging.requests(storage)) > 0, "the lagging broker has not been asked")
	})
}

func TestAWideSegmentIsBuiltBeyondTheTimeBoundary(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	s := c.newStream(t, streamSpec{segmentRows: 60, hybrid: true})
	s.upload(t, "wide", slices.Concat(streamRows(0, 5, day0), streamRows(100, 5, day0+200*day)))
	s.awaitCount(t, 5, "%s", s.name) // the boundary hides the last day
	d := c.startDecant(t)
	view := d.build(t, "REFRESH MANUAL AS SELECT DATETRUNC('DAY', ts) AS d, SUM(amount) AS total FROM %s GROUP BY d", s.name)
	s.upload(t, "later", streamRows(200, 5, day0+203*day))
	s.awaitCount(t, 10, "%s", s.name)
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
	d.wantSameRows(t, answers.Query{SQL: "SELECT SUM(total) FROM " + view}, "SELECT SUM(amount) FROM "+s.name)
}

func TestADeletedSegmentIsNotListed(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	tb := c.newTable(t, shopSpec)
	tb.upload(t, "kept", shopRows(1))
	tb.upload(t, "deleted", shopRows(1))
	about, err := c.client.Cluster(t.Context())
	must(t, err)
	must(t, c.client.DeleteSegment(t.Context(), pinot.TableName(tb.name), "deleted"))
	segments, err := c.client.Segments(t.Context(), about, pinot.TableName(tb.name), pinot.Offline)
	if err != nil || len(segments) != 1 || segments[0].Name != "kept" {
		t.Errorf("got %v (%v), want only the segment that was kept", segments, err)
	}
}
