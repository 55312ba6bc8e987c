package refresh

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/build"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// Pass is one of this instance's passes over a view.
type Pass struct {
	Began time.Time
	Took  time.Duration
	// Built counts the buckets that it published.
	Built int
	Err   error
}

// Activity is what this instance has done for a view since it started.
type Activity struct {
	// Running says that a pass is under way, or that a REFRESH waits for its turn. A pass that
	// takes in a stream's new rows counts only once it has taken longer than RoutineTime.
	Running bool
	// Recent are the latest passes that were asked for, built something or failed, newest first.
	Recent []Pass
	// Spent is the time that all passes have taken.
	Spent time.Duration
}

// RoutineTime is how long taking in a stream's new rows may last and be of no note.
const RoutineTime = 5 * time.Second

// mostRecent is how many passes are remembered.
const mostRecent = 20

// journal is what a worker tells those who report on its view. It is safe for concurrent use.
type journal struct {
	mu        sync.Mutex
	running   int
	routine   time.Time // when the routine pass under way began, if there is one
	recent    []Pass
	spent     time.Duration
	occupancy build.Occupancy
	// whole is the last time at which the view's edition was seen to lack nothing.
	whole time.Time
}

// working counts the view as being refreshed until done is called.
func (j *journal) working() (done func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.running++
	return func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.running--
	}
}

// workingRoutinely is working for a pass that counts only if it is slow.
func (j *journal) workingRoutinely(began time.Time) (done func()) {
	set := func(began time.Time) {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.routine = began
	}
	set(began)
	return func() { set(time.Time{}) }
}

func (j *journal) add(pass Pass, notable bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.spent += pass.Took
	if notable {
		j.recent = slices.Insert(j.recent[:min(len(j.recent), mostRecent-1)], 0, pass)
	}
}

func (j *journal) sawWhole(at time.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if at.After(j.whole) {
		j.whole = at
	}
}

// Activity reports on a view.
func (r *Refresher) Activity(view catalog.ID) Activity {
	j := &r.worker(view).journal
	j.mu.Lock()
	defer j.mu.Unlock()
	slow := !j.routine.IsZero() && r.Now().Sub(j.routine) > RoutineTime
	return Activity{Running: j.running > 0 || slow, Recent: slices.Clone(j.recent), Spent: j.spent}
}

// recordedPass runs a pass under the view's lease, and adds it to the journal.
func (w *worker) recordedPass(ctx context.Context, why occasion, run func(context.Context, *catalog.Lease) error) error {
	return w.underLease(ctx, func(ctx context.Context, lease *catalog.Lease) error {
		pass := Pass{Began: w.config.Now()}
		if w.routine(why) {
			defer w.journal.workingRoutinely(pass.Began)()
		} else {
			defer w.journal.working()()
		}
		before := w.bucketIDs()
		err := run(ctx, lease)
		pass.Took = w.config.Now().Sub(pass.Began)
		for id := range w.bucketIDs() {
			if !before[id] {
				pass.Built++
			}
		}
		if ctx.Err() == nil && !errors.Is(err, pinot.ErrUnsettled) && !errors.Is(err, errPaused) {
			pass.Err = err
		}
		w.journal.add(pass, pass.Built > 0 || pass.Err != nil || why == onRequest && err == nil)
		return err
	})
}

// routine reports whether a pass is one of the many that keep a view up with a stream.
func (w *worker) routine(why occasion) bool {
	view := w.config.Catalog.Snapshot().View(w.id)
	patched := view != nil && view.Intake.Cursor != nil
	return why == onStream || why == onDemand || why == onSchedule && patched
}

func (w *worker) bucketIDs() map[catalog.ID]bool {
	ids := map[catalog.ID]bool{}
	if view := w.config.Catalog.Snapshot().View(w.id); view != nil {
		for _, bucket := range view.AllBuckets() {
			ids[bucket.ID] = true
		}
	}
	return ids
}

// observe keeps the journal abreast of the view's inputs.
func (w *worker) observe(status *freshness.Status) {
	if status.Problem != nil {
		return
	}
	if !w.trails(status, w.list(status)) {
		_, checked := w.config.Monitor.OldestCheck(status.View)
		w.journal.sawWhole(checked)
	}
	w.journal.mu.Lock()
	defer w.journal.mu.Unlock()
	w.journal.occupancy = w.occupancy
}

// trails reports whether a view's edition may lack a change that it is meant to hold. The consuming
// rows are no such change where every reader takes them from the base table.
func (w *worker) trails(status *freshness.Status, jobs []job) bool {
	return status.LastPass == 0 || status.AwaitsEdition() || len(jobs) > 0 || status.Streams() && w.keepsWhole(status.View)
}

// Backlog is what a view lacks.
type Backlog struct {
	// Unbuilt are the buckets that are due and have never been built, newest first.
	Unbuilt []timerange.Range
	// Lag is the age of the oldest change that the view's edition may lack.
	Lag time.Duration
}

// Backlog compares a view with its inputs as they were last scanned. It does no I/O.
func (r *Refresher) Backlog(status *freshness.Status) Backlog {
	w, now := r.worker(status.ID), r.Now()
	w.journal.mu.Lock()
	occupancy, whole := w.journal.occupancy, w.journal.whole
	w.journal.mu.Unlock()

	var backlog Backlog
	if status.Problem == nil {
		jobs, _ := listJobs(status, occupancy)
		jobs = ripe(jobs, status.View, now)
		if !w.trails(status, jobs) {
			return backlog
		}
		for _, j := range jobs {
			if !j.rebuild && !j.live && j.extend == nil {
				backlog.Unbuilt = append(backlog.Unbuilt, j.Range)
			}
		}
	}
	since := max(status.Created, timerange.At(whole))
	if edition := status.Edition(); edition != nil {
		since = max(since, edition.AsOf)
	}
	backlog.Lag = max(0, now.Sub(since.Time()))
	return backlog
}
