package rewrite

import (
	"context"
	"slices"
	"strconv"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/plan/merge"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// A query that names a view which stores states can often be restated for the base table, by
// putting each column's definition in the place of its name. The plan for that is the view plus
// what it lacks, so it has every row and needs no refresh.

// composition is a query on one view, bound to the view's declared columns.
type composition struct {
	view *catalog.View
	// written is the query as it names the view, and block is its bound form.
	written    *sql.Select
	block      *rel.Block
	multiStage bool
	err        error
}

// DecideByName plans a basic request that names one view and nothing else, as Decide does.
func DecideByName(ctx context.Context, request Request, view *catalog.View, lookup func(pinot.TableName) *freshness.Table) *Decision {
	table := lookup(view.Base)
	if table == nil || table.Settings == nil {
		return Refuse(reason.FreshnessUnknown.Errorf("table %s has not been checked yet", view.Base))
	}
	if err := checkComposable(view); err != nil {
		return Refuse(err)
	}
	c := &composition{view: view, written: withoutStar(request.Select, view), multiStage: request.Options.MultiStage()}
	now := timerange.At(request.Now)
	declared := &pinot.Table{Name: view.Name, Schema: view.DeclaredSchema()}
	var err error
	c.block, err = rel.Bind(c.written, declared, rel.Dialect{Profile: quirk.ProfileOf(table.Settings.Release, c.multiStage), IgnoresCase: table.Settings.IgnoresCase, Now: &now})
	if err != nil {
		return Refuse(err)
	}
	request.Select = c.onBase()
	if c.err != nil {
		return Refuse(c.err)
	}

	request.byName = c
	request.Options = request.Options.with(optionView, string(view.Name))
	if !request.Options.SetsNullHandling() {
		request.Options = request.Options.with(pinot.OptionNullHandling, strconv.FormatBool(view.NullHandling))
	}
	if view.NullHandling && !c.multiStage {
		request.Options = request.Options.with(pinot.OptionServerFinal, "false")
	}
	return Decide(ctx, request, lookup)
}

// checkComposable refuses a view whose rows are more than its expressions over the base table.
func checkComposable(view *catalog.View) error {
	hasDefault := slices.ContainsFunc(view.Columns, func(column catalog.Column) bool { return column.Default.Expr != nil })
	if !view.ShowsGroups() || hasDefault || len(view.NotNull) > 0 || view.Policy.Retention > 0 || view.ArrayKey().Column != "" {
		return reason.ByNameOnly.Errorf("the rows of view %s can be had only from its storage", view.Name)
	}
	return nil
}

// withoutStar lists the view's columns in the place of a * that stands for them.
func withoutStar(s *sql.Select, view *catalog.View) *sql.Select {
	if levels, _ := rel.Levels(s); len(levels) != 1 {
		return s
	}
	listed := *s
	listed.Items = nil
	for _, item := range s.Items {
		if _, star := item.Expr.(*sql.Star); star {
			listed.Items = append(listed.Items, declared(view)...)
		} else {
			listed.Items = append(listed.Items, item)
		}
	}
	return &listed
}

// refuse keeps the first reason why the query has no form on the base table.
func (c *composition) refuse(format string, args ...any) {
	if c.err == nil {
		c.err = reason.UnsupportedQuery.Errorf(format, args...)
	}
}

// onBase restates the query for the view's base table.
func (c *composition) onBase() *sql.Select {
	block := c.block
	s := &sql.Select{From: c.view.Base.Source(), Where: c.view.Filter.Expr, Limit: block.Limit, Offset: block.Offset}
	for i, output := range block.Outputs {
		s.Items = append(s.Items, merge.Aliased(c.restate(output.Expr), i))
	}
	for _, item := range block.OrderBy {
		item.Expr = c.restate(item.Expr)
		s.OrderBy = append(s.OrderBy, item)
	}
	if block.Selection && !c.view.Projection {
		c.selectGroups(s)
	} else {
		c.regroup(s)
	}
	return s
}

// selectGroups completes a query that selects some of the view's rows, each of which is a group.
func (c *composition) selectGroups(s *sql.Select) {
	s.GroupBy = c.view.KeyExprs()
	// A key is grouped by with the cast that its column has, if the query shows that column.
	for _, name := range rel.Columns(c.block.Keys...) {
		if key := rel.IndexOf(s.GroupBy, c.view.Column(name).Expr.Expr); key >= 0 {
			s.GroupBy[key] = c.column(sql.Col(name))
		}
	}
	s.Having = c.view.Having.Expr
	if s.Having != nil && c.multiStage {
		c.refuse("the multi-stage engine may test the view's HAVING in another way")
	}
	for _, term := range sql.Terms(sql.And, c.restate(c.block.Filter)) {
		if aggregates(term) {
			s.Having = sql.Apply(sql.And, s.Having, term)
		} else {
			s.Where = sql.Apply(sql.And, s.Where, term)
		}
	}
	// Without an aggregate, the single-stage engine would take the query for a DISTINCT.
	if !slices.ContainsFunc(s.Items, func(item sql.SelectItem) bool { return aggregates(item.Expr) }) {
		s.OrderBy = append(s.OrderBy, sql.OrderItem{Expr: sql.Fn("COUNT", &sql.Star{})})
	}
	if s.Offset > 0 && !c.multiStage {
		c.refuse("the single-stage engine skips no groups for an OFFSET")
	}
}

// regroup completes a query that keeps the grouping which it has.
func (c *composition) regroup(s *sql.Select) {
	if c.view.Having.Expr != nil {
		c.refuse("the view's HAVING needs its groups to be finished first")
	}
	s.Where = sql.Apply(sql.And, s.Where, c.ofKeys(c.block.Filter))
	s.Having = c.restate(c.block.Having)
	for i := 0; i < len(c.block.Keys) && !c.block.Selection; i++ {
		s.GroupBy = append(s.GroupBy, c.ofKeys(c.block.Keys[i]))
	}
}

// ofKeys restates an expression that must be the same for all the base rows of a group.
func (c *composition) ofKeys(e sql.Expr) sql.Expr {
	restated := c.restate(e)
	if aggregates(restated) {
		c.refuse("%v needs the view's groups to be finished first", e)
	}
	return restated
}

func (c *composition) restate(e sql.Expr) sql.Expr {
	return sql.Replace(e, func(e sql.Expr) sql.Expr {
		if testsNull(e) {
			c.refuse("a group of the view may join nulls with their default, which %v tells apart", e)
		}
		if aggregate.HasStepsAsText(e) {
			c.refuse("the steps of %v name the view's columns", e)
		}
		if column, ok := e.(*sql.Column); ok {
			return c.column(column)
		}
		if aggregate.Is(e) && !c.view.Projection {
			return c.overGroups(e.(*sql.Call))
		}
		if _, operation := e.(*sql.Operation); operation || c.multiStage || c.view.Projection {
			return nil
		}
		// This engine cannot cast a measure to its declared type, and a function could tell 5 from 5.0.
		restated := sql.MapChildren(e, c.restate)
		if aggregates(restated) {
			c.refuse("%v depends on the type in which the view stores a measure", e)
		}
		return restated
	})
}

// overGroups restates an aggregate of the view's rows as one of the base table's.
func (c *composition) overGroups(outer *sql.Call) sql.Expr {
	if len(outer.Args) == 1 {
		if name, ok := outer.Args[0].(*sql.Column); ok {
			column := c.view.Column(name.Name.Text)
			nested := &sql.Call{Name: outer.Name, Distinct: outer.Distinct, Filter: outer.Filter, Args: []sql.Expr{column.Expr.Expr}}
			if aggregate.Regrouped(nested) != nil {
				return c.column(name)
			}
		}
	}
	// Otherwise it must not matter how many base rows stand behind a group.
	measure, err := aggregate.Parse(outer, c.view.Mode())
	counts := func(state aggregate.State) bool { return !state.Kind.Facts().IgnoresRepeats }
	if err != nil || slices.ContainsFunc(measure.States, counts) {
		c.refuse("%v needs the view's groups to be finished first", outer)
	}
	return sql.MapChildren(outer, c.ofKeys)
}

// column gives a column's definition, with the type that the view declares.
func (c *composition) column(name *sql.Column) sql.Expr {
	column := c.view.Column(name.Name.Text)
	defined := column.Expr.Expr
	key := rel.IndexOf(c.view.KeyExprs(), defined)
	if c.multiStage && !c.sameOnMultiStage(defined, key) {
		c.refuse("the multi-stage engine may compute %v in another way than the view does", defined)
	}
	_, plain := defined.(*sql.Column)
	switch {
	case key >= 0 && c.view.Keys[key].Type == column.Type && (plain || !c.multiStage):
		return defined
	case key < 0 && !c.multiStage && (column.Type.Numeric() && column.Type != pinot.Float || column.Type == pinot.Boolean):
		return defined // after aggregation this engine computes in doubles, and the result is fitted to its type
	}
	spelling := column.Type.CastName()
	if spelling == "" {
		c.refuse("column %s cannot be cast to %s", column.Name, column.Type)
	}
	return &sql.Cast{Value: defined, Type: spelling}
}

// sameOnMultiStage allows a plain column, a function that gives the view's time, and an aggregate
// with no FILTER. Matching then checks the aggregate's argument.
func (c *composition) sameOnMultiStage(defined sql.Expr, key int) bool {
	switch defined := defined.(type) {
	case *sql.Column:
		return true
	case *sql.Call:
		isTime := c.view.Time != nil && key >= 0 && key == c.view.Time.Key
		return isTime || aggregate.Is(defined) && defined.Filter == nil
	}
	return false
}

// typedWhenEmpty reports whether the query has its usual types on no rows of the storage table.
func (c *composition) typedWhenEmpty(q *prepared) bool {
	total := len(c.block.Keys) == 0
	return c.block.Selection || total && q.typedWhenEmpty()
}

// names is the probe that names and types the outputs as the view's columns would.
func (c *composition) names(q *prepared, options pinot.Options) plan.Probe {
	written, filter := *c.written, pinot.NoRows
	if !c.typedWhenEmpty(q) {
		filter = pinot.FirstRows
		written.Having = nil
		written.Offset = 0
	}
	storage := c.view.Storage.Table
	probe := sql.Walk(rel.Refiltered(&written, filter), sql.Visitor{Table: func(mention *sql.Source, scope sql.Scope) *sql.Source {
		if scope.Hides(mention.Table) {
			return nil
		}
		source := storage.Source()
		if c.multiStage {
			source.Alias = mention.Name()
		}
		return source
	}})
	return plan.Probe{Query: pinot.Query{Table: storage, SQL: probe.String(), Options: options}, OfStorage: true}
}
