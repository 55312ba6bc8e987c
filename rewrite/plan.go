package rewrite

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/reason"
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

// Plan is how to answer a query. It is data: package broker runs it.
type Plan struct {
	Table   pinot.TableName // as the query spells it, which is how rights are matched
	Program *merge.Program
	Pieces  []Piece
	Views   []ViewRead // the main one first

	// Views are read as Decant, and BaseLegs run as the caller. Proofs run after BaseLegs.
	BaseLegs                 []*merge.Leg
	ViewOptions, BaseOptions pinot.Options
	Proofs                   []freshness.Proof
	// Unreachable, if set, is rows that no leg can read. There must be none.
	Unreachable sql.Expr
	// MaxGroups is the most groups that one read may give.
	MaxGroups int

	// Names is the user's query with no rows, which gives the reply's columns. Types,
	// if it has any SQL, gives the types of the rest of the Program's Typed.
	Names, Types pinot.Query
	// Trial, if it has any SQL, must succeed for the query to be one that Pinot can run.
	Trial pinot.Query
	// NamesEmpty says that the reply to Names is also the answer for no rows.
	NamesEmpty bool
	// NullsUnsound says that the broker may take this query's nulls for values.
	NullsUnsound bool
	// EmptyUnsound says that the broker's answer for no rows depends on what it prunes.
	EmptyUnsound bool

	Inventory *freshness.Inventory
	Settings  *pinot.Settings
	// Need is what must be known of the table before the plan may run. Checked is the
	// last time at which the Inventory was known to hold, in that scope.
	Need    freshness.Need
	Checked time.Time

	edgesApart bool // the base table is read for an edge, and for other time far from it
}

// ViewRead is what a plan reads from one view.
type ViewRead struct {
	*catalog.View
	Parts []catalog.Part
	// Source says what to read of the Parts.
	Source merge.Source

	span timerange.Range // of the Parts' buckets
}

// Legs asks Pinot for what a view's Source says. They are written only on demand,
// since memory needs none.
func (p *Plan) Legs(view ViewRead) []*merge.Leg {
	names := make([]string, len(view.Parts))
	for i, part := range view.Parts {
		names[i] = part.Name
	}
	source := view.Source
	source.Table, source.Marker, source.Parts = view.Storage.Table, sql.Col(catalog.MarkerColumn), len(names)
	// The time lets servers skip other parts without opening them.
	source.Fence = sql.Apply(sql.And, view.StoredTimeFilter(timerange.Set{view.span}), pinot.InSegments(names), catalog.StateRows(view.Parts...))
	return p.Program.Legs(source, min(p.MaxGroups, p.Settings.MaxLimit-len(names)-1))
}

// Confirmed reports whether the plan was made from an inventory that meets its Need.
func (p *Plan) Confirmed() bool { return !p.Checked.Before(p.Need.Since) }

// Mode is Full if the plan reads views alone.
func (p *Plan) Mode() Mode {
	if len(p.BaseLegs) == 0 {
		return Full
	}
	return Split
}

// Piece is a range of time and where its rows come from.
type Piece struct {
	Range timerange.Range
	View  pinot.TableName // empty for the base table
	// Live says that segments which the view does not hold are read beside it.
	Live bool
	// Stale says that the view is known to be out of date, as its maxStaleness allows.
	Stale bool
}

// Source describes where the rows come from.
func (p Piece) Source() string {
	switch {
	case p.View == "":
		return "base table"
	case p.Live:
		return fmt.Sprintf("view %s + newer segments", p.View)
	case p.Stale:
		return fmt.Sprintf("view %s (stale)", p.View)
	}
	return fmt.Sprintf("view %s", p.View)
}

// Verdict is what became of one view. Miss is nil if the plan uses it.
type Verdict struct {
	View pinot.TableName
	Miss *reason.Miss
}

// Decision is a Plan, or else the Miss of the view that came closest.
type Decision struct {
	Plan     *Plan
	Miss     *reason.Miss
	Verdicts []Verdict
}

// Refuse is the Decision for a query that no view was tried for.
func Refuse(err error) *Decision { return &Decision{Miss: reason.Of(err, reason.UnsupportedQuery)} }

// Step is one line of an explanation.
type Step struct {
	Kind    string `json:"step"`
	Subject string `json:"subject"`
	Detail  string `json:"detail"`
}

// Explain lists the outcome, each range with its source, the queries, and why each
// other view was not used.
func (d *Decision) Explain() []Step {
	var steps []Step
	if plan := d.Plan; plan == nil {
		steps = append(steps, Step{"FORWARD", string(d.Miss.Code), advice(d.Miss)})
	} else {
		steps = append(steps, Step{string(plan.Mode()), string(plan.Views[0].Name), ""})
		for _, piece := range plan.Pieces {
			steps = append(steps, Step{"range", piece.Range.String(), piece.Source()})
		}
		var legs []*merge.Leg
		for _, view := range plan.Views {
			legs = append(legs, plan.Legs(view)...)
		}
		for _, leg := range slices.Concat(legs, plan.BaseLegs) {
			steps = append(steps, Step{"query", string(leg.Table), leg.Select.String()})
		}
		for _, proof := range plan.Proofs {
			steps = append(steps, Step{"proof", string(proof.Table), fmt.Sprintf("%d rows WHERE %v", proof.Rows, proof.Where)})
		}
	}
	for _, verdict := range d.Verdicts {
		if verdict.Miss != nil {
			steps = append(steps, Step{"unused", string(verdict.View), string(verdict.Miss.Code) + ": " + advice(verdict.Miss)})
		}
	}
	return steps
}

func advice(miss *reason.Miss) string {
	return strings.TrimSpace(miss.Detail + ". " + miss.Code.Remedy())
}

func (d *Decision) String() string {
	var text strings.Builder
	for _, step := range d.Explain() {
		text.WriteString(strings.TrimSuffix(fmt.Sprintf("%s %s: %s", step.Kind, step.Subject, step.Detail), ": ") + "\n")
	}
	return text.String()
}
