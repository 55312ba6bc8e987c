package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"decant/internal/verify/answers"
)

// editConfig sets a part of the table's config, or removes it if value is nil.
func (tb *table) editConfig(t testing.TB, part string, value any) {
	t.Helper()
	tb.config[part] = value
	tb.call(t, http.MethodPut, "/tables/"+tb.name, tb.config)
}

// reloadAndWait reloads the table's segments, and waits until the servers have done so.
func (tb *table) reloadAndWait(t testing.TB) {
	t.Helper()
	tb.reloadSegments(t)
	var jobs map[string]object
	must(t, json.Unmarshal(tb.call(t, http.MethodGet, "/table/"+tb.name+"/jobs", nil), &jobs))
	for id := range jobs {
		eventually(t, func() error {
			var status struct{ SuccessCount, TotalSegmentCount int }
			must(t, json.Unmarshal(tb.call(t, http.MethodGet, "/segments/segmentReloadStatus/"+id, nil), &status))
			return unless(status.SuccessCount >= status.TotalSegmentCount, "reload %s is at %+v", id, status)
		})
	}
}

// awaitStale waits until the first bucket of a view is stale for a cause.
func (r trial) awaitStale(view, cause string) {
	r.t.Helper()
	eventually(r.t, func() error {
		got := r.describe(r.t, view).Runtime.Partitions[0].StaleBecause
		return unless(strings.Contains(got, cause), "the bucket is stale because %q, want %q", got, cause)
	})
}

const (
	settingsView = "REFRESH MANUAL PROPERTIES ('bucketTimePeriod' = '365d') AS SELECT DATETRUNC('DAY', ts) AS d, k, SUM(x) AS total FROM $t GROUP BY d, k"
	nullKeys     = "SELECT SUM(x), COUNT(*) FROM $t WHERE k IS NULL"
)

// newSettingsTrial has a table of four days, in which every third row lacks k.
func newSettingsTrial(t *testing.T, part string, value any) trial {
	tb := realPinot(t).newTable(t, tableSpec{
		dimensions: "k STRING", metrics: "x LONG", time: "ts TIMESTAMP", edit: func(_, config object) { config[part] = value },
	})
	var rows []object
	for i := range int64(96) {
		rows = append(rows, object{"ts": day0 + i*hour, "x": i, "k": []any{"a", "b", nil}[i%3]})
	}
	tb.upload(t, "days", rows)
	return newTrial(t, tb)
}

func nullHandling(on bool) object { return object{"nullHandlingEnabled": on} }

func TestNullHandlingTakesEffectOnAReload(t *testing.T) {
	t.Parallel()
	r := newSettingsTrial(t, "tableIndexConfig", nullHandling(true))
	r.needs(t, 1, 0, "a reload that drops the record of nulls")
	older := r.view(settingsView)
	before := r.gives(rewritten, nullKeys)

	r.table.editConfig(t, "tableIndexConfig", nullHandling(false))
	r.awaitStale(older, "a column or setting")
	r.refresh(older)
	newer := r.view(settingsView) // which never saw the old setting
	r.gives(rewritten, nullKeys)

	r.table.reloadAndWait(t)
	for _, view := range []string{older, newer} {
		r.awaitStale(view, "reloaded")
	}
	r.gives("no_valid_buckets", nullKeys)
	r.refresh(older)
	after := r.gives(rewritten, nullKeys)
	if fmt.Sprint(before.ResultTable.Rows) == fmt.Sprint(after.ResultTable.Rows) {
		t.Errorf("the reload did not change Pinot's answer: %v", after.ResultTable.Rows)
	}
}

func TestASettingThatIsPutBackDoesNotReviveABucket(t *testing.T) {
	t.Parallel()
	r := newSettingsTrial(t, "tableIndexConfig", nullHandling(true))
	view := r.view(settingsView)
	r.table.editConfig(t, "tableIndexConfig", nullHandling(false))
	r.table.reloadAndWait(t)
	r.awaitStale(view, "a column or setting")

	// The servers keep the segments as they loaded them.
	r.table.editConfig(t, "tableIndexConfig", nullHandling(true))
	r.view("AS SELECT x, COUNT(*) AS n FROM $t GROUP BY x") // whose build checks the table
	r.gives("", nullKeys)
	r.awaitStale(view, "a column or setting")
	r.refresh(view)
	r.gives(rewritten, nullKeys)
}

func timestampIndex(column string, granularities ...string) object {
	return object{"name": column, "encodingType": "DICTIONARY", "indexTypes": []string{"TIMESTAMP"}, "timestampConfig": object{"granularities": granularities}}
}

