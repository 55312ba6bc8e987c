package sketches

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// A t-digest is big-endian:
//
//	int32 1, float64 minimum, maximum and compression, int32 number of centroids
//	float64 weight and mean of each centroid, by ascending mean
//
// An empty one has the minimum +Inf and the maximum -Inf.
const (
	tdigestEncoding   = 1
	tdigestHeaderSize = 32
	centroidSize      = 16
)

// tdigestImage is a checked digest that points into its serialized form.
type tdigestImage struct {
	min, max  float64
	weight    float64
	centroids []byte
}

func (t tdigestImage) all(yield func(centroid) bool) {
	for b := t.centroids; len(b) > 0; b = b[centroidSize:] {
		if !yield(centroid{weight: bigEndianFloat(b), mean: bigEndianFloat(b[8:])}) {
			return
		}
	}
}

func decodeTDigest(b []byte) (tdigestImage, error) {
	if len(b) < tdigestHeaderSize {
		return tdigestImage{}, errTruncated
	}
	if binary.BigEndian.Uint32(b) != tdigestEncoding {
		return tdigestImage{}, errors.New("unknown format")
	}
	image := tdigestImage{min: bigEndianFloat(b[4:]), max: bigEndianFloat(b[12:]), centroids: b[tdigestHeaderSize:]}
	if count := binary.BigEndian.Uint32(b[28:]); uint64(len(image.centroids)) != uint64(count)*centroidSize {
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
