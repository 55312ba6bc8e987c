package rewrite

import (
	"cmp"
	"slices"

	"decant/catalog"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// translator restates a query's expressions over a view's storage table.
type translator struct {
	*prepared
	view   *catalog.View
	within timerange.Range // the time over which a translation must hold

	// otherMode says that the view and the query differ in null handling.
	otherMode bool
	// nulls are the columns that must count no null for the translation to hold.
	nulls []string

	// These are for a view with a multi-value key: which of its states are read, and the one
	// test of that column which its rows can be filtered by.
	spread    aggregate.Spread
	arrayTest sql.Expr
}

func (q *prepared) translator(c *candidate) *translator {
	within := c.ranges.Hull()
	if within.Empty() { // still tell what else the view lacks
		within = c.asked.Hull().Intersect(timeexpr.Storable)
		within.Start = max(within.Start, within.End-400*timerange.Instant(timerange.Day))
	}
	return &translator{prepared: q, view: c.View, within: within, otherMode: c.NullHandling != q.program.Mode.Nulls}
}

// source blames the view's null handling only if nothing else is missing.
func (t *translator) source() (merge.Source, error) {
	source, err := t.translate()
	if !t.otherMode {
		return source, err
	}
	if err == nil && t.sameRowsInBothModes() {
		source.Nulls = t.nulls
		return source, nil
	}
	t.otherMode = false
	_, err = t.translate()
	return source, cmp.Or(err, errOtherMode(t.view))
}

func (t *translator) translate() (source merge.Source, err error) {
	if err := t.checkFinishedStorage(); err != nil {
		return source, err
	}
	t = t.overArrayKey()
	bound := t.program.Query
	var left []sql.Expr
	source.Where, left, err = t.filter()
	if err != nil {
		return source, err
	}
	if len(left) > 0 {
		someRows := t.countsRowsWhere(left)
		if someRows == nil {
			_, err = t.condition(left[0])
			return source, err
		}
		source.Where = sql.Apply(sql.And, source.Where, someRows)
	}
	source.Keys = make([]sql.Expr, len(bound.Keys))
	for i, key := range bound.Keys {
		source.Keys[i], err = t.groupKey(key)
		if err != nil {
			return source, err
		}
	}
	for _, derived := range t.program.Derived {
		source.Derived = append(source.Derived, sql.Replace(derived, func(e sql.Expr) sql.Expr {
			i := t.program.KeyIndex(e)
			if i >= 0 {
				return source.Keys[i]
			}
			return nil
		}))
	}
	for _, state := range t.program.States {
		narrowed := state
		narrowed.Filter = sql.Apply(sql.And, append([]sql.Expr{state.Filter}, left...)...)
		read, ok := t.read(narrowed)
		if !ok && len(left) > 0 {
			return source, reason.AggregateMissing.Errorf("%v with FILTER (WHERE %v)", t.missing(state), sql.Apply(sql.And, left...))
		}
		if !ok {
			return source, t.missing(state)
		}
		source.Reads = append(source.Reads, read)
	}
	return source, nil
}

// filter restates what the view's own filter has not already applied. It leaves the terms that are not about keys.
func (t *translator) filter() (where sql.Expr, left []sql.Expr, err error) {
	wanted := t.program.Query.Filter
	applied := t.view.Filter.Expr
	if applied != nil && (!t.sameInBothEngines(applied, false) || t.leaksNulls(applied) || !t.implies(wanted, applied)) {
		return nil, nil, reason.FilterNotImplied.Errorf("view %s holds only the rows where %v", t.view.Name, applied)
	}
	var kept []sql.Expr
	for _, term := range sql.Terms(sql.And, wanted) {
		translated, err := t.condition(term)
		if err == nil {
			kept = append(kept, translated)
		} else if applied == nil || !t.implies(applied, term) {
			left = append(left, term)
		}
	}
	return sql.Apply(sql.And, kept...), left, nil
}

// groupKey restates one of the query's keys.
func (t *translator) groupKey(key sql.Expr) (sql.Expr, error) {
	if t.mentionsArrayKey(key) {
		return t.arrayColumn(key), nil
	}
	if t.quotientOfTime(key) {
		return onStoredTime(key), nil
	}
	translated, err := t.value(key)
	return t.keyAsIndexed(key, translated), err
}

// quotientOfTime reports whether a key is the same throughout each grain once the engine has dropped its fraction.
func (t *translator) quotientOfTime(key sql.Expr) bool {
	if t.view.Time == nil || !t.has(quirk.DividesIntegers) {
		return false
	}
	clock, ok := t.view.Time.Column.Clock(key, t.dialect)
	if ok {
		clock, ok = clock.AsKey()
	}
	return ok && clock.ConstantOver(t.view.Time.Grain, t.within)
}

// onStoredTime has an expression of the time read the first instant of each grain.
func onStoredTime(e sql.Expr) sql.Expr {
	return sql.Replace(e, func(e sql.Expr) sql.Expr {
		if _, column := e.(*sql.Column); column {
			return sql.Col(catalog.TimeColumn)
		}
		return nil
	})
}

// value restates an expression that is the same for all the base rows behind one
// of the view's rows.
func (t *translator) value(e sql.Expr) (sql.Expr, error) {
	var failure error
	translated := sql.Replace(e, func(e sql.Expr) sql.Expr {
		if failure == nil {
			e, failure = t.node(e)
		}
		return e
	})
	return translated, failure
}

// node gives nil for a node that is to be translated by its operands.
func (t *translator) node(e sql.Expr) (sql.Expr, error) {
	if _, literal := e.(*sql.Literal); literal {
		return e, nil
	}
	if e == t.arrayTest || t.mentionsArrayKey(e) {
		return t.overValues(e)
	}
	if t.constantOverGrains(e) {
		return onStoredTime(e), nil
	}
	key := t.key(e)
	if key != nil {
		return storedKey(key), nil
	}
	if err := t.checkJSONOperands(e); err != nil {
		return e, err
	}
	// A build compares the index with the function for the time column alone. They differ for missing values.
	if t.indexed(e) && (t.view.Time == nil || !slices.Contains(rel.Columns(e), t.view.Time.Column.Name)) {
		return e, reason.ColumnMissing.Errorf("view %s has no column for %v, which Pinot reads from a timestamp index", t.view.Name, e)
	}
	if column, ok := e.(*sql.Column); ok {
		if t.view.Time != nil && column.Name.Text == t.view.Time.Column.Name {
			return e, reason.GrainTooCoarse.Errorf("view %s has a grain of %v, inside which the query tells times apart", t.view.Name, t.view.Time.Grain)
		}
		return e, reason.ColumnMissing.Errorf("view %s has no column %s", t.view.Name, column.Name.Text)
	}
	// Only a stored column keeps the base table's record of nulls, and only as its own.
	if testsNull(e) && slices.ContainsFunc(sql.Children(e), t.losesNulls) {
		return e, reason.ColumnMissing.Errorf("view %s does not keep the nulls that %v looks for", t.view.Name, e)
	}
	return nil, nil
}

func testsNull(e sql.Expr) bool {
	switch e := e.(type) {
	case *sql.Operation:
		return slices.Contains([]sql.Operator{sql.IsNull, sql.IsNotNull, sql.DistinctFrom, sql.NotDistinctFrom}, e.Op)
	case *sql.Call:
		return e.Func() == "coalesce"
	}
	return false
}

func (t *translator) losesNulls(operand sql.Expr) bool {
	return sql.Find(operand, func(e sql.Expr) bool {
		_, column := e.(*sql.Column)
		// The multi-stage planner takes what is read from JSON for never null.
		dropsNulls := !t.view.NullHandling || rel.ExtractedType(e) != "" && t.has(quirk.TypesExpressionsItself)
		return t.constantOverGrains(e) || !column && dropsNulls && t.key(e) != nil
	}) != nil
}

// constantOverGrains reports whether e depends on the time alone and is the same
// throughout each grain. A comparison is, since grains with a cut are not read.
func (t *translator) constantOverGrains(e sql.Expr) bool {
	if t.view.Time == nil {
		return false
	}
	column := t.view.Time.Column
	if operation, ok := e.(*sql.Operation); ok && operation.Op.Compares() {
		if compares, known := t.timing(column).comparisons[operation]; known {
			return compares
		}
		p, _ := column.Compare(operation, t.dialect)
		return p != nil
	}
	clock, ok := column.Clock(e, t.dialect)
	return ok && clock.ConstantOver(t.view.Time.Grain, t.within)
}

// key finds the view's key that e spells.
func (t *translator) key(e sql.Expr) *catalog.Key {
	column, isColumn := e.(*sql.Column)
	var canonical string
	for i := range t.view.Keys {
		key := &t.view.Keys[i]
		stored, ok := key.Expr.Expr.(*sql.Column)
		if ok || isColumn {
			if ok && isColumn && stored.Name.Text == column.Name.Text {
				return key
			}
			continue
		}
		if rel.Predicate(e) && key.Type != pinot.Boolean {
			continue // spares spelling out a long list
		}
		if canonical == "" {
			canonical = sql.Canonical(e)
		}
		if sql.Canonical(key.Expr.Expr) == canonical && t.sameInBothEngines(e, false) && t.sameInBothModes(e) {
			return key
		}
	}
	return nil
}

// sameInBothEngines reports whether what the single-stage engine stored for e is
// what the query's engine would compute. The other engine types and divides
// numbers, and reads timestamps, in its own way. Where the value is only
// aggregated, its type does not matter.
func (t *translator) sameInBothEngines(e sql.Expr, aggregated bool) bool {
	_, column := e.(*sql.Column)
	if column || e == nil || !t.has(quirk.TypesExpressionsItself) {
		return true
	}
	return !t.reads(e, pinot.Timestamp, pinot.Float, pinot.BigDecimal) && sql.Find(e, func(e sql.Expr) bool {
		switch e := e.(type) {
		case *sql.Column:
			return false
		case *sql.Literal:
			return e.Kind != sql.NumberLiteral && e.Kind != sql.StringLiteral && e.Kind != sql.BoolLiteral
		case *sql.Case:
			return e.Else == nil
		case *sql.Call:
			countsNulls := aggregated && t.program.Mode.Nulls // see losesNulls
			return !slices.Contains([]string{"lower", "upper", "length", "trim"}, e.Func()) && (!readsJSONAlike(e) || countsNulls)
		case *sql.Operation:
			exact := e.Op == sql.Index || aggregated && (e.Op == sql.Add || e.Op == sql.Sub || e.Op == sql.Mul)
			return !exact && (!rel.Predicate(e) || t.program.Mode.Nulls && testsNull(e))
		}
		return true
	}) == nil
}

// checkFinishedStorage refuses a view whose storage declares nullable columns, for the sake
// of its finish, while the base table does not. The multi-stage engine plans by that.
func (t *translator) checkFinishedStorage() error {
	finish := t.view.Finish
	if finish != nil && !finish.BaseDeclaresNulls && t.has(quirk.CountsUndeclaredNulls) && t.keepsNulls() {
		return reason.NullHandling.Errorf("the multi-stage engine would see nulls in view %s that it does not see in the table", t.view.Name)
	}
	return nil
}
