package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"decant/internal/quirk"
	"decant/internal/verify/answers"
)

// editSQL changes the queries that hold all the words on their way to the broker.
func (x *interceptor) editSQL(edit func(string) string, words ...string) {
	x.on(func(_ http.ResponseWriter, r *http.Request) bool {
		var fields map[string]string
		_ = json.NewDecoder(r.Body).Decode(&fields) // Decant wrote them
		fields["sql"] = edit(fields["sql"])
		body, _ := json.Marshal(fields)
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		return true
	}, append(words, "POST /query")...)
}

const tooLargeReply = `{"exceptions":[{"errorCode":503,"message":"Serialized query response size 720321 exceeds threshold 300000 for requestId 7"}]}`

func TestSlicesAreOfOneResultThoughPinotBreaksTiesAsItLikes(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	c.needs(t, 1, 2, "LIMIT and window functions on the multi-stage engine")
	events := c.newTable(t, tableSpec{dimensions: "id INT, tied INT, x DOUBLE"})
	var rows []object
	for i := range 24 {
		rows = append(rows, object{"id": i, "tied": 1, "x": float64(i) / 10, "ts": day0})
	}
	events.upload(t, "all", rows)
	x := c.newInterceptor(t)
	s := &shop{decant: c.startDecant(t, x.attach), prefix: events.name + "_"}
	const (
		inSlices = "REFRESH MANUAL PROPERTIES ('maxNumRecordsPerSegment' = '10') AS "
		oneReply = "LIMIT 500001"
		tie      = "ORDER BY tied"
	)
	broken := func(query string, run int64) string {
		return strings.Replace(query, tie, tie+[]string{", id", ", id DESC"}[run%2], 1)
	}
	var runs atomic.Int64
	x.editSQL(func(query string) string { return broken(query, runs.Add(1)) }, tie)

	for view, query := range map[string]string{
		"#limited":  "SELECT id FROM " + events.name + " ORDER BY tied LIMIT 12",
		"#numbered": "SELECT id, ROW_NUMBER() OVER (ORDER BY tied) AS place FROM " + events.name,
		"#doubles":  "SELECT id, SUM(x) OVER (ORDER BY tied ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS so_far FROM " + events.name,
	} {
		s.store(t, view, inSlices+query)
		up, down := s.direct(t, multiStage+broken(query, 0)), s.direct(t, multiStage+broken(query, 1))
		if err := s.matches(t, view, up); err != nil && s.matches(t, view, down) != nil {
			t.Errorf("no order of the ties gives these rows: %v", err)
		}
	}

	x.answer(http.StatusOK, []byte(tooLargeReply), oneReply)
	s.run(t, "CREATE MATERIALIZED VIEW #large "+inSlices+"SELECT id FROM "+events.name+" ORDER BY tied LIMIT 12")
	s.refuses(t, "REFRESH MATERIALIZED VIEW #large", "break ties")

	untied := "SELECT id, CAST(ts AS TIMESTAMP) AS at_time, SUM(x) OVER (ORDER BY id) AS so_far, LAG(x) OVER (ORDER BY id) AS last_x FROM " + events.name
	s.store(t, "#untied", inSlices+untied)
	s.equals(t, "#untied", multiStage+untied)
}

func TestARowThatAnUpsertMovesBetweenSlicesIsStoredOnce(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	events, x := c.newStream(t, streamSpec{segmentRows: 1000, keyed: c.upserts()}), c.newInterceptor(t)
	edition := func(version int) (rows []object) {
		for id := range int64(12) {
			rows = append(rows, revised(id, day0, object{"kind": fmt.Sprint("kind ", id, "/", version), "version": version}))
		}
		return rows
	}
	events.feed(t, edition(1)...)
	d := c.startDecant(t, x.attach)
	query := "SELECT kind, COUNT(DISTINCT id) AS ids FROM " + events.name + " GROUP BY kind"
	const lastSlices = "'c00000'"
	release := x.hold(lastSlices)
	defer release()
	view := d.launchView(t, "REFRESH AT CREATION PROPERTIES ('maxNumRecordsPerSegment' = '8') AS "+query)
	x.awaitRequests(t, 1, lastSlices)
	events.feed(t, edition(2)...)
	release()
	d.awaitBuckets(t, view, 1, 0)
	const inOrder = " ORDER BY kind LIMIT 100"
	eventually(t, func() error { return d.query(t, answers.Query{SQL: "SELECT * FROM " + view}).Err() })
	d.wantSameRows(t, answers.Query{SQL: "SELECT kind, ids FROM " + view + inOrder}, query+inOrder)
}

