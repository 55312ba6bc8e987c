package build

import (
	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/rel"
	"decant/internal/sql"
)

// overCore gives a view that stores rows, whose query is a view's Finish over some of its stored groups.
func overCore(view *catalog.View, core *catalog.Edition) (*catalog.View, error) {
	finish, err := sql.ParseDefinition(view.Finish.Query)
	if err != nil {
		return nil, err
	}
	groups := &sql.Select{From: view.Storage.Table.With(pinot.Offline).Source(), Where: core.CurrentRows()}
	for _, column := range view.Finish.Core {
		groups.Items = append(groups.Items, sql.SelectItem{Expr: view.StoredValue(column.Name, core.Parts()...), Alias: sql.Quote(column.Name)})
	}
	outer := view.AsShown()
	outer.Query = rel.WithCore(finish.Query, catalog.CoreName, groups).String()
	outer.WholeInputs = []pinot.TableName{view.Storage.Table}
	return outer, nil
}
