package pinot

import (
	"testing"
	"time"

	"decant/internal/timerange"
)

func utc(t *testing.T, text string) timerange.Instant {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return timerange.At(parsed)
}

func TestZoneAcrossClockChanges(t *testing.T) {
	const hour = 3600 * timerange.Second
	newYork := Zone{[]zonePeriod{{zoneSpan.Start, -5 * hour}, {utc(t, "2026-03-08T07:00:00Z"), -4 * hour}, {utc(t, "2026-11-01T06:00:00Z"), -5 * hour}}}
	for instant, text := range map[string]string{
		"1970-01-01T00:00:00Z":     "1969-12-31 19:00:00.0",
		"2026-03-08T06:59:59.999Z": "2026-03-08 01:59:59.999",
		"2026-03-08T07:00:00Z":     "2026-03-08 03:00:00.0",
		"2026-11-01T04:59:59.12Z":  "2026-11-01 00:59:59.12",
		"2026-11-01T07:00:00Z":     "2026-11-01 02:00:00.0",
	} {
		if got, err := newYork.Format(utc(t, instant)); err != nil || got != text {
			t.Errorf("%s is written %q, %v; want %q", instant, got, err, text)
		}
		if got, err := newYork.Parse(text); err != nil || got != utc(t, instant) {
			t.Errorf("%q is read as %v, %v; want %s", text, got, err, instant)
		}
	}
	for _, text := range []string{"2026-03-08 02:30:00", "2026-11-01 01:00:00", "2026-11-01 01:59:59.999", "1950-01-01", "2099-01-01"} {
		if got, err := newYork.Parse(text); err == nil {
			t.Errorf("%q, which is skipped, repeated or beyond what was probed, is read as %v", text, got)
		}
	}
}

func TestUnknownZoneConvertsNothing(t *testing.T) {
	if got, err := (Zone{}).Format(0); err == nil {
		t.Errorf("wrote %q", got)
	}
	if got, err := (Zone{}).Parse("2026-03-01"); err == nil {
		t.Errorf("read %v", got)
	}
}

func TestParseWallClock(t *testing.T) {
	for text, want := range map[string]string{"2026-03-01": "2026-03-01T00:00:00Z", "2026-03-01 08:30:00.123999": "2026-03-01T08:30:00.123Z"} {
		if got, err := ParseWallClock(text); err != nil || got != utc(t, want) {
			t.Errorf("%q is read as %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "2026-02-30", "2026-03-01T08:30:00", "2026-03-01  08:30:00", "2026-03-01 08:30:00,5", "2026-03-01 08:30:00.1234567891"} {
		if got, err := ParseWallClock(text); err == nil {
			t.Errorf("%q is read as %v", text, got)
		}
	}
}
