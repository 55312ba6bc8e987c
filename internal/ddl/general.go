package ddl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/quirk"
	"decant/internal/sql"
	"decant/rewrite"
)

// unmergeable says why a definition is not one aggregation whose states can be merged.
// It may still be a general one.
type unmergeable struct{ error }

// generalCompiler compiles a definition that Pinot runs as it was written.
type generalCompiler struct {
	*compiler
	*Executor
	snapshot *catalog.Snapshot
	inputs   []input
	query    *sql.Select
	traits   *sql.Traits // of query
}

func (x *Executor) compileGeneral(ctx context.Context, s *sql.CreateView, name pinot.TableName, inputs []input) (*catalog.View, []string, error) {
	snapshot := x.Catalog.Snapshot()
	draft := &catalog.View{Name: name, WholeInputs: inputNames(inputs)}
	if err := snapshot.CheckCycle(draft); err != nil {
		return nil, nil, invalid("%v", err)
	}
	target, err := x.target(ctx, name, snapshot.BaseTables(&catalog.Entry{View: draft})...)
	if err != nil {
		return nil, nil, err
	}
	definition, err := sql.ParseDefinition(s.QueryText)
	if err != nil {
		return nil, nil, invalid("%v", err)
	}
	g := &generalCompiler{
		compiler: newCompiler(s, target), Executor: x, snapshot: snapshot, inputs: inputs,
		query: definition.Query, traits: sql.TraitsOf(definition.Query),
	}
	g.view.WholeInputs, g.view.Plain, g.program = draft.WholeInputs, s.Plain, &merge.Program{}
	if s.Plain {
		err := g.compilePlain(ctx)
		return g.view, g.warnings, err
	}
	g.view.NullHandling = g.view.NullHandling || snapshot.ReadsNulls(draft)
	for _, step := range []func() error{
		g.readProperties, g.checkSchedule, func() error { return g.findColumns(ctx) }, g.findRowKeys,
		func() error { return g.split(ctx) }, g.applyColumnList, g.readAssertions, g.layOut,
	} {
		if err := step(); err != nil {
			return nil, nil, err
		}
	}
	g.warnOfStreams()
	return g.view, g.warnings, nil
}

// warnOfStreams names the inputs that will trail their table, however often they are refreshed.
func (g *generalCompiler) warnOfStreams() {
	_, views := g.snapshot.Sources(g.view.Inputs()...)
	for _, read := range views {
		if table := g.Monitor.Table(read.Base); read.HasStates() && table != nil && table.Inventory != nil && len(table.Inventory.Consuming) > 0 {
			g.warnings = append(g.warnings, fmt.Sprintf("view %s holds only the sealed segments of its table, so this view will lack the rows that are still consuming", read.Name))
		}
	}
}

func (g *generalCompiler) compilePlain(ctx context.Context) error {
	g.view.Storage, g.view.MultiStage = catalog.Storage{}, true
	if g.query.Limited() && g.query.OrderBy == nil {
		g.warnings = append(g.warnings, "LIMIT with no ORDER BY keeps any of the rows; if a JDBC client added it, replace the view, and end the statement with a semicolon")
	}
	schema, err := g.probe(ctx)
	if err != nil {
		return err
	}
	if listed := len(g.statement.Columns); listed > 0 && listed != len(schema.Names) {
		return invalid("the column list has %d names for the query's %d outputs; list all the columns or none", listed, len(schema.Names))
	}
	for _, def := range g.statement.Columns {
		if g.column(def.Name.Text) != nil {
			return invalid("duplicate column name %s in the column list; keep one", def.Name.Text)
		}
		g.view.Columns = append(g.view.Columns, catalog.Column{Name: def.Name.Text, Expr: catalog.Expr{Expr: sql.Col(def.Name.Text)}})
	}
	for i, name := range schema.Names {
		if g.view.Columns != nil {
			name = g.view.Columns[i].Name
		}
		g.view.Outputs = append(g.view.Outputs, catalog.Column{Name: name, Type: schema.Types[i], Expr: catalog.Expr{Expr: sql.Col(name)}})
	}
	return nil
}

// fitsSingleStage reports whether the query has a form that the single-stage engine
// answers exactly. That engine trims groups before it sorts them for a LIMIT.
func (g *generalCompiler) fitsSingleStage() bool {
	query, read := g.statement.Query, g.snapshot.Object(g.inputs[0].name)
	return !g.statement.NotBasic && query.With == nil && query.From.Query == nil && (read == nil || !read.Plain) && !g.limitPicksRows()
}

// limitPicksRows reports whether the query keeps its first rows in some order.
func (g *generalCompiler) limitPicksRows() bool { return g.query.Limited() && g.query.OrderBy != nil }

func (g *generalCompiler) findColumns(ctx context.Context) error {
	if g.query.Limited() && g.query.OrderBy == nil {
		if g.query.Offset > 0 {
			return invalid("OFFSET with no ORDER BY skips any rows; leave it out")
		}
		g.warnings = append(g.warnings, "LIMIT with no ORDER BY has no effect: a view holds all of its query's rows")
	}
	g.view.MultiStage = !g.fitsSingleStage()
	schema, err := g.probe(ctx)
	if StatusOf(err) == http.StatusBadRequest && !g.view.MultiStage && !errors.Is(err, errNoRows) && !g.Settings.Release.Has(quirk.RunsOnlySimpleJoins) {
		g.view.MultiStage = true
		if retried, failure := g.probe(ctx); failure == nil {
			schema, err = retried, nil
		}
	}
	if err != nil {
		return err
	}
	g.view.Nulls = g.view.MultiStage && !g.Settings.Release.Has(quirk.RunsOnlySimpleJoins)
	for i, name := range schema.Names {
		if call, ok := g.query.Resolve(sql.Col(name)).(*sql.Call); ok && call.Func() == "sum" && !g.view.MultiStage {
			schema.Types[i] = pinot.Double // though a reply with no rows may say LONG
		}
		if err := g.addColumn(name, schema.Types[i]); err != nil {
			return err
		}
	}
	return nil
}

