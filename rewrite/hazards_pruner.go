package rewrite

import (
	"slices"

	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
)

// checkTimePruner refuses a condition that the broker's time pruner misreads, such as one on a finer time. A scan
// of only the edge of such a range would skip segments that the whole query reads.
func (q *prepared) checkTimePruner() error {
	table := q.table.Inventory.Table
	if !table.PrunesByTime() || !slices.Contains(rel.Columns(q.program.Query.Filter, q.pushedDown()), q.timeColumn()) {
		return nil
	}
	if negation := sql.Find(sql.Apply(sql.And, q.program.Query.Filter, q.pushedDown()), q.negatesTimeAndMore); negation != nil {
		return reason.TableSettings.Errorf("the time pruner skips segments that have rows for %v", negation)
	}
	if !q.has(quirk.PrunesInMilliseconds) {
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

// negatesTimeAndMore reports whether e is a NOT over an AND that has the time in it. The pruner
// takes that for the NOT of the time's conditions alone.
func (q *prepared) negatesTimeAndMore(e sql.Expr) bool {
	if operatorOf(e) != sql.Not {
		return false
	}
	return sql.Find(e, func(e sql.Expr) bool {
		return operatorOf(e) == sql.And && slices.Contains(rel.Columns(e), q.timeColumn())
	}) != nil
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
