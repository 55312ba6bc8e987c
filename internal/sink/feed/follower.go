package feed

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"decant/internal/timerange"
)

// Target is a place that takes buckets one at a time.
type Target interface {
	// Holdings reads what the target holds.
	Holdings(ctx context.Context) (map[Label]Mark, error)
	// Write makes the target hold the bucket's rows, and gives the mark that Holdings
	// is to find for them.
	Write(ctx context.Context, b *Bucket) (Mark, error)
	Remove(ctx context.Context, label Label) error
	// Final gives the copies that the target keeps as they are, whatever the listing has.
	Final(list *Listing, now time.Time) ([]Copy, error)
	Close()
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

// Follower brings a target up to date with a source, a round at a time.
type Follower struct {
	list   Source
	target Target
	now    func() time.Time

	buckets map[Label]*progress
	listed  timerange.Instant // when the last round that got a listing began
	looking time.Duration     // how long the last listing took
	busy    bool              // the last round left buckets for the next

	synced   timerange.Instant // every change before it has been written
	caughtUp bool
}

// progress is how one bucket stands.
type progress struct {
	// These three are as of the last write.
	layout *Layout
	stamp  string
	mark   Mark

	synced  timerange.Instant
	recheck time.Time // when to read it once more; zero for never
	tried   time.Time
	retry   time.Time // the earliest next try after err
	err     error
}

// NewFollower takes a time before which every change is known to have been written.
func NewFollower(list Source, to Target, now func() time.Time, synced timerange.Instant) *Follower {
	return &Follower{list: list, target: to, now: now, listed: synced, synced: synced}
}

// Progress gives a time before which every change has been written, and whether the target has ever held all the rows.
func (f *Follower) Progress() (synced timerange.Instant, caughtUp bool) { return f.synced, f.caughtUp }

// Close closes the target.
func (f *Follower) Close() { f.target.Close() }

// Pause is the wait before the next round. A listing that is slow is made less often.
func (f *Follower) Pause(interval time.Duration) time.Duration {
	if f.busy {
		return 0
	}
	return max(interval, f.looking)
}

// Round asks the target first, so that a dead one puts no load on Pinot.
func (f *Follower) Round(ctx context.Context) error {
	f.busy = false
	held, err := f.target.Holdings(ctx)
	if err != nil {
		return err
	}
	began := f.now()
	list, err := f.list(ctx)
	f.looking = f.now().Sub(began)
	if err != nil {
		return err
	}
	final, err := f.target.Final(list, began)
	if err != nil {
		return err
	}
	spared := list.Spare(final, began)
	maps.DeleteFunc(held, func(label Label, _ Mark) bool { return spared(label) })
	due := f.compare(list, held, began)
	f.writeSome(ctx, due, began)
	return f.conclude(ctx, list, held)
}

// conclude removes the buckets that are gone, and works out how far the target has got.
func (f *Follower) conclude(ctx context.Context, list *Listing, held map[Label]Mark) (err error) {
	synced := f.listed
	whole := true
	for _, b := range list.Buckets {
		p := f.buckets[b.Label]
		synced = min(synced, p.synced)
		whole = whole && p.layout == b.Layout
		err = cmp.Or(err, p.err)
	}
	if list.Partial {
		return cmp.Or(err, list.Problem)
	}
	// Until a new view has been written whole, an old bucket may hold rows that are yet to move.
	for label := range held {
		if whole && f.buckets[label] == nil {
			if err := f.target.Remove(ctx, label); err != nil {
				return err
			}
		}
	}
	f.synced = synced
	f.caughtUp = whole || f.caughtUp
	return err
}

// compare gives the buckets to write, in the listing's order.
func (f *Follower) compare(list *Listing, held map[Label]Mark, now time.Time) (due []*Bucket) {
	buckets := make(map[Label]*progress, len(list.Buckets))
	for _, b := range list.Buckets {
		p := cmp.Or(f.buckets[b.Label], &progress{synced: f.listed})
		buckets[b.Label] = p
		written := p.err == nil && p.stamp == b.Stamp && p.mark == held[b.Label]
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
func (f *Follower) writeSome(ctx context.Context, due []*Bucket, began time.Time) {
	for first := true; len(due) > 0 && (first || f.now().Sub(began) < roundTime+f.looking); first = false {
		f.write(ctx, due[0], began)
		due = due[1:]
	}
	if len(due) > 0 {
		f.write(ctx, slices.MinFunc(due, func(a, b *Bucket) int { return f.buckets[a.Label].tried.Compare(f.buckets[b.Label].tried) }), began)
	}
	f.busy = len(due) > 1
}

func (f *Follower) write(ctx context.Context, b *Bucket, listed time.Time) {
	p := f.buckets[b.Label]
	p.tried = f.now()
	written, err := f.target.Write(ctx, b)
	p.err = b.Blame(err)
	if err != nil {
		p.retry = f.now().Add(restRatio * f.now().Sub(p.tried))
		return
	}
	p.recheck = time.Time{}
	if b.Streaming && p.stamp != b.Stamp {
		p.recheck = f.now().Add(settleTime)
	}
	p.layout = b.Layout
	p.stamp = b.Stamp
	p.mark = written
	p.synced = timerange.At(listed)
}
