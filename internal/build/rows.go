package build

import (
	"context"
	"fmt"
	"slices"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// rowBuilder builds a view that stores rows. Its query runs as it was written, so nothing
// ties it to a set of segments. Instead a build shows, before and after the query, that the
// broker serves exactly the inputs that the fingerprint records.
type rowBuilder struct {
	client *pinot.Client
	loads  *loadChecker
}

func (b rowBuilder) compute(ctx context.Context, a *attempt) error {
	if err := b.awaitInputs(ctx, a); err != nil {
		return err
	}
	var streams *witness
	if a.track != nil && a.status.Streams() {
		streams = newWitness(a.track, a.source, slices.DeleteFunc(a.status.Tables(), func(table *freshness.Inventory) bool { return !table.Streams() })...)
	}
	if err := checkInputsServed(ctx, a, streams); err != nil {
		return err
	}
	if err := a.keepNull(copyRows(ctx, a)); err != nil {
		return err
	}
	measureLinks(ctx, a)
	if err := checkInputsServed(ctx, a, streams); err != nil {
		return err
	}
	if err := a.awaitParts(ctx); err != nil {
		return err
	}
	return checkInputsUnchanged(ctx, a, streams)
}

// awaitInputs waits until the servers hold the input tables' segments, and completes the fingerprint.
func (b rowBuilder) awaitInputs(ctx context.Context, a *attempt) error {
	reloadable := a.bucket.Fingerprint.Reloaded != nil
	for _, inventory := range a.status.Inputs.Tables {
		found, err := b.loads.awaitSegments(ctx, a.status, inventory, inventory.Sealed)
		if err != nil {
			return err
		}
		if err := b.loads.awaitLookups(ctx, inventory); err != nil {
			return err
		}
		reloadable = reloadable || found
	}
	a.bucket.Fingerprint = a.status.Fingerprint(a.bucket.Range, a.source.segments, reloadable)
	a.bucket.Tables = a.status.Inputs.Snapshot.BaseTables(&catalog.Entry{View: a.status.View})
	return nil
}

// checkInputsServed leaves the tables that stream to a witness, if there is one.
func checkInputsServed(ctx context.Context, a *attempt, streams *witness) error {
	if streams != nil {
		if err := streams.look(ctx, a.status.MultiStage); err != nil {
			return err
		}
	}
	if a.status.Time != nil {
		if err := checkExactly(ctx, a, a.status.Inventory, a.source.segments, a.status.TimeFilter(timerange.Set{a.bucket.Range})); err != nil {
			return err
		}
	}
	for _, inventory := range a.status.Inputs.Tables {
		if streams != nil && inventory.Streams() {
			continue
		}
		if err := checkExactly(ctx, a, inventory, inventory.Sealed, nil); err != nil {
			return err
		}
	}
	for _, view := range a.status.Inputs.Views {
		if err := checkEditionServed(ctx, a, view.View, view.Edition()); err != nil {
			return err
		}
	}
	return nil
}

// checkEditionServed fails unless the broker returns all of some rows of a view's storage.
func checkEditionServed(ctx context.Context, a *attempt, view *catalog.View, edition *catalog.Edition) error {
	recorded := edition.Rows()
	served, err := counter(ctx, a).Count(ctx, view.Storage.Table, edition.CurrentRows())
	if err != nil || served != recorded {
		return pinot.Unsettled("the broker returns %d of the %d rows of view %s (%v)", served, recorded, view.Name, err)
	}
	return nil
}

// counter counts on the engine that runs the view's query.
func counter(ctx context.Context, a *attempt) pinot.Counter {
	if a.status.MultiStage && a.hasMultiStage(ctx) {
		return a.source.broker.MultiStage()
	}
	return a.source.broker
}

// checkExactly checks that the broker serves the segments whole, and has no row
// within a filter from a segment that the controller has dropped or not yet listed.
func checkExactly(ctx context.Context, a *attempt, inventory *freshness.Inventory, segments []freshness.Segment, within sql.Expr) error {
	table := inventory.Table
	if err := checkServed(ctx, counter(ctx, a), table, segments); err != nil {
		return err
	}
	names := append(freshness.Names(segments), inventory.Consuming...)
	if len(names) > 0 {
		within = sql.Apply(sql.And, within, sql.Apply(sql.NotIn, sql.Children(pinot.InSegments(names))...))
	}
	others, err := a.source.broker.Count(ctx, table.Name, within)
	if err != nil || others > 0 {
		return pinot.Unsettled("the broker returns %d rows of %s from segments that are not listed (%v)", others, table.Name, err)
	}
	return checkBoundary(ctx, a.source.broker, inventory)
}

// checkInputsUnchanged is checkUnchanged for every table. A view that is read may have a
// new edition by now: the query named the parts of the old one, which never change.
func checkInputsUnchanged(ctx context.Context, a *attempt, streams *witness) error {
	var err error
	if streams != nil {
		err = streams.checkContinued(ctx, a.monitor, a.status.Inputs.Tables...)
	} else {
		err = checkWholeInputsSame(ctx, a)
	}
	if err != nil || a.status.Time == nil {
		return err
	}
	return a.checkUnchanged(ctx, a.bucket)
}

func checkWholeInputsSame(ctx context.Context, a *attempt) error {
	for _, inventory := range a.status.Inputs.Tables {
		if _, err := a.monitor.CheckAfter(ctx, inventory.Table.Name, a.source.lastRead); err != nil {
			return pinot.Unsettled("cannot check %s after the build: %v", inventory.Table.Name, err)
		}
	}
	if !a.monitor.Inputs(a.status.Inputs.Snapshot, a.status.View).Same(a.status.Inputs) {
		return pinot.Unsettled("%s during the build", freshness.InputChanged)
	}
	return nil
}

// checkView fails if the table that divides the view has rows that no bucket would hold.
func (b rowBuilder) checkView(ctx context.Context, status *freshness.Status) error {
	if status.Time == nil {
		return nil
	}
	all := storableBuckets(status.Bucket)
	outside := status.TimeFilter(timerange.Set{timerange.Always}.Minus(timerange.Set{all}))
	if status.NullHandling {
		outside = sql.Apply(sql.Or, outside, sql.Apply(sql.IsNull, sql.Col(status.Time.Column.Name)))
	}
	rows, err := b.client.Count(ctx, status.Base, outside)
	if err == nil && rows > 0 {
		return fmt.Errorf("%d rows of %s have no time in %v, so no bucket would hold them; replace the view by one with the property '%s' = 'false'",
			rows, status.Base, timeexpr.Storable, catalog.SplitProperty)
	}
	return err
}
