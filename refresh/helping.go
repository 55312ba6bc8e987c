package refresh

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"decant/catalog"
	"decant/freshness"
)

// helping is this instance's share in another's pass.
type helping struct {
	board  *catalog.Board
	status *freshness.Status // from a scan after the board was posted
	// untried is how many of the board's first builds this instance has yet to try to claim.
	untried atomic.Int64
}

// help does builds from the view's board, and reports whether it did any. It starts none after the
// lease's patience, so that it finds out if the holder has crashed.
func (w *worker) help(ctx context.Context) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.dropped, cancel)()
	h, err := w.joinPass(ctx)
	if err != nil {
		w.config.Log.Debug("cannot help with another instance's pass", "view", w.name(), "error", err)
	}
	if h == nil {
		return false
	}
	until := w.config.Now().Add(w.config.LeasePatience)
	var helped atomic.Bool
	var running sync.WaitGroup
	for range w.config.Concurrency {
		running.Go(func() {
			for w.helpOnce(ctx, h, until) {
				helped.Store(true)
			}
		})
	}
	running.Wait()
	return helped.Load()
}

// joinPass gives nil if the view has no board.
func (w *worker) joinPass(ctx context.Context) (*helping, error) {
	board, err := w.config.Catalog.Board(ctx, w.id)
	view := w.config.Catalog.Snapshot().View(w.id)
	if board == nil || view == nil {
		w.helping = nil
		return nil, err
	}
	if w.helping != nil && board.Same(w.helping.board) {
		return w.helping, nil
	}
	if err := w.store.Auditor.CheckCatalog(ctx); err != nil {
		return nil, err
	}
	status, err := w.statusIn(w.config.Monitor.Check(ctx, view.Base, false))
	if err != nil {
		return nil, err
	}
	status, err = w.builder.Prepare(ctx, status)
	if err != nil {
		return nil, err
	}
	w.helping = &helping{board: board, status: status}
	w.helping.untried.Store(int64(len(board.Builds)))
	return w.helping, nil
}

// helpOnce claims a build, does it and hands it in. It reports whether all that worked. After a
// failure this instance leaves the board alone, since the fault may be its own.
func (w *worker) helpOnce(ctx context.Context, h *helping, until time.Time) bool {
	if w.slots.Acquire(ctx, 1) != nil {
		return false
	}
	defer w.slots.Release(1)
	if w.config.Now().After(until) {
		return false
	}
	number, claimed := h.claim(ctx)
	if !claimed {
		return false
	}
	began := w.config.Now()
	var buckets []*catalog.Bucket
	failure := w.bounded(ctx, h.status, func(ctx context.Context) (err error) {
		buckets, err = w.builder.BuildAll(ctx, h.status, slices.Collect(h.status.Bucket.Steps(h.board.Builds[number])))
		return err
	})
	if failure != nil {
		w.config.Log.Debug("cannot do a build for another instance", "view", h.status.Name, "buckets", h.board.Builds[number], "error", failure)
		h.untried.Store(0)
	}
	w.reportBuilt(began, len(buckets))
	return h.board.HandIn(ctx, number, buckets) == nil && failure == nil
}

// claim takes the oldest build that nobody has taken.
func (h *helping) claim(ctx context.Context) (number int, claimed bool) {
	for {
		number := int(h.untried.Add(-1))
		if number < 0 {
			return 0, false
		}
		claimed, err := h.board.Claim(ctx, number)
		if claimed || err != nil {
			return number, claimed
		}
	}
}
