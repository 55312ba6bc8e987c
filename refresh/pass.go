package refresh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/panics"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/timerange"
)

// errUnsettled marks a failure that passes once the cluster has caught up with a change.
var errUnsettled = errors.New("the table is changing")

func unsettled(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errUnsettled, fmt.Sprintf(format, args...))
}

var errPaused = errors.New("the view was paused")

// settleTime is how long servers and brokers get to catch up with a change.
const settleTime = 2 * time.Minute

// unattended makes a pass that fell due.
func (w *worker) unattended(ctx context.Context, why occasion) error {
	return w.pass(ctx, why, func(status *freshness.Status) []job {
		return slices.DeleteFunc(slices.Clone(w.list(status)), func(j job) bool { return !w.covers(why, j, w.Now()) })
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
		jobs := slices.DeleteFunc(forced(ripe(w.jobs, status.View, w.Now()), status, force), func(j job) bool { return tried && !behind[j.Range] })
		tried = true
		return jobs
	}
	for {
		err := w.pass(ctx, onRequest, choose)
		if errors.Is(err, errUnsettled) && deadline.IsZero() {
			deadline = w.Now().Add(min(settleTime, w.BuildTimeout))
		}
		if again := errors.Is(err, catalog.ErrLeaseHeld) || errors.Is(err, errUnsettled) && w.Now().Before(deadline); !again {
			return cmp.Or(err, lasting)
		}
		if err := sleep(ctx, 2*tick); err != nil {
			return err
		}
	}
}

// pass takes the lease and does the jobs that choose picks. It gives the Failure
// of one of them, if any failed.
func (w *worker) pass(ctx context.Context, why occasion, choose func(*freshness.Status) []job) error {
	return w.underLease(ctx, func(ctx context.Context, lease *catalog.Lease) error {
		began := timerange.At(w.Now())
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
	view := w.Catalog.Snapshot().View(w.id)
	if view == nil {
		return nil, catalog.ErrNotFound
	}
	if err := w.tendStorage(ctx, lease); err != nil {
		return nil, err
	}
	if err := w.checkInputs(ctx, view); err != nil {
		return nil, err
	}
	// A mark on lost rows may have been a false alarm.
	audit = audit || w.listed != nil && slices.ContainsFunc(w.listed.Compared, func(b freshness.Bucket) bool { return b.Cause == freshness.RowsChanged })
	table, err := w.Monitor.Check(ctx, view.Base, audit)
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
	status, err = w.checkDates(ctx, status)
	if err != nil {
		return nil, err
	}
	w.listed = nil // the survey may change
	w.forgetUnlisted(status)
	if !status.HasStates() && status.Time != nil {
		if err := w.checkDivisible(ctx, status); err != nil {
			return nil, err
		}
	}
	return status, w.survey.update(ctx, w, status)
}

func (w *worker) queryOptions() pinot.Options {
	return pinot.Options{
		pinot.OptionTimeout:             strconv.FormatInt(w.BuildTimeout.Milliseconds(), 10),
		"enableMaterializedViewRewrite": "false",
	}
}

// runJobs does jobs in their order, a few at a time. One that fails stops no other.
func (w *worker) runJobs(ctx context.Context, lease *catalog.Lease, status *freshness.Status, jobs []job, why occasion) error {
	w.progress.begin(len(jobs))
	defer w.progress.begin(0)
	var running sync.WaitGroup
	defer running.Wait()
	own := make(chan struct{}, cmp.Or(status.Policy.MaxBuilds, w.Concurrency))
	for _, j := range jobs {
		own <- struct{}{}
		if err := w.builds.Acquire(ctx, 1); err != nil {
			return err
		}
		if view := w.Catalog.Snapshot().View(w.id); why != onRequest && view != nil && view.Policy.Paused {
			w.builds.Release(1)
			return errPaused
		}
		running.Go(func() {
			defer func() { w.builds.Release(1); <-own }()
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
	bounded, cancel := context.WithTimeout(ctx, w.BuildTimeout)
	defer cancel()
	began := w.Now()
	err := panics.Contain(w.Log, "building "+string(status.Name), func() error { return w.buildBucket(bounded, lease, status, j) })
	if ctx.Err() != nil {
		return
	}
	if err != nil && bounded.Err() != nil {
		err = fmt.Errorf("the build took longer than --build-timeout, %v: %w", w.BuildTimeout, bounded.Err())
	}
	if err != nil && !errors.Is(err, errUnsettled) {
		w.Log.Warn("cannot build a bucket", "view", status.Name, "bucket", j.Range, "error", err)
		w.recordGap(ctx, lease, j, err)
	}
	w.observe(began, err)
	w.progress.advance()
	w.progress.record(j.Range, err, w.Now())
}

// recordGap tells the catalog of a failed job, unless its bucket is valid and was only forced.
func (w *worker) recordGap(ctx context.Context, lease *catalog.Lease, j job, cause error) {
	if !slices.ContainsFunc(w.jobs, func(needed job) bool { return needed.Range == j.Range }) {
		return
	}
	err := lease.RecordGap(ctx, catalog.Gap{Range: j.Range, Pass: j.pass, Cause: cause.Error()})
	if err != nil && ctx.Err() == nil {
		w.Log.Warn("cannot record that a bucket failed", "view", w.name(), "bucket", j.Range, "error", err)
	}
}
