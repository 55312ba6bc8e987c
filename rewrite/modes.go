package rewrite

import (
	"slices"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/sql"
)

// A view is built with null handling or without it, and serves queries in the other mode too where that
// makes no difference. A key that is a plain column keeps its nulls either way. For the rest, a view that is
// built without null handling keeps spare states, which cost a build no further query:
//
//   - For a sum, a minimum, a maximum or a count, the same state without the nulls, and the number of values.
//   - For anything else, the number of rows with a null. The state serves if that is zero in the rows read.

func errOtherMode(view *catalog.View) error {
	return reason.NullHandling.Errorf("view %s has null handling set to %t, and may have met nulls that matter to the query", view.Name, view.NullHandling)
}

// nullability says which columns of a table may hold nulls.
type nullability struct {
	table *pinot.Table
	// unsettled says that servers may still follow earlier settings, under which any column may.
	unsettled bool
}

func (q *prepared) nullability() nullability {
	return nullability{table: q.table.Inventory.Table, unsettled: q.editPending()}
}

func (n nullability) anyColumn() bool {
	storesNulls := func(c pinot.TableConfig) bool { return c.Index.NullHandling }
	return n.unsettled || n.table.Schema.ColumnBasedNulls || slices.ContainsFunc(n.table.Configs, storesNulls)
}

// among lists, in order, the columns of some expressions that may hold nulls.
func (n nullability) among(exprs ...sql.Expr) []string {
	if !n.anyColumn() {
		return nil
	}
	columns := slices.DeleteFunc(rel.Columns(exprs...), func(name string) bool {
		field, _ := n.table.Schema.Field(name)
		return field.NotNull && n.table.Schema.ColumnBasedNulls && !n.unsettled
	})
	slices.Sort(columns)
	return columns
}

// makesNull reports whether e may be null where none of its columns is.
func makesNull(e sql.Expr) bool {
	return sql.Find(e, func(e sql.Expr) bool {
		switch e := e.(type) {
		case *sql.Literal:
			return e.Kind == sql.NullLiteral
		case *sql.Case:
			return e.Else == nil
		case *sql.Call:
			return e.Func() == "nullif" || e.Func() == "mapvalue"
		}
		return operatorOf(e) == sql.Index
	}) != nil
}

// keepsMoreWithDefaults reports whether every row that passes a filter with null handling passes it without.
func keepsMoreWithDefaults(filter sql.Expr) bool {
	hidesNull := func(e sql.Expr) bool {
		_, isCall := e.(*sql.Call)
		distinct := operatorOf(e) == sql.DistinctFrom || operatorOf(e) == sql.NotDistinctFrom
		return chooses(e) || distinct || isCall && slices.Contains([]string{"coalesce", "least", "greatest"}, e.(*sql.Call).Func())
	}
	testsComputed := func(e sql.Expr) bool {
		if !testsNull(e) {
			return false
		}
		_, ofColumn := sql.Children(e)[0].(*sql.Column)
		return !ofColumn
	}
	return !negates(filter) && sql.Find(filter, hidesNull) == nil && sql.Find(filter, testsComputed) == nil
}

// unlessNull is a value for the rows in which none of some columns is null, and another for the rest.
func unlessNull(columns []string, value, otherwise sql.Expr) sql.Expr {
	var tests []sql.Expr
	for _, column := range columns {
		tests = append(tests, sql.Apply(sql.IsNull, sql.Col(column)))
	}
	return &sql.Case{Whens: []sql.When{{If: sql.Apply(sql.Or, tests...), Then: otherwise}}, Else: value}
}

// nullCount counts the rows that pass a filter, and have a null in one of some columns.
func nullCount(columns []string, filter sql.Expr) aggregate.State {
	return aggregate.State{Kind: aggregate.Sum, Arg: unlessNull(columns, sql.Int(0), sql.Int(1)), Filter: filter}
}

