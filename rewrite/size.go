package rewrite

import (
	"slices"

	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/sql"
)

// A plan with more than a few legs may repeat only so many terms in them.
const (
	fewLegs     = 16
	maxRepeated = 200_000
)

// checkSize refuses a query whose plan would be far larger than its text. An aggregate with
// a condition of its own, or a distinct count, may need a leg that repeats the keys and WHERE.
func (q *prepared) checkSize() error {
	bound := q.program.Query
	ownLegs := map[[2]string]bool{}
	for _, state := range q.program.States {
		condition := sql.Apply(sql.And, state.Filter, q.filterOfCase(state.Arg))
		var values sql.Expr
		if state.Kind.Facts().ByValue {
			values = state.Arg
		}
		if condition != nil || values != nil {
			ownLegs[[2]string{sql.Canonical(condition), sql.Canonical(values)}] = true
		}
	}
	if len(ownLegs) <= fewLegs {
		return nil
	}
	repeated := rel.Size(bound.Filter) + rel.Size(q.pushedDown())
	for _, key := range slices.Concat(bound.Keys, q.program.Derived) {
		repeated += rel.Size(key)
	}
	if len(ownLegs)*repeated > maxRepeated {
		return reason.UnsupportedQuery.Errorf("%d filtered or distinct aggregates would each repeat the %d terms of the keys and WHERE; the limit is %d in all",
			len(ownLegs), repeated, maxRepeated)
	}
	return nil
}
