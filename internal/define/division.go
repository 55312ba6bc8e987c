package define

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

// A view that stores rows may be built a bucket at a time, by adding a range of one table's time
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
	input    Input
	position int // among the inputs
	alias    string
	time     *catalog.Time
	rows     int64
}

// indivisible says why a view is one bucket.
type indivisible struct{ error }

// divide divides the view by the largest table that can, and records why.
func (c *compiler) divide(ctx context.Context) error {
	best, err := c.bestDivision(ctx)
	var why indivisible
	if errors.As(err, &why) {
		c.view.Division = why.Error()
		return nil
	}
	if err != nil {
		return err
	}
	column := best.time.Column
	c.base = best.input.Table
	c.view.Base = best.input.Name
	c.view.BaseAlias = best.alias
	c.view.Time = best.time
	c.view.Reads = map[string]pinot.DataType{column.Name: column.Type}
	c.view.WholeInputs = InputNames(slices.Delete(slices.Clone(c.target.Inputs), best.position, best.position+1))
	c.view.Division = fmt.Sprintf("each row comes from one row of %s", c.view.Base)
	if c.query.GroupBy != nil || c.query.Distinct {
		c.view.Division = fmt.Sprintf("each group lies within one step of %s.%s", c.view.Base, column.Name)
	}
	return nil
}

func (c *compiler) bestDivision(ctx context.Context) (*division, error) {
	if err := c.checkShape(); err != nil {
		return nil, indivisible{err}
	}
	var best *division
	var firstObstacle error
	for _, relation := range c.query.Relations() {
		d, err := c.divideBy(relation)
		if err != nil {
			firstObstacle = cmp.Or(firstObstacle, err)
			continue
		}
		if c.wasDividedBy(d.input.Name) {
			return d, nil
		}
		d.rows, err = c.prober.Rows(ctx, d.input.Name)
		if err != nil {
			return nil, err
		}
		if best == nil || d.rows > best.rows {
			best = d
		}
	}
	if best == nil {
		return nil, indivisible{firstObstacle}
	}
	return best, nil
}

// wasDividedBy reports whether a table divides the view that is replaced, which has the same query. It then
// stays the one, or an unchanged statement would rebuild the view whenever another table outgrew it.
func (c *compiler) wasDividedBy(table pinot.TableName) bool {
	old := c.target.Replaced
	return old != nil && old.Time != nil && old.Base == table && old.PlainQuery() == c.query.String()
}

// keptWhole reports whether the user wants Pinot to run the query as it is, in one bucket.
func (c *compiler) keptWhole() bool {
	return strings.EqualFold(c.view.Properties[catalog.SplitProperty], "false")
}

// checkShape checks condition 1, and the part of 3 that does not depend on the table.
func (c *compiler) checkShape() error {
	q := c.query
	release := c.target.Settings.Release
	mayAggregate := func(item sql.SelectItem) bool { return !sql.BasicExpr(item.Expr) || !rel.RowWise(item.Expr) }
	rowWise := q.Having == nil && !slices.ContainsFunc(q.Items, mayAggregate)
	plainKeys := !slices.ContainsFunc(q.GroupBy, func(key sql.Expr) bool { return !sql.BasicExpr(key) })
	switch {
	case c.keptWhole():
		return fmt.Errorf("%s is false", catalog.SplitProperty)
	case q.From == nil:
		return errors.New("the query combines several SELECTs")
	case q.Windowed():
		return errors.New("a window function may look at rows of any time")
	case c.limitPicksRows():
		return errors.New("LIMIT picks among rows of any time")
	case q.GroupBy == nil && !rowWise:
		return errors.New("the select list may aggregate rows of any time")
	case q.GroupBy != nil && (q.Distinct || !plainKeys):
		return errors.New("the query has DISTINCT over its groups, or a GROUP BY that is not a list of plain expressions")
	case c.view.MultiStage && release.Has(quirk.RunsOnlySimpleJoins):
		return fmt.Errorf("the multi-stage engine of Pinot %v cannot filter on a range", release)
	}
	return nil
}

// divideBy checks conditions 2 to 4.
func (c *compiler) divideBy(relation sql.Relation) (*division, error) {
	position := slices.Index(sql.TraitsOf(c.query).Tables, relation.Source)
	if position < 0 || relation.Columns != nil {
		return nil, errors.New("the outermost SELECT reads a subquery, not a table")
	}
	in := c.target.Inputs[position]
	if in.Table == nil {
		return nil, fmt.Errorf("%s is a view, not a table", in.Name)
	}
	field, _ := in.Table.Schema.Field(in.Table.TimeColumn())
	column, err := timeexpr.ColumnOf(field)
	switch {
	case err != nil:
		return nil, fmt.Errorf("table %s has no time column that Decant can read", in.Name)
	case relation.Optional:
		return nil, fmt.Errorf("an outer join gives rows that have no row of %s", in.Name)
	case in.Partial:
		return nil, fmt.Errorf("the query names one half of the hybrid table %s", in.Name)
	case in.Table.Upsert():
		return nil, fmt.Errorf("an upsert into %s may replace a row of any time", in.Name)
	case !c.view.MultiStage && c.shadowed(column.Name):
		return nil, fmt.Errorf("an alias hides the time column %s", column.Name)
	}
	d := &division{input: in, position: position, alias: relation.Name().Text}
	d.time = c.stepOf(column, d.alias)
	if d.time == nil {
		return nil, fmt.Errorf("the rows are not grouped by a step of %s.%s", in.Name, column.Name)
	}
	return d, nil
}

// shadowed reports whether an output that is something else has a column's name.
func (c *compiler) shadowed(name string) bool {
	column, plain := c.query.Resolve(sql.Col(name)).(*sql.Column)
	return !plain || !strings.EqualFold(column.Name.Text, name)
}

// stepOf finds steps of a time column that no row of the result crosses, or gives nil.
func (c *compiler) stepOf(column timeexpr.Column, alias string) *catalog.Time {
	keys := c.query.GroupBy
	if c.query.Distinct {
		for _, item := range c.query.Items {
			keys = append(keys, item.Expr)
		}
	} else if keys == nil {
		return &catalog.Time{Column: column, Grain: column.Resolution(), Key: -1}
	}
	for _, key := range keys {
		clock, ok := column.Clock(c.bindTime(key, column.Name, alias), timeexpr.Dialect{Profile: quirk.ProfileOf(c.target.Settings.Release, c.view.MultiStage), Zone: c.target.Settings.Zone})
		if !ok || !clock.Distinct() {
			continue
		}
		time := &catalog.Time{Column: column, Grain: clock.Grain, Key: -1}
		if clock.Grain.Whole() {
			time.Grain = column.Resolution()
		}
		shown := c.shown(key)
		if shown >= 0 {
			time.Key = rel.IndexOf(c.view.KeyExprs(), c.view.Columns[shown].Expr.Expr)
		}
		return time
	}
	return nil
}

// bindTime restates a key so that only the table's own time column has that name.
func (c *compiler) bindTime(key sql.Expr, name, alias string) sql.Expr {
	return sql.Replace(c.query.Resolve(key), func(e sql.Expr) sql.Expr {
		column, ok := e.(*sql.Column)
		if !ok {
			return nil
		}
		ours := len(column.Qualifier) == 1 && strings.EqualFold(column.Qualifier[0].Text, alias) || column.Qualifier == nil && !c.shadowed(name)
		if ours && strings.EqualFold(column.Name.Text, name) {
			return sql.Col(name)
		}
		return sql.Col(catalog.HiddenPrefix)
	})
}