// skipping gives the states that hold, without null handling, what a state holds with it: its value, and
// the number of values behind that. It is not ok if there are none, or if no column may be null.
func (n nullability) skipping(state aggregate.State) (value, count aggregate.State, ok bool) {
	columns := n.among(state.Arg)
	if len(columns) == 0 || len(n.among(state.Filter)) > 0 || makesNull(state.Filter) {
		return value, count, false
	}
	count = aggregate.State{Kind: aggregate.Sum, Arg: unlessNull(columns, sql.Int(1), sql.Int(0)), Filter: state.Filter}
	_, ofColumn := state.Arg.(*sql.Column)
	switch {
	case state.Kind == aggregate.Count && (ofColumn || n.isArithmetic(state.Arg)):
		return count, count, true
	case state.Kind != aggregate.Sum && state.Kind != aggregate.Min && state.Kind != aggregate.Max, !n.isArithmetic(state.Arg):
		return value, count, false
	}
	// Even a sum needs this: a null is stored as the default that its column had then, which may not be zero.
	value = state
	value.Arg = unlessNull(columns, state.Arg, &sql.Cast{Value: sql.Str(state.Kind.Cells()[0].Neutral), Type: "DOUBLE"})
	return value, count, true
}

// isArithmetic reports whether e computes with numbers alone, and so is null just where one of its columns is.
func (n nullability) isArithmetic(e sql.Expr) bool {
	return sql.Find(e, func(e sql.Expr) bool {
		switch e := e.(type) {
		case *sql.Column:
			field, _ := n.table.Schema.Field(e.Name.Text)
			return !field.Type.Numeric() || field.MultiValue()
		case *sql.Literal:
			return e.Kind != sql.NumberLiteral
		}
		return !calculates(e)
	}) == nil
}

// choosingRows lists the columns that may be null, and that decide whether a view holds a row.
func (n nullability) choosingRows(view *catalog.View) []string {
	if view.Time == nil {
		return n.among(view.Filter.Expr)
	}
	return n.among(view.Filter.Expr, sql.Col(view.Time.Column.Name))
}

// SpareStates lists what a view of groups must store, besides its own states, to serve queries with null handling.
func SpareStates(view *catalog.View, table *pinot.Table, release pinot.Release) []aggregate.State {
	n := nullability{table: table}
	if view.NullHandling || view.Projection || view.ArrayKey().Column != "" || !n.anyColumn() || !release.Has(quirk.GroupsByNullTest) {
		return nil
	}
	mode := view.Mode()
	mode.Nulls = true
	core := view.Core()
	core.Outputs = slices.DeleteFunc(core.Outputs, func(output sql.SelectItem) bool {
		_, err := merge.Compile(&rel.Block{Keys: core.Keys, Outputs: []sql.SelectItem{output}}, mode)
		return err != nil // no query with null handling has this aggregate
	})
	program, err := merge.Compile(core, mode)
	if err != nil {
		return nil // nor one of its HAVING
	}
	var spare []aggregate.State
	countNulls := func(columns []string, filter sql.Expr) {
		if len(columns) > 0 {
			spare = append(spare, nullCount(columns, filter))
		}
	}
	countNulls(n.choosingRows(view), nil)
	for _, state := range program.States {
		if value, count, ok := n.skipping(state); ok {
			spare = append(spare, value, count)
		} else {
			countNulls(n.among(state.Arg, state.Filter), state.Filter)
		}
	}
	untestable := func(name string) bool {
		field, _ := table.Schema.Field(name)
		return field.MultiValue() || slices.ContainsFunc(table.Schema.Maps, func(f pinot.Field) bool { return f.Name == name })
	}
	return slices.DeleteFunc(spare, func(state aggregate.State) bool {
		return slices.ContainsFunc(rel.Columns(state.Arg), untestable) || view.Stored(aggregate.State{Kind: aggregate.Rows, Filter: state.Filter}) == nil
	})
}

// sameInBothModes reports whether what the view stored for e is what the query's mode gives.
func (t *translator) sameInBothModes(e sql.Expr) bool {
	return !t.otherMode || !makesNull(e) && len(t.nullability().among(e)) == 0
}

