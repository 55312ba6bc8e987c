package rewrite

import (
	"slices"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/sql"
)

// The checks in this file refuse what only old releases answer oddly.

// checkAliases refuses a column that old releases take for an alias: one in WHERE, or in
// an output that GROUP BY or ORDER BY names by its position.
func (q *prepared) checkAliases() error {
	release := q.table.Settings.Release
	if !q.has(quirk.AliasHidesColumn) {
		return nil
	}
	exposed := map[string]bool{}
	for _, name := range rel.Columns(append(q.byPosition(), q.Select.Where)...) {
		exposed[name] = true
	}
	for _, item := range q.Select.Items {
		column, isColumn := item.Expr.(*sql.Column)
		namesItself := isColumn && column.Name.Text == item.Alias.Text
		if !namesItself && exposed[item.Alias.Text] {
			return reason.UnsupportedQuery.Errorf("Pinot %v reads %s as the alias, not the column; rename the alias", release, item.Alias.Text)
		}
	}
	return nil
}

func (q *prepared) byPosition() (outputs []sql.Expr) {
	terms := slices.Clone(q.Select.GroupBy)
	for _, item := range q.Select.OrderBy {
		terms = append(terms, item.Expr)
	}
	for _, term := range terms {
		output := rel.ByPosition(term, q.Select.Items)
		if output != nil {
			outputs = append(outputs, output)
		}
	}
	return outputs
}

// checkNegations refuses a NOT over several terms with a computed one, on which old
// releases fail for some data.
func (q *prepared) checkNegations() error {
	release := q.table.Settings.Release
	computed := func(e sql.Expr) bool {
		return !rel.Predicate(e) && len(sql.Children(e)) > 0 && !rel.Constant(e)
	}
	negation := sql.Find(q.program.Query.Filter, func(e sql.Expr) bool {
		not, ok := e.(*sql.Operation)
		if !ok || not.Op != sql.Not || sql.Find(e, computed) == nil {
			return false
		}
		return len(sql.Terms(sql.And, not.Args[0])) > 1 || len(sql.Terms(sql.Or, not.Args[0])) > 1
	})
	if negation != nil && q.has(quirk.FailsOnComputedNegation) {
		return reason.UnsupportedQuery.Errorf("Pinot %v may fail on %v", release, negation)
	}
	return nil
}

// checkOldValues refuses a number that is cast to BOOLEAN, which in old releases stays that number.
func (q *prepared) checkOldValues() error {
	release := q.table.Settings.Release
	toBoolean := func(e sql.Expr) bool {
		cast, ok := e.(*sql.Cast)
		return ok && pinot.DataType(cast.Target()) == pinot.Boolean
	}
	values := slices.Clone(q.program.Query.Keys)
	for _, state := range q.program.States {
		values = append(values, state.Arg)
	}
	if !q.has(quirk.KeepsNumberAsBoolean) {
		return nil
	}
	for _, value := range values {
		cast := sql.Find(value, toBoolean)
		if cast != nil {
			return reason.UnsupportedQuery.Errorf("Pinot %v keeps the number behind %v", release, cast)
		}
	}
	return nil
}

// checkStarTree refuses a sketch that an old release may take from a star-tree, whatever size the query asks for.
func (q *prepared) checkStarTree() error {
	if !q.has(quirk.StarTreeIgnoresSketchSize) || !q.table.Inventory.Table.HasStarTree() && !q.editPending() {
		return nil
	}
	for _, state := range q.program.States {
		_, ofColumn := state.Arg.(*sql.Column)
		size := state.Kind.Facts().StarTreeSize
		if size > 0 && ofColumn && state.Size != size && state.Arg != pinot.SegmentName {
			return reason.TableSettings.Errorf("old releases may count %v with a star-tree's sketch of another size", state.Arg)
		}
	}
	return nil
}

// checkOldIndexes refuses the filters that an old release answers wrongly from an index, and so otherwise than on a view.
// The time column always counts, since a plan filters the base table by it.
func (q *prepared) checkOldIndexes() error {
	if !q.has(quirk.MisreadsIndexes) {
		return nil
	}
	table := q.table.Inventory.Table
	filters := []sql.Expr{q.program.Query.Filter}
	for _, state := range q.program.States {
		filters = append(filters, state.Filter)
	}
	for _, name := range append(rel.Columns(filters...), table.TimeColumn()) {
		field, _ := q.schema().Field(name)
		// An edited table keeps the indexes that it had, but these releases cannot add or drop a dictionary.
		has := func(list, kind string) bool { return q.editPending() || table.Indexes(name, list, kind) }
		switch {
		case field.Type.Numeric() && table.Raw(name) && has("rangeIndexColumns", "range"):
			return reason.TableSettings.Errorf("old releases may take rows outside a range from the range index of %s, which has no dictionary", name)
		case field.Type == pinot.Bytes && has("bloomFilterColumns", "bloom"):
			return reason.TableSettings.Errorf("old releases may skip a segment by the Bloom filter of the BYTES column %s", name)
		}
	}
	return nil
}

// checkOldHistograms refuses a histogram with no GROUP BY under a filter.
func (q *prepared) checkOldHistograms() error {
	isHistogram := func(state aggregate.State) bool { return state.Kind == aggregate.Bins }
	ungrouped := len(q.program.Query.Keys) == 0 && q.program.Query.Filter != nil
	if ungrouped && q.has(quirk.FailsOnEmptyHistogram) && slices.ContainsFunc(q.program.States, isHistogram) {
		return reason.UnsupportedQuery.Errorf("Pinot %v fails on HISTOGRAM if it reads a segment in which no row matches", q.table.Settings.Release)
	}
	return nil
}