const seriesByDay = "SELECT DATETRUNC('DAY', ts), SUM(x) FROM $t WHERE ts >= %d GROUP BY 1 ORDER BY 1"

// expectSeries checks the queries that show the type of a day.
func (r trial) expectSeries() {
	r.t.Helper()
	for _, from := range []int64{day0, day0 + 5*hour} {
		r.gives(rewritten, seriesByDay, from)
	}
	r.gives(rewritten, "SELECT toDateTime(DATETRUNC('DAY', ts), 'yyyy-MM-dd'), SUM(x) FROM $t WHERE ts > %d GROUP BY 1 ORDER BY 1", day0)
	r.gives(rewritten, "SELECT DATETRUNC('WEEK', ts), SUM(x) FROM $t WHERE ts > %d GROUP BY 1 ORDER BY 1", day0)
	r.gives("", "SELECT SUM(x) FROM $t WHERE CAST(DATETRUNC('DAY', ts) AS VARCHAR) LIKE '2026-02-24%%'")
	r.gives("", "SELECT CAST(DATETRUNC('DAY', ts) AS VARCHAR), SUM(x) FROM $t GROUP BY 1 ORDER BY 1")
	if r.release.AtLeast(1, 2) {
		r.gives(rewritten, "SET useMultistageEngine = true; "+seriesByDay, day0+5*hour)
		r.gives("", "SET useMultistageEngine = true; SELECT CAST(DATETRUNC('DAY', ts) AS VARCHAR), SUM(x) FROM $t GROUP BY 1 ORDER BY 1")
	}
}

func TestTimestampIndex(t *testing.T) {
	t.Parallel()
	index := []object{timestampIndex("ts", "DAY")}
	t.Run("from the start", func(t *testing.T) {
		t.Parallel()
		r := newSettingsTrial(t, "fieldConfigList", index)
		view := r.view(settingsView)
		r.expectSeries()

		r.table.editConfig(t, "fieldConfigList", nil)
		r.awaitStale(view, "a column or setting")
		r.refresh(view)
		r.expectSeries()
	})
	t.Run("added later", func(t *testing.T) {
		t.Parallel()
		r := newSettingsTrial(t, "fieldConfigList", nil)
		view := r.view(settingsView)
		r.expectSeries()

		r.table.editConfig(t, "fieldConfigList", index)
		r.awaitStale(view, "a column or setting")
		r.refresh(view)
		r.gives("", seriesByDay, day0)

		r.table.reloadAndWait(t)
		r.awaitStale(view, "reloaded")
		r.refresh(view)
		r.expectSeries()
	})
	// Pinot gives such a row the time of its ingestion, and the index a day in 1970.
	t.Run("a row with no time", func(t *testing.T) {
		t.Parallel()
		r := newSettingsTrial(t, "fieldConfigList", index)
		r.table.upload(t, "timeless", slices.Repeat([]object{{"x": 1, "k": "a"}}, 10))
		view := r.launchView(t, r.fill("%s", strings.Replace(settingsView, "365d", "100d", 1)))
		r.query(t, answers.Query{SQL: "REFRESH MATERIALIZED VIEW " + view}) // which may fail for that bucket
		r.gives(rewritten, seriesByDay, day0)
	})
}

// Some releases answer from a star-tree's sketches whatever size the query asks for.
func TestSketchesOfAStarTree(t *testing.T) {
	t.Parallel()
	tb := realPinot(t).newTable(t, tableSpec{dimensions: "k STRING, u LONG", edit: func(_, config object) {
		config["tableIndexConfig"] = object{"starTreeIndexConfigs": []object{{
			"dimensionsSplitOrder": []string{"k"}, "functionColumnPairs": []string{"DISTINCTCOUNTHLL__u"},
		}}}
	}})
	var rows []object
	for i := range 2000 {
		rows = append(rows, object{"ts": day0, "k": fmt.Sprint(i % 2), "u": i})
	}
	tb.upload(t, "rows", rows)
	r := newTrial(t, tb)
	r.view("AS SELECT k, DISTINCTCOUNTRAWHLL(u) AS usual, DISTINCTCOUNTRAWHLL(u, 12) AS fine FROM $t GROUP BY k")
	r.gives(rewritten, "SELECT k, DISTINCTCOUNTHLL(u) FROM $t GROUP BY k")
	result := rewritten
	if !r.release.AtLeast(1, 3) {
		result = "table_settings"
	}
	r.gives(result, "SELECT k, DISTINCTCOUNTHLL(u, 12) FROM $t GROUP BY k")
}
