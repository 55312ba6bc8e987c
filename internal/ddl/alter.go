package ddl

import (
	"context"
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
		err = x.Catalog.Alter(ctx, view.ID, edit)
	}
	if err != nil {
		return nil, err
	}
	return about("ALTER_MATERIALIZED_VIEW", view.Name, "%s materialized view %s.", tense(request, "Altered", "Would alter"), view.Name), nil
}

// pausePatience bounds the last refresh before a pause, since a view is often paused because it is in trouble.
const pausePatience = 5 * time.Second

// pause stops or resumes a view's upkeep. A paused view is a snapshot, so one whose stored
// rows lack those of consuming segments first takes them in.
func (x *Executor) pause(ctx context.Context, request statement.Request, s *sql.PauseView) (*statement.Result, error) {
	view, err := x.findToUpdate(ctx, request, s.Name)
	if err != nil {
		return nil, err
	}
	if !s.Resume && !request.DryRun && x.Refresher.Follows(view.View) && view.Edition() != nil && !view.Edition().Whole {
		bounded, cancel := context.WithTimeout(ctx, pausePatience)
		_, _ = x.Refresher.CatchUp(bounded, view.ID) // a read by name says so if rows are still lacking
		cancel()
	}
	return x.alter(ctx, request, s.Name, func(view *catalog.View) error {
		view.Policy.Paused = !s.Resume
		return nil
	})
}
