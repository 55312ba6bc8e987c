package catalog

import (
	"context"
	"fmt"
	"slices"

	"decant/catalog/kv"
)

// Replacement finds the view that is being built to take another's place, or gives nil.
func (s *Snapshot) Replacement(id ID) *Entry {
	i := slices.IndexFunc(s.Views, func(entry *Entry) bool { return entry.Replaces == id })
	if i >= 0 {
		return s.Views[i]
	}
	return nil
}

// CheckSuccessor fails if a view in old's place would break those that read it. They
// were compiled for its columns, and with null handling only if it held nulls.
func (s *Snapshot) CheckSuccessor(old *Entry, next *View) error {
	if err := s.CheckCycle(next); err != nil {
		return err
	}
	readers := s.Readers(old)
	for _, was := range old.outputs() {
		kept := slices.ContainsFunc(next.outputs(), func(c Column) bool { return c.Name == was.Name && c.Type == was.Type })
		if !kept && len(readers) > 0 {
			return fmt.Errorf("%w, so %s must keep the %s column %s; keep it, or drop them first", ErrRead, old.Name, was.Type, was.Name)
		}
	}
	for _, sink := range old.Sinks {
		for _, name := range sink.Key {
			if next.Column(name) == nil {
				return fmt.Errorf("%w: sink %s has column %s in its KEY; keep the column, or drop the sink first", ErrRead, sink.Name, name)
			}
		}
	}
	blind := slices.ContainsFunc(readers, func(reader *Entry) bool { return !reader.Plain && !reader.NullHandling })
	if blind && s.givesNulls(next) && !s.givesNulls(old.View) {
		return fmt.Errorf("%w without null handling, and the new %s may hold nulls; drop them first, "+
			"or replace them from the top down with 'nullHandlingEnabled' = 'true'", ErrRead, old.Name)
	}
	return nil
}

func (v *View) outputs() []Column {
	if v.Plain {
		return v.Outputs
	}
	return v.Columns
}

func (s *Snapshot) givesNulls(view *View) bool {
	if view.Plain {
		return s.ReadsNulls(view)
	}
	return view.HoldsNulls()
}

// ReadsNulls reports whether a view's query reads a materialized view that holds nulls.
func (s *Snapshot) ReadsNulls(view *View) bool {
	_, views := s.Sources(view.Inputs()...)
	return slices.ContainsFunc(views, func(read *Entry) bool { return read.HoldsNulls() })
}

// Swap gives a replacement its name, and removes the view that had it. Sinks move over.
func (c *Catalog) Swap(ctx context.Context, id ID) error {
	replacement := c.Snapshot().View(id)
	if replacement != nil {
		if err := c.passOnQuarantine(ctx, replacement.Replaces); err != nil {
			return err
		}
	}
	return c.change(ctx, id, func(s *Snapshot) (*Entry, []kv.Write, error) {
		if s.View(id) == nil {
			return nil, nil, ErrNotFound
		}
		entry := *s.View(id)
		view := *s.View(id).View
		old := s.View(view.Replaces)
		if old == nil {
			return &entry, nil, nil // another instance was quicker
		}
		lost := func(bucket *Bucket) bool {
			heir := entry.bucketAt(bucket.Range.Start)
			return old.IsHistory(bucket) && !view.Expired(bucket.Range) && (!view.IsHistory(heir) || heir.Range != bucket.Range)
		}
		if !view.DiscardsHistory && slices.ContainsFunc(old.Buckets, lost) {
			return nil, nil, fmt.Errorf("view %s has gained history during the build, which would be lost; to lose it, add DISCARD HISTORY after the view's name", old.Name)
		}
		entry.View = &view
		view.Replaces = ""
		view.Sinks = old.Sinks
		return &entry, append(removeView(old.View), put(viewKey(id), &view)), s.CheckSuccessor(old, &view)
	})
}

// Halted reports whether the view's upkeep is paused. A replacement inherits a pause, which begins once it has its name.
func (v *View) Halted() bool { return v.Policy.Paused && v.Replaces == "" }
