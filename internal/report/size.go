package report

import (
	"context"
	"maps"
	"slices"
	"time"

	"decant/catalog"
)

// The controller asks every server for a table's size, so that is measured sparingly.
const (
	mostSizings = 4
	sizeTimeout = 20 * time.Second
	// A size is measured again after sizeLife, or after leastSizeLife if the view has been built since.
	sizeLife, leastSizeLife = time.Minute, 5 * time.Second
)

// renewSize gives the reading of a view's bytes on disk, which is nil where Pinot could not say.
func (r *Reporter) renewSize(view *catalog.Entry) *reading[*int64] {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sizes[view.ID] == nil {
		r.sizes[view.ID] = &reading[*int64]{}
	}
	now := r.Now()
	due := latest(now.Add(-sizeLife), view.LastBuilt().Time())
	if rested := now.Add(-leastSizeLife); due.After(rested) {
		due = rested
	}
	r.sizes[view.ID].renew(&r.background, now, due, func() *int64 { return r.measureSize(view.View) })
	return r.sizes[view.ID]
}

// sizeTrustedSince is the time from which a size is good enough to give without waiting for a newer one.
func (r *Reporter) sizeTrustedSince(view *catalog.Entry) time.Time {
	return latest(r.Now().Add(-10*sizeLife), view.LastBuilt().Time())
}

func (r *Reporter) measureSize(view *catalog.View) *int64 {
	if r.sizing.Acquire(r.open, 1) != nil {
		return nil
	}
	defer r.sizing.Release(1)
	ctx, cancel := context.WithTimeout(r.open, sizeTimeout)
	defer cancel()
	bytes, err := r.Client.DiskBytes(ctx, view.Storage.Table)
	if err != nil {
		return nil
	}
	return &bytes
}

func (r *Reporter) forgetDropped() {
	r.mu.Lock()
	defer r.mu.Unlock()
	snapshot := r.Catalog.Snapshot()
	maps.DeleteFunc(r.sizes, func(id catalog.ID, _ *reading[*int64]) bool { return snapshot.View(id) == nil })
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
