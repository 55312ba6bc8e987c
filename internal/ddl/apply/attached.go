package apply

import (
	"context"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/define"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/sql"
)

// This file plans indexes and sinks. One whose definition has changed is dropped and created again.

// ownedIndex is an index with its view.
type ownedIndex struct {
	catalog.Index
	view *catalog.Entry
}

func (i ownedIndex) drop() Step {
	name := i.view.Name.AsWritten()
	name.Name = sql.Name(i.Name)
	// The index may have gone with its view, or with a column.
	return Step{Action: Drop, Object: "index " + i.Name, SQL: (&sql.DropIndex{IfExists: true, Name: name}).String()}
}

func (g *planning) existingIndexes() map[identity]ownedIndex {
	indexes := map[identity]ownedIndex{}
	for _, view := range g.snapshot.InOrder() {
		for _, index := range view.Indexes {
			indexes[indexIdentity(view.Name, index.Name)] = ownedIndex{index, view}
		}
	}
	return indexes
}

func (g *planning) planIndexes(ctx context.Context) error {
	for _, index := range g.surplus.indexes {
		if err := g.addTried(ctx, index.drop()); err != nil {
			return err
		}
	}
	existing := g.existingIndexes()
	for _, index := range g.wanted.indexes {
		step := index.step(Create, "")
		if err := g.checkIndex(ctx, index, step); err != nil {
			return step.blame(err)
		}
		old, exists := existing[indexIdentity(index.name, index.statement.Name.Text)]
		sameColumn := func(a string, b sql.Ident) bool { return strings.EqualFold(a, b.Text) }
		if exists && keyOf(old.view.Name) == keyOf(index.name) && slices.EqualFunc(old.Columns, index.statement.Columns, sameColumn) {
			g.plan.Unchanged++
			continue
		}
		if exists {
			if err := g.addTried(ctx, old.drop()); err != nil {
				return err
			}
		}
		g.add(step)
	}
	return nil
}

// checkIndex fails if an index is known not to fit its view, as that will be.
func (g *planning) checkIndex(ctx context.Context, index definition[*sql.CreateIndex], step Step) error {
	changing := g.changing[keyOf(index.name)]
	if changing == nil {
		if _, err := g.try(ctx, step.SQL); err != nil {
			return err
		}
	}
	for _, column := range index.statement.Columns {
		switch {
		case changing == nil: // a dry run does not look at the columns if the name is taken
			if _, err := define.Indexable(g.snapshot.Object(index.name).View, column.Text); err != nil {
				return err
			}
		case changing.schema != nil:
			if _, found := changing.schema.Field(column.Text); !found {
				return invalid("view %s has no column %s", index.name, column.Text)
			}
		}
	}
	return nil
}

func dropSink(sink catalog.Sink) Step {
	drop := &sql.DropSink{IfExists: true, Name: sql.Name(sink.Name)}
	return Step{Action: Drop, Object: "sink " + sink.Name, Detail: "what it wrote stays", SQL: drop.String()}
}

// isOutgoing reports whether the plan drops a sink of a view, for good or to create it again.
func (g *planning) isOutgoing(sink catalog.Sink, view pinot.TableName) bool {
	for _, wanted := range g.wanted.sinks {
		if strings.EqualFold(wanted.statement.Name.Text, sink.Name) {
			return keyOf(wanted.name) != keyOf(view) || !g.Sinks.Defines(wanted.statement, sink)
		}
	}
	return slices.ContainsFunc(g.surplus.sinks, func(surplus catalog.Sink) bool { return surplus.ID == sink.ID })
}

func (g *planning) planSinks(ctx context.Context) error {
	anyDropped := false
	for sink, view := range g.snapshot.Sinks() {
		if !g.isOutgoing(sink, view.Name) {
			continue
		}
		anyDropped = true
		if err := g.addTried(ctx, dropSink(sink)); err != nil {
			return err
		}
	}
	for _, sink := range g.wanted.sinks {
		step := sink.step(Create, "")
		old, view := g.snapshot.SinkNamed(sink.statement.Name.Text)
		if view != nil && !g.isOutgoing(old, view.Name) {
			if err := g.caller.MaySeeView(ctx, view); err != nil {
				return step.blame(err)
			}
			g.plan.Unchanged++
			continue
		}
		var err error
		if g.changing[keyOf(sink.name)] != nil {
			step.Detail = untried
			err = g.Sinks.CheckTarget(sink.statement)
		} else {
			_, err = g.try(ctx, step.SQL)
		}
		targetMayBeFreed := refusal.KindOf(err) == refusal.Conflict && anyDropped
		if err != nil && !targetMayBeFreed {
			return step.blame(err)
		}
		g.add(step)
	}
	return nil
}
