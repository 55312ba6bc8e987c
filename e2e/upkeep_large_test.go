package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"decant/internal/pinot"
	"decant/internal/storage/segment"
	"decant/internal/timerange"
	"decant/internal/verify/answers"
)

// segmentUpload is in the requests that upload a segment which Decant has written.
const segmentUpload = "/v2/segments"

// awkwardValues gives each column's value in a row. The nulls of "i" are many, and those of the others few.
func awkwardValues(row int) map[string]pinot.Value {
	values := map[string]pinot.Value{
		"id": pinot.Whole(int64(row)), "ts": pinot.Time(timerange.Instant(day0 + int64(row/1000))), "same": pinot.Text(""),
		"i": pinot.Whole([]int64{math.MinInt32, -1, 0, 7, math.MaxInt32}[row%5]),
		"l": pinot.Whole([]int64{math.MinInt64, 1<<53 + 1, int64(row), math.MaxInt64}[row%4]),
		"f": pinot.Real([]float64{float64(float32(0.1)), -3, math.Inf(1)}[row%3]),
		"d": pinot.Real([]float64{1e-300, math.Inf(-1), float64(row) / 7}[row%3]),
		"b": pinot.Bool(row%3 == 0),
		"s": pinot.Text([]string{"", " a, b ", "é", "\uffee", "😀", "null", "a\\"}[row%7]),
		"y": pinot.Text([]string{"", "00", "7f00", "ff", "80ab00"}[row%5]),
	}
	for _, name := range []string{"i", "l", "f", "d", "b", "s", "y"} {
		if row%11 == 0 || name == "i" && row%6 > 0 {
			values[name] = pinot.Value{}
		}
		values["raw_"+name] = values[name]
	}
	return values
}

func TestPinotReadsTheSegmentsThatDecantWrites(t *testing.T) {
	t.Parallel()
	const rows = 5500
	raw := []string{"raw_i", "raw_l", "raw_f", "raw_d", "raw_s", "raw_y"}
	tb := realPinot(t).newTable(t, tableSpec{
		dimensions: "id INT, same STRING, i INT, l LONG, f FLOAT, d DOUBLE, b BOOLEAN, s STRING, y BYTES, raw_s STRING, unfilled LONG",
		metrics:    "raw_i INT, raw_l LONG, raw_f FLOAT, raw_d DOUBLE, raw_y BYTES", time: "ts TIMESTAMP",
		edit: func(_, config object) {
			delete(config["segmentsConfig"].(object), "timeColumnName")
			config["tableIndexConfig"] = object{
				"nullHandlingEnabled": true, "noDictionaryColumns": raw, "invertedIndexColumns": []string{"s"}, "rangeIndexColumns": []string{"raw_i"},
			}
		},
	})
	name := pinot.TableName(tb.name)
	described, err := tb.client.Table(t.Context(), name)
	must(t, err)
	var all []map[string]pinot.Value
	var text []byte
	for row := range rows {
		all = append(all, awkwardValues(row))
		text = append(text, `{"unfilled":null`...)
		for column, value := range all[row] {
			text = value.AppendJSON(fmt.Appendf(text, ",%q:", column), pinot.Double)
		}
		text = append(text, "}\n"...)
	}
	archive, err := segment.Pack(segment.Source{
		Name: "written", Table: name, Created: time.Now(), Schema: &described.Schema, NoDictionary: raw, Rows: rows,
		Fill: func(column string, values []pinot.Value) {
			for row := range values {
				values[row] = all[row][column]
			}
		},
	})
	must(t, err)
	must(t, tb.client.Upload(t.Context(), name, "written", bytes.NewReader(archive)))
	must(t, tb.client.Ingest(t.Context(), name, "ingested", bytes.NewReader(text)))
	tb.awaitRows(t, "written", rows)
	tb.awaitRows(t, "ingested", rows)

	queries := []string{
		"SELECT * FROM %s WHERE %s ORDER BY id LIMIT 9999",
		"SELECT s, y, b, COUNT(*), MIN(raw_d), MAX(l) FROM %s WHERE %s GROUP BY s, y, b ORDER BY s, y, b LIMIT 9999",
		"SELECT MIN(d), MAX(f), MIN(ts), DISTINCTCOUNT(s), DISTINCTCOUNT(y) FROM %s WHERE %s",
	}
	filters := []string{
		"s = '😀'", "s = '\uffee'", "s = ''", "s > 'a' AND s < '\uffee'", "y = '80ab00'", "y = 'ff'", "raw_s = 'é'", "same = ''", "b = true", "f > 0",
		"id BETWEEN 999 AND 2001", "l = 9007199254740993", "d < 10", "raw_i > 5", "raw_d > 785", fmt.Sprint("ts >= ", day0+5),
	}
	for _, field := range described.Schema.Fields() {
		filters = append(filters, field.Name+" IS NULL")
	}
	for _, filter := range filters {
		queries = append(queries, "SELECT COUNT(*), SUM(id) FROM %s WHERE %s AND "+filter)
	}
	for _, query := range queries {
		got := tb.ask(t, answers.Query{SQL: fmt.Sprintf(query, name, "$segmentName = 'written'")})
		want := tb.ask(t, answers.Query{SQL: fmt.Sprintf(query, name, "$segmentName = 'ingested'")})
		if err := errors.Join(want.Err(), answers.Diff(got, want, answers.Tolerance{})); err != nil {
			t.Errorf("%s: %v", query, err)
		}
	}
}

