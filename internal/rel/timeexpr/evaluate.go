package timeexpr

import (
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// Type is the expression's type if Value can compute it, and otherwise empty. That
// is when it is a whole number that rounds time in UTC; zones are left to Pinot and
// its own rules for them.
func (c Clock) Type() pinot.DataType {
	switch {
	case c.unit < pinot.Millis || c.moved() || c.fraction || c.real || c.Grain.Zone != timerange.Zone{}:
		return ""
	case c.timestamp:
		return pinot.Timestamp
	}
	return pinot.Long
}

// Value is the expression's value for a row at t.
func (c Clock) Value(t timerange.Instant) pinot.Value {
	n := c.unit.Epoch(c.Grain.Floor(t))
	if c.timestamp {
		return pinot.Time(timerange.Instant(n))
	}
	return pinot.Whole(n)
}
