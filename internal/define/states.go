package define

import (
	"context"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/reason"
	"decant/internal/refusal"
	"decant/internal/rel"
	"decant/internal/sql"
	"decant/rewrite"
)

// unmergeable says why a definition is not one aggregation whose states can be merged.
// The view can still store rows.
type unmergeable struct{ error }

func (c *compiler) readsOneWholeTable() bool {
	inputs := c.target.Inputs
	return len(inputs) == 1 && inputs[0].Table != nil && !inputs[0].Partial
}

// isOneSelect reports whether the query is one basic SELECT from all of one table.
func (c *compiler) isOneSelect() bool {
	return c.readsOneWholeTable() && !c.statement.NotBasic && c.query.With == nil && c.query.From.Query == nil
}

// storeStates makes the view one whose rows are the groups of its states, or fails, perhaps as unmergeable.
func (c *compiler) storeStates(ctx context.Context) error {
	query := *c.query
	switch {
	case query.Offset > 0 || query.Limit != nil && query.OrderBy != nil:
		return unmergeable{invalid("LIMIT leaves out rows")}
	case query.Limit != nil || query.OrderBy != nil:
		c.warn("ORDER BY and LIMIT have no effect: a view holds all of its query's rows")
		query.OrderBy = nil
		query.Limit = nil
	}
	if err := c.compileCore(ctx, &query, c.checkColumnName); err != nil {
		return err
	}
	column := c.timeColumn()
	if column != nil && c.showsInstants(column) {
		c.instants = column.Name
	}
	err := c.prober.CheckStates(ctx, c.view)
	if c.view.Having.Expr != nil && refusal.KindOf(err) == refusal.Invalid {
		return unmergeable{err} // The multi-stage engine may run it.
	}
	return err
}

// compileCore finds the columns, keys, states and time of a grouped query over the base table.
func (c *compiler) compileCore(ctx context.Context, query *sql.Select, checkName func(string) error) error {
	core, err := c.bind(*query)
	if err != nil {
		return err
	}
	if err := c.nameColumns(core, query.Items, checkName); err != nil {
		return err
	}
	if err := c.findKeys(ctx, core); err != nil {
		return err
	}
	if err := c.checkArrayKeys(); err != nil {
		return err
	}
	if err := c.findStates(); err != nil {
		return err
	}
	if err := c.checkKinds(ctx); err != nil {
		return err
	}
	if err := c.checkHaving(); err != nil {
		return err
	}
	if err := c.findTime(); err != nil {
		return err
	}
	c.addSpareStates()
	c.typeColumns()
	return nil
}

// addSpareStates lets a view that is built without null handling serve queries with it too.
func (c *compiler) addSpareStates() {
	for _, state := range rewrite.SpareStates(c.view, c.base, c.target.Settings.Release) {
		if c.view.Stored(state) == nil {
			c.view.States = append(c.view.States, catalog.State{
				Kind: state.Kind, Arg: catalog.Expr{Expr: state.Arg}, Filter: catalog.Expr{Expr: state.Filter}, Spare: true,
			})
		}
	}
}

// bind resolves a query's names, and notes what it reads of the table.
func (c *compiler) bind(query sql.Select) (*rel.Block, error) {
	// The single-stage engine lets only a table's name qualify a column, so an alias takes its place.
	alias := query.From.Alias
	if alias.Text != "" {
		query.From = &sql.Source{Table: sql.TableName{Name: alias}}
	}
	core, err := rel.Bind(&query, c.base, rel.Dialect{IgnoresCase: true})
	if err != nil {
		return nil, c.explain(err)
	}
	c.view.Filter = catalog.Expr{Expr: core.Filter}
	c.view.Having = catalog.Expr{Expr: core.Having}
	c.view.Projection = core.Selection
	c.view.Reads = map[string]pinot.DataType{}
	c.view.Arrays = nil
	for _, name := range rel.Columns(slices.Concat(core.Shown(), core.Keys, []sql.Expr{core.Filter, core.Having})...) {
		field, _ := c.base.Schema.Field(name)
		c.view.Reads[name] = field.Type
		if field.MultiValue() {
			c.view.Arrays = append(c.view.Arrays, name)
		}
	}
	return core, nil
}

