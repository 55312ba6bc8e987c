package ddl

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"decant/catalog"
	"decant/internal/ddl/statement"
	"decant/internal/define"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// replacement is a CREATE OR REPLACE of a view that exists.
type replacement struct {
	request   statement.Request
	statement *sql.CreateView
	old       *catalog.Entry
	view      *catalog.View    // as the statement was compiled
	reads     []*catalog.Entry // the views that it was compiled to read
}

// replace does the least that makes a view what a statement says.
func (x *Executor) replace(ctx context.Context, r replacement) (*statement.Result, error) {
	caller := x.Rights.Of(r.request.Caller)
	if err := errors.Join(caller.MaySeeView(ctx, r.old), caller.MayChange(ctx, pinot.MayDelete, r.old.Name)); err != nil {
		return nil, err
	}
	r.view.Name = r.old.Name
	if err := define.KeepSwitches(r.view, r.old.View); err != nil {
		return nil, err
	}
	if r.view.StoresSame(r.old.View) {
		return x.amend(ctx, r)
	}
	return x.succeed(ctx, r)
}

// outcome gives a result whose message has some words before the view's kind and name, and some after.
func (r replacement) outcome(change statement.Change, before, after string) *statement.Result {
	result := created(r.request, r.statement, r.view, before+" "+kind(r.view.Plain)+" %s"+after)
	result.Reply.Change = change
	result.Reply.Amendments = define.Amendments(r.view, r.old.View)
	result.Reply.Kept = define.Switches(r.view)
	return result
}

const afterTheName = "after the view's name"

// amend changes a view's schedule and properties, and keeps its rows.
func (x *Executor) amend(ctx context.Context, r replacement) (*statement.Result, error) {
	unfinished := x.Catalog.Snapshot().Replacement(r.old.ID) != nil
	if len(define.Amendments(r.view, r.old.View)) == 0 && !unfinished {
		return r.outcome(statement.Unchanged, "The", " has this definition already; nothing was changed."), nil
	}
	if err := x.checkRetention(ctx, r.old, r.view, r.statement.DiscardHistory, afterTheName); err != nil {
		return nil, err
	}
	result := r.outcome(statement.Amended, tense(r.request, "Altered", "Would alter"), ", which keeps its rows.")
	if unfinished {
		result.Reply.Amendments = append(result.Reply.Amendments, "an unfinished replacement is dropped")
	}
	if r.request.DryRun {
		return result, nil
	}
	if err := x.dropReplacement(ctx, r.old.ID); err != nil {
		return nil, err
	}
	if !x.Refresher.Follows(r.view) {
		x.completeSnapshot(ctx, r.old)
	}
	return result, x.Catalog.Alter(ctx, r.old.ID, func(view *catalog.View) error {
		if !maps.Equal(view.Properties, r.old.Properties) {
			return catalog.ErrExists // an ALTER came between
		}
		define.Amend(view, r.view)
		return nil
	})
}

// succeed stores a new view, builds it while the old one serves, and swaps them. It goes on if the caller leaves.
func (x *Executor) succeed(ctx context.Context, r replacement) (*statement.Result, error) {
	result := r.outcome(statement.Rebuilt, tense(r.request, "Replaced", "Would replace"), ".")
	derived := r.old.GivesStatesOf(r.view)
	if derived {
		result = r.outcome(statement.Derived, tense(r.request, "Replaced", "Would replace"), ", from the states that it stores.")
	}
	if err := x.checkHistoryKept(ctx, r, derived); err != nil {
		return nil, err
	}
	if err := x.inherit(ctx, r); err != nil {
		return nil, err
	}
	if r.request.DryRun {
		return result, nil
	}
	result.Created = true
	if err := x.dropReplacement(ctx, r.old.ID); err != nil {
		return nil, err
	}
	if err := x.store(ctx, r.view, r.reads); err != nil || r.view.Plain {
		return result, err
	}
	return result, x.Refresher.RunDetached(ctx, "replacing "+string(r.view.Name), func(ctx context.Context) error { return x.buildAndSwap(ctx, r) })
}

