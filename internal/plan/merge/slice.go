package merge

import (
	"hash/maphash"
	"slices"

	"decant/internal/pinot"
)

// Hash spreads groups evenly by their keys. It differs from one process to the next.
type Hash uint32

// Hashes is how many there are.
const Hashes = 1 << 32

var hashSeed = maphash.MakeSeed()

// HashOf is the hash of one key.
func HashOf(key pinot.Value) Hash { return Hash(maphash.Comparable(hashSeed, key)) }

// With is the hash of some keys and one more. That of no keys is zero.
func (h Hash) With(next Hash) Hash { return h*0x9E3779B1 + next }

// Slice is the groups whose hashes are from Start up to End. No group is in two slices.
type Slice struct{ Start, End int64 }

// Has reports whether the groups with a hash are in the slice.
func (s Slice) Has(h Hash) bool { return uint64(int64(h)-s.Start) < uint64(s.End-s.Start) }

// Take makes a collection of the groups in a slice. The two collections share those groups,
// so each slice can be taken only once.
func (g *Groups) Take(slice Slice) *Groups {
	taken := g.program.NewGroups()
	taken.KeyTypes = g.KeyTypes
	for _, group := range g.All {
		var hash Hash
		var key []byte
		for _, value := range group.Keys[:len(g.program.Query.Keys)] {
			hash = hash.With(HashOf(value))
		}
		if !slice.Has(hash) {
			continue
		}
		for _, value := range group.Keys[:len(g.program.Query.Keys)] {
			key = value.AppendKey(key)
		}
		group.next = 0 // it was a position in g
		taken.index[string(key)] = len(taken.All)
		taken.All = append(taken.All, group)
	}
	return taken
}

// KeepBest adds the groups of another slice, and then keeps only those that pass HAVING and
// come within the query's OFFSET and LIMIT. What it keeps can be finished, but not merged into.
func (g *Groups) KeepBest(other *Groups, types []pinot.DataType) error {
	if err := g.program.checkHaving(types); err != nil {
		return err
	}
	g.KeyTypes = other.KeyTypes
	g.All = append(g.All, other.All...)
	kept, err := g.keep(types)
	if err != nil {
		return err
	}
	q := g.program.Query
	count := min(q.Offset+*q.Limit, len(kept))
	g.All = make([]*Group, count)
	if count == 0 {
		return nil
	}
	for i, best := range first(kept, count, func(a, b ranked) int { return compareRows(q.OrderBy, a.by, b.by) }) {
		// Groups are allocated in batches, and a copy lets the rest of its batch go.
		g.All[i] = &Group{Keys: slices.Clone(best.group.Keys), States: slices.Clone(best.group.States)}
	}
	return nil
}
