package rewrite

import (
	"slices"
	"strings"

	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/rel/timeexpr"
)

// checkTimePruner refuses a condition on a time that is finer than the broker's time pruner. A scan
// of only the edge of such a range would skip segments that the whole query reads.
func (q *prepared) checkTimePruner() error {
	table := q.table.Inventory.Table
	byTime := func(pruner string) bool { return strings.EqualFold(pruner, "time") }
	prunes := slices.ContainsFunc(table.Configs, func(c pinot.TableConfig) bool { return slices.ContainsFunc(c.Routing.Pruners, byTime) })
	if !prunes || !q.has(quirk.PrunesInMilliseconds) || !slices.Contains(rel.Columns(q.program.Query.Filter, q.pushedDown()), q.timeColumn()) {
		return nil
	}
	for _, field := range table.Schema.DateTimes {
		column, err := timeexpr.ColumnOf(field)
		if err == nil && field.Name == q.timeColumn() && column.Pattern == "" && column.Unit < pinot.Millis {
			return reason.TableSettings.Errorf("the time pruner rounds the bounds on %s to milliseconds", field.Name)
		}
	}
	return nil
}
