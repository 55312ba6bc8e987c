package cut

import (
	"decant/internal/aggregate"
	"decant/internal/sql"
)

// This file looks through the clauses of one SELECT, and not into its subqueries.

// groups reports whether a SELECT is known to make groups of its rows.
func groups(s *sql.Select) bool {
	return s.GroupBy != nil || s.Distinct && !s.Windowed() || len(aggregatesIn(expressionsOf(s)...)) > 0
}

// filtersOf lists the terms of WHERE and of the joins' conditions.
func filtersOf(s *sql.Select) (terms []sql.Expr) {
	var add func(*sql.Source)
	add = func(source *sql.Source) {
		if source != nil && source.Join != nil {
			add(source.Join.Left)
			add(source.Join.Right)
			terms = append(terms, sql.Terms(sql.And, source.Join.On)...)
		}
	}
	add(s.From)
	return append(terms, sql.Terms(sql.And, s.Where)...)
}

// expressionsOf lists the expressions of all the clauses. Some may be nil.
func expressionsOf(s *sql.Select) []sql.Expr {
	var exprs []sql.Expr
	for _, item := range s.Items {
		exprs = append(exprs, item.Expr)
	}
	exprs = append(exprs, filtersOf(s)...)
	exprs = append(exprs, s.GroupBy...)
	exprs = append(exprs, s.Having, s.Qualify)
	for _, item := range s.OrderBy {
		exprs = append(exprs, item.Expr)
	}
	return exprs
}

// aggregatesIn lists the aggregates that Decant knows. A window's own function is none, though it is spelt like one.
func aggregatesIn(exprs ...sql.Expr) (calls []sql.Expr) {
	for _, e := range exprs {
		if aggregate.Is(e) {
			calls = append(calls, e)
			continue
		}
		operands := sql.Children(e)
		if window, ok := e.(*sql.Analytic); ok && window.Over != nil {
			operands = append(sql.Children(window.Call), operands[1:]...)
		}
		calls = append(calls, aggregatesIn(operands...)...)
	}
	return calls
}

// subqueries lists the outermost subqueries in some expressions.
func subqueries(exprs ...sql.Expr) (queries []*sql.Select) {
	for _, e := range exprs {
		sql.Find(e, func(e sql.Expr) bool {
			if subquery, ok := e.(*sql.Subquery); ok {
				queries = append(queries, subquery.Query)
			}
			return false
		})
	}
	return queries
}

// TestsNull reports whether an expression has a part that tells a null from a value.
func TestsNull(e sql.Expr) bool {
	return sql.Find(e, func(e sql.Expr) bool {
		switch e := e.(type) {
		case *sql.Operation:
			return e.Op == sql.IsNull || e.Op == sql.IsNotNull || e.Op == sql.DistinctFrom || e.Op == sql.NotDistinctFrom
		case *sql.Call:
			return e.Func() == "coalesce"
		}
		return false
	}) != nil
}
