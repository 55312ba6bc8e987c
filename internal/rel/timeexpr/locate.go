package timeexpr

import (
	"sort"

	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// place is where a constant lies among the values of an expression of time.
type place struct {
	// below holds where the expression is less than the constant, and upTo where it is no greater.
	below, upTo Predicate
	// onlyStorable says that the expression keeps its order only over the Storable time.
	onlyStorable bool
}

// A locator finds the place of a constant. It is not ok if it cannot read the constant.
type locator func(constant sql.Expr) (at place, ok bool)

// locator is nil unless the subject is known to rise or fall with the time.
func (c Column) locator(subject sql.Expr, dialect Dialect) locator {
	clock, ok := c.Clock(subject, dialect)
	_, sortable := clock.pattern.layout()
	switch {
	case !ok:
		return c.differenceLocator(subject, dialect)
	case clock.wall != timerange.Zone{}: // a wall clock goes back in autumn
		return nil
	case sortable && !clock.moved() && clock.Grain.Zone == timerange.Zone{}:
		return c.textLocator(clock, dialect)
	case clock.unit == 0:
		return nil
	}
	rounder := rounderOf(subject, dialect)
	if rounder != nil && misreadsUnits(rounder, clock) {
		return nil
	}
	return func(constant sql.Expr) (place, bool) {
		n, ok := fold(constant, dialect)
		if !ok {
			return place{}, false
		}
		literal, isLiteral := constant.(*sql.Literal)
		if clock.timestamp && (!isLiteral || literal.Kind != sql.NumberLiteral) {
			n = n.asTimestamp(dialect)
		}
		reaches, passes := clock.crossings(n)
		if rounder != nil && clock.Grain.Zone == (timerange.Zone{}) {
			return c.optimizedPlace(rounder, clock, n, reaches, passes, dialect), true
		}
		return place{below: before(reaches), upTo: before(passes)}, true
	}
}

// reckonable is the Storable time, with room for a step on each side. Constants beyond it are all alike.
var reckonable = timerange.Range{Start: Storable.Start - 800*timerange.Instant(timerange.Day), End: Storable.End + 800*timerange.Instant(timerange.Day)}

// instantOf is the time at which the clock would show n, if it rounded nothing.
func (c Clock) instantOf(n int64) timerange.Instant {
	shift := timerange.Instant(c.shift)
	return min(max(c.unit.Instant(n), reckonable.Start+shift), reckonable.End+shift) - shift
}

// crossings are the cuts where the clock reaches a number and where it passes it. They are the same
// for a number that the clock never shows.
func (c Clock) crossings(n estimate) (reaches, passes timerange.Range) {
	low := c.instantOf(n.low)
	high := c.instantOf(n.high)
	wholeMillis := c.unit >= pinot.Millis || n.low == n.high && c.unit.Epoch(low) == n.low
	if c.belowMillisecond() {
		passes = timerange.Range{Start: low, End: high + 1}
		if wholeMillis {
			return timerange.Range{Start: low, End: low}, passes
		}
		return passes, passes
	}
	reaches = timerange.Range{Start: c.Grain.Ceil(low), End: c.Grain.Ceil(high)}
	passes = timerange.Range{Start: c.Grain.Ceil(low + 1), End: c.Grain.Ceil(high + 1)}
	if !wholeMillis {
		reaches.End = passes.End
	}
	// Where the clocks change, Pinot may give a step another start than its first instant.
	steps := timerange.Range{Start: c.Grain.Floor(low), End: passes.End}
	if c.clocksChangeAt(steps.Start) || c.clocksChangeAt(steps.End) {
		doubt := timerange.Range{Start: c.Grain.Floor(steps.Start - 1), End: c.Grain.Ceil(steps.End + 1)}
		return doubt, doubt
	}
	return reaches, passes
}

// clocksChangeAt reports whether the grain's zone changes its offset on a day that t lies in or ends.
func (c Clock) clocksChangeAt(t timerange.Instant) bool {
	if c.Grain.Zone == (timerange.Zone{}) {
		return false
	}
	days := timerange.Grain{Width: timerange.Day, Zone: c.Grain.Zone}
	return days.Step(t-1).Length() != float64(timerange.Day) || days.Step(t).Length() != float64(timerange.Day)
}

// textLocator places a literal among dates that sort as time does.
func (c Column) textLocator(clock Clock, dialect Dialect) locator {
	digits := clock.raw && c.Type.Integral() // the dates are numbers, as in 20260301
	return func(constant sql.Expr) (place, bool) {
		constant = dialect.Constants.resolve(constant)
		cast, isCast := constant.(*sql.Cast)
		if isCast && digits && pinot.DataType(cast.Target()) == pinot.Long {
			constant = cast.Value
		}
		literal, isLiteral := constant.(*sql.Literal)
		if !isLiteral || !digits && literal.Kind != sql.StringLiteral {
			return place{}, false
		}
		at := place{onlyStorable: !clock.raw}
		if t, ok := clock.pattern.parse(literal.Text); ok {
			at.below = beforeInstant(clock.Grain.Ceil(t))
			at.upTo = beforeInstant(clock.Grain.Ceil(t + 1))
			return at, true
		}
		at.below = beforeInstant(clock.firstAfter(literal.Text))
		at.upTo = at.below
		return at, !digits
	}
}

func beforeInstant(t timerange.Instant) Predicate { return before(timerange.Range{Start: t, End: t}) }

// firstAfter finds where the clock's text passes some text that it never shows, such as a date with no time.
func (c Clock) firstAfter(text string) timerange.Instant {
	layout, _ := c.pattern.layout()
	passed := sort.Search(int(reckonable.End-reckonable.Start), func(i int) bool {
		return c.Grain.Floor(reckonable.Start+timerange.Instant(i)).Time().Format(layout) > text
	})
	return reckonable.Start + timerange.Instant(passed)
}

// differenceLocator is for the time between a clock and a constant, as in now() - ts and DATEDIFF('DAY', ts, now()).
func (c Column) differenceLocator(subject sql.Expr, dialect Dialect) locator {
	from, to, step := differenceOf(subject)
	if step == 0 {
		return nil
	}
	rises := sql.Find(to, c.is) != nil
	if !rises {
		from, to = to, from
	}
	clock, isClock := c.Clock(to, dialect)
	origin, isConstant := fold(from, dialect)
	origin = origin.asTimestamp(dialect)
	whole := clock.unit >= pinot.Millis && !clock.fraction && clock.wall == timerange.Zone{}
	if !isClock || !isConstant || !whole || step > 1 && clock.unit != pinot.Millis || !origin.within(exactInDouble/4) {
		return nil
	}
	// lessThan holds where the difference, which drops its fraction, is less than n.
	lessThan := func(n estimate) Predicate {
		low := leastGiving(n.low, step)
		high := leastGiving(n.high, step)
		if rises {
			reaches, _ := clock.crossings(estimate{origin.low + low, origin.high + high})
			return before(reaches)
		}
		_, passes := clock.crossings(estimate{origin.low - high, origin.high - low})
		return before(passes).not()
	}
	return func(constant sql.Expr) (place, bool) {
		n, ok := fold(constant, dialect)
		if !ok || !n.within(exactInDouble/4/step) {
			return place{}, false
		}
		if step == 1 && clock.unit == pinot.Millis && dialect.Profile.Has(quirk.CutsTimestampsToSeconds) {
			n = estimate{n.low - int64(timerange.Second), n.high + int64(timerange.Second)} // it may be cast to TIMESTAMP
		}
		return place{below: lessThan(n), upTo: lessThan(estimate{n.low + 1, n.high + 1}), onlyStorable: true}, true
	}
}

// differenceOf reads e as to - from, in whole steps. The step is zero if e is no such thing.
func differenceOf(e sql.Expr) (from, to sql.Expr, step int64) {
	switch e := e.(type) {
	case *sql.Operation:
		if e.Op == sql.Sub {
			return e.Args[1], e.Args[0], 1
		}
	case *sql.Call:
		if unit, ok := unitOf(e, "datediff", "timestampdiff"); ok {
			return e.Args[1], e.Args[2], int64(unit.Width)
		}
	}
	return nil, nil, 0
}

// leastGiving is the least number whose quotient by step, cut towards zero, is n.
func leastGiving(n, step int64) int64 {
	if n > 0 {
		return n * step
	}
	return (n-1)*step + 1
}

func (n estimate) within(limit int64) bool { return n.low > -limit && n.high < limit }
