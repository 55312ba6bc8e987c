package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"

	"decant/internal/local/localkafka"
	"decant/internal/pinot"
	"decant/internal/verify/answers"
)

// streamSpec describes a table that is fed by Kafka. Its columns are id, kind,
// amount, version, deleted and ts.
type streamSpec struct {
	nulls       bool // whether the table records which values are null
	segmentRows int
	partitions  int32 // 1 by default
	hybrid      bool
	// keyed is added to the REALTIME config, and makes id the primary key.
	keyed object
}

type stream struct {
	*table
	topic *localkafka.Topic
}

func (c *cluster) newStream(t testing.TB, spec streamSpec) *stream {
	t.Helper()
	topic, err := localkafka.Start("events", max(spec.partitions, 1))
	must(t, err)
	t.Cleanup(topic.Close)
	var offline object
	tb := c.newTable(t, streamColumns(func(schema, config object) {
		offline = maps.Clone(config)
		config["tableType"] = "REALTIME"
		config["segmentsConfig"].(object)["replicasPerPartition"] = "1"
		config["tableIndexConfig"] = object{"streamConfigs": topic.StreamConfigs(c.release, spec.segmentRows)}
		if spec.nulls {
			config["tableIndexConfig"].(object)["nullHandlingEnabled"] = true
		}
		if spec.keyed != nil {
			schema["primaryKeyColumns"] = []string{"id"}
			config["routing"] = object{"instanceSelectorType": "strictReplicaGroup"}
			maps.Copy(config, spec.keyed)
		}
	}))
	if spec.hybrid {
		tb.create(t, offline)
	}
	return &stream{tb, topic}
}

func streamColumns(edit func(schema, config object)) tableSpec {
	return tableSpec{dimensions: "id LONG, kind STRING, version LONG, deleted BOOLEAN", metrics: "amount LONG", edit: edit}
}

// newBatch makes an OFFLINE table with a stream's columns, and no topic.
func (c *cluster) newBatch(t testing.TB, edit func(schema, config object)) *stream {
	t.Helper()
	return &stream{table: c.newTable(t, streamColumns(edit))}
}

// upserts is streamSpec.keyed for a table where a key's highest version wins. From
// Pinot 1.0 on, a row can also delete its key.
func (c *cluster) upserts() object {
	if c.release.AtLeast(1, 0) {
		return object{"upsertConfig": object{"mode": "FULL", "comparisonColumns": []string{"version"}, "deleteRecordColumn": "deleted"}}
	}
	return object{"upsertConfig": object{"mode": "FULL", "comparisonColumn": "version"}}
}

func streamRow(id, ts int64) object {
	return object{"id": id, "kind": fmt.Sprint("k", id%3), "amount": id%1000 + 1, "version": 1, "deleted": false, "ts": ts}
}

// streamRows makes n rows a minute apart, from an id and a time on.
func streamRows(id, n, ts int64) []object {
	rows := make([]object, n)
	for i := range n {
		rows[i] = streamRow(id+i, ts+i*60_000)
	}
	return rows
}

func (s *stream) produce(t testing.TB, rows ...object) {
	t.Helper()
	must(t, s.topic.Produce(context.Background(), "id", rows...))
}

// feed is produce, and waits until the broker returns the last row.
func (s *stream) feed(t testing.TB, rows ...object) {
	t.Helper()
	s.produce(t, rows...)
	last := rows[len(rows)-1]
	s.awaitCount(t, 1, "%s_REALTIME WHERE id = %d AND version = %d", s.name, last["id"], last["version"])
}

// awaitCount waits until the broker counts that many rows in what follows FROM.
func (s *stream) awaitCount(t testing.TB, want int64, format string, args ...any) {
	t.Helper()
	query := answers.Query{SQL: "SELECT COUNT(*) FROM " + fmt.Sprintf(format, args...)}
	eventually(t, func() error {
		reply := s.ask(t, query)
		return unless(reply.Err() == nil && firstCount(reply) == want, "%s gives %d, want %d (%v)", query.SQL, firstCount(reply), want, reply.Err())
	})
}

// firstCount is the whole number in a reply's first cell. Old brokers give no cell for no segments.
func firstCount(reply *answers.Reply) (count int64) {
	if rows := reply.ResultTable.Rows; len(rows) > 0 {
		_, _ = fmt.Sscan(fmt.Sprint(rows[0][0]), &count)
	}
	return count
}

