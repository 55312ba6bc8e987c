package pinot

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
)

// SetIndexes gives an OFFLINE table the inverted and range indexes of a config, leaves
// the rest of its config as it is, and has the servers apply them to its segments.
func (c *Client) SetIndexes(ctx context.Context, config TableConfig) error {
	var halves map[TableType]map[string]any
	table := config.Name.route("/tables/", "", nil)
	if err := c.get(ctx, table, &halves); err != nil {
		return err
	}
	indexes, found := halves[Offline]["tableIndexConfig"].(map[string]any)
	if !found {
		return fmt.Errorf("%w: %s", ErrNoTable, config.Name)
	}
	indexes["invertedIndexColumns"], indexes["rangeIndexColumns"] = config.Index.Inverted, config.Index.Range
	body, _ := json.Marshal(halves[Offline]) // it was read from JSON
	if err := c.call(ctx, http.MethodPut, table, "application/json", bytes.NewReader(body), nil); err != nil {
		return err
	}
	if segments, err := c.SegmentNames(ctx, config.Name, Offline); err != nil || len(segments) == 0 {
		return err
	}
	err := c.call(ctx, http.MethodPost, config.Name.route("/segments/", "/reload", ofType(Offline)), "", nil, nil)
	if HasStatus(err, http.StatusNotFound) {
		return nil // no server has a segment yet, so each will be loaded with the new indexes
	}
	return err
}
