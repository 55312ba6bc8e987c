package freshness

import (
	"time"

	"decant/catalog"
	"decant/internal/timerange"
)

// Updates to an upsert table mostly fall on a few ranges of time, such as the last day. A bucket
// there has lost a row again before a query can use it, and each such query would be forwarded.
// So plans leave those ranges to the base table, and use the view for the rest.

// calmTime is how long a range stays restless after it was last seen to lose a row.
const calmTime = 2 * time.Minute

// losses are the buckets whose proofs failed in one audit, with the rows that each had left.
type losses map[catalog.ID]int64

// restlessness remembers the ranges of each view that go on losing rows.
type restlessness struct {
	previous losses
	until    map[viewRange]time.Time
}

type viewRange struct {
	view catalog.ID
	time timerange.Range
}

// note takes the outcome of an audit, and gives each view's restless time. A single update makes no
// range restless: that takes a bucket which has lost more rows since an earlier audit.
func (r *restlessness) note(views []*Status, found losses, now time.Time) map[catalog.ID]timerange.Set {
	until := map[viewRange]time.Time{}
	restless := map[catalog.ID]timerange.Set{}
	for _, view := range views {
		for _, bucket := range view.Buckets {
			key := viewRange{view.ID, bucket.Range}
			end := r.until[key]
			left, failed := found[bucket.ID]
			before, failedBefore := r.previous[bucket.ID]
			lostMore := failed && failedBefore && left < before
			lostAgain := failed && !failedBefore && now.Before(end)
			if lostMore || lostAgain {
				end = now.Add(calmTime)
			}
			if now.Before(end) {
				until[key] = end
				restless[view.ID] = restless[view.ID].Append(bucket.Range)
			}
		}
	}
	r.previous = found
	r.until = until
	return restless
}
