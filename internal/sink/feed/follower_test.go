package feed_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"decant/internal/pinot"
	"decant/internal/sink/feed"
	"decant/internal/sink/feed/feedtest"
	"decant/internal/timerange"
)

var (
	must      = feedtest.Must
	wantError = feedtest.WantError
)

const settleTime = 5 * time.Second

func synced(f *feed.Follower) timerange.Instant {
	at, _ := f.Progress()
	return at
}

func caughtUp(f *feed.Follower) bool {
	_, whole := f.Progress()
	return whole
}

// nowhere is a target that reads rows and keeps none.
type nowhere struct{}

func (nowhere) Holdings(context.Context) (map[feed.Label]feed.Mark, error) { return nil, nil }
func (nowhere) Remove(context.Context, feed.Label) error                   { return nil }
func (nowhere) Final(*feed.Listing, time.Time) ([]feed.Copy, error)        { return nil, nil }
func (nowhere) Close()                                                     {}

func (nowhere) Write(ctx context.Context, b *feed.Bucket) (feed.Mark, error) {
	return 0, b.Read(ctx, func([]pinot.Value) error { return nil })
}

func TestBusyBucketAndSnapshotShareTheTime(t *testing.T) {
	view := feedtest.NewView(map[feedtest.Group]int64{{0, 0}: 1, {1, 0}: 1, {2, 0}: 1, {3, 0}: 1})
	view.ReadTime = 3 * time.Second
	f, began := view.Follow(nowhere{}), timerange.At(view.Now)
	for round, want := range [][]int64{{3, 2}, {3, 1}, {3, 0}} {
		if caughtUp(f) || synced(f) != began {
			t.Errorf("before round %d the sink says that it has written all up to %v", round, synced(f))
		}
		view.Totals[feedtest.Group{3, 0}]++
		if _ = f.Round(t.Context()); !slices.Equal(view.TakeReads(), want) {
			t.Errorf("round %d did not read days %v", round, want)
		}
	}
	if want := began + timerange.Instant(4*view.ReadTime.Milliseconds()); !caughtUp(f) || synced(f) != want {
		t.Errorf("the sink has written all up to %v, want %v", synced(f), want)
	}
}

func TestFailingBucketHoldsUpNoOther(t *testing.T) {
	view := feedtest.NewView(map[feedtest.Group]int64{{0, 0}: 1, {1, 0}: 1})
	view.ReadTime, view.Broken = time.Millisecond, 1
	f, began := view.Follow(nowhere{}), timerange.At(view.Now)
	for _, step := range []struct {
		wait time.Duration
		want []int64
	}{{0, []int64{1, 0}}, {0, []int64{0}}, {time.Second, []int64{1, 0}}} {
		view.Totals[feedtest.Group{0, 0}]++
		view.Now = view.Now.Add(step.wait)
		wantError(t, f.Round(t.Context()), "bucket 1970-01-02T00:00:00Z: a server is down")
		if got := view.TakeReads(); !slices.Equal(got, step.want) || synced(f) != began {
			t.Errorf("read days %v, want %v; the lag counts from %v, want %v", got, step.want, synced(f), began)
		}
	}
}

func TestStreamingBucketIsReadOnceMore(t *testing.T) {
	view := feedtest.NewView(map[feedtest.Group]int64{{0, 0}: 1})
	view.Streaming = true
	f := view.Follow(nowhere{})
	for i, step := range []struct {
		wait  time.Duration
		reads int
	}{{0, 1}, {settleTime - time.Millisecond, 0}, {time.Millisecond, 1}, {time.Hour, 0}} {
		view.Now = view.Now.Add(step.wait)
		if must(t, f.Round(t.Context())); len(view.TakeReads()) != step.reads {
			t.Errorf("round %d did not make %d reads", i, step.reads)
		}
	}
}
