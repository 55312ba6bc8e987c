package refresh

import (
	"context"
	"errors"
	"sync"

	"decant/internal/panics"
)

var errStopping = errors.New("Decant is stopping") //nolint:staticcheck // a name

// detached is the work that goes on whether or not its caller waits.
type detached struct {
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu      sync.Mutex // so that nothing starts once stop is waiting
	running sync.WaitGroup
}

func newDetached() *detached {
	d := &detached{}
	d.ctx, d.cancel = context.WithCancelCause(context.Background())
	return d
}

func (d *detached) start(work func(context.Context)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() != nil {
		return errStopping
	}
	d.running.Go(func() { work(d.ctx) })
	return nil
}

func (d *detached) stop() {
	d.mu.Lock()
	d.cancel(errStopping)
	d.mu.Unlock()
	d.running.Wait()
}

// RunDetached runs work to its end, or until Run ends, and gives its outcome. If ctx ends
// first, it returns and the work goes on. The log calls the work what.
func (r *Refresher) RunDetached(ctx context.Context, what string, work func(context.Context) error) error {
	outcome := make(chan error)
	err := r.detached.start(func(lasting context.Context) {
		err := panics.Contain(r.Log, what, func() error { return work(lasting) })
		select {
		case outcome <- err:
		case <-ctx.Done():
			if err != nil && lasting.Err() == nil {
				r.Log.Warn("a statement failed after its client had left", "while", what, "error", err)
			}
		}
	})
	if err != nil {
		return err
	}
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
