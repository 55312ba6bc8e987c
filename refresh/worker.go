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
	"decant/internal/build"
	"decant/internal/clock"
	"decant/internal/pinot"
	"decant/internal/storage"
	"decant/internal/timerange"
)

// worker looks after one view. Whoever holds busy may use the fields below it.
type worker struct {
	id      catalog.ID
	config  *Config
	store   *storage.Store
	builder *build.Builder
	slots   *semaphore.Weighted // for builds, shared with the other views

	dropped   context.Context
	drop      context.CancelFunc
	progress  progress
	suspected atomic.Bool // a query has missed a part

	busy      *semaphore.Weighted
	sweeper   *storage.Sweeper
	occupancy build.Occupancy
	lastPass  timerange.Instant // also of passes that found nothing to do, or left failures
	dueSince  time.Time         // when the work now waiting fell due
	nextTry   time.Time         // after the lease was found taken

	listed   *freshness.Status // that jobs are for
	jobs     []job
	complete bool
}

func newWorker(r *Refresher, id catalog.ID) *worker {
	w := &worker{
		id: id, config: &r.Config, store: r.Storage, slots: r.slots,
		builder: build.New(build.Config{Client: r.Client, Monitor: r.Monitor, Store: r.Storage, Timeout: r.BuildTimeout, Now: r.Now}),
		busy:    semaphore.NewWeighted(1), sweeper: r.Storage.NewSweeper(id),
	}
	w.dropped, w.drop = context.WithCancel(context.Background())
	w.progress.failures = map[timerange.Range]Failure{}
	return w
}

// list gives the jobs that are ripe, and forgets the failures of buckets that need
// building no longer.
func (w *worker) list(status *freshness.Status) []job {
	if w.listed != status {
		w.listed = status
		w.jobs, w.complete = listJobs(status, w.occupancy)
		if w.complete {
			w.progress.forgetExcept(w.jobs)
		}
		for _, bucket := range status.Buckets {
			if bucket.Lost && w.progress.failure(bucket.Range).Attempts == 0 {
				w.progress.record(bucket.Range, pinot.Unsettled("a part was lost"), w.config.Now()) // so that it is retried whatever the schedule
			}
		}
	}
	return ripe(w.jobs, status.View, w.config.Now())
}

// due gives the task that is to run now, if there is one. It does no I/O.
func (w *worker) due(view *catalog.Entry) func(context.Context) {
	now, table := w.config.Now(), w.config.Monitor.Table(view.Base)
	if table == nil || !table.Known(now) || now.Before(w.nextTry) || w.config.Catalog.Standing() == catalog.Behind {
		return nil
	}
	status := table.View(view.ID)
	if status == nil {
		return nil
	}
	if why := w.occasion(status, table.Changed, now); why != none {
		return func(ctx context.Context) { w.report(ctx, w.unattended(ctx, why)) }
	}
	if since := now.Sub(w.sweeper.Swept()); since >= time.Second && (w.suspected.Swap(false) || since >= w.config.Grace/2) {
		return w.sweep
	}
	return nil
}

// occasion is why a pass is made.
type occasion int

const (
	none       occasion = iota
	onSchedule          // for every bucket that needs it
	onRetry             // for the buckets that failed, whatever the schedule
	onResume            // for what a pass left undone, when it was interrupted or ran on another instance
	onRequest           // by REFRESH, also while the view is paused
)

// covers reports whether a pass on this occasion takes a job.
func (w *worker) covers(why occasion, j job, now time.Time) bool {
	failure := w.progress.failure(j.Range)
	return failure.rested(now) && (why != onRetry || failure.Attempts > 0)
}

// occasion says why a pass is due now, if one is. The table last changed at changed.
func (w *worker) occasion(status *freshness.Status, changed, now time.Time) occasion {
	if status.Problem != nil || status.Policy.Paused || !w.progress.failure(wholeView).rested(now) {
		return none
	}
	if w.unfinished(status.Entry) {
		return onResume
	}
	why, last := onRetry, max(w.lastPass, status.LastPass)
	if scheduled(status.View, w.config.Cron, last, timerange.At(now)) {
		why = onSchedule
	}
	jobs := w.list(status)
	if !status.HasStates() && status.Refresh.Every == 0 && len(status.Refresh.At) == 0 {
		// Consuming rows alone start no pass, though a pass takes them in.
		jobs = slices.DeleteFunc(slices.Clone(jobs), func(j job) bool { return j.live && w.progress.failure(j.Range).Attempts == 0 })
	}
	unlocated := !w.complete && (why == onSchedule || w.progress.anyBucket())
	switch work := unlocated || slices.ContainsFunc(jobs, func(j job) bool { return w.covers(why, j, now) }); {
	case why == onSchedule && last == 0, why == onRetry && work:
		return why
	case !work && len(w.mootGaps(status)) > 0:
		return onRetry
	case !work:
		if w.dueSince = (time.Time{}); why == onSchedule {
			w.lastPass = timerange.At(now)
		}
		w.progress.record(wholeView, nil, now)
	case w.debounced(jobs, changed, now):
		return why
	}
	return none
}

