package sketches

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// family lets one test run on every kind of sketch.
type family struct {
	name      string // also the start of its fixtures' file names
	make      func(size int) (Sketch, error)
	usualSize int
	badSizes  []int
}

var (
	hllSketches     = family{"hll", func(n int) (Sketch, error) { return NewHLL(n) }, 8, []int{0, 31}}
	hllPlusSketches = family{"hllplus", func(n int) (Sketch, error) { return NewHLLPlus(n, 0) }, 14, []int{3, 31}}
	thetaSketches   = family{"theta", func(n int) (Sketch, error) { return NewTheta(n) }, 4096, []int{8, 1<<26 + 1}}
	tdigestSketches = family{"tdigest", func(n int) (Sketch, error) { return NewTDigest(n) }, 100, []int{0, 3}}
	kllSketches     = family{"kll", func(n int) (Sketch, error) { return NewKLL(n) }, 200, []int{7, 65536}}
	ullSketches     = family{"ull", func(n int) (Sketch, error) { return NewULL(n) }, 12, []int{2, 27}}

	families = []family{ullSketches, hllSketches, hllPlusSketches, thetaSketches, tdigestSketches, kllSketches}
)

// fixture is what a real Pinot answered; testdata/README.md explains the fields.
type fixture struct {
	Name     string
	Size     int
	Sketches [][]byte
	Whole    []byte
	Count    int64
	Percents []float64
	Low      []float64
	High     []float64
}

func (f family) fixtures(t testing.TB) []fixture {
	t.Helper()
	paths, _ := filepath.Glob("testdata/" + f.name + "-*.json")
	if len(paths) == 0 {
		t.Fatalf("no fixtures for %s", f.name)
	}
	var all []fixture
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		var file struct {
			Pinot string
			Cases []fixture
		}
		if err := json.Unmarshal(text, &file); err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		for _, c := range file.Cases {
			c.Name = fmt.Sprintf("%s/%s/size %d/%s", f.name, file.Pinot, c.Size, c.Name)
			all = append(all, c)
		}
	}
	return all
}

func (f family) merged(t testing.TB, size int, serialized ...[]byte) Sketch {
	t.Helper()
	sketch, err := f.make(size)
	if err != nil {
		t.Fatal(err)
	}
	for _, b := range serialized {
		if err := sketch.Merge(b); err != nil {
			t.Fatal(err)
		}
	}
	return sketch
}

func eachFixture(t *testing.T, test func(*testing.T, family, fixture)) {
	for _, f := range families {
		for _, c := range f.fixtures(t) {
			t.Run(c.Name, func(t *testing.T) { test(t, f, c) })
		}
	}
}

func (c fixture) checkAnswer(t *testing.T, sketch Sketch) {
	t.Helper()
	switch s := sketch.(type) {
	case Counter:
		if got := s.Count(); got != c.Count {
			t.Errorf("Count() = %d, Pinot says %d", got, c.Count)
		}
	case Digest:
		if got := s.Quantile(0.5); len(c.Percents) == 0 && !math.IsNaN(got) {
			t.Errorf("the median of nothing is %v, want NaN", got)
		}
		for i, percent := range c.Percents {
			got, slack := s.Quantile(percent/100), 1e-14*math.Abs(c.High[i])
			if !(c.Low[i]-slack <= got && got <= c.High[i]+slack) {
				t.Errorf("percentile %v = %v, Pinot says %v to %v", percent, got, c.Low[i], c.High[i])
			}
		}
	}
}

func TestAnswersAsPinot(t *testing.T) {
	eachFixture(t, func(t *testing.T, f family, c fixture) {
		c.checkAnswer(t, f.merged(t, c.Size, c.Sketches...))
		slices.Reverse(c.Sketches)
		c.checkAnswer(t, f.merged(t, c.Size, c.Sketches...))
	})
}

