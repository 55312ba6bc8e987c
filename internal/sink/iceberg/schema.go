package iceberg

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sink/feed"
)

func declared(layout *feed.Layout) []feed.Column { return layout.Columns[:layout.Declared] }

// typeOf gives a column's type. A list's element gets an id, which the library replaces.
func typeOf(column feed.Column, scale, elementID int) ice.Type {
	var single ice.Type
	switch column.Type {
	case pinot.Int:
		single = ice.PrimitiveTypes.Int32
	case pinot.Long:
		single = ice.PrimitiveTypes.Int64
	case pinot.Float:
		single = ice.PrimitiveTypes.Float32
	case pinot.Double:
		single = ice.PrimitiveTypes.Float64
	case pinot.BigDecimal:
		single = ice.DecimalTypeOf(catalog.DecimalDigits, scale)
	case pinot.Boolean:
		single = ice.PrimitiveTypes.Bool
	case pinot.Timestamp:
		single = ice.PrimitiveTypes.TimestampTz
	case pinot.Bytes:
		single = ice.PrimitiveTypes.Binary
	default:
		single = ice.PrimitiveTypes.String
	}
	if column.List {
		return &ice.ListType{ElementID: elementID, Element: single}
	}
	return single
}

// design gives the schema and the partitions of a new table.
func design(layout *feed.Layout, scale int) (*ice.Schema, *ice.PartitionSpec) {
	var fields []ice.NestedField
	var partitions []ice.PartitionField
	columns := declared(layout)
	for i, column := range columns {
		fields = append(fields, ice.NestedField{ID: i + 1, Name: column.Name, Type: typeOf(column, scale, len(columns)+i+1)})
		transform, name := partitionBy(layout, column)
		if transform != nil {
			partitions = append(partitions, ice.PartitionField{SourceIDs: []int{i + 1}, FieldID: ice.PartitionDataIDStart, Name: name, Transform: transform})
		}
	}
	return ice.NewSchema(0, fields...), new(ice.NewPartitionSpec(partitions...))
}

// partitionBy gives the transform from the layout's time column to days, and the partition's name.
// It gives nil for any other column, and for a unit so fine that a day is wider than Iceberg allows.
func partitionBy(layout *feed.Layout, column feed.Column) (transform ice.Transform, name string) {
	const prefix = catalog.HiddenPrefix + "day_" // so that it is no column's name
	switch {
	case layout.Time == nil || layout.Time.Name != column.Name || !canPartition(column):
		return nil, ""
	case column.Type == pinot.Timestamp:
		return ice.DayTransform{}, prefix + column.Name
	case layout.Time.PerDay <= 1:
		return ice.IdentityTransform{}, column.Name
	case layout.Time.PerDay <= math.MaxInt32:
		return ice.TruncateTransform{Width: int(layout.Time.PerDay)}, prefix + column.Name
	}
	return nil, ""
}

func canPartition(column feed.Column) bool {
	return !column.List && (column.Type.Integral() || column.Type == pinot.Timestamp || column.Type == pinot.String)
}

// holds reports whether a column of one type takes the values of another. A decimal's digits are checked value by value.
func holds(have, want ice.Type) bool {
	haveList, isList := have.(*ice.ListType)
	wantList, wantsList := want.(*ice.ListType)
	if isList && wantsList {
		return holds(haveList.Element, wantList.Element)
	}
	_, isDecimal := have.(ice.DecimalType)
	_, wantsDecimal := want.(ice.DecimalType)
	return have.Equals(want) || isDecimal && wantsDecimal || widens(want, have)
}

func widens(from, to ice.Type) bool {
	types := ice.PrimitiveTypes
	return from.Equals(types.Int32) && to.Equals(types.Int64) || from.Equals(types.Float32) && to.Equals(types.Float64)
}

func fieldNamed(schema *ice.Schema, name string) (ice.NestedField, bool) {
	fields := schema.Fields()
	i := slices.IndexFunc(fields, func(field ice.NestedField) bool { return field.Name == name })
	if i < 0 {
		return ice.NestedField{}, false
	}
	return fields[i], true
}

// change is a transaction that has the table's new columns, and is to get its new files.
type change struct {
	transaction *table.Transaction
	shape       *shape
	// staged is the table with those columns.
	staged *table.Table
}

// begin starts a change that fits the table to a layout.
func (l *lake) begin(layout *feed.Layout, scale int) (*change, error) {
	transaction := l.table.NewTransaction()
	if err := transaction.AssertRefSnapshotID(table.MainBranch); err != nil {
		return nil, err
	}
	if err := evolveSchema(transaction, l.table.Schema(), layout, scale); err != nil {
		return nil, err
	}
	if err := evolvePartitions(transaction, l.table, layout); err != nil {
		return nil, err
	}
	staged, err := transaction.StagedTable()
	if err != nil {
		return nil, err
	}
	s, err := shapeOf(staged.Table, layout)
	return &change{transaction: transaction, shape: s, staged: staged.Table}, err
}

