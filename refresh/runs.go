package refresh

import (
	"context"
	"time"

	"decant/freshness"
	"decant/internal/build"
	"decant/internal/timerange"
)

// These bound a run: neighbouring small buckets that are built together.
const (
	// leastRun leaves a few buckets to be built alone, which is quick and publishes each sooner.
	leastRun = 8
	// longestRun and mostRunSegments keep a run's commit to the catalog small.
	longestRun      = 32
	mostRunSegments = 10_000
	// mostRunRows, of the base table, makes it likely that the groups fit one reply.
	mostRunRows = 200_000
)

// weight is about what a bucket's build reads.
type weight struct {
	rows     float64
	segments int
}

func (w weight) plus(other weight) weight {
	return weight{w.rows + other.rows, w.segments + other.segments}
}

func (w weight) fitsRun() bool { return w.rows <= mostRunRows && w.segments <= mostRunSegments }

func weigh(status *freshness.Status, r timerange.Range) weight {
	sources := status.Sources(r)
	return weight{rows: build.EstimateRows(status, sources, r), segments: len(sources)}
}

// intoRuns divides jobs, which come newest first, into runs and single jobs, in the same order.
// The function gives a job's weight, and whether it may be in a run at all.
func intoRuns(jobs []job, weightOf func(job) (weight, bool)) [][]job {
	var builds [][]job
	for len(jobs) > 0 {
		length := runLength(jobs, weightOf)
		if length < leastRun {
			length = 1
		}
		builds = append(builds, jobs[:length])
		jobs = jobs[length:]
	}
	return builds
}

// runLength is how many of the first jobs can be built together.
func runLength(jobs []job, weightOf func(job) (weight, bool)) int {
	var total weight
	for i, j := range jobs {
		if i == longestRun || i > 0 && j.Range.End != jobs[i-1].Range.Start {
			return i
		}
		added, allowed := weightOf(j)
		total = total.plus(added)
		if !allowed || !total.fitsRun() {
			return i
		}
	}
	return len(jobs)
}

// weightInRun gives a job's weight, and whether it may be in a run. A bucket that has failed for
// a cause of its own may not, since it would fail the others.
func (w *worker) weightInRun(p *pass, j job) (weight, bool) {
	status := p.status
	if !status.HasStates() || status.Time == nil || status.Time.Key < 0 || p.inputsErr != nil || j.extend != nil {
		return weight{}, false
	}
	failure := w.progress.failure(j.Range)
	if failure.Attempts > 0 && !failure.Passing() {
		return weight{}, false
	}
	found := weigh(status, j.Range)
	return found, found.segments > 0
}

// attemptRun builds and publishes a run, and reports whether it did. It records no failure:
// the buckets are then built alone, so that each gets its own cause.
func (w *worker) attemptRun(ctx context.Context, p *pass, run []job) bool {
	began := w.config.Now()
	err := w.bounded(ctx, p.status, func(ctx context.Context) error { return w.buildRun(ctx, p, run) })
	if err != nil {
		w.config.Log.Debug("cannot build some buckets together", "view", p.status.Name, "newest", run[0].Range, "buckets", len(run), "error", err)
		return false
	}
	w.reportBuilt(began, len(run))
	w.noteBuilt(run)
	return true
}

// reportBuilt tells the metrics of some buckets that were built together since a time.
func (w *worker) reportBuilt(began time.Time, buckets int) {
	if w.config.Built == nil {
		return
	}
	took := w.config.Now().Sub(began)
	for range buckets {
		w.config.Built(took/time.Duration(buckets), nil)
	}
}

// noteBuilt counts some jobs as done.
func (w *worker) noteBuilt(jobs []job) {
	for _, j := range jobs {
		w.progress.advance()
		w.progress.record(j.Range, nil, w.config.Now())
	}
}

func (w *worker) buildRun(ctx context.Context, p *pass, run []job) error {
	ranges := make([]timerange.Range, len(run))
	for i, j := range run {
		ranges[i] = j.Range
	}
	buckets, err := w.builder.BuildAll(ctx, p.status, ranges)
	if err != nil {
		return err
	}
	return w.publish(ctx, p, buckets)
}
