package timeexpr

import (
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// Dialect is what the meaning of an expression depends on, beyond its text.
type Dialect struct {
	Profile quirk.Profile
	Zone    pinot.Zone
	// Constants are the broker's values for some expressions that this package cannot fold.
	Constants Constants
}

// Clock describes an expression that depends on nothing but the time column.
type Clock struct {
	// Grain is the steps over which the expression is constant.
	Grain timerange.Grain

	// The value is the step's start, as a number of a unit or as text in a pattern. With
	// neither, it is only a part of the date, such as the hour of day.
	unit    pinot.Unit
	pattern Pattern

	// The value reads the wall clock of a zone, moved on by a shift.
	wall  timerange.Zone
	shift timerange.Span

	raw       bool // nothing has been rounded off the column
	fraction  bool // a quotient whose fraction has not been dropped yet
	real      bool // typed DOUBLE, which even the multi-stage engine divides exactly
	timestamp bool // typed TIMESTAMP
}

// Distinct reports whether every step gives a value of its own, unlike hour of day.
func (c Clock) Distinct() bool {
	_, sortable := c.pattern.layout()
	return c.unit != 0 || sortable
}

// Instant reports whether the value is an instant in epoch milliseconds.
func (c Clock) Instant() bool { return c.unit == pinot.Millis && !c.fraction }

// ConstantOver reports whether, inside the finite range within, the expression has
// one value for each step of grain.
func (c Clock) ConstantOver(grain timerange.Grain, within timerange.Range) bool {
	// Where midnight comes twice, Pinot rounds each time down to the later one before it.
	for restart := range c.Grain.Restarts(within) {
		if grain.Floor(restart) != restart {
			return false
		}
	}
	return !c.belowMillisecond() && grain.NestsIn(c.Grain, within)
}

// AsKey is the clock of an expression that is a whole group key. The multi-stage engine drops the
// fraction of a quotient of whole numbers only there.
func (c Clock) AsKey() (Clock, bool) {
	if c.fraction && !c.real {
		return c.as(c.unit)
	}
	return c, true
}

func (c Clock) moved() bool { return c.shift != 0 || c.wall != timerange.Zone{} }

func (c Clock) belowMillisecond() bool { return c.Grain == timerange.Grain{} }

// Clock analyses an expression whose columns are spelt as in the schema. It knows
// the functions that round time. Whatever is computed from their results is
// constant wherever they are, which callers find by looking at operands.
func (c Column) Clock(e sql.Expr, dialect Dialect) (Clock, bool) {
	if column, ok := e.(*sql.Column); ok {
		clock := Clock{Grain: c.Resolution(), unit: c.Unit, pattern: c.Pattern, raw: true, timestamp: c.Type == pinot.Timestamp}
		if c.Pattern == "" && c.Unit < pinot.Millis {
			clock.Grain = timerange.Grain{}
		}
		return clock, column.Name.Text == c.Name
	}
	operand, apply := conversionOf(e, dialect)
	if apply == nil {
		return Clock{}, false
	}
	clock, ok := c.Clock(operand, dialect)
	if !ok {
		return Clock{}, false
	}
	return apply(clock)
}

// modern is the time over which grains are compared; zones had odd offsets before.
var modern = timerange.Range{Start: 10 * 365 * timerange.Instant(timerange.Day), End: Storable.End}

// floor rounds the value down to a step of grain.
func (c Clock) floor(grain timerange.Grain) (Clock, bool) {
	if grain.Zone != (timerange.Zone{}) && c.moved() {
		return Clock{}, false
	}
	if c.wall != (timerange.Zone{}) {
		grain = grain.In(c.wall)
	}
	grain.Origin -= c.shift
	if grain.Width > 0 {
		grain.Origin -= timerange.Span(timerange.FloorDiv(int64(grain.Origin), int64(grain.Width))) * grain.Width
	}
	switch {
	case c.belowMillisecond() || c.Grain.NestsIn(grain, modern):
		c.raw = c.raw && c.Grain == grain
		c.Grain = grain
	case !grain.NestsIn(c.Grain, modern):
		return Clock{}, false
	}
	return c, true
}

// as gives the value as a whole number of another unit, which may round it.
func (c Clock) as(unit pinot.Unit) (Clock, bool) {
	c.unit = unit
	c.pattern = ""
	c.fraction = false
	c.real = false
	c.timestamp = false
	if unit < pinot.Millis {
		return c, unit != 0 && !c.belowMillisecond()
	}
	return c.floor(timerange.Grain{Width: unit.Span()})
}

// round is the shape of most time functions: read an epoch in one unit, round it
// down to a grain, and give it in another unit.
func round(from pinot.Unit, grain timerange.Grain, to pinot.Unit) conversion {
	return func(c Clock) (Clock, bool) {
		if c.unit != from {
			return Clock{}, false
		}
		ok := true
		if c.fraction { // these functions read a whole number
			c, ok = c.as(c.unit)
		}
		if ok {
			c, ok = c.floor(grain)
		}
		if !ok {
			return Clock{}, false
		}
		return c.as(to)
	}
}

// describe reads epoch milliseconds and gives something about the step that holds
// them: text in a pattern or, without one, a part such as the hour of day.
func describe(grain timerange.Grain, zone timerange.Zone, pattern Pattern) conversion {
	return func(c Clock) (Clock, bool) {
		c, ok := round(pinot.Millis, grain.In(zone), pinot.Millis)(c)
		c.unit = 0
		c.pattern = pattern
		c.raw = false
		if zone != (timerange.Zone{}) {
			ok = ok && !c.moved()
			c.wall = zone
		}
		return c, ok
	}
}
