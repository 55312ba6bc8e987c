package cut

import (
	"slices"
	"strconv"

	"decant/internal/rel/joins"
	"decant/internal/sql"
)

// A join repeats or drops each of the core's groups just as it would each of that group's rows. So a
// sum is the sum of the groups' sums, a count that of their counts, and an aggregate that ignores
// repeats is as it was.

// aggregate restates an aggregate for the rest of the query.
func (x *splitter) aggregate(call *sql.Call) sql.Expr {
	if !x.regroups {
		if slices.ContainsFunc(sql.Children(call), func(e sql.Expr) bool { return !x.within(e) }) {
			x.refuse("%v reads more than the table's columns", call)
		}
		return x.output(call)
	}
	if len(call.Args) != 1 || mayBeNull(call.Args[0]) {
		x.refuse("%v cannot be computed before the join", call)
		return call
	}
	if call.Filter != nil {
		x.checkConditional(call)
	}
	name := call.Func()
	arg := call.Args[0]
	again := func(function string, arg sql.Expr) *sql.Call {
		return &sql.Call{Name: function, Args: []sql.Expr{arg}, Filter: x.outside(call.Filter)}
	}
	switch {
	case name == "distinctcount" || name == "count" && call.Distinct:
		return sql.MapChildren(call, x.outside)
	case call.Distinct:
	case name == "min" || name == "max":
		return again(call.Name, x.extreme(call))
	case name == "sum" && CountsRows(arg) && call.Filter == nil:
		x.checkConditional(call)
		if x.query.GroupBy == nil {
			x.refuse("%v is NULL or 0 for no rows, as the planner moves its CASE", call)
		}
		count := again("SUM", x.output(sql.Fn("COUNT", &sql.Star{})))
		count.Filter = x.outside(arg.(*sql.Case).Whens[0].If)
		return sql.Fn("COALESCE", count, sql.Int(0))
	case name == "sum":
		return again("SUM", x.total(call, arg))
	case name == "count" && x.within(arg):
		return sql.Fn("COALESCE", again("SUM", x.output(sql.Fn("COUNT", arg))), sql.Int(0))
	case name == "avg" && x.within(arg) && call.Filter == nil && !Chooses(arg):
		sum := &sql.Cast{Value: again("SUM", x.output(sql.Fn("SUM", arg))), Type: "DOUBLE"}
		return sql.Apply(sql.Div, sum, again("SUM", x.output(sql.Fn("COUNT", arg))))
	}
	x.refuse("%v cannot be computed before the join", call)
	return call
}

// afterJoin reports whether the original surely aggregates in a stage after a join, as the rest will.
// Otherwise servers may do so as they scan, and they give other values than NULL for no rows.
func (x *splitter) afterJoin() bool {
	return slices.ContainsFunc(x.from.Operands, func(o *joins.Operand) bool { return o.Source.IsTable() && !slices.Contains(x.inside, o) })
}

// checkConditional refuses an aggregate of only some rows, unless it is known what that gives for none.
func (x *splitter) checkConditional(call *sql.Call) {
	if x.nulls || !x.afterJoin() {
		x.refuse("what %v gives for no rows depends on where Pinot computes it", call)
	}
}

// extreme gives the argument of a minimum or a maximum, over the core's groups.
func (x *splitter) extreme(call *sql.Call) sql.Expr {
	if x.query.GroupBy == nil && !x.afterJoin() {
		x.refuse("what %v gives for no rows depends on where Pinot computes it", call)
	}
	if x.within(call.Args[0]) {
		return x.output(sql.Fn(call.Name, call.Args[0]))
	}
	return x.outside(call.Args[0])
}

// total gives the sum of e over the rows behind one of the core's groups.
func (x *splitter) total(call *sql.Call, e sql.Expr) sql.Expr {
	if literal, ok := e.(*sql.Literal); ok {
		n, err := strconv.Atoi(literal.Text)
		switch {
		case err != nil || literal.Kind != sql.NumberLiteral:
			x.refuse("%v adds up a constant that is no whole number", call)
		case n != 0:
			return sql.Apply(sql.Mul, x.output(sql.Fn("COUNT", &sql.Star{})), literal)
		}
		return literal
	}
	if x.within(e) && !Chooses(e) {
		return x.output(sql.Fn("SUM", e))
	}
	// Whether a sum of a CASE is NULL or 0 for a group with no match depends on the joins around it.
	x.refuse("%v adds up values of a joined table, or a CASE that does not only count", call)
	return e
}

// Chooses reports whether e has a CASE. After a join, a sum of one may be NULL for a group in which no row takes
// a branch other than 0, where servers give 0.
func Chooses(e sql.Expr) bool {
	return sql.Find(e, func(e sql.Expr) bool { _, ok := e.(*sql.Case); return ok }) != nil
}

// CountsRows reports whether e is CASE WHEN condition THEN 1 ELSE 0 END. A sum of that is never NULL for a group.
func CountsRows(e sql.Expr) bool {
	choice, ok := e.(*sql.Case)
	if !ok || choice.Operand != nil || len(choice.Whens) != 1 || choice.Else == nil {
		return false
	}
	return choice.Whens[0].Then.String() == "1" && choice.Else.String() == "0"
}

// mayBeNull reports whether e makes nulls of its own, or looks for them.
func mayBeNull(e sql.Expr) bool {
	return TestsNull(e) || sql.Find(e, func(e sql.Expr) bool {
		switch e := e.(type) {
		case *sql.Literal:
			return e.Kind == sql.NullLiteral
		case *sql.Case:
			return e.Else == nil
		case *sql.Call:
			return e.Func() == "nullif"
		}
		return false
	}) != nil
}
