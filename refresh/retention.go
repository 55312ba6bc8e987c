package refresh

import (
	"context"
	"fmt"
	"slices"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// retentionDue reports whether the view's horizon has moved, or its table has changed since its
// history was last looked for. That does not wait for a refresh, since the table's retention may change first.
func (w *worker) retentionDue(status *freshness.Status) bool {
	if status.Policy.Retention == 0 || status.Problem != nil {
		return false
	}
	lostSegment := func(bucket freshness.Bucket) bool {
		return !bucket.Retained && len(bucket.Held) < len(bucket.Fingerprint.Segments)
	}
	return status.HorizonAt(w.config.Now()) > status.Horizon || w.judged != status.Inventory && slices.ContainsFunc(status.Compared, lostSegment)
}

// keepRetention moves the view's horizon on, and marks its history.
func (w *worker) keepRetention(ctx context.Context, base pinot.TableName) {
	err := w.underLease(ctx, func(ctx context.Context, lease *catalog.Lease) error {
		status, err := w.statusIn(w.config.Monitor.Check(ctx, base, false))
		if err == nil {
			_, err = w.applyRetention(ctx, lease, status)
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		w.config.Log.Debug("cannot apply the view's retention", "view", w.name(), "error", err)
		w.nextTry = w.config.Now().Add(leastLookInterval)
	}
}

// applyRetention must see an inventory before any bucket is built by it. It gives the status to build by.
func (w *worker) applyRetention(ctx context.Context, lease *catalog.Lease, status *freshness.Status) (*freshness.Status, error) {
	if status.Policy.Retention == 0 {
		return status, nil
	}
	now := w.config.Now()
	limits, err := w.config.Client.Retention(ctx, status.Base)
	if err != nil {
		return nil, fmt.Errorf("read the base table's retention: %w", err)
	}
	outlived := status.Outlived(limits, now)
	for _, bucket := range outlived {
		built := status.Overlapping(bucket.Range)[0].Bucket
		retained := *bucket
		retained.ID = built.ID
		retained.Pass = built.Pass
		retained.Retained = true
		if err := lease.Amend(ctx, built, &retained); err != nil {
			return nil, err
		}
	}
	moved := status.HorizonAt(now) > status.Horizon
	if moved {
		err := w.config.Catalog.Alter(ctx, w.id, func(view *catalog.View) error {
			view.Horizon = max(view.Horizon, view.HorizonAt(now))
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	w.judged = status.Inventory
	if !moved && len(outlived) == 0 {
		return status, nil
	}
	// The catalog has changed, and so may the table have.
	latest, err := w.statusIn(w.config.Monitor.Check(ctx, status.Base, false))
	if err != nil {
		return nil, err
	}
	return w.applyRetention(ctx, lease, latest)
}

// withinRetention leaves out the jobs for the buckets that the view does not build, and adds
// those that drop a bucket. History that has lost a part keeps its job, whose failure tells the user.
func withinRetention(jobs []job, status *freshness.Status) []job {
	jobs = slices.DeleteFunc(jobs, func(j job) bool {
		built := status.Overlapping(j.Range)
		return status.Expired(j.Range) || len(built) > 0 && built[0].Retained
	})
	for _, bucket := range status.Buckets {
		kept := status.IsHistory(bucket) && !bucket.Lost
		if status.Expired(bucket.Range) || bucket.Retained && !kept {
			jobs = append(jobs, job{Range: bucket.Range, rebuild: true})
		}
	}
	return jobs
}

// History lists the buckets of a view that could not be built again. If that cannot be
// found out, as when the base table is gone, it lists all that have rows.
func (r *Refresher) History(ctx context.Context, view *catalog.Entry) []*catalog.Bucket {
	if view.Policy.Retention == 0 {
		return nil
	}
	all := slices.DeleteFunc(slices.Clone(view.Buckets), func(bucket *catalog.Bucket) bool { return bucket.Rows() == 0 || view.Expired(bucket.Range) })
	status, err := r.worker(view.ID).statusIn(r.Monitor.Check(ctx, view.Base, false))
	if err != nil {
		return all
	}
	limits, err := r.Client.Retention(ctx, view.Base)
	if err != nil {
		return all
	}
	marked := slices.DeleteFunc(slices.Clone(status.Buckets), func(bucket *catalog.Bucket) bool { return !status.IsHistory(bucket) })
	return append(marked, status.Outlived(limits, r.Now())...)
}

// DiscardHistory drops the view's history in a range. The next pass builds there from the rows that are left.
func (r *Refresher) DiscardHistory(ctx context.Context, id catalog.ID, within timerange.Range) error {
	w := r.worker(id)
	if err := w.busy.Acquire(ctx, 1); err != nil {
		return err
	}
	defer w.busy.Release(1)
	return w.underLease(ctx, func(ctx context.Context, lease *catalog.Lease) error {
		view := r.Catalog.Snapshot().View(id)
		if view == nil {
			return catalog.ErrNotFound
		}
		for _, bucket := range r.History(ctx, view) {
			if !bucket.Range.Overlaps(within) {
				continue
			}
			if err := lease.Discard(ctx, bucket.Range); err != nil {
				return err
			}
		}
		return nil
	})
}
