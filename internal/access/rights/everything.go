package rights

import (
	"context"
	"slices"

	"decant/catalog"
	"decant/internal/refusal"
)

// Everything lists the views of both kinds that the caller may see, and the entries of the tables that have sinks.
func (c Caller) Everything(ctx context.Context) ([]*catalog.Entry, error) {
	if err := c.guard.Catalog.Unread(); err != nil {
		return nil, refusal.Unavailable.Errorf("%v", err)
	}
	snapshot := c.guard.Catalog.Snapshot()
	return c.Visible(ctx, slices.Concat(snapshot.Views, snapshot.Plain, snapshot.Tables))
}
