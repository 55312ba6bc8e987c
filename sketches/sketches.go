// Package sketches reads, merges, writes and estimates the sketches that Pinot's
// RAW aggregation functions return, in the byte formats that Pinot reads back
// from a BYTES column. Set and Counts are exact, and have formats of Decant's own.
//
// Nothing here adds a value to a sketch: Pinot builds every one from rows. Theta
// and KLL are read here and not by datasketches-go, whose v0.2.0 trusts the sizes
// in KLL bytes, ignores a KLL's minimum and maximum in quantiles, and allocates a
// table for every empty theta union.
package sketches

import (
	"encoding/binary"
	"errors"
	"math"
)

// Sketch is a mergeable summary. It is not safe for concurrent use.
type Sketch interface {
	// Merge adds a serialized sketch of the same family and keeps no reference to
	// it. Damaged bytes, or a size that cannot be merged faithfully, are an error
	// and leave the sketch as it was.
	Merge(serialized []byte) error
	// Bytes serializes the sketch, also when it is empty.
	Bytes() []byte
}

// Counter is a Sketch of distinct values.
type Counter interface {
	Sketch
	// Count is the estimate, rounded as Pinot rounds it.
	Count() int64
}

// Digest is a Sketch of a distribution.
type Digest interface {
	Sketch
	// Quantile estimates the value at rank q, from 0 to 1. It is NaN when empty.
	Quantile(q float64) float64
}

// maxDigestWeight limits the values that a Digest stands for to what a float64
// counts exactly.
const maxDigestWeight = 1<<53 - 1

var (
	errTruncated = errors.New("the bytes end too early")
	errTooHeavy  = errors.New("it stands for too many values")
)

// round is Java's Math.round for an estimate, which saturates.
func round(estimate float64) int64 {
	if estimate >= math.MaxInt64 {
		return math.MaxInt64
	}
	return int64(math.Round(estimate))
}

func appendFloats(b []byte, order binary.AppendByteOrder, values ...float64) []byte {
	for _, value := range values {
		b = order.AppendUint64(b, math.Float64bits(value))
	}
	return b
}
