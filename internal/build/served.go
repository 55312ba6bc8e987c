package build

import (
	"context"
	"slices"

	"decant/freshness"
	"decant/internal/pinot"
)

// A broker leaves out, with no error, the segments that it has no route to. So a reply
// is whole only if the same broker serves them before and after it.

// half is those of some segments that are in one half of a table.
type half struct {
	table    pinot.TableName // by which no time boundary cuts them
	kind     pinot.TableType
	upsert   bool
	segments []freshness.Segment
}

// halves divides segments between the halves that have any.
func halves(table *pinot.Table, segments []freshness.Segment) (all []half) {
	for _, config := range table.Configs {
		h := half{table: table.Name, kind: config.Type, upsert: table.Upsert() && (config.Type == pinot.Realtime || !table.Hybrid())}
		if table.Hybrid() {
			h.table = table.Name.With(config.Type)
		}
		h.segments = slices.DeleteFunc(slices.Clone(segments), func(s freshness.Segment) bool { return s.Type != config.Type })
		if len(h.segments) > 0 {
			all = append(all, h)
		}
	}
	return all
}

// checkServed checks that the broker returns every recorded row of the segments. In an
// upsert table superseded rows do not count, so it is enough that each is routed.
func checkServed(ctx context.Context, broker pinot.Counter, table *pinot.Table, segments []freshness.Segment) error {
	for _, h := range halves(table, segments) {
		check := h.checkRows
		if h.upsert {
			check = h.checkRouted
		}
		if err := check(ctx, broker); err != nil {
			return err
		}
	}
	return nil
}

// checkStillRouted follows checkServed and a query, and reads one row of each segment.
func checkStillRouted(ctx context.Context, broker pinot.Counter, table *pinot.Table, segments []freshness.Segment) error {
	for _, h := range halves(table, segments) {
		if err := h.checkRouted(ctx, broker); err != nil {
			return err
		}
	}
	return nil
}

func (h half) checkRows(ctx context.Context, broker pinot.Counter) error {
	var recorded int64
	for _, segment := range h.segments {
		recorded += segment.Rows
	}
	served, err := broker.Count(pinot.DespiteUnavailable(ctx), h.table, pinot.InSegments(freshness.Names(h.segments)))
	if err != nil || served != recorded {
		return pinot.Unsettled("the broker returns %d of the %d rows in %d segments (%v)", served, recorded, len(h.segments), err)
	}
	return nil
}

func (h half) checkRouted(ctx context.Context, broker pinot.Counter) error {
	names := freshness.Names(slices.DeleteFunc(slices.Clone(h.segments), func(s freshness.Segment) bool { return s.Rows == 0 }))
	routed, err := broker.CountSegments(pinot.DespiteUnavailable(ctx), h.table, names)
	if err != nil || routed != int64(len(names)) {
		return pinot.Unsettled("the broker reads %d of %d segments (%v)", routed, len(names), err)
	}
	return nil
}

func checkBoundary(ctx context.Context, session *pinot.Session, inventory *freshness.Inventory) error {
	if !inventory.Table.Hybrid() {
		return nil
	}
	boundary, err := freshness.Boundary(ctx, inventory.Table, session.Broker())
	if err == nil && boundary != inventory.Boundary {
		return pinot.Unsettled("the time boundary is moving")
	}
	return err
}
