package build

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/quirk"
	"decant/internal/sql"
	"decant/internal/storage"
	"decant/internal/timerange"
	"decant/rewrite"
)

// These bound one reply of a view's query.
const (
	maxReplyRows  = 500_000
	maxReplyCells = 2_000_000
)

// copier stores the rows that Pinot gives for a view's query.
type copier struct {
	attempt *attempt
	status  *freshness.Status
	source  *source
	span    timerange.Range
	layout  *layout
	writer  *storage.Writer

	definition *rewrite.Definition
	settings   *pinot.Settings
	limit      int        // of rows in one reply
	keys       []sql.Expr // that slices are hashed by
	sliced     bool
	copied     int
	digest     *digest // of the slices so far; nil if they are independent
	// patched is set if the slices are those of a patch's keys, which need no digest.
	patched *PatchPlan
	pins    *pins // set if the slices read the streams as of one moment
	options pinot.Options
}

func copyRows(ctx context.Context, a *attempt) error {
	err := copySliced(ctx, a, a.track != nil && a.status.Streams())
	if errors.Is(err, errCoarseKeys) {
		a.startAgain()
		err = copySliced(ctx, a, false)
	}
	if errors.Is(err, errSlicesDiffer) {
		a.startAgain()
		return copyOneRun(ctx, a)
	}
	return err
}

// startAgain leaves the parts so far to be swept.
func (a *attempt) startAgain() {
	a.bucket.ID = catalog.NewID()
	a.bucket.Parts = nil
}

// copySliced shows that its slices make up one result, unless they are those of a patch's keys.
func copySliced(ctx context.Context, a *attempt, byPatchKeys bool) error {
	c, err := newCopier(ctx, a)
	if err != nil {
		return err
	}
	if byPatchKeys {
		c.patched = a.track.plan
	} else if !c.definition.SlicesIndependent() {
		c.digest = newDigest(c.definition)
	}
	if err := c.copyInSlices(ctx, a.lastRows()); err != nil {
		return err
	}
	if c.pins != nil {
		if err := c.pins.checkInPlace(ctx, a); err != nil {
			return err
		}
	}
	return c.writer.Flush(ctx)
}

// copyOneRun reads the result in one reply.
func copyOneRun(ctx context.Context, a *attempt) error {
	c, err := newCopier(ctx, a)
	if err != nil {
		return err
	}
	limit := min(max(usualReplyRows(a.status.View), a.status.Policy.MaxPartRows), c.settings.MaxLimit-1)
	err = c.copySlice(ctx, wholeOf(c.span), limit)
	if errors.Is(err, pinot.ErrGroupsLost) {
		return fmt.Errorf("%w, so it cannot be read in slices, and it is too large for one reply of up to %d rows (%v); "+
			"break ties wherever it picks rows by their order or, if its tables stream, raise the property maxNumRecordsPerSegment", errSlicesDiffer, limit, err)
	}
	if err != nil {
		return err
	}
	return c.writer.Flush(ctx)
}

func usualReplyRows(view *catalog.View) int {
	return min(maxReplyRows, maxReplyCells/len(view.Columns))
}

func newCopier(ctx context.Context, a *attempt) (*copier, error) {
	view := a.status.View
	if a.track != nil {
		view = a.track.plan.view
	}
	settings, err := a.monitor.Settings(ctx, a.bucket.Tables)
	if err != nil {
		return nil, pinot.Unsettled("the brokers' settings are not known: %v", err)
	}
	definition, err := rewrite.Define(view, a.status.Inputs.Snapshot, settings.Release)
	if err != nil {
		return nil, err
	}
	c := &copier{attempt: a, options: a.source.options, status: a.status, source: a.source, span: a.bucket.Range, layout: layoutOfRows(view), definition: definition, settings: settings}
	c.writer = a.store.NewWriter(view, a.bucket, c.layout.columns, settings.Release)
	c.limit = min(usualReplyRows(view), settings.MaxLimit-1)
	if view.Policy.MaxPartRows > 0 {
		c.limit = min(c.limit, view.Policy.MaxPartRows)
	}
	return c, c.checkSmall()
}

