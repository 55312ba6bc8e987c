package build

import (
	"context"
	"fmt"

	"decant/internal/sql"
	"decant/internal/timerange"
)

// checkTimestampIndex proves that the index on the view's time column holds what DATETRUNC gives.
// Pinot reads the index in place of the function, where the view computes the function. They
// differ for a row that came with no time, and may while only some segments have the index.
func checkTimestampIndex(ctx context.Context, from *source, r timerange.Range) error {
	if from.status.Time == nil {
		return nil
	}
	name := from.status.Time.Column.Name
	var differs []sql.Expr
	for _, unit := range from.status.Inventory.Table.TimestampIndex(name) {
		indexed := sql.Fn("DATETRUNC", sql.Str(unit), sql.Col(name))
		computed := sql.Fn("DATETRUNC", sql.Str(unit), sql.Col(name), sql.Str("MILLISECONDS"), sql.Str("UTC"))
		differs = append(differs, sql.Apply(sql.Ne, sql.Apply(sql.Sub, &sql.Cast{Value: indexed, Type: "LONG"}, computed), sql.Int(0)))
	}
	if len(differs) == 0 {
		return nil
	}
	where := sql.Apply(sql.And, from.filter(r), sql.Apply(sql.Or, differs...))
	rows, err := from.count(ctx, where, false)
	if err == nil && rows > 0 {
		return fmt.Errorf("the timestamp index of %s disagrees with the column in %d rows; reload the table, or give those rows a time", name, rows)
	}
	return err
}
