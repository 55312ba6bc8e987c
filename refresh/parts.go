package refresh

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"decant/catalog"
	"decant/internal/merge"
	"decant/internal/pinot"
	"decant/internal/query"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// maxPartBytes bounds an upload, since the controller builds each part itself.
const maxPartBytes = 48 << 20

// partWriter turns groups into rows of the storage table, and uploads them.
type partWriter struct {
	*reader
	fields []field
	rows   []row
	bytes  int
}

// field is a column of the storage table, and where a group's value for it is.
type field struct {
	name  string
	label []byte // the name as JSON, with its colon
	to    pinot.DataType
	key   bool
	value func(*values) merge.Cell
}

// values is everything that is known of one group.
type values struct {
	keys    []pinot.Value
	states  [][]pinot.Value
	outputs []merge.Cell
	time    timerange.Instant
}

type row struct {
	order []pinot.Value
	json  []byte // without its closing brace
}

func newPartWriter(r *reader) (*partWriter, error) {
	w, view := &partWriter{reader: r}, r.status.View
	for i, key := range view.Keys {
		w.addKey(key.Column, i)
	}
	for _, state := range view.States {
		index, ok := r.program.StateIndex(state.State())
		if !ok {
			return nil, fmt.Errorf("the view's query no longer gives the state in column %s", state.Columns[0])
		}
		for i, cell := range state.Kind.Cells() {
			w.addField(state.Columns[i], false, func(v *values) merge.Cell { return merge.Cell{Value: v.states[index][i], Type: cell.Type} })
		}
	}
	computed := 0
	for _, column := range view.Columns {
		if key := query.IndexOf(view.KeyExprs(), column.Expr.Expr); key >= 0 {
			w.addKey(column.Name, key)
			continue
		}
		index := computed
		w.addField(column.Name, false, func(v *values) merge.Cell { return v.outputs[index] })
		computed++
	}
	w.addTime()
	return w, nil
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
		w.fields = append(w.fields, field{name, append(label, ':'), stored.Type, key, value})
	}
}

func (w *partWriter) add(ctx context.Context, groups *merge.Groups, group *merge.Group) error {
	if group.Rows() == 0 {
		return nil
	}
	v, err := w.gather(groups, group)
	if err != nil {
		return err
	}
	copies := int64(1)
	if w.status.Projection {
		copies, v.states[0] = group.Rows(), []pinot.Value{pinot.Whole(1)}
	}
	return w.addRow(ctx, v, group.Keys, copies)
}

func (w *partWriter) addRow(ctx context.Context, v *values, order []pinot.Value, copies int64) error {
	encoded, err := w.encode(v)
	for ; copies > 0 && err == nil; copies-- {
		w.rows, w.bytes = append(w.rows, row{order, encoded}), w.bytes+len(encoded)
		if w.bytes >= maxPartBytes || len(w.rows) == w.status.Policy.MaxPartRows {
			err = w.flush(ctx)
		}
	}
	return err
}

func (w *partWriter) gather(groups *merge.Groups, group *merge.Group) (*values, error) {
	view := w.status.View
	outputs, err := groups.Outputs(group, nil)
	if err != nil {
		return nil, err
	}
	v := &values{keys: slices.Clone(group.Keys), outputs: outputs}
	for _, state := range group.States {
		v.states = append(v.states, state.Cells())
	}
	for _, key := range w.nulls {
		if err := w.checkDefault(view.Keys[key], v.keys[key]); err != nil {
			return nil, err
		}
		v.keys[key] = pinot.Value{}
	}
	if view.Time != nil {
		first, last := timerange.Instant(outputs[len(outputs)-2].Value.Int()), timerange.Instant(outputs[len(outputs)-1].Value.Int())
		step := view.Time.Grain.Step(first)
		if v.time = step.Start; last >= step.End {
			return nil, fmt.Errorf("Pinot puts %v and %v in one grain, and Decant does not; their time zone rules may differ", first, last) //nolint:staticcheck // a name
		}
	}
	return v, nil
}

