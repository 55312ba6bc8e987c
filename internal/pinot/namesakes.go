package pinot

import (
	"context"
	"errors"
	"net/http"
)

// QueryableNames lists the names that a query in a database can have in its FROM: those
// of tables and of logical tables.
func (c *Client) QueryableNames(ctx context.Context, database string) ([]TableName, error) {
	tables, err := c.Tables(ctx, database)
	if err != nil {
		return nil, err
	}
	var logical []TableName
	err = c.get(ctx, route{path: "/logicalTables", database: database}, &logical)
	if HasStatus(err, http.StatusNotFound) { // the release has none
		return tables, nil
	}
	return append(tables, logical...), err
}

// BrokerKnows reports whether a broker takes a name for a table's, by its own rules of
// letter case. It needs no controller. The broker counts an unknown name as a failed query.
func (c *Client) BrokerKnows(ctx context.Context, name TableName) (bool, error) {
	_, err := c.Query(ctx, EmptyQuery(name))
	var exception *QueryError
	switch {
	case HasCode(err, CodeNoTable):
		return false, nil
	case err == nil, errors.As(err, &exception) && !Denied(err):
		return true, nil
	}
	return false, err
}
