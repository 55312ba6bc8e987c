package sketches

import (
	"bytes"
	"testing"
)

func FuzzHLL(f *testing.F)     { fuzzMerge(f, hllSketches, 4) }
func FuzzHLLPlus(f *testing.F) { fuzzMerge(f, hllPlusSketches, 4) }
func FuzzULL(f *testing.F)     { fuzzMerge(f, ullSketches, 4) }
func FuzzTheta(f *testing.F)   { fuzzMerge(f, thetaSketches, 16) }
func FuzzTDigest(f *testing.F) { fuzzMerge(f, tdigestSketches, minCompression) }
func FuzzKLL(f *testing.F)     { fuzzMerge(f, kllSketches, 8) }

// fuzzMerge checks that whatever a sketch accepts, it can estimate, write and read
// back. A small size makes short inputs reach the code that drops values.
func fuzzMerge(f *testing.F, kind family, size int) {
	for _, c := range kind.fixtures(f) {
		if first, last := c.Sketches[0], c.Sketches[len(c.Sketches)-1]; len(first) < 1000 {
			f.Add(first, last)
		}
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		sketch := kind.merged(t, size)
		for _, b := range [][]byte{first, second} {
			before := sketch.Bytes()
			if sketch.Merge(b) != nil && !bytes.Equal(sketch.Bytes(), before) {
				t.Fatal("a refused merge changed the sketch")
			}
		}
		estimate(sketch)
		written := sketch.Bytes()
		if again := kind.merged(t, size, written).Bytes(); len(again) != len(written) {
			t.Fatalf("%x was read back as %x", written, again)
		}
	})
}

func estimate(sketch Sketch) {
	switch s := sketch.(type) {
	case Counter:
		s.Count()
	case Digest:
		s.Quantile(0.5)
	}
}