// checkSmall guards against the early multi-stage engine, which cuts what it reads with no sign.
func (c *copier) checkSmall() error {
	const mostRows = 100_000
	if !c.status.MultiStage || !c.settings.Release.Has(quirk.CutsLargeInputs) {
		return nil
	}
	for _, inventory := range c.status.Inputs.Tables {
		if inventory.Rows >= mostRows || len(inventory.Consuming) > 0 {
			return fmt.Errorf("the multi-stage engine of Pinot %v may silently drop rows of %s, which streams or has %d rows or more; use Pinot 1.2 or later",
				c.settings.Release, inventory.Table.Name, mostRows)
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

// ask gives all the rows of a slice, or ErrGroupsLost if they are more than limit.
func (c *copier) ask(ctx context.Context, s slice, limit int) (result *pinot.Result, err error) {
	if c.status.MultiStage && c.settings.Release.Has(quirk.SharesPlanner) {
		result, err = c.askTagged(ctx, s.time)
	} else {
		result, err = c.askSlice(ctx, s, limit)
	}
	c.source.noteRead()
	if err != nil {
		return nil, c.definition.Advise(err)
	}
	return result, c.definition.CheckTables(result)
}

func (c *copier) askSlice(ctx context.Context, s slice, limit int) (result *pinot.Result, err error) {
	time := timerange.Set{s.time}
	within := hashFilter(s, c.keys, c.status.HoldsNulls())
	queries := make([]pinot.Query, 1)
	if within != nil && c.digest != nil {
		queries[0], err = c.definition.HashedSlice(time, within, limit+1, c.options)
	} else {
		queries, err = c.definition.Queries(time, within, limit+1, c.options)
	}
	if err != nil {
		return nil, err
	}
	for _, query := range queries {
		result, err = c.source.broker.Query(ctx, query)
		if err != nil {
			return nil, err
		}
		if result.Len() > limit && c.definition.Limits() {
			return nil, pinot.ErrGroupsLost
		}
	}
	return result, nil
}

// askTagged is for a broker that may run a query with the plan of another that came at the
// same moment, from any client. It takes only a reply that has this query's tag.
func (c *copier) askTagged(ctx context.Context, time timerange.Range) (*pinot.Result, error) {
	const least = 1_000_000_000       // so that no other name holds it by chance
	tag := least + rand.Int64N(least) //nolint:gosec // it is no secret
	query, err := c.definition.Tagged(timerange.Set{time}, tag, c.options)
	if err != nil {
		return nil, err
	}
	result, err := c.source.broker.Query(ctx, query)
	if err != nil {
		return nil, err
	}
	hasTag := func(name string) bool { return strings.Contains(name, strconv.FormatInt(tag, 10)) }
	if result.Table == nil || !slices.ContainsFunc(result.Table.Schema.Names, hasTag) {
		return nil, pinot.Unsettled("the broker answered another client's query; Pinot %v mixes up multi-stage queries that come at once", c.settings.Release)
	}
	return result, nil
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
	if c.digest != nil {
		c.digest.add(result.Table.Schema, rows)
	}
	for i := 0; err == nil && i < len(rows); i++ {
		v := &values{time: c.span.Start}
		for j, column := range view.Columns {
			value := rows[i][positions[j]]
			if value.IsNull() && !view.HoldsNulls() && !slices.Contains(view.NotNull, column.Name) {
				return fmt.Errorf("column %s has a null, which this view cannot store; use COALESCE or CASE", column.Name)
			}
			v.outputs = append(v.outputs, merge.Cell{Value: value, Type: result.Table.Schema.Types[positions[j]]})
			if isKey(view, column) {
				v.order = append(v.order, value)
			}
		}
		err = c.writer.Add(ctx, c.layout.row(v), 1)
	}
	return err
}
