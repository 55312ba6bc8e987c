package timeexpr

import (
	"fmt"
	"slices"

	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// Predicate is what is known of the times at which a condition holds.
type Predicate struct {
	Surely, Maybe timerange.Set
	// Cuts are where the condition changes its answer: an empty range for a known
	// instant, else a range that holds it. Between cuts, the answer is constant.
	Cuts []timerange.Range
}

var unknown = Predicate{Maybe: timerange.Set{timerange.Always}}

func (p Predicate) not() Predicate {
	return Predicate{p.Maybe.Complement(), p.Surely.Complement(), p.Cuts}
}

func anyOf(terms ...Predicate) Predicate {
	var all Predicate
	for _, p := range terms {
		all = Predicate{append(all.Surely, p.Surely...), append(all.Maybe, p.Maybe...), append(all.Cuts, p.Cuts...)}
	}
	return Predicate{timerange.NewSet(all.Surely...), timerange.NewSet(all.Maybe...), all.Cuts}
}

func both(a, b Predicate) Predicate {
	return Predicate{a.Surely.Intersect(b.Surely), a.Maybe.Intersect(b.Maybe), slices.Concat(a.Cuts, b.Cuts)}
}

// Bounds is a set of times outside which a filter keeps no row.
func (c Column) Bounds(filter sql.Expr, dialect Dialect) timerange.Set {
	return c.bounds(filter, dialect).Maybe
}

// Implies reports whether b surely holds at every time at which a may hold.
func (c Column) Implies(a, b sql.Expr, dialect Dialect) bool {
	return len(c.Bounds(a, dialect).Intersect(c.bounds(b, dialect).not().Maybe)) == 0
}

func (c Column) bounds(filter sql.Expr, dialect Dialect) Predicate {
	operation, ok := filter.(*sql.Operation)
	if !ok {
		return unknown
	}
	terms := func(each func(Predicate) Predicate) (all []Predicate) {
		for _, arg := range operation.Args {
			all = append(all, each(c.bounds(arg, dialect)))
		}
		return all
	}
	switch operation.Op {
	case sql.Or:
		return anyOf(terms(func(p Predicate) Predicate { return p })...)
	case sql.And:
		return anyOf(terms(Predicate.not)...).not()
	case sql.Not:
		return terms(Predicate.not)[0]
	}
	p, err := c.Compare(operation, dialect)
	if p != nil && err == nil {
		return *p
	}
	return unknown
}

// Compare analyses a comparison of a time with constants, and gives nil for any
// other operation. It is an error if Pinot may answer it inexactly: it turns
// filters on rounded times into ranges of the column, and gets those right only
// for aligned steps of one length in UTC, up to a day.
func (c Column) Compare(comparison *sql.Operation, dialect Dialect) (*Predicate, error) {
	op := comparison.Op
	args := comparison.Args
	if !op.Compares() {
		return nil, nil
	}
	clock, ok := c.Clock(args[0], dialect)
	mirror, binary := op.Mirror()
	if !ok && binary {
		op = mirror
		args = []sql.Expr{args[1], args[0]}
		clock, ok = c.Clock(args[0], dialect)
	}
	rounds := roundedByOptimizer(args[0])
	if !ok || clock.unit == 0 && !clock.raw {
		if !ok && rounds && sql.Find(args[0], c.is) != nil {
			return nil, inexact(comparison)
		}
		return nil, nil
	}
	p, ok := c.compare(op, clock, args, dialect)
	switch {
	case !ok && (!clock.raw || roundedByOptimizer(args[0])):
		return nil, inexact(comparison)
	case !ok:
		return nil, nil
	}
	return &p, nil
}

func inexact(comparison sql.Expr) error {
	return fmt.Errorf("Pinot's own answer to %v may be off; compare the time column itself", comparison) //nolint:staticcheck // a name
}

func (c Column) is(e sql.Expr) bool {
	column, ok := e.(*sql.Column)
	return ok && column.Name.Text == c.Name
}

func roundedByOptimizer(e sql.Expr) bool {
	call, ok := e.(*sql.Call)
	return ok && slices.Contains([]string{"datetrunc", "datetimeconvert", "timeconvert"}, call.Func())
}

func readsMillis(dateTrunc *sql.Call) bool {
	texts, _ := literalTexts(dateTrunc.Args[2:])
	if len(texts) == 0 {
		return true
	}
	unit, _ := pinot.ParseUnit(texts[0])
	return unit == pinot.Millis
}

// comparable reports whether Pinot's answer to a comparison with e is the plain one.
func (c Clock) comparable(e sql.Expr) bool {
	if call, ok := e.(*sql.Call); ok && call.Func() == "datetrunc" && (c.unit != pinot.Millis || !readsMillis(call)) {
		return false // the optimizer takes the constant for milliseconds, and rounds in them
	}
	steady := c.raw || c.Grain.Fixed() && c.Grain.Origin == 0 && c.Grain.Width <= timerange.Day
	return steady && !c.moved() && !c.fraction
}

func (c Column) compare(op sql.Operator, clock Clock, args []sql.Expr, dialect Dialect) (Predicate, bool) {
	if !clock.comparable(args[0]) {
		return Predicate{}, false
	}
	below := make([]Predicate, len(args)-1) // time < constant
	upTo := make([]Predicate, len(args)-1)  // time <= constant
	for i, arg := range args[1:] {
		start, end, ok := clock.locate(arg, c.Type, dialect)
		if !ok || !clock.raw && (!start.Empty() || start == end) {
			return Predicate{}, false
		}
		below[i] = before(start)
		upTo[i] = before(end)
	}
	var p Predicate
	switch op {
	case sql.Lt, sql.Ge:
		p = below[0]
	case sql.Le, sql.Gt:
		p = upTo[0]
	case sql.Between, sql.NotBetween:
		p = both(below[0].not(), upTo[1])
	default:
		equal := make([]Predicate, len(below))
		for i := range equal {
			equal[i] = both(below[i].not(), upTo[i])
		}
		p = anyOf(equal...)
	}
	if slices.Contains([]sql.Operator{sql.Ge, sql.Gt, sql.NotBetween, sql.Ne, sql.NotIn}, op) {
		p = p.not()
	}
	return p, true
}

// before holds until the cut.
func before(cut timerange.Range) Predicate {
	// The open ends may hold rows, such as the default of a missing time.
	cut.Start = min(cut.Start, Storable.End)
	cut.End = max(cut.End, Storable.Start)
	if cut.Start < Storable.Start {
		cut.Start = timerange.Min
	}
	if cut.End > Storable.End {
		cut.End = timerange.Max
	}
	return Predicate{
		Surely: timerange.NewSet(timerange.Range{Start: timerange.Min, End: cut.Start}),
		Maybe:  timerange.NewSet(timerange.Range{Start: timerange.Min, End: cut.End}),
		Cuts:   []timerange.Range{cut},
	}
}

// locate finds the cuts where the clock reaches a constant and where it passes it.
// They are the same for a constant that the clock never shows.
func (c Clock) locate(constant sql.Expr, columnType pinot.DataType, dialect Dialect) (reaches, passes timerange.Range, ok bool) {
	var low, high timerange.Instant
	if c.pattern != "" {
		if cast, isCast := constant.(*sql.Cast); isCast && columnType.Integral() && pinot.DataType(cast.Target()) == pinot.Long {
			constant = cast.Value
		}
		literal, isLiteral := constant.(*sql.Literal)
		if !isLiteral || columnType == pinot.String && literal.Kind != sql.StringLiteral {
			return reaches, passes, false
		}
		low, ok = c.pattern.parse(literal.Text)
		high = low
	} else {
		var n estimate
		n, ok = fold(constant, dialect)
		literal, isLiteral := constant.(*sql.Literal)
		if c.timestamp && (!isLiteral || literal.Kind != sql.NumberLiteral) {
			n = n.asTimestamp(dialect)
		}
		low = c.unit.Instant(n.low)
		high = c.unit.Instant(n.high)
		if c.belowMillisecond() {
			reaches = timerange.Range{Start: low, End: high + 1}
			passes = reaches
			if n.low == n.high && c.unit.Epoch(low) == n.low {
				reaches.End = low
			}
			return reaches, passes, ok
		}
	}
	reaches = timerange.Range{Start: c.Grain.Ceil(low), End: c.Grain.Ceil(high)}
	passes = timerange.Range{Start: c.Grain.Ceil(low + 1), End: c.Grain.Ceil(high + 1)}
	return reaches, passes, ok
}
