package storage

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
	"decant/internal/sql"
	"decant/internal/timerange"
)

// maxPartBytes bounds an upload, since the controller builds each part itself.
const maxPartBytes = 48 << 20

// Column is a column of the storage table that a Writer fills.
type Column struct {
	Name string
	// Key says that rows are told apart by the column.
	Key bool
	// State is the kind of state that the column holds, if any.
	State aggregate.Kind
}

// Row is one row for a Writer.
type Row struct {
	Kind  catalog.RowKind
	Cells []merge.Cell // one for each Column
	// Order is the view's keys, which the row is sorted by.
	Order []pinot.Value
	// Spoiled says that one of the states means nothing.
	Spoiled bool
	// Hidden says that the row fails the view's HAVING.
	Hidden bool
}

// Writer uploads the rows of one bucket as parts, and adds those to the bucket.
type Writer struct {
	view    *catalog.View
	bucket  *catalog.Bucket
	release pinot.Release
	fields  []field
	upload  func(ctx context.Context, view *catalog.View, label string, rows io.Reader) (string, error)

	// The rest is the part that is being filled.
	rows     []encodedRow
	bytes    int
	contents catalog.Contents
}

// field is how a Column is encoded.
type field struct {
	name       string
	label      []byte // the name as JSON, with its colon
	to         pinot.DataType
	key        bool
	keepsZeros bool           // see pinot.Field's TrailingZeros
	state      aggregate.Kind // that the column holds, if any
	length     int            // of the last value, for a state that needs one size
}

type encodedRow struct {
	kind  catalog.RowKind
	order []pinot.Value
	json  []byte // without its closing brace
}

// NewWriter starts to write a bucket, for a release of Pinot.
func (s *Store) NewWriter(view *catalog.View, bucket *catalog.Bucket, columns []Column, release pinot.Release) *Writer {
	w := &Writer{view: view, bucket: bucket, release: release}
	w.upload = func(ctx context.Context, view *catalog.View, label string, rows io.Reader) (string, error) {
		return s.upload(ctx, view, label, rows, release.Has(quirk.KeepsUploadsApart))
	}
	for _, column := range columns {
		stored, _ := view.Storage.Schema.Field(column.Name)
		label, _ := json.Marshal(column.Name) // a string always marshals
		w.fields = append(w.fields, field{
			name: column.Name, label: append(label, ':'), to: stored.Type,
			key: column.Key, keepsZeros: stored.TrailingZeros, state: column.State,
		})
	}
	return w
}

// Add writes some copies of a row, and uploads each part that becomes full.
func (w *Writer) Add(ctx context.Context, row Row, copies int64) error {
	encoded, contents, err := w.encode(row)
	if err != nil {
		return err
	}
	for range copies {
		w.rows = append(w.rows, encodedRow{row.Kind, row.Order, encoded})
		w.bytes += len(encoded)
		w.contents = w.contents.With(contents)
		// Twins come before their joined row, and so stay in one part with it.
		if row.Kind == catalog.TwinRow || !w.full() {
			continue
		}
		if err := w.Flush(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) full() bool {
	counted := len(w.rows) - int(w.contents.Twins)
	return w.bytes >= maxPartBytes || counted == w.view.Policy.MaxPartRows
}

// NullError names a column that has a null against ASSERT NOT NULL.
type NullError string

func (column NullError) Error() string { return "column " + string(column) + " has a null" }

// encode writes a row, and says what is unusual in it.
func (w *Writer) encode(row Row) (out []byte, contents catalog.Contents, err error) {
	contents.Unmergeable = row.Spoiled
	contents.Hides = row.Hidden
	if row.Kind == catalog.TwinRow {
		contents.Twins = 1
	} else if row.Hidden {
		contents.Hidden = 1
	}
	out = append(make([]byte, 0, w.bytes/max(len(w.rows), 1)+16), '{')
	for i := range w.fields {
		f := &w.fields[i]
		cell, err := row.Cells[i].Fit(f.to)
		if err == nil {
			err = f.checkStorable(cell, w.release)
		}
		if err != nil {
			return nil, contents, fmt.Errorf("column %s: %w", f.name, err)
		}
		if cell.Value.IsNull() && !row.Hidden && slices.Contains(w.view.NotNull, f.name) {
			return nil, contents, NullError(f.name)
		}
		if f.needsStandIn(cell.Value, w.release) {
			cell.Value = catalog.StandIn(cell.Value)
			contents.StandIns = contents.StandIns.With(f.name)
			contents.Unmergeable = contents.Unmergeable || f.key || f.state != ""
		}
		if f.state.Facts().OneSize {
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

// Flush uploads the rows so far as one part. They are sorted by the keys other
// than time, so that Pinot finds the first key's values without a scan. Twins come last.
func (w *Writer) Flush(ctx context.Context) error {
	if len(w.rows) == 0 {
		return nil
	}
	view := w.view
	slices.SortFunc(w.rows, func(a, b encodedRow) int {
		if (a.kind == catalog.TwinRow) != (b.kind == catalog.TwinRow) {
			return cmp.Compare(a.kind, b.kind)
		}
		for i := range view.Keys {
			x := a.order[i]
			y := b.order[i]
			if x != y && (view.Time == nil || i != view.Time.Key) {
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
	w.rows = nil
	w.bytes = 0
	w.contents = catalog.Contents{}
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
func (w *Writer) body() io.Reader {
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
