package refresh

import (
	"cmp"
	"context"
	"slices"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/timeexpr"
	"decant/internal/timerange"
)

// job is a bucket that needs building.
type job struct {
	Range timerange.Range
	// extend is the valid bucket to merge added segments into. Without it, the
	// bucket is built from all its sources.
	extend *freshness.Bucket
	// rebuild says that the bucket has been built before and is stale.
	rebuild bool
	// live says that a general view's bucket needs building only for the rows of
	// consuming segments. Those change all the time, so they wait for a timer or REFRESH.
	live bool
	pass timerange.Instant // when the pass that took the job began
}

// survey is what a worker knows of where a table's rows lie.
type survey struct {
	// wide are the segments whose recorded range says too little, and found is the
	// time that they were seen to have rows in.
	wide  catalog.Hashes
	found timerange.Set
	// live is the time that consuming segments had rows in, if the view is general.
	live timerange.Set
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
		if reach := status.Reach(segment); reach.Length() > longest {
			wide = append(wide, *segment)
		} else {
			ranges = append(ranges, reach)
		}
	}
	return timerange.NewSet(ranges...), wide
}

func hashes(segments []freshness.Segment) catalog.Hashes {
	list := make(catalog.Hashes, len(segments))
	for i := range segments {
		list[i] = segments[i].Hash
	}
	slices.Sort(list)
	return list
}

// jobs lists the buckets that are unbuilt, stale or behind, newest first. It is
// complete unless there are wide segments that have not been surveyed.
func (s survey) jobs(status *freshness.Status) (jobs []job, complete bool) {
	occupied, wide := divide(status)
	built := map[timerange.Range]bool{}
	for i := range status.Compared {
		bucket := &status.Compared[i]
		built[bucket.Range] = true
		switch {
		case bucket.State() == freshness.Stale && bucket.Cause != freshness.NullFound:
			jobs = append(jobs, job{Range: bucket.Range, rebuild: true})
		case len(bucket.Added) > 0:
			jobs = append(jobs, job{Range: bucket.Range, extend: bucket})
		case s.streamsInto(status, i):
			jobs = append(jobs, job{Range: bucket.Range, live: true})
		}
	}
	if status.Time != nil {
		occupied = occupied.Union(s.found).Within(storableBuckets(status.Bucket))
	}
	for _, r := range occupied {
		for step := range status.Bucket.Steps(r) {
			if !built[step] && (len(wide) == 0 || len(status.Occupied.Within(step)) > 0) {
				built[step], jobs = true, append(jobs, job{Range: step})
			}
		}
	}
	for _, r := range s.live {
		for step := range status.Bucket.Steps(r) {
			if !built[step] {
				built[step], jobs = true, append(jobs, job{Range: step, live: true})
			}
		}
	}
	slices.SortFunc(jobs, newestFirst)
	return jobs, slices.Equal(hashes(wide), s.wide)
}

// streamsInto reports whether consuming rows may have changed a bucket. It always names
// the newest, so that a pass is made, which surveys where the rows are.
func (s survey) streamsInto(status *freshness.Status, i int) bool {
	switch bucket := &status.Compared[i]; {
	case status.Inputs == nil:
		return false
	case status.Inputs.Stream() || status.Time != nil && len(bucket.Held) == 0:
		return true
	default:
		return status.Time != nil && len(status.Inventory.Consuming) > 0 && (i == len(status.Compared)-1 || len(s.live.Within(bucket.Range)) > 0)
	}
}

func storableBuckets(bucket timerange.Grain) timerange.Range {
	return timerange.Range{Start: bucket.Ceil(timeexpr.Storable.Start), End: bucket.Floor(timeexpr.Storable.End)}
}

// forced turns the built buckets that overlap force into rebuilds.
func forced(jobs []job, status *freshness.Status, force timerange.Range) []job {
	all, again := []job{}, map[timerange.Range]bool{}
	for _, bucket := range status.Overlapping(force) {
		all, again[bucket.Range] = append(all, job{Range: bucket.Range, rebuild: true}), true
	}
	for _, j := range jobs {
		if !again[j.Range] {
			all = append(all, j)
		}
	}
	slices.SortFunc(all, newestFirst)
	return all
}

func newestFirst(a, b job) int { return cmp.Compare(b.Range.Start, a.Range.Start) }

// ripe leaves out the buckets that bufferTimePeriod still holds back.
func ripe(jobs []job, view *catalog.View, now time.Time) []job {
	if view.Policy.Buffer == 0 {
		return jobs
	}
	limit := timerange.At(now.Add(-view.Policy.Buffer))
	return slices.DeleteFunc(slices.Clone(jobs), func(j job) bool { return j.Range.End > limit })
}

// update asks the broker which days the wide and the consuming segments have rows in.
func (s *survey) update(ctx context.Context, client *pinot.Client, status *freshness.Status, options pinot.Options) error {
	if err := s.updateWide(ctx, client, status, options); err != nil {
		return err
	}
	var err error
	if s.live = nil; status.General != nil && status.Time != nil && len(status.Inventory.Consuming) > 0 {
		s.live, err = daysOf(ctx, client, status, status.Inventory.Consuming, options)
	}
	return err
}

func (s *survey) updateWide(ctx context.Context, client *pinot.Client, status *freshness.Status, options pinot.Options) error {
	_, wide := divide(status)
	var fresh []freshness.Segment
	for _, segment := range wide {
		if !s.wide.Has(segment.Hash) {
			fresh = append(fresh, segment)
		}
	}
	if len(wide) == 0 {
		*s = survey{}
	}
	if len(fresh) == 0 {
		s.wide = hashes(wide)
		return nil
	}
	if err := checkServed(ctx, client, status.Inventory.Table, fresh); err != nil {
		return err
	}
	found, err := daysOf(ctx, client, status, freshness.Names(fresh), options)
	if err == nil {
		s.wide, s.found = hashes(wide), s.found.Union(found)
	}
	return err
}

func daysOf(ctx context.Context, client *pinot.Client, status *freshness.Status, segments []string, options pinot.Options) (timerange.Set, error) {
	millis, limit := status.Time.Column.Millis(status.Time.Column.Name), int(timeexpr.Storable.Length()/float64(timerange.Day))+1
	days := &sql.Select{
		Items: []sql.SelectItem{{Expr: sql.Fn("MIN", millis)}, {Expr: sql.Fn("MAX", millis)}},
		From:  status.Base.Source(), Where: pinot.InSegments(segments),
		GroupBy: []sql.Expr{sql.Fn("DATETRUNC", sql.Str("day"), millis)}, Limit: &limit,
	}
	days.Where = sql.Apply(sql.And, days.Where, status.TimeFilter(timerange.Set{timeexpr.Storable}))
	rows, err := client.Select(ctx, pinot.Query{Table: status.Base, SQL: days.String(), Options: options})
	var found []timerange.Range
	for _, row := range rows {
		found = append(found, timerange.Range{Start: timerange.Instant(row[0].Int()), End: timerange.Instant(row[1].Int()) + 1})
	}
	return timerange.NewSet(found...), err
}
