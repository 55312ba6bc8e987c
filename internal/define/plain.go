package define

import (
	"context"

	"decant/catalog"
	"decant/internal/sql"
)

// describePlain finds the outputs of a view that is not stored.
func (c *compiler) describePlain(ctx context.Context) error {
	c.view.Plain = true
	c.view.MultiStage = true
	c.view.Storage = catalog.Storage{}
	c.view.WholeInputs = InputNames(c.target.Inputs)
	if c.query.Limited() && c.query.OrderBy == nil {
		c.warn("LIMIT with no ORDER BY keeps any of the rows; if a JDBC client added it, replace the view, and end the statement with a semicolon")
	}
	schema, err := c.prober.Outputs(ctx, c.view, c.target)
	if err != nil {
		return err
	}
	listed := len(c.statement.Columns)
	if listed > 0 && listed != len(schema.Names) {
		return invalid("the column list has %d names for the query's %d outputs; list all the columns or none", listed, len(schema.Names))
	}
	for _, def := range c.statement.Columns {
		if c.view.Column(def.Name.Text) != nil {
			return invalid("duplicate column name %s in the column list; keep one", def.Name.Text)
		}
		c.view.Columns = append(c.view.Columns, catalog.Column{Name: def.Name.Text, Expr: catalog.Expr{Expr: sql.Col(def.Name.Text)}})
	}
	for i, name := range schema.Names {
		if c.view.Columns != nil {
			name = c.view.Columns[i].Name
		}
		c.view.Outputs = append(c.view.Outputs, catalog.Column{Name: name, Type: schema.Types[i], Expr: catalog.Expr{Expr: sql.Col(name)}})
	}
	return nil
}
