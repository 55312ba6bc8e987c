package timeexpr

import (
	"slices"

	"decant/internal/sql"
	"decant/internal/timerange"
)

// Predicate is what is known of the times at which a condition holds.
type Predicate struct {
	Surely, Maybe timerange.Set
	// Cuts are where the condition changes its answer: an empty range for a known
	// instant, else a range that holds it. Between cuts, the answer is constant.
	Cuts []timerange.Range
	// Disputed says that within some cut Pinot's answer depends on where the comparison stands, and
	// may not be the plain one. Only Compare sets it.
	Disputed bool
}

var unknown = Predicate{Maybe: timerange.Set{timerange.Always}}

func (p Predicate) not() Predicate {
	return Predicate{Surely: p.Maybe.Complement(), Maybe: p.Surely.Complement(), Cuts: p.Cuts}
}

func anyOf(terms ...Predicate) Predicate {
	var all Predicate
	for _, p := range terms {
		all.Surely = append(all.Surely, p.Surely...)
		all.Maybe = append(all.Maybe, p.Maybe...)
		all.Cuts = append(all.Cuts, p.Cuts...)
	}
	return Predicate{Surely: timerange.NewSet(all.Surely...), Maybe: timerange.NewSet(all.Maybe...), Cuts: all.Cuts}
}

func both(a, b Predicate) Predicate {
	return Predicate{Surely: a.Surely.Intersect(b.Surely), Maybe: a.Maybe.Intersect(b.Maybe), Cuts: slices.Concat(a.Cuts, b.Cuts)}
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

// Compare analyses a comparison of constants with an expression that only rises, or only falls, with
// the time. It gives nil for any other operation. It is an error if Pinot turns the comparison into a
// range that Decant cannot bracket.
func (c Column) Compare(comparison *sql.Operation, dialect Dialect) (*Predicate, error) {
	op := comparison.Op
	args := comparison.Args
	if !op.Compares() {
		return nil, nil
	}
	mirror, binary := op.Mirror()
	if binary && sql.Find(args[0], c.is) == nil {
		op = mirror
		args = []sql.Expr{args[1], args[0]}
	}
	if sql.Find(args[0], c.is) == nil {
		return nil, nil
	}
	p, ok := compare(op, c.locator(args[0], dialect), args[1:])
	if ok {
		return &p, nil
	}
	// A date's text, or a part of it, is compared as it is.
	clock, known := c.Clock(args[0], dialect)
	if rounderOf(args[0], dialect) != nil && (!known || clock.unit != 0) {
		return nil, inexact(comparison)
	}
	return nil, nil
}

func (c Column) is(e sql.Expr) bool {
	column, ok := e.(*sql.Column)
	return ok && column.Name.Text == c.Name
}

// compare is not ok if there is no locator, or if that cannot place a constant.
func compare(op sql.Operator, locate locator, constants []sql.Expr) (Predicate, bool) {
	if locate == nil {
		return Predicate{}, false
	}
	places := make([]place, len(constants))
	for i, constant := range constants {
		var ok bool
		places[i], ok = locate(constant)
		if !ok {
			return Predicate{}, false
		}
	}
	var p Predicate
	var disputed bool
	switch op {
	case sql.Lt, sql.Ge:
		p = places[0].below
		disputed = p.Disputed
	case sql.Le, sql.Gt:
		p = places[0].upTo
		disputed = p.Disputed
	case sql.Between, sql.NotBetween:
		p = both(places[0].below.not(), places[1].upTo)
		disputed = places[0].below.Disputed || places[1].upTo.Disputed
	default:
		equal := make([]Predicate, len(places))
		for i, at := range places {
			equal[i] = both(at.below.not(), at.upTo)
			disputed = disputed || at.below.Disputed || at.upTo.Disputed
		}
		p = anyOf(equal...)
	}
	if slices.Contains([]sql.Operator{sql.Ge, sql.Gt, sql.NotBetween, sql.Ne, sql.NotIn}, op) {
		p = p.not()
	}
	if places[0].onlyStorable {
		storable := timerange.Set{Storable}
		p.Surely = p.Surely.Intersect(storable)
		p.Maybe = p.Maybe.Union(storable.Complement())
	}
	p.Disputed = disputed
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
