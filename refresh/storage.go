package refresh

import (
	"context"
	"errors"
	"fmt"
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
		err = r.Client.CreateTable(ctx, view.Storage.Schema, view.Storage.Config)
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

// inspectStorage compares the storage table with the catalog. It gives the buckets that
// have lost a part, and the parts that have been unreferenced for the grace period.
func (w *worker) inspectStorage(ctx context.Context) (lost []*catalog.Bucket, expired []string, err error) {
	view := w.Catalog.Snapshot().View(w.id)
	if view == nil {
		return nil, nil, catalog.ErrNotFound
	}
	w.swept = w.Now()
	present, err := w.Client.SegmentNames(ctx, view.Storage.Table, pinot.Offline)
	if err != nil && !pinot.HasStatus(err, http.StatusNotFound) {
		return nil, nil, err
	}
	unreferenced := map[string]bool{}
	for _, name := range present {
		unreferenced[name] = true
	}
	for _, bucket := range view.Buckets {
		if slices.ContainsFunc(bucket.Parts, func(part catalog.Part) bool { return !unreferenced[part.Name] }) {
			lost = append(lost, bucket)
		}
		for _, part := range bucket.Parts {
			delete(unreferenced, part.Name)
		}
	}
	unused := map[string]time.Time{}
	for name := range unreferenced {
		if unused[name] = w.unused[name]; unused[name].IsZero() {
			unused[name] = w.swept
		}
		if w.swept.Sub(unused[name]) >= w.Grace {
			expired = append(expired, name)
		}
	}
	w.unused = unused
	return lost, expired, nil
}

// sweep takes the lease only if the storage table needs something done.
func (w *worker) sweep(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	lost, expired, err := w.inspectStorage(ctx)
	if err == nil && len(lost)+len(expired) > 0 {
		err = w.underLease(ctx, w.tendStorage)
	}
	if err != nil && ctx.Err() == nil {
		w.Log.Debug("cannot sweep the view's table", "view", w.name(), "error", err)
	}
}

// tendStorage restores a missing storage table, withdraws the buckets that lost a
// part, and deletes the parts that were replaced or that a crash left. The lease
// ensures that none of those is about to be published.
func (w *worker) tendStorage(ctx context.Context, lease *catalog.Lease) error {
	view := w.Catalog.Snapshot().View(w.id)
	if view == nil {
		return catalog.ErrNotFound
	}
	if err := w.CreateStorage(ctx, view.View); err != nil {
		return err
	}
	lost, expired, err := w.inspectStorage(ctx)
	if err != nil {
		return err
	}
	for _, bucket := range lost {
		w.Log.Warn("a part of the view is missing; its bucket will be rebuilt", "view", view.Name, "bucket", bucket.Range)
		if err := lease.Withdraw(ctx, bucket.Range); err != nil {
			return err
		}
		w.progress.record(bucket.Range, unsettled("a part was lost"), w.Now()) // so that it is retried whatever the schedule
	}
	for _, name := range expired {
		if err := w.Client.DeleteSegment(ctx, view.Storage.Table, name); err != nil {
			w.Log.Warn("cannot delete a replaced part; trying again later", "view", view.Name, "part", name, "error", err)
			break // it does no harm, so it must not hold up builds
		}
	}
	return nil
}

// Suspect asks for a look at a view's storage table, because a query missed a part.
func (r *Refresher) Suspect(view catalog.ID) { r.worker(view).suspected.Store(true) }

// sweepTables deletes this catalog's storage tables that an interrupted DROP left.
func (r *Refresher) sweepTables(ctx context.Context) {
	reported := map[pinot.TableName]bool{}
	for pause := time.Second; sleep(ctx, pause) == nil; pause = max(r.Grace, time.Second) {
		if err := r.sweepTablesOnce(ctx, reported); err != nil && ctx.Err() == nil {
			r.Log.Debug("cannot sweep storage tables", "error", err)
		}
	}
}

func (r *Refresher) sweepTablesOnce(ctx context.Context, reported map[pinot.TableName]bool) error {
	// A view is in the catalog before its table exists, so the tables are listed first.
	tables, err := r.Client.AllTables(ctx)
	if err == nil {
		err = r.Catalog.Tidy(ctx)
	}
	if err != nil {
		return err
	}
	for _, view := range r.Catalog.Snapshot().Views {
		tables = slices.DeleteFunc(tables, func(table pinot.TableName) bool { return table == view.Storage.Table })
	}
	for _, table := range tables {
		if catalog.NamesStorage(string(table)) && !reported[table] {
			err = errors.Join(err, r.sweepTable(ctx, table, reported))
		}
	}
	return err
}

func (r *Refresher) sweepTable(ctx context.Context, table pinot.TableName, reported map[pinot.TableName]bool) error {
	configs, err := r.Client.Configs(ctx, table)
	if err != nil {
		return err
	}
	owner := catalog.ID(configs[0].Metadata.Custom[catalog.OwnerSetting])
	if owner == r.Catalog.ID() {
		return r.Client.DeleteTable(ctx, table)
	}
	reported[table] = true
	r.Log.Info("a storage table belongs to another catalog and is left alone", "table", table, "catalog", owner)
	return nil
}
