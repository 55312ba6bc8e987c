package kv

import (
	"context"
	"sync/atomic"
)

// Deferred is a Store that is opened at its first use, and again at each use until
// that succeeds. Opening must be cheap and hold nothing that needs closing.
func Deferred(open func(context.Context) (Store, error)) Store { return &deferred{open: open} }

type deferred struct {
	open   func(context.Context) (Store, error)
	opened atomic.Pointer[Store]
}

func (d *deferred) store(ctx context.Context) (Store, error) {
	if d.opened.Load() == nil {
		store, err := d.open(ctx)
		if err != nil {
			return nil, err
		}
		d.opened.CompareAndSwap(nil, &store)
	}
	return *d.opened.Load(), nil
}

func (d *deferred) Get(ctx context.Context, key string) (Entry, error) {
	store, err := d.store(ctx)
	if err != nil {
		return Entry{}, err
	}
	return store.Get(ctx, key)
}

func (d *deferred) List(ctx context.Context, dir string) ([]Entry, error) {
	store, err := d.store(ctx)
	if err != nil {
		return nil, err
	}
	return store.List(ctx, dir)
}

func (d *deferred) Commit(ctx context.Context, writes ...Write) ([]Version, error) {
	store, err := d.store(ctx)
	if err != nil {
		return nil, err
	}
	return store.Commit(ctx, writes...)
}

func (d *deferred) Close() error { return nil }
