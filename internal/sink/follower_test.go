package sink

import (
	"context"
	"slices"
	"testing"
	"time"

	"decant/internal/pinot"
	"decant/internal/timerange"
)

// nowhere is a target that reads rows and keeps none.
type nowhere struct{}

func (nowhere) holdings(context.Context) (map[timerange.Instant]mark, error) { return nil, nil }
func (nowhere) remove(context.Context, timerange.Instant) error              { return nil }
func (nowhere) final(*listing, time.Time) (timerange.Set, error)             { return nil, nil }
func (nowhere) close()                                                       {}

func (nowhere) write(ctx context.Context, b *bucket) (mark, error) {
	return 0, b.read(ctx, func([]pinot.Value) error { return nil })
}

func TestBusyBucketAndSnapshotShareTheTime(t *testing.T) {
	view := newFakeView(map[group]int64{{0, 0}: 1, {1, 0}: 1, {2, 0}: 1, {3, 0}: 1})
	view.readTime = 3 * roundTime
	f, began := view.follow(nowhere{}), timerange.At(view.now)
	for round, want := range [][]int64{{3, 2}, {3, 1}, {3, 0}} {
		if f.caughtUp || f.synced != began {
			t.Errorf("before round %d the sink says that it has written all up to %v", round, f.synced)
		}
		view.totals[group{3, 0}]++
		if _ = f.round(t.Context()); !slices.Equal(view.takeReads(), want) {
			t.Errorf("round %d did not read days %v", round, want)
		}
	}
	if want := began + timerange.Instant(4*view.readTime.Milliseconds()); !f.caughtUp || f.synced != want {
		t.Errorf("the sink has written all up to %v, want %v", f.synced, want)
	}
}

func TestFailingBucketHoldsUpNoOther(t *testing.T) {
	view := newFakeView(map[group]int64{{0, 0}: 1, {1, 0}: 1})
	view.readTime, view.broken = time.Millisecond, 1
	f, began := view.follow(nowhere{}), timerange.At(view.now)
	for _, step := range []struct {
		wait time.Duration
		want []int64
	}{{0, []int64{1, 0}}, {0, []int64{0}}, {time.Second, []int64{1, 0}}} {
		view.totals[group{0, 0}]++
		view.now = view.now.Add(step.wait)
		wantError(t, f.round(t.Context()), "bucket 1970-01-02T00:00:00Z: a server is down")
		if got := view.takeReads(); !slices.Equal(got, step.want) || f.synced != began {
			t.Errorf("read days %v, want %v; the lag counts from %v, want %v", got, step.want, f.synced, began)
		}
	}
}

func TestStreamingBucketIsReadOnceMore(t *testing.T) {
	view := newFakeView(map[group]int64{{0, 0}: 1})
	view.streaming = true
	f := view.follow(nowhere{})
	for i, step := range []struct {
		wait  time.Duration
		reads int
	}{{0, 1}, {settleTime - time.Millisecond, 0}, {time.Millisecond, 1}, {time.Hour, 0}} {
		view.now = view.now.Add(step.wait)
		if must(t, f.round(t.Context())); len(view.takeReads()) != step.reads {
			t.Errorf("round %d did not make %d reads", i, step.reads)
		}
	}
}
