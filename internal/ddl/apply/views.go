package apply

import (
	"context"
	"errors"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/ddl/statement"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/sql"
)

// newView is what is known of a view that the plan creates or replaces.
type newView struct {
	// schema is nil for a plain view, and for one that could not be tried.
	schema *pinot.Schema
}

// untried is the detail of a step whose dry run would need the earlier steps to have run.
const untried = "checked when its turn comes"

func (g *planning) planViews(ctx context.Context) error {
	for _, view := range g.wanted.views {
		if err := g.planView(ctx, view); err != nil {
			return err
		}
	}
	return nil
}

func (g *planning) planView(ctx context.Context, view *viewDefinition) error {
	view.statement.DiscardHistory = view.statement.DiscardHistory || g.mayDiscardHistory(view.name)
	old := g.snapshot.Object(view.name)
	step := view.step(Replace, untried)
	if old == nil {
		step.Action = Create
	}
	isChanging := func(name pinot.TableName) bool { return g.changing[keyOf(name)] != nil }
	isNew := func(name pinot.TableName) bool { return isChanging(name) && g.snapshot.Object(name) == nil }
	inputsChange := slices.ContainsFunc(view.reads, isChanging)
	if slices.ContainsFunc(view.reads, isNew) {
		return g.addUntried(ctx, view, old, step)
	}
	result, err := g.try(ctx, step.SQL)
	switch {
	case errors.Is(err, catalog.ErrRead) && g.onlyOutgoingRead(old):
		return g.addUntried(ctx, view, old, step)
	case refusal.KindOf(err) == refusal.Invalid && inputsChange: // it may read a column that is yet to be added
		return g.addUntried(ctx, view, old, step)
	case err != nil:
		return step.blame(err)
	case inputsChange && selectsAll(view.statement.Query): // it may gain columns
		return g.addUntried(ctx, view, old, step)
	}
	reply := result.Reply
	if len(reply.Kept) > 0 {
		g.plan.Kept = append(g.plan.Kept, view.object+" keeps what ALTER set: "+strings.Join(reply.Kept, ", ")+".")
	}
	step.Detail = strings.Join(describe(reply, view.statement.Plain), "; ")
	switch reply.Change {
	case statement.Unchanged:
		g.plan.Unchanged++
		return nil
	case statement.Amended:
		step.Action = Alter
	default:
		g.changing[keyOf(view.name)] = &newView{schema: reply.Schema}
	}
	g.add(step)
	return nil
}

// addUntried adds a step for a view, after those that take away its outgoing readers, which might keep it from changing.
func (g *planning) addUntried(ctx context.Context, view *viewDefinition, old *catalog.Entry, step Step) error {
	if old != nil {
		if err := g.dropOutgoingReaders(ctx, old); err != nil {
			return err
		}
	}
	g.changing[keyOf(view.name)] = &newView{}
	g.add(step)
	return nil
}

// describe says what a dry run found.
func describe(reply statement.Reply, plain bool) []string {
	var details []string
	switch {
	case reply.Change == statement.Derived:
		details = []string{"computed from its stored states"}
	case reply.Change == statement.Rebuilt && !plain:
		details = []string{"built again from its inputs"}
	}
	details = append(details, reply.Amendments...)
	for _, warning := range reply.Warnings {
		details = append(details, "warning: "+warning)
	}
	return details
}

// selectsAll reports whether a query has a * in a select list.
func selectsAll(query *sql.Select) bool {
	found := false
	sql.Walk(query, sql.Visitor{Query: func(s *sql.Select) {
		for _, item := range s.Items {
			_, star := item.Expr.(*sql.Star)
			found = found || star
		}
	}})
	return found
}

func (g *planning) mayDiscardHistory(view pinot.TableName) bool {
	return slices.ContainsFunc(g.DiscardHistory, func(name string) bool {
		inDatabase := view.Database() == g.sender.Database && strings.EqualFold(name, view.Bare())
		return inDatabase || strings.EqualFold(name, string(view))
	})
}
