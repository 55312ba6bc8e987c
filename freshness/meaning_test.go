package freshness

import (
	"cmp"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/rel/timeexpr"
)

// recordedTable is a table with many indexes, as a release's controller printed it. The
// edit is JSON whose members are merged into the members "config" and "schema".
func recordedTable(t *testing.T, release, edit string) *pinot.Table {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	text, err := os.ReadFile("testdata/tables/" + release + ".json")
	must(err)
	var documents, changes map[string]any
	must(json.Unmarshal(text, &documents))
	must(json.Unmarshal([]byte(edit), &changes))
	mergeInto(documents, changes)
	config, _ := json.Marshal(documents["config"])
	schema, _ := json.Marshal(documents["schema"])
	table := &pinot.Table{Name: "t"}
	must(table.ReadConfig(pinot.Offline, config))
	must(table.ReadSchema(schema))
	return table
}

func mergeInto(document, changes map[string]any) {
	for key, change := range changes {
		inner, isObject := document[key].(map[string]any)
		if changed, merges := change.(map[string]any); isObject && merges {
			mergeInto(inner, changed)
		} else {
			document[key] = change
		}
	}
}

const anyQuery = "SELECT color, SUM(x) AS x FROM t GROUP BY color"

func viewOfColors(sql string) *catalog.View {
	return &catalog.View{Query: sql, States: make([]catalog.State, 1), Reads: map[string]pinot.DataType{"ts": pinot.Long, "color": pinot.String, "x": pinot.Int}}
}

// The hashes are those in catalogs of the first release.
func TestAnOrdinaryTableKeepsItsFingerprint(t *testing.T) {
	const mergeable catalog.Hash = 7152821386915467490
	for release, general := range map[string]catalog.Hash{"1.5.1": 9992224183096445989, "0.11.0": 8674225733239238543} {
		table := recordedTable(t, release, "{}")
		if got := hashSettings(viewOfColors(anyQuery), table); got != mergeable {
			t.Errorf("on %s a view's settings hash to %d, want %d; these count: %v", release, got, mergeable, settingsThatCount(table, anyQuery))
		}
		if got := hashSettings(&catalog.View{Query: anyQuery}, table); got != general {
			t.Errorf("on %s a general view's settings hash to %d, want %d", release, got, general)
		}
	}
}

