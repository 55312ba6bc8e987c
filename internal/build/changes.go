package build

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/delta"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/rewrite"
)

// These bound the memory of a patch, and the length of its queries.
const (
	mostValues       = 200_000
	valuesPerLookup  = 20_000
	valuesPerCompute = 10_000
)

// ErrRebuild says that a view needs a rebuild, since a change cannot be followed or touches too much of it.
var ErrRebuild = delta.ErrUntraceable

func needsRebuild(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrRebuild, fmt.Sprintf(format, args...))
}

// changes is the delta.Source of one patch. It asks the single-stage engine, which plans far more quickly.
//
// A table that has only grown still has the old versions of its changed rows. Of any other input
// they are found by comparing its rows before and after.
type changes struct {
	track  *Track
	source *source
	grown  map[*delta.Input]freshness.Growth
	diffs  map[*delta.Input]*difference
	keys   map[*delta.Input]changedKeys
	// passed keeps the rows that the bound of a condition on now() has passed over, if there are any.
	passed map[*delta.Input]sql.Expr
}

// changedKeys is one column of an upsert table's primary key, and its values in the new records.
type changedKeys struct {
	term   delta.Term
	values delta.Values
}

func newChanges(track *Track, from *source) *changes {
	return &changes{
		track: track, source: from,
		grown: map[*delta.Input]freshness.Growth{}, diffs: map[*delta.Input]*difference{}, keys: map[*delta.Input]changedKeys{},
		passed: map[*delta.Input]sql.Expr{},
	}
}

// find lists the inputs that have changed since the view's last cursor.
func (c *changes) find(ctx context.Context, remembered *memory) (changed []*delta.Input, err error) {
	last := c.track.status.Intake.Cursor
	if last.Meaning != c.track.Cursor.Meaning || len(last.Clock) != len(c.track.Cursor.Clock) {
		return nil, needsRebuild("an input was altered, replaced or reloaded, or a server has restarted")
	}
	for _, in := range c.track.plan.inputs {
		var differs bool
		if in.view != nil {
			differs, err = c.compareEditions(ctx, in, last.Views[in.view.ID])
		} else {
			differs, err = c.compareTable(ctx, in, last.Tables[in.Name], remembered)
		}
		if err == nil {
			err = c.findPassed(ctx, in)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", in.Name, err)
		}
		if differs || c.passed[&in.Input] != nil {
			changed = append(changed, &in.Input)
		}
	}
	return changed, nil
}

func (c *changes) compareTable(ctx context.Context, in *input, last catalog.TableCursor, remembered *memory) (differs bool, err error) {
	growth, err := in.table.Since(last, c.track.Cursor.Tables[in.Name])
	if !errors.Is(err, freshness.ErrRowsGone) {
		c.grown[&in.Input] = growth
		return growth.Any(), err
	}
	before := remembered.rowsOf(c.track, in, last)
	if before == nil || !c.track.remembers(in) {
		return false, needsRebuild("%v", err)
	}
	after, err := c.readTable(ctx, in)
	if err != nil {
		return false, err
	}
	c.diffs[&in.Input] = differenceOf(before, after)
	return c.diffs[&in.Input].any(), nil
}

func (c *changes) findPassed(ctx context.Context, in *input) error {
	passed := c.track.passed(in)
	if passed == nil {
		return nil
	}
	count := &sql.Select{Items: []sql.SelectItem{{Expr: sql.Fn("COUNT", &sql.Star{})}}, From: in.Name.Source(), Where: passed}
	rows, err := c.ask(ctx, in, c.track.status.Inputs.Snapshot, count, withAllVersions(c.source.options))
	if len(rows) > 0 && rows[0][0].Int() > 0 {
		c.passed[&in.Input] = passed
	}
	return err
}

// Changes implements delta.Source.
func (c *changes) Changes(ctx context.Context, of *delta.Input, term delta.Term) (delta.Values, error) {
	in := c.track.plan.named(of.Name)
	values, err := c.written(ctx, in, term)
	if err != nil || c.passed[of] == nil {
		return values, err
	}
	passed, err := c.distinct(ctx, in, term, c.passed[of], withAllVersions(c.source.options))
	maps.Copy(passed, values)
	return passed, err
}

// written gives a term's values in the rows that were inserted, updated or deleted.
func (c *changes) written(ctx context.Context, in *input, term delta.Term) (delta.Values, error) {
	of := &in.Input
	if diff := c.diffs[of]; diff != nil {
		values := diff.values(diff.gone, term)
		maps.Copy(values, diff.values(diff.come, term))
		return values, nil
	}
	if !c.grown[of].Any() {
		return nil, nil
	}
	if !in.table.Table.Upsert() {
		return c.distinct(ctx, in, term, c.grown[of].New(), onOneReplica(c.source.options))
	}
	keys, err := c.changedKeys(ctx, in)
	if err != nil || term == keys.term {
		return keys.values, err
	}
	return c.Lookup(ctx, of, keys.term, keys.values, term)
}

// changedKeys takes the column that tells most of the new records apart.
func (c *changes) changedKeys(ctx context.Context, in *input) (changedKeys, error) {
	best, known := c.keys[&in.Input]
	if known {
		return best, nil
	}
	schema := &in.table.Table.Schema
	for _, name := range schema.PrimaryKey {
		field, _ := schema.Field(name)
		term, tracked := delta.TermOf(field)
		if !tracked {
			continue
		}
		values, err := c.distinct(ctx, in, term, c.grown[&in.Input].New(), withAllVersions(c.source.options))
		if err != nil {
			return best, err
		}
		if values.Writable() && len(values) > len(best.values) {
			best = changedKeys{term, values}
		}
	}
	if best.values == nil {
		return best, needsRebuild("the primary keys of the new records of %s cannot be looked up", in.Name)
	}
	c.keys[&in.Input] = best
	return best, nil
}

