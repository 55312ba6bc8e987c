package verify

import (
	"slices"

	"decant/internal/aggregate"
	"decant/internal/plan"
)

// Approximate reports whether two right answers to a plan's query may differ in a column by more than rounding.
func Approximate(p *plan.Plan, column int) bool {
	if outputs := p.Program().Query.Outputs; p.Outer == nil && p.Gapfill == nil {
		return column < len(outputs) && precisionOf(p.Program(), outputs[column].Expr) == unbounded
	}
	// Pinot computes the columns from those of the blocks, so any of them may rest on an approximate one.
	return slices.ContainsFunc(p.Blocks(), func(block *plan.Plan) bool {
		return slices.ContainsFunc(block.Program().Measures, func(m *aggregate.Measure) bool { return m.Facts().Agreement == aggregate.Unbounded })
	})
}
