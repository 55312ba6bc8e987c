package freshness

import (
	"context"
	"sync"
	"time"

	"decant/internal/clock"
)

const (
	// tendInterval is between probes of the brokers' settings, and audits that nothing prompted.
	tendInterval = 20 * time.Second
	// followUp is how long after a change the table is scanned once more. The controller
	// may have read from a ZooKeeper server that had not yet seen the change.
	followUp = time.Second
)

// run follows the table until ctx ends.
func (w *watch) run(ctx context.Context) {
	var running sync.WaitGroup
	for scope := range scopes {
		running.Go(func() { w.keepConfirming(ctx, scope) })
	}
	running.Go(func() {
		// Without queries, a change must still be noticed for views to be refreshed.
		for clock.Sleep(ctx, w.monitor.PollInterval) == nil {
			signal(w.asked[Everything])
		}
	})
	w.keepScanning(ctx)
	running.Wait()
}

// keepScanning scans the table whenever it may have changed, and rests after each scan.
func (w *watch) keepScanning(ctx context.Context) {
	defer func() { w.subscription.Load().close() }()
	failing := false
	for changed := true; ctx.Err() == nil; {
		err := w.scan(ctx, w.doubted.Swap(false))
		if err != nil && !failing && ctx.Err() == nil {
			w.monitor.Log.Warn("cannot scan the base table; after a change, its views are unused until that works", "table", w.name, "error", err)
		}
		failing = err != nil
		w.subscribe(ctx)
		latest := w.latestScan.Load()
		if latest != nil {
			_ = clock.Sleep(ctx, rest(latest.inventory))
		}
		switch {
		case failing:
			_ = clock.Sleep(ctx, min(w.monitor.PollInterval, followUp))
			changed = true
		case changed && latest.mark != nil:
			changed = w.awaitChange(ctx, followUp)
		default:
			changed = w.tendUntilScanIsDue(ctx)
		}
	}
}

// rest is the least time between two scans that no build or statement asked for. It
// grows with the table, so that the controller reads some 4,000 records a second at most.
func rest(inventory *Inventory) time.Duration {
	const least, perSegment, most = 20 * time.Millisecond, 250 * time.Microsecond, 10 * time.Second
	segments := len(inventory.Sealed) + len(inventory.Consuming)
	return min(least+time.Duration(segments)*perSegment, most)
}

// safetyInterval is between scans of a table whose mark shows no change. It grows with the
// table, so that what an idle Decant reads from the controller does not.
func safetyInterval(inventory *Inventory) time.Duration {
	const least, perSegment = 5 * time.Minute, time.Second
	return max(least, time.Duration(len(inventory.Sealed))*perSegment)
}

// tendUntilScanIsDue reports whether a change is the reason that it is due.
func (w *watch) tendUntilScanIsDue(ctx context.Context) (changed bool) {
	for {
		interval := tendInterval
		if w.current().Settings == nil {
			interval = w.monitor.PollInterval // a table's first rows reach its brokers with no event
		}
		if w.awaitChange(ctx, interval) {
			return true
		}
		latest := w.latestScan.Load()
		_, polled := latest.mark.(*counters)
		couldListen := polled && w.subscription.Load().live()
		if couldListen || w.monitor.Now().Sub(latest.began) >= safetyInterval(latest.inventory) || w.tend(ctx) != nil {
			return false
		}
	}
}

// awaitChange waits for a time, or less if the table may have changed or ctx ends.
func (w *watch) awaitChange(ctx context.Context, d time.Duration) (changed bool) {
	timeout := time.NewTimer(d)
	defer timeout.Stop()
	for {
		select {
		case <-w.poked:
			return true
		case <-ctx.Done():
			return true
		case <-timeout.C:
			return false
		case <-w.nudged:
			// A check that failed while a scan was under way says nothing of that scan.
			if w.outdated.Load() == w.latestScan.Load() {
				return true
			}
		}
	}
}

// subscribe keeps the subscription, or makes one that fits the table.
func (w *watch) subscribe(ctx context.Context) {
	listener := w.monitor.listener.Load()
	cluster := w.monitor.cluster.Load()
	old := w.subscription.Load()
	if listener == nil || cluster == nil {
		return
	}
	z := w.znodes(*cluster)
	if old == nil || old.schema != z.schema {
		old.close()
		w.subscription.Store(listener.subscribe(ctx, z, w.isSealed, w.poke))
	}
}

// signal wakes whoever waits on a channel with room for one, now or later.
func signal(waiting chan<- struct{}) {
	select {
	case waiting <- struct{}{}:
	default:
	}
}
