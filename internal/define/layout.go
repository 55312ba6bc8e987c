package define

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"decant/catalog"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/sql"
)

// layOut gives every key and state a column of the storage table. A declared
// column serves where it holds the very same values; the rest are hidden.
func (c *compiler) layOut() error {
	storage := &c.view.Storage
	storage.Schema = pinot.Schema{Name: string(storage.Table), ColumnBasedNulls: c.base.Schema.ColumnBasedNulls}
	if !c.view.ShowsGroups() {
		storage.Schema.ColumnBasedNulls = c.view.HoldsNulls()
	}
	for i := range c.view.Columns {
		c.addDeclared(&c.view.Columns[i])
	}
	if c.view.Finish != nil {
		for i := range c.view.Finish.Core {
			c.addCore(&c.view.Finish.Core[i])
		}
	}
	for i := range c.view.Keys {
		key := &c.view.Keys[i]
		if key.Column == "" {
			key.Column = fmt.Sprintf("%skey%d", catalog.HiddenPrefix, i)
			c.addField(c.keyField(key), sql.Dimension)
		}
	}
	for i := range c.view.States {
		state := &c.view.States[i]
		for _, cell := range state.Kind.Cells()[len(state.Columns):] {
			name := fmt.Sprintf("%s%s%d_%d", catalog.HiddenPrefix, state.Kind, i, len(state.Columns))
			state.Columns = append(state.Columns, name)
			role := sql.Dimension
			if canBeMetric(cell.Type) {
				role = sql.Metric
			}
			c.addState(name, state.Kind, cell, role)
		}
	}
	time := c.view.Time
	if time != nil {
		c.addField(pinot.Field{Name: catalog.TimeColumn, Type: time.Column.Type}, sql.Dimension)
	}
	if c.view.Having.Expr != nil {
		c.addField(pinot.Field{Name: catalog.ShownColumn, Type: pinot.Int}, sql.Dimension)
	}
	c.addField(pinot.Field{Name: catalog.MarkerColumn, Type: pinot.Int}, sql.Dimension)
	c.configure()
	return nil
}

func (c *compiler) addDeclared(column *catalog.Column) {
	key := c.key(column)
	m := c.measure(column)
	sharable := c.view.ShowsGroups() && column.Default.Expr == nil && column.Type == c.naturalType(column)
	switch {
	case sharable && key != nil && key.Column == "":
		key.Column = column.Name
		c.addField(c.keyField(key), column.Role)
	case sharable && m != nil && m.IsState() && c.view.Stored(m.States[0]).Columns == nil:
		c.view.Stored(m.States[0]).Columns = []string{column.Name}
		c.addState(column.Name, m.States[0].Kind, m.States[0].Kind.Cells()[0], column.Role)
	default:
		field := pinot.Field{Name: column.Name, Type: column.Type}
		if literal, ok := column.Default.Expr.(*sql.Literal); ok {
			field.Default = defaultJSON(literal.Text)
		}
		c.addField(field, column.Role)
	}
}

// addCore adds a column that a finish reads. It shows a key's null as the default, which is
// all that the multi-stage engine would see of it in the base table.
func (c *compiler) addCore(column *catalog.Column) {
	field := pinot.Field{Type: column.Type}
	key := c.key(column)
	if key != nil {
		field = c.keyField(key)
	}
	field.Name = column.Name
	field.NotNull = true
	c.addField(field, column.Role)
}

// keyField makes a key that is a plain column treat nulls as the base table does.
func (c *compiler) keyField(key *catalog.Key) pinot.Field {
	field := pinot.Field{Name: key.Column, Type: key.Type}
	if column, ok := key.Expr.Expr.(*sql.Column); ok {
		original, _ := c.base.Schema.Field(column.Name.Text)
		field.NotNull = original.NotNull
		fallback, err := c.base.Schema.Default(original)
		if err == nil {
			field.Default = fallback.AppendJSON(nil, key.Type)
		}
	}
	return field
}

func (c *compiler) addState(name string, kind aggregate.Kind, cell aggregate.Cell, role sql.ColumnRole) {
	field := pinot.Field{Name: name, Type: cell.Type}
	if cell.Neutral != "" {
		field.Default = defaultJSON(cell.Neutral)
	}
	c.addField(field, role)
	// An opaque state is grouped by. It may also be large, and old releases buffer a thousand raw values at once.
	if cell.Type != pinot.Boolean && !kind.Facts().Opaque {
		index := &c.view.Storage.Config.Index
		index.NoDictionary = append(index.NoDictionary, name)
	}
}

func (c *compiler) addField(field pinot.Field, role sql.ColumnRole) {
	if element, isArray := field.Type.Element(); isArray {
		field.Type = element
		field.SingleValue = new(false)
	}
	if field.Type == pinot.String {
		field.MaxLength = math.MaxInt32 // or Pinot cuts at 512
	}
	if field.Type == pinot.BigDecimal {
		role = sql.Metric // the only role that old releases allow it
		c.keepZeros(&field)
	}
	schema := &c.view.Storage.Schema
	switch role {
	case sql.Metric:
		schema.Metrics = append(schema.Metrics, field)
	case sql.DateTime:
		def := c.columnDef(field.Name)
		field.Format = cmp.Or(def.Format, "1:MILLISECONDS:TIMESTAMP")
		field.Granularity = cmp.Or(def.Granularity, "1:MILLISECONDS")
		schema.DateTimes = append(schema.DateTimes, field)
	default:
		schema.Dimensions = append(schema.Dimensions, field)
	}
}

// keepZeros has a BIG_DECIMAL column keep 1.50 apart from 1.5. A dictionary cannot hold both.
// A key that is a plain column has only values that the base table holds already.
func (c *compiler) keepZeros(field *pinot.Field) {
	key := slices.IndexFunc(c.view.Keys, func(key catalog.Key) bool { return key.Column == field.Name })
	if key >= 0 && c.view.HasStates() {
		if column, plain := c.view.Keys[key].Expr.Expr.(*sql.Column); plain {
			original, _ := c.base.Schema.Field(column.Name.Text)
			if !original.TrailingZeros {
				return
			}
		}
	}
	if c.target.Settings.Release.Has(quirk.StripsTrailingZeros) {
		index := &c.view.Storage.Config.Index
		field.TrailingZeros = true
		index.NoDictionary = append(index.NoDictionary, field.Name)
	}
}

// configure gives the table no time column, so that Pinot applies no retention.
func (c *compiler) configure() {
	config := &c.view.Storage.Config
	config.Name = c.view.Storage.Table
	config.Type = pinot.Offline
	config.Segments.SchemaName = c.view.Storage.Schema.Name
	config.Index.NullHandling = true
	config.Metadata.Custom = map[string]string{catalog.OwnerSetting: string(c.target.Catalog), catalog.DDLSetting: Statement(c.view)}
	slices.Sort(config.Index.NoDictionary)
}
