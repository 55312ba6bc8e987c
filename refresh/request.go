package refresh

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/clock"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// Refresh returns when every bucket of the view that can be built now is valid, and its
// edition has every row. The buckets that overlap force are rebuilt even if they are valid already. Without
// force, a quarantined view is rebuilt whole, which lifts its quarantine.
func (r *Refresher) Refresh(ctx context.Context, view catalog.ID, force timerange.Range) error {
	w := r.worker(view)
	defer w.journal.working()()
	if err := w.busy.Acquire(ctx, 1); err != nil {
		return err
	}
	defer w.busy.Release(1)
	entry := r.Catalog.Snapshot().View(view)
	if entry == nil || entry.Quarantined == 0 || !force.Empty() {
		return w.refreshNow(ctx, force)
	}
	if err := w.refreshNow(ctx, timerange.Always); err != nil {
		return err
	}
	return r.Catalog.LiftQuarantine(ctx, entry)
}

func (w *worker) refreshNow(ctx context.Context, force timerange.Range) error {
	r := &request{worker: w, why: onRequest, force: force}
	return r.run(ctx)
}

// request is a pass that someone waits for. It is made again while another instance has the
// lease, and over the buckets that failed only because the cluster was behind.
type request struct {
	worker *worker
	why    occasion
	force  timerange.Range
	// met, if set, is asked while the lease is taken whether its holder has done the work.
	met func(context.Context) bool

	deadline time.Time // for the cluster to catch up; set when it is first found behind
	tried    bool
	lasting  error // the failure of a bucket that is not tried again
}

func (r *request) run(ctx context.Context) error {
	for {
		err := r.worker.pass(ctx, r.why, r.choose)
		held := errors.Is(err, catalog.ErrLeaseHeld)
		if held && r.met != nil && r.met(ctx) {
			return nil
		}
		if !held && !r.mayPass(err) {
			return cmp.Or(err, r.lasting)
		}
		if err := clock.Sleep(ctx, 2*tick); err != nil {
			return err
		}
	}
}

// mayPass reports whether an error is worth waiting out.
func (r *request) mayPass(err error) bool {
	if !errors.Is(err, pinot.ErrUnsettled) {
		return false
	}
	config := r.worker.config
	if r.deadline.IsZero() {
		r.deadline = config.Now().Add(min(pinot.SettleTime, config.BuildTimeout))
	}
	return config.Now().Before(r.deadline)
}

// choose takes every job but those that have failed for good during the request.
// A forced bucket is built once.
func (r *request) choose(status *freshness.Status) []job {
	w := r.worker
	failures := w.progress.report().Failures // before list forgets those of forced buckets
	needed := w.list(status)
	all := forced(needed, status, r.force)
	if !r.tried {
		r.tried = true
		return all
	}
	again := map[timerange.Range]bool{}
	for _, j := range needed {
		again[j.Range] = true
	}
	for _, failure := range failures {
		again[failure.Range] = failure.Passing()
		if !failure.Passing() && failure.Range != wholeView {
			r.lasting = failure
		}
	}
	return slices.DeleteFunc(all, func(j job) bool { return !again[j.Range] })
}
