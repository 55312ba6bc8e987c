package report

import (
	"context"
	"sync"
	"time"
)

// reading is the latest result of something that is slow to measure. However many ask
// for it, one measurement runs at a time. The zero value has none.
type reading[T any] struct {
	mu    sync.Mutex
	value T
	began time.Time     // of the measurement that gave the value
	done  chan struct{} // closed when the latest measurement ends
	busy  bool
}

// renew starts a measurement in the background, unless one is under way or the value is no older than a time.
func (r *reading[T]) renew(background *sync.WaitGroup, now, ifOlderThan time.Time, measure func() T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.busy || !r.began.Before(ifOlderThan) {
		return
	}
	r.busy, r.done = true, make(chan struct{})
	background.Go(func() {
		value := measure()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.value, r.began, r.busy = value, now, false
		close(r.done)
	})
}

// await gives the value. If that is older than a time, it first waits for the measurement under way.
func (r *reading[T]) await(ctx context.Context, ifOlderThan time.Time) T {
	r.mu.Lock()
	wait, done := r.busy && r.began.Before(ifOlderThan), r.done
	r.mu.Unlock()
	if wait {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.value
}
