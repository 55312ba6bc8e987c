package ddl

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/build"
	"decant/internal/delta"
	"decant/internal/pinot"
	"decant/rewrite"
)

// explainUpkeep says how each input's changes would be applied to a view, and what would force a rebuild.
func (x *Executor) explainUpkeep(ctx context.Context, view *catalog.View) ([]rewrite.Step, error) {
	snapshot := x.Catalog.Snapshot()
	names, views := snapshot.Sources(view.Inputs()...)
	tables, err := x.sizedTables(ctx, view, names)
	if err != nil {
		return nil, err
	}
	cluster, err := x.Monitor.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	var plan *build.PatchPlan
	var obstacle error
	if !view.HasStates() && x.Refresher.Follows(view) {
		plan, obstacle = build.PlanPatches(view, build.PatchInputs{Snapshot: snapshot, Tables: tables, Release: cluster.Release, Monitor: x.Monitor})
	}

	for _, read := range views {
		names = append(names, read.Name)
	}
	var steps, rebuilds []rewrite.Step
	for i, name := range names {
		step := rewrite.Step{Kind: "input", Subject: string(name), Detail: x.describeRebuild(view, name)}
		route, followed := plan.Route(name)
		switch {
		case followed:
			var table *freshness.Inventory
			if i < len(tables) {
				table = tables[i]
			}
			step.Detail = describePatch(table, route)
			rebuilds = append(rebuilds, rewrite.Step{Kind: "rebuild", Subject: string(name), Detail: describeLimits(table, route)})
		case plan != nil:
			step.Detail += ", since no equal keys lead from its rows to a column of the view"
		}
		steps = append(steps, step)
	}
	if view.ReadsClock {
		step := rewrite.Step{Kind: "input", Subject: "now()", Detail: "the whole view is rebuilt as time passes"}
		if plan != nil {
			step.Detail = "the rows that a condition's bound has passed over count as changed"
		}
		steps = append(steps, step)
	}
	switch {
	case obstacle != nil:
		rebuilds = append(rebuilds, rewrite.Step{Kind: "rebuild", Subject: string(view.Name), Detail: "it is never patched: " + obstacle.Error()})
	case plan != nil:
		detail := fmt.Sprintf("when a change touches most of it, when an input is altered or reloaded, and while its inputs have fewer than %d rows", build.LeastPatchedRows)
		rebuilds = append(rebuilds, rewrite.Step{Kind: "rebuild", Subject: string(view.Name), Detail: detail})
	}
	return append(steps, rebuilds...), nil
}

// sizedTables describes the tables of a view that stores rows. No watch may have scanned them yet.
func (x *Executor) sizedTables(ctx context.Context, view *catalog.View, names []pinot.TableName) (tables []*freshness.Inventory, err error) {
	if view.HasStates() {
		return nil, nil
	}
	for _, name := range names {
		table := &freshness.Inventory{}
		table.Table, err = x.Client.Table(ctx, name)
		if err == nil {
			table.Rows, err = x.Client.Count(pinot.DespiteUnavailable(ctx), name, nil)
		}
		if err != nil {
			return nil, err
		}
		tables = append(tables, table)
	}
	return tables, nil
}

func (x *Executor) describeRebuild(view *catalog.View, input pinot.TableName) string {
	divides := view.Time != nil && input == view.Base
	if !view.HasStates() {
		others, _ := x.Catalog.Snapshot().Sources(view.WholeInputs...)
		divides = divides && !slices.Contains(others, input)
	}
	if divides {
		return "a change rebuilds the buckets that it touches"
	}
	return "a change rebuilds the whole view"
}

// describePatch takes a nil table for a view.
func describePatch(table *freshness.Inventory, route delta.Route) string {
	var changed string
	switch {
	case table == nil:
		changed = "the rows in which two of its editions differ"
	case table.Table.Upsert():
		changed = "the old and new versions of its changed keys"
	case table.Table.Has(pinot.Realtime) || table.Rows > build.MostRememberedRows:
		changed = "its new rows"
	default:
		changed = "its added and replaced rows"
	}
	var through []string
	for _, name := range route.Through {
		through = append(through, string(name))
	}
	way := ""
	if through != nil {
		way = " through " + strings.Join(through, " and ")
	}
	return fmt.Sprintf("a change is patched in: %s lead%s to values of %s, and only the rows with those are recomputed", changed, way, route.Key)
}

// describeLimits says which of a followed input's changes need a rebuild all the same.
func describeLimits(table *freshness.Inventory, route delta.Route) string {
	var limits string
	switch {
	case table == nil:
		limits = "when one of its editions rewrites very many rows"
	case table.Table.Sets("enableCommitTimeCompaction"):
		limits = "at each commit, which compacts the segment, and when a segment is replaced or removed"
	case table.Table.Upsert() || table.Table.Has(pinot.Realtime) || table.Rows > build.MostRememberedRows:
		limits = "when a segment is replaced, moved, compacted or removed"
	default:
		limits = "when a segment is replaced or removed just after Decant has restarted"
	}
	if route.Padded {
		limits += fmt.Sprintf("; and when a change may touch a row whose %s an outer join makes null", route.Key)
	}
	return limits
}
