package pinot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
)

// ErrNoTable says that a table does not exist.
var ErrNoTable = errors.New("no such table")

// Tables lists the tables of a database.
func (c *Client) Tables(ctx context.Context, database string) ([]TableName, error) {
	var reply struct{ Tables []TableName }
	err := c.get(ctx, route{path: "/tables", database: database}, &reply)
	return reply.Tables, err
}

// AllTables lists the tables of every database.
func (c *Client) AllTables(ctx context.Context) ([]TableName, error) {
	databases := []string{DefaultDatabase}
	if err := unlessNotFound(c.get(ctx, route{path: "/databases"}, &databases)); err != nil {
		return nil, err
	}
	var all []TableName
	for _, database := range databases {
		tables, err := c.Tables(ctx, database)
		if err != nil {
			return nil, err
		}
		all = append(all, tables...)
	}
	return all, nil
}

// Configs reads the configs of a table's halves, OFFLINE first.
func (c *Client) Configs(ctx context.Context, name TableName) ([]TableConfig, error) {
	table, err := c.readConfigs(ctx, name)
	if err != nil {
		return nil, err
	}
	return table.Configs, nil
}

// readConfigs gives a table that lacks its schema.
func (c *Client) readConfigs(ctx context.Context, name TableName) (*Table, error) {
	var halves map[TableType]json.RawMessage
	if err := unlessNotFound(c.get(ctx, name.route("/tables/", "", nil), &halves)); err != nil {
		return nil, err
	}
	c.quotas.learn(name, halves)
	table := &Table{Name: name}
	for _, half := range []TableType{Offline, Realtime} {
		if halves[half] == nil {
			continue
		}
		if err := table.ReadConfig(half, halves[half]); err != nil {
			return nil, err
		}
	}
	if len(table.Configs) == 0 {
		return nil, fmt.Errorf("%w: %s", ErrNoTable, name)
	}
	c.upserts.learn(table)
	return table, nil
}

// Table reads a table's configs and schema.
func (c *Client) Table(ctx context.Context, name TableName) (*Table, error) {
	table, err := c.readConfigs(ctx, name)
	if err != nil {
		return nil, err
	}
	var schema json.RawMessage
	if err := c.get(ctx, name.route("/tables/", "/schema", nil), &schema); err != nil {
		return table, err
	}
	return table, table.ReadSchema(schema)
}

// CreateTable makes a table and its schema.
func (c *Client) CreateTable(ctx context.Context, schema Schema, config TableConfig) error {
	database := config.Name.Database()
	if err := c.SetSchema(ctx, config.Name, schema); err != nil {
		return err
	}
	// Tables that are created at once contend for znodes, and the loser gets a 500. It is
	// undone, or else it exists and lacks only what AssignBrokers does.
	for attempt := 1; ; attempt++ {
		err := c.post(ctx, route{path: "/tables", database: database}, config)
		if attempt > 1 && HasStatus(err, http.StatusConflict) {
			name, _ := config.Name.SplitType()
			_ = c.AssignBrokers(ctx, name) // a build that finds no route tries again
		}
		if attempt == 3 || !HasStatus(err, http.StatusInternalServerError) {
			return err
		}
	}
}

// SetSchema records the schema of a table, which need not exist yet.
func (c *Client) SetSchema(ctx context.Context, table TableName, schema Schema) error {
	return c.post(ctx, route{path: "/schemas", database: table.Database()}, schema)
}

// AssignBrokers gives an OFFLINE table its tenant's brokers, unless it has them.
func (c *Client) AssignBrokers(ctx context.Context, name TableName) error {
	return c.call(ctx, http.MethodPost, name.With(Offline).route("/tables/", "/rebuildBrokerResourceFromHelixTags", nil), "", nil, nil)
}

// DeleteTable removes an OFFLINE table and its schema, if they exist.
func (c *Client) DeleteTable(ctx context.Context, name TableName) error {
	if err := c.remove(ctx, name.route("/tables/", "", url.Values{"type": {"offline"}, "retention": {"0d"}})); err != nil {
		return err
	}
	return c.remove(ctx, name.route("/schemas/", "", nil))
}