// requireNoNulls has the plan check that some columns have no null in the rows that pass a filter, if the view counts them.
func (t *translator) requireNoNulls(columns []string, filter sql.Expr) bool {
	if len(columns) == 0 {
		return true
	}
	count := t.view.Stored(nullCount(columns, filter))
	if count == nil || t.view.NullHandling || t.program.Query.Selection {
		return false
	}
	if !slices.Contains(t.nulls, count.Columns[0]) {
		t.nulls = append(t.nulls, count.Columns[0])
	}
	return true
}

// sameRowsInBothModes reports whether the view stands for the rows that it would in the query's mode.
func (t *translator) sameRowsInBothModes() bool {
	filter := t.view.Filter.Expr
	if t.view.ArrayKey().Column != "" {
		return false // Pinot has no null handling for a multi-value key
	}
	if t.view.NullHandling {
		return t.sameInBothModes(filter) // lacksNullTimes checks the time
	}
	keepsAll := t.sameInBothModes(filter) || !makesNull(filter) && keepsMoreWithDefaults(filter)
	return keepsAll && t.requireNoNulls(t.nullability().choosingRows(t.view), nil)
}

// lacksNullTimes reports whether a view with null handling may have left out rows whose time is null. A query
// without null handling reads those at the default time.
func (q *prepared) lacksNullTimes(c *candidate) bool {
	if !c.NullHandling || q.program.Mode.Nulls || len(q.nullability().choosingRows(c.View)) == 0 {
		return false
	}
	return slices.ContainsFunc(c.buckets, func(bucket *freshness.Bucket) bool { return bucket.MatchedRows != bucket.SourceRows })
}

// holdsInOtherMode reports whether a state, as the view has stored it, is right for the query.
func (t *translator) holdsInOtherMode(state aggregate.State) bool {
	n := t.nullability()
	switch {
	case makesNull(state.Arg) || makesNull(state.Filter):
		return false
	case t.view.NullHandling:
		return t.sameInBothModes(state.Filter) && t.sameInBothModes(state.Arg)
	}
	keepsAll := t.sameInBothModes(state.Filter) || keepsMoreWithDefaults(state.Filter)
	return keepsAll && t.requireNoNulls(n.among(state.Arg, state.Filter), state.Filter)
}

// readSkippingNulls reads a state of a query with null handling from a view's spare states.
func (t *translator) readSkippingNulls(state aggregate.State) (merge.Read, bool) {
	if !t.otherMode || t.view.NullHandling || !t.sameInBothEngines(state.Filter, false) || !t.sameInBothEngines(state.Arg, true) {
		return merge.Read{}, false
	}
	n := t.nullability()
	value, count, ok := n.skipping(state)
	if !ok && state.Kind == aggregate.Count && !makesNull(state.Arg) {
		// With no null among them, the values are as many as the rows.
		read, ok := t.readAsStored(aggregate.State{Kind: aggregate.Rows, Filter: state.Filter})
		return read, ok && (len(n.among(state.Arg)) == 0 || t.requireNoNulls(n.among(state.Arg, state.Filter), state.Filter))
	}
	if !ok || t.view.Stored(value) == nil || t.view.Stored(count) == nil {
		return merge.Read{}, false
	}
	return merge.Read{Cells: t.view.Stored(value).Rollup(), Rollup: true, Rows: t.view.Stored(count).Rollup()[0]}, true
}

// ownModeFirst orders a view that has the query's null handling before one that has not.
func (q *prepared) ownModeFirst(a, b *candidate) int {
	switch a.NullHandling {
	case b.NullHandling:
		return 0
	case q.program.Mode.Nulls:
		return -1
	}
	return 1
}

// withoutNullChecks prefers the views that serve the query whatever nulls they have met, if there are any.
func withoutNullChecks(candidates []*candidate) []*candidate {
	sure := slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return len(c.source.Nulls) > 0 })
	if len(sure) > 0 {
		return sure
	}
	return candidates
}
