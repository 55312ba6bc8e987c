package build

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/storage"
)

// attempt is one try at one bucket.
type attempt struct {
	monitor *freshness.Monitor
	loads   *loadChecker
	store   *storage.Store
	log     *slog.Logger
	status  *freshness.Status
	source  *source
	old     *catalog.Bucket // what the source's segments are merged into; empty in a full build
	bucket  *catalog.Bucket
	// track, if set, lets the next patch make good what the streams bring during the attempt.
	track *Track
}

// keepNull takes the outcome of writing the parts. A null against ASSERT NOT NULL is no
// failure: the finding is published, so that every instance knows it until the data changes.
func (a *attempt) keepNull(err error) error {
	column, found := errors.AsType[storage.NullError](err)
	if !found {
		return err
	}
	a.bucket.NullIn = string(column)
	a.bucket.Parts = nil
	for _, last := range a.status.Overlapping(a.bucket.Range) {
		if !last.Lost {
			a.bucket.Parts = last.Parts
		}
	}
	return nil
}

// lastRows is how many rows the bucket had at its last build.
func (a *attempt) lastRows() int64 {
	var rows int64
	for _, last := range a.status.Overlapping(a.bucket.Range) {
		rows += last.Rows()
	}
	return rows
}

// awaitParts waits until the brokers return the new parts whole.
func (a *attempt) awaitParts(ctx context.Context) error {
	if len(a.bucket.Parts) == 0 || slices.Equal(a.bucket.Parts, a.old.Parts) {
		return nil
	}
	return a.store.AwaitServed(ctx, a.status.View, a.bucket, a.hasMultiStage(ctx))
}

func (a *attempt) hasMultiStage(ctx context.Context) bool {
	cluster, err := a.monitor.Cluster(ctx) // known since the first scan
	return err == nil && !cluster.Release.Has(quirk.RunsOnlySimpleJoins)
}

// checkUnchanged needs a check that began after the last read. Otherwise rows of a
// new upload could be published under the old CRC, and count as valid if that returns.
func (a *attempt) checkUnchanged(ctx context.Context, buckets ...*catalog.Bucket) error {
	table, err := a.monitor.CheckAfter(ctx, a.status.Base, a.source.lastRead)
	if err != nil {
		return pinot.Unsettled("cannot check it after the build: %v", err)
	}
	if table.Inventory == a.status.Inventory {
		return nil
	}
	for _, bucket := range a.status.Recompare(buckets, table.Inventory) {
		if bucket.Cause != "" && bucket.Cause != freshness.NullFound {
			return pinot.Unsettled("%s during the build", bucket.Cause)
		}
	}
	return checkStillListed(a.source.segments, table.Inventory)
}

// checkListed keeps rows of a new upload of a sealed segment from being stored under the old one's Stamp.
func (a *attempt) checkListed(ctx context.Context, sealed []freshness.Segment) error {
	if len(sealed) == 0 {
		return nil
	}
	table, err := a.monitor.CheckAfter(ctx, a.status.Base, a.source.lastRead)
	if err != nil {
		return pinot.Unsettled("cannot check it after the build: %v", err)
	}
	return checkStillListed(sealed, table.Inventory)
}

// checkStillListed fails unless a later inventory has the same uploads of some segments.
func checkStillListed(segments []freshness.Segment, later *freshness.Inventory) error {
	missing := make(map[loadedKey]string, len(segments))
	for _, segment := range segments {
		missing[loadedKey{segment.Hash, segment.Refreshed}] = segment.Name
	}
	for i := range later.Sealed {
		delete(missing, loadedKey{later.Sealed[i].Hash, later.Sealed[i].Refreshed})
	}
	for _, name := range missing {
		return pinot.Unsettled("segment %s was uploaded again during the build", name)
	}
	return nil
}
