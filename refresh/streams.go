package refresh

import (
	"context"
	"slices"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/build"
	"decant/internal/pinot"
)

// Consuming rows change with no trace in a fingerprint. A view that follows its inputs, and
// whose edition someone reads, counts them from time to time and passes when they have moved.

const (
	// restRatio is how many times longer than a rebuild for a stream took the view then rests.
	restRatio = 3
	// leastLookInterval keeps a short --debounce from flooding the broker with counts.
	leastLookInterval = time.Second
	// replicaLag is how long a replica gets to consume what another one has.
	replicaLag = 5 * time.Second
)

// keepsWhole reports whether each of a view's editions must have every row. If not, queries
// read the view beside the base table, and CatchUp serves the rest.
func (w *worker) keepsWhole(view *catalog.View) bool {
	return !view.ShowsGroups() || !follows(view, w.config.Cron) ||
		len(w.config.Catalog.Snapshot().StackedOn(view.ID)) > 0 ||
		slices.ContainsFunc(view.Sinks, func(sink catalog.Sink) bool { return sink.ReadsEdition(view) })
}

// needsMoreThanBuckets reports whether the view's rows may change while its buckets stay valid.
func (w *worker) needsMoreThanBuckets(status *freshness.Status, now time.Time) bool {
	return mayLackRows(status, w.jobs, now) || len(status.Extras()) > 0 || slices.ContainsFunc(w.jobs, func(j job) bool { return j.live })
}

// lookDue reports whether it is time to see if the view's streams have moved.
func (w *worker) lookDue(status *freshness.Status, now time.Time) bool {
	if now.Before(w.nextLook) || status.LastPass == 0 || !w.able(status, now) || w.progress.anyBucket() {
		return false
	}
	waiting := !w.dueSince.IsZero()                               // for a pass that will take in the rows anyway
	wanted := w.keepsWhole(status.View) || status.Broken() != nil // a new row may mend a null
	return !waiting && wanted && follows(status.View, w.config.Cron) && w.needsMoreThanBuckets(status, now) && !w.awaitsDiamonds(status, now)
}

// lookAtStreams makes a pass if the edition lacks rows.
func (w *worker) lookAtStreams(ctx context.Context, status *freshness.Status) {
	looked := w.config.Now()
	w.nextLook = looked.Add(w.lookInterval())
	bounded, cancel := context.WithTimeout(ctx, pinot.SettleTime)
	defer cancel()
	position, err := w.builder.Position(bounded, status)
	// The clock alone always moves, so a pass for it waits for --debounce.
	onlyClock := status.ReadsClock && position == status.Intake.Position && looked.Sub(status.LastPass.Time()) < w.config.Debounce
	switch {
	case err != nil, onlyClock:
	case current(status, position, w.config.Now()):
		w.journal.sawWhole(looked)
	default:
		err = w.unattended(ctx, onStream)
	}
	w.report(ctx, err)
}

// lookInterval is the time between two counts of the view's streams.
func (w *worker) lookInterval() time.Duration { return max(w.config.Debounce/5, leastLookInterval) }

// rest puts off the next pass for a stream, so that rebuilds take a small share of the time. A
// view that can be patched looks again soon, and rests only if that would need another rebuild.
func (w *worker) rest(p *pass) {
	if !p.restUntil.IsZero() {
		w.nextLook = p.restUntil
		return
	}
	now := w.config.Now()
	pause := w.config.Debounce / 5
	w.nextLook = now.Add(pause)
	// A first build, or one that was asked for, says little of what the next will cost.
	routine := p.status.LastPass != 0 && !p.why.asked()
	if routine && (p.why == onStream || w.readsStreamingView(p.status) || w.patchesStream(p.status)) {
		pause = max(pause, restAfter(now.Sub(p.started), p.status.View))
	}
	if p.track == nil {
		w.nextLook = now.Add(pause)
	} else if p.rebuilds {
		w.nextRebuild = now.Add(pause)
	}
}

// restAfter lets a view that feeds a lake take up to half of the time, since the lake is to trail by seconds.
func restAfter(took time.Duration, view *catalog.View) time.Duration {
	if slices.ContainsFunc(view.Sinks, func(sink catalog.Sink) bool { return sink.Iceberg }) {
		return took
	}
	return restRatio * took
}

// readsStreamingView reports whether the view follows another whose editions follow a stream.
func (w *worker) readsStreamingView(status *freshness.Status) bool {
	return follows(status.View, w.config.Cron) && slices.ContainsFunc(followingInputs(status, w.config.Cron), w.followsStream)
}

func (w *worker) followsStream(view *catalog.Entry) bool {
	upstream := append(w.config.Catalog.Snapshot().Upstream(view.View), view)
	return view.Intake.Whole && slices.ContainsFunc(upstream, func(read *catalog.Entry) bool { return read.Intake.Position.Records > 0 || read.ReadsClock })
}

// current reports whether a view's edition has every row, given how far its inputs have got.
func current(status *freshness.Status, position catalog.Position, now time.Time) bool {
	if status.LastPass == 0 || status.ReadsClock || status.AwaitsEdition() || behind(status, now) {
		return false
	}
	intake := status.Intake
	if intake.Whole && intake.Position == position {
		return !intake.Recheck || now.Sub(status.LastPass.Time()) < replicaLag
	}
	jobs, complete := listJobs(status, build.Occupancy{})
	return len(jobs) == 0 && complete && !status.Streams() && len(status.Extras()) == 0
}

// needsRecheck reports whether a replica that answers the pass may be behind its position. Once the
// streams have stood still for a while none is, so one more pass then settles the edition.
func needsRecheck(p *pass) bool {
	replicated := func(table *freshness.Inventory) bool { return table.Streams() && table.Replicas() > 1 }
	if !slices.ContainsFunc(p.status.Tables(), replicated) {
		return false
	}
	last := p.status.Intake
	return last.Position != p.intake.Position || last.Recheck && p.started.Sub(p.status.LastPass.Time()) < replicaLag
}
