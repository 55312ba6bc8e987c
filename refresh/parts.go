package refresh

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"decant/catalog"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/quirk"
	"decant/internal/rel"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// maxPartBytes bounds an upload, since the controller builds each part itself.
const maxPartBytes = 48 << 20

// partWriter turns groups into rows of the storage table, and uploads them.
type partWriter struct {
	*reader
	fields []field

	// The rest is the part that is being filled.
	rows     []row
	bytes    int
	contents catalog.Contents
}

// field is a column of the storage table, and where a group's value for it is.
type field struct {
	name  string
	label []byte // the name as JSON, with its colon
	to    pinot.DataType
	key   bool
	value func(*values) merge.Cell

	keepsZeros bool           // see pinot.Field's TrailingZeros
	state      aggregate.Kind // that the column holds, if any
	length     int            // of the last value, for a state that needs one size
}

type row struct {
	kind  catalog.RowKind
	order []pinot.Value
	json  []byte // without its closing brace
}

func newPartWriter(r *reader) (*partWriter, error) {
	w, view := &partWriter{reader: r}, r.status.View
	for i, key := range view.Keys {
		w.addKey(key.Column, i)
	}
	for _, state := range view.States {
		if err := w.addState(state); err != nil {
			return nil, err
		}
	}
	for _, column := range view.Columns {
		if key := rel.IndexOf(view.KeyExprs(), column.Expr.Expr); key >= 0 {
			w.addKey(column.Name, key)
		}
	}
	for i, column := range computedColumns(view) {
		w.addField(column.Name, false, func(v *values) merge.Cell { return v.outputs[i] })
	}
	w.addTime()
	return w, nil
}

// computedColumns lists the columns that are not keys, in the order of a reader's outputs.
func computedColumns(view *catalog.View) []catalog.Column {
	keys := view.KeyExprs()
	return slices.DeleteFunc(slices.Clone(view.Columns), func(column catalog.Column) bool { return rel.IndexOf(keys, column.Expr.Expr) >= 0 })
}

func (w *partWriter) addState(state catalog.State) error {
	index, ok := w.program.StateIndex(state.State())
	if !ok {
		return fmt.Errorf("the view's query no longer gives the state in column %s", state.Columns[0])
	}
	for i, cell := range state.Kind.Cells() {
		name := state.Columns[i]
		output := slices.IndexFunc(computedColumns(w.status.View), func(column catalog.Column) bool { return column.Name == name })
		w.addField(name, false, func(v *values) merge.Cell {
			if v.spoiled && output >= 0 { // readers see this column, and no state is read from it
				return v.outputs[output]
			}
			return merge.Cell{Value: v.states[index][i], Type: cell.Type}
		})
		w.fields[len(w.fields)-1].state = state.Kind
	}
	return nil
}

func (w *partWriter) addTime() {
	if w.status.Time != nil {
		column := w.status.Time.Column
		w.addField(catalog.TimeColumn, true, func(v *values) merge.Cell { return merge.Cell{Value: column.Value(v.time), Type: column.Type} })
	}
}

func (w *partWriter) addKey(name string, key int) {
	// Timestamps were read as numbers.
	t := w.status.Keys[key].Type
	if t == pinot.Timestamp {
		t = pinot.Long
	}
	w.addField(name, true, func(v *values) merge.Cell { return merge.Cell{Value: v.keys[key], Type: t} })
}

// addField ignores a name that it has, as when one column is both a state and an output.
func (w *partWriter) addField(name string, key bool, value func(*values) merge.Cell) {
	if !slices.ContainsFunc(w.fields, func(f field) bool { return f.name == name }) {
		stored, _ := w.status.Storage.Schema.Field(name)
		label, _ := json.Marshal(name) // a string always marshals
		w.fields = append(w.fields, field{name: name, label: append(label, ':'), to: stored.Type, key: key, value: value, keepsZeros: stored.TrailingZeros})
	}
}

func (w *partWriter) add(ctx context.Context, v *values) error {
	copies := int64(1)
	if w.status.Projection {
		copies, v.states[0] = v.rows, []pinot.Value{pinot.Whole(1)}
	}
	return w.addRow(ctx, v, v.order, copies)
}

func (w *partWriter) addRow(ctx context.Context, v *values, order []pinot.Value, copies int64) error {
	encoded, contents, err := w.encode(v)
	for ; copies > 0 && err == nil; copies-- {
		w.rows, w.bytes = append(w.rows, row{v.kind, order, encoded}), w.bytes+len(encoded)
		w.contents = w.contents.With(contents)
		counted := len(w.rows) - int(w.contents.Twins)
		// Twins come before their joined row, and so stay in one part with it.
		if v.kind != catalog.TwinRow && (w.bytes >= maxPartBytes || counted == w.status.Policy.MaxPartRows) {
			err = w.flush(ctx)
		}
	}
	return err
}

// nullError names a column that has a null against ASSERT NOT NULL.
type nullError string

func (column nullError) Error() string { return "column " + string(column) + " has a null" }

