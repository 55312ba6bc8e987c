package ddl

import (
	"context"
	"errors"
	"strings"

	"decant/catalog"
	"decant/internal/access/rights"
	"decant/internal/ddl/statement"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/sql"
)

func (x *Executor) drop(ctx context.Context, request statement.Request, s *sql.DropView) (*statement.Result, error) {
	name, err := resolve(s.Name, request.Database)
	if err != nil {
		return nil, err
	}
	dropped, err := x.dropWithReaders(ctx, request, s)
	verb := tense(request, "Dropped", "Would drop")
	var result *statement.Result
	switch {
	case s.IfExists && refusal.KindOf(err) == refusal.NotFound:
		result = about(operation("DROP", s.Plain), name, "%s %s does not exist; nothing was dropped.", capital(kind(s.Plain)), name)
	case err != nil:
		return nil, err
	case len(dropped) > 1:
		name = dropped[len(dropped)-1]
		result = about(operation("DROP", s.Plain), name, "%s %s %s and the views that read it: %d.", verb, kind(s.Plain), name, len(dropped)-1)
	default:
		name = dropped[0]
		result = about(operation("DROP", s.Plain), name, "%s %s %s.", verb, kind(s.Plain), name)
	}
	result.Reply.DryRun = &request.DryRun
	result.Reply.IfExists = &s.IfExists
	result.Reply.DeletedTables = []pinot.TableName{}
	for _, view := range dropped {
		result.Reply.DeletedTables = append(result.Reply.DeletedTables, view.With(pinot.Offline))
	}
	return result, nil
}

// dropWithReaders drops a view and, with CASCADE, first whatever depends on it. It names the view last.
func (x *Executor) dropWithReaders(ctx context.Context, request statement.Request, s *sql.DropView) ([]pinot.TableName, error) {
	view, err := x.findToSee(ctx, request, s.Name, s.Plain)
	if err != nil {
		return nil, err
	}
	readers := x.Catalog.Snapshot().Readers(view)
	if err := checkDrop(ctx, x.Rights.Of(request.Caller), view, readers, s.Cascade); err != nil {
		return nil, err
	}
	for _, doomed := range append(readers, view) {
		if !s.DiscardHistory {
			if err := checkNoneLost(doomed, x.Refresher.History(ctx, doomed), "at the end"); err != nil {
				return nil, err
			}
		}
	}
	var dropped []pinot.TableName
	for _, doomed := range append(readers, view) {
		if !request.DryRun {
			err := x.dropOne(ctx, doomed)
			alreadyGone := doomed != view && errors.Is(err, catalog.ErrNotFound)
			if err != nil && !alreadyGone {
				return nil, err
			}
		}
		if doomed.Replaces == "" {
			dropped = append(dropped, doomed.Name)
		}
	}
	return dropped, nil
}

// checkDrop refuses to drop a view unless the caller may, and may and wants to drop all that depends on it.
func checkDrop(ctx context.Context, caller rights.Caller, view *catalog.Entry, readers []*catalog.Entry, cascade bool) error {
	if err := caller.MayChange(ctx, pinot.MayDelete, view.Name); err != nil {
		return err
	}
	var dependents []string
	for _, reader := range readers {
		if err := caller.MaySeeView(ctx, reader); err != nil {
			return refusal.KindOf(err).Errorf("another view reads %s: %v", view.Name, err)
		}
		dependents = append(dependents, "view "+string(reader.Name))
	}
	for _, sink := range view.Sinks {
		dependents = append(dependents, "sink "+sink.Name)
	}
	if len(dependents) > 0 && !cascade {
		return refusal.Conflict.Errorf("%s is read by %s; drop them first, or add CASCADE", view.Name, strings.Join(dependents, ", "))
	}
	for _, reader := range readers {
		if err := caller.MayChange(ctx, pinot.MayDelete, reader.Name); err != nil {
			return err
		}
	}
	return nil
}

func (x *Executor) dropOne(ctx context.Context, view *catalog.Entry) error {
	if view.Plain {
		return x.Catalog.Drop(ctx, view.ID)
	}
	return x.Refresher.Drop(ctx, view.View)
}
