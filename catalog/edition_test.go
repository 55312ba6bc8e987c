package catalog

import (
	"context"
	"slices"
	"strings"
	"testing"

	"decant/catalog/kv"
	"decant/internal/timerange"
)

// named makes a week's bucket with one part, as a pass builds it.
func named(part string, n int, pass timerange.Instant) *Bucket {
	return &Bucket{ID: NewID(), Range: week(n), Parts: []Part{{Name: part, Rows: 1}}, Pass: pass}
}

func wantEdition(t *testing.T, when string, entry *Entry, parts string) {
	t.Helper()
	got := strings.Join(entry.Edition().PartNames(), " ")
	if got != parts {
		t.Errorf("%s: the edition has %q, want %q", when, got, parts)
	}
}

func TestAnEditionChangesOnlyWhenAPassIsRecorded(t *testing.T) {
	onBothStores(t, func(t *testing.T, store kv.Store) {
		ctx := t.Context()
		writer := open(t, store)
		view, lease := leased(t, writer)
		expect := func(when, parts string) {
			t.Helper()
			wantEdition(t, when, writer.Snapshot().View(view.ID), parts)
			wantEdition(t, when+", on another instance", open(t, store).Snapshot().View(view.ID), parts)
		}
		want(t, lease.Publish(ctx, named("a1", 0, 10)), nil)
		want(t, lease.Publish(ctx, named("b1", 1, 10)), nil)
		expect("during the first pass", "")
		want(t, lease.RecordPass(ctx, 10, Intake{Whole: true}, []*Bucket{named("b1+", 1, 0), named("c+", 2, 0)}, nil), nil)
		expect("after it", "a1 b1+ c+")

		want(t, lease.Withdraw(ctx, week(0)), nil)
		want(t, lease.Publish(ctx, named("b2", 1, 20)), nil)
		expect("during the second", "a1 b1+ c+")
		kept := PartNames(writer.Snapshot().View(view.ID).AllBuckets()...)
		if !slices.Equal(slices.Sorted(slices.Values(kept)), []string{"a1", "b1", "b1+", "b2", "c+"}) {
			t.Errorf("the parts to keep are %v", kept)
		}

		want(t, lease.RecordPass(ctx, 20, Intake{}, nil, nil), nil)
		expect("after it", "b2")
		record, err := store.Get(ctx, editionKey(view.ID))
		if err != nil || record.Version != kv.Absent {
			t.Errorf("an edition that equals the buckets is still stored (%v)", err)
		}
		spare, err := writer.SortSpareParts(ctx, view.ID, []string{"a1", "b1", "b1+", "c+"})
		if err != nil || len(spare.Discarded) != 4 {
			t.Errorf("of the old edition's parts, %+v (%v)", spare, err)
		}
	})
}

func TestALostExtraCallsForAnotherPass(t *testing.T) {
	ctx := t.Context()
	c := open(t, stores["bbolt"](t))
	view, lease := leased(t, c)
	extra := named("a+", 0, 0)
	want(t, lease.RecordPass(ctx, 10, Intake{Whole: true}, []*Bucket{extra}, nil), nil)
	if c.Snapshot().View(view.ID).AwaitsEdition() {
		t.Error("a whole edition awaits another")
	}
	lost := *extra
	lost.Lost = true
	want(t, lease.Amend(ctx, extra, &lost), nil)
	entry := c.Snapshot().View(view.ID)
	if !entry.AwaitsEdition() || len(entry.Buckets) > 0 {
		t.Errorf("after the loss the view awaits an edition: %t, and has %d buckets", entry.AwaitsEdition(), len(entry.Buckets))
	}
}

func TestAPassThatTheFirstReleaseLeftHalfDoneGivesNoEdition(t *testing.T) {
	entry := &Entry{View: newView("daily"), LastPass: 10, Buckets: []*Bucket{named("a1", 0, 10), named("b2", 1, 20)}}
	if entry.Edition() != nil {
		t.Error("old and new buckets are an edition")
	}
}

// interrupted is a store that runs a step once, just after it has listed a folder.
type interrupted struct {
	kv.Store
	dir  string
	step func()
}

func (s *interrupted) List(ctx context.Context, dir string) ([]kv.Entry, error) {
	entries, err := s.Store.List(ctx, dir)
	if dir == s.dir {
		s.dir = ""
		s.step()
	}
	return entries, err
}

func TestAnInstanceThatLoadsWhileAPassEndsSeesNoMixture(t *testing.T) {
	ctx := t.Context()
	store := stores["bbolt"](t)
	view, lease := leased(t, open(t, store))
	want(t, lease.Publish(ctx, named("a1", 0, 10)), nil)
	want(t, lease.Publish(ctx, named("b1", 1, 10)), nil)
	want(t, lease.RecordPass(ctx, 10, Intake{}, nil, nil), nil)
	want(t, lease.Withdraw(ctx, week(0)), nil)
	reader := open(t, &interrupted{Store: store, dir: bucketsKey(view.ID), step: func() {
		want(t, lease.Publish(ctx, named("b2", 1, 20)), nil)
		want(t, lease.RecordPass(ctx, 20, Intake{}, nil, nil), nil)
	}})
	wantEdition(t, "after the pass", reader.Snapshot().View(view.ID), "b2")
}
