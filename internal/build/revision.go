package build

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/delta"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/sql"
	"decant/internal/storage"
	"decant/internal/timerange"
)

// revision is the next edition of a view, while a patch removes rows from it and adds others.
type revision struct {
	attempt  *attempt
	view     *catalog.Entry
	settings *pinot.Settings
	layout   *layout
	fields   []pinot.Field // that hold the view's columns
	limit    int           // of rows in one reply

	buckets map[timerange.Range]*revisedBucket
	parts   map[string][]placedPart // by segment
	writer  *storage.Writer
	writing *revisedBucket
}

// revisedBucket is one bucket of a revision.
type revisedBucket struct {
	old *catalog.Bucket // nil if the range had none
	// kept are the old parts, and added takes the new ones.
	kept  []catalog.Part
	added *catalog.Bucket
	// removed has the $docIds that the patch takes out of the kept parts, by the parts' names.
	removed map[string]*roaring.Bitmap
}

type placedPart struct {
	catalog.Part
	bucket timerange.Range
}

// viewRow is one row of a view, with its values in the types that are stored.
type viewRow struct {
	values []pinot.Value
	bucket timerange.Range
	// part and doc say where a stored row is.
	part string
	doc  uint32
}

func (row viewRow) identity() string {
	key := pinot.Time(row.bucket.Start).AppendKey(nil)
	for _, value := range row.values {
		key = value.AppendKey(key)
	}
	return string(key)
}

func newRevision(a *attempt, settings *pinot.Settings) *revision {
	view := a.status.Entry
	r := &revision{
		attempt: a, view: view, settings: settings, layout: layoutOfRows(view.View), limit: min(usualReplyRows(view.View), mostValues, settings.MaxLimit-1),
		buckets: map[timerange.Range]*revisedBucket{}, parts: map[string][]placedPart{},
	}
	for _, column := range view.Columns {
		field, _ := view.Storage.Schema.Field(column.Name)
		r.fields = append(r.fields, field)
	}
	for _, old := range view.Buckets {
		revised := r.bucket(old.Range)
		revised.old = old
		revised.kept = slices.Clone(old.Parts)
		for _, part := range old.Parts {
			r.parts[part.Segment()] = append(r.parts[part.Segment()], placedPart{part, old.Range})
		}
	}
	r.writer = a.store.NewWriter(view.View, nil, r.layout.columns, settings.Release)
	return r
}

// bucket gives the revision's bucket for a range, which it has from then on.
func (r *revision) bucket(span timerange.Range) *revisedBucket {
	if r.buckets[span] == nil {
		r.buckets[span] = &revisedBucket{added: &catalog.Bucket{ID: catalog.NewID(), Range: span}, removed: map[string]*roaring.Bitmap{}}
	}
	return r.buckets[span]
}

// asStored takes the view's columns from their positions in a row of a reply.
func (r *revision) asStored(cells []pinot.Value, types []pinot.DataType, positions []int) (viewRow, error) {
	row := viewRow{values: make([]pinot.Value, len(positions))}
	for i, position := range positions {
		cell, err := merge.Cell{Value: cells[position], Type: types[position]}.Fit(r.fields[i].Type)
		if err != nil {
			return row, fmt.Errorf("column %s: %w", r.fields[i].Name, err)
		}
		if cell.Value.IsNull() && !r.view.HoldsNulls() {
			return row, fmt.Errorf("column %s has a null", r.fields[i].Name)
		}
		row.values[i] = cell.Value
	}
	return row, nil
}

func (r *revision) position(column string) int {
	return slices.IndexFunc(r.fields, func(field pinot.Field) bool { return field.Name == column })
}

// inScope is the one test for old rows and new, so that no difference between two of Pinot's filters can lose or repeat a row.
func (r *revision) inScope(row viewRow, scope delta.Scope) bool {
	return !slices.ContainsFunc(scope, func(b delta.Bound) bool { return !b.Values.Has(row.values[r.position(b.Column)]) })
}

// rowsIn reads the last edition's rows in a scope.
func (r *revision) rowsIn(ctx context.Context, scope delta.Scope) ([]viewRow, error) {
	parts := r.view.Parts()
	if len(parts) == 0 {
		return nil, nil
	}
	where := r.view.CurrentRows()
	for _, bound := range scope {
		position := r.position(bound.Column)
		where = sql.Apply(sql.And, bound.Values.Fitting(r.fields[position].Type).In(r.stored(position, parts)), where)
	}
	broker := r.attempt.source.broker
	if err := checkPartsServed(ctx, broker, r.view.View, parts); err != nil {
		return nil, err
	}
	rows, err := r.read(ctx, parts, where)
	if err != nil {
		return nil, err
	}
	rows = slices.DeleteFunc(rows, func(row viewRow) bool { return !r.inScope(row, scope) })
	return rows, checkPartsServed(ctx, broker, r.view.View, parts)
}

// stored reads one of the view's columns from some parts.
func (r *revision) stored(position int, parts []catalog.Part) sql.Expr {
	value := r.view.StoredValue(r.fields[position].Name, parts...)
	if r.fields[position].Type == pinot.Timestamp { // whose text is ambiguous
		return &sql.Cast{Value: value, Type: "BIGINT"}
	}
	return value
}

