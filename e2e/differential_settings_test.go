package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// tableSettings is what the differential test draws of a table's config and schema.
type tableSettings struct {
	nulls      bool     // nullHandlingEnabled
	notNull    []string // columns, where the schema decides which may be null
	timeFormat string
	raw        []string // columns with no dictionary
	sorted     string
	// timestampIndex gives the indexed units of some columns.
	timestampIndex map[string][]string
	// columnIndexes gives an index, such as FST, to some columns.
	columnIndexes map[string]string
	indexes       object // the rest of tableIndexConfig
	query         object
	pruners       []string
}

// someOf keeps each option with a chance of percent.
func someOf(d dice, percent int, options ...string) []string {
	return slices.DeleteFunc(slices.Clone(options), func(string) bool { return !d.chance(percent) })
}

// drawSettings gives the table its first settings.
func (w *world) drawSettings(d dice) {
	s := &tableSettings{nulls: w.nulls, timeFormat: w.encoding.schemaFormat(), timestampIndex: map[string][]string{}}
	w.settings = s
	if d.chance(30) {
		s.timeFormat = w.encoding.respelt()
	}
	if w.nullableColumns {
		s.notNull = someOf(d, 25, "color", "num", "flag", "x", "z", "visitor")
	}
	s.sorted = anyOf(d, "", "color", "visitor")
	s.raw = w.drawRawColumns(d)
	w.switchTimestampIndexes(d, 50)
	w.drawIndexes(d)
	w.drawLimits(d)
}

// changeSettings edits the table and does not reload it. It leaves alone what
// a view's storage copies, since only a new view can follow such a change.
func (w *world) changeSettings(t testing.TB, d dice) {
	s := w.settings
	if w.turn%4 == 0 || w.turn%5 == 4 {
		s.nulls = !s.nulls
	}
	if w.nullableColumns && w.turn%8 == 6 {
		s.notNull = slices.DeleteFunc(s.notNull, func(name string) bool { return name == "cost" || name == "ratio" })
		s.notNull = append(s.notNull, "cost", "ratio")
	}
	if w.modern() { // old releases cannot add or drop a dictionary
		s.raw = w.drawRawColumns(d)
	}
	if w.turn%2 == 1 {
		w.switchTimestampIndexes(d, 100)
	}
	w.drawIndexes(d)
	w.drawLimits(d)
	s.write(w.schema, w.config)
	t.Log("changed the settings to", s)
	if w.nullableColumns {
		w.call(t, http.MethodPut, "/schemas/"+w.name, w.schema)
	}
	w.call(t, http.MethodPut, "/tables/"+w.name, w.config)
}

// respelt is the format in Pinot's other syntax.
func (e timeEncoding) respelt() string {
	switch {
	case e.dataType == "TIMESTAMP":
		return "TIMESTAMP"
	case e.isText():
		return "SIMPLE_DATE_FORMAT|" + strings.ReplaceAll(isoPattern, "''", "'")
	case e.unit == "":
		return "SIMPLE_DATE_FORMAT|yyyyMMdd"
	}
	return "EPOCH|" + e.unit
}

func (w *world) drawRawColumns(d dice) []string {
	return someOf(d, 25, "num", "label", "big", "flt", "dbl", "bin", "x", "y", "z", "ratio", "latency", "cost", "device")
}

// switchTimestampIndexes adds an index to each column that can have one, or takes it away, with a chance of percent.
func (w *world) switchTimestampIndexes(d dice, percent int) {
	var columns []string
	if d.chance(percent/2) && w.modern() { // old releases index only a date-time column
		columns = append(columns, "seen")
	}
	if w.encoding.perDay == day && d.chance(percent) && (w.modern() || w.encoding.dataType == "TIMESTAMP") {
		columns = append(columns, "ts")
	}
	for _, column := range columns {
		if w.settings.timestampIndex[column] != nil {
			delete(w.settings.timestampIndex, column)
		} else {
			w.settings.timestampIndex[column] = append(someOf(d, 60, "SECOND", "HOUR", "WEEK", "MONTH"), "DAY")
		}
	}
}

