package table

import (
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"

	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/sink/feed"
)

func TestOnlyAChangedChunkGetsANewStamp(t *testing.T) {
	source := &Source{}
	segment := freshness.Segment{Segment: pinot.Segment{Name: "a b/c"}, Hash: 1}
	list := func(positions *roaring.Bitmap) (labels []feed.Label, stamps []string) {
		for _, b := range source.chunks(&freshness.Inventory{}, segment, positions) {
			labels = append(labels, b.Label)
			stamps = append(stamps, b.Stamp)
		}
		return labels, stamps
	}
	positions := roaring.New()
	positions.AddRange(0, 3*chunkRows+5)
	positions.RemoveRange(chunkRows, 2*chunkRows)
	labels, before := list(positions)
	if want := []feed.Label{"a+b%2Fc.3", "a+b%2Fc.2", "a+b%2Fc.0"}; !slices.Equal(labels, want) || !labels[0].Valid() {
		t.Fatalf("the chunks are %v, want %v", labels, want)
	}

	positions.Remove(2*chunkRows + 7)
	_, after := list(roaring.BitmapOf(positions.ToArray()...)) // in another encoding
	if after[0] != before[0] || after[1] == before[1] || after[2] != before[2] {
		t.Errorf("a row of the middle chunk was superseded, and the stamps went from %v to %v", before, after)
	}

	segment.Hash = 2
	if _, replaced := list(positions); replaced[0] == after[0] {
		t.Error("a replaced segment kept its stamp")
	}
}
