package build

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// Position asks how far the view's streams have got. It costs one query for each.
func (b *Builder) Position(ctx context.Context, status *freshness.Status) (catalog.Position, error) {
	position := catalog.Position{Content: status.Content()}
	for _, table := range status.Tables() {
		if !table.Streams() {
			continue
		}
		records, err := b.client.CountRecords(ctx, table.Table.Name, table.Consuming)
		if err != nil {
			return position, pinot.Unsettled("cannot count the consuming rows of %s: %v", table.Table.Name, err)
		}
		position.Records += records
	}
	return position, nil
}

// tally sums up, for each bucket, the rows that some segments have in it. A new row
// raises a count, a superseded one lowers it, and one that takes another's place
// raises the sum of the rows' positions.
type tally map[timerange.Range][]string

func (b *Builder) takeTally(ctx context.Context, status *freshness.Status, segments []string) (tally, error) {
	if len(segments) == 0 {
		return nil, nil
	}
	rows, err := b.tallyRows(ctx, status, segments)
	if err != nil {
		return nil, fmt.Errorf("look for new rows in %s: %w", status.Base, err)
	}
	found := tally{}
	for _, row := range rows {
		span := timerange.Always
		if status.Time != nil {
			span = timerange.Range{Start: timerange.Instant(row[3].Int()), End: timerange.Instant(row[4].Int()) + 1}
		}
		for r := range status.Bucket.Steps(span) {
			found[r] = append(found[r], fmt.Sprint(row[:3]))
		}
	}
	for _, lines := range found {
		slices.Sort(lines)
	}
	return found, nil
}

// tallyRows asks about half of the segments at a time, if the reply for all is too large.
func (b *Builder) tallyRows(ctx context.Context, status *freshness.Status, segments []string) ([][]pinot.Value, error) {
	table := b.monitor.Table(status.Base)
	if table == nil || table.Settings == nil {
		return nil, pinot.Unsettled("the brokers' settings are not known yet")
	}
	query := tallyQuery(status, segments, min(maxSliceGroups, table.Settings.MaxLimit))
	options := b.queryOptions().With(pinot.OptionNullHandling, "false")
	rows, err := b.client.Select(ctx, pinot.Query{Table: status.Base, SQL: query.String(), Options: options})
	if err == nil && len(rows) >= *query.Limit {
		err = pinot.ErrGroupsLost
	}
	if !errors.Is(err, pinot.ErrGroupsLost) || len(segments) == 1 {
		return rows, err
	}
	middle := len(segments) / 2
	first, err := b.tallyRows(ctx, status, segments[:middle])
	if err != nil {
		return nil, err
	}
	second, err := b.tallyRows(ctx, status, segments[middle:])
	return append(first, second...), err
}

func tallyQuery(status *freshness.Status, segments []string, limit int) *sql.Select {
	query := &sql.Select{
		Items: []sql.SelectItem{{Expr: pinot.SegmentName}, {Expr: sql.Fn("COUNT", &sql.Star{})}, {Expr: sql.Fn("SUM", pinot.DocID)}},
		From:  status.Base.Source(), Where: pinot.InSegments(segments), GroupBy: []sql.Expr{pinot.SegmentName}, Limit: &limit,
	}
	if status.Time == nil {
		return query
	}
	// Any unit would do. One near the bucket's length gives few groups, each in few buckets.
	unit := "day"
	width := status.Bucket.Width
	if width > 0 && width < timerange.Day {
		unit = "hour"
	}
	millis := status.Time.Column.Millis(status.Time.Column.Name)
	query.Items = append(query.Items, sql.SelectItem{Expr: sql.Fn("MIN", millis)}, sql.SelectItem{Expr: sql.Fn("MAX", millis)})
	query.Where = sql.Apply(sql.And, query.Where, status.TimeFilter(timerange.Set{storableBuckets(status.Bucket)}))
	query.GroupBy = append(query.GroupBy, sql.Fn("DATETRUNC", sql.Str(unit), millis))
	return query
}

// sealedTally is the tally of an upsert table's sealed segments. Their live rows
// only fall, so it stands for as long as the total does.
type sealedTally struct {
	buckets   tally
	inventory *freshness.Inventory
	rows      int64
}

func (c *sealedTally) update(ctx context.Context, b *Builder, status *freshness.Status) error {
	names := freshness.Names(status.Inventory.Sealed)
	rows, err := b.client.Count(ctx, status.Base, pinot.InSegments(names))
	if err != nil || c.inventory == status.Inventory && c.rows == rows {
		return err
	}
	found, err := b.takeTally(ctx, status, names)
	if err == nil {
		*c = sealedTally{found, status.Inventory, rows}
	}
	return err
}
