package build

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/rel"
	"decant/internal/sql"
	"decant/internal/timerange"
	"decant/rewrite"
)

// A result that is too large for one reply is read in slices, by a hash of its
// keys. Each is another run of the query, so the build must show that they make up one result.

var errSlicesDiffer = errors.New("two runs of the query give different rows")

// errCoarseKeys says that the rows need other slices than those of a patch's keys.
var errCoarseKeys = errors.New("one value of the patch keys has more rows than a reply")

// copyInSlices gives errSlicesDiffer if it needed several slices, and they may overlap or leave gaps.
func (c *copier) copyInSlices(ctx context.Context, expected int64) error {
	if c.patched != nil {
		return c.copySlices(ctx, []slice{wholeOf(c.span)}, expected)
	}
	before, err := c.countUpserts(ctx)
	if err != nil {
		return err
	}
	if err := c.copySlices(ctx, []slice{wholeOf(c.span)}, expected); err != nil {
		return err
	}
	switch {
	case !c.sliced:
		return nil
	case c.digest != nil:
		return c.checkDigest(ctx)
	case c.pins != nil:
		return nil
	}
	after, err := c.countUpserts(ctx)
	if err == nil && after != before {
		return errSlicesDiffer
	}
	return err
}

// countUpserts counts the records that upsert tables have consumed. Each may move a row from
// one slice to another. The records of sealed segments are in the fingerprint.
func (c *copier) countUpserts(ctx context.Context) (records int64, err error) {
	for _, inventory := range c.status.Tables() {
		if inventory.Table.Upsert() && len(inventory.Consuming) > 0 {
			count, err := c.source.broker.CountRecords(ctx, inventory.Table.Name, inventory.Consuming)
			if err != nil {
				return 0, err
			}
			records += count
		}
	}
	return records, nil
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
	if len(large) > 0 && !c.sliced {
		if err := c.chooseKeys(ctx); err != nil {
			return err
		}
		if err := c.pinStreams(ctx); err != nil {
			return err
		}
	}
	// If a split left all the rows in one slice, they probably have one key.
	oneKey := len(all) > 1 && len(large) == 1 && c.copied == before
	for _, s := range large {
		if err := c.copyLarge(ctx, s, expected, oneKey); err != nil {
			return err
		}
	}
	return nil
}

// copyLarge splits a slice, or reads it in a reply of any size if splitting seems futile.
func (c *copier) copyLarge(ctx context.Context, s slice, expected int64, oneKey bool) error {
	smaller := splitHashes(s)
	divisible := len(c.keys) > 0 && smaller != nil
	if oneKey || !divisible {
		if c.slicesByPatchKeys() {
			return errCoarseKeys
		}
		err := c.copySlice(ctx, s, c.settings.MaxLimit-1)
		if !divisible || !errors.Is(err, pinot.ErrGroupsLost) {
			return err
		}
	}
	c.sliced = true
	return c.copySlices(ctx, smaller, expected/ways)
}

// pinStreams has all the slices read the streams as of one moment, if a row could move from one slice to another.
func (c *copier) pinStreams(ctx context.Context) (err error) {
	upserts := slices.ContainsFunc(c.status.Tables(), func(table *freshness.Inventory) bool { return table.Table.Upsert() })
	switch {
	case c.attempt.track == nil || !c.status.Streams():
		return nil
	case !upserts && c.definition.SlicesIndependent(), upserts && c.patched != nil && c.patched.KeyedByItsTable():
		return nil
	}
	c.pins, err = pinNow(ctx, c.attempt)
	if err == nil {
		c.definition, c.options = c.pins.apply(c.definition, c.options)
	}
	return err
}