// checkDefault checks that a null key will read as it does in the base table.
func (w *partWriter) checkDefault(key catalog.Key, reads pinot.Value) error {
	schema := &w.status.Storage.Schema
	field, _ := schema.Field(key.Column)
	fallback, err := schema.Default(field)
	if err == nil && fallback != reads && (key.Type != pinot.Timestamp || fallback.Int() != reads.Int()) {
		return fmt.Errorf("nulls of %v read as %v, but as %v in the view; create it again", key.Expr, reads, fallback)
	}
	return err
}

// nullError names a column that has a null against ASSERT NOT NULL.
type nullError string

func (column nullError) Error() string { return "column " + string(column) + " has a null" }

func (w *partWriter) encode(v *values) ([]byte, error) {
	out := append(make([]byte, 0, w.bytes/max(len(w.rows), 1)+16), '{')
	for _, f := range w.fields {
		cell, err := f.value(v).Fit(f.to)
		if err == nil {
			err = survives(cell, f.key, w.release)
		}
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", f.name, err)
		}
		if cell.Value.IsNull() && slices.Contains(w.status.NotNull, f.name) {
			return nil, nullError(f.name)
		}
		if f.to == pinot.Timestamp && !cell.Value.IsNull() {
			// Pinot takes a small number, such as a missing timestamp's 0, for an INT and refuses it.
			cell.Value = pinot.Text(strconv.FormatInt(cell.Value.Int(), 10))
		}
		out = append(cell.Value.AppendJSON(append(out, f.label...), f.to), ',')
	}
	return out, nil
}

// survives fails for the values that Pinot's ingestion would alter without a word.
// It lets an aggregate's -0.0 become 0.0, which is an equal number; as a key that
// would join two groups.
func survives(cell merge.Cell, key bool, release pinot.Release) error {
	v, cleans := cell.Value, release.AtLeast(1, 0)
	switch f, text := v.Float(), v.Text(); v.Kind() {
	case pinot.RealKind:
		if cleans && (math.IsNaN(f) || key && f == 0 && math.Signbit(f)) {
			return fmt.Errorf("this release of Pinot cannot store %v", v)
		}
	case pinot.TextKind:
		if strings.ContainsRune(text, 0) {
			return errors.New("a value holds a NUL character, at which Pinot would cut it")
		}
	case pinot.DecimalKind:
		if cleans && cell.Type == pinot.BigDecimal && strings.Contains(text, ".") && strings.HasSuffix(text, "0") {
			return fmt.Errorf("this release of Pinot may drop the trailing zeros of %v", v)
		}
	}
	return nil
}

// flush uploads the rows so far as one part. They are sorted by the keys other
// than time, so that Pinot finds the first key's values without a scan.
func (w *partWriter) flush(ctx context.Context) error {
	if len(w.rows) == 0 {
		return nil
	}
	view := w.status.View
	slices.SortFunc(w.rows, func(a, b row) int {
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
	body, rows := w.body(), int64(len(w.rows))
	w.rows, w.bytes = nil, 0
	name, err := w.upload(ctx, view, label, body)
	if err != nil {
		return fmt.Errorf("upload a part: %w", err)
	}
	w.bucket.Parts = append(w.bucket.Parts, catalog.Part{Name: name, Rows: rows})
	return nil
}

// body ends in the marker row. That is a copy of a real row, so that whatever a
// query computes from it is as valid as from the data.
func (w *partWriter) body() io.Reader {
	data, marker := fmt.Sprintf("%v:0}\n", sql.Col(catalog.MarkerColumn)), fmt.Sprintf("%v:1}\n", sql.Col(catalog.MarkerColumn))
	last := w.rows[len(w.rows)-1].json
	body := bytes.NewBuffer(make([]byte, 0, w.bytes+len(last)+(len(w.rows)+1)*len(data)))
	for _, row := range w.rows {
		body.Write(row.json)
		body.WriteString(data)
	}
	body.Write(last)
	body.WriteString(marker)
	return body
}

func bucketLabel(r timerange.Range) string {
	if r == timerange.Always {
		return "all"
	}
	return r.Start.Time().Format("20060102T150405")
}
