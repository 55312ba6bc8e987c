package sketches

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
)

const (
	minLevelCapacity = 8
	minK             = minLevelCapacity
	maxK             = math.MaxUint16
)

// kll is the quantile sketch of Karnin, Lang and Liberty, with the level sizes of
// DataSketches' KllDoublesSketch.
type kll struct {
	k        int
	leastK   int // the smallest k at which values were dropped, which sets the error
	n        uint64
	min, max float64
	levels   [][]float64 // an item of level i stands for 2^i values; in no order
}

// NewKLL returns an empty KLL sketch, as in PERCENTILEKLL(column, percent, k). For
// up to k values its quantiles equal Pinot's. For more, Pinot's own vary from run
// to run, and the two agree within the sketch's error.
func NewKLL(k int) (Digest, error) {
	if k < minK || k > maxK {
		return nil, fmt.Errorf("KLL sketch: k is %d, want %d to %d", k, minK, maxK)
	}
	return &kll{k: k, leastK: k, min: math.Inf(1), max: math.Inf(-1)}, nil
}

func (s *kll) Merge(serialized []byte) error {
	var other kllImage
	if err := other.decode(serialized); err != nil {
		return fmt.Errorf("read KLL sketch: %w", err)
	}
	if other.n == 0 {
		return nil
	}
	if s.n+other.n > maxDigestWeight {
		return fmt.Errorf("merge KLL sketch: %w", errTooHeavy)
	}
	s.n += other.n
	s.min = min(s.min, other.min)
	s.max = max(s.max, other.max)
	if other.height > 1 {
		s.leastK = min(s.leastK, other.leastK)
	}
	for level, items := range other.levels[:other.height] {
		for ; len(items) > 0; items = items[longSize:] {
			s.add(level, littleEndianFloat(items))
		}
	}
	for s.retained() > kllCapacity(s.k, len(s.levels)) {
		s.halve(s.lowestFullLevel())
	}
	return nil
}

func (s *kll) add(level int, item float64) {
	for len(s.levels) <= level {
		s.levels = append(s.levels, nil)
	}
	s.levels[level] = append(s.levels[level], item)
}

func (s *kll) retained() (items int) {
	for _, level := range s.levels {
		items += len(level)
	}
	return items
}

// lowestFullLevel needs a sketch that is over its capacity, so that there is one.
func (s *kll) lowestFullLevel() int {
	level := 0
	for len(s.levels[level]) < levelCapacity(s.k, len(s.levels)-1-level) {
		level++
	}
	return level
}

// halve moves every other item of a level up, where it counts double, and drops
// the rest. An odd one out stays behind.
func (s *kll) halve(level int) {
	items := s.levels[level]
	slices.Sort(items)
	odd := len(items) % 2
	for i := odd + coin(s.n, items[len(items)/2]); i < len(items); i += 2 {
		s.add(level+1, items[i])
	}
	s.levels[level] = items[:odd]
}

// coin is 0 or 1, evenly, so that the errors of halvings cancel. It is a hash and
// not a random number so that the same merges always give the same answer.
func coin(n uint64, item float64) int {
	const golden = 0x9E3779B97F4A7C15
	high, low := bits.Mul64(n*golden^math.Float64bits(item), golden)
	return bits.OnesCount64(high^low) & 1
}

// kllCapacity is the number of items that a sketch of that many levels may hold.
// The format depends on its exact value.
func kllCapacity(k, height int) (items int) {
	for depth := range height {
		items += levelCapacity(k, depth)
	}
	return items
}

// levelCapacity is k × (2/3)^depth, rounded, for a level that far below the top.
func levelCapacity(k, depth int) int {
	numerator := uint64(k)
	denominator := uint64(1)
	for ; depth > 0 && numerator > minLevelCapacity*denominator; depth-- {
		numerator *= 2
		denominator *= 3
	}
	return max(minLevelCapacity, int((2*numerator+denominator)/(2*denominator)))
}

// Quantile returns the least item with at least that share of the values at or
// below it. The first and the last rank are known exactly.
func (s *kll) Quantile(q float64) float64 {
	rank := s.rank(q)
	switch {
	case s.n == 0:
		return math.NaN()
	case rank <= 1:
		return s.min
	case rank >= float64(s.n):
		return s.max
	}
	for _, item := range s.sorted() {
		rank -= item.weight
		if rank <= 0 {
			return item.mean
		}
	}
	return s.max
}

// rank counts from 1. Like Pinot it first rounds to seven places, unless n is
// large, so that 0.07 of 100 is the 7th value and not the 8th.
func (s *kll) rank(q float64) float64 {
	const places = 1e7
	rank := q * float64(s.n)
	if s.n <= places {
		rank = math.Round(rank*places) / places
	}
	return math.Ceil(rank)
}

func (s *kll) sorted() []centroid {
	all := make([]centroid, 0, s.retained())
	for level, items := range s.levels {
		for _, item := range items {
			all = append(all, centroid{mean: item, weight: math.Ldexp(1, level)})
		}
	}
	sortCentroids(all)
	return all
}
