package rewrite

import (
	"slices"
	"strings"

	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
)

// The checks in this file refuse the queries whose answer in Pinot is not what the
// values alone would give.

// has reports whether the engine and release that would run the query have a quirk.
func (q *prepared) has(behaviour quirk.Quirk) bool { return q.dialect.Profile.Has(behaviour) }

// checkUnselected refuses what the single-stage engine gets wrong in HAVING and ORDER
// BY. It ignores a FILTER there unless the select list has one, and sorts a number that
// a CASE gives as text.
func (q *prepared) checkUnselected() error {
	bound := q.program.Query
	filtered := func(e sql.Expr) bool { call, ok := e.(*sql.Call); return ok && call.Filter != nil }
	selected := slices.ContainsFunc(bound.Outputs, func(item sql.SelectItem) bool { return sql.Find(item.Expr, filtered) != nil })
	for _, measure := range q.program.Measures {
		if filtered(measure.Call) && !selected && q.has(quirk.IgnoresUnselectedFilter) {
			return reason.UnsupportedQuery.Errorf("Pinot ignores the FILTER of %v unless the select list has one; select it too", measure.Call)
		}
	}
	for _, item := range bound.OrderBy {
		if q.has(quirk.FailsToSortDistinctBytes) && len(q.program.Measures) == 0 && q.reads(item.Expr, pinot.Bytes) {
			return reason.UnsupportedQuery.Errorf("old releases may fail to sort distinct rows by the BYTES %v", item.Expr)
		}
		if q.has(quirk.SortsCaseNumbersAsText) && aggregates(item.Expr) && mayGiveLiteral(item.Expr) {
			return reason.UnsupportedQuery.Errorf("Pinot sorts the numbers written in %v as text; CAST the whole to DOUBLE", item.Expr)
		}
	}
	return nil
}

// checkFiltered refuses the filtered aggregates that Pinot fails on or miscounts: those
// under a NOT in WHERE, and those with a number that it adapts to a column only in WHERE.
// The multi-stage engine makes a FILTER of a CASE, and a NOT of a test of a BOOLEAN.
func (q *prepared) checkFiltered() error {
	where := sql.Apply(sql.And, q.program.Query.Filter, q.pushedDown())
	testsBoolean := func(e sql.Expr) bool { return operatorOf(e).Compares() && q.reads(e, pinot.Boolean) }
	negated := negates(where) || q.has(quirk.NegatesBooleanTests) && sql.Find(where, testsBoolean) != nil
	for _, measure := range q.program.Measures {
		if measure.Facts().FailsOnEmptyGroup && measure.Call.Filter != nil && len(q.program.Query.Keys) > 0 {
			return reason.UnsupportedQuery.Errorf("Pinot may fail on %v for a group that the filter empties", measure.Call)
		}
	}
	for _, state := range q.program.States {
		_, isCase := state.Arg.(*sql.Case)
		switch {
		case negated && (state.Filter != nil || isCase && q.has(quirk.CaseBecomesFilter)):
			return reason.UnsupportedQuery.Errorf("Pinot may miscount a filtered aggregate under a NOT in WHERE")
		case q.has(quirk.RestatesChoiceInFilter) && sql.Find(state.Filter, chooses) != nil:
			return reason.UnsupportedQuery.Errorf("the multi-stage engine restates %v as a test that takes nulls in another way", state.Filter)
		case q.has(quirk.AdaptsNumbersOnlyInWhere) && q.reads(state.Filter, pinot.Float):
			return reason.UnsupportedQuery.Errorf("Pinot compares a FLOAT in another way in %v than in WHERE", state.Filter)
		case q.has(quirk.AdaptsNumbersOnlyInWhere) && q.misfits(state.Filter):
			return reason.UnsupportedQuery.Errorf("Pinot may fail on %v, which compares whole numbers with a value that they cannot hold", state.Filter)
		}
	}
	return nil
}

// checkSortedMerge refuses the queries whose groups newer servers merge in the order
// of their keys, if several keys are computed: they then take those keys for one.
func (q *prepared) checkSortedMerge() error {
	const sortsBelow = 10_000
	bound := q.program.Query
	computed := 0
	if !q.has(quirk.MixesComputedSortKeys) || bound.Selection || bound.Having != nil || *bound.Limit >= sortsBelow {
		return nil
	}
	sorted := rel.NewIndex(bound.Shown()[len(bound.Outputs):])
	for _, key := range bound.Keys {
		if sorted.Of(key) < 0 {
			return nil
		}
		if _, column := key.(*sql.Column); !column {
			computed++
		}
	}
	if computed > 1 && len(bound.OrderBy) == len(bound.Keys) && len(q.program.Measures) > 0 {
		return reason.UnsupportedQuery.Errorf("Pinot mixes up groups that it sorts by several computed keys; use a LIMIT of %d or more", sortsBelow)
	}
	return nil
}

// mayGiveLiteral reports whether e may pass on a number literal as it is.
func mayGiveLiteral(e sql.Expr) bool {
	switch e := e.(type) {
	case *sql.Literal:
		return e.Kind == sql.NumberLiteral
	case *sql.Case:
		return mayGiveLiteral(e.Else) || slices.ContainsFunc(e.Whens, func(when sql.When) bool { return mayGiveLiteral(when.Then) })
	case *sql.Call:
		return e.Func() == "coalesce" && slices.ContainsFunc(e.Args, mayGiveLiteral)
	}
	return false
}

// checkFilters refuses the filters that Pinot answers otherwise on the base table
// than on a column of the same values.
func (q *prepared) checkFilters() error {
	filters := []sql.Expr{q.program.Query.Filter, q.pushedDown()}
	for _, state := range q.program.States {
		filters = append(filters, state.Filter)
	}
	for i, filter := range filters {
		// Only WHERE reaches the base table as it was written, so only there can a disputed range be left to Pinot.
		if err := timeexpr.CheckFilter(filter, q.schema(), q.dialect, i > 0); err != nil {
			return reason.TimeFilterInexact.Errorf("%v", err)
		}
		call := sql.Find(filter, q.matchesByIndex)
		if call != nil {
			return reason.TableSettings.Errorf("an FST index, which an edited table may keep until it is reloaded, gives %v another syntax of patterns", call)
		}
		call = sql.Find(filter, q.searchesByPlace)
		if call != nil {
			return reason.TableSettings.Errorf("an H3 index, which an edited table may keep until it is reloaded, may give %v other rows", call)
		}
	}
	return nil
}

func (q *prepared) searchesByPlace(e sql.Expr) bool {
	call, ok := e.(*sql.Call)
	if !ok || !slices.Contains([]string{"stdistance", "stwithin", "stcontains"}, call.Func()) {
		return false
	}
	isH3 := func(setting pinot.TableSetting) bool {
		return strings.HasPrefix(setting.Path, "fieldConfigList.indexes.h3")
	}
	return q.editPending() || slices.ContainsFunc(q.table.Inventory.Table.Settings, isH3)
}

func (q *prepared) matchesByIndex(e sql.Expr) bool {
	call, ok := e.(*sql.Call)
	return ok && call.Func() == "regexplike" && (q.editPending() || slices.ContainsFunc(rel.Columns(call), q.table.Inventory.Table.HasFST))
}

func (q *prepared) checkHaving() error {
	having := q.program.Query.Having
	if having != nil && !rel.Predicate(having) {
		return reason.UnsupportedQuery.Errorf("HAVING %v is not a comparison", having)
	}
	return nil
}
