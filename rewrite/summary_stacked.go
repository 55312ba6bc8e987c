package rewrite

import (
	"slices"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/rel/cut"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// describeStacked describes a view that groups the rows of a view that stores states, in terms of
// the base table. It holds all of that table's rows if the view below does.
func (s *Summary) describeStacked(base *freshness.Table) error {
	status := s.status
	below := status.Inputs.Views[0]
	block, err := s.bindStacked(below.View)
	if err != nil {
		return byNameOnly(status.Name, err)
	}
	whole, ok := heldWhole(base.View(below.ID), below.Edition())
	if !ok {
		return reason.NoValidBuckets.Errorf("view %s is built from %s, which lacks rows of its table", status.Name, below.Name)
	}
	s.inventories = []*freshness.Inventory{base.Inventory}
	s.table = base.Inventory.Table

	view := s.blank()
	view.Filter.Expr = below.Filter.Expr
	if block.Filter != nil {
		filter := overBase(block.Filter, below.View, false)
		if filter == nil || cut.TestsNull(filter) {
			return byNameOnly(status.Name, "its filter reads more than the plain keys of "+below.Name)
		}
		view.Filter.Expr = sql.Apply(sql.And, view.Filter.Expr, filter)
	}
	if below.Time != nil {
		view.Time = &catalog.Time{Column: below.Time.Column, Key: -1}
	}
	for _, output := range block.Outputs {
		s.addStacked(view, below.View, output)
	}
	span := timerange.Always
	if view.Time != nil && view.Time.Key >= 0 {
		view.Bucket = view.Time.Grain
		span = view.Bucket.Widen(whole).Hull()
	} else {
		view.Time = nil
	}
	s.Entry = s.entry(view, func(bucket *freshness.Bucket) *catalog.Bucket {
		spanning := *bucket.Bucket
		spanning.Range = span
		return &spanning
	})
	return nil
}

func (s *Summary) bindStacked(below *catalog.View) (*rel.Block, error) {
	status := s.status
	definition, err := sql.ParseDefinition(status.Query)
	if err != nil {
		return nil, err
	}
	query := definition.Query
	alone := len(status.Inputs.Views) == 1 && len(status.Inputs.Tables) == 0 && !status.MultiStage
	if !alone || query.GroupBy == nil || query.Having != nil || query.Limited() {
		return nil, reason.UnsupportedQuery.Errorf("it is not one SELECT that groups one view and keeps every group")
	}
	if checkComposable(below) != nil || below.Having.Expr != nil || below.NullHandling || below.Projection || below.Base != status.Base {
		return nil, reason.UnsupportedQuery.Errorf("the rows of %s are not just the groups of a table", below.Name)
	}
	return rel.Bind(query, &pinot.Table{Name: below.Name, Schema: below.DeclaredSchema()}, rel.Dialect{IgnoresCase: true})
}

// heldWhole reports whether an edition has exactly the rows that a view's table has now, and gives their time.
func heldWhole(status *freshness.Status, edition *catalog.Edition) (timerange.Range, bool) {
	if status == nil || status.Problem != nil || status.Quarantined != 0 || len(status.Buckets) == 0 {
		return timerange.Range{}, false
	}
	var built timerange.Set
	for i := range status.Compared {
		bucket := &status.Compared[i]
		if bucket.State() != freshness.Valid || len(bucket.Added) > 0 || !bucket.Mergeable() {
			return timerange.Range{}, false
		}
		built = built.Append(bucket.Range)
	}
	sameParts := slices.Equal(edition.PartNames(), catalog.PartNames(status.Buckets...))
	return built.Hull(), sameParts && len(status.Occupied.Minus(built)) == 0
}

// addStacked takes an output for a state if it merges one of the view below, and for a key if it
// shows a plain key of that view, or steps of its time.
func (s *Summary) addStacked(view, below *catalog.View, output sql.SelectItem) {
	name := output.Alias.Text
	column, plain := output.Expr.(*sql.Column)
	if plain && name == "" {
		name = column.Name.Text
	}
	if aggregate.Is(output.Expr) {
		nested := sql.MapChildren(output.Expr, func(e sql.Expr) sql.Expr { return measureBelow(e, below) })
		merged := aggregate.Regrouped(nested.(*sql.Call))
		if merged != nil {
			s.addColumn(view, name, merged)
		}
		return
	}
	key := overBase(output.Expr, below, false)
	if plain && key != nil {
		s.addColumn(view, name, key)
		return
	}
	step := overBase(output.Expr, below, true)
	stored := s.status.Column(name)
	if step != nil && stored != nil && stored.Default.Expr == nil {
		s.addTime(view, stored, step)
	}
}

// measureBelow gives the aggregate that a column of the view below holds with no loss, and anything else as it is.
func measureBelow(e sql.Expr, below *catalog.View) sql.Expr {
	name, plain := e.(*sql.Column)
	if !plain {
		return e
	}
	column := below.Column(name.Name.Text)
	holds := func(state catalog.State) bool { return slices.Equal(state.Columns, []string{column.Name}) }
	if !slices.ContainsFunc(below.States, holds) {
		return e
	}
	return column.Expr.Expr
}

// overBase restates an expression of a view's columns over its base table, or gives nil. The columns
// must all be the view's time if ofTime is set, and otherwise plain columns of the table.
func overBase(e sql.Expr, below *catalog.View, ofTime bool) sql.Expr {
	ok := true
	restated := sql.Replace(e, func(e sql.Expr) sql.Expr {
		name, isColumn := e.(*sql.Column)
		if !isColumn {
			return nil
		}
		column := below.Column(name.Name.Text)
		key := rel.IndexOf(below.KeyExprs(), column.Expr.Expr)
		_, plain := column.Expr.Expr.(*sql.Column)
		switch {
		case key < 0:
			ok = false
		case ofTime:
			keeps := column.Type == below.Keys[key].Type || column.Type == pinot.Timestamp && below.Keys[key].Type == pinot.Long
			ok = ok && below.Time != nil && key == below.Time.Key && keeps
		default:
			ok = ok && plain && column.Type == below.Keys[key].Type
		}
		return column.Expr.Expr
	})
	if !ok {
		return nil
	}
	return restated
}
