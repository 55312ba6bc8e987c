// Package report works out how each view stands, what it costs and what it gives. SHOW, DESCRIBE, the
// REST routes, the metrics and the UI all print its results and work out none, so they cannot disagree.
//
// It checks no rights. Its callers pass it the views that their own caller may see.
package report

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/advisor/traffic"
	"decant/internal/pinot"
	"decant/internal/sink"
	"decant/internal/storage/memory"
	"decant/refresh"
)

// Config is what a Reporter needs.
type Config struct {
	Client    *pinot.Client
	Catalog   *catalog.Catalog
	Monitor   *freshness.Monitor
	Refresher *refresh.Refresher
	Memory    *memory.Store
	Traffic   *traffic.Log
	Sinks     *sink.Manager
	// NoRewrite and Shadow are the flags under which no query is answered from a view.
	NoRewrite, Shadow bool
	// CatalogAge is how long other instances' changes may have gone unseen.
	CatalogAge func() time.Duration
	Now        func() time.Time
}

// Reporter reports on views. It asks Pinot nothing while nobody asks for a report. It is safe for concurrent use.
type Reporter struct {
	Config
	started time.Time

	open       context.Context // ends at Close
	close      context.CancelFunc
	background sync.WaitGroup
	sizing     *semaphore.Weighted

	reach reading[pinot.Reach]
	mu    sync.Mutex
	sizes map[catalog.ID]*reading[*int64]
}

// New makes a Reporter.
func New(config Config) *Reporter {
	r := &Reporter{Config: config, started: config.Now(), sizing: semaphore.NewWeighted(mostSizings), sizes: map[catalog.ID]*reading[*int64]{}}
	r.open, r.close = context.WithCancel(context.Background())
	return r
}

// Close ends the measurements under way.
func (r *Reporter) Close() {
	r.close()
	r.background.Wait()
}

// Shared reports whether there may be other instances, whose traffic and memory no report covers.
func (r *Reporter) Shared() bool { return r.Refresher.LeasePatience > 0 }

// patience is how long a report waits for Pinot and the catalog's store. It then leaves out what they did not say.
const patience = 2 * time.Second

// Views reports on some materialized views, in their order.
func (r *Reporter) Views(ctx context.Context, entries []*catalog.Entry) []*View {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	r.forgetDropped()
	sizes := make([]*reading[*int64], len(entries))
	for i, entry := range entries {
		sizes[i] = r.renewSize(entry)
	}
	views := make([]*View, len(entries))
	for i, entry := range entries {
		views[i] = r.view(ctx, entry)
	}
	for i, view := range views {
		view.DiskBytes = sizes[i].await(ctx, r.sizeTrustedSince(entries[i]))
	}
	return views
}

// View is Views for one.
func (r *Reporter) View(ctx context.Context, entry *catalog.Entry) *View {
	return r.Views(ctx, []*catalog.Entry{entry})[0]
}

// Everything is a report on the whole instance.
type Everything struct {
	Views      []*View
	Sinks      []sink.Status
	Reach      pinot.Reach
	Standing   catalog.Standing
	CatalogAge time.Duration
}

// Everything covers every view that has a name, and every sink.
func (r *Reporter) Everything(ctx context.Context) Everything {
	all := Everything{Standing: r.Catalog.Standing(), CatalogAge: r.CatalogAge()}
	var reaching sync.WaitGroup
	reaching.Go(func() { all.Reach = r.Reach(ctx) })
	snapshot := r.Catalog.Snapshot()
	named := slices.DeleteFunc(slices.Clone(snapshot.Views), func(view *catalog.Entry) bool { return view.Replaces != "" })
	all.Views = r.Views(ctx, named)
	all.Sinks = r.SinksOf(ctx, append(named, snapshot.Tables...))
	reaching.Wait()
	return all
}

// SinksOf reports on the sinks of some views and tables.
func (r *Reporter) SinksOf(ctx context.Context, sources []*catalog.Entry) []sink.Status {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return r.Sinks.Statuses(ctx, sources)
}
