package build

import (
	"context"
	"errors"
	"slices"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// Occupancy is what has been found out about where in time a table's rows lie, beyond what
// the controller records. The zero value knows nothing.
type Occupancy struct {
	// Wide are the segments whose recorded range says too little, and Found is the
	// time that they were seen to have rows in.
	Wide  catalog.Hashes
	Found timerange.Set
	// Consuming is the time that consuming segments had rows in, if the view's buckets hold those.
	Consuming timerange.Set

	// loads is the table's LoadStamp for the Wide then, if a reload can change their times.
	loads catalog.Hash
}

// Unbuilt lists the buckets that sealed segments may have rows in, and that the view lacks.
// The list is complete unless there are wide segments that have not been located.
func (o Occupancy) Unbuilt(status *freshness.Status) (ranges []timerange.Range, complete bool) {
	occupied, wide := divide(status)
	if status.Time != nil {
		occupied = occupied.Union(o.Found).Within(storableBuckets(status.Bucket))
	}
	for _, r := range occupied {
		for step := range status.Bucket.Steps(r) {
			stillOccupied := len(wide) == 0 || len(status.Occupied.Within(step)) > 0
			if stillOccupied && len(status.Overlapping(step)) == 0 {
				ranges = append(ranges, step)
			}
		}
	}
	return slices.Compact(ranges), slices.Equal(hashes(wide), o.Wide)
}

// Vacant reports whether a range needs no bucket. A view that stores rows and is not divided
// always has one, since a query may give rows when its inputs have none.
func (o Occupancy) Vacant(status *freshness.Status, r timerange.Range) bool {
	return !status.IgnoresBase() && len(status.Sources(r)) == 0 && len(o.Consuming.Within(r)) == 0
}

func hashes(segments []freshness.Segment) catalog.Hashes {
	list := make(catalog.Hashes, len(segments))
	for i := range segments {
		list[i] = segments[i].Hash
	}
	slices.Sort(list)
	return list
}

func storableBuckets(bucket timerange.Grain) timerange.Range {
	return timerange.Range{Start: bucket.Ceil(timeexpr.Storable.Start), End: bucket.Floor(timeexpr.Storable.End)}
}

// maxSpan is the most buckets that are built for a segment without looking whether
// it has rows in them. One stray timestamp must not give decades of empty buckets.
const maxSpan = 100

// divide gives the time that the segments with a useful range occupy, and the others.
func divide(status *freshness.Status) (occupied timerange.Set, wide []freshness.Segment) {
	if status.Time == nil {
		return status.Occupied, nil
	}
	longest := maxSpan * status.Bucket.Step(timeexpr.Storable.Start).Length()
	var ranges []timerange.Range
	for i := range status.Inventory.Sealed {
		segment := &status.Inventory.Sealed[i]
		reach := status.Reach(segment)
		if reach.Length() > longest {
			wide = append(wide, *segment)
		} else {
			ranges = append(ranges, reach)
		}
	}
	return timerange.NewSet(ranges...), wide
}

// Locate brings an Occupancy up to date. It asks the broker which days the wide and the
// consuming segments have rows in.
func (b *Builder) Locate(ctx context.Context, status *freshness.Status, o *Occupancy) error {
	_, wide := divide(status)
	reloadable, err := b.loads.awaitLoaded(ctx, status, wide)
	if err != nil {
		return err
	}
	var loads catalog.Hash
	if reloadable {
		loads = status.Inventory.LoadStamp(wide)
	}
	if len(wide) == 0 || loads != o.loads {
		*o = Occupancy{loads: loads}
	}
	fresh := slices.DeleteFunc(slices.Clone(wide), func(segment freshness.Segment) bool { return o.Wide.Has(segment.Hash) })
	found, err := b.locateSealed(ctx, status, fresh)
	if errors.Is(err, pinot.ErrOtherBroker) {
		return pinot.Unsettled("%v", err)
	}
	if err != nil {
		return err
	}
	*o = Occupancy{Wide: hashes(wide), Found: o.Found.Union(found), loads: loads}
	if !status.HasStates() && status.Time != nil && len(status.Inventory.Consuming) > 0 {
		o.Consuming, err = b.locateConsuming(ctx, status)
	}
	return err
}

// locateConsuming finds, if the pass has a track, at least the rows that its cursor covers. A replica
// that is behind would leave their buckets unbuilt, and no patch looks at those rows again.
func (b *Builder) locateConsuming(ctx context.Context, status *freshness.Status) (found timerange.Set, err error) {
	if b.track == nil {
		return b.daysOf(ctx, b.client, status, status.Base, status.Inventory.Consuming)
	}
	err = b.attempt(ctx, status, nil, nil, nil, func(ctx context.Context, a *attempt) error {
		seen := newWitness(b.track, a.source, b.track.status.Inventory)
		if err := seen.look(ctx, false); err != nil {
			return err
		}
		found, err = b.daysOf(ctx, a.source.broker, status, status.Base, status.Inventory.Consuming)
		if err != nil {
			return err
		}
		return seen.look(ctx, false)
	})
	return found, err
}

// locateSealed is asked once for each segment, so it also finds the rows that a hybrid
// table's boundary hides for now.
func (b *Builder) locateSealed(ctx context.Context, status *freshness.Status, segments []freshness.Segment) (found timerange.Set, err error) {
	if len(segments) == 0 {
		return nil, nil
	}
	table := status.Inventory.Table
	broker, err := b.client.OpenSession(ctx, status.Base)
	if err != nil {
		return nil, pinot.Unsettled("no broker serves it: %v", err)
	}
	defer broker.Close()
	if err := checkServed(ctx, broker, table, segments); err != nil {
		return nil, err
	}
	for _, h := range halves(table, segments) {
		days, err := b.daysOf(ctx, broker, status, h.table, freshness.Names(h.segments))
		if err != nil {
			return nil, err
		}
		found = found.Union(days)
	}
	return found, checkStillRouted(ctx, broker, table, segments)
}

// selector is a pinot.Client or a pinot.Session.
type selector interface {
	Select(context.Context, pinot.Query) ([][]pinot.Value, error)
}

func (b *Builder) daysOf(ctx context.Context, broker selector, status *freshness.Status, table pinot.TableName, segments []string) (timerange.Set, error) {
	settings, err := b.monitor.Settings(ctx, []pinot.TableName{status.Base})
	if err != nil {
		return nil, pinot.Unsettled("the brokers' settings are not known: %v", err)
	}
	limit := min(maxSliceGroups, settings.MaxLimit)
	options := b.queryOptions().With(pinot.OptionNullHandling, "false")
	millis := status.Time.Column.Millis(status.Time.Column.Name)
	day := sql.Fn("DATETRUNC", sql.Str("day"), millis)
	days := &sql.Select{
		Items: []sql.SelectItem{{Expr: sql.Fn("MIN", millis)}, {Expr: sql.Fn("MAX", millis)}},
		From:  table.Source(), GroupBy: []sql.Expr{day}, OrderBy: []sql.OrderItem{{Expr: day}}, Limit: &limit,
	}
	return readDays(timeexpr.Storable, limit, func(within timerange.Range) ([][]pinot.Value, error) {
		days.Where = sql.Apply(sql.And, pinot.InSegments(segments), status.TimeFilter(timerange.Set{within}))
		return broker.Select(ctx, pinot.Query{Table: table, SQL: days.String(), Options: options})
	})
}

// readDays reads each day's first and last time in pages, since a broker may lower a
// LIMIT with no sign. It halves the time if a page is too large for Pinot.
func readDays(span timerange.Range, limit int, page func(within timerange.Range) ([][]pinot.Value, error)) (timerange.Set, error) {
	var found []timerange.Range
	for rest := span; !rest.Empty(); {
		rows, err := page(rest)
		if errors.Is(err, pinot.ErrGroupsLost) && rest.Length() > float64(timerange.Day) {
			middle := rest.Start + (rest.End-rest.Start)/2
			early, err := readDays(timerange.Range{Start: rest.Start, End: middle}, limit, page)
			if err != nil {
				return nil, err
			}
			found = append(found, early...)
			rest.Start = middle
			continue
		}
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			found = append(found, timerange.Range{Start: timerange.Instant(row[0].Int()), End: timerange.Instant(row[1].Int()) + 1})
		}
		if len(rows) < max(limit, 1) {
			break
		}
		rest.Start = timerange.Grain{Width: timerange.Day}.Ceil(found[len(found)-1].End)
	}
	return timerange.NewSet(found...), nil
}
