package build

import (
	"context"

	"decant/catalog"
	"decant/internal/timerange"
)

// divided is the groups of one slice that spans several buckets, by the range of their bucket.
type divided map[timerange.Range][]*values

// readDivided reads all the groups as one slice, or gives ErrGroupsLost if they are too many for that.
func (r *groupReader) readDivided(ctx context.Context) (divided, error) {
	batches, err := r.fetchBatches(ctx, wholeOf(r.span))
	if err != nil {
		return nil, err
	}
	return r.divide(ctx, batches)
}

// divide finishes the groups of some batches, and sorts them into their buckets.
func (r *groupReader) divide(ctx context.Context, batches []*batch) (divided, error) {
	groups := divided{}
	err := r.writeBatches(ctx, batches, func(_ context.Context, v *values) error {
		bucket := bucketAt(r.status.View, v.time)
		groups[bucket] = append(groups[bucket], v)
		return nil
	})
	return groups, err
}

// bucketAt is the range of the bucket that holds a time.
func bucketAt(view *catalog.View, at timerange.Instant) timerange.Range {
	if view.Time == nil {
		return timerange.Always
	}
	return view.Bucket.Step(at)
}

// forBucket is the attempt as it concerns one of the buckets that it spans.
func (a *attempt) forBucket(bucket *catalog.Bucket) *attempt {
	narrowed := *a
	narrowed.bucket = bucket
	return &narrowed
}

// storeDivided gives some buckets their parts, which share segments, and waits once for all of them.
func (a *attempt) storeDivided(ctx context.Context, reader *groupReader, groups divided, buckets []*catalog.Bucket) error {
	writer := a.store.NewWriter(a.status.View, nil, reader.layout.columns, reader.release)
	for _, bucket := range buckets {
		writer.Begin(bucket)
		err := reader.layout.writeAll(ctx, writer, groups[bucket.Range])
		if err != nil {
			writer.Discard()
		}
		if err := a.forBucket(bucket).keepNull(err); err != nil {
			return err
		}
	}
	if err := writer.Flush(ctx); err != nil {
		return err
	}
	return a.forBucket(&catalog.Bucket{Parts: catalog.PartsOf(buckets...)}).awaitParts(ctx)
}