// read gives the rows of the storage table that pass a filter, which keeps only rows of some parts.
func (r *revision) read(ctx context.Context, parts []catalog.Part, where sql.Expr) ([]viewRow, error) {
	table := r.view.Storage.Table
	query := &sql.Select{Items: []sql.SelectItem{{Expr: pinot.SegmentName}, {Expr: pinot.DocID}}, From: table.Source(), Where: where, Limit: new(r.limit + 1)}
	var positions []int
	for i := range r.fields {
		positions = append(positions, len(query.Items))
		query.Items = append(query.Items, merge.Aliased(r.stored(i, parts), i))
	}
	options := r.attempt.source.options.With(pinot.OptionNullHandling, strconv.FormatBool(r.view.HoldsNulls()))
	options[pinot.OptionMultiStage] = "false"
	result, err := r.attempt.source.broker.Query(ctx, pinot.Query{Table: table, SQL: query.String(), Options: options})
	if err != nil {
		return nil, fmt.Errorf("read the view's rows: %w", err)
	}
	if result.Len() > r.limit {
		return nil, needsRebuild("it touches more than %d rows", r.limit)
	}
	rows := make([]viewRow, result.Len())
	for i := range rows {
		cells, err := result.Row(i, pinot.Zone{})
		if err == nil {
			rows[i], err = r.asStored(cells, result.Table.Schema.Types, positions)
		}
		if err == nil {
			err = r.place(&rows[i], cells[0].Text(), cells[1].Int())
		}
		if err != nil {
			return nil, fmt.Errorf("read the view's rows: %w", err)
		}
	}
	return rows, nil
}

func (r *revision) place(row *viewRow, segment string, doc int64) error {
	for _, part := range r.parts[segment] {
		if part.Holds(segment, doc) {
			row.bucket, row.part, row.doc = part.bucket, part.Name, uint32(doc)
			return nil
		}
	}
	return fmt.Errorf("row %d of segment %s is in no part", doc, segment)
}

// replace puts some rows in the place of stored ones. A row that is among both stays where it is.
func (r *revision) replace(ctx context.Context, old, fresh []viewRow) error {
	unmatched := make(map[string][]viewRow, len(old))
	for _, row := range old {
		identity := row.identity()
		unmatched[identity] = append(unmatched[identity], row)
	}
	slices.SortStableFunc(fresh, func(a, b viewRow) int { return cmp.Compare(a.bucket.Start, b.bucket.Start) })
	for _, row := range fresh {
		identity := row.identity()
		if same := unmatched[identity]; len(same) > 0 {
			unmatched[identity] = same[1:]
		} else if err := r.add(ctx, row); err != nil {
			return err
		}
	}
	for _, rows := range unmatched {
		for _, row := range rows {
			removed := r.buckets[row.bucket].removed
			if removed[row.part] == nil {
				removed[row.part] = roaring.New()
			}
			removed[row.part].Add(row.doc)
		}
	}
	return nil
}

func (r *revision) add(ctx context.Context, row viewRow) error {
	if bucket := r.bucket(row.bucket); bucket != r.writing {
		r.writing = bucket
		r.writer.Begin(bucket.added)
	}
	v := &values{time: row.bucket.Start}
	for i, column := range r.view.Columns {
		v.outputs = append(v.outputs, merge.Cell{Value: row.values[i], Type: r.fields[i].Type})
		if isKey(r.view.View, column) {
			v.order = append(v.order, row.values[i])
		}
	}
	return r.writer.Add(ctx, r.layout.row(v), 1)
}

// finish stores the new rows, with those of the parts that are due to be compacted. It gives the buckets that differ from the last edition's.
func (r *revision) finish(ctx context.Context, reloadable bool) ([]*catalog.Bucket, error) {
	all := slices.SortedFunc(maps.Values(r.buckets), func(a, b *revisedBucket) int { return cmp.Compare(a.added.Range.Start, b.added.Range.Start) })
	for _, bucket := range all {
		if err := bucket.remove(); err != nil {
			return nil, err
		}
	}
	if err := r.compact(ctx, all); err != nil {
		return nil, err
	}
	if err := r.writer.Flush(ctx); err != nil {
		return nil, err
	}
	var differing []*catalog.Bucket
	added := &catalog.Bucket{}
	for _, bucket := range all {
		added.Parts = append(added.Parts, bucket.added.Parts...)
		if next := r.next(bucket, reloadable); next != nil {
			differing = append(differing, next)
		}
	}
	return differing, r.attempt.forBucket(added).awaitParts(ctx)
}

// remove marks the removed rows in the kept parts, and drops the parts that have none left.
func (b *revisedBucket) remove() (err error) {
	for i, part := range b.kept {
		if docs := b.removed[part.Name]; docs != nil {
			b.kept[i], err = part.Without(docs)
		}
		if err != nil {
			return needsRebuild("%v", err)
		}
	}
	b.kept = slices.DeleteFunc(b.kept, func(part catalog.Part) bool { return part.Shown() == 0 })
	return nil
}

// next gives the bucket to publish, or nil if the old one stands.
func (r *revision) next(b *revisedBucket, reloadable bool) *catalog.Bucket {
	status := r.attempt.status
	span := b.added.Range
	parts := slices.Concat(b.kept, b.added.Parts)
	if b.old != nil && slices.Equal(parts, b.old.Parts) && status.Overlapping(span)[0].State() == freshness.Valid {
		return nil
	}
	return &catalog.Bucket{
		ID: b.added.ID, Range: span, Parts: parts, Built: timerange.At(r.attempt.source.now()),
		Fingerprint: status.Fingerprint(span, status.Sources(span), reloadable),
		Tables:      status.Inputs.Snapshot.BaseTables(status.Entry),
	}
}
