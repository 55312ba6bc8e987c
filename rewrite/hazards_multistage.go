package rewrite

import (
	"slices"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/query"
	"decant/internal/reason"
	"decant/internal/sql"
)

// The checks in this file refuse what only the multi-stage engine answers oddly.

func (q *prepared) checkEngine() error {
	if !q.dialect.MultiStage {
		return nil
	}
	if release := q.table.Settings.Release; !release.AtLeast(1, 2) {
		return reason.UnsupportedQuery.Errorf("the multi-stage engine of Pinot %v is too limited", release)
	}
	for _, state := range q.program.States {
		if sums := state.Kind == aggregate.Sum || state.Kind == aggregate.Moments; sums && q.computesWith(state.Arg, pinot.Float, pinot.BigDecimal) {
			return reason.UnsupportedFunction.Errorf("the multi-stage engine does not add up %v in doubles", state.Arg)
		}
	}
	return nil
}

// checkSimplified refuses a column that is tested both inside an OR and beside it, or
// by a term that may let all its values through. The multi-stage engine may then turn a
// test into IS NOT NULL, which sees nulls even with null handling off.
func (q *prepared) checkSimplified() error {
	table := q.table.Inventory.Table
	keepsNulls := table.Schema.ColumnBasedNulls || slices.ContainsFunc(table.Configs, func(c pinot.TableConfig) bool { return c.Index.NullHandling })
	if !q.dialect.MultiStage || q.program.Mode.Nulls || !keepsNulls {
		return nil
	}
	for _, state := range q.program.States {
		terms := sql.Terms(sql.And, sql.Apply(sql.And, q.program.Query.Filter, state.Filter))
		for i, term := range terms {
			if column := q.maybeExhausted(term); column != "" {
				return reason.NullHandling.Errorf("the multi-stage engine may drop the nulls of %s, if %v holds for all its values", column, term)
			}
			if len(sql.Terms(sql.Or, term)) < 2 {
				continue
			}
			beside := query.Columns(slices.Concat(terms[:i], terms[i+1:])...)
			for _, column := range query.Columns(term) {
				if column != table.TimeColumn() && slices.Contains(beside, column) {
					return reason.NullHandling.Errorf("the multi-stage engine may drop the nulls of %s, which is tested inside an OR and beside it", column)
				}
			}
		}
	}
	return nil
}

// maybeExhausted names a column whose tests in a term may hold for all its values or for
// none, or gives "". A list of values can do that only for a BOOLEAN.
func (q *prepared) maybeExhausted(term sql.Expr) string {
	tests, open := map[string]int{}, map[string]bool{}
	sql.Find(term, func(e sql.Expr) bool {
		if test, ok := e.(*sql.Operation); ok && test.Op != sql.And && test.Op != sql.Or && test.Op != sql.Not {
			if column, ok := test.Args[0].(*sql.Column); ok {
				name, lists, boolean := column.Name.Text, test.Op == sql.In || test.Op == sql.NotIn, q.reads(column, pinot.Boolean)
				if tests[name]++; boolean && lists && len(test.Args) > 2 {
					tests[name]++
				}
				open[name] = open[name] || boolean || test.Op != sql.Eq && test.Op != sql.In
			}
		}
		return false
	})
	for _, column := range query.Columns(term) {
		if tests[column] > 1 && open[column] && column != q.table.Inventory.Table.TimeColumn() {
			return column
		}
	}
	return ""
}
