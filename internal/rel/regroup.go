package rel

import (
	"decant/internal/aggregate"
	"decant/internal/reason"
	"decant/internal/sql"
)

// regroup turns a query over a subquery's groups into one over the table's rows.
// That needs aggregates that do not notice how the rows were grouped first.
func (q *Block) regroup() (err error) {
	collapse := func(e sql.Expr) sql.Expr {
		if !aggregate.Is(e) {
			return nil
		}
		inner := aggregate.Regrouped(e.(*sql.Call))
		if inner != nil {
			return inner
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
