package rewrite_test

import (
	"slices"
	"testing"

	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/rewrite"
)

// byName gives the query of the base table that a read of a view comes to, or the reason why there is none.
func (w *world) byName(t *testing.T, text string) string {
	script, err := sql.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	request := rewrite.Request{Select: script.Query(), Options: rewrite.ReadOptions(script.Options, "", false), Now: w.now}
	name, _ := request.Table()
	table := w.table()
	view := table.Views[slices.IndexFunc(table.Views, func(view *freshness.Status) bool { return view.Name == name })]
	decision := rewrite.DecideByName(t.Context(), request, view.View, func(pinot.TableName) *freshness.Table { return table })
	if decision.Plan == nil {
		return "STORED ROWS: " + decision.Miss.Detail
	}
	block := decision.Plan.Program().Query
	planned := &sql.Select{Items: block.Outputs, From: decision.Plan.Table.Source(), Where: block.Filter, Having: block.Having, OrderBy: block.OrderBy, Limit: block.Limit}
	if !block.Selection {
		planned.GroupBy = block.Keys
	}
	return planned.String()
}
