package storage

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sql"
)

// The first release stored twins with no joined row, so that a read by name showed both.
// Its buckets are looked at once. Most have no twins, and are only marked. The others are
// written again from their own rows, so they stay what they were as of their last refresh.

// Unmarked lists the buckets that may hold twins with no joined row.
func Unmarked(view *catalog.Entry) []*catalog.Bucket {
	if !view.MayHaveTwins() {
		return nil
	}
	var buckets []*catalog.Bucket
	for _, bucket := range view.AllBuckets() {
		if slices.ContainsFunc(bucket.Parts, func(part catalog.Part) bool { return !part.Joined }) {
			buckets = append(buckets, bucket)
		}
	}
	return buckets
}

// FindTwins gives those of some buckets in which a key is null in one row and has its default in another.
func (s *Store) FindTwins(ctx context.Context, view *catalog.Entry, buckets []*catalog.Bucket) ([]*catalog.Bucket, error) {
	var suspects []*catalog.Bucket
	for _, i := range view.NullableKeys() {
		field, _ := view.Storage.Schema.Field(view.Keys[i].Column)
		fallback, err := view.Storage.Schema.Default(field)
		if err != nil {
			return nil, err
		}
		// The single-stage engine reads a text as the type of the column that it is compared with.
		text := fallback.Text()
		kind := fallback.Kind()
		if kind != pinot.TextKind && kind != pinot.DecimalKind {
			text = strings.Trim(string(fallback.AppendJSON(nil, field.Type)), `"`)
		}
		key := sql.Col(field.Name)
		withNull, err := bucketsWith(ctx, s.client, view, buckets, sql.Apply(sql.IsNull, key))
		if err != nil {
			return nil, err
		}
		trueDefault := sql.Apply(sql.And, sql.Apply(sql.IsNotNull, key), sql.Apply(sql.Eq, key, sql.Str(text)))
		withBoth, err := bucketsWith(ctx, s.client, view, withNull, trueDefault)
		if err != nil {
			return nil, err
		}
		suspects = append(suspects, withBoth...)
	}
	return suspects, nil
}

// bucketsWith keeps the buckets that have a row which passes a filter. Each part's marker
// row proves that it was searched.
func bucketsWith(ctx context.Context, client *pinot.Client, view *catalog.Entry, buckets []*catalog.Bucket, filter sql.Expr) ([]*catalog.Bucket, error) {
	parts := catalog.PartNames(buckets...)
	if len(parts) == 0 {
		return nil, nil
	}
	marker := sql.Apply(sql.Eq, sql.Col(catalog.MarkerColumn), sql.Int(int64(catalog.MarkerRow)))
	search := &sql.Select{
		Items: []sql.SelectItem{{Expr: pinot.SegmentName}, {Expr: sql.Fn("COUNT", &sql.Star{})}}, From: view.Storage.Table.Source(),
		Where: sql.Apply(sql.And, pinot.InSegments(parts), sql.Apply(sql.Or, marker, filter)), GroupBy: []sql.Expr{pinot.SegmentName}, Limit: new(len(parts)),
	}
	rows, err := client.Select(ctx, pinot.Query{Table: view.Storage.Table, SQL: search.String(), Options: pinot.Options{pinot.OptionNullHandling: "false"}})
	if err != nil {
		return nil, fmt.Errorf("look for null keys in view %s: %w", view.Name, err)
	}
	if len(rows) != len(parts) {
		return nil, fmt.Errorf("the broker serves %d of %d parts of view %s", len(rows), len(parts), view.Name)
	}
	passes := map[string]bool{}
	for _, row := range rows {
		passes[row[0].Text()] = row[1].Int() > 1
	}
	return slices.DeleteFunc(slices.Clone(buckets), func(bucket *catalog.Bucket) bool {
		return !slices.ContainsFunc(bucket.Parts, func(part catalog.Part) bool { return passes[part.Name] })
	}), nil
}
