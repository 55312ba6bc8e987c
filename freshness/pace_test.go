package freshness

import (
	"testing"
	"time"
)

func TestScansOfLargeTablesAreFurtherApart(t *testing.T) {
	for segments, want := range map[int]time.Duration{20: 25 * time.Millisecond, 20_000: 5020 * time.Millisecond, 200_000: 10 * time.Second} {
		if got := rest(&Inventory{Sealed: make([]Segment, segments)}); got != want {
			t.Errorf("after a scan of %d segments the rest is %v, want %v", segments, got, want)
		}
	}
}
