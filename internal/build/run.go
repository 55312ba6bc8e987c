package build

import (
	"context"
	"fmt"
	"strconv"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// A run is neighbouring small buckets of a view that stores states. They share every query and
// wait of a build, and their parts share a segment. Each keeps its own fingerprint, and is rebuilt alone.

// BuildAll is Build for a run or a single bucket, from all of each one's segments. It builds all the buckets or none.
func (b *Builder) BuildAll(ctx context.Context, status *freshness.Status, ranges []timerange.Range) ([]*catalog.Bucket, error) {
	if len(ranges) > 1 {
		return b.buildRun(ctx, status, ranges)
	}
	bucket, err := b.Build(ctx, status, ranges[0], nil)
	if err != nil {
		return nil, err
	}
	return []*catalog.Bucket{bucket}, nil
}

func (b *Builder) buildRun(ctx context.Context, status *freshness.Status, ranges []timerange.Range) ([]*catalog.Bucket, error) {
	span := ranges[0]
	for _, r := range ranges {
		span.Start = min(span.Start, r.Start)
		span.End = max(span.End, r.End)
	}
	segments := status.Sources(span)
	anyReloadable, err := b.loads.awaitLoaded(ctx, status, segments)
	if err != nil {
		return nil, err
	}
	buckets := make([]*catalog.Bucket, len(ranges))
	for i, r := range ranges {
		sources := status.Sources(r)
		reloadable := false
		if anyReloadable {
			reloadable, err = b.loads.awaitLoaded(ctx, status, sources)
		}
		if err != nil {
			return nil, err
		}
		buckets[i] = &catalog.Bucket{ID: catalog.NewID(), Range: r, Fingerprint: status.Fingerprint(r, sources, reloadable)}
	}
	err = b.attempt(ctx, status, segments, &catalog.Bucket{}, &catalog.Bucket{Range: span}, func(ctx context.Context, a *attempt) error {
		return computeRun(ctx, a, buckets)
	})
	if err != nil {
		return nil, err
	}
	for _, bucket := range buckets {
		bucket.Built = timerange.At(b.now())
	}
	return buckets, nil
}

// computeRun takes the steps of stateBuilder.compute, each once for all the buckets.
func computeRun(ctx context.Context, a *attempt, buckets []*catalog.Bucket) error {
	if err := checkTimestampIndex(ctx, a.source, a.bucket.Range); err != nil {
		return err
	}
	if err := a.source.checkServed(ctx, a.source.segments); err != nil {
		return err
	}
	reader, err := preparedReader(ctx, a)
	if err != nil {
		return err
	}
	if err := countRun(ctx, a, buckets, reader.limit); err != nil {
		return err
	}
	groups, err := reader.readDivided(ctx)
	if err != nil {
		return err
	}
	if err := checkAccounted(groups, buckets); err != nil {
		return err
	}
	if err := a.storeDivided(ctx, reader, groups, buckets); err != nil {
		return err
	}
	if err := checkBoundary(ctx, a.source.broker, a.status.Inventory); err != nil {
		return err
	}
	return a.checkUnchanged(ctx, buckets...)
}

// countRun finds how many rows each bucket must account for.
func countRun(ctx context.Context, a *attempt, buckets []*catalog.Bucket, limit int) error {
	where := a.source.filter(a.bucket.Range)
	all, err := countByBucket(ctx, a.source, where, false, limit)
	if err != nil {
		return err
	}
	matched := all
	if a.status.Filter.Expr != nil || a.status.NullHandling {
		matched, err = countByBucket(ctx, a.source, sql.Apply(sql.And, where, a.status.Filter.Expr), a.status.NullHandling, limit)
		if err != nil {
			return err
		}
	}
	var sum int64
	for _, bucket := range buckets {
		bucket.SourceRows = all[bucket.Range]
		bucket.MatchedRows = matched[bucket.Range]
		sum += bucket.SourceRows
	}
	// A plain count cannot lose groups, as the others might.
	total, err := a.source.count(ctx, where, false)
	if err != nil {
		return err
	}
	if total != sum {
		return pinot.Unsettled("the buckets have %d of the %d rows that were counted", sum, total)
	}
	return checkStillRouted(ctx, a.source.broker, a.status.Inventory.Table, a.source.segments)
}

// countByBucket counts rows of the base table by the range of their bucket. It fails if a segment
// has rows in a bucket whose fingerprint would not name it.
func countByBucket(ctx context.Context, from *source, where sql.Expr, nulls bool, limit int) (map[timerange.Range]int64, error) {
	status := from.status
	millis := status.Time.Column.Millis(status.Time.Column.Name)
	count := &sql.Select{
		Items: []sql.SelectItem{
			{Expr: pinot.SegmentName}, {Expr: sql.Fn("COUNT", &sql.Star{}), Alias: sql.Ident{Text: "decant_rows"}},
			{Expr: sql.Fn("MIN", millis)}, {Expr: sql.Fn("MAX", millis)},
		},
		From: status.Base.Source(), Where: where, Limit: &limit,
		GroupBy: []sql.Expr{pinot.SegmentName, status.Keys[status.Time.Key].Expr.Expr},
	}
	options := from.options.With(pinot.OptionNullHandling, strconv.FormatBool(nulls))
	rows, err := from.broker.Select(ctx, pinot.Query{Table: status.Base, SQL: count.String(), Options: options})
	if err != nil {
		return nil, err
	}
	if len(rows) >= limit {
		return nil, pinot.ErrGroupsLost
	}
	reaches := map[string]timerange.Range{}
	for i := range from.segments {
		reaches[from.segments[i].Name] = status.Reach(&from.segments[i])
	}
	counts := map[timerange.Range]int64{}
	for _, row := range rows {
		segment := row[0].Text()
		bucket := bucketAt(status.View, timerange.Instant(row[2].Int()))
		if timerange.Instant(row[3].Int()) >= bucket.End || !reaches[segment].Overlaps(bucket) {
			return nil, fmt.Errorf("segment %s has rows that do not belong in bucket %v", segment, bucket)
		}
		counts[bucket] += row[1].Int()
	}
	return counts, nil
}

// checkAccounted fails unless each bucket's groups stand for the rows that were counted in it.
func checkAccounted(groups divided, buckets []*catalog.Bucket) error {
	for _, bucket := range buckets {
		var read int64
		for _, v := range groups[bucket.Range] {
			if v.kind != catalog.JoinedRow { // which stands for the rows of its twins again
				read += v.rows
			}
		}
		if read != bucket.MatchedRows {
			return pinot.Unsettled("read %d rows of bucket %v where %d were counted", read, bucket.Range, bucket.MatchedRows)
		}
	}
	return nil
}
