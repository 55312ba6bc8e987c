package freshness

import (
	"fmt"
	"testing"

	"decant/internal/pinot"
	"decant/internal/timerange"
)

// Segment b is in the first bucket and not yet in the second, so only its rows in
// the first may count.
func TestProofCountsASegmentOnlyWhereItIsHeld(t *testing.T) {
	inv := offline()
	entry := builtFrom(inv)
	entry.Buckets[1].Fingerprint.Segments = nil
	status := Compare(entry, inv, nil)
	proof := status.Proof([]*Bucket{&status.Compared[0], &status.Compared[1]})
	within := func(r timerange.Range) string { return fmt.Sprintf(`"ts" >= %d AND "ts" < %d`, r.Start, r.End) }
	want := fmt.Sprintf("%s AND %v AND NOT (%s AND %v)", within(days(0, 2)), pinot.InSegments([]string{"a", "b"}), within(days(1, 2)), pinot.InSegments([]string{"b"}))
	if got := fmt.Sprint(proof.Where); got != want || proof.Rows != 20 {
		t.Errorf("got %d rows for\n%s\nwant 20 for\n%s", proof.Rows, got, want)
	}
}

func TestProofFailsOnlyIfTheBoundaryCrossedItsBuckets(t *testing.T) {
	status := Compare(builtFrom(hybrid()), hybrid(), nil)
	for at, want := range map[float64][3]bool{1.5: {}, 1.25: {1: true}, 1: {1: true}, 2: {1: true}, 0.5: {true, true}, 9: {1: true, 2: true}} {
		for i := range status.Compared {
			if got := status.Proof([]*Bucket{&status.Compared[i]}).crossedBy(boundaryAt(at)); got != want[i] {
				t.Errorf("a boundary at day %v: bucket %d crossed is %t", at, i, got)
			}
		}
	}
}
