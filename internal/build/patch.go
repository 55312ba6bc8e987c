package build

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"decant/catalog"
	"decant/internal/delta"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/storage"
	"decant/internal/timerange"
	"decant/rewrite"
)

// A patch replaces the rows of a view that its inputs' changes may have touched. Package delta finds
// their scope and writes the query for them, and Pinot runs it. Only the rows that turn out to differ
// are removed and written.

// narrowing reads an input whole below a size at which that takes about as long as a lookup.
var narrowing = delta.Limits{LeastRows: LeastPatchedRows, MostValues: 2 * valuesPerCompute}

// Patch gives the buckets to publish, so that a view's edition reflects its inputs up to a track's cursor.
// The view has no buckets for the ranges unbuilt, and is given some. The error may be ErrRebuild.
func (b *Builder) Patch(ctx context.Context, track *Track, unbuilt []timerange.Range) ([]*catalog.Bucket, error) {
	var buckets []*catalog.Bucket
	err := b.On(track).attempt(ctx, track.status, nil, &catalog.Bucket{}, nil, func(ctx context.Context, a *attempt) error {
		p := &patcher{
			builder: b, attempt: a, track: track, changes: newChanges(track, a.source), asOf: asOf{track, a.source},
			seen: newWitness(track, a.source, track.status.Tables()...), revision: newRevision(a, track.settings),
		}
		for _, r := range unbuilt {
			p.revision.bucket(r)
		}
		var err error
		buckets, err = p.run(ctx)
		return err
	})
	if _, isNull := errors.AsType[storage.NullError](err); isNull {
		return nil, needsRebuild("%v", err) // which records the finding
	}
	return buckets, err
}

// patcher is one try at a patch.
type patcher struct {
	builder  *Builder
	attempt  *attempt
	track    *Track
	changes  *changes
	asOf     asOf
	seen     *witness
	revision *revision
}

func (p *patcher) run(ctx context.Context) ([]*catalog.Bucket, error) {
	status := p.track.status
	reloadable, err := p.awaitLoaded(ctx)
	if err != nil {
		return nil, err
	}
	if err := p.checkServed(ctx, false); err != nil {
		return nil, err
	}
	changed, err := p.changes.find(ctx, p.builder.memory)
	if err != nil {
		return nil, err
	}
	if len(changed) > 0 {
		if err := p.follow(ctx, changed); err != nil {
			return nil, err
		}
	}
	if err := p.checkServed(ctx, false); err != nil {
		return nil, err
	}
	if err := p.seen.checkContinued(ctx, p.attempt.monitor, status.Tables()...); err != nil {
		return nil, err
	}
	buckets, err := p.revision.finish(ctx, reloadable)
	if err != nil {
		return nil, err
	}
	for _, in := range p.track.plan.inputs {
		if diff := p.changes.diffs[&in.Input]; diff != nil && in.table != nil {
			p.builder.memory.keep(p.track, in, diff.after)
		}
	}
	return buckets, nil
}

func (p *patcher) awaitLoaded(ctx context.Context) (reloadable bool, err error) {
	for _, table := range p.track.status.Tables() {
		found, err := p.builder.loads.awaitSegments(ctx, p.track.status, table, table.Sealed)
		if err != nil {
			return false, err
		}
		if err := p.builder.loads.awaitLookups(ctx, table); err != nil {
			return false, err
		}
		reloadable = reloadable || found
	}
	return reloadable, nil
}

// checkServed fails unless one engine reads all that the cursor covers.
func (p *patcher) checkServed(ctx context.Context, multiStage bool) error {
	var broker pinot.Counter = p.attempt.source.broker
	if multiStage {
		broker = p.attempt.source.broker.MultiStage()
	}
	for _, view := range p.track.status.Inputs.Views {
		if err := checkPartsServed(ctx, broker, view.View, view.Parts()); err != nil {
			return err
		}
	}
	return p.seen.look(ctx, multiStage)
}

// checkPartsServed counts the marker rows of some parts.
func checkPartsServed(ctx context.Context, broker pinot.Counter, view *catalog.View, parts []catalog.Part) error {
	if len(parts) == 0 {
		return nil
	}
	isMarker := sql.Apply(sql.Eq, sql.Col(catalog.MarkerColumn), sql.Int(int64(catalog.MarkerRow)))
	served, err := broker.Count(ctx, view.Storage.Table, sql.Apply(sql.And, catalog.InParts(parts...), isMarker))
	if err != nil || served != int64(len(parts)) {
		return pinot.Unsettled("the broker serves %d of the %d parts of view %s (%v)", served, len(parts), view.Name, err)
	}
	return nil
}

// follow replaces the rows that the changes of some inputs may have touched.
func (p *patcher) follow(ctx context.Context, changed []*delta.Input) error {
	status := p.track.status
	scope, err := p.track.plan.Scope(ctx, p.changes, changed)
	if err != nil || scope.Empty() {
		return err
	}
	// One batch never costs much more than a rebuild. Several do, once they hold most of what that would.
	batches := scope.Batches(valuesPerCompute)
	if len(batches) > 1 && int64(len(scope[0].Values)) > p.rebuiltRows(changed)/2 {
		return needsRebuild("it touches most of the view")
	}
	if status.MultiStage {
		if err := p.checkServed(ctx, true); err != nil {
			return err
		}
	}
	for _, batch := range batches {
		old, err := p.revision.rowsIn(ctx, batch)
		if err != nil {
			return err
		}
		fresh, err := p.compute(ctx, batch)
		if err != nil {
			return err
		}
		if err := p.revision.replace(ctx, old, fresh); err != nil {
			return err
		}
	}
	return nil
}

