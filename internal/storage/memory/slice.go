package memory

import (
	"context"

	"decant/internal/plan/merge"
)

// hashedKey names the hashes of one of a scan's keys, for the values of one dictionary.
type hashedKey struct {
	key        int
	dictionary *dictionary
}

// SliceInto is Into for the groups of one slice. A Scan may be run for one slice after another.
func (s *Scan) SliceInto(ctx context.Context, slice merge.Slice, groups *merge.Groups, maxGroups int) (matched int64, err error) {
	return s.run(ctx, &cursor{Scan: s, groups: groups, maxGroups: maxGroups, slice: &slice})
}

// keepSlice drops the selected rows whose groups are in other slices.
func (c *cursor) keepSlice(part *Part) {
	c.hashes = append(c.hashes[:0], make([]merge.Hash, len(c.rows))...)
	hashes := c.hashes
	for k, key := range c.keys[:c.grouping] {
		byCode := c.hashesOf(k, part)
		codes := part.columns[key.column].codes
		for i, row := range c.rows {
			hashes[i] = hashes[i].With(byCode[codes[row]])
		}
	}
	kept := c.rows[:0]
	for i, row := range c.rows {
		if c.slice.Has(hashes[i]) {
			kept = append(kept, row)
		}
	}
	c.rows = kept
}

// hashesOf gives the hashes of a key by code. They are computed once for all slices.
func (s *Scan) hashesOf(k int, part *Part) []merge.Hash {
	id := hashedKey{k, part.columns[s.keys[k].column].dictionary}
	if hashes, ok := s.hashed[id]; ok {
		return hashes
	}
	values := id.dictionary.all()
	hashes := make([]merge.Hash, len(values))
	for code, value := range values {
		hashes[code] = merge.HashOf(s.keys[k].of(value))
	}
	if s.hashed == nil {
		s.hashed = map[hashedKey][]merge.Hash{}
	}
	s.hashed[id] = hashes
	return hashes
}
