package memory

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"decant/catalog"
	"decant/internal/aggregate"
	"decant/internal/merge"
	"decant/internal/pinot"
	"decant/internal/query"
	"decant/internal/sql"
	"decant/internal/timeexpr"
	"decant/sketches"
)

// Scan is a read of a view that memory can answer.
type Scan struct {
	parts    []*held
	where    *filter
	keys     []key
	keyTypes []pinot.DataType
	reads    []read
}

// key is a column, and what is computed from its values if anything is.
type key struct {
	column  string
	compute func(pinot.Value) pinot.Value
}

type read struct {
	columns []string
	rows    string // the column that counts the base rows behind them
	where   *filter
	total   bool
}

type compiler struct {
	time     timeexpr.Column // as the storage table has it
	dialect  timeexpr.Dialect
	keyTypes map[string]pinot.DataType
}

// Prepare gives a Scan for a source over some of a view's parts, or nil if one of
// them is not in memory or the source needs Pinot to evaluate it.
func (s *Store) Prepare(view *catalog.View, parts []catalog.Part, program *merge.Program, source merge.Source, zone pinot.Zone) *Scan {
	if s.Budget == 0 || !servable(view) || program.Query.Selection || len(source.Derived) > 0 {
		return nil
	}
	c := &compiler{dialect: timeexpr.Dialect{MultiStage: program.Mode.MultiStage, Zone: zone}, keyTypes: map[string]pinot.DataType{}}
	if view.Time != nil {
		c.time = view.Time.Column
		c.time.Name = catalog.TimeColumn
	}
	for _, f := range fieldsOf(view) {
		if f.key {
			c.keyTypes[f.name] = f.t
		}
	}
	scan := c.compile(program, source)
	if scan == nil {
		return nil
	}
	if scan.parts = s.get(view, parts); scan.parts == nil {
		return nil
	}
	return scan
}

func (c *compiler) compile(program *merge.Program, source merge.Source) *Scan {
	where, ok := c.filter(source.Where)
	scan := &Scan{where: where, keyTypes: []pinot.DataType{}}
	for _, e := range source.Keys {
		k, t := c.key(e)
		scan.keys, scan.keyTypes, ok = append(scan.keys, k), append(scan.keyTypes, t), ok && t != ""
	}
	for i, r := range source.Reads {
		where, known := c.filter(r.Where)
		columns := query.Columns(r.Cells...)
		if !r.Rollup { // computed from keys, which only their distinct values are here
			_, plain := r.Cells[0].(*sql.Column)
			known = known && program.States[i].Kind == aggregate.Values && plain && c.keyTypes[columns[0]] != ""
		}
		state, _ := program.States[i].New() // which fails again when a group is made
		_, total := state.(aggregate.Total)
		scan.reads, ok = append(scan.reads, read{columns, query.Columns(r.Rows)[0], where, total}), ok && known
	}
	if !ok {
		return nil
	}
	return scan
}

// key gives no type for an expression that is left to Pinot.
func (c *compiler) key(e sql.Expr) (key, pinot.DataType) {
	if column, ok := e.(*sql.Column); ok {
		return key{column: column.Name.Text}, c.keyTypes[column.Name.Text]
	}
	arithmetic := sql.Find(e, func(e sql.Expr) bool { _, ok := e.(*sql.Operation); return ok }) != nil // whose type depends on the engine
	clock, ok := c.time.Clock(e, c.dialect)
	if !ok || arithmetic {
		return key{}, ""
	}
	return key{catalog.TimeColumn, func(v pinot.Value) pinot.Value { return clock.Value(c.instant(v)) }}, clock.Type()
}

