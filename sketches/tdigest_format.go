package sketches

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
)

// A t-digest is big-endian:
//
//	int32 1, float64 minimum, maximum and compression, int32 number of centroids
//	float64 weight and mean of each centroid, by ascending mean
//
// An empty one has the minimum +Inf and the maximum -Inf. Pinot may also write a compact form:
//
//	int32 2, float64 minimum and maximum, float32 compression, int16 two capacities and number of centroids
//	float32 weight and mean of each centroid
const (
	tdigestEncoding   = 1
	tdigestHeaderSize = 32
	centroidSize      = 16

	compactEncoding     = 2
	compactHeaderSize   = 30
	compactCentroidSize = 8
)

// tdigestImage is a checked digest that points into its serialized form.
type tdigestImage struct {
	min, max  float64
	weight    float64
	centroids []byte
	compact   bool
}

func (t tdigestImage) all(yield func(centroid) bool) {
	for b := range slices.Chunk(t.centroids, t.centroidSize()) {
		if !yield(t.readCentroid(b)) {
			return
		}
	}
}

func (t tdigestImage) centroidSize() int {
	if t.compact {
		return compactCentroidSize
	}
	return centroidSize
}

func (t tdigestImage) readCentroid(b []byte) centroid {
	if !t.compact {
		return centroid{weight: bigEndianFloat(b), mean: bigEndianFloat(b[8:])}
	}
	weight := float64(math.Float32frombits(binary.BigEndian.Uint32(b)))
	mean := float64(math.Float32frombits(binary.BigEndian.Uint32(b[4:])))
	if isFinite(mean) {
		mean = min(max(mean, t.min), t.max) // which rounding may have taken it past
	}
	return centroid{weight: weight, mean: mean}
}

func decodeTDigest(b []byte) (tdigestImage, error) {
	if len(b) < compactHeaderSize {
		return tdigestImage{}, errTruncated
	}
	image := tdigestImage{min: bigEndianFloat(b[4:]), max: bigEndianFloat(b[12:])}
	var count uint64
	encoding := binary.BigEndian.Uint32(b)
	switch {
	case encoding == compactEncoding:
		image.compact = true
		image.centroids = b[compactHeaderSize:]
		count = uint64(binary.BigEndian.Uint16(b[28:]))
	case encoding != tdigestEncoding:
		return tdigestImage{}, errors.New("unknown format")
	case len(b) < tdigestHeaderSize:
		return tdigestImage{}, errTruncated
	default:
		image.centroids = b[tdigestHeaderSize:]
		count = uint64(binary.BigEndian.Uint32(b[28:]))
	}
	if uint64(len(image.centroids)) != count*uint64(image.centroidSize()) {
		return tdigestImage{}, fmt.Errorf("%d centroids are declared, but %d bytes follow", count, len(image.centroids))
	}
	for c := range image.all {
		if !isFinite(c.mean) || !isFinite(image.min) || !isFinite(image.max) {
			return tdigestImage{}, errors.New("it holds a value that is not finite")
		}
		if c.weight < 1 || c.weight != math.Trunc(c.weight) {
			return tdigestImage{}, fmt.Errorf("a centroid has the weight %v", c.weight)
		}
		image.weight += c.weight
	}
	return image, nil
}

func (t *tdigest) Bytes() []byte {
	t.settle()
	b := make([]byte, 0, tdigestHeaderSize+len(t.centroids)*centroidSize)
	b = binary.BigEndian.AppendUint32(b, tdigestEncoding)
	b = appendFloats(b, binary.BigEndian, t.min, t.max, float64(t.compression))
	b = binary.BigEndian.AppendUint32(b, uint32(len(t.centroids)))
	for _, c := range t.centroids {
		b = appendFloats(b, binary.BigEndian, c.weight, c.mean)
	}
	return b
}

func bigEndianFloat(b []byte) float64 { return math.Float64frombits(binary.BigEndian.Uint64(b)) }
