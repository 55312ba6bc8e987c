package refresh

import (
	"slices"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/timerange"
)

// occasion is why a pass is made.
type occasion int

const (
	none       occasion = iota
	onSchedule          // for every bucket that needs it
	onRetry             // for the buckets that failed, whatever the schedule; it gives no edition
	onResume            // to finish a pass that was interrupted, that failed or that ran on another instance
	onStream            // for the new rows of a stream
	onDemand            // by CatchUp
	onRequest           // by REFRESH, also while the view is paused
)

// asked reports whether someone waits for the pass.
func (why occasion) asked() bool { return why == onDemand || why == onRequest }

// covers reports whether an unattended pass takes a job.
func (w *worker) covers(why occasion, j job, now time.Time) bool {
	failure := w.progress.failure(j.Range)
	return failure.rested(now) && (why != onRetry || failure.Attempts > 0)
}

// able reports whether the worker may start a pass by itself.
func (w *worker) able(status *freshness.Status, now time.Time) bool {
	return status.Problem == nil && !status.Halted() && w.progress.failure(wholeView).rested(now)
}

// occasion says why a pass is due now, if one is. The table last changed at changed.
func (w *worker) occasion(status *freshness.Status, changed, now time.Time) occasion {
	if !w.able(status, now) {
		return none
	}
	jobs := w.list(status)
	if w.unfinished(status.Entry) {
		return onResume
	}
	last := max(w.lastPass, status.LastPass)
	why := onRetry
	if scheduled(status.View, w.config.Cron, last, timerange.At(now)) {
		why = onSchedule
	}
	if follows(status.View, w.config.Cron) {
		// Whether there are new consuming rows is for lookAtStreams to find out.
		jobs = slices.DeleteFunc(slices.Clone(jobs), func(j job) bool { return j.live && w.progress.failure(j.Range).Attempts == 0 })
	}
	work := w.hasWork(status, why, jobs, now)
	switch {
	case why == onSchedule && last == 0, why == onRetry && work:
		return why
	case !work && len(w.mootGaps(status)) > 0:
		return onRetry
	case !work:
		w.noteIdle(why, now)
		return none
	case (w.readsStreamingView(status) || w.patchesStream(status)) && (now.Before(w.nextLook) || w.awaitsSides(status) || w.awaitsDiamonds(status, now)):
		return none
	case w.patchesStream(status), w.debounced(jobs, changed, now):
		return why
	}
	return none
}

// hasWork reports whether a pass on some occasion would have anything to do.
func (w *worker) hasWork(status *freshness.Status, why occasion, jobs []job, now time.Time) bool {
	switch {
	case slices.ContainsFunc(jobs, func(j job) bool { return w.covers(why, j, now) }):
		return true
	case why == onRetry:
		return !w.complete && w.progress.anyBucket()
	case follows(status.View, w.config.Cron):
		return !w.complete
	}
	// A snapshot has every row, and no fingerprint shows whether some of those have changed.
	return !w.complete || w.needsMoreThanBuckets(status, now) || len(followingInputs(status, w.config.Cron)) > 0
}

// noteIdle counts a pass that would find nothing to do as made.
func (w *worker) noteIdle(why occasion, now time.Time) {
	w.dueSince = time.Time{}
	if why == onSchedule {
		w.lastPass = timerange.At(now)
	}
	w.progress.record(wholeView, nil, now)
}

// unfinished reports whether the view needs a whole pass for its next edition. That waits for
// the retries of buckets that failed here, but not for those of another instance.
func (w *worker) unfinished(view *catalog.Entry) bool {
	begunElsewhere := view.LastBegun() > max(w.lastPass, view.LastPass)
	return begunElsewhere || view.AwaitsEdition() && !w.progress.anyBucket()
}

// mootGaps gives the view's gaps whose buckets need building no longer.
func (w *worker) mootGaps(status *freshness.Status) []catalog.Gap {
	if len(status.Gaps) == 0 {
		return nil
	}
	needed := map[timerange.Range]bool{wholeView: true}
	for _, j := range w.list(status) {
		needed[j.Range] = true
	}
	if !w.complete {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(status.Gaps), func(gap catalog.Gap) bool { return needed[gap.Range] })
}

// debounced reports whether the table has been quiet, or jobs have waited, long enough.
func (w *worker) debounced(jobs []job, changed, now time.Time) bool {
	if w.dueSince.IsZero() {
		w.dueSince = now
	}
	// A rebuild waits for a burst of changes to end, since it reads everything again.
	// New segments are read only once, and so wait just long enough to be batched.
	debounce := w.config.Debounce
	ceiling := 6 * debounce
	switch {
	case !slices.ContainsFunc(jobs, func(j job) bool { return j.rebuild }):
		ceiling = debounce / 5
	case slices.ContainsFunc(jobs, func(j job) bool { return !j.rebuild }):
		ceiling = debounce
	}
	return now.Sub(changed) >= debounce || now.Sub(w.dueSince) >= ceiling
}
