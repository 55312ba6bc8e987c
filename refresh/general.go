package refresh

import (
	"context"
	"fmt"
	"slices"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// A general view's query runs as it was written, so nothing ties it to a set of
// segments. Instead a build shows, before and after the query, that the broker serves
// exactly the inputs that the fingerprint records.

func (b *build) generalSteps() []func(context.Context) error {
	return []func(context.Context) error{
		b.checkUpstream, b.awaitInputs, b.checkInputsServed, b.copyRows, b.checkInputsServed, b.confirmInputs,
	}
}

// checkUpstream waits for a consistent state of the views that are read: none is in
// the middle of a pass, and those that share a table with another input are up to date.
func (b *build) checkUpstream(context.Context) error {
	snapshot := b.Catalog.Snapshot()
	tables, views := snapshot.Sources(b.status.View.Inputs()...)
	for _, view := range views {
		tables = append(tables, snapshot.BaseTables(view)...)
	}
	slices.Sort(tables)
	shared := func(table pinot.TableName) bool {
		i := slices.Index(tables, table)
		return i+1 < len(tables) && tables[i+1] == table
	}
	for _, view := range views {
		if err := view.Broken(); err != nil {
			return err
		}
		if view.LastPass == 0 || !view.Whole() && b.behind(view) {
			return unsettled("view %s has not finished a refresh", view.Name)
		}
	}
	for _, view := range snapshot.Upstream(b.status.View) {
		if !view.Plain && slices.ContainsFunc(snapshot.BaseTables(view), shared) && b.behind(view) {
			return unsettled("view %s is behind a table that another input also reads", view.Name)
		}
	}
	return nil
}

func (b *build) behind(view *catalog.Entry) bool {
	status := b.Monitor.Status(view)
	jobs, _ := survey{}.jobs(status)
	return status.Problem != nil || slices.ContainsFunc(ripe(jobs, view.View, b.Now()), func(j job) bool { return !j.live })
}

// awaitInputs waits until the servers hold the input tables' segments, and completes the fingerprint.
func (b *build) awaitInputs(ctx context.Context) error {
	reloadable := b.bucket.Fingerprint.Reloaded != nil
	for _, inventory := range b.status.Inputs.Tables {
		found, err := b.awaitSegments(ctx, b.status, inventory, inventory.Sealed)
		if err != nil {
			return err
		}
		if err := b.awaitLookups(ctx, inventory); err != nil {
			return err
		}
		reloadable = reloadable || found
	}
	b.bucket.Fingerprint = b.status.Fingerprint(b.bucket.Range, b.read, reloadable)
	b.bucket.Tables = b.status.Inputs.Snapshot.BaseTables(&catalog.Entry{View: b.status.View})
	return nil
}

func (b *build) checkInputsServed(ctx context.Context) error {
	if b.status.Time != nil {
		if err := b.checkExactly(ctx, b.status.Inventory, b.read, b.status.TimeFilter(timerange.Set{b.bucket.Range})); err != nil {
			return err
		}
	}
	for _, inventory := range b.status.Inputs.Tables {
		if err := b.checkExactly(ctx, inventory, inventory.Sealed, nil); err != nil {
			return err
		}
	}
	for _, view := range b.status.Inputs.Views {
		var recorded int64
		for _, bucket := range view.Buckets {
			recorded += bucket.Rows()
		}
		if served, err := b.counter(ctx).Count(ctx, view.Storage.Table, view.CurrentRows()); err != nil || served != recorded {
			return unsettled("the broker returns %d of the %d rows of view %s (%v)", served, recorded, view.Name, err)
		}
	}
	return nil
}

// counter counts on the engine that runs the view's query.
func (b *build) counter(ctx context.Context) pinot.Counter {
	if b.status.MultiStage && b.hasMultiStage(ctx) {
		return b.broker.MultiStage()
	}
	return b.broker
}

func (b *build) hasMultiStage(ctx context.Context) bool {
	cluster, err := b.Monitor.Cluster(ctx) // known since the first scan
	return err == nil && !cluster.Release.Has(quirk.RunsOnlySimpleJoins)
}

// checkExactly checks that the broker serves the segments whole, and has no row
// within a filter from a segment that the controller has dropped or not yet listed.
func (b *build) checkExactly(ctx context.Context, inventory *freshness.Inventory, segments []freshness.Segment, within sql.Expr) error {
	table := inventory.Table
	if err := checkServed(ctx, b.counter(ctx), table, segments); err != nil {
		return err
	}
	if names := append(freshness.Names(segments), inventory.Consuming...); len(names) > 0 {
		within = sql.Apply(sql.And, within, sql.Apply(sql.NotIn, sql.Children(pinot.InSegments(names))...))
	}
	if others, err := b.broker.Count(ctx, table.Name, within); err != nil || others > 0 {
		return unsettled("the broker returns %d rows of %s from segments that are not listed (%v)", others, table.Name, err)
	}
	return checkBoundary(ctx, b.broker, inventory)
}

// confirmInputs is confirm for every input.
func (b *build) confirmInputs(ctx context.Context) error {
	if err := b.awaitParts(ctx); err != nil {
		return err
	}
	for _, inventory := range b.status.Inputs.Tables {
		if _, err := b.Monitor.CheckAfter(ctx, inventory.Table.Name, b.lastRead); err != nil {
			return unsettled("cannot check %s after the build: %v", inventory.Table.Name, err)
		}
	}
	if !b.Monitor.Inputs(b.Catalog.Snapshot(), b.status.View).Same(b.status.Inputs) {
		return unsettled("%s during the build", freshness.InputChanged)
	}
	if b.status.Time == nil {
		return nil
	}
	return b.checkUnchanged(ctx)
}

// checkInputs scans the tables that a general view depends on, other than its Base.
func (w *worker) checkInputs(ctx context.Context, view *catalog.Entry) error {
	for _, table := range w.Catalog.Snapshot().BaseTables(&catalog.Entry{View: view.View}) {
		if table == view.Base {
			continue
		}
		if _, err := w.Monitor.Check(ctx, table, false); err != nil {
			return fmt.Errorf("check table %s: %w", table, err)
		}
	}
	return nil
}

// tablesOf lists the tables that a general view's query reads.
func tablesOf(status *freshness.Status) []*freshness.Inventory {
	if status.Time == nil {
		return status.Inputs.Tables
	}
	return append(slices.Clone(status.Inputs.Tables), status.Inventory)
}

// checkDivisible fails if the table that divides a general view has rows that no bucket would hold.
func (w *worker) checkDivisible(ctx context.Context, status *freshness.Status) error {
	all := storableBuckets(status.Bucket)
	outside := status.TimeFilter(timerange.Set{timerange.Always}.Minus(timerange.Set{all}))
	if status.NullHandling {
		outside = sql.Apply(sql.Or, outside, sql.Apply(sql.IsNull, sql.Col(status.Time.Column.Name)))
	}
	rows, err := w.Client.Count(ctx, status.Base, outside)
	if err == nil && rows > 0 {
		return fmt.Errorf("%d rows of %s have no time in %v, so no bucket would hold them; replace the view by one with the property '%s' = 'false'",
			rows, status.Base, timeexpr.Storable, catalog.SplitProperty)
	}
	return err
}
