package freshness

import (
	"fmt"
	"testing"

	"decant/catalog"
	"decant/internal/pinot"
)

// BenchmarkCompare compares one view with a table of 50 segments a day, as each
// view is at a restart and after a change.
func BenchmarkCompare(b *testing.B) {
	for _, buckets := range []int{400, 4000} {
		b.Run(fmt.Sprint("buckets=", buckets), func(b *testing.B) {
			inv := offline()
			entry := builtFrom(inv)
			status := Compare(entry, inv, nil)
			inv.Sealed, entry.Buckets = nil, nil
			for i := range buckets {
				from := float64(i)
				for j := range 50 {
					inv.Sealed = append(inv.Sealed, sealed(pinot.Offline, fmt.Sprint(i, "_", j), from, from+1))
				}
				r := days(from, from+1)
				entry.Buckets = append(entry.Buckets, &catalog.Bucket{Range: r, Fingerprint: status.Fingerprint(r, inv.Sealed[50*i:], false)})
			}
			for b.Loop() {
				if valid := Compare(entry, inv, nil).Count(Valid); valid != buckets {
					b.Fatalf("%d buckets are valid", valid)
				}
			}
		})
	}
}
