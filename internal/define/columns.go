package define

import (
	"cmp"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/rel"
	"decant/internal/sql"
)

// key gives the key that a column shows, or nil.
func (c *compiler) key(column *catalog.Column) *catalog.Key {
	i := rel.IndexOf(c.view.KeyExprs(), column.Expr.Expr)
	if i >= 0 {
		return &c.view.Keys[i]
	}
	return nil
}

// measure gives the aggregate that a column is nothing but, or nil.
func (c *compiler) measure(column *catalog.Column) *aggregate.Measure {
	for _, m := range c.program.Measures {
		if m.Call == column.Expr.Expr {
			return m
		}
	}
	return nil
}

// naturalType is the type of a column's expression.
func (c *compiler) naturalType(column *catalog.Column) pinot.DataType {
	key := c.key(column)
	if key != nil {
		return key.Type
	}
	m := c.measure(column)
	if m != nil {
		return m.Type()
	}
	if cast, ok := column.Expr.Expr.(*sql.Cast); ok {
		return pinot.DataType(cast.Target())
	}
	if rel.Predicate(column.Expr.Expr) {
		return pinot.Boolean
	}
	return pinot.Double
}

// showsInstants reports whether a column is a time key in epoch milliseconds.
func (c *compiler) showsInstants(column *catalog.Column) bool {
	key := rel.IndexOf(c.view.KeyExprs(), column.Expr.Expr)
	if key < 0 {
		return false
	}
	_, instants := c.timeOf(key, column == c.timeColumn())
	return instants
}

// typeColumns infers types and roles as Pinot's own views do.
func (c *compiler) typeColumns() {
	for i := range c.view.Columns {
		column := &c.view.Columns[i]
		column.Type = c.naturalType(column)
		column.Role = sql.Dimension
		if c.key(column) == nil && canBeMetric(column.Type) {
			column.Role = sql.Metric
		}
	}
}

// typeTimeColumn makes the time key a TIMESTAMP if it gives epoch milliseconds, whatever the
// view stores. It stays a LONG for the readers of a view that had it so.
func (c *compiler) typeTimeColumn() error {
	column := c.view.Column(c.instants)
	if column == nil {
		return nil
	}
	reliedOnAsLong := slices.ContainsFunc(c.target.Relied, func(old catalog.Column) bool { return old.Name == column.Name && old.Type == pinot.Long })
	if reliedOnAsLong {
		c.setType(column, pinot.Long)
		return nil
	}
	c.setType(column, pinot.Timestamp)
	column.Role = sql.DateTime
	return nil
}

// setType changes a declared column's type. Where Pinot computes the rows, the column is its own key.
func (c *compiler) setType(column *catalog.Column, t pinot.DataType) {
	column.Type = t
	keys := c.view.AsShown().Keys
	for i := range keys {
		if keys[i].Column == column.Name {
			keys[i].Type = t
		}
	}
}

func canBeMetric(t pinot.DataType) bool {
	return t.Numeric() || t == pinot.BigDecimal || t == pinot.Bytes
}

var typeNames = map[string]pinot.DataType{
	"INT": pinot.Int, "INTEGER": pinot.Int, "LONG": pinot.Long, "BIGINT": pinot.Long, "FLOAT": pinot.Float, "REAL": pinot.Float,
	"DOUBLE": pinot.Double, "BIG_DECIMAL": pinot.BigDecimal, "DECIMAL": pinot.BigDecimal, "NUMERIC": pinot.BigDecimal,
	"BOOLEAN": pinot.Boolean, "TIMESTAMP": pinot.Timestamp, "STRING": pinot.String, "VARCHAR": pinot.String, "CHAR": pinot.String,
	"BYTES": pinot.Bytes, "BINARY": pinot.Bytes, "VARBINARY": pinot.Bytes, "JSON": pinot.JSON,
}

// applyColumnList matches an explicit list to the outputs by name.
func (c *compiler) applyColumnList() error {
	listed := map[*catalog.Column]bool{}
	for _, def := range c.statement.Columns {
		column := c.view.Column(def.Name.Text)
		switch {
		case column == nil:
			return invalid("the column list has %s, but the query has no such output; add it or take it out", def.Name.Text)
		case listed[column]:
			return invalid("duplicate column name %s in the column list; keep one", def.Name.Text)
		}
		if err := c.applyColumnDef(column, def); err != nil {
			return err
		}
		listed[column] = true
	}
	for i, column := range c.view.Columns {
		if len(listed) > 0 && !listed[&c.view.Columns[i]] {
			return invalid("the column list lacks the output %s; list all the columns or none", column.Name)
		}
	}
	return nil
}

