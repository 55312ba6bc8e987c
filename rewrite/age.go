package rewrite

import (
	"time"

	"decant/freshness"
	"decant/internal/reason"
)

// These rules on age are exported so that a report on a view says what planning would do.

// CheckAge gives the reason not to use a view whose watermark is past its stalenessThresholdMs, or nil.
func CheckAge(view *freshness.Status, now time.Time) error {
	age := now.Sub(view.Watermark().Time())
	if view.Policy.StalenessThreshold > 0 && len(view.Buckets) > 0 && age > view.Policy.StalenessThreshold {
		return reason.ViewTooOld.Errorf("the watermark of view %s is %v old", view.Name, age.Round(time.Second))
	}
	return nil
}

// MayReadStale reports whether an allowance for staleness still covers a stale bucket. It is then
// read as it was built, so none covers the bucket that a stream is filling.
func MayReadStale(view *freshness.Status, bucket *freshness.Bucket, allowed time.Duration, now time.Time) bool {
	filling := len(view.Inventory.Consuming) > 0 && bucket.Bucket == view.Buckets[len(view.Buckets)-1]
	return allowed > 0 && !filling && now.Sub(bucket.StaleSince.Time()) <= allowed
}
