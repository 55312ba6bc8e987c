package refresh

import (
	"cmp"
	"slices"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/build"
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
	// live says that the bucket, of a view that stores rows, needs building only for the
	// rows of consuming segments. No fingerprint shows whether those have changed.
	live bool
	// forced says that the user has asked for the bucket to be built again.
	forced bool
}

// listJobs lists the buckets that are unbuilt, stale or behind, newest first. The list is
// complete unless there are wide segments that have not been located.
func listJobs(status *freshness.Status, occupancy build.Occupancy) (jobs []job, complete bool) {
	for i := range status.Compared {
		bucket := &status.Compared[i]
		switch {
		case bucket.State() == freshness.Stale && bucket.Cause != freshness.NullFound:
			jobs = append(jobs, job{Range: bucket.Range, rebuild: true})
		case len(bucket.Added) > 0:
			jobs = append(jobs, job{Range: bucket.Range, extend: bucket})
		case streamsInto(status, i, occupancy):
			jobs = append(jobs, job{Range: bucket.Range, live: true})
		}
	}
	unbuilt, complete := occupancy.Unbuilt(status)
	for _, r := range unbuilt {
		jobs = append(jobs, job{Range: r})
	}
	for _, r := range occupancy.Consuming {
		for step := range status.Bucket.Steps(r) {
			if len(status.Overlapping(step)) == 0 && !slices.Contains(unbuilt, step) {
				unbuilt = append(unbuilt, step)
				jobs = append(jobs, job{Range: step, live: true})
			}
		}
	}
	jobs = withinRetention(jobs, status)
	slices.SortFunc(jobs, newestFirst)
	return jobs, complete
}

// streamsInto reports whether consuming rows may have changed a bucket. It always names
// the newest, so that a pass is made, which finds out where the rows are.
func streamsInto(status *freshness.Status, i int, occupancy build.Occupancy) bool {
	bucket := &status.Compared[i]
	switch {
	case status.Inputs == nil:
		return false
	case status.Inputs.Stream() || status.ReadsClock || status.Time != nil && len(bucket.Held) == 0:
		return true
	default:
		return status.Time != nil && len(status.Inventory.Consuming) > 0 && (i == len(status.Compared)-1 || len(occupancy.Consuming.Within(bucket.Range)) > 0)
	}
}

// forced turns the built buckets that overlap force into rebuilds, but for those that are history.
func forced(jobs []job, status *freshness.Status, force timerange.Range) []job {
	var all []job
	again := map[timerange.Range]bool{}
	for _, bucket := range status.Overlapping(force) {
		if !status.IsHistory(bucket.Bucket) {
			all = append(all, job{Range: bucket.Range, rebuild: true, forced: true})
			again[bucket.Range] = true
		}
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

// ripe leaves out the buckets that bufferTimePeriod still holds back. It holds back none of
// a view that stores rows, whose edition would lack them.
func ripe(jobs []job, view *catalog.View, now time.Time) []job {
	if view.Policy.Buffer == 0 || !view.HasStates() {
		return jobs
	}
	limit := timerange.At(now.Add(-view.Policy.Buffer))
	return slices.DeleteFunc(slices.Clone(jobs), func(j job) bool { return j.Range.End > limit })
}

// behind reports whether a fingerprint shows that one of a view's buckets needs building now.
func behind(status *freshness.Status, now time.Time) bool {
	jobs, _ := listJobs(status, build.Occupancy{})
	return status.Problem != nil || slices.ContainsFunc(ripe(jobs, status.View, now), func(j job) bool { return !j.live })
}

// mayLackRows reports whether a view may have rows that no fingerprinted bucket holds, even
// after a pass over all of its jobs.
func mayLackRows(status *freshness.Status, jobs []job, now time.Time) bool {
	heldBack := len(ripe(jobs, status.View, now)) < len(jobs)
	return status.Streams() || heldBack
}
