package timerange

import (
	"encoding/json"
	"math/rand/v2"
	"testing"
)

func at(t *testing.T, text string) Instant {
	t.Helper()
	instant, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return instant
}

func in(t *testing.T, grain Grain, name string) Grain {
	t.Helper()
	zone, err := LoadZone(name)
	if err != nil {
		t.Fatal(err)
	}
	return grain.In(zone)
}

var (
	hourly = Grain{Width: Hour}
	daily  = Grain{Width: Day}
)

func TestStep(t *testing.T) {
	for _, test := range []struct {
		name           string
		grain          Grain
		at, start, end string
	}{
		{"last millisecond", daily, "2026-03-01T23:59:59.999Z", "2026-03-01", "2026-03-02"},
		{"before the epoch", daily, "1969-12-31T12:00:00Z", "1969-12-31", "1970-01-01"},
		{"Sunday", Weekly, "2026-03-01", "2026-02-23", "2026-03-02"},
		{"quarter", Grain{Months: 3}, "2026-06-30", "2026-04-01", "2026-07-01"},
		{"short day", in(t, daily, "Europe/Vienna"), "2026-03-29T12:00:00Z", "2026-03-29T00:00:00+01:00", "2026-03-30T00:00:00+02:00"},
		{"long day", in(t, daily, "Europe/Vienna"), "2026-10-24T22:30:00Z", "2026-10-25T00:00:00+02:00", "2026-10-26T00:00:00+01:00"},
		{"repeated hour", in(t, hourly, "Europe/Vienna"), "2026-10-25T02:30:00+01:00", "2026-10-25T01:00:00Z", "2026-10-25T02:00:00Z"},
		{"skipped midnight", in(t, daily, "America/Santiago"), "2024-09-08T12:00:00Z", "2024-09-08T01:00:00-03:00", "2024-09-09T00:00:00-03:00"},
		{"month across a change", in(t, Grain{Months: 1}, "America/New_York"), "2026-03-20", "2026-03-01T00:00:00-05:00", "2026-04-01T00:00:00-04:00"},
		{"half-hour offset", in(t, hourly, "+05:30"), "2026-03-01T00:00:00Z", "2026-02-28T23:30:00Z", "2026-03-01T00:30:00Z"},
	} {
		if got, want := test.grain.Step(at(t, test.at)), (Range{at(t, test.start), at(t, test.end)}); got != want {
			t.Errorf("%s: got %v, want %v", test.name, got, want)
		}
	}
}

func TestStepsTileTime(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, zone := range []string{"UTC", "Europe/Vienna", "America/Havana", "Australia/Lord_Howe", "Africa/Casablanca", "Pacific/Apia"} {
		for _, grain := range []Grain{{Width: 15 * Minute}, {Width: 6 * Hour}, daily, Weekly, {Months: 1}, {Months: 12}} {
			grain = in(t, grain, zone)
			for range 500 {
				// Near a change of the clocks, if there is one.
				moment := at(t, "2005-01-01") + Instant(random.Int64N(int64(50*365*Day)))
				if _, period := grain.Zone.period(moment); period.Start.Finite() {
					moment = period.Start + Instant(random.Int64N(int64(2*Day))) - Instant(Day)
				}
				step := grain.Step(moment)
				if moment < step.Start || moment >= step.End || grain.Step(step.Start) != step || grain.Step(step.End-1) != step ||
					grain.Step(step.End).Start != step.End {
					t.Fatalf("%v: the step %v of %v does not tile with its neighbours", grain, step, moment)
				}
			}
		}
	}
}

func TestNestsIn(t *testing.T) {
	year := Range{at(t, "2026-01-01"), at(t, "2027-01-01")}
	winter := Range{at(t, "2026-01-01"), at(t, "2026-03-01")}
	for _, test := range []struct {
		fine, coarse Grain
		within       Range
		want         bool
	}{
		{hourly, daily, year, true},
		{daily, hourly, year, false},
		{daily, Weekly, year, true},
		{Grain{Width: Week}, Weekly, year, false},
		{Weekly, Grain{Months: 1}, year, false},
		{Grain{Months: 1}, Grain{Months: 3}, year, true},
		{hourly, in(t, daily, "America/New_York"), year, true},
		{hourly, in(t, daily, "Asia/Kolkata"), year, false},
		{Grain{Width: 30 * Minute}, in(t, Grain{Months: 1}, "Asia/Kolkata"), year, true},
		{daily, in(t, daily, "Europe/London"), winter, true},
		{daily, in(t, daily, "Europe/London"), year, false},
		{in(t, daily, "Europe/Prague"), in(t, Weekly, "Europe/Vienna"), year, true},
		{in(t, daily, "Europe/Prague"), daily, year, false},
		{in(t, Grain{Width: Minute}, "Europe/Vienna"), Grain{Width: 15 * Minute}, year, true},
		{in(t, hourly, "Asia/Kolkata"), daily, year, false},
		{in(t, hourly, "Europe/Vienna"), in(t, daily, "America/New_York"), year, true},
		{in(t, Grain{Width: 2 * Hour}, "Europe/London"), daily, winter, true},
		{in(t, Grain{Width: 2 * Hour}, "Europe/London"), daily, year, false},
		{Grain{}, Grain{Months: 12}, year, false},
	} {
		if got := test.fine.NestsIn(test.coarse, test.within); got != test.want {
			t.Errorf("%v nests in %v over %v: got %t", test.fine, test.coarse, test.within, got)
		}
	}
}

func TestWidenTakesAnEmptyRangeForAPoint(t *testing.T) {
	midnight := at(t, "2026-03-01")
	if got := daily.Widen(Range{midnight, midnight}); len(got) != 0 {
		t.Errorf("a boundary spoils %v", got)
	}
	if got, want := daily.Widen(Range{midnight + 1, midnight + 1}), daily.Step(midnight); len(got) != 1 || got[0] != want {
		t.Errorf("a millisecond later spoils %v, want %v", got, want)
	}
}

func TestGrainSurvivesJSON(t *testing.T) {
	for _, grain := range []Grain{{}, Weekly, in(t, Grain{Months: 3}, "Asia/Tokyo"), in(t, daily, "-03:30")} {
		var back Grain
		text, err := json.Marshal(grain)
		if err != nil || json.Unmarshal(text, &back) != nil || back != grain {
			t.Errorf("%v came back from %s as %v (%v)", grain, text, back, err)
		}
	}
}
