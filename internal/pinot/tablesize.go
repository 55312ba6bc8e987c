package pinot

import (
	"context"
	"net/url"
)

// TableBytes is about the storage that one replica of a table takes. The controller asks every server for it.
func (c *Client) TableBytes(ctx context.Context, table *Table) (int64, error) {
	var size struct {
		Bytes int64 `json:"estimatedSizeInBytes"`
	}
	brief := url.Values{"detailed": {"false"}, "verbose": {"false"}} // releases name it differently
	err := c.get(ctx, table.Name.route("/tables/", "/size", brief), &size)
	return max(size.Bytes, 0) / int64(max(table.Replicas(), 1)), err
}
