package catalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"decant/catalog/kv"
)

// The ways in which a change can be refused.
var (
	ErrExists   = errors.New("the view exists")
	ErrNotFound = errors.New("no such view")
)

// Catalog is safe for concurrent use, also by several processes on one store.
type Catalog struct {
	// Home may be set before the catalog is used.
	Home Home

	store    kv.Store
	standing atomic.Pointer[Standing]
	id       atomic.Pointer[ID]
	snapshot atomic.Pointer[Snapshot]
	writing  chan struct{} // a lock that can be waited for with a context
	// storedFormat is the header's, as last read. Whoever holds writing may use it.
	storedFormat int

	watchMu sync.Mutex
	watched map[ID]sighting // other holders' leases
}

// New makes a catalog that is empty until Sync has succeeded.
func New(store kv.Store) *Catalog {
	c := &Catalog{store: store, writing: make(chan struct{}, 1), watched: map[ID]sighting{}}
	c.snapshot.Store(newSnapshot(kv.Absent, map[ID]*Entry{}))
	return c
}

// Snapshot is the catalog as last read or written. It does no I/O.
func (c *Catalog) Snapshot() *Snapshot { return c.snapshot.Load() }

// ID tells this catalog's storage tables from others'. It is empty until Sync has succeeded.
func (c *Catalog) ID() ID {
	id := c.id.Load()
	if id != nil {
		return *id
	}
	return ""
}

// Unread gives an error until Sync has succeeded: till then an empty Snapshot proves nothing.
func (c *Catalog) Unread() error {
	if c.ID() == "" {
		return errors.New("the catalog has not been read yet")
	}
	return nil
}

