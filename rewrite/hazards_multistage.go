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

// checkSimplified refuses a column that is tested both inside an OR and beside it. The
// multi-stage engine may then turn the inner test into IS NOT NULL, which sees nulls
// even with null handling off.
func (q *prepared) checkSimplified() error {
	table := q.table.Inventory.Table
	keepsNulls := table.Schema.ColumnBasedNulls || slices.ContainsFunc(table.Configs, func(c pinot.TableConfig) bool { return c.Index.NullHandling })
	if !q.dialect.MultiStage || q.program.Mode.Nulls || !keepsNulls {
		return nil
	}
	for _, state := range q.program.States {
		terms := sql.Terms(sql.And, sql.Apply(sql.And, q.program.Query.Filter, state.Filter))
		for i, term := range terms {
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
