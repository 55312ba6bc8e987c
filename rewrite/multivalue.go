package rewrite

import (
	"slices"

	"decant/internal/aggregate"
	"decant/internal/plan/merge"
	"decant/internal/reason"
	"decant/internal/sql"
)

// A view that is grouped by a multi-value column has a base row in one group for each of its values. So it
// keeps its counts and sums in several spreads, and what a query does with the column picks one:
//
//	GROUP BY tags           each value, as the view shows its groups
//	WHERE tags = 'a'        each distinct value, since a row passes once however often it has the value
//	WHERE tags IN (...)     any, but only for aggregates that do not notice a row that is met twice
//	no mention              one value of each row

// overArrayKey gives a translator with the spread that the query needs.
func (t *translator) overArrayKey() *translator {
	if t.view.ArrayKey().Column == "" || slices.ContainsFunc(t.program.Query.Keys, t.mentionsArrayKey) {
		return t
	}
	chosen := *t
	chosen.spread = aggregate.OneValue
	return chosen.underValue(t.program.Query.Filter)
}

// underValue gives a translator that can restate one term of a filter, which looks for values of the array
// key. It gives t itself if the filter has no such term, or the key is in use already.
func (t *translator) underValue(filter sql.Expr) *translator {
	if t.spread != aggregate.OneValue {
		return t
	}
	array := t.view.ArrayKey()
	for _, term := range sql.Terms(sql.And, filter) {
		op := operatorOf(term)
		operands := sql.Children(term)
		if op != sql.Eq && op != sql.In || !array.Is(aggregate.WithoutAsValues(operands[0])) || t.implies(t.view.Filter.Expr, term) {
			continue
		}
		narrowed := *t
		narrowed.arrayTest = term
		switch {
		case len(operands) == 2 && slices.Contains(array.Spreads(), aggregate.DistinctValues):
			narrowed.spread = aggregate.DistinctValues
		case t.ignoresRepeats():
			narrowed.spread = aggregate.EachValue
		default:
			continue
		}
		return &narrowed
	}
	return t
}

// ignoresRepeats reports whether none of the query's aggregates notices a row that is met twice.
func (q *prepared) ignoresRepeats() bool {
	notices := func(state aggregate.State) bool { return !state.Kind.Facts().IgnoresRepeats }
	return !slices.ContainsFunc(q.program.Measures, func(m *aggregate.Measure) bool { return slices.ContainsFunc(m.States, notices) })
}

func (t *translator) mentionsArrayKey(e sql.Expr) bool {
	return t.view.Arrays != nil && t.view.ArrayKey().Is(aggregate.WithoutAsValues(e))
}

// arrayColumn is the view's column for a mention of the array key. It holds one of a row's values.
func (t *translator) arrayColumn(mention sql.Expr) sql.Expr {
	return storedKey(t.key(aggregate.WithoutAsValues(mention)))
}

// overValues restates the arrayTest, and refuses any other mention of the array key.
func (t *translator) overValues(e sql.Expr) (sql.Expr, error) {
	if e != t.arrayTest {
		return e, reason.MultiValue.Errorf("view %s has a group for each value of %s, and does not know which values share a row; "+
			"it serves GROUP BY that column, or one test of it with =, or one with IN if all aggregates ignore repeats", t.view.Name, t.view.ArrayKey().Column)
	}
	operands := slices.Clone(sql.Children(e))
	operands[0] = t.arrayColumn(operands[0])
	return sql.Apply(operatorOf(e), operands...), nil
}

// readFromArrayKey gets a state of all of the array key's values, in a query that does nothing else with that column.
func (t *translator) readFromArrayKey(state aggregate.State) (merge.Read, bool) {
	facts := state.Kind.Facts()
	if t.spread != aggregate.OneValue || !t.mentionsArrayKey(state.Arg) {
		return merge.Read{}, false
	}
	read := merge.Read{Rows: t.view.States[0].Rollup()[0]}
	state.MultiValue = false
	switch {
	case state.Kind == aggregate.Count:
		read.Cells = []sql.Expr{read.Rows}
		read.Rollup = true
	case facts.IgnoresRepeats || facts.ByValue:
		read.Cells = state.Read(t.arrayColumn(state.Arg))
	}
	return read, read.Cells != nil
}
