package build

import (
	"context"

	"golang.org/x/sync/errgroup"

	"decant/catalog"
	"decant/internal/panics"
	"decant/internal/timerange"
)

// uploadsAtOnce bounds the parts that one attempt has on their way to the controller.
const uploadsAtOnce = 4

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

// storeDivided gives each of some buckets parts of its own, and waits once for all of them.
func (a *attempt) storeDivided(ctx context.Context, reader *groupReader, groups divided, buckets []*catalog.Bucket) error {
	uploads, uploading := errgroup.WithContext(ctx)
	uploads.SetLimit(uploadsAtOnce)
	for _, bucket := range buckets {
		uploads.Go(func() error {
			one := a.forBucket(bucket)
			return panics.Contain(a.log, "storing a bucket of "+string(a.status.Name), func() error {
				return one.keepNull(one.storeGroups(uploading, reader, groups[bucket.Range]))
			})
		})
	}
	if err := uploads.Wait(); err != nil {
		return err
	}
	all := &catalog.Bucket{}
	for _, bucket := range buckets {
		all.Parts = append(all.Parts, bucket.Parts...)
	}
	return a.forBucket(all).awaitParts(ctx)
}

func (a *attempt) storeGroups(ctx context.Context, reader *groupReader, groups []*values) error {
	writer := a.store.NewWriter(a.status.View, a.bucket, reader.layout.columns, reader.release)
	for _, v := range groups {
		if err := reader.layout.write(ctx, writer, v); err != nil {
			return err
		}
	}
	return writer.Flush(ctx)
}
