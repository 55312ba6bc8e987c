package freshness

import (
	"cmp"
	"slices"

	"decant/internal/timerange"
)

// reachIndex finds the segments that reach into a range without a look at the others. It is an
// interval tree in a list that is sorted by start: the root of each stretch is its middle entry.
type reachIndex []reachEntry

type reachEntry struct {
	reach    timerange.Range
	position int // in the inventory's Sealed
	// latest is the latest end in the stretch that this entry is the root of.
	latest timerange.Instant
}

func (s *Status) indexReaches() reachIndex {
	index := make(reachIndex, len(s.Inventory.Sealed))
	for i := range index {
		index[i] = reachEntry{reach: s.Reach(&s.Inventory.Sealed[i]), position: i}
	}
	slices.SortFunc(index, func(a, b reachEntry) int { return cmp.Compare(a.reach.Start, b.reach.Start) })
	index.noteLatest()
	return index
}

// noteLatest fills in the entries' latest ends, and gives that of the whole stretch.
func (index reachIndex) noteLatest() timerange.Instant {
	if len(index) == 0 {
		return timerange.Min
	}
	middle := len(index) / 2
	root := &index[middle]
	root.latest = max(index[:middle].noteLatest(), root.reach.End, index[middle+1:].noteLatest())
	return root.latest
}

// overlapping gives, in order, the positions of the segments that reach into r.
func (index reachIndex) overlapping(r timerange.Range) []int {
	positions := index.appendOverlapping(nil, r)
	slices.Sort(positions)
	return positions
}

func (index reachIndex) appendOverlapping(positions []int, r timerange.Range) []int {
	middle := len(index) / 2
	if len(index) == 0 || index[0].reach.Start >= r.End || index[middle].latest <= r.Start {
		return positions
	}
	if index[middle].reach.Overlaps(r) {
		positions = append(positions, index[middle].position)
	}
	positions = index[:middle].appendOverlapping(positions, r)
	return index[middle+1:].appendOverlapping(positions, r)
}
