package ddl

import (
	"context"
	"errors"
	"time"

	"decant/catalog"
	"decant/internal/ddl/statement"
	"decant/internal/sql"
)

// alter edits what may change in a view without a rebuild: its properties and its pause.
func (x *Executor) alter(ctx context.Context, request statement.Request, name sql.TableName, edit func(*catalog.View) error) (*statement.Result, error) {
	view, err := x.findToUpdate(ctx, request, name)
	if err != nil {
		return nil, err
	}
	if request.DryRun {
		scratch := *view.View
		err = edit(&scratch)
	} else {
		err = x.alterWithReplacement(ctx, view.ID, edit)
	}
	if err != nil {
		return nil, err
	}
	return about("ALTER_MATERIALIZED_VIEW", view.Name, "%s materialized view %s.", tense(request, "Altered", "Would alter"), view.Name), nil
}

// alterWithReplacement also edits the view that is being built to take this one's place, or the swap would undo the edit.
func (x *Executor) alterWithReplacement(ctx context.Context, id catalog.ID, edit func(*catalog.View) error) error {
	next := x.Catalog.Snapshot().Replacement(id)
	if next != nil {
		if err := x.Catalog.Alter(ctx, next.ID, edit); err != nil && !errors.Is(err, catalog.ErrNotFound) {
			return err
		}
	}
	return x.Catalog.Alter(ctx, id, edit)
}

// snapshotPatience bounds the last refresh before a view becomes a snapshot, since a view is often paused because it is in trouble.
const snapshotPatience = 5 * time.Second

// completeSnapshot comes before a view stops following its inputs. If its stored rows lack those
// of consuming segments, it takes them in.
func (x *Executor) completeSnapshot(ctx context.Context, view *catalog.Entry) {
	if !x.Refresher.Follows(view.View) || view.Edition() == nil || view.Edition().Whole {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, snapshotPatience)
	defer cancel()
	_, _ = x.Refresher.CatchUp(ctx, view.ID) // a read by name says so if rows are still lacking
}

// pause stops or resumes a view's upkeep.
func (x *Executor) pause(ctx context.Context, request statement.Request, s *sql.PauseView) (*statement.Result, error) {
	view, err := x.findToUpdate(ctx, request, s.Name)
	if err != nil {
		return nil, err
	}
	if !s.Resume && !request.DryRun {
		x.completeSnapshot(ctx, view)
	}
	return x.alter(ctx, request, s.Name, func(view *catalog.View) error {
		view.Policy.Paused = !s.Resume
		return nil
	})
}
