package freshness

import "context"

// Hearing is what ZooKeeper's events say of an inventory.
type Hearing int

const (
	// Deaf says that the table's events are not heard, so only a check can tell.
	Deaf Hearing = iota
	// Quiet says that no change has been heard since the inventory was taken.
	Quiet
	// Changed says that one has, or that there is a later inventory.
	Changed
)

// Hear reports what is known of an inventory right now. It does no I/O.
func (m *Monitor) Hear(inventory *Inventory) Hearing {
	scan := m.watch(inventory.Table.Name).latestScan.Load()
	if scan == nil || scan.inventory != inventory {
		return Changed
	}
	mark, listening := scan.mark.(*heard)
	switch {
	case !listening:
		return Deaf
	case mark.subscription.changes[Everything].Load() != mark.changes[Everything]:
		return Changed
	}
	return Quiet
}

// Unchanged reports whether a table is still as an inventory has it, within a scope, by a check
// that begins now. Pinot records a change before any broker acts on it, so a query that ended before
// this call saw no segment that is newer than the inventory. It may have seen older ones.
func (m *Monitor) Unchanged(ctx context.Context, inventory *Inventory, scope Scope) bool {
	w := m.watch(inventory.Table.Name)
	scan := w.latestScan.Load()
	return scan != nil && scan.inventory == inventory && w.stillHolds(ctx, scan, scope)
}

// ConfirmUnchanged is Unchanged for one who can wait for a scan, where no cheaper check can tell.
func (m *Monitor) ConfirmUnchanged(ctx context.Context, inventory *Inventory, scope Scope) bool {
	need := Need{Scope: scope, Since: m.Now()}
	name := inventory.Table.Name
	return m.Unchanged(ctx, inventory, scope) || m.Confirm(ctx, name, need) == nil && m.watch(name).current().Inventory == inventory
}