// sealed lists the committed segments in name order.
func (s *stream) sealed(t testing.TB) (sealed []pinot.Segment) {
	t.Helper()
	about, err := s.client.Cluster(context.Background())
	must(t, err)
	segments, err := s.client.Segments(context.Background(), about, pinot.TableName(s.name), pinot.Realtime)
	must(t, err)
	for _, segment := range segments {
		if !segment.Consuming {
			sealed = append(sealed, segment)
		}
	}
	return sealed
}

func (s *stream) awaitSealed(t testing.TB, want int) {
	t.Helper()
	eventually(t, func() error {
		got := len(s.sealed(t))
		return unless(got == want, "table %s has %d sealed segments, want %d", s.name, got, want)
	})
}

// hourlyView builds a view that can answer the queries below.
func (s *stream) hourlyView(t testing.TB, d *decant, schedule string) string {
	t.Helper()
	return d.build(t, "%s AS SELECT DATETRUNC('HOUR', ts) AS hr, kind, COUNT(*) AS n, SUM(amount) AS total FROM %s GROUP BY hr, kind", schedule, s.name)
}

// totals is a query whose answer any lost, repeated or moved row changes.
func (s *stream) totals() string {
	return fmt.Sprintf("SELECT DATETRUNC('DAY', ts) AS d, kind, COUNT(*), SUM(amount) FROM %s GROUP BY d, kind ORDER BY d, kind LIMIT 1000", s.name)
}

// totalsBefore is totals for the time before an instant.
func (s *stream) totalsBefore(end int64) string {
	return fmt.Sprintf("SELECT kind, COUNT(*), SUM(amount) FROM %s WHERE ts < %d GROUP BY kind ORDER BY kind", s.name, end)
}

// awaitMaterialized waits until a view's buckets are valid and hold that many base rows.
func (d *decant) awaitMaterialized(t testing.TB, view string, want int64) {
	t.Helper()
	eventually(t, func() error {
		detail := d.describe(t, view)
		got := detail.materialized()
		return unless(got == want && detail.Definition.StalePartitions == 0, "view %s holds %d base rows, want %d: %+v", view, got, want, detail.Runtime)
	})
}

func (v viewDetail) materialized() (rows int64) {
	for _, bucket := range v.Runtime.Partitions {
		rows += bucket.SourceRows
	}
	return rows
}

// bucketDays lists, as days from day0, a view's buckets in a state that were built after a time.
func (v viewDetail) bucketDays(state string, after int64) []int64 {
	days := []int64{}
	for _, bucket := range v.Runtime.Partitions {
		if bucket.State == state && bucket.LastRefreshTime > after {
			days = append(days, (bucket.BucketStartMs-day0)/day)
		}
	}
	slices.Sort(days)
	return days
}

// awaitStaleDays waits until just these buckets are stale.
func (d *decant) awaitStaleDays(t testing.TB, view string, want ...int64) {
	t.Helper()
	eventually(t, func() error {
		got := d.describe(t, view).bucketDays("STALE", 0)
		return unless(slices.Equal(got, want), "the stale buckets of %s are days %v, want %v", view, got, want)
	})
}

// expectRebuilt refreshes a view, and checks that just these buckets were built.
func (d *decant) expectRebuilt(t testing.TB, view string, want ...int64) {
	t.Helper()
	var last int64
	for _, bucket := range d.describe(t, view).Runtime.Partitions {
		last = max(last, bucket.LastRefreshTime)
	}
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
	if got := d.describe(t, view).bucketDays("VALID", last); !slices.Equal(got, want) {
		t.Errorf("a refresh of %s built days %v, want %v", view, got, want)
	}
}

// mergeSegments swaps OFFLINE segments for one, through lineage as a merge task does.
func (tb *table) mergeSegments(t testing.TB, from []string, to string, rows []object) {
	t.Helper()
	var entry struct{ SegmentLineageEntryID string }
	path := "/segments/" + tb.name
	must(t, json.Unmarshal(tb.call(t, http.MethodPost, path+"/startReplaceSegments?type=OFFLINE", object{"segmentsFrom": from, "segmentsTo": []string{to}}), &entry))
	tb.push(t, to, rows)
	tb.call(t, http.MethodPost, path+"/endReplaceSegments?type=OFFLINE&segmentLineageEntryId="+entry.SegmentLineageEntryID, nil)
	tb.awaitRows(t, to, len(rows))
}

// dropSealed deletes a REALTIME segment, as retention does.
func (s *stream) dropSealed(t testing.TB, segment string) {
	t.Helper()
	s.call(t, http.MethodDelete, "/segments/"+s.name+"_REALTIME/"+segment+"?retention=0d", nil)
}
