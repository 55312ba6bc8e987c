package define

import (
	"context"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/sql"
	"decant/internal/timerange"
	"decant/rewrite"
)

// trialTimeout is short, since a query that runs for this long has been planned and has begun.
const trialTimeout = "3000"

// CheckRuns refuses a query that the multi-stage engine can type and cannot run. Typing asks for no
// rows, so Pinot then plans nothing and calls no function.
//
// It tries the query on one row of each segment. Such a sample may fail where the whole would not, as by a
// division by its sum, so a failure counts only if the query itself then fails too.
func (p Probes) CheckRuns(ctx context.Context, view *catalog.View, target Target) error {
	if !view.MultiStage && view.Finish == nil || target.Settings.Release.Has(quirk.RunsOnlySimpleJoins) {
		return nil
	}
	definition, err := sql.ParseDefinition(view.Query)
	if err != nil {
		return invalid("%v", err)
	}
	if p.try(ctx, view, sampled(definition.Query, view, target.Views), target) == nil {
		return nil
	}
	return p.try(ctx, view, definition.Query, target)
}

// try runs a query in the place of a view's. It fails only if Pinot blames the query.
func (p Probes) try(ctx context.Context, view *catalog.View, query *sql.Select, target Target) error {
	trial := &catalog.View{
		Name: view.Name, Query: query.String(), WholeInputs: InputNames(target.Inputs), MultiStage: true,
		Plain: view.Plain, NullHandling: view.NullHandling, ReadsClock: view.ReadsClock,
	}
	definition, err := rewrite.Define(trial, target.Views, target.Settings.Release)
	if err != nil {
		return invalid("%v", err)
	}
	queries, err := definition.Queries(timerange.Set{timerange.Always}, nil, 1, pinot.Options{pinot.OptionTimeout: trialTimeout})
	if err != nil {
		return invalid("%v", err)
	}
	_, err = p.Client.Query(pinot.DespiteUnavailable(ctx), queries[0])
	if pinot.BlamesQuery(err) {
		return refusedQuery(err, view, target)
	}
	return nil
}

// sampled is a query that reads only the first row of each segment of its tables.
func sampled(query *sql.Select, view *catalog.View, views *catalog.Snapshot) *sql.Select {
	return sql.Walk(query, sql.Visitor{Table: func(mention *sql.Source, scope sql.Scope) *sql.Source {
		name, _ := pinot.ResolveName(mention.Table, view.Name.Database()) // it was resolved when the inputs were found
		if scope.Hides(mention.Table) || views.Object(name) != nil {
			return nil
		}
		rows := &sql.Select{Items: []sql.SelectItem{{Expr: &sql.Star{}}}, From: &sql.Source{Table: mention.Table}, Where: pinot.FirstRows}
		return &sql.Source{Query: rows, Alias: mention.Name(), Columns: mention.Columns}
	}})
}
