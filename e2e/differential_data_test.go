package e2e

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"
)

// dice makes the random choices of the differential test.
type dice struct{ *rand.Rand }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func anyOf[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

// timeEncoding is one way for a table to hold its time column, ts.
type timeEncoding struct {
	name, dataType, format string
	unit                   string // as DATETRUNC names it; empty for dates
	perDay                 int64
	millis                 []string // expressions that give epoch milliseconds
	fromMillis             string   // turns a constant, @, into the column's values
}

var timeEncodings = []timeEncoding{
	{"millis", "LONG", "1:MILLISECONDS:EPOCH", "MILLISECONDS", day, []string{"ts"}, "@"},
	{"TIMESTAMP", "TIMESTAMP", "1:MILLISECONDS:TIMESTAMP", "MILLISECONDS", day, []string{"ts", "ts", "CAST(ts AS BIGINT)"}, "@"},
	{"seconds", "INT", "1:SECONDS:EPOCH", "SECONDS", day / 1000, []string{"fromEpochSeconds(ts)", "TIMECONVERT(ts, 'SECONDS', 'MILLISECONDS')"}, "toEpochSeconds(@)"},
	{"yyyyMMdd", "INT", "1:DAYS:SIMPLE_DATE_FORMAT:yyyyMMdd", "", 1, nil, ""},
	{"micros", "LONG", "1:MICROSECONDS:EPOCH", "MICROSECONDS", day * 1e3, []string{"TIMECONVERT(ts, 'MICROSECONDS', 'MILLISECONDS')"}, ""},
	{"days", "INT", "1:DAYS:EPOCH", "DAYS", 1, []string{"fromEpochDays(ts)"}, "toEpochDays(@)"},
	{"nanos", "LONG", "1:NANOSECONDS:EPOCH", "NANOSECONDS", day * 1e6, []string{"TIMECONVERT(ts, 'NANOSECONDS', 'MILLISECONDS')"}, ""},
}

// tick is the smallest step, in milliseconds, that the column tells apart.
func (e timeEncoding) tick() int64 { return max(1, day/e.perDay) }

func (e timeEncoding) value(millis int64) int64 {
	if e.unit == "" {
		n, _ := strconv.ParseInt(time.UnixMilli(millis).UTC().Format("20060102"), 10, 64)
		return n
	}
	return millis / e.tick() * max(1, e.perDay/day)
}

// era is a start for a table's rows, with zones whose clocks change in the next ten days.
type era struct {
	start string
	zones []string
}

var eras = []era{
	{"2024-10-26", []string{"Europe/Berlin", "America/New_York", "Asia/Kolkata"}},
	{"2024-03-29", []string{"Europe/London", "Australia/Lord_Howe", "Asia/Beirut"}},
	{"2023-12-27", []string{"Asia/Tokyo", "Asia/Kathmandu", "America/Los_Angeles"}},
	{"2024-08-31", []string{"America/Santiago", "Pacific/Auckland"}},
	{"2024-10-28", []string{"America/Havana", "America/St_Johns", "Africa/Cairo"}},
}

// dimension is a column that a view may be grouped by.
type dimension struct {
	name, dataType string
	values         []any
	literals       []string // to compare it with
	expressions    []string
}

var dimensions = []dimension{
	{"color", "STRING", []any{"red", "green", "blue", "Red", "grey"}, []string{"'red'", "'green'", "'blue'", "'grey'", "'none'"}, []string{
		"LOWER(color)", "UPPER(color)", "LENGTH(color)", "SUBSTR(color, 0, 2)", "CONCAT(color, 'x', '-')",
		"CASE WHEN color = 'red' THEN 'warm' ELSE 'cold' END",
	}},
	{"num", "INT", []any{-2, 0, 1, 2, 3, 4, 5, 6, 7}, []string{"-2", "0", "1", "3", "5", "6", "'4'", "2.5"}, []string{
		"num + 1", "num * 2", "num / 2", "num % 3", "ABS(num)", "CAST(num AS DOUBLE)", "CAST(num AS VARCHAR)",
		"CASE WHEN num > 3 THEN 1 ELSE 0 END", "CASE WHEN num < 1 THEN 'low' WHEN num < 5 THEN 'mid' ELSE 'high' END",
	}},
	{"label", "STRING", []any{"", "null", "it's", " a ", "a,b;c", `q"\`, "é", "😀", "ｚ", "10", "9", "a\nb"},
		[]string{"''", "'null'", "'it''s'", "' a '", "'é'", "'😀'", "'10'", `'q"\'`}, []string{"TRIM(label)", "LENGTH(label)", "UPPER(label)"}},
	{"big", "LONG", []any{int64(1<<53 + 1), int64(1 << 53), int64(math.MaxInt64), -1, 0, 1 << 31},
		[]string{"9007199254740993", "9007199254740992", "0", "-1", "2147483648"}, []string{"CAST(big AS VARCHAR)"}},
	{"flt", "FLOAT", []any{0.1, 1.5, -2.25, 0, 16777216, 1e-5}, []string{"0.1", "1.5", "0", "-2.25"}, []string{"flt * 2", "FLOOR(flt)"}},
	{"dbl", "DOUBLE", []any{0.1, 0.30000000000000004, -1.5, 0, 1e21, 1e-7, "Infinity"}, []string{"0.1", "0.3", "0", "-1.5", "1e21"}, []string{"dbl + 1", "CEIL(dbl)"}},
	{"flag", "BOOLEAN", []any{true, false}, []string{"true", "false"}, []string{"CASE WHEN flag = true THEN 'y' ELSE 'n' END"}},
	{"bin", "BYTES", []any{"", "00", "0a00", "ff", "7f80"}, []string{"'00'", "'ff'", "'0a00'"}, nil},
	{"price", "BIG_DECIMAL", []any{"1.5", "-0.001", "100", "12345678901234567890.123", "0"}, []string{"1.5", "100", "0"}, nil},
	{"seen", "TIMESTAMP", []any{day0, day0 + 1, day0 + 1500, day0 + day},
		[]string{"1771804800000", "'2026-02-23 00:00:00'", "'2026-02-23 00:00:01.5'"},
		[]string{"CAST(seen AS BIGINT)", "DATETRUNC('DAY', seen)", "CAST(DATETRUNC('SECOND', seen) AS VARCHAR)"}},
}

// world is a random table with random views.
type world struct {
	*table
	random          dice
	turn            int            // picks the kind of table
	settings        *tableSettings // nil for Pinot's defaults
	encoding        timeEncoding
	zones           []string
	from, to        int64
	nulls           bool // the table records which values are null
	nullableColumns bool // and its schema declares them so
	views           []*randomView
}

const worldSegments = 5

// newWorld takes the kinds of table in turn, so that a few worlds cover many.
func newWorld(t testing.TB, c *cluster, seed uint64, index int) *world {
	d := dice{rand.New(rand.NewPCG(seed, uint64(index)))}
	turn := int(seed-1)*quickWorlds + index
	w := &world{table: &table{cluster: c}, random: d, turn: turn, encoding: timeEncodings[turn%len(timeEncodings)]}
	if turn%14 == 9 { // every other turn of the column in seconds
		w.encoding = isoText
	}
	w.nulls = turn%2 == 0
	w.nullableColumns = turn%4 == 2 && w.modern()
	era := eras[turn%len(eras)]
	start, err := time.Parse(time.DateOnly, era.start)
	must(t, err)
	w.zones, w.from, w.to = era.zones, start.UnixMilli(), start.UnixMilli()+10*day
	if w.encoding.tick() == day || turn%3 == 2 {
		w.from, w.to = w.from-40*day, w.to+40*day
	}
	w.views = w.withRichViews(w.randomViews(index))
	return w
}

// load creates the table and fills it.
func (w *world) load(t testing.TB) {
	columns := "tags STRING[], visitor STRING, device LONG, ok BOOLEAN, doc JSON, " + richColumns
	for _, dim := range dimensions {
		if dim.dataType != "BIG_DECIMAL" { // old releases take one only as a metric
			columns += ", " + dim.name + " " + dim.dataType
		}
	}
	w.table = w.newTable(t, tableSpec{
		dimensions: columns, metrics: "x INT, y LONG, z DOUBLE, ratio DOUBLE, latency DOUBLE, cost BIG_DECIMAL, price BIG_DECIMAL",
		time: "ts " + w.encoding.dataType + " " + w.encoding.schemaFormat(),
		edit: func(schema, config object) {
			config["tableIndexConfig"] = object{"nullHandlingEnabled": w.nulls}
			if w.nullableColumns {
				schema["enableColumnBasedNullHandling"] = true
			}
			if w.settings != nil {
				w.settings.write(schema, config)
			}
		},
	})
	for i := range worldSegments {
		w.upload(t, fmt.Sprint("s", i), w.rows(i, 60))
	}
	w.upload(t, "sparse", w.sparseRows())
}

// sparseRows lack half of their keys and share the rest. Pinot settles a test of such
// a segment from its dictionaries, by other code than scans the rows.
func (w *world) sparseRows() []object {
	rows := w.rows(worldSegments/2, 1)
	for _, dim := range dimensions {
		if w.random.chance(50) {
			for _, row := range rows {
				delete(row, dim.name)
			}
		}
	}
	return rows
}

// modern reports whether Pinot has the later aggregates, a usable multi-stage
// engine and sound null handling.
func (w *world) modern() bool { return w.release.AtLeast(1, 2) }

// spoil replaces or deletes a segment at one end of the time, and adds some elsewhere.
func (w *world) spoil(t testing.TB) {
	end := anyOf(w.random, 0, 1, worldSegments-2, worldSegments-1)
	w.upload(t, "added", w.rows((end+worldSegments/2)%worldSegments, 15))
	w.upload(t, "late", w.rows(anyOf(w.random, -1, worldSegments-1, worldSegments), 10))
	if w.random.chance(50) {
		w.upload(t, fmt.Sprint("s", end), w.rows(end, 40))
	} else {
		w.deleteSegment(t, fmt.Sprint("s", end))
	}
}

// No row lies in these minutes of any hour, so a bound that moves with the clock
// can be put there.
const quietFrom, quietTo = 21 * minute, 29 * minute

const minute = hour / 60

// rows makes clumps of rows that share their keys and are close in time, so that
// views are smaller than the table. Half of the clumps straddle an edge.
func (w *world) rows(segment, clumps int) []object {
	d, length := w.random, (w.to-w.from)/worldSegments
	var rows []object
	for range clumps {
		keys, at, onEdge := object{}, w.from+int64(segment)*length+d.Int64N(length), d.chance(50)
		for _, dim := range dimensions {
			keys[dim.name] = anyOf(d, dim.values...)
		}
		keys["doc"] = w.document()
		w.blank(keys, "")
		if !w.modern() {
			keys["doc"] = w.document() // JSON_EXTRACT_SCALAR fails there on a missing one
		}
		if onEdge {
			at = timeGrain{unit: anyOf(d, "hour", "hour", "day"), n: 1, zone: anyOf(d, "", anyOf(d, w.zones...))}.floor(at)
		}
		for range 8 {
			instant := at + d.Int64N(minute)
			if onEdge {
				instant = at + anyOf[int64](d, -1, 0, 0, 1)*min(w.encoding.tick(), 1000)
			}
			if past := instant % hour; past >= quietFrom && past < quietTo {
				instant += quietTo - quietFrom
			}
			row := w.measurements(instant)
			maps.Copy(row, keys)
			rows = append(rows, row)
		}
	}
	if w.settings != nil {
		w.settings.sort(rows)
	}
	return rows
}

// measurements are quarters, whose sums are exact in any order, but for ratio and latency.
func (w *world) measurements(instant int64) object {
	d := w.random
	row := object{
		"x": d.IntN(120) - 20, "y": d.Int64N(1 << 33), "z": float64(d.IntN(800)-200) / 4, "ratio": d.Float64() + 0.01,
		"latency": 100 + 100*d.Float64(), "cost": fmt.Sprintf("%d.%02d", d.IntN(1000), d.IntN(100)), "ok": d.chance(90),
		"visitor": fmt.Sprint("v", d.IntN(1500)), "device": d.IntN(300),
	}
	w.blank(row, "latency")
	w.addArrays(row)
	row["ts"] = w.encoding.cell(instant)
	if fine := w.encoding.perDay / day; fine > 1 {
		row["ts"] = w.encoding.value(instant) + anyOf(d, 0, 0, 1, fine-1)
	}
	return row
}

// blank leaves out a few values, which are then null or the column's default.
func (w *world) blank(row object, except string) {
	for _, name := range slices.Sorted(maps.Keys(row)) {
		if name != except && w.random.chance(6) {
			delete(row, name)
		}
	}
}
