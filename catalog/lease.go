package catalog

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"decant/catalog/kv"
	"decant/internal/clock"
)

// The ways in which a lease fails.
var (
	ErrLeaseHeld = errors.New("another instance is refreshing the view")
	ErrLeaseLost = errors.New("another instance took over the view")
)

// Lease is the right to change one view's buckets. Every change checks it in the
// same commit, so a holder that was paused cannot publish after a takeover.
type Lease struct {
	catalog *Catalog
	view    ID
	name    []byte // tells this holding from all others; see Reads

	mu      sync.Mutex
	version kv.Version
}

// sighting is when a lease was first seen at a version.
type sighting struct {
	version kv.Version
	at      time.Time
}

// Acquire takes a view's lease if it is free, or if this catalog has seen it go
// unrenewed for patience. That needs no agreement between clocks.
func (c *Catalog) Acquire(ctx context.Context, view ID, now time.Time, patience time.Duration) (*Lease, error) {
	held, err := c.store.Get(ctx, leaseKey(view))
	if err != nil {
		return nil, err
	}
	if held.Version != kv.Absent && c.unchangedFor(view, held.Version, now) < patience {
		return nil, ErrLeaseHeld
	}
	c.watchMu.Lock()
	delete(c.watched, view)
	c.watchMu.Unlock()
	lease := &Lease{catalog: c, view: view, name: newReadName(), version: held.Version}
	err = lease.Renew(ctx)
	if errors.Is(err, ErrLeaseLost) {
		return nil, ErrLeaseHeld
	}
	if err == nil {
		err = c.Sync(ctx) // the last holder's work
	}
	if err == nil && view != AutomaticLease && !c.Snapshot().has(view) {
		err = ErrNotFound
	}
	if err != nil {
		lease.Release(ctx)
		return nil, err
	}
	return lease, nil
}

// Leased reports whether some instance holds a view's lease, or crashed while it did.
func (c *Catalog) Leased(ctx context.Context, view ID) (bool, error) {
	held, err := c.store.Get(ctx, leaseKey(view))
	return held.Version != kv.Absent, err
}

// Hold runs f under a lease that it acquires, renews and releases. It cancels f if
// the lease is lost. With no patience there is no other instance, and no renewal.
func (c *Catalog) Hold(ctx context.Context, id ID, now time.Time, patience time.Duration, f func(context.Context, *Lease) error) error {
	lease, err := c.Acquire(ctx, id, now, patience)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	work, cancel := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	if patience > 0 {
		renewing.Go(func() { cancel(lease.keep(work, patience)) })
	}
	err = f(work, lease)
	if err != nil && work.Err() != nil {
		err = context.Cause(work)
	}
	cancel(nil)
	renewing.Wait()
	parting, done := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer done()
	lease.Release(parting)
	return err
}

// keep renews the lease until ctx ends or the lease is lost.
func (l *Lease) keep(ctx context.Context, patience time.Duration) error {
	for {
		if clock.Sleep(ctx, patience/4) != nil {
			return nil
		}
		// A renewal that was cut short would leave the lease's version unknown.
		bounded, done := context.WithTimeout(context.WithoutCancel(ctx), patience/2)
		err := l.Renew(bounded)
		done()
		if errors.Is(err, ErrLeaseLost) {
			return err
		}
	}
}

func (c *Catalog) unchangedFor(view ID, version kv.Version, now time.Time) time.Duration {
	c.watchMu.Lock()
	defer c.watchMu.Unlock()
	if c.watched[view].version != version {
		c.watched[view] = sighting{version, now}
	}
	return now.Sub(c.watched[view].at)
}

// Renew shows that the holder is alive.
func (l *Lease) Renew(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	versions, err := l.catalog.store.Commit(ctx,
		kv.Write{Key: leaseKey(l.view), Value: l.name, Expect: l.version})
	if errors.Is(err, kv.ErrConflict) {
		return ErrLeaseLost
	}
	if err == nil {
		l.version = versions[0]
	}
	return err
}

// Check fails unless the lease has been held all along.
func (l *Lease) Check(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err := l.catalog.store.Commit(ctx, kv.Write{Key: leaseKey(l.view), Op: kv.Check, Expect: l.version})
	if errors.Is(err, kv.ErrConflict) {
		return ErrLeaseLost
	}
	return err
}

// Release frees the lease. If that fails, the lease runs out by itself.
func (l *Lease) Release(ctx context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _ = l.catalog.store.Commit(ctx, kv.Write{Key: leaseKey(l.view), Op: kv.Delete, Expect: l.version})
}
