package rewrite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"decant/catalog"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// Definition writes the queries that ask Pinot for the rows of a view that stores rows.
type Definition struct {
	view     *catalog.View
	snapshot *catalog.Snapshot
	release  pinot.Release
	// parsed is the view's query, without an ORDER BY or a LIMIT that picks no rows.
	parsed *sql.Select
	// tables are all that the queries may read, and the first picks the broker.
	tables  []pinot.TableName
	views   []*catalog.Entry
	single  *sql.Select     // the query, if it is for the single-stage engine
	recased []sql.TableName // see sql.Traits
	// only has the filters on what is read of some tables, by their folded names.
	only map[pinot.TableName]sql.Expr
}

// Define reads a view's query against the views of a snapshot.
func Define(view *catalog.View, snapshot *catalog.Snapshot, release pinot.Release) (*Definition, error) {
	definition, err := sql.ParseDefinition(view.Query)
	if err != nil {
		return nil, err
	}
	query := definition.Query
	if query.OrderBy == nil && !view.Plain {
		query.Limit = nil
		query.Offset = 0
	}
	if !query.Limited() {
		query.OrderBy = nil
	}
	d := &Definition{view: view, snapshot: snapshot, release: release, parsed: query}
	d.tables, d.views = snapshot.Sources(view.Inputs()...)
	for _, read := range d.views {
		d.tables = append(d.tables, read.Storage.Table)
	}
	_, written, err := d.expand(query)
	if err != nil {
		return nil, err
	}
	traits := sql.TraitsOf(written...)
	if view.ReadsClock { // upkeep follows the bounds of its own conditions
		written[0] = sql.WithBounds(query, func(sql.ClockTest) sql.Expr { return sql.Int(0) })
	}
	what := unsteadyIn(sql.TraitsOf(written...), written[1:])
	if what != "" && !view.Plain {
		return nil, fmt.Errorf("%s gives another result each time, so it cannot be stored, except where a value is compared with now() by <, <=, >, >= or BETWEEN; leave it to the queries on the view, or to a plain view over it", what)
	}
	d.recased = traits.Recased
	if !view.MultiStage {
		d.single = query
		return d, nil
	}
	if release.Has(quirk.RunsOnlySimpleJoins) && (len(d.views) > 0 || traits.OuterJoins || traits.Limits) {
		return nil, fmt.Errorf("the multi-stage engine of Pinot %v gets outer joins, LIMIT and reads of materialized views wrong; use Pinot 1.2 or later", release)
	}
	return d, nil
}

// unsteadyIn names what gives another result each time, in a query or in the plain views that it reads.
func unsteadyIn(traits *sql.Traits, plainViews []*sql.Select) string {
	picksAnyRows := func(query *sql.Select) bool { return query.Limited() && query.OrderBy == nil }
	if traits.Unsteady == "" && slices.ContainsFunc(plainViews, picksAnyRows) {
		return "a plain view's LIMIT with no ORDER BY"
	}
	return traits.Unsteady
}

// expand writes out the views that a query names. It also gives the query and the
// definitions that went into it, in that order.
func (d *Definition) expand(query *sql.Select) (expanded *sql.Select, written []*sql.Select, err error) {
	x := newExpander(d.snapshot, d.view.NullHandling)
	out, err := x.expand(context.Background(), query, d.view.Name.Database())
	if err != nil || len(d.only) == 0 {
		return out.query, x.written, err
	}
	return sql.Walk(out.query, sql.Visitor{Table: func(mention *sql.Source, scope sql.Scope) *sql.Source {
		filter := d.filterOn(mention.Table)
		if filter == nil || scope.Hides(mention.Table) {
			return nil
		}
		return mention.Filtered(filter)
	}}), x.written, nil
}

// Only gives the definition that reads just the rows which pass a filter, wherever it names one of some tables.
func (d *Definition) Only(filters map[pinot.TableName]sql.Expr) *Definition {
	narrow := *d
	narrow.only = map[pinot.TableName]sql.Expr{}
	for table, filter := range filters {
		narrow.only[table.Fold()] = filter
	}
	return &narrow
}

func (d *Definition) filterOn(table sql.TableName) sql.Expr {
	name, _ := pinot.ResolveName(table, d.view.Name.Database())
	name, _ = name.SplitType()
	return d.only[name.Fold()]
}

