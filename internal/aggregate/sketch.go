package aggregate

import (
	"cmp"
	"encoding/hex"

	"decant/internal/pinot"
	"decant/sketches"
)

// sketch is the Accumulator of every kind of sketch.
type sketch struct {
	sketches.Sketch
	decode decoding
	// sized makes an empty sketch of any size, if only sketches of one size can be merged.
	sized func(size int) (sketches.Counter, error)
	flaw  error
}

func (s *sketch) Add(cells []pinot.Value) error {
	if cells[0].IsNull() {
		return nil
	}
	serialized, err := s.decode(cells[0].Text())
	if err != nil {
		return err
	}
	return s.Merge(serialized)
}

// Merge leaves the state spoiled by a sketch that it cannot take in.
func (s *sketch) Merge(serialized []byte) error {
	err := s.Sketch.Merge(serialized)
	if err != nil && !s.mergeOtherSize(serialized) {
		s.flaw = err
	}
	return nil
}

// mergeOtherSize follows Pinot, which keeps the size of the sketches that a column holds,
// whatever size the call names. Of two sizes, that of an empty sketch gives way.
func (s *sketch) mergeOtherSize(serialized []byte) (merged bool) {
	if s.sized == nil {
		return false
	}
	for size := 1; size <= largestHLL; size++ {
		other, err := s.sized(size)
		if err != nil || other.Merge(serialized) != nil {
			continue
		}
		if s.Sketch.(sketches.Counter).Count() == 0 {
			s.Sketch = other
			return true
		}
		return other.Count() == 0
	}
	return false
}

func (s *sketch) mergeInto(other Accumulator) error {
	target := other.(*sketch)
	target.flaw = cmp.Or(target.flaw, s.flaw)
	return target.Merge(s.Bytes())
}

func (s *sketch) spoiled() error { return s.flaw }

func (s *sketch) Cells() []pinot.Value {
	return []pinot.Value{pinot.Text(hex.EncodeToString(s.Bytes()))}
}
