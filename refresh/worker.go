package refresh

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/build"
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
	// slots and patchSlots are shared with the other views.
	slots, patchSlots *semaphore.Weighted

	// catchUp is Refresher.CatchUp, for the views that this one reads.
	catchUp func(context.Context, catalog.ID) (*catalog.Entry, error)

	dropped   context.Context
	drop      context.CancelFunc
	progress  progress
	journal   journal
	suspected atomic.Bool   // a query has missed a part
	passes    atomic.Uint64 // counts those that have begun

	busy       *semaphore.Weighted
	sweeper    *storage.Sweeper
	occupancy  build.Occupancy
	lastPass   timerange.Instant // also of passes that found nothing to do, or left failures
	dueSince   time.Time         // when the work now waiting fell due
	nextTry    time.Time         // after the lease was found taken
	nextLook   time.Time         // the earliest time to take in more rows of a stream
	live       *build.Live
	helping    *helping             // nil unless another instance has posted builds
	judged     *freshness.Inventory // the last that the view's history was looked for in
	caughtUp   *catalog.Entry       // as the last pass that gave a Whole edition left it
	caughtUpBy uint64               // the number of that pass

	nextRebuild  time.Time // the earliest time to rebuild a view that is mostly patched
	failingSince time.Time // when patches began to fail

	listed   *freshness.Status // that jobs are for
	jobs     []job
	complete bool
}

func newWorker(r *Refresher, id catalog.ID) *worker {
	w := &worker{
		id: id, config: &r.Config, store: r.Storage, slots: r.slots, patchSlots: r.patchSlots, catchUp: r.CatchUp,
		builder: build.New(build.Config{Client: r.Client, Monitor: r.Monitor, Store: r.Storage, Timeout: r.BuildTimeout, Now: r.Now, Log: r.Log}),
		busy:    semaphore.NewWeighted(1), sweeper: r.Storage.NewSweeper(id),
	}
	w.live = w.builder.Live()
	w.dropped, w.drop = context.WithCancel(context.Background())
	w.progress.failures = map[timerange.Range]Failure{}
	return w
}

// list gives the jobs that are ripe, and forgets the failures of buckets that need
// building no longer.
func (w *worker) list(status *freshness.Status) []job {
	if w.listed != status {
		w.relist(status)
	}
	return ripe(w.jobs, status.View, w.config.Now())
}

func (w *worker) relist(status *freshness.Status) {
	w.listed = status
	w.jobs, w.complete = listJobs(status, w.occupancy)
	if w.complete {
		w.progress.forgetExcept(w.jobs)
	}
	for _, bucket := range status.Buckets {
		// A failure has the bucket built again whatever the schedule.
		if bucket.Lost && w.progress.failure(bucket.Range).Attempts == 0 {
			w.progress.record(bucket.Range, pinot.Unsettled("a part was lost"), w.config.Now())
		}
	}
}

// checked reports whether all of the view's tables have been checked recently enough to build by.
func (w *worker) checked(view *catalog.Entry) bool {
	_, checked := w.config.Monitor.OldestCheck(view.View)
	return w.config.Now().Sub(checked) <= freshness.MaxAge
}

// due gives the task that is to run now, if there is one. It does no I/O.
func (w *worker) due(view *catalog.Entry) func(context.Context) {
	now := w.config.Now()
	table := w.config.Monitor.Table(view.Base)
	if table == nil || !w.checked(view) || now.Before(w.nextTry) || w.config.Catalog.Standing() == catalog.Behind {
		return nil
	}
	status := table.View(view.ID)
	if status == nil {
		return nil
	}
	w.observe(status)
	why := w.occasion(status, table.Changed, now)
	switch {
	case why != none:
		return func(ctx context.Context) { w.passOrHelp(ctx, why) }
	case w.retentionDue(status):
		return func(ctx context.Context) { w.keepRetention(ctx, view.Base) }
	case w.lookDue(status, now):
		return func(ctx context.Context) { w.lookAtStreams(ctx, status) }
	case w.sweepDue(now):
		return w.sweep
	}
	return nil
}

func (w *worker) sweepDue(now time.Time) bool {
	since := now.Sub(w.sweeper.Swept())
	return since >= time.Second && (w.suspected.Swap(false) || since >= w.config.Grace/2)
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
	view := w.config.Catalog.Snapshot().View(w.id)
	if view != nil {
		return string(view.Name)
	}
	return string(w.id)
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