// Limits reports whether the queries can be given a limit. Early multi-stage engines ignore one.
func (d *Definition) Limits() bool { return d.single != nil || !d.release.Has(quirk.IgnoresLimit) }

// SliceKeys lists expressions that divide the result into slices, if any can. Sums of
// floating-point numbers differ from run to run, so those columns are left out.
func (d *Definition) SliceKeys() []sql.Expr {
	var keys []sql.Expr
	if d.single != nil && d.single.GroupBy != nil {
		for _, key := range d.single.GroupBy {
			keys = append(keys, d.parsed.Resolve(key))
		}
		return keys
	}
	for _, key := range d.view.Keys {
		if !d.Limits() || key.Type == pinot.Float || key.Type == pinot.Double || key.Type == pinot.Bytes {
			continue
		}
		var e sql.Expr = sql.Col(key.Column)
		if d.single != nil {
			e = d.parsed.Resolve(e)
		}
		if sql.Find(e, aggregate.Is) == nil {
			keys = append(keys, e)
		}
	}
	return keys
}

// Queries gives the queries for some time and some slice, which may be nil. Each must
// return fewer rows than limit to be whole, and the last one returns the view's.
func (d *Definition) Queries(time timerange.Set, slice sql.Expr, limit int, options pinot.Options) ([]pinot.Query, error) {
	during := d.timeFilter(time)
	if d.single == nil {
		query, err := d.multiStage(during, slice, limit, options)
		return []pinot.Query{query}, err
	}
	rows := *d.single
	rows.Where = sql.Apply(sql.And, rows.Where, during, slice)
	rows.Limit = &limit
	if rows.Having == nil || rows.GroupBy == nil {
		return d.singleStage(options, rows)
	}
	// Pinot drops groups before HAVING and does not say so, so they are counted first.
	groups := rows
	groups.Items = []sql.SelectItem{{Expr: sql.Fn("COUNT", &sql.Star{})}}
	groups.GroupBy = d.SliceKeys()
	groups.Having = nil
	return d.singleStage(options, groups, rows)
}

func (d *Definition) timeFilter(time timerange.Set) sql.Expr {
	filter := d.view.TimeFilter(time)
	if filter == nil || d.single != nil {
		return filter
	}
	return sql.Replace(filter, func(e sql.Expr) sql.Expr {
		if column, ok := e.(*sql.Column); ok {
			return &sql.Column{Qualifier: []sql.Ident{sql.Quote(d.view.BaseAlias)}, Name: column.Name}
		}
		return nil
	})
}

// Probes gives cheap queries that show whether Pinot accepts the definition. The last
// one's reply has the true names and types of its columns.
func (d *Definition) Probes(options pinot.Options) ([]pinot.Query, error) {
	if d.single == nil {
		query, err := d.multiStage(nil, nil, 0, options)
		return []pinot.Query{query}, err
	}
	few := pinot.FirstRows
	if len(d.views) > 0 {
		few = pinot.NoRows // the one row of a seed may be no sound input
	}
	stored, err := d.stored(*d.single)
	if err != nil {
		return nil, err
	}
	filtered := *stored
	unfiltered := *stored
	filtered.Where = sql.Apply(sql.And, stored.Where, few)
	filtered.Limit = new(1)
	// A filter may let servers skip every segment, and the types are then guesses.
	unfiltered.Where = few
	unfiltered.Limit = new(1)
	return []pinot.Query{d.query(filtered.String(), options), d.query(unfiltered.String(), options)}, nil
}

func (d *Definition) query(text string, options pinot.Options) pinot.Query {
	options = options.With(pinot.OptionNullHandling, strconv.FormatBool(d.view.NullHandling))
	options[pinot.OptionMultiStage] = strconv.FormatBool(d.single == nil)
	if d.single != nil && d.view.NullHandling {
		options[pinot.OptionServerFinal] = "false" // or a lone server's nulls arrive as zeros
	}
	return pinot.Query{Table: d.tables[0], SQL: text, Options: options, Alone: d.single == nil && d.release.Has(quirk.SharesPlanner)}
}

// stored restates a single-stage query for the view's storage, if it reads a view.
func (d *Definition) stored(s sql.Select) (*sql.Select, error) {
	name, _ := pinot.ResolveName(s.From.Table, d.view.Name.Database())
	view := d.snapshot.Named(name)
	if view != nil {
		return onStorage(s, view, d.view.NullHandling)
	}
	s.Where = sql.Apply(sql.And, s.Where, d.filterOn(s.From.Table))
	return &s, nil
}

