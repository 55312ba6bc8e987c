package storage

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/quirk"
	"decant/internal/timerange"
)

// maxSegmentBytes bounds the memory that the rows of one segment take until they are uploaded.
const maxSegmentBytes = 48 << 20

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

// Writer uploads the rows of buckets as parts, and adds those to the buckets. The parts
// of several buckets share a segment if they fit.
type Writer struct {
	view    *catalog.View
	release pinot.Release
	fields  []field
	// upload stores rows as a segment, and gives its name.
	upload func(ctx context.Context, label string, rows []storedRow) (string, error)

	open   draft
	closed []draft // the earlier parts of the open part's segment
	// bytes and counted are the size and the Rows of all those parts.
	bytes, counted int
}

// draft is a part that has not been uploaded.
type draft struct {
	bucket   *catalog.Bucket
	rows     []storedRow
	contents catalog.Contents
}

// field is how a Column is stored.
type field struct {
	name       string
	to         pinot.DataType
	key        bool
	keepsZeros bool           // see pinot.Field's TrailingZeros
	state      aggregate.Kind // that the column holds, if any
	oneSize    bool           // the state's values can be merged only if they have one length
	length     int            // of the last of those
}

type storedRow struct {
	kind   catalog.RowKind
	order  []pinot.Value
	values []pinot.Value // one for each field
}

// size is about the memory that the row takes.
func (r storedRow) size() int {
	const rowBytes, valueBytes = 56, 32
	size := rowBytes + valueBytes*(len(r.order)+len(r.values))
	for _, value := range r.values {
		size += len(value.Text())
	}
	return size
}

// NewWriter starts to write a bucket, for a release of Pinot.
func (s *Store) NewWriter(view *catalog.View, bucket *catalog.Bucket, columns []Column, release pinot.Release) *Writer {
	w := &Writer{view: view, release: release, open: draft{bucket: bucket}}
	w.upload = func(ctx context.Context, label string, rows []storedRow) (string, error) {
		return s.upload(ctx, upload{view, release, label, w.fields, rows})
	}
	for _, column := range columns {
		stored, _ := view.Storage.Schema.Field(column.Name)
		w.fields = append(w.fields, field{
			name: column.Name, to: stored.ValueType(), key: column.Key, keepsZeros: stored.TrailingZeros,
			state: column.State, oneSize: column.State.Facts().OneSize,
		})
	}
	return w
}

// Begin makes the rows that follow those of another bucket.
func (w *Writer) Begin(bucket *catalog.Bucket) {
	w.closePart()
	w.open.bucket = bucket
	for i := range w.fields {
		w.fields[i].length = 0
	}
}

// Discard drops those of the present bucket's rows that have not been uploaded.
func (w *Writer) Discard() { w.open = draft{bucket: w.open.bucket} }

// Add writes some copies of a row, and uploads each segment that becomes full.
func (w *Writer) Add(ctx context.Context, row Row, copies int64) error {
	values, contents, err := w.encode(row)
	if err != nil {
		return err
	}
	stored := storedRow{row.Kind, row.Order, values}
	for range copies {
		w.open.rows = append(w.open.rows, stored)
		w.open.contents = w.open.contents.With(contents)
		w.bytes += stored.size()
		if row.Kind == catalog.TwinRow {
			continue // twins come before their joined row, and so stay in one part with it
		}
		w.counted++
		if w.bytes < maxSegmentBytes && w.counted != w.view.Policy.MaxPartRows {
			continue
		}
		if err := w.Flush(ctx); err != nil {
			return err
		}
	}
	return nil
}

// NullError names a column that has a null against ASSERT NOT NULL.
type NullError string

func (column NullError) Error() string { return "column " + string(column) + " has a null" }

// encode gives the values to store for a row, and says what is unusual in it.
func (w *Writer) encode(row Row) (values []pinot.Value, contents catalog.Contents, err error) {
	contents.Unmergeable = row.Spoiled && row.Kind != catalog.JoinedRow // whose states are never merged
	contents.Hides = row.Hidden
	if row.Kind == catalog.TwinRow {
		contents.Twins = 1
	} else if row.Hidden {
		contents.Hidden = 1
	}
	values = make([]pinot.Value, len(w.fields))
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
		if f.oneSize {
			length := len(cell.Value.Text())
			contents.Unmergeable = contents.Unmergeable || f.length != 0 && f.length != length
			f.length = length
		}
		values[i] = cell.Value
	}
	return values, contents, nil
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

// closePart sorts the open part, and ends it with its marker row. That is a copy of a real
// row, so that whatever a query computes from it is as valid as from the data.
func (w *Writer) closePart() {
	rows := w.open.rows
	if len(rows) == 0 {
		return
	}
	slices.SortFunc(rows, w.compare)
	marker := rows[len(rows)-1]
	marker.kind = catalog.MarkerRow
	w.open.rows = append(w.open.rows, marker)
	w.closed = append(w.closed, w.open)
	w.Discard()
}

// compare orders rows by the keys other than time, so that Pinot finds the first key's
// values without a scan. Twins come last.
func (w *Writer) compare(a, b storedRow) int {
	if (a.kind == catalog.TwinRow) != (b.kind == catalog.TwinRow) {
		return cmp.Compare(a.kind, b.kind)
	}
	for i := range w.view.Keys {
		x := a.order[i]
		y := b.order[i]
		if x == y || w.view.Time != nil && i == w.view.Time.Key {
			continue
		}
		if x.IsNull() || y.IsNull() {
			return cmp.Compare(x.Kind(), y.Kind())
		}
		return x.Compare(y)
	}
	return 0
}

// Flush uploads the rows so far as one segment.
func (w *Writer) Flush(ctx context.Context) error {
	w.closePart()
	drafts := w.closed
	w.closed = nil
	w.bytes = 0
	w.counted = 0
	if len(drafts) == 0 {
		return nil
	}
	rows := drafts[0].rows
	for _, d := range drafts[1:] {
		rows = append(rows, d.rows...)
	}
	first := drafts[0].bucket
	segment, err := w.upload(ctx, fmt.Sprintf("%s_%s_%d", bucketLabel(first.Range), first.ID, len(first.Parts)), rows)
	if err != nil {
		return fmt.Errorf("upload a part: %w", err)
	}
	place := catalog.Place{Segment: segment, Of: int64(len(rows))}
	for i, d := range drafts {
		part := catalog.Part{Name: segment, Rows: int64(len(d.rows)) - d.contents.Twins - 1, Contents: d.contents}
		part.Joined = w.view.MayHaveTwins()
		if len(drafts) > 1 {
			part.Name = fmt.Sprintf("%s#%d", segment, i)
			part.Shared = place
		}
		d.bucket.Parts = append(d.bucket.Parts, part)
		place.First += part.StoredRows()
	}
	return nil
}

func bucketLabel(r timerange.Range) string {
	if r == timerange.Always {
		return "all"
	}
	return r.Start.Time().Format("20060102T150405")
}
