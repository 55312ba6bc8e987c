package catalog

import (
	"context"
	"fmt"
	"time"

	"decant/internal/timerange"
)

// A view with the property retention has a lifetime of its own. Its buckets before the Horizon
// are dropped. Those whose rows Pinot has dropped are its history: they stay as they are, since
// they cannot be built again.

// HorizonAt is the Horizon that the view should have at a time.
func (v *View) HorizonAt(now time.Time) timerange.Instant {
	if v.Policy.Retention == 0 || v.Time == nil {
		return 0
	}
	return max(0, v.Bucket.Floor(timerange.At(now.Add(-v.Policy.Retention))))
}

// Expired reports whether a bucket's range is older than the view keeps.
func (v *View) Expired(r timerange.Range) bool { return v.Horizon != 0 && r.End <= v.Horizon }

// IsHistory reports whether the view keeps a bucket as it is. The bucket may be nil.
func (v *View) IsHistory(bucket *Bucket) bool {
	return bucket != nil && bucket.Retained && v.Policy.Retention > 0 && !v.Expired(bucket.Range)
}

// Builds reports whether the view takes a bucket's rows from its inputs.
func (e *Entry) Builds(r timerange.Range) bool {
	return e.Policy.Retention == 0 || !e.Expired(r) && !e.IsHistory(e.bucketAt(r.Start))
}

// checkNotHistory keeps every build from taking the place of a bucket that is history.
func (e *Entry) checkNotHistory(bucket *Bucket) error {
	if !e.IsHistory(bucket) {
		return nil
	}
	return fmt.Errorf("it cannot be built again, since its rows have left table %s; to go on without it, send "+
		"REFRESH MATERIALIZED VIEW %s FROM '%v' TO '%v' DISCARD HISTORY", e.Base, e.Name, bucket.Range.Start, bucket.Range.End)
}

// Discard is Withdraw for a bucket that may be history.
func (l *Lease) Discard(ctx context.Context, r timerange.Range) error {
	return l.setBuckets(ctx, map[timerange.Instant]*Bucket{r.Start: nil})
}

// replaceBuckets is setBuckets for a build.
func (l *Lease) replaceBuckets(ctx context.Context, byStart map[timerange.Instant]*Bucket) error {
	view := l.catalog.Snapshot().View(l.view)
	if view == nil {
		return ErrNotFound
	}
	for start := range byStart {
		if err := view.checkNotHistory(view.bucketAt(start)); err != nil {
			return err
		}
	}
	return l.setBuckets(ctx, byStart)
}
