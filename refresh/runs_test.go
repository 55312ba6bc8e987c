package refresh

import (
	"slices"
	"testing"

	"decant/internal/timerange"
)

func TestIntoRuns(t *testing.T) {
	const day = timerange.Instant(timerange.Day)
	small := weight{rows: 100, segments: 1}
	for name, test := range map[string]struct {
		days    int
		missing int // the position of a day that has no job, if above zero
		weigh   func(position int) (weight, bool)
		want    []int
	}{
		"a few are built alone": {days: 3, want: []int{1, 1, 1}},
		"many share runs":       {days: 72, want: []int{32, 32, 8}},
		"a gap ends a run":      {days: 20, missing: 9, want: []int{9, 10}},
		"a large one is built alone": {days: 17, want: []int{8, 1, 8}, weigh: func(position int) (weight, bool) {
			if position == 8 {
				return weight{rows: mostRunRows + 1}, true
			}
			return small, true
		}},
		"so is one that may be in no run": {days: 10, want: []int{1, 1, 8}, weigh: func(position int) (weight, bool) { return small, position != 1 }},
		"segments bound a run":            {days: 20, want: []int{10, 10}, weigh: func(int) (weight, bool) { return weight{segments: mostRunSegments / 10}, true }},
	} {
		t.Run(name, func(t *testing.T) {
			var jobs []job
			for position := range test.days {
				start := -timerange.Instant(position) * day
				if position == 0 || position != test.missing {
					jobs = append(jobs, job{Range: timerange.Range{Start: start, End: start + day}})
				}
			}
			builds := intoRuns(jobs, func(j job) (weight, bool) {
				if test.weigh == nil {
					return small, true
				}
				return test.weigh(int(-j.Range.Start / day))
			})
			var lengths []int
			for _, build := range builds {
				lengths = append(lengths, len(build))
			}
			if !slices.Equal(lengths, test.want) || !slices.Equal(slices.Concat(builds...), jobs) {
				t.Errorf("got builds of %v jobs, want %v with every job once and in order", lengths, test.want)
			}
		})
	}
}
