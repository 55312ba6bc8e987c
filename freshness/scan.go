package freshness

import (
	"context"
	"errors"
	"reflect"
	"time"

	"decant/internal/pinot"
)

const (
	// probeInterval is the least time between probes of the brokers' settings, and
	// between audits that nothing prompted.
	probeInterval = tendInterval * 3 / 4
	scanTimeout   = 25 * time.Second
)

// scanned is the outcome of one scan. It is not changed in place.
type scanned struct {
	began     time.Time
	inventory *Inventory
	mark      mark            // nil if only another scan can tell whether the table has changed
	sealed    map[string]bool // the names of a stream's sealed segments
}

// exclusively runs f while no other scan of the table is under way.
func (w *watch) exclusively(ctx context.Context, f func(context.Context) error) error {
	select {
	case w.scanning <- struct{}{}:
		defer func() { <-w.scanning }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	return f(ctx)
}

// scan takes a new inventory. With audit set it also runs the proofs of the views' buckets.
func (w *watch) scan(ctx context.Context, audit bool) error {
	return w.exclusively(ctx, func(ctx context.Context) error {
		began := w.monitor.Now()
		cluster, err := w.monitor.Cluster(ctx)
		if err != nil {
			return err
		}
		z := w.znodes(cluster)
		mark := w.takeMark(ctx, cluster, z)
		inventory, err := takeInventory(ctx, w.monitor.Client, cluster, w.name)
		if err != nil {
			return err
		}
		if inventory.Table != nil && inventory.Table.Schema.Name != z.schema {
			mark = nil // it follows another schema; the next one will not
		}
		changed := w.record(&scanned{began: began, inventory: inventory, mark: mark})
		return w.checkBrokers(ctx, audit || changed && inventory.Table != nil && inventory.Table.Upsert())
	})
}

// tend checks what no mark shows, with no new inventory.
func (w *watch) tend(ctx context.Context) error {
	return w.exclusively(ctx, func(ctx context.Context) error { return w.checkBrokers(ctx, false) })
}

// checkBrokers probes their settings and audits the views, if it is time to or audit says so.
func (w *watch) checkBrokers(ctx context.Context, audit bool) error {
	table := w.current()
	if table.Inventory.Table == nil {
		return nil
	}
	due := w.monitor.Now().Sub(w.probed) >= probeInterval
	if due && !w.probed.IsZero() {
		_, _ = w.monitor.readCluster(ctx) // Pinot may have been upgraded; if this fails, the last answer stays
	}
	if due || table.Settings == nil {
		w.probe(ctx, *w.monitor.cluster.Load(), table.Inventory.Table)
	}
	if audit || due && (table.Inventory.Table.Upsert() || len(w.distrusted) > 0) {
		return w.audit(ctx)
	}
	return nil
}

// znodes goes by the last inventory for the schema, since old releases let a table
// name one other than its namesake.
func (w *watch) znodes(cluster pinot.Cluster) znodes {
	z := znodes{cluster: "/" + cluster.Name, table: w.name, schema: string(w.name)}
	inventory := w.latest.Load()
	if inventory != nil && inventory.Table != nil {
		z.schema = inventory.Table.Schema.Name
	}
	return z
}

// takeMark prefers ZooKeeper's events, which cost the controller nothing and concern
// this table alone. It gives nil if neither they nor the controller's counters can be had.
func (w *watch) takeMark(ctx context.Context, cluster pinot.Cluster, z znodes) mark {
	heard := w.markEvents(ctx, z)
	if heard != nil {
		return heard
	}
	counters, err := takeCounters(ctx, w.monitor.Client, cluster, z)
	if err != nil {
		w.monitor.Log.Debug("cannot read a table's counters, so only a scan confirms it", "table", w.name, "error", err)
		return nil
	}
	return counters
}

// markEvents gives nil unless the subscription is live, and on the controller's own ZooKeeper.
func (w *watch) markEvents(ctx context.Context, z znodes) *heard {
	subscription := w.subscription.Load()
	if subscription == nil || subscription.schema != z.schema {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	heard, instances, err := subscription.takeMark(ctx)
	if err != nil {
		return nil
	}
	theirs, err := w.monitor.Client.Znode(ctx, z.liveInstances())
	same := err == nil && theirs == instances
	takenOnTrust := pinot.Hidden(err) && w.monitor.ZooKeeper != ""
	if !same && !takenOnTrust {
		return nil
	}
	return heard
}

func (w *watch) isSealed(segment string) bool {
	latest := w.latestScan.Load()
	return latest != nil && latest.sealed[segment]
}

// record makes a scan the latest one, and reports whether it found a difference.
func (w *watch) record(scan *scanned) (changed bool) {
	scan.sealed = map[string]bool{}
	for i := range scan.inventory.Sealed {
		segment := &scan.inventory.Sealed[i]
		if segment.Type == pinot.Realtime {
			scan.sealed[segment.Name] = true
		}
	}
	var ahead comparisons
	known := w.current().Inventory
	changed = !reflect.DeepEqual(scan.inventory, known)
	if changed {
		ahead = w.compareAhead(scan.inventory, w.distrusted)
	} else {
		scan.inventory = known
	}
	w.update(func(t *Table) comparisons {
		if changed {
			t.Inventory = scan.inventory
			t.Changed = w.monitor.Now()
			w.latest.Store(scan.inventory)
			w.monitor.changes.Add(1)
		}
		w.latestScan.Store(scan)
		w.advance(t, Everything, scan.began)
		return ahead
	})
	return changed
}

func (w *watch) probe(ctx context.Context, cluster pinot.Cluster, table *pinot.Table) {
	settings, err := w.monitor.Client.ProbeSettings(ctx, cluster, table)
	if ctx.Err() != nil {
		return // the caller left, which says nothing about the brokers
	}
	unanswered := err != nil && !errors.Is(err, pinot.ErrNoData) && !errors.Is(err, pinot.ErrBrokersDiffer)
	if unanswered && w.current().Settings != nil && w.monitor.Now().Sub(w.probed) <= MaxAge {
		return // the last answer holds for a while, and the next scan asks again
	}
	w.probed = w.monitor.Now()
	w.update(func(t *Table) comparisons {
		t.Settings = settings
		t.Err = err
		return nil
	})
}