func (c *Catalog) locked(ctx context.Context, f func() error) error {
	select {
	case c.writing <- struct{}{}:
		defer func() { <-c.writing }()
		return f()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Sync takes in what other instances have changed. With no change it reads one key.
func (c *Catalog) Sync(ctx context.Context) error {
	return c.locked(ctx, func() error { return c.load(ctx) })
}

// change replaces one view's entry by what edit makes of it; nil stands for no
// view. If another instance got in first, it reads the store and tries again.
func (c *Catalog) change(ctx context.Context, id ID, edit func(*Snapshot) (*Entry, []kv.Write, error)) error {
	return c.locked(ctx, func() error {
		for {
			if err := c.load(ctx); err != nil {
				return err
			}
			before := c.Snapshot()
			entry, writes, err := edit(before)
			if err != nil {
				return err
			}
			writes = append(writes, c.raiseFormat()...)
			writes = append(writes, kv.Write{Key: revisionKey, Value: []byte("{}"), Expect: before.revision})
			versions, err := c.store.Commit(ctx, writes...)
			if err == nil {
				c.storedFormat = format
				c.apply(id, entry, writes, versions)
			}
			if !errors.Is(err, kv.ErrConflict) {
				return err
			}
			now, err := c.store.Get(ctx, revisionKey)
			if err != nil {
				return err
			}
			if now.Version == before.revision {
				return ErrLeaseLost // the only other thing that a change depends on
			}
		}
	})
}

func (c *Catalog) apply(id ID, entry *Entry, writes []kv.Write, versions []kv.Version) {
	byID := maps.Clone(c.Snapshot().byID)
	maps.DeleteFunc(byID, func(id ID, _ *Entry) bool {
		return slices.ContainsFunc(writes, func(write kv.Write) bool { return write.Op == kv.Delete && write.Key == viewKey(id) })
	})
	if entry != nil {
		next := *entry
		for i, write := range writes {
			switch write.Key {
			case viewKey(id):
				next.viewVersion = versions[i]
			case headKey(id):
				next.headVersion = versions[i]
			}
		}
		byID[id] = &next
	}
	c.snapshot.Store(newSnapshot(versions[len(versions)-1], byID))
}

// Create adds a view, if the views that it was compiled to read are still there. A plain
// view that Replaces another takes its place at once.
func (c *Catalog) Create(ctx context.Context, view *View, reads ...*Entry) error {
	if view.Plain && view.Replaces != "" {
		if err := c.passOnQuarantine(ctx, view.Replaces); err != nil {
			return err
		}
	}
	return c.change(ctx, view.ID, func(s *Snapshot) (*Entry, []kv.Write, error) {
		named := s.Object(view.Name)
		switch {
		case slices.ContainsFunc(reads, func(read *Entry) bool { return s.View(read.ID) == nil }):
			return nil, nil, ErrInputGone
		case named == nil && view.Replaces != "":
			return nil, nil, ErrNotFound
		case named != nil && (named.ID != view.Replaces || s.Replacement(named.ID) != nil):
			return nil, nil, fmt.Errorf("%w: %s", ErrExists, view.Name)
		case named != nil && view.Plain:
			swapped := *view
			swapped.Replaces = ""
			return &Entry{View: &swapped}, []kv.Write{put(viewKey(view.ID), &swapped), remove(viewKey(named.ID))}, s.CheckSuccessor(named, view)
		}
		return &Entry{View: view}, []kv.Write{put(viewKey(view.ID), view)}, s.CheckCycle(view)
	})
}

// Alter gives edit a copy of a view, whose maps and slices it must not write to,
// and stores the result. An automatic view becomes a user's with any change to what a statement declares.
func (c *Catalog) Alter(ctx context.Context, id ID, edit func(*View) error) error {
	return c.change(ctx, id, func(s *Snapshot) (*Entry, []kv.Write, error) {
		if s.View(id) == nil {
			return nil, nil, ErrNotFound
		}
		entry := *s.View(id)
		view := *s.View(id).View
		entry.View = &view
		err := edit(&view)
		if view.Automatic() && !view.declaredAs(s.View(id).View) {
			view.becomeUsers()
		}
		return &entry, []kv.Write{put(viewKey(id), &view)}, err
	})
}

// Drop removes a view that no other reads, and any replacement of it. Its head goes
// last, so that Tidy can finish after a crash.
func (c *Catalog) Drop(ctx context.Context, id ID) error {
	return c.dropIf(ctx, id, func(*Snapshot) error { return nil })
}

// dropIf is Drop, if a check passes on the very revision that is changed.
func (c *Catalog) dropIf(ctx context.Context, id ID, check func(*Snapshot) error) error {
	err := c.change(ctx, id, func(s *Snapshot) (*Entry, []kv.Write, error) {
		if s.View(id) == nil {
			return nil, nil, ErrNotFound
		}
		if err := check(s); err != nil {
			return nil, nil, err
		}
		readers := s.Readers(s.View(id))
		if len(readers) > 0 {
			return nil, nil, fmt.Errorf("%w, such as %s", ErrRead, readers[0].Name)
		}
		writes := removeView(s.View(id).View)
		next := s.Replacement(id)
		if next != nil {
			writes = append(writes, removeView(next.View)...)
		}
		return nil, writes, nil
	})
	if err != nil {
		return err
	}
	return c.removeBuckets(ctx, id)
}

func (c *Catalog) removeBuckets(ctx context.Context, id ID) error {
	if _, err := c.store.Commit(ctx, remove(boardKey(id))); err != nil {
		return err
	}
	for _, dir := range []string{claimsKey(id), bucketsKey(id)} {
		if err := c.removeAll(ctx, dir); err != nil {
			return err
		}
	}
	_, err := c.store.Commit(ctx, remove(editionKey(id)), remove(headKey(id)))
	return err
}

func (c *Catalog) removeAll(ctx context.Context, dir string) error {
	entries, err := c.store.List(ctx, dir)
	if err != nil {
		return err
	}
	writes := make([]kv.Write, len(entries))
	for i, entry := range entries {
		writes[i] = remove(entry.Key)
	}
	return c.commitInBatches(ctx, writes)
}

// commitInBatches makes, in their order, any number of writes that need not be atomic.
func (c *Catalog) commitInBatches(ctx context.Context, writes []kv.Write) error {
	const perCommit = 500
	for batch := range slices.Chunk(writes, perCommit) {
		if _, err := c.store.Commit(ctx, batch...); err != nil {
			return err
		}
	}
	return nil
}

// Tidy migrates earlier releases' records, and removes those that an interrupted Drop left.
func (c *Catalog) Tidy(ctx context.Context) error {
	if err := c.migrate(ctx); err != nil {
		return err
	}
	heads, err := c.store.List(ctx, headsDir)
	if err == nil {
		err = c.Sync(ctx)
	}
	for _, head := range heads {
		id := idOf(head)
		if err == nil && c.Snapshot().View(id) == nil {
			err = c.removeBuckets(ctx, id)
		}
	}
	return err
}
