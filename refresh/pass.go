package refresh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// errUnsettled marks a failure that passes once the cluster has caught up with a change.
var errUnsettled = errors.New("the table is changing")

func unsettled(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errUnsettled, fmt.Sprintf(format, args...))
}

func (w *worker) passUnderLease(ctx context.Context, wanted func(job) bool) error {
	return w.underLease(ctx, func(ctx context.Context, lease *catalog.Lease) error {
		status, err := w.prepare(ctx, lease, false)
		if err != nil {
			return err
		}
		jobs := slices.DeleteFunc(slices.Clone(w.list(status)), func(j job) bool { return !wanted(j) })
		return w.pass(ctx, lease, status, jobs)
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
	w.listed = nil
	if _, wide := divide(status); len(wide) > 0 {
		if _, err := w.awaitLoaded(ctx, status, wide); err != nil {
			return nil, err
		}
	}
	return status, w.survey.update(ctx, w.Client, status, w.queryOptions().With(pinot.OptionNullHandling, "false"))
}

func (w *worker) queryOptions() pinot.Options {
	return pinot.Options{
		pinot.OptionTimeout:             strconv.FormatInt(w.BuildTimeout.Milliseconds(), 10),
		"enableMaterializedViewRewrite": "false",
	}
}

// pass does jobs in their order, a few at a time. One that fails stops no other.
func (w *worker) pass(ctx context.Context, lease *catalog.Lease, status *freshness.Status, jobs []job) error {
	began := timerange.At(w.Now())
	w.progress.forgetExcept(slices.Concat(w.jobs, jobs))
	w.progress.begin(len(jobs))
	defer w.progress.begin(0)
	var group errgroup.Group
	group.SetLimit(cmp.Or(status.Policy.MaxBuilds, w.Concurrency))
	failures := make([]error, len(jobs))
	for i, j := range jobs {
		group.Go(func() error {
			failures[i] = w.attempt(ctx, lease, status, j)
			return nil
		})
	}
	_ = group.Wait()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err := lease.RecordPass(ctx, began); err != nil {
		return err
	}
	w.lastPass, w.dueSince, w.healing = began, time.Time{}, false
	// One that will pass comes first, so that REFRESH waits for it before it gives up.
	if i := slices.IndexFunc(failures, func(err error) bool { return errors.Is(err, errUnsettled) }); i >= 0 {
		return failures[i]
	}
	return cmp.Or(failures...)
}

func (w *worker) attempt(ctx context.Context, lease *catalog.Lease, status *freshness.Status, j job) error {
	if err := w.builds.Acquire(ctx, 1); err != nil {
		return err
	}
	defer w.builds.Release(1)
	if view := w.Catalog.Snapshot().View(w.id); view != nil && view.Policy.Paused && !status.Policy.Paused {
		return nil
	}
	bounded, cancel := context.WithTimeout(ctx, w.BuildTimeout)
	defer cancel()
	err := w.buildBucket(bounded, lease, status, j)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	w.progress.record(j.Range, err, w.Now())
	if err == nil {
		return nil
	}
	if !errors.Is(err, errUnsettled) {
		w.Log.Warn("cannot build a bucket", "view", status.Name, "bucket", j.Range, "error", err)
	}
	return Failure{Range: j.Range, Err: err}
}
