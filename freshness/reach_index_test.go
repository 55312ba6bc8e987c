package freshness

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"decant/internal/pinot"
	"decant/internal/timerange"
)

func TestSourcesAreTheSegmentsThatReachIntoARange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	someDays := func() timerange.Range {
		from := float64(random.IntN(200)) / 2
		return days(from, from+[]float64{0, 0.5, 1, 3, 60}[random.IntN(5)])
	}
	for segments := range 70 {
		inv := offline()
		entry := builtFrom(inv)
		inv.Sealed = nil
		for i := range segments {
			segment := sealed(pinot.Offline, fmt.Sprint(i), 0, 0)
			segment.Time = someDays()
			if random.IntN(30) == 0 {
				segment.Time = timerange.Always
			}
			inv.Sealed = append(inv.Sealed, segment)
		}
		status := Compare(entry, inv, nil)
		for range 20 {
			r := someDays()
			want := slices.DeleteFunc(slices.Clone(inv.Sealed), func(s Segment) bool { return !s.Time.Overlaps(r) })
			if got := Names(status.Sources(r)); !slices.Equal(got, Names(want)) {
				t.Fatalf("of %d segments, %v has the sources %v, want %v", segments, r, got, Names(want))
			}
		}
	}
}
