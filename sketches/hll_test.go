package sketches

import "testing"

func TestHLLSize(t *testing.T) {
	for _, c := range hllSketches.fixtures(t) {
		if got, err := HLLSize(c.Sketches[0]); got != c.Size || err != nil {
			t.Errorf("%s: HLLSize() = %d, %v", c.Name, got, err)
		}
	}
	if _, err := HLLSize(nil); err == nil {
		t.Error("no bytes have a size")
	}
}

func TestHLLOfAnotherSizeIsRefused(t *testing.T) {
	for _, f := range []family{hllSketches, hllPlusSketches} {
		for _, c := range f.fixtures(t) {
			if f.merged(t, c.Size+1).Merge(c.Sketches[0]) == nil {
				t.Errorf("%s: merged into size %d", c.Name, c.Size+1)
			}
		}
	}
}

// Every pair of values in every position, between neighbours that tempt a borrow.
func TestMaxRegisters(t *testing.T) {
	const full = 0x3FFFFFFF_3FFFFFFF
	for position := range 2 * registersPerWord {
		shift := position/registersPerWord*32 + position%registersPerWord*registerBits
		others := uint64(full) &^ (registerMax << shift)
		for pair := range uint64(1 << (2 * registerBits)) {
			a, b := pair>>registerBits, pair&registerMax
			want := max(a, b)<<shift | others
			if got := maxRegisters(a<<shift, b<<shift|others); got != want {
				t.Fatalf("register %d, values %d and %d: got %x, want %x", position, a, b, got, want)
			}
		}
	}
}

func TestHLLMergeDoesNotAllocate(t *testing.T) {
	for _, f := range []family{hllSketches, hllPlusSketches} {
		c := f.fixtures(t)[0]
		sketch := f.merged(t, c.Size, c.Sketches...)
		if n := testing.AllocsPerRun(10, func() { _ = sketch.Merge(c.Sketches[0]) }); n > 0 {
			t.Errorf("%s: a merge allocates %v times", f.name, n)
		}
	}
}
