package define

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/quirk"
	"decant/internal/refusal"
	"decant/internal/sql"
	"decant/rewrite"
)

// Probes is the Prober that asks Pinot. It reads at most one row of each segment.
type Probes struct {
	Client *pinot.Client
	// Prepare readies the storage of a view that a definition reads, so that Pinot can type its columns.
	Prepare func(context.Context, *catalog.View) error
}

// Rows counts a table's rows.
func (p Probes) Rows(ctx context.Context, table pinot.TableName) (int64, error) {
	rows, err := p.Client.Count(ctx, table, nil)
	if err != nil {
		return 0, refusedByPinot(err)
	}
	return rows, nil
}

// KeyTypes gives the types of expressions as group keys.
func (p Probes) KeyTypes(ctx context.Context, table pinot.TableName, keys []sql.Expr) ([]pinot.DataType, error) {
	rows, err := p.Client.Count(pinot.DespiteUnavailable(ctx), table, nil)
	if err != nil {
		return nil, err
	}
	if rows == 0 {
		return evidentTypes(keys, table)
	}
	// A server that skips all its segments, as half of a hybrid table may, calls every
	// key a STRING, and the broker may believe it unless another server sends rows.
	probe := &sql.Select{From: table.Source(), Where: pinot.FirstRows, GroupBy: keys}
	for i, e := range append(keys[:len(keys):len(keys)], sql.Fn("COUNT", &sql.Star{})) {
		probe.Items = append(probe.Items, merge.Aliased(e, i))
	}
	result, err := p.Client.Query(ctx, pinot.Query{Table: table, Probe: true, SQL: probe.String(), Options: pinot.Options{pinot.OptionTimeout: probeTimeout}})
	if err != nil {
		return nil, refusedByPinot(err)
	}
	if result.Table == nil { // its last segment has just gone
		return evidentTypes(keys, table)
	}
	return result.Table.Schema.Types, nil
}

// evidentTypes serves a table with no rows, for which Pinot gives no true types.
func evidentTypes(keys []sql.Expr, table pinot.TableName) ([]pinot.DataType, error) {
	types := make([]pinot.DataType, len(keys))
	for i, key := range keys {
		types[i] = evidentType(key)
		if types[i] == "" {
			return nil, invalid("table %s has no rows yet, so the type of %v is unknown; load some rows first, or CAST it", table, key)
		}
	}
	return types, nil
}

func evidentType(e sql.Expr) pinot.DataType {
	if cast, ok := e.(*sql.Cast); ok {
		return pinot.DataType(cast.Target())
	}
	call, ok := e.(*sql.Call)
	if !ok {
		return ""
	}
	name := call.Func()
	switch {
	case name == "datetimeconvert" && strings.Contains(call.String(), "SIMPLE_DATE_FORMAT"):
	case name == "datetrunc", name == "datetimeconvert", name == "timeconvert", name == "round", strings.Contains(name, "epoch"):
		return pinot.Long
	case name == "lower", name == "upper", name == "todatetime":
		return pinot.String
	}
	return ""
}

// CheckStates has Pinot run the queries that a build would send. Some mistakes, such as
// a sum of names, show only on a row.
func (p Probes) CheckStates(ctx context.Context, view *catalog.View) error {
	program, err := merge.Compile(view.Core(), view.Mode())
	if err != nil {
		return err
	}
	options := program.Options(pinot.Options{pinot.OptionTimeout: probeTimeout})
	source := program.FromRows(view.Base, view.Filter.Expr, false)
	for _, leg := range program.Legs(source, 1) {
		leg.Select.Where = sql.Apply(sql.And, leg.Select.Where, pinot.FirstRows)
		if leg.Select.GroupBy == nil {
			leg.Select.GroupBy = []sql.Expr{pinot.SegmentName} // some sketches of no rows are an error
		}
		if _, err := p.Client.Query(ctx, pinot.Query{Table: view.Base, Probe: true, SQL: leg.Select.String(), Options: options}); err != nil {
			return refusedByPinot(err)
		}
	}
	if view.Having.Expr == nil && !slices.ContainsFunc(program.Measures, (*aggregate.Measure).MayRefuseRows) {
		return nil
	}
	return p.checkOutputs(ctx, view, options)
}

