package rewrite

import (
	"fmt"
	"slices"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/sql"
)

// The checks in this file refuse the conditions that Pinot applies to nulls by
// other rules than SQL's.

func (q *prepared) checkNulls() error {
	bound := q.program.Query
	release := q.table.Settings.Release
	onlyCounts := len(bound.Keys) == 0 && !slices.ContainsFunc(q.program.States, func(s aggregate.State) bool { return s.Kind != aggregate.Rows })
	switch {
	case !q.program.Mode.Nulls:
	case q.has(quirk.UnsoundNullHandling):
		return reason.NullHandling.Errorf("null handling in Pinot %v is unsound", release)
	case onlyCounts && (bound.Filter != nil || len(q.program.States) > 1):
		return reason.NullHandling.Errorf("Pinot lets nulls through some filters of a lone COUNT(*)")
	case slices.ContainsFunc(q.program.States, func(s aggregate.State) bool { return rel.Constant(s.Arg) && q.tangled(s.Arg) }):
		return reason.NullHandling.Errorf("Pinot may take an aggregate of a constant NULL for one of a value")
	}
	return nil
}

// keepsNulls reports whether segments may record nulls. Until a reload, they go on doing so when told to stop.
func (q *prepared) keepsNulls() bool { return q.nullability().anyColumn() }

// checkNullTests refuses the conditions under which Pinot may mistake nulls. For each aggregate it
// takes WHERE, the aggregate's own filter, and whatever the planner moves there, together.
func (q *prepared) checkNullTests() error {
	if !q.keepsNulls() {
		return nil
	}
	pushed := q.pushedDown()
	test := sql.Find(pushed, testsNull)
	if test != nil {
		return reason.NullHandling.Errorf("the multi-stage engine may apply %v to the rows, not the groups; move it to WHERE", test)
	}
	for _, measure := range q.program.Measures {
		cast := sql.Find(measure.Call, q.castsBoolean)
		if cast != nil && q.has(quirk.TestsCastBooleanForNull) {
			return reason.NullHandling.Errorf("the multi-stage engine makes a test for nulls of %v", cast)
		}
	}
	checked := map[string]bool{}
	for _, state := range q.program.States {
		own := sql.Apply(sql.And, state.Filter, q.filterOfCase(state.Arg))
		if checked[fmt.Sprint(own)] {
			continue
		}
		checked[fmt.Sprint(own)] = true
		if own != nil && q.mistakesNullsInFilter() {
			return reason.NullHandling.Errorf("Pinot may count nulls that fail %v beside a WHERE, or fail the query; move the WHERE into each FILTER", own)
		}
		condition := sql.Apply(sql.And, q.program.Query.Filter, pushed, own)
		if q.leaksNulls(condition) || q.starTreeLeaksNulls(condition) {
			return reason.NullHandling.Errorf("Pinot may let nulls through %v in some segments", condition)
		}
		if err := q.checkFolded(sql.Terms(sql.And, condition)); err != nil {
			return err
		}
	}
	return nil
}

// starTreeLeaksNulls reports whether a star-tree may answer a condition as if no row had a null.
func (q *prepared) starTreeLeaksNulls(condition sql.Expr) bool {
	mayHaveTree := q.table.Inventory.Table.HasStarTree() || q.editPending()
	notTime := func(column string) bool { return column != q.timeColumn() }
	return q.program.Mode.Nulls && q.has(quirk.StarTreeDropsTrueTests) && mayHaveTree && slices.ContainsFunc(rel.Columns(condition), notTime)
}

// mistakesNullsInFilter reports whether null handling may fail on an aggregate's own filter.
func (q *prepared) mistakesNullsInFilter() bool {
	return q.program.Mode.Nulls && q.has(quirk.MistakesNullsInFilter) && q.program.Query.Filter != nil
}

func (q *prepared) castsBoolean(e sql.Expr) bool {
	cast, ok := e.(*sql.Cast)
	return ok && q.computesWith(cast.Value, pinot.Boolean)
}

