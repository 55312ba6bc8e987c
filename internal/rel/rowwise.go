package rel

import "decant/internal/sql"

// RowWise reports whether an expression is known to be computed from one row alone.
// A function that is not known may be an aggregate.
func RowWise(e sql.Expr) bool {
	return e != nil && sql.Find(e, func(e sql.Expr) bool {
		call, ok := e.(*sql.Call)
		return ok && !deterministic(call.Func()) && call.Func() != "lookup"
	}) == nil
}

// LooksUp reports whether an expression reads another table with lookUp(). Its value for a row may
// change with that table, so it must not be stored or remembered.
func LooksUp(e sql.Expr) bool {
	return sql.Find(e, func(e sql.Expr) bool {
		call, ok := e.(*sql.Call)
		return ok && call.Func() == "lookup"
	}) != nil
}
