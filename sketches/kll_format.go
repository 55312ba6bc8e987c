package sketches

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
)

// A compact KLL sketch is little-endian. It starts with bytes for the preamble's
// length in int32s, the version, family 15 and flags, then uint16 k, the byte 8 and
// one unused. An empty sketch ends there, and one of a single value adds a float64.
// Any other goes on:
//
//	uint64 n, uint16 least k, a byte for the number of levels, one unused
//	for each level, the uint32 index at which it starts
//	float64 minimum and maximum
//	float64 items, lowest level first; each level but the lowest is sorted
//
// The indexes are into an array of kllCapacity items, with its free room in front.
const (
	kllFamily        = 15
	kllShortInts     = 2
	kllFullInts      = 5
	kllShortSize     = 4 * kllShortInts
	kllFullSize      = 4 * kllFullInts
	kllVersion       = 1
	kllSingleVersion = 2

	kllEmpty        = 1 << 0
	kllLowestSorted = 1 << 1
	kllSingle       = 1 << 2

	// maxHeight is enough levels for maxDigestWeight.
	maxHeight = 53
)

// kllImage is a checked sketch that points into its serialized form.
type kllImage struct {
	leastK   int
	n        uint64
	min, max float64
	height   int
	levels   [maxHeight][]byte
}

func (s *kllImage) decode(b []byte) error {
	if len(b) < kllShortSize {
		return errTruncated
	}
	ints := b[0]
	version := b[1]
	empty := b[3]&kllEmpty != 0
	k := int(binary.LittleEndian.Uint16(b[4:]))
	switch {
	case b[2] != kllFamily || b[6] != minLevelCapacity || k < minK:
		return errors.New("unknown format")
	case ints == kllShortInts && version == kllVersion && empty && len(b) == kllShortSize:
		return nil
	case ints == kllShortInts && version == kllSingleVersion && !empty && len(b) == kllShortSize+longSize:
		value := littleEndianFloat(b[kllShortSize:])
		s.n = 1
		s.min = value
		s.max = value
		s.height = 1
		s.levels[0] = b[kllShortSize:]
	case ints == kllFullInts && version == kllVersion && !empty:
		if err := s.decodeLevels(b, k); err != nil {
			return err
		}
	default:
		return errors.New("it is not a compact sketch of doubles")
	}
	return s.check()
}

func (s *kllImage) decodeLevels(b []byte, k int) error {
	if len(b) < kllFullSize {
		return errTruncated
	}
	s.n = binary.LittleEndian.Uint64(b[8:])
	s.leastK = int(binary.LittleEndian.Uint16(b[16:]))
	s.height = int(b[18])
	if s.height < 1 || s.height > maxHeight || s.leastK < minK {
		return fmt.Errorf("it declares %d levels and a least k of %d", s.height, s.leastK)
	}
	starts := b[kllFullSize:]
	if len(starts) < 4*s.height+2*longSize {
		return errTruncated
	}
	values := starts[4*s.height:]
	s.min = littleEndianFloat(values)
	s.max = littleEndianFloat(values[longSize:])
	items := values[2*longSize:]
	end := int64(kllCapacity(k, s.height))
	for level := s.height - 1; level >= 0; level-- {
		start := int64(binary.LittleEndian.Uint32(starts[4*level:]))
		cut := int64(len(items)) - (end-start)*longSize
		if start > end || cut < 0 || level == 0 && cut > 0 {
			return errors.New("its levels do not fit its length")
		}
		s.levels[level] = items[cut:]
		items = items[:cut]
		end = start
	}
	return nil
}

func (s *kllImage) check() error {
	if s.n > maxDigestWeight {
		return errTooHeavy
	}
	weight := 0.0
	for level, items := range s.levels[:s.height] {
		weight += math.Ldexp(float64(len(items)/longSize), level)
		for ; len(items) > 0; items = items[longSize:] {
			item := littleEndianFloat(items)
			if !(s.min <= item && item <= s.max) {
				return errors.New("an item is not between its minimum and maximum")
			}
		}
	}
	if weight != float64(s.n) {
		return fmt.Errorf("it declares %d values, but its items stand for %.0f", s.n, weight)
	}
	return nil
}

func (s *kll) Bytes() []byte {
	switch s.n {
	case 0:
		return s.appendPreamble(nil, kllShortInts, kllVersion, kllEmpty)
	case 1:
		b := s.appendPreamble(nil, kllShortInts, kllSingleVersion, kllSingle)
		return appendFloats(b, binary.LittleEndian, s.levels[0][0])
	}
	b := make([]byte, 0, kllFullSize+4*len(s.levels)+(2+s.retained())*longSize)
	b = s.appendPreamble(b, kllFullInts, kllVersion, kllLowestSorted)
	b = binary.LittleEndian.AppendUint64(b, s.n)
	b = binary.LittleEndian.AppendUint16(b, uint16(s.leastK))
	b = append(b, byte(len(s.levels)), 0)
	start := kllCapacity(s.k, len(s.levels)) - s.retained()
	for _, items := range s.levels {
		b = binary.LittleEndian.AppendUint32(b, uint32(start))
		start += len(items)
	}
	b = appendFloats(b, binary.LittleEndian, s.min, s.max)
	for _, items := range s.levels {
		slices.Sort(items)
		b = appendFloats(b, binary.LittleEndian, items...)
	}
	return b
}

func (s *kll) appendPreamble(b []byte, ints, version, flags byte) []byte {
	b = append(b, ints, version, kllFamily, flags)
	b = binary.LittleEndian.AppendUint16(b, uint16(s.k))
	return append(b, minLevelCapacity, 0)
}

func littleEndianFloat(b []byte) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(b)) }
