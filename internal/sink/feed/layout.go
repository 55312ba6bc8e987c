package feed

import (
	"fmt"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// Layout says what the values of a row are. It is not changed in place.
type Layout struct {
	// Columns are the Declared ones in name order, and then a view's keys that are not declared.
	Columns  []Column
	Declared int
	// Unique says that two rows with one key are a fault.
	Unique bool
	// Time is the column to partition by, or nil.
	Time *Time
	// PageRows is how many rows to ask Pinot for at once.
	PageRows int

	keys []int // positions in Columns, in name order
	// bucketInKey says that equal keys may be in several buckets.
	bucketInKey bool
}

// Column is one of a row's values.
type Column struct {
	Name string
	// Stored is the column's name in the table that is read.
	Stored string
	Type   pinot.DataType
	// List says that the value is the text of a JSON array, which Elements reads.
	List bool

	field []byte // the name as JSON, with its colon
}

// Time is a declared column that holds the rows' time.
type Time struct {
	Name string
	// PerDay is how far a number in the column moves in a day. It is 1 or less for a column of any
	// type whose values are few enough for each to be a partition.
	PerDay int64
}

func newColumn(name, stored string, t pinot.DataType) Column {
	element, list := strings.CutSuffix(string(t), "_ARRAY")
	return Column{Name: name, Stored: stored, Type: pinot.DataType(element), List: list, field: append(pinot.Text(name).AppendJSON(nil, pinot.String), ':')}
}

// Elements reads a value of a List column, which must not be null.
func (c Column) Elements(v pinot.Value) ([]pinot.Value, error) {
	elements, err := pinot.DecodeList([]byte(v.Text()), c.Type)
	if err != nil {
		return nil, fmt.Errorf("column %s: %w", c.Name, err)
	}
	return elements, nil
}

func byName(a, b Column) int { return strings.Compare(a.Name, b.Name) }

// OfView lays out the rows that a view shows.
func OfView(view *catalog.View) *Layout {
	l := &Layout{Declared: len(view.Columns), Time: timeOfView(view), bucketInKey: view.Projection && view.Time != nil && view.Time.Key < 0}
	for _, c := range view.Columns {
		l.Columns = append(l.Columns, newColumn(c.Name, c.Name, c.Type))
	}
	slices.SortFunc(l.Columns, byName)
	for _, key := range view.Keys {
		l.keys = append(l.keys, l.place(view, key))
	}
	l.sortKeys()
	stateBytes := 0
	for _, state := range view.States {
		stateBytes += state.State().Bytes()
	}
	l.sizePages(stateBytes)
	return l
}

// OfTable lays out a table's rows. Their key is the primary key if Pinot keeps one row for each, and else the whole row.
func OfTable(table *pinot.Table) *Layout {
	l := &Layout{Unique: table.Upsert() && !table.Hybrid()}
	l.bucketInKey = !l.Unique
	for _, field := range table.Schema.Fields() {
		column := newColumn(field.Name, field.Name, field.Type)
		column.List = field.MultiValue()
		if slices.ContainsFunc(table.Schema.Maps, func(complexField pinot.Field) bool { return complexField.Name == field.Name }) {
			column.Type = pinot.JSON
			column.List = false
		}
		l.Columns = append(l.Columns, column)
	}
	slices.SortFunc(l.Columns, byName)
	l.Declared = len(l.Columns)
	for i, column := range l.Columns {
		if !l.Unique || slices.Contains(table.Schema.PrimaryKey, column.Name) {
			l.keys = append(l.keys, i)
		}
	}
	field, _ := table.Schema.Field(table.TimeColumn())
	encoding, err := timeexpr.ColumnOf(field)
	if err == nil {
		l.Time = timeIn(field.Name, encoding)
	}
	l.sizePages(0)
	return l
}

func (l *Layout) sortKeys() {
	slices.SortFunc(l.keys, func(a, b int) int { return byName(l.Columns[a], l.Columns[b]) })
	l.keys = slices.Compact(l.keys)
}

// sizePages allows for the sketches that a column of bytes may hold.
func (l *Layout) sizePages(stateBytes int) {
	const pageBytes, mostRows = 8 << 20, 20_000
	rowBytes := 32 * len(l.Columns)
	if slices.ContainsFunc(l.Columns, func(c Column) bool { return c.Type == pinot.Bytes || c.Type == pinot.JSON || c.List }) {
		rowBytes += 1<<10 + stateBytes
	}
	l.PageRows = min(max(pageBytes/rowBytes, 1), mostRows)
}

// timeOfView finds the column that shows a view's time, or else one that is declared to be a time.
func timeOfView(view *catalog.View) *Time {
	shows := func(c catalog.Column) bool { return c.Role == sql.DateTime }
	var own sql.Expr
	if view.Time != nil {
		own = sql.Col(view.Time.Column.Name)
		if view.Time.Key >= 0 && view.HasStates() {
			own = view.Keys[view.Time.Key].Expr.Expr
		}
	}
	showsOwn := func(c catalog.Column) bool {
		return own != nil && c.Expr.Expr != nil && sql.Canonical(c.Expr.Expr) == sql.Canonical(own)
	}
	i := slices.IndexFunc(view.Columns, showsOwn)
	if i < 0 {
		i = slices.IndexFunc(view.Columns, shows)
	}
	if i < 0 {
		return nil
	}
	column := view.Columns[i]
	field, _ := view.Storage.Schema.Field(column.Name)
	field.Type = column.Type
	encoding, err := timeexpr.ColumnOf(field)
	_, plain := own.(*sql.Column)
	switch {
	case err == nil:
		return timeIn(column.Name, encoding)
	case showsOwn(column) && plain:
		return timeIn(column.Name, view.Time.Column)
	case showsOwn(column) && coarse(view.Time.Grain):
		return &Time{Name: column.Name}
	}
	return nil
}

func timeIn(name string, encoding timeexpr.Column) *Time {
	switch {
	case encoding.Pattern == "":
		return &Time{Name: name, PerDay: encoding.Unit.Epoch(timerange.Instant(timerange.Day))}
	case coarse(encoding.Resolution()):
		return &Time{Name: name}
	}
	return nil
}

func coarse(grain timerange.Grain) bool { return grain.Months > 0 || grain.Width >= timerange.Hour }

// place finds the declared column that shows a key, or adds a column for it.
func (l *Layout) place(view *catalog.View, key catalog.Key) int {
	stored := key.Column
	name := key.Column
	for _, c := range view.Columns {
		if sql.Canonical(c.Expr.Expr) == sql.Canonical(key.Expr.Expr) && strings.HasPrefix(stored, catalog.HiddenPrefix) {
			stored = c.Name
		}
	}
	i := slices.IndexFunc(l.Columns, func(c Column) bool { return c.Stored == stored })
	if i >= 0 {
		return i
	}
	if plain, ok := key.Expr.Expr.(*sql.Column); ok {
		name = plain.Name.Text
	}
	l.Columns = append(l.Columns, newColumn(name, stored, key.Type))
	return len(l.Columns) - 1
}

// KeyedBy is the layout with some declared columns as its key. With none it is the layout itself.
func (l *Layout) KeyedBy(names []string) (*Layout, error) {
	if len(names) == 0 {
		return l, nil
	}
	keyed := *l
	keyed.Unique = true
	keyed.bucketInKey = false
	keyed.keys = nil
	for _, name := range names {
		i := slices.IndexFunc(l.Columns[:l.Declared], func(c Column) bool { return c.Name == name })
		if i < 0 {
			i = slices.IndexFunc(l.Columns[:l.Declared], func(c Column) bool { return strings.EqualFold(c.Name, name) })
		}
		switch {
		case i < 0:
			return nil, fmt.Errorf("KEY names %s, and there is no such column", name)
		case slices.Contains(keyed.keys, i):
			return nil, fmt.Errorf("KEY names %s twice", name)
		}
		keyed.keys = append(keyed.keys, i)
	}
	keyed.sortKeys()
	return &keyed, nil
}

// Stored lists the columns as the table that is read names them.
func (l *Layout) Stored() []string {
	names := make([]string, len(l.Columns))
	for i, c := range l.Columns {
		names[i] = c.Stored
	}
	return names
}

// Value is a row's declared columns as a JSON object.
func (l *Layout) Value(row []pinot.Value) []byte {
	out := []byte{'{'}
	for i, c := range l.Columns[:l.Declared] {
		out = c.appendTo(out, row[i])
	}
	return append(out, '}')
}

// Key is a row's keys as a JSON object. Rows that agree in them are told apart by
// their number, from 1.
func (l *Layout) Key(row []pinot.Value, bucket Label, number int) []byte {
	out := []byte{'{'}
	for _, i := range l.keys {
		out = l.Columns[i].appendTo(out, row[i])
	}
	if l.bucketInKey {
		out = bucketColumn.appendTo(out, pinot.Text(string(bucket)))
	}
	if number > 1 {
		out = copyColumn.appendTo(out, pinot.Whole(int64(number)))
	}
	return append(out, '}')
}

// appendTo adds the column's field to an unfinished JSON object.
func (c Column) appendTo(object []byte, v pinot.Value) []byte {
	if len(object) > 1 {
		object = append(object, ',')
	}
	object = append(object, c.field...)
	if c.List && !v.IsNull() {
		return append(object, v.Text()...)
	}
	return v.AppendJSON(object, c.Type)
}

// BucketColumn is the name under which a target shows a row's bucket. No view has such a column.
const BucketColumn = catalog.HiddenPrefix + "bucket"

var (
	bucketColumn = newColumn(BucketColumn, "", pinot.String)
	copyColumn   = newColumn(catalog.HiddenPrefix+"copy", "", pinot.Long)
)
