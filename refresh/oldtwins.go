package refresh

import (
	"context"
	"fmt"
	"slices"

	"decant/catalog"
	"decant/internal/storage"
)

// CheckTwins fails while a read of the view could show one group as two.
func (r *Refresher) CheckTwins(ctx context.Context, view *catalog.Entry) error {
	suspects, err := r.Storage.FindTwins(ctx, view, storage.Unmarked(view))
	if err != nil || len(suspects) == 0 {
		return err
	}
	r.Suspect(view.ID)
	return fmt.Errorf("view %s holds a null key apart from its default value, and is joining the two; send the query again", view.Name)
}

// joinOldTwins takes the lease only if the view has unmarked buckets.
func (w *worker) joinOldTwins(ctx context.Context) {
	view := w.config.Catalog.Snapshot().View(w.id)
	if view == nil || len(storage.Unmarked(view)) == 0 {
		return
	}
	err := w.underLease(ctx, w.markOrRewrite)
	if err != nil && ctx.Err() == nil {
		w.config.Log.Warn("cannot join the view's null keys with their defaults; trying again later", "view", view.Name, "error", err)
	}
}

func (w *worker) markOrRewrite(ctx context.Context, lease *catalog.Lease) error {
	view := w.config.Catalog.Snapshot().View(w.id)
	if view == nil {
		return catalog.ErrNotFound
	}
	buckets := slices.DeleteFunc(storage.Unmarked(view), func(bucket *catalog.Bucket) bool { return bucket.Lost })
	suspects, err := w.store.FindTwins(ctx, view, buckets)
	if err != nil {
		return err
	}
	for _, old := range buckets {
		bucket := *old
		bucket.Parts = slices.Clone(old.Parts)
		for i := range bucket.Parts {
			bucket.Parts[i].Joined = true
		}
		if slices.Contains(suspects, old) {
			err = w.builder.Rewrite(ctx, view, old, &bucket)
		}
		if err == nil {
			err = lease.Amend(ctx, old, &bucket)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
