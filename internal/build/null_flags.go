package build

import (
	"context"
	"slices"

	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/sql"
)

// fetchFlagged is fetchBatches in one read, with no need of findNulls. It groups by a further
// key for each that may be null, which says whether it is. The reader must have no old parts.
func (r *groupReader) fetchFlagged(ctx context.Context, s slice) ([]*batch, error) {
	nullable := r.status.NullableKeys()
	block := blockOf(r.status)
	for _, key := range nullable {
		isNull := sql.Apply(sql.IsNull, r.status.Keys[key].Expr.Expr)
		block.Keys = append(block.Keys, &sql.Case{Whens: []sql.When{{If: isNull, Then: sql.Int(1)}}, Else: sql.Int(0)})
	}
	program, err := merge.Compile(block, r.status.Mode())
	if err != nil {
		return nil, err
	}
	flagged, err := r.fetch(ctx, program, &batch{slice: s})
	if err != nil {
		return nil, err
	}
	return r.divideByFlags(flagged, nullable, s)
}

// divideByFlags gives a batch for each combination of null keys, whose groups lack the flags.
func (r *groupReader) divideByFlags(flagged *merge.Groups, nullable []int, s slice) ([]*batch, error) {
	first := len(r.status.Keys)
	end := first + len(nullable)
	batches := []*batch{r.newBatch(s, nullable, nil)}
	batches[0].groups = r.program.NewGroups()
	for _, group := range flagged.All {
		nulls := flaggedKeys(nullable, group.Keys[first:end])
		at := slices.IndexFunc(batches, func(b *batch) bool { return slices.Equal(b.nulls, nulls) })
		if at < 0 {
			at = len(batches)
			batches = append(batches, r.newBatch(s, nullable, nulls))
			batches[at].groups = r.program.NewGroups()
		}
		groups := batches[at].groups
		if groups.KeyTypes == nil {
			groups.KeyTypes = slices.Concat(flagged.KeyTypes[:first], flagged.KeyTypes[end:])
		}
		position, err := groups.Find(slices.Concat(group.Keys[:first], group.Keys[end:]))
		if err != nil {
			return nil, err
		}
		// The flags change no output, so both programs have the same states.
		groups.All[position].States = group.States
	}
	return batches, nil
}

// flaggedKeys lists those of some keys whose flag is set.
func flaggedKeys(keys []int, flags []pinot.Value) []int {
	var set []int
	for i, key := range keys {
		if flags[i].Int() == 1 {
			set = append(set, key)
		}
	}
	return set
}
