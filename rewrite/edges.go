package rewrite

import (
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// An edge is the less than a day by which a query's range juts out of what views cover.
// Reading it from the base table is most of such a query's time, and it holds few of its
// segments' rows, so the filter is written to drop the others first.

// edge narrows a gap between views' ranges to the time that is asked for in it, if that is an edge.
// It leaves the multi-stage engine alone, which may cut the query's constants to the second.
func (a *assembly) edge(c *candidate, gap timerange.Range, asked timerange.Set) (_ timerange.Range, ok bool) {
	hull := asked.Hull()
	touches := hull.Start == gap.Start || hull.End == gap.End
	if a.query.has(quirk.CutsTimestampsToSeconds) || c.Time == nil || !touches || !hull.Start.Finite() || !hull.End.Finite() || hull.Length() >= float64(timerange.Day) {
		return gap, false
	}
	return c.Time.Column.Resolution().Widen(hull).Hull().Intersect(gap), true
}

// apart reports whether some gaps are likely to be in different segments. Only then does a
// server scan for one range first: a lone range is merged with the query's own and moved
// last, and two in one segment are tested last too.
func apart(gaps timerange.Set) bool {
	return len(gaps) > 1 && gaps[len(gaps)-1].Start-gaps[0].End >= timerange.Instant(timerange.Day)
}

// everyRow passes all rows, as an index would. Beside an index, servers scan for a filter's
// other terms one after another and in batches, and else for all at once, row by row.
var everyRow = sql.Apply(sql.Or, pinot.FirstRows, sql.Apply(sql.Gt, pinot.DocID, sql.Int(0)))

// baseFilter keeps the query's rows that the views lack. It asks for batches
// only where no segment grows, and where no LIMIT could end the scan early.
func (a *assembly) baseFilter(rest sql.Expr) sql.Expr {
	program := a.query.program
	if !a.edgesApart || program.Mode.Nulls || program.Query.Selection || a.query.table.Inventory.Table.Has(pinot.Realtime) {
		return sql.Apply(sql.And, program.Query.Filter, rest)
	}
	return sql.Apply(sql.And, rest, program.Query.Filter, everyRow)
}
