package freshness

import (
	"context"
	"time"
)

const (
	// safetyInterval is between scans while ZooKeeper reports changes.
	safetyInterval = 20 * time.Second
	// heartbeat is between looks at whether it still does.
	heartbeat   = time.Second
	longestPoll = 10 * time.Second
)

// run scans the table whenever it may have changed, until ctx ends.
func (w *watch) run(ctx context.Context) {
	var events *subscription
	defer func() { events.close() }()
	for failing, poked := false, false; ctx.Err() == nil; {
		began := w.Now()
		err := w.scan(ctx, w.doubted.Swap(false))
		if err != nil && !failing && ctx.Err() == nil {
			w.Log.Warn("cannot check the base table; its views are unused until it works", "table", w.name, "error", err)
		}
		failing, events = err != nil, w.subscribe(ctx, events)
		quiet := safetyInterval
		if poked {
			// The controller may read from a ZooKeeper server that had not yet seen the change.
			quiet = heartbeat
		}
		if !failing {
			var due bool
			if due, poked = w.listen(ctx, events, began.Add(quiet)); due {
				continue
			}
		}
		poked = w.pause(ctx, w.pollInterval()-w.Now().Sub(began))
	}
}

// subscribe keeps a subscription, or makes one that fits the table. Old releases
// let a table name a schema other than its namesake.
func (w *watch) subscribe(ctx context.Context, events *subscription) *subscription {
	cluster, schema := w.cluster.Load(), string(w.name)
	if inventory := w.current().Inventory; inventory != nil && inventory.Table != nil {
		schema = inventory.Table.Schema.Name
	}
	if w.Events == nil || cluster == nil || events != nil && events.schema == schema {
		return events
	}
	events.close()
	return w.Events.subscribe(ctx, cluster.Name, w.name, schema, w.poke)
}

// listen waits for an event or until a time, and then reports that a scan is due.
// It returns early, with none due, if events cannot be relied on.
func (w *watch) listen(ctx context.Context, events *subscription, until time.Time) (due, poked bool) {
	for unchanged := w.current().Checked; events.live(); {
		table, now := w.current(), w.Now()
		switch {
		case table.Settings == nil || table.Inventory.Table == nil:
			return false, false
		case !now.Before(until):
			return true, false
		case !events.answers(ctx) || !w.boundaryStays(ctx, table.Inventory):
			return false, false
		}
		w.vouch(unchanged)
		if poked = w.pause(ctx, heartbeat); poked || ctx.Err() != nil {
			return true, poked
		}
		unchanged = now // an event from before then would have arrived
	}
	return false, false
}

// boundaryStays asks only the brokers, which move a hybrid table's boundary with no event.
func (w *watch) boundaryStays(ctx context.Context, inventory *Inventory) bool {
	if !inventory.Table.Hybrid() {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, heartbeat)
	defer cancel()
	boundary, err := Boundary(ctx, inventory.Table, w.Client.EachBroker(w.name)...)
	if err == nil && boundary != inventory.Boundary {
		w.poke()
	}
	return err == nil && boundary == inventory.Boundary
}

// vouch records that the last inventory still held at a time.
func (w *watch) vouch(at time.Time) {
	w.update(func(t *Table) comparisons {
		if at.After(t.Checked) {
			t.Checked = at
		}
		return nil
	})
}

// pollInterval stretches for big tables, so that the controller spends about a
// tenth of its time on them at most. One slow inventory does not stretch it.
func (w *watch) pollInterval() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return max(w.PollInterval, min(10*min(w.costs[0], w.costs[1]), longestPoll))
}

// pause waits for a time, or less if the watch is poked or ctx ends.
func (w *watch) pause(ctx context.Context, d time.Duration) (poked bool) {
	select {
	case <-w.poked:
		return true
	case <-ctx.Done():
	case <-time.After(d):
	}
	return false
}
