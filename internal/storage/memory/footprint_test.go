package memory

import (
	"fmt"
	"runtime"
	"testing"

	"decant/internal/pinot"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestTheFootprintFollowsTheHeap(t *testing.T) {
	for _, shape := range []struct{ parts, rows, newKeys int }{{5, 30_000, 30_000}, {10, 15_000, 8000}, {200, 1000, 0}, {4000, 1, 1}} {
		before, sum := liveHeap(), footprint{users: map[*dictionary]int{}}
		parts := []*Part{nil}
		for p := range shape.parts {
			b := newBuilder([]field{{"k", pinot.String, true}, {"n", pinot.Long, false}})
			for i := range shape.rows {
				if err := b.add([][]pinot.Value{{pinot.Text(fmt.Sprint("org", p*shape.newKeys+i)), pinot.Whole(1)}}); err != nil {
					t.Fatal(err)
				}
			}
			part := b.finish(parts[p])
			part.admit()
			parts = append(parts, part)
		}
		for _, part := range parts[1:] {
			sum.add(part)
		}
		if ratio := float64(liveHeap()-before) / float64(sum.bytes); ratio < 0.6 || ratio > 1.25 {
			t.Errorf("%+v: the heap grew by %.2f times the %d bytes counted", shape, ratio, sum.bytes)
		}
		runtime.KeepAlive(parts)
	}
}
