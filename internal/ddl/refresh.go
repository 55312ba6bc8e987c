package ddl

import (
	"cmp"
	"context"
	"errors"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/ddl/statement"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/refusal"
	"decant/internal/sql"
	"decant/internal/timerange"
)

func (x *Executor) refresh(ctx context.Context, request statement.Request, s *sql.RefreshView) (*statement.Result, error) {
	force, err := forcedRange(s)
	if err != nil {
		return nil, err
	}
	view, err := x.findToUpdate(ctx, request, s.Name)
	if err != nil {
		return nil, err
	}
	const operation = "REFRESH_MATERIALIZED_VIEW"
	if request.DryRun {
		return about(operation, view.Name, "Would refresh materialized view %s.", view.Name), nil
	}
	err = x.Refresher.RunDetached(ctx, "refreshing "+string(view.Name), func(ctx context.Context) error {
		if err := x.refreshUpstream(ctx, request, view.View, force); err != nil {
			return err
		}
		if s.DiscardHistory {
			if err := x.Refresher.DiscardHistory(ctx, view.ID, force); err != nil {
				return err
			}
		}
		return x.refreshOne(ctx, view.View, force)
	})
	if err != nil {
		return nil, err
	}
	status := x.Monitor.Status(cmp.Or(x.Catalog.Snapshot().View(view.ID), view))
	return about(operation, view.Name, "Refreshed materialized view %s. Valid buckets: %d.", view.Name, status.Count(freshness.Valid)), nil
}

// refreshUpstream refreshes the views that a view reads, in dependency order. It leaves
// those that are paused, or that the caller may not refresh, as they are. So it does
// with quarantined ones if a range is forced, which never lifts a quarantine.
func (x *Executor) refreshUpstream(ctx context.Context, request statement.Request, view *catalog.View, force timerange.Range) error {
	for _, read := range x.Catalog.Snapshot().Upstream(view) {
		held := read.Policy.Paused || read.Quarantined != 0 && !force.Empty()
		if read.Plain || held || x.Rights.Of(request.Caller).MayChange(ctx, pinot.MayUpdate, read.Name) != nil {
			continue
		}
		if err := x.refreshOne(ctx, read.View, timerange.Range{}); err != nil {
			return err
		}
	}
	return nil
}

func (x *Executor) refreshOne(ctx context.Context, view *catalog.View, force timerange.Range) error {
	err := x.Refresher.Refresh(ctx, view.ID, force)
	if err != nil && x.Catalog.Sync(ctx) == nil && x.Catalog.Snapshot().View(view.ID) == nil {
		err = catalog.ErrNotFound // The view was dropped meanwhile, which is the true cause.
	}
	if _, ok := errors.AsType[*reason.Miss](err); ok {
		return invalid("cannot refresh %s: %v", view.Name, err)
	}
	if err != nil {
		return refusal.KindOf(err).Errorf("cannot refresh %s: %v", view.Name, err)
	}
	refreshed := x.Catalog.Snapshot().View(view.ID)
	if refreshed != nil && refreshed.Broken() != nil {
		return invalid("cannot refresh %s: %v", view.Name, refreshed.Broken())
	}
	return nil
}

func forcedRange(s *sql.RefreshView) (timerange.Range, error) {
	if s.From == "" && s.To == "" {
		return timerange.Range{}, nil
	}
	from, fromErr := timerange.Parse(s.From)
	to, toErr := timerange.Parse(s.To)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return timerange.Range{}, invalid("%v", err)
	}
	if from >= to {
		return timerange.Range{}, invalid("FROM must be before TO, which is not included")
	}
	return timerange.Range{Start: from, End: to}, nil
}