func (w *world) drawIndexes(d dice) {
	s := w.settings
	withDictionary := func(columns []string) []string {
		return slices.DeleteFunc(columns, func(name string) bool { return slices.Contains(s.raw, name) })
	}
	s.indexes = object{
		"invertedIndexColumns":       withDictionary(someOf(d, 35, "color", "num", "label", "big", "flt", "dbl", "flag", "bin", "seen", "tags", "ok")),
		"rangeIndexColumns":          someOf(d, 35, "ts", "num", "big", "flt", "dbl", "x", "z"),
		"bloomFilterColumns":         someOf(d, 35, "color", "num", "label", "big", "flt", "dbl", "bin", "visitor"),
		"onHeapDictionaryColumns":    withDictionary(someOf(d, 20, "color", "num", "label", "dbl")),
		"varLengthDictionaryColumns": withDictionary(someOf(d, 30, "color", "label")),
		"jsonIndexColumns":           []string{"doc"},
		"loadMode":                   anyOf(d, "MMAP", "HEAP"),
		// Without this, a reload keeps the star-trees that a segment has.
		"enableDynamicStarTreeCreation": true,
	}
	if d.chance(50) {
		s.indexes["starTreeIndexConfigs"] = []object{{
			"dimensionsSplitOrder": withDictionary(append([]string{"color", "ts"}, someOf(d, 70, "num", "flag", "label", "dbl", "seen")...)),
			"functionColumnPairs": append([]string{"COUNT__*", "SUM__x"}, someOf(d, 70,
				"SUM__y", "SUM__z", "MIN__x", "MAX__z", "AVG__z", "DISTINCTCOUNTHLL__visitor", "DISTINCTCOUNTHLL__device")...),
			"maxLeafRecords": anyOf(d, 10, 10000),
		}}
	}
	s.columnIndexes = map[string]string{}
	for _, column := range withDictionary(someOf(d, 50, "color", "label")) {
		s.columnIndexes[column] = anyOf(d, "FST", "FST", "TEXT")
	}
	s.pruners = someOf(d, 40, "time")
}

// sizeLimit is in bytes. Most answers are under it, and many replies of states are over it.
const sizeLimit = 300_000

func (w *world) drawLimits(d dice) {
	query := object{"useApproximateFunction": d.chance(15), "disableGroovy": d.chance(50), "timeoutMs": anyOf(d, 60_000, 120_000)}
	if w.modern() && d.chance(40) {
		query[anyOf(d, "maxQueryResponseSizeBytes", "maxServerResponseSizeBytes")] = sizeLimit
	}
	w.settings.query = query
}

// write puts the settings into a table's schema and config.
func (s *tableSettings) write(schema, config object) {
	schema["dateTimeFieldSpecs"].([]object)[0]["format"] = s.timeFormat
	for _, field := range slices.Concat(schema["dimensionFieldSpecs"].([]object), schema["metricFieldSpecs"].([]object)) {
		if slices.Contains(s.notNull, field["name"].(string)) {
			field["notNull"] = true
		}
	}
	indexes := maps.Clone(s.indexes)
	indexes["nullHandlingEnabled"], indexes["noDictionaryColumns"], indexes["sortedColumn"] = s.nulls, s.raw, strings.Fields(s.sorted)
	fields := []object{}
	for column, units := range s.timestampIndex {
		fields = append(fields, timestampIndex(column, units...))
	}
	for column, kind := range s.columnIndexes {
		fields = append(fields, object{"name": column, "encodingType": "DICTIONARY", "indexTypes": []string{kind}})
	}
	config["tableIndexConfig"], config["fieldConfigList"] = indexes, fields
	config["query"], config["routing"] = s.query, object{"segmentPrunerTypes": s.pruners}
}

// sort puts rows in the order of the sorted column, since Pinot only notices the order of a file.
func (s *tableSettings) sort(rows []object) {
	value := func(row object) string {
		text, present := row[s.sorted].(string)
		if !present {
			return "null"
		}
		return text
	}
	slices.SortStableFunc(rows, func(a, b object) int { return cmp.Compare(value(a), value(b)) })
}

func (s *tableSettings) String() string { return fmt.Sprintf("%+v", *s) }
