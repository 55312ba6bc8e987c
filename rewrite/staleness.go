package rewrite

import (
	"math"
	"slices"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
)

// allowance is how stale an answer from a view the user accepts. The query's option
// comes before the view's property.
func (q *prepared) allowance(view *catalog.View) time.Duration {
	if allowed, given := q.Options.maxStaleness(); given {
		return allowed
	}
	return view.Policy.MaxStaleness
}

// need says what must be known of the table for the chosen views to be read.
func (q *prepared) need(chosen []*candidate) freshness.Need {
	need := freshness.Need{Scope: freshness.SealedOnly}
	_, given := q.Options.maxStaleness()
	stream := q.table.Inventory.Table.Has(pinot.Realtime)
	least := time.Duration(math.MaxInt64)
	for _, c := range chosen {
		allowed := q.allowance(c.View)
		// A stream's rows show at once, so a plan that names the consuming segments must
		// know of every one that there was when the query came.
		namesConsuming := stream && !c.everyBucketOpen
		if !given && !namesConsuming {
			allowed = max(allowed, freshness.Recent)
		}
		least = min(least, allowed)
		if !stream || namesConsuming || slices.ContainsFunc(c.buckets, reloadable) {
			need.Scope = freshness.Everything
		}
	}
	need.Since = q.Now.Add(-least)
	return need
}

// reloadable reports whether a bucket's rows may change when a segment moves to
// another server, which looks like a stream's progress.
func reloadable(bucket *freshness.Bucket) bool { return bucket.Fingerprint.Reloaded != nil }

// Staleness is how old the rows of a view may be that a query names.
func (o Options) Staleness(view *catalog.View) time.Duration {
	if allowed, given := o.maxStaleness(); given {
		return allowed
	}
	return max(view.Policy.MaxStaleness, freshness.Recent)
}

// BoundsStaleness reports whether the caller has said how old an answer may be.
func (o Options) BoundsStaleness() bool {
	_, given := o.maxStaleness()
	return given
}
