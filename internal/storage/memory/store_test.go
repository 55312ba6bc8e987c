package memory

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// fixture is a store with room for three of a view's five parts, of 800 bytes each.
type fixture struct {
	*Store
	view  *catalog.Entry
	now   time.Time
	loads []string
}

func newFixture() *fixture {
	f := &fixture{now: time.Unix(1e9, 0), view: &catalog.Entry{View: &catalog.View{States: make([]catalog.State, 1)}}}
	for i := range timerange.Instant(5) {
		f.view.Buckets = append(f.view.Buckets, &catalog.Bucket{
			Range: timerange.Range{Start: i, End: i + 1}, Parts: []catalog.Part{{Name: fmt.Sprint("p", int(i)), Rows: 100}},
		})
	}
	f.Store = NewStore(Config{
		Budget: 2400, Now: func() time.Time { return f.now }, Log: slog.New(slog.DiscardHandler),
		Views: func() []*catalog.Entry { return []*catalog.Entry{f.view} },
		Load: func(_ context.Context, _ *catalog.View, part catalog.Part, _ *Part) (*Part, error) {
			f.loads = append(f.loads, part.Name)
			return &Part{bytes: 800}, nil
		},
	})
	return f
}

// read asks for some buckets' parts as a query does, and then lets the loader work.
func (f *fixture) read(t *testing.T, buckets ...int) (hit bool) {
	t.Helper()
	var parts []catalog.Part
	for _, i := range buckets {
		parts = append(parts, f.view.Buckets[i].Parts...)
	}
	hit = f.get(f.view.View, parts) != nil
	select {
	case <-f.asked:
	default:
	}
	f.fill(t.Context())
	if f.Bytes() > f.Budget {
		t.Fatalf("%d bytes are held within a budget of %d", f.Bytes(), f.Budget)
	}
	return hit
}

func (f *fixture) expectLoads(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(f.loads, want) {
		t.Errorf("loaded %v, want %v", f.loads, want)
	}
	f.loads = nil
}

func TestSpareRoomGoesToTheNewestParts(t *testing.T) {
	f := newFixture()
	f.fill(t.Context())
	f.expectLoads(t, "p4", "p3", "p2")
	if !f.read(t, 3, 4) {
		t.Error("the first query missed")
	}
	f.expectLoads(t)
}

func TestLeastRecentlyUsedGoesFirst(t *testing.T) {
	f := newFixture()
	f.fill(t.Context())
	for _, bucket := range []int{3, 2, 4} {
		f.read(t, bucket)
		f.now = f.now.Add(protection)
	}
	if f.read(t, 0) || !f.read(t, 0, 2, 4) {
		t.Error("want a miss, and then a hit on all but the oldest used")
	}
}

func TestMoreThanTheBudgetDoesNotThrash(t *testing.T) {
	f := newFixture()
	f.fill(t.Context())
	f.loads = nil
	for range 10 {
		if !f.read(t, 2, 3, 4) || f.read(t, 0, 1) || f.read(t, 0, 1, 2, 3, 4) {
			t.Fatal("want the parts in use to stay, and the others to be left to Pinot")
		}
		f.now = f.now.Add(protection / 2)
	}
	f.expectLoads(t)
}

func TestReplacedPartsAreDropped(t *testing.T) {
	f := newFixture()
	f.fill(t.Context())
	f.view.Buckets = f.view.Buckets[4:]
	if f.fill(t.Context()); f.Bytes() != 800 {
		t.Errorf("%d bytes are held for one part of 800", f.Bytes())
	}
}

func TestAnIndexedViewGoesAheadOfOthers(t *testing.T) {
	f := newFixture()
	f.fill(t.Context())
	f.read(t, 2, 3, 4)
	favoured := &catalog.Entry{
		View:    &catalog.View{States: f.view.States, Indexes: make([]catalog.Index, 1)},
		Buckets: []*catalog.Bucket{{Parts: []catalog.Part{{Name: "favoured", Rows: 100}}}},
	}
	f.Views, f.loads = func() []*catalog.Entry { return []*catalog.Entry{f.view, favoured} }, nil
	f.fill(t.Context())
	f.expectLoads(t, "favoured")
	f.now = f.now.Add(2 * protection)
	if f.read(t, 0, 1, 2); f.get(favoured.View, favoured.Buckets[0].Parts) == nil {
		t.Error("an unused part of the indexed view made room for another view's")
	}
}

