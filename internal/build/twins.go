package build

import (
	"context"
	"slices"

	"decant/catalog"
	"decant/internal/aggregate"
	"decant/internal/plan/merge"
	"decant/internal/sql"
)

// findNulls lists the combinations of key columns that may be null together. With
// null handling off a null reads as a default, yet IS NULL still finds it, so the
// view must keep it too. Each combination is read under a filter of its own, since
// old releases evaluate IS NULL wrongly as a group key.
func (r *groupReader) findNulls(ctx context.Context) error {
	for _, key := range r.status.NullableKeys() {
		known := len(r.patterns)
		for _, pattern := range r.patterns[:known] {
			pattern = append(slices.Clone(pattern), key)
			found, err := r.anyRow(ctx, append(slices.Clone(r.nullable), key), pattern)
			if err != nil {
				return err
			}
			if found {
				r.patterns = append(r.patterns, pattern)
			}
		}
		if len(r.patterns) > known {
			r.nullable = append(r.nullable, key)
		}
	}
	return nil
}

// anyRow reports whether the segments or the old parts have a row in which, of some
// keys, just nulls are null.
func (r *groupReader) anyRow(ctx context.Context, keys, nulls []int) (bool, error) {
	inBase, inParts := r.nullFilters(keys, nulls)
	rows, err := r.source.count(ctx, sql.Apply(sql.And, r.source.filter(r.span), inBase), false)
	if err == nil && rows == 0 && len(r.old.Parts) > 0 {
		rows, err = r.source.broker.Count(ctx, r.status.Storage.Table, sql.Apply(sql.And, catalog.InStates(r.old.Parts...), inParts))
	}
	return rows > 0, err
}

func (r *groupReader) nullFilters(keys, nulls []int) (inBase, inParts sql.Expr) {
	for _, i := range keys {
		key := r.status.Keys[i]
		test := sql.IsNotNull
		if slices.Contains(nulls, i) {
			test = sql.IsNull
		}
		inBase = sql.Apply(sql.And, inBase, sql.Apply(test, key.Expr.Expr))
		inParts = sql.Apply(sql.And, inParts, sql.Apply(test, sql.Col(key.Column)))
	}
	return inBase, inParts
}

// member is a group with the batch that it is in.
type member struct {
	batch *batch
	group *merge.Group
}

// writeBatches writes the groups of one slice. Twins, which package catalog explains,
// read the same and so hash into the same slice.
func (r *groupReader) writeBatches(ctx context.Context, batches []*batch, writer groupWriter) error {
	joined := &batch{groups: r.program.NewGroups(), slice: batches[0].slice}
	for _, alike := range r.groupsThatReadAlike(batches) {
		kind := catalog.PlainRow
		if len(alike) > 1 {
			kind = catalog.TwinRow
		}
		for _, m := range alike {
			r.matched += r.program.RowsOnce(m.group)
			if err := r.writeGroup(ctx, m, m.batch.nulls, kind, writer); err != nil {
				return err
			}
		}
		if kind == catalog.PlainRow {
			continue
		}
		group, nulls, err := join(joined, alike)
		if err == nil {
			err = r.writeGroup(ctx, member{joined, group}, nulls, catalog.JoinedRow, writer)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *groupReader) writeGroup(ctx context.Context, m member, nulls []int, kind catalog.RowKind, writer groupWriter) error {
	v, err := r.finish(ctx, m.batch, m.group, nulls)
	if err != nil {
		return err
	}
	v.kind = kind
	return writer(ctx, v)
}

// groupsThatReadAlike lists the groups that have rows, each with its twins.
func (r *groupReader) groupsThatReadAlike(batches []*batch) [][]member {
	var sets [][]member
	positions := map[groupKey]int{}
	// A projection's rows stay apart however alike they are.
	twinsPossible := len(batches) > 1 && r.status.MayHaveTwins()
	for _, b := range batches {
		for _, group := range b.groups.All {
			if group.Rows() == 0 {
				continue
			}
			if twinsPossible {
				key := keyOf(group.Keys)
				if position, seen := positions[key]; seen {
					sets[position] = append(sets[position], member{b, group})
					continue
				}
				positions[key] = len(sets)
			}
			sets = append(sets, []member{{b, group}})
		}
	}
	return sets
}

// join adds to a batch the group that twins make together. It also gives the keys that are null in all of them.
func join(into *batch, twins []member) (joined *merge.Group, nulls []int, err error) {
	into.groups.KeyTypes = twins[0].batch.groups.KeyTypes
	position, err := into.groups.Find(twins[0].group.Keys)
	if err != nil {
		return nil, nil, err
	}
	joined = into.groups.All[position]
	nulls = slices.Clone(twins[0].batch.nulls)
	for _, twin := range twins {
		nulls = slices.DeleteFunc(nulls, func(key int) bool { return !slices.Contains(twin.batch.nulls, key) })
		for i, state := range twin.group.States {
			if err := aggregate.Merge(joined.States[i], state); err != nil {
				return nil, nil, err
			}
		}
	}
	return joined, nulls, nil
}