// encode writes a row, and says what is unusual in it.
func (w *partWriter) encode(v *values) (out []byte, contents catalog.Contents, err error) {
	contents.Unmergeable = v.spoiled
	if v.kind == catalog.TwinRow {
		contents.Twins = 1
	}
	out = append(make([]byte, 0, w.bytes/max(len(w.rows), 1)+16), '{')
	for i := range w.fields {
		f := &w.fields[i]
		cell, err := f.value(v).Fit(f.to)
		if err == nil {
			err = f.checkStorable(cell, w.release)
		}
		if err != nil {
			return nil, contents, fmt.Errorf("column %s: %w", f.name, err)
		}
		if cell.Value.IsNull() && slices.Contains(w.status.NotNull, f.name) {
			return nil, contents, nullError(f.name)
		}
		if f.needsStandIn(cell.Value, w.release) {
			cell.Value = catalog.StandIn(cell.Value)
			contents.StandIns = contents.StandIns.With(f.name)
			contents.Unmergeable = contents.Unmergeable || f.key || f.state != ""
		}
		if f.state.NeedsOneSize() {
			length := len(cell.Value.Text())
			contents.Unmergeable = contents.Unmergeable || f.length != 0 && f.length != length
			f.length = length
		}
		if f.to == pinot.Timestamp && !cell.Value.IsNull() {
			// Pinot takes a small number, such as a missing timestamp's 0, for an INT and refuses it.
			cell.Value = pinot.Text(strconv.FormatInt(cell.Value.Int(), 10))
		}
		out = append(cell.Value.AppendJSON(append(out, f.label...), f.to), ',')
	}
	return out, contents, nil
}

// needsStandIn reports whether Pinot's ingestion would alter a value without a word.
// It lets an aggregate's -0.0 become 0.0, which is an equal number; as a key that
// would join two groups.
func (f *field) needsStandIn(v pinot.Value, release pinot.Release) bool {
	switch v.Kind() {
	case pinot.RealKind:
		minusZero := v.Float() == 0 && math.Signbit(v.Float())
		return release.Has(quirk.AltersSpecialDoubles) && (math.IsNaN(v.Float()) || f.key && minusZero)
	case pinot.TextKind:
		return strings.ContainsRune(v.Text(), 0)
	}
	return false
}

// checkStorable fails for the values that not even a stand-in can carry.
func (f *field) checkStorable(cell merge.Cell, release pinot.Release) error {
	text := cell.Value.Text()
	endsInZero := cell.Type == pinot.BigDecimal && strings.Contains(text, ".") && strings.HasSuffix(text, "0")
	if endsInZero && !f.keepsZeros && release.Has(quirk.StripsTrailingZeros) {
		return fmt.Errorf("the view's table would drop the trailing zeros of %v; CREATE OR REPLACE gives it one that keeps them", cell.Value)
	}
	return catalog.CheckNotStandIn(cell.Value)
}

// flush uploads the rows so far as one part. They are sorted by the keys other
// than time, so that Pinot finds the first key's values without a scan. Twins come last.
func (w *partWriter) flush(ctx context.Context) error {
	if len(w.rows) == 0 {
		return nil
	}
	view := w.status.View
	slices.SortFunc(w.rows, func(a, b row) int {
		if (a.kind == catalog.TwinRow) != (b.kind == catalog.TwinRow) {
			return cmp.Compare(a.kind, b.kind)
		}
		for i := range view.Keys {
			if x, y := a.order[i], b.order[i]; x != y && (view.Time == nil || i != view.Time.Key) {
				if x.IsNull() || y.IsNull() {
					return cmp.Compare(x.Kind(), y.Kind())
				}
				return x.Compare(y)
			}
		}
		return 0
	})
	label := fmt.Sprintf("%s_%s_%d", bucketLabel(w.bucket.Range), w.bucket.ID, len(w.bucket.Parts))
	part := catalog.Part{Rows: int64(len(w.rows)) - w.contents.Twins, Contents: w.contents}
	part.Joined = view.MayHaveTwins()
	body := w.body()
	w.rows, w.bytes, w.contents = nil, 0, catalog.Contents{}
	name, err := w.upload(ctx, view, label, body)
	if err != nil {
		return fmt.Errorf("upload a part: %w", err)
	}
	part.Name = name
	w.bucket.Parts = append(w.bucket.Parts, part)
	return nil
}

// body ends in the marker row. That is a copy of a real row, so that whatever a
// query computes from it is as valid as from the data.
func (w *partWriter) body() io.Reader {
	endings := map[catalog.RowKind]string{}
	for _, kind := range []catalog.RowKind{catalog.JoinedRow, catalog.PlainRow, catalog.MarkerRow, catalog.TwinRow} {
		endings[kind] = fmt.Sprintf("%v:%d}\n", sql.Col(catalog.MarkerColumn), kind)
	}
	last := w.rows[len(w.rows)-1].json
	body := bytes.NewBuffer(make([]byte, 0, w.bytes+len(last)+(len(w.rows)+1)*len(endings[catalog.JoinedRow])))
	for _, row := range w.rows {
		body.Write(row.json)
		body.WriteString(endings[row.kind])
	}
	body.Write(last)
	body.WriteString(endings[catalog.MarkerRow])
	return body
}

func bucketLabel(r timerange.Range) string {
	if r == timerange.Always {
		return "all"
	}
	return r.Start.Time().Format("20060102T150405")
}
