package refresh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/clock"
	"decant/internal/panics"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/timerange"
)

var errPaused = errors.New("the view was paused")

// unattended makes a pass that fell due.
func (w *worker) unattended(ctx context.Context, why occasion) error {
	return w.pass(ctx, why, func(status *freshness.Status) []job {
		return slices.DeleteFunc(slices.Clone(w.list(status)), func(j job) bool { return !w.covers(why, j, w.config.Now()) })
	})
}

// refreshNow passes over the view, and then again over the buckets that failed
// only because the cluster was behind.
func (w *worker) refreshNow(ctx context.Context, force timerange.Range) error {
	var deadline time.Time
	var lasting error // the failure of a bucket that is not tried again
	tried := false
	choose := func(status *freshness.Status) []job {
		behind := map[timerange.Range]bool{}
		for _, failure := range w.progress.report().Failures { // before list forgets those of forced buckets
			if behind[failure.Range] = failure.Passing(); tried && !failure.Passing() && failure.Range != wholeView {
				lasting = failure
			}
		}
		w.list(status)
		jobs := slices.DeleteFunc(forced(ripe(w.jobs, status.View, w.config.Now()), status, force), func(j job) bool { return tried && !behind[j.Range] })
		tried = true
		return jobs
	}
	for {
		err := w.pass(ctx, onRequest, choose)
		if errors.Is(err, pinot.ErrUnsettled) && deadline.IsZero() {
			deadline = w.config.Now().Add(min(pinot.SettleTime, w.config.BuildTimeout))
		}
		if again := errors.Is(err, catalog.ErrLeaseHeld) || errors.Is(err, pinot.ErrUnsettled) && w.config.Now().Before(deadline); !again {
			return cmp.Or(err, lasting)
		}
		if err := clock.Sleep(ctx, 2*tick); err != nil {
			return err
		}
	}
}

// pass takes the lease and does the jobs that choose picks. It gives the Failure
// of one of them, if any failed.
func (w *worker) pass(ctx context.Context, why occasion, choose func(*freshness.Status) []job) error {
	return w.underLease(ctx, func(ctx context.Context, lease *catalog.Lease) error {
		began := timerange.At(w.config.Now())
		status, err := w.prepare(ctx, lease, why == onRequest)
		if err != nil {
			return err
		}
		if why == onResume {
			if !w.unfinished(status.Entry) {
				return nil // the lease's last holder has finished it
			}
			began = status.LastBegun()
		}
		jobs := choose(status)
		if err := lease.CloseGaps(ctx, w.mootGaps(status)); err != nil {
			return err
		}
		for i := range jobs {
			if jobs[i].pass = began; why == onRetry {
				jobs[i].pass = w.lastPass
			}
		}
		if err := w.runJobs(ctx, lease, status, jobs, why); err != nil {
			return err
		}
		if w.dueSince = (time.Time{}); why != onRetry {
			w.lastPass = began
		}
		// A pass that leaves a failure is not recorded, so it is resumed after a restart.
		if w.progress.anyBucket() || w.lastPass <= status.LastPass {
			return w.progress.firstOf(jobs)
		}
		if err := lease.RecordPass(ctx, w.lastPass); err != nil {
			return err
		}
		return w.finish(ctx)
	})
}

// prepare takes a fresh look at the storage table and the base table.
func (w *worker) prepare(ctx context.Context, lease *catalog.Lease, audit bool) (*freshness.Status, error) {
	view := w.config.Catalog.Snapshot().View(w.id)
	if view == nil {
		return nil, catalog.ErrNotFound
	}
	if err := w.sweeper.Tend(ctx, lease); err != nil {
		return nil, err
	}
	if err := w.checkInputs(ctx, view); err != nil {
		return nil, err
	}
	// A mark on lost rows may have been a false alarm.
	audit = audit || w.listed != nil && slices.ContainsFunc(w.listed.Compared, func(b freshness.Bucket) bool { return b.Cause == freshness.RowsChanged })
	table, err := w.config.Monitor.Check(ctx, view.Base, audit)
	if err != nil {
		return nil, fmt.Errorf("check table %s: %w", view.Base, err)
	}
	status := table.View(w.id)
	switch {
	case status == nil:
		return nil, catalog.ErrNotFound
	case status.Problem != nil:
		return nil, status.Problem
	}
	w.listed = nil // the occupancy may change
	status, err = w.builder.Prepare(ctx, status)
	if err != nil {
		return nil, err
	}
	return status, w.builder.Locate(ctx, status, &w.occupancy)
}

