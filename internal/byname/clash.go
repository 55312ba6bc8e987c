package byname

import (
	"context"

	"decant/internal/pinot"
	"decant/internal/refusal"
)

// Pinot knows nothing of views, so it lets a table be made under a view's name. A query
// that has such a name could mean either, and is refused.

// checkNames fails if the name of a view in the query is a table's too.
func (r *Reader) checkNames(ctx context.Context, read *Read) error {
	for _, written := range read.Tables {
		view := read.Snapshot.Object(written)
		if view == nil {
			continue
		}
		bare, _ := written.SplitType()
		table := r.tableCalled(ctx, bare)
		if table == "" {
			continue
		}
		// Only a caller who may read one of the two learns of the other.
		if pinot.Denied(r.Access.Check(ctx, read.Caller, table)) {
			if err := r.checkRights(ctx, read, view); err != nil {
				return err
			}
		}
		return refusal.Conflict.Errorf("%v", view.ClashWith(table))
	}
	return nil
}

// tableCalled gives the table that Pinot takes a name for, or nothing. If neither the
// controller nor a broker can tell, no table is known, and the view keeps its name.
func (r *Reader) tableCalled(ctx context.Context, name pinot.TableName) pinot.TableName {
	listing := r.listings.recent(ctx, r.Client, name.Database(), r.Now)
	table, listed := listing.byFold[name.Fold()]
	switch {
	case listing.err == nil && !listed:
		return ""
	case table == name:
		return table
	case !listed:
		table = name
	}
	// The controller does not answer, or it is for the broker to say if letter case matters.
	known, err := r.Client.BrokerKnows(ctx, name)
	if known || listed && err != nil {
		return table
	}
	return ""
}
