package merge

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestFirstIsTheStartOfAStableSort(t *testing.T) {
	type item struct{ rank, position int }
	byRank := func(a, b item) int { return cmp.Compare(a.rank, b.rank) }
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		items := make([]item, 1+random.IntN(60))
		for i := range items {
			items[i] = item{random.IntN(12), i}
		}
		n := 1 + random.IntN(len(items))
		want := slices.SortedStableFunc(slices.Values(items), byRank)[:n]
		if got := first(slices.Clone(items), n, byRank); !slices.Equal(got, want) {
			t.Fatalf("the first %d of %v: got %v, want %v", n, items, got, want)
		}
	}
}