// withKeys has each part hold 100 keys, of which some are new against its neighbour.
func (f *fixture) withKeys(fresh int64) {
	f.Load = func(_ context.Context, _ *catalog.View, part catalog.Part, like *Part) (*Part, error) {
		f.loads = append(f.loads, part.Name)
		b := newBuilder([]field{{"k", pinot.Long, true}})
		for key := range int64(100) {
			_ = b.add([][]pinot.Value{{pinot.Whole(key + fresh*int64(part.Name[1]))}}) // only a sketch can fail
		}
		return b.finish(like), nil
	}
}

// measure adds up what the held parts really keep.
func (f *fixture) measure() (bytes int64) {
	counted := map[*dictionary]bool{}
	for _, h := range f.parts {
		if d := h.columns[0].dictionary; !counted[d] {
			counted[d], bytes = true, bytes+entriesSize(d.all())
		}
		bytes += h.bytes
	}
	return bytes
}

func TestDictionariesCountOnceAndGoWithTheirLastPart(t *testing.T) {
	const room = 29_000 // for under two parts with dictionaries of their own
	for fresh, fitting := range map[int64]int{0: 5, 50: 2, 100: 1} {
		f := newFixture()
		f.Budget = room
		f.withKeys(fresh)
		check := func() {
			t.Helper()
			if f.Bytes() != f.measure() || f.Bytes() > room {
				t.Fatalf("%d new keys a part: %d bytes are counted and %d kept, with room for %d", fresh, f.Bytes(), f.measure(), room)
			}
		}
		f.fill(t.Context())
		if check(); len(f.parts) != fitting {
			t.Errorf("%d new keys a part: %d parts are held, want %d", fresh, len(f.parts), fitting)
		}
		for _, bucket := range []int{0, 4, 1, 3} {
			f.now = f.now.Add(time.Hour)
			if f.read(t, bucket); !f.read(t, bucket) {
				t.Errorf("%d new keys a part: idle parts keep part %d out", fresh, bucket)
			}
			check()
		}
		f.view.Buckets = nil
		f.fill(t.Context())
		check()
	}
}

func TestAPanicSkipsThePart(t *testing.T) {
	f := newFixture()
	sound := f.Load
	f.Load = func(ctx context.Context, view *catalog.View, part catalog.Part, like *Part) (*Part, error) {
		if part.Name == "p1" {
			panic("a fault")
		}
		return sound(ctx, view, part, like)
	}
	if f.read(t, 0, 1); !f.read(t, 0) || f.read(t, 1) {
		t.Errorf("want p0 in memory and p1 not; loaded %v", f.loads)
	}
}

// failLoads has each load fail until the function that it gives is called.
func (f *fixture) failLoads() (mend func()) {
	sound := f.Load
	f.Load = func(_ context.Context, _ *catalog.View, part catalog.Part, _ *Part) (*Part, error) {
		f.loads = append(f.loads, part.Name)
		return nil, errors.New("no broker is known")
	}
	return func() { f.Load = sound }
}

func TestALoadThatFailsAtTheStartIsSoonTriedAgain(t *testing.T) {
	f := newFixture()
	mend := f.failLoads()
	f.fill(t.Context())
	mend()
	f.now = f.now.Add(time.Second)
	f.fill(t.Context())
	if !f.read(t, 2, 3, 4) {
		t.Errorf("a second after the brokers became known, memory is unused; loads were %v", f.loads)
	}
}

func TestAPartThatKeepsFailingIsTriedEverLessOften(t *testing.T) {
	f := newFixture()
	f.view.Buckets = f.view.Buckets[:1]
	f.failLoads()
	var tried []int
	for second := range 100 {
		f.read(t, 0)
		if len(f.loads) > len(tried) {
			tried = append(tried, second)
		}
		f.now = f.now.Add(time.Second)
	}
	if want := []int{0, 1, 2, 4, 8, 16, 32, 62, 92}; !slices.Equal(tried, want) {
		t.Errorf("tried in the seconds %v, want %v", tried, want)
	}
}
