package rewrite

import "decant/internal/plan"

// top gives a Top for a query that keeps the first few of its groups, if the views have
// enough rows to make more groups than a Merge can hold. Otherwise it gives nil.
func (q *prepared) top(merged *plan.Merge) *plan.Top {
	bound := q.program.Query
	if len(bound.Keys) == 0 || len(bound.OrderBy) == 0 || bound.Limit == nil || bound.Selection || q.program.Mode.Nulls {
		return nil
	}
	most := q.maxGroups()
	var rows int64
	for _, source := range merged.Sources {
		if scan, ok := source.(*plan.ViewScan); ok {
			for _, part := range scan.Parts {
				rows += part.Rows
			}
		}
	}
	// The best groups are held beside each slice, and must be few in comparison.
	if rows <= int64(most) || *bound.Limit > most/10-bound.Offset {
		return nil
	}
	return &plan.Top{Input: merged, MaxGroups: most}
}
