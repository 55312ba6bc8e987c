package build

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"

	"decant/catalog"
)

// A view of a million rows takes a thousand patches, each of which replaces rows all over it.
func TestCompactionBoundsPartsAndWork(t *testing.T) {
	const patches, replaced = 1000, 1000
	random := rand.New(rand.NewPCG(1, 1))
	var parts []catalog.Part
	for i := range 10 {
		parts = append(parts, catalog.Part{Name: fmt.Sprint("base", i), Rows: 100_000})
	}
	var rewritten int64
	for patch := range patches {
		for range replaced {
			row := random.Int64N(1_000_000 - replaced)
			at := slices.IndexFunc(parts, func(part catalog.Part) bool { row -= part.Shown(); return row < 0 })
			parts[at].Removed.Count++
		}
		due := dueParts([][]catalog.Part{parts}, smallPart)
		added := catalog.Part{Name: fmt.Sprint("patch", patch), Rows: replaced}
		parts = slices.DeleteFunc(parts, func(part catalog.Part) bool {
			if due[part.Name] {
				added.Rows += part.Shown()
			}
			return due[part.Name]
		})
		rewritten += added.Rows - replaced
		parts = append(parts, added)
		if len(parts) > 40 || added.Rows > 3*compactedRows {
			t.Fatalf("after patch %d, of %d rows, the view has %d parts", patch, added.Rows, len(parts))
		}
	}
	if each := rewritten / (patches * replaced); each > 12 {
		t.Errorf("each changed row has caused %d to be rewritten", each)
	}
}

func TestPartsApart(t *testing.T) {
	without := func(part catalog.Part, docs ...uint32) catalog.Part {
		part, err := part.Without(roaring.BitmapOf(docs...))
		if err != nil {
			t.Fatal(err)
		}
		return part
	}
	shared := catalog.Part{Name: "s#1", Rows: 4, Shared: catalog.Place{Segment: "s", First: 10, Of: 15}}
	same, dropped, added := catalog.Part{Name: "same", Rows: 1}, catalog.Part{Name: "dropped", Rows: 2}, catalog.Part{Name: "added", Rows: 3}

	gone, come, err := partsApart([]catalog.Part{same, without(shared, 10), dropped}, []catalog.Part{same, without(shared, 10, 12), added})
	if want := []catalog.Part{without(shared, 10, 11, 13), dropped}; err != nil || !slices.Equal(gone, want) {
		t.Errorf("gone are %v (%v), want %v", gone, err, want)
	}
	if !slices.Equal(come, []catalog.Part{added}) {
		t.Errorf("come are %v", come)
	}
}