// runJobs does jobs in their order, a few at a time. One that fails stops no other.
func (w *worker) runJobs(ctx context.Context, lease *catalog.Lease, status *freshness.Status, jobs []job, why occasion) error {
	w.progress.begin(len(jobs))
	defer w.progress.begin(0)
	var running sync.WaitGroup
	defer running.Wait()
	own := make(chan struct{}, cmp.Or(status.Policy.MaxBuilds, w.config.Concurrency))
	for _, j := range jobs {
		own <- struct{}{}
		if err := w.slots.Acquire(ctx, 1); err != nil {
			return err
		}
		if view := w.config.Catalog.Snapshot().View(w.id); why != onRequest && view != nil && view.Policy.Paused {
			w.slots.Release(1)
			return errPaused
		}
		running.Go(func() {
			defer func() { w.slots.Release(1); <-own }()
			w.attempt(ctx, lease, status, j)
		})
	}
	running.Wait()
	return ctx.Err()
}

func (w *worker) attempt(ctx context.Context, lease *catalog.Lease, status *freshness.Status, j job) {
	if errors.Is(w.progress.failure(j.Range).Err, merge.ErrPartMissing) {
		j.extend = nil // there is nothing sound to merge into
	}
	bounded, cancel := context.WithTimeout(ctx, w.config.BuildTimeout)
	defer cancel()
	began := w.config.Now()
	err := panics.Contain(w.config.Log, "building "+string(status.Name), func() error { return w.buildBucket(bounded, lease, status, j) })
	if ctx.Err() != nil {
		return
	}
	if err != nil && bounded.Err() != nil {
		err = fmt.Errorf("the build took longer than --build-timeout, %v: %w", w.config.BuildTimeout, bounded.Err())
	}
	if err != nil && !errors.Is(err, pinot.ErrUnsettled) {
		w.config.Log.Warn("cannot build a bucket", "view", status.Name, "bucket", j.Range, "error", err)
		w.recordGap(ctx, lease, j, err)
	}
	if w.config.Built != nil && !errors.Is(err, pinot.ErrUnsettled) {
		w.config.Built(w.config.Now().Sub(began), err)
	}
	w.progress.advance()
	w.progress.record(j.Range, err, w.config.Now())
}

// buildBucket builds and publishes a job's bucket, or withdraws it if it can have no rows.
func (w *worker) buildBucket(ctx context.Context, lease *catalog.Lease, status *freshness.Status, j job) error {
	if w.occupancy.Vacant(status, j.Range) {
		return lease.Withdraw(ctx, j.Range)
	}
	if err := w.checkUpstream(status.View); err != nil {
		return err
	}
	bucket, err := w.builder.Build(ctx, status, j.Range, j.extend)
	if err != nil {
		return err
	}
	bucket.Pass = j.pass
	w.config.Log.Debug("built a bucket", "view", status.Name, "bucket", j.Range, "rows", bucket.Rows())
	return lease.Publish(ctx, bucket)
}

// finish ends a pass that left nothing to build. A replacement takes its name then.
func (w *worker) finish(ctx context.Context) error {
	view := w.config.Catalog.Snapshot().View(w.id)
	if view == nil || view.Replaces == "" || !view.Whole() || view.Broken() != nil {
		return nil
	}
	return w.config.Catalog.Swap(ctx, w.id)
}

// recordGap tells the catalog of a failed job, unless its bucket is valid and was only forced.
func (w *worker) recordGap(ctx context.Context, lease *catalog.Lease, j job, cause error) {
	if !slices.ContainsFunc(w.jobs, func(needed job) bool { return needed.Range == j.Range }) {
		return
	}
	err := lease.RecordGap(ctx, catalog.Gap{Range: j.Range, Pass: j.pass, Cause: cause.Error()})
	if err != nil && ctx.Err() == nil {
		w.config.Log.Warn("cannot record that a bucket failed", "view", w.name(), "bucket", j.Range, "error", err)
	}
}
