package pinot

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
)

// editConfig changes an OFFLINE table's config, and keeps the fields that Decant does not
// know. It always writes the indexes of config, so two edits at once lose none.
func (c *Client) editConfig(ctx context.Context, config TableConfig, edit func(stored map[string]any)) error {
	var halves map[TableType]map[string]any
	table := config.Name.route("/tables/", "", nil)
	if err := c.get(ctx, table, &halves); err != nil {
		return err
	}
	indexes, found := halves[Offline]["tableIndexConfig"].(map[string]any)
	if !found {
		return fmt.Errorf("%w: %s", ErrNoTable, config.Name)
	}
	indexes["invertedIndexColumns"] = config.Index.Inverted
	indexes["rangeIndexColumns"] = config.Index.Range
	edit(halves[Offline])
	body, _ := json.Marshal(halves[Offline]) // it was read from JSON
	return c.call(ctx, http.MethodPut, table, "application/json", bytes.NewReader(body), nil)
}

// SetCustom gives an OFFLINE table the custom settings of a config, beside the others that it has.
func (c *Client) SetCustom(ctx context.Context, config TableConfig) error {
	return c.editConfig(ctx, config, func(stored map[string]any) {
		metadata, _ := stored["metadata"].(map[string]any)
		old, _ := metadata["customConfigs"].(map[string]any)
		custom := map[string]any{}
		maps.Copy(custom, old)
		for key, value := range config.Metadata.Custom {
			custom[key] = value
		}
		stored["metadata"] = map[string]any{"customConfigs": custom}
	})
}

// SetIndexes gives an OFFLINE table the inverted and range indexes of a config, leaves
// the rest of its config as it is, and has the servers apply them to its segments.
func (c *Client) SetIndexes(ctx context.Context, config TableConfig) error {
	if err := c.editConfig(ctx, config, func(map[string]any) {}); err != nil {
		return err
	}
	segments, err := c.SegmentNames(ctx, config.Name, Offline)
	if err != nil || len(segments) == 0 {
		return err
	}
	err = c.call(ctx, http.MethodPost, config.Name.route("/segments/", "/reload", ofType(Offline)), "", nil, nil)
	if HasStatus(err, http.StatusNotFound) {
		return nil // no server has a segment yet, so each will be loaded with the new indexes
	}
	return err
}
