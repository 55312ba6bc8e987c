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

	slots      *semaphore.Weighted // for builds
	patchSlots *semaphore.Weighted
	detached   *detached

	mu      sync.Mutex
	workers map[catalog.ID]*worker
}

// New makes a Refresher, which follows schedules only while Run runs.
func New(config Config) *Refresher {
	return &Refresher{
		Config: config,
		Storage: storage.New(storage.Config{
			Client: config.Client, Catalog: config.Catalog, Cluster: config.Monitor.Cluster, Grace: config.Grace, Now: config.Now, Log: config.Log,
		}),
		slots: semaphore.NewWeighted(int64(config.Concurrency)), patchSlots: semaphore.NewWeighted(int64(2 * config.Concurrency)),
		detached: newDetached(), workers: map[catalog.ID]*worker{},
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
			task := w.due(view)
			if task == nil {
				w.busy.Release(1)
				continue
			}
			running.Go(func() {
				defer w.busy.Release(1)
				task(ctx)
			})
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

// Drop removes a view from the catalog, stops its builds and deletes its storage.
func (r *Refresher) Drop(ctx context.Context, view *catalog.View) error {
	return r.dropBy(ctx, view, func() error { return r.Catalog.Drop(ctx, view.ID) })
}

// DropAutomatic is Drop for an automatic view, and spares one that has changed since the entry was read.
func (r *Refresher) DropAutomatic(ctx context.Context, judged *catalog.Entry) error {
	return r.dropBy(ctx, judged.View, func() error { return r.Catalog.DropAutomatic(ctx, judged) })
}

func (r *Refresher) dropBy(ctx context.Context, view *catalog.View, remove func() error) error {
	w := r.worker(view.ID)
	if err := remove(); err != nil {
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
