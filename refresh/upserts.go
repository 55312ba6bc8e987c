package refresh

import (
	"cmp"
	"context"
	"errors"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/build"
)

// movesKeys reports whether a new record can move a row from one of a view's buckets to another.
// A view that stores rows is not divided if it reads an upsert table.
func movesKeys(status *freshness.Status) bool {
	return status.HasStates() && status.Inventory.Table.Upsert()
}

// checkStoodStill gives build.ErrMoving if a key may have moved since the pass began.
func (w *worker) checkStoodStill(ctx context.Context, p *pass) error {
	if !movesKeys(p.status) {
		return nil
	}
	still, err := w.builder.StoodStill(ctx, p.status, p.intake.Position)
	if err == nil && !still {
		return build.ErrMoving
	}
	return err
}

// storeOneMoment gives the extras of an upsert table. Reading bucket by bucket costs least and has no
// limit of size, but needs a table that stands still. Otherwise they come from one query.
func (w *worker) storeOneMoment(ctx context.Context, p *pass, status *freshness.Status, live []*build.LiveBucket) ([]*catalog.Bucket, error) {
	// While a replica may be behind, the counts of another do not show that it stands still.
	if !p.intake.Recheck {
		extras, err := w.storeEachIfStill(ctx, p, status, live)
		if !errors.Is(err, build.ErrMoving) {
			return extras, err
		}
	}
	extras, err := w.storeFromOneRead(ctx, p, status, live)
	if p.intake.Recheck && errors.Is(err, build.ErrMoving) {
		return w.storeEachIfStill(ctx, p, status, live)
	}
	return extras, err
}

func (w *worker) storeEachIfStill(ctx context.Context, p *pass, status *freshness.Status, live []*build.LiveBucket) ([]*catalog.Bucket, error) {
	if err := w.checkStoodStill(ctx, p); err != nil {
		return nil, err
	}
	extras, err := w.storeEach(ctx, p, status.Entry, live)
	if err != nil {
		return nil, err
	}
	return extras, w.checkStoodStill(ctx, p)
}

func (w *worker) storeFromOneRead(ctx context.Context, p *pass, status *freshness.Status, live []*build.LiveBucket) ([]*catalog.Bucket, error) {
	var extras []*catalog.Bucket
	var failure error
	err := w.inSlots(ctx, p, 1, func(int) {
		failure = w.bounded(ctx, p.status, func(ctx context.Context) (err error) {
			extras, err = w.builder.StoreMoment(ctx, status, live)
			return err
		})
	})
	return extras, cmp.Or(err, failure)
}
