package build

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// values is everything that is known of one group.
type values struct {
	kind    catalog.RowKind
	keys    []pinot.Value
	order   []pinot.Value // the keys as they read, with a default for each null
	rows    int64         // of the base table, each counted in only one group
	states  [][]pinot.Value
	outputs []merge.Cell
	time    timerange.Instant
	// spoiled says that one of the states means nothing.
	spoiled bool
	// hidden says that the group fails the view's HAVING.
	hidden bool
}

// finish computes the row of one of a batch's groups, in which some keys are null.
func (r *groupReader) finish(ctx context.Context, b *batch, group *merge.Group, nulls []int) (*values, error) {
	view := r.status.View
	outputs, err := r.outputs(ctx, b, group)
	if err != nil {
		return nil, err
	}
	passes, err := r.passes(ctx, b, group)
	if err != nil {
		return nil, err
	}
	v := &values{keys: group.Keys, order: group.Keys, rows: r.program.RowsOnce(group), outputs: outputs, hidden: !passes}
	v.states = make([][]pinot.Value, 0, len(group.States))
	for _, state := range group.States {
		v.states = append(v.states, state.Cells())
		v.spoiled = v.spoiled || aggregate.Unstorable(state)
	}
	if len(nulls) > 0 {
		v.keys = slices.Clone(v.keys)
	}
	for _, key := range nulls {
		if err := r.checkDefault(view.Keys[key], v.keys[key]); err != nil {
			return nil, err
		}
		v.keys[key] = pinot.Value{}
	}
	if view.Time != nil {
		first := timerange.Instant(outputs[len(outputs)-2].Value.Int())
		last := timerange.Instant(outputs[len(outputs)-1].Value.Int())
		step := view.Time.Grain.Step(first)
		if last >= step.End {
			return nil, fmt.Errorf("Pinot puts %v and %v in one grain, and Decant does not; their time zone rules may differ", first, last) //nolint:staticcheck // a name
		}
		v.time = step.Start
	}
	return v, nil
}

// checkDefault checks that a null key will read as it does in the base table.
func (r *groupReader) checkDefault(key catalog.Key, reads pinot.Value) error {
	schema := &r.status.Storage.Schema
	field, _ := schema.Field(key.Column)
	fallback, err := schema.Default(field)
	if err == nil && fallback != reads && (key.Type != pinot.Timestamp || fallback.Int() != reads.Int()) {
		return fmt.Errorf("nulls of %v read as %v, but as %v in the view; create it again", key.Expr, reads, fallback)
	}
	return err
}

// outputs computes a group's outputs from its states. Where Decant is unsure what Pinot
// would give, as for a function of NaN, it has Pinot compute them from the base table.
func (r *groupReader) outputs(ctx context.Context, b *batch, group *merge.Group) ([]merge.Cell, error) {
	outputs, doubt := b.groups.Outputs(group, nil)
	if doubt == nil {
		return outputs, nil
	}
	return r.askedOutputs(ctx, b, group, doubt)
}

// askedOutputs gives Pinot's outputs for a group, about which Decant has some doubt.
func (r *groupReader) askedOutputs(ctx context.Context, b *batch, group *merge.Group, doubt error) ([]merge.Cell, error) {
	if b.asked == nil {
		var err error
		b.asked, err = r.askOutputs(ctx, b, nil)
		if err != nil {
			return nil, fmt.Errorf("%v, and Pinot does not give the value either: %w", doubt, err) //nolint:errorlint // Pinot's error decides what happens next
		}
	}
	asked := b.asked[keyOf(group.Keys)]
	if asked.rows != group.Rows() {
		return nil, pinot.Unsettled("a group had %d rows, and then %d", group.Rows(), asked.rows)
	}
	return asked.outputs, nil
}

