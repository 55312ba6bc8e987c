package refresh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/build"
	"decant/internal/panics"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/timerange"
)

var errPaused = errors.New("the view was paused")

// pass is one run over a view's jobs, under its lease.
type pass struct {
	why     occasion
	lease   *catalog.Lease
	number  uint64 // among the worker's passes
	started time.Time
	// began is the time that the catalog knows the pass by. It is after any earlier pass's,
	// whatever the clocks of the instances say.
	began  timerange.Instant
	status *freshness.Status
	intake catalog.Intake
	track  *build.Track // nil unless the view can be patched
	// quick says that the pass expects to patch the view, and so has not tended its storage table.
	quick     bool
	rebuilds  bool      // the pass has come to its jobs
	restUntil time.Time // if set, the time of the next look at the streams

	inputsErr   error // keeps every bucket from being built
	positionErr error // keeps only the edition from being made
}

// unattended makes a pass that fell due.
func (w *worker) unattended(ctx context.Context, why occasion) error {
	return w.pass(ctx, why, func(status *freshness.Status) []job {
		return slices.DeleteFunc(slices.Clone(w.list(status)), func(j job) bool { return !w.covers(why, j, w.config.Now()) })
	})
}

// pass takes the lease, does the jobs that choose picks and, if no bucket is left failing,
// publishes an edition. It gives the Failure of one of the jobs, if any failed.
func (w *worker) pass(ctx context.Context, why occasion, choose func(*freshness.Status) []job) error {
	return w.recordedPass(ctx, why, func(ctx context.Context, lease *catalog.Lease) error {
		p := &pass{why: why, lease: lease, number: w.passes.Add(1), started: w.config.Now()}
		p.intake.AsOf = timerange.At(p.started)
		if err := w.prepare(ctx, p); err != nil {
			return err
		}
		defer w.rest(p)
		if w.doneElsewhere(p) {
			return nil
		}
		jobs := choose(p.status)
		if over, err := w.tryPatch(ctx, p, jobs); over {
			return err
		}
		p.rebuilds = true
		if p.quick {
			if err := w.sweeper.Tend(ctx, lease); err != nil {
				return err
			}
		}
		if err := lease.CloseGaps(ctx, w.mootGaps(p.status)); err != nil {
			return err
		}
		if err := w.runJobs(ctx, p, jobs); err != nil {
			return err
		}
		w.dueSince = time.Time{}
		if why == onRetry {
			return w.progress.firstOf(jobs)
		}
		if w.progress.anyBucket() {
			w.lastPass = p.began
			return w.progress.firstOf(jobs)
		}
		return w.publishEdition(ctx, p)
	})
}

// doneElsewhere reports whether the lease's last holder has left the pass nothing to do.
func (w *worker) doneElsewhere(p *pass) bool {
	switch p.why {
	case onResume:
		return !w.unfinished(p.status.Entry)
	case onStream, onDemand:
		if p.positionErr == nil && current(p.status, p.intake.Position, w.config.Now()) {
			w.noteCaughtUp(p, p.status.ConfirmedAt(p.intake.AsOf))
			return true
		}
	}
	return false
}

