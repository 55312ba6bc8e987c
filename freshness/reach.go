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
	reach := segment.Time
	if s.Time.Column.Pattern != "" && reach != timerange.Always {
		// Whoever built the segment read the dates in a zone of its own.
		const margin = 14 * timerange.Instant(timerange.Hour)
		reach = timerange.Range{Start: s.Time.Column.Resolution().Ceil(reach.Start - margin), End: reach.End + margin}
	}
	switch {
	case !s.Inventory.Table.Hybrid() || s.General != nil: // whose query may name one half
	case segment.Type == pinot.Offline:
		reach.End = min(reach.End, s.Inventory.Boundary.End)
	default:
		reach.Start = max(reach.Start, s.Inventory.Boundary.Start)
	}
	return reach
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
			if bucket := &overlapped[j]; bucket.Fingerprint.Segments.Has(segment.Hash) {
				bucket.Held = append(bucket.Held, segment.Name)
			} else {
				bucket.Added = append(bucket.Added, *segment)
			}
		}
	}
	s.Occupied = timerange.NewSet(reaches...)
}

// Sources lists the sealed segments that may have rows in r.
func (s *Status) Sources(r timerange.Range) []Segment {
	if s.ignoresBase() {
		return nil
	}
	var sources []Segment
	for i := range s.Inventory.Sealed {
		if segment := &s.Inventory.Sealed[i]; s.Reach(segment).Overlaps(r) {
			sources = append(sources, *segment)
		}
	}
	return sources
}