func TestAReplyToAnotherClientsQueryIsNotStored(t *testing.T) {
	t.Parallel()
	c := *realPinot(t)
	if !c.release.Has(quirk.SharesPlanner) {
		t.Skipf("Pinot %v plans each query apart", c.release)
	}
	c.broker = c.joinBroker(t)
	events, x := c.newBatch(t, nil), c.newInterceptor(t)
	events.upload(t, "all", streamRows(0, 6, day0))
	s := &shop{decant: c.startDecant(t, x.attach), prefix: events.name + "_"}
	query := fmt.Sprintf("SELECT a.id, b.kind FROM %[1]s_OFFLINE a JOIN %[1]s_OFFLINE b ON a.id = b.id", events.name)
	s.run(t, "CREATE MATERIALIZED VIEW #joined REFRESH MANUAL AS "+query)

	var mixedUp atomic.Bool
	x.editSQL(func(own string) string {
		if mixedUp.Swap(true) {
			return own
		}
		return query + " WHERE a.id > 3"
	}, "JOIN")
	s.run(t, "REFRESH MATERIALIZED VIEW #joined")
	s.equals(t, "#joined", multiStage+query)
}

func TestViewsOfEveryKindAreBuiltUnderALimitOnTheSizeOfReplies(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	c.needs(t, 1, 2, "a limit on the size of replies")
	events := c.newTable(t, tableSpec{dimensions: "k STRING, one LONG, x DOUBLE"})
	var rows []object
	for i := range 600 {
		rows = append(rows, object{"k": fmt.Sprintf("key%05d", min(i, 598)), "one": 1, "x": i, "ts": day0})
	}
	events.upload(t, "all", rows)
	dimension := c.newBatch(t, asDimension)
	dimension.upload(t, "all", dimensionRows(1))
	c.awaitNoMessages(t, dimension.name)
	s := &shop{decant: c.startDecant(t), prefix: events.name + "_"}
	queries := map[string]string{
		"#merged":    "SELECT k, SUM(x) AS total FROM @ GROUP BY k",
		"#projected": "SELECT k, x FROM @",
		"#exact":     "SELECT k, SEGMENTPARTITIONEDDISTINCTCOUNT(x) AS xs FROM @ GROUP BY k",
		"#few_pass":  "SELECT k, COUNT(*) AS n FROM @ GROUP BY k HAVING COUNT(*) > 1",
		"#few_rows":  "SELECT k, COUNT(*) AS n FROM @ GROUP BY k HAVING SEGMENTPARTITIONEDDISTINCTCOUNT(x) > 1",
		"#one_key":   "SELECT lookUp('" + dimension.name + "', 'kind', 'id', one) AS kind, x FROM @",
		"#joined":    multiStage + "SELECT a.k, b.x FROM @ a JOIN @ b ON a.x = b.x",
	}
	want := map[string]*answers.Reply{}
	for view, query := range queries {
		queries[view] = strings.ReplaceAll(query, "@", events.name)
		want[view] = s.direct(t, queries[view])
	}
	events.config["query"] = object{"maxServerResponseSizeBytes": 6000}
	events.putSchemaAndConfig(t)
	eventually(t, func() error {
		return unless(s.ask(t, answers.Query{SQL: queries["#one_key"] + " LIMIT 1000"}).Err() != nil, "the limit is not in force")
	})
	for view, query := range queries {
		s.store(t, view, "REFRESH MANUAL AS "+strings.TrimPrefix(query, multiStage))
		if err := s.matches(t, view, want[view]); err != nil {
			t.Error(err)
		}
	}
}
