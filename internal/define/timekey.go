package define

import (
	"cmp"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/rel"
	"decant/internal/sql"
)

// A view whose rows Pinot computes has no bound keys. This file finds its time key in the
// query's text instead, by following each output down to the SELECT that groups by it.

// findInstants notes the column that shows the finest time key, if that gives epoch milliseconds.
func (c *compiler) findInstants() {
	var finest *catalog.Time
	for _, column := range c.view.Columns {
		if column.Type != pinot.Long && column.Type != pinot.Timestamp {
			continue
		}
		key, field := c.traceKey(c.query, nil, column.Name)
		if key == nil {
			continue
		}
		time, instants := c.readTime(key, field, false)
		if time == nil || finest != nil && !c.finer(time, finest) {
			continue
		}
		finest = time
		c.instants = ""
		if instants && column.Type == pinot.Long { // Otherwise Pinot gives a TIMESTAMP itself.
			c.instants = column.Name
		}
	}
}

// traceKey gives the group key that a query's output shows, if it is computed from one field
// of a table or a view. The query sees some common tables besides its own.
func (c *compiler) traceKey(query *sql.Select, visible []sql.CommonTable, output string) (sql.Expr, pinot.Field) {
	visible = slices.Concat(visible, query.With)
	shown := outputNamed(query, output)
	columns := rel.Columns(shown)
	if len(columns) != 1 {
		return nil, pinot.Field{}
	}
	column := sql.Find(shown, isColumn).(*sql.Column)
	grouped := query.Distinct || slices.ContainsFunc(query.GroupBy, func(key sql.Expr) bool { return query.Resolve(key).String() == shown.String() })
	for _, relation := range query.Relations() {
		if column.Qualifier != nil && !strings.EqualFold(column.Qualifier[0].Text, relation.Name().Text) {
			continue
		}
		inner, sees := subqueryOf(relation.Source, visible)
		if inner != nil && isColumn(shown) && relation.Columns == nil && outputNamed(inner, column.Name.Text) != nil {
			return c.traceKey(inner, sees, column.Name.Text)
		}
		if field, ok := c.fieldOf(relation.Source, column.Name.Text); ok && grouped {
			return sql.Replace(shown, func(e sql.Expr) sql.Expr {
				if isColumn(e) {
					return sql.Col(field.Name)
				}
				return nil
			}), field
		}
	}
	return nil, pinot.Field{}
}

func isColumn(e sql.Expr) bool {
	_, ok := e.(*sql.Column)
	return ok
}

// outputNamed gives the expression of one of a query's outputs, or nil. A * may stand for any name.
func outputNamed(query *sql.Select, name string) sql.Expr {
	var ofStar sql.Expr
	for _, item := range query.Items {
		alias := item.Alias.Text
		switch e := item.Expr.(type) {
		case *sql.Star:
			ofStar = sql.Col(name)
		case *sql.Column:
			alias = cmp.Or(alias, e.Name.Text)
		}
		if strings.EqualFold(alias, name) {
			return item.Expr
		}
	}
	return ofStar
}

// subqueryOf gives the subquery or common table that a source is, and the common tables which that sees.
func subqueryOf(source *sql.Source, visible []sql.CommonTable) (*sql.Select, []sql.CommonTable) {
	for i, common := range slices.Backward(visible) {
		if source.IsTable() && strings.EqualFold(common.Name.Text, source.Table.Name.Text) {
			return common.Query, visible[:i]
		}
	}
	return source.Query, visible
}

// fieldOf finds a field of the table or view that a source names.
func (c *compiler) fieldOf(source *sql.Source, name string) (pinot.Field, bool) {
	position := slices.Index(sql.TraitsOf(c.query).Tables, source)
	if position < 0 {
		return pinot.Field{}, false
	}
	input := c.target.Inputs[position]
	if input.Table != nil {
		return input.Table.Schema.Field(name)
	}
	view := c.target.Views.Object(input.Name)
	schema := view.DeclaredSchema()
	for _, output := range view.Outputs {
		schema.Dimensions = append(schema.Dimensions, pinot.Field{Name: output.Name, Type: output.Type})
	}
	return schema.Field(name)
}
