package build

import (
	"errors"
	"fmt"
	"slices"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/delta"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/sql"
)

// LeastPatchedRows is how many rows a view's inputs must have together for it to be patched. Below
// that, the whole query costs less than the lookups of a patch, and all its rows are of one moment.
const LeastPatchedRows = 10_000

// MostRememberedRows is the size up to which an OFFLINE table's rows are remembered, so that a patch can follow a replaced segment.
const MostRememberedRows = 100_000

// PatchPlan is how a view that stores rows is patched.
type PatchPlan struct {
	*delta.Plan
	view       *catalog.View // with the clock's bounds written in, if they are known
	inputs     []*input
	clockTests []sql.ClockTest
}

// input is a table or a materialized view that the view's query reads.
type input struct {
	delta.Input
	table *freshness.Inventory // one of these two is set
	view  *catalog.Entry
}

// PatchInputs is what a PatchPlan is made for.
type PatchInputs struct {
	Snapshot *catalog.Snapshot
	// Tables are those that the view's query reads itself. Counts has the records of their consuming segments, and may be nil.
	Tables  []*freshness.Inventory
	Counts  map[pinot.TableName]freshness.Counts
	Release pinot.Release
	// Monitor knows the tables under the views that are read.
	Monitor *freshness.Monitor

	bounds []clockBound
}

// PlanPatches finds how a view can be patched, or gives the reason why every change rebuilds it. It does no I/O.
func PlanPatches(view *catalog.View, from PatchInputs) (*PatchPlan, error) {
	snapshot := from.Snapshot
	definition, err := sql.ParseDefinition(view.Query)
	if err != nil {
		return nil, err
	}
	query := definition.Query
	if query.OrderBy == nil { // the view holds all of the rows
		query.Limit = nil
		query.Offset = 0
	}
	p := &PatchPlan{view: view, clockTests: sql.ClockTests(query)}
	if bounds := from.bounds; bounds != nil {
		query = sql.WithBounds(query, func(sql.ClockTest) sql.Expr {
			next := bounds[0]
			bounds = bounds[1:]
			return next.literal()
		})
		p.view = new(*view)
		p.view.Query = query.String()
	}
	for _, table := range from.Tables {
		p.inputs = append(p.inputs, tableInput(table, from.Counts[table.Table.Name]))
	}
	_, views := snapshot.Sources(view.Inputs()...)
	for _, read := range views {
		p.inputs = append(p.inputs, viewInput(read))
	}
	if err := p.checkPatchable(query, from); err != nil {
		return nil, err
	}
	var columns []pinot.Field
	for _, column := range view.Columns {
		if column.Default.Expr == nil {
			columns = append(columns, pinot.Field{Name: column.Name, Type: column.Type})
		}
	}
	p.Plan, err = delta.NewPlan(query, columns, func(name sql.TableName) (*delta.Input, *sql.Select) { return p.resolve(snapshot, name) })
	if err == nil {
		err = p.checkClockTests()
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

func tableInput(table *freshness.Inventory, counts freshness.Counts) *input {
	schema := &table.Table.Schema
	in := &input{Input: delta.Input{Name: table.Table.Name, Columns: schema.Fields(), Rows: table.Rows}, table: table}
	if len(schema.PrimaryKey) == 1 {
		in.PrimaryKey = schema.PrimaryKey[0]
	}
	for _, name := range table.Consuming {
		in.Rows += counts[name]
	}
	return in
}

func viewInput(view *catalog.Entry) *input {
	in := &input{Input: delta.Input{Name: view.Name, Rows: view.Edition().Rows()}, view: view}
	for _, column := range view.Columns {
		field, _ := view.Storage.Schema.Field(column.Name)
		in.Columns = append(in.Columns, field)
	}
	if shown := view.AsShown(); len(shown.Keys) == 1 && !shown.Projection {
		in.PrimaryKey = shown.Keys[0].Column
	}
	return in
}

func (p *PatchPlan) checkPatchable(query *sql.Select, from PatchInputs) error {
	view := p.view
	release := from.Release
	switch {
	case !release.Has(quirk.SupportsPatches):
		return fmt.Errorf("Pinot %v cannot be asked for just the rows that changed; Pinot 1.5 can", release) //nolint:staticcheck // a name
	case view.Policy.Retention > 0:
		return errors.New("the view has a retention of its own")
	case query.Limited():
		return errors.New("LIMIT picks among all the rows")
	case view.Time != nil && (query.Distinct || view.Time.Column.Pattern != "" || view.Time.Column.Unit < pinot.Millis/1000):
		return fmt.Errorf("a patch cannot tell which bucket a row is in; the property '%s' = 'false' makes one bucket", catalog.SplitProperty)
	}
	moves := view.ReadsClock
	for _, in := range p.inputs {
		if in.view != nil {
			base := from.Monitor.Status(in.view).Inventory.Table
			moves = moves || !in.view.HasStates() || base != nil && base.Has(pinot.Realtime)
			continue
		}
		table := in.table.Table
		moves = moves || table.Has(pinot.Realtime)
		switch {
		case table.Hybrid():
			return fmt.Errorf("the time boundary of %s moves rows from one half to the other", table.Name)
		case table.Sets("aggregateMetrics") || table.Sets("aggregationConfigs"):
			return fmt.Errorf("ingestion changes the rows of %s in place", table.Name)
		}
	}
	if !moves && query.GroupBy != nil && !view.Policy.RewriteDisabled {
		return errors.New("no input streams, and queries may be rewritten to the view's groups, which needs whole buckets")
	}
	return nil
}

func (p *PatchPlan) resolve(snapshot *catalog.Snapshot, written sql.TableName) (*delta.Input, *sql.Select) {
	name, err := pinot.ResolveName(written, p.view.Name.Database())
	if err != nil {
		return nil, nil
	}
	if view := snapshot.Object(name); view != nil && view.Plain {
		return nil, queryOfPlain(view.View)
	}
	name, _ = name.SplitType()
	if in := p.named(name); in != nil {
		return &in.Input, nil
	}
	return nil, nil
}

// named finds an input by its name in any letter case, unless two have that.
func (p *PatchPlan) named(name pinot.TableName) *input {
	alike := slices.DeleteFunc(slices.Clone(p.inputs), func(in *input) bool { return in.Name.Fold() != name.Fold() })
	if len(alike) != 1 {
		return nil
	}
	return alike[0]
}

// queryOfPlain gives a plain view's query, with the names of its column list.
func queryOfPlain(view *catalog.View) *sql.Select {
	definition, err := sql.ParseDefinition(view.Query)
	if err != nil || len(view.Columns) == 0 {
		return definition.Query
	}
	renamed := &sql.Source{Query: definition.Query, Alias: sql.Quote(view.Name.Bare())}
	for _, column := range view.Columns {
		renamed.Columns = append(renamed.Columns, sql.Quote(column.Name))
	}
	return &sql.Select{Items: []sql.SelectItem{{Expr: &sql.Star{}}}, From: renamed}
}

// rows counts those of all the inputs.
func (p *PatchPlan) rows() (rows int64) {
	for _, in := range p.inputs {
		rows += in.Rows
	}
	return rows
}

// Route describes how the changes of an input reach the view's rows, if they can be followed. A nil plan follows none.
func (p *PatchPlan) Route(name pinot.TableName) (delta.Route, bool) {
	if p == nil || p.named(name) == nil {
		return delta.Route{}, false
	}
	return p.RouteOf(&p.named(name).Input)
}
