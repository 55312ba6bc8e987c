package pinot

import (
	"context"
	"net/url"
)

// TableBytes is about the storage that one replica of a table takes.
func (c *Client) TableBytes(ctx context.Context, table *Table) (int64, error) {
	bytes, err := c.DiskBytes(ctx, table.Name)
	return bytes / int64(table.Replicas()), err
}

// DiskBytes is about the storage that all replicas of a table take. The controller asks every server for it.
func (c *Client) DiskBytes(ctx context.Context, table TableName) (int64, error) {
	var size struct {
		Bytes int64 `json:"estimatedSizeInBytes"`
	}
	brief := url.Values{"detailed": {"false"}, "verbose": {"false"}} // releases name it differently
	err := c.get(ctx, table.route("/tables/", "/size", brief), &size)
	return max(size.Bytes, 0), err
}