func TestAGrainWithTooManyGroupsIsReadByRangesOfAKey(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	tb := c.newTable(t, tableSpec{dimensions: "k STRING, side INT", metrics: "x INT", edit: func(_, config object) {
		config["tableIndexConfig"] = object{"nullHandlingEnabled": true}
	}})
	var rows []object
	for i := range int64(6000) {
		key := []any{fmt.Sprint("k", i/12), fmt.Sprint("o'b ", i/12), fmt.Sprint("é", i/12), fmt.Sprint("u", i/12), nil, "null"}[i%6]
		rows = append(rows, object{"k": key, "side": i / 3000, "x": i, "ts": day0 + i})
	}
	tb.upload(t, "all", rows)
	x := c.newInterceptor(t)
	d := c.startDecant(t, x.attach)
	// A read fails as too large unless it asks for a range of the key.
	x.on(func(w http.ResponseWriter, r *http.Request) bool {
		body, _ := io.ReadAll(r.Body) // the interceptor holds it in memory
		r.Body = io.NopCloser(bytes.NewReader(body))
		if keyBound.Match(body) {
			return true
		}
		_, _ = io.WriteString(w, tooLargeReply)
		return false
	}, tb.name, buildOnly, "GROUP BY", "$segmentName IN")

	check := func(view string) {
		t.Helper()
		must(t, d.countsAll(t, view, tb.name))
		for _, query := range []string{"SELECT k, side, SUM(x) FROM %s GROUP BY k, side LIMIT 9999", "SELECT SUM(x) FROM %s WHERE k IS NULL"} {
			_, err := d.outcome(t, answers.Query{SQL: fmt.Sprintf(query, tb.name), Options: "materializedView=" + view}, rewritten)
			must(t, err)
		}
	}
	const definition = "REFRESH MANUAL AS SELECT DATETRUNC('day', ts) AS d, side, k, COUNT(*) AS n, SUM(x) AS total FROM %s GROUP BY d, side, k"
	check(d.build(t, definition, tb.name))
	if hashed := x.requests(tb.name, "md5"); len(hashed) > 0 {
		t.Errorf("a slice was read by hash: %s", hashed[0])
	}
	if len(x.requests(segmentUpload)) != 1 || len(x.requests(partUpload)) > 0 {
		t.Errorf("Decant uploaded %d segments, and had the controller make %d", len(x.requests(segmentUpload)), len(x.requests(partUpload)))
	}

	// A user who may only have rows ingested still gets the view.
	x.answer(http.StatusForbidden, nil, segmentUpload)
	check(d.build(t, definition, tb.name))
}

func TestABucketOfManyRowsIsReadInTurnsOfTime(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	tb := c.newTable(t, tableSpec{dimensions: "u INT"})
	var rows []object
	for i := range int64(4000) {
		rows = append(rows, object{"u": i, "ts": day0 + i*day/4000})
	}
	tb.upload(t, "all", rows)
	x := c.newInterceptor(t)
	d := c.startDecant(t, x.attach)
	// The second read, which takes all the rest, turns out too large.
	var reads atomic.Int64
	x.on(func(w http.ResponseWriter, _ *http.Request) bool {
		if reads.Add(1) != 2 {
			return true
		}
		_, _ = io.WriteString(w, tooLargeReply)
		return false
	}, tb.name, buildOnly, groupsRead, "$segmentName IN")

	// A reply holds fewer than 2,000 groups with sketches this large, and the day has more rows than that.
	view := d.build(t, "REFRESH MANUAL AS SELECT DATETRUNC('hour', ts) AS h, COUNT(*) AS n, DISTINCTCOUNTHLL(u, 16) AS users FROM %s GROUP BY h", tb.name)
	if got := reads.Load(); got < 4 || got > 12 {
		t.Errorf("the 24 hours took %d reads, want a first one, one that fails, and a few smaller ones", got)
	}
	must(t, d.countsAll(t, view, tb.name))
	d.expect(t, rewritten, "SELECT DATETRUNC('hour', ts) AS h, DISTINCTCOUNTHLL(u, 16) FROM %s GROUP BY h ORDER BY h LIMIT 99", tb.name)
}

// keyBound matches a comparison of column k in the JSON of a query.
var keyBound = regexp.MustCompile(`k\\" \\u003[ce]`)

func TestInstancesShareTheBuildsOfAPass(t *testing.T) {
	c := realPinot(t)
	c.needs(t, 1, 5, "uploads to one table from two machines")
	// Days that are not neighbours make no run.
	const days = 8
	tb := c.newBatch(t, nil)
	for i := range int64(days) {
		tb.upload(t, fmt.Sprint("day", i), streamRows(100*i, 40, day0+2*i*day))
	}
	first, second := c.newInterceptor(t), c.newInterceptor(t)
	holder := c.startDecant(t, first.attach, c.onZooKeeper)
	helper := c.startDecant(t, second.attach, c.onZooKeeper)
	view := holder.launchView(t, fmt.Sprintf(dailyTotals, tb.name, ""))

	// The holder publishes the newest day, and is then held up. The helper fails at the third that it takes on.
	var releases []func()
	for i := range int64(days - 1) {
		releases = append(releases, first.hold(partUpload, view, partLabel(2*i)))
	}
	second.answer(http.StatusInternalServerError, []byte("the disk is full"), partUpload, view, partLabel(4))
	refreshed := make(chan error, 1)
	go func() { refreshed <- holder.try(t, "REFRESH MATERIALIZED VIEW %s", view) }()
	second.awaitRequests(t, 1, partUpload, view, partLabel(4))
	for _, release := range releases {
		release()
	}
	must(t, <-refreshed)

	if again := first.requests(partUpload, view, partLabel(0)); len(again) > 0 {
		t.Error("the holder built the oldest day too")
	}
	for _, d := range []*decant{holder, helper} {
		d.awaitBuckets(t, view, days, 0)
		d.settle(t, rewritten, "%s", tb.totals())
		must(t, d.countsAll(t, view, tb.name))
	}
}
