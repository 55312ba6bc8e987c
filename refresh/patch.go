package refresh

import (
	"context"
	"errors"
	"slices"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/build"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// A view that stores rows and follows its inputs is patched if its edition has a cursor. Any
// pass that cannot patch it rebuilds its buckets, and leaves a cursor for the next.

// patchPatience is how long patches may fail before the view is rebuilt, which also tells readers of the failure.
const patchPatience = 15 * time.Second

// takePosition finds how far the view's inputs have got, with a cursor if it can be patched.
func (w *worker) takePosition(ctx context.Context, p *pass, status *freshness.Status) {
	if !status.HasStates() && follows(status.View, w.config.Cron) {
		p.track, p.positionErr = w.builder.Track(ctx, status)
	}
	switch {
	case p.track != nil:
		p.intake.Position = p.track.Position()
		p.intake.Cursor = p.track.Cursor
	case p.positionErr == nil:
		p.intake.Position, p.positionErr = w.builder.Position(ctx, status)
	}
}

// patchesStream reports whether a view is patched as a stream moves, and so need not wait for its tables to be quiet.
func (w *worker) patchesStream(status *freshness.Status) bool {
	return status.Intake.Cursor != nil && follows(status.View, w.config.Cron) && (status.Streams() || status.ReadsClock || w.readsStreamingView(status))
}

// expectsPatch reports whether a pass is one of the many that keep a healthy view up with its inputs.
func (w *worker) expectsPatch(p *pass, view *catalog.Entry) bool {
	return view.Intake.Cursor != nil && (p.why == onStream || p.why == onSchedule) && w.failingSince.IsZero()
}

// mayPatch reports whether the view's edition is sound, so that a patch can stand for some jobs.
func (w *worker) mayPatch(p *pass, jobs []job) bool {
	status := p.status
	damaged := func(b freshness.Bucket) bool {
		return b.Lost || b.Retained || b.NullIn != "" || b.Cause == freshness.Reloaded || b.Cause == freshness.SettingsChanged
	}
	return p.why != onRetry && status.Intake.Cursor != nil && status.Quarantined == 0 &&
		!status.AwaitsEdition() && len(status.Gaps) == 0 && !w.progress.anyBucket() &&
		!slices.ContainsFunc(status.Compared, damaged) && !slices.ContainsFunc(jobs, func(j job) bool { return j.forced })
}

// tryPatch reports whether the pass is over. If not, its jobs are still to be done.
func (w *worker) tryPatch(ctx context.Context, p *pass, jobs []job) (over bool, err error) {
	if !w.mayPatch(p, jobs) || p.track == nil && p.positionErr == nil {
		return false, nil
	}
	err = w.patch(ctx, p, jobs)
	now := w.config.Now()
	if err == nil || errors.Is(err, build.ErrRebuild) {
		w.failingSince = time.Time{}
	} else if w.failingSince.IsZero() {
		w.failingSince = now
	}
	switch {
	case err == nil, ctx.Err() != nil, errors.Is(err, catalog.ErrLeaseLost):
		return true, err
	case !errors.Is(err, build.ErrRebuild) && now.Sub(w.failingSince) < patchPatience:
		w.config.Log.Debug("cannot patch the view yet", "view", p.status.Name, "error", err)
		return true, pinot.Unsettled("cannot patch the view: %v", err)
	case !p.why.asked() && now.Before(w.nextRebuild) && w.patchesStream(p.status):
		p.restUntil = w.nextRebuild
		return true, nil
	}
	w.config.Log.Info("rebuilding a view that cannot be patched", "view", p.status.Name, "because", err)
	w.failingSince = time.Time{}
	return false, nil
}

func (w *worker) patch(ctx context.Context, p *pass, jobs []job) error {
	if err := errors.Join(p.positionErr, p.inputsErr); err != nil {
		return err
	}
	var unbuilt []timerange.Range
	for _, j := range jobs {
		if len(p.status.Overlapping(j.Range)) == 0 && !w.withdraws(p, j) {
			unbuilt = append(unbuilt, j.Range)
		}
	}
	// Patches have slots of their own, so that no long build holds them up.
	if err := w.patchSlots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer w.patchSlots.Release(1)
	var buckets []*catalog.Bucket
	err := w.bounded(ctx, p.status, func(ctx context.Context) (err error) {
		buckets, err = w.builder.Patch(ctx, p.track, unbuilt)
		return err
	})
	if err != nil {
		return err
	}
	for _, bucket := range buckets {
		bucket.Pass = p.began
	}
	if err := p.lease.RecordPatch(ctx, p.began, p.intake, buckets); err != nil {
		return err
	}
	took := w.config.Now().Sub(p.started)
	w.config.Log.Debug("patched the view", "view", p.status.Name, "buckets", len(buckets), "took", took)
	if w.config.Built != nil && len(buckets) > 0 {
		w.config.Built(took, nil)
	}
	w.dueSince = time.Time{}
	p.restUntil = w.config.Now().Add(max(w.lookInterval()-took, min(took/2, 2*w.lookInterval())))
	return w.noteEdition(ctx, p)
}
