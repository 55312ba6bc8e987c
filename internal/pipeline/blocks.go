package pipeline

import (
	"context"
	"slices"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/rewrite"
)

// maxTables bounds the checks of rights that one query may cause.
const maxTables = 32

// answerFromViews answers a query that names no view: as a whole if it is basic, and else block by block.
func (p *Pipeline) answerFromViews(ctx context.Context, q *Query, answer *Answer, run runner) error {
	multiStage := q.Request.Options.MultiStage()
	if q.onlyNotBasic && multiStage {
		return p.rewriteBlocks(ctx, q, answer, run)
	}
	if q.Problem != nil {
		return q.Problem
	}
	miss := p.rewrite(ctx, q, q.Request, answer, run)
	if answer.Plan != nil || !multiStage || answer.Denied || !p.mayHaveBlocks(q, miss) {
		return miss
	}
	whole := *answer
	err := p.rewriteBlocks(ctx, q, answer, run)
	// The reason for a block says more than that the query as a whole is none.
	if answer.Plan == nil && reason.Of(miss, reason.QueryFailed).Code != reason.UnsupportedQuery {
		*answer = whole
		return miss
	}
	return err
}

// mayHaveBlocks reports whether a basic query that missed has a subquery to serve, or a view of a join to try.
func (p *Pipeline) mayHaveBlocks(q *Query, miss error) bool {
	if reason.Of(miss, reason.QueryFailed).Code == reason.FreshnessUnknown {
		return false // and it has waited once already
	}
	levels, _ := rel.Levels(q.Request.Select)
	return len(levels) > 1 || len(joinViews(p.Catalog.Snapshot(), q.Tables)) > 0
}

// rewriteBlocks has views answer the blocks of a query for the multi-stage engine. The caller must have
// the right to read every table of the query, and of each view that is tried.
func (p *Pipeline) rewriteBlocks(ctx context.Context, q *Query, answer *Answer, run runner) error {
	if err := p.checkEnabled(); err != nil {
		return err
	}
	snapshot := p.Catalog.Snapshot()
	tables := slices.Compact(slices.Sorted(slices.Values(q.Tables)))
	rowViews := joinViews(snapshot, tables)
	hasViews := len(rowViews) > 0
	for _, table := range tables {
		base, _ := table.SplitType()
		hasViews = hasViews || len(snapshot.On(base)) > 0
		rowViews = append(rowViews, stackedViews(snapshot, base)...)
	}
	viewless := reason.NoView.Errorf("none of the query's tables has a view")
	if q.Problem != nil && reason.Of(q.Problem, reason.NoView).Code == reason.JoinNotRewritten {
		viewless = q.Problem
	}
	switch {
	case !hasViews:
		return viewless
	case len(tables) > maxTables || slices.Contains(tables, ""):
		return reason.UnsupportedQuery.Errorf("the query names over %d tables, or one in another database than its header", maxTables)
	}
	rights := p.screenAll(ctx, q, tables)
	answer.Admitted = rights == nil
	if pinot.Denied(rights) {
		return viewless // such a caller must not learn that the tables have views
	}
	if err := checkLetIn(rights); err != nil {
		return err
	}
	rowViews = slices.DeleteFunc(rowViews, func(view *catalog.Entry) bool { return p.screenAll(ctx, q, snapshot.BaseTables(view)) != nil })

	request := q.Request
	request.Select = q.Script.Query()
	weighed := p.LearnCosts && !request.Options.ForcesView()
	decision := p.confirmed(ctx, request, func(request rewrite.Request) *rewrite.Decision {
		return p.views(rowViews).DecideBlocks(ctx, request, weighed)
	})
	return p.follow(ctx, q, decision, rights, answer, run)
}

// joinViews lists the views that store rows and read several tables, of which one is among some.
func joinViews(snapshot *catalog.Snapshot, tables []pinot.TableName) (views []*catalog.Entry) {
	asked := func(input pinot.TableName) bool {
		return slices.ContainsFunc(tables, func(table pinot.TableName) bool {
			base, _ := table.SplitType()
			return base.Fold() == input.Fold()
		})
	}
	for _, view := range snapshot.Views {
		if view.HasStates() || view.Replaces != "" {
			continue
		}
		inputs := view.Inputs()
		if len(inputs) > 1 && slices.ContainsFunc(inputs, asked) {
			views = append(views, view)
		}
	}
	return views
}

// stackedViews lists the views that read nothing but one view of a table.
func stackedViews(snapshot *catalog.Snapshot, base pinot.TableName) (views []*catalog.Entry) {
	for _, view := range snapshot.On(base) {
		if !view.HasStates() && view.Replaces == "" && len(view.WholeInputs) == 1 && snapshot.Named(view.WholeInputs[0]) != nil {
			views = append(views, view)
		}
	}
	return views
}

// viewsOn gives what a basic query of a table is planned from.
func (p *Pipeline) viewsOn(table pinot.TableName) *rewrite.Views {
	base, _ := table.SplitType()
	return p.views(stackedViews(p.Catalog.Snapshot(), base))
}

// views gives the views that store states, and some that store rows, as they are now.
func (p *Pipeline) views(rowViews []*catalog.Entry) *rewrite.Views {
	views := &rewrite.Views{Table: p.Monitor.Table}
	for _, view := range rowViews {
		summary, err := p.Summaries.Of(view)
		if err != nil {
			views.Unusable = append(views.Unusable, rewrite.Verdict{View: view.Name, Miss: reason.Of(err, reason.ByNameOnly)})
		} else {
			views.Summaries = append(views.Summaries, summary)
		}
	}
	return views
}
