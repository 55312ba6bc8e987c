package refresh

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/merge"
	"decant/internal/pinot"
	"decant/internal/query"
	"decant/internal/sql"
	"decant/internal/timerange"
	"decant/rewrite"
)

// These bound one reply of a general view's query.
const (
	maxReplyRows  = 500_000
	maxReplyCells = 2_000_000
)

// copier stores the rows that Pinot gives for a general view's query. A result that
// is too large for one reply is read in slices, by a hash of its keys.
type copier struct {
	*partWriter
	definition *rewrite.Definition
	settings   *pinot.Settings
	keys       []sql.Expr // that slices are hashed by
	sliced     bool
	copied     int
}

func (b *build) copyRows(ctx context.Context) error {
	c, err := b.newCopier(ctx)
	if err != nil {
		return err
	}
	lastRows := b.lastRows()
	before, err := c.countStreams(ctx)
	if err == nil {
		err = c.copySlices(ctx, []slice{{b.bucket.Range, 0, allHashes}}, lastRows)
	}
	if err != nil {
		return err
	}
	if after, err := c.countStreams(ctx); err != nil || c.sliced && after != before {
		return unsettled("rows arrived between the slices of a result that has no key (%v)", err)
	}
	return c.flush(ctx)
}

func (b *build) newCopier(ctx context.Context) (*copier, error) {
	view := b.status.View
	settings, err := b.Monitor.Settings(ctx, b.bucket.Tables)
	if err != nil {
		return nil, unsettled("the brokers' settings are not known: %v", err)
	}
	c := &copier{partWriter: &partWriter{reader: &reader{build: b, release: settings.Release}}, settings: settings}
	c.limit = min(maxReplyRows, maxReplyCells/len(view.Columns), settings.MaxLimit-1)
	if most := view.Policy.MaxPartRows; most > 0 {
		c.limit = min(c.limit, most)
	}
	for i, column := range view.Columns {
		key := slices.IndexFunc(view.Keys, func(key catalog.Key) bool { return key.Column == column.Name })
		c.addField(column.Name, key >= 0 && !view.Projection, func(v *values) merge.Cell { return v.outputs[i] })
	}
	c.addTime()
	if c.definition, err = rewrite.Define(view, b.status.Inputs.Snapshot, settings.Release); err != nil {
		return nil, err
	}
	c.keys = slices.DeleteFunc(c.definition.SliceKeys(), c.multiValue)
	return c, c.checkSmall()
}

// checkSmall guards against the early multi-stage engine, which cuts what it reads with no sign.
func (c *copier) checkSmall() error {
	const mostRows = 100_000
	if !c.status.General.MultiStage || c.release.SoundMultiStage() {
		return nil
	}
	for _, inventory := range c.status.Inputs.Tables {
		if inventory.Rows >= mostRows || len(inventory.Consuming) > 0 {
			return fmt.Errorf("the multi-stage engine of Pinot %v may silently drop rows of %s, which streams or has %d rows or more; use Pinot 1.2 or later",
				c.release, inventory.Table.Name, mostRows)
		}
	}
	return nil
}

// countStreams counts the rows of streaming inputs, if one that arrives could move a
// row of the result from one slice to another.
func (c *copier) countStreams(ctx context.Context) (rows int64, err error) {
	if c.definition.SlicesSteady() {
		return 0, nil
	}
	for _, inventory := range tablesOf(c.status) {
		if len(inventory.Consuming) > 0 {
			count, err := c.broker.Count(ctx, inventory.Table.Name, pinot.InSegments(inventory.Consuming))
			if rows += count; err != nil {
				return 0, err
			}
		}
	}
	return rows, nil
}

// copySlices splits again the slices that are too large. It does not try those that are
// expected to be, since the failure costs a whole query.
func (c *copier) copySlices(ctx context.Context, all []slice, expected int64) error {
	var large []slice
	before := c.copied
	for _, s := range all {
		err := pinot.ErrGroupsLost
		if expected <= int64(c.limit) {
			err = c.copySlice(ctx, s, c.limit)
		}
		if errors.Is(err, pinot.ErrGroupsLost) {
			large = append(large, s)
		} else if err != nil {
			return err
		}
	}
	// If a split left all the rows in one slice, they have one key.
	futile := len(c.keys) == 0 || len(all) > 1 && len(large) == 1 && c.copied == before
	for _, s := range large {
		var err error
		if smaller := splitHashes(s); futile || smaller == nil {
			err = c.copySlice(ctx, s, c.settings.MaxLimit-1)
		} else {
			c.sliced = true
			err = c.copySlices(ctx, smaller, expected/ways)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) copySlice(ctx context.Context, s slice, limit int) error {
	result, err := c.ask(ctx, s, limit)
	if err != nil {
		return err
	}
	c.copied += result.Len()
	return c.store(ctx, result)
}

// multiValue reports whether a key reads a multi-value column, which has no one hash.
func (c *copier) multiValue(key sql.Expr) bool {
	return !c.status.General.MultiStage && slices.ContainsFunc(tablesOf(c.status), func(inventory *freshness.Inventory) bool {
		return slices.ContainsFunc(query.Columns(key), func(name string) bool {
			field, _ := inventory.Table.Schema.Field(name)
			return field.MultiValue()
		})
	})
}

// ask gives all the rows of a slice, or ErrGroupsLost if they are more than limit.
func (c *copier) ask(ctx context.Context, s slice, limit int) (result *pinot.Result, err error) {
	within := hashFilter(s, c.keys, c.status.HoldsNulls())
	queries, err := c.definition.Queries(timerange.Set{s.time}, within, limit+1, c.queryOptions())
	for i := 0; err == nil && i < len(queries); i++ {
		if result, err = c.broker.Query(ctx, queries[i]); err == nil && result.Len() > limit && c.definition.Limits() {
			err = pinot.ErrGroupsLost
		}
	}
	if c.lastRead = c.Now(); err != nil {
		return nil, c.definition.Advise(err)
	}
	return result, c.definition.CheckTables(result)
}

func (c *copier) store(ctx context.Context, result *pinot.Result) error {
	if result.Len() == 0 {
		return nil
	}
	view := c.status.View
	positions, err := c.definition.Positions(result.Table.Schema)
	if err != nil {
		return err
	}
	rows, err := result.Rows(c.settings.Zone)
	for i := 0; err == nil && i < len(rows); i++ {
		v := &values{time: c.bucket.Range.Start}
		for j, column := range view.Columns {
			value := rows[i][positions[j]]
			if value.IsNull() && !view.HoldsNulls() && !slices.Contains(view.NotNull, column.Name) {
				return fmt.Errorf("column %s has a null, which this view cannot store; use COALESCE or CASE", column.Name)
			}
			v.outputs = append(v.outputs, merge.Cell{Value: value, Type: result.Table.Schema.Types[positions[j]]})
			if slices.ContainsFunc(view.Keys, func(key catalog.Key) bool { return key.Column == column.Name }) {
				v.keys = append(v.keys, value)
			}
		}
		err = c.addRow(ctx, v, v.keys, 1)
	}
	return err
}
