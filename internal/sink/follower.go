package sink

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"decant/internal/timerange"
)

// mark sums up what a target holds for a bucket. It is zero for nothing.
type mark uint64

// target is where a sink writes. It knows a bucket by its start.
type target interface {
	// holdings reads what the target holds.
	holdings(ctx context.Context) (map[timerange.Instant]mark, error)
	// write makes the target hold the bucket's rows, and gives the mark that holdings
	// is to find for them.
	write(ctx context.Context, b *bucket) (mark, error)
	remove(ctx context.Context, start timerange.Instant) error
	// final gives the time for which the target keeps what it holds, whatever the view has.
	final(list *listing, now time.Time) (timerange.Set, error)
	close()
}

const (
	// roundTime is how long a round goes on with older buckets before it looks for changes again.
	roundTime = time.Second
	// settleTime is when a streaming bucket that has stopped changing is read once
	// more, in case a replica that was behind gave the last read.
	settleTime = 5 * time.Second
	// restRatio is how many times longer than a failed write took its bucket then rests.
	restRatio = 4
)

// follower brings a target up to date with a source, a round at a time.
type follower struct {
	list   func(context.Context) (*listing, error)
	target target
	now    func() time.Time

	buckets map[timerange.Instant]*progress
	listed  timerange.Instant // when the last round that got a listing began
	looking time.Duration     // how long the last listing took
	busy    bool              // the last round left buckets for the next

	synced   timerange.Instant // every change before it has been written
	caughtUp bool
}

// progress is how one bucket stands.
type progress struct {
	// These three are as of the last write.
	layout *layout
	stamp  string
	mark   mark

	synced  timerange.Instant
	recheck time.Time // when to read it once more; zero for never
	tried   time.Time
	retry   time.Time // the earliest next try after err
	err     error
}

func newFollower(list func(context.Context) (*listing, error), to target, now func() time.Time, synced timerange.Instant) *follower {
	return &follower{list: list, target: to, now: now, listed: synced, synced: synced}
}

// pause is the wait before the next round. A listing that is slow is made less often.
func (f *follower) pause(interval time.Duration) time.Duration {
	if f.busy {
		return 0
	}
	return max(interval, f.looking)
}

// round asks the target first, so that a dead one puts no load on Pinot.
func (f *follower) round(ctx context.Context) error {
	f.busy = false
	held, err := f.target.holdings(ctx)
	if err != nil {
		return err
	}
	began := f.now()
	list, err := f.list(ctx)
	f.looking = f.now().Sub(began)
	if err != nil {
		return err
	}
	final, err := f.target.final(list, began)
	if err != nil {
		return err
	}
	leaveFinal(final, list, held, began)
	due := f.compare(list, held, began)
	f.writeSome(ctx, due, began)
	return f.conclude(ctx, list, held)
}

// conclude removes the buckets that are gone, and works out how far the target has got.
func (f *follower) conclude(ctx context.Context, list *listing, held map[timerange.Instant]mark) (err error) {
	synced := f.listed
	whole := true
	for _, b := range list.buckets {
		p := f.buckets[b.start]
		synced = min(synced, p.synced)
		whole = whole && p.layout == b.layout
		err = cmp.Or(err, p.err)
	}
	if list.partial {
		return cmp.Or(err, list.problem)
	}
	// Until a new view has been written whole, an old bucket may hold rows that are yet to move.
	for start := range held {
		if whole && f.buckets[start] == nil {
			if err := f.target.remove(ctx, start); err != nil {
				return err
			}
		}
	}
	f.synced = synced
	f.caughtUp = whole || f.caughtUp
	return err
}

// compare gives the buckets to write, in the listing's order.
func (f *follower) compare(list *listing, held map[timerange.Instant]mark, now time.Time) (due []*bucket) {
	buckets := make(map[timerange.Instant]*progress, len(list.buckets))
	for _, b := range list.buckets {
		p := cmp.Or(f.buckets[b.start], &progress{synced: f.listed})
		buckets[b.start] = p
		written := p.err == nil && p.stamp == b.stamp && p.mark == held[b.start]
		if written {
			p.synced = timerange.At(now)
		}
		recheck := !p.recheck.IsZero() && !now.Before(p.recheck)
		if (!written || recheck) && !now.Before(p.retry) {
			due = append(due, b)
		}
	}
	f.buckets = buckets
	f.listed = timerange.At(now)
	return due
}

// writeSome writes the newest buckets for a round's time, and then the one that has
// waited longest. So a long snapshot and a busy bucket do not starve each other.
func (f *follower) writeSome(ctx context.Context, due []*bucket, began time.Time) {
	for first := true; len(due) > 0 && (first || f.now().Sub(began) < roundTime+f.looking); first = false {
		f.write(ctx, due[0], began)
		due = due[1:]
	}
	if len(due) > 0 {
		f.write(ctx, slices.MinFunc(due, func(a, b *bucket) int { return f.buckets[a.start].tried.Compare(f.buckets[b.start].tried) }), began)
	}
	f.busy = len(due) > 1
}

func (f *follower) write(ctx context.Context, b *bucket, listed time.Time) {
	p := f.buckets[b.start]
	p.tried = f.now()
	written, err := f.target.write(ctx, b)
	p.err = err
	if err != nil {
		p.retry = f.now().Add(restRatio * f.now().Sub(p.tried))
		if b.start.Finite() {
			p.err = fmt.Errorf("bucket %v: %w", b.start, err)
		}
		return
	}
	p.recheck = time.Time{}
	if b.streaming && p.stamp != b.stamp {
		p.recheck = f.now().Add(settleTime)
	}
	p.layout = b.layout
	p.stamp = b.stamp
	p.mark = written
	p.synced = timerange.At(listed)
}
