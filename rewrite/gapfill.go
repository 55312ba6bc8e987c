package rewrite

import (
	"context"
	"slices"
	"strings"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/rel/joins"
	"decant/internal/sql"
)

// decideGapfill plans a single-stage query that fills the gaps in the groups of its innermost SELECT.
func decideGapfill(ctx context.Context, request Request, lookup func(pinot.TableName) *freshness.Table) *Decision {
	levels, _ := rel.Levels(request.Select)
	inner := request
	inner.Select = levels[len(levels)-1]
	hasWith := slices.ContainsFunc(levels, func(level *sql.Select) bool { return level.With != nil })
	if hasWith || inner.Select.GroupBy == nil || sql.TraitsOf(request.Select).ReadsByFunction() {
		return Refuse(reason.UnsupportedQuery.Errorf("GAPFILL is served only over a subquery that groups one table"))
	}
	var table *freshness.Table
	decision := Decide(ctx, inner, func(name pinot.TableName) *freshness.Table {
		table = lookup(name)
		return table
	})
	p := decision.Plan
	if p == nil {
		return decision
	}
	scan := p.Views()[0]
	if len(p.Views()) > 1 || !lacksNothing(p, table.View(scan.View.ID)) {
		return Refuse(reason.NoValidBuckets.Errorf("GAPFILL needs one view that has every row of its range, of a table that does not stream"))
	}
	restated, err := overStorage(inner.Select, scan)
	if err != nil {
		return Refuse(err)
	}
	whole := sql.Walk(request.Select, sql.Visitor{})
	copied, _ := rel.Levels(whole)
	*copied[len(copied)-1] = *restated

	storage := scan.View.Storage.Table
	few := func(s sql.Select) string {
		s.Where = pinot.FirstRows
		s.Having = nil
		return s.String()
	}
	options := p.Root.Names.Options
	p.Root.Input.Sources = []plan.Source{scan}
	p.Pieces = slices.DeleteFunc(p.Pieces, func(piece plan.Piece) bool { return piece.View == "" })
	for i := range p.Pieces {
		p.Pieces[i].WithNewer = false
	}
	p.Gapfill = &plan.Gapfill{
		Scan: scan, Query: pinot.Query{Table: storage, SQL: whole.String(), Options: scan.Options},
		Original: plan.Probe{Query: pinot.Query{Table: p.Table, SQL: few(*inner.Select), Options: options}},
		Restated: plan.Probe{Query: pinot.Query{Table: storage, SQL: few(*restated), Options: options}, OfStorage: true},
	}
	return decision
}

// lacksNothing reports whether the base table has no row for a plan that its one view does not hold.
func lacksNothing(p *plan.Plan, status *freshness.Status) bool {
	if status.Inventory.Table.Has(pinot.Realtime) {
		return false
	}
	for _, piece := range p.Pieces {
		if piece.View == "" && len(status.Occupied.Within(piece.Range)) > 0 {
			return false
		}
		for _, bucket := range status.Overlapping(piece.Range) {
			if len(bucket.Added) > 0 || bucket.State() != freshness.Valid {
				return false
			}
		}
	}
	return true
}

// overStorage restates a SELECT that groups a table as one that rolls up the view of a scan, with the same names.
func overStorage(written *sql.Select, scan *plan.ViewScan) (restated *sql.Select, err error) {
	program := scan.Program
	bound := program.Query
	if program.Mode.Nulls || bound.Having != nil {
		return nil, reason.UnsupportedQuery.Errorf("GAPFILL is not served with null handling, or over a HAVING")
	}
	restate := func(e sql.Expr) sql.Expr {
		return sql.Replace(e, func(e sql.Expr) sql.Expr {
			key := program.KeyIndex(e)
			if key >= 0 {
				return scan.Source.Keys[key]
			}
			if !aggregate.Is(e) {
				return nil
			}
			rolled := rolledUp(e.(*sql.Call), scan)
			if rolled == nil {
				err = reason.UnsupportedFunction.Errorf("under GAPFILL, Pinot cannot roll %v up from view %s", e, scan.View.Name)
				return e
			}
			return rolled
		})
	}
	isData := sql.Apply(sql.Ne, sql.Col(catalog.MarkerColumn), sql.Int(int64(catalog.MarkerRow)))
	restated = &sql.Select{
		From: scan.View.Storage.Table.Source(), Where: sql.Apply(sql.And, catalog.InStates(scan.Parts...), isData, scan.Source.Where),
		GroupBy: scan.Source.Keys, Limit: written.Limit, Offset: written.Offset,
	}
	read := slices.Concat(restated.GroupBy, []sql.Expr{restated.Where})
	for _, item := range bound.OrderBy {
		item.Expr = restate(item.Expr)
		restated.OrderBy = append(restated.OrderBy, item)
		read = append(read, item.Expr)
	}
	for i, output := range bound.Outputs {
		name := joins.NameOf(written.Items[i])
		item := sql.SelectItem{Expr: restate(output.Expr), Alias: sql.Quote(name)}
		if item.Expr.String() == sql.Col(name).String() {
			item.Alias = sql.Ident{}
		}
		// This engine prefers an alias to a column in every clause.
		hides := slices.ContainsFunc(rel.Columns(read...), func(column string) bool { return strings.EqualFold(column, item.Alias.Text) })
		if name == "" || hides {
			return nil, reason.UnsupportedQuery.Errorf("under GAPFILL, %v needs an alias that view %s has no column of", written.Items[i].Expr, scan.View.Name)
		}
		restated.Items = append(restated.Items, item)
	}
	return restated, err
}

// rolledUp gives the expression over a view's rows that has an aggregate's value and type, or nil.
func rolledUp(call *sql.Call, scan *plan.ViewScan) sql.Expr {
	program := scan.Program
	measure, err := aggregate.Parse(call, program.Mode)
	if err != nil {
		return nil
	}
	var cells []*sql.Call
	for _, state := range measure.States {
		i, _ := program.StateIndex(state)
		read := scan.Source.Reads[i]
		if state.Filter != nil || !read.Rollup || !finishesAsItIs(state.Kind) {
			return nil
		}
		cells = append(cells, read.Cells[0].(*sql.Call))
	}
	switch call.Func() {
	case "sum", "min", "max":
		return cells[0]
	case "avg":
		return sql.Apply(sql.Div, cells[0], cells[1])
	case "count":
		if program.Mode.Profile.Has(quirk.SumsLongs) {
			return sql.Fn("SUMLONG", cells[0].Args...)
		}
	}
	return nil
}
