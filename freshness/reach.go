package freshness

import (
	"strings"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// Reach is the part of the view's time that a segment may serve rows in.
func (s *Status) Reach(segment *Segment) timerange.Range {
	if !s.followsTableTime {
		return timerange.Always
	}
	reach := s.recordedTime(segment)
	switch {
	case !s.Inventory.Table.Hybrid() || !s.HasStates(): // whose query may name one half
	case segment.Type == pinot.Offline:
		reach.End = min(reach.End, s.Inventory.Boundary.End)
	default:
		reach.Start = max(reach.Start, s.Inventory.Boundary.Start)
	}
	return reach
}

// recordedTime is the time that the controller's record of a segment allows its rows.
func (s *Status) recordedTime(segment *Segment) timerange.Range {
	recorded := segment.Time
	if recorded == timerange.Always || s.misdated[segment.Hash] {
		return timerange.Always
	}
	if s.Time.Column.Pattern != "" {
		// Whoever built the segment read the dates in a zone of its own.
		const margin = 14 * timerange.Instant(timerange.Hour)
		return timerange.Range{Start: s.Time.Column.Resolution().Ceil(recorded.Start - margin), End: recorded.End + margin}
	}
	return recorded
}

// recordsTime reports whether a table records its segments' ranges in a view's time.
// Pinot overlooks the size in a format such as 5:MINUTES:EPOCH when it records them.
func recordsTime(table *pinot.Table, view *catalog.View) bool {
	return table != nil && view.Time != nil && view.Time.Column.Name == table.TimeColumn() &&
		(view.Time.Column.Pattern != "" || strings.HasPrefix(view.Time.Column.Unit.String(), "1:"))
}

// assignSegments gives each bucket the segments that reach into it.
func (s *Status) assignSegments() {
	for i := range s.Compared {
		s.Compared[i].Held = make([]string, 0, len(s.Compared[i].Fingerprint.Segments))
	}
	reaches := make([]timerange.Range, len(s.Inventory.Sealed))
	for i := range s.Inventory.Sealed {
		segment := &s.Inventory.Sealed[i]
		reaches[i] = s.Reach(segment)
		overlapped := s.Overlapping(reaches[i])
		for j := range overlapped {
			bucket := &overlapped[j]
			if bucket.Fingerprint.Segments.Has(segment.Hash) {
				bucket.Held = append(bucket.Held, segment.Name)
				bucket.placement += segment.place
			} else {
				bucket.Added = append(bucket.Added, *segment)
			}
		}
	}
	s.Occupied = timerange.NewSet(reaches...)
}

// Sources lists the sealed segments that may have rows in r.
func (s *Status) Sources(r timerange.Range) []Segment {
	if s.IgnoresBase() {
		return nil
	}
	var sources []Segment
	for _, position := range s.reaches().overlapping(r) {
		sources = append(sources, s.Inventory.Sealed[position])
	}
	return sources
}

// A segment's range is recorded when it is written, for the table's time column of that day.
// If the table has been given another since, the segment is misdated: its rows may lie
// anywhere. Builds find that out, and their buckets pass it on to every instance.

// misdatedIn gathers the segments that some buckets know to be misdated.
func misdatedIn(buckets []*catalog.Bucket) map[catalog.Hash]bool {
	misdated := map[catalog.Hash]bool{}
	for _, bucket := range buckets {
		for _, segment := range bucket.Fingerprint.Misdated {
			misdated[segment] = true
		}
	}
	return misdated
}

// Misplaces reports whether Reach leaves out some of the time that a segment was seen to have rows in.
func (s *Status) Misplaces(segment *Segment, seen timerange.Range) bool {
	if !s.followsTableTime || segment.Rows == 0 {
		return false
	}
	recorded := s.recordedTime(segment)
	return seen.Start < recorded.Start || seen.End > recorded.End
}

// Undated lists the segments whose recorded range Reach relies on, and no build has checked.
func (s *Status) Undated() []Segment {
	if !s.followsTableTime {
		return nil
	}
	checked := map[catalog.Hash]bool{}
	for _, bucket := range s.Buckets {
		if bucket.Fingerprint.DatesChecked {
			for _, segment := range bucket.Fingerprint.Segments {
				checked[segment] = true
			}
		}
	}
	var undated []Segment
	for _, segment := range s.Inventory.Sealed {
		if !checked[segment.Hash] {
			undated = append(undated, segment)
		}
	}
	return undated
}

// WithMisdated is the status that the view has if some more segments count for every bucket.
func (s *Status) WithMisdated(segments []Segment) *Status {
	next := unusable(s.Entry, s.Inventory, BaseUnusable, nil)
	for _, segment := range segments {
		next.misdated[segment.Hash] = true
	}
	next.findCauses(s.Inputs, nil)
	for i, was := range s.Compared {
		if was.State() == Stale {
			next.Compared[i].Cause = was.Cause
		}
	}
	return next
}
