package plan

import (
	"context"
	"errors"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/reason"
	"decant/internal/storage/memory"
	"decant/internal/timerange"
)

// Recall gives the rows that the views lack from what memory knows of the base table.
//
// "The last four weeks, until now" has two ragged edges and a tail. The edges lie in sealed segments,
// so their states never change, and are kept as extracts. A table that does not stream has no tail.
// A stream's is read with one query, or from an extract too if the caller accepts an older answer.
//
// All that holds only for the Inventory that the plan was made from. If an extract is missing or the
// table has changed, the Otherwise scan runs, which needs neither.
type Recall struct {
	Inventory *freshness.Inventory
	// View has the keys and states of the extracts, and Source says how the Program reads those.
	View    *catalog.View
	Program *merge.Program
	Source  merge.Source
	// Cuts are where the query's conditions on time change their answers.
	Cuts      []timerange.Range
	MaxGroups int
	Zone      pinot.Zone

	Edges []Extract
	// Rest reads what no extract holds. It is nil if that is nothing.
	Rest *TableScan
	// Tail, if set, may stand for Rest, provided that it was read after TailSince.
	Tail      *Extract
	TailSince time.Time

	// Otherwise is made on demand, since its text grows with the number of segments.
	Otherwise func() *TableScan
}

// Extract names the states of a view for some rows of its base table.
type Extract struct {
	// Bucket is valid, and the rows are those of its segments in Range. Without a Bucket,
	// they are all the rows of the inventory's consuming segments.
	Bucket *freshness.Bucket
	Range  timerange.Range
	// ByInstant keeps the rows of each instant apart.
	ByInstant bool
}

// Describe lists the extracts.
func (r *Recall) Describe() []Step {
	table := string(r.Inventory.Table.Name)
	steps := []Step{{Kind: "recall", Subject: table, Detail: "memory takes the place of the last scan below, if it has all of the extracts that are listed and the table is unchanged"}}
	var edges []timerange.Range
	for _, edge := range r.Edges {
		edges = append(edges, edge.Range)
	}
	for _, edge := range timerange.NewSet(edges...) {
		steps = append(steps, Step{Kind: "extract", Subject: table, Detail: edge.String()})
	}
	if r.Tail != nil {
		steps = append(steps, Step{Kind: "extract", Subject: table, Detail: "the consuming segments, in the place of the first scan"})
	}
	return steps
}

// Inputs are the scans of the table.
func (r *Recall) Inputs() []Node {
	if r.Rest == nil {
		return []Node{r.Otherwise()}
	}
	return []Node{r.Rest, r.Otherwise()}
}

// Lacks reports whether what Runtime.Recall gave is less than all of the node's extracts.
func (r *Recall) Lacks(scan *memory.Scan, withTail bool) bool {
	return scan == nil || r.Tail != nil && !withTail
}

// AddTo adds the extracts only after the guard of the Rest scan has passed. If that guard
// fails, nothing has been merged yet, so falling back to Otherwise counts no row twice.
func (r *Recall) AddTo(ctx context.Context, rt Runtime, states *States) error {
	end := rt.Start(r)
	scan, withTail := rt.Recall(r)
	if r.Lacks(scan, withTail) {
		states.Cold.Store(true)
	}
	if scan == nil {
		return r.Otherwise().AddTo(ctx, rt, states)
	}
	if r.Rest != nil && !withTail {
		err := r.Rest.AddTo(ctx, rt, states)
		if errors.Is(err, errTableChanged) {
			return r.Otherwise().AddTo(ctx, rt, states)
		}
		if err != nil {
			return err
		}
	}
	rows, err := states.addMemory(ctx, scan, r.MaxGroups, &states.Recalled)
	end(int(rows))
	return err
}

// Unchanged guards a scan that relies on an inventory, such as one that names its segments. It asks
// ZooKeeper, not the broker, so its cost does not grow with the table.
type Unchanged struct {
	leaf
	Inventory *freshness.Inventory
	Scope     freshness.Scope
}

var errTableChanged = reason.DataChanged.Errorf("the table changed while it was read")

// Describe gives the condition.
func (u *Unchanged) Describe() []Step {
	table := string(u.Inventory.Table.Name)
	if u.Scope == freshness.SealedOnly {
		return []Step{guard(table, "Pinot has recorded no change to its servers, sealed segments or settings")}
	}
	return []Step{guard(table, "Pinot has recorded no change to its segments or settings")}
}

// Queries is none.
func (*Unchanged) Queries() int { return 0 }

// Check asks the Runtime.
func (u *Unchanged) Check(ctx context.Context, rt Runtime, _ *pinot.Client) error {
	if !rt.Unchanged(ctx, u.Inventory, u.Scope) {
		return errTableChanged
	}
	return nil
}
