package rewrite

import (
	"slices"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/rel/joins"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
)

// Summary is a view that stores rows, described as one that stores states. That can be done if its rows
// are the groups of a join or of another view, since a finished sum, count, minimum or maximum is its own
// state. The matcher for one table then plans with it as with any view. It is not changed in place.
type Summary struct {
	// Entry has the made-up definition, and those of the buckets that may be read.
	Entry *catalog.Entry
	// Tables are those that its rows come from.
	Tables []pinot.TableName
	// Checked is a time by which none of the Tables had changed.
	Checked time.Time

	status      *freshness.Status
	settings    *pinot.Settings
	inventories []*freshness.Inventory
	// table is what the made-up definition reads: the flat table of the join, or else the base table.
	table *pinot.Table
	// join is nil for a view of a view. Its leaders stand for the columns that it makes equal.
	join    *joins.Join
	leaders map[string]string
	// counts says that the view has COUNT(*).
	counts bool
}

// oneColumn is 1 in each stored row. It stands for the count of rows in a view that has none, and
// so shows only that a group has some.
const oneColumn = catalog.HiddenPrefix + "one"

func byNameOnly(view pinot.TableName, why any) error {
	return reason.ByNameOnly.Errorf("view %s cannot be merged, because %v", view, why)
}

// Summarize describes a view that stores rows, or gives the reason why no plan can read it now. The
// table is the view's Base.
func Summarize(status *freshness.Status, base *freshness.Table) (*Summary, error) {
	switch {
	case status.Problem != nil:
		return nil, status.Problem
	case base.Settings == nil:
		return nil, settingsUnknown(status.Base, base.Err)
	case status.ReadsClock:
		return nil, byNameOnly(status.Name, "its rows depend on the time")
	case status.NullHandling:
		return nil, byNameOnly(status.Name, "it is built with null handling")
	}
	s := &Summary{status: status, settings: base.Settings}
	describe := s.describeJoin
	if len(status.Inputs.Views) > 0 {
		describe = func() error { return s.describeStacked(base) }
	}
	if err := describe(); err != nil {
		return nil, err
	}
	for _, inventory := range s.inventories {
		if inventory.Table.Has(pinot.Realtime) {
			return nil, byNameOnly(status.Name, "no fingerprint covers the consuming rows of "+inventory.Table.Name)
		}
		s.Tables = append(s.Tables, inventory.Table.Name)
	}
	return s, nil
}

// Joins reports whether the view is of a join.
func (s *Summary) Joins() bool { return s.join != nil }

// Pads reports whether the view has an outer join, whose nulls only Pinot can read.
func (s *Summary) Pads() bool {
	return s.join != nil && slices.ContainsFunc(s.join.Members, func(m joins.Member) bool { return m.Left })
}

func (s *Summary) describeJoin() error {
	status := s.status
	if !status.MultiStage || s.settings.Release.Has(quirk.RunsOnlySimpleJoins) || !s.settings.IgnoresCase {
		return byNameOnly(status.Name, "it is not a join on Pinot 1.2 or later that ignores the case of names")
	}
	s.inventories = status.Tables()
	var err error
	s.join, err = JoinOf(status)
	if err != nil {
		return byNameOnly(status.Name, err)
	}
	if len(s.join.Members) != len(s.inventories) {
		return byNameOnly(status.Name, "it reads a table outside its FROM")
	}
	s.table = s.join.Table(RootOf(status).Table)

	view := s.blank()
	var timeColumn string
	if status.Time != nil {
		timeColumn = joins.FlatColumn(status.Base, status.Time.Column.Name)
		view.Time = &catalog.Time{Column: status.Time.Column, Grain: status.Bucket, Key: -1}
		view.Time.Column.Name = timeColumn
	}
	s.leaders = s.join.Leaders(timeColumn)
	block, err := rel.Bind(s.led(s.join.Filtered()), s.table, rel.Dialect{Profile: s.profile(), IgnoresCase: true})
	if err != nil {
		return byNameOnly(status.Name, err)
	}
	view.Filter.Expr = block.Filter
	for i, name := range s.join.Names() {
		e := block.Outputs[i].Expr
		_, plain := e.(*sql.Column)
		if plain || !s.join.Padded(e) {
			s.addColumn(view, name, e)
		}
	}
	s.Entry = s.entry(view, func(bucket *freshness.Bucket) *catalog.Bucket { return bucket.Bucket })
	return nil
}

// JoinOf binds the query of a view that stores the groups of a join of whole tables.
func JoinOf(status *freshness.Status) (*joins.Join, error) {
	return joins.OfView(status.Query, schemasOf(status.Tables(), status.Name.Database()))
}

// RootOf gives the table from which the others in a view's join hang: the one that divides the view, or else the largest.
func RootOf(status *freshness.Status) *freshness.Inventory {
	if status.Time != nil {
		return status.Inventory
	}
	return slices.MaxFunc(status.Tables(), func(a, b *freshness.Inventory) int { return int(a.Rows - b.Rows) })
}

// schemasOf finds names among some tables. A name that picks one half of a hybrid table is not found.
func schemasOf(inventories []*freshness.Inventory, database string) joins.Schemas {
	return func(written sql.TableName) *pinot.Table {
		name, err := pinot.ResolveName(written, database)
		if err != nil || name.Database() != "" && database == "" {
			return nil
		}
		base, half := name.SplitType()
		for _, inventory := range inventories {
			table := inventory.Table
			if table.Name.Fold() == base.Fold() && (half == "" || table.Has(half) && !table.Hybrid()) {
				return table
			}
		}
		return nil
	}
}

