package refresh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"

	"decant/catalog"
	"decant/internal/pinot"
)

// CreateStorage makes a view's storage table, unless it exists.
func (r *Refresher) CreateStorage(ctx context.Context, view *catalog.View) error {
	w := r.worker(view.ID)
	w.uploads.Lock()
	defer w.uploads.Unlock()
	_, err := r.Client.Configs(ctx, view.Storage.Table)
	if errors.Is(err, pinot.ErrNoTable) {
		if err = r.Catalog.NoteStorage(ctx, view); err == nil {
			err = r.Client.CreateTable(ctx, view.Storage.Schema, view.Storage.Config)
		}
	}
	if pinot.HasStatus(err, http.StatusConflict) { // which is as well if another instance was quicker
		if _, err = r.Client.Configs(ctx, view.Storage.Table); errors.Is(err, pinot.ErrNoTable) {
			err = unsettled("Pinot is still deleting table %s", view.Storage.Table)
		}
	}
	if err != nil {
		return fmt.Errorf("create the view's table: %w", err)
	}
	return nil
}

// upload stores rows as a part of a view, and gives the part's name, which starts with label.
func (w *worker) upload(ctx context.Context, view *catalog.View, label string, rows io.Reader) (string, error) {
	w.uploads.Lock()
	defer w.uploads.Unlock()
	return label, w.Client.Ingest(ctx, view.Storage.Table, label, rows)
}

// sightings is when each of some parts was first seen in a state.
type sightings map[string]time.Time

// renewed forgets the parts that are not among names, and adds the new ones.
func (s sightings) renewed(names []string, now time.Time) sightings {
	next := sightings{}
	for _, name := range names {
		if next[name] = s[name]; next[name].IsZero() {
			next[name] = now
		}
	}
	return next
}

// until lists the parts that were seen no later than a time.
func (s sightings) until(limit time.Time) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(name string) bool { return s[name].After(limit) })
}

// damage is how a storage table differs from the catalog.
type damage struct {
	lost         []*catalog.Bucket // not marked so yet
	unreferenced []string
	broken       []string // parts that no server has held for the grace period
}

func (w *worker) inspectStorage(ctx context.Context) (d damage, err error) {
	view := w.Catalog.Snapshot().View(w.id)
	if view == nil {
		return d, catalog.ErrNotFound
	}
	w.swept = w.Now()
	present, err := w.Client.SegmentNames(ctx, view.Storage.Table, pinot.Offline)
	if err != nil && !pinot.HasStatus(err, http.StatusNotFound) {
		return d, err
	}
	w.unserved = w.unserved.renewed(w.findUnserved(ctx, view, present), w.swept)
	d.broken = w.unserved.until(w.swept.Add(-max(w.Grace, time.Second)))
	sound := map[string]bool{}
	for _, name := range present {
		sound[name] = true
	}
	for _, name := range d.broken {
		delete(sound, name)
	}
	for _, bucket := range view.Buckets {
		if !bucket.Lost && slices.ContainsFunc(bucket.Parts, func(part catalog.Part) bool { return !sound[part.Name] }) {
			d.lost = append(d.lost, bucket)
		}
		for _, part := range bucket.Parts {
			delete(sound, part.Name)
		}
	}
	d.unreferenced = slices.Collect(maps.Keys(sound))
	return d, nil
}

// findUnserved gives the parts that no server holds. It gives none while the base table
// is not whole either, since then servers are down and will bring the parts back.
func (w *worker) findUnserved(ctx context.Context, view *catalog.Entry, present []string) []string {
	if len(present) == 0 {
		return nil
	}
	served, err := w.Client.ServedSegments(ctx, view.Storage.Table)
	unserved := slices.DeleteFunc(slices.Clone(present), func(name string) bool { return served[name] })
	if err != nil || len(unserved) == 0 {
		return nil
	}
	if result, err := w.Client.Query(ctx, pinot.EmptyQuery(view.Base)); err != nil || result.ServersQueried == 0 {
		return nil
	}
	return unserved
}

// sweep takes the lease only if the storage table needs something done.
func (w *worker) sweep(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	d, err := w.inspectStorage(ctx)
	if err == nil && len(d.lost)+len(d.unreferenced)+len(d.broken) > 0 {
		err = w.underLease(ctx, w.tendStorage)
	}
	if err != nil && ctx.Err() == nil {
		w.Log.Debug("cannot sweep the view's table", "view", w.name(), "error", err)
	}
}

// tendStorage restores a missing storage table, marks the buckets that lost a part,
// and deletes the parts that are broken, that were replaced or that a crash left.
func (w *worker) tendStorage(ctx context.Context, lease *catalog.Lease) error {
	view := w.Catalog.Snapshot().View(w.id)
	if view == nil {
		return catalog.ErrNotFound
	}
	if err := w.CreateStorage(ctx, view.View); err != nil {
		return err
	}
	d, err := w.inspectStorage(ctx)
	if err == nil && len(d.unreferenced)+len(d.broken) > 0 {
		// Only under the lease is an unreferenced part sure never to be published, so
		// only then may its grace period begin.
		err = lease.Check(ctx)
	}
	if err != nil {
		return err
	}
	w.unused = w.unused.renewed(d.unreferenced, w.swept)
	for _, bucket := range d.lost {
		w.Log.Warn("a part of the view is missing; its bucket will be rebuilt", "view", view.Name, "bucket", bucket.Range)
		marked := *bucket // and not withdrawn, or a read by name would quietly lack its rows
		marked.Lost = true
		if err := lease.Publish(ctx, &marked); err != nil {
			return err
		}
	}
	for _, name := range append(d.broken, w.unused.until(w.swept.Add(-w.Grace))...) {
		if err := w.Client.DeleteSegment(ctx, view.Storage.Table, name); err != nil {
			w.Log.Warn("cannot delete a part; trying again later", "view", view.Name, "part", name, "error", err)
			break // it does no harm, so it must not hold up builds
		}
	}
	return nil
}

// Suspect asks for a look at a view's storage table, because a query missed a part.
func (r *Refresher) Suspect(view catalog.ID) { r.worker(view).suspected.Store(true) }
