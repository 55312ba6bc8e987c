package freshness

import (
	"context"
	"maps"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

const (
	// probeInterval is the least time between probes of the brokers' settings, and
	// between audits that nothing prompted. Every safety scan has them.
	probeInterval = safetyInterval * 3 / 4
	scanTimeout   = 25 * time.Second
)

// watch follows one base table.
type watch struct {
	*Monitor
	name    pinot.TableName
	poked   chan struct{}
	doubted atomic.Bool
	latest  atomic.Pointer[Inventory] // for the watches of other tables, which take no lock here

	scanning chan struct{} // a lock that can be waited for with a context
	probed   time.Time

	mu         sync.Mutex
	table      *Table
	snapshot   *catalog.Snapshot // that table.Views are from
	changes    uint64            // the Monitor's, when table.Views were compared
	distrusted map[catalog.ID]bool
	audited    time.Time        // when the last whole audit began
	costs      [2]time.Duration // of the last inventories
}

func newWatch(m *Monitor, name pinot.TableName) *watch {
	return &watch{Monitor: m, name: name, poked: make(chan struct{}, 1), scanning: make(chan struct{}, 1), table: &Table{}}
}

func (w *watch) poke() {
	select {
	case w.poked <- struct{}{}:
	default:
	}
}

func (w *watch) scan(ctx context.Context, audit bool) error {
	select {
	case w.scanning <- struct{}{}:
		defer func() { <-w.scanning }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	began := w.Now()
	slow := began.Sub(w.probed) >= probeInterval
	read := w.Cluster
	if slow {
		read = w.readCluster
	}
	cluster, err := read(ctx)
	if err != nil {
		return err
	}
	inventory, err := takeInventory(ctx, w.Client, cluster, w.name)
	if err != nil {
		return err
	}
	changed := w.record(inventory, began)
	if inventory.Table == nil {
		return nil
	}
	if slow || w.current().Settings == nil {
		w.probe(ctx, cluster, inventory.Table)
	}
	if audit || (slow || changed) && inventory.Table.Upsert() || slow && w.anyDistrusted() {
		return w.audit(ctx)
	}
	return nil
}

// update changes a copy of the table, and compares the views again if need be.
func (w *watch) update(edit func(*Table) (recompare bool)) *Table {
	w.mu.Lock()
	defer w.mu.Unlock()
	snapshot, changes := w.Catalog.Snapshot(), w.Monitor.changes.Load()
	if edit == nil && snapshot == w.snapshot && changes == w.changes {
		return w.table
	}
	table := *w.table
	recompare := edit != nil && edit(&table)
	table.Views = nil
	for _, entry := range snapshot.On(w.name) {
		status := w.table.View(entry.ID)
		if entry.Base != w.name || table.Inventory == nil {
			continue
		}
		inputs := w.Inputs(snapshot, entry.View)
		moved := status != nil && !inputs.Same(status.Inputs)
		if moved {
			table.Changed = w.Now()
		}
		if recompare || moved || status == nil || status.Entry != entry {
			previous := status
			status = compare(entry, table.Inventory, inputs, w.distrusted)
			status.dateStaleness(previous, timerange.At(w.table.Checked), timerange.At(w.audited))
		}
		table.Views = append(table.Views, status)
	}
	w.table, w.snapshot, w.changes = &table, snapshot, changes
	return w.table
}

func (w *watch) current() *Table { return w.update(nil) }

func (w *watch) record(inventory *Inventory, began time.Time) (changed bool) {
	cost := w.Now().Sub(began)
	changed = !reflect.DeepEqual(inventory, w.current().Inventory)
	w.update(func(t *Table) bool {
		w.costs = [2]time.Duration{cost, w.costs[0]}
		if t.Checked = began; changed {
			t.Inventory, t.Changed = inventory, w.Now()
			w.latest.Store(inventory)
			w.Monitor.changes.Add(1)
		}
		return changed
	})
	return changed
}

func (w *watch) probe(ctx context.Context, cluster pinot.Cluster, table *pinot.Table) {
	settings, err := w.Client.ProbeSettings(ctx, cluster, table)
	if ctx.Err() != nil {
		return // the caller left, which says nothing about the brokers
	}
	w.probed = w.Now()
	w.update(func(t *Table) bool {
		t.Settings, t.Err = settings, err
		return false
	})
}

func (w *watch) anyDistrusted() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.distrusted) > 0
}

// audit runs the proof of every bucket whose fingerprint still holds.
func (w *watch) audit(ctx context.Context) error {
	began, failed := w.Now(), map[catalog.ID]bool{}
	for _, status := range w.current().Views {
		var buckets []*Bucket
		for i := range status.Compared {
			if bucket := &status.Compared[i]; status.General == nil && (bucket.Cause == "" || bucket.Cause == RowsChanged) {
				buckets = append(buckets, bucket)
			}
		}
		if err := status.audit(ctx, w.Client, buckets, failed); err != nil {
			return err
		}
	}
	w.update(func(t *Table) bool {
		for id := range failed {
			if !w.distrusted[id] {
				t.Changed = w.Now() // so that a bucket under steady updates is not rebuilt without a pause
			}
		}
		changed := !maps.Equal(failed, w.distrusted)
		w.distrusted = failed
		return changed
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	w.audited = began
	return nil
}
