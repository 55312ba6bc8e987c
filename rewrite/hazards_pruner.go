package rewrite

import (
	"slices"
	"strings"

	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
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
		switch {
		case err != nil || field.Name != q.timeColumn():
		case column.Pattern != "":
			return q.checkPrunedDates(column)
		case column.Unit < pinot.Millis:
			return reason.TableSettings.Errorf("the time pruner rounds the bounds on %s to milliseconds", field.Name)
		}
	}
	return nil
}

// checkPrunedDates refuses a bound that the time pruner may fail to read as a date, or read as another than its text sorts as.
func (q *prepared) checkPrunedDates(column timeexpr.Column) error {
	isColumn := func(e sql.Expr) bool { return sql.Canonical(e) == sql.Canonical(sql.Col(column.Name)) }
	isNoDate := func(e sql.Expr) bool {
		literal, ok := e.(*sql.Literal)
		if !ok {
			literal = q.Constants[e.String()]
		}
		if literal == nil {
			return false
		}
		_, isDate := column.Instant(literal.Text)
		return !isDate
	}
	bound := sql.Find(q.program.Query.Filter, func(e sql.Expr) bool {
		return operatorOf(e).Compares() && slices.ContainsFunc(sql.Children(e)[:2], isColumn) && slices.ContainsFunc(sql.Children(e), isNoDate)
	})
	if bound != nil {
		return reason.TableSettings.Errorf("the time pruner may misread %v; write the bound as %s", bound, column.Pattern)
	}
	return nil
}
