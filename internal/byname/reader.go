// Package byname reads the stored rows of views for a query that names them.
//
// Such a query has no broker's answer to fall back on. So it gives what the views'
// definitions would, or else an error that names the cause.
package byname

import (
	"context"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/access"
	"decant/internal/exec"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/quirk"
	"decant/internal/refusal"
	"decant/internal/sql"
	"decant/internal/timerange"
	"decant/rewrite"
)

// Upkeep is what reads need from whoever keeps views fresh.
type Upkeep interface {
	// Follows reports whether a view is refreshed whenever its inputs change.
	Follows(view *catalog.View) bool
	// CatchUp gives the view with an edition that has every row which its table has now.
	CatchUp(ctx context.Context, view catalog.ID) (*catalog.Entry, error)
	// CheckTwins fails while a read of the view could show one group as two.
	CheckTwins(ctx context.Context, view *catalog.Entry) error
}

// Config is what a Reader needs.
type Config struct {
	Client   *pinot.Client
	Monitor  *freshness.Monitor
	Access   *access.Checker
	Upkeep   Upkeep
	Executor *exec.Executor
	Now      func() time.Time
}

// Reader reads views by name. It is safe for concurrent use.
type Reader struct {
	Config
	listings listings
}

// Read is a query that names views.
type Read struct {
	Script  *sql.Script
	Request rewrite.Request
	Route   plan.Route
	Caller  pinot.Identity
	// Tables are all the names that the query reads, and Named the views among them.
	Tables []pinot.TableName
	Named  []*catalog.Entry
	// Snapshot gives the names their meaning.
	Snapshot *catalog.Snapshot
}

// stored lists the materialized views that the query reads, be that through plain ones.
func (read *Read) stored() []*catalog.Entry { return rewrite.Stored(read.Snapshot, read.Named) }

func invalid(err error) error { return refusal.Invalid.Errorf("%v", err) }

// Plan brings the views' editions up to date where they have to be, and restates the query for
// them. The read must have passed Check.
func (r *Reader) Plan(ctx context.Context, read *Read) (*plan.Delegate, error) {
	asOf := timerange.At(read.Request.Now)
	for _, view := range read.stored() {
		entry, since, err := r.edition(ctx, read, view)
		if err != nil {
			return nil, err
		}
		read.Snapshot = read.Snapshot.With(entry)
		asOf = min(asOf, since)
	}
	for i, view := range read.Named {
		read.Named[i] = read.Snapshot.View(view.ID)
	}
	for _, view := range read.stored() {
		if err := r.checkFaithful(ctx, read, view); err != nil {
			return nil, err
		}
	}

	request, err := r.keepNames(ctx, read)
	if err != nil {
		return nil, err
	}
	delegate, err := rewrite.ReadByName(ctx, read.Script, request, read.Snapshot, read.Named)
	if err != nil {
		return nil, invalid(err)
	}
	delegate.AsOf = asOf
	return delegate, nil
}

// Open runs a read's plan. It keeps it apart from builds and other reads, if the broker would mix them up.
func (r *Reader) Open(ctx context.Context, read *Read, delegate *plan.Delegate) (*plan.Reply, error) {
	if delegate.MultiStage && r.sharesPlanner(ctx) {
		done, err := r.Client.AwaitTurn(ctx)
		if err != nil {
			return nil, err
		}
		defer done()
	}
	return r.Executor.Open(ctx, delegate, read.Route, read.Caller)
}

func (r *Reader) sharesPlanner(ctx context.Context) bool {
	cluster, err := r.Monitor.Cluster(ctx)
	return err == nil && cluster.Release.Has(quirk.SharesPlanner)
}
