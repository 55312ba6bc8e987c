package build

import (
	"context"
	"maps"
	"slices"
	"sync"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/rel/timeexpr"
	"decant/internal/timerange"
)

// loadChecker finds out whether the servers hold a view's segments as the controller records them.
type loadChecker struct {
	client  *pinot.Client
	monitor *freshness.Monitor
	loaded  sync.Map // from a loadedKey to its loadedCopy
	keyed   sync.Map // from an upsert table's name to its last keyedSegments
}

// loadedKey is one upload of a segment.
type loadedKey struct {
	segment   catalog.Hash
	refreshed string
}

// loadedCopy is what was learnt of a segment once every replica had loaded it.
type loadedCopy struct {
	// shape is the table's at that moment. Another may have other columns.
	shape catalog.Hash
	// original says that the segment was written with all the columns that the view reads.
	original bool
	// time is what the table's time column spans, or Always if that is not known.
	time timerange.Range
}

// forgetUnlisted drops what is known of segments that the view's tables no longer have.
func (c *loadChecker) forgetUnlisted(status *freshness.Status) {
	listed := loadedKeys(status.Inventory)
	if status.Inputs != nil {
		for _, inventory := range status.Inputs.Tables {
			maps.Copy(listed, loadedKeys(inventory))
		}
	}
	for key := range c.loaded.Range {
		if !listed[key.(loadedKey)] {
			c.loaded.Delete(key)
		}
	}
}

func loadedKeys(inventory *freshness.Inventory) map[loadedKey]bool {
	keys := make(map[loadedKey]bool, len(inventory.Sealed))
	for _, segment := range inventory.Sealed {
		keys[loadedKey{segment.Hash, segment.Refreshed}] = true
	}
	return keys
}

// loadedCopy gives what describe has learnt of a segment, if anything.
func (c *loadChecker) loadedCopy(inventory *freshness.Inventory, segment freshness.Segment) (loadedCopy, bool) {
	stored, _ := c.loaded.Load(loadedKey{segment.Hash, segment.Refreshed})
	loaded, known := stored.(loadedCopy)
	return loaded, known && loaded.shape == inventory.Shape
}

// awaitLoaded is awaitSegments for the view's base table. It also checks that no segment has
// rows outside the time that the view expects of it.
func (c *loadChecker) awaitLoaded(ctx context.Context, status *freshness.Status, segments []freshness.Segment) (reloadable bool, err error) {
	reloadable, err = c.awaitSegments(ctx, status, status.Inventory, segments)
	if err != nil {
		return false, err
	}
	misdated := c.misdated(status, segments)
	if len(misdated) > 0 {
		return false, pinot.Unsettled("segment %s has rows outside its recorded time range", misdated[0].Name)
	}
	return reloadable, nil
}

// awaitSegments checks that servers hold the segments of one of the view's tables as the
// controller records them, which they do only some time after an upload. It reports whether a
// reload could change what the view reads from them.
func (c *loadChecker) awaitSegments(ctx context.Context, status *freshness.Status, inventory *freshness.Inventory, segments []freshness.Segment) (reloadable bool, err error) {
	if len(segments) == 0 {
		return false, nil
	}
	behind, err := c.describe(ctx, status, inventory, segments)
	if err != nil {
		return false, err
	}
	edit := status.EditOf(inventory)
	reloadable = edit == pinot.EditPending
	for _, segment := range segments {
		loaded, known := c.loadedCopy(inventory, segment)
		switch {
		case behind[segment.Name] != nil:
			return false, behind[segment.Name]
		case !known:
			return false, pinot.Unsettled("the servers have not loaded segment %s yet", segment.Name)
		}
		reloadable = reloadable || !loaded.original
	}
	if reloadable || edit == pinot.EditReloaded {
		return reloadable, c.awaitReloads(ctx, inventory, segments)
	}
	return false, nil
}

// describe learns the loadedCopy of those segments that every replica has loaded. It gives the
// reason for those that one replica is known to lack.
func (c *loadChecker) describe(ctx context.Context, status *freshness.Status, inventory *freshness.Inventory, segments []freshness.Segment) (behind map[string]error, err error) {
	cluster, err := c.monitor.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	unknown := slices.DeleteFunc(slices.Clone(segments), func(segment freshness.Segment) bool {
		_, known := c.loadedCopy(inventory, segment)
		return known
	})
	columns := columnsRead(status, inventory.Table)
	behind = map[string]error{}
	for _, h := range halves(inventory.Table, unknown) {
		copies, err := c.client.Copies(ctx, cluster, inventory.Table.Name, h.kind, freshness.Names(h.segments), columns)
		if err != nil {
			return nil, pinot.Unsettled("the servers did not describe their segments: %v", err)
		}
		replicas := replicaCheck{client: c.client, cluster: cluster, inventory: inventory, half: h, behind: behind}
		if err := replicas.run(ctx); err != nil {
			return nil, err
		}
		for _, segment := range h.segments {
			held, described := copies[segment.Name]
			if described && held.Matches(segment.Segment) && behind[segment.Name] == nil {
				loaded := loadedCopy{shape: inventory.Shape, original: held.Original(columns), time: timeSpanned(inventory.Table, held)}
				c.loaded.Store(loadedKey{segment.Hash, segment.Refreshed}, loaded)
			}
		}
	}
	return behind, nil
}

// columnsRead lists the columns of a table that a view may read: all of them, unless it records which.
func columnsRead(status *freshness.Status, table *pinot.Table) []string {
	if status.Inputs == nil {
		return slices.Sorted(maps.Keys(status.Reads))
	}
	var names []string
	for _, field := range table.Schema.Fields() {
		names = append(names, field.Name)
	}
	return names
}

// timeSpanned is the range of a table's time column in a copy, or Always if the copy does not show it.
func timeSpanned(table *pinot.Table, held pinot.Copy) timerange.Range {
	field, _ := table.Schema.Field(table.TimeColumn())
	column, err := timeexpr.ColumnOf(field)
	if err != nil {
		return timerange.Always
	}
	least, greatest := held.Bounds(field.Name)
	first, firstKnown := column.Instant(least)
	last, lastKnown := column.Instant(greatest)
	if !firstKnown || !lastKnown {
		return timerange.Always
	}
	return timerange.Range{Start: first, End: last + 1}
}

// misdated lists those of some described segments that have rows where the view expects none.
func (c *loadChecker) misdated(status *freshness.Status, segments []freshness.Segment) []freshness.Segment {
	return slices.DeleteFunc(slices.Clone(segments), func(segment freshness.Segment) bool {
		loaded, known := c.loadedCopy(status.Inventory, segment)
		return !known || !status.Misplaces(&segment, loaded.time)
	})
}

// checkDates gives the status to build by, in which misdated segments count for every bucket.
// One may have rows in a bucket that its record keeps it out of, so all are looked at before any
// bucket is built, if the table has another column that may have been its time.
func (c *loadChecker) checkDates(ctx context.Context, status *freshness.Status) (*freshness.Status, error) {
	undated := status.Undated()
	if len(undated) > 0 && len(status.Inventory.Table.Schema.DateTimes) > 1 {
		if _, err := c.describe(ctx, status, status.Inventory, undated); err != nil {
			return nil, err
		}
	}
	misdated := c.misdated(status, undated)
	if len(misdated) == 0 {
		return status, nil
	}
	return status.WithMisdated(misdated), nil
}