// evolveSchema adds and widens columns. It drops none, since history or someone else may need it.
func evolveSchema(transaction *table.Transaction, schema *ice.Schema, layout *feed.Layout, scale int) error {
	const caseSensitive, allowIncompatible = true, false
	update := transaction.UpdateSchema(caseSensitive, allowIncompatible)
	changed := false
	for _, column := range declared(layout) {
		want := typeOf(column, scale, 1)
		field, exists := fieldNamed(schema, column.Name)
		switch {
		case !exists:
			update.AddColumn([]string{column.Name}, want, "", false, nil)
		case holds(field.Type, want):
			continue
		case widens(field.Type, want):
			update.UpdateColumn([]string{column.Name}, table.ColumnUpdate{FieldType: ice.Optional[ice.Type]{Val: want, Valid: true}})
		default:
			return fmt.Errorf("column %s is now %v, and the Iceberg table has it as %v; rename or drop it there, or give it another name in the view", column.Name, want, field.Type)
		}
		changed = true
	}
	if !changed {
		return nil
	}
	return update.Commit()
}

// evolvePartitions partitions new files by the layout's time, unless the table is partitioned by a column that they have.
func evolvePartitions(transaction *table.Transaction, current *table.Table, layout *feed.Layout) error {
	spec := current.Spec()
	for _, column := range declared(layout) {
		field, exists := fieldNamed(current.Schema(), column.Name)
		if exists && len(spec.FieldsBySourceID(field.ID)) > 0 {
			return nil
		}
	}
	for _, column := range declared(layout) {
		transform, name := partitionBy(layout, column)
		if transform == nil {
			continue
		}
		update := transaction.UpdateSpec(true)
		for _, old := range spec.Fields() {
			update.RemoveField(old.Name)
		}
		return update.AddField(column.Name, transform, name).Commit()
	}
	return nil
}

// shape is how a layout's rows go into new files.
type shape struct {
	columns []feed.Column
	// schema has the table's field for each of the columns, and text is its JSON.
	schema *ice.Schema
	text   string
	spec   ice.PartitionSpec
	parts  []partitioner
	// fields covers what a reader of the files depends on.
	fields []byte
}

// partitioner is a field of the partitions that one of the columns feeds.
type partitioner struct {
	column    int
	transform ice.Transform
}

func shapeOf(t *table.Table, layout *feed.Layout) (*shape, error) {
	s := &shape{columns: declared(layout), spec: t.Spec()}
	var fields []ice.NestedField
	for i, column := range s.columns {
		field, _ := fieldNamed(t.Schema(), column.Name)
		fields = append(fields, field)
		s.fields = fmt.Appendln(s.fields, field.ID, field.Type)
		for _, part := range s.spec.FieldsBySourceID(field.ID) {
			// The library finds a file's partition from its least and greatest values.
			if !part.Transform.PreservesOrder() || !canPartition(column) {
				return nil, fmt.Errorf("the Iceberg table is partitioned by %v of column %s, which a sink cannot write; remove that field", part.Transform, column.Name)
			}
			s.parts = append(s.parts, partitioner{column: i, transform: part.Transform})
		}
	}
	s.schema = ice.NewSchema(0, fields...)
	text, err := json.Marshal(s.schema)
	s.text = string(text)
	return s, err
}

func (s *shape) stampOf(b *feed.Bucket) feed.Mark { return feed.MarkOf([]byte(b.Stamp), s.fields) }

// appendPartition appends text that is the same for the rows of one partition.
func (s *shape) appendPartition(key []byte, row []pinot.Value) []byte {
	for _, part := range s.parts {
		result := part.transform.Apply(literalOf(row[part.column], s.columns[part.column].Type))
		if result.Valid {
			key = fmt.Appendf(key, "%#v", result.Val)
		}
		key = append(key, '/')
	}
	return key
}

// literalOf takes a value of a column that canPartition.
func literalOf(v pinot.Value, t pinot.DataType) ice.Optional[ice.Literal] {
	var literal ice.Literal
	switch {
	case v.IsNull():
	case t == pinot.Timestamp:
		literal = ice.TimestampLiteral(v.Int() * microsPerMilli)
	case t == pinot.String:
		literal = ice.StringLiteral(v.Text())
	default:
		literal = ice.Int64Literal(v.Int())
	}
	return ice.Optional[ice.Literal]{Val: literal, Valid: literal != nil}
}
