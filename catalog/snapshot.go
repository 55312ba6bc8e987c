package catalog

import (
	"cmp"
	"maps"
	"slices"

	"decant/catalog/kv"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// Entry is a view with its buckets. It is not changed in place.
type Entry struct {
	*View
	Buckets []*Bucket // in time order
	// LastPass is when a refresh last went over the whole view; zero before the first.
	LastPass timerange.Instant
	Intake   Intake // of that pass
	// Gaps are the buckets whose builds have failed since, the latest failure first.
	Gaps []Gap

	edition                  editionRecord
	viewVersion, headVersion kv.Version
}

// Watermark is the end of the newest built bucket. For a view with no time key it
// is when the view was built, and for one with no bucket it is zero.
func (e *Entry) Watermark() timerange.Instant {
	switch {
	case len(e.Buckets) == 0:
		return 0
	case e.Time == nil:
		return e.Buckets[0].Built
	}
	return e.Buckets[len(e.Buckets)-1].Range.End
}

// LastBuilt is when a bucket was last built, or zero.
func (e *Entry) LastBuilt() timerange.Instant {
	var last timerange.Instant
	for _, bucket := range e.Buckets {
		last = max(last, bucket.Built)
	}
	return last
}

// bucketAt finds the bucket that starts at a time, or gives nil.
func (e *Entry) bucketAt(start timerange.Instant) *Bucket {
	i := slices.IndexFunc(e.Buckets, func(b *Bucket) bool { return b.Range.Start == start })
	if i < 0 {
		return nil
	}
	return e.Buckets[i]
}

// withBucket gives a list in time order another bucket for a range, or none if it is nil.
func withBucket(buckets []*Bucket, start timerange.Instant, bucket *Bucket) []*Bucket {
	next := slices.Clone(buckets)
	i, found := slices.BinarySearchFunc(buckets, start, func(b *Bucket, t timerange.Instant) int { return cmp.Compare(b.Range.Start, t) })
	if found {
		next = slices.Delete(next, i, i+1)
	}
	if bucket != nil {
		next = slices.Insert(next, i, bucket)
	}
	return next
}

// Snapshot is the catalog at one revision. It is not changed in place.
type Snapshot struct {
	Views []*Entry // the materialized ones, in name order, with the replacements being built
	Plain []*Entry // in name order
	// Tables has an entry for each sink that reads a table.
	Tables []*Entry

	revision kv.Version
	byID     map[ID]*Entry
	byName   map[pinot.TableName]*Entry
	byBase   map[pinot.TableName][]*Entry
	stacked  map[ID][]*Entry
}

func newSnapshot(revision kv.Version, byID map[ID]*Entry) *Snapshot {
	s := &Snapshot{revision: revision, byID: byID, byName: map[pinot.TableName]*Entry{}, byBase: map[pinot.TableName][]*Entry{}}
	for _, entry := range slices.SortedFunc(maps.Values(byID), func(a, b *Entry) int { return cmp.Compare(a.Name, b.Name) }) {
		if entry.StandsForTable {
			s.Tables = append(s.Tables, entry)
			continue
		}
		if entry.Replaces == "" {
			s.byName[entry.Name.Fold()] = entry
		}
		if entry.Plain {
			s.Plain = append(s.Plain, entry)
			continue
		}
		s.Views = append(s.Views, entry)
		s.byBase[entry.Base.Fold()] = append(s.byBase[entry.Base.Fold()], entry)
	}
	s.stacked = map[ID][]*Entry{}
	for _, entry := range s.Views {
		_, inputs := s.Sources(entry.WholeInputs...)
		for _, input := range inputs {
			s.stacked[input.ID] = append(s.stacked[input.ID], entry)
		}
	}
	return s
}

// StackedOn lists the materialized views that are built from a view's edition.
func (s *Snapshot) StackedOn(id ID) []*Entry { return s.stacked[id] }

// View finds a view by id, or gives nil.
func (s *Snapshot) View(id ID) *Entry { return s.byID[id] }

// Storing finds the view whose parts a table holds, or gives nil.
func (s *Snapshot) Storing(table pinot.TableName) *Entry {
	view := s.View(StoredView(table))
	if view == nil || view.Storage.Table != table {
		return nil
	}
	return view
}

// Named finds a materialized view as Object does.
func (s *Snapshot) Named(name pinot.TableName) *Entry {
	entry := s.Object(name)
	if entry != nil && !entry.Plain {
		return entry
	}
	return nil
}

// Object finds a view, plain or not, by name, in any letter case and with or without _OFFLINE.
func (s *Snapshot) Object(name pinot.TableName) *Entry {
	bare, half := name.SplitType()
	if half == pinot.Offline {
		name = bare
	}
	return s.byName[name.Fold()]
}

// On lists the views of a base table, whose name may be in any letter case.
func (s *Snapshot) On(base pinot.TableName) []*Entry { return s.byBase[base.Fold()] }

// With is the snapshot with another entry for one of its views.
func (s *Snapshot) With(entry *Entry) *Snapshot {
	if s.byID[entry.ID] == entry {
		return s
	}
	byID := maps.Clone(s.byID)
	byID[entry.ID] = entry
	return newSnapshot(s.revision, byID)
}
