package build

import (
	"context"
	"math"
	"regexp"
	"slices"

	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/sql"
)

// One grain with too many groups is split by the values of a key if it can be. Pinot tests a
// range on a column's dictionary, whereas it computes a hash anew for every row of every slice.

// keyRange is the values of a key from one up to another, where a null is no bound.
// The zero keyRange holds every group.
type keyRange struct {
	key      int
	from, to pinot.Value
}

// filter keeps the range's groups, given all the view's keys as a table spells them.
func (k keyRange) filter(keys []sql.Expr) sql.Expr {
	bound := func(op sql.Operator, value pinot.Value) sql.Expr {
		switch value.Kind() {
		case pinot.NullKind:
			return nil
		case pinot.TextKind:
			return sql.Apply(op, keys[k.key], sql.Str(value.Text()))
		}
		return sql.Apply(op, keys[k.key], sql.Int(value.Int()))
	}
	return sql.Apply(sql.And, bound(sql.Ge, k.from), bound(sql.Lt, k.to))
}

// splitByValues splits a slice of one grain where a sample of its rows suggests. It gives nothing
// if no key has enough values, or if the sample fails: hashes then do the work.
func (r *groupReader) splitByValues(ctx context.Context, s slice) []slice {
	keys := r.rangedKeys(s)
	if len(keys) == 0 || s.severalGrains(r.status.Time) || s.to-s.from < allHashes {
		return nil
	}
	sample, err := r.sample(ctx, s, keys)
	if err != nil {
		return nil
	}
	var chosen int
	var bounds []pinot.Value
	for column, key := range keys {
		found := boundsIn(sample, column)
		if len(found) > len(bounds) {
			chosen = key
			bounds = found
		}
	}
	return splitAt(s, chosen, bounds)
}

// rangedKeys lists the keys that a slice may be split by: plain columns whose comparisons
// put every row on one side. With null handling, a null is on neither.
func (r *groupReader) rangedKeys(s slice) []int {
	if s.values != (keyRange{}) {
		return []int{s.values.key}
	}
	if r.status.NullHandling || r.status.Inputs != nil {
		return nil
	}
	var keys []int
	for i := range r.status.Keys {
		column, plain := r.program.Query.Keys[i].(*sql.Column)
		if !plain {
			continue
		}
		field, _ := r.status.Inventory.Table.Schema.Field(column.Name.Text)
		if (field.Type == pinot.String || field.Type.Integral()) && !field.MultiValue() {
			keys = append(keys, i)
		}
	}
	return keys
}

// sample gives some keys of rows from all over a slice.
func (r *groupReader) sample(ctx context.Context, s slice, keys []int) ([][]pinot.Value, error) {
	const sampleRows = 2000
	stride := int64(EstimateRows(r.status, r.source.segments, s.time))/sampleRows | 1
	spaced := sql.Apply(sql.Eq, sql.Fn("MOD", pinot.DocID, sql.Int(stride)), sql.Int(0))
	query := &sql.Select{
		From: r.status.Base.Source(), Limit: new(min(2*sampleRows, r.limit)),
		Where: sql.Apply(sql.And, r.source.filter(s.time), r.baseFilter(&batch{slice: s}), spaced),
	}
	for column, key := range keys {
		query.Items = append(query.Items, merge.Aliased(r.program.Query.Keys[key], column))
	}
	r.asking.Lock()
	defer r.asking.Unlock()
	return r.source.broker.Select(ctx, pinot.Query{Table: r.status.Base, SQL: query.String(), Options: r.program.Options(r.source.options)})
}

// plainBound matches the texts that every release reads as they are in a range, and that sort
// alike in any encoding.
var plainBound = regexp.MustCompile(`^\w[\w.:@/-]{0,99}$`)

// boundsIn lists, in order, the values of a sample's column that can bound a range.
func boundsIn(sample [][]pinot.Value, column int) []pinot.Value {
	const exactInDouble = 1 << 53
	var bounds []pinot.Value
	for _, row := range sample {
		value := row[column]
		exact := value.Kind() == pinot.WholeKind && math.Abs(value.Float()) < exactInDouble
		if exact || plainBound.MatchString(value.Text()) {
			bounds = append(bounds, value)
		}
	}
	slices.SortFunc(bounds, pinot.Value.Compare)
	return slices.Compact(bounds)
}

// splitAt divides a slice so that each piece has as many of some bounds, which lie in it. It gives
// nothing if they are too few to say much.
func splitAt(s slice, key int, bounds []pinot.Value) []slice {
	if len(bounds) < 4*ways {
		return nil
	}
	smaller := make([]slice, ways)
	for i := range smaller {
		smaller[i] = s
		smaller[i].values.key = key
		if i > 0 {
			cut := bounds[i*len(bounds)/ways]
			smaller[i].values.from = cut
			smaller[i-1].values.to = cut
		}
	}
	return smaller
}
