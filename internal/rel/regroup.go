package rel

import (
	"slices"

	"decant/internal/aggregate"
	"decant/internal/reason"
	"decant/internal/sql"
)

// regrouped pairs an aggregate with those of a subquery that it can be applied to
// and give the same as they would over the table.
var regrouped = map[string][]string{"sum": {"sum", "count"}, "min": {"min"}, "max": {"max"}}

// regroup turns a query over a subquery's groups into one over the table's rows.
// That needs aggregates that do not notice how the rows were grouped first.
func (q *Block) regroup() (err error) {
	collapse := func(e sql.Expr) sql.Expr {
		if !aggregate.Is(e) {
			return nil
		}
		if outer := e.(*sql.Call); len(outer.Args) == 1 && outer.Filter == nil && !outer.Distinct {
			if inner, ok := outer.Args[0].(*sql.Call); ok && !inner.Distinct && slices.Contains(regrouped[outer.Func()], inner.Func()) {
				return inner
			}
		}
		err = reason.UnsupportedQuery.Errorf("over a subquery's groups, only a SUM of sums or counts, a MIN of minima and a MAX of maxima can be merged")
		return e
	}
	for i := range q.Outputs {
		q.Outputs[i].Expr = sql.Replace(q.Outputs[i].Expr, collapse)
	}
	for i := range q.OrderBy {
		q.OrderBy[i].Expr = sql.Replace(q.OrderBy[i].Expr, collapse)
	}
	q.Having = sql.Replace(q.Having, collapse)
	if q.Selection {
		return reason.UnsupportedQuery.Errorf("the query selects a subquery's groups as they are; query the table itself")
	}
	return err
}