// checkHistoryKept refuses to lose history unasked. A view that is derived from the old one takes it along.
func (x *Executor) checkHistoryKept(ctx context.Context, r replacement, derived bool) error {
	if err := x.checkBucketOutlasted(ctx, r.view); err != nil || r.statement.DiscardHistory {
		return err
	}
	history := x.Refresher.History(ctx, r.old)
	taken := func(bucket *catalog.Bucket) bool {
		return derived && bucket.Derivable() && r.view.Policy.Retention > 0 && !r.view.Expired(bucket.Range)
	}
	if err := checkNoneLost(r.old, slices.DeleteFunc(slices.Clone(history), taken), afterTheName); err != nil {
		return err
	}
	// Only once a bucket is marked does it hold all of its rows, and does the swap guard it.
	if slices.ContainsFunc(history, func(bucket *catalog.Bucket) bool { return !bucket.Retained }) {
		return refusal.Unavailable.Errorf("view %s has yet to record which of its buckets have become history; send the statement again", r.old.Name)
	}
	return nil
}

// inherit readies a new view to take an old one's place, with those of its indexes that still fit.
func (x *Executor) inherit(ctx context.Context, r replacement) error {
	view, old := r.view, r.old
	view.Replaces = old.ID
	view.DiscardsHistory = r.statement.DiscardHistory
	snapshot := x.Catalog.Snapshot()
	// The sinks on this view and above it will publish the rows of a new table too.
	for _, table := range snapshot.BaseTables(&catalog.Entry{View: view}) {
		if slices.Contains(snapshot.BaseTables(old), table) {
			continue
		}
		if err := x.Rights.Of(r.request.Caller).MayPublish(ctx, table); err != nil {
			return err
		}
	}
	for _, index := range old.Indexes {
		if !slices.ContainsFunc(index.Columns, func(name string) bool { _, err := define.Indexable(view, name); return err != nil }) {
			view.Indexes = append(view.Indexes, index)
		}
	}
	define.ConfigureIndexes(view)
	return snapshot.CheckSuccessor(old, view)
}

// dropReplacement drops the view that an earlier statement is building to take another's place, if there is one.
func (x *Executor) dropReplacement(ctx context.Context, replaced catalog.ID) error {
	earlier := x.Catalog.Snapshot().Replacement(replaced)
	if earlier == nil {
		return nil
	}
	if err := x.Refresher.Drop(ctx, earlier.View); !errors.Is(err, catalog.ErrNotFound) {
		return err
	}
	return nil
}

// buildAndSwap drops a replacement that cannot be built. One that Decant's stopping
// interrupts stays, for the refresher to finish.
func (x *Executor) buildAndSwap(ctx context.Context, r replacement) error {
	view := r.view
	err := x.buildNewInputs(ctx, r)
	if err == nil {
		err = x.refreshOne(ctx, view, timerange.Range{})
	}
	if err == nil {
		return x.Catalog.Swap(ctx, view.ID)
	}
	latest := x.Catalog.Snapshot().View(view.ID)
	swapped := latest != nil && latest.Replaces == ""
	if ctx.Err() != nil || swapped {
		return err
	}
	undo, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	_ = x.Refresher.Drop(undo, view) // If this fails the replacement stays with no name, and the next one drops it.
	return refusal.KindOf(err).Errorf("%v; the view was not replaced", err)
}

// buildNewInputs waits for the first builds of the views that a replacement reads, which a script may have just created.
func (x *Executor) buildNewInputs(ctx context.Context, r replacement) error {
	for _, read := range x.Catalog.Snapshot().Upstream(r.view) {
		if read.Plain || read.Edition() != nil || x.Rights.Of(r.request.Caller).MayChange(ctx, pinot.MayUpdate, read.Name) != nil {
			continue
		}
		if err := x.refreshOne(ctx, read.View, timerange.Range{}); err != nil {
			return err
		}
	}
	return nil
}