func TestWhichSettingsSpoilAFingerprint(t *testing.T) {
	field := func(members string) string { return `{"config":{"fieldConfigList":[{` + members + `}]}}` }
	for _, c := range []struct {
		edit, sql string
		// spoils is "all", "none", or "general" for a column that only a general view may read.
		spoils string
	}{
		{edit: `{"config":{"tableIndexConfig":{"nullHandlingEnabled":true}}}`, spoils: "all"},
		{edit: `{"config":{"tableIndexConfig":{"tierOverwrites":{"cold":{"nullHandlingEnabled":true}}}}}`, spoils: "all"},
		{edit: `{"config":{"tableIndexConfig":{"tierOverwrites":{"cold":{"invertedIndexColumns":["color"]}}}}}`, spoils: "none"},
		{edit: `{"config":{"newSection":{"mode":"on"}}}`, spoils: "all"},
		{edit: `{"config":{"tableIndexConfig":{"newFlag":true}}}`, spoils: "all"},
		{edit: `{"config":{"tableIndexConfig":{"newFlag":false}}}`, spoils: "none"},
		{edit: `{"schema":{"newFlag":true}}`, spoils: "all"},
		{edit: `{"schema":{"metricFieldSpecs":[{"name":"x","dataType":"INT","virtualColumnProvider":"Some"}]}}`, spoils: "all"},
		{edit: `{"config":{"upsertConfig":{"deleteRecordColumn":"gone"}}}`, spoils: "all"},
		{edit: `{"config":{"segmentsConfig":{"retentionTimeValue":"9"},"quota":{"maxQueriesPerSecond":"5"}}}`, spoils: "none"},
		{edit: `{"config":{"task":{"taskTypeConfigsMap":{"MergeRollupTask":{"1d.mergeType":"rollup"}}}}}`, spoils: "none"},
		{edit: field(`"name":"ts","timestampConfig":{"granularities":["DAY"]}`), spoils: "all"},
		{edit: field(`"name":"label","timestampConfig":{"granularities":["DAY"]}`), spoils: "general"},
		{edit: field(`"name":"color","indexes":{"inverted":{},"bloom":{"fpp":0.1},"forward":{"compressionCodec":"LZ4"}}`), spoils: "none"},
		{edit: field(`"name":"color","indexes":{"forward":{"disabled":true}}`), spoils: "all"},
		{edit: field(`"name":"color","indexes":{"newKind":{}}`), spoils: "all"},
		{edit: field(`"name":"color","indexTypes":["FST"]`), spoils: "none"},
		{edit: field(`"name":"color","indexTypes":["FST"]`), sql: "REGEXP_LIKE(color, 'e')", spoils: "all"},
		{edit: field(`"name":"color","indexTypes":["FST"]`), sql: "color NOT LIKE 'e%'", spoils: "all"},
		{edit: field(`"name":"color","indexTypes":["FST"]`), sql: "likes > 0 AND color = 'like'", spoils: "none"},
		{edit: field(`"name":"color","indexTypes":["FST"]`), sql: "DISTINCTCOUNTTHETASKETCH(x, '', 'color LIKE ''e%''', '$1') > 0", spoils: "all"},
		{edit: field(`"name":"color","indexTypes":["JSON"]`), sql: "color['k'] = 1", spoils: "all"},
		{edit: field(`"name":"color","indexes":{"fst":{}}`), sql: "REGEXP_LIKE(color, 'e')", spoils: "all"},
		{edit: field(`"name":"label","indexType":"TEXT","properties":{"stopWordInclude":"a"}`), spoils: "none"},
		{edit: field(`"name":"label","indexType":"TEXT"`), sql: "TEXT_MATCH(label, 'a')", spoils: "general"},
	} {
		const noFields = `{"config":{"fieldConfigList":[]}}`
		before, after := recordedTable(t, "1.5.1", noFields), recordedTable(t, "1.5.1", c.edit)
		spoils := func(view *catalog.View) bool { return hashSettings(view, before) != hashSettings(view, after) }
		query := "SELECT x FROM t WHERE " + cmp.Or(c.sql, "x > 0")
		if got := spoils(viewOfColors(query)); got != (c.spoils == "all") {
			t.Errorf("%s spoils a view of %q: %t", c.edit, c.sql, got)
		}
		if got := spoils(&catalog.View{Query: query}); got != (c.spoils != "none") {
			t.Errorf("%s spoils a general view of %q: %t", c.edit, c.sql, got)
		}
	}
}

func TestEachHarmlessSettingHasOneReason(t *testing.T) {
	for _, entry := range harmlessSettings {
		for path := range strings.FieldsSeq(entry.paths) {
			if found := findHarmless(strings.TrimSuffix(path, ".*")); found.because == "" || found.because != entry.because {
				t.Errorf("%s is harmless because %q, and because %q", path, entry.because, found.because)
			}
		}
	}
}

func TestAViewCannotFollowAnotherUnitOfTime(t *testing.T) {
	view := viewOfColors(anyQuery)
	view.Time = &catalog.Time{Column: timeexpr.Column{Name: "ts", Type: pinot.Long, Unit: pinot.Millis}}
	for format, usable := range map[string]bool{"EPOCH|MILLISECONDS": true, "1:SECONDS:EPOCH": false} {
		table := recordedTable(t, "1.5.1", `{"schema":{"dateTimeFieldSpecs":[{"name":"ts","dataType":"LONG","format":"`+format+`"}]}}`)
		if err := checkBase(view, table); (err == nil) != usable {
			t.Errorf("with the format %s, the view's problem is %v", format, err)
		}
	}
}
