package refresh

import (
	"context"
	"errors"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// CatchUp gives a view whose edition is Whole, and holds every row that its inputs had at the
// call. If the edition has them already, that costs a count of each stream's consuming rows
// and writes nothing. Otherwise it takes a pass, which callers share, and which goes on if ctx ends.
func (r *Refresher) CatchUp(ctx context.Context, id catalog.ID) (*catalog.Entry, error) {
	view := r.Catalog.Snapshot().View(id)
	if view == nil {
		return nil, catalog.ErrNotFound
	}
	w := r.worker(id)
	d := demand{called: r.Now(), passes: w.passes.Load(), lastPass: view.LastPass}
	confirmed := w.confirm(ctx, view, &d)
	if confirmed != nil {
		return confirmed, nil
	}
	caughtUp := make(chan *catalog.Entry, 1)
	err := r.RunDetached(ctx, "catching up "+string(view.Name), func(ctx context.Context) error {
		entry, err := w.meet(ctx, d)
		caughtUp <- entry
		return err
	})
	if err != nil {
		return nil, err
	}
	return <-caughtUp, nil
}

// demand is how things stood at a call of CatchUp.
type demand struct {
	called   time.Time
	passes   uint64            // that this worker had begun; any later one reads all that the caller needs
	lastPass timerange.Instant // of the edition
	position *catalog.Position // of the inputs, if that could be found
}

// confirm gives the view if its edition has every row, and otherwise nil. It takes no lock, so
// that a reader of a current view never waits for other work on it.
func (w *worker) confirm(ctx context.Context, view *catalog.Entry, d *demand) *catalog.Entry {
	if view.LastPass == 0 {
		return nil
	}
	tables, inputs := w.config.Catalog.Snapshot().Sources(view.Inputs()...)
	for _, input := range following(inputs, w.config.Cron) {
		if _, err := w.catchUp(ctx, input.ID); err != nil {
			return nil // the pass reports it
		}
	}
	// A stream's rows show at once, so its list of segments must be confirmed after the call.
	need := freshness.Need{Scope: freshness.Everything, Since: d.called}
	if !w.config.Monitor.Status(view).Streams() {
		need.Since = d.called.Add(-freshness.Recent)
	}
	for _, table := range tables {
		if w.config.Monitor.Confirm(ctx, table, need) != nil {
			return nil
		}
	}
	status := w.config.Monitor.Status(view)
	if status.Problem != nil {
		return nil
	}
	position, err := w.builder.Position(ctx, status)
	if err != nil {
		return nil
	}
	d.position = &position
	if !current(status, position, w.config.Now()) {
		return nil
	}
	return status.ConfirmedAt(timerange.At(need.Since))
}

// meet runs a pass for a demand, unless one that began after the demand has already caught up.
func (w *worker) meet(ctx context.Context, d demand) (*catalog.Entry, error) {
	if err := w.busy.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer w.busy.Release(1)
	if w.caughtUpBy > d.passes {
		return w.caughtUp, nil
	}
	if err := w.standingFailure(); err != nil {
		return nil, err
	}
	var elsewhere *catalog.Entry
	r := &request{worker: w, why: onDemand, deadline: d.called.Add(min(pinot.SettleTime, w.config.BuildTimeout))}
	r.met = func(ctx context.Context) bool {
		elsewhere = w.metElsewhere(ctx, d)
		return elsewhere != nil
	}
	err := r.run(ctx)
	w.report(ctx, err)
	switch {
	case err != nil:
		return nil, err
	case elsewhere != nil:
		return elsewhere, nil
	case w.caughtUpBy <= d.passes:
		return nil, errors.New("some of the view's buckets could not be built")
	}
	return w.caughtUp, nil
}

// standingFailure gives a failure that is not yet due to be tried again, so that readers
// cannot have a hopeless build repeated without a pause.
func (w *worker) standingFailure() error {
	view := w.config.Catalog.Snapshot().View(w.id)
	if view == nil {
		return catalog.ErrNotFound
	}
	status := w.config.Monitor.Status(view)
	if status.Problem == nil {
		w.list(status) // which forgets the failures that are moot
	}
	for _, failure := range w.progress.report().Failures {
		if !failure.Passing() && !failure.rested(w.config.Now()) {
			return failure
		}
	}
	return nil
}

// metElsewhere gives the view if another instance has published an edition that meets a demand, and otherwise nil.
func (w *worker) metElsewhere(ctx context.Context, d demand) *catalog.Entry {
	if d.position == nil || w.config.Catalog.Sync(ctx) != nil {
		return nil
	}
	view := w.config.Catalog.Snapshot().View(w.id)
	if view == nil || view.LastPass == d.lastPass || !view.Intake.Whole || !view.Intake.Position.Reaches(*d.position) {
		return nil
	}
	return view
}

func (w *worker) noteCaughtUp(p *pass, view *catalog.Entry) {
	w.caughtUp = view
	w.caughtUpBy = p.number
}