// rebuiltRows is about how many rows a rebuild would compute for the changes of some inputs.
func (p *patcher) rebuiltRows(changed []*delta.Input) int64 {
	status := p.track.status
	rows := status.Edition().Rows()
	onlyBase := len(changed) == 1 && changed[0].Name == status.Base && !slices.Contains(status.WholeInputs, status.Base)
	if onlyBase && !status.Inputs.Stream() { // so a rebuild takes only the buckets that it touches
		return rows / int64(max(len(status.Buckets), 1))
	}
	return rows
}

// compute has Pinot give the view's rows in a scope.
func (p *patcher) compute(ctx context.Context, scope delta.Scope) ([]viewRow, error) {
	narrowed, err := p.track.plan.Narrow(ctx, p.changes, scope, narrowing)
	if err != nil {
		return nil, err
	}
	pinned, err := p.asOf.pin(ctx, narrowed.Reads)
	if err != nil {
		return nil, err
	}
	result, err := p.ask(ctx, narrowed.Query(p.track.status.MultiStage), pinned)
	if err != nil {
		return nil, err
	}
	if err := p.checkServed(ctx, p.track.status.MultiStage); err != nil {
		return nil, err
	}
	if err := pinned.checkInPlace(ctx, p.attempt); err != nil {
		return nil, err
	}
	return p.rowsOf(result, scope)
}

// ask runs a narrowed query as a build would run the view's own. If the view has buckets of time, it adds each row's time.
func (p *patcher) ask(ctx context.Context, query *sql.Select, pinned *pins) (*pinot.Result, error) {
	status := p.track.status
	view := *status.View
	if view.Time != nil {
		query.Items = append(slices.Clip(query.Items), sql.SelectItem{Expr: timeOfRow(&view, query), Alias: sql.Quote(catalog.TimeColumn)})
		view.Columns = append(slices.Clip(view.Columns), catalog.Column{Name: catalog.TimeColumn})
	}
	view.Query = query.String()
	view.WholeInputs = status.View.Inputs()
	view.Time = nil
	definition, err := rewrite.Define(&view, status.Inputs.Snapshot, p.track.settings.Release)
	if err != nil {
		return nil, err
	}
	limit := p.revision.limit
	definition, options := pinned.apply(definition, p.attempt.source.options)
	queries, err := definition.Queries(nil, nil, limit+1, options)
	if err != nil {
		return nil, err
	}
	var result *pinot.Result
	for _, query := range queries {
		result, err = p.attempt.source.broker.Query(ctx, query)
		p.attempt.source.noteRead()
		if errors.Is(err, pinot.ErrGroupsLost) || err == nil && result.Len() > limit {
			return nil, needsRebuild("it touches more than %d rows", limit)
		}
		if err != nil {
			return nil, definition.Advise(err)
		}
	}
	return result, definition.CheckTables(result)
}

// timeOfRow reads the time column that divides a view. All the rows of a group are in one bucket, so any of them will do.
func timeOfRow(view *catalog.View, query *sql.Select) sql.Expr {
	column := sql.Col(view.Time.Column.Name)
	if view.MultiStage {
		column.Qualifier = []sql.Ident{sql.Quote(view.BaseAlias)}
	}
	var time sql.Expr = &sql.Cast{Value: column, Type: "BIGINT"}
	if query.GroupBy != nil {
		time = sql.Fn("MIN", time)
	}
	return time
}

// rowsOf gives those of a result's rows that are in a scope, as they would be stored.
func (p *patcher) rowsOf(result *pinot.Result, scope delta.Scope) ([]viewRow, error) {
	if result.Len() == 0 {
		return nil, nil
	}
	view := p.track.status.View
	schema := result.Table.Schema
	positions := make([]int, len(view.Columns))
	for i, column := range view.Columns {
		positions[i] = slices.Index(schema.Names, column.Name)
		if positions[i] < 0 {
			return nil, needsRebuild("the query no longer gives the column %s", column.Name)
		}
	}
	var rows []viewRow
	for i := range result.Len() {
		cells, err := result.Row(i, p.track.settings.Zone)
		if err != nil {
			return nil, err
		}
		row, err := p.revision.asStored(cells, schema.Types, positions)
		if err != nil {
			return nil, needsRebuild("%v", err) // which reports it
		}
		if !p.revision.inScope(row, scope) {
			continue
		}
		row.bucket, err = bucketOf(view, schema, cells)
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func bucketOf(view *catalog.View, schema pinot.DataSchema, cells []pinot.Value) (timerange.Range, error) {
	if view.Time == nil {
		return timerange.Always, nil
	}
	value := cells[slices.Index(schema.Names, catalog.TimeColumn)]
	time, known := view.Time.Column.Instant(strconv.FormatInt(value.Int(), 10))
	all := storableBuckets(view.Bucket)
	if value.IsNull() || !known || time < all.Start || time >= all.End {
		return all, needsRebuild("no bucket holds the time %v", value)
	}
	return view.Bucket.Step(time), nil
}
