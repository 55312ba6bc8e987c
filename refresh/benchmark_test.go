package refresh

import (
	"fmt"
	"testing"

	"decant/internal/build"
	"decant/internal/timerange"
)

// BenchmarkPass is what a first pass over a table of 50 segments a day computes besides its
// builds: it lists the jobs, finds the runs, and gives each bucket its sources and its fingerprint.
func BenchmarkPass(b *testing.B) {
	for _, segments := range []int{20_000, 200_000} {
		b.Run(fmt.Sprint("segments=", segments), func(b *testing.B) {
			f := newFixture()
			for i := range timerange.Instant(segments) {
				f.add(days(i/50, i/50+1))
			}
			for b.Loop() {
				status := f.status()
				jobs, _ := listJobs(status, build.Occupancy{})
				covered := 0
				for _, run := range intoRuns(jobs, func(j job) (weight, bool) { return weigh(status, j.Range), true }) {
					for _, j := range run {
						covered += len(status.Fingerprint(j.Range, status.Sources(j.Range), false).Segments)
					}
				}
				if covered != segments {
					b.Fatalf("the fingerprints cover %d segments", covered)
				}
			}
		})
	}
}
