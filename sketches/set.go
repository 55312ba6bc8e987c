package sketches

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
)

// Set is an exact set of integers or texts. Its format is Decant's own, in four sections that
// each begin with a varint:
//
//	the length of the label, and the label
//	the length of a Roaring bitmap of the integers that fit 32 bits, and the bitmap
//	the number of other integers, and each one's distance from the one before, ascending
//	the number of texts, and each one's length and bytes, ascending
//
// Wide integers are not in a bitmap because they are mostly hashes or doubles. A Roaring bitmap
// would spend a container on each.
//
// Merging only collects what it is given. Repeats are dropped when the set is read, or has doubled.
// The zero Set is empty.
type Set struct {
	Label Label

	narrow  []*roaring.Bitmap
	wide    []int64
	texts   []string
	settled int // the length of wide and texts when they last had no repeat
	merged  int // bytes
}

// Label says what the members of a Set or of Counts stand for. Only equal labels can be
// merged, and an empty one gives way.
type Label string

// Adopt takes on the label of what is being added.
func (l *Label) Adopt(other Label) error {
	if *l != "" && other != "" && *l != other {
		return fmt.Errorf("values of %s cannot be merged with values of %s", *l, other)
	}
	if other != "" {
		*l = other
	}
	return nil
}

const (
	mostPendingBitmaps = 64
	leastPending       = 1 << 18
)

// AddInteger adds a member.
func (s *Set) AddInteger(n int64) {
	if n < math.MinInt32 || n > math.MaxInt32 {
		s.wide = append(s.wide, n)
		s.bound()
		return
	}
	if len(s.narrow) == 0 {
		s.narrow = append(s.narrow, roaring.New())
	}
	if s.narrow[0].CheckedAdd(uint32(n)) {
		s.merged += 2
	}
}

// AddText adds a member.
func (s *Set) AddText(text string) {
	s.texts = append(s.texts, text)
	s.merged += len(text)
	s.bound()
}

// AddBitmap adds the members of a Roaring bitmap in its portable format.
func (s *Set) AddBitmap(serialized []byte) error {
	bitmap := roaring.New()
	if err := bitmap.UnmarshalBinary(serialized); err != nil {
		return fmt.Errorf("read bitmap: %w", err)
	}
	if err := bitmap.Validate(); err != nil {
		return fmt.Errorf("read bitmap: %w", err)
	}
	s.narrow = append(s.narrow, bitmap)
	if len(s.narrow) > mostPendingBitmaps {
		s.bitmap()
	}
	return nil
}

// Merge adds a serialized Set.
func (s *Set) Merge(serialized []byte) error {
	r := &reader{rest: string(serialized)} // the one copy, which all the texts share
	label := s.Label
	clash := label.Adopt(Label(r.text()))
	bitmap := r.text()
	wide := s.wide
	var previous uint64
	for range r.count() {
		previous += r.number()
		wide = append(wide, int64(previous))
		if int64(previous) == int64(int32(previous)) {
			r.fail(errors.New("an integer that belongs in the bitmap is outside it"))
		}
	}
	count := r.count()
	texts := slices.Grow(s.texts, count)
	for range count {
		texts = append(texts, r.text())
	}
	err := errors.Join(r.end(), clash)
	if err == nil && bitmap != "" {
		err = s.AddBitmap([]byte(bitmap))
	}
	if err != nil {
		return fmt.Errorf("read set: %w", err)
	}
	s.Label = label
	s.wide = wide
	s.texts = texts
	s.merged += len(serialized)
	s.bound()
	return nil
}

// Footprint is about the most memory that the set has taken.
func (s *Set) Footprint() int {
	const textHeader, tableSlots = 16, 16
	return s.merged + 8*cap(s.wide) + (textHeader+tableSlots)*cap(s.texts)
}

// bound keeps repeats from piling up.
func (s *Set) bound() {
	if len(s.wide)+len(s.texts) > 2*s.settled+leastPending {
		s.settle()
	}
}

func (s *Set) settle() {
	if len(s.wide)+len(s.texts) == s.settled {
		return
	}
	slices.Sort(s.wide)
	s.wide = slices.Compact(s.wide)
	s.texts = withoutRepeats(s.texts)
	s.settled = len(s.wide) + len(s.texts)
}

var textSeed = maphash.MakeSeed()

// withoutRepeats works in place. Its table of positions has no pointer and never grows, which
// a map of the texts could not offer.
func withoutRepeats(texts []string) []string {
	slots := make([]int32, 2<<bits.Len(uint(len(texts)))) // each is 0, or a position in kept plus one
	mask := uint64(len(slots) - 1)
	kept := texts[:0]
	for _, text := range texts {
		slot := maphash.String(textSeed, text) & mask
		for slots[slot] != 0 && kept[slots[slot]-1] != text {
			slot = (slot + 1) & mask
		}
		if slots[slot] == 0 {
			kept = append(kept, text)
			slots[slot] = int32(len(kept))
		}
	}
	return kept
}

// bitmap unites the bitmaps that have been collected.
func (s *Set) bitmap() *roaring.Bitmap {
	if len(s.narrow) != 1 {
		s.narrow = []*roaring.Bitmap{roaring.FastOr(s.narrow...)}
	}
	return s.narrow[0]
}

// Count is the number of members.
func (s *Set) Count() int64 {
	s.settle()
	return int64(s.bitmap().GetCardinality()) + int64(s.settled)
}

// Integers gives those members, each once.
func (s *Set) Integers() iter.Seq[int64] {
	s.settle()
	return func(yield func(int64) bool) {
		for n := range roaring.Values(s.bitmap()) {
			if !yield(int64(int32(n))) {
				return
			}
		}
		slices.Values(s.wide)(yield)
	}
}

// Texts gives those members, each once.
func (s *Set) Texts() iter.Seq[string] {
	s.settle()
	return slices.Values(s.texts)
}

// Intersect makes the set of the members that are in both.
func (s *Set) Intersect(other *Set) *Set {
	for _, set := range []*Set{s, other} {
		set.settle()
		slices.Sort(set.texts)
	}
	return &Set{
		Label: s.Label, narrow: []*roaring.Bitmap{roaring.And(s.bitmap(), other.bitmap())},
		wide: filterBy(s.wide, other.wide, true), texts: filterBy(s.texts, other.texts, true),
	}
}

// Bytes serializes the set.
func (s *Set) Bytes() []byte {
	s.settle()
	var bitmap []byte
	if !s.bitmap().IsEmpty() {
		s.bitmap().RunOptimize()
		bitmap, _ = s.bitmap().ToBytes() // writing to memory cannot fail
	}
	b := appendText(nil, string(s.Label))
	b = appendText(b, string(bitmap))
	b = binary.AppendUvarint(b, uint64(len(s.wide)))
	var previous int64
	for _, n := range s.wide {
		b = binary.AppendUvarint(b, uint64(n-previous))
		previous = n
	}
	slices.Sort(s.texts)
	b = binary.AppendUvarint(b, uint64(len(s.texts)))
	for _, text := range s.texts {
		b = appendText(b, text)
	}
	return b
}
