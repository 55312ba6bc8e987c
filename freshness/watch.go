package freshness

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// watch follows one base table.
type watch struct {
	monitor      *Monitor
	name         pinot.TableName
	subscription atomic.Pointer[subscription]
	latestScan   atomic.Pointer[scanned]
	latest       atomic.Pointer[Inventory] // for the watches of other tables, which take no lock here

	asked    [scopes]chan struct{}   // for a check of the mark
	outdated atomic.Pointer[scanned] // the last scan that failed such a check
	nudged   chan struct{}           // says that outdated was set
	poked    chan struct{}           // for a scan in any case
	doubted  atomic.Bool             // the next scan is to audit

	scanning     chan struct{} // a lock that can be waited for with a context
	probed       time.Time
	restlessness restlessness

	mu         sync.Mutex
	table      *Table
	advanced   chan struct{}       // closed and replaced whenever the table has been checked
	stalled    [scopes]bool        // a query has waited in vain since then
	snapshot   *catalog.Snapshot   // that table.Views are from
	changes    uint64              // the Monitor's, when table.Views were compared
	distrusted map[catalog.ID]bool // only a scan writes it, and so reads it without the lock
	audited    time.Time           // when the last whole audit began
}

func newWatch(m *Monitor, name pinot.TableName) *watch {
	one := func() chan struct{} { return make(chan struct{}, 1) }
	return &watch{
		monitor: m, name: name, table: &Table{}, advanced: make(chan struct{}),
		asked: [scopes]chan struct{}{one(), one()}, nudged: one(), poked: one(), scanning: one(),
	}
}

func (w *watch) poke() { signal(w.poked) }

// comparisons are views compared before the lock is taken, so that no query waits for it.
type comparisons map[*catalog.Entry]*Status

func (w *watch) compareAhead(inventory *Inventory, distrusted map[catalog.ID]bool) comparisons {
	snapshot := w.monitor.Catalog.Snapshot()
	ahead := comparisons{}
	for _, entry := range snapshot.On(w.name) {
		if entry.Base == w.name {
			ahead[entry] = compare(entry, inventory, w.monitor.Inputs(snapshot, entry.View), distrusted)
		}
	}
	return ahead
}

// update changes a copy of the table, and compares the views again if need be. An
// edit that changes the inventory or what is distrusted returns comparisons with them.
func (w *watch) update(edit func(*Table) comparisons) *Table {
	w.mu.Lock()
	defer w.mu.Unlock()
	snapshot := w.monitor.Catalog.Snapshot()
	changes := w.monitor.changes.Load()
	if edit == nil && snapshot == w.snapshot && changes == w.changes {
		return w.table
	}
	table := *w.table
	var ahead comparisons
	if edit != nil {
		ahead = edit(&table)
	}
	table.Views = nil
	for _, entry := range snapshot.On(w.name) {
		status := w.table.View(entry.ID)
		if entry.Base != w.name || table.Inventory == nil {
			continue
		}
		inputs := w.monitor.Inputs(snapshot, entry.View)
		moved := status != nil && !inputs.Same(status.Inputs)
		// A new edition of another view comes whole, so there is no burst of changes to wait out.
		if moved && !slices.Equal(inputs.Tables, status.Inputs.Tables) {
			table.Changed = w.monitor.Now()
		}
		if ahead != nil || moved || status == nil || status.Entry != entry {
			previous := status
			status = ahead[entry]
			if status == nil || !inputs.Same(status.Inputs) {
				status = compare(entry, table.Inventory, inputs, w.distrusted)
			}
			status.dateStaleness(previous, timerange.At(w.table.Checked), timerange.At(w.audited))
		}
		table.Views = append(table.Views, status)
	}
	w.table = &table
	w.snapshot = snapshot
	w.changes = changes
	return w.table
}

func (w *watch) current() *Table { return w.update(nil) }

// audit runs the proof of every bucket whose fingerprint still holds.
func (w *watch) audit(ctx context.Context) error {
	began := w.monitor.Now()
	found := losses{}
	for _, status := range w.current().Views {
		var buckets []*Bucket
		for i := range status.Compared {
			bucket := &status.Compared[i]
			if status.HasStates() && (bucket.Cause == "" || bucket.Cause == RowsChanged) {
				buckets = append(buckets, bucket)
			}
		}
		if err := status.audit(ctx, w.monitor.Client, buckets, found); err != nil {
			return err
		}
	}
	failed := map[catalog.ID]bool{}
	for id := range found {
		failed[id] = true
	}
	restless := w.restlessness.note(w.current().Views, found, began)
	var ahead comparisons
	if !maps.Equal(failed, w.distrusted) {
		ahead = w.compareAhead(w.current().Inventory, failed)
	}
	w.update(func(t *Table) comparisons {
		for id := range failed {
			if !w.distrusted[id] {
				t.Changed = w.monitor.Now() // so that a bucket under steady updates is not rebuilt without a pause
			}
		}
		w.distrusted = failed
		t.Restless = restless
		return ahead
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	w.audited = began
	return nil
}