// passes applies the view's HAVING to a group. Where Decant is unsure, it has Pinot apply it.
func (r *groupReader) passes(ctx context.Context, b *batch, group *merge.Group) (bool, error) {
	passes, doubt := b.groups.Passes(group)
	if doubt == nil {
		return passes, nil
	}
	// A group that Pinot leaves out has failed HAVING only if Pinot has all of its rows.
	if _, err := r.askedOutputs(ctx, b, group, doubt); err != nil {
		return false, err
	}
	if b.passing == nil {
		passing, err := r.askOutputs(ctx, b, r.program.Query.Having)
		if err != nil {
			return false, fmt.Errorf("%v, and Pinot does not apply HAVING either: %w", doubt, err) //nolint:errorlint // Pinot's error decides what happens next
		}
		b.passing = passing
	}
	_, passes = b.passing[keyOf(group.Keys)]
	return passes, nil
}

// groupKey is equal for groups whose keys read the same.
type groupKey string

func keyOf(keys []pinot.Value) groupKey {
	var key []byte
	for _, value := range keys {
		key = value.AppendKey(key)
	}
	return groupKey(key)
}

// askedGroup is a group as Pinot finished it.
type askedGroup struct {
	rows    int64
	outputs []merge.Cell
}

// askOutputs runs the view's own query for a batch, on all of the bucket's segments, with or
// without a HAVING. Its limit is above the number of groups, so Pinot trims none before that.
func (r *groupReader) askOutputs(ctx context.Context, b *batch, having sql.Expr) (map[groupKey]askedGroup, error) {
	r.asking.Lock()
	defer r.asking.Unlock()
	q := r.program.Query
	segments := r.source.rows()
	if len(r.old.Parts) > 0 {
		segments = pinot.InSegments(freshness.Names(slices.Concat(r.source.segments, r.status.Sources(r.span))))
	}
	r.queries++
	where := sql.Apply(sql.And, r.status.TimeFilter(timerange.Set{b.slice.time}), segments, r.baseFilter(b))
	definition := &sql.Select{From: r.status.Base.Source(), Where: where, GroupBy: q.Keys, Having: having, Limit: new(r.limit + 1)}
	for i, e := range slices.Concat(q.Keys, []sql.Expr{sql.Fn("COUNT", &sql.Star{})}, q.Shown()) {
		definition.Items = append(definition.Items, merge.Aliased(e, i))
	}
	result, err := r.source.broker.Query(ctx, pinot.Query{Table: r.status.Base, SQL: definition.String(), Options: r.program.Options(r.source.options)})
	r.source.noteRead()
	if err != nil || result.Len() == 0 {
		return map[groupKey]askedGroup{}, err
	}
	types := result.Table.Schema.Types[len(q.Keys)+1:]
	columns := computedColumns(r.status.View)
	for i, column := range columns {
		types[i] = typeOfOutput(types[i], column)
	}
	rows, err := result.Rows(r.zone)
	if err != nil {
		return nil, err
	}
	asked := make(map[groupKey]askedGroup, len(rows))
	for _, row := range rows {
		group := askedGroup{rows: row[len(q.Keys)].Int()}
		for i, value := range row[len(q.Keys)+1:] {
			if types[i] == pinot.Bytes && !value.IsNull() {
				value = pinot.Text(asHex(value.Text()))
			}
			group.outputs = append(group.outputs, merge.Cell{Value: value, Type: types[i]})
		}
		asked[keyOf(row[:len(q.Keys)])] = group
	}
	return asked, nil
}

// typeOfOutput is the type to read a column's values as. The single-stage engine gives no
// type for a cast after aggregation, and calls a sketch or an exact sum a STRING.
func typeOfOutput(given pinot.DataType, column catalog.Column) pinot.DataType {
	switch {
	case given != "OBJECT" && given != pinot.String:
		return given
	case column.Type == pinot.Timestamp:
		return pinot.Long
	}
	return column.Type
}

// asHex takes a sketch as Pinot prints it, which for some kinds is base64.
func asHex(sketch string) string {
	_, err := hex.DecodeString(sketch)
	if err == nil {
		return sketch
	}
	decoded, _ := base64.StdEncoding.DecodeString(sketch) // Pinot has no third form
	return hex.EncodeToString(decoded)
}
