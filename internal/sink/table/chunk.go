package table

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2"

	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/quirk"
	"decant/internal/sink/feed"
	"decant/internal/sql"
)

// chunk is the rows at some neighbouring positions of a segment.
type chunk struct {
	source    *Source
	layout    *feed.Layout
	inventory *freshness.Inventory
	segment   freshness.Segment
	positions *roaring.Bitmap
}

// read reads the rows in pages, and fails unless it has seen every one in the same version of the segment.
func (c *chunk) read(ctx context.Context, emit func([]pinot.Value) error) error {
	settings, err := c.source.settings(ctx)
	if err != nil {
		return err
	}
	nulls := !settings.Release.Has(quirk.UnsoundNullHandling)
	options := queryOptions.With("skipUpsert", "true").With(pinot.OptionNullHandling, strconv.FormatBool(nulls))
	half := c.source.name.With(c.segment.Type) // by which no time boundary cuts it
	size := min(c.layout.PageRows, settings.MaxLimit)
	unread := c.positions.Clone()
	for !unread.IsEmpty() {
		first := int64(unread.Minimum())
		end := min(first+int64(size), int64(unread.Maximum())+1)
		result, err := c.source.config.Client.Query(ctx, pinot.Query{Table: half, SQL: c.page(half, first, end).String(), Options: options})
		if err != nil {
			return fmt.Errorf("read table %s: %w", c.source.name, err)
		}
		if err := c.emitPage(result, unread, emit); err != nil {
			return err
		}
		if !unread.IsEmpty() && int64(unread.Minimum()) < end {
			return pinot.Unsettled("the broker did not return row %d of segment %s", unread.Minimum(), c.segment.Name)
		}
	}
	return c.checkUnchanged(ctx)
}

// page selects the columns, and then the position, of the records in a range of positions.
func (c *chunk) page(half pinot.TableName, first, end int64) *sql.Select {
	page := &sql.Select{From: half.Source(), Limit: new(int(end - first))}
	for i, column := range c.layout.Columns {
		var value sql.Expr = &sql.Column{Name: sql.Quote(column.Stored)}
		if column.Type == pinot.Timestamp { // whose text is ambiguous
			value = &sql.Cast{Value: value, Type: "LONG"}
		}
		page.Items = append(page.Items, merge.Aliased(value, i))
	}
	page.Items = append(page.Items, sql.SelectItem{Expr: pinot.DocID})
	page.Where = sql.Apply(sql.And, pinot.InSegments([]string{c.segment.Name}),
		sql.Apply(sql.Ge, pinot.DocID, sql.Int(first)), sql.Apply(sql.Lt, pinot.DocID, sql.Int(end)))
	return page
}

// emitPage passes on the records that are at unread positions, and takes those out of the set.
func (c *chunk) emitPage(result *pinot.Result, unread *roaring.Bitmap, emit func([]pinot.Value) error) error {
	columns := c.layout.Columns
	row := make([]pinot.Value, len(columns))
	for i := range result.Len() {
		cells := result.Table.Cells[i]
		if len(cells) != len(columns)+1 {
			return fmt.Errorf("a row has %d cells for %d columns", len(cells), len(columns)+1)
		}
		position, err := strconv.ParseUint(string(cells[len(columns)]), 10, 32)
		if err != nil {
			return fmt.Errorf("read a row's position: %w", err)
		}
		if !unread.CheckedRemove(uint32(position)) {
			continue
		}
		for j, column := range columns {
			row[j], err = decode(cells[j], column)
			if err != nil {
				return fmt.Errorf("column %s: %w", column.Name, err)
			}
		}
		if err := emit(row); err != nil {
			return err
		}
	}
	return nil
}

// decode keeps a list, or a map, as its JSON.
func decode(cell json.RawMessage, column feed.Column) (pinot.Value, error) {
	if cell[0] != '[' && cell[0] != '{' {
		return pinot.DecodeCell(cell, column.Type)
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, cell)
	return pinot.Text(compact.String()), err
}

// checkUnchanged fails if the segment has been replaced or committed, which may have moved its rows.
func (c *chunk) checkUnchanged(ctx context.Context) error {
	now, err := c.source.inventory(ctx)
	if err != nil || now == c.inventory {
		return err
	}
	same := func(other freshness.Segment) bool {
		return other.Hash == c.segment.Hash && other.Refreshed == c.segment.Refreshed
	}
	if c.segment.Consuming && slices.Contains(now.Consuming, c.segment.Name) || slices.ContainsFunc(now.Sealed, same) {
		return nil
	}
	return pinot.Unsettled("segment %s changed while it was read", c.segment.Name)
}
