package build

import (
	"context"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
)

// TableChecks are a build's checks of the servers and the broker, for one who reads a table with no view.
type TableChecks struct{ loads *loadChecker }

// NewTableChecks makes the checks for one table.
func NewTableChecks(client *pinot.Client, monitor *freshness.Monitor) *TableChecks {
	return &TableChecks{loads: &loadChecker{client: client, monitor: monitor}}
}

// AwaitLoaded fails until the servers hold every sealed segment as the controller records it. It
// names the segments that were written without one of the columns, whose rows a reload can change.
func (t *TableChecks) AwaitLoaded(ctx context.Context, inventory *freshness.Inventory) (reloadable map[string]bool, err error) {
	// A view that stores rows counts as reading every column.
	status := &freshness.Status{Entry: catalog.TableEntry(inventory.Table.Name), Inventory: inventory, Inputs: &freshness.Inputs{}}
	t.loads.forgetUnlisted(status)
	if _, err := t.loads.awaitSegments(ctx, status, inventory, inventory.Sealed); err != nil {
		return nil, err
	}
	reloadable = map[string]bool{}
	for _, segment := range inventory.Sealed {
		loaded, _ := t.loads.loadedCopy(inventory, segment)
		reloadable[segment.Name] = !loaded.original
	}
	return reloadable, t.awaitCommitted(ctx, inventory)
}

// awaitCommitted fails while a replica still serves a sealed segment as it consumed it, which may be in another order.
func (t *TableChecks) awaitCommitted(ctx context.Context, inventory *freshness.Inventory) error {
	if !inventory.Table.Has(pinot.Realtime) {
		return nil
	}
	states, err := t.loads.client.ExternalView(ctx, inventory.Table.Name, pinot.Realtime)
	if err != nil {
		return pinot.Unsettled("cannot see what the servers of %s hold: %v", inventory.Table.Name, err)
	}
	for _, segment := range inventory.Sealed {
		for server, state := range states[segment.Name] {
			if state == "CONSUMING" {
				return pinot.Unsettled("server %s has not committed segment %s yet", server, segment.Name)
			}
		}
	}
	return nil
}

// CheckServed fails unless the broker serves some sealed segments, and divides a hybrid table where the inventory says.
func (t *TableChecks) CheckServed(ctx context.Context, broker *pinot.Session, inventory *freshness.Inventory, sealed []freshness.Segment) error {
	if err := checkStillRouted(ctx, broker, inventory.Table, sealed); err != nil {
		return err
	}
	return checkBoundary(ctx, broker, inventory)
}
