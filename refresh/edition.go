package refresh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/build"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
)

// publishEdition ends a pass that left nothing to build. A replacement takes its name then.
func (w *worker) publishEdition(ctx context.Context, p *pass) error {
	extras, err := w.completeEdition(ctx, p)
	var finished *catalog.Bucket
	if err == nil && p.status.Finish != nil {
		finished, err = w.storeFinish(ctx, p, extras)
	}
	if err != nil {
		if ctx.Err() == nil && !errors.Is(err, pinot.ErrUnsettled) && !errors.Is(err, errPaused) {
			w.recordGap(ctx, p, wholeView, err)
		}
		return err
	}
	if err := p.lease.RecordPass(ctx, p.began, p.intake, extras, finished); err != nil {
		return err
	}
	return w.noteEdition(ctx, p)
}

// noteEdition follows the commit that records a pass.
func (w *worker) noteEdition(ctx context.Context, p *pass) error {
	w.lastPass = p.began
	if p.track != nil {
		if err := w.builder.Remember(ctx, p.track); err != nil {
			w.config.Log.Debug("cannot remember the rows of a small table, so replacing them will rebuild the view", "view", p.status.Name, "error", err)
		}
	}
	view := w.config.Catalog.Snapshot().View(w.id)
	if view == nil {
		return catalog.ErrNotFound
	}
	if p.intake.Whole {
		w.noteCaughtUp(p, view)
	}
	if view.Replaces == "" || view.Broken() != nil {
		return nil
	}
	return w.config.Catalog.Swap(ctx, w.id)
}

// completeEdition settles the pass's intake, and stores the rows that the buckets lack if those are wanted.
func (w *worker) completeEdition(ctx context.Context, p *pass) ([]*catalog.Bucket, error) {
	switch {
	case !mayLackRows(p.status, w.jobs, p.started):
		p.intake.Whole = true
		p.intake.Position = catalog.Position{Content: p.status.Content()}
		return nil, w.checkStoodStill(ctx, p)
	case !p.intake.Whole:
		return nil, nil
	case p.positionErr != nil:
		return nil, p.positionErr
	}
	p.intake.Recheck = needsRecheck(p)
	if !p.status.HasStates() {
		return nil, nil // its query has read the consuming segments with the others
	}
	return w.storeExtras(ctx, p)
}

// storeExtras gives a bucket for each range in which the view's fingerprinted buckets lack rows.
// It keeps those of the last edition that still have the same rows.
func (w *worker) storeExtras(ctx context.Context, p *pass) ([]*catalog.Bucket, error) {
	view := w.config.Catalog.Snapshot().View(w.id)
	if view == nil {
		return nil, catalog.ErrNotFound
	}
	// The pass's own inventory keeps a later change of the table out of the edition.
	status := freshness.Compare(view, p.status.Inventory, nil)
	live, err := w.live.Buckets(ctx, status)
	if err != nil {
		return nil, err
	}
	live = slices.DeleteFunc(live, func(b *build.LiveBucket) bool { return !view.Builds(b.Range) })
	if movesKeys(status) {
		extras, err := w.storeOneMoment(ctx, p, status, live)
		return slices.DeleteFunc(extras, func(b *catalog.Bucket) bool { return !view.Builds(b.Range) }), err
	}
	return w.storeEach(ctx, p, view, live)
}

// storeEach reads and stores, one by one, the live buckets that are not covered.
func (w *worker) storeEach(ctx context.Context, p *pass, view *catalog.Entry, live []*build.LiveBucket) ([]*catalog.Bucket, error) {
	lacking := slices.DeleteFunc(slices.Clone(live), func(b *build.LiveBucket) bool { return b.Covered })
	extras := make([]*catalog.Bucket, len(lacking))
	failures := make([]error, len(lacking))
	err := w.inSlots(ctx, p, len(lacking), func(i int) {
		extras[i] = reusableExtra(view, lacking[i])
		if extras[i] != nil {
			return
		}
		failures[i] = w.bounded(ctx, p.status, func(ctx context.Context) (err error) {
			extras[i], err = lacking[i].Store(ctx)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	for i, failure := range failures {
		if errors.Is(failure, merge.ErrPartMissing) {
			failure = pinot.Unsettled("%v", failure) // the next pass finds the bucket lost, and builds it again
		}
		if failure != nil {
			return nil, fmt.Errorf("the newest rows of bucket %v: %w", lacking[i].Range, failure)
		}
	}
	return extras, nil
}

// reusableExtra finds the bucket of a view's edition that has a live bucket's rows, or gives nil.
func reusableExtra(view *catalog.Entry, live *build.LiveBucket) *catalog.Bucket {
	if view.Intake.Recheck && live.Streaming {
		return nil
	}
	for _, extra := range view.Extras() {
		if extra.Range == live.Range && extra.Stamp == live.StampHash() && !extra.Lost {
			return extra
		}
	}
	return nil
}

// storeFinish gives the rows that the view's Finish makes of its buckets and some extras.
func (w *worker) storeFinish(ctx context.Context, p *pass, extras []*catalog.Bucket) (*catalog.Bucket, error) {
	view := w.config.Catalog.Snapshot().View(w.id)
	if view == nil {
		return nil, catalog.ErrNotFound
	}
	core := &catalog.Edition{Buckets: catalog.WithExtras(view.Buckets, extras)}
	var finished *catalog.Bucket
	var failure error
	err := w.inSlots(ctx, p, 1, func(int) {
		failure = w.bounded(ctx, p.status, func(ctx context.Context) (err error) {
			finished, err = w.builder.Finish(ctx, p.status, view.Edition(), core)
			return err
		})
	})
	return finished, cmp.Or(err, failure)
}
