package build

import (
	"context"
	"fmt"
	"slices"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/storage"
)

// Derive gives a view the buckets of another, the donor, that stores all of its states. It reads the
// donor's parts and no row of the base table. Each new bucket has the fingerprint of the old one, and
// so is valid or stale as that is. Their parts share segments.
func (b *Builder) Derive(ctx context.Context, status *freshness.Status, donor *catalog.View, old []*catalog.Bucket) ([]*catalog.Bucket, error) {
	var derived []*catalog.Bucket
	var writer *storage.Writer
	whole := &catalog.Bucket{}
	err := b.attempt(ctx, status, nil, &catalog.Bucket{}, whole, func(ctx context.Context, a *attempt) error {
		for _, original := range old {
			bucket := *original
			bucket.ID = catalog.NewID()
			bucket.Parts = nil
			derived = append(derived, &bucket)
			one := *a
			one.old = original
			one.bucket = &bucket
			reader, err := newGroupReader(&one)
			if err != nil {
				return err
			}
			if writer == nil {
				writer = a.store.NewWriter(status.View, &bucket, reader.layout.columns, reader.release)
			}
			writer.Begin(&bucket)
			if err := reader.copyFrom(ctx, donor, writer); err != nil {
				return err
			}
		}
		if err := writer.Flush(ctx); err != nil {
			return err
		}
		whole.Parts = catalog.PartsOf(derived...)
		return a.awaitParts(ctx)
	})
	return derived, err
}

// copyFrom writes the groups of the reader's old bucket, whose parts lie in a donor's table.
func (r *groupReader) copyFrom(ctx context.Context, donor *catalog.View, writer *storage.Writer) error {
	if len(r.old.Parts) == 0 {
		return nil
	}
	r.status = storedAs(r.status, donor) // the layout of what is written has been settled
	if err := r.findNulls(ctx); err != nil {
		return err
	}
	err := r.readAll(ctx, r.old.Rows(), func(ctx context.Context, v *values) error { return r.layout.write(ctx, writer, v) })
	if err == nil && r.matched != r.old.MatchedRows {
		return fmt.Errorf("the stored groups of bucket %v stand for %d rows, and not for %d", r.span, r.matched, r.old.MatchedRows)
	}
	return err
}

// storedAs is a view's status with its keys and states in the columns of a donor's table.
func storedAs(status *freshness.Status, donor *catalog.View) *freshness.Status {
	view := *status.View
	view.Storage = donor.Storage
	view.Keys = donor.Keys
	view.States = slices.Clone(view.States)
	for i, state := range view.States {
		view.States[i].Columns = donor.Stored(state.State()).Columns
	}
	moved := *status
	moved.Entry = &catalog.Entry{View: &view}
	return &moved
}