// Into merges the rows that match into groups, and counts them.
func (s *Scan) Into(ctx context.Context, groups *merge.Groups, maxGroups int) (matched int64, err error) {
	if groups.KeyTypes != nil && !slices.Equal(groups.KeyTypes, s.keyTypes) {
		return 0, fmt.Errorf("keys came back as %v and as %v", groups.KeyTypes, s.keyTypes)
	}
	groups.KeyTypes = s.keyTypes
	cursor := &cursor{Scan: s, groups: groups, values: make([]pinot.Value, len(s.keys)), bound: make([]boundRead, len(s.reads))}
	for _, part := range s.parts {
		if err := cmp.Or(ctx.Err(), cursor.scan(part.Part)); err != nil {
			return 0, err
		}
		if len(groups.All) > maxGroups {
			return 0, pinot.ErrGroupsLost
		}
	}
	return cursor.matched, nil
}

// cursor is a Scan under way. Its slices are reused from part to part and from row to row.
type cursor struct {
	*Scan
	groups  *merge.Groups
	matched int64

	keyColumns []*column
	bound      []boundRead
	// seen finds a group by the codes of its keys, if there are few enough combinations.
	seen          []*merge.Group
	values, cells []pinot.Value
}

type boundRead struct {
	columns []*column
	rows    []float64
	passes  func(int32) bool
	plain   bool // the state is a total of one column of numbers
}

func (c *cursor) scan(part *Part) error {
	lists, count, indexed := c.where.candidates(part)
	if count == 0 {
		return nil
	}
	c.bind(part, count)
	passes := c.where.on(part, count)
	visit := func(row int32) error {
		if passes != nil && !passes(row) {
			return nil
		}
		return c.add(row)
	}
	for row := int32(0); !indexed && int(row) < part.rows; row++ {
		if err := visit(row); err != nil {
			return err
		}
	}
	for _, list := range lists {
		for _, row := range list {
			if err := visit(row); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *cursor) bind(part *Part, rows int) {
	c.keyColumns = c.keyColumns[:0]
	combinations := 1
	for _, k := range c.keys {
		column := part.column(k.column)
		c.keyColumns, combinations = append(c.keyColumns, column), min(combinations*len(column.dictionary), rows+1)
	}
	if c.seen = c.seen[:0]; combinations <= rows {
		c.seen = append(c.seen, make([]*merge.Group, combinations)...)
	}
	for i, r := range c.reads {
		b := &c.bound[i]
		b.columns, b.rows, b.passes = b.columns[:0], part.column(r.rows).numbers, r.where.on(part, rows)
		for _, name := range r.columns {
			b.columns = append(b.columns, part.column(name))
		}
		b.plain = r.total && b.columns[0].numbers != nil
	}
}

func (c *cursor) group(row int32) (*merge.Group, error) {
	slot := 0
	if len(c.seen) > 0 {
		for _, column := range c.keyColumns {
			slot = slot*len(column.dictionary) + int(column.codes[row])
		}
		if group := c.seen[slot]; group != nil {
			return group, nil
		}
	}
	for i, column := range c.keyColumns {
		if c.values[i] = column.value(row); c.keys[i].compute != nil {
			c.values[i] = c.keys[i].compute(c.values[i])
		}
	}
	before := len(c.groups.All)
	group, err := c.groups.Find(c.values)
	if len(c.groups.All) > before { // the new group keeps the slice
		c.values = make([]pinot.Value, len(c.keys))
	}
	if len(c.seen) > 0 {
		c.seen[slot] = group
	}
	return group, err
}

func (c *cursor) add(row int32) error {
	c.matched++
	group, err := c.group(row)
	for i := 0; i < len(c.bound) && err == nil; i++ {
		b := &c.bound[i]
		switch {
		case b.rows[row] == 0 || b.passes != nil && !b.passes(row):
		case b.plain:
			group.States[i].(aggregate.Total).AddNumber(b.columns[0].numbers[row])
		case b.columns[0].ends != nil:
			err = group.States[i].(sketches.Sketch).Merge(b.columns[0].sketch(row))
		default:
			c.cells = c.cells[:0]
			for _, column := range b.columns {
				c.cells = append(c.cells, column.value(row))
			}
			err = group.States[i].Add(c.cells)
		}
	}
	return err
}