// A view stores some sketches merged, and a query later adds the others.
func TestAnswersAsPinotAfterStoring(t *testing.T) {
	eachFixture(t, func(t *testing.T, f family, c fixture) {
		for stored := range len(c.Sketches) + 1 {
			view := f.merged(t, c.Size, c.Sketches[:stored]...).Bytes()
			c.checkAnswer(t, f.merged(t, c.Size, append(slices.Clone(c.Sketches[stored:]), view)...))
		}
	})
}

func TestWritesPinotsBytes(t *testing.T) {
	eachFixture(t, func(t *testing.T, f family, c fixture) {
		if got := f.merged(t, c.Size, c.Sketches...).Bytes(); c.Whole != nil && !bytes.Equal(got, c.Whole) {
			t.Errorf("Bytes() = %x, Pinot wrote %x", got, c.Whole)
		}
	})
}

func TestMergeSharesNoBytesWithItsInput(t *testing.T) {
	eachFixture(t, func(t *testing.T, f family, c fixture) {
		sketch := f.merged(t, c.Size, c.Sketches...)
		for _, b := range c.Sketches {
			clear(b)
		}
		c.checkAnswer(t, sketch)
	})
}

func TestWrongLengthIsRefusedAndChangesNothing(t *testing.T) {
	eachFixture(t, func(t *testing.T, f family, c fixture) {
		sketch, whole := f.merged(t, c.Size, c.Sketches...), c.Sketches[0]
		for length := range whole {
			if sketch.Merge(whole[:length]) == nil {
				t.Fatalf("merged the first %d of %d bytes", length, len(whole))
			}
		}
		if sketch.Merge(slices.Concat(whole, make([]byte, 8))) == nil {
			t.Fatal("merged a sketch with bytes after its end")
		}
		c.checkAnswer(t, sketch)
	})
}

func TestOtherFamiliesAreRefused(t *testing.T) {
	eachFixture(t, func(t *testing.T, f family, c fixture) {
		for _, other := range families {
			if other.name != f.name && other.merged(t, other.usualSize).Merge(c.Sketches[0]) == nil {
				t.Errorf("%s merged it", other.name)
			}
		}
	})
}

func TestBadSizesAreRefused(t *testing.T) {
	for _, f := range families {
		for _, size := range f.badSizes {
			if _, err := f.make(size); err == nil {
				t.Errorf("%s accepts the size %d", f.name, size)
			}
		}
	}
	if _, err := NewHLLPlus(14, 25); err == nil {
		t.Error("HLL++ accepts a sparse precision")
	}
}

func TestInfiniteValuesAreRefusedByTDigest(t *testing.T) {
	// PERCENTILERAWTDIGEST of the one value -Infinity, which is what a null DOUBLE reads as.
	serialized, _ := hex.DecodeString("00000001fff0000000000000fff00000000000004059000000000000" +
		"000000013ff0000000000000fff0000000000000")
	if tdigestSketches.merged(t, 100).Merge(serialized) == nil {
		t.Error("merged it")
	}
}

func TestACompactTDigestIsRead(t *testing.T) {
	// What Pinot's t-digest library writes with asSmallBytes for 0.1, 0.4, 0.9 and so on up to 8.1,
	// and the quantiles that it reads back from that.
	compact, _ := hex.DecodeString("000000023fb999999999999a402033333333333342c8000000d201f40009" +
		"3f8000003dcccccd3f8000003ecccccd3f8000003f6666663f8000003fcccccd3f80000040200000" +
		"3f800000406666663f800000409ccccd3f80000040cccccd3f8000004101999a")
	digest := tdigestSketches.merged(t, 100, compact).(Digest)
	for quantile, want := range map[float64]float64{0.25: 0.7749999836087227, 0.5: 2.5, 0.75: 5.275000095367432} {
		if got := digest.Quantile(quantile); math.Abs(got-want) > 1e-12 {
			t.Errorf("quantile %v = %v, the library says %v", quantile, got, want)
		}
	}
	for length := range len(compact) {
		if tdigestSketches.merged(t, 100).Merge(compact[:length]) == nil {
			t.Errorf("its first %d bytes were taken for a digest", length)
		}
	}
}
