// Package timerange holds instants, half-open ranges, sets of ranges, and the
// grains that divide time. Every value is immutable, and every range includes
// its start and excludes its end.
package timerange

import (
	"fmt"
	"time"
)

// Instant is a time in milliseconds since the epoch.
type Instant int64

// Min and Max stand for the open ends of time. They are far enough inside int64
// for a grain to be added without overflow.
const (
	Min Instant = -1 << 62
	Max Instant = 1 << 62
)

// At is the instant that holds t.
func At(t time.Time) Instant { return Instant(t.UnixMilli()) }

// Time is the instant in UTC.
func (t Instant) Time() time.Time { return time.UnixMilli(int64(t)).UTC() }

// Finite reports whether t is neither of the open ends.
func (t Instant) Finite() bool { return t > Min && t < Max }

func (t Instant) String() string {
	switch {
	case t <= Min:
		return "-inf"
	case t >= Max:
		return "+inf"
	}
	return t.Time().Format("2006-01-02T15:04:05.999Z")
}

// Parse reads a time that a user typed: a date, or a date and a time of day, in
// UTC unless it ends in an offset.
func Parse(text string) (Instant, error) {
	for _, layout := range []string{
		time.DateOnly, time.DateTime, time.RFC3339, "2006-01-02T15:04:05", "2006-01-02 15:04",
		"2006-01-02T15:04", "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z07",
	} {
		if t, err := time.Parse(layout, text); err == nil {
			return At(t), nil
		}
	}
	return 0, fmt.Errorf("%q is not a time; write it like '2026-03-01 08:00:00' (UTC) or '2026-03-01T08:00:00+09:00'", text)
}

// Range is the instants from Start up to, and not including, End.
type Range struct {
	Start Instant `json:"start"`
	End   Instant `json:"end"`
}

// Always is the whole of time.
var Always = Range{Min, Max}

// Empty reports whether r holds no instant.
func (r Range) Empty() bool { return r.Start >= r.End }

// Intersect is the part of r that lies in other.
func (r Range) Intersect(other Range) Range {
	return Range{max(r.Start, other.Start), min(r.End, other.End)}
}

// Overlaps reports whether r and other share an instant.
func (r Range) Overlaps(other Range) bool { return !r.Intersect(other).Empty() }

// Length is r's size in milliseconds, as a float since open ranges exceed int64.
func (r Range) Length() float64 { return max(0, float64(r.End)-float64(r.Start)) }

func (r Range) String() string { return fmt.Sprintf("[%v, %v)", r.Start, r.End) }