// Lookup implements delta.Source. It reads the superseded records too, so that no change which comes meanwhile hides a row.
func (c *changes) Lookup(ctx context.Context, of *delta.Input, from delta.Term, values delta.Values, to delta.Term) (delta.Values, error) {
	in := c.track.plan.named(of.Name)
	var visible sql.Expr
	if deleted := in.deleteFlag(); deleted != nil {
		visible = sql.Apply(sql.Or, sql.Apply(sql.Eq, deleted, sqlBool(false)), sql.Apply(sql.IsNull, deleted))
	}
	return c.lookUp(ctx, in, from, values, to, visible, withAllVersions(c.source.options))
}

// Kept implements delta.Source.
func (c *changes) Kept(ctx context.Context, of *delta.Input, term delta.Term, values delta.Values) (delta.Values, error) {
	in := c.track.plan.named(of.Name)
	growth, grew := c.grown[of]
	var old sql.Expr
	if grew {
		old = growth.Old()
	}
	// A record that is old and counts now has counted all along.
	kept, err := c.lookUp(ctx, in, term, values, term, old, onOneReplica(c.source.options))
	if err != nil {
		return nil, err
	}
	if diff := c.diffs[of]; diff != nil {
		gone, come := diff.values(diff.gone, term), diff.values(diff.come, term)
		maps.DeleteFunc(kept, func(v pinot.Value, _ bool) bool { return come[v] && !gone[v] })
	}
	if len(kept) == len(values) || !in.losesKeysOnlyByRecords() || term.Column != in.PrimaryKey || term.Unit != "" {
		return kept, nil
	}
	updated, err := c.neverDeleted(ctx, in, term, values)
	maps.Copy(kept, updated)
	return kept, err
}

// neverDeleted gives those of some primary keys that have an old record, and none that deletes them.
func (c *changes) neverDeleted(ctx context.Context, in *input, key delta.Term, values delta.Values) (delta.Values, error) {
	options := withAllVersions(c.source.options)
	known, err := c.lookUp(ctx, in, key, values, key, c.grown[&in.Input].Old(), options)
	if err != nil || in.deleteFlag() == nil {
		return known, err
	}
	deleted, err := c.lookUp(ctx, in, key, values, key, sql.Apply(sql.Eq, in.deleteFlag(), sqlBool(true)), options)
	maps.DeleteFunc(known, func(v pinot.Value, _ bool) bool { return deleted[v] })
	return known, err
}

// deleteFlag is the BOOLEAN column by which a record deletes its key, or nil.
func (in *input) deleteFlag() sql.Expr {
	if in.table == nil {
		return nil
	}
	field, _ := in.table.Table.Schema.Field(in.table.Table.DeleteColumn())
	if field.Type != pinot.Boolean || string(field.Default) == "true" || string(field.Default) == "1" {
		return nil
	}
	return sql.Col(field.Name)
}

// losesKeysOnlyByRecords reports whether the input is an upsert table that still has a record of every key that it lost.
func (in *input) losesKeysOnlyByRecords() bool {
	if in.table == nil || !in.table.Table.Upsert() {
		return false
	}
	table := in.table.Table
	return (table.DeleteColumn() == "" || in.deleteFlag() != nil) && !table.Sets("TTL") && in.table.KeepsAllSegments()
}

func sqlBool(b bool) sql.Expr { return &sql.Literal{Kind: sql.BoolLiteral, Text: fmt.Sprint(b)} }

func (c *changes) lookUp(ctx context.Context, in *input, from delta.Term, values delta.Values, to delta.Term, among sql.Expr, options pinot.Options) (delta.Values, error) {
	found := delta.Values{}
	for _, batch := range values.Fitting(from.Type).Batches(valuesPerLookup) {
		some, err := c.distinct(ctx, in, to, sql.Apply(sql.And, batch.In(from.Expr()), among), options)
		if err != nil {
			return nil, err
		}
		maps.Copy(found, some)
		if len(found) > mostValues {
			return nil, needsRebuild("it touches more than %d rows of %s", mostValues, in.Name)
		}
	}
	return found, nil
}

func (c *changes) distinct(ctx context.Context, in *input, term delta.Term, where sql.Expr, options pinot.Options) (delta.Values, error) {
	query := &sql.Select{Distinct: true, Items: []sql.SelectItem{{Expr: term.Expr()}}, From: in.Name.Source(), Where: where}
	rows, err := c.ask(ctx, in, c.track.status.Inputs.Snapshot, query, options)
	values := make(delta.Values, len(rows))
	for _, row := range rows {
		values.Add(row[0])
	}
	return values, err
}

// ask runs a query of one input, as a snapshot has that, and gives all its rows.
func (c *changes) ask(ctx context.Context, in *input, snapshot *catalog.Snapshot, query *sql.Select, options pinot.Options) ([][]pinot.Value, error) {
	own := c.track.status.View
	view := &catalog.View{Name: own.Name, Query: query.String(), WholeInputs: []pinot.TableName{in.Name}, NullHandling: own.NullHandling}
	definition, err := rewrite.Define(view, snapshot, c.track.settings.Release)
	if err != nil {
		return nil, err
	}
	limit := min(mostValues, c.track.settings.MaxLimit-1)
	queries, err := definition.Queries(nil, nil, limit+1, options)
	if err != nil {
		return nil, err
	}
	rows, err := c.source.broker.Select(ctx, queries[0])
	c.source.noteRead()
	if len(rows) > limit || errors.Is(err, pinot.ErrGroupsLost) {
		return nil, needsRebuild("it touches more than %d rows of %s", limit, in.Name)
	}
	return rows, err
}
