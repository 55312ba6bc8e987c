package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"decant/internal/answers"
	"decant/internal/app"
	"decant/internal/pinot"
)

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
		eventually(t, func() error { // Pinot refuses until the old one is cleared away
			send(t, http.MethodPost, c.controller+"/schemas", c.header, tb.schema)
			status, body := send(t, http.MethodPost, c.controller+"/tables", c.header, tb.config)
			return unless(status == http.StatusOK, "create the table: %s", body)
		})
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

	// The servers go on describing the old copy.
	metadata := "/segments/" + tb.name + "/metadata"
	lift := x.answer(http.StatusOK, tb.call(t, http.MethodGet, metadata+"?type=OFFLINE&columns=*", nil), metadata)
	tb.overwrite(t, "day0", callsOn(2, 0))
	d.awaitBuildError(t, view, "have not loaded segment day0")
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
				tb.overwrite(t, "day0", last)
				last = callsOn(1, 0)
			}
			read()
			x.awaitRequests(t, 1, partUpload)
			tb.overwrite(t, "day0", last)
			upload()
			d.awaitBucketMap(t, view, "0:VALID")
			tb.expectTiles(t, d, rewritten)
		})
	}
}