// unfinished reports whether a pass has changed the view, and neither its record nor
// this worker says that it ended.
func (w *worker) unfinished(view *catalog.Entry) bool {
	return view.LastBegun() > max(w.lastPass, view.LastPass)
}

// mootGaps gives the view's gaps whose buckets need building no longer.
func (w *worker) mootGaps(status *freshness.Status) []catalog.Gap {
	if len(status.Gaps) == 0 {
		return nil
	}
	needed := map[timerange.Range]bool{}
	for _, j := range w.list(status) {
		needed[j.Range] = true
	}
	if !w.complete {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(status.Gaps), func(gap catalog.Gap) bool { return needed[gap.Range] })
}

// debounced reports whether the table has been quiet, or jobs have waited, long enough.
func (w *worker) debounced(jobs []job, changed, now time.Time) bool {
	if w.dueSince.IsZero() {
		w.dueSince = now
	}
	// A rebuild waits for a burst of changes to end, since it reads everything again.
	// New segments are read only once, and so wait just long enough to be batched.
	ceiling := 6 * w.config.Debounce
	switch {
	case !slices.ContainsFunc(jobs, func(j job) bool { return j.rebuild }):
		ceiling = w.config.Debounce / 5
	case slices.ContainsFunc(jobs, func(j job) bool { return !j.rebuild }):
		ceiling = w.config.Debounce
	}
	return now.Sub(changed) >= w.config.Debounce || now.Sub(w.dueSince) >= ceiling
}

// report takes the outcome of a pass that nobody waits for.
func (w *worker) report(ctx context.Context, err error) {
	switch {
	case ctx.Err() != nil || w.dropped.Err() != nil || errors.Is(err, catalog.ErrBehind):
	case errors.Is(err, catalog.ErrLeaseHeld) || errors.Is(err, catalog.ErrLeaseLost):
		w.nextTry = w.config.Now().Add(time.Second)
	case err == nil || errors.Is(err, errPaused) || errors.As(err, new(Failure)):
		w.progress.record(wholeView, nil, w.config.Now())
	default:
		if !errors.Is(err, pinot.ErrUnsettled) {
			w.config.Log.Warn("cannot work on the view", "view", w.name(), "error", err)
		}
		w.progress.record(wholeView, err, w.config.Now())
	}
}

func (w *worker) name() string {
	if view := w.config.Catalog.Snapshot().View(w.id); view != nil {
		return string(view.Name)
	}
	return string(w.id)
}

// underLease runs f while it holds the view's lease, and cancels it if the lease
// is lost or the view dropped.
func (w *worker) underLease(ctx context.Context, f func(context.Context, *catalog.Lease) error) error {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(w.dropped, func() { cancel(catalog.ErrNotFound) })()
	began := w.config.Now()
	if w.config.LeasePatience > 0 {
		watching.Go(func() { cancel(w.awaitBlindness(ctx, began)) })
	}
	return w.config.Catalog.Hold(ctx, w.id, began, w.config.LeasePatience, f)
}

// awaitBlindness returns once the base table cannot be checked. An instance that is cut
// off from the controller alone would otherwise keep the lease from one that is not.
func (w *worker) awaitBlindness(ctx context.Context, began time.Time) error {
	answered := began
	for clock.Sleep(ctx, time.Second) == nil {
		// ZooKeeper can vouch for the table while the controller, which takes the parts, is out of reach.
		if w.config.Now().Sub(answered) > freshness.MaxAge/3 && w.controllerAnswers(ctx) {
			answered = w.config.Now()
		}
		if w.config.Now().Sub(answered) > freshness.MaxAge {
			return pinot.Unsettled("the controller has not answered for %v", freshness.MaxAge)
		}
		now, view := w.config.Now(), w.config.Catalog.Snapshot().View(w.id)
		if view == nil || now.Sub(began) <= freshness.MaxAge {
			continue
		}
		if table := w.config.Monitor.Table(view.Base); table != nil && !table.Known(now) {
			return pinot.Unsettled("it has not been checked for %v", freshness.MaxAge)
		}
	}
	return nil
}

func (w *worker) controllerAnswers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, freshness.MaxAge/6)
	defer cancel()
	_, err := w.config.Client.Cluster(ctx)
	return err == nil
}

// sweep takes the lease only if the storage table needs something done.
func (w *worker) sweep(ctx context.Context) {
	if w.store.Auditor.CheckCatalog(ctx) != nil {
		return
	}
	w.joinOldTwins(ctx)
	ctx, cancel := context.WithTimeout(ctx, pinot.SettleTime)
	defer cancel()
	needed, err := w.sweeper.Needed(ctx)
	if needed {
		err = w.underLease(ctx, w.sweeper.Tend)
	}
	if err != nil && ctx.Err() == nil {
		w.config.Log.Debug("cannot sweep the view's table", "view", w.name(), "error", err)
	}
}
