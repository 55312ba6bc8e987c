// Package rights decides what a caller may do with views. Decant has no users of its
// own: a right over a view follows from Pinot's rights over the tables that the view
// reads, and over its name. Every error is a refusal.
package rights

import (
	"context"
	"errors"
	"net/http"

	"decant/catalog"
	"decant/internal/access"
	"decant/internal/pinot"
	"decant/internal/refusal"
)

// Guard checks rights.
type Guard struct {
	Client  *pinot.Client
	Catalog *catalog.Catalog
	Access  *access.Checker
}

// Caller checks the rights of one sender of requests.
type Caller struct {
	guard    *Guard
	identity pinot.Identity
}

// Of gives the checks for a sender.
func (g *Guard) Of(identity pinot.Identity) Caller { return Caller{guard: g, identity: identity} }

// MayRead refuses a caller who may not read all of a table. A table that is missing
// or empty has no rows to hide, so there only Pinot's own denial counts.
func (c Caller) MayRead(ctx context.Context, table pinot.TableName) error {
	return refusalFor(c.guard.Access.Check(ctx, c.identity, table))
}

// MaySee is MayRead for what shows no row, such as a definition. It also passes a caller
// whom Pinot let in before the query failed, so that an ailing table's views can be managed.
func (c Caller) MaySee(ctx context.Context, table pinot.TableName) error {
	verdict := c.guard.Access.Check(ctx, c.identity, table)
	if access.LetIn(verdict) {
		return nil
	}
	return refusalFor(verdict)
}

// MayPublish is MayRead with no benefit of the doubt for an empty table. It is for a
// right that outlasts the statement, as that of a sink does.
func (c Caller) MayPublish(ctx context.Context, table pinot.TableName) error {
	verdict := c.guard.Access.Check(ctx, c.identity, table)
	if access.NoRows(verdict) {
		return refusal.Invalid.Errorf("the right to read all of table %s cannot be proven until it serves a segment: %v", table, verdict)
	}
	return refusalFor(verdict)
}

// refusalFor restates the outcome of an access check.
func refusalFor(verdict error) error {
	switch {
	case pinot.HasStatus(verdict, http.StatusUnauthorized):
		return refusal.Unauthenticated.Errorf("Pinot does not accept the credentials")
	case pinot.Denied(verdict) || errors.Is(verdict, access.ErrRowFilter):
		return refusal.Forbidden.Errorf("this needs the right to read all of the base table")
	case verdict == nil || access.NoRows(verdict):
		return nil
	}
	return cannotCheck(verdict)
}

func cannotCheck(err error) error {
	return refusal.Unavailable.Errorf("cannot check the caller's rights: %v", err)
}

// MayChange refuses a caller who lacks a right over a view's name, as Pinot would if
// that were the name of a table.
func (c Caller) MayChange(ctx context.Context, right pinot.Right, view pinot.TableName) error {
	client := c.guard.Client.As(c.identity)
	allowed, err := client.May(ctx, right, view)
	if err != nil {
		return cannotCheck(err)
	}
	if !allowed {
		return refusal.Forbidden.Errorf("this needs Pinot's %s right on the name %s", right, view)
	}
	allowed, err = client.MayConfigure(ctx, view)
	if err != nil {
		return cannotCheck(err)
	}
	if !allowed {
		return refusal.Forbidden.Errorf("this needs Pinot's action UpdateTableConfig on the name %s", view)
	}
	return nil
}

// MayReadView is MayRead for each of a view's base tables.
func (c Caller) MayReadView(ctx context.Context, view *catalog.Entry) error {
	return c.checkBases(ctx, view, c.MayRead)
}

// MaySeeView is MaySee for each of a view's base tables.
func (c Caller) MaySeeView(ctx context.Context, view *catalog.Entry) error {
	return c.checkBases(ctx, view, c.MaySee)
}

// MayPublishView is MayPublish for each of a view's base tables.
func (c Caller) MayPublishView(ctx context.Context, view *catalog.Entry) error {
	return c.checkBases(ctx, view, c.MayPublish)
}

func (c Caller) checkBases(ctx context.Context, view *catalog.Entry, check func(context.Context, pinot.TableName) error) error {
	for _, table := range c.guard.Catalog.Snapshot().BaseTables(view) {
		if err := check(ctx, table); err != nil {
			return err
		}
	}
	return nil
}

// TableFilter gives MaySee as a test, for lists that leave out what the caller may not see.
func (c Caller) TableFilter(ctx context.Context) func(pinot.TableName) (bool, error) {
	return func(table pinot.TableName) (bool, error) {
		err := c.MaySee(ctx, table)
		if refusal.KindOf(err) == refusal.Forbidden {
			return false, nil
		}
		return err == nil, err
	}
}
