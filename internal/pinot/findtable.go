package pinot

import (
	"context"
	"slices"
)

// FindTable gives Pinot's spelling of a table's name, or nothing if there is no such table.
func (c *Client) FindTable(ctx context.Context, name TableName) (TableName, error) {
	tables, err := c.Tables(ctx, name.Database())
	if err != nil || slices.Contains(tables, name) {
		return name, err
	}
	for _, table := range tables {
		if table.Fold() == name.Fold() {
			return table, nil
		}
	}
	return "", nil
}
