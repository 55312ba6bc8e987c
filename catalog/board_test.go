package catalog

import (
	"errors"
	"path/filepath"
	"testing"
	"time"

	"decant/catalog/kv"
	"decant/internal/timerange"
)

func TestABuildIsClaimedOnceAndHandedInOnlyToItsOwnBoard(t *testing.T) {
	ctx := t.Context()
	store, err := kv.OpenBolt(filepath.Join(t.TempDir(), "catalog.db"))
	want(t, err, nil)
	defer store.Close()
	holder := New(store)
	want(t, holder.Create(ctx, &View{ID: "v", Name: "v"}), nil)
	lease, err := holder.Acquire(ctx, "v", time.Now(), 0)
	want(t, err, nil)
	builds := []timerange.Range{{Start: 1, End: 2}}
	posted, err := lease.Post(ctx, builds)
	want(t, err, nil)
	seen, err := New(store).Board(ctx, "v")
	want(t, err, nil)

	claim := func(board *Board, granted bool) {
		t.Helper()
		if got, err := board.Claim(ctx, 0); got != granted || err != nil {
			t.Errorf("the claim gives %t (%v), want %t", got, err, granted)
		}
	}
	expect := func(board *Board, wantBuckets int, wantDone bool) {
		t.Helper()
		if buckets, done, err := board.Outcome(ctx, 0); len(buckets) != wantBuckets || done != wantDone || err != nil {
			t.Errorf("the outcome is %d buckets and %t (%v), want %d and %t", len(buckets), done, err, wantBuckets, wantDone)
		}
	}
	claim(seen, true)
	claim(posted, false)
	expect(posted, 0, false)
	want(t, seen.HandIn(ctx, 0, []*Bucket{{ID: "built"}}), nil)
	expect(posted, 1, true)

	// The holder crashes, and the next one posts the same builds.
	next, err := holder.Acquire(ctx, "v", time.Now(), 0)
	want(t, err, nil)
	again, err := next.Post(ctx, builds)
	want(t, err, nil)
	if _, err := lease.Post(ctx, builds); !errors.Is(err, ErrLeaseLost) {
		t.Errorf("the old holder's posting gives %v", err)
	}
	if seen.HandIn(ctx, 0, []*Bucket{{ID: "late"}}) == nil || posted.TakeDown(ctx) == nil {
		t.Error("the old board can still be changed")
	}
	claim(seen, false)
	claim(again, true)
	expect(again, 0, false)

	want(t, holder.Drop(ctx, "v"), nil)
	claims, err := store.List(ctx, claimsKey("v"))
	want(t, err, nil)
	if left, _ := holder.Board(ctx, "v"); left != nil || len(claims) > 0 {
		t.Errorf("the dropped view has left the board %v and %d claims", left, len(claims))
	}
}
