package sketches

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// Pinot merges in a buffer of five times the compression, which must be able to
// hold a full digest and must have an int32 for its length.
const (
	minCompression = 4
	maxCompression = math.MaxInt32 / 5
)

// centroid stands for weight values around mean.
type centroid struct{ mean, weight float64 }

func sortCentroids(centroids []centroid) {
	slices.SortFunc(centroids, func(a, b centroid) int { return cmp.Compare(a.mean, b.mean) })
}

// tdigest is Dunning's merging t-digest, with the size rule and the interpolation
// of version 3.2 of his library, which Pinot uses.
type tdigest struct {
	compression int
	min, max    float64
	weight      float64
	centroids   []centroid
	unsettled   bool // centroids of several digests lie one run after another
}

// NewTDigest returns an empty t-digest, as in PERCENTILETDIGEST(column, percent,
// compression). After one merge it gives the quantiles that Pinot reads from that
// digest; after more, it agrees with Pinot within the digest's error.
//
// A digest of infinite values cannot be merged: averaging them yields NaN.
func NewTDigest(compression int) (Digest, error) {
	if compression < minCompression || compression > maxCompression {
		return nil, fmt.Errorf("t-digest: compression is %d, want %d to %d", compression, minCompression, maxCompression)
	}
	return &tdigest{compression: compression, min: math.Inf(1), max: math.Inf(-1)}, nil
}

func (t *tdigest) Merge(serialized []byte) error {
	other, err := decodeTDigest(serialized)
	if err != nil {
		return fmt.Errorf("read t-digest: %w", err)
	}
	if other.weight == 0 {
		return nil
	}
	if t.weight+other.weight > maxDigestWeight {
		return fmt.Errorf("merge t-digest: %w", errTooHeavy)
	}
	for c := range other.all {
		t.centroids = append(t.centroids, c)
	}
	t.unsettled = t.weight > 0 || len(t.centroids) > t.capacity()
	t.weight += other.weight
	t.min = min(t.min, other.min)
	t.max = max(t.max, other.max)
	// Each compression loses a little, so let a few digests gather first.
	if len(t.centroids) > 4*t.capacity() {
		t.settle()
	}
	return nil
}

// capacity is the most centroids that Pinot has room for when it reads a digest.
func (t *tdigest) capacity() int { return 2*t.compression + 10 }

func (t *tdigest) settle() {
	if !t.unsettled {
		return
	}
	sortCentroids(t.centroids)
	compression := float64(t.compression)
	t.compress(compression)
	// The size rule alone does not bound the count when weights are very uneven.
	for len(t.centroids) > t.capacity() {
		compression /= 2
		t.compress(compression)
	}
	t.unsettled = false
}

// compress joins sorted neighbours while the result's share of the weight is at
// most π/compression × √(q(1-q)), for the rank q at either end of it.
func (t *tdigest) compress(compression float64) {
	kept := t.centroids[:1]
	before := 0.0
	for _, next := range t.centroids[1:] {
		last := &kept[len(kept)-1]
		joined := last.weight + next.weight
		from := before / t.weight
		to := (before + joined) / t.weight
		size := joined / t.weight * compression / math.Pi
		if size*size <= min(from*(1-from), to*(1-to)) {
			*last = centroid{weightedMean(last.mean, last.weight, next.mean, next.weight), joined}
		} else {
			before += last.weight
			kept = append(kept, next)
		}
	}
	t.centroids = kept
}

// Quantile places each centroid at the middle of its weight and interpolates
// between them. Past the middle of the last one, Pinot answers the maximum.
func (t *tdigest) Quantile(q float64) float64 {
	if t.weight == 0 {
		return math.NaN()
	}
	t.settle()
	rank := q * t.weight
	left := t.min
	leftRank := 0.0
	before := 0.0
	for _, c := range t.centroids {
		middle := before + c.weight/2
		if rank < middle {
			return weightedMean(left, middle-rank, c.mean, rank-leftRank)
		}
		left = c.mean
		leftRank = middle
		before += c.weight
	}
	return t.max
}

// weightedMean stays between a and b despite rounding and overflow.
func weightedMean(a, weightA, b, weightB float64) float64 {
	// The conversions forbid a fused multiply-add, which rounds unlike Java.
	mean := (float64(a*weightA) + float64(b*weightB)) / (weightA + weightB)
	if !isFinite(mean) {
		share := weightB / (weightA + weightB)
		mean = a*(1-share) + b*share
	}
	return min(max(mean, min(a, b)), max(a, b))
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }
