package broker

import (
	"context"
	"net/http"

	"decant/catalog"
	"decant/internal/pinot"
)

// Pinot knows nothing of views, so it lets a table be made under a view's name. A query
// that has such a name could mean either, and is refused.

// checkNames fails if the name of a view in the query is a table's too.
func (e *Endpoint) checkNames(req *request, snapshot *catalog.Snapshot) (status int, err error) {
	for _, written := range req.tables() {
		view := snapshot.Object(written)
		if view == nil {
			continue
		}
		bare, _ := written.SplitType()
		table := e.tableCalled(req.Context(), bare)
		if table == "" {
			continue
		}
		// Only a caller who may read one of the two learns of the other.
		if pinot.Denied(e.Access.Check(req.Context(), req.caller(), table)) {
			for _, base := range snapshot.BaseTables(view) {
				if status, err := e.checkAccess(req, snapshot, view, base); err != nil {
					return status, err
				}
			}
		}
		return http.StatusConflict, view.ClashWith(table)
	}
	return 0, nil
}

// tableCalled gives the table that Pinot takes a name for, or nothing. If neither the
// controller nor a broker can tell, no table is known, and the view keeps its name.
func (e *Endpoint) tableCalled(ctx context.Context, name pinot.TableName) pinot.TableName {
	listing := e.listings.recent(ctx, e.Client, name.Database(), e.Now)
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
	known, err := e.Client.BrokerKnows(ctx, name)
	if known || listed && err != nil {
		return table
	}
	return ""
}
