package build

import (
	"context"
	"strings"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// A view with a Finish shows what an outer query makes of all its groups. Pinot runs that query
// on the storage table, and its rows are copied as those of a view that stores rows are.

// Finish computes and stores the rows of a view's Finish over the buckets of its core. It keeps
// those of the last edition, which may be nil, if they were made of the same parts.
func (b *Builder) Finish(ctx context.Context, status *freshness.Status, last, core *catalog.Edition) (*catalog.Bucket, error) {
	stamp := hashOf(strings.Join(core.PartNames(), " "))
	if last != nil && last.Buckets[0].Stamp == stamp && !last.Buckets[0].Lost {
		return last.Buckets[0], nil
	}
	outer, err := overCore(status.View, core)
	if err != nil {
		return nil, err
	}
	// Its one input is the storage table.
	outerStatus := &freshness.Status{
		Entry: &catalog.Entry{View: outer}, Inventory: status.Inventory,
		Inputs: &freshness.Inputs{Snapshot: b.monitor.Catalog.Snapshot()},
	}
	if len(core.Parts()) == 0 {
		// Pinot gives nothing for a table with no segment, though a total of no groups is a row.
		if err := b.store.Seed(ctx, status.View); err != nil {
			return nil, err
		}
	}
	bucket := &catalog.Bucket{ID: catalog.NewID(), Range: timerange.Always, Stamp: stamp, Tables: []pinot.TableName{status.Base}}
	err = b.attempt(ctx, outerStatus, nil, &catalog.Bucket{}, bucket, func(ctx context.Context, a *attempt) error {
		return copyFinish(ctx, a, core)
	})
	if err != nil {
		return nil, err
	}
	for i := range bucket.Parts {
		bucket.Parts[i].Joined = true // These rows have no twins to join.
	}
	bucket.Built = timerange.At(b.now())
	return bucket, nil
}

// copyFinish stores the outer query's rows, and proves that the broker served the whole core before and after.
func copyFinish(ctx context.Context, a *attempt, core *catalog.Edition) error {
	if err := checkEditionServed(ctx, a, a.status.View, core); err != nil {
		return err
	}
	if err := a.keepNull(copyRows(ctx, a)); err != nil {
		return err
	}
	if err := checkEditionServed(ctx, a, a.status.View, core); err != nil {
		return err
	}
	return a.awaitParts(ctx)
}
