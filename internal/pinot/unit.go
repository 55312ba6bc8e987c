package pinot

import (
	"fmt"
	"strings"
	"time"

	"decant/internal/timerange"
)

// Unit is what one step of an epoch number stands for.
type Unit time.Duration

// Millis is the unit of TIMESTAMP columns and of most time functions.
const Millis = Unit(time.Millisecond)

var units = map[string]time.Duration{
	"NANOSECONDS": time.Nanosecond, "MICROSECONDS": time.Microsecond, "MILLISECONDS": time.Millisecond,
	"SECONDS": time.Second, "MINUTES": time.Minute, "HOURS": time.Hour, "DAYS": 24 * time.Hour,
}

// ParseUnit reads the name of a Java TimeUnit, in any letter case.
func ParseUnit(name string) (Unit, bool) {
	unit, ok := units[strings.ToUpper(name)]
	return Unit(unit), ok
}

// Span is the unit's length, and at least a millisecond.
func (u Unit) Span() timerange.Span { return timerange.Span(max(u/Millis, 1)) }

// Instant is the millisecond that holds the epoch number n, or an open end of
// time if it is beyond them.
func (u Unit) Instant(n int64) timerange.Instant {
	if u < Millis {
		return timerange.Instant(timerange.FloorDiv(n, int64(Millis/u)))
	}
	reach := int64(timerange.Max) / int64(u/Millis)
	switch {
	case n >= reach:
		return timerange.Max
	case n <= -reach:
		return timerange.Min
	}
	return timerange.Instant(n * int64(u/Millis))
}

// Epoch is the epoch number that holds t.
func (u Unit) Epoch(t timerange.Instant) int64 {
	if u < Millis {
		return int64(t) * int64(Millis/u)
	}
	return timerange.FloorDiv(int64(t), int64(u/Millis))
}

// String is the unit as a date-time format starts: 1:SECONDS, or 5:MINUTES.
func (u Unit) String() string {
	name := ""
	length := time.Duration(0)
	for candidate, d := range units {
		if time.Duration(u)%d == 0 && d > length {
			name = candidate
			length = d
		}
	}
	return fmt.Sprintf("%d:%s", time.Duration(u)/length, name)
}
