package ddl

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"decant/catalog"
	"decant/internal/access"
	"decant/internal/pinot"
	"decant/internal/sql"
)

// mayRead refuses a caller who may not read all of a table. A table that is missing
// or empty has no rows to hide, so there only Pinot's own denial counts.
func (x *Executor) mayRead(ctx context.Context, caller pinot.Identity, table pinot.TableName) error {
	return readVerdict(x.Access.Check(ctx, caller, table))
}

// maySee is mayRead for what shows no row, such as a definition. It also passes a caller
// whom Pinot let in before the query failed, so that an ailing table's views can be managed.
func (x *Executor) maySee(ctx context.Context, caller pinot.Identity, table pinot.TableName) error {
	err := x.Access.Check(ctx, caller, table)
	if access.LetIn(err) {
		return nil
	}
	return readVerdict(err)
}

func readVerdict(err error) error {
	switch {
	case pinot.HasStatus(err, http.StatusUnauthorized):
		return refuse(http.StatusUnauthorized, "Pinot does not accept the credentials")
	case pinot.Denied(err) || errors.Is(err, access.ErrRowFilter):
		return refuse(http.StatusForbidden, "this needs the right to read all of the base table")
	case err == nil || access.NoRows(err):
		return nil
	}
	return refuse(http.StatusServiceUnavailable, "cannot check the caller's rights: %v", err)
}

func (x *Executor) may(ctx context.Context, caller pinot.Identity, right pinot.Right, view pinot.TableName) error {
	allowed, err := x.Client.As(caller).May(ctx, right, view)
	if err != nil {
		return refuse(http.StatusServiceUnavailable, "cannot check the caller's rights: %v", err)
	}
	if !allowed {
		return refuse(http.StatusForbidden, "this needs Pinot's %s right on the name %s", right, view)
	}
	allowed, err = x.Client.As(caller).MayConfigure(ctx, view)
	if err != nil {
		return refuse(http.StatusServiceUnavailable, "cannot check the caller's rights: %v", err)
	}
	if !allowed {
		return refuse(http.StatusForbidden, "this needs Pinot's action UpdateTableConfig on the name %s", view)
	}
	return nil
}

// forEachBase makes a check on each of a view's base tables.
func (x *Executor) forEachBase(ctx context.Context, caller pinot.Identity, view *catalog.Entry, check tableCheck) error {
	for _, table := range x.Catalog.Snapshot().BaseTables(view) {
		if err := check(ctx, caller, table); err != nil {
			return err
		}
	}
	return nil
}

type tableCheck func(context.Context, pinot.Identity, pinot.TableName) error

func (x *Executor) maySeeView(ctx context.Context, caller pinot.Identity, view *catalog.Entry) error {
	return x.forEachBase(ctx, caller, view, x.maySee)
}

// Visible lists the materialized views whose base tables the caller may read. It
// never waits for the catalog, since clients list tables and brokers through it.
func (x *Executor) Visible(ctx context.Context, caller pinot.Identity) ([]*catalog.Entry, error) {
	if err := x.Catalog.Unread(); err != nil {
		return nil, refuse(http.StatusServiceUnavailable, "%v", err)
	}
	return x.visible(ctx, caller, x.Catalog.Snapshot().Views)
}

func (x *Executor) visible(ctx context.Context, caller pinot.Identity, views []*catalog.Entry) ([]*catalog.Entry, error) {
	verdicts := map[pinot.TableName]error{}
	once := func(ctx context.Context, caller pinot.Identity, table pinot.TableName) error {
		if _, asked := verdicts[table]; !asked {
			verdicts[table] = x.maySee(ctx, caller, table)
		}
		return verdicts[table]
	}
	var visible []*catalog.Entry
	for _, view := range views {
		if err := x.forEachBase(ctx, caller, view, once); err == nil && view.Replaces == "" {
			visible = append(visible, view)
		} else if err != nil && StatusOf(err) != http.StatusForbidden {
			return nil, err
		}
	}
	return visible, nil
}

// lookupTimeout keeps a page from waiting out a silent ZooKeeper.
const lookupTimeout = 3 * time.Second

// Find gives a materialized view that the caller may see. Only the store can say that
// there is none: another instance may have just made it, or this one just started.
func (x *Executor) Find(ctx context.Context, caller pinot.Identity, name pinot.TableName) (*catalog.Entry, error) {
	if x.Catalog.Snapshot().Object(name) == nil {
		bounded, cancel := context.WithTimeout(ctx, lookupTimeout)
		defer cancel()
		if err := x.sync(bounded); err != nil {
			return nil, err
		}
	}
	return x.findNamed(ctx, caller, name, false)
}

func (x *Executor) findNamed(ctx context.Context, caller pinot.Identity, name pinot.TableName, plain bool) (*catalog.Entry, error) {
	if view := x.Catalog.Snapshot().Object(name); view != nil {
		err := x.maySeeView(ctx, caller, view)
		if err == nil && view.Plain != plain {
			return nil, invalid("%s is a %s; this statement is for a %s", name, kind(view.Plain), kind(plain))
		}
		return view, err
	}
	if table, err := x.tableNamed(ctx, name); err == nil && table != "" && x.maySee(ctx, caller, table) == nil {
		return nil, invalid("%s is a table, not a %s", name, kind(plain))
	}
	return nil, refuse(http.StatusNotFound, "%s %s does not exist", kind(plain), name)
}

// find resolves a materialized view's name in a statement, and checks a right over it if one is given.
func (x *Executor) find(ctx context.Context, request Request, name sql.TableName, right pinot.Right) (*catalog.Entry, error) {
	return x.findKind(ctx, request, name, right, false)
}

func (x *Executor) findKind(ctx context.Context, request Request, name sql.TableName, right pinot.Right, plain bool) (*catalog.Entry, error) {
	resolved, err := pinot.ResolveName(name, request.Database)
	if err != nil {
		return nil, invalid("%v", err)
	}
	view, err := x.findNamed(ctx, request.Caller, resolved, plain)
	if err == nil && right != "" {
		err = x.may(ctx, request.Caller, right, view.Name)
	}
	return view, err
}

// tableNamed gives Pinot's spelling of a table's name, or nothing.
func (x *Executor) tableNamed(ctx context.Context, name pinot.TableName) (pinot.TableName, error) {
	tables, err := x.Client.Tables(ctx, name.Database())
	if err != nil || slices.Contains(tables, name) {
		return name, err
	}
	if i := slices.IndexFunc(tables, func(t pinot.TableName) bool { return t.Fold() == name.Fold() }); i >= 0 {
		return tables[i], nil
	}
	return "", nil
}
