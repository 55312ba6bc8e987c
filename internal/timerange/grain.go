package timerange

import (
	"fmt"
	"iter"
	"time"
)

// Span is a length of time in milliseconds.
type Span int64

// The fixed lengths.
const (
	Millisecond Span = 1
	Second           = 1000 * Millisecond
	Minute           = 60 * Second
	Hour             = 60 * Minute
	Day              = 24 * Hour
	Week             = 7 * Day
)

// Grain divides time into steps on the wall clock of a zone: steps of a fixed
// Width, or of Months, that are moved later by Origin. Steps under a day also end where
// the clocks change. The zero Grain has one step, the whole of time.
type Grain struct {
	Width  Span `json:"width,omitempty"`
	Origin Span `json:"origin,omitempty"`
	Months int  `json:"months,omitempty"`
	Zone   Zone `json:"zone,omitzero"`
}

// Weekly is the grain of weeks that start on Monday.
var Weekly = Grain{Width: Week, Origin: 4 * Day}

// In is g on the wall clock of zone.
func (g Grain) In(zone Zone) Grain {
	if g.Width > 0 && Second%g.Width == 0 {
		zone = Zone{} // no zone is offset by less than a second
	}
	g.Zone = zone
	return g
}

// Whole reports whether g leaves time undivided.
func (g Grain) Whole() bool { return g.Width == 0 && g.Months == 0 }

// Fixed reports whether all of g's steps have one length.
func (g Grain) Fixed() bool { return g.Width > 0 && g.Zone == Zone{} }

// Step is the step that holds t, which must be finite.
func (g Grain) Step(t Instant) Range {
	if g.Whole() {
		return Always
	}
	offset, period := g.Zone.period(t)
	wall := g.wallStep(t + offset)
	step := Range{wall.Start - offset, wall.End - offset}.Intersect(period)
	if g.Months == 0 && g.Width < Day {
		return step
	}
	for before := period; step.Start == before.Start && step.Start.Finite(); {
		offset, before = g.Zone.period(step.Start - 1)
		if g.wallStep(step.Start-1+offset) == wall {
			step.Start = max(wall.Start-offset, before.Start)
		}
	}
	for after := period; step.End == after.End && step.End.Finite(); {
		offset, after = g.Zone.period(step.End)
		if g.wallStep(step.End+offset) == wall {
			step.End = min(wall.End-offset, after.End)
		}
	}
	return step
}

// wallStep is Step for a clock that never changes.
func (g Grain) wallStep(t Instant) Range {
	if g.Months == 0 {
		start := Instant(FloorDiv(int64(t)-int64(g.Origin), int64(g.Width))*int64(g.Width) + int64(g.Origin))
		return Range{start, start + Instant(g.Width)}
	}
	origin := Instant(g.Origin)
	year, month, _ := (t - origin).Time().Date()
	first := int(FloorDiv(int64(year*12+int(month)-1), int64(g.Months))) * g.Months
	start := time.Date(0, time.Month(first+1), 1, 0, 0, 0, 0, time.UTC)
	return Range{At(start) + origin, At(start.AddDate(0, g.Months, 0)) + origin}
}

// FloorDiv divides by a positive number, rounding down.
func FloorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

// Floor is the last boundary at or before t. The open ends stay as they are.
func (g Grain) Floor(t Instant) Instant {
	if !t.Finite() {
		return t
	}
	return g.Step(t).Start
}

// Ceil is the first boundary at or after t.
func (g Grain) Ceil(t Instant) Instant {
	if g.Floor(t) == t {
		return t
	}
	return g.Step(t).End
}

// Widen grows each range to whole steps. An empty range marks a point: it gives
// the step that the point splits, or nothing if the point is a boundary.
func (g Grain) Widen(ranges ...Range) Set {
	wide := make([]Range, len(ranges))
	for i, r := range ranges {
		wide[i] = Range{g.Floor(r.Start), g.Ceil(r.End)}
	}
	return NewSet(wide...)
}

// Steps yields the steps that overlap r, which must be finite unless g is whole.
func (g Grain) Steps(r Range) iter.Seq[Range] {
	return func(yield func(Range) bool) {
		for t := r.Start; t < r.End; {
			step := g.Step(t)
			if !yield(step) {
				return
			}
			t = step.End
		}
	}
}

// NestsIn reports whether, inside the finite range within, no step of g is split
// by a boundary of coarse.
func (g Grain) NestsIn(coarse Grain, within Range) bool {
	switch {
	case g == coarse || coarse.Whole():
		return true
	case g.Whole():
		return false
	case g.Fixed() && coarse.Fixed():
		return coarse.Width%g.Width == 0 && (coarse.Origin-g.Origin)%g.Width == 0
	case (g.Fixed() || g.Width > 0 && g.Width < Day) && coarse.Width > 0:
		return g.nestsInZoned(coarse, within)
	case coarse.Months > 0 && g.Width > 0 && g.NestsIn(Grain{Width: Day, Origin: coarse.Origin, Zone: coarse.Zone}, within):
		return true
	}
	for step := range coarse.Steps(within) {
		if step.End < within.End && g.Floor(step.End) != step.End {
			return false
		}
	}
	return true
}

// Restarts yields the instants in the finite range within at which the clocks go back
// to the start of a step, so that they show it twice.
func (g Grain) Restarts(within Range) iter.Seq[Instant] {
	return func(yield func(Instant) bool) {
		for before, period := g.Zone.period(within.Start); period.End < within.End && !g.Whole(); {
			change := period.End
			after, next := g.Zone.period(change)
			if g.wallStep(change-1+before).Start >= change+after && !yield(change) {
				return
			}
			before, period = after, next
		}
	}
}

// nestsInZoned looks at each of the zones' offsets once, not at each step.
func (g Grain) nestsInZoned(coarse Grain, within Range) bool {
	for t := within.Start; t < within.End; {
		fine, finePeriod := g.fixedAt(t)
		fixed, period := coarse.fixedAt(t)
		if !fine.NestsIn(fixed, within) || period.End < within.End && g.Floor(period.End) != period.End {
			return false
		}
		t = min(period.End, finePeriod.End)
	}
	return true
}

// fixedAt gives the grain with no zone that has g's steps around t, and the range in which it does.
func (g Grain) fixedAt(t Instant) (fixed Grain, holds Range) {
	offset, holds := g.Zone.period(t)
	return Grain{Width: g.Width, Origin: g.Origin - Span(offset)}, holds
}

func (g Grain) String() string {
	text := g.Width.String()
	switch {
	case g.Whole():
		return "all time"
	case g.Months > 0:
		text = plural(int64(g.Months), "month")
	case g.Width%Week == 0 && g.Origin == Weekly.Origin:
		text = plural(int64(g.Width/Week), "week")
	case g.Origin != 0:
		text += " offset by " + g.Origin.String()
	}
	if g.Zone != (Zone{}) {
		text += " in " + g.Zone.String()
	}
	return text
}

func (s Span) String() string {
	for _, unit := range []struct {
		span Span
		name string
	}{{Day, "day"}, {Hour, "hour"}, {Minute, "minute"}, {Second, "second"}} {
		if s%unit.span == 0 {
			return plural(int64(s/unit.span), unit.name)
		}
	}
	return plural(int64(s), "millisecond")
}

func plural(n int64, unit string) string {
	if n == 1 {
		return "1 " + unit
	}
	return fmt.Sprintf("%d %ss", n, unit)
}