// prepare takes a fresh look at the storage table and the view's inputs.
func (w *worker) prepare(ctx context.Context, p *pass) error {
	view := w.config.Catalog.Snapshot().View(w.id)
	if view == nil {
		return catalog.ErrNotFound
	}
	p.began = max(timerange.At(p.started), view.LastBegun()+1)
	if p.why == onRetry {
		p.began = w.lastPass // whose work it goes on with
	}
	p.quick = w.expectsPatch(p, view)
	if !p.quick {
		if err := w.sweeper.Tend(ctx, p.lease); err != nil {
			return err
		}
	}
	if err := w.catchUpInputs(ctx, p, view); err != nil {
		return err
	}
	if err := w.checkInputTables(ctx, p, view); err != nil {
		return err
	}
	status, err := w.statusIn(w.checkTable(ctx, p, view.Base, p.why == onRequest || w.doubtsMark()))
	if err != nil {
		return err
	}
	p.intake.Whole = p.why.asked() || w.keepsWhole(view.View)
	if p.intake.Whole && p.why != onRetry {
		w.takePosition(ctx, p, status)
		if view.HasStates() && status.Streams() && status.Inventory.Table.Upsert() {
			// The records that were just counted may have superseded rows of any bucket.
			status, err = w.statusIn(w.config.Monitor.Audit(ctx, view.Base))
		}
	}
	if err == nil {
		status, err = w.inheritBuckets(ctx, p, status)
	}
	if err == nil {
		status, err = w.applyRetention(ctx, p.lease, status)
	}
	if err != nil {
		return err
	}
	p.inputsErr = w.checkInputViews(status)
	w.listed = nil // the occupancy may change
	p.status, err = w.builder.Prepare(ctx, status)
	if err != nil {
		return err
	}
	return w.builder.On(p.track).Locate(ctx, p.status, &w.occupancy)
}

// checkTable scans a table. For a quick pass it is enough to confirm that the last scan still holds.
func (w *worker) checkTable(ctx context.Context, p *pass, name pinot.TableName, audit bool) (*freshness.Table, error) {
	if p.quick && !audit {
		return w.config.Monitor.CheckAfter(ctx, name, p.started)
	}
	return w.config.Monitor.Check(ctx, name, audit)
}

// doubtsMark reports whether a bucket is marked as having lost rows, which may have been a false alarm.
func (w *worker) doubtsMark() bool {
	return w.listed != nil && slices.ContainsFunc(w.listed.Compared, func(b freshness.Bucket) bool { return b.Cause == freshness.RowsChanged })
}

// statusIn finds the view in the outcome of a check of its base table, and fails unless it can be built.
func (w *worker) statusIn(table *freshness.Table, err error) (*freshness.Status, error) {
	if err != nil {
		return nil, fmt.Errorf("check the base table: %w", err)
	}
	status := table.View(w.id)
	if status == nil {
		return nil, catalog.ErrNotFound
	}
	return status, status.Problem
}

// runJobs does jobs in their order. One that fails stops no other.
func (w *worker) runJobs(ctx context.Context, p *pass, jobs []job) error {
	w.progress.begin(len(jobs))
	defer w.progress.begin(0)
	builds := intoRuns(jobs, func(j job) (weight, bool) {
		weight, fits := w.weightInRun(p, j)
		return weight, fits && p.status.Builds(j.Range)
	})
	spans := w.shareable(ctx, p, builds)
	if len(spans) < leastShared {
		return w.runBuilds(ctx, p, builds)
	}
	left, err := w.runShared(ctx, p, builds, spans)
	if err != nil {
		return err
	}
	return w.runBuilds(ctx, p, left)
}

// runBuilds does single jobs and runs, and then one by one the jobs of the runs that failed.
func (w *worker) runBuilds(ctx context.Context, p *pass, builds [][]job) error {
	for len(builds) > 0 {
		left := make([][][]job, len(builds))
		if err := w.inSlots(ctx, p, len(builds), func(i int) { left[i] = w.runBuild(ctx, p, builds[i]) }); err != nil {
			return err
		}
		builds = slices.Concat(left...)
	}
	return ctx.Err()
}

// runBuild does a single job or a run. If a run fails, it gives each of its jobs as a build.
func (w *worker) runBuild(ctx context.Context, p *pass, build []job) (left [][]job) {
	if len(build) == 1 {
		w.attempt(ctx, p, build[0])
		return nil
	}
	if w.attemptRun(ctx, p, build) {
		return nil
	}
	return slices.Collect(slices.Chunk(build, 1))
}

