package rewrite

import (
	"slices"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/aggregate"
	"decant/internal/plan/merge"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/timerange"
)

// candidate is a view that can answer for some of a query's time.
type candidate struct {
	*freshness.Status
	asked  timerange.Set
	source merge.Source // so far without its ranges and parts

	ranges  timerange.Set
	buckets []*freshness.Bucket // that the ranges lie in
	parts   []catalog.Part
	density float64 // view rows for each base row, in the ranges

	everyBucketOpen bool // what allOpen gave, once the view is chosen
}

// match checks the conditions that the package comment numbers.
func (q *prepared) match(status *freshness.Status) (*candidate, error) {
	if err := q.checkView(status); err != nil { // 1
		return nil, err
	}
	c := &candidate{Status: status, asked: timerange.Set{timerange.Always}}
	uncut := c.asked
	if status.Time != nil {
		if err := q.checkZoneIn(status.Time.Grain.Zone.String()); err != nil && q.byName == nil {
			return nil, err
		}
		t := q.timing(status.Time.Column)
		if t.err != nil {
			return nil, t.err
		}
		c.asked, uncut = t.asked, t.uncutGrains(status.Time.Grain)
	}
	c.ranges = q.readable(c).Intersect(uncut) // 5
	var err error
	c.source, err = q.translator(c).source() // 2, 3 and 4
	if err != nil {
		return nil, err
	}
	c.narrow(c.ranges)
	table, replicas := q.table.Inventory.Table, q.table.Inventory.Replicas()
	switch {
	case len(c.parts) == 0 && slices.ContainsFunc(c.Overlapping(c.asked.Hull()), unmergeable):
		return nil, reason.NoValidBuckets.Errorf("view %s has a state in the range that is over %d MiB, or that has met a value such as NaN; "+
			"such a bucket is read only by name", c.Name, aggregate.MaxStateBytes>>20)
	case len(uncut) == 0 && len(c.asked) > 0:
		return nil, reason.GrainTooCoarse.Errorf("the range holds no whole grain of view %s, which is %v", c.Name, c.Time.Grain)
	case len(c.parts) == 0:
		return nil, reason.NoValidBuckets.Errorf("view %s has no rows for a whole grain of the range in a valid bucket", c.Name)
	case q.lacksNullTimes(c):
		return nil, errOtherMode(c.View)
	case table.Upsert() && replicas > 1 && !q.keepsToOneReplica() && c.Policy.MaxStaleness == 0:
		return nil, reason.UpsertReplicas.Errorf("table %s has upserts and %d replicas", table.Name, replicas)
	case c.density > 0.5 && !q.forced(c.Name): // 6
		return nil, reason.NotWorthwhile.Errorf("view %s has %.0f%% as many rows as the table", c.Name, 100*c.density)
	}
	return c, nil
}

// keepsToOneReplica reports whether all queries of an upsert table can be sent to the same replica.
// Otherwise a proof may come from one that is behind the replica which gave the rows.
func (q *prepared) keepsToOneReplica() bool {
	return q.has(quirk.RoutesToFixedReplica) || q.has(quirk.RoutesStagesToFixedReplica)
}

func unmergeable(bucket freshness.Bucket) bool { return !bucket.Mergeable() }

func (q *prepared) checkView(view *freshness.Status) error {
	tooOld := CheckAge(view, q.Now)
	switch wanted := q.Options.values[optionView]; {
	case wanted != "" && !q.forced(view.Name):
		return reason.NotChosen.Errorf("the query asks for view %s", wanted)
	case view.Policy.RewriteDisabled && q.byName == nil:
		return reason.RewriteDisabled.Errorf("view %s has rewriteEnabled set to false", view.Name)
	case view.Problem != nil:
		return view.Problem
	case view.Quarantined != 0:
		return reason.Quarantined.Errorf("view %s differed from its base table at %v", view.Name, view.Quarantined)
	case view.Policy.OnTrial && q.byName == nil && !q.forced(view.Name):
		return reason.OnTrial.Errorf("view %s has not been checked against the broker", view.Name)
	case view.NullHandling != q.program.Mode.Nulls && q.byName != nil:
		return errOtherMode(view.View)
	case tooOld != nil && q.byName == nil:
		return tooOld
	case q.program.Query.Selection && !view.Projection:
		return reason.ShapeMismatch.Errorf("view %s holds groups, not rows", view.Name)
	}
	return nil
}

// readable is the time of the buckets that the query touches and may read.
func (q *prepared) readable(c *candidate) (readable timerange.Set) {
	buckets := c.Overlapping(c.asked.Hull())
	restless := q.table.Restless[c.ID]
	for i := range buckets {
		bucket := &buckets[i]
		usable := !restless.Has(bucket.Range.Start)
		if bucket.State() == freshness.Stale {
			usable = MayReadStale(c.Status, bucket, q.allowance(c.View), q.Now)
		}
		if usable && bucket.Mergeable() && !bucket.Retained {
			readable = readable.Append(bucket.Range)
		}
	}
	return readable
}

func (c *candidate) newest(bucket *freshness.Bucket) bool {
	return bucket.Bucket == c.Buckets[len(c.Buckets)-1]
}

// narrow sets the ranges that the view answers for.
func (c *candidate) narrow(ranges timerange.Set) {
	buckets := c.Overlapping(ranges.Hull())
	c.ranges, c.buckets, c.parts = ranges, make([]*freshness.Bucket, 0, len(buckets)), make([]catalog.Part, 0, len(buckets))
	var rows, sourceRows float64
	for i := range buckets {
		bucket, share := &buckets[i], 0.0
		for r := range ranges.Inside(bucket.Range) {
			share += r.Length() / bucket.Range.Length()
		}
		if share > 0 {
			c.buckets, c.parts = append(c.buckets, bucket), append(c.parts, bucket.Parts...)
			rows, sourceRows = rows+share*float64(bucket.Rows()), sourceRows+share*float64(bucket.SourceRows)
		}
	}
	c.density = rows / max(sourceRows, 1)
}
