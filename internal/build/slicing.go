package build

import (
	"cmp"
	"context"
	"errors"
	"sort"

	"decant/freshness"
	"decant/internal/panics"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// A reply with too many groups costs a whole query and gives nothing. So a large bucket is read in
// slices whose size is foreseen: from a count of the rows by time, and the groups that rows have given so far.

// sliceFill is the share of a reply that a slice is meant to fill. The rest allows for error.
const sliceFill = 0.7

// readAll gives the writer every group, of which some number is expected, or zero if that is unknown.
// The writer is called from another goroutine, so that it takes one slice while Pinot computes the next.
func (r *groupReader) readAll(ctx context.Context, expected int64, writer groupWriter) error {
	defer func() { _ = r.writing.Wait() }() // also after a panic
	err := r.readSlices(ctx, expected, writer)
	return cmp.Or(r.writing.Wait(), err)
}

// writeBehind starts to write a slice's groups, once those of the one before have been written.
func (r *groupReader) writeBehind(ctx context.Context, batches []*batch, writer groupWriter) error {
	if err := r.writing.Wait(); err != nil {
		return err
	}
	for _, b := range batches {
		r.groups += int64(len(b.groups.All))
	}
	r.writing.Go(func() error {
		return panics.Contain(r.log, "writing groups of "+string(r.status.Name), func() error { return r.writeBatches(ctx, batches, writer) })
	})
	return nil
}

func (r *groupReader) readSlices(ctx context.Context, expected int64, writer groupWriter) error {
	whole := wholeOf(r.span)
	likelyLarge := expected > int64(r.limit) || expected == 0 && EstimateRows(r.status, r.source.segments, r.span) > float64(2*r.limit)
	if !likelyLarge || len(r.old.Parts) > 0 || !whole.severalGrains(r.status.Time) {
		return r.readSlice(ctx, whole, expected, writer)
	}
	rows, err := r.countByTime(ctx)
	if err != nil { // the read reports any fault that matters
		return r.readSlice(ctx, whole, expected, writer)
	}
	return r.readInTurn(ctx, rows, float64(expected)/(rows.within(r.span)+1), writer)
}

// readInTurn reads the bucket's time from start to end. The yield is the groups for each row, or
// zero if that is unknown; the first slice then has few enough rows for any yield.
func (r *groupReader) readInTurn(ctx context.Context, rows spread, yield float64, writer groupWriter) error {
	limit := float64(r.limit)
	leastYield := 0.0 // so that no slice is as large as one that has failed
	for rest := r.span; !rest.Empty(); {
		wanted := limit
		if yield > 0 {
			wanted *= sliceFill / yield
		}
		next := wholeOf(rows.first(wanted, rest, r.status.Time.Grain))
		size := rows.within(next.time)
		before := r.groups
		var err error
		if size > limit && next.severalGrains(r.status.Time) {
			err = r.trySlice(ctx, next, writer)
		} else {
			err = r.readSlice(ctx, next, int64(yield*size), writer)
		}
		switch {
		case errors.Is(err, errTooLarge):
			leastYield = ways * limit / size
			yield = leastYield
		case err != nil:
			return err
		default:
			yield = max(float64(r.groups-before+1)/(size+1), leastYield)
			rest.Start = next.time.End
		}
	}
	return nil
}

// errTooLarge says that a slice has too many groups for one reply, and that none of them was written.
var errTooLarge = errors.New("the slice has too many groups")

func (r *groupReader) trySlice(ctx context.Context, s slice, writer groupWriter) error {
	batches, err := r.fetchBatches(ctx, s)
	if errors.Is(err, pinot.ErrGroupsLost) {
		return errTooLarge
	}
	if err != nil {
		return err
	}
	return r.writeBehind(ctx, batches, writer)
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
		return r.writeBehind(ctx, batches, writer)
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

// spread is where in time a bucket's rows lie.
type spread []spreadRows

// spreadRows is rows that are taken to lie evenly over some time.
type spreadRows struct {
	time timerange.Range
	rows float64
}

// countByTime counts the rows that pass the view's filter, in steps of at least a grain.
func (r *groupReader) countByTime(ctx context.Context) (spread, error) {
	const mostSteps = 10_000
	time := r.status.Time
	steps := min(mostSteps, r.limit)
	width := max(r.span.Length()/float64(max(steps-2, 1)), time.Grain.Step(r.span.Start).Length())
	millis := time.Column.Millis(time.Column.Name)
	count := &sql.Select{
		Items: []sql.SelectItem{{Expr: sql.Fn("MIN", millis)}, {Expr: sql.Fn("MAX", millis)}, {Expr: sql.Fn("COUNT", &sql.Star{})}},
		From:  r.status.Base.Source(), Where: sql.Apply(sql.And, r.source.filter(r.span), r.status.Filter.Expr), Limit: &steps,
		GroupBy: []sql.Expr{sql.Fn("FLOOR", sql.Apply(sql.Div, millis, sql.Int(int64(width))))},
	}
	rows, err := r.source.broker.Select(ctx, pinot.Query{Table: r.status.Base, SQL: count.String(), Options: r.program.Options(r.source.options)})
	found := make(spread, len(rows))
	for i, row := range rows {
		found[i].time = timerange.Range{Start: timerange.Instant(row[0].Int()), End: timerange.Instant(row[1].Int()) + 1}
		found[i].rows = row[2].Float()
	}
	return found, err
}

// EstimateRows is about how many rows some segments have in a range. A segment that may reach any time counts in full.
func EstimateRows(status *freshness.Status, segments []freshness.Segment, r timerange.Range) float64 {
	var all spread
	for i := range segments {
		reach := status.Reach(&segments[i])
		if reach == timerange.Always {
			reach = r
		}
		all = append(all, spreadRows{reach, float64(segments[i].Rows)})
	}
	return all.within(r)
}

func (s spread) within(r timerange.Range) float64 {
	var rows float64
	for _, some := range s {
		rows += some.rows * some.time.Intersect(r).Length() / max(some.time.Length(), 1)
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