// inSlots runs some number of builds in their order, as many at a time as the view and the instance allow.
func (w *worker) inSlots(ctx context.Context, p *pass, builds int, run func(i int)) error {
	var running errgroup.Group
	running.SetLimit(cmp.Or(p.status.Policy.MaxBuilds, w.config.Concurrency))
	for i := range builds {
		running.Go(func() error {
			if err := w.slots.Acquire(ctx, 1); err != nil {
				return err
			}
			defer w.slots.Release(1)
			view := w.config.Catalog.Snapshot().View(w.id)
			if p.why != onRequest && view != nil && view.Halted() {
				return errPaused
			}
			run(i)
			return nil
		})
	}
	return cmp.Or(running.Wait(), ctx.Err())
}

// bounded runs one build within --build-timeout, and contains a panic in it.
func (w *worker) bounded(ctx context.Context, status *freshness.Status, build func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, w.config.BuildTimeout)
	defer cancel()
	err := panics.Contain(w.config.Log, "building "+string(status.Name), func() error { return build(limited) })
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		return fmt.Errorf("the build took longer than --build-timeout, %v: %w", w.config.BuildTimeout, limited.Err())
	}
	return err
}

// attempt does one job, and records how that went.
func (w *worker) attempt(ctx context.Context, p *pass, j job) {
	if errors.Is(w.progress.failure(j.Range).Err, merge.ErrPartMissing) {
		j.extend = nil // there is nothing sound to merge into
	}
	began := w.config.Now()
	err := w.bounded(ctx, p.status, func(ctx context.Context) error { return w.buildBucket(ctx, p, j) })
	if ctx.Err() != nil {
		return
	}
	unsettled := errors.Is(err, pinot.ErrUnsettled)
	if err != nil && !unsettled {
		w.config.Log.Warn("cannot build a bucket", "view", p.status.Name, "bucket", j.Range, "error", err)
		// A valid bucket that was only forced leaves no gap.
		if slices.ContainsFunc(w.jobs, func(needed job) bool { return needed.Range == j.Range }) {
			w.recordGap(ctx, p, j.Range, err)
		}
	}
	if w.config.Built != nil && !unsettled {
		w.config.Built(w.config.Now().Sub(began), err)
	}
	w.progress.advance()
	w.progress.record(j.Range, err, w.config.Now())
}

// buildBucket builds and publishes a job's bucket, or withdraws it if it can have no rows or is too old.
func (w *worker) buildBucket(ctx context.Context, p *pass, j job) error {
	if w.withdraws(p, j) {
		return p.lease.Withdraw(ctx, j.Range)
	}
	if p.inputsErr != nil {
		return p.inputsErr
	}
	bucket, err := w.builder.On(p.track).Build(ctx, p.status, j.Range, j.extend)
	if err != nil {
		return err
	}
	return w.publish(ctx, p, []*catalog.Bucket{bucket})
}

// withdraws reports whether a job's bucket is to be taken away, and not built.
func (w *worker) withdraws(p *pass, j job) bool {
	return w.occupancy.Vacant(p.status, j.Range) || !p.status.Builds(j.Range)
}

func (w *worker) publish(ctx context.Context, p *pass, buckets []*catalog.Bucket) error {
	for _, bucket := range buckets {
		bucket.Pass = p.began
		w.config.Log.Debug("built a bucket", "view", p.status.Name, "bucket", bucket.Range, "rows", bucket.Rows())
	}
	return p.lease.Publish(ctx, buckets...)
}

// recordGap tells the catalog of a failure, so that every instance can name the cause.
func (w *worker) recordGap(ctx context.Context, p *pass, r timerange.Range, cause error) {
	err := p.lease.RecordGap(ctx, catalog.Gap{Range: r, Pass: p.began, Cause: cause.Error()})
	if err != nil && ctx.Err() == nil {
		w.config.Log.Warn("cannot record that a bucket failed", "view", p.status.Name, "bucket", r, "error", err)
	}
}
