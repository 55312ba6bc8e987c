package rewrite

import (
	"slices"

	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/sql"
)

// The checks in this file refuse what only the multi-stage engine answers oddly.

func (q *prepared) checkEngine() error {
	if q.has(quirk.RunsOnlySimpleJoins) {
		return reason.UnsupportedQuery.Errorf("the multi-stage engine of Pinot %v is too limited", q.table.Settings.Release)
	}
	quotient := sql.Find(q.pushedDown(), func(e sql.Expr) bool { return operatorOf(e) == sql.Div && !rel.Constant(e) })
	if quotient != nil {
		return reason.UnsupportedQuery.Errorf("the multi-stage engine may test the rows, where %v keeps its fraction; move the test to WHERE", quotient)
	}
	for _, state := range q.program.States {
		if q.has(quirk.SumsInArgumentType) && state.Kind.Facts().AddsUp && q.computesWith(state.Arg, pinot.Float, pinot.BigDecimal) {
			return reason.UnsupportedFunction.Errorf("the multi-stage engine does not add up %v in doubles", state.Arg)
		}
		if q.has(quirk.RetypesCountedArithmetic) && state.Kind.Facts().ByValue && sql.Find(state.Arg, calculates) != nil {
			return reason.UnsupportedFunction.Errorf("the multi-stage engine types %v in another way when it counts its values than when it groups", state.Arg)
		}
	}
	return nil
}

func calculates(e sql.Expr) bool {
	return slices.Contains([]sql.Operator{sql.Add, sql.Sub, sql.Mul, sql.Div, sql.Mod, sql.Negate}, operatorOf(e))
}

// maybeFolded names a column whose tests in a term the planner may merge into one that
// holds for all its values or for none, or gives "". Tests of equality can add up to that
// only for a BOOLEAN.
func (q *prepared) maybeFolded(term sql.Expr) string {
	tests := map[string]int{}   // by column
	ranged := map[string]bool{} // the columns with a test that may pass more than a few values
	negated := negates(term)
	for _, test := range leaves(term) {
		op := operatorOf(test)
		boolean := q.reads(test, pinot.Boolean)
		listsBooleans := boolean && (op == sql.In || op == sql.NotIn) && len(sql.Children(test)) > 2
		outsideRange := op == sql.NotBetween || op == sql.Between && negated
		countsAsTwo := q.tangled(test) || outsideRange || listsBooleans
		for _, column := range rel.Columns(test) {
			tests[column]++
			if countsAsTwo {
				tests[column]++
			}
			if countsAsTwo || boolean || op != sql.Eq && op != sql.In {
				ranged[column] = true
			}
		}
	}
	for _, column := range rel.Columns(term) {
		if tests[column] > 1 && ranged[column] && column != q.timeColumn() {
			return column
		}
	}
	return ""
}

// mayContradict reports whether the planner may find the filter false by itself. It
// then gives other values for no rows.
func (q *prepared) mayContradict() bool {
	var tested []string
	for _, term := range sql.Terms(sql.And, q.program.Query.Filter) {
		columns := slices.DeleteFunc(rel.Columns(term), func(column string) bool { return column == q.timeColumn() })
		ranged := len(columns) > 0 && (negates(term) || sql.Find(term, func(e sql.Expr) bool { return operatorOf(e) == sql.Between }) != nil)
		again := slices.ContainsFunc(columns, func(column string) bool { return slices.Contains(tested, column) })
		if ranged || again || rel.Constant(term) || q.maybeFolded(term) != "" || q.reads(term, pinot.Boolean) {
			return true
		}
		tested = append(tested, columns...)
	}
	return false
}
