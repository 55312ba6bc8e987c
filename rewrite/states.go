package rewrite

import (
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/sql"
)

// read finds how to get a state from the view. The terms of its filter that are
// about keys narrow the rows read; the view must have stored the rest with it.
func (t *translator) read(state aggregate.State) (merge.Read, bool) {
	if read, ok := t.readAsStored(state); ok {
		return read, true
	}
	var where, stored []sql.Expr
	t = t.underValue(state.Filter)
	for _, term := range sql.Terms(sql.And, state.Filter) {
		if translated, err := t.condition(term); err == nil {
			where = append(where, translated)
		} else {
			stored = append(stored, term)
		}
	}
	state.Filter = sql.Apply(sql.And, stored...)
	read, ok := t.readAsStored(state)
	if !ok && state.Filter == nil {
		read, ok = t.readFromKeys(state)
	}
	read.Where = sql.Apply(sql.And, where...)
	return read, ok
}

func (t *translator) stored(state aggregate.State) *catalog.State {
	facts := state.Kind.Facts()
	differs := func(e sql.Expr) bool { return !t.sameInBothEngines(e, facts.IgnoresType) }
	if !t.sameInBothEngines(state.Filter, false) || differs(state.Arg) || slices.ContainsFunc(state.With, differs) {
		return nil
	}
	if !facts.IgnoresRepeats {
		state.Spread = t.spread
	}
	stored := t.view.Stored(state)
	if stored != nil && t.otherMode && !t.holdsInOtherMode(state) {
		return nil
	}
	return stored
}

// rows is the state that counts the base rows behind each of the view's.
func (t *translator) rows() *catalog.State { return t.stored(aggregate.State{Kind: aggregate.Rows}) }

func (t *translator) readAsStored(state aggregate.State) (merge.Read, bool) {
	if read, ok := t.readSkippingNulls(state); ok {
		return read, true
	}
	stored := t.stored(state)
	rows := t.stored(state.Rows())
	if stored == nil || rows == nil {
		return merge.Read{}, false
	}
	return merge.Read{Cells: stored.Rollup(), Rollup: true, Rows: rows.Rollup()[0]}, true
}

func (t *translator) readFromKeys(state aggregate.State) (merge.Read, bool) {
	if state.MultiValue {
		return t.readFromArrayKey(state)
	}
	rows := t.rows()
	facts := state.Kind.Facts()
	read := merge.Read{Rows: rows.Rollup()[0]}
	arg, err := t.value(state.Arg)
	switch {
	case facts.IgnoresType && roundsJSON(state.Arg) && t.key(state.Arg) != nil:
	case facts.BreaksTies || facts.Foreign && t.table.Settings.Release.Has(quirk.RunsOnlySimpleJoins):
	case err == nil && (facts.IgnoresRepeats || facts.ByValue || t.view.Projection):
		read.Cells = state.Read(arg)
	case err == nil && state.Kind == aggregate.Count && !t.losesNulls(state.Arg):
		known := &sql.Case{Whens: []sql.When{{If: sql.Apply(sql.IsNotNull, arg), Then: sql.Col(rows.Columns[0])}}, Else: sql.Int(0)}
		read.Cells = []sql.Expr{sql.Fn("SUM", known)}
	case state.Kind == aggregate.Sum:
		total := t.rowTotal(state.Arg)
		if total != nil {
			read.Cells = []sql.Expr{sql.Fn("SUM", total)}
		}
	}
	return read, read.Cells != nil
}

// rowTotal is the sum of e over the base rows behind one of the view's rows, or nil.
func (t *translator) rowTotal(e sql.Expr) sql.Expr {
	stored := t.stored(aggregate.State{Kind: aggregate.Sum, Arg: e})
	if stored != nil {
		return sql.Col(stored.Columns[0])
	}
	if t.computesWith(e, pinot.Float, pinot.BigDecimal) {
		return nil // Pinot would round each row's value to the narrower type
	}
	if sql.Find(e, roundsJSON) != nil {
		return nil // arithmetic reads the number as the document has it
	}
	if value, err := t.value(e); err == nil {
		return sql.Apply(sql.Mul, value, &sql.Cast{Value: sql.Col(t.rows().Columns[0]), Type: "DOUBLE"})
	}
	switch e := e.(type) {
	case *sql.Case:
		return t.caseTotal(e)
	case *sql.Operation:
		for i, factor := range e.Args {
			value, err := t.value(factor)
			if e.Op == sql.Mul && err == nil {
				total := t.rowTotal(e.Args[1-i])
				if total != nil {
					return sql.Apply(sql.Mul, value, total)
				}
			}
		}
	}
	return nil
}

func (t *translator) caseTotal(c *sql.Case) sql.Expr {
	complete := true
	condition := func(e sql.Expr) sql.Expr {
		value, err := t.value(e)
		complete = complete && err == nil
		return value
	}
	branch := func(e sql.Expr) sql.Expr {
		literal, _ := e.(*sql.Literal)
		if e == nil || literal != nil && literal.Text == "0" {
			return e
		}
		total := t.rowTotal(e)
		// A fraction would make old releases compute the whole CASE in FLOAT.
		complete = complete && total != nil && (literal == nil || literal.Kind == sql.NumberLiteral && !strings.ContainsAny(literal.Text, ".eE"))
		return total
	}
	total := &sql.Case{Operand: condition(c.Operand), Else: branch(c.Else)}
	for _, when := range c.Whens {
		total.Whens = append(total.Whens, sql.When{If: condition(when.If), Then: branch(when.Then)})
	}
	if !complete {
		return nil
	}
	return total
}

// missing names the aggregate that needs a state.
func (t *translator) missing(state aggregate.State) error {
	for _, measure := range t.program.Measures {
		if slices.ContainsFunc(measure.States, func(s aggregate.State) bool {
			return s.Key() == state.Key() || state.Kind == aggregate.Rows && s.Filter == state.Filter
		}) {
			ofItsKind := func(stored catalog.State) bool { return stored.Kind == state.Kind }
			if state.Size > 0 && !state.Kind.Facts().Opaque && slices.ContainsFunc(t.view.States, ofItsKind) {
				return reason.AggregateMissing.Errorf("view %s stores no sketch of size %d for %v", t.view.Name, measure.States[0].Size, measure.Call)
			}
			return reason.AggregateMissing.Errorf("view %s stores nothing that gives %v", t.view.Name, measure.Call)
		}
	}
	return reason.AggregateMissing.Errorf("view %s stores no count of rows", t.view.Name)
}
