package pinot

import (
	"errors"
	"fmt"
	"sort"
	"strings"
	"time"

	"decant/internal/timerange"
)

// Zone is the offsets from UTC of Pinot's JVM, as probing found them. Pinot
// writes and reads TIMESTAMP text in that zone and never names it. The zero Zone
// is unknown, and converts nothing.
type Zone struct {
	periods []zonePeriod
}

type zonePeriod struct {
	start  timerange.Instant
	offset timerange.Span
}

// zoneSpan is the time that is probed: all that a Pinot time column may hold.
var zoneSpan = timerange.Range{Start: -2 * timerange.Instant(timerange.Day), End: timerange.At(time.Date(2072, 1, 1, 0, 0, 0, 0, time.UTC))}

var errZoneUnknown = errors.New("the broker's time zone is not known for that time")

// FixedZone is a Zone whose clocks never change.
func FixedZone(offset timerange.Span) Zone {
	return Zone{[]zonePeriod{{zoneSpan.Start, offset}}}
}

// Offset gives the zone's only offset, if it has only one.
func (z Zone) Offset() (offset timerange.Span, fixed bool) {
	if len(z.periods) != 1 {
		return 0, false
	}
	return z.periods[0].offset, true
}

func (z Zone) offsetAt(t timerange.Instant) (timerange.Span, bool) {
	next := sort.Search(len(z.periods), func(i int) bool { return z.periods[i].start > t })
	if next == 0 || t >= zoneSpan.End {
		return 0, false
	}
	return z.periods[next-1].offset, true
}

// Format writes t as the broker does.
func (z Zone) Format(t timerange.Instant) (string, error) {
	offset, ok := z.offsetAt(t)
	if !ok {
		return "", errZoneUnknown
	}
	text := (t + timerange.Instant(offset)).Time().Format("2006-01-02 15:04:05.999")
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text, nil
}

// Parse reads timestamp text as the broker does. Text that the clocks skip or
// show twice is an error.
func (z Zone) Parse(text string) (timerange.Instant, error) {
	wall, err := ParseWallClock(text)
	if err != nil {
		return 0, err
	}
	var found []timerange.Instant
	const reach = timerange.Instant(timerange.Day)
	for _, near := range []timerange.Instant{max(wall-reach, zoneSpan.Start), wall + reach} {
		offset, _ := z.offsetAt(near)
		t := wall - timerange.Instant(offset)
		if actual, ok := z.offsetAt(t); ok && actual == offset && (len(found) == 0 || found[0] != t) {
			found = append(found, t)
		}
	}
	if len(found) != 1 {
		return 0, fmt.Errorf("%q does not name one instant in the broker's time zone", text)
	}
	return found[0], nil
}

// ParseWallClock reads a date, or a date and a time, as if it were in UTC. It cuts
// what is below a millisecond, as Pinot does.
func ParseWallClock(text string) (timerange.Instant, error) {
	const longest = len("2006-01-02 15:04:05.999999999")
	if len(text) == len(time.DateOnly) {
		text += " 00:00:00"
	}
	t, err := time.Parse(time.DateTime, text)
	if err != nil || len(text) > longest || strings.Count(text, " ") != 1 || strings.Contains(text, ",") {
		return 0, fmt.Errorf("%q is not a timestamp like '2026-03-01 08:00:00'", text)
	}
	return timerange.At(t), nil
}
