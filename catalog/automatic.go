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
		view.becomeUsers()
		return nil
	})
}

func (v *View) becomeUsers() {
	v.Properties = maps.Clone(v.Properties)
	delete(v.Properties, AutomaticProperty)
	v.Policy.OnTrial = false
}

// declaredAs reports whether a view has the name, schedule, properties, pause, indexes and sinks that it had before an edit.
func (v *View) declaredAs(before *View) bool {
	return v.Name == before.Name && v.Refresh.String() == before.Refresh.String() && maps.Equal(v.Properties, before.Properties) &&
		v.Policy.Paused == before.Policy.Paused && len(v.Indexes) == len(before.Indexes) && len(v.Sinks) == len(before.Sinks)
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
