package timerange

import (
	"math/rand/v2"
	"testing"
)

// points is a naive set of the instants from 0 to 63.
type points uint64

func randomSet(random *rand.Rand) (Set, points) {
	var ranges []Range
	var naive points
	for range random.IntN(5) {
		r := Range{Instant(random.IntN(64)), Instant(random.IntN(65))}
		for t := r.Start; t < r.End; t++ {
			naive |= 1 << t
		}
		ranges = append(ranges, r)
	}
	return NewSet(ranges...), naive
}

func pointsOf(t *testing.T, set Set) points {
	t.Helper()
	var naive points
	for i, r := range set {
		if r.Empty() || i > 0 && set[i-1].End >= r.Start {
			t.Fatalf("%v has an empty range, or two that touch", set)
		}
		for at := max(r.Start, 0); at < min(r.End, 64); at++ {
			naive |= 1 << at
		}
	}
	return naive
}

func TestSetAgreesWithNaiveSet(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		a, x := randomSet(random)
		b, y := randomSet(random)
		for name, test := range map[string]struct {
			got  Set
			want points
		}{
			"union": {a.Union(b), x | y}, "intersection": {a.Intersect(b), x & y},
			"difference": {a.Minus(b), x &^ y}, "complement": {a.Complement(), ^x},
		} {
			if got := pointsOf(t, test.got); got != test.want {
				t.Fatalf("%s of %b and %b is %b, want %b", name, x, y, got, test.want)
			}
		}
		if pointsOf(t, a) != x || pointsOf(t, b) != y {
			t.Fatal("an operation changed its input")
		}
	}
}

func TestParse(t *testing.T) {
	const want = Instant(1772323200000)
	for _, text := range []string{"2026-03-01", "2026-03-01 00:00:00", "2026-03-01T00:00:00.000Z", "2026-03-01T09:00:00+09:00", "2026-03-01 00:00"} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("%s is %v (%v), want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "01/03/2026", "2026-02-30", "tomorrow"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}
