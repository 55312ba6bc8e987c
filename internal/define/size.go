package define

import (
	"context"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// These keep a view's records, and its parts, to what a cluster can bear.
const (
	maxBuckets = 100_000
	// maxPairs bounds segments times buckets, where every segment counts for every bucket.
	maxPairs = 500_000
)

// CheckBucketCount refuses a view that the table's present segments would divide into too many buckets.
func (p Probes) CheckBucketCount(ctx context.Context, cluster pinot.Cluster, view *catalog.View) error {
	if view.Bucket.Width == 0 {
		return nil
	}
	base, err := p.Client.Table(ctx, view.Base)
	if err != nil {
		return err
	}
	segments, err := p.Client.Segments(ctx, cluster, base.Name, base.Configs[0].Type)
	if err != nil {
		return err
	}
	if view.Time.Column.Name != base.TimeColumn() {
		return p.checkPairs(ctx, view, len(segments))
	}
	var ranges []timerange.Range
	for _, segment := range segments {
		if segment.Time != timerange.Always {
			ranges = append(ranges, segment.Time.Intersect(timeexpr.Storable))
		}
	}
	count := timerange.NewSet(ranges...).Length() / float64(view.Bucket.Width)
	if count > maxBuckets {
		return invalid("buckets of %v would make %.0f of them, and the most is %d; set a longer bucketTimePeriod", view.Bucket, count, maxBuckets)
	}
	return nil
}

// checkPairs is for a time whose range segments do not record.
func (p Probes) checkPairs(ctx context.Context, view *catalog.View, segments int) error {
	column := view.Time.Column
	millis := column.Millis(column.Name)
	span := &sql.Select{
		Items: []sql.SelectItem{{Expr: sql.Fn("MINMAXRANGE", millis)}},
		From:  view.Base.Source(), Where: view.TimeFilter(timerange.Set{timeexpr.Storable}),
	}
	rows, err := p.Client.Select(ctx, pinot.Query{Table: view.Base, Probe: true, SQL: span.String()})
	if err != nil || len(rows) == 0 {
		return err
	}
	buckets := rows[0][0].Float() / float64(view.Bucket.Width)
	if buckets*float64(segments) > maxPairs {
		return invalid("%s is not the table's time column, so each of %.0f buckets would depend on all %d segments; "+
			"set a longer bucketTimePeriod, or group by the table's time column too", column.Name, buckets, segments)
	}
	return nil
}
