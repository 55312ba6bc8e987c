package sketches

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
)

const (
	// Pinot rounds the nominal entries up to a power of two, which must be at least 16.
	minNominalEntries = 9
	maxNominalEntries = 1 << 26
	// keepAll is the threshold of a sketch that has dropped no hash.
	keepAll = math.MaxInt64
)

// theta is a union of DataSketches theta sketches: every hash below a threshold.
type theta struct {
	nominal   int
	threshold uint64
	hashes    []uint64
	inputs    int  // the sketches merged so far that were not empty
	unsettled bool // hashes may be out of order, repeated or too many
}

// NewTheta returns an empty theta sketch, as in
// DISTINCTCOUNTTHETASKETCH(column, 'nominalEntries=n').
//
// A count below nominalEntries is exact, and so equals Pinot's. A larger one equals
// Pinot's if the rows lie in two or more segments, because a union keeps just the
// smallest hashes, in whatever order they come. For rows of one segment Pinot makes
// no union, and answers from up to twice as many hashes, picked by row order. That
// answer is reproduced only when that very sketch is the only one merged here.
func NewTheta(nominalEntries int) (Counter, error) {
	if nominalEntries < minNominalEntries || nominalEntries > maxNominalEntries {
		return nil, fmt.Errorf("theta sketch: nominalEntries is %d, want %d to %d",
			nominalEntries, minNominalEntries, maxNominalEntries)
	}
	return &theta{nominal: 1 << bits.Len(uint(nominalEntries-1)), threshold: keepAll}, nil
}

func (t *theta) Merge(serialized []byte) error {
	other, err := decodeTheta(serialized)
	if err != nil {
		return fmt.Errorf("read theta sketch: %w", err)
	}
	if other.threshold == keepAll && other.count == 0 {
		return nil
	}
	t.threshold = min(t.threshold, other.threshold)
	for hash := range other.all {
		if hash < t.threshold {
			t.hashes = append(t.hashes, hash)
		}
	}
	t.inputs++
	t.unsettled = true
	if len(t.hashes) > 2*t.nominal {
		t.settle()
	}
	return nil
}

// settle leaves the distinct hashes below the threshold, in order. Like Pinot, it
// trims them to the nominal number only once there is something to unite.
func (t *theta) settle() {
	if !t.unsettled {
		return
	}
	slices.Sort(t.hashes)
	below, _ := slices.BinarySearch(t.hashes, t.threshold)
	t.hashes = slices.Compact(t.hashes[:below])
	if t.inputs > 1 && len(t.hashes) > t.nominal {
		t.threshold = t.hashes[t.nominal]
		t.hashes = t.hashes[:t.nominal]
	}
	t.unsettled = false
}

func (t *theta) Bytes() []byte {
	t.settle()
	return encodeTheta(t.threshold, t.hashes)
}

func (t *theta) Count() int64 {
	t.settle()
	return round(float64(len(t.hashes)) * (keepAll / float64(t.threshold)))
}
