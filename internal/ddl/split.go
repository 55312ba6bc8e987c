package ddl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/rel"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
)

// A general view may be built a bucket at a time, by adding a range of one table's time
// to its outermost WHERE, if each row of the result comes from one range alone:
//
//  1. the query is one SELECT, with no window function and no LIMIT;
//  2. the table is in its FROM, where no outer join puts nulls in its place, so that each
//     joined row has exactly one of its rows;
//  3. those rows are not grouped, or are grouped by a step of that time;
//  4. a change to the table stays within the changed segments' time, as an upsert does not.
//
// Any other mention of the table is not filtered, and so counts as one more input.

// division is a way to divide a view.
type division struct {
	input
	position int // among the inputs
	alias    string
	time     *catalog.Time
	rows     int64
}

// split divides the view by the largest table that can, and records why.
func (g *generalCompiler) split(ctx context.Context) error {
	best, err := g.bestDivision(ctx)
	if failure := (*Error)(nil); errors.As(err, &failure) {
		return err
	} else if err != nil {
		g.view.Division = err.Error()
		if _, given := g.view.Properties[bucketProperty]; given || g.view.Policy.Buffer > 0 {
			return invalid("the view is one bucket, because %v; leave out %s and bufferTimePeriod", err, bucketProperty)
		}
		return nil
	}
	column := best.time.Column
	g.Base, g.view.Base, g.view.Time = best.table, best.name, best.time
	g.view.Reads = map[string]pinot.DataType{column.Name: column.Type}
	others := slices.Delete(slices.Clone(g.inputs), best.position, best.position+1)
	g.view.BaseAlias, g.view.WholeInputs = best.alias, inputNames(others)
	if g.view.Division = fmt.Sprintf("each row comes from one row of %s", best.name); g.query.GroupBy != nil || g.query.Distinct {
		g.view.Division = fmt.Sprintf("each group lies within one step of %s.%s", best.name, column.Name)
	}
	if err := g.findBucket(); err != nil {
		return err
	}
	g.view.Time.Grain = g.view.Bucket // the rows record only their bucket's time
	return nil
}

func (g *generalCompiler) bestDivision(ctx context.Context) (best *division, obstacle error) {
	if err := g.checkShape(); err != nil {
		return nil, err
	}
	for _, relation := range g.query.Relations() {
		d, err := g.divideBy(relation)
		if err != nil {
			obstacle = cmp.Or(obstacle, err)
			continue
		}
		if d.rows, err = g.Client.Count(ctx, d.name, nil); err != nil {
			return nil, refusedByPinot(err)
		}
		if best == nil || d.rows > best.rows {
			best = d
		}
	}
	if best != nil {
		return best, nil
	}
	return nil, obstacle
}

// checkShape checks condition 1, and the part of 3 that does not depend on the table.
func (g *generalCompiler) checkShape() error {
	q, release := g.query, g.Settings.Release
	mayAggregate := func(item sql.SelectItem) bool { return !sql.BasicExpr(item.Expr) || !rel.RowWise(item.Expr) }
	rowWise := q.Having == nil && !slices.ContainsFunc(q.Items, mayAggregate)
	plainKeys := !slices.ContainsFunc(q.GroupBy, func(key sql.Expr) bool { return !sql.BasicExpr(key) })
	switch {
	case strings.EqualFold(g.view.Properties[catalog.SplitProperty], "false"):
		return fmt.Errorf("%s is false", catalog.SplitProperty)
	case q.From == nil:
		return errors.New("the query combines several SELECTs")
	case q.Windowed():
		return errors.New("a window function may look at rows of any time")
	case g.limitPicksRows():
		return errors.New("LIMIT picks among rows of any time")
	case q.GroupBy == nil && !rowWise:
		return errors.New("the select list may aggregate rows of any time")
	case q.GroupBy != nil && (q.Distinct || !plainKeys):
		return errors.New("the query has DISTINCT over its groups, or a GROUP BY that is not a list of plain expressions")
	case g.view.MultiStage && release.Has(quirk.RunsOnlySimpleJoins):
		return fmt.Errorf("the multi-stage engine of Pinot %v cannot filter on a range", release)
	}
	return nil
}

// divideBy checks conditions 2 to 4.
func (g *generalCompiler) divideBy(relation sql.Relation) (*division, error) {
	position := slices.Index(g.traits.Tables, relation.Source)
	if position < 0 || relation.Columns != nil {
		return nil, errors.New("the outermost SELECT reads a subquery, not a table")
	}
	in := g.inputs[position]
	if in.table == nil {
		return nil, fmt.Errorf("%s is a view, not a table", in.name)
	}
	field, _ := in.table.Schema.Field(in.table.TimeColumn())
	column, err := timeexpr.ColumnOf(field)
	switch {
	case err != nil:
		return nil, fmt.Errorf("table %s has no time column that Decant can read", in.name)
	case relation.Optional:
		return nil, fmt.Errorf("an outer join gives rows that have no row of %s", in.name)
	case in.partial:
		return nil, fmt.Errorf("the query names one half of the hybrid table %s", in.name)
	case in.table.Upsert():
		return nil, fmt.Errorf("an upsert into %s may replace a row of any time", in.name)
	case !g.view.MultiStage && g.shadowed(column.Name):
		return nil, fmt.Errorf("an alias hides the time column %s", column.Name)
	}
	d := &division{input: in, position: position, alias: relation.Name().Text}
	if d.time = g.stepOf(column, d.alias); d.time == nil {
		return nil, fmt.Errorf("the rows are not grouped by a step of %s.%s", in.name, column.Name)
	}
	return d, nil
}

// shadowed reports whether an output that is something else has a column's name.
func (g *generalCompiler) shadowed(name string) bool {
	column, plain := g.query.Resolve(sql.Col(name)).(*sql.Column)
	return !plain || !strings.EqualFold(column.Name.Text, name)
}

// stepOf finds steps of a time column that no row of the result crosses, or gives nil.
func (g *generalCompiler) stepOf(column timeexpr.Column, alias string) *catalog.Time {
	keys := g.query.GroupBy
	if g.query.Distinct {
		for _, item := range g.query.Items {
			keys = append(keys, item.Expr)
		}
	} else if keys == nil {
		return &catalog.Time{Column: column, Grain: column.Resolution(), Key: -1}
	}
	for _, key := range keys {
		clock, ok := column.Clock(g.bindTime(key, column.Name, alias), timeexpr.Dialect{Profile: quirk.ProfileOf(g.Settings.Release, g.view.MultiStage), Zone: g.Settings.Zone})
		if !ok || !clock.Distinct() {
			continue
		}
		time := &catalog.Time{Column: column, Grain: clock.Grain, Key: -1}
		if clock.Grain.Whole() {
			time.Grain = column.Resolution()
		}
		if shown := g.shown(key); shown >= 0 {
			time.Key = rel.IndexOf(g.view.KeyExprs(), g.view.Columns[shown].Expr.Expr)
		}
		return time
	}
	return nil
}

// bindTime restates a key so that only the table's own time column has that name.
func (g *generalCompiler) bindTime(key sql.Expr, name, alias string) sql.Expr {
	return sql.Replace(g.query.Resolve(key), func(e sql.Expr) sql.Expr {
		column, ok := e.(*sql.Column)
		if !ok {
			return nil
		}
		ours := len(column.Qualifier) == 1 && strings.EqualFold(column.Qualifier[0].Text, alias) || column.Qualifier == nil && !g.shadowed(name)
		if ours && strings.EqualFold(column.Name.Text, name) {
			return sql.Col(name)
		}
		return sql.Col(catalog.HiddenPrefix)
	})
}
