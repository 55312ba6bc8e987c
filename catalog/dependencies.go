package catalog

import (
	"errors"
	"fmt"
	"slices"

	"decant/internal/pinot"
)

// The ways in which a change would break the views that read others.
var (
	ErrCycle     = errors.New("a view cannot read itself")
	ErrRead      = errors.New("other views read the view")
	ErrInputGone = errors.New("a view that it reads was dropped or replaced meanwhile; send the statement again")
)

// Upstream lists the views, plain or not, that a view reads directly or through
// others. Each comes after those that it reads.
func (s *Snapshot) Upstream(view *View) []*Entry {
	return s.inOrder(view.Inputs())
}

// InOrder lists every view that has a name, each after those that it reads.
func (s *Snapshot) InOrder() []*Entry {
	var names []pinot.TableName
	for _, entry := range slices.Concat(s.Views, s.Plain) {
		names = append(names, entry.Name)
	}
	return s.inOrder(names)
}

func (s *Snapshot) inOrder(names []pinot.TableName) []*Entry {
	var ordered []*Entry
	seen := map[*Entry]bool{nil: true}
	var visit func([]pinot.TableName)
	visit = func(names []pinot.TableName) {
		for _, name := range names {
			entry := s.Object(name)
			if !seen[entry] {
				seen[entry] = true
				visit(entry.Inputs())
				ordered = append(ordered, entry)
			}
		}
	}
	visit(names)
	return ordered
}

// Readers lists the views that read a view directly or through others. Each comes
// before those that it reads, so they can be dropped in this order.
func (s *Snapshot) Readers(view *Entry) []*Entry {
	all := s.InOrder()
	for _, entry := range s.Views {
		if entry.Replaces != "" {
			all = append(all, entry)
		}
	}
	slices.Reverse(all)
	return slices.DeleteFunc(all, func(entry *Entry) bool {
		return !slices.ContainsFunc(s.Upstream(entry.View), func(read *Entry) bool { return read.ID == view.ID })
	})
}

// Sources lists what a view's query reads once plain views are written out: Pinot's
// tables, and materialized views.
func (s *Snapshot) Sources(names ...pinot.TableName) (tables []pinot.TableName, views []*Entry) {
	seen := map[*Entry]bool{} // plain views may reach one view by very many paths
	var visit func([]pinot.TableName)
	visit = func(names []pinot.TableName) {
		for _, name := range names {
			entry := s.Object(name)
			switch {
			case entry == nil:
				tables = appendNew(tables, name)
			case seen[entry]:
			case entry.Plain:
				seen[entry] = true
				visit(entry.Inputs())
			default:
				seen[entry] = true
				views = append(views, entry)
			}
		}
	}
	visit(names)
	return tables, views
}

// InputTables lists the tables that a view's query reads, through any views between.
func (s *Snapshot) InputTables(view *View) []pinot.TableName {
	var tables []pinot.TableName
	for _, entry := range append(s.Upstream(view), &Entry{View: view}) {
		for _, name := range entry.Inputs() {
			if s.Object(name) == nil {
				tables = appendNew(tables, name)
			}
		}
	}
	return tables
}

// BaseTables lists the tables that a view's rows come from: its InputTables, and those that
// it had when its buckets were built. A reader needs the right to read them all.
func (s *Snapshot) BaseTables(view *Entry) []pinot.TableName {
	if view.HasStates() {
		return []pinot.TableName{view.Base}
	}
	tables := s.InputTables(view.View)
	for _, entry := range append(s.Upstream(view.View), view) {
		for _, bucket := range entry.AllBuckets() {
			tables = appendNew(tables, bucket.Tables...)
		}
	}
	return tables
}

func appendNew[T comparable](list []T, more ...T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// CheckCycle fails if the view would read itself under its name.
func (s *Snapshot) CheckCycle(view *View) error {
	names := func(name pinot.TableName) bool { return name.Fold() == view.Name.Fold() }
	if slices.ContainsFunc(view.Inputs(), names) {
		return fmt.Errorf("%w: the query of %s names it", ErrCycle, view.Name)
	}
	for _, entry := range s.Upstream(view) {
		if slices.ContainsFunc(entry.Inputs(), names) {
			return fmt.Errorf("%w: %s would read %s, which reads it, and that is a cycle", ErrCycle, view.Name, entry.Name)
		}
	}
	return nil
}
