package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"decant/catalog/kv"
	"decant/internal/timerange"
)

// Gap is a bucket that needed building and could not be built. It is stored, so that
// every instance knows of it, also after a restart.
type Gap struct {
	// Range is empty if the fault was in the Extras of the edition.
	Range timerange.Range `json:"range"`
	// Pass is when the pass that left the gap began.
	Pass  timerange.Instant `json:"pass"`
	Cause string            `json:"cause,omitempty"`
}

// mostCauses is how many of a view's gaps keep their Cause, since they all share one record.
const mostCauses = 16

func (g Gap) describe() string {
	cause := cmp.Or(g.Cause, "its build failed")
	if g.Range == timerange.Always || g.Range.Empty() {
		return cause
	}
	return fmt.Sprintf("bucket %v: %s", g.Range, cause)
}

// LastBegun is when the latest pass that left a trace began. It is after LastPass
// while that pass is under way, and if it was interrupted or left a gap.
func (e *Entry) LastBegun() timerange.Instant {
	last := e.LastPass
	for _, bucket := range e.Buckets {
		last = max(last, bucket.Pass)
	}
	for _, gap := range e.Gaps {
		last = max(last, gap.Pass)
	}
	return last
}

// CheckGaps fails if a failed build has left the view without an edition. A view that has
// one passes, since that is still what its last finished pass made.
func (e *Entry) CheckGaps() error {
	if e.Edition() != nil {
		return nil
	}
	return e.GapError()
}

// GapError names the latest failure that holds up the view's next edition, or is nil.
func (e *Entry) GapError() error {
	if len(e.Gaps) == 0 {
		return nil
	}
	return fmt.Errorf("view %s lacks rows that could not be built: %s", e.Name, e.Gaps[0].describe())
}

// withoutGaps gives the entry's gaps but for those that are closed.
func (e *Entry) withoutGaps(closed func(Gap) bool) []Gap {
	return slices.DeleteFunc(slices.Clone(e.Gaps), closed)
}

// RecordGap notes that a bucket could not be built. Publishing or withdrawing the
// bucket closes the gap.
func (l *Lease) RecordGap(ctx context.Context, gap Gap) error {
	view := l.catalog.Snapshot().View(l.view)
	if view == nil {
		return ErrNotFound
	}
	sameRange := func(other Gap) bool { return other.Range == gap.Range }
	place := slices.IndexFunc(view.Gaps, sameRange)
	if place >= mostCauses || place >= 0 && view.Gaps[place].Cause == gap.Cause {
		return nil // a retry that changes nothing costs no write
	}
	return l.change(ctx, func(e Entry) (*Entry, []kv.Write) {
		e.Gaps = slices.Insert(e.withoutGaps(sameRange), 0, gap)
		for i := mostCauses; i < len(e.Gaps); i++ {
			e.Gaps[i].Cause = ""
		}
		return &e, nil
	})
}

// CloseGaps forgets the gaps of buckets that no longer need building.
func (l *Lease) CloseGaps(ctx context.Context, moot []Gap) error {
	if len(moot) == 0 {
		return nil
	}
	return l.change(ctx, func(e Entry) (*Entry, []kv.Write) {
		e.Gaps = e.withoutGaps(func(gap Gap) bool { return slices.Contains(moot, gap) })
		return &e, nil
	})
}
