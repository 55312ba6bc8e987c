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
	lastPass timerange.Instant // also of passes that found nothing to do, or left failures
	dueSince time.Time         // when the work now waiting fell due
	nextTry  time.Time         // after the lease was found taken
	swept    time.Time
	unused   sightings // of parts that no bucket names
	unserved sightings
	vetted   map[string]bool // others' parts, which an audit has seen
	deleted  map[string]bool // parts, at the last sweep
	forgot   time.Time       // when the records of deleted parts were last removed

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

// list gives the jobs that are ripe, and forgets the failures of buckets that need
// building no longer.
func (w *worker) list(status *freshness.Status) []job {
	if w.listed != status {
		w.listed = status
		if w.jobs, w.complete = w.survey.jobs(status); w.complete {
			w.progress.forgetExcept(w.jobs)
		}
		for _, bucket := range status.Buckets {
			if bucket.Lost && w.progress.failure(bucket.Range).Attempts == 0 {
				w.progress.record(bucket.Range, unsettled("a part was lost"), w.Now()) // so that it is retried whatever the schedule
			}
		}
	}
	return ripe(w.jobs, status.View, w.Now())
}

// due gives the task that is to run now, if there is one. It does no I/O.
func (w *worker) due(view *catalog.Entry) func(context.Context) {
	now, table := w.Now(), w.Monitor.Table(view.Base)
	if table == nil || !table.Known(now) || now.Before(w.nextTry) || w.Catalog.Standing() == catalog.Behind {
		return nil
	}
	status := table.View(view.ID)
	if status == nil {
		return nil
	}
	if why := w.occasion(status, table.Changed, now); why != none {
		return func(ctx context.Context) { w.report(ctx, w.unattended(ctx, why)) }
	}
	if since := now.Sub(w.swept); since >= time.Second && (w.suspected.Swap(false) || since >= w.Grace/2) {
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
	if scheduled(status.View, w.Cron, last, timerange.At(now)) {
		why = onSchedule
	}
	jobs := w.list(status)
	if !status.HasStates() && status.Refresh.Every == 0 && len(status.Refresh.At) == 0 {
		// Consuming rows alone start no pass, though a pass takes them in.
		jobs = slices.DeleteFunc(slices.Clone(jobs), func(j job) bool { return j.live && w.progress.failure(j.Range).Attempts == 0 })
	}
	unsurveyed := !w.complete && (why == onSchedule || w.progress.anyBucket())
	switch work := unsurveyed || slices.ContainsFunc(jobs, func(j job) bool { return w.covers(why, j, now) }); {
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
	ceiling := 6 * w.Debounce
	switch {
	case !slices.ContainsFunc(jobs, func(j job) bool { return j.rebuild }):
		ceiling = w.Debounce / 5
	case slices.ContainsFunc(jobs, func(j job) bool { return !j.rebuild }):
		ceiling = w.Debounce
	}
	return now.Sub(changed) >= w.Debounce || now.Sub(w.dueSince) >= ceiling
}

// report takes the outcome of a pass that nobody waits for.
func (w *worker) report(ctx context.Context, err error) {
	switch {
	case ctx.Err() != nil || w.dropped.Err() != nil || errors.Is(err, catalog.ErrBehind):
	case errors.Is(err, catalog.ErrLeaseHeld) || errors.Is(err, catalog.ErrLeaseLost):
		w.nextTry = w.Now().Add(time.Second)
	case err == nil || errors.Is(err, errPaused) || errors.As(err, new(Failure)):
		w.progress.record(wholeView, nil, w.Now())
	default:
		if !errors.Is(err, errUnsettled) {
			w.Log.Warn("cannot work on the view", "view", w.name(), "error", err)
		}
		w.progress.record(wholeView, err, w.Now())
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
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(w.dropped, func() { cancel(catalog.ErrNotFound) })()
	began := w.Now()
	if w.LeasePatience > 0 {
		watching.Go(func() { cancel(w.awaitBlindness(ctx, began)) })
	}
	return w.Catalog.Hold(ctx, w.id, began, w.LeasePatience, f)
}

// awaitBlindness returns once the base table cannot be checked. An instance that is cut
// off from the controller alone would otherwise keep the lease from one that is not.
func (w *worker) awaitBlindness(ctx context.Context, began time.Time) error {
	answered := began
	for sleep(ctx, time.Second) == nil {
		// ZooKeeper can vouch for the table while the controller, which takes the parts, is out of reach.
		if w.Now().Sub(answered) > freshness.MaxAge/3 && w.controllerAnswers(ctx) {
			answered = w.Now()
		}
		if w.Now().Sub(answered) > freshness.MaxAge {
			return unsettled("the controller has not answered for %v", freshness.MaxAge)
		}
		now, view := w.Now(), w.Catalog.Snapshot().View(w.id)
		if view == nil || now.Sub(began) <= freshness.MaxAge {
			continue
		}
		if table := w.Monitor.Table(view.Base); table != nil && !table.Known(now) {
			return unsettled("it has not been checked for %v", freshness.MaxAge)
		}
	}
	return nil
}

func (w *worker) controllerAnswers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, freshness.MaxAge/6)
	defer cancel()
	_, err := w.Client.Cluster(ctx)
	return err == nil
}