func (g *generalCompiler) addColumn(name string, t pinot.DataType) error {
	if strings.ContainsAny(name, "$(") {
		return invalid("output %d needs an alias, to be a column of the view; write AS name after it", len(g.view.Columns)+1)
	}
	if err := g.checkColumnName(name); err != nil {
		return err
	}
	if t == pinot.Bytes && g.Settings.Release.Has(quirk.DropsEmptyBytesGroups) && g.traits.Groups {
		return invalid("column %s is of type BYTES, and Pinot %v drops some such groups with no sign; use Pinot 1.2 or later", name, g.Settings.Release)
	}
	if !slices.Contains(keyTypes, t) {
		return invalid("column %s is of type %s, which a view cannot store; CAST it to a single value such as a STRING", name, t)
	}
	g.view.Columns = append(g.view.Columns, catalog.Column{Name: name, Type: t, Role: sql.Dimension, Expr: catalog.Expr{Expr: sql.Col(name)}})
	return nil
}

var errNoRows = invalid("the table has no rows yet, so the types of the view's columns are unknown; load some rows first")

// probe has Pinot check the query and type its outputs.
func (g *generalCompiler) probe(ctx context.Context) (schema pinot.DataSchema, err error) {
	definition, err := rewrite.Define(g.view, g.snapshot, g.Settings.Release)
	if err != nil {
		return schema, invalid("%v", err)
	}
	queries, err := definition.Probes(pinot.Options{pinot.OptionTimeout: probeTimeout})
	if err != nil {
		return schema, invalid("%v", err)
	}
	if err := g.prepareInputs(ctx); err != nil {
		return schema, err
	}
	for _, query := range queries {
		result, err := g.Client.Query(ctx, query)
		switch {
		case err != nil:
			return schema, g.refused(err)
		case result.Table == nil || !g.view.MultiStage && result.ServersQueried == 0:
			schema = pinot.DataSchema{}
		case definition.CheckTables(result) != nil:
			return schema, invalid("%v", definition.CheckTables(result))
		default:
			schema = result.Table.Schema
		}
	}
	if len(schema.Names) == 0 {
		return schema, errNoRows
	}
	return schema, nil
}

func (g *generalCompiler) prepareInputs(ctx context.Context) error {
	tables, views := g.snapshot.Sources(g.view.Inputs()...)
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for _, view := range views {
		if err := (&prober{client: g.Client, table: view.Storage.Table}).awaitRoute(ctx); err != nil {
			return err
		}
		if err := g.Refresher.Storage.Seed(ctx, view.View); err != nil {
			return refuse(http.StatusServiceUnavailable, "%v", err)
		}
		tables = append(tables, view.Name)
	}
	if i := slices.IndexFunc(tables, func(t pinot.TableName) bool { return t.Database() != g.Name.Database() }); i >= 0 && g.view.MultiStage {
		return invalid("the multi-stage engine reads one database; create the view in %s, where %s is", cmp.Or(tables[i].Database(), pinot.DefaultDatabase), tables[i])
	}
	return nil
}

// refused restates Pinot's error with views' names in the place of their tables'.
func (g *generalCompiler) refused(cause error) error {
	err := refusedByPinot(cause)
	message := err.Error()
	for _, view := range g.snapshot.Upstream(g.view) {
		if !view.Plain {
			message = strings.ReplaceAll(message, view.Storage.Table.Bare(), view.Name.Bare())
		}
	}
	if release := g.Settings.Release; g.view.MultiStage && release.Has(quirk.RunsOnlySimpleJoins) {
		return invalid("%s; Pinot %v runs only simple joins and subqueries, on names that end in _OFFLINE", message, release)
	}
	return refuse(StatusOf(err), "%s", message)
}

// shown finds the column that shows an expression of the outermost SELECT, or gives -1.
func (g *generalCompiler) shown(e sql.Expr) int {
	if len(g.query.Items) != len(g.view.Columns) {
		return -1
	}
	text := g.query.Resolve(e).String()
	return slices.IndexFunc(g.query.Items, func(item sql.SelectItem) bool { return item.Expr.String() == text })
}

// findRowKeys takes the columns that identify a row: what is grouped by, if all of
// that is shown, or else all of them.
func (g *generalCompiler) findRowKeys() error {
	var keys []int
	for _, key := range g.query.GroupBy {
		keys = append(keys, g.shown(key))
	}
	grouped := keys != nil && !slices.Contains(keys, -1)
	g.view.Projection = !grouped && !g.query.Distinct
	for i := range g.view.Columns {
		switch column := &g.view.Columns[i]; {
		case !grouped || slices.Contains(keys, i):
			g.view.Keys = append(g.view.Keys, catalog.Key{Expr: column.Expr, Column: column.Name, Type: column.Type})
		case canBeMetric(column.Type):
			column.Role = sql.Metric
		}
	}
	return nil
}