// checkHaving refuses a HAVING that a build could not decide from the states as Pinot does from the rows.
func (c *compiler) checkHaving() error {
	having := c.view.Having.Expr
	if having == nil {
		return nil
	}
	hasFilter := func(e sql.Expr) bool {
		call, ok := e.(*sql.Call)
		return ok && call.Filter != nil
	}
	selectsFilter := slices.ContainsFunc(c.view.Computed(), func(item sql.SelectItem) bool { return sql.Find(item.Expr, hasFilter) != nil })
	isTimestampKey := func(e sql.Expr) bool {
		key := c.program.KeyIndex(e)
		return key >= 0 && c.view.Keys[key].Type == pinot.Timestamp
	}
	switch {
	case c.keptWhole():
		return unmergeable{invalid("%s is false", catalog.SplitProperty)}
	case !rel.Predicate(having):
		return unmergeable{invalid("HAVING %v is not a comparison", having)}
	case sql.Find(having, hasFilter) != nil && !selectsFilter:
		return unmergeable{invalid("Pinot may ignore a FILTER in HAVING unless the select list has one")}
	case sql.Find(withoutAggregates(having), isTimestampKey) != nil || len(c.program.Derived) > 0:
		return unmergeable{invalid("HAVING tests a TIMESTAMP key or a function of a key; move that to WHERE")}
	}
	return nil
}

// withoutAggregates blanks out the aggregates in an expression.
func withoutAggregates(e sql.Expr) sql.Expr {
	return sql.Replace(e, func(e sql.Expr) sql.Expr {
		if aggregate.Is(e) {
			return sql.Int(0)
		}
		return nil
	})
}

// explain turns a reason into a refusal, with a guess at a misspelt column.
func (c *compiler) explain(err error) error {
	miss := reason.Of(err, reason.UnsupportedQuery)
	if miss.Code != reason.UnknownColumn {
		return unmergeable{invalid("%v", err)}
	}
	var names []string
	for _, field := range c.base.Schema.Fields() {
		names = append(names, field.Name)
	}
	near := nearest(miss.Detail[strings.LastIndexByte(miss.Detail, ' ')+1:], names)
	if near != "" {
		return invalid("%v; did you mean %s?", err, near)
	}
	return invalid("%v; its columns are %s", err, strings.Join(names[:min(len(names), 50)], ", "))
}

func (c *compiler) nameColumns(core *rel.Block, written []sql.SelectItem, checkName func(string) error) error {
	for i, output := range core.Outputs {
		name := output.Alias.Text
		if column, ok := output.Expr.(*sql.Column); ok && name == "" {
			name = column.Name.Text
		}
		if name == "" {
			return invalid("%[1]v needs an alias, to be a column of the view; write %[1]v AS name", written[i].Expr)
		}
		if err := checkName(name); err != nil {
			return err
		}
		if rel.Constant(output.Expr) {
			return unmergeable{invalid("column %s is a constant", name)}
		}
		c.view.Columns = append(c.view.Columns, catalog.Column{Name: name, Expr: catalog.Expr{Expr: output.Expr}})
	}
	return nil
}

// findKeys takes for keys what is grouped by, and also the outputs computed from
// that, which split no group.
func (c *compiler) findKeys(ctx context.Context, core *rel.Block) error {
	if _, err := merge.Compile(core, c.view.Mode()); err != nil {
		return c.explain(err)
	}
	keys := slices.Clone(core.Keys)
	for _, output := range core.Outputs {
		if sql.Find(output.Expr, aggregate.Is) == nil && rel.IndexOf(keys, output.Expr) < 0 {
			keys = append(keys, output.Expr)
		}
	}
	types, err := c.keyTypes(ctx, keys)
	if err != nil {
		return err
	}
	for i, key := range keys {
		if !slices.Contains(storableTypes, types[i]) {
			return invalid("%v is of type %s, which a view cannot be grouped by; CAST it to STRING", key, types[i])
		}
		c.view.Keys = append(c.view.Keys, catalog.Key{Expr: catalog.Expr{Expr: key}, Type: types[i]})
	}
	return nil
}

var storableTypes = []pinot.DataType{
	pinot.Int, pinot.Long, pinot.Float, pinot.Double, pinot.BigDecimal, pinot.Boolean, pinot.Timestamp, pinot.String, pinot.Bytes,
}

// keyTypes takes a plain column's type from the schema, and asks Pinot for the others.
func (c *compiler) keyTypes(ctx context.Context, keys []sql.Expr) ([]pinot.DataType, error) {
	types := make([]pinot.DataType, len(keys))
	var computed []sql.Expr
	var positions []int
	for i, key := range keys {
		if column, ok := key.(*sql.Column); ok {
			types[i] = c.view.Reads[column.Name.Text]
			continue
		}
		computed = append(computed, key)
		positions = append(positions, i)
	}
	if len(computed) == 0 {
		return types, nil
	}
	probed, err := c.prober.KeyTypes(ctx, c.base.Name, computed)
	if err != nil {
		return nil, err
	}
	for i, position := range positions {
		types[position] = probed[i]
	}
	return types, nil
}

func (c *compiler) findStates() error {
	program, err := merge.Compile(c.view.Core(), c.view.Mode())
	if err != nil {
		return c.explain(err)
	}
	c.program = program
	for _, state := range program.States {
		c.view.States = append(c.view.States, catalog.StateOf(state))
	}
	return nil
}