// checkOutputs has Pinot finish a few groups and apply the view's HAVING, as a build does when it is in doubt.
func (p Probes) checkOutputs(ctx context.Context, view *catalog.View, options pinot.Options) error {
	core := view.Core()
	probe := &sql.Select{Items: core.Outputs, From: view.Base.Source(), Where: pinot.FirstRows, GroupBy: core.Keys, Having: core.Having}
	if _, err := p.Client.Query(ctx, pinot.Query{Table: view.Base, Probe: true, SQL: probe.String(), Options: options}); err != nil {
		return refusedByPinot(err)
	}
	return nil
}

// Outputs has Pinot check a view's query and type its outputs.
func (p Probes) Outputs(ctx context.Context, view *catalog.View, target Target) (pinot.DataSchema, error) {
	var schema pinot.DataSchema
	definition, err := rewrite.Define(view, target.Views, target.Settings.Release)
	if err != nil {
		return schema, invalid("%v", err)
	}
	queries, err := definition.Probes(pinot.Options{pinot.OptionTimeout: probeTimeout})
	if err != nil {
		return schema, invalid("%v", err)
	}
	if err := p.prepareInputs(ctx, view, target.Views); err != nil {
		return schema, err
	}
	for _, query := range queries {
		result, err := p.Client.Query(pinot.DespiteUnavailable(ctx), query)
		if err != nil {
			return schema, refusedQuery(err, view, target)
		}
		if result.Table == nil || !view.MultiStage && result.ServersQueried == 0 {
			schema = pinot.DataSchema{}
			continue
		}
		if err := definition.CheckTables(result); err != nil {
			return schema, invalid("%v", err)
		}
		schema = result.Table.Schema
	}
	if len(schema.Names) == 0 {
		return schema, errNoRows
	}
	return schema, nil
}

func (p Probes) prepareInputs(ctx context.Context, view *catalog.View, snapshot *catalog.Snapshot) error {
	names, views := snapshot.Sources(view.Inputs()...)
	for _, read := range views {
		if err := p.Prepare(ctx, read.View); err != nil {
			return err
		}
		names = append(names, read.Name)
	}
	for _, name := range names {
		if view.MultiStage && name.Database() != view.Name.Database() {
			return invalid("the multi-stage engine reads one database; create the view in %s, where %s is", cmp.Or(name.Database(), pinot.DefaultDatabase), name)
		}
	}
	return nil
}

// refusedQuery restates Pinot's error with views' names in the place of their tables'.
func refusedQuery(cause error, view *catalog.View, target Target) error {
	err := refusedByPinot(cause)
	message := err.Error()
	for _, read := range target.Views.Upstream(view) {
		if !read.Plain {
			message = strings.ReplaceAll(message, read.Storage.Table.Bare(), read.Name.Bare())
		}
	}
	release := target.Settings.Release
	if view.MultiStage && release.Has(quirk.RunsOnlySimpleJoins) {
		return invalid("%s; Pinot %v runs only simple joins and subqueries, on names that end in _OFFLINE", message, release)
	}
	if message == err.Error() {
		return err
	}
	return refusal.KindOf(err).Errorf("%s", message)
}

// probeTimeout is longer than a dashboard's, since every segment is visited.
const probeTimeout = "60000"

var (
	errCannotRun = invalid("this Pinot cannot run the view's query")
	errNoRows    = invalid("the table has no rows yet, so the types of the view's columns are unknown; load some rows first")
)

// refusedByPinot tells a mistake in the definition from a cluster that is busy or unwell.
func refusedByPinot(err error) error {
	if pinot.BlamesQuery(err) || pinot.HasStatus(err, http.StatusInternalServerError) {
		return fmt.Errorf("%w; correct it, and try it as a query first: %w", errCannotRun, err)
	}
	return refusal.Unavailable.Errorf("cannot try the view's query now; send the statement again: %v", err)
}
