package byname

import (
	"context"
	"fmt"
	"strconv"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// checkTimes fails if a view's storage lacks rows whose time no bucket can hold. A plan
// reads those from the base table, and a read of the stored rows cannot.
func (r *Reader) checkTimes(ctx context.Context, view *catalog.Entry) error {
	if !view.HasStates() || view.Time == nil {
		return nil // a view that stores rows refuses such rows when it is built
	}
	column := view.Time.Column.Name
	held := timerange.Range{Start: view.Bucket.Ceil(timeexpr.Storable.Start), End: view.Bucket.Floor(timeexpr.Storable.End)}
	// Pinot keeps a table's own time column in range, though it may have nulls.
	table := r.baseTable(view.Base)
	if table != nil && table.TimeColumn() == column && !view.NullHandling && held == timeexpr.Storable {
		return nil
	}
	outside := view.TimeFilter(timerange.Set{timerange.Always}.Minus(timerange.Set{held}))
	if view.NullHandling {
		outside = sql.Apply(sql.Or, outside, sql.Apply(sql.IsNull, sql.Col(column)))
	}
	// A lone COUNT(*) lets nulls through some filters.
	count := &sql.Select{
		Items: []sql.SelectItem{{Expr: sql.Fn("COUNT", &sql.Star{})}, {Expr: sql.Fn("COUNT", pinot.SegmentName)}},
		From:  view.Base.Source(), Where: sql.Apply(sql.And, outside, view.Filter.Expr),
	}
	options := pinot.Options{pinot.OptionNullHandling: strconv.FormatBool(view.NullHandling)}
	rows, err := r.Client.Select(ctx, pinot.Query{Table: view.Base, SQL: count.String(), Options: options})
	switch {
	case err != nil:
		return fmt.Errorf("cannot check that view %s has the rows of all times: %w", view.Name, err)
	case len(rows) > 0 && rows[0][0].Int() > 0:
		return refusal.Invalid.Errorf("view %s lacks %d rows of %s, whose %s is null or not in %v; query the table, or replace the view by one whose WHERE leaves them out",
			view.Name, rows[0][0].Int(), view.Base, column, held)
	}
	return nil
}

// baseTable gives a table as it was last seen, or nil.
func (r *Reader) baseTable(name pinot.TableName) *pinot.Table {
	if table := r.Monitor.Table(name); table != nil && table.Inventory != nil {
		return table.Inventory.Table
	}
	return nil
}
