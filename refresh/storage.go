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
	"decant/internal/timerange"
)

// CreateStorage makes a view's storage table, unless it exists.
func (r *Refresher) CreateStorage(ctx context.Context, view *catalog.View) error {
	w := r.worker(view.ID)
	w.uploads.Lock()
	defer w.uploads.Unlock()
	configs, err := r.Client.Configs(ctx, view.Storage.Table)
	if err == nil && catalog.ReadLabel(configs[0].Metadata.Custom).TakenFrom(r.Catalog.ID()) {
		_, err = r.Audit(ctx) // which finds the catalog behind
	}
	if errors.Is(err, pinot.ErrNoTable) {
		config := view.Storage.Config
		config.Metadata.Custom = r.Catalog.Label(view).Settings()
		err = r.Client.CreateTable(ctx, view.Storage.Schema, config)
		r.disownIfDropped(ctx, view)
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

// disownIfDropped follows an attempt to create a table, during which another instance
// may have dropped the view and finished with it.
func (r *Refresher) disownIfDropped(ctx context.Context, view *catalog.View) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if r.Catalog.Sync(ctx) == nil && r.Catalog.Snapshot().View(view.ID) == nil {
		_ = r.Catalog.RecordDropped(ctx, view.ID, view.Storage.Table) // or else an audit does
	}
}

// upload stores rows as a part of a view, and gives the part's name, which starts with label.
func (w *worker) upload(ctx context.Context, view *catalog.View, label string, rows io.Reader) (string, error) {
	w.uploads.Lock()
	defer w.uploads.Unlock()
	part, err := w.Catalog.RecordUpload(ctx, view.ID, label, timerange.At(w.Now()))
	if err != nil {
		return "", err
	}
	return part, w.Client.Ingest(ctx, view.Storage.Table, part, rows)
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
	lost      []*catalog.Bucket // not marked so yet
	discarded []string          // parts that the catalog replaced, or uploaded and has not published
	broken    []string          // the catalog's parts that no server has held for the grace period
}

func (w *worker) inspectStorage(ctx context.Context) (d damage, err error) {
	view := w.Catalog.Snapshot().View(w.id)
	if view == nil {
		return d, catalog.ErrNotFound
	}
	w.swept = w.Now()
	present, err := w.listParts(ctx, view.View)
	if err != nil {
		return d, err
	}
	spare, err := w.Catalog.SortSpareParts(ctx, w.id, unnamed(view, present))
	if err != nil {
		return d, err
	}
	if err := w.vet(ctx, spare.Unrecorded); err != nil {
		return d, err
	}
	w.forgetDeletedParts(ctx, present)

	others := setOf(slices.Concat(spare.Inherited, spare.Unrecorded))
	own := slices.DeleteFunc(present, func(part string) bool { return others[part] })
	w.unserved = w.unserved.renewed(w.findUnserved(ctx, view, own), w.swept)
	d.broken = w.unserved.until(w.swept.Add(-max(w.Grace, time.Second)))
	sound := setOf(own)
	for _, name := range d.broken {
		delete(sound, name)
	}
	for _, bucket := range view.Buckets {
		if !bucket.Lost && slices.ContainsFunc(bucket.Parts, func(part catalog.Part) bool { return !sound[part.Name] }) {
			d.lost = append(d.lost, bucket)
		}
	}
	d.discarded = slices.DeleteFunc(spare.Discarded, func(part string) bool { return !sound[part] })
	return d, nil
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// unnamed gives the parts that none of a view's buckets names.
func unnamed(view *catalog.Entry, parts []string) []string {
	named := setOf(catalog.PartNames(view.Buckets...))
	return slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return named[part] })
}

// vet asks for an audit when someone else has uploaded a part, and fails if the catalog is behind.
func (w *worker) vet(ctx context.Context, unrecorded []string) error {
	if slices.ContainsFunc(unrecorded, func(part string) bool { return !w.vetted[part] }) {
		_, err := w.Audit(ctx)
		if err == nil {
			w.vetted = setOf(unrecorded)
		} else if anyNamedBy(unrecorded, w.Catalog.ID()) {
			return fmt.Errorf("check whether the catalog is behind: %w", err)
		}
	}
	return w.CheckCatalog(ctx)
}

// forgetDeletedParts keeps the catalog's records of parts from piling up.
func (w *worker) forgetDeletedParts(ctx context.Context, present []string) {
	const (
		interval = 10 * time.Minute
		// slowestUpload is far longer than the controller takes over an upload, even one that was given up.
		slowestUpload = time.Hour
	)
	if w.swept.Sub(w.forgot) < interval || len(present) == 0 {
		return
	}
	w.forgot = w.swept
	if err := w.Catalog.ForgetParts(ctx, w.id, setOf(present), timerange.At(w.swept.Add(-slowestUpload))); err != nil {
		w.Log.Debug("cannot remove the records of deleted parts", "view", w.name(), "error", err)
	}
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
	if w.CheckCatalog(ctx) != nil {
		return
	}
	w.joinOldTwins(ctx)
	ctx, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	d, err := w.inspectStorage(ctx)
	if err == nil && len(d.lost)+len(d.discarded)+len(d.broken) > 0 {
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
	if err := w.CheckCatalog(ctx); err != nil {
		return err
	}
	if err := w.CreateStorage(ctx, view.View); err != nil {
		return err
	}
	d, err := w.inspectStorage(ctx)
	if err == nil && len(d.discarded)+len(d.broken) > 0 {
		// Only under the lease is an unpublished part sure never to be published, so
		// only then may its grace period begin.
		err = lease.Check(ctx)
	}
	if err != nil {
		return err
	}
	w.unused = w.unused.renewed(d.discarded, w.swept)
	for _, bucket := range d.lost {
		w.Log.Warn("a part of the view is missing; its bucket will be rebuilt", "view", view.Name, "bucket", bucket.Range)
		marked := *bucket // and not withdrawn, or a read by name would quietly lack its rows
		marked.Lost = true
		if err := lease.Publish(ctx, &marked); err != nil {
			return err
		}
	}
	deleted := w.deleted
	w.deleted = map[string]bool{}
	for _, name := range append(d.broken, w.unused.until(w.swept.Add(-w.Grace))...) {
		if err := w.Client.DeleteSegment(ctx, view.Storage.Table, name); err != nil {
			w.Log.Warn("cannot delete a part; trying again later", "view", view.Name, "part", name, "error", err)
			break // it does no harm, so it must not hold up builds
		}
		if !deleted[name] { // an old release lists a deleted segment for a while
			w.Log.Info("deleted a part that was replaced, abandoned or served by no server", "view", view.Name, "part", name)
		}
		w.deleted[name] = true
	}
	return nil
}

// Suspect asks for a look at a view's storage table, because a query missed a part.
func (r *Refresher) Suspect(view catalog.ID) { r.worker(view).suspected.Store(true) }
