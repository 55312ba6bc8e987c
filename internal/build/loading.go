package build

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// Loading a segment can change what queries give with no change of its CRC: it fills in added
// columns, and it fills a dimension table's lookup table. A build that depends on either
// waits, for however long, until the servers have finished.

// loading is how far the servers are with some segments of one half of a table.
type loading struct {
	segments []freshness.Segment
	states   pinot.Placement
	starts   map[pinot.ServerID]timerange.Instant
	orders   []pinot.Order
	// hidden says that the controller does not show the orders.
	hidden bool
}

func (c *loadChecker) readLoading(ctx context.Context, table *pinot.Table, h half) (*loading, error) {
	cluster, err := c.monitor.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	l := &loading{segments: h.segments}
	l.starts, err = c.client.ServerStarts(ctx, cluster)
	if err == nil {
		l.states, err = c.client.ExternalView(ctx, table.Name, h.kind)
	}
	if err == nil {
		live := slices.DeleteFunc(serversOf(h.segments), func(server pinot.ServerID) bool { return !l.live(server) })
		l.orders, err = c.client.Backlog(ctx, cluster, table.Name, h.kind, live)
		l.hidden = pinot.Hidden(err)
	}
	if err != nil && !l.hidden {
		return nil, pinot.Unsettled("cannot see what the servers of %s are doing: %v", table.Name, err)
	}
	return l, nil
}

// live reports whether a server is up. Where that is hidden, one is if it holds any of the table.
func (l *loading) live(server pinot.ServerID) bool {
	if l.starts != nil {
		_, live := l.starts[server]
		return live
	}
	for _, replicas := range l.states {
		if replicas[server] != "" {
			return true
		}
	}
	return false
}

// checkPlaced fails while a segment is on its way to or from a live server.
func (l *loading) checkPlaced() error {
	busy := map[string]bool{}
	for _, order := range l.orders {
		busy[order.Segment] = true
	}
	for _, segment := range l.segments {
		replicas := l.states[segment.Name]
		moving := busy[segment.Name]
		for _, server := range segment.Servers {
			moving = moving || replicas[server] == "" && l.live(server)
		}
		for server, state := range replicas {
			moving = moving || state == pinot.ReplicaOnline && !slices.Contains(segment.Servers, server)
		}
		if moving {
			return pinot.Unsettled("a server is loading or dropping segment %s", segment.Name)
		}
	}
	return nil
}

// awaitReloads fails while a server reloads the table or takes over one of the segments.
func (c *loadChecker) awaitReloads(ctx context.Context, inventory *freshness.Inventory, segments []freshness.Segment) error {
	for _, h := range halves(inventory.Table, segments) {
		l, err := c.readLoading(ctx, inventory.Table, h)
		if err != nil {
			return err
		}
		for _, order := range l.orders {
			if order.Kind == pinot.OrderReload {
				return pinot.Unsettled("server %s has not finished a reload of %s", order.Server, inventory.Table.Name)
			}
		}
		if err := l.checkPlaced(); err != nil {
			return err
		}
		if l.hidden {
			if err := c.awaitReloadJobs(ctx, inventory.Table.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

// keyedSegments is the sealed segments of an upsert table, at a time when the servers had taken in all their keys.
type keyedSegments struct {
	loads   catalog.Hash
	uploads map[loadedKey]bool
}

// awaitKeys fails while a server takes in the keys of a segment of an upsert table. It answers queries
// meanwhile, with a key's old version or with two, and nothing that a cursor covers changes when it is done.
func (c *loadChecker) awaitKeys(ctx context.Context, inventory *freshness.Inventory) error {
	if !inventory.Table.Upsert() {
		return nil
	}
	now := keyedSegments{inventory.LoadStamp(inventory.Sealed), loadedKeys(inventory)}
	stored, _ := c.keyed.Load(inventory.Table.Name)
	if last, known := stored.(keyedSegments); known && last.loads == now.loads && maps.Equal(last.uploads, now.uploads) {
		return nil
	}
	if err := c.awaitReloads(ctx, inventory, inventory.Sealed); err != nil {
		return err
	}
	c.keyed.Store(inventory.Table.Name, now)
	return nil
}

// awaitReloadJobs is for a controller that hides the servers' orders. It is dearer, and a job that
// failed for a segment stays unfinished until that has been reloaded.
func (c *loadChecker) awaitReloadJobs(ctx context.Context, table pinot.TableName) error {
	jobs, err := c.client.ReloadJobs(ctx, table)
	if err != nil {
		return pinot.Unsettled("cannot list the reloads of %s: %v", table, err)
	}
	for _, job := range jobs {
		finished, err := c.client.ReloadFinished(ctx, job)
		if err != nil || !finished {
			return pinot.Unsettled("reload %s has not finished (%v)", job.ID, err)
		}
	}
	return nil
}

// awaitLookups fails until every live server has the lookup table of a dimension table's present
// segments. A server shows a new segment at once, then fills its lookup table, and only then
// finishes the order. No routing keeps a lookup from a server that is behind.
func (c *loadChecker) awaitLookups(ctx context.Context, inventory *freshness.Inventory) error {
	if !inventory.Table.Dimension() {
		return nil
	}
	name := inventory.Table.Name
	l, err := c.readLoading(ctx, inventory.Table, half{kind: pinot.Offline, segments: inventory.Sealed})
	if err != nil {
		return err
	}
	if len(l.orders) > 0 {
		return pinot.Unsettled("server %s is filling the lookup table of %s", l.orders[0].Server, name)
	}
	dropped := maps.Clone(l.states)
	for _, segment := range inventory.Sealed {
		delete(dropped, segment.Name)
		if l.hidden && segment.Refreshed != "" {
			return fmt.Errorf("only the servers' messages show when they have filled the lookup table of %s; "+
				"let Decant's user call the controller's /zk/getChildren", name)
		}
		for server, state := range l.states[segment.Name] {
			if state == pinot.ReplicaFailed {
				return pinot.Unsettled("server %s failed to load segment %s of %s", server, segment.Name, name)
			}
		}
	}
	for segment := range dropped {
		return pinot.Unsettled("a server still has segment %s in the lookup table of %s", segment, name)
	}
	return l.checkPlaced()
}
