package define

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/refusal"
	"decant/internal/sql"
)

// storeRows makes the view one that stores the rows that Pinot gives for its query.
func (c *compiler) storeRows(ctx context.Context) error {
	c.view.WholeInputs = InputNames(c.target.Inputs)
	if c.query.Limited() && c.query.OrderBy == nil {
		if c.query.Offset > 0 {
			return invalid("OFFSET with no ORDER BY skips any rows; leave it out")
		}
		c.warn("LIMIT with no ORDER BY has no effect: a view holds all of its query's rows")
	}
	schema, err := c.chooseEngine(ctx)
	if err != nil {
		return err
	}
	c.view.Nulls = c.view.MultiStage && !c.target.Settings.Release.Has(quirk.RunsOnlySimpleJoins)
	for i, name := range schema.Names {
		if call, ok := c.query.Resolve(sql.Col(name)).(*sql.Call); ok && call.Func() == "sum" && !c.view.MultiStage {
			schema.Types[i] = pinot.Double // A reply with no rows may say LONG.
		}
		if err := c.addColumn(name, schema.Types[i]); err != nil {
			return err
		}
	}
	c.findRowKeys()
	c.findInstants()
	return c.divide(ctx)
}

// chooseEngine prefers the single-stage engine, and gives the outputs on the engine that it chose.
func (c *compiler) chooseEngine(ctx context.Context) (pinot.DataSchema, error) {
	c.view.MultiStage = !c.fitsSingleStage()
	schema, err := c.prober.Outputs(ctx, c.view, c.target)
	refused := refusal.KindOf(err) == refusal.Invalid && !errors.Is(err, errNoRows)
	if !refused || c.view.MultiStage || c.target.Settings.Release.Has(quirk.RunsOnlySimpleJoins) {
		return schema, err
	}
	c.view.MultiStage = true
	schema, secondErr := c.prober.Outputs(ctx, c.view, c.target)
	if secondErr != nil {
		return schema, err
	}
	return schema, nil
}

// fitsSingleStage reports whether the query has a form that the single-stage engine
// answers exactly. That engine trims groups before it sorts them for a LIMIT.
func (c *compiler) fitsSingleStage() bool {
	query := c.query
	isInterval := func(e sql.Expr) bool { _, ok := e.(*sql.Interval); return ok }
	if slices.ContainsFunc(sql.ClockTests(query), func(test sql.ClockTest) bool { return sql.Find(test.Bound, isInterval) != nil }) {
		return false // that engine takes INTERVAL '7' DAY for the number 7
	}
	read := c.target.Views.Object(c.target.Inputs[0].Name)
	return !c.statement.NotBasic && query.With == nil && query.From.Query == nil && (read == nil || !read.Plain) && !c.limitPicksRows()
}

// limitPicksRows reports whether the query keeps its first rows in some order.
func (c *compiler) limitPicksRows() bool { return c.query.Limited() && c.query.OrderBy != nil }

var errNoArrays = invalid("a view that stores rows cannot store an array; CAST it to a single value such as a STRING")

func (c *compiler) addColumn(name string, t pinot.DataType) error {
	if strings.ContainsAny(name, "$(") {
		return invalid("output %d needs an alias, to be a column of the view; write AS name after it", len(c.view.Columns)+1)
	}
	if err := c.checkColumnName(name); err != nil {
		return err
	}
	if t == pinot.Bytes && c.target.Settings.Release.Has(quirk.DropsEmptyBytesGroups) && sql.TraitsOf(c.query).Groups {
		return invalid("column %s is of type BYTES, and Pinot %v drops some such groups with no sign; use Pinot 1.2 or later", name, c.target.Settings.Release)
	}
	if t == pinot.LongArray || t == pinot.DoubleArray {
		return fmt.Errorf("column %s is of type %s, and %w", name, t, errNoArrays)
	}
	if !slices.Contains(storableTypes, t) {
		return invalid("column %s is of type %s, which a view cannot store; CAST it to a single value such as a STRING", name, t)
	}
	c.view.Columns = append(c.view.Columns, catalog.Column{Name: name, Type: t, Role: sql.Dimension, Expr: catalog.Expr{Expr: sql.Col(name)}})
	return nil
}

// shown finds the column that shows an expression of the outermost SELECT, or gives -1.
func (c *compiler) shown(e sql.Expr) int {
	if len(c.query.Items) != len(c.view.Columns) {
		return -1
	}
	text := c.query.Resolve(e).String()
	return slices.IndexFunc(c.query.Items, func(item sql.SelectItem) bool { return item.Expr.String() == text })
}

// findRowKeys takes the columns that identify a row: what is grouped by, if all of
// that is shown, or else all of them.
func (c *compiler) findRowKeys() {
	var keys []int
	for _, key := range c.query.GroupBy {
		keys = append(keys, c.shown(key))
	}
	grouped := keys != nil && !slices.Contains(keys, -1)
	c.view.Projection = !grouped && !c.query.Distinct
	for i := range c.view.Columns {
		column := &c.view.Columns[i]
		switch {
		case !grouped || slices.Contains(keys, i):
			c.view.Keys = append(c.view.Keys, catalog.Key{Expr: column.Expr, Column: column.Name, Type: column.Type})
		case canBeMetric(column.Type):
			column.Role = sql.Metric
		}
	}
}
