package merge

import (
	"slices"

	"decant/internal/aggregate"
	"decant/internal/quirk"
)

// Scanned is the number of rows that Pinot would scan in the base table to compute the groups. It scans
// the rows of each FILTER apart, and all the rows only for groups or for an aggregate that has no FILTER.
func (g *Groups) Scanned() (rows int64) {
	p := g.program
	scans := map[int]bool{} // by the index of the state that counts a scan's rows
	if len(p.Query.Keys) > 0 || len(p.Measures) == 0 || p.Mode.Profile.Has(quirk.ScansPastFilters) {
		scans[0] = true
	}
	for _, m := range p.Measures {
		scans[p.scanOf(m)] = true
	}
	for index := range scans {
		for _, group := range g.All {
			rows += aggregate.Counted(group.States[index])
		}
	}
	return rows
}

// scanOf finds the state that counts the rows which are scanned for a measure.
func (p *Program) scanOf(m *aggregate.Measure) int {
	if m.Call.Filter == nil {
		return 0
	}
	// A state may have a narrower filter than the call, as for a step of a funnel.
	filtered := slices.IndexFunc(m.States, func(state aggregate.State) bool { return state.Filter != nil })
	if filtered < 0 || len(m.Steps) > 0 {
		return 0
	}
	return p.stateIndex[m.States[filtered].Rows().Key()]
}
