// Package refresh decides when a view's buckets are built, has package build compute
// them, and publishes them in the catalog.
package refresh

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/robfig/cron/v3"
	"golang.org/x/sync/semaphore"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/build"
	"decant/internal/clock"
	"decant/internal/pinot"
	"decant/internal/storage"
	"decant/internal/timerange"
)

// Config is what a Refresher needs.
type Config struct {
	Client  *pinot.Client
	Catalog *catalog.Catalog
	Monitor *freshness.Monitor
	// Cron schedules the views that name no schedule. Without it they follow commits.
	Cron        cron.Schedule
	Concurrency int
	// Debounce is how long a table must be quiet before its buckets are rebuilt.
	Debounce     time.Duration
	BuildTimeout time.Duration
	// Grace is how long a replaced part stays, for the plans that still name it.
	Grace time.Duration
	// LeasePatience is how long another instance's lease must go unrenewed before
	// it is taken. It is zero where there can be no other instance.
	LeasePatience time.Duration
	// Built, if set, hears of each attempt at a bucket, except those that only found
	// the table changing.
	Built func(took time.Duration, err error)
	Now   func() time.Time
	Log   *slog.Logger
}

// Refresher keeps every view up to date.
type Refresher struct {
	Config
	Storage *storage.Store

	slots    *semaphore.Weighted // for builds
	detached *detached

	mu      sync.Mutex
	workers map[catalog.ID]*worker
}

// New makes a Refresher, which follows schedules only while Run runs.
func New(config Config) *Refresher {
	return &Refresher{
		Config:  config,
		Storage: storage.New(storage.Config{Client: config.Client, Catalog: config.Catalog, Grace: config.Grace, Now: config.Now, Log: config.Log}),
		slots:   semaphore.NewWeighted(int64(config.Concurrency)), detached: newDetached(), workers: map[catalog.ID]*worker{},
	}
}

const tick = 100 * time.Millisecond

// Run does the work that falls due, until ctx ends.
func (r *Refresher) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	defer r.detached.stop()
	running.Go(func() { r.Storage.SweepTables(ctx) })
	for clock.Sleep(ctx, tick) == nil {
		for _, view := range r.Catalog.Snapshot().Views {
			w := r.worker(view.ID)
			if !w.busy.TryAcquire(1) {
				continue
			}
			if task := w.due(view); task == nil {
				w.busy.Release(1)
			} else {
				running.Go(func() {
					defer w.busy.Release(1)
					task(ctx)
				})
			}
		}
		r.retire()
	}
}

func (r *Refresher) worker(id catalog.ID) *worker {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.workers[id] == nil {
		r.workers[id] = newWorker(r, id)
	}
	return r.workers[id]
}

// retire stops the work on views that were dropped.
func (r *Refresher) retire() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, w := range r.workers {
		if r.Catalog.Snapshot().View(id) == nil {
			w.drop()
			delete(r.workers, id)
		}
	}
}

// Refresh returns when every bucket of the view that can be built now is valid.
// The buckets that overlap force are rebuilt even if they are valid already. Without
// force, a quarantined view is rebuilt whole, which lifts its quarantine.
func (r *Refresher) Refresh(ctx context.Context, view catalog.ID, force timerange.Range) error {
	w := r.worker(view)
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

// Drop removes a view from the catalog, stops its builds and deletes its storage.
func (r *Refresher) Drop(ctx context.Context, view *catalog.View) error {
	w := r.worker(view.ID)
	if err := r.Catalog.Drop(ctx, view.ID); err != nil {
		return err
	}
	w.drop()
	if err := w.busy.Acquire(ctx, 1); err != nil {
		return err
	}
	defer w.busy.Release(1)
	if err := r.Storage.Delete(ctx, view.Storage.Table); err != nil {
		r.Log.Warn("the dropped view's table will be deleted later", "table", view.Storage.Table, "error", err)
	}
	return nil
}

// Progress reports on a view.
func (r *Refresher) Progress(view catalog.ID) Progress { return r.worker(view).progress.report() }

// Suspect asks for a look at a view's storage table, because a query missed a part.
func (r *Refresher) Suspect(view catalog.ID) { r.worker(view).suspected.Store(true) }

// Live starts to follow the rows of a view that stores states.
func (r *Refresher) Live(view catalog.ID) *build.Live { return r.worker(view).builder.Live() }

// Follows reports whether a view follows its inputs. Any other is a snapshot, since its
// user has given it a schedule, made it MANUAL or paused it.
func (r *Refresher) Follows(view *catalog.View) bool { return follows(view, r.Cron) }

// CatchUp gives a view whose edition is Live, and holds every row that its inputs had at the call.
func (r *Refresher) CatchUp(ctx context.Context, id catalog.ID) (*catalog.Entry, error) {
	err := r.Finish(ctx, "catching up", func(ctx context.Context) error { return r.Refresh(ctx, id, timerange.Range{}) })
	if err != nil {
		return nil, err
	}
	view := r.Catalog.Snapshot().View(id)
	if view == nil {
		return nil, catalog.ErrNotFound
	}
	return view, nil
}
