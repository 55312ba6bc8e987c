package sketches

import (
	"bytes"
	"maps"
	"math"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

var (
	someIntegers = rapid.OneOf(rapid.Int64Range(-5, 5), rapid.Int64Range(math.MaxInt32-1, math.MaxInt32+2), rapid.Int64())
	someTexts    = rapid.OneOf(rapid.StringOfN(rapid.RuneFrom([]rune("a\x00é")), 0, 3, -1), rapid.String())
)

// drawSet merges some stored sets. It also gives the members, each as an int64 or a string.
func drawSet(t *rapid.T) (*Set, map[any]bool) {
	merged := &Set{}
	members := map[any]bool{}
	for range rapid.IntRange(0, 4).Draw(t, "parts") {
		part := &Set{Label: "any"}
		for _, n := range rapid.SliceOf(someIntegers).Draw(t, "integers") {
			part.AddInteger(n)
			members[n] = true
		}
		for _, text := range rapid.SliceOf(someTexts).Draw(t, "texts") {
			part.AddText(text)
			members[text] = true
		}
		if err := merged.Merge(part.Bytes()); err != nil {
			t.Fatal(err)
		}
	}
	return merged, members
}

func checkMembers(t *rapid.T, set *Set, want map[any]bool) {
	got := map[any]bool{}
	for n := range set.Integers() {
		got[n] = true
	}
	for text := range set.Texts() {
		got[text] = true
	}
	if !maps.Equal(got, want) || set.Count() != int64(len(want)) {
		t.Fatalf("got the %d members %v, want %v", set.Count(), got, want)
	}
}

func TestSetsAgreeWithMaps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, inA := drawSet(t)
		b, inB := drawSet(t)
		both := a.Intersect(b)
		checkMembers(t, a, inA)
		maps.DeleteFunc(inA, func(member any, _ bool) bool { return !inB[member] })
		checkMembers(t, both, inA)
	})
}

func TestRepeatsDoNotPileUpInASet(t *testing.T) {
	part := &Set{}
	for i := range 50_000 {
		part.AddText(strconv.Itoa(i))
		part.AddInteger(int64(i))
	}
	merged := &Set{}
	stored := part.Bytes()
	for range 2 * mostPendingBitmaps {
		if err := merged.Merge(stored); err != nil {
			t.Fatal(err)
		}
	}
	if len(merged.texts) > 2*leastPending || len(merged.narrow) > mostPendingBitmaps || merged.Count() != 100_000 {
		t.Errorf("it holds %d texts and %d bitmaps, and counts %d", len(merged.texts), len(merged.narrow), merged.Count())
	}
}

func TestValuesOfTwoTypesAreNotMerged(t *testing.T) {
	if (&Set{Label: "INT"}).Merge((&Set{Label: "LONG"}).Bytes()) == nil {
		t.Error("the sets were merged")
	}
	if (&Counts{Label: "INT"}).Merge((&Counts{Label: "LONG"}).Bytes()) == nil {
		t.Error("the counts were merged")
	}
}

func TestCountsAddUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		merged := &Counts{}
		want := map[int64]int64{}
		for range 3 {
			part := &Counts{}
			for _, n := range rapid.SliceOf(someIntegers).Draw(t, "integers") {
				part.Add(n, 300)
				want[n] += 300
			}
			if err := merged.Merge(part.Bytes()); err != nil {
				t.Fatal(err)
			}
		}
		if !maps.Equal(merged.Of, want) {
			t.Fatalf("got %v, want %v", merged.Of, want)
		}
	})
}

func FuzzSet(f *testing.F) {
	seed := &Set{Label: "any"}
	for _, n := range []int64{-1, 1 << 20, 1 << 40, math.MinInt64, 1, 2, 3, 4, 5, 6, 7, 8} {
		seed.AddInteger(n)
		seed.AddText(strconv.FormatInt(n, 36))
		f.Add(seed.Bytes(), (&Set{}).Bytes())
	}
	f.Add(seed.Bytes(), seed.Bytes())
	fuzzExact(f, func() Sketch { return &Set{} })
}

func FuzzCounts(f *testing.F) {
	seed := &Counts{Label: "any", Of: map[int64]int64{-1: 1, 5: 300, math.MaxInt64: maxDigestWeight}}
	f.Add(seed.Bytes(), seed.Bytes())
	fuzzExact(f, func() Sketch { return &Counts{} })
}

// fuzzExact checks that a refused merge changes nothing, and that what is accepted is written and read back whole.
func fuzzExact(f *testing.F, empty func() Sketch) {
	f.Fuzz(func(t *testing.T, first, second []byte) {
		merged := empty()
		for _, b := range [][]byte{first, second} {
			before := merged.Bytes()
			if merged.Merge(b) != nil && !bytes.Equal(merged.Bytes(), before) {
				t.Fatal("a refused merge changed it")
			}
		}
		again := empty()
		if err := again.Merge(merged.Bytes()); err != nil || !bytes.Equal(again.Bytes(), merged.Bytes()) {
			t.Fatalf("%x was read back as %x (%v)", merged.Bytes(), again.Bytes(), err)
		}
	})
}

// BenchmarkSetOfFourWeeks merges a set of 700 ids for each of 28 days.
func BenchmarkSetOfFourWeeks(b *testing.B) {
	var days [][]byte
	for day := range 28 {
		set := &Set{}
		for i := range 700 {
			set.AddText(strconv.FormatInt(int64(day*700+i)*0x9E3779B97F%(1<<48), 16))
		}
		days = append(days, set.Bytes())
	}
	for b.Loop() {
		merged := &Set{}
		for _, stored := range days {
			if err := merged.Merge(stored); err != nil {
				b.Fatal(err)
			}
		}
		merged.Count()
	}
}
