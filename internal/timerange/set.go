package timerange

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"strings"
)

// Set is ranges in order, none empty and no two touching. Make one with NewSet.
type Set []Range

// NewSet is the union of ranges.
func NewSet(ranges ...Range) Set {
	sorted := slices.DeleteFunc(slices.Clone(ranges), Range.Empty)
	slices.SortFunc(sorted, func(a, b Range) int { return cmp.Compare(a.Start, b.Start) })
	var set Set
	for _, r := range sorted {
		set = set.Append(r)
	}
	return set
}

// Union is the instants in s or other.
func (s Set) Union(other Set) Set { return NewSet(slices.Concat(s, other)...) }

// Intersect is the instants in both s and other.
func (s Set) Intersect(other Set) Set {
	var both Set
	for _, r := range other {
		both = slices.AppendSeq(both, s.Inside(r))
	}
	return both
}

// Within is the part of s that lies in r.
func (s Set) Within(r Range) Set { return slices.Collect(s.Inside(r)) }

// Inside yields the ranges of Within, with no allocation.
func (s Set) Inside(r Range) iter.Seq[Range] {
	return func(yield func(Range) bool) {
		first := sort.Search(len(s), func(i int) bool { return s[i].End > r.Start })
		for _, candidate := range s[first:] {
			if !candidate.Overlaps(r) || !yield(candidate.Intersect(r)) {
				return
			}
		}
	}
}

// Has reports whether t is in s.
func (s Set) Has(t Instant) bool {
	for range s.Inside(Range{t, t + 1}) {
		return true
	}
	return false
}

// Append adds a range that starts no earlier than any in s, and may reuse s.
func (s Set) Append(r Range) Set {
	if last := len(s) - 1; last >= 0 && r.Start <= s[last].End {
		s[last].End = max(s[last].End, r.End)
		return s
	}
	return append(s, r)
}

// Complement is the instants outside s.
func (s Set) Complement() Set {
	gaps := make([]Range, 0, len(s)+1)
	start := Min
	for _, r := range s {
		gaps = append(gaps, Range{start, r.Start})
		start = r.End
	}
	return NewSet(append(gaps, Range{start, Max})...)
}

// Minus is the instants of s outside other.
func (s Set) Minus(other Set) Set { return s.Intersect(other.Complement()) }

// Hull is the smallest range that holds s.
func (s Set) Hull() Range {
	if len(s) == 0 {
		return Range{}
	}
	return Range{s[0].Start, s[len(s)-1].End}
}

// Length is the size of s in milliseconds.
func (s Set) Length() float64 {
	var length float64
	for _, r := range s {
		length += r.Length()
	}
	return length
}

func (s Set) String() string {
	texts := make([]string, len(s))
	for i, r := range s {
		texts[i] = r.String()
	}
	return strings.Join(texts, " ")
}
