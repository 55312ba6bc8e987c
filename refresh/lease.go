package refresh

import (
	"context"
	"sync"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/clock"
	"decant/internal/pinot"
)

// underLease runs f while it holds the view's lease, and cancels it if the lease
// is lost or the view dropped.
func (w *worker) underLease(ctx context.Context, f func(context.Context, *catalog.Lease) error) error {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(w.dropped, func() { cancel(catalog.ErrNotFound) })()
	began := w.config.Now()
	if w.config.LeasePatience > 0 {
		watching.Go(func() { cancel(w.awaitBlindness(ctx, began)) })
	}
	return w.config.Catalog.Hold(ctx, w.id, began, w.config.LeasePatience, f)
}

// awaitBlindness returns once one of the view's tables cannot be checked. An instance that is cut
// off from the controller alone would otherwise keep the lease from one that is not.
func (w *worker) awaitBlindness(ctx context.Context, began time.Time) error {
	answered := began
	for clock.Sleep(ctx, time.Second) == nil {
		// ZooKeeper can vouch for the table while the controller, which takes the parts, is out of reach.
		if w.config.Now().Sub(answered) > freshness.MaxAge/3 && w.controllerAnswers(ctx) {
			answered = w.config.Now()
		}
		if w.config.Now().Sub(answered) > freshness.MaxAge {
			return pinot.Unsettled("the controller has not answered for %v", freshness.MaxAge)
		}
		view := w.config.Catalog.Snapshot().View(w.id)
		if view != nil && w.config.Now().Sub(began) > freshness.MaxAge && !w.checked(view) {
			return pinot.Unsettled("it has not been checked for %v", freshness.MaxAge)
		}
	}
	return nil
}

func (w *worker) controllerAnswers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, freshness.MaxAge/6)
	defer cancel()
	_, err := w.config.Client.Cluster(ctx)
	return err == nil
}
