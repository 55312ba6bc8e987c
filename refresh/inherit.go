package refresh

import (
	"context"
	"fmt"
	"slices"

	"decant/catalog"
	"decant/freshness"
)

// The most buckets, and about the most rows, that are derived and published together.
const (
	mostDerivedBuckets = 64
	mostDerivedRows    = 100_000
)

// inheritBuckets gives a replacement the buckets of the view that it replaces, if that stores all of its
// states. The pass then builds only what was stale or could not be derived. It gives the status to build by.
func (w *worker) inheritBuckets(ctx context.Context, p *pass, status *freshness.Status) (*freshness.Status, error) {
	old := w.config.Catalog.Snapshot().View(status.Replaces)
	if old == nil || !old.GivesStatesOf(status.View) {
		return status, nil
	}
	donor := w.config.Monitor.Status(old)
	if donor.Problem != nil {
		return status, nil
	}
	for _, batch := range inBatches(worthDeriving(donor, status)) {
		err := w.bounded(ctx, status, func(ctx context.Context) error {
			derived, err := w.builder.Derive(ctx, status, donor.View, batch)
			if err != nil {
				return err
			}
			for _, bucket := range derived {
				bucket.Pass = p.began
			}
			return p.lease.Publish(ctx, derived...)
		})
		if err == nil {
			continue
		}
		if ctx.Err() != nil || slices.ContainsFunc(batch, donor.IsHistory) && !status.DiscardsHistory {
			return nil, fmt.Errorf("take over the buckets of the view that is replaced: %w", err)
		}
		w.config.Log.Info("cannot compute buckets from the states that the view stores, so they are built again", "view", status.Name, "error", err)
	}
	return w.statusIn(w.config.Monitor.Check(ctx, status.Base, false))
}

// worthDeriving lists the donor's buckets that its heir lacks and would keep. Under a retention
// of the view's own, a stale bucket may turn out to be history.
func worthDeriving(donor, heir *freshness.Status) []*catalog.Bucket {
	var buckets []*catalog.Bucket
	for _, bucket := range donor.Compared {
		kept := !heir.Expired(bucket.Range) && (bucket.State() == freshness.Valid || heir.Policy.Retention > 0)
		if bucket.Derivable() && kept && len(heir.Overlapping(bucket.Range)) == 0 {
			buckets = append(buckets, bucket.Bucket)
		}
	}
	return buckets
}

func inBatches(buckets []*catalog.Bucket) (batches [][]*catalog.Bucket) {
	first := 0
	var rows int64
	for i, bucket := range buckets {
		rows += bucket.Rows()
		if rows >= mostDerivedRows || i+1-first == mostDerivedBuckets || i+1 == len(buckets) {
			batches = append(batches, buckets[first:i+1])
			first = i + 1
			rows = 0
		}
	}
	return batches
}
