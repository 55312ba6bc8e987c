package pipeline

import (
	"context"
	"errors"
	"slices"

	"decant/catalog"
	"decant/internal/byname"
	"decant/rewrite"
)

// errEditionIsCurrent is why a read makes no plan when the stored rows are all that it needs.
var errEditionIsCurrent = errors.New("the view needs nothing from its base table")

// viewsNamed finds the views, plain or not, that a query names.
func viewsNamed(snapshot *catalog.Snapshot, q *Query) (views []*catalog.Entry) {
	for _, name := range q.Tables {
		if view := snapshot.Object(name); view != nil && !slices.Contains(views, view) {
			views = append(views, view)
		}
	}
	return views
}

// answerByName answers a query that names views. A plan answers it if one can, since that needs no
// upkeep. Otherwise Pinot runs the query on the views' stored rows, once those are up to date.
func (p *Pipeline) answerByName(ctx context.Context, q *Query, snapshot *catalog.Snapshot, answer *Answer, run runner) error {
	read := &byname.Read{
		Script: q.Script, Request: q.Request, Route: q.Route, Caller: q.Caller,
		Tables: q.Tables, Named: slices.Clone(answer.Named), Snapshot: snapshot,
	}
	if err := p.Views.Check(ctx, read); err != nil {
		return err
	}
	if err := p.translate(snapshot, q); err != nil { // after the check of rights, since an error may tell of a column
		return err
	}
	read.Script, read.Request = q.Script, q.Request
	unplanned := q.Problem
	if unplanned == nil {
		unplanned = p.planByName(ctx, q, read, answer, run)
	}
	if unplanned == nil || cancelled(unplanned) != nil {
		return unplanned
	}
	answer.Plan = nil
	answer.Composed = nil
	answer.unplanned = unplanned
	if answer.explainsOnly {
		return p.explainStored(ctx, read, answer)
	}

	delegate, err := p.Views.Plan(ctx, read)
	if err != nil {
		return err
	}
	answer.Stored, err = p.Views.Open(ctx, read, delegate)
	return err
}

// planByName writes plain views out first, so that what they read is matched like any query.
func (p *Pipeline) planByName(ctx context.Context, q *Query, read *byname.Read, answer *Answer, run runner) error {
	request := q.Request
	if slices.ContainsFunc(read.Named, func(view *catalog.Entry) bool { return view.Plain }) {
		var ok bool
		request, ok = rewrite.ExpandPlain(ctx, request, read.Snapshot)
		if !ok {
			return errors.New("with its plain views written out, it is more than one query of one table")
		}
	}
	table, err := request.Table()
	if err != nil {
		return err
	}
	view := read.Snapshot.Named(table)
	if view == nil {
		return p.rewrite(ctx, q, request, answer, run)
	}
	if _, ready := p.Views.Ready(ctx, read, view); ready {
		return errEditionIsCurrent
	}

	decision := p.confirmed(ctx, request, func(request rewrite.Request) *rewrite.Decision {
		return rewrite.DecideByName(ctx, request, view.View, p.Monitor.Table)
	})
	if decision.Plan == nil {
		return decision.Miss
	}
	answer.Plan, answer.Composed = decision.Plan, view
	return run(ctx, q, answer)
}
