package sink

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// layout says what the values of a row are.
type layout struct {
	// columns are the declared ones in name order, and then the keys that are not declared.
	columns  []column
	declared int
	keys     []int // positions in columns, in name order
	// bucketInKey says that equal keys may be in several buckets.
	bucketInKey bool
	pageRows    int // how many rows to ask Pinot for at once
}

type column struct {
	name, stored string
	dataType     pinot.DataType
	label        []byte // the name as JSON, with its colon
}

func newColumn(name, stored string, t pinot.DataType) column {
	return column{name, stored, t, append(pinot.Text(name).AppendJSON(nil, pinot.String), ':')}
}

func layoutOf(view *catalog.View) *layout {
	l := &layout{declared: len(view.Columns), bucketInKey: view.Projection && view.Time != nil && view.Time.Key < 0}
	for _, c := range view.Columns {
		l.columns = append(l.columns, newColumn(c.Name, c.Name, c.Type))
	}
	slices.SortFunc(l.columns, func(a, b column) int { return strings.Compare(a.name, b.name) })
	for _, key := range view.Keys {
		l.keys = append(l.keys, l.place(view, key))
	}
	slices.SortFunc(l.keys, func(a, b int) int { return strings.Compare(l.columns[a].name, l.columns[b].name) })
	l.keys = slices.Compact(l.keys)

	const pageBytes, mostRows = 8 << 20, 20_000
	rowBytes := 32 * len(l.columns)
	if slices.ContainsFunc(l.columns, func(c column) bool { return c.dataType == pinot.Bytes }) {
		rowBytes += 1 << 10
		for _, state := range view.States {
			rowBytes += state.State().Bytes()
		}
	}
	l.pageRows = min(max(pageBytes/rowBytes, 1), mostRows)
	return l
}

// place finds the declared column that shows a key, or adds a column for it.
func (l *layout) place(view *catalog.View, key catalog.Key) int {
	stored := key.Column
	name := key.Column
	for _, c := range view.Columns {
		if sql.Canonical(c.Expr.Expr) == sql.Canonical(key.Expr.Expr) && strings.HasPrefix(stored, catalog.HiddenPrefix) {
			stored = c.Name
		}
	}
	i := slices.IndexFunc(l.columns, func(c column) bool { return c.stored == stored })
	if i >= 0 {
		return i
	}
	if plain, ok := key.Expr.Expr.(*sql.Column); ok {
		name = plain.Name.Text
	}
	l.columns = append(l.columns, newColumn(name, stored, key.Type))
	return len(l.columns) - 1
}

// stored lists the columns as the storage table names them.
func (l *layout) stored() []string {
	names := make([]string, len(l.columns))
	for i, c := range l.columns {
		names[i] = c.stored
	}
	return names
}

// value is a row's declared columns as a JSON object.
func (l *layout) value(row []pinot.Value) []byte {
	out := []byte{'{'}
	for i, c := range l.columns[:l.declared] {
		out = appendField(out, c.label, row[i], c.dataType)
	}
	return append(out, '}')
}

// key is a row's keys as a JSON object. Rows that agree in them are told apart by
// their number, from 1.
func (l *layout) key(row []pinot.Value, bucket timerange.Instant, number int) []byte {
	out := []byte{'{'}
	for _, i := range l.keys {
		out = appendField(out, l.columns[i].label, row[i], l.columns[i].dataType)
	}
	if l.bucketInKey {
		out = appendField(out, []byte(strconv.Quote(bucketColumn)+":"), pinot.Text(bucketLabel(bucket)), pinot.String)
	}
	if number > 1 {
		out = appendField(out, []byte(strconv.Quote(copyColumn)+":"), pinot.Whole(int64(number)), pinot.Long)
	}
	return append(out, '}')
}

func appendField(object, label []byte, v pinot.Value, t pinot.DataType) []byte {
	if len(object) > 1 {
		object = append(object, ',')
	}
	return v.AppendJSON(append(object, label...), t)
}

// No view's column has one of these names.
const (
	bucketColumn = catalog.HiddenPrefix + "bucket"
	copyColumn   = catalog.HiddenPrefix + "copy"
)

const (
	labelFormat = "20060102T150405Z"
	onlyBucket  = "all"
)

// bucketLabel names a bucket by its start, in a form that any file system takes.
func bucketLabel(start timerange.Instant) string {
	if !start.Finite() {
		return onlyBucket
	}
	return start.Time().Format(labelFormat)
}

func parseBucketLabel(label string) (start timerange.Instant, ok bool) {
	if label == onlyBucket {
		return timerange.Min, true
	}
	t, err := time.Parse(labelFormat, label)
	return timerange.At(t), err == nil
}
