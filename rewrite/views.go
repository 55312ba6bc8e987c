package rewrite

import (
	"context"
	"slices"

	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/sql"
)

// Views is all that a query may be planned from.
type Views struct {
	// Table gives a base table with its views, or nil.
	Table func(pinot.TableName) *freshness.Table
	// Summaries are the views that store rows and may serve the query. Unusable says why others may not.
	Summaries []*Summary
	Unusable  []Verdict
}

// Decide plans a basic request as the function Decide does, but prefers a view of a view if that has fewer
// rows to read, and also serves GAPFILL.
func (v *Views) Decide(ctx context.Context, request Request) *Decision {
	levels, _ := rel.Levels(request.Select)
	if len(levels) > 1 && !request.Options.MultiStage() && sql.TraitsOf(request.Select).Gapfills {
		return decideGapfill(ctx, request, v.Table)
	}
	decision := Decide(ctx, request, v.Table)
	if len(v.Summaries) == 0 || decision.Plan == nil && !request.Options.ForcesView() {
		return decision // the view below holds all that such a view does
	}
	name, _ := request.Table() // one that fails is no summary's
	base, _ := name.SplitType()
	for _, summary := range v.Summaries {
		if !summary.Joins() && summary.Tables[0].Fold() == base.Fold() {
			p, err := summary.planStacked(ctx, request)
			decision.consider(summary.Entry.Name, p, err)
		}
	}
	return decision
}

// consider takes what became of one more view. Of two plans it keeps one that needs no base table, or else that which reads less.
func (d *Decision) consider(view pinot.TableName, p *plan.Plan, failure error) {
	d.Verdicts = slices.DeleteFunc(d.Verdicts, func(verdict Verdict) bool { return verdict.View == view })
	verdict := Verdict{View: view}
	switch {
	case failure != nil:
		verdict.Miss = reason.Of(failure, reason.UnsupportedQuery)
		if d.Plan == nil {
			d.Miss = closer(d.Miss, verdict.Miss)
		}
	case d.Plan != nil && !cheaper(p, d.Plan):
		verdict.Miss = passedOver(d.Plan)
	default:
		for i := range d.Verdicts {
			if d.Verdicts[i].Miss == nil {
				d.Verdicts[i].Miss = passedOver(p)
			}
		}
		d.Plan = p
		d.Miss = nil
		d.Unfolded = nil
	}
	d.Verdicts = append(d.Verdicts, verdict)
}

func passedOver(chosen *plan.Plan) *reason.Miss {
	return &reason.Miss{Code: reason.NotChosen, Detail: "view " + string(chosen.MainView().Name) + " is cheaper"}
}

func cheaper(a, b *plan.Plan) bool {
	if a.Mode() != b.Mode() {
		return a.Mode() == plan.Full
	}
	return rowsRead(a) < rowsRead(b)
}

func rowsRead(p *plan.Plan) (rows int64) {
	for _, scan := range p.Views() {
		for _, part := range scan.Parts {
			rows += part.Rows
		}
	}
	return rows
}

// closer gives, of two reasons, that of the attempt which got further. The first may be nil.
func closer(a, b *reason.Miss) *reason.Miss {
	rank := func(miss *reason.Miss) int {
		switch {
		case miss == nil:
			return -3
		case miss.Code == reason.NotChosen, miss.Code == reason.ByNameOnly:
			return -2
		case miss.Code == reason.NoView, miss == noJoinView:
			return -1
		}
		return progress(miss)
	}
	if rank(b) > rank(a) {
		return b
	}
	return a
}

// settleBlocks gives each view that the plan does not read one verdict: that of the block for which it came closest.
func (d *Decision) settleBlocks(verdicts []Verdict) {
	for _, verdict := range verdicts {
		used := d.Plan != nil && slices.ContainsFunc(d.Plan.Views(), func(scan *plan.ViewScan) bool { return scan.View.Name == verdict.View })
		if used || verdict.Miss == nil {
			continue
		}
		i := slices.IndexFunc(d.Verdicts, func(other Verdict) bool { return other.View == verdict.View })
		if i < 0 {
			d.Verdicts = append(d.Verdicts, verdict)
		} else {
			d.Verdicts[i].Miss = closer(d.Verdicts[i].Miss, verdict.Miss)
		}
	}
}
