package build

import (
	"testing"

	"decant/catalog"
	"decant/internal/timerange"
)

const (
	day      = timerange.Instant(timerange.Day)
	firstDay = 20_000 * day
)

func days(from, to timerange.Instant) timerange.Range {
	return timerange.Range{Start: firstDay + from*day, End: firstDay + to*day}
}

func TestSlicesDivideABucketExactly(t *testing.T) {
	hourly := timerange.Grain{Width: timerange.Hour}
	for _, c := range []struct {
		grain  timerange.Grain
		bucket timerange.Range
	}{{hourly, days(0, 1)}, {hourly, days(0, 7)}, {timerange.Grain{Width: timerange.Day}, days(0, 3)}, {timerange.Grain{}, timerange.Always}} {
		time := &catalog.Time{Grain: c.grain}
		if c.grain.Whole() {
			time = nil
		}
		s := slice{c.bucket, 0, allHashes}
		for smaller := split(s, time); len(smaller) > 0; smaller = split(s, time) {
			joined := smaller[0]
			for _, next := range smaller[1:] {
				switch {
				case next.time.Start == joined.time.End && c.grain.Floor(next.time.Start) == next.time.Start && next.to-next.from == allHashes:
					joined.time.End = next.time.End
				case next.time == joined.time && next.from == joined.to:
					joined.to = next.to
				default:
					t.Fatalf("%v does not follow %v", next, joined)
				}
			}
			if joined != s || len(smaller) < 2 {
				t.Fatalf("%v was split into %v", s, smaller)
			}
			s = smaller[len(smaller)-1]
		}
		if s.to-s.from != 1 || s.time != c.grain.Step(s.time.Start) {
			t.Errorf("splitting ended at %v, not at one hash of one grain", s)
		}
	}
}
