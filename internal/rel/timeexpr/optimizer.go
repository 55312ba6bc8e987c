package timeexpr

import (
	"fmt"
	"slices"
	"strings"

	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// In a WHERE, Pinot turns a comparison with a rounded time into a range of what is rounded, and does not
// always get that right. Decant does not copy those ranges. It widens a cut to hold both Pinot's bound
// and the plain one, so the rows between them are read from the base table, under the user's own filter.

// rounderOf gives the call that Pinot may turn into a range, if that is all there is to e, or nil.
func rounderOf(e sql.Expr, dialect Dialect) *sql.Call {
	dropsIdle := dialect.Profile.Has(quirk.DropsIdleOperations)
	switch e := e.(type) {
	case *sql.Call:
		if slices.Contains([]string{"datetrunc", "datetimeconvert", "timeconvert"}, e.Func()) {
			return e
		}
	case *sql.Cast:
		if dropsIdle && (e.Type == "BIGINT" || e.Type == "TIMESTAMP") {
			return rounderOf(e.Value, dialect)
		}
	case *sql.Operation:
		if dropsIdle {
			return rounderOf(idleOperand(e, dialect), dialect)
		}
	}
	return nil
}

// idleOperand gives the x of x + 0, x * 1 and the like, or nil.
func idleOperand(e *sql.Operation, dialect Dialect) sql.Expr {
	neutral, arithmetic := map[sql.Operator]int64{sql.Add: 0, sql.Sub: 0, sql.Mul: 1, sql.Div: 1}[e.Op]
	for i := 0; arithmetic && i < len(e.Args); i++ {
		if n, ok := wholeNumber(e.Args[i], dialect); ok && n == neutral {
			return e.Args[1-i]
		}
	}
	return nil
}

// misreadsUnits reports whether Pinot takes the constant for milliseconds, and rounds in them, where a
// DATETRUNC has other units. It leaves a call with a zone alone.
func misreadsUnits(rounder *sql.Call, clock Clock) bool {
	if rounder.Func() != "datetrunc" || clock.Grain.Zone != (timerange.Zone{}) && len(rounder.Args) > 3 {
		return false
	}
	input := pinot.Millis
	if texts, _ := literalTexts(rounder.Args[2:], Dialect{}); len(texts) > 0 {
		input, _ = pinot.ParseUnit(texts[0])
	}
	return input != pinot.Millis || clock.unit != pinot.Millis
}

// optimizedPlace is the place of n, given the plain cuts, among the values of a rounder's clock.
func (c Column) optimizedPlace(rounder *sql.Call, clock Clock, n estimate, reaches, passes timerange.Range, dialect Dialect) place {
	if clock.belowMillisecond() {
		return place{below: before(reaches), upTo: before(passes)}
	}
	low := clock.instantOf(n.low)
	high := clock.instantOf(n.high)
	end := passes
	if rounder.Func() == "datetrunc" && dialect.Profile.Has(quirk.MisplacesTruncatedBounds) {
		end = cover(end, c.misplacedEnd(rounder, clock, low, dialect))
		end = cover(end, c.misplacedEnd(rounder, clock, high, dialect))
	}
	start := reaches
	if low != high || clock.Grain.Floor(low) != low {
		start = cover(cover(start, end.Start), end.End)
		start = cover(start, low) // where a BETWEEN begins
	}
	at := place{below: before(start), upTo: before(end)}
	at.below.Disputed = start != reaches
	at.upTo.Disputed = end != passes
	return at
}

// misplacedEnd is where Pinot takes the step of a DATETRUNC that holds t to end.
func (c Column) misplacedEnd(dateTrunc *sql.Call, clock Clock, t timerange.Instant, dialect Dialect) timerange.Instant {
	names, _ := literalTexts(dateTrunc.Args[:1], dialect)
	unit := truncations[strings.ToLower(names[0])]
	shift := timerange.Instant(clock.shift)
	operand, _ := c.Clock(dateTrunc.Args[1], dialect)
	end := unit.Floor(t+shift) + unit.Ceil(1) - shift
	if operand.belowMillisecond() {
		return end
	}
	return operand.Grain.Ceil(end)
}

// cover widens a cut to reach t.
func cover(cut timerange.Range, t timerange.Instant) timerange.Range {
	return timerange.Range{Start: min(cut.Start, t), End: max(cut.End, t)}
}

func inexact(comparison sql.Expr) error {
	return fmt.Errorf("Pinot's own answer to %v may be off; compare the time column itself", comparison) //nolint:staticcheck // a name
}

// CheckFilter fails if a filter compares a rounded time, of any column, with a range that cannot be
// bracketed. With undisputed, the range must also be the plain one.
func CheckFilter(filter sql.Expr, schema *pinot.Schema, dialect Dialect, undisputed bool) (err error) {
	rounds := func(e sql.Expr) bool { return rounderOf(e, dialect) != nil }
	sql.Find(filter, func(e sql.Expr) bool {
		comparison, ok := e.(*sql.Operation)
		if !ok || !comparison.Op.Compares() || !slices.ContainsFunc(comparison.Args[:2], rounds) {
			return false
		}
		sql.Find(comparison, func(e sql.Expr) bool {
			if name, ok := e.(*sql.Column); ok {
				var p *Predicate
				p, err = columnNamed(name.Name.Text, schema).Compare(comparison, dialect)
				if undisputed && p != nil && p.Disputed {
					err = inexact(comparison)
				}
			}
			return err != nil
		})
		return err != nil
	})
	return err
}

// columnNamed takes a column that has no format for epoch milliseconds.
func columnNamed(name string, schema *pinot.Schema) Column {
	field, _ := schema.Field(name)
	column, err := ColumnOf(field)
	if err != nil {
		return Column{Name: field.Name, Type: field.Type, Unit: pinot.Millis}
	}
	return column
}
