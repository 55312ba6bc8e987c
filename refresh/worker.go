package refresh

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/timerange"
)

// worker looks after one view. Whoever holds busy may use the fields below it.
type worker struct {
	*Refresher
	id        catalog.ID
	dropped   context.Context
	drop      context.CancelFunc
	progress  progress
	suspected atomic.Bool
	uploads   sync.Mutex // old controllers mix up parallel uploads to one table
	loaded    sync.Map   // from loadedKey to whether the segment has all its columns

	busy     *semaphore.Weighted
	survey   survey
	lastPass timerange.Instant // also of passes that found nothing to do
	dueSince time.Time         // when the work now waiting fell due
	nextTry  time.Time         // after the lease was found taken
	swept    time.Time
	healing  bool                 // parts were lost, and are rebuilt whatever the schedule
	unused   map[string]time.Time // when each part was first seen unreferenced

	listed   *freshness.Status // that jobs are for
	jobs     []job
	complete bool
}

func newWorker(r *Refresher, id catalog.ID) *worker {
	w := &worker{Refresher: r, id: id, busy: semaphore.NewWeighted(1), swept: r.Now()}
	w.dropped, w.drop = context.WithCancel(context.Background())
	w.progress.failures = map[timerange.Range]Failure{}
	return w
}

func (w *worker) list(status *freshness.Status) []job {
	if w.listed != status {
		w.jobs, w.complete = w.survey.jobs(status)
		w.listed = status
	}
	return ripe(w.jobs, status.View, w.Now())
}

// due gives the task that is to run now, if there is one. It does no I/O.
func (w *worker) due(view *catalog.Entry) func(context.Context) {
	now, table := w.Now(), w.Monitor.Table(view.Base)
	if table == nil || !table.Known(now) || now.Before(w.nextTry) {
		return nil
	}
	status := table.View(view.ID)
	if status == nil {
		return nil
	}
	if status.Problem == nil {
		if wanted := w.wanted(status, table.Changed, now); wanted != nil {
			return func(ctx context.Context) { w.report(ctx, w.passUnderLease(ctx, wanted)) }
		}
	}
	if since := now.Sub(w.swept); since >= time.Second && (w.suspected.Swap(false) || since >= w.Grace/2) {
		return func(ctx context.Context) { w.report(ctx, w.sweep(ctx)) }
	}
	return nil
}

// wanted says which buckets a pass should build now, or gives nil for no pass.
func (w *worker) wanted(status *freshness.Status, changed, now time.Time) func(job) bool {
	rested := func(j job) bool { _, over := w.progress.backoff(j.Range, now); return over }
	retry := func(j job) bool { failed, over := w.progress.backoff(j.Range, now); return failed && over }
	jobs, last := w.list(status), max(w.lastPass, status.LastPass)
	if status.Policy.Paused || !rested(job{Range: timerange.Always}) {
		return nil
	}
	if !w.healing && !scheduled(status.View, w.Cron, last, timerange.At(now)) {
		if slices.ContainsFunc(jobs, retry) {
			return retry
		}
		return nil
	}
	if status.LastPass == 0 || w.healing {
		return rested
	}
	if !slices.ContainsFunc(jobs, rested) && w.complete {
		w.lastPass, w.dueSince = timerange.At(now), time.Time{}
		return nil
	}
	if w.dueSince.IsZero() {
		w.dueSince = now
	}
	// A rebuild waits longer for a burst of changes to end, since it reads everything again.
	ceiling := 6 * w.Debounce
	if slices.ContainsFunc(jobs, func(j job) bool { return !j.rebuild }) {
		ceiling = w.Debounce
	}
	if now.Sub(changed) < w.Debounce && now.Sub(w.dueSince) < ceiling {
		return nil
	}
	return rested
}

func (w *worker) report(ctx context.Context, err error) {
	var failure Failure
	switch {
	case err == nil || ctx.Err() != nil || w.dropped.Err() != nil || errors.As(err, &failure):
	case errors.Is(err, catalog.ErrLeaseHeld):
		w.nextTry = w.Now().Add(time.Second)
	default:
		w.Log.Warn("cannot work on the view", "view", w.name(), "error", err)
		w.progress.record(timerange.Always, err, w.Now())
	}
}

func (w *worker) name() string {
	if view := w.Catalog.Snapshot().View(w.id); view != nil {
		return string(view.Name)
	}
	return string(w.id)
}

// underLease runs f while it holds the view's lease, and cancels it if the lease
// is lost or the view dropped.
func (w *worker) underLease(ctx context.Context, f func(context.Context, *catalog.Lease) error) error {
	lease, err := w.Catalog.Acquire(ctx, w.id, w.Now(), w.LeasePatience)
	if err != nil {
		return err
	}
	work, cancel := context.WithCancelCause(ctx)
	defer context.AfterFunc(w.dropped, func() { cancel(catalog.ErrNotFound) })()
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for w.LeasePatience > 0 && sleep(work, w.LeasePatience/4) == nil {
			// A renewal that was cut short would leave the lease's version unknown.
			bounded, done := context.WithTimeout(context.WithoutCancel(ctx), w.LeasePatience/2)
			if err := lease.Renew(bounded); errors.Is(err, catalog.ErrLeaseLost) {
				cancel(err)
			}
			done()
		}
	})
	if err = f(work, lease); err != nil && work.Err() != nil {
		err = context.Cause(work)
	}
	cancel(nil)
	renewing.Wait()
	parting, done := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer done()
	lease.Release(parting)
	return err
}

// settleTime is how long REFRESH waits for servers and brokers to catch up.
const settleTime = 2 * time.Minute

// refreshNow passes over the view until nothing is left that could be built.
func (w *worker) refreshNow(ctx context.Context, force timerange.Range) error {
	began, since := timerange.At(w.Now()), w.Now()
	var behind map[timerange.Range]bool // the buckets that failed in the last pass
	for {
		err := w.underLease(ctx, func(ctx context.Context, lease *catalog.Lease) error {
			status, err := w.prepare(ctx, lease, true)
			if err != nil {
				return err
			}
			jobs := forced(w.list(status), status, force, began)
			if behind != nil {
				jobs = slices.DeleteFunc(jobs, func(j job) bool { return !behind[j.Range] })
			}
			err = w.pass(ctx, lease, status, jobs)
			behind = map[timerange.Range]bool{}
			for _, failure := range w.progress.report().Failures {
				behind[failure.Range] = true
			}
			return err
		})
		switch {
		case errors.Is(err, catalog.ErrLeaseHeld):
			since = w.Now()
		case !errors.Is(err, errUnsettled) || w.Now().Sub(since) > min(settleTime, w.BuildTimeout):
			return err
		}
		if err := sleep(ctx, 2*tick); err != nil {
			return err
		}
	}
}

// forced adds to jobs the buckets in force that were built before a time.
func forced(jobs []job, status *freshness.Status, force timerange.Range, before timerange.Instant) []job {
	jobs = slices.Clone(jobs)
	for _, bucket := range slices.Backward(status.Overlapping(force)) {
		if bucket.Built <= before {
			jobs = append(slices.DeleteFunc(jobs, func(j job) bool { return j.Range == bucket.Range }), job{Range: bucket.Range, rebuild: true})
		}
	}
	return jobs
}