// chooseKeys decides what slices are hashed by. A selection's rows are told apart by their
// places in the table, which divide them however few values they have.
func (c *copier) chooseKeys(ctx context.Context) error {
	if c.slicesByPatchKeys() {
		c.keys = c.patchKeys()
		return nil
	}
	c.keys = slices.DeleteFunc(c.definition.SliceKeys(), c.multiValue)
	if !c.definition.Ungrouped() {
		return nil
	}
	queries, err := c.definition.Queries(timerange.Set{c.span}, nil, 2, c.options)
	if err != nil {
		return err
	}
	some, err := c.source.broker.Query(ctx, queries[0])
	if err == nil && some.Len() > 1 { // so they are not totals
		c.keys = []sql.Expr{pinot.SegmentName, pinot.DocID}
	}
	return err
}

func (c *copier) slicesByPatchKeys() bool {
	return c.patched != nil && (c.status.MultiStage || c.status.Inventory.Table.Upsert())
}

// patchKeys keep the rows that a patch would replace together in one slice.
func (c *copier) patchKeys() (keys []sql.Expr) {
	for _, name := range c.patched.Keys() {
		if c.status.MultiStage {
			keys = append(keys, sql.Col(name))
		} else {
			keys = append(keys, c.patched.Output(name))
		}
	}
	return keys
}

// multiValue reports whether a key reads a multi-value column, which has no one hash.
func (c *copier) multiValue(key sql.Expr) bool {
	return !c.status.MultiStage && slices.ContainsFunc(c.status.Tables(), func(inventory *freshness.Inventory) bool {
		return slices.ContainsFunc(rel.Columns(key), func(name string) bool {
			field, _ := inventory.Table.Schema.Field(name)
			return field.MultiValue()
		})
	})
}

// digest sums up the rows of slices as rewrite.Definition.Digest does those of one run.
type digest struct {
	rows, hashes int64
	inexact      []weightedSum
}

// weightedSum is the sum of a column's values times their rows' hashes.
type weightedSum struct {
	column string
	sum    float64
	// slack is how far rounding may take another run's sum from this one.
	slack float64
}

func newDigest(definition *rewrite.Definition) *digest {
	d := &digest{}
	for _, name := range definition.Inexact() {
		d.inexact = append(d.inexact, weightedSum{column: name})
	}
	return d
}

// add takes the rows of a slice. Those of a whole result have no hashes, and need none.
func (d *digest) add(schema pinot.DataSchema, rows [][]pinot.Value) {
	hashAt := slices.Index(schema.Names, rewrite.HashColumn)
	if hashAt < 0 {
		return
	}
	for _, row := range rows {
		d.rows++
		d.hashes += row[hashAt].Int()
	}
	for i := range d.inexact {
		total := &d.inexact[i]
		at := slices.Index(schema.Names, total.column)
		precision := 1e-9
		if schema.Types[at] == pinot.Float {
			precision = 1e-6
		}
		for _, row := range rows {
			term := row[at].Float() * row[hashAt].Float() // a null reads as 0
			total.sum += term
			total.slack += precision * math.Abs(term)
		}
	}
}

// matches compares the digest with the row that Pinot gave for one run.
func (d *digest) matches(run []pinot.Value) bool {
	finite := func(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
	for i, total := range d.inexact {
		other := run[2+i].Float()
		if finite(other) != finite(total.sum) || math.Abs(other-total.sum) > total.slack {
			return false
		}
	}
	return run[0].Int() == d.rows && run[1].Int() == d.hashes
}

// checkDigest runs the query once more, and fails unless that run has the rows of the slices.
func (c *copier) checkDigest(ctx context.Context) error {
	digestQuery, err := c.definition.Digest(timerange.Set{c.span}, c.options)
	if err != nil {
		return err
	}
	rows, err := c.source.broker.Select(ctx, digestQuery)
	c.source.noteRead()
	if err != nil {
		return fmt.Errorf("check the slices against one run of the query: %w", c.definition.Advise(err))
	}
	if len(rows) != 1 || !c.digest.matches(rows[0]) {
		return errSlicesDiffer
	}
	return nil
}
