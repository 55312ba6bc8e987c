package plan

import (
	"context"
	"fmt"
	"slices"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/reason"
	"decant/internal/sql"
)

// Gapfill has a broker fill the gaps in groups that it rolls up from a view's storage table. Only the
// single-stage engine has GAPFILL, and that engine cannot be handed rows, so the view must lack none.
type Gapfill struct {
	leaf
	Scan *ViewScan
	// Query is the whole query, with its innermost SELECT restated for the storage table.
	Query pinot.Query
	// Original and Restated are that SELECT with no rows, before and after. Their types must agree,
	// and the whole query's reply would not show it: it gives every column the type of the time.
	Original, Restated Probe
}

// Describe gives the query and its guards.
func (g *Gapfill) Describe() []Step {
	name := string(g.Scan.View.Name)
	return []Step{
		{Kind: "gapfill", Subject: name},
		{Kind: "query", Subject: string(g.Query.Table), Detail: g.Query.SQL},
		guard(name, "the groups have the types that they have on the base table"),
		guard(name, "the broker serves every part, before the query and after it"),
	}
}

// Run gives the broker's rows as it wrote them.
func (g *Gapfill) Run(ctx context.Context, rt Runtime) (*Rows, error) {
	end := rt.Start(g)
	if err := g.checkTypes(ctx, rt); err != nil {
		return nil, err
	}
	meter, err := rt.Reserve(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := rt.InTime(ctx)
	defer cancel()
	query := g.Query
	query.Meter = meter
	var reply *pinot.Result
	err = rt.OnOneBroker(ctx, query.Table, 3, func(ctx context.Context, broker Broker) (err error) {
		if err := g.checkParts(ctx, rt, broker.AsDecant); err != nil {
			return err
		}
		reply, err = broker.AsDecant.Query(ctx, query)
		if err != nil {
			return err
		}
		return g.checkParts(ctx, rt, broker.AsDecant)
	})
	if err != nil {
		return nil, err
	}
	if reply.Len() == 0 || reply.RowFilters {
		return nil, reason.ResultUnsure.Errorf("no row matches, and Pinot's types then depend on which segments it skips")
	}
	end(reply.Len())
	return &Rows{Schema: reply.Table.Schema, Verbatim: reply.Table.Cells, Stats: reply.Stats, Matched: reply.DocsScanned}, nil
}

func (g *Gapfill) checkTypes(ctx context.Context, rt Runtime) error {
	original, err := rt.Probe(ctx, g.Original)
	if err != nil {
		return err
	}
	restated, err := rt.Probe(ctx, g.Restated)
	if err != nil {
		return err
	}
	if !slices.Equal(original.Table.Schema.Types, restated.Table.Schema.Types) {
		return reason.ResultUnsure.Errorf("the view would give the types %v, and not %v", restated.Table.Schema.Types, original.Table.Schema.Types)
	}
	return nil
}

func (g *Gapfill) checkParts(ctx context.Context, rt Runtime, broker *pinot.Client) error {
	isMarker := sql.Apply(sql.Eq, sql.Col(catalog.MarkerColumn), sql.Int(int64(catalog.MarkerRow)))
	found, err := broker.Count(ctx, g.Query.Table, sql.Apply(sql.And, catalog.InParts(g.Scan.Parts...), isMarker))
	if err != nil || found == int64(len(g.Scan.Parts)) {
		return err
	}
	rt.PartMissing(g.Scan.View.ID)
	return fmt.Errorf("read %s: %w", g.Query.Table, merge.ErrPartMissing)
}
