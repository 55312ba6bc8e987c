package build

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sql"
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
		s := wholeOf(c.bucket)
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

func TestSlicesFollowTheRowsInTime(t *testing.T) {
	daily := timerange.Grain{Width: timerange.Day}
	rows := spread{{days(100, 104), 400}, {days(200, 201), 1000}, {days(300, 302), 20}}
	var got []timerange.Range
	for rest := days(0, 1000); !rest.Empty(); rest.Start = got[len(got)-1].End {
		got = append(got, rows.first(250, rest, daily))
	}
	want := []timerange.Range{days(0, 102), days(102, 200), days(200, 201), days(201, 1000)}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRangesOfAKeyDivideASliceExactly(t *testing.T) {
	sample := [][]pinot.Value{{pinot.Text("*")}, {pinot.Text("")}, {pinot.Text("o'b")}, {pinot.Text("é")}}
	for i := range 32 {
		sample = append(sample, []pinot.Value{pinot.Text(fmt.Sprintf("k%02d", i%16))})
	}
	s := wholeOf(days(0, 1))
	s.values = keyRange{to: pinot.Text("z")}
	var got []string
	for _, piece := range splitAt(s, 0, boundsIn(sample, 0)) {
		got = append(got, strings.ReplaceAll(piece.values.filter([]sql.Expr{sql.Col("k")}).String(), `"`, ""))
	}
	want := []string{"k < 'k04'", "k >= 'k04' AND k < 'k08'", "k >= 'k08' AND k < 'k12'", "k >= 'k12' AND k < 'z'"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if pieces := splitAt(s, 0, boundsIn(sample[:10], 0)); pieces != nil {
		t.Errorf("six values gave %v", pieces)
	}
}
