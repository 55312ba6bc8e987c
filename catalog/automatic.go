package catalog

import (
	"context"
	"errors"
	"maps"
	"strings"

	"decant/catalog/kv"
)

// AutomaticProperty marks a view that Decant has made by itself, and may drop again.
const AutomaticProperty = "automatic"

// AutomaticLease is held by the one instance that decides about automatic views.
const AutomaticLease ID = "automatic"

// Automatic reports whether the view is Decant's and not a user's.
func (v *View) Automatic() bool { return strings.EqualFold(v.Properties[AutomaticProperty], "true") }

// Keep makes an automatic view a user's.
func (c *Catalog) Keep(ctx context.Context, id ID) error {
	return c.Alter(ctx, id, func(view *View) error {
		view.Properties = maps.Clone(view.Properties)
		delete(view.Properties, AutomaticProperty)
		view.Policy.OnTrial = false
		return nil
	})
}

// ErrChanged says that a view is no longer as it was when it was judged.
var ErrChanged = errors.New("the view was changed meanwhile")

// DropAutomatic drops an automatic view, unless someone has changed it, or begun to replace it, since the entry was read.
func (c *Catalog) DropAutomatic(ctx context.Context, judged *Entry) error {
	return c.dropIf(ctx, judged.ID, func(s *Snapshot) error {
		if !judged.Automatic() || s.View(judged.ID).viewVersion != judged.viewVersion || s.Replacement(judged.ID) != nil {
			return ErrChanged
		}
		return nil
	})
}

// Notes is the store, for the keys under automatic/. They are no part of a Snapshot.
func (c *Catalog) Notes() kv.Store { return c.store }
