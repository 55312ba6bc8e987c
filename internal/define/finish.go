package define

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"decant/catalog"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/refusal"
	"decant/internal/rel"
	"decant/internal/sql"
	"decant/rewrite"
)

// mayHaveCore reports whether a view that Pinot has typed is worth taking apart. One that can
// be divided by time has no finish that looks at several groups.
func (c *compiler) mayHaveCore() bool {
	modern := !c.target.Settings.Release.Has(quirk.RunsOnlySimpleJoins)
	return c.readsOneWholeTable() && c.view.MultiStage && modern && c.view.Time == nil && !c.keptWhole() && sql.TraitsOf(c.query).Groups
}

// storeCore turns a view that stores rows into one that stores the states of its query's
// core, and has the rest for a finish. Its columns stay as they are. It may fail as unmergeable.
func (c *compiler) storeCore(ctx context.Context) error {
	err := c.splitOffFinish(ctx)
	// Pinot runs the query as a whole, so a refusal of one of its pieces is no fault in it.
	if err != nil && refusal.KindOf(err) != refusal.Unavailable && ctx.Err() == nil {
		return unmergeable{err}
	}
	return err
}

func (c *compiler) splitOffFinish(ctx context.Context) error {
	dialect := rel.Dialect{Profile: quirk.ProfileOf(c.target.Settings.Release, true), IgnoresCase: true}
	split, err := rel.SplitCore(c.query, c.base, dialect, catalog.CoreName)
	if err != nil {
		return err
	}
	whole := *c.view
	view := c.view
	view.Columns = nil
	view.Keys = nil
	view.WholeInputs = nil
	view.Division = ""
	view.MultiStage = false
	// The property names one of the finish's columns, so the core neither reads nor sets it.
	view.Properties = map[string]string{}
	if err := c.compileCore(ctx, split.Core, func(string) error { return nil }); err != nil {
		return err
	}
	view.Properties = whole.Properties
	if err := c.checkCore(ctx, split.Core); err != nil {
		return err
	}
	query, err := c.finishQuery(ctx, split, &whole)
	if err != nil {
		return err
	}
	view.Finish = &catalog.Finish{
		Query: query.String(), Core: view.Columns, Keys: whole.Keys, Projection: whole.Projection,
		BaseDeclaresNulls: c.base.Schema.ColumnBasedNulls,
	}
	view.Columns = whole.Columns
	return nil
}

// checkCore fails unless the stored groups are those that the multi-stage engine would have
// found. It leaves out every way in which a null could reach the finish from the core.
func (c *compiler) checkCore(ctx context.Context, core *sql.Select) error {
	if c.view.NullHandling {
		return errors.New("the two engines may handle nulls in different ways")
	}
	for _, name := range rel.Columns(c.view.KeyExprs()...) {
		field, _ := c.base.Schema.Field(name)
		if c.base.Schema.ColumnBasedNulls && !field.NotNull {
			return fmt.Errorf("the key %s is declared nullable", name)
		}
	}
	for _, measure := range c.program.Measures {
		if !c.finishesAlike(measure) {
			return fmt.Errorf("the two engines may finish %v in different ways", measure.Call)
		}
	}
	if err := rewrite.CheckCore(ctx, core, c.view, c.base, c.target.Settings); err != nil {
		return err
	}
	return c.prober.CheckStates(ctx, c.view)
}

// finishesAlike reports whether both engines make the same number of an aggregate's states.
// With a FILTER they do not, for a group that it empties.
func (c *compiler) finishesAlike(measure *aggregate.Measure) bool {
	if measure.Call.Filter != nil {
		return false
	}
	switch measure.Call.Func() {
	case "count", "distinctcounthll", "distinctcounthllplus":
		return true
	case "sum", "min", "max", "avg":
		arg := measure.Call.Args[0]
		isCase := func(e sql.Expr) bool { _, ok := e.(*sql.Case); return ok } // which may become a FILTER
		inexact := func(name string) bool { return !c.view.Reads[name].Integral() && c.view.Reads[name] != pinot.Double }
		return sql.Find(arg, isCase) == nil && !slices.ContainsFunc(rel.Columns(arg), inexact)
	}
	return false
}

// finishQuery gives the outer query over the core's columns, cast to the types that they had
// in the whole query. It has Pinot confirm that the pieces give the columns that the whole did.
func (c *compiler) finishQuery(ctx context.Context, split *rel.Split, whole *catalog.View) (*sql.Select, error) {
	outputsOf := func(query *sql.Select) (pinot.DataSchema, error) {
		piece := *whole
		piece.Query = query.String()
		piece.Columns = nil
		return c.prober.Outputs(ctx, &piece, c.target)
	}
	original, err := outputsOf(split.Core)
	if err != nil {
		return nil, err
	}
	typed := &sql.Select{From: &sql.Source{Table: sql.TableName{Name: sql.Name(catalog.CoreName)}}}
	for i := range c.view.Columns {
		column := &c.view.Columns[i]
		value, err := c.castTo(column, original.Types[i])
		if err != nil {
			return nil, err
		}
		typed.Items = append(typed.Items, sql.SelectItem{Expr: value, Alias: sql.Quote(column.Name)})
	}
	query := rel.WithCore(split.Outer, catalog.CoreName, typed)
	joined, err := outputsOf(rel.WithCore(query, catalog.CoreName, split.Core))
	if err != nil {
		return nil, err
	}
	for i, column := range whole.Columns {
		if i >= len(joined.Names) || joined.Names[i] != column.Name || joined.Types[i] != column.Type {
			return nil, fmt.Errorf("column %s would change its name or type if it were computed from stored groups", column.Name)
		}
	}
	return query, nil
}

// castTo reads one of the core's columns as the type that the multi-stage engine gives it.
func (c *compiler) castTo(column *catalog.Column, original pinot.DataType) (sql.Expr, error) {
	if column.Type == original {
		return sql.Col(column.Name), nil
	}
	// That engine would cut an average, or overflow a sum, where the stored double does not.
	measure := c.measure(column)
	narrowed := measure != nil && (measure.Call.Func() == "avg" || measure.Call.Func() == "sum" && original != pinot.Long)
	if narrowed || original.CastName() == "" || column.Type.CastName() == "" {
		return nil, fmt.Errorf("%v is a %s to one engine and a %s to the other", column.Expr, column.Type, original)
	}
	return &sql.Cast{Value: sql.Col(column.Name), Type: original.CastName()}, nil
}
