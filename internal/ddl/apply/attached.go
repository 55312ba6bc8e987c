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
	if changing := g.changing[keyOf(index.name)]; changing != nil {
		return changing.checkHas(index.name, index.statement.Columns)
	}
	if _, err := g.try(ctx, step.SQL); err != nil {
		return err
	}
	for _, column := range index.statement.Columns { // a dry run does not look at them if the name is taken
		if _, err := define.Indexable(g.snapshot.Object(index.name).View, column.Text); err != nil {
			return err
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
	var staying []catalog.Sink // and those that the plan has created so far
	for sink, view := range g.snapshot.Sinks() {
		if !g.isOutgoing(sink, view.Name) {
			staying = append(staying, sink)
			continue
		}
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
		draft, err := g.checkSink(ctx, sink, staying)
		if err != nil {
			return step.blame(err)
		}
		staying = append(staying, draft)
		if g.changing[keyOf(sink.name)] != nil {
			step.Detail = untried
		}
		g.add(step)
	}
	return nil
}

// checkSink fails if a sink is known not to fit its view, or to write where one of some others does.
func (g *planning) checkSink(ctx context.Context, sink definition[*sql.CreateSink], others []catalog.Sink) (catalog.Sink, error) {
	draft, err := g.Sinks.Draft(sink.statement)
	if err != nil {
		return draft, err
	}
	if slices.ContainsFunc(others, draft.Collides) {
		return draft, refusal.Conflict.Errorf("%v; give each sink a topic, a folder or a table of its own", catalog.ErrTargetTaken)
	}
	if changing := g.changing[keyOf(sink.name)]; changing != nil {
		return draft, changing.checkHas(sink.name, sink.statement.Key)
	}
	_, err = g.try(ctx, sink.step(Create, "").SQL)
	if refusal.KindOf(err) == refusal.Conflict { // with a sink that will have been dropped
		return draft, nil
	}
	return draft, err
}

// checkHas fails if the view is known to lack one of some columns.
func (v *newView) checkHas(name pinot.TableName, columns []sql.Ident) error {
	if v.schema == nil {
		return nil
	}
	for _, column := range columns {
		if _, found := v.schema.Field(column.Text); !found {
			return invalid("view %s has no column %s", name, column.Text)
		}
	}
	return nil
}
