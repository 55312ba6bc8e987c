package freshness

import (
	"context"
	"errors"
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
	snapshot   *catalog.Snapshot   // that table.Views are from
	changes    uint64              // the Monitor's, when table.Views were compared
	distrusted map[catalog.ID]bool // only a scan writes it, and so reads it without the lock
	audited    time.Time           // when the last whole audit began
	costs      [2]time.Duration    // of the last inventories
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
	if audit || (slow || changed) && inventory.Table.Upsert() || slow && len(w.distrusted) > 0 {
		return w.audit(ctx)
	}
	return nil
}

// comparisons are views compared before the lock is taken, so that no query waits for it.
type comparisons map[*catalog.Entry]*Status

func (w *watch) compareAhead(inventory *Inventory, distrusted map[catalog.ID]bool) comparisons {
	snapshot, ahead := w.Catalog.Snapshot(), comparisons{}
	for _, entry := range snapshot.On(w.name) {
		if entry.Base == w.name {
			ahead[entry] = compare(entry, inventory, w.Inputs(snapshot, entry.View), distrusted)
		}
	}
	return ahead
}

// update changes a copy of the table, and compares the views again if need be. An
// edit that changes the inventory or what is distrusted returns comparisons with them.
func (w *watch) update(edit func(*Table) comparisons) *Table {
	w.mu.Lock()
	defer w.mu.Unlock()
	snapshot, changes := w.Catalog.Snapshot(), w.Monitor.changes.Load()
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
		inputs := w.Inputs(snapshot, entry.View)
		moved := status != nil && !inputs.Same(status.Inputs)
		if moved {
			table.Changed = w.Now()
		}
		if ahead != nil || moved || status == nil || status.Entry != entry {
			previous := status
			if status = ahead[entry]; status == nil || !inputs.Same(status.Inputs) {
				status = compare(entry, table.Inventory, inputs, w.distrusted)
			}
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
	var ahead comparisons
	if changed = !reflect.DeepEqual(inventory, w.current().Inventory); changed {
		ahead = w.compareAhead(inventory, w.distrusted)
	}
	w.update(func(t *Table) comparisons {
		w.costs = [2]time.Duration{cost, w.costs[0]}
		if t.Checked = began; changed {
			t.Inventory, t.Changed = inventory, w.Now()
			w.latest.Store(inventory)
			w.Monitor.changes.Add(1)
		}
		return ahead
	})
	return changed
}

func (w *watch) probe(ctx context.Context, cluster pinot.Cluster, table *pinot.Table) {
	settings, err := w.Client.ProbeSettings(ctx, cluster, table)
	if ctx.Err() != nil {
		return // the caller left, which says nothing about the brokers
	}
	unanswered := err != nil && !errors.Is(err, pinot.ErrNoData) && !errors.Is(err, pinot.ErrBrokersDiffer)
	if unanswered && w.current().Settings != nil && w.Now().Sub(w.probed) <= MaxAge {
		return // the last answer holds as long as any other check, and the next scan asks again
	}
	w.probed = w.Now()
	w.update(func(t *Table) comparisons {
		t.Settings, t.Err = settings, err
		return nil
	})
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
	var ahead comparisons
	if !maps.Equal(failed, w.distrusted) {
		ahead = w.compareAhead(w.current().Inventory, failed)
	}
	w.update(func(t *Table) comparisons {
		for id := range failed {
			if !w.distrusted[id] {
				t.Changed = w.Now() // so that a bucket under steady updates is not rebuilt without a pause
			}
		}
		w.distrusted = failed
		return ahead
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	w.audited = began
	return nil
}
