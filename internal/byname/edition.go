package byname

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/timerange"
)

// Ready reports whether a view's edition may be read as it is. It then also gives a time before
// which every change is in the edition's rows.
//
// That holds for a snapshot, which its user asked for by a schedule or a pause. It holds for a view
// that may trail its inputs. And it holds if nothing is known to be missing.
func (r *Reader) Ready(ctx context.Context, read *Read, view *catalog.Entry) (asOf timerange.Instant, ready bool) {
	edition := view.Edition()
	if edition == nil || !edition.Whole && !r.Monitor.SealedRowsOnly(ctx, view.View) {
		return 0, false
	}
	if !r.Upkeep.Follows(view.View) || r.mayTrail(read, view) {
		return edition.AsOf, true
	}
	oldest := read.Request.Now.Add(-read.Request.Options.Staleness(view.View))
	if !edition.AsOf.Time().Before(oldest) {
		return edition.AsOf, true
	}
	if !view.ShowsGroups() || !r.holdsEverything(view) {
		return 0, false
	}
	// The check may find a change, so the view is compared again after it.
	err := r.Monitor.Confirm(ctx, view.Base, freshness.Need{Scope: freshness.Everything, Since: oldest})
	return timerange.At(oldest), err == nil && r.holdsEverything(view)
}

// mayTrail reports whether a view may be read some seconds behind its inputs. That is so if no plan
// can complete it, the caller has set no bound, and nothing is holding up its upkeep.
func (r *Reader) mayTrail(read *Read, view *catalog.Entry) bool {
	if view.ShowsGroups() || read.Request.Options.BoundsStaleness() {
		return false
	}
	heldUp := func(view *catalog.Entry) bool {
		return !view.Plain && r.Upkeep.Follows(view.View) && (view.GapError() != nil || r.Monitor.Status(view).Problem != nil)
	}
	return !heldUp(view) && !slices.ContainsFunc(read.Snapshot.Upstream(view.View), heldUp)
}

// holdsEverything reports whether the view's edition has the rows of all the segments that are known.
func (r *Reader) holdsEverything(view *catalog.Entry) bool {
	status := r.Monitor.Status(view)
	if status.Entry != view || status.Problem != nil || view.AwaitsEdition() || status.Inventory.Table.Has(pinot.Realtime) {
		return false
	}
	var built timerange.Set
	for i := range status.Compared {
		bucket := &status.Compared[i]
		if bucket.State() != freshness.Valid || len(bucket.Added) > 0 {
			return false
		}
		built = built.Append(bucket.Range)
	}
	sameParts := slices.Equal(catalog.PartNames(view.Edition().Buckets...), catalog.PartNames(view.Buckets...))
	return sameParts && len(status.Occupied.Minus(built)) == 0
}

// edition gives a view with an edition that may be read, and what Ready says of its time.
func (r *Reader) edition(ctx context.Context, read *Read, view *catalog.Entry) (*catalog.Entry, timerange.Instant, error) {
	if asOf, ready := r.Ready(ctx, read, view); ready {
		return view, asOf, nil
	}
	if !r.Upkeep.Follows(view.View) {
		return nil, 0, refusal.Invalid.Errorf("view %[1]s lacks the rows that were still consuming at its last refresh; REFRESH MATERIALIZED VIEW %[1]s takes them in", view.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(read.Request.Options.Timeout(), catchUpPatience))
	defer cancel()
	current, err := r.Upkeep.CatchUp(ctx, view.ID)
	if err != nil {
		return nil, 0, fmt.Errorf("view %s cannot be brought up to date with its inputs now: %w; to accept older rows, set maxStalenessMs", view.Name, err)
	}
	if err := current.Broken(); err != nil {
		return nil, 0, invalid(err)
	}
	return current, timerange.At(read.Request.Now.Add(-freshness.Recent)), nil
}

// catchUpPatience is how long a query with no timeout of its own waits for a view's upkeep.
const catchUpPatience = time.Minute
