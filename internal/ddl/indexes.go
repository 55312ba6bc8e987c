package ddl

import (
	"context"
	"errors"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/ddl/statement"
	"decant/internal/define"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/sql"
)

func indexNamed(view *catalog.View, name string) int {
	return slices.IndexFunc(view.Indexes, func(index catalog.Index) bool { return strings.EqualFold(index.Name, name) })
}

// indexOwner finds the view that has an index. Its name is unique in its database.
func (x *Executor) indexOwner(database, name string) *catalog.Entry {
	for _, view := range x.Catalog.Snapshot().Views {
		if view.Replaces == "" && view.Name.Database() == database && indexNamed(view.View, name) >= 0 {
			return view
		}
	}
	return nil
}

func (x *Executor) createIndex(ctx context.Context, request statement.Request, s *sql.CreateIndex) (*statement.Result, error) {
	view, err := x.findToUpdate(ctx, request, s.View)
	if err != nil {
		return nil, err
	}
	const operation = "CREATE_INDEX"
	index := catalog.Index{Name: s.Name.Text}
	taken := refusal.Conflict.Errorf("index %s already exists; drop it first, or choose another name", index.Name)
	exists := x.indexOwner(view.Name.Database(), index.Name) != nil
	switch {
	case !viewName.MatchString(index.Name) || strings.Contains(index.Name, "."):
		return nil, invalid("%q cannot name an index; use letters, digits, _ and -", index.Name)
	case exists && s.IfNotExists:
		return about(operation, view.Name, "Index %s already exists; nothing was created.", index.Name), nil
	case exists:
		return nil, taken
	}
	for _, name := range s.Columns {
		column, err := define.Indexable(view.View, name.Text)
		if err != nil {
			return nil, err
		}
		index.Columns = append(index.Columns, column.Name)
	}
	err = x.changeIndexes(ctx, request, view, func(view *catalog.View) error {
		if indexNamed(view, index.Name) >= 0 {
			return taken
		}
		view.Indexes = append(view.Indexes, index)
		return nil
	})
	return about(operation, view.Name, "%s index %s on %s.", tense(request, "Created", "Would create"), index.Name, view.Name), err
}

// changeIndexes changes the catalog and then Pinot, and takes the first back if the second fails.
func (x *Executor) changeIndexes(ctx context.Context, request statement.Request, view *catalog.Entry, edit func(*catalog.View) error) error {
	if request.DryRun {
		return nil
	}
	var before []catalog.Index
	var config pinot.TableConfig
	err := x.Catalog.Alter(ctx, view.ID, func(view *catalog.View) error {
		before = view.Indexes
		view.Indexes = slices.Clone(before)
		err := edit(view)
		define.ConfigureIndexes(view)
		config = view.Storage.Config
		return err
	})
	if err != nil {
		return err
	}
	err = x.Client.SetIndexes(ctx, config)
	if err == nil {
		return nil
	}
	return errors.Join(err, x.Catalog.Alter(context.WithoutCancel(ctx), view.ID, func(view *catalog.View) error {
		view.Indexes = before
		define.ConfigureIndexes(view)
		return nil
	}))
}

// findIndex gives the view that has an index, and the index's name without its database.
func (x *Executor) findIndex(ctx context.Context, request statement.Request, written sql.TableName, right pinot.Right) (*catalog.Entry, string, error) {
	name, err := pinot.ResolveName(written, request.Database)
	if err != nil {
		return nil, "", invalid("%v", err)
	}
	owner := x.indexOwner(name.Database(), name.Bare())
	if owner == nil {
		return nil, "", refusal.NotFound.Errorf("index %s does not exist", name)
	}
	err = x.Rights.Of(request.Caller).MaySeeView(ctx, owner)
	if err == nil && right != "" {
		err = x.Rights.Of(request.Caller).MayChange(ctx, right, owner.Name)
	}
	return owner, name.Bare(), err
}

func (x *Executor) dropIndex(ctx context.Context, request statement.Request, s *sql.DropIndex) (*statement.Result, error) {
	const operation = "DROP_INDEX"
	view, name, err := x.findIndex(ctx, request, s.Name, pinot.MayUpdate)
	if s.IfExists && refusal.KindOf(err) == refusal.NotFound {
		return about(operation, "", "Index %v does not exist; nothing was dropped.", s.Name), nil
	}
	if err != nil {
		return nil, err
	}
	err = x.changeIndexes(ctx, request, view, func(view *catalog.View) error {
		view.Indexes = slices.DeleteFunc(view.Indexes, func(index catalog.Index) bool { return strings.EqualFold(index.Name, name) })
		return nil
	})
	return about(operation, view.Name, "%s index %s.", tense(request, "Dropped", "Would drop"), name), err
}

func (x *Executor) showIndexes(ctx context.Context, request statement.Request, s *sql.ShowIndexes) (*statement.Result, error) {
	var views []*catalog.Entry
	var err error
	if s.View.Name.Text == "" {
		views, _, err = x.visibleIn(ctx, request, sql.Ident{}, false)
	} else {
		views = make([]*catalog.Entry, 1)
		views[0], err = x.findToSee(ctx, request, s.View, false)
	}
	if err != nil {
		return nil, err
	}
	result := listing("SHOW_INDEXES", "Listed the indexes.", "name", "view", "columns")
	for _, view := range views {
		for _, index := range view.Indexes {
			addToListing(result, index.Name, pinot.Text(view.Name.Bare()), pinot.Text(strings.Join(index.Columns, ", ")))
		}
	}
	return result, nil
}

func (x *Executor) showCreateIndex(ctx context.Context, request statement.Request, s *sql.ShowCreateIndex) (*statement.Result, error) {
	view, name, err := x.findIndex(ctx, request, s.Name, "")
	if err != nil {
		return nil, err
	}
	result := about("SHOW_CREATE_INDEX", view.Name, "The statement that creates index %s.", name)
	return withDDL(result, define.IndexStatement(view.View, view.Indexes[indexNamed(view.View, name)])), nil
}
