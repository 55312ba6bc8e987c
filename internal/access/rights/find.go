package rights

import (
	"context"
	"strings"
	"time"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/sql"
)

// Views lists the materialized views that the caller may see. It never waits for the
// catalog, since clients list tables and brokers through it.
func (c Caller) Views(ctx context.Context) ([]*catalog.Entry, error) {
	if err := c.guard.Catalog.Unread(); err != nil {
		return nil, refusal.Unavailable.Errorf("%v", err)
	}
	return c.Visible(ctx, c.guard.Catalog.Snapshot().Views)
}

// Visible keeps the views that have a name and that the caller may see. It asks about each table once.
func (c Caller) Visible(ctx context.Context, views []*catalog.Entry) ([]*catalog.Entry, error) {
	verdicts := map[pinot.TableName]error{}
	maySeeOnce := func(ctx context.Context, table pinot.TableName) error {
		if _, asked := verdicts[table]; !asked {
			verdicts[table] = c.MaySee(ctx, table)
		}
		return verdicts[table]
	}
	var visible []*catalog.Entry
	for _, view := range views {
		err := c.checkBases(ctx, view, maySeeOnce)
		if err != nil && refusal.KindOf(err) != refusal.Forbidden {
			return nil, err
		}
		if err == nil && view.Replaces == "" {
			visible = append(visible, view)
		}
	}
	return visible, nil
}

// syncTimeout keeps a page from waiting out a silent ZooKeeper.
const syncTimeout = 3 * time.Second

// Find gives a materialized view that the caller may see. Only the store can say that
// there is none: another instance may have just made it, or this one just started.
func (c Caller) Find(ctx context.Context, name pinot.TableName) (*catalog.Entry, error) {
	if c.guard.Catalog.Snapshot().Object(name) == nil {
		bounded, cancel := context.WithTimeout(ctx, syncTimeout)
		defer cancel()
		if err := c.guard.Catalog.Sync(bounded); err != nil {
			return nil, refusal.Unavailable.Errorf("cannot read the catalog: %v", err)
		}
	}
	return c.FindKind(ctx, name, false)
}

// FindKind gives a plain or a materialized view that the caller may see, from the catalog
// as it was last read. It says what else has the name only to one who may see that.
func (c Caller) FindKind(ctx context.Context, name pinot.TableName, plain bool) (*catalog.Entry, error) {
	wanted := strings.ToLower(sql.ViewKind(plain))
	view := c.guard.Catalog.Snapshot().Object(name)
	if view == nil {
		table, err := c.guard.Client.FindTable(ctx, name)
		if err == nil && table != "" && c.MaySee(ctx, table) == nil {
			return nil, refusal.Invalid.Errorf("%s is a table, not a %s", name, wanted)
		}
		return nil, refusal.NotFound.Errorf("%s %s does not exist", wanted, name)
	}
	if err := c.MaySeeView(ctx, view); err != nil {
		return nil, err
	}
	if view.Plain != plain {
		return nil, refusal.Invalid.Errorf("%s is a %s; this statement is for a %s", name, strings.ToLower(sql.ViewKind(view.Plain)), wanted)
	}
	return view, nil
}

// FindToChange gives a materialized view that the caller may see, and has a right over.
func (c Caller) FindToChange(ctx context.Context, name pinot.TableName, right pinot.Right) (*catalog.Entry, error) {
	view, err := c.Find(ctx, name)
	if err != nil {
		return nil, err
	}
	return view, c.MayChange(ctx, right, view.Name)
}
