package build

import (
	"context"
	"errors"
	"sort"

	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// A reply with too many groups costs a whole query and gives nothing. So a large bucket is read in
// slices whose size is foreseen: from the rows that the segments have, and the groups that rows have given so far.

// sliceFill is the share of a reply that a slice is meant to fill. The rest allows for error.
const sliceFill = 0.7

// readAll gives the writer every group, of which some number is expected, or zero if that is unknown.
func (r *groupReader) readAll(ctx context.Context, expected int64, writer groupWriter) error {
	whole := wholeOf(r.span)
	rows := spreadOf(r.status, r.source.segments, r.span)
	likelyLarge := expected > int64(r.limit) || expected == 0 && rows.within(r.span) > float64(2*r.limit)
	if likelyLarge && len(r.old.Parts) == 0 && whole.severalGrains(r.status.Time) && rows.within(r.span) > 0 {
		return r.readInTurn(ctx, rows, float64(expected)/rows.within(r.span), writer)
	}
	return r.readSlice(ctx, whole, expected, writer)
}

// readInTurn reads the bucket's time from start to end. The yield is the groups for each row, or
// zero if that is unknown; the first slice then has few enough rows for any yield.
func (r *groupReader) readInTurn(ctx context.Context, rows spread, yield float64, writer groupWriter) error {
	for rest := r.span; !rest.Empty(); {
		wanted := float64(r.limit)
		if yield > 0 {
			wanted *= sliceFill / yield
		}
		next := rows.first(wanted, rest, r.status.Time.Grain)
		before := r.groups
		if err := r.readSlice(ctx, wholeOf(next), int64(yield*rows.within(next)), writer); err != nil {
			return err
		}
		yield = float64(r.groups-before+1) / (rows.within(next) + 1)
		rest.Start = next.End
	}
	return nil
}

// readSlice splits a slice that has too many groups for one reply. It does not try
// one for which that many are expected.
func (r *groupReader) readSlice(ctx context.Context, s slice, expected int64, writer groupWriter) error {
	smaller := split(s, r.status.Time)
	var batches []*batch
	err := pinot.ErrGroupsLost
	if expected <= int64(r.limit) || len(smaller) == 0 {
		batches, err = r.fetchBatches(ctx, s)
	}
	if err == nil {
		return r.writeBatches(ctx, batches, writer)
	}
	if !errors.Is(err, pinot.ErrGroupsLost) || len(smaller) == 0 {
		return err
	}
	byValues := r.splitByValues(ctx, s)
	if len(byValues) > 0 {
		smaller = byValues
	}
	for _, part := range smaller {
		if err := r.readSlice(ctx, part, expected/int64(len(smaller)), writer); err != nil {
			return err
		}
	}
	return nil
}

// spread is where in time the rows of some segments are likely to lie.
type spread []spreadRows

// spreadRows is rows that are taken to lie evenly over some time.
type spreadRows struct {
	time timerange.Range
	rows float64
}

// spreadOf takes a segment that may reach any time to lie in a span.
func spreadOf(status *freshness.Status, segments []freshness.Segment, span timerange.Range) spread {
	var all spread
	for i := range segments {
		reach := status.Reach(&segments[i])
		if reach == timerange.Always {
			reach = span
		}
		if !reach.Empty() {
			all = append(all, spreadRows{reach, float64(segments[i].Rows)})
		}
	}
	return all
}

// EstimateRows is about how many rows some segments have in a range.
func EstimateRows(status *freshness.Status, segments []freshness.Segment, r timerange.Range) float64 {
	return spreadOf(status, segments, r).within(r)
}

func (s spread) within(r timerange.Range) float64 {
	var rows float64
	for _, some := range s {
		rows += some.rows * some.time.Intersect(r).Length() / some.time.Length()
	}
	return rows
}

// first gives the start of a range that has at most some rows, in whole grains and at least one.
func (s spread) first(rows float64, r timerange.Range, grain timerange.Grain) timerange.Range {
	if s.within(r) <= rows {
		return r
	}
	tooLong := sort.Search(int(r.End-r.Start), func(length int) bool {
		return s.within(timerange.Range{Start: r.Start, End: r.Start + timerange.Instant(length)}) > rows
	})
	end := max(grain.Floor(r.Start+timerange.Instant(tooLong-1)), grain.Step(r.Start).End)
	return timerange.Range{Start: r.Start, End: min(end, r.End)}
}
