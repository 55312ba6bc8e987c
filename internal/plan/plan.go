package plan

import (
	"context"
	"fmt"
	"slices"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// Mode says whether a plan reads the base table too.
type Mode string

// The modes, by Pinot's names for them.
const (
	Full  Mode = "FULL_REWRITE"
	Split Mode = "SPLIT_REWRITE"
)

// ByName is the mode of a query that names a view.
const ByName Mode = "VIEW_READ"

// Plan is the tree for one query, with what it was planned from.
type Plan struct {
	Root *Finish
	// Table is the base table as the query spells it, which is how rights are matched.
	Table pinot.TableName
	// Pieces say where the rows of each range of time come from.
	Pieces []Piece
	// MaxGroups is the most groups that one scan may give.
	MaxGroups int
	// BaseOptions are the caller's options, as a query of the base table must send them.
	BaseOptions pinot.Options

	Inventory *freshness.Inventory
	Settings  *pinot.Settings
	// Need is what must be known of the table before the plan may run. Checked is the
	// last time at which the Inventory was known to hold, in that scope.
	Need    freshness.Need
	Checked time.Time

	// Joined, if a view of a join is read, are all of its tables. Need and Checked then cover each.
	Joined []pinot.TableName
	// Outer, if set, says that the plan is for a query of several blocks. The fields above are then
	// those of the first block, but for the Pieces, which are those of all.
	Outer *Outer
	// Gapfill, if set, runs in the place of the Root, which is then the plan of its innermost SELECT.
	Gapfill *Gapfill
}

// Run gives the rows of a plan that has no Outer.
func (p *Plan) Run(ctx context.Context, rt Runtime) (*Rows, error) {
	if p.Gapfill != nil {
		return p.Gapfill.Run(ctx, rt)
	}
	return p.Root.Run(ctx, rt)
}

// Blocks lists the plans of the query's blocks, which is just p if it has no Outer.
func (p *Plan) Blocks() []*Plan {
	if p.Outer == nil {
		return []*Plan{p}
	}
	plans := make([]*Plan, len(p.Outer.Blocks))
	for i, block := range p.Outer.Blocks {
		plans[i] = block.Plan
	}
	return plans
}

// Tables lists the tables that the answer stands for, as far as the plan knows them.
func (p *Plan) Tables() []pinot.TableName {
	switch {
	case p.Outer != nil:
		return p.Outer.Tables
	case p.Joined != nil:
		return p.Joined
	}
	return []pinot.TableName{p.Inventory.Table.Name}
}

// OfStates reports whether the plan answers a query of one table from views that store states.
func (p *Plan) OfStates() bool {
	return p.Outer == nil && p.Gapfill == nil && p.MainView().Unstored == nil
}

// Program is the query, taken apart for merging.
func (p *Plan) Program() *merge.Program { return p.Root.Input.Program }

// Views lists the scans of views, the main one first.
func (p *Plan) Views() []*ViewScan {
	var scans []*ViewScan
	for _, block := range p.Blocks() {
		for _, source := range block.Root.Input.Sources {
			if scan, ok := source.(*ViewScan); ok {
				scans = append(scans, scan)
			}
		}
	}
	return scans
}

// MainView is the view that the plan is named for.
func (p *Plan) MainView() *catalog.View { return p.Views()[0].View }

// Base is the scan that reads from Pinot all that the views lack, or nil.
func (p *Plan) Base() *TableScan {
	sources := p.Root.Input.Sources
	switch last := sources[len(sources)-1].(type) {
	case *TableScan:
		return last
	case *Recall:
		return last.Otherwise()
	}
	return nil
}

// Recall is the node that may take from memory what the views lack, or nil.
func (p *Plan) Recall() *Recall {
	sources := p.Root.Input.Sources
	recall, _ := sources[len(sources)-1].(*Recall)
	return recall
}

// Narrowed is a plan that reads only those of the base table's rows which pass a filter.
func (p *Plan) Narrowed(filter sql.Expr) *Plan {
	if p.Base() == nil {
		return p
	}
	base := *p.Base()
	base.Legs = nil
	for _, leg := range p.Base().Legs {
		read := *leg.Select
		read.Where = sql.Apply(sql.And, read.Where, filter)
		narrow := *leg
		narrow.Select = &read
		base.Legs = append(base.Legs, &narrow)
	}
	merged := Merge{Program: p.Program(), Sources: slices.Clone(p.Root.Input.Sources)}
	merged.Sources[len(merged.Sources)-1] = &base
	root := *p.Root
	root.Input = &merged
	if root.Top != nil {
		root.Top = &Top{Input: &merged, MaxGroups: root.Top.MaxGroups}
	}
	narrow := *p
	narrow.Root = &root
	return &narrow
}

// Confirmed reports whether the plan was made from an inventory that meets its Need.
func (p *Plan) Confirmed() bool {
	return !slices.ContainsFunc(p.Blocks(), func(block *Plan) bool { return block.Checked.Before(block.Need.Since) })
}

// Mode is Full if the plan reads views alone.
func (p *Plan) Mode() Mode {
	if p.Outer != nil {
		return p.Outer.mode()
	}
	if len(p.Views()) == len(p.Root.Input.Sources) {
		return Full
	}
	return Split
}

// Stale reports whether the plan reads a bucket that is known to be out of date.
func (p *Plan) Stale() bool {
	return slices.ContainsFunc(p.Pieces, func(piece Piece) bool { return piece.Stale })
}

// Reads reports whether the plan reads a view for some of a range.
func (p *Plan) Reads(view pinot.TableName, r timerange.Range) bool {
	return slices.ContainsFunc(p.Pieces, func(piece Piece) bool { return piece.View == view && piece.Range.Overlaps(r) })
}

// Steps lists the mode, each range with its source, and the tree.
func (p *Plan) Steps(measures map[Node]Measure) []Step {
	steps := []Step{{Kind: string(p.Mode()), Subject: string(p.MainView().Name)}}
	if p.Outer != nil {
		return append(steps, p.Outer.steps(measures)...)
	}
	for _, piece := range p.Pieces {
		steps = append(steps, Step{Kind: "range", Subject: piece.Range.String(), Detail: piece.Source()})
	}
	if p.Gapfill != nil {
		return append(steps, Steps(p.Gapfill, measures)...)
	}
	return append(steps, Steps(p.Root, measures)...)
}

// Piece is a range of time and where its rows come from.
type Piece struct {
	Range timerange.Range
	View  pinot.TableName // empty for the base table
	// WithNewer says that segments which the view does not hold are read beside it.
	WithNewer bool
	// Stale says that the view is known to be out of date, as its maxStaleness allows.
	Stale bool
}

// Source describes where the rows come from.
func (p Piece) Source() string {
	switch {
	case p.View == "":
		return "base table"
	case p.WithNewer:
		return fmt.Sprintf("view %s + newer segments", p.View)
	case p.Stale:
		return fmt.Sprintf("view %s (stale)", p.View)
	}
	return fmt.Sprintf("view %s", p.View)
}