// filterOfCase is the FILTER that the multi-stage engine may make of an aggregate's argument.
func (q *prepared) filterOfCase(arg sql.Expr) sql.Expr {
	if c, ok := arg.(*sql.Case); ok && q.has(quirk.CaseBecomesFilter) && c.Operand == nil && len(c.Whens) == 1 {
		return c.Whens[0].If
	}
	return nil
}

// pushedDown is the part of HAVING that the multi-stage engine moves to WHERE.
func (q *prepared) pushedDown() sql.Expr {
	if !q.has(quirk.PushesHavingDown) {
		return nil
	}
	terms := slices.Clone(sql.Terms(sql.And, q.program.Query.Having))
	return sql.Apply(sql.And, slices.DeleteFunc(terms, aggregates)...)
}

func aggregates(e sql.Expr) bool { return sql.Find(e, aggregate.Is) != nil }

// leaksNulls reports whether null handling may fail on a condition. A NOT keeps the
// nulls of a segment in which no value passes its operand, and the multi-stage engine
// makes a NOT of most tests of a BOOLEAN.
func (q *prepared) leaksNulls(condition sql.Expr) bool {
	if !q.program.Mode.Nulls || !q.keepsNulls() {
		return false
	}
	leaks := func(test sql.Expr) bool {
		becomesNot := q.has(quirk.NegatesBooleanTests) && q.reads(test, pinot.Boolean) && !asksForTrue(test)
		return becomesNot || q.tangled(test)
	}
	return negates(condition) || slices.ContainsFunc(leaves(condition), leaks)
}

// asksForTrue reports whether a test is a BOOLEAN column by itself, or compared with TRUE.
func asksForTrue(test sql.Expr) bool {
	columns := rel.Columns(test)
	column := sql.Col(columns[0])
	isTrue := sql.Apply(sql.Eq, column, &sql.Literal{Kind: sql.BoolLiteral, Text: "true"})
	return rel.IndexOf([]sql.Expr{column, isTrue}, test) >= 0
}

// checkFolded refuses a column that is tested both inside an OR and beside it, or by a
// term that may let all its values through. The multi-stage engine may then turn a
// test into TRUE or IS NOT NULL, whether null handling is on or off.
func (q *prepared) checkFolded(terms []sql.Expr) error {
	if !q.has(quirk.FoldsTests) {
		return nil
	}
	termsWith := map[string]int{} // by column
	for _, term := range terms {
		for _, column := range rel.Columns(term) {
			termsWith[column]++
		}
	}
	for _, term := range terms {
		folded := q.maybeFolded(term)
		if folded != "" {
			return reason.NullHandling.Errorf("the multi-stage engine may mistake the nulls of %s, if %v holds for all its values", folded, term)
		}
		if len(sql.Terms(sql.Or, term)) < 2 {
			continue
		}
		for _, column := range rel.Columns(term) {
			if column != q.timeColumn() && termsWith[column] > 1 {
				return reason.NullHandling.Errorf("the multi-stage engine may mistake the nulls of %s, which is tested inside an OR and beside it", column)
			}
		}
	}
	return nil
}

// mayFoldAfterGrouping reports whether the multi-stage planner may settle a test of a
// group's values as if none were null.
func (q *prepared) mayFoldAfterGrouping() bool {
	bound := q.program.Query
	folds := func(e sql.Expr) bool {
		c, isCase := e.(*sql.Case)
		asksOfKey := testsNull(e) && slices.ContainsFunc(sql.Children(e), func(e sql.Expr) bool { return !rel.Constant(e) && !aggregates(e) })
		neverNull := q.program.Mode.CountsNulls && len(bound.Keys) > 0 // the planner believes that no aggregate is null
		branches := isCase && (len(c.Whens) > 1 || chooses(c.Whens[0].If))
		return asksOfKey || testsNull(e) && neverNull || branches || rel.Predicate(e) && q.maybeFolded(e) != ""
	}
	return slices.ContainsFunc(append(bound.Shown(), bound.Having), func(e sql.Expr) bool {
		return !aggregate.Is(e) && q.program.KeyIndex(e) < 0 && sql.Find(e, folds) != nil
	})
}
