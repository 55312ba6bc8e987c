package ddl

import (
	"slices"
	"strconv"
	"strings"

	"decant/catalog"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// Target is what a definition is compiled against.
type Target struct {
	Name     pinot.TableName
	Base     *pinot.Table
	Settings *pinot.Settings
	Catalog  catalog.ID
	Now      timerange.Instant
	// TypesOf gives the types that Pinot gives expressions as group keys.
	TypesOf func(keys []sql.Expr) ([]pinot.DataType, error)
}

type compiler struct {
	Target
	statement *sql.CreateView
	view      *catalog.View
	bound     *rel.Block
	program   *merge.Program
	warnings  []string
}

func newCompiler(s *sql.CreateView, target Target) *compiler {
	id := catalog.NewID()
	return &compiler{Target: target, statement: s, view: &catalog.View{
		ID: id, Name: target.Name, Base: target.Base.Name, Created: target.Now, Query: s.QueryText, Refresh: s.Refresh,
		Properties: map[string]string{}, NullHandling: target.Settings.NullHandling, HLLSize: target.Settings.HLLSize,
		Storage: catalog.Storage{Table: catalog.StorageName(target.Name, id)},
	}}
}

// Compile checks a definition that is one aggregation over one table, and lays out its
// storage. It also gives warnings.
func Compile(s *sql.CreateView, target Target) (*catalog.View, []string, error) {
	c := newCompiler(s, target)
	for _, step := range []func() error{
		c.readProperties, c.checkSchedule, c.bind, c.nameColumns, c.findKeys, c.findStates, c.findTime, c.findBucket,
		c.typeColumns, c.applyColumnList, c.readAssertions, c.layOut,
	} {
		if err := step(); err != nil {
			return nil, nil, err
		}
	}
	return c.view, c.warnings, nil
}

func (c *compiler) readProperties() (err error) {
	config := &c.view.Storage.Config
	config.Tenants, config.Segments.Replication = c.Base.Configs[0].Tenants, strconv.Itoa(c.Base.Replicas())
	given := c.statement.Properties
	if tenant := c.statement.Cluster.Text; tenant != "" {
		given = append(slices.Clone(given), sql.Property{Key: tenantProperty, Value: tenant})
	}
	if c.warnings, err = setProperties(c.view, given, false); err != nil {
		return err
	}
	if c.view.NullHandling {
		c.view.Properties[nullsProperty] = "true"
		if release := c.Settings.Release; release.Has(quirk.UnsoundNullHandling) {
			return invalid("null handling in Pinot %v is unsound; leave out %s", release, nullsProperty)
		}
	}
	for _, config := range c.Base.Configs {
		if len(config.Query.Overrides) > 0 {
			return invalid("table %s has an expressionOverrideMap, which changes what its queries mean; views do not support that", c.Base.Name)
		}
	}
	return nil
}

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

func (c *compiler) bind() (err error) {
	definition := *c.statement.Query
	switch {
	case definition.Having != nil:
		return unmergeable{invalid("HAVING leaves out groups")}
	case definition.Offset > 0 || definition.Limit != nil && definition.OrderBy != nil:
		return unmergeable{invalid("LIMIT leaves out rows")}
	case definition.Limit != nil || definition.OrderBy != nil:
		c.warnings = append(c.warnings, "ORDER BY and LIMIT have no effect: a view holds all of its query's rows")
		definition.OrderBy, definition.Limit = nil, nil
	}
	if alias := definition.From.Alias; alias.Text != "" { // so that it can qualify columns
		definition.From = &sql.Source{Table: sql.TableName{Name: alias}}
	}
	if c.bound, err = rel.Bind(&definition, c.Base, rel.Dialect{IgnoresCase: true}); err != nil {
		return c.explain(err)
	}
	c.view.Filter, c.view.Projection = catalog.Expr{Expr: c.bound.Filter}, c.bound.Selection
	c.view.Reads = map[string]pinot.DataType{}
	for _, name := range rel.Columns(slices.Concat(c.bound.Shown(), c.bound.Keys, []sql.Expr{c.bound.Filter})...) {
		field, _ := c.Base.Schema.Field(name)
		c.view.Reads[name] = field.Type
	}
	return nil
}

// explain turns a reason into a refusal, with a guess at a misspelt column.
func (c *compiler) explain(err error) error {
	miss := reason.Of(err, reason.UnsupportedQuery)
	if miss.Code != reason.UnknownColumn {
		return unmergeable{invalid("%v", err)}
	}
	var names []string
	for _, field := range c.Base.Schema.Fields() {
		names = append(names, field.Name)
	}
	if near := nearest(miss.Detail[strings.LastIndexByte(miss.Detail, ' ')+1:], names); near != "" {
		return invalid("%v; did you mean %s?", err, near)
	}
	return invalid("%v; its columns are %s", err, strings.Join(names[:min(len(names), 50)], ", "))
}

func (c *compiler) nameColumns() error {
	for i, output := range c.bound.Outputs {
		name := output.Alias.Text
		if column, ok := output.Expr.(*sql.Column); ok && name == "" {
			name = column.Name.Text
		}
		switch {
		case name == "":
			return invalid("%[1]v needs an alias, to be a column of the view; write %[1]v AS name", c.statement.Query.Items[i].Expr)
		case c.checkColumnName(name) != nil:
			return c.checkColumnName(name)
		case rel.Constant(output.Expr):
			return unmergeable{invalid("column %s is a constant", name)}
		}
		c.view.Columns = append(c.view.Columns, catalog.Column{Name: name, Expr: catalog.Expr{Expr: output.Expr}})
	}
	return nil
}

func (c *compiler) checkColumnName(name string) error {
	switch {
	case strings.ContainsAny(name, " \t\r\n$*/\\") || strings.HasPrefix(strings.ToLower(name), catalog.HiddenPrefix):
		return invalid("%q cannot name a column; use an alias with no space, $, * or slash that does not start with %s", name, catalog.HiddenPrefix)
	case c.column(name) != nil:
		return invalid("duplicate column name %s; give one of them another alias", name)
	}
	return nil
}

func (c *compiler) column(name string) *catalog.Column { return columnNamed(c.view, name) }

func columnNamed(view *catalog.View, name string) *catalog.Column {
	if i := slices.IndexFunc(view.Columns, func(column catalog.Column) bool { return strings.EqualFold(column.Name, name) }); i >= 0 {
		return &view.Columns[i]
	}
	return nil
}

func (c *compiler) readAssertions() error {
	for _, name := range c.statement.NotNull {
		column := c.column(name.Text)
		if column == nil {
			return invalid("ASSERT NOT NULL names %s, but the view has no such column; name one of its outputs", name.Text)
		}
		c.view.NotNull = append(c.view.NotNull, column.Name)
	}
	return nil
}

// findKeys takes for keys what is grouped by, and also the outputs computed from
// that, which split no group.
func (c *compiler) findKeys() error {
	if _, err := merge.Compile(c.bound, c.view.Mode()); err != nil {
		return c.explain(err)
	}
	keys := slices.Clone(c.bound.Keys)
	for _, output := range c.bound.Outputs {
		if sql.Find(output.Expr, aggregate.Is) == nil && rel.IndexOf(keys, output.Expr) < 0 {
			keys = append(keys, output.Expr)
		}
	}
	types, err := c.keyTypes(keys)
	for i := 0; i < len(keys) && err == nil; i++ {
		if !slices.Contains(keyTypes, types[i]) {
			return invalid("%v is of type %s, which a view cannot be grouped by; CAST it to STRING", keys[i], types[i])
		}
		c.view.Keys = append(c.view.Keys, catalog.Key{Expr: catalog.Expr{Expr: keys[i]}, Type: types[i]})
	}
	return err
}

var keyTypes = []pinot.DataType{
	pinot.Int, pinot.Long, pinot.Float, pinot.Double, pinot.BigDecimal, pinot.Boolean, pinot.Timestamp, pinot.String, pinot.Bytes,
}

func (c *compiler) keyTypes(keys []sql.Expr) ([]pinot.DataType, error) {
	types := make([]pinot.DataType, len(keys))
	var computed []sql.Expr
	for i, key := range keys {
		if column, ok := key.(*sql.Column); ok {
			types[i] = c.view.Reads[column.Name.Text]
		} else {
			computed = append(computed, key)
		}
	}
	if len(computed) == 0 {
		return types, nil
	}
	probed, err := c.TypesOf(computed)
	for i := 0; i < len(types) && err == nil; i++ {
		if types[i] == "" {
			types[i], probed = probed[0], probed[1:]
		}
	}
	return types, err
}

func (c *compiler) findStates() (err error) {
	if c.program, err = merge.Compile(&rel.Block{Keys: c.view.KeyExprs(), Outputs: c.view.Computed()}, c.view.Mode()); err != nil {
		return c.explain(err)
	}
	for _, state := range c.program.States {
		if len(state.Kind.Cells()) == 0 {
			return unmergeable{invalid("an exact distinct count cannot be merged, as DISTINCTCOUNTHLL(%v) can", state.Arg)}
		}
		c.view.States = append(c.view.States, catalog.State{
			Kind: state.Kind, Arg: catalog.Expr{Expr: state.Arg}, Filter: catalog.Expr{Expr: state.Filter}, Size: state.Size,
		})
	}
	return nil
}
