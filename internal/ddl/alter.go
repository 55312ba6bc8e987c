package ddl

import (
	"context"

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