// led puts its leader in the place of each column that the join makes equal to others.
func (s *Summary) led(query *sql.Select) *sql.Select {
	return query.MapClauses(func(e sql.Expr) sql.Expr { return joins.Rename(e, s.leaders) })
}

func (s *Summary) profile() quirk.Profile {
	return quirk.ProfileOf(s.settings.Release, s.status.MultiStage)
}

// blank is the made-up definition with no key, and with no state but a stand-in for the count.
func (s *Summary) blank() *catalog.View {
	own := s.status.View
	view := &catalog.View{
		ID: own.ID, Name: own.Name, Base: own.Base, Created: own.Created, Policy: own.Policy, Bucket: own.Bucket,
		HLLSize: own.HLLSize, Storage: own.Storage, Indexes: own.Indexes, Quarantined: own.Quarantined,
		States:   []catalog.State{{Kind: aggregate.Rows, Columns: []string{oneColumn}}},
		Unstored: catalog.Unstored{oneColumn: sql.Apply(sql.Add, sql.Col(catalog.MarkerColumn), sql.Int(1))},
	}
	view.Policy.MaxStaleness = 0
	return view
}

// addColumn takes one of the view's columns for a key or a state, if it is one. Leaving a key out
// does no harm: the rows that it tells apart are merged.
func (s *Summary) addColumn(view *catalog.View, name string, e sql.Expr) {
	column := s.status.Column(name)
	if column == nil || column.Default.Expr != nil {
		return
	}
	if aggregate.Is(e) {
		s.addState(view, column, e.(*sql.Call))
		return
	}
	exact := []pinot.DataType{pinot.Int, pinot.Long, pinot.Double, pinot.String, pinot.Boolean, pinot.Timestamp}
	if aggregates(e) || rel.Constant(e) || !slices.Contains(exact, column.Type) || s.addTime(view, column, e) {
		return
	}
	// A column that shows a time may have been given another type than its expression has.
	if plain, ok := e.(*sql.Column); ok {
		field, _ := s.table.Schema.Field(plain.Name.Text)
		if field.Type != column.Type || field.MultiValue() {
			return
		}
	} else if column.Type == pinot.Timestamp {
		return
	}
	view.Keys = append(view.Keys, catalog.Key{Expr: catalog.Expr{Expr: e}, Column: column.Name, Type: column.Type})
}

// addTime takes a key for the view's time, if it holds the first instant of finer steps than the view has so far.
func (s *Summary) addTime(view *catalog.View, column *catalog.Column, e sql.Expr) bool {
	if view.Time == nil || view.Time.Key >= 0 || view.Time.Column.Unit != pinot.Millis {
		return false
	}
	base := view.Time.Column
	clock, ok := base.Clock(e, timeexpr.Dialect{Profile: s.profile(), Zone: s.settings.Zone})
	if !ok || !clock.Instant() || column.Type != pinot.Long && column.Type != pinot.Timestamp {
		return false
	}
	if s.join != nil && !clock.Grain.NestsIn(view.Bucket, timeexpr.Storable) {
		return false
	}
	var stored sql.Expr = sql.Col(column.Name)
	if column.Type != base.Type {
		stored = &sql.Cast{Value: stored, Type: string(base.Type)} // Pinot 0.11 knows no BIGINT
	}
	view.Unstored[catalog.TimeColumn] = stored
	view.Time = &catalog.Time{Column: base, Grain: clock.Grain, Key: len(view.Keys)}
	view.Keys = append(view.Keys, catalog.Key{Expr: catalog.Expr{Expr: e}, Column: column.Name, Type: column.Type})
	return true
}

func (s *Summary) addState(view *catalog.View, column *catalog.Column, call *sql.Call) {
	measure, err := aggregate.Parse(call, aggregate.Mode{Profile: s.profile(), Defining: true})
	if err != nil || !measure.IsState() || !column.Type.Integral() && column.Type != pinot.Double {
		return
	}
	state := measure.States[0]
	switch {
	case state.Filter != nil || !finishesAsItIs(state.Kind):
	case state.Kind == aggregate.Rows:
		view.States[0].Columns = []string{column.Name}
		s.counts = true
	default:
		view.States = append(view.States, catalog.State{Kind: state.Kind, Arg: catalog.Expr{Expr: state.Arg}, Columns: []string{column.Name}})
	}
}

// finishesAsItIs reports whether a kind of state is a number that both engines show unchanged.
func finishesAsItIs(kind aggregate.Kind) bool {
	return slices.Contains([]aggregate.Kind{aggregate.Rows, aggregate.Sum, aggregate.Min, aggregate.Max}, kind)
}

// entry gives a definition the buckets that are valid and hold their values as they are.
func (s *Summary) entry(view *catalog.View, describe func(*freshness.Bucket) *catalog.Bucket) *catalog.Entry {
	entry := &catalog.Entry{View: view, LastPass: s.status.LastPass}
	altered := func(part catalog.Part) bool { return part.StandIns != "" || part.Removed.Count > 0 }
	for i := range s.status.Compared {
		bucket := &s.status.Compared[i]
		if bucket.State() == freshness.Valid && !slices.ContainsFunc(bucket.Parts, altered) {
			entry.Buckets = append(entry.Buckets, describe(bucket))
		}
	}
	return entry
}
