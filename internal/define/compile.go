// Package define turns a CREATE statement into a view's definition: its columns, what it
// stores, how it is divided into buckets, and its storage table.
//
// A definition is a core, whose states are stored, and what is applied to the core's groups.
// If the query is one aggregation over one table whose states can be merged, that is at most a
// HAVING, and Decant works out the columns' types itself (states.go). Otherwise Pinot types
// them (rows.go). The query may then still be a finish over such a core (finish.go); if not, the
// view stores the rows that Pinot gives for it.
//
// The package changes nothing, and checks no rights. Its errors are refusals.
package define

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/refusal"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// Target is what a definition is compiled against.
type Target struct {
	Name pinot.TableName
	// Inputs has one entry for each name that Mentions gives, in that order.
	Inputs []Input
	// Base is the first of the tables that the view's rows come from.
	Base     *pinot.Table
	Settings *pinot.Settings
	// Views are those that exist. It may be nil if OnlyStates is set.
	Views   *catalog.Snapshot
	Catalog catalog.ID
	Now     timerange.Instant
	// Relied are the columns of the view that this one replaces, if views or sinks read that.
	Relied []catalog.Column
	// Replaced is the view that this one replaces, if any.
	Replaced *catalog.View
	// OnlyStates refuses a definition that would make a view that stores rows.
	OnlyStates bool
}

// Prober answers what the compiler cannot tell from a statement and a schema.
type Prober interface {
	// KeyTypes gives the types of expressions over a table, as group keys.
	KeyTypes(ctx context.Context, table pinot.TableName, keys []sql.Expr) ([]pinot.DataType, error)
	// CheckStates fails if Pinot cannot compute a view's states.
	CheckStates(ctx context.Context, view *catalog.View) error
	// Outputs gives the names and types of the columns of a view's query, on the view's engine.
	Outputs(ctx context.Context, view *catalog.View, target Target) (pinot.DataSchema, error)
	// Rows counts a table's rows.
	Rows(ctx context.Context, table pinot.TableName) (int64, error)
}

// Compiled is a new view, and what its author should be told.
type Compiled struct {
	View     *catalog.View
	Warnings []string
}

// compiler holds what the steps of Compile hand to each other.
type compiler struct {
	statement *sql.CreateView
	query     *sql.Select // the statement's
	target    Target
	prober    Prober

	view *catalog.View
	// base is the table whose time divides the view, or else the target's Base.
	base *pinot.Table
	// program computes the columns from the states. It is empty if no states were found.
	program *merge.Program
	// instants names the column that shows the time key, if that gives epoch milliseconds.
	instants string
	warnings []string
}

// Compile checks a definition, and lays out its storage.
func Compile(ctx context.Context, s *sql.CreateView, target Target, prober Prober) (*Compiled, error) {
	c := &compiler{statement: s, query: s.Query, target: target, prober: prober, view: newView(s, target), base: target.Base, program: &merge.Program{}}
	steps := []func() error{
		c.readProperties,
		c.checkSchedule,
		func() error { return c.findColumns(ctx) },
		c.findBucket,
		c.typeTimeColumn,
		c.applyColumnList,
		c.readAssertions,
		c.layOut,
	}
	if s.Plain {
		steps = []func() error{func() error { return c.describePlain(ctx) }}
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return &Compiled{View: c.view, Warnings: c.warnings}, nil
}

func newView(s *sql.CreateView, target Target) *catalog.View {
	id := catalog.NewID()
	return &catalog.View{
		ID: id, Name: target.Name, Base: target.Base.Name, Created: target.Now, Query: s.QueryText, Refresh: s.Refresh,
		Properties: map[string]string{}, NullHandling: target.Settings.NullHandling, HLLSize: target.Settings.HLLSize,
		Storage: catalog.Storage{Table: catalog.StorageName(target.Name, id)},
	}
}

// findColumns decides what the view stores, and finds its typed columns, its keys and its
// time. It is the one step in which views that store states and views that store rows part ways.
func (c *compiler) findColumns(ctx context.Context) error {
	if sql.ClockTests(c.query) != nil && !c.target.OnlyStates {
		c.view.ReadsClock = true
		c.warn("the view is read only by name, and no query is rewritten to it: its rows depend on the time")
		return c.storeRows(ctx)
	}
	var why unmergeable
	if c.isOneSelect() {
		err := c.attempt(func() error { return c.storeStates(ctx) })
		if !errors.As(err, &why) {
			return err
		}
	}
	if c.target.OnlyStates {
		return cmp.Or(why.error, invalid("the query is not one SELECT from one whole table"))
	}
	err := c.storeRows(ctx)
	if (errors.Is(err, errCannotRun) || errors.Is(err, errNoArrays)) && why.error != nil {
		return invalid("%v; and %v", why, err)
	}
	if err != nil {
		return err
	}
	if c.mayHaveCore() {
		err = c.attempt(func() error { return c.storeCore(ctx) })
		if !errors.As(err, &why) {
			return err
		}
	}
	if why.error != nil {
		c.warn("the view is read only by name, and no query is rewritten to it: %v", why)
	}
	return nil
}

// attempt takes back what a step did to the view, if the step fails.
func (c *compiler) attempt(step func() error) error {
	saved := *c
	view := *c.view
	view.Properties = maps.Clone(view.Properties)
	err := step()
	if err != nil {
		*c = saved
		*c.view = view
	}
	return err
}

func (c *compiler) warn(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

func invalid(format string, args ...any) error { return refusal.Invalid.Errorf(format, args...) }

func (c *compiler) checkSchedule() error {
	refresh := c.view.Refresh
	times := refresh.At
	if refresh.AlignedTo != "" {
		times = append([]string{refresh.AlignedTo}, times...)
	}
	for _, text := range times {
		if _, err := timerange.Parse(text); err != nil {
			return invalid("REFRESH: %v", err)
		}
	}
	return nil
}

func (c *compiler) readAssertions() error {
	for _, name := range c.statement.NotNull {
		column := c.view.Column(name.Text)
		if column == nil {
			return invalid("ASSERT NOT NULL names %s, but the view has no such column; name one of its outputs", name.Text)
		}
		c.view.NotNull = append(c.view.NotNull, column.Name)
	}
	return nil
}
