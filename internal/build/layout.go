package build

import (
	"context"
	"fmt"
	"slices"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/rel"
	"decant/internal/storage"
)

// layout is the columns of a storage table, and where a group's value for each is.
type layout struct {
	view    *catalog.View
	columns []storage.Column
	cellOf  []func(*values) merge.Cell
}

// layoutOfStates lays out the groups that a program gives.
func layoutOfStates(view *catalog.View, program *merge.Program) (*layout, error) {
	l := &layout{view: view}
	for i, key := range view.Keys {
		l.addKey(key.Column, i)
	}
	for _, state := range view.States {
		if err := l.addState(state, program); err != nil {
			return nil, err
		}
	}
	for _, column := range view.CoreColumns() {
		key := rel.IndexOf(view.KeyExprs(), column.Expr.Expr)
		if key >= 0 {
			l.addKey(column.Name, key)
		}
	}
	for i, column := range computedColumns(view) {
		l.add(storage.Column{Name: column.Name}, func(v *values) merge.Cell { return v.outputs[i] })
	}
	if view.Having.Expr != nil {
		l.add(storage.Column{Name: catalog.ShownColumn}, shownCell)
	}
	l.addTime()
	return l, nil
}

func shownCell(v *values) merge.Cell {
	if v.hidden {
		return merge.Cell{Value: pinot.Whole(0), Type: pinot.Int}
	}
	return merge.Cell{Value: pinot.Whole(1), Type: pinot.Int}
}

// layoutOfRows lays out rows whose outputs are the view's columns.
func layoutOfRows(view *catalog.View) *layout {
	l := &layout{view: view}
	for i, column := range view.Columns {
		stored := storage.Column{Name: column.Name, Key: isKey(view, column) && !view.Projection}
		l.add(stored, func(v *values) merge.Cell { return v.outputs[i] })
	}
	l.addTime()
	return l
}

func isKey(view *catalog.View, column catalog.Column) bool {
	return slices.ContainsFunc(view.Keys, func(key catalog.Key) bool { return key.Column == column.Name })
}

// computedColumns lists the columns that are not keys, in the order of a groupReader's outputs.
func computedColumns(view *catalog.View) []catalog.Column {
	keys := view.KeyExprs()
	return slices.DeleteFunc(slices.Clone(view.CoreColumns()), func(column catalog.Column) bool { return rel.IndexOf(keys, column.Expr.Expr) >= 0 })
}

func (l *layout) addState(state catalog.State, program *merge.Program) error {
	index, ok := program.StateIndex(state.State())
	if !ok {
		return fmt.Errorf("the view's query no longer gives the state in column %s", state.Columns[0])
	}
	for i, cell := range state.Kind.Cells() {
		name := state.Columns[i]
		output := slices.IndexFunc(computedColumns(l.view), func(column catalog.Column) bool { return column.Name == name })
		l.add(storage.Column{Name: name, State: state.Kind}, func(v *values) merge.Cell {
			if v.spoiled && output >= 0 { // readers see this column, and no state is read from it
				return v.outputs[output]
			}
			return merge.Cell{Value: v.states[index][i], Type: cell.Type}
		})
	}
	return nil
}

func (l *layout) addTime() {
	if l.view.Time == nil {
		return
	}
	column := l.view.Time.Column
	l.add(storage.Column{Name: catalog.TimeColumn, Key: true}, func(v *values) merge.Cell {
		return merge.Cell{Value: column.Value(v.time), Type: column.Type}
	})
}

func (l *layout) addKey(name string, key int) {
	// Timestamps were read as numbers.
	t := l.view.Keys[key].Type
	if t == pinot.Timestamp {
		t = pinot.Long
	}
	l.add(storage.Column{Name: name, Key: true}, func(v *values) merge.Cell { return merge.Cell{Value: v.keys[key], Type: t} })
}

// add ignores a name that it has, as when one column is both a state and an output.
func (l *layout) add(column storage.Column, cellOf func(*values) merge.Cell) {
	if l.position(column.Name) < 0 {
		l.columns = append(l.columns, column)
		l.cellOf = append(l.cellOf, cellOf)
	}
}

func (l *layout) position(name string) int {
	return slices.IndexFunc(l.columns, func(column storage.Column) bool { return column.Name == name })
}

// row is what the storage table holds for a group.
func (l *layout) row(v *values) storage.Row {
	cells := make([]merge.Cell, len(l.cellOf))
	for i, cellOf := range l.cellOf {
		cells[i] = cellOf(v)
	}
	return storage.Row{Kind: v.kind, Cells: cells, Order: v.order, Spoiled: v.spoiled, Hidden: v.hidden}
}

// write adds a group to a part. A projection has a row for each of the group's rows.
func (l *layout) write(ctx context.Context, writer *storage.Writer, v *values) error {
	copies := int64(1)
	if l.view.Projection {
		copies = v.rows
		v.states[0] = []pinot.Value{pinot.Whole(1)}
	}
	return writer.Add(ctx, l.row(v), copies)
}

func (l *layout) writeAll(ctx context.Context, writer *storage.Writer, groups []*values) error {
	for _, v := range groups {
		if err := l.write(ctx, writer, v); err != nil {
			return err
		}
	}
	return nil
}

// emitter gives emit some columns of each group that the view shows, as the storage table would return them.
func (l *layout) emitter(columns []string, emit func([]pinot.Value) error) groupWriter {
	positions := make([]int, len(columns))
	types := make([]pinot.DataType, len(columns))
	for i, name := range columns {
		stored, _ := l.view.Storage.Schema.Field(name)
		positions[i] = l.position(name)
		types[i] = stored.ValueType()
	}
	return func(_ context.Context, v *values) error {
		if v.hidden {
			return nil
		}
		row := make([]pinot.Value, len(columns))
		for i, name := range columns {
			cell, err := l.cellOf[positions[i]](v).Fit(types[i])
			if err != nil {
				return fmt.Errorf("column %s: %w", name, err)
			}
			if cell.Value.IsNull() && slices.Contains(l.view.NotNull, name) {
				return fmt.Errorf("column %s has a null, against ASSERT NOT NULL; mend the data", name)
			}
			row[i] = cell.Value
		}
		return emit(row)
	}
}
