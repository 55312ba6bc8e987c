package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"decant/internal/app"
	"decant/internal/pinot"
	"decant/internal/verify/answers"
)

// swapByLineage replaces one segment by another in one step.
func (tb keptTable) swapByLineage(t testing.TB, from, to string, rows []object) {
	t.Helper()
	var entry struct{ SegmentLineageEntryID string }
	must(t, json.Unmarshal(tb.call(t, http.MethodPost, "/segments/"+tb.name+"/startReplaceSegments?type=OFFLINE",
		object{"segmentsFrom": []string{from}, "segmentsTo": []string{to}}), &entry))
	tb.push(t, to, rows)
	tb.call(t, http.MethodPost, "/segments/"+tb.name+"/endReplaceSegments?type=OFFLINE&segmentLineageEntryId="+entry.SegmentLineageEntryID, nil)
	tb.awaitRows(t, to, len(rows))
}

func (tb *table) putSchemaAndConfig(t testing.TB) {
	t.Helper()
	tb.call(t, http.MethodPut, "/schemas/"+tb.name, tb.schema)
	tb.call(t, http.MethodPut, "/tables/"+tb.name, tb.config)
}

func (tb *table) reloadSegments(t testing.TB) {
	t.Helper()
	tb.call(t, http.MethodPost, "/segments/"+tb.name+"/reload?type=OFFLINE", nil)
}

func (tb *table) addDimension(field object) {
	tb.schema["dimensionFieldSpecs"] = append(tb.schema["dimensionFieldSpecs"].([]object), field)
}

func TestTileIsRightBeforeAndAfterEachRebuild(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	tb, x := c.newKeptTable(t, 3), c.newInterceptor(t)
	d := c.startDecant(t, x.attach)
	view := d.build(t, "%s", tb.dailyView("REFRESH MANUAL"))
	const allValid = "0:VALID 1:VALID 2:VALID"
	for _, step := range []struct {
		name    string
		change  func(*testing.T)
		marked  string
		rebuilt []int64
		reads   []string // the only segments that the refresh may name
	}{
		{"added", func(t *testing.T) { tb.upload(t, "extra1", callsOn(2, 1)) }, "0:VALID 1:VALID+1 2:VALID", []int64{1}, []string{"extra1"}},
		{"replaced", func(t *testing.T) { tb.upload(t, "day1", callsOn(3, 1)[:150]) }, "0:VALID 1:STALE 2:VALID", []int64{1}, []string{"day1", "extra1"}},
		{"replaced by as many rows", func(t *testing.T) { tb.overwriteDay0(t, callsOn(4, 0)) }, "0:STALE 1:VALID 2:VALID", []int64{0}, []string{"day0"}},
		{"uploaded again unchanged", func(t *testing.T) { tb.push(t, "day0", callsOn(4, 0)) }, allValid, nil, nil},
		{"deleted", func(t *testing.T) { tb.deleteSegment(t, "extra1") }, "0:VALID 1:STALE 2:VALID", []int64{1}, []string{"day1"}},
		{"swapped through lineage", func(t *testing.T) { tb.swapByLineage(t, "day1", "merged1", callsOn(5, 1)) }, "0:VALID 1:STALE 2:VALID", []int64{1}, []string{"merged1"}},
		{"another column and an index", func(t *testing.T) {
			tb.addDimension(object{"name": "unrelated", "dataType": "INT"})
			tb.config["tableIndexConfig"] = object{"invertedIndexColumns": []string{"orgid"}}
			tb.putSchemaAndConfig(t)
			tb.reloadSegments(t)
		}, allValid, nil, nil},
		{"backfilled", func(t *testing.T) { tb.upload(t, "early", callsOn(6, -2)) }, allValid, []int64{-2}, []string{"early"}},
		{"replaced by another day's rows", func(t *testing.T) { tb.upload(t, "early", callsOn(7, -1)[:150]) }, "-2:STALE " + allValid, []int64{-1}, []string{"early"}},
	} {
		ok := t.Run(step.name, func(t *testing.T) {
			step.change(t)
			if step.marked == allValid {
				d.awaitPolls(t)
			}
			d.awaitBucketMap(t, view, step.marked)
			tb.expectTiles(t, d, rewritten)
			use := viewUseOf(t, d.expect(t, rewritten, "%s", tb.countByOrg()))
			for _, p := range d.describe(t, view).Runtime.Partitions {
				if got := use.sourceAt(p.BucketStartMs); (got == "view") != (p.State == "VALID") {
					t.Errorf("a %s bucket was read from %q", p.State, got)
				}
			}

			x.forget()
			if got := d.refreshedDays(t, view, ""); !slices.Equal(got, step.rebuilt) {
				t.Errorf("the refresh built days %v, want %v", got, step.rebuilt)
			}
			for _, segment := range []string{"day0", "day1", "day2", "extra1", "merged1", "early"} {
				if read := len(x.requests(groupsRead, "'"+segment+"'")) > 0; read != slices.Contains(step.reads, segment) {
					t.Errorf("segment %s was read: %t", segment, read)
				}
			}
			if got := strings.TrimPrefix(strings.TrimPrefix(d.bucketMap(t, view), "-2:VALID "), "-1:VALID "); got != allValid {
				t.Errorf("after the refresh the buckets are %s", got)
			}
			tb.expectTiles(t, d, rewritten)
		})
		if !ok {
			return // each step builds on the last
		}
	}
}

