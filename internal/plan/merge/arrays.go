package merge

import (
	"slices"

	"decant/internal/aggregate"
	"decant/internal/reason"
	"decant/internal/sql"
)

// addSpreads gives a view that is grouped by a multi-value column the states with which a row counts only once.
func (p *Program) addSpreads() {
	states := p.States
	for _, spread := range p.Mode.ArrayKey.Spreads() {
		for _, state := range states {
			if !state.Kind.Facts().IgnoresRepeats {
				state.Spread = spread
				p.addState(state)
			}
		}
	}
}

// RowsOnce counts a group's rows so that each row of the base table is counted in only one group.
func (p *Program) RowsOnce(group *Group) int64 {
	if p.Mode.ArrayKey.Column == "" {
		return group.Rows()
	}
	position, _ := p.StateIndex(aggregate.State{Kind: aggregate.Rows, Spread: aggregate.OneValue})
	return aggregate.Counted(group.States[position])
}

// checkArrays refuses the uses of arrays that states cannot give.
func (p *Program) checkArrays() error {
	for _, state := range p.States {
		isArgument := func(key sql.Expr) bool {
			return sql.Canonical(aggregate.WithoutAsValues(key)) == sql.Canonical(state.Arg)
		}
		if state.MultiValue && state.Kind.Facts().ByValue && slices.ContainsFunc(p.Query.Keys, isArgument) {
			return reason.MultiValue.Errorf("Pinot cannot list the values of %v that occur beside each of its own", state.Arg)
		}
	}
	for _, m := range p.Measures {
		_, isArray := m.Type().Element()
		selected := slices.ContainsFunc(p.Query.Outputs, func(output sql.SelectItem) bool { return output.Expr == sql.Expr(m.Call) })
		if isArray && (!selected || p.testsOrSortsBy(m.Call)) {
			return reason.UnsupportedFunction.Errorf("%v gives an array, which can only be selected as it is", m.Call)
		}
	}
	return nil
}

// testsOrSortsBy reports whether HAVING or ORDER BY has a node.
func (p *Program) testsOrSortsBy(node sql.Expr) bool {
	others := slices.Concat(p.Query.Shown()[len(p.Query.Outputs):], []sql.Expr{p.Query.Having})
	return slices.ContainsFunc(others, func(e sql.Expr) bool {
		return sql.Find(e, func(e sql.Expr) bool { return e == node }) != nil
	})
}
