package ddl

import (
	"context"
	"errors"
	"slices"
	"time"

	"decant/catalog"
	"decant/internal/ddl/statement"
	"decant/internal/define"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/timerange"
)

// inherit readies a new view to take an old one's place, with those of its indexes that still fit.
func (x *Executor) inherit(ctx context.Context, request statement.Request, view *catalog.View, old *catalog.Entry) error {
	if err := errors.Join(x.Rights.Of(request.Caller).MaySeeView(ctx, old), x.Rights.Of(request.Caller).MayChange(ctx, pinot.MayDelete, old.Name)); err != nil {
		return err
	}
	view.Name = old.Name
	view.Replaces = old.ID
	snapshot := x.Catalog.Snapshot()
	if err := snapshot.CheckSuccessor(old, view); err != nil {
		return err
	}
	// The sinks on this view and above it will publish the rows of a new table too.
	for _, table := range snapshot.BaseTables(&catalog.Entry{View: view}) {
		if slices.Contains(snapshot.BaseTables(old), table) {
			continue
		}
		if err := x.Rights.Of(request.Caller).MayPublish(ctx, table); err != nil {
			return err
		}
	}
	for _, index := range old.Indexes {
		if !slices.ContainsFunc(index.Columns, func(name string) bool { _, err := define.Indexable(view, name); return err != nil }) {
			view.Indexes = append(view.Indexes, index)
		}
	}
	define.ConfigureIndexes(view)
	return nil
}

// replace stores a view, builds it while the old one serves, and swaps them. It goes on
// if the caller leaves.
func (x *Executor) replace(ctx context.Context, view *catalog.View, reads []*catalog.Entry) error {
	earlier := x.Catalog.Snapshot().Replacement(view.Replaces)
	if earlier != nil {
		if err := x.Refresher.Drop(ctx, earlier.View); err != nil && !errors.Is(err, catalog.ErrNotFound) {
			return err
		}
	}
	if err := x.store(ctx, view, reads); err != nil || view.Plain {
		return err
	}
	return x.Refresher.RunDetached(ctx, "replacing "+string(view.Name), func(ctx context.Context) error { return x.buildAndSwap(ctx, view) })
}

// buildAndSwap drops a replacement that cannot be built. One that Decant's stopping
// interrupts stays, for the refresher to finish.
func (x *Executor) buildAndSwap(ctx context.Context, view *catalog.View) error {
	err := x.refreshOne(ctx, view, timerange.Range{})
	if err == nil {
		return x.Catalog.Swap(ctx, view.ID)
	}
	latest := x.Catalog.Snapshot().View(view.ID)
	swapped := latest != nil && latest.Replaces == ""
	if ctx.Err() != nil || swapped {
		return err
	}
	undo, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	_ = x.Refresher.Drop(undo, view) // If this fails the replacement stays with no name, and the next one drops it.
	return refusal.KindOf(err).Errorf("%v; the view was not replaced", err)
}