func TestSegmentsWhoseTimeRangeSaysNothing(t *testing.T) {
	t.Parallel()
	for name, timeColumn := range map[string]any{"the table has no time column": nil, "the view uses another time column": "loaded"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, spec := realPinot(t), callRecords
			spec.edit = func(schema, config object) {
				schema["dateTimeFieldSpecs"] = append(schema["dateTimeFieldSpecs"].([]object),
					object{"name": "loaded", "dataType": "LONG", "format": "1:MILLISECONDS:EPOCH", "granularity": "1:MILLISECONDS"})
				config["segmentsConfig"].(object)["timeColumnName"] = timeColumn
			}
			tb := keptTable{c.newTable(t, spec), 3}
			upload := func(segment string, rows []object) {
				for _, row := range rows {
					row["loaded"] = day0 + 300*day
				}
				tb.upload(t, segment, rows)
			}
			upload("first", slices.Concat(callsOn(1, 0), callsOn(1, 2)))
			d := c.startDecant(t)
			view := d.build(t, "%s", tb.dailyView("REFRESH MANUAL"))
			d.awaitBucketMap(t, view, "0:VALID 2:VALID")

			upload("second", slices.Concat(callsOn(2, 0), callsOn(2, 1)))
			d.awaitBucketMap(t, view, "0:VALID+1 2:VALID+1")
			tb.expectTiles(t, d, rewritten)
			d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
			d.awaitBucketMap(t, view, "0:VALID 1:VALID 2:VALID")
			tb.expectTiles(t, d, rewritten)

			tb.deleteSegment(t, "first")
			d.awaitBucketMap(t, view, "0:STALE 1:STALE 2:STALE")
			tb.expectTiles(t, d, "no_valid_buckets")
			d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
			tb.expectTiles(t, d, rewritten)
		})
	}
}

func TestColumnsThatAReloadChanges(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	tb := c.newKeptTable(t, 1)
	query := "SELECT region, label, COUNT(*), DISTINCTCOUNTHLL(correlationid) FROM " + tb.name + " GROUP BY region, label"
	reload := func(t *testing.T) {
		t.Helper()
		tb.reloadSegments(t)
		eventually(t, func() error {
			jobs, err := c.client.ReloadJobs(t.Context(), pinot.TableName(tb.name))
			must(t, err)
			finished, err := c.client.ReloadFinished(t.Context(), jobs[len(jobs)-1])
			return unless(finished && err == nil, "the reload has not finished (%v)", err)
		})
	}
	region, label := object{"name": "region", "dataType": "STRING", "defaultNullValue": "east"}, object{"name": "label", "dataType": "STRING"}
	tb.addDimension(region)
	tb.addDimension(label)
	tb.putSchemaAndConfig(t)
	reload(t)
	d := c.startDecant(t)
	view := d.build(t, `REFRESH MANUAL AS SELECT DATE_TRUNC('DAY', callstarttimemillis) AS day, region, label,
		DISTINCTCOUNTRAWHLL(correlationid) AS hll FROM %s GROUP BY day, region, label`, tb.name)
	staleThenRebuilt := func(t *testing.T, cause string) *answers.Reply {
		t.Helper()
		eventually(t, func() error {
			got := d.describe(t, view).Runtime.Partitions[0].StaleBecause
			return unless(strings.Contains(got, cause), "the bucket is stale because %q, want %q", got, cause)
		})
		d.expect(t, "no_valid_buckets", "%s", query)
		d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
		return d.expect(t, rewritten, "%s", query)
	}

	t.Run("a transform", func(t *testing.T) {
		tb.config["ingestionConfig"] = object{"transformConfigs": []object{{"columnName": "label", "transformFunction": "upper(orgid)"}}}
		tb.putSchemaAndConfig(t)
		staleThenRebuilt(t, "a column or setting")
		reload(t)
		staleThenRebuilt(t, "reloaded")
	})
	// The servers go on giving the old values until they reload, which changes no CRC.
	t.Run("defaults", func(t *testing.T) {
		c.needs(t, 1, 0, "a way to change a column's default")
		region["defaultNullValue"], label["defaultNullValue"] = "west", "none"
		tb.putSchemaAndConfig(t)
		staleThenRebuilt(t, "a column or setting")
		reload(t)
		if got := fmt.Sprint(staleThenRebuilt(t, "reloaded").ResultTable.Rows); !strings.Contains(got, "west ORG1") {
			t.Errorf("the reload did not change both columns: %s", got)
		}
	})
}

