package apply

import (
	"context"
	"slices"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/sql"
)

// surplus is what exists, and no statement defines. It leaves out what the caller may not
// see, what lies in other databases, and automatic views with their indexes and sinks.
type surplus struct {
	views   []*catalog.Entry // each before those that it reads
	indexes []ownedIndex     // of the views that stay
	sinks   []catalog.Sink
}

func (g *planning) findSurplus(ctx context.Context) error {
	inScope := slices.DeleteFunc(slices.Concat(g.snapshot.InOrder(), g.snapshot.Tables), func(view *catalog.Entry) bool {
		defined := g.wanted.byKey[keyOf(view.Name)] != nil
		return !g.wanted.databases[view.Name.Database()] || view.Automatic() && !defined
	})
	visible, err := g.caller.Visible(ctx, inScope)
	if err != nil {
		return err
	}
	var found surplus
	var objects []string
	for _, view := range slices.Backward(visible) {
		for _, sink := range view.Sinks {
			if g.wanted.places[sinkIdentity(sink.Name)] == "" {
				found.sinks = append(found.sinks, sink)
				objects = append(objects, dropSink(sink).Object)
			}
		}
		if !view.StandsForTable && g.wanted.byKey[keyOf(view.Name)] == nil {
			found.views = append(found.views, view)
			objects = append(objects, viewObject(view.Plain, view.Name.AsWritten()))
			continue
		}
		for _, index := range view.Indexes {
			if g.wanted.places[indexIdentity(view.Name, index.Name)] == "" {
				found.indexes = append(found.indexes, ownedIndex{index, view})
				objects = append(objects, "index "+index.Name)
			}
		}
	}
	if !g.Prune {
		g.plan.Undefined = objects
		return nil
	}
	g.surplus = found
	return g.checkSurplusUnused()
}

func (g *planning) isSurplus(name pinot.TableName) bool {
	return slices.Contains(g.surplus.views, g.snapshot.Object(name))
}

// checkSurplusUnused refuses to prune a view that something which stays would still need.
func (g *planning) checkSurplusUnused() error {
	needs := func(step Step, names ...pinot.TableName) error {
		i := slices.IndexFunc(names, g.isSurplus)
		if i < 0 {
			return nil
		}
		return step.blame(invalid("it needs view %s, which no statement defines and --prune would drop; define that too", names[i]))
	}
	for _, view := range g.wanted.views {
		if err := needs(view.step(Create, ""), view.reads...); err != nil {
			return err
		}
	}
	for _, index := range g.wanted.indexes {
		if err := needs(index.step(Create, ""), index.name); err != nil {
			return err
		}
	}
	for _, sink := range g.wanted.sinks {
		if err := needs(sink.step(Create, ""), sink.name); err != nil {
			return err
		}
	}
	for _, view := range g.snapshot.InOrder() {
		i := slices.IndexFunc(view.Inputs(), g.isSurplus)
		if i >= 0 && !g.isSurplus(view.Name) && g.wanted.byKey[keyOf(view.Name)] == nil {
			return refusal.Conflict.Errorf("--prune would drop view %s, but a view that it leaves alone reads that; define it too", view.Inputs()[i])
		}
	}
	return nil
}

// onlyOutgoingRead reports whether no view reads a view but those that are pruned, and some of its readers or sinks go.
func (g *planning) onlyOutgoingRead(view *catalog.Entry) bool {
	readers := g.snapshot.Readers(view)
	stays := func(reader *catalog.Entry) bool { return !g.isSurplus(reader.Name) }
	goes := func(sink catalog.Sink) bool { return g.isOutgoing(sink, view.Name) }
	return !slices.ContainsFunc(readers, stays) && (len(readers) > 0 || slices.ContainsFunc(view.Sinks, goes))
}

// dropOutgoingReaders drops the outgoing sinks of a view, and the pruned views above it that nothing else reads yet.
func (g *planning) dropOutgoingReaders(ctx context.Context, view *catalog.Entry) error {
	for _, reader := range g.snapshot.Readers(view) {
		stays := func(above *catalog.Entry) bool { return !g.isSurplus(above.Name) }
		if stays(reader) || slices.ContainsFunc(g.snapshot.Readers(reader), stays) {
			continue
		}
		if err := g.dropView(ctx, reader); err != nil {
			return err
		}
	}
	return g.dropOutgoingSinks(ctx, view)
}

func (g *planning) dropOutgoingSinks(ctx context.Context, view *catalog.Entry) error {
	for _, sink := range view.Sinks {
		if !g.isOutgoing(sink, view.Name) {
			continue
		}
		if err := g.addTried(ctx, dropSink(sink)); err != nil {
			return err
		}
	}
	return nil
}

func (g *planning) dropSurplusViews(ctx context.Context) error {
	for _, view := range g.surplus.views {
		if err := g.dropView(ctx, view); err != nil {
			return err
		}
	}
	return nil
}

// dropView checks the caller's right and the view's history itself, since a dry run would find its readers still there.
func (g *planning) dropView(ctx context.Context, view *catalog.Entry) error {
	drop := &sql.DropView{Plain: view.Plain, Name: view.Name.AsWritten(), DiscardHistory: g.mayDiscardHistory(view.Name)}
	step := Step{Action: Drop, Object: viewObject(view.Plain, drop.Name), SQL: drop.String()}
	if err := g.caller.MayChange(ctx, pinot.MayDelete, view.Name); err != nil {
		return step.blame(err)
	}
	if history := g.Statements.Refresher.History(ctx, view); len(history) > 0 {
		if !drop.DiscardHistory {
			return step.blame(refusal.Conflict.Errorf("it has history, which cannot be built again from table %s (buckets: %d); "+
				"define the view to keep that, or add --discard-history %s to lose it", view.Base, len(history), view.Name))
		}
		step.Detail = "its history is lost"
	}
	if err := g.dropOutgoingSinks(ctx, view); err != nil {
		return err
	}
	g.add(step)
	return nil
}
