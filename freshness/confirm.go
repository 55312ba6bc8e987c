package freshness

import (
	"context"
	"time"

	"decant/internal/clock"
	"decant/internal/pinot"
	"decant/internal/reason"
)

// Recent is how long before a query its table must have been confirmed unchanged,
// unless the user allows more.
const Recent = 100 * time.Millisecond

// Scope is how much of a table a check covers.
type Scope int

const (
	// Everything is all that an Inventory holds.
	Everything Scope = iota
	// SealedOnly leaves out a stream's progress: which of its segments exist, which of
	// them are still consuming, and a hybrid table's boundary. It suits a plan that
	// reads unknown segments and proves the known ones, which commits then never delay.
	SealedOnly

	scopes
)

// Need is what a plan must know of its table: that it had not changed by some time.
type Need struct {
	Scope Scope
	Since time.Time
}

// CheckedFor is the last time at which the inventory is known to have held in a scope.
func (t *Table) CheckedFor(scope Scope) time.Time {
	if scope == SealedOnly && t.sealedChecked.After(t.Checked) {
		return t.sealedChecked
	}
	return t.Checked
}

// A mark is taken just before an inventory. It tells whether the table has changed
// since, at a cost that does not grow with the number of segments.
type mark interface {
	holds(ctx context.Context, scope Scope) (bool, error)
}

// Confirm returns once the table meets a need, or else gives the reason after Wait.
// Its inventory may then be a newer one.
func (m *Monitor) Confirm(ctx context.Context, name pinot.TableName, need Need) error {
	w := m.watch(name)
	checked, _, _ := w.checkState(need.Scope)
	// Asking at half time keeps a steady flow of queries from ever waiting.
	halfTime := need.Since.Add(m.Now().Sub(need.Since) / 2)
	if checked.Before(halfTime) {
		signal(w.asked[need.Scope])
	}
	if !checked.Before(need.Since) || w.await(ctx, need) {
		return nil
	}
	return reason.FreshnessUnknown.Errorf("table %s has changed, or Pinot did not confirm in time that it has not", name)
}

// await reports whether the need was met in time. Once a wait has been in vain, no
// query waits again until a check succeeds, so an outage delays only its first queries.
func (w *watch) await(ctx context.Context, need Need) bool {
	timeout := time.NewTimer(w.monitor.Wait)
	defer timeout.Stop()
	for first := true; ; first = false {
		checked, stalled, advanced := w.checkState(need.Scope)
		switch {
		case !checked.Before(need.Since):
			return true
		case stalled:
			return false
		case !first:
			signal(w.asked[need.Scope])
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return false
		case <-timeout.C:
			w.stall(need.Scope)
			return false
		}
	}
}

// checkState gives the time of the last check, whether a query has waited in vain
// since, and a channel that closes at the next one.
func (w *watch) checkState(scope Scope) (checked time.Time, stalled bool, advanced <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.table.CheckedFor(scope), w.stalled[scope], w.advanced
}

func (w *watch) stall(scope Scope) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stalled[scope] = true
}

// vouch records that the inventory still held at a time, and wakes waiting queries.
func (w *watch) vouch(scope Scope, at time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	table := *w.table
	w.advance(&table, scope, at)
	w.table = &table
}

// advance moves the time of a table's check forwards. The caller holds the lock.
func (w *watch) advance(table *Table, scope Scope, at time.Time) {
	if scope == Everything && at.After(table.Checked) {
		table.Checked = at
	}
	if at.After(table.sealedChecked) {
		table.sealedChecked = at
	}
	w.stalled[scope] = false
	w.stalled[SealedOnly] = false
	close(w.advanced)
	w.advanced = make(chan struct{})
}

const (
	// confirmTimeout is when a check is given up for a scan, which finds another way.
	confirmTimeout = 2 * time.Second
	// confirmRetry keeps queries from repeating, each for itself, a check that fails.
	confirmRetry = Recent / 4
)

// keepConfirming checks the mark whenever it is asked to, until ctx ends.
func (w *watch) keepConfirming(ctx context.Context, scope Scope) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.asked[scope]:
		}
		began := w.monitor.Now()
		latest := w.latestScan.Load()
		if latest != nil && w.stillHolds(ctx, latest, scope) {
			w.vouch(scope, began)
			continue
		}
		w.outdated.Store(latest)
		signal(w.nudged)
		_ = clock.Sleep(ctx, confirmRetry)
	}
}

// stillHolds reports whether a table is known to be as a scan found it.
func (w *watch) stillHolds(ctx context.Context, scan *scanned, scope Scope) bool {
	if scan.mark == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	holds, err := scan.mark.holds(ctx, scope)
	if err != nil || !holds {
		return false
	}
	table := scan.inventory.Table
	if scope == SealedOnly || table == nil || !table.Hybrid() {
		return true
	}
	// Brokers move a hybrid table's boundary with no trace in ZooKeeper.
	boundary, err := Boundary(ctx, table, w.monitor.Client.EachBroker(w.name)...)
	return err == nil && boundary == scan.inventory.Boundary
}
