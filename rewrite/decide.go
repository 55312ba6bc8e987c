package rewrite

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// Request is a query as a caller sent it.
type Request struct {
	Select   *sql.Select
	Database string // the header
	Options  Options
	Now      time.Time
	// Constants are the values of what an earlier Decision left Unfolded.
	Constants timeexpr.Constants
	// Lookups says that the caller may read every table that the query reads with lookUp().
	Lookups bool

	// byName is set if Select was composed from a query that names a view.
	byName *composition
}

// Table is the table that the query reads, as the query spells it.
func (r Request) Table() (pinot.TableName, error) {
	levels, ok := rel.Levels(r.Select)
	if !ok {
		return "", reason.NoView.Errorf("the query reads no table")
	}
	name := levels[len(levels)-1].From.Table
	table, err := pinot.ResolveName(name, r.Database)
	if err == nil && r.Options.MultiStage() && table.Database() != "" && r.Database == "" {
		return "", reason.UnsupportedQuery.Errorf("the multi-stage engine needs the database header for %v", name)
	}
	return table, err
}

// mostPlanningTime is for a query with no timeout of its own.
const mostPlanningTime = 5 * time.Second

// stopped gives the reason to forward once planning has to stop, and until then nil.
func stopped(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return reason.QueryFailed.Errorf("planning was stopped: %v", err)
	}
	return nil
}

// Decide plans a request. lookup gives a base table with its views, or nil. It stops when
// ctx ends or half of the query's time has gone, which leaves the rest to the broker.
func Decide(ctx context.Context, request Request, lookup func(pinot.TableName) *freshness.Table) *Decision {
	name, err := request.Table()
	if err != nil {
		return Refuse(err)
	}
	base, _ := name.SplitType()
	table := lookup(base)
	if table == nil {
		return Refuse(reason.NoView.Errorf("table %s has no view", base))
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(request.Options.Timeout()/2, mostPlanningTime))
	defer cancel()
	if err := stopped(ctx); err != nil {
		return Refuse(err)
	}
	q := &prepared{Request: request, name: name, table: table, times: map[timeexpr.Column]*timing{}}
	if err := q.prepare(ctx); err != nil {
		refusal := Refuse(err)
		refusal.Unfolded = q.unfoldedInFilters(err)
		return refusal
	}
	decision := &Decision{}
	var candidates []*candidate
	for _, status := range table.Views {
		if err := stopped(ctx); err != nil {
			return Refuse(err)
		}
		verdict := Verdict{View: status.Name}
		if status.Replaces != "" {
			continue
		} else if !status.HasStates() {
			verdict.Miss = &reason.Miss{Code: reason.ByNameOnly, Detail: "the view stores rows, and no states that could be merged"}
		} else if c, err := q.match(status); err != nil {
			verdict.Miss = reason.Of(err, reason.UnsupportedQuery)
		} else {
			candidates = append(candidates, c)
		}
		decision.Verdicts = append(decision.Verdicts, verdict)
	}
	if err := stopped(ctx); err != nil {
		return Refuse(err)
	}
	if len(decision.Verdicts) == 0 {
		return Refuse(reason.NoView.Errorf("table %s has no view yet", base))
	}
	chosen := q.choose(withoutNullChecks(candidates))
	if len(chosen) == 0 {
		decision.Miss = q.closest(ctx, decision.Verdicts)
		decision.Unfolded = q.unfolded(decision.Verdicts)
		return decision
	}
	decision.passOver(chosen)
	decision.Plan = q.assemble(chosen)
	return decision
}

// choose lets each view, cheapest first, take its grains that are still free.
func (q *prepared) choose(candidates []*candidate) []*candidate {
	slices.SortStableFunc(candidates, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(a.density, b.density), q.ownModeFirst(a, b))
	})
	var chosen []*candidate
	var covered timerange.Set
	for _, c := range candidates {
		if len(chosen) > 0 {
			main := chosen[0]
			if c.Time == nil || main.Time == nil || c.Time.Column != main.Time.Column {
				continue
			}
			c.narrow(c.ranges.Minus(c.Time.Grain.Widen(covered...)))
			if len(c.parts) == 0 {
				continue
			}
		}
		chosen = append(chosen, c)
		covered = covered.Union(c.ranges)
	}
	return chosen
}

// assemble makes the plan: the chosen views, plus the rows that they lack.
func (q *prepared) assemble(chosen []*candidate) *plan.Plan {
	a := &assembly{query: q, chosen: chosen}
	merged := &plan.Merge{Program: q.program}
	var covered timerange.Set
	for _, c := range chosen {
		merged.Sources = append(merged.Sources, q.viewScan(c))
		a.addView(c)
		covered = covered.Union(c.ranges)
	}
	a.addRest(chosen[0], covered)
	slices.SortFunc(a.pieces, func(x, y plan.Piece) int { return cmp.Compare(x.Range.Start, y.Range.Start) })

	if a.beside || len(a.gaps) > 0 {
		if recall := a.recall(covered); recall != nil {
			merged.Sources = append(merged.Sources, recall)
		} else {
			merged.Sources = append(merged.Sources, a.lacking())
		}
	}
	need := q.need(chosen)
	return &plan.Plan{
		Root: q.finish(merged), Table: q.name, Pieces: a.pieces, MaxGroups: q.maxGroups(), BaseOptions: q.baseOptions(),
		Inventory: q.table.Inventory, Settings: q.table.Settings, Need: need, Checked: q.table.CheckedFor(need.Scope),
	}
}

// passOver gives the views that matched and were not chosen their reason.
func (d *Decision) passOver(chosen []*candidate) {
	for i, verdict := range d.Verdicts {
		used := slices.ContainsFunc(chosen, func(c *candidate) bool { return c.Name == verdict.View })
		if verdict.Miss == nil && !used {
			d.Verdicts[i].Miss = &reason.Miss{Code: reason.NotChosen, Detail: "view " + string(chosen[0].Name) + " is cheaper"}
		}
	}
}

// forced reports whether the option materializedView names a view.
func (q *prepared) forced(view pinot.TableName) bool {
	name, _ := pinot.TableName(strings.Trim(q.Options.values[optionView], `'"`)).SplitType()
	return strings.EqualFold(string(name), string(view)) || strings.EqualFold(string(name), view.Bare())
}