func TestBaseTableDroppedAndCreatedAgain(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	tb, d := c.newKeptTable(t, 1), c.startDecant(t)
	view := d.build(t, "%s", tb.dailyView(""))
	createAgain := func() {
		t.Helper()
		tb.awaitForgotten(t, tb.name)
		tb.call(t, http.MethodPost, "/schemas", tb.schema)
		tb.create(t, tb.config)
		tb.awaitRows(t, "again", 0) // a broker that is still adding the route would miss the next deletion
	}

	tb.delete(t)
	d.settle(t, "base_changed", "%s", tb.countByOrg())
	if err := d.query(t, answers.Query{SQL: "REFRESH MATERIALIZED VIEW " + view}).Err(); err == nil || !strings.Contains(err.Error(), "does not exist") {
		t.Errorf("REFRESH without a base table: %v", err)
	}

	key := tb.schema["dimensionFieldSpecs"].([]object)[0]
	key["dataType"] = "INT"
	createAgain()
	eventually(t, func() error {
		err := d.query(t, answers.Query{SQL: "REFRESH MATERIALIZED VIEW " + view}).Err()
		return unless(err != nil && strings.Contains(err.Error(), "no longer has the STRING column orgid"), "REFRESH with a retyped column: %v", err)
	})
	d.awaitBucketMap(t, view, "0:STALE")

	tb.delete(t)
	key["dataType"] = "STRING"
	createAgain()
	tb.upload(t, "again", callsOn(2, 0))
	d.awaitBucketMap(t, view, "0:VALID")
	d.settle(t, rewritten, "%s", tb.countByOrg())
	tb.expectTiles(t, d, rewritten)
}

func TestUploadIsNotBuiltUntilItIsServed(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	tb, x := c.newKeptTable(t, 2), c.newInterceptor(t)
	d := c.startDecant(t, x.attach)
	view := d.build(t, "%s", tb.dailyView("REFRESH ON COMMIT"))

	// The servers go on describing the old copy. Only the controller can be asked.
	metadata := "/segments/" + tb.name + "/metadata"
	lift := x.answer(http.StatusOK, tb.call(t, http.MethodGet, metadata+"?type=OFFLINE&columns=*", nil), metadata)
	x.answer(http.StatusForbidden, nil, "GET /instances/")
	tb.overwriteDay0(t, callsOn(2, 0))
	d.awaitBuildError(t, view, "segment day0")
	d.awaitBucketMap(t, view, "0:STALE 1:VALID")
	tb.expectTiles(t, d, rewritten)
	lift()
	d.awaitBucketMap(t, view, "0:VALID 1:VALID")

	// A broker skips a segment that it has no route to, as it does one that does not exist.
	lift = x.on(func(_ http.ResponseWriter, r *http.Request) bool {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte("'late'"), []byte("'none'"))))
		return true
	}, "'late'")
	tb.upload(t, "late", callsOn(3, 0))
	d.awaitBuildError(t, view, fmt.Sprintf("returns 0 of the %d rows", keptRows))
	d.awaitBucketMap(t, view, "0:VALID+1 1:VALID")
	lift()
	d.awaitBucketMap(t, view, "0:VALID 1:VALID")
	tb.expectTiles(t, d, rewritten)
}

func TestChangeDuringABuild(t *testing.T) {
	t.Parallel()
	for name, restore := range map[string]bool{"a segment is replaced after it is read": false, "it is replaced while it is read, and restored": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := realPinot(t)
			tb, x := c.newKeptTable(t, 1), c.newInterceptor(t)
			d := c.startDecant(t, x.attach, func(config *app.Config) { config.PollInterval = 20 * time.Second })
			read, upload := x.hold(groupsRead, buildOnly, "'day0'"), x.hold(partUpload)
			view, last := d.launchView(t, tb.dailyView("")), callsOn(2, 0)
			if x.awaitRequests(t, 1, groupsRead, buildOnly, "'day0'"); restore {
				tb.overwriteDay0(t, last)
				last = callsOn(1, 0)
			}
			read()
			x.awaitRequests(t, 1, partUpload)
			tb.overwriteDay0(t, last)
			upload()
			d.awaitBucketMap(t, view, "0:VALID")
			d.settle(t, rewritten, "%s", tb.countByOrg())
			tb.expectTiles(t, d, rewritten)
		})
	}
}
