package delta

import (
	"errors"
	"slices"

	"decant/internal/sql"
)

// Two runs of a query may break a tie differently. If a scope held only some of the rows that
// depend on one such choice, the view would mix two runs, and could lose a row or have it twice.

// ErrTies says that a view has no key that keeps tied rows together.
var ErrTies = errors.New("a window or a subquery's LIMIT may pick among tied rows, and no output keeps those together; " +
	"show a column of the window's PARTITION BY, or order the subquery by all of its outputs or group keys")

// tieBreakers lists the parts of a query whose rows may depend on how a tie is broken.
func tieBreakers(query *sql.Select) (found []*sql.Select) {
	sql.Walk(query, sql.Visitor{Query: func(s *sql.Select) {
		if s.Limited() && !totallyOrdered(s) || hasWindowThatBreaksTies(s) {
			found = append(found, s)
		}
	}})
	return found
}

// totallyOrdered reports whether only equal rows can tie in a query's order.
func totallyOrdered(query *sql.Select) bool {
	var identity []sql.Expr
	for _, key := range query.GroupBy {
		identity = append(identity, query.Resolve(key))
	}
	if identity == nil {
		for _, item := range query.Items {
			identity = append(identity, item.Expr)
		}
	}
	unordered := func(e sql.Expr) bool {
		return !slices.ContainsFunc(query.OrderBy, func(item sql.OrderItem) bool { return query.Resolve(item.Expr).String() == e.String() })
	}
	return identity != nil && !slices.ContainsFunc(identity, unordered)
}

// evenHanded are the window functions that give tied rows the same value, unless a frame parts those.
var evenHanded = []string{"rank", "denserank", "count", "sum", "avg", "min", "max"}

func hasWindowThatBreaksTies(query *sql.Select) bool {
	breaksTies := func(e sql.Expr) bool {
		analytic, ok := e.(*sql.Analytic)
		if !ok || analytic.Over == nil {
			return false
		}
		call, isCall := analytic.Call.(*sql.Call)
		mayHaveFrame := analytic.Over.Frame != nil || analytic.Over.Base.Text != ""
		return !isCall || mayHaveFrame || !slices.Contains(evenHanded, call.Func())
	}
	inItem := func(item sql.SelectItem) bool { return sql.Find(item.Expr, breaksTies) != nil }
	return slices.ContainsFunc(query.Items, inItem) || sql.Find(query.Having, breaksTies) != nil || sql.Find(query.Qualify, breaksTies) != nil
}

// partsTies reports whether the rows that depend on one of a tie breaker's choices may differ in the key.
// They cannot if the key's own values reach an input under it, as they do only by a column of its partition.
func (k *key) partsTies(breaker *sql.Select) bool {
	under := sql.TraitsOf(breaker).Tables
	return !slices.ContainsFunc(k.filters, func(f filter) bool { return f.direct() && slices.Contains(under, f.scan.source) })
}
