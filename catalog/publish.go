package catalog

import (
	"context"
	"slices"

	"decant/catalog/kv"
	"decant/internal/timerange"
)

// change edits the view's entry, in a commit that fails unless the lease is still held.
func (l *Lease) change(ctx context.Context, edit func(Entry) (*Entry, []kv.Write)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.catalog.change(ctx, l.view, func(s *Snapshot) (*Entry, []kv.Write, error) {
		if s.View(l.view) == nil {
			return nil, nil, ErrNotFound
		}
		entry, writes := edit(*s.View(l.view))
		fence := kv.Write{Key: leaseKey(l.view), Op: kv.Check, Expect: l.version}
		return entry, append(writes, fence, put(headKey(l.view), head{entry.LastPass, entry.Intake, entry.Gaps})), nil
	})
}

// Publish makes each of some buckets the one that rewritten queries read for its range, in one commit.
func (l *Lease) Publish(ctx context.Context, buckets ...*Bucket) error {
	byStart := map[timerange.Instant]*Bucket{}
	for _, bucket := range buckets {
		byStart[bucket.Range.Start] = bucket
	}
	return l.replaceBuckets(ctx, byStart)
}

// Withdraw leaves a bucket's range unbuilt.
func (l *Lease) Withdraw(ctx context.Context, r timerange.Range) error {
	return l.replaceBuckets(ctx, map[timerange.Instant]*Bucket{r.Start: nil})
}

// setBuckets puts buckets at their starts, where a nil one is none.
func (l *Lease) setBuckets(ctx context.Context, byStart map[timerange.Instant]*Bucket) error {
	view := l.catalog.Snapshot().View(l.view)
	if view == nil {
		return ErrNotFound
	}
	var old, next []*Bucket
	pages := map[int64]timerange.Instant{} // a time in each page that changes
	for start, bucket := range byStart {
		old = append(old, view.bucketAt(start))
		next = append(next, bucket)
		pages[view.pageOf(start)] = start
	}
	if err := l.catalog.recordReplaced(ctx, l.view, old, next); err != nil {
		return err
	}
	return l.change(ctx, func(e Entry) (*Entry, []kv.Write) {
		var writes []kv.Write
		if !e.edition.Frozen && e.passRecorded() {
			e.edition.Frozen = true
			e.edition.Kept = e.Buckets
			writes = append(writes, e.edition.write(e.ID))
		}
		for start, bucket := range byStart {
			e.Buckets = withBucket(e.Buckets, start, bucket)
			e.Gaps = e.withoutGaps(func(gap Gap) bool { return gap.Range.Start == start })
		}
		for _, start := range pages {
			writes = append(writes, e.writePage(start))
		}
		return &e, writes
	})
}

// Amend puts in a bucket's place another that stands for the same rows, as when it is marked
// Lost. That is no new build, so the edition takes it at once.
func (l *Lease) Amend(ctx context.Context, old, amended *Bucket) error {
	if err := l.catalog.recordReplaced(ctx, l.view, []*Bucket{old}, []*Bucket{amended}); err != nil {
		return err
	}
	amend := func(buckets []*Bucket) []*Bucket {
		if !slices.ContainsFunc(buckets, func(b *Bucket) bool { return b.ID == old.ID }) {
			return buckets
		}
		return withBucket(buckets, old.Range.Start, amended)
	}
	return l.change(ctx, func(e Entry) (*Entry, []kv.Write) {
		e.Buckets = amend(e.Buckets)
		e.edition.Kept = amend(e.edition.Kept)
		e.edition.Extras = amend(e.edition.Extras)
		if e.edition.Finished != nil && e.edition.Finished.ID == old.ID {
			e.edition.Finished = amended
		}
		return &e, []kv.Write{e.writePage(old.Range.Start), e.edition.write(e.ID)}
	})
}

// RecordPass notes that a pass which began at a time, later than the last one, has left no gap.
// The view's buckets, with any extras in their places, become its edition. If the view has a Finish,
// the finished bucket does.
func (l *Lease) RecordPass(ctx context.Context, began timerange.Instant, intake Intake, extras []*Bucket, finished *Bucket) error {
	edition := editionRecord{Extras: extras, Finished: finished}
	view := l.catalog.Snapshot().View(l.view)
	if view == nil {
		return ErrNotFound
	}
	if err := l.catalog.recordReplaced(ctx, l.view, view.edition.own(), edition.own()); err != nil {
		return err
	}
	return l.change(ctx, func(e Entry) (*Entry, []kv.Write) {
		e.LastPass = began
		e.Intake = intake
		e.Gaps = nil
		e.edition = edition
		return &e, []kv.Write{e.edition.write(e.ID)}
	})
}