func (d *Definition) singleStage(options pinot.Options, selects ...sql.Select) (queries []pinot.Query, err error) {
	for _, s := range selects {
		stored, err := d.stored(s)
		if err != nil {
			return nil, err
		}
		queries = append(queries, d.query(stored.String(), options))
	}
	return queries, nil
}

// defaultWorkingRows is the most groups, or rows of a join or a window, that Pinot
// may hold in one place for a build, unless the view says otherwise.
const defaultWorkingRows = 10_000_000

func (d *Definition) multiStage(during, slice sql.Expr, limit int, options pinot.Options) (pinot.Query, error) {
	filtered := *d.parsed
	filtered.Where = sql.Apply(sql.And, filtered.Where, during)
	rows, _, err := d.expand(&filtered)
	if err != nil {
		return pinot.Query{}, err
	}
	if d.Limits() {
		options = maps.Clone(options)
		most := strconv.Itoa(cmp.Or(d.view.Policy.MaxWorkingRows, defaultWorkingRows))
		for _, name := range []string{pinot.OptionGroupLimit, "maxRowsInJoin", "maxRowsInWindow"} {
			options[name] = most
		}
		options["joinOverflowMode"], options["windowOverflowMode"], options["errorOnNumGroupsLimit"] = "THROW", "THROW", "true"
		options["useLiteMode"] = "false" // which limits what each server reads
		result := &sql.Source{Query: rows, Alias: sql.Name(catalog.HiddenPrefix + "result")}
		rows = &sql.Select{Items: d.outputs(), From: result, Where: slice, Limit: &limit}
	}
	return d.query(rows.String(), options), nil
}

// outputs keeps timestamps from travelling as text, which is ambiguous.
func (d *Definition) outputs() []sql.SelectItem {
	if len(d.view.Columns) == 0 {
		return []sql.SelectItem{{Expr: &sql.Star{}}}
	}
	var items []sql.SelectItem
	for _, column := range d.view.Columns {
		item := sql.SelectItem{Expr: sql.Col(column.Name)}
		if column.Type == pinot.Timestamp {
			item = sql.SelectItem{Expr: &sql.Cast{Value: item.Expr, Type: "BIGINT"}, Alias: sql.Quote(column.Name)}
		}
		items = append(items, item)
	}
	return items
}

// Positions finds the view's columns in a reply.
func (d *Definition) Positions(schema pinot.DataSchema) ([]int, error) {
	positions := make([]int, len(d.view.Columns))
	for i, column := range d.view.Columns {
		// A TIMESTAMP may come as epoch milliseconds: outputs casts it, and a time key may be a LONG to Pinot.
		fits := func(given pinot.DataType) bool {
			return given == column.Type || given == pinot.Long && column.Type == pinot.Timestamp
		}
		positions[i] = slices.Index(schema.Names, column.Name)
		if positions[i] < 0 || !fits(schema.Types[positions[i]]) {
			return nil, fmt.Errorf("the query no longer gives the %s column %s; create or replace the view", column.Type, column.Name)
		}
	}
	return positions, nil
}

// CheckTables fails if Pinot may have read a table which Decant did not find in the
// query, since neither rights nor freshness would cover that one.
func (d *Definition) CheckTables(result *pinot.Result) error {
	if len(result.Tables) == 0 && len(d.recased) > 0 {
		return fmt.Errorf("%s may be a table, since WITH defines that name in another case; spell both alike", d.recased[0].Name.Text)
	}
	for _, read := range result.Tables {
		bare, _ := read.SplitType()
		if !slices.ContainsFunc(d.tables, func(known pinot.TableName) bool { return strings.EqualFold(known.Bare(), bare.Bare()) }) {
			return errors.New("Pinot reads a table that Decant did not find in the query; name each table in a plain FROM or JOIN") //nolint:staticcheck // a name
		}
	}
	return nil
}

// Advise adds the remedy to an error of the queries, if one is known.
func (d *Definition) Advise(err error) error {
	const codeResourceLimit = 245
	if d.single == nil && (pinot.HasCode(err, codeResourceLimit) || errors.Is(err, pinot.ErrGroupsLost)) {
		return fmt.Errorf("%w; if Pinot's servers have the memory, raise the property maxWorkingRows", err)
	}
	return err
}
