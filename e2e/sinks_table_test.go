package e2e

import (
	"slices"
	"strings"
	"testing"

	"decant/internal/verify/answers"
)

// everyType makes a table with a column of each type, lists and, where Pinot can tell them, nulls.
// It gives the query for its rows.
func (c *cluster) everyType(t testing.TB) (*table, func() *answers.Reply) {
	t.Helper()
	columns := "i INT, l LONG, f FLOAT, b BOOLEAN, seen TIMESTAMP, s STRING, raw BYTES, doc JSON, tags STRING[], scores LONG[]"
	odd := object{
		"i": -7, "l": int64(1<<62 + 1), "f": 0.5, "b": true, "seen": day0 + 1, "s": "\"<é>\\\n😀", "raw": "00ff", "doc": `{"a":1}`,
		"tags": []string{"x", "y", "x"}, "scores": []int64{1<<62 + 1, 2}, "x": 1e-7, "ts": day0,
	}
	options := ""
	if c.release.AtLeast(1, 2) {
		columns += ", visits TIMESTAMP[]"
		odd["visits"] = []int64{day0, day0 + 5}
		options = "SET enableNullHandling = true; "
	}
	tb := c.newTable(t, tableSpec{dimensions: columns, metrics: "x DOUBLE", edit: func(_, config object) {
		config["tableIndexConfig"] = object{"nullHandlingEnabled": true}
	}})
	sparse := object{"i": 1, "f": 3, "ts": day0 + day}
	tb.upload(t, "rows", []object{odd, sparse, sparse})
	selected := "i, l, f, b, seen, s, raw, doc, tags, scores, x, ts"
	if options != "" {
		selected += ", CAST(visits AS LONG) AS visits"
	}
	return tb, c.asker(t, "%sSELECT %s FROM %s", options, selected, tb.name)
}

func TestSinksOfATableKeepValues(t *testing.T) {
	t.Parallel()
	c, o := realPinot(t), newOutlets(t)
	tb, direct := c.everyType(t)
	d := c.startDecant(t, o.allow)
	d.exec(t, "%s", o.toTopic("topic", tb.name))
	d.exec(t, "%s", o.toFolder("files", strings.ToUpper(tb.name)))
	if err := sameObjects(o.readFolders(t, d, "files")[0].Rows, direct()); err != nil {
		t.Error(err)
	}
	o.awaitTopic(t, "topic", direct)

	d.restart(t)
	tb.upload(t, "more", []object{{"i": 2, "f": 1, "ts": day0}})
	tb.deleteSegment(t, "rows")
	o.awaitTopic(t, "topic", direct)
	d.exec(t, "DROP SINK topic")
	if rows := d.exec(t, "SHOW SINKS").ResultTable.Rows; len(rows) != 1 || len(d.exec(t, "SHOW VIEWS").ResultTable.Rows) > 0 {
		t.Errorf("the sinks are %v, or the table is listed as a view", rows)
	}
}

func TestTopicsFollowAnUpsertTable(t *testing.T) {
	t.Parallel()
	c, o := realPinot(t), newOutlets(t)
	s := c.newStream(t, streamSpec{segmentRows: 50, keyed: c.upserts()})
	s.feed(t, streamRows(0, 60, day0)...)
	s.awaitSealed(t, 1)
	d := c.startDecant(t, o.allow)
	direct := c.asker(t, "SELECT * FROM %s", s.name)
	d.exec(t, "%s", o.toTopic("by_id", s.name))
	d.exec(t, "%s", strings.Replace(o.toTopic("by_both", s.name), "FORMAT", "KEY (kind, id) FORMAT", 1))
	d.exec(t, "%s", strings.Replace(o.toTopic("by_kind", s.name), "FORMAT", "KEY (kind) FORMAT", 1))
	o.awaitTopic(t, "by_id", direct)
	d.awaitFailing(t, "by_kind", "several rows have the key")

	s.change(t, 2, 3, 55)
	s.feed(t, streamRows(60, 50, day0+day)...) // and so a commit
	o.awaitTopic(t, "by_id", direct)
	o.awaitTopic(t, "by_both", direct)
	for topic, key := range map[string]string{"by_id": `{"id":7}`, "by_both": `{"id":7,"kind":"k1"}`} {
		if got := history(o.replay(t, topic), key); got != "row " {
			t.Errorf("in topic %s, key %s has the records %q", topic, key, got)
		}
	}
}

// change gives some keys of an upsert table a new version. Where Pinot can, it deletes the first.
func (s *stream) change(t testing.TB, version int, ids ...int64) {
	t.Helper()
	var rows []object
	for i, id := range ids {
		row := streamRow(id, day0+int64(version)*day)
		row["version"] = version
		row["deleted"] = i == 0
		rows = append(rows, row)
	}
	s.feed(t, rows...)
}

func TestTopicFollowsAHybridTable(t *testing.T) {
	t.Parallel()
	c, o := realPinot(t), newOutlets(t)
	s := c.newStream(t, streamSpec{segmentRows: 50, hybrid: true})
	s.feed(t, slices.Concat(streamRows(0, 50, day0+day), streamRows(50, 10, day0+2*day), streamRows(60, 10, day0+4*day))...)
	s.awaitSealed(t, 1)
	d := c.startDecant(t, o.allow)
	direct := c.asker(t, "SELECT * FROM %s", s.name)
	d.exec(t, "%s", o.toTopic("topic", s.name))
	o.awaitTopic(t, "topic", direct)
	s.upload(t, "batch", slices.Concat(streamRows(100, 7, day0+day+hour), streamRows(107, 1, day0+4*day)))
	s.awaitCount(t, 17, "%s", s.name)
	o.awaitTopic(t, "topic", direct)
}
