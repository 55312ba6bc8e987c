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
	q.replaceShown(func(e sql.Expr) sql.Expr { return sql.Replace(e, collapse) })
	if q.Selection {
		return reason.UnsupportedQuery.Errorf("the query selects a subquery's groups as they are; query the table itself")
	}
	return err
}

// replaceShown changes each expression that is selected or sorted on, and HAVING.
func (q *Block) replaceShown(change func(sql.Expr) sql.Expr) {
	for i := range q.Outputs {
		q.Outputs[i].Expr = change(q.Outputs[i].Expr)
	}
	for i := range q.OrderBy {
		q.OrderBy[i].Expr = change(q.OrderBy[i].Expr)
	}
	q.Having = change(q.Having)
}
