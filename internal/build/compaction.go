package build

import (
	"cmp"
	"context"
	"slices"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sql"
)

// Each patch adds a part, and lengthens the lists of removed rows that every read carries. So a
// patch also takes in the remaining rows of a few parts, which then leave the view.
const (
	// mostSmallParts is how many parts below smallPart rows a bucket may have before some are merged.
	mostSmallParts = 8
	smallPart      = 50_000
	// A part is worn once one in wornShare of its rows is removed.
	wornShare = 5
	// Past usualMarked parts with removed rows in a view the smallest are rewritten, and past mostMarked it is rebuilt.
	usualMarked = 32
	mostMarked  = 256
	// compactedRows is about the most rows that one patch rewrites, so that it delays the next only a little.
	compactedRows = 100_000
)

// dueParts names the parts to rewrite, given those of each bucket and the size below which one is small.
func dueParts(buckets [][]catalog.Part, small int64) map[string]bool {
	var wanted, marked []catalog.Part
	for _, parts := range buckets {
		wanted = append(wanted, smallestAlike(parts, small)...)
		marked = append(marked, slices.DeleteFunc(slices.Clone(parts), func(part catalog.Part) bool { return part.Removed.Count == 0 })...)
	}
	slices.SortStableFunc(marked, bySize)
	for i, part := range marked {
		if i < len(marked)-usualMarked || part.Removed.Count*wornShare >= part.Rows {
			wanted = append(wanted, part)
		}
	}
	due := map[string]bool{}
	var rows int64
	for _, part := range wanted {
		if rows < compactedRows && !due[part.Name] {
			due[part.Name] = true
			rows += part.Shown()
		}
	}
	return due
}

func bySize(a, b catalog.Part) int { return cmp.Compare(a.Shown(), b.Shown()) }

// smallestAlike picks half of a bucket's small parts if it has too many, and then each next one that is no
// larger than those together. So a row is rewritten about once for each doubling of its part.
func smallestAlike(parts []catalog.Part, small int64) []catalog.Part {
	parts = slices.DeleteFunc(slices.Clone(parts), func(part catalog.Part) bool { return part.Shown() >= small })
	if len(parts) <= mostSmallParts {
		return nil
	}
	slices.SortStableFunc(parts, bySize)
	var rows int64
	for i, part := range parts {
		if i >= len(parts)/2 && part.Shown() > rows {
			return parts[:i]
		}
		rows += part.Shown()
	}
	return parts
}

// compact moves the rows of the parts that are due among the new ones.
func (r *revision) compact(ctx context.Context, buckets []*revisedBucket) error {
	var kept [][]catalog.Part
	for _, bucket := range buckets {
		kept = append(kept, bucket.kept)
	}
	small := int64(smallPart)
	if most := r.view.Policy.MaxPartRows; most > 0 {
		small = min(small, int64(most+1)/2)
	}
	due := dueParts(kept, small)
	staying := slices.DeleteFunc(slices.Concat(kept...), func(part catalog.Part) bool { return due[part.Name] || part.Removed.Count == 0 })
	if len(staying) > mostMarked {
		return needsRebuild("it touches more than %d parts", mostMarked)
	}
	for _, bucket := range buckets {
		for _, part := range bucket.kept {
			if !due[part.Name] {
				continue
			}
			if err := r.carry(ctx, part); err != nil {
				return err
			}
		}
		bucket.kept = slices.DeleteFunc(bucket.kept, func(part catalog.Part) bool { return due[part.Name] })
	}
	return nil
}

// carry adds the rows that a part still shows, and fails unless it has read them all.
func (r *revision) carry(ctx context.Context, part catalog.Part) error {
	var carried int64
	for first := int64(0); first < part.Rows; first += int64(r.limit) {
		page := sql.Apply(sql.And, catalog.InPartRows(part, first, int64(r.limit)), catalog.CountedRows(part), catalog.Passing(part))
		rows, err := r.read(ctx, []catalog.Part{part}, page)
		for i := 0; err == nil && i < len(rows); i++ {
			err = r.add(ctx, rows[i])
		}
		if err != nil {
			return err
		}
		carried += int64(len(rows))
	}
	if carried != part.Shown() {
		return pinot.Unsettled("the broker returns %d of the %d rows of part %s", carried, part.Shown(), part.Name)
	}
	return nil
}