func (c *compiler) applyColumnDef(column *catalog.Column, def sql.ColumnDef) error {
	declared, known := typeNames[def.Type]
	_, isArray := column.Type.Element()
	if isArray && def.Array {
		declared = declared.Array()
	}
	switch {
	case !known:
		return invalid("column %s has the unknown type %s; use %s", column.Name, def.Type, column.Type)
	case isArray && declared != column.Type:
		element, _ := column.Type.Element()
		return invalid("column %s holds arrays; declare it as %s DIMENSION ARRAY", column.Name, element)
	case !c.holds(column, declared):
		return invalid("column %s cannot be %s without altering its values; use %s", column.Name, declared, column.Type)
	case def.Array && !isArray:
		return invalid("column %s holds single values; take out ARRAY", column.Name)
	case def.Role == sql.Metric && !canBeMetric(declared):
		return invalid("column %s is %s, which cannot be a METRIC; make it a DIMENSION", column.Name, declared)
	case def.Default != nil && !fitsDefault(def.Default, declared):
		return invalid("the default %v does not fit the %s column %s", def.Default, declared, column.Name)
	}
	if len(def.Precision) > 0 {
		c.warn("the precision of column %s has no effect", column.Name)
	}
	c.setType(column, declared)
	column.Role = cmp.Or(def.Role, sql.Dimension)
	if def.Default != nil {
		column.Default.Expr = def.Default
	}
	return nil
}

// holds reports whether a declared type can keep a column's values. Each value is
// checked again when it is written.
func (c *compiler) holds(column *catalog.Column, declared pinot.DataType) bool {
	if column.Name == c.instants && (declared == pinot.Long || declared == pinot.Timestamp) {
		return true
	}
	if !c.view.ShowsGroups() {
		return declared == column.Type
	}
	natural := c.naturalType(column)
	m := c.measure(column)
	switch {
	case declared == natural, declared == column.Type:
		return true
	case declared == pinot.Timestamp && c.showsInstants(column):
		return true
	case m != nil && m.IsState() && natural == pinot.Double:
		// The sum, minimum or maximum of a whole-number column is whole.
		arg, _ := m.States[0].Arg.(*sql.Column)
		extreme := m.States[0].Kind != aggregate.Sum
		return arg != nil && (declared == pinot.Long && c.view.Reads[arg.Name.Text].Integral() ||
			extreme && (declared == c.view.Reads[arg.Name.Text] || declared == pinot.Timestamp && arg.Name.Text == c.base.TimeColumn()))
	case m != nil && m.States[0].Kind == aggregate.DecimalSum:
		return declared == pinot.BigDecimal
	case declared == pinot.Double:
		return natural == pinot.Int || natural == pinot.Float || natural == pinot.Long && m != nil
	}
	return declared == pinot.Long && (natural == pinot.Int || natural == pinot.Timestamp || c.showsInstants(column))
}

func fitsDefault(literal *sql.Literal, t pinot.DataType) bool {
	field := pinot.Field{Type: t, Default: defaultJSON(literal.Text)}
	value, err := new(pinot.Schema).Default(field)
	return literal.Kind != sql.NullLiteral && err == nil && (t != pinot.Int || int64(int32(value.Int())) == value.Int())
}

func defaultJSON(text string) []byte { return pinot.Text(text).AppendJSON(nil, pinot.String) }

// columnDef is the entry of the column list for a column, or an empty one.
func (c *compiler) columnDef(name string) sql.ColumnDef {
	i := slices.IndexFunc(c.statement.Columns, func(def sql.ColumnDef) bool { return strings.EqualFold(def.Name.Text, name) })
	if i >= 0 {
		return c.statement.Columns[i]
	}
	return sql.ColumnDef{}
}

func (c *compiler) checkColumnName(name string) error {
	switch {
	case strings.ContainsAny(name, " \t\r\n$*/\\") || strings.HasPrefix(strings.ToLower(name), catalog.HiddenPrefix):
		return invalid("%q cannot name a column; use an alias with no space, $, * or slash that does not start with %s", name, catalog.HiddenPrefix)
	case c.view.Column(name) != nil:
		return invalid("duplicate column name %s; give one of them another alias", name)
	}
	return nil
}
